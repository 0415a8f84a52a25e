import type { TurnRow } from "../shared/schema";

type Marked = Pick<TurnRow, "number" | "marks">;

export function openingTurn(turns: Marked[]): number {
  return turns.find((turn) => turn.marks.length)?.number ?? 1;
}

/** The nearest marked turn after `current`, or before it. */
export function markedTurn(turns: Marked[], current: number, direction: 1 | -1): number | null {
  const ahead = turns.filter((turn) => turn.marks.length && (turn.number - current) * direction > 0);
  return ahead.at(direction > 0 ? 0 : -1)?.number ?? null;
}

/** The turns that one key press can reach. */
export function neighbours(turns: Marked[], current: number): number[] {
  const near = [current + 1, current - 1, markedTurn(turns, current, 1), markedTurn(turns, current, -1)];
  return [...new Set(near)].filter((number): number is number => Boolean(number && turns[number - 1]));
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

/** Some JSON writes Chinese as escapes. Parsing it instead would round long order numbers. */
export function withoutEscapes(json: string): string {
  return json.replace(/\\(?:\\|u(?!00[0-7])([\da-f]{4}))/gi, (whole, code?: string) =>
    code ? String.fromCharCode(parseInt(code, 16)) : whole,
  );
}

/** Consecutive items for which `kind` is the same. */
export function runsOf<Item>(items: Item[], kind: (item: Item) => unknown): Item[][] {
  const runs: Item[][] = [];
  for (const item of items) {
    const last = runs.at(-1);
    if (last && kind(last[0]!) === kind(item)) last.push(item);
    else runs.push([item]);
  }
  return runs;
}
