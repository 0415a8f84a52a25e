/** Shows a few of a problem's examples, so that a reader sees what went wrong and what a check must catch. */
import { html, nothing } from "lit-html";

import { get } from "../shared/api";
import { listed } from "../shared/i18n";
import { Activity, errorNote } from "../shared/page";
import type { ProblemExample, ProblemExamples } from "../shared/schema";

function exampleView({ question, answer, tools, comment, url }: ProblemExample) {
  const entry = (label: string, text: string) =>
    text ? html`<dt>${label}</dt><dd dir="auto">${text}</dd>` : nothing;
  return html`<dl class="ep-example">
    ${entry(gettext("Question"), question)} ${entry(gettext("Tools"), listed(tools))}
    ${entry(gettext("Answer"), answer)} ${entry(gettext("Reason"), comment)}
    <dt></dt>
    <dd><a class="ep-link" href=${url}>${gettext("Open the turn")}</a></dd>
  </dl>`;
}

export class Examples {
  private examples: ProblemExample[] = [];
  private loading: Activity;

  constructor(
    private problemPath: string,
    redraw: () => void,
  ) {
    this.loading = new Activity(redraw);
  }

  load() {
    return this.loading.run(async () => {
      this.examples = (await get<ProblemExamples>(`${this.problemPath}examples/`)).examples;
    });
  }

  view() {
    if (!this.examples.length) return errorNote(this.loading.error?.message);
    return html`<section class="ep-card ep-stack ep-tight" id="examples">
      <h2>${gettext("Examples")}</h2>
      ${this.examples.map(exampleView)}
    </section>`;
  }
}
