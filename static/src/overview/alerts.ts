/** Draws the open alerts, which stand at the top of the home page. Each says what changed. */
import { html, nothing } from "lit-html";

import { traitWords } from "../problems/words";
import { fill } from "../shared/i18n";
import type { AlertRow } from "../shared/schema";
import { badge } from "../shared/widgets";

const UNFOLDED = 3;

function alertItem(alert: AlertRow) {
  const [suspect] = alert.suspects;
  return html`<li>
    <div class="ep-row ep-spread">
      <h3 class="ep-row">
        <a class="ep-link" href=${alert.url}>${alert.title}</a>
        ${suspect ? badge("error", `${traitWords()[suspect.kind]} ${suspect.value}`) : nothing}
      </h3>
      <span class="ep-muted">${alert.app} · ${alert.environment}</span>
    </div>
    <p>${alert.summary}</p>
    <p class="ep-footnote">${alert.what_changed}</p>
  </li>`;
}

export function openAlerts(alerts: AlertRow[]) {
  if (!alerts.length) return nothing;
  const heading = ngettext("%(count)s open alert", "%(count)s open alerts", alerts.length);
  const folded = alerts.slice(UNFOLDED);
  const more = fill(gettext("%(count)s more"), { count: folded.length });
  return html`<section class="ep-card ep-open-alerts">
    <h2>${fill(heading, { count: alerts.length })}</h2>
    <ul>${alerts.slice(0, UNFOLDED).map(alertItem)}</ul>
    ${folded.length ? html`<details><summary>${more}</summary><ul>${folded.map(alertItem)}</ul></details>` : nothing}
  </section>`;
}
