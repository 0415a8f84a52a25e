import { html, nothing } from "lit-html";

import { get } from "../shared/api";
import { duration, isOpen, money, tokens } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, onSubmit } from "../shared/page";
import type { Item, ItemDetail, Session } from "../shared/schema";
import { badge, facts, field, foldedText, markdown, plainText } from "../shared/widgets";
import { page } from "./choices";
import { disputeBadge, scoreHistory, scoreText } from "./scores";
import { leader } from "./state";

export type Act = (path: string, body?: object) => Promise<void>;

/** One model's answer. It outlives redraws, so that it can hold what it has fetched. */
export class Column {
  private activity: Activity;
  private detail: ItemDetail | null = null;

  constructor(
    private act: Act,
    redraw: () => void,
  ) {
    this.activity = new Activity(redraw);
  }

  view(item: Item, session: Session) {
    const pickers = session.picks.filter((pick) => pick.item === item.id).map((pick) => pick.user);
    const isScripted = page.models.some((model) => model.code === item.model && model.scripted);
    return html`<article class="ep-card ep-column" data-model=${item.model} data-status=${item.status}>
      <header class="ep-stack ep-tight">
        <div class="ep-row ep-spread"><h2>${item.model}</h2>${badge(item.status)}</div>
        ${isOpen(item.status) ? nothing : this.figures(item)}
        <div class="ep-row">
          ${isScripted ? badge("pending", gettext("Scripted")) : nothing}
          ${leader(session) === item ? badge("done", gettext("Top score")) : nothing} ${disputeBadge(item)}
          ${pickers.length ? badge("running", fill(gettext("Picked by %(users)s"), { users: pickers.join(", ") })) : nothing}
        </div>
      </header>
      <div class="ep-stack ep-tight ep-answer">${this.answer(item)}</div>
      <footer class="ep-stack ep-tight">
        ${scoreHistory(item)} ${page.mayAct && item.status === "done" ? this.correction(item) : nothing}
        ${this.exchange(item)} ${errorNote(this.activity.error?.message)} ${this.buttons(item, pickers)}
      </footer>
    </article>`;
  }

  private figures(item: Item) {
    const entries: [string, unknown][] = [
      [gettext("Time"), duration(item.duration_ms)],
      [gettext("Tokens"), tokens(item.usage)],
      [gettext("Fee"), money(item.usage.fee)],
    ];
    const label = item.score_source === "person" ? gettext("Corrected score") : gettext("Score");
    return facts(item.scores.length ? [[label, scoreText(item)], ...entries] : entries);
  }

  private answer(item: Item) {
    const isEmpty = item.status === "done" && !item.output.trim();
    const cuts: Record<string, string> = {
      length: gettext("Cut off at the token limit."),
      content_filter: gettext("Stopped by the provider's content filter."),
    };
    const remark =
      item.notice ?? cuts[item.finish_reason ?? ""] ?? (isEmpty && gettext("The answer is empty."));
    const reasoning = fill(gettext("Reasoning (%(count)s characters)"), { count: item.reasoning.length });
    return html`${errorNote(item.error)}
    ${item.reasoning ? html`<details><summary>${reasoning}</summary>${plainText(item.reasoning)}</details>` : nothing}
    ${markdown(item.output, isOpen(item.status))}
    ${remark ? html`<p class="ep-note" data-tone="paused">${remark}</p>` : nothing}`;
  }

  private buttons(item: Item, pickers: string[]) {
    const button = (label: string, path: string, body?: object) =>
      html`<p><button class="ep-button" @click=${() => this.activity.run(() => this.act(path, body))}>${label}</button></p>`;
    if (item.status === "done") {
      return pickers.includes(page.user)
        ? nothing
        : button(gettext("Pick as best"), "picks/", { item: item.id });
    }
    return page.mayAct && !isOpen(item.status)
      ? button(gettext("Retry"), `items/${item.id}/retry/`)
      : nothing;
  }

  private correction(item: Item) {
    const submit = onSubmit(async (values, form) => {
      if (await this.activity.run(() => this.act(`items/${item.id}/scores/`, Object.fromEntries(values)))) {
        form.reset();
        form.closest("details")!.open = false;
      }
    });
    return html`<details>
      <summary>${item.scores.length ? gettext("Correct the score") : gettext("Score it yourself")}</summary>
      <form class="ep-stack ep-tight" @submit=${submit}>
        ${field(gettext("Your score (1 to 10)"), html`<input name="score" type="number" min="1" max="10" step="any" required />`)}
        ${field(gettext("Reason"), html`<textarea name="reason" rows="2"></textarea>`)}
        <p><button class="ep-button">${gettext("Save score")}</button></p>
      </form>
    </details>`;
  }

  private exchange(item: Item) {
    const load = (event: Event) => {
      if (!(event.currentTarget as HTMLDetailsElement).open) return;
      void this.activity.run(async () => (this.detail = await get(`sessions/${page.id}/items/${item.id}/`)));
    };
    const { detail } = this;
    return html`<details @toggle=${load}>
      <summary>${gettext("Exact prompt and raw output")}</summary>
      ${
        detail
          ? html`<div class="ep-stack ep-tight">
            ${facts([
              [gettext("Served by"), item.served_model ?? gettext("unknown")],
              [gettext("First token"), duration(item.first_token_ms)],
            ])}
            <pre class="ep-code">${JSON.stringify(detail.request, null, 2)}</pre>
            <pre class="ep-code">${detail.raw_output || item.output}</pre>
            ${detail.earlier_tries.map(
              (
                earlier,
              ) => html`<p class="ep-muted">${fill(gettext("An earlier try: %(error)s"), { error: earlier.error })}</p>
                ${foldedText(earlier.output)}`,
            )}
          </div>`
          : nothing
      }
    </details>`;
  }
}
