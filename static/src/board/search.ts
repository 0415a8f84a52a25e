/** Draws the board's search box. Its list is virtual, so the browser's own find cannot see most of it. */
import { html, nothing } from "lit-html";

import { inAddress, putInAddress } from "../evals/address";
import { count } from "../shared/format";
import { fill } from "../shared/i18n";
import { field } from "../shared/widgets";
import type { BoardRows } from "./rows";

const TYPING_PAUSE_MS = 250;

export class BoardSearch {
  private timer = 0;
  private readonly firstText = inAddress("q");

  constructor(private onChange: () => unknown) {}

  private onInput(event: Event) {
    // An input method's half-typed syllables are not yet the text that the user means.
    if ((event as InputEvent).isComposing) return;
    const text = (event.target as HTMLInputElement).value.trim();
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => {
      putInAddress("q", text);
      this.onChange();
    }, TYPING_PAUSE_MS);
  }

  view(rows: BoardRows) {
    const onInput = (event: Event) => this.onInput(event);
    const found = rows.caseCount;
    const summary = ngettext("%(count)s case has “%(text)s”.", "%(count)s cases have “%(text)s”.", found);
    const hint = gettext("Input, assertion, output or error");
    return html`<div class="ep-comparing" role="search">
      ${field(gettext("Search the cases"), html`<input type="search" maxlength="200" placeholder=${hint} value=${this.firstText} @input=${onInput} @compositionend=${onInput} />`)}
      <p role="status" id="found">${rows.searchText ? fill(summary, { count: count(found), text: rows.searchText }) : nothing}</p>
    </div>`;
  }
}
