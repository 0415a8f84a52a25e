/** Draws a run's page, and keeps its board current. The socket says that the run changed, and a request says how. */
import { html, nothing } from "lit-html";
import { keyed } from "lit-html/directives/keyed.js";

import { inAddress } from "../evals/address";
import { page } from "../evals/page";
import { Sender } from "../review/sending";
import { get } from "../shared/api";
import { isOpen } from "../shared/format";
import { Activity, errorNote, loadingNote, mount } from "../shared/page";
import type { EvalRun, RunBoard } from "../shared/schema";
import { Live } from "../shared/socket";
import { pauseNote } from "../usage/banner";
import { AttemptLoader } from "./attempts";
import { BaselinePicker } from "./baseline";
import { RunHeading } from "./heading";
import { jumpOnHomeAndEnd } from "./keys";
import { BoardRows, firstPart } from "./rows";
import { BoardSearch } from "./search";
import { PART_ROWS, type Part } from "./state";
import { summaryView } from "./summary";

const SHORTEST_PAUSE_MS = 300;
/** The pause after a request is this many times as long as the request took. */
const PAUSE_FACTOR = 4;

interface LoadedBoard {
  board: RunBoard;
  rows: BoardRows;
  /** This is the query of the page's address, for which the board was loaded. */
  query: string;
}

/** Returns the path of one part of the board that the page's address asks for. */
function boardPath({ offset, closed }: Part): string {
  // The page preloads its first part, by a query that evalsets/admin.py spells in the same way.
  const query = new URLSearchParams({ limit: String(PART_ROWS), offset: String(offset) });
  for (const section of closed) query.append("closed", section);
  for (const name of ["baseline", "q"]) {
    if (inAddress(name)) query.set(name, inAddress(name));
  }
  return `runs/${page.id}/board/?${query}`;
}

export function showRun() {
  const draw = mount(
    () =>
      html`<div class="ep-stack ep-board">${live.connectionNote()}${live.state ? view(live.state) : nothing}</div>`,
  );
  let isDrawQueued = false;
  let loaded: LoadedBoard | null = null;
  let isOutdated = false;
  let nextRefreshAt = 0;
  let refreshTimer = 0;
  const live = new Live<EvalRun>("runs", page.id, (run, event) => ({ ...run, ...event }), onRunChanged);
  const loading = new Activity(redraw);
  const heading = new RunHeading((run) => live.replace(run), redraw);
  const sender = new Sender("run", page.id, redraw, onSentToReview);
  const baselinePicker = new BaselinePicker(updateBoard, redraw);
  const search = new BoardSearch(updateBoard);

  /** Draws at most once a frame, since a run sends a hundred events a second. */
  function redraw() {
    if (isDrawQueued) return;
    isDrawQueued = true;
    requestAnimationFrame(() => {
      isDrawQueued = false;
      draw();
    });
  }

  function onRunChanged() {
    redraw();
    void updateBoard();
  }

  /** Sending to review changes the rows without an event of the run. */
  function onSentToReview() {
    isOutdated = true;
    return updateBoard();
  }

  async function updateBoard(): Promise<void> {
    const rows = loaded?.query === location.search ? loaded.rows : null;
    if (rows && !isOutdated && !rows.isMissingRows()) {
      if (loaded!.board.seq >= (live.state?.seq ?? 0)) return;
      // Only the run's own progress waits for the pause, and never something that the user has done.
      const wait = nextRefreshAt - performance.now();
      clearTimeout(refreshTimer);
      if (wait > 0) {
        refreshTimer = window.setTimeout(updateBoard, wait);
        return;
      }
    }
    await loading.follow(() => loadBoard(rows), updateBoard);
  }

  /** Loads the figures, and the part of the list that is in view. A slow request gets a longer pause. */
  async function loadBoard(shownRows: BoardRows | null) {
    const query = location.search;
    const searchText = inAddress("q");
    const part = shownRows?.partInView() ?? firstPart(searchText);
    isOutdated = false;
    const began = performance.now();
    const board = await get<RunBoard>(boardPath(part));
    const ended = performance.now();
    const rows = shownRows ?? newRows(board, searchText);
    rows.show(board, part);
    loaded = { board, rows, query };
    if (shownRows) nextRefreshAt = ended + Math.max(SHORTEST_PAUSE_MS, PAUSE_FACTOR * (ended - began));
    redraw();
  }

  function newRows({ comparison }: RunBoard, searchText: string) {
    const loader = new AttemptLoader(page.id, comparison?.baseline, redraw);
    return new BoardRows(loader, searchText, redraw, updateBoard);
  }

  function boardView(run: EvalRun, { board, rows }: LoadedBoard) {
    const columns = { repeats: run.repeats, hasJudge: Boolean(run.judge), hasPeople: Boolean(board.human) };
    return html`<section class="ep-card ep-stack">${summaryView(run, board)}</section>
      ${isOpen(run.status) ? nothing : sender.view()}
      <section class="ep-card ep-stack ep-tight">
        ${baselinePicker.view(run, board.comparison)} ${search.view(rows)} ${keyed(rows, rows.view(columns))}
      </section>`;
  }

  function view(run: EvalRun) {
    return html`${heading.view(run, loaded?.board)} ${pauseNote(run.notice)} ${errorNote(loading.error?.message)}
      ${loaded ? boardView(run, loaded) : loadingNote()}`;
  }

  document.addEventListener("keydown", jumpOnHomeAndEnd);
  void updateBoard();
}
