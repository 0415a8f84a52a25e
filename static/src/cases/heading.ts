/** Shows where a saved case is and came from, with the buttons that take it out of its set or put it in. */
import { html, nothing } from "lit-html";

import { isDeciding, page } from "../evals/page";
import { ReasonField } from "../evals/reason";
import { post, send } from "../shared/api";
import { fill } from "../shared/i18n";
import { Activity, errorNote, pageData, urlFor } from "../shared/page";
import type { CaseDetail, CaseRow } from "../shared/schema";
import { badge, sourceLink } from "../shared/widgets";

function expectedState({ evalset, state, revision }: CaseRow) {
  return { expected: { evalset, state, revision } };
}

export function acceptCase(row: CaseRow) {
  return post(`cases/${row.id}/accept/`, expectedState(row));
}

export function removeCase(row: CaseRow, reason: object = {}) {
  return send("DELETE", `cases/${row.id}/`, { ...reason, ...expectedState(row) });
}

export class CaseHeading {
  private acting: Activity;
  private reason: ReasonField;

  constructor(
    private saved: CaseDetail,
    private setName: string,
    redraw: () => void,
  ) {
    this.acting = new Activity(redraw);
    this.reason = new ReasonField(`case.${saved.id}.removal`);
  }

  private button(label: string, request: () => Promise<unknown>) {
    const press = () =>
      this.acting.run(async () => {
        await request();
        location.reload();
      });
    return html`<button class="ep-button" aria-disabled=${this.acting.busy} @click=${press}>${label}</button>`;
  }

  private buttons() {
    const { saved } = this;
    const remove = () => this.reason.sendWith((reason) => removeCase(saved, reason));
    const accept = () => acceptCase(saved);
    if (saved.state === "proposed")
      return [
        badge("paused", gettext("Not accepted yet")),
        this.button(gettext("Accept"), accept),
        this.button(gettext("Reject"), remove),
      ];
    if (saved.state === "removed")
      return [
        badge("error", gettext("Removed")),
        page.mayRun ? this.button(gettext("Put it back"), accept) : nothing,
      ];
    const isGuarded = pageData<{ isGate: boolean }>().isGate && isDeciding(saved.group);
    const mayRemove = isGuarded ? page.mayLoosenGate : page.mayRun;
    return mayRemove ? this.button(gettext("Remove from the set"), remove) : nothing;
  }

  view() {
    const { saved } = this;
    return html`<div class="ep-stack ep-tight" id="saved">
      <div class="ep-row ep-spread">
        <div class="ep-row ep-wide">
          <a class="ep-link" href=${urlFor(page.setUrl, saved.evalset)}>${this.setName}</a>
          <span>${fill(gettext("Revision %(number)s"), { number: saved.revision })}</span>
          ${sourceLink(saved.source)}
          ${saved.problem ? html`<a class="ep-link" href=${saved.problem.url}>${saved.problem.title}</a>` : nothing}
          ${saved.source_kind && !saved.source ? html`<span class="ep-muted">${gettext("What it was made from has been deleted.")}</span>` : nothing}
          ${saved.variant_of ? html`<a class="ep-link" href=${urlFor(page.caseUrl, saved.variant_of)}>${fill(gettext("Written by %(model)s, from case %(number)s"), { model: saved.written_by!, number: saved.variant_of })}</a>` : nothing}
        </div>
        <div class="ep-row">${this.buttons()}</div>
      </div>
      ${saved.erased_at ? html`<p class="ep-note" data-tone="paused">${gettext("This case was erased with an end user's data, and is not run. Write a new one in its place, or remove it.")}</p>` : nothing}
      ${errorNote(this.acting.error?.message)} ${this.reason.view()}
    </div>`;
  }
}
