/** Runs the list of monitors, with the form for a new one. */
import { html, nothing } from "lit-html";

import { get, goTo, post } from "../shared/api";
import { count, percent } from "../shared/format";
import { Activity, errorNote, loadingNote, mount, onSubmit, pageData } from "../shared/page";
import type { MonitorDetail, MonitorRow, PaginatedMonitorRowList } from "../shared/schema";
import { kept } from "../shared/typed-work";
import { field, table } from "../shared/widgets";
import { CheckEditor, type MonitorChoices } from "./check-editor";
import { checkWords, monitorBadge } from "./words";

const TYPED_KEY = "monitor.new";

export function showMonitors() {
  const { canEdit, apps, environments } = pageData<
    MonitorChoices & { apps: string[]; environments: string[] }
  >();
  const redraw = mount(view);
  const loading = new Activity(redraw);
  const saving = new Activity(redraw);
  const editor = new CheckEditor(TYPED_KEY, redraw);
  let monitors: MonitorRow[] | undefined;

  function save(values: FormData) {
    const named = {
      name: values.get("name"),
      app: values.get("app"),
      environment: values.get("environment"),
    };
    return saving.run(async () => {
      const { url } = await post<MonitorDetail>("monitors/", { ...named, ...editor.body(), is_on: false });
      editor.forget();
      goTo(url);
    });
  }

  function suggested(name: string, value: string, suggestions: string[]) {
    return html`<input name=${name} required value=${value} list="known-${name}" ${kept(`${TYPED_KEY}.${name}`)} />
      <datalist id="known-${name}">${suggestions.map((known) => html`<option value=${known}></option>`)}</datalist>`;
  }

  function form() {
    return html`<form class="ep-card ep-stack" id="new-monitor" @submit=${onSubmit(save)}>
      <h2>${gettext("New monitor")}</h2>
      <div class="ep-pair">
        <div class="ep-stack">
          ${field(gettext("Name"), html`<input name="name" required maxlength="100" ${kept(`${TYPED_KEY}.name`)} />`)}
          ${field(gettext("App"), suggested("app", apps.length === 1 ? apps[0]! : "", apps))}
          ${field(gettext("Environment"), suggested("environment", "production", environments))}
        </div>
        <div class="ep-stack">${editor.view()}</div>
      </div>
      ${errorNote(saving.error?.message)}
      <p class="ep-row">
        <button class="ep-button ep-primary" aria-disabled=${saving.busy}>${gettext("Save and try")}</button>
        <span class="ep-muted">${gettext("It costs nothing until you try it or switch it on.")}</span>
      </p>
    </form>`;
  }

  function list() {
    if (!monitors) return loading.error ? errorNote(loading.error.message) : loadingNote();
    if (!monitors.length) {
      return html`<p>${gettext("There is no monitor yet. A monitor checks the answers that an app's users see, and its failures become problems.")}</p>`;
    }
    const header = [gettext("Name"), gettext("App"), gettext("Check"), gettext("Status")];
    const rows = monitors.map((monitor) => [
      html`<a class="ep-link" href=${monitor.url} dir="auto">${monitor.name}</a>`,
      `${monitor.app} · ${monitor.environment}`,
      checkWords(monitor),
      monitorBadge(monitor),
      percent(monitor.pass_rate),
      count(monitor.failed),
      count(monitor.unscored),
    ]);
    return table([...header, gettext("Pass rate"), pgettext("verdict", "Failed"), gettext("Unscored")], rows);
  }

  function view() {
    return html`<div class="ep-stack">
      <section class="ep-card" id="monitors">${list()}</section>
      ${canEdit ? form() : nothing}
    </div>`;
  }

  void loading.run(async () => {
    monitors = (await get<PaginatedMonitorRowList>("monitors/?page_size=500")).results;
  });
}
