/** Lists all that one end user left, and then erases it. */
import { html, nothing } from "lit-html";

import { get, post } from "../shared/api";
import { confirm } from "../shared/dialog";
import { fill } from "../shared/i18n";
import { Activity, errorNote, onSubmit } from "../shared/page";
import type { DeletedEndUser, EndUserData, HeldRow, Holding, UnattributedCopy } from "../shared/schema";
import { field, table } from "../shared/widgets";

const PATH = "trajectories/delete-end-user/";
const UNFOLDED_ROWS = 10;

function rowView({ title, url, note }: HeldRow) {
  return html`<div>
    <a class="ep-link" href=${url} target="_blank" dir="auto">${title}</a>
    ${note ? html`<div><small class="ep-muted">${note}</small></div>` : nothing}
  </div>`;
}

function rowsView({ rows }: Holding) {
  const folded = rows.slice(UNFOLDED_ROWS);
  const more = fill(gettext("%(count)s more"), { count: folded.length });
  return html`<div class="ep-stack ep-tight">
    ${rows.slice(0, UNFOLDED_ROWS).map(rowView)}
    ${folded.length ? html`<details><summary>${more}</summary>${folded.map(rowView)}</details>` : nothing}
  </div>`;
}

function outcomeNote({ deleted, is_wiped: isWiped }: DeletedEndUser): string {
  const note = ngettext("%(count)s trajectory deleted.", "%(count)s trajectories deleted.", deleted);
  const rest = isWiped
    ? gettext("All that was listed has been erased.")
    : gettext("The database's log is in use, perhaps by a backup, and still holds the text.");
  return `${fill(note, { count: deleted })} ${rest}`;
}

export class EndUserForm {
  private activity: Activity;
  private endUser = "";
  private turns = new Set<number>();
  private listed: EndUserData | null = null;
  private outcome: DeletedEndUser | null = null;

  constructor(redraw: () => void) {
    this.activity = new Activity(redraw);
  }

  private async list() {
    const query = new URLSearchParams({ end_user: this.endUser });
    for (const turn of this.turns) query.append("turns", String(turn));
    this.listed = await get<EndUserData>(`${PATH}?${query}`);
  }

  private find = onSubmit((values) =>
    this.activity.run(async () => {
      this.endUser = values.get("end_user") as string;
      this.turns.clear();
      this.listed = null;
      this.outcome = null;
      await this.list();
    }),
  );

  private async send() {
    this.outcome = await post<DeletedEndUser>(PATH, { end_user: this.endUser, turns: [...this.turns] });
    this.turns.clear();
    this.listed = null;
  }

  private erase = () =>
    this.activity.run(async () => {
      const seen = JSON.stringify(this.listed);
      await this.list();
      if (JSON.stringify(this.listed) !== seen) {
        throw new Error(gettext("The list has changed. Look at it again before you delete."));
      }
      const isAgreed = await confirm({
        title: fill(gettext("Delete the end user “%(name)s” for good?"), { name: this.endUser }),
        body: gettext("Their conversations are deleted, and all that is listed loses its text."),
        action: gettext("Delete"),
      });
      if (isAgreed) await this.send();
    });

  private copyView({ turn, title, url }: UnattributedCopy) {
    const toggle = (event: Event) => {
      event.preventDefault();
      void this.activity.run(async () => {
        if (!this.turns.delete(turn)) this.turns.add(turn);
        await this.list();
      });
    };
    const mark = this.turns.has(turn) ? gettext("Leave it out") : gettext("It is theirs");
    return html`<div class="ep-row ep-spread">
      <a class="ep-link" href=${url} target="_blank" dir="auto">${title}</a>
      <button class="ep-button" aria-disabled=${this.activity.busy} @click=${toggle}>${mark}</button>
    </div>`;
  }

  private unattributedView(copies: UnattributedCopy[]) {
    if (!copies.length) return nothing;
    return html`<details>
      <summary>${fill(gettext("Copies whose end user is unknown: %(count)s"), { count: copies.length })}</summary>
      <div class="ep-stack ep-tight">
        <p class="ep-muted">${gettext("Their conversations were deleted before end users were recorded with copies.")}</p>
        ${copies.map((copy) => this.copyView(copy))}
      </div>
    </details>`;
  }

  private listView({ holdings, obstacles, unattributed, warning }: EndUserData) {
    const header = [gettext("What"), gettext("How many"), gettext("Where")];
    const rows = holdings.map((holding) => [holding.title, holding.count, rowsView(holding)]);
    const hasCases = holdings.some(({ kind }) => kind === "case");
    const mayErase = holdings.length && !obstacles.length;
    return html`${holdings.length ? table(header, rows) : html`<p role="status">${gettext("Nothing of this end user's is stored.")}</p>`}
      ${hasCases ? html`<p class="ep-muted">${gettext("To keep a case, first rewrite it in other words. Its earlier revisions and their results are still erased.")}</p>` : nothing}
      ${this.unattributedView(unattributed)} ${obstacles.map(errorNote)} ${errorNote(warning)}
      ${mayErase ? html`<p><button class="ep-button ep-primary" aria-disabled=${this.activity.busy} @click=${this.erase}>${gettext("Delete")}</button></p>` : nothing}`;
  }

  private outcomeView(outcome: DeletedEndUser) {
    const again = () => this.activity.run(() => this.send());
    return html`<p class="ep-note" data-tone=${outcome.is_wiped ? "done" : "paused"} role="status">${outcomeNote(outcome)}</p>
      ${errorNote(outcome.warning)}
      ${outcome.is_wiped ? nothing : html`<p><button class="ep-button" aria-disabled=${this.activity.busy} @click=${again}>${gettext("Try again")}</button></p>`}`;
  }

  view() {
    return html`<section class="ep-card ep-stack">
      <form class="ep-stack" @submit=${this.find}>
        ${field(gettext("Delete one end user"), html`<input class="ep-narrow" name="end_user" required />`, gettext("Give the id that the spans carry. You first see all that was made from their conversations."))}
        <p><button class="ep-button" aria-disabled=${this.activity.busy}>${gettext("List their data")}</button></p>
      </form>
      ${this.listed ? this.listView(this.listed) : nothing} ${errorNote(this.activity.error?.message)}
      ${this.outcome ? this.outcomeView(this.outcome) : nothing}
    </section>`;
  }
}
