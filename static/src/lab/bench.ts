import type { Answer } from "../shared/answer";
import { ApiError, get, patch, post, postForEvents } from "../shared/api";
import { Activity, pageData, recall, remember } from "../shared/page";
import type { Comparison, Lab, PaginatedRunList, Run } from "../shared/schema";
import { refreshBudgetWarnings } from "../usage/banner";
import { type Draft, draftOf, isSame, requestOf } from "./draft";

export const page = pageData<{
  id: number;
  user: string;
  models: { code: string; scripted: boolean }[];
  mayCompare: boolean;
  ledger: string;
}>();

const PATH = `labs/${page.id}/`;
const STORE = `${page.user}.lab.${page.id}`;
const PAGE_SIZE = 15;
// A stopped run is stored only once the server has noticed the closed connection.
const STOPPED_RUN_MS = 400;

/** A run in the result pane: streaming, stored, or refused. */
export type Shown = Answer & { side: string; run?: Run };

type RunEvent = { side: string } & (
  | { type: "text"; output: string; reasoning: string }
  | { type: "retry"; notice: string }
  | { type: "run"; run: Run }
  | { type: "refused"; detail: string }
);

interface Kept {
  unsent: Draft;
  setAside: Draft[];
  isPaired: boolean;
}

/** The state of a lab's page, and everything that changes it. */
export class Bench {
  draft: Draft;
  /** Unsent edits that a restored run took the place of, oldest first. */
  setAside: Draft[];
  isPaired: boolean;
  shown: Shown[] = [];
  runs: Run[] = [];
  onlyStarred = false;
  hasEarlierRuns = false;
  comparison: Comparison | null = null;
  secondsToWait = 0;
  readonly running: Activity;
  readonly browsing: Activity;
  /** What the editor held when it last matched something that the server keeps. */
  private sent: Draft;
  private restored: Draft | null = null;
  private pages = 1;
  private queue: Promise<unknown> = Promise.resolve();
  private stopper = new AbortController();

  constructor(
    public lab: Lab,
    readonly redraw: () => void,
  ) {
    const kept = recall<Kept>(localStorage, STORE);
    this.sent = draftOf(lab, lab.second_user_prompt);
    this.draft = kept.unsent ?? structuredClone(this.sent);
    [this.setAside, this.isPaired] = [kept.setAside ?? [], kept.isPaired ?? false];
    [this.running, this.browsing] = [new Activity(redraw), new Activity(redraw)];
  }

  get hasUnsentEdits(): boolean {
    return !isSame(this.draft, this.sent);
  }

  edit(change: (draft: Draft) => unknown): void {
    change(this.draft);
    const { draft, setAside, isPaired } = this;
    remember(localStorage, STORE, { unsent: this.hasUnsentEdits ? draft : undefined, setAside, isPaired });
    this.redraw();
  }

  restore(run: Run): void {
    const restored = draftOf(run, this.draft.second_user_prompt);
    this.replaceDraft(structuredClone(restored));
    this.restored = restored;
  }

  bringBack(): void {
    this.replaceDraft(this.setAside.pop()!);
  }

  private replaceDraft(draft: Draft): void {
    const isInHistory = !this.hasUnsentEdits || (this.restored && isSame(this.draft, this.restored));
    if (!isInHistory) this.setAside.push(this.draft);
    this.edit(() => (this.draft = draft));
  }

  async run(): Promise<void> {
    if (this.secondsToWait || this.running.busy) return;
    this.stopper = new AbortController();
    const [draft, before] = [structuredClone(this.draft), this.shown];
    let hasBegun = false;
    await this.running.run(async () => {
      const body = requestOf(draft);
      this.shown = (this.isPaired ? ["a", "b"] : [""]).map((side) => ({ side, output: "", reasoning: "" }));
      this.redraw();
      const path = `${PATH}${this.isPaired ? "pairs" : "runs"}/?stream=true`;
      try {
        for await (const events of postForEvents<RunEvent>(path, body, this.stopper.signal)) {
          if (!hasBegun) this.edit(() => (this.sent = draft));
          hasBegun = true;
          events.forEach((event) => this.take(event));
          this.redraw();
        }
      } catch (error) {
        if (this.stopper.signal.aborted) return new Promise((resolve) => setTimeout(resolve, STOPPED_RUN_MS));
        if (error instanceof ApiError) this.countDown(error.body.retry_after ?? 0);
        if (!hasBegun) this.shown = before;
        throw hasBegun ? new Error(gettext("The connection was lost during the run.")) : error;
      }
    });
    void refreshBudgetWarnings();
    if (hasBegun || this.stopper.signal.aborted) await this.load({ showLatest: this.stopper.signal.aborted });
  }

  stop(): void {
    this.stopper.abort();
  }

  private take(event: RunEvent): void {
    const shown = this.shown.find(({ side }) => side === event.side)!;
    if (event.type === "text") {
      Object.assign(shown, {
        output: shown.output + event.output,
        reasoning: shown.reasoning + event.reasoning,
      });
    }
    if (event.type === "retry") Object.assign(shown, { output: "", reasoning: "", notice: event.notice });
    if (event.type === "run")
      Object.assign(shown, event.run, { run: event.run, side: event.side, notice: null });
    if (event.type === "refused") shown.error = event.detail;
  }

  private countDown(seconds: number): void {
    const until = Date.now() + seconds * 1000;
    const tick = () => {
      this.secondsToWait = Math.max(0, Math.ceil((until - Date.now()) / 1000));
      if (this.secondsToWait) setTimeout(tick, 250);
      else this.running.error = null;
      this.redraw();
    };
    if (seconds) tick();
  }

  /** Fetches the total and the history, and compares the last two runs. */
  async load({ showLatest = false } = {}): Promise<void> {
    this.pages = 1;
    await this.browse(async () => {
      [this.lab] = await Promise.all([get<Lab>(PATH), this.fetchRuns()]);
      if (showLatest && this.runs[0]) this.show(this.runs[0]);
      if (this.lab.run_count < 2) return;
      const [latest] = this.runs;
      const [a, b] = latest?.pair ? this.withPartner(latest) : [];
      this.comparison = await get(`${PATH}compare/${a && b ? `?left=${a.version}&right=${b.version}` : ""}`);
    });
  }

  private async fetchRuns(): Promise<void> {
    const query = `starred=${this.onlyStarred}&page_size=${PAGE_SIZE}&page=${this.pages}`;
    const { results, next } = await get<PaginatedRunList>(`${PATH}runs/?${query}`);
    const earlier = this.pages > 1 ? this.runs : [];
    this.runs = [
      ...earlier,
      ...results.filter((run) => !earlier.some(({ version }) => version === run.version)),
    ];
    this.hasEarlierRuns = Boolean(next);
  }

  /** Requests wait their turn, so that a quick second click is never dropped. */
  private browse(request: () => Promise<unknown>): Promise<unknown> {
    return (this.queue = this.queue.then(() => this.browsing.run(request)));
  }

  listRuns(change: { earlier?: boolean; onlyStarred?: boolean }): void {
    void this.browse(() => {
      this.pages = change.earlier ? this.pages + 1 : 1;
      this.onlyStarred = change.onlyStarred ?? this.onlyStarred;
      return this.fetchRuns();
    });
  }

  private withPartner(run: Run): Run[] {
    const pair = run.pair ? this.runs.filter((other) => other.pair === run.pair) : [];
    return pair.length ? pair.sort((a, b) => a.side!.localeCompare(b.side!)) : [run];
  }

  show(chosen: Run): void {
    this.shown = this.withPartner(chosen).map((run) => ({ ...run, side: run.side ?? "", run }));
    this.redraw();
  }

  compare(left: number, right: number): void {
    void this.browse(
      async () => (this.comparison = await get(`${PATH}compare/?left=${left}&right=${right}`)),
    );
  }

  mark(run: Run, marks: Partial<Pick<Run, "starred" | "note">>): void {
    void this.browse(async () => {
      const { starred, note } = await patch<Run>(`${PATH}runs/${run.version}/`, marks);
      for (const copy of [...this.runs, ...this.shown.map((shown) => shown.run)]) {
        if (copy?.version === run.version) Object.assign(copy, { starred, note });
      }
    });
  }

  rename(name: string): void {
    void this.browse(async () => (this.lab = await patch(PATH, { name })));
  }

  async sendToSideBySide(models: string[]): Promise<void> {
    const draft = structuredClone(this.draft);
    await patch(PATH, requestOf(draft));
    this.edit(() => (this.sent = draft));
    const session = await post<{ url: string }>("sessions/", {
      source: { kind: "lab", id: page.id },
      models,
    });
    location.assign(session.url);
  }
}
