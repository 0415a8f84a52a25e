/** Runs a monitor on the past: the estimate first, and then the progress. */
import { html, nothing } from "lit-html";

import { ask, post } from "../shared/api";
import { confirm } from "../shared/dialog";
import { count, moment } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, onSubmit } from "../shared/page";
import type { CheckingCost, MonitorDetail, PastRunProgress } from "../shared/schema";
import { field, progress } from "../shared/widgets";
import { costWords } from "./words";

const DAY_MS = 86_400_000;

function outcome({ state, since, answers }: PastRunProgress) {
  const text =
    state === "done"
      ? gettext("The run on the time since %(since)s is done. Answers checked: %(count)s.")
      : gettext("The run on the time since %(since)s was cancelled. Answers checked: %(count)s.");
  return html`<p role="status">${fill(text, { since: moment(since), count: count(answers) })}</p>`;
}

export class PastRunPanel {
  private acting: Activity;

  constructor(
    private path: string,
    private reload: () => Promise<void>,
    redraw: () => void,
  ) {
    this.acting = new Activity(redraw);
  }

  private start(values: FormData) {
    const period = { since: new Date(Date.now() - Number(values.get("days")) * DAY_MS).toISOString() };
    return this.acting.run(async () => {
      const cost = await ask<CheckingCost>(`${this.path}past-run/estimate/`, period);
      if (
        await confirm({ title: gettext("Run on the past"), body: costWords(cost), action: gettext("Start") })
      ) {
        await post(`${this.path}past-run/`, period);
        await this.reload();
      }
    });
  }

  private running(run: PastRunProgress) {
    const cancel = () =>
      this.acting.run(async () => {
        await post(`${this.path}past-run/cancel/`);
        await this.reload();
      });
    const text = gettext("Answers found: %(count)s. Waiting for the judge: %(waiting)s.");
    return html`${progress(run.read, run.total)}
      <p class="ep-muted">${fill(text, { count: count(run.answers), waiting: count(run.waiting) })}</p>
      <p><button class="ep-button" aria-disabled=${this.acting.busy} @click=${cancel}>${gettext("Cancel the run")}</button></p>`;
  }

  private form() {
    return html`<form class="ep-stack" @submit=${onSubmit((values) => this.start(values))}>
      ${field(
        gettext("Days to go back"),
        html`<input name="days" type="number" min="1" max="3650" value="7" required />`,
        gettext("Only answers that have no verdict yet are checked."),
      )}
      <p><button class="ep-button" aria-disabled=${this.acting.busy}>${gettext("Estimate the cost")}</button></p>
    </form>`;
  }

  view({ past_run: run }: MonitorDetail) {
    return html`<section class="ep-card ep-stack" id="past">
      <h2>${gettext("Run on the past")}</h2>
      ${run?.state === "running" ? this.running(run) : [run ? outcome(run) : nothing, this.form()]}
      ${errorNote(this.acting.error?.message)}
    </section>`;
  }
}
