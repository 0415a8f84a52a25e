/** Draws an app's marks, scores and top problems, each as a rate with its days and the week before. */
import { html, nothing } from "lit-html";
import { styleMap } from "lit-html/directives/style-map.js";

import { problemBadge } from "../problems/words";
import { type Mark, markWords } from "../replay/words";
import { count, percent } from "../shared/format";
import { fill } from "../shared/i18n";
import { pageData } from "../shared/page";
import type { AppWeek, TopProblem, TrafficFigures } from "../shared/schema";
import { type Share, rateOf, rateVerdict } from "./changes";
import { type HomeLinks, figureLink, verdictBadge } from "./figures";

const SCORES_UNFOLDED = 5;

interface RateRow {
  title: unknown;
  /** This filter finds the conversations that the rate counts as failed. */
  filter: Record<string, string>;
  now: Share;
  before: Share;
  days: Share[];
}

function listUrl(figures: TrafficFigures, filter: Record<string, string>): string {
  return `${figures.url}&${new URLSearchParams(filter)}`;
}

function outOf({ part, whole }: Share): string {
  return fill(gettext("%(part)s of %(whole)s"), { part: count(part), whole: count(whole) });
}

/** The keyboard skips these bars. It reaches the same conversations by the week's figure. */
function dayBars({ days, filter }: RateRow, steps: TrafficFigures[]) {
  const highest = Math.max(...days.map((day) => rateOf(day) ?? 0));
  const bars = days.map((day, position) => {
    const step = steps[position]!;
    const height = highest ? `${(100 * (rateOf(day) ?? 0)) / highest}%` : "0";
    const title = `${step.since.slice(0, 10)}: ${outOf(day)}`;
    return html`<a href=${listUrl(step, filter)} title=${title} tabindex="-1"><i style=${styleMap({ height })}></i></a>`;
  });
  return html`<span class="ep-day-bars" aria-hidden="true">${bars}</span>`;
}

function rateRow(row: RateRow, { week, previous }: AppWeek) {
  const verdict = rateVerdict(row.now, row.before);
  const verdictWords = { better: gettext("Better"), worse: gettext("Worse") };
  const before = fill(gettext("was %(rate)s"), { rate: percent(rateOf(row.before)) });
  const url = listUrl(week, row.filter);
  return html`<li data-verdict=${verdict ?? nothing}>
    <span class="ep-rate-title">${row.title}</span>
    <strong>${figureLink(url, percent(rateOf(row.now)))}</strong>
    <small>
      ${figureLink(url, outOf(row.now))}
      ${row.before.whole ? html`· ${figureLink(listUrl(previous, row.filter), before)}` : nothing}
      ${verdict ? verdictBadge(verdict, verdictWords[verdict]) : nothing}
    </small>
    ${dayBars(row, week.series)}
  </li>`;
}

function sharesOf({ week, previous }: AppWeek, share: (figures: TrafficFigures) => Share) {
  return { now: share(week), before: share(previous), days: week.series.map(share) };
}

function tile(name: string, heading: string, help: string, body: unknown) {
  return html`<div class="ep-tile" data-figure=${name}>
    <h3>${heading} <small>${help}</small></h3>
    ${body}
  </div>`;
}

function rateList(items: unknown[], whenEmpty: string) {
  return items.length ? html`<ul class="ep-rates">${items}</ul>` : html`<p class="ep-muted">${whenEmpty}</p>`;
}

export function marksTile(app: AppWeek) {
  const rows: RateRow[] = [];
  for (const [mark, title] of Object.entries(markWords()) as [Mark, string][]) {
    const shares = sharesOf(app, (step) => ({ part: step.marks[mark] ?? 0, whole: step.conversations }));
    if (shares.now.part || shares.before.part) rows.push({ title, filter: { mark }, ...shares });
  }
  rows.sort((one, other) => other.now.part - one.now.part);
  const items = rows.map((row) => rateRow(row, app));
  const body = rateList(items, gettext("No conversation has a mark."));
  return tile("marks", gettext("Marks"), gettext("share of conversations"), body);
}

/** A score's name is the app's own text, and may be one that every object has, such as `constructor`. */
function scoreCounts({ scores }: TrafficFigures, name: string) {
  return Object.hasOwn(scores, name) ? scores[name]! : { conversations: 0, decided: 0, negative: 0 };
}

function scoreRow(name: string, app: AppWeek) {
  const shares = sharesOf(app, (step) => {
    const { negative, decided } = scoreCounts(step, name);
    return { part: negative, whole: decided };
  });
  if (shares.now.whole || shares.before.whole) {
    return rateRow({ title: name, filter: { score: `${name}:negative` }, ...shares }, app);
  }
  const scored = count(scoreCounts(app.week, name).conversations);
  const text = fill(gettext("%(count)s scored. It is not known which values are negative."), {
    count: scored,
  });
  return html`<li>
    <span class="ep-rate-title">${name}</span><strong>–</strong>
    <small>${figureLink(listUrl(app.week, { score: name }), text)}</small>
  </li>`;
}

export function scoresTile(app: AppWeek) {
  const names = [...new Set([...Object.keys(app.week.scores), ...Object.keys(app.previous.scores)])];
  names.sort((one, other) => scoreCounts(app.week, other).negative - scoreCounts(app.week, one).negative);
  const items = names.map((name) => scoreRow(name, app));
  const folded = items.splice(SCORES_UNFOLDED);
  const more = fill(gettext("%(count)s more"), { count: folded.length });
  const body = html`${rateList(items, gettext("No score yet. Send your users' feedback, or add a monitor."))}
  ${folded.length ? html`<details><summary>${more}</summary>${rateList(folded, "")}</details>` : nothing}`;
  return tile("scores", gettext("Scores"), gettext("share that is negative"), body);
}

function problemRow({ problem, conversations, previous_conversations, series }: TopProblem, app: AppWeek) {
  const row = {
    title: html`${problem.status === "open" ? nothing : problemBadge(problem.status)}
      <a class="ep-link" href=${problem.url} title=${problem.title}>${problem.title}</a>`,
    filter: { problem: String(problem.id) },
    now: { part: conversations, whole: app.week.conversations },
    before: { part: previous_conversations, whole: app.previous.conversations },
    days: app.week.series.map((step, position) => ({
      part: series[position] ?? 0,
      whole: step.conversations,
    })),
  };
  return rateRow(row, app);
}

export function problemsUrl(app: string, environment: string): string {
  return `${pageData<HomeLinks>().problems}?${new URLSearchParams({ app, environment })}`;
}

export function problemsTile(app: AppWeek, environment: string) {
  const items = app.problems.map((problem) => problemRow(problem, app));
  const more = fill(gettext("%(count)s more"), { count: count(app.problem_count - items.length) });
  const body = html`${rateList(items, gettext("No open problem occurred in this week."))}
  ${app.problem_count > items.length ? html`<a class="ep-link" href=${problemsUrl(app.app, environment)}>${more}</a>` : nothing}`;
  return tile("problems", gettext("Top problems"), gettext("share of conversations"), body);
}
