import { html, nothing } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";

import { post } from "../shared/api";
import { moment } from "../shared/format";
import { fill } from "../shared/i18n";
import { urlFor } from "../shared/page";
import type { Alarm, CaseCorrection } from "../shared/schema";
import { badge } from "../shared/widgets";
import { type Desk, page } from "./desk";
import { valueChange } from "./difference";
import { findingView } from "./findings";
import { alarmWord, caseLink, versionName } from "./words";

const MOST_LISTED = 20;

export function question(desk: Desk, alarm: Alarm) {
  const answer = (given: string) => async (event: Event) => {
    const note = (event.target as Element).closest("[data-question]")!.querySelector("input")!.value;
    const request = () => post(`alarms/${alarm.id}/answer/`, { answer: given, note });
    if ((await desk.change(desk.acting, request)) && given === "false_alarm") desk.show("#alarms");
  };
  return html`<div class="ep-entry" data-tone="paused" data-question>
    <strong>${gettext("Real problem or false alarm?")}</strong>
    <div class="ep-field"><label><input maxlength="2000" aria-label=${gettext("Remark")} placeholder=${gettext("A remark, if you like")} /></label></div>
    <p class="ep-row">
      <button class="ep-button" @click=${answer("real")}>${gettext("Real problem")}</button>
      <button class="ep-button" @click=${answer("false_alarm")}>${gettext("False alarm")}</button>
    </p>
  </div>`;
}

function correction(desk: Desk, one: CaseCorrection) {
  const states = {
    proposed: badge("running", gettext("Waits for an admin")),
    approved: badge("done", fill(gettext("Approved by %(user)s"), { user: one.decided_by! })),
    rejected: badge("error", fill(gettext("Rejected by %(user)s"), { user: one.decided_by! })),
  };
  const button = (label: string, action: string) =>
    html`<button class="ep-button" @click=${() => desk.change(desk.acting, () => post(`corrections/${one.id}/${action}/`))}>${label}</button>`;
  return html`<div class="ep-stack ep-tight" data-correction=${one.state}>
    <p>${states[one.state]} ${caseLink({ case: one.case, title: gettext("Corrected case") })} <span class="ep-muted">${one.user}:</span> ${one.reason}</p>
    ${one.changes.map(valueChange)}
    ${page.isAdmin && one.state === "proposed" ? html`<p class="ep-row">${button(gettext("Approve"), "approve")} ${button(gettext("Reject"), "reject")}</p>` : nothing}
  </div>`;
}

function card(desk: Desk, alarm: Alarm) {
  const isOpen = !alarm.answer && !alarm.is_overridden;
  const answers = { real: gettext("Real problem"), false_alarm: gettext("False alarm") };
  const outcome = alarm.answer
    ? html`<strong>${answers[alarm.answer]}</strong> <span class="ep-muted">${alarm.answered_by}</span> ${alarm.note}`
    : gettext("Published with a reason.");
  const proposing = (row: Alarm["cases"][number]) =>
    html`<p><a class="ep-link" href="${urlFor(page.caseUrl, row.case)}?alarm=${alarm.id}">${gettext("Propose a corrected case")}</a></p>`;
  const more = fill(gettext("All %(count)s are in the preview."), { count: alarm.cases.length });
  return html`<section class="ep-card ep-stack ep-tight" data-alarm=${alarm.kind}>
    <div class="ep-row ep-wide">
      <h2><button class="ep-link ep-opener" @click=${() => desk.show("#release", alarm.version)}>${versionName(alarm.version)}</button></h2>
      ${alarm.is_overridden ? badge("pending", gettext("Worse")) : badge(isOpen ? "error" : "pending", alarmWord(alarm.kind))}
      <span class="ep-muted">${moment(alarm.created_at)}</span>
    </div>
    <div>${alarm.cases.slice(0, MOST_LISTED).map((row, place) => [findingView(alarm.preview, row, isOpen && !place, desk.redraw), alarm.answer === "false_alarm" ? proposing(row) : nothing])}</div>
    ${alarm.cases.length > MOST_LISTED ? html`<p class="ep-muted">${more}</p>` : nothing}
    ${isOpen ? question(desk, alarm) : html`<p>${outcome}</p>`} ${alarm.corrections.map((one) => correction(desk, one))}
  </section>`;
}

export function alarmsView(desk: Desk) {
  if (!desk.alarms.length)
    return html`<section class="ep-card ep-muted">${gettext("Each block, and each worse preview, waits here until someone says whether it was real.")}</section>`;
  return repeat(
    desk.alarms,
    ({ id }) => id,
    (alarm) => card(desk, alarm),
  );
}
