/** Lays the board's sections out as a list, of which only a part is loaded, and sums up a case's attempts. It has no DOM. */
import type { BoardRow, BoardSection } from "../shared/schema";

export type Section = BoardSection["name"];

/** An entry of the virtual list is a section's heading, or some of its rows. */
export interface Block {
  section: Section;
  /** This is the place in the section of the block's first row. */
  start: number;
  /** A heading has the size of its whole section. */
  size: number;
  isHeading: boolean;
  /** This many rows of open sections come before it. */
  offset: number;
}

/** The rows from `offset` on are asked for, not counting those of the closed sections. */
export interface Part {
  offset: number;
  closed: Section[];
}

export const PART_ROWS = 400;
/** The next part is asked for when the list is this near to a row that is not loaded. */
const MARGIN_ROWS = 50;
const BLOCK_ROWS = 12;

/** One-line rows go into the virtual list by the dozen, so that most frames of a scroll cost it nothing. */
export function blocksOf(sections: BoardSection[], closed: Section[], tall: Section[]): Block[] {
  const blocks: Block[] = [];
  let offset = 0;
  for (const { name: section, cases } of sections) {
    blocks.push({ section, start: 0, size: cases, isHeading: true, offset });
    if (closed.includes(section)) continue;
    const step = tall.includes(section) ? 1 : BLOCK_ROWS;
    for (let start = 0; start < cases; start += step) {
      const size = Math.min(step, cases - start);
      blocks.push({ section, start, size, isHeading: false, offset });
      offset += size;
    }
  }
  return blocks;
}

/** Holds the rows of one response by their places in their sections, which outlast the closing of a section. */
export class LoadedRows {
  private bySection = new Map<Section, Map<number, BoardRow>>();

  constructor(
    sections: BoardSection[],
    rows: BoardRow[],
    readonly part: Part,
  ) {
    let sectionOffset = 0;
    for (const { name, cases } of sections) {
      if (part.closed.includes(name)) continue;
      const byPlace = new Map<number, BoardRow>();
      rows.forEach((row, index) => {
        const place = part.offset + index - sectionOffset;
        if (place >= 0 && place < cases) byPlace.set(place, row);
      });
      this.bySection.set(name, byPlace);
      sectionOffset += cases;
    }
  }

  /** A row that is not loaded is undefined. */
  of({ section, start, size, isHeading }: Block): (BoardRow | undefined)[] {
    const byPlace = this.bySection.get(section);
    return Array.from({ length: isHeading ? 0 : size }, (_, index) => byPlace?.get(start + index));
  }
}

/** Returns the drawn blocks, and those within the margin on either side. */
export function blocksNear(blocks: Block[], first: number, last: number): Block[] {
  const drawn = blocks.slice(first, last + 1);
  if (!drawn.length) return [];
  const from = drawn[0]!.offset - MARGIN_ROWS;
  const until = drawn.at(-1)!.offset + MARGIN_ROWS;
  const around = blocks.slice(Math.max(0, first - MARGIN_ROWS), last + 1 + MARGIN_ROWS);
  return around.filter(({ offset }) => offset >= from && offset <= until);
}

/** Returns the offset of the part that has these blocks in its middle. */
export function offsetAround(blocks: Block[]): number {
  if (!blocks.length) return 0;
  const middle = (blocks[0]!.offset + blocks.at(-1)!.offset) / 2;
  return Math.max(0, Math.round(middle - PART_ROWS / 2));
}

interface CheckedAttempt {
  outcome: string | null;
  assertions: { passed: boolean | null }[];
}

/** Failed assertions count first. Between attempts that have as many, one that did not pass is the worse. */
function badness(attempt: CheckedAttempt): number {
  const failures = attempt.assertions.filter(({ passed }) => passed === false).length;
  return attempt.outcome === "passed" ? failures : failures + 0.5;
}

/** Returns the attempt that best shows what went wrong, of those that have ended. */
export function worstAttempt<T extends CheckedAttempt>(attempts: T[]): T | undefined {
  const ended = attempts.filter(({ outcome }) => outcome);
  return ended.sort((a, b) => badness(b) - badness(a))[0];
}

/** Returns whether an assertion held in every attempt that has ended, or null if that is not known. */
export function assertionHeld(attempts: CheckedAttempt[], position: number): boolean | null {
  const ended = attempts.filter(({ outcome }) => outcome);
  const passes = ended.map(({ assertions }) => assertions[position]?.passed ?? null);
  if (passes.includes(false)) return false;
  if (!passes.length || passes.includes(null)) return null;
  return true;
}
