/** Draws an alert in a few lines, for the list of alerts. */
import { html, nothing } from "lit-html";

import { moment } from "../shared/format";
import type { AlertRow } from "../shared/schema";
import { badge } from "../shared/widgets";

export function alertBadge({ status }: Pick<AlertRow, "status">) {
  if (status === "open") return badge("error", pgettext("an alert", "Open"));
  return badge("done", pgettext("an alert", "Closed"));
}

export function alertCard(alert: AlertRow) {
  const whatChanged = alert.suspects.length
    ? html`<strong>${alert.what_changed}</strong>`
    : alert.what_changed;
  return html`<div class="ep-entry" data-tone=${alert.status === "open" ? "error" : nothing} data-alert=${alert.id}>
    <p class="ep-row ep-spread">
      <a class="ep-link ep-problem-title" href=${alert.url}>${alert.title}</a>
      <span class="ep-row">
        <span class="ep-muted">${alert.app} · ${alert.environment} · ${moment(alert.opened_at)}</span>
        ${alertBadge(alert)}
      </span>
    </p>
    <p class="ep-problem-title">${alert.summary} ${whatChanged}</p>
  </div>`;
}
