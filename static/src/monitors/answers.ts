/** Draws answers that a monitor has checked, each with its verdict and the reason. */
import { html, nothing } from "lit-html";

import type { CheckedAnswer } from "../shared/schema";
import { badge } from "../shared/widgets";

export type Verdict = CheckedAnswer["verdict"];

const TONES: Record<Verdict, string> = {
  passed: "done",
  failed: "error",
  unscored: "paused",
  waiting: "pending",
};

export function verdictWords(): Record<Verdict, string> {
  return {
    passed: pgettext("verdict", "Passed"),
    failed: pgettext("verdict", "Failed"),
    unscored: gettext("Unscored"),
    waiting: gettext("Waiting"),
  };
}

export function checkedAnswer({ verdict, reason, question, answer, url }: CheckedAnswer) {
  return html`<dl class="ep-example ep-problem-title">
    <dt>${gettext("Question")}</dt><dd dir="auto">${question}</dd>
    <dt>${gettext("Answer")}</dt><dd dir="auto">${answer}</dd>
    <dt>${badge(TONES[verdict], verdictWords()[verdict])}</dt>
    <dd dir="auto">${reason} ${url ? html`<a class="ep-link" href=${url}>${gettext("Open the turn")}</a>` : nothing}</dd>
  </dl>`;
}
