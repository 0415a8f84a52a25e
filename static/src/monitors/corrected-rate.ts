/** Shows the judge's rate beside the one that people's labels correct it to, and draws new samples. */
import { html, nothing } from "lit-html";

import { post } from "../shared/api";
import { count, moment, percent } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, onSubmit } from "../shared/page";
import type { LabelledSample, MonitorDetail } from "../shared/schema";
import { facts, field } from "../shared/widgets";

function correctedWords({ corrected, labels_needed: needed }: LabelledSample): string {
  if (!corrected) return fill(gettext("Too few labels. Still needed: %(count)s."), { count: needed });
  const values = {
    rate: percent(corrected.rate),
    low: percent(corrected.low),
    high: percent(corrected.high),
  };
  return fill(gettext("%(rate)s (%(low)s to %(high)s)"), values);
}

function sampleView(sample: LabelledSample) {
  const outOf = (part: number, total: number) =>
    fill(gettext("%(count)s of %(total)s"), { count: count(part), total: count(total) });
  const population = fill(
    gettext("These rates are of the %(count)s answers that had been judged by %(time)s."),
    {
      count: count(sample.population),
      time: moment(sample.drawn_at),
    },
  );
  return html`<div class="ep-stack ep-tight">
    ${facts([
      [gettext("The judge's rate"), percent(sample.judge_rate)],
      [gettext("Corrected, with its 95% interval"), html`<strong>${correctedWords(sample)}</strong>`],
      [gettext("Labelled"), outOf(sample.labelled, sample.size)],
      [gettext("People agree with the judge"), sample.labelled ? outOf(sample.agreed, sample.labelled) : "–"],
    ])}
    <p class="ep-muted">
      ${population} ${sample.board_url ? html`<a class="ep-link" href=${sample.board_url}>${gettext("Open its board")}</a>` : nothing}
    </p>
  </div>`;
}

export class CorrectedRatePanel {
  private sending: Activity;

  constructor(
    private path: string,
    private reload: () => Promise<void>,
    redraw: () => void,
  ) {
    this.sending = new Activity(redraw);
  }

  private send(values: FormData) {
    return this.sending.run(async () => {
      await post(`${this.path}samples/`, { size: values.get("size") });
      await this.reload();
    });
  }

  view({ rubric, samples }: MonitorDetail) {
    if (!rubric) return nothing;
    const why = gettext(
      "A judge can be too kind or too harsh. People's labels on a random sample correct its rate.",
    );
    return html`<section class="ep-card ep-stack" id="corrected">
      <h2>${gettext("Corrected rate")}</h2>
      ${samples.length ? samples.map(sampleView) : html`<p class="ep-muted">${why}</p>`}
      <form class="ep-stack" @submit=${onSubmit((values) => this.send(values))}>
        ${field(
          gettext("Answers to draw"),
          html`<input name="size" type="number" min="20" max="500" value="100" required />`,
          gettext("Reviewers do not see the judge's verdict."),
        )}
        ${errorNote(this.sending.error?.message)}
        <p><button class="ep-button" aria-disabled=${this.sending.busy}>${gettext("Send a sample to review")}</button></p>
      </form>
    </section>`;
  }
}
