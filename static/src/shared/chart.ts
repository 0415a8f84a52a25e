/**
 * Draws figures over time with uPlot, as in `${timeChart({ label, times, series })}`.
 * A canvas says nothing to a keyboard or a screen reader, so the same figures are in a table below it.
 */
import { html, nothing } from "lit-html";
import { AsyncDirective, type ElementPart, directive } from "lit-html/async-directive.js";
import uPlot from "uplot";

import { count } from "./format";
import { table } from "./widgets";

export interface ChartSeries {
  label: string;
  /** There is one for each time. Null is unknown, and leaves a gap. */
  values: (number | null)[];
  /** The default is the accent colour. */
  tone?: "accent" | "bad" | "good" | "warn" | "busy" | "faint";
  /** The default is bars. Use a line for a rate or a mean, and a dashed one for the period before. */
  shape?: "bars" | "line" | "dashed";
}

export interface TimeChart {
  label: string;
  /** These are the starts of the steps, as the API gives them. */
  times: string[];
  series: ChartSeries[];
  /** It writes a value. Without it, the values are counts. */
  format?: (value: number) => string;
  /** It gives the address of what one step counts. */
  link?: (position: number) => string;
  height?: number;
}

const HEIGHT = 160;
const YEAR_LENGTH = "2000-".length;
const DAY_MS = 86_400_000;
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6, 7, 8].flatMap((power) =>
  [1, 2, 5].map((digit) => digit * 10 ** power),
);

/** Writes the steps' times in the installation's zone, with the hour only if the steps are shorter than a day. */
function stepLabels(times: string[]): string[] {
  const last = Date.parse(times.at(-1) ?? "");
  const beforeLast = Date.parse(times.at(-2) ?? "");
  // A day on which the clocks change has 23 hours.
  const isDaily = last - beforeLast > DAY_MS / 2;
  return times.map((time) => (isDaily ? time.slice(0, 10) : time.slice(0, 16).replace("T", " ")));
}

function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--ep-${name}`).trim();
}

function seriesOptions({ label, tone = "accent", shape = "bars" }: ChartSeries, write: Writer): uPlot.Series {
  const shared = { label, stroke: colour(tone), value: (_plot: uPlot, value: number | null) => write(value) };
  if (shape === "line") return { ...shared, width: 2, points: { size: 6, fill: colour(tone) } };
  if (shape === "dashed")
    return { ...shared, width: 1.5, dash: [4, 4], points: { size: 3, fill: colour(tone) } };
  const paths = uPlot.paths.bars!({ size: [0.65, 40], radius: [0.15, 0] });
  // A line must show through the bars.
  const fill = `color-mix(in srgb, ${colour(tone)} 60%, transparent)`;
  return { ...shared, width: 0, fill, paths, points: { show: false } };
}

type Writer = (value: number | null) => string;

function writerOf({ format = count }: TimeChart): Writer {
  return (value) => (value === null ? "–" : format(value));
}

function plotOptions(chart: TimeChart, width: number): uPlot.Options {
  const labels = stepLabels(chart.times);
  const write = writerOf(chart);
  const font = `11px ${getComputedStyle(document.body).fontFamily}`;
  const axis = { stroke: colour("faint"), font, ticks: { show: false } };
  const widestLabel = (labels: string[] | null) => Math.max(2, ...(labels ?? []).map((text) => text.length));
  return {
    width,
    height: chart.height ?? HEIGHT,
    padding: [10, 12, 0, 0],
    cursor: { x: false, y: false, drag: { x: false, y: false } },
    scales: {
      x: { time: false, range: [-0.5, labels.length - 0.5] },
      y: { range: (_plot, _least, most) => [0, most > 0 ? most * 1.05 : 1] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 8 * (widestLabel(labels) - YEAR_LENGTH),
        incrs: WHOLE_STEPS,
        grid: { show: false },
        // The year is left out, to save room.
        values: (_plot, positions) => positions.map((position) => labels[position]?.slice(YEAR_LENGTH) ?? ""),
      },
      {
        ...axis,
        ...(chart.format ? {} : { incrs: WHOLE_STEPS }),
        size: (_plot, labels) => 12 + 6.5 * widestLabel(labels),
        grid: { stroke: colour("line"), width: 1 },
        values: (_plot, values) => values.map(write),
      },
    ],
    series: [
      { label: pgettext("a moment", "Time"), value: (_plot, position) => labels[position] ?? "–" },
      ...chart.series.map((series) => seriesOptions(series, write)),
    ],
  };
}

/** Keeps a plot in an element, and draws it again when its figures, its width or the theme change. */
class PlotDirective extends AsyncDirective {
  private element?: HTMLElement;
  private chart?: TimeChart;
  private plot?: uPlot;
  /** This describes what was last drawn, since a page is redrawn far more often than its figures change. */
  private drawn = "";
  private sizeWatcher = new ResizeObserver(() => requestAnimationFrame(() => this.draw()));
  private themeWatcher = new MutationObserver(() => this.draw());

  render(_chart: TimeChart) {
    return nothing;
  }

  override update({ element }: ElementPart, [chart]: [TimeChart]) {
    const isNew = !this.element;
    this.element = element as HTMLElement;
    this.chart = chart;
    if (isNew) this.reconnected();
    this.draw();
    return nothing;
  }

  override reconnected() {
    this.sizeWatcher.observe(this.element!);
    this.themeWatcher.observe(document.documentElement, { attributeFilter: ["class"] });
  }

  override disconnected() {
    this.sizeWatcher.disconnect();
    this.themeWatcher.disconnect();
    this.plot?.destroy();
    this.plot = undefined;
    this.drawn = "";
  }

  private draw() {
    const chart = this.chart!;
    const width = this.element!.clientWidth;
    const wanted = JSON.stringify([chart, width, colour("surface")]);
    if (!width || wanted === this.drawn) return;
    this.drawn = wanted;
    this.plot?.destroy();
    const positions = chart.times.map((_time, position) => position);
    const values = chart.series.map((series) => series.values);
    const plot = new uPlot(plotOptions(chart, width), [positions, ...values], this.element);
    this.plot = plot;
    if (!chart.link) return;
    plot.over.style.cursor = "pointer";
    plot.over.addEventListener("click", () => {
      const position = plot.cursor.idx;
      if (typeof position === "number") location.assign(this.chart!.link!(position));
    });
  }
}

const plotted = directive(PlotDirective);

export function timeChart(chart: TimeChart) {
  const write = writerOf(chart);
  const rows = stepLabels(chart.times).map((time, position) => [
    chart.link ? html`<a class="ep-link" href=${chart.link(position)}>${time}</a>` : time,
    ...chart.series.map(({ values }) => write(values[position] ?? null)),
  ]);
  const header = [pgettext("a moment", "Time"), ...chart.series.map(({ label }) => label)];
  return html`<figure class="ep-time-chart">
    <div role="img" aria-label=${chart.label} ${plotted(chart)}></div>
    <details>
      <summary>${gettext("Show as a table")}</summary>
      <div class="ep-short">${table(header, rows)}</div>
    </details>
  </figure>`;
}
