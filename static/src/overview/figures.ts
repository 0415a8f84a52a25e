/** Draws an app's three main figures. Each is a link to its conversations, beside its change. */
import { html, nothing } from "lit-html";

import { timeChart } from "../shared/chart";
import { count, duration, fixed, money, percent } from "../shared/format";
import { fill } from "../shared/i18n";
import { pageData } from "../shared/page";
import type { AppWeek, TrafficFigures } from "../shared/schema";
import { type Change, amountChange, comparableFee, feePerConversation, plainChange } from "./changes";

export interface HomeLinks {
  trajectories: string;
  problems: string;
  models: string;
  usage: string;
}

export interface MainFigure {
  name: string;
  label: string;
  value: (figures: TrafficFigures) => number | null;
  write: (value: number) => string;
  change: (app: AppWeek) => Change | null;
  /** This is added to the address of the list of conversations. */
  query: string;
  shape: "bars" | "line";
  footnote: (app: AppWeek) => unknown;
}

const CHART_HEIGHT = 140;
const TONES = { better: "done", worse: "error" };

const writeFee = (fee: number) => money(String(fee));

export const mainFigures = (): MainFigure[] => [
  {
    name: "conversations",
    label: gettext("Conversations"),
    value: (figures) => figures.conversations,
    write: count,
    change: ({ week, previous }) => plainChange(week.conversations, previous.conversations),
    query: "",
    shape: "bars",
    footnote: ({ week }) => {
      const text = ngettext("%(count)s model call", "%(count)s model calls", week.calls);
      return figureLink(week.url, fill(text, { count: count(week.calls) }));
    },
  },
  {
    name: "fee",
    label: gettext("The app's fee"),
    value: ({ usage }) => (usage.fee === null ? null : Number(usage.fee)),
    write: writeFee,
    change: ({ week, previous }) => plainChange(comparableFee(week), comparableFee(previous)),
    query: "&ordering=-fee",
    shape: "bars",
    footnote: feeFootnote,
  },
  {
    name: "latency",
    label: gettext("Latency"),
    value: (figures) => figures.latency_ms,
    write: duration,
    change: ({ week, previous }) => amountChange(week.latency_ms, previous.latency_ms),
    query: "&ordering=-duration",
    shape: "line",
    footnote: () => gettext("The mean duration of a model call."),
  },
];

export function figureLink(url: string, text: string) {
  return html`<a class="ep-figure" href=${url}>${text}</a>`;
}

export function verdictBadge(verdict: Change["verdict"], text: string) {
  return html`<span class="ep-badge ep-unbroken" data-tone=${verdict ? TONES[verdict] : "none"}>${text}</span>`;
}

export function changeBadge(change: Change | null) {
  if (!change) return nothing;
  const { ratio, verdict } = change;
  if (Math.abs(ratio - 1) < 0.005) return verdictBadge(null, "±0%");
  if (ratio >= 2) return verdictBadge(verdict, `×${fixed(ratio, 1)}`);
  return verdictBadge(verdict, (ratio > 1 ? "+" : "−") + percent(Math.abs(ratio - 1), 0));
}

function feeFootnote({ week, previous }: AppWeek) {
  const each = feePerConversation(week);
  const unknown = week.unknown_cost_calls;
  const parts = [];
  if (each !== null) {
    const text = fill(gettext("%(fee)s for each conversation"), { fee: writeFee(each) });
    const change = amountChange(each, feePerConversation(previous));
    parts.push(html`<span>${figureLink(`${week.url}&ordering=-fee`, text)} ${changeBadge(change)}</span>`);
  }
  if (unknown) {
    const text = ngettext("%(count)s call of unknown cost", "%(count)s calls of unknown cost", unknown);
    parts.push(
      html`<span>${fill(text, { count: count(unknown) })} ·
        <a class="ep-link" href=${pageData<HomeLinks>().models}>${gettext("Set prices")}</a></span>`,
    );
  }
  return parts;
}

export function figureValue(figure: MainFigure, figures: TrafficFigures) {
  const value = figure.value(figures);
  const missing = figures.conversations ? gettext("unknown") : "–";
  return figureLink(figures.url + figure.query, value === null ? missing : figure.write(value));
}

function chart(figure: MainFigure, { app, week, previous }: AppWeek) {
  const values = week.series.map(figure.value);
  // When the clocks change, one week may have a step more than the other.
  const earlierValues = week.series.map((_step, position) => {
    const step = previous.series[position];
    return step && previous.conversations ? figure.value(step) : null;
  });
  // Days with no traffic cost nothing, which must not make a week of unknown fees look free.
  if (figure.value(week) === null) return nothing;
  return timeChart({
    label: `${app}: ${figure.label}`,
    times: week.series.map((step) => step.since),
    series: [
      { label: gettext("This week"), values, shape: figure.shape },
      { label: gettext("The week before"), values: earlierValues, shape: "dashed", tone: "faint" },
    ],
    format: figure.name === "conversations" ? undefined : figure.write,
    link: (position) => week.series[position]!.url + figure.query,
    height: CHART_HEIGHT,
  });
}

export function figureTile(figure: MainFigure, app: AppWeek) {
  const before = app.previous.conversations
    ? html`${gettext("The week before")} ${figureValue(figure, app.previous)}`
    : gettext("No traffic in the week before");
  return html`<div class="ep-tile" data-figure=${figure.name}>
    <h3>${figure.label}</h3>
    <p class="ep-row">
      <strong>${figureValue(figure, app.week)}</strong> ${changeBadge(figure.change(app))}
      <small>${before}</small>
    </p>
    <p class="ep-footnote">${figure.footnote(app)}</p>
    ${chart(figure, app)}
  </div>`;
}
