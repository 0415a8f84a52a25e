/** Runs the home page's overview. Its app, environment, week and page are kept in the address. */
import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { repeat } from "lit-html/directives/repeat.js";

import { get } from "../shared/api";
import { count, moment } from "../shared/format";
import { fill } from "../shared/i18n";
import { errorNote, isPlainClick, loadingNote, mount, pageData } from "../shared/page";
import type { AppWeek, Overview } from "../shared/schema";
import { badge, table } from "../shared/widgets";
import { openAlerts } from "./alerts";
import { marksTile, problemsTile, problemsUrl, scoresTile } from "./failures";
import { type HomeLinks, changeBadge, figureTile, figureValue, mainFigures } from "./figures";

const CHOICES = ["app", "environment", "until", "page"];
/** The busiest apps get a card each, and the others a row. */
const CARDS = 3;
const WEEK_MS = 7 * 86_400_000;
const REFRESH_MS = 60_000;
const REFRESH_WHILE_COUNTING_MS = 3000;

export function showOverview() {
  const links = pageData<HomeLinks>();
  const redrawAlerts = mount(
    () => openAlerts(overview?.alerts ?? []),
    document.getElementById("open-alerts")!,
  );
  const redraw = mount(view, document.getElementById("overview")!);
  let overview: Overview | null = null;
  let failure: Error | null = null;
  /** Only the answer to the latest load is drawn. */
  let latestLoad = 0;
  let refreshTimer = 0;

  function queryWith(changes: Record<string, string> = {}): URLSearchParams {
    const chosen = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
    return new URLSearchParams(
      Object.entries(chosen).filter(([name, value]) => value && CHOICES.includes(name)),
    );
  }

  async function load() {
    const thisLoad = ++latestLoad;
    const loaded = await get<Overview>(`overview/?${queryWith()}`).catch((error: Error) => error);
    if (thisLoad !== latestLoad) return;
    failure = loaded instanceof Error ? loaded : null;
    if (!(loaded instanceof Error)) overview = loaded;
    redrawAlerts();
    redraw();
    clearTimeout(refreshTimer);
    const isCounting = !failure && !overview?.is_complete;
    refreshTimer = window.setTimeout(loadIfSeen, isCounting ? REFRESH_WHILE_COUNTING_MS : REFRESH_MS);
  }

  function loadIfSeen() {
    if (!document.hidden) void load();
  }

  function addressWith(changes: Record<string, string>): string {
    return `${location.pathname}?${queryWith({ page: "", ...changes })}`;
  }

  function choose(changes: Record<string, string>) {
    history.pushState(null, "", addressWith(changes));
    void load();
  }

  function choiceLink(text: string, changes: Record<string, string>, style = "ep-link", isCurrent = false) {
    const follow = (event: MouseEvent) => {
      if (!isPlainClick(event)) return;
      event.preventDefault();
      choose(changes);
    };
    const current = isCurrent ? "true" : nothing;
    return html`<a class=${style} href=${addressWith(changes)} aria-current=${current} @click=${follow}>${text}</a>`;
  }

  function appSelect({ app_names }: Overview) {
    const chosen = queryWith().get("app") ?? "";
    if (app_names.length < 2 && !chosen) return nothing;
    const names = chosen && !app_names.includes(chosen) ? [chosen, ...app_names] : app_names;
    const change = (event: Event) => choose({ app: (event.target as HTMLSelectElement).value });
    return html`<div class="ep-field">
      <label><select aria-label=${gettext("App")} @change=${change}>
        <option value="" .selected=${live(!chosen)}>${gettext("All apps")}</option>
        ${names.map((name) => html`<option value=${name} .selected=${live(name === chosen)}>${name}</option>`)}
      </select></label>
    </div>`;
  }

  function weekChoice({ since, until }: Overview) {
    const earlier = choiceLink(gettext("Earlier"), { until: since }, "ep-button");
    if (!until) return html`<strong>${gettext("The last 7 days")}</strong> ${earlier}`;
    const nextEnd = new Date(Date.parse(until) + WEEK_MS);
    const laterEnd = nextEnd.getTime() < Date.now() ? nextEnd.toISOString() : "";
    const later = choiceLink(gettext("Later"), { until: laterEnd }, "ep-button");
    const text = fill(gettext("The 7 days until %(time)s"), { time: moment(until) });
    return html`<strong>${text}</strong> ${earlier} ${queryWith().has("until") ? later : nothing}`;
  }

  function toolbar(shown: Overview) {
    const environments = [...new Set([...shown.environments, shown.environment])];
    const tab = (name: string) =>
      choiceLink(name, { environment: name }, "ep-tab", name === shown.environment);
    return html`<div class="ep-row ep-spread">
      <div class="ep-row ep-wide">
        <nav class="ep-row" aria-label=${gettext("Environment")}>${environments.map(tab)}</nav>
        ${appSelect(shown)}
      </div>
      <div class="ep-row">${weekChoice(shown)}</div>
    </div>`;
  }

  function notes({ until, is_complete, apps }: Overview) {
    const note = (text: string) => html`<p class="ep-note" data-tone="running" role="status">${text}</p>`;
    const isPast = until && !queryWith().has("until") && !apps.some((app) => app.is_demo);
    return [
      isPast
        ? note(gettext("There was no traffic in the last 7 days. This is the latest week that had some."))
        : nothing,
      is_complete ? nothing : note(gettext("Some traces are still being counted.")),
    ];
  }

  function card(app: AppWeek, environment: string) {
    return html`<section class="ep-card ep-app" data-app=${app.app}>
      <header class="ep-row ep-spread">
        <h2>${app.app} ${app.is_demo ? badge("running", gettext("Demo: made-up traffic")) : nothing}</h2>
        <p class="ep-row ep-wide ep-key" aria-hidden="true">
          <span><i></i>${gettext("This week")}</span><span><i data-dashed></i>${gettext("The week before")}</span>
        </p>
      </header>
      ${mainFigures().map((figure) => figureTile(figure, app))} ${problemsTile(app, environment)}
      ${scoresTile(app)} ${marksTile(app)}
    </section>`;
  }

  function otherApps(apps: AppWeek[], environment: string) {
    if (!apps.length) return nothing;
    const figures = mainFigures();
    const row = (app: AppWeek) => [
      choiceLink(app.app, { app: app.app }),
      ...figures.map((figure) => html`${figureValue(figure, app.week)} ${changeBadge(figure.change(app))}`),
      html`<a class="ep-figure" href=${problemsUrl(app.app, environment)}>${count(app.problem_count)}</a>`,
    ];
    const header = [gettext("App"), ...figures.map(({ label }) => label), gettext("Problems")];
    return html`<section class="ep-card ep-stack ep-tight" id="other-apps">
      <h2>${gettext("Other apps")}</h2>
      ${table(header, apps.map(row))}
    </section>`;
  }

  function quietApps({ quiet_apps }: Overview) {
    if (!quiet_apps.length) return nothing;
    const latestWeeks = quiet_apps.map(({ app, active_until }) =>
      choiceLink(app, { app, until: active_until }),
    );
    return html`<p class="ep-row ep-wide" id="quiet-apps">
      <span class="ep-muted">${gettext("No traffic in these two weeks:")}</span> ${latestWeeks}
    </p>`;
  }

  function nothingCounted() {
    return html`<section class="ep-card ep-row ep-spread">
      <p>${gettext("No conversation with a model call has been counted here.")}</p>
      <a class="ep-link" href=${links.trajectories}>${gettext("Send or import traces")}</a>
    </section>`;
  }

  function contents(shown: Overview) {
    const { apps, environment } = shown;
    const page = Number(queryWith().get("page") ?? 1);
    const cardCount = page === 1 ? CARDS : 0;
    const pageLink = (text: string, to: number) => choiceLink(text, { page: String(to) }, "ep-button");
    return html`${toolbar(shown)} ${notes(shown)}
      ${apps.length || shown.quiet_apps.length ? nothing : nothingCounted()}
      ${repeat(
        apps.slice(0, cardCount),
        ({ app }) => app,
        (app) => card(app, environment),
      )}
      ${otherApps(apps.slice(cardCount), environment)}
      <div class="ep-row">
        ${page > 1 ? pageLink(gettext("Previous"), page - 1) : nothing}
        ${shown.has_more_apps ? pageLink(gettext("Next"), page + 1) : nothing}
      </div>
      ${quietApps(shown)}
      <p class="ep-muted">
        ${gettext("These fees are your apps' own, from their traces. Calls that this platform makes, such as runs and monitors, are not among them.")}
        <a class="ep-link" href=${links.usage}>${gettext("See the platform's usage")}</a>
      </p>`;
  }

  function view() {
    if (!overview && !failure) return loadingNote();
    return html`<div class="ep-stack">${errorNote(failure?.message)} ${overview ? contents(overview) : nothing}</div>`;
  }

  addEventListener("popstate", load);
  document.addEventListener("visibilitychange", loadIfSeen);
  void load().then(() => {
    // The browser looked for this anchor while it was still empty.
    if (location.hash === "#overview") document.getElementById("overview")!.scrollIntoView();
  });
}
