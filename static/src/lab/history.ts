import { html, nothing } from "lit-html";

import { duration, money } from "../shared/format";
import type { Run } from "../shared/schema";
import { badge } from "../shared/widgets";
import type { Bench } from "./bench";
import { runName } from "./result";

function row(bench: Bench, run: Run) {
  const isShown = bench.shown.some((shown) => shown.run?.version === run.version);
  return html`<li>
    <button aria-current=${isShown} ?disabled=${bench.running.busy} @click=${() => bench.show(run)}>
      <strong>${runName(run)}</strong>
      ${run.starred ? badge("paused", gettext("Starred")) : nothing}
      ${run.error ? badge("error", run.error_code === "stopped" ? gettext("Stopped") : gettext("Failed")) : nothing}
      <span class="ep-excerpt">${(run.note || run.output || run.user_prompt).slice(0, 200)}</span>
      <span class="ep-muted">${run.usage.fee === null ? nothing : money(run.usage.fee)} ${duration(run.duration_ms)}</span>
    </button>
  </li>`;
}

export function history(bench: Bench) {
  if (!bench.lab.run_count) return nothing;
  const toggle = () => bench.listRuns({ onlyStarred: !bench.onlyStarred });
  return html`<section class="ep-card ep-stack ep-tight" id="history">
    <div class="ep-row ep-spread">
      <h2>${gettext("History")}</h2>
      <label class="ep-row"><input type="checkbox" @change=${toggle} />${gettext("Starred only")}</label>
    </div>
    <ol class="ep-history">${bench.runs.map((run) => row(bench, run))}</ol>
    ${bench.runs.length ? nothing : html`<p class="ep-muted">${gettext("No run is starred yet.")}</p>`}
    ${bench.hasEarlierRuns ? html`<p><button class="ep-link" @click=${() => bench.listRuns({ earlier: true })}>${gettext("Show earlier runs")}</button></p>` : nothing}
  </section>`;
}
