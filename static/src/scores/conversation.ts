/** Adds a conversation's scores to its page, and to each turn a form for a thumb and a note. */
import { html, nothing } from "lit-html";

import { conversationPanels, turnPanels } from "../replay/extensions";
import { get, post, send } from "../shared/api";
import { count, moment } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, pageData } from "../shared/page";
import type { PaginatedScoreRowList, ScoreRow, TrajectoryIndex, TurnDetail } from "../shared/schema";
import { forgetTyped, kept } from "../shared/typed-work";
import { field, foldedText } from "../shared/widgets";
import { THUMB, giverOf, scoreBadge, thumbWord } from "./words";

const SHOWN_UNFOLDED = 3;
const PAGE_SIZE = 500;

/** The page shows one conversation, so both panels share its scores. The newest come first. */
let scores: ScoreRow[] = [];

async function loadScores(trajectory: TrajectoryIndex) {
  const loaded: ScoreRow[] = [];
  for (let page = 1; ; page++) {
    const query = `trajectory=${trajectory.id}&page_size=${PAGE_SIZE}&page=${page}`;
    const { results, next } = await get<PaginatedScoreRowList>(`scores/?${query}`);
    loaded.push(...results);
    if (!next) break;
  }
  scores = loaded;
}

function scoreLine(score: ScoreRow, place: unknown = nothing) {
  return html`<div data-score>
    <div class="ep-row">
      ${scoreBadge(score)} ${place}
      <span class="ep-muted">${giverOf(score)} · ${moment(score.created_at)}</span>
    </div>
    ${score.comment ? foldedText(score.comment) : nothing}
  </div>`;
}

function conversationPanel(trajectory: TrajectoryIndex, redraw: () => void) {
  const loading = new Activity(redraw);
  // The page draws this panel only once it has been made.
  queueMicrotask(() => loading.run(() => loadScores(trajectory)));

  function line(score: ScoreRow) {
    if (!score.turn) return scoreLine(score);
    const label = fill(gettext("Turn %(number)s"), { number: score.turn });
    return scoreLine(
      score,
      html`<a class="ep-link" href="${trajectory.url}turns/${score.turn}/">${label}</a>`,
    );
  }

  return () => {
    if (!scores.length) return errorNote(loading.error?.message);
    const negative = scores.filter((score) => score.is_negative);
    const ordered = [...negative, ...scores.filter((score) => !score.is_negative)];
    const folded = ordered.slice(SHOWN_UNFOLDED);
    const more = ngettext("%(count)s more score", "%(count)s more scores", folded.length);
    return html`<section class="ep-card ep-stack ep-tight" id="scores">
      <h3>${gettext("Scores")}</h3>
      ${ordered.slice(0, SHOWN_UNFOLDED).map(line)}
      ${
        folded.length
          ? html`<details>
              <summary>${fill(more, { count: count(folded.length) })}</summary>
              <div class="ep-stack ep-tight">${folded.map(line)}</div>
            </details>`
          : nothing
      }
    </section>`;
  };
}

function thumbPanel(turn: TurnDetail, trajectory: TrajectoryIndex, redraw: () => void) {
  const { user } = pageData<{ user: string }>();
  const saving = new Activity(redraw);
  const key = `thumb.${turn.id}`;
  const onThisTurn = () => scores.filter((score) => score.turn === turn.number);
  const isOwn = (score: ScoreRow) => score.source === "person" && score.name === THUMB && score.user === user;

  function give(event: Event, value: boolean) {
    const form = (event.currentTarget as HTMLButtonElement).form!;
    void saving.run(async () => {
      await post("scores/thumbs/", { span: turn.id, value, comment: new FormData(form).get("comment") });
      forgetTyped(key);
      await loadScores(trajectory);
    });
  }

  function withdraw(score: ScoreRow) {
    void saving.run(async () => {
      await send("DELETE", `scores/${score.id}/`);
      await loadScores(trajectory);
    });
  }

  return () => {
    const own = onThisTurn().find(isOwn);
    const button = (value: boolean) =>
      html`<button type="button" class="ep-button" aria-pressed=${own?.value === value} @click=${(event: Event) => give(event, value)}>${thumbWord(value)}</button>`;
    const note = html`<textarea name="comment" rows="2" maxlength="100000" ${kept(key)} .defaultValue=${own?.comment ?? ""}></textarea>`;
    return html`<form class="ep-card ep-stack ep-tight" id="thumb">
      <h3>${gettext("Scores of this turn")}</h3>
      ${onThisTurn().map((score) => scoreLine(score))}
      ${field(gettext("Your note"), note, gettext("It is saved with your thumb."))}
      <div class="ep-row">
        ${button(true)} ${button(false)}
        ${own ? html`<button type="button" class="ep-link ep-opener" @click=${() => withdraw(own)}>${gettext("Withdraw")}</button>` : nothing}
      </div>
      ${errorNote(saving.error?.message)}
    </form>`;
  };
}

conversationPanels.push(conversationPanel);
turnPanels.push(thumbPanel);
