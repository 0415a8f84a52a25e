import { get } from "../shared/api";
import type { BoardRow, CaseResult, PaginatedCaseResultList } from "../shared/schema";

const [GATHER_MS, AT_ONCE, MOST_KEPT] = [40, 25, 300];

export interface Sides {
  now: CaseResult[];
  old: CaseResult[];
}

/** The outputs of the rows in view, fetched together once scrolling has settled on them. */
export class Attempts {
  private kept = new Map<number, { row: BoardRow; sides: Sides | Error }>();
  private wanted = new Map<number, BoardRow>();
  private isFetching = false;

  constructor(
    private run: number,
    private baseline: number | undefined,
    private redraw: () => void,
  ) {}

  /** A row that has changed keeps its old outputs until the new ones are here. */
  of(row: BoardRow): Sides | Error | undefined {
    const entry = this.kept.get(row.case);
    if (entry?.row !== row) {
      this.wanted.delete(row.case);
      this.wanted.set(row.case, row);
      void this.fetch();
    }
    return entry?.sides;
  }

  private async fetch() {
    if (this.isFetching) return;
    this.isFetching = true;
    await new Promise((resolve) => setTimeout(resolve, GATHER_MS));
    const rows = [...this.wanted.values()].slice(-AT_ONCE);
    this.wanted.clear();
    const query = rows.map((row) => `case=${row.case}`).join("&");
    const results = async (run?: number) =>
      run ? (await get<PaginatedCaseResultList>(`runs/${run}/results/?page_size=500&${query}`)).results : [];
    const found = await Promise.all([results(this.run), results(this.baseline)]).catch(
      (error: Error) => error,
    );
    for (const row of rows) {
      const own = (all: CaseResult[]) => all.filter((result) => result.case === row.case);
      this.kept.delete(row.case);
      this.kept.set(row.case, {
        row,
        sides: found instanceof Error ? found : { now: own(found[0]), old: own(found[1]) },
      });
    }
    for (const oldest of [...this.kept.keys()].slice(0, -MOST_KEPT)) this.kept.delete(oldest);
    this.isFetching = false;
    this.redraw();
  }
}
