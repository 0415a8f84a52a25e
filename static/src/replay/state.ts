/** Holds the logic of replay that needs no DOM: moving between turns, and caching them. */
import type { TurnRow } from "../shared/schema";

type TurnMarks = Pick<TurnRow, "number" | "marks">;

/** This stands in place of a turn's number while the transcript is open. */
export const TRANSCRIPT = 0;

/** Returns the first marked turn. With no mark, the page opens on the transcript. */
export function openingTurn(turns: TurnMarks[]): number {
  return turns.find((turn) => turn.marks.length)?.number ?? TRANSCRIPT;
}

/** Returns the nearest marked turn after `current`, or before it. */
export function markedTurn(turns: TurnMarks[], current: number, direction: 1 | -1): number | null {
  const ahead = turns.filter((turn) => turn.marks.length && (turn.number - current) * direction > 0);
  return ahead.at(direction > 0 ? 0 : -1)?.number ?? null;
}

/** Returns the turns that one key press can reach. */
export function neighbours(turns: TurnMarks[], current: number): number[] {
  const near = [current + 1, current - 1, markedTurn(turns, current, 1), markedTurn(turns, current, -1)];
  return [...new Set(near)].filter((number): number is number => number !== null && isListed(turns, number));
}

/** A very long trajectory's turns are listed a part at a time. */
export function isListed(turns: TurnMarks[], number: number): boolean {
  return turns.length > 0 && turns[0]!.number <= number && number <= turns.at(-1)!.number;
}

/** Keeps the most recently used values, up to a total size. Callers that ask at once share one load. */
export class SizedCache<Key, Value> {
  private kept = new Map<Key, { value: Value; size: number }>();
  private loading = new Map<Key, Promise<Value>>();
  size = 0;

  constructor(
    private limit: number,
    private load: (key: Key) => Promise<Value>,
  ) {}

  get(key: Key): Promise<Value> {
    const entry = this.kept.get(key);
    if (entry) {
      // A map keeps its order of insertion, so this makes the entry the newest.
      this.kept.delete(key);
      this.kept.set(key, entry);
      return Promise.resolve(entry.value);
    }
    if (!this.loading.has(key)) {
      const loaded = this.load(key).then((value) => this.keep(key, value));
      this.loading.set(
        key,
        loaded.finally(() => this.loading.delete(key)),
      );
    }
    return this.loading.get(key)!;
  }

  private keep(key: Key, value: Value): Value {
    const size = JSON.stringify(value).length;
    if (size > this.limit) return value;
    this.kept.set(key, { value, size });
    this.size += size;
    for (const [oldest, entry] of this.kept) {
      if (this.size <= this.limit) break;
      this.kept.delete(oldest);
      this.size -= entry.size;
    }
    return value;
  }
}

/** Undoes the escapes in which some JSON writes Chinese. Parsing it instead would round long order numbers. */
export function withoutEscapes(json: string): string {
  return json.replace(/\\(?:\\|u(?!00[0-7])([\da-f]{4}))/gi, (whole, code?: string) =>
    code ? String.fromCharCode(parseInt(code, 16)) : whole,
  );
}

/** Groups consecutive items for which `keyOf` gives the same. */
export function groupAdjacent<Item>(items: Item[], keyOf: (item: Item) => unknown): Item[][] {
  const groups: Item[][] = [];
  for (const item of items) {
    const last = groups.at(-1);
    if (last && keyOf(last[0]!) === keyOf(item)) last.push(item);
    else groups.push([item]);
  }
  return groups;
}
