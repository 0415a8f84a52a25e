/** Adds the filter by score and the column of scores to the list of trajectories. */
import { html, nothing } from "lit-html";

import { type ListContext, listColumns, listFilters } from "../replay/extensions";
import { type Option, select } from "../replay/list-filters";
import { get } from "../shared/api";
import { fill } from "../shared/i18n";
import type { ScoreNames, ScoreRow, TrajectoryRow } from "../shared/schema";
import { scoreBadge } from "./words";

/** This is the server's `ScoreSummary`. */
type ScoreSummary = Pick<ScoreRow, "name" | "value" | "is_negative"> & { count: number };

function optionsFor(names: string[]): Option[] {
  const options: Option[] = [["negative", gettext("Any negative score")]];
  for (const name of names) {
    options.push([name], [`${name}:negative`, fill(gettext("%(name)s, negative"), { name })]);
  }
  return options;
}

function scoreFilter(list: ListContext) {
  let names: string[] = [];
  // If the names cannot be loaded, neither can the list, which says so.
  get<ScoreNames>("scores/names/").then(
    (loaded) => {
      names = loaded.names;
      list.redraw();
    },
    () => {},
  );
  return () => {
    const chosen = list.filters().get("score");
    return names.length || chosen ? select(gettext("Score"), "score", optionsFor(names), chosen) : nothing;
  };
}

function scoresCell(row: TrajectoryRow) {
  const summaries = (row.extras as { scores?: ScoreSummary[] }).scores ?? [];
  if (!summaries.length) return nothing;
  const badges = summaries.map((summary) =>
    scoreBadge(summary, summary.count > 1 ? ` (${summary.count})` : ""),
  );
  return html`<div class="ep-row" data-scores>${badges}</div>`;
}

listFilters.push({ names: ["score"], create: scoreFilter });
listColumns.push({ header: () => gettext("Scores"), cell: scoresCell });
