/** Runs the list of problems. Its filters and its page are kept in the address. */
import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";

import { get, post } from "../shared/api";
import { confirm } from "../shared/dialog";
import { count, moment } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, loadingNote, mount, pageData } from "../shared/page";
import type { PaginatedProblemRowList, ProblemRow } from "../shared/schema";
import { field, table } from "../shared/widgets";
import { kindWords, problemBadge, problemStatusWords } from "./words";

const UNRESOLVED = "unresolved";
const UNRESOLVED_STATUSES = ["open", "regressed", "verifying"];

export function showProblems() {
  const page = pageData<{ apps: string[]; environments: string[]; trajectories: string }>();
  const redraw = mount(view);
  const merging = new Activity(redraw);
  const defaults: Record<string, string> = {
    app: "",
    environment: page.environments.includes("production") ? "production" : "",
    status: UNRESOLVED,
    kind: "",
    ordering: "-conversations",
    page: "1",
  };
  let found: PaginatedProblemRowList | Error | null = null;
  /** These are ticked for merging. */
  let picked: ProblemRow[] = [];
  /** Only the answer to the latest load is drawn. */
  let latestLoad = 0;

  function chosen(name: string): string {
    return new URLSearchParams(location.search).get(name) ?? defaults[name]!;
  }

  function apiQuery(): URLSearchParams {
    const query = new URLSearchParams();
    for (const name of Object.keys(defaults)) {
      const value = chosen(name);
      if (name === "status" && value === UNRESOLVED) {
        for (const status of UNRESOLVED_STATUSES) query.append(name, status);
      } else if (value) {
        query.set(name, value);
      }
    }
    return query;
  }

  async function load() {
    const thisLoad = ++latestLoad;
    const loaded = await get<PaginatedProblemRowList>(`problems/?${apiQuery()}`).catch(
      (error: Error) => error,
    );
    if (thisLoad !== latestLoad) return;
    found = loaded;
    redraw();
  }

  function change(name: string, value: string) {
    const query = new URLSearchParams(location.search);
    query.delete("page");
    query.set(name, value);
    history.pushState(null, "", `?${query}`);
    void load();
  }

  function select(label: string, name: string, options: string[][]) {
    const current = chosen(name);
    // The address may name a value that is not among the choices.
    const listed = options.some(([value]) => value === current) ? options : [[current], ...options];
    const choose = (event: Event) => change(name, (event.target as HTMLSelectElement).value);
    return field(
      label,
      html`<select name=${name} @change=${choose}>
        ${listed.map(([value, text]) => html`<option value=${value!} .selected=${live(value === current)}>${text ?? value}</option>`)}
      </select>`,
    );
  }

  function filters() {
    const any = ["", gettext("Any")];
    const named = (names: string[]) => [any, ...names.map((name) => [name])];
    const statuses = [[UNRESOLVED, gettext("Not dealt with")], ...Object.entries(problemStatusWords()), any];
    const orderings = [
      ["-conversations", gettext("Most conversations")],
      ["-last_seen_at", gettext("Last seen")],
      ["-first_seen_at", gettext("Newest")],
    ];
    return html`<div class="ep-search" role="search">
      ${select(gettext("App"), "app", named(page.apps))}
      ${select(gettext("Environment"), "environment", named(page.environments))}
      ${select(gettext("Status"), "status", statuses)}
      ${select(gettext("Kind"), "kind", [any, ...Object.entries(kindWords())])}
      ${select(gettext("Sort by"), "ordering", orderings)}
    </div>`;
  }

  async function merge() {
    const [kept, ...others] = [...picked].sort((one, other) => other.conversations - one.conversations);
    const text = gettext(
      "The others, and their future occurrences, go into “%(title)s”. This can be undone on its page.",
    );
    const body = fill(text, { title: kept!.title });
    if (!(await confirm({ title: gettext("Merge these problems?"), body, action: gettext("Merge") }))) return;
    await merging.run(async () => {
      await post(`problems/${kept!.id}/merge/`, { problems: others.map(({ id }) => id) });
      picked = [];
      await load();
    });
  }

  function row(problem: ProblemRow) {
    const isPicked = picked.some(({ id }) => id === problem.id);
    const pick = () => {
      picked = isPicked ? picked.filter(({ id }) => id !== problem.id) : [...picked, problem];
      redraw();
    };
    const label = fill(gettext("Choose %(title)s"), { title: problem.title });
    const seen = (time: string | null) => html`<span class="ep-unbroken">${time ? moment(time) : "–"}</span>`;
    return [
      html`<input type="checkbox" aria-label=${label} .checked=${live(isPicked)} @change=${pick} />`,
      html`<a class="ep-link ep-problem-title" href=${problem.url}>${problem.title}</a>
        <div class="ep-muted">${kindWords()[problem.kind]} · ${problem.app} · ${problem.environment}</div>`,
      html`<span class="ep-unbroken">${problemBadge(problem.status)}</span>`,
      count(problem.conversations),
      count(problem.occurrences),
      seen(problem.first_seen_at),
      seen(problem.last_seen_at),
    ];
  }

  function results({ count: total, next, results: rows }: PaginatedProblemRowList) {
    if (!total) return html`<p role="status">${gettext("No problem matches these filters.")}</p>`;
    const number = Number(chosen("page"));
    const pageButton = (label: string, to: number) =>
      html`<button class="ep-button" @click=${() => change("page", String(to))}>${label}</button>`;
    const header = [
      "",
      pgettext("in production", "Problem"),
      gettext("Status"),
      gettext("Conversations"),
      gettext("Occurrences"),
      gettext("First seen"),
      gettext("Last seen"),
    ].map((text) => html`<span class="ep-unbroken">${text}</span>`);
    const totalLabel = ngettext("%(count)s problem", "%(count)s problems", total);
    const mergeLabel = fill(gettext("Merge the %(count)s"), { count: picked.length });
    return html`<div class="ep-row ep-spread">
        <strong role="status">${fill(totalLabel, { count: count(total) })}</strong>
        ${
          picked.length > 1
            ? html`<button class="ep-button ep-primary" aria-disabled=${merging.busy} @click=${merge}>${mergeLabel}</button>`
            : html`<span class="ep-muted">${gettext("Tick problems that have one cause, to merge them.")}</span>`
        }
      </div>
      ${errorNote(merging.error?.message)}
      <div id="problems">${table(header, rows.map(row))}</div>
      <div class="ep-row">
        ${number > 1 ? pageButton(gettext("Previous"), number - 1) : nothing}
        ${next ? pageButton(gettext("Next"), number + 1) : nothing}
      </div>`;
  }

  function nothingYet() {
    return html`<section class="ep-card ep-stack">
      <p>${gettext("No problem has been found. Failed tools, model errors, empty retrievals and negative feedback in your traces are grouped here by their cause, with no set-up.")}</p>
      <p><a class="ep-link" href=${page.trajectories}>${gettext("Send or import traces")}</a></p>
    </section>`;
  }

  function view() {
    if (!found) return loadingNote();
    if (!(found instanceof Error) && !found.count && !page.apps.length) return nothingYet();
    return html`<section class="ep-card ep-stack">
      ${filters()} ${found instanceof Error ? errorNote(found.message) : results(found)}
    </section>`;
  }

  addEventListener("popstate", load);
  void load();
}
