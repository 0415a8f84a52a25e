import type { BoardRow } from "../shared/schema";

export type Section = NonNullable<BoardRow["change"] | BoardRow["outcome"]> | "waiting";
export type Line = { section: Section; count: number } | { section: Section; row: BoardRow };

const AGAINST_BASELINE: Section[] = [
  "worse",
  "better",
  "added",
  "edited",
  "undecided",
  "unchanged",
  "waiting",
];
const ALONE: Section[] = ["failed", "diverged", "error", "unchecked", "passed", "waiting"];

/** A case that is worse after one of its attempts is listed at once. */
function sectionOf({ change, outcome }: BoardRow): Section {
  return change === "worse" ? change : outcome ? (change ?? outcome) : "waiting";
}

/** Regressions first, each section under its heading. Within one, what did not pass comes first. */
export function linesOf(rows: Iterable<BoardRow>, hasBaseline: boolean, closed: Set<Section>): Line[] {
  const sections = new Map((hasBaseline ? AGAINST_BASELINE : ALONE).map((name) => [name, [] as BoardRow[]]));
  for (const row of rows) sections.get(sectionOf(row))!.push(row);
  const rank = (row: BoardRow) => ALONE.indexOf(row.outcome ?? "waiting");
  return [...sections].flatMap(([section, listed]): Line[] => {
    if (!listed.length) return [];
    const shown = closed.has(section) ? [] : listed.sort((a, b) => rank(a) - rank(b));
    return [{ section, count: listed.length }, ...shown.map((row) => ({ section, row }))];
  });
}

interface Attempt {
  outcome: string | null;
  assertions: { passed: boolean | null }[];
}

/** Of several attempts, the one that shows what went wrong. */
export function telling<One extends Attempt>(attempts: One[]): One | undefined {
  const faults = (one: One) =>
    one.assertions.filter(({ passed }) => passed === false).length + Number(one.outcome !== "passed") / 2;
  return attempts.filter(({ outcome }) => outcome).sort((a, b) => faults(b) - faults(a))[0];
}

/** Whether the assertion at `place` held in every attempt. */
export function held(attempts: Attempt[], place: number): boolean | null {
  const marks = attempts
    .filter(({ outcome }) => outcome)
    .map(({ assertions }) => assertions[place]?.passed ?? null);
  return marks.includes(false) ? false : marks.length && marks.every(Boolean) ? true : null;
}

const BLOCK_ROWS = 12;

/** One-line rows go into the virtual list by the dozen, so that most frames of a scroll cost it nothing. */
export function blocksOf(lines: Line[], tall: Section[]): Line[][] {
  const isShort = (line: Line) => "row" in line && !tall.includes(line.section);
  const blocks: Line[][] = [];
  for (const line of lines) {
    const last = blocks.at(-1);
    if (last && last.length < BLOCK_ROWS && isShort(last[0]!) && isShort(line)) last.push(line);
    else blocks.push([line]);
  }
  return blocks;
}
