/** Runs an alert's page: its figures and chart, what changed, and the ways to a turn, a diff and a rollback. */
import { html, nothing } from "lit-html";

import { traitWords } from "../problems/words";
import { get, post } from "../shared/api";
import { type ChartSeries, timeChart } from "../shared/chart";
import { confirm } from "../shared/dialog";
import { count, duration, moment, money, percent } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, loadingNote, mount, pageData } from "../shared/page";
import type { AlertDetail, Level, SuspectDetail } from "../shared/schema";
import { facts, table } from "../shared/widgets";
import { alertBadge } from "./card";

const isAmount = (metric: string) => metric === "fee" || metric === "latency";

function figure(metric: string, value: number): string {
  if (metric === "fee") return money(String(value));
  return metric === "latency" ? duration(Math.round(value)) : percent(value);
}

function levelView(metric: string, level: Level) {
  const range = fill(gettext("%(low)s to %(high)s, in %(count)s conversations"), {
    low: figure(metric, level.low),
    high: figure(metric, level.high),
    count: count(level.conversations),
  });
  return html`<strong>${figure(metric, level.value)}</strong><div class="ep-muted"><small>${range}</small></div>`;
}

function link(address: string | null, label: string, style = "") {
  return address ? html`<a class="ep-button ep-unbroken ${style}" href=${address}>${label}</a>` : nothing;
}

function chart({ metric, series: steps, before, limit }: AlertDetail) {
  if (!steps.length) return nothing;
  const isCount = metric === "problem" || metric === "conversations";
  const labels: Record<string, string> = { fee: gettext("Mean fee"), latency: gettext("Mean latency") };
  const label = isCount ? gettext("Conversations") : (labels[metric] ?? gettext("Failure rate"));
  const series: ChartSeries[] = [{ label, values: steps.map((step) => step.value) }];
  const level = limit ?? before?.value;
  if (!isCount && level !== undefined) {
    const levelLabel = limit === null ? gettext("Before the change") : gettext("Threshold");
    series.push({ label: levelLabel, values: steps.map(() => level), shape: "dashed", tone: "faint" });
  }
  const format = isCount ? undefined : (value: number) => figure(metric, value);
  return timeChart({ label, times: steps.map((step) => step.since), series, format, height: 200 });
}

function suspectCells(metric: string, suspect: SuspectDetail) {
  const replaced = fill(gettext("in place of %(value)s"), { value: suspect.instead_of ?? "" });
  return [
    traitWords()[suspect.kind],
    html`<strong class="ep-problem-title">${suspect.value}</strong>
      ${suspect.instead_of ? html`<div class="ep-muted ep-problem-title"><small>${replaced}</small></div>` : nothing}`,
    levelView(metric, suspect.under),
    levelView(metric, suspect.others),
    html`<span class="ep-row">
      ${link(suspect.diff_url, gettext("See the diff"))} ${link(suspect.rollback_url, gettext("Roll back…"))}
    </span>`,
  ];
}

function whatChanged({ metric, suspects, what_changed: sentence }: AlertDetail) {
  if (!sentence) return nothing;
  const header = [gettext("Kind"), gettext("Name"), gettext("With it"), gettext("Without it"), ""];
  const rows = suspects.map((suspect) => suspectCells(metric, suspect));
  const note = gettext(
    "The likeliest comes first. The ranges are 95% intervals. Nothing is rolled back unless you do it.",
  );
  return html`<section class="ep-card ep-stack ep-tight" id="suspects">
    <h2>${gettext("What changed")}</h2>
    ${rows.length ? html`${table(header, rows)}<p class="ep-muted">${note}</p>` : html`<p>${sentence}</p>`}
  </section>`;
}

function figures({ metric, before, after, began_at: beganAt, opened_at: openedAt }: AlertDetail) {
  const entries: [string, unknown][] = [];
  if (before) entries.push([gettext("Before the change"), levelView(metric, before)]);
  if (after) entries.push([gettext("Since the change"), levelView(metric, after)]);
  entries.push([gettext("It began"), moment(beganAt)], [gettext("Alert opened"), moment(openedAt)]);
  return facts(entries);
}

export function showAlert() {
  const path = `alerts/${pageData<{ id: number }>().id}/`;
  const redraw = mount(view);
  const loading = new Activity(redraw);
  const accepting = new Activity(redraw);
  let alert: AlertDetail | undefined;

  async function accept() {
    const title = gettext("Accept as normal");
    const body = gettext("The alert closes, and later traffic is compared with how it is now.");
    if (!(await confirm({ title, body, action: title }))) return;
    await accepting.run(async () => (alert = await post<AlertDetail>(`${path}accept/`)));
  }

  function heading(shown: AlertDetail) {
    const turnLabel = isAmount(shown.metric)
      ? gettext("Open a typical turn")
      : gettext("Open a failing turn");
    const mayAccept = shown.status === "open" && (shown.kind === "rise" || shown.kind === "silence");
    const closing = shown.closed_at ? `${moment(shown.closed_at)} · ${shown.closing_note}` : "";
    return html`<section class="ep-card ep-stack" id="alert">
      <h2>${shown.title}</h2>
      <div class="ep-row ep-spread">
        <p class="ep-row">
          <span role="status">${alertBadge(shown)}</span>
          <span class="ep-muted">${shown.app} · ${shown.environment}</span>
        </p>
        <div class="ep-row">
          ${link(shown.turn_url, turnLabel, "ep-primary")} ${link(shown.conversations_url, gettext("Conversations"))}
          ${mayAccept ? html`<button class="ep-button" aria-disabled=${accepting.busy} @click=${accept}>${gettext("Accept as normal")}</button>` : nothing}
        </div>
      </div>
      ${errorNote(accepting.error?.message)} ${closing ? html`<p class="ep-muted">${closing}</p>` : nothing}
      ${shown.problem_url ? html`<p><a class="ep-link ep-problem-title" href=${shown.problem_url}>${shown.problem_title}</a></p>` : nothing}
      <p>${shown.summary}</p>
      ${figures(shown)} ${chart(shown)}
    </section>`;
  }

  function view() {
    if (!alert) return loading.error ? errorNote(loading.error.message) : loadingNote();
    return html`<div class="ep-stack">${heading(alert)} ${whatChanged(alert)}</div>`;
  }

  void loading.run(async () => (alert = await get<AlertDetail>(path)));
}
