/** Runs the list of trajectories. Its filters and its page are kept in the address. */
import { html, nothing } from "lit-html";
import { keyed } from "lit-html/directives/keyed.js";
import { live } from "lit-html/directives/live.js";

import { API, get } from "../shared/api";
import { count, duration, moment, money } from "../shared/format";
import { fill } from "../shared/i18n";
import { errorNote, mount, pageData } from "../shared/page";
import type { PaginatedTrajectoryRowList, TraceChoices, TrajectoryRow } from "../shared/schema";
import { table } from "../shared/widgets";
import { type ListColumn, type ListContext, listActions, listColumns } from "./extensions";
import { Intake } from "./intake";
import { FilterForm } from "./list-filters";
import { endUserNames, markBadge, markWords } from "./words";

const MAX_TAGS_SHOWN = 3;
const NOT_FILTERS = ["page", "ordering", "against"];

export function showTrajectories() {
  const page = pageData<{ list: string; tokens: string; mayImport: boolean }>();
  const redraw = mount(view);
  const intake = new Intake(page, load, redraw);
  const query = () => new URLSearchParams(location.search);
  let found: PaginatedTrajectoryRowList | Error | null = null;
  let choices: TraceChoices = { apps: [], environments: [], releases: [], tags: [], models: [], prompts: [] };
  /** These are the ids that are ticked for comparing. */
  let picked = query().getAll("against").map(Number).filter(Boolean);
  /** Only the answer to the latest load is drawn. */
  let latestLoad = 0;
  /** Going back or forward draws the form anew, so that it shows the address's filters. */
  let formVersion = 0;
  let countWithoutTurns = 0;
  /** Once the list has been empty, the ways to bring traces in stay unfolded. */
  let wasEmpty = false;
  const list: ListContext = {
    filters: () => new URLSearchParams({ has_turns: "true", ...Object.fromEntries(filterEntries()) }),
    count: () => (found && !(found instanceof Error) ? found.count : 0),
    change,
    redraw,
  };
  const form = new FilterForm(list, page.list);
  const actions = listActions.map((create) => create(list));

  function filterEntries() {
    return [...query()].filter(([name]) => !NOT_FILTERS.includes(name));
  }

  async function load() {
    const place = [...query()].filter(([name]) => name === "page" || name === "ordering");
    const listed = new URLSearchParams([...list.filters(), ...place]);
    const hasTurns = listed.get("has_turns") !== "false";
    const withoutTurns = list.filters();
    withoutTurns.set("has_turns", "false");
    const thisLoad = ++latestLoad;
    const loaded = await Promise.all([
      get<PaginatedTrajectoryRowList>(`trajectories/?${listed}`),
      hasTurns ? get<PaginatedTrajectoryRowList>(`trajectories/?${withoutTurns}&page_size=1`) : null,
      get<TraceChoices>("trajectories/choices/"),
    ]).catch((error: Error) => error);
    if (thisLoad !== latestLoad) return;
    if (loaded instanceof Error) {
      found = loaded;
    } else {
      const [rows, rowsWithoutTurns, filterChoices] = loaded;
      found = rows;
      countWithoutTurns = rowsWithoutTurns?.count ?? 0;
      choices = filterChoices;
    }
    redraw();
  }

  function change(values: Record<string, string>) {
    const merged = Object.entries({ ...Object.fromEntries(query()), page: "", ...values });
    history.pushState(null, "", `?${new URLSearchParams(merged.filter(([, value]) => value))}`);
    void load();
  }

  function tagButton(tag: string) {
    return html`<button class="ep-link ep-opener" @click=${() => change({ tag })}>#${tag}</button>`;
  }

  function row(trajectory: TrajectoryRow, columns: ListColumn[]) {
    const { id, url, external_id: name, marks } = trajectory;
    const pick = () => {
      picked = picked.includes(id) ? picked.filter((pickedId) => pickedId !== id) : [...picked.slice(-1), id];
      redraw();
    };
    // With a filter by mark, the link opens the first turn that has the mark.
    const filteredMark = marks.find(({ mark }) => mark === query().get("mark"));
    const turnPath = filteredMark ? `turns/${filteredMark.first_turn}/` : "";
    const search = query().has("q") ? `?${new URLSearchParams({ q: query().get("q")! })}` : "";
    const label = fill(gettext("Compare %(name)s"), { name });
    const [day, time] = moment(trajectory.ended_at).split(" ");
    return [
      html`<input type="checkbox" aria-label=${label} .checked=${live(picked.includes(id))} @change=${pick} />`,
      html`<a class="ep-link" href="${url}${turnPath}${search}">${name}</a>
        <div class="ep-muted ep-excerpt">${trajectory.title}</div>
        ${trajectory.answer ? html`<div class="ep-muted ep-excerpt" data-answer>→ ${trajectory.answer}</div>` : nothing}`,
      html`<div class="ep-names">${trajectory.app}
        <div class="ep-muted">${[trajectory.environment, trajectory.release].filter(Boolean).join(" · ")}</div></div>
        <div class="ep-row">${trajectory.tags.slice(0, MAX_TAGS_SHOWN).map(tagButton)}</div>`,
      html`<div class="ep-row">
        ${marks.map(
          ({ mark, count: times, first_turn: turn }) =>
            html`<a href="${url}turns/${turn}/">${markBadge(mark, markWords()[mark] + (times > 1 ? ` × ${times}` : ""))}</a>`,
        )}
      </div>`,
      ...columns.map((column) => column.cell(trajectory)),
      count(trajectory.turn_count),
      html`<span class="ep-figure">${trajectory.fee === null ? "–" : money(trajectory.fee)}</span>
        <div class="ep-figure ep-muted">${trajectory.duration_ms === null ? nothing : duration(trajectory.duration_ms)}</div>`,
      html`<div class="ep-names">${trajectory.models.join(", ")}<div class="ep-muted">${endUserNames(trajectory.end_users)}</div></div>`,
      html`<span class="ep-figure">${day}</span> <span class="ep-muted">${time}</span>`,
    ];
  }

  function results({ count: total, next, results: rows, warning }: PaginatedTrajectoryRowList) {
    const number = Number(query().get("page") ?? 1);
    const button = (label: string, values: Record<string, string>, style = "ep-button") =>
      html`<button class=${style} @click=${() => change(values)}>${label}</button>`;
    const label = ngettext("%(count)s trajectory", "%(count)s trajectories", total);
    const withoutTurnsLabel = ngettext(
      "%(count)s more has no model call",
      "%(count)s more have no model call",
      countWithoutTurns,
    );
    const hasCell = (cell: unknown) => Boolean(cell) && cell !== nothing;
    const columns = listColumns.filter((column) =>
      rows.some((trajectory) => hasCell(column.cell(trajectory))),
    );
    const isSorted = query().has("ordering");
    const header = [
      "",
      gettext("Conversation"),
      gettext("App"),
      gettext("Marks"),
      ...columns.map((column) => column.header()),
      gettext("Turns"),
      gettext("Fee and duration"),
      gettext("Model and end user"),
      gettext("Last active"),
    ];
    const compareHint = picked.length
      ? gettext("Tick one more to compare.")
      : gettext("Tick two to compare them.");
    return html`${errorNote(warning)}<div class="ep-row ep-spread">
        <p class="ep-row" role="status">
          <strong>${fill(label, { count: count(total) })}</strong>
          ${countWithoutTurns ? button(fill(withoutTurnsLabel, { count: count(countWithoutTurns) }), { has_turns: "false" }, "ep-link ep-opener") : nothing}
        </p>
        <div class="ep-row">${
          picked.length === 2
            ? html`<a class="ep-button ep-primary" href="${page.list}${picked[0]}/compare/${picked[1]}/">${gettext("Compare the two")}</a>`
            : html`<span class="ep-muted">${rows.length ? compareHint : nothing}</span>`
        }
        ${rows.length ? html`${actions.map((view) => view())}<a class="ep-button" href="${API}trajectories/export/?${list.filters()}">${gettext("Export OTLP/JSON")}</a>` : nothing}
        </div>
      </div>
      ${
        rows.length
          ? html`<div id="trajectories">${table(
              header,
              rows.map((trajectory) => row(trajectory, columns)),
            )}</div>`
          : nothing
      }
      <div class="ep-row">
        ${number > 1 ? button(isSorted ? gettext("Previous page") : gettext("Newer"), { page: String(number - 1) }) : nothing}
        ${next ? button(isSorted ? gettext("Next page") : gettext("Older"), { page: String(number + 1) }) : nothing}
      </div>`;
  }

  function view() {
    if (!found) return nothing;
    const isEmpty = !(found instanceof Error) && !found.count && !countWithoutTurns && !location.search;
    wasEmpty ||= isEmpty;
    const intakeCard = html`<details class="ep-card" id="intake" ?open=${wasEmpty}>
      <summary>${gettext("Send or import traces")}</summary>
      ${intake.view()}
    </details>`;
    return html`<div class="ep-stack">
      ${isEmpty ? html`<p>${gettext("No trace has arrived yet.")} ${page.mayImport ? nothing : gettext("An engineer can send or import some.")}</p>` : nothing}
      ${page.mayImport ? intakeCard : nothing}
      ${
        isEmpty
          ? nothing
          : html`<section class="ep-card ep-stack">
            ${keyed(formVersion, form.view(choices))} ${found instanceof Error ? errorNote(found.message) : results(found)}
          </section>`
      }
    </div>`;
  }

  addEventListener("popstate", () => {
    formVersion++;
    void load();
  });
  void load();
}
