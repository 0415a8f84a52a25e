/** Searches one trajectory, and highlights a match in the page. */
import { html, nothing } from "lit-html";

import { get } from "../shared/api";
import { fill } from "../shared/i18n";
import { Activity, errorNote, onSubmit } from "../shared/page";
import type { SearchMatch, SearchMatches } from "../shared/schema";
import { roleWord } from "./words";

const MAX_HIGHLIGHTED = 200;

/** Returns the first places where a text stands inside `root`, whatever its case and its spaces. */
function rangesOf(root: Element, text: string): Range[] {
  const escaped = text.replace(/[^\w\s]/g, "\\$&");
  const wanted = new RegExp(escaped.replace(/\s+/g, "\\s+"), "gi");
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const ranges: Range[] = [];
  while (walker.nextNode()) {
    for (const found of walker.currentNode.nodeValue!.matchAll(wanted)) {
      const range = new Range();
      range.setStart(walker.currentNode, found.index);
      range.setEnd(walker.currentNode, found.index + found[0].length);
      ranges.push(range);
      if (ranges.length >= MAX_HIGHLIGHTED) return ranges;
    }
  }
  return ranges;
}

/** Highlights a text inside `root`, brings its first place into view, and tells whether there is one. */
export function highlight(root: Element, text: string): boolean {
  const ranges = rangesOf(root, text);
  CSS.highlights?.set("found", new Highlight(...ranges));
  const first = ranges[0]?.startContainer.parentElement;
  let fold = first?.closest("details");
  while (fold) {
    fold.open = true;
    fold = fold.parentElement!.closest("details");
  }
  first?.scrollIntoView({ block: "center" });
  return Boolean(first);
}

function placeOf(match: SearchMatch): string {
  if (match.turn) return fill(gettext("Turn %(number)s"), { number: match.turn });
  return match.span ? gettext("Span") : gettext("Conversation or end user");
}

/** This is the page's search box. The server does the search, so it covers the turns that are not loaded. */
export class TrajectorySearch {
  private found: SearchMatches | null = null;
  private searching: Activity;
  /** The list passes on what it was searched for. */
  private initialQuery = new URLSearchParams(location.search).get("q") ?? "";

  constructor(
    private path: string,
    private open: (match: SearchMatch) => void,
    private redraw: () => void,
  ) {
    this.searching = new Activity(redraw);
    if (this.initialQuery) queueMicrotask(() => this.search(this.initialQuery));
  }

  private search(q: string) {
    return this.searching.run(async () => {
      this.found = q.trim() ? await get(`${this.path}search/?${new URLSearchParams({ q })}`) : null;
    });
  }

  box() {
    const submit = onSubmit((values) => this.search(values.get("q") as string));
    const clearIfEmpty = (event: Event) => {
      if ((event.target as HTMLInputElement).value) return;
      this.found = null;
      CSS.highlights?.delete("found");
      this.redraw();
    };
    const label = gettext("Search every turn");
    return html`<form class="ep-field" role="search" @submit=${submit}>
      <label><input id="find" type="search" name="q" maxlength="200" value=${this.initialQuery} placeholder="${label} (/)" aria-label=${label} @input=${clearIfEmpty} /></label>
    </form>`;
  }

  results() {
    if (this.searching.error || !this.found) return errorNote(this.searching.error?.message);
    const { count, results, warning } = this.found;
    const label = results[0]?.turn
      ? ngettext("Found in %(count)s message.", "Found in %(count)s messages.", count)
      : gettext("Found outside the turns' messages.");
    const limitNote = fill(gettext("The first %(count)s are listed."), { count: results.length });
    return html`<div id="matches">
      ${errorNote(warning)}
      <p class="ep-muted" role="status">
        ${count ? fill(label, { count }) : gettext("No turn has this text.")} ${count > results.length ? limitNote : nothing}
      </p>
      <div class="ep-history">
        ${results.map(
          (match) => html`<button ?disabled=${match.place === "trajectory"} @click=${() => this.open(match)}>
            <strong>${placeOf(match)}</strong>
            <span class="ep-muted">${roleWord(match.role)}</span>
            <span class="ep-excerpt">${match.before}<mark>${match.match}</mark>${match.after}</span>
          </button>`,
        )}
      </div>
    </div>`;
  }
}
