/** Loads the outputs of the rows in view, together, once scrolling has settled on them. */
import { get } from "../shared/api";
import { pause } from "../shared/page";
import type { BoardRow, CaseResult, PaginatedCaseResultList } from "../shared/schema";

const GATHER_MS = 40;
const ROWS_AT_ONCE = 25;
const MOST_CACHED = 300;

/** One case's attempts in this run, and in its baseline. */
export interface CaseAttempts {
  current: CaseResult[];
  baseline: CaseResult[];
}

interface CachedAttempts {
  row: BoardRow;
  attempts: CaseAttempts | Error;
}

async function fetchResults(runId: number | undefined, rows: BoardRow[]): Promise<CaseResult[]> {
  if (!runId) return [];
  const query = rows.map((row) => `case=${row.case}`).join("&");
  const list = await get<PaginatedCaseResultList>(`runs/${runId}/results/?page_size=500&${query}`);
  return list.results;
}

export class AttemptLoader {
  // Both maps are keyed by the case's id. A map keeps its order, so the entry that was set last comes last.
  private cache = new Map<number, CachedAttempts>();
  private wanted = new Map<number, BoardRow>();
  private isFetching = false;

  constructor(
    private runId: number,
    private baselineId: number | undefined,
    private redraw: () => void,
  ) {}

  /** Returns what has loaded. A row that has changed keeps its old outputs until the new ones are here. */
  attemptsOf(row: BoardRow): CaseAttempts | Error | undefined {
    const cached = this.cache.get(row.case);
    if (this.isOutdated(cached, row)) {
      this.wanted.delete(row.case);
      this.wanted.set(row.case, row);
      void this.fetchWanted();
    }
    return cached?.attempts;
  }

  /** An error is asked about again with the next response of the board, which has new row objects. */
  private isOutdated(cached: CachedAttempts | undefined, row: BoardRow): boolean {
    if (!cached) return true;
    return cached.attempts instanceof Error ? cached.row !== row : cached.row.seq !== row.seq;
  }

  private async fetchWanted() {
    if (this.isFetching) return;
    this.isFetching = true;
    await pause(GATHER_MS);
    // A row that is left out here, and is still in view, is asked for again by the redraw.
    const rows = [...this.wanted.values()].slice(-ROWS_AT_ONCE);
    this.wanted.clear();
    try {
      const [current, baseline] = await Promise.all([
        fetchResults(this.runId, rows),
        fetchResults(this.baselineId, rows),
      ]);
      for (const row of rows) {
        const isOfRow = (result: CaseResult) => result.case === row.case;
        this.store(row, { current: current.filter(isOfRow), baseline: baseline.filter(isOfRow) });
      }
    } catch (error) {
      for (const row of rows) this.store(row, error as Error);
    }
    const oldest = [...this.cache.keys()].slice(0, -MOST_CACHED);
    for (const caseId of oldest) this.cache.delete(caseId);
    this.isFetching = false;
    this.redraw();
  }

  private store(row: BoardRow, attempts: CaseAttempts | Error) {
    this.cache.delete(row.case);
    this.cache.set(row.case, { row, attempts });
  }
}
