/** Draws a session's page, and keeps it current from the socket. */
import { html, nothing } from "lit-html";

import { Sender } from "../review/sending";
import { post } from "../shared/api";
import { isOpen, tokens, totalFee } from "../shared/format";
import { fill, listed } from "../shared/i18n";
import { Activity, errorNote, mount, urlFor } from "../shared/page";
import type { Answer, Session } from "../shared/schema";
import { Live } from "../shared/socket";
import { badge, facts, foldedText, progress, sourceLink } from "../shared/widgets";
import { pauseNote } from "../usage/banner";
import { pairwiseChoices } from "./choices";
import { AnswerColumn } from "./column";
import { JudgesPanel, expectedJudging } from "./judges";
import { type PostAction, page } from "./page";
import { parametersPart, promptPart } from "./prompt";
import { disagreements } from "./scores";
import { applyEvent } from "./state";

export function showSession() {
  const redraw = mount(
    () =>
      html`<div class="ep-stack">${live.connectionNote()}${live.state ? view(live.state) : nothing}</div>`,
  );
  const live = new Live<Session>("sessions", page.id, applyEvent, redraw);
  const postAction: PostAction = async (path, body) =>
    live.replace(await post(`sessions/${page.id}/${path}`, body));
  const cancelling = new Activity(redraw);
  const picking = new Activity(redraw);
  const judges = new JudgesPanel(postAction, redraw);
  const sender = new Sender("session", page.id, redraw);
  const columns = new Map<number, AnswerColumn>();

  function column(answer: Answer): AnswerColumn {
    if (!columns.has(answer.id)) columns.set(answer.id, new AnswerColumn(postAction, redraw));
    return columns.get(answer.id)!;
  }

  function actionButton(label: string, activity: Activity, path: string, body: object) {
    return html`<button class="ep-button" @click=${() => activity.run(() => postAction(path, body))}>${label}</button>`;
  }

  function spending(session: Session) {
    const isRunning = isOpen(session.status);
    const ledgerUrl = `${page.urls.ledger}?origin_kind=session&origin_id=${session.id}`;
    const feeLink = html`<a class="ep-link" href=${ledgerUrl}>${totalFee(session)}</a>`;
    return facts([
      [isRunning ? gettext("Tokens so far") : gettext("Tokens"), tokens(session.usage)],
      [isRunning ? gettext("Fee so far") : gettext("Fee"), feeLink],
    ]);
  }

  function scoresToCome({ judging: count }: Session) {
    if (!count) return nothing;
    const text = ngettext("%(count)s score to come", "%(count)s scores to come", count);
    return html`<span>${fill(text, { count })}</span>`;
  }

  function batchLink(session: Session) {
    if (!session.batch) return nothing;
    const url = urlFor(page.urls.batch, session.batch);
    return html`<a class="ep-button" href=${url}>${gettext("Back to the batch")}</a>`;
  }

  function cancelButton(session: Session) {
    if (!page.mayAct || !isOpen(session.status)) return nothing;
    return actionButton(gettext("Cancel"), cancelling, "cancel/", { expected: expectedJudging(session) });
  }

  function askAgainLink(session: Session) {
    if (!page.mayAct) return nothing;
    const url = `${page.urls.newSession}?from=${session.id}`;
    return html`<a class="ep-button" href=${url}>${gettext("Edit and ask again")}</a>`;
  }

  function heading(session: Session) {
    const earlierMessages = session.messages.map(({ role, content }) => `${role}: ${content}`);
    return html`<section class="ep-card ep-stack ep-tight">
      <div class="ep-question">${foldedText(session.question)}</div>
      ${sourceLink(session.source)}
      ${session.erased_at ? html`<p class="ep-note" data-tone="paused">${gettext("This was erased with an end user's data.")}</p>` : nothing}
      ${promptPart(gettext("System prompt"), session.system_prompt)}
      ${promptPart(gettext("Earlier messages"), earlierMessages.join("\n\n"))}
      ${parametersPart(session.parameters)}
      ${promptPart(gettext("Reference answer"), session.reference)}
      ${judges.list(session)}
      <div class="ep-row ep-spread" id="progress" data-status=${session.status}>
        <div class="ep-row ep-wide">
          ${badge(session.status)} ${progress(session.done, session.total)}
          ${scoresToCome(session)} ${spending(session)}
        </div>
        <div class="ep-row">${batchLink(session)} ${cancelButton(session)} ${askAgainLink(session)}</div>
      </div>
      ${errorNote(cancelling.error?.message)}
    </section>`;
  }

  function tieButtons(session: Session) {
    const pickedBadge = (choice: string, text: string) => {
      const users = session.picks.filter((pick) => pick.choice === choice).map((pick) => pick.user);
      return users.length ? badge("running", fill(text, { users: listed(users) })) : nothing;
    };
    const expected = { picks: session.picks };
    return html`<div class="ep-row">
      <span class="ep-muted">${gettext("No best answer?")}</span>
      ${actionButton(gettext("It's a tie"), picking, "picks/", { choice: "tie", expected })}
      ${actionButton(gettext("All are bad"), picking, "picks/", { choice: "all_bad", expected })}
      ${pickedBadge("tie", gettext("A tie, says %(users)s"))} ${pickedBadge("all_bad", gettext("All bad, says %(users)s"))}
    </div>
    ${errorNote(picking.error?.message)}`;
  }

  function view(session: Session) {
    const hasAnswer = session.items.some((answer) => answer.status === "done");
    return html`${heading(session)} ${pauseNote(session.paused_reason)}
      <div class="ep-columns" data-count=${session.total}>${session.items.map((answer) => column(answer).view(answer, session))}</div>
      ${hasAnswer ? tieButtons(session) : nothing} ${disagreements(session)}
      ${hasAnswer ? judges.form(session) : nothing}
      ${hasAnswer && !isOpen(session.status) ? sender.view(pairwiseChoices(session)) : nothing}`;
  }
}
