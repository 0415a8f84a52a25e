/**
 * Lets the tools above replay add to its two pages, which so need not know their names.
 * A tool's module pushes its parts here, and `pages/trajectories.ts` or `pages/trajectory.ts` imports it.
 */
import type { TrajectoryIndex, TrajectoryRow, TurnDetail } from "../shared/schema";

export type View = () => unknown;

export interface ListContext {
  /** Returns the list's filters as `GET trajectories/` takes them, with no page and no order. */
  filters(): URLSearchParams;
  /** Returns how many conversations the filters match. */
  count(): number;
  /** Sets filters. An empty value takes one away. */
  change(values: Record<string, string>): void;
  redraw(): void;
}

export interface ListFilter {
  /** These are the query's names that the control stands for. Any other name is shown as a chip. */
  names: string[];
  /** The control is drawn in the search form, so an input with one of the names is sent with it. */
  create(list: ListContext): View;
}

export interface ListColumn {
  header(): string;
  /** The server's `row_extras` are in `row.extras`. A column with no cell on a page is left out. */
  cell(row: TrajectoryRow): unknown;
}

export const listFilters: ListFilter[] = [];
export const listColumns: ListColumn[] = [];
/** These are buttons that act on all that the filters match. */
export const listActions: ((list: ListContext) => View)[] = [];
/** These stand below the conversation's heading. Each is made once. */
export const conversationPanels: ((trajectory: TrajectoryIndex, redraw: () => void) => View)[] = [];
/** These stand below what the model did. Each is made when its turn is opened. */
export const turnPanels: ((turn: TurnDetail, trajectory: TrajectoryIndex, redraw: () => void) => View)[] = [];
