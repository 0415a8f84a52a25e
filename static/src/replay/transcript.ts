/** Draws a trajectory as a plain conversation. A long one is loaded a part at a time. */
import { html, nothing } from "lit-html";

import { get } from "../shared/api";
import { count } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, loadingNote, pageData } from "../shared/page";
import type { PlainMessage, TrajectoryIndex, TranscriptPart, TranscriptTurn } from "../shared/schema";
import { Texts } from "./texts";
import { markBadge, roleWord } from "./words";

export class Transcript {
  private turns: TranscriptTurn[] = [];
  private next: number | null = 1;
  private texts: Texts;
  private loading: Activity;

  constructor(
    private path: string,
    private trajectory: TrajectoryIndex,
    private turnLink: (number: number, label: unknown) => unknown,
    redraw: () => void,
  ) {
    this.texts = new Texts(redraw);
    this.loading = new Activity(redraw);
  }

  loadMore() {
    return this.loading.run(async () => {
      const part = await get<TranscriptPart>(`${this.path}transcript/?start=${this.next}`);
      this.turns.push(...part.turns);
      this.next = part.next;
    });
  }

  private message({ role, text, attachments = [] }: PlainMessage, speaker = roleWord(role)) {
    return html`<div class="ep-said" data-role=${role}>
      <strong>${speaker}</strong>${this.texts.prose(text)}
      ${attachments.map((attachment) => this.texts.attachment(attachment))}
    </div>`;
  }

  private turn(turn: TranscriptTurn, hasAgents: boolean) {
    const { newCase } = pageData<{ newCase: string }>();
    const tools = [...new Set(turn.tools.map((tool) => tool.name))].join(", ");
    const isUnrecorded = !(turn.reply || turn.error || tools);
    return html`${turn.before.map((message) => this.message(message))}
      ${turn.reply ? this.message(turn.reply, (hasAgents && turn.agent) || roleWord("assistant")) : nothing}
      ${errorNote(turn.error)}
      <p class="ep-row ep-muted ep-turn-line">
        ${this.turnLink(turn.number, fill(gettext("Turn %(number)s"), { number: turn.number }))}
        ${tools ? fill(gettext("Calls %(tool)s"), { tool: tools }) : nothing}
        ${isUnrecorded ? gettext("No reply was recorded.") : nothing} ${turn.marks.map((mark) => markBadge(mark))}
        ${turn.reply ? html`<a class="ep-link" href="${newCase}?kind=turn&id=${turn.id}">${gettext("Save as case")}</a>` : nothing}
      </p>
      ${turn.afterwards.map((message) => this.message(message))}`;
  }

  private more() {
    if (this.loading.busy && !this.turns.length) return loadingNote();
    if (this.next === null) return nothing;
    const left = this.trajectory.turn_count - this.turns.length;
    const label = ngettext("Show more (%(count)s turn left)", "Show more (%(count)s turns left)", left);
    return html`<p>
      <button class="ep-button" aria-disabled=${this.loading.busy} @click=${() => this.loadMore()}>
        ${fill(label, { count: count(left) })}
      </button>
    </p>`;
  }

  view() {
    const hasAgents = this.turns.some((turn) => turn.agent !== this.turns[0]!.agent);
    const advice = this.trajectory.capture_advice;
    return html`<section class="ep-card ep-stack ep-tight" id="transcript">
      <h2>${gettext("Transcript")}</h2>
      ${advice ? html`<p class="ep-note" data-tone="running">${advice}</p>` : nothing}
      ${this.turns.map((turn) => this.turn(turn, hasAgents))} ${errorNote(this.loading.error?.message)}
      ${this.more()}
    </section>`;
  }
}
