/** Holds the words that the list of monitors and a monitor's page share. */
import { html } from "lit-html";

import { count, money } from "../shared/format";
import { fill } from "../shared/i18n";
import { pageData } from "../shared/page";
import type { CheckResults, CheckingCost, MonitorRow } from "../shared/schema";
import { badge } from "../shared/widgets";
import type { MonitorChoices } from "./check-editor";

export function monitorBadge({ is_on: isOn, notice }: MonitorRow) {
  if (!isOn) return badge("pending", pgettext("monitor", "Off"));
  return notice ? badge("paused", gettext("Needs attention")) : badge("done", pgettext("monitor", "On"));
}

export function checkWords({ rubric, assertions, assertion_texts: texts }: CheckResults) {
  const readyMade = pageData<MonitorChoices>().readyMade.find(({ sentence }) => sentence === rubric);
  const lines = rubric
    ? [readyMade?.title ?? rubric]
    : assertions.map(({ type, threshold }: any, position) => [type, texts[position], threshold].join(" "));
  return lines.map((line) => html`<div class="ep-problem-title" dir="auto">${line}</div>`);
}

export function costWords({ answers, fee }: CheckingCost): string {
  const values = { count: count(answers), fee: money(fee) };
  if (fee === null)
    return fill(gettext("Answers: about %(count)s. The judge has no price, so the fee is unknown."), values);
  return fill(gettext("Answers: about %(count)s. Estimated fee: %(fee)s."), values);
}
