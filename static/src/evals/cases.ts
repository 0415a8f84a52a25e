import { html, nothing } from "lit-html";

import { get } from "../shared/api";
import { count } from "../shared/format";
import { fill } from "../shared/i18n";
import { errorNote, loadingNote, onSubmit } from "../shared/page";
import type { CaseRow, PaginatedCaseRowList } from "../shared/schema";
import { badge, field, table } from "../shared/widgets";
import { groupBadge, groupWord } from "./page";
import type { Opened } from "./view";

export class CaseList {
  private found: PaginatedCaseRowList | Error | null = null;
  private query: Record<string, string> = {};
  private page = 1;
  private loads = 0;

  constructor(private opened: Opened) {
    void this.load();
  }

  private async load(page = 1) {
    const asked = Object.entries({ ...this.query, page: String(page) }).filter(([, value]) => value);
    const number = ++this.loads;
    const path = `${this.opened.path}cases/?${new URLSearchParams(asked)}`;
    const found = await get<PaginatedCaseRowList>(path).catch((error: Error) => error);
    if (number === this.loads) [this.found, this.page] = [found, page];
    this.opened.redraw();
  }

  view() {
    const { groups, proposed } = this.opened.overview;
    const submit = onSubmit(
      (values) => ((this.query = Object.fromEntries(values) as Record<string, string>), this.load()),
    );
    const apply = (event: Event) => (event.target as HTMLSelectElement).form!.requestSubmit();
    const states = {
      active: gettext("In the set"),
      proposed: fill(gettext("Model-written, to review (%(count)s)"), { count: proposed }),
      removed: gettext("Removed"),
    };
    const select = (name: string, options: string[][]) =>
      html`<select name=${name} @change=${apply}>${options.map(([value, text]) => html`<option value=${value!} ?selected=${value === this.query[name]}>${text}</option>`)}</select>`;
    return html`<form class="ep-search" role="search" @submit=${submit}>
        ${field(gettext("Text"), html`<input name="q" type="search" maxlength="200" value=${this.query.q ?? ""} />`)}
        ${field(gettext("Group"), select("group", [["", gettext("Any")], ...groups.map(({ name }) => [name, groupWord(name)])]))}
        ${field(gettext("State"), select("state", Object.entries(states)))}
        <p><button class="ep-button">${gettext("Search")}</button></p>
      </form>
      ${!this.found ? loadingNote() : this.found instanceof Error ? errorNote(this.found.message) : this.rows(this.found)}`;
  }

  private rows({ count: total, results, next }: PaginatedCaseRowList) {
    const row = (one: CaseRow) => [
      html`<a class="ep-link" href=${one.url}>${one.title || gettext("(no input)")}</a>
        ${one.written_by ? badge("running", gettext("Model-written")) : nothing}`,
      groupBadge(one.group),
      [...one.assertions.map(({ type }) => type), ...one.rubrics.map(() => "llm-rubric")].join(", "),
      one.weight,
    ];
    const turn = (label: string, step: number) =>
      html`<button class="ep-button" @click=${() => this.load(this.page + step)}>${label}</button>`;
    const header = [gettext("Case"), gettext("Group"), gettext("Checks"), gettext("Weight")];
    return html`${results.length ? html`<div id="cases">${table(header, results.map(row))}</div>` : nothing}
      <div class="ep-row">
        <span class="ep-muted" role="status">${fill(ngettext("%(count)s case", "%(count)s cases", total), { count: count(total) })}</span>
        ${this.page > 1 ? turn(gettext("Newer"), -1) : nothing} ${next ? turn(gettext("Older"), 1) : nothing}
      </div>`;
  }
}
