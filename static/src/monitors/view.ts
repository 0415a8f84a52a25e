/** Runs a monitor's page: its trial, its switch, its results, and the form that edits it. */
import { html, nothing } from "lit-html";

import { get, patch, post, send } from "../shared/api";
import { confirm } from "../shared/dialog";
import { count, percent } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, loadingNote, mount, onSubmit, pageData, pause } from "../shared/page";
import type {
  CheckedAnswer,
  MonitorCosts,
  MonitorDetail,
  PaginatedCheckedAnswerList,
} from "../shared/schema";
import { typedBefore } from "../shared/typed-work";
import { facts, field, table } from "../shared/widgets";
import { type Verdict, checkedAnswer, verdictWords } from "./answers";
import { CheckEditor, type MonitorChoices } from "./check-editor";
import { CorrectedRatePanel } from "./corrected-rate";
import { PastRunPanel } from "./past-run";
import { checkWords, costWords, monitorBadge } from "./words";

const LATEST_ANSWERS = 10;
const BUSY_POLL_MS = 1500;
const IDLE_POLL_MS = 10_000;

export function showMonitor() {
  const { id, list, canEdit } = pageData<MonitorChoices & { id: number; list: string }>();
  const path = `monitors/${id}/`;
  const typedKey = `monitor.${id}`;
  const redraw = mount(view);
  const following = new Activity(redraw);
  const estimating = new Activity(redraw);
  const acting = new Activity(redraw);
  const trying = new Activity(redraw);
  const saving = new Activity(redraw);
  const pastRun = new PastRunPanel(path, load, redraw);
  const correctedRate = new CorrectedRatePanel(path, load, redraw);
  let monitor: MonitorDetail | undefined;
  let costs: MonitorCosts | undefined;
  let tried: CheckedAnswer[] = [];
  let latest: CheckedAnswer[] = [];
  let shownVerdict: Verdict = "failed";
  /** `seen` is the monitor as it was when the edit began. */
  let edit: { editor: CheckEditor; seen: MonitorDetail } | undefined;
  let loadedAt = 0;

  async function load() {
    const startedAt = performance.now();
    const answers = (query: string) =>
      get<PaginatedCheckedAnswerList>(`${path}answers/?page_size=${LATEST_ANSWERS}&${query}`);
    const [detail, trial, checked] = await Promise.all([
      get<MonitorDetail>(path),
      answers("trial=true"),
      answers(`verdict=${shownVerdict}`),
    ]);
    // A slow poll must not undo what a later load has shown.
    if (startedAt < loadedAt) return;
    loadedAt = startedAt;
    monitor = detail;
    tried = trial.results;
    latest = checked.results;
    if (!edit && typedBefore(typedKey)) beginEdit();
  }

  async function followLater() {
    const isDue = () => {
      const isBusy =
        monitor!.waiting ||
        monitor!.past_run?.state === "running" ||
        tried.some(({ verdict }) => verdict === "waiting");
      return !document.hidden && (isBusy || performance.now() - loadedAt > IDLE_POLL_MS);
    };
    do await pause(BUSY_POLL_MS);
    while (!isDue());
    void following.follow(load, followLater);
  }

  function estimate() {
    costs = undefined;
    return estimating.run(async () => (costs = await get<MonitorCosts>(`${path}estimate/`)));
  }

  function beginEdit() {
    edit = { editor: new CheckEditor(typedKey, redraw, monitor), seen: monitor! };
    redraw();
  }

  function endEdit() {
    edit?.editor.forget();
    edit = undefined;
    redraw();
  }

  function saveEdit() {
    return saving.run(async () => {
      // The judge is always sent, so that saving pins the model that its code stands for now.
      await patch(path, edit!.editor.body(), { ...edit!.seen, judge: undefined });
      endEdit();
      await load();
      void estimate();
    });
  }

  function toggle({ is_on: isOn }: MonitorDetail) {
    return acting.run(async () => {
      await patch(path, { is_on: !isOn }, { is_on: isOn });
      await load();
    });
  }

  async function remove() {
    if (!(await confirm({ title: gettext("Delete this monitor?"), action: gettext("Delete") }))) return;
    if (await acting.run(() => send("DELETE", path))) location.assign(list);
  }

  function buttons(shown: MonitorDetail) {
    const hasScores =
      shown.passed + shown.failed + shown.unscored + shown.waiting + shown.earlier_checks.length;
    const isNextStep = !shown.is_on && tried.length > 0;
    return html`<div class="ep-row">
      <button class="ep-button ${isNextStep ? "ep-primary" : ""}" aria-disabled=${acting.busy} @click=${() => toggle(shown)}>
        ${shown.is_on ? gettext("Switch off") : gettext("Switch on")}
      </button>
      <button class="ep-button" @click=${beginEdit}>${gettext("Edit")}</button>
      ${hasScores ? nothing : html`<button class="ep-button" @click=${remove}>${gettext("Delete")}</button>`}
    </div>`;
  }

  function editForm({ editor }: { editor: CheckEditor }) {
    return html`<form class="ep-stack" @submit=${onSubmit(saveEdit)}>
      ${editor.view()}
      <p class="ep-muted">${gettext("A changed check starts a rate of its own. The earlier results are kept apart.")}</p>
      ${errorNote(saving.error?.message)}
      <p class="ep-row">
        <button class="ep-button ep-primary" aria-disabled=${saving.busy}>${gettext("Save")}</button>
        <button class="ep-button" type="button" @click=${endEdit}>${gettext("Cancel")}</button>
      </p>
    </form>`;
  }

  function figures(shown: MonitorDetail) {
    const words = verdictWords();
    const entries: [string, unknown][] = [
      [shown.rubric ? gettext("The judge's rate") : gettext("Pass rate"), percent(shown.pass_rate)],
      [words.passed, count(shown.passed)],
      [words.failed, html`<a class="ep-link" href=${shown.failures_url}>${count(shown.failed)}</a>`],
      [words.unscored, count(shown.unscored)],
      [words.waiting, count(shown.waiting)],
      [gettext("Conversations not yet read"), count(shown.backlog)],
    ];
    if (shown.dropped) entries.push([gettext("Dropped from a full backlog"), count(shown.dropped)]);
    entries.push([gettext("Share of conversations"), percent(shown.sample)]);
    if (shown.judge) entries.push([gettext("Judge"), shown.judge], [gettext("Paid for by"), shown.user]);
    return facts(entries);
  }

  function heading(shown: MonitorDetail) {
    const weekly =
      costs && fill(gettext("For a week like the last one. %(cost)s"), { cost: costWords(costs.week) });
    return html`<section class="ep-card ep-stack" id="monitor">
      <h2>${checkWords(shown)}</h2>
      <div class="ep-row ep-spread">
        <p class="ep-row">
          <span role="status">${monitorBadge(shown)}</span>
          <span class="ep-muted">${shown.app} · ${shown.environment}</span>
          ${shown.problem_url ? html`<a class="ep-link" href=${shown.problem_url}>${gettext("Open its problem")}</a>` : nothing}
        </p>
        ${canEdit && !edit ? buttons(shown) : nothing}
      </div>
      ${errorNote(acting.error?.message ?? following.error?.message ?? estimating.error?.message)}
      ${shown.notice ? html`<p class="ep-note" data-tone="paused">${shown.notice}</p>` : nothing}
      ${edit ? editForm(edit) : figures(shown)}
      ${shown.rubric && weekly ? html`<p class="ep-muted">${weekly}</p>` : nothing}
    </section>`;
  }

  function trial(shown: MonitorDetail) {
    const press = () =>
      trying.run(async () => {
        await post(`${path}trial/`);
        await load();
      });
    const isNextStep = !shown.is_on && !tried.length;
    const button = html`<button class="ep-button ${isNextStep ? "ep-primary" : ""}" aria-disabled=${trying.busy} @click=${press}>
      ${gettext("Try it")}
    </button>`;
    return html`<section class="ep-card ep-stack" id="trial">
      <h2>${gettext("Trial on recent conversations")}</h2>
      <p class="ep-muted">${gettext("A trial's verdicts count in no rate, and make no problem.")}</p>
      <p class="ep-row">${canEdit ? button : nothing} <span>${costs ? costWords(costs.trial) : nothing}</span></p>
      ${errorNote(trying.error?.message)} ${tried.map(checkedAnswer)}
    </section>`;
  }

  function latestAnswers(shown: MonitorDetail) {
    if (!shown.is_on && !(shown.passed + shown.failed + shown.unscored + shown.waiting)) return nothing;
    const choose = async (event: Event) => {
      shownVerdict = (event.target as HTMLSelectElement).value as Verdict;
      await acting.run(load);
    };
    const options = Object.entries(verdictWords()).map(
      ([verdict, word]) =>
        html`<option value=${verdict} ?selected=${verdict === shownVerdict}>${word}</option>`,
    );
    return html`<section class="ep-card ep-stack" id="answers">
      <h2>${gettext("Latest answers")}</h2>
      ${field(gettext("Verdict"), html`<select @change=${choose}>${options}</select>`)}
      ${latest.length ? latest.map(checkedAnswer) : html`<p class="ep-muted">${gettext("No answer has this verdict yet.")}</p>`}
    </section>`;
  }

  function earlierChecks({ earlier_checks: checks }: MonitorDetail) {
    if (!checks.length) return nothing;
    const rows = checks.map((check) => [
      check.score_name,
      checkWords(check),
      check.judge,
      percent(check.pass_rate),
    ]);
    return html`<section class="ep-card ep-stack ep-tight" id="earlier">
      <h2>${gettext("Earlier checks")}</h2>
      ${table([gettext("Name"), gettext("Check"), gettext("Judge"), gettext("Pass rate")], rows)}
    </section>`;
  }

  function view() {
    if (!monitor) return following.error ? errorNote(following.error.message) : loadingNote();
    return html`<div class="ep-stack">
      ${heading(monitor)}
      <div class="ep-pair">
        <div class="ep-stack">${latestAnswers(monitor)} ${trial(monitor)}</div>
        <div class="ep-stack">
          ${correctedRate.view(monitor)} ${canEdit ? pastRun.view(monitor) : nothing} ${earlierChecks(monitor)}
        </div>
      </div>
    </div>`;
  }

  void following.follow(load, followLater);
  void estimate();
}
