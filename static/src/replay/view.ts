/** Runs the page of one trajectory: its timeline, and the turn that is open. Start here to read replay. */
import { html, nothing } from "lit-html";
import { guard } from "lit-html/directives/guard.js";
import { keyed } from "lit-html/directives/keyed.js";

import { get, goTo, send } from "../shared/api";
import { confirm } from "../shared/dialog";
import { count, duration, moment, tokens, totalFee } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, isPlainClick, loadingNote, mount, onKeys, pageData } from "../shared/page";
import type { SearchMatch, TrajectoryIndex, TurnDetail, TurnDiff, TurnRow } from "../shared/schema";
import { facts } from "../shared/widgets";
import { type View, conversationPanels, turnPanels } from "./extensions";
import { TrajectorySearch, highlight } from "./search";
import { SizedCache, TRANSCRIPT, isListed, markedTurn, neighbours, openingTurn } from "./state";
import { Texts } from "./texts";
import { Transcript } from "./transcript";
import { type LoadedTurn, TurnView } from "./turn";
import { Waterfall } from "./waterfall";
import { endUserNames, turnSummary, markBadge } from "./words";

const CACHED_CHARACTERS = 250_000;

export async function showTrajectory() {
  const page = pageData<{ id: number; list: string; models: { code: string }[]; mayDelete: boolean }>();
  const path = `trajectories/${page.id}/`;
  const redraw = mount(() => (index ? view(index) : errorNote(activity.error?.message)));
  const activity = new Activity(redraw);
  const search = new TrajectorySearch(path, openMatch, redraw);
  const cache = new SizedCache(CACHED_CHARACTERS, async (number: number): Promise<LoadedTurn> => {
    const turnPath = `${path}turns/${number}/`;
    const [turn, diff] = await Promise.all([get<TurnDetail>(turnPath), get<TurnDiff>(`${turnPath}diff/`)]);
    return { turn, diff };
  });
  let index: TrajectoryIndex | null = null;
  let openView: TurnView | Transcript | Waterfall | Error | null = null;
  let transcript: Transcript | null = null;
  let addedToConversation: View[] = [];
  let addedToTurn: View[] = [];
  let current = 0;
  let isLoading = false;

  const address = (number: number) =>
    index!.url + (number === TRANSCRIPT ? "transcript/" : `turns/${number}/`);

  function turnInAddress(): number {
    if (location.pathname.endsWith("/transcript/")) return TRANSCRIPT;
    return numberInAddress() || openingTurn(index!.turns);
  }

  function numberInAddress(): number {
    return Number(location.pathname.match(/turns\/(\d+)/)?.[1] ?? 0);
  }

  /** Returns the nearest marked turn, which may be beyond the part that is listed. */
  function nearestMark(direction: 1 | -1): number | null {
    const beyond = direction > 0 ? index!.marked_after : index!.marked_before;
    return markedTurn(index!.turns, current, direction) ?? beyond ?? null;
  }

  /** Lists the part of a very long trajectory that has this turn. */
  async function listPartWith(number: number) {
    if (isListed(index!.turns, number) || index!.turns.length === index!.turn_count) return;
    const part = await get<TrajectoryIndex>(`${path}?around=${number}`);
    if (number !== current) return;
    index = part;
    redraw();
    revealRow();
  }

  async function openTranscript() {
    const isNew = !transcript;
    transcript ??= new Transcript(path, index!, turnLink, redraw);
    current = TRANSCRIPT;
    openView = transcript;
    isLoading = false;
    document.title = `${gettext("Transcript")} · ${index!.external_id}`;
    redraw();
    if (isNew) await transcript.loadMore();
  }

  async function open(number: number) {
    if (number === TRANSCRIPT) return openTranscript();
    current = number;
    isLoading = true;
    document.title = `${fill(gettext("Turn %(number)s"), { number })} · ${index!.external_id}`;
    redraw();
    revealRow();
    const loaded = await Promise.all([cache.get(number), listPartWith(number)]).then(
      ([turn]) => turn,
      (error: Error) => error,
    );
    if (number !== current) return;
    const models = page.models.map((model) => model.code);
    openView = loaded instanceof Error ? loaded : new TurnView(path, loaded, models, redraw);
    addedToTurn =
      loaded instanceof Error ? [] : turnPanels.map((create) => create(loaded.turn, index!, redraw));
    isLoading = false;
    redraw();
    const turn = document.getElementById("turn");
    if (turn && turn.getBoundingClientRect().top < 0) turn.scrollIntoView();
    // A prefetch that fails is tried again when its turn is opened.
    for (const near of neighbours(index!.turns, number)) cache.get(near).catch(() => {});
  }

  /** Scrolls the timeline alone: `scrollIntoView` would move the page too. */
  function revealRow() {
    const row = document.querySelector<HTMLElement>(".ep-timeline [aria-current=true]");
    const list = row?.parentElement;
    if (!list) return;
    const top = row.offsetTop - list.scrollTop;
    const inView = innerHeight - Math.max(list.getBoundingClientRect().top, 0);
    const height = Math.min(list.clientHeight, inView);
    if (top < 0 || top + row.offsetHeight > height) list.scrollTop = row.offsetTop - height / 3;
  }

  async function go(number: number | null, tab = location.hash) {
    if (number === null || number < TRANSCRIPT || number > index!.turn_count) return;
    const url = address(number) + (number === TRANSCRIPT ? "" : tab);
    if (number === current) history.replaceState(null, "", url);
    else history.pushState(null, "", url);
    await open(number);
  }

  async function openMatch(match: SearchMatch) {
    if (match.span) {
      // A turn that is still loading would take the span's place when it arrives.
      if (isLoading) await open(current);
      const spans = new Waterfall(path, null, new Texts(redraw), redraw);
      openView = spans;
      await spans.reveal(match.span);
      highlight(document.querySelector(".ep-attributes") ?? document.body, match.match);
      return;
    }
    await go(match.turn, "");
    if (openView instanceof TurnView) await openView.reveal(match);
  }

  async function remove() {
    const title = gettext("Delete this trajectory and its re-runs for good?");
    if (!(await confirm({ title, body: index!.external_id, action: gettext("Delete") }))) return;
    void activity.run(async () => {
      await send("DELETE", path);
      goTo(page.list);
    });
  }

  function filterLink(name: string, value: string) {
    const query = new URLSearchParams({ [name]: value });
    return value && html`<a class="ep-link" href="${page.list}?${query}">${value}</a>`;
  }

  function heading(trajectory: TrajectoryIndex) {
    const known: [string, unknown][] = [
      [gettext("App"), filterLink("app", trajectory.app)],
      [gettext("Environment"), filterLink("environment", trajectory.environment)],
      [pgettext("of an app", "Release"), filterLink("release", trajectory.release)],
      [
        gettext("Tags"),
        trajectory.tags.length && trajectory.tags.map((tag) => html`${filterLink("tag", tag)} `),
      ],
      [gettext("Turns"), count(trajectory.turn_count)],
      [gettext("Started"), moment(trajectory.started_at)],
      [gettext("End user"), endUserNames(trajectory.end_users)],
      [gettext("The app's tokens"), tokens(trajectory.usage)],
      [gettext("The app's fee (not in the ledger)"), totalFee(trajectory)],
    ];
    return html`<section class="ep-card ep-stack ep-tight" id="trajectory">
      <div class="ep-row ep-spread">
        <h2>${trajectory.external_id}</h2>
        <div class="ep-row">
          ${search.box()}
          <a class="ep-button" href="${page.list}?against=${page.id}">${gettext("Compare with…")}</a>
          ${page.mayDelete ? html`<button class="ep-button" @click=${remove}>${gettext("Delete")}</button>` : nothing}
        </div>
      </div>
      ${facts(known.filter(([, value]) => value))} ${errorNote(activity.error?.message)} ${search.results()}
    </section>`;
  }

  function opener(number: number) {
    return (event: MouseEvent) => {
      if (!isPlainClick(event)) return;
      event.preventDefault();
      void go(number);
    };
  }

  function turnLink(number: number, label: unknown) {
    return html`<a class="ep-link" href=${address(number)} @click=${opener(number)}>${label}</a>`;
  }

  function row(turn: TurnRow, hasAgents: boolean) {
    return html`<a href=${address(turn.number)} aria-current=${turn.number === current} @click=${opener(turn.number)}>
      <span class="ep-muted">${turn.number}</span>
      <span class="ep-excerpt">${hasAgents && turn.agent ? `${turn.agent}: ` : ""}${turnSummary(turn)}</span>
      <small class="ep-muted">${turn.duration_ms === null ? nothing : duration(turn.duration_ms)}</small>
      ${turn.marks.length ? html`<span class="ep-row">${turn.marks.map((mark) => markBadge(mark))}</span>` : nothing}
    </a>`;
  }

  function otherParts({ turns, turn_count }: TrajectoryIndex) {
    const first = turns[0]!.number;
    const last = turns.at(-1)!.number;
    if (first === 1 && last >= turn_count) return nothing;
    const button = (label: string, number: number, isPossible: boolean) =>
      html`<button class="ep-button" aria-disabled=${!isPossible} @click=${() => isPossible && go(number)}>${label}</button>`;
    return html`<div class="ep-row">
        ${button(gettext("Earlier turns"), first - 1, first > 1)}${button(gettext("Later turns"), last + 1, last < turn_count)}
      </div>
      <div class="ep-row">${button(gettext("First turn"), 1, true)}${button(gettext("Last turn"), turn_count, true)}</div>`;
  }

  function timeline(trajectory: TrajectoryIndex) {
    const { turns } = trajectory;
    const hasAgents = turns.some((turn) => turn.agent !== turns[0]!.agent);
    const jump = (label: string, key: string, direction: 1 | -1) => {
      const number = nearestMark(direction);
      return html`<button class="ep-button" aria-disabled=${!number} aria-keyshortcuts=${key} @click=${() => go(number)}>
        ${label} <kbd>${key}</kbd>
      </button>`;
    };
    return html`<nav class="ep-card ep-timeline" aria-label=${gettext("Turns")}>
      <div class="ep-row">${jump(gettext("Previous mark"), "P", -1)}${jump(gettext("Next mark"), "N", 1)}
        <button class="ep-button ep-transcript-switch" aria-pressed=${current === TRANSCRIPT} aria-keyshortcuts="T" @click=${() => go(TRANSCRIPT)}>${gettext("Transcript")} <kbd>T</kbd></button></div>
      <div>${turns.map((turn) => guard([turn, turn.number === current], () => row(turn, hasAgents)))}</div>
      ${otherParts(trajectory)}
      <small class="ep-muted">${gettext("J and K step through every turn.")}</small>
    </nav>`;
  }

  function view(trajectory: TrajectoryIndex) {
    const content =
      openView instanceof Error
        ? errorNote(openView.message)
        : keyed(
            openView,
            html`${openView?.view() ?? loadingNote()}${openView instanceof TurnView ? addedToTurn.map((panel) => panel()) : nothing}`,
          );
    const body = trajectory.turns.length
      ? html`<div class="ep-replay">${timeline(trajectory)}<div class="ep-stack" aria-busy=${isLoading}>${content}</div></div>`
      : html`<section class="ep-card ep-stack">
        <p>${gettext("None of these spans is a model call. Instrument the model's client or the agent framework to get turns.")}</p>
        ${content}
      </section>`;
    return html`<div class="ep-stack">${heading(trajectory)}${addedToConversation.map((panel) => panel())}${body}</div>`;
  }

  const isLoaded = await activity.run(async () => (index = await get(`${path}?around=${numberInAddress()}`)));
  if (!isLoaded) return;
  addedToConversation = conversationPanels.map((create) => create(index!, redraw));
  redraw();
  if (!index!.turns.length) {
    openView = new Waterfall(path, null, new Texts(redraw), redraw);
    return;
  }
  onKeys({
    n: () => go(nearestMark(1)),
    p: () => go(nearestMark(-1)),
    j: () => go(current + 1),
    k: () => go(current - 1),
    t: () => go(TRANSCRIPT),
    "/": () => document.getElementById("find")!.focus(),
  });
  addEventListener("popstate", () => void open(turnInAddress()));
  history.replaceState(null, "", address(turnInAddress()) + location.hash);
  await open(turnInAddress());
  // The browser looked for this anchor before the turn was drawn.
  if (location.hash === "#model-output")
    document.getElementById("model-output")?.scrollIntoView({ block: "center" });
}
