import { html, nothing, svg } from "lit-html";

import { get } from "../shared/api";
import { count, duration, moment } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, loadingNote } from "../shared/page";
import type { PaginatedRunRowList, RunRow } from "../shared/schema";
import { badge, table } from "../shared/widgets";
import { Launcher } from "./launch";
import { page, runName } from "./page";
import type { Opened } from "./view";

/** One line for each judge, rubric version and subset, since scores mean nothing across those. */
function trends(runs: RunRow[]) {
  const lines = new Map<string, RunRow[]>();
  for (const run of runs.filter(({ status, mean_score: score }) => status === "done" && score !== null)) {
    const name = [run.judge_model, run.rubric, run.subset].join(" · ");
    lines.set(name, [run, ...(lines.get(name) ?? [])]);
  }
  if (!lines.size) return nothing;
  const line = ([name, scored]: [string, RunRow[]]) => {
    const points = scored.map((run, place) => ({
      run,
      x: 5 + (290 * (place + 0.5)) / scored.length,
      y: 105 - 10 * run.mean_score!,
    }));
    const dots = points.map(
      ({ run, x, y }) =>
        svg`<a href=${run.url}><title>${runName(run)}: ${run.mean_score}</title><circle cx=${x} cy=${y} r="3.5" /></a>`,
    );
    return html`<figure>
      <svg class="ep-trend" viewBox="0 0 300 100"><polyline points=${points.map(({ x, y }) => `${x},${y}`).join(" ")} />${dots}</svg>
      <figcaption class="ep-row ep-spread"><span class="ep-muted">${name}</span><strong>${scored.at(-1)!.mean_score}</strong></figcaption>
    </figure>`;
  };
  return html`<h3>${gettext("Judge scores, from 1 to 10")}</h3>
    <div class="ep-thirds" id="trends">${[...lines].map(line)}</div>`;
}

export class Runs {
  private runs: RunRow[] | null = null;
  private nextPage: number | null = 1;
  private loading: Activity;
  private launcher: Launcher;

  constructor(private opened: Opened) {
    [this.loading, this.launcher] = [new Activity(opened.redraw), new Launcher(opened)];
    queueMicrotask(() => this.more());
  }

  private more() {
    return this.loading.run(async () => {
      const found = await get<PaginatedRunRowList>(`${this.opened.path}runs/?page=${this.nextPage}`);
      if (!this.runs) await this.launcher.beginLike(found.results[0]?.id);
      [this.runs, this.nextPage] = [
        [...(this.runs ?? []), ...found.results],
        found.next ? this.nextPage! + 1 : null,
      ];
    });
  }

  view() {
    if (!this.runs) return this.loading.error ? errorNote(this.loading.error.message) : loadingNote();
    const { schedule } = this.opened.set;
    const triggers: Record<string, string> = {
      person: "",
      schedule: gettext("Scheduled"),
      command: gettext("From the command"),
    };
    const row = (run: RunRow) => [
      html`<a class="ep-link" href=${run.url}>${fill(gettext("Run %(number)s"), { number: run.id })} ${run.label}</a>
        <div class="ep-muted">${moment(run.created_at)} · ${triggers[run.trigger] || run.user}</div>`,
      run.model,
      run.subset === "all" ? gettext("The whole set") : run.subset,
      badge(run.status),
      ...[run.passed, run.failed, run.errors].map(count),
      duration(run.duration_ms),
    ];
    const header = [
      gettext("Run"),
      gettext("Model"),
      gettext("Cases"),
      gettext("Status"),
      gettext("Passed"),
      gettext("Failed"),
      gettext("Errors"),
      gettext("Time"),
    ];
    return html`${page.mayRun ? this.launcher.view() : nothing} ${schedule ? this.launcher.scheduled(schedule) : nothing}
      ${trends(this.runs)}
      ${this.runs.length ? html`<div id="runs">${table(header, this.runs.map(row))}</div>` : html`<p class="ep-muted">${gettext("This set has not been run yet.")}</p>`}
      ${errorNote(this.loading.error?.message)}
      ${this.nextPage ? html`<p><button class="ep-button" @click=${() => this.more()}>${gettext("Show more")}</button></p>` : nothing}`;
  }
}
