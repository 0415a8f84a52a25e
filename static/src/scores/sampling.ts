/** Adds the buttons that send a sample of the list to the review desk, or save the list as cases. */
import { html, nothing } from "lit-html";

import { type ListContext, listActions } from "../replay/extensions";
import { boardUrl } from "../review/sending";
import { get, post } from "../shared/api";
import { count } from "../shared/format";
import { fill } from "../shared/i18n";
import { Activity, errorNote, onSubmit } from "../shared/page";
import type { CasesFromTrajectories, SentSample } from "../shared/schema";
import { field } from "../shared/widgets";

const MAX_SAMPLE_SIZE = 500;
const USUAL_SAMPLE_SIZE = 50;
const MAX_CASES = 200;

interface Named {
  id: number;
  name: string;
}

interface ListStep {
  id: string;
  title: string;
  action: string;
  /** The form chooses among the rows at this path. */
  choicesPath: string;
  fields(choices: Named[], matching: number): unknown;
  /** Takes the step, and returns what to say of it. */
  take(values: FormData, filters: Record<string, string>): Promise<unknown>;
}

/** Draws a button and its dialog, which stays open to show an error or the outcome. */
function stepButton(step: ListStep, list: ListContext) {
  const activity = new Activity(list.redraw);
  const dialog = () => document.getElementById(step.id) as HTMLDialogElement;
  let choices: Named[] | null = null;
  let outcome: unknown = null;

  async function open() {
    outcome = null;
    choices = null;
    await activity.run(async () => (choices = (await get<{ results: Named[] }>(step.choicesPath)).results));
    dialog().showModal();
  }

  const submit = onSubmit(async (values) => {
    const filters = Object.fromEntries(list.filters());
    if (await activity.run(async () => (outcome = await step.take(values, filters)))) {
      dialog().querySelector("a")?.focus();
    }
  });

  return () => {
    const isAsking = choices && !outcome;
    return html`<button class="ep-button" @click=${open}>${step.title}</button>
      <dialog class="ep-dialog" id=${step.id} aria-label=${step.title}>
        <form class="ep-stack" @submit=${submit}>
          <h2>${step.title}</h2>
          ${isAsking ? step.fields(choices!, list.count()) : nothing}
          <div role="status" class="ep-stack ep-tight" ?hidden=${!outcome}>${outcome}</div>
          ${errorNote(activity.error?.message)}
          <div class="ep-row">
            ${isAsking ? html`<button class="ep-button ep-primary" aria-disabled=${activity.busy}>${step.action}</button>` : nothing}
            <button class="ep-button" type="button" @click=${() => dialog().close()}>${outcome ? gettext("Close") : gettext("Cancel")}</button>
          </div>
        </form>
      </dialog>`;
  };
}

function numberInput(name: string, value: number, max: number) {
  return html`<input name=${name} type="number" min="1" max=${max} value=${value} required />`;
}

function reviewStep(): ListStep {
  return {
    id: "send-sample",
    title: gettext("Send a sample to review"),
    action: gettext("Send to people"),
    choicesPath: "rubrics/?version=1&page_size=500",
    fields(rubrics, matching) {
      const explanation = gettext(
        "Conversations are drawn at random from the %(count)s that match. People label one turn of each: the one with the score or mark that you filtered by, or else the last answer.",
      );
      const options = rubrics.map(
        ({ name }) => html`<option ?selected=${name === "general"} value=${name}>${name}</option>`,
      );
      return html`<p>${fill(explanation, { count: count(matching) })}</p>
        ${field(gettext("Sample size"), numberInput("size", Math.min(matching, USUAL_SAMPLE_SIZE), MAX_SAMPLE_SIZE))}
        ${field(gettext("Rubric"), html`<select name="rubric">${options}</select>`)}
        ${field(gettext("People for each item"), html`<select name="reviewers"><option value="1">${gettext("One")}</option><option value="2">${gettext("Two")}</option></select>`)}
        ${field(gettext("Board"), html`<input name="board" maxlength="200" placeholder=${gettext("The usual one")} />`)}`;
    },
    async take(values, filters) {
      const sent = await post<SentSample>("review-samples/", { ...Object.fromEntries(values), filters });
      const text = gettext(
        "Sent: %(created)s. In review or decided already: %(known)s. Without a recorded answer: %(skipped)s.",
      );
      const { created, known, skipped } = sent;
      return html`<p>${fill(text, { created, known, skipped })}</p>
        <p><a class="ep-link" href=${boardUrl(sent.board.id)}>${gettext("Open the board")}</a></p>`;
    },
  };
}

function casesStep(): ListStep {
  return {
    id: "save-cases",
    title: gettext("Save as cases"),
    action: gettext("Save"),
    choicesPath: "evalsets/?archived=false&page_size=500",
    fields(sets, matching) {
      const explanation = gettext(
        "Each conversation that matches becomes a case, unless the set has it already. If more match than you ask for, they are drawn at random.",
      );
      const setOptions = sets.map(({ id, name }) => html`<option value=${id}>${name}</option>`);
      const groups = { normal: gettext("Normal"), boundary: gettext("Boundary"), core: gettext("Core") };
      const groupOptions = Object.entries(groups).map(
        ([group, word]) => html`<option value=${group}>${word}</option>`,
      );
      return html`<p>${explanation}</p>
        ${sets.length ? nothing : html`<p class="ep-note">${gettext("Make a set on the page “Eval sets” first.")}</p>`}
        ${field(gettext("Eval set"), html`<select name="evalset" required>${setOptions}</select>`)}
        ${field(gettext("At most"), numberInput("count", Math.min(matching, MAX_CASES), MAX_CASES))}
        ${field(gettext("Group"), html`<select name="group">${groupOptions}</select>`, gettext("Only a core case keeps the conversation before its question."))}
        ${field(gettext("What a good answer does"), html`<input name="rubric" maxlength="2000" />`, gettext("Optional. The set's judge scores every case by this sentence."))}`;
    },
    async take(values, filters) {
      const { rubric, ...chosen } = Object.fromEntries(values);
      const body = { ...chosen, filters, rubrics: rubric ? [rubric] : [] };
      const added = await post<CasesFromTrajectories>("cases/from-trajectories/", body);
      const text = gettext(
        "Saved: %(saved)s. Equal to a case in the set: %(repeated)s. Not drawn: %(remaining)s.",
      );
      const refused = gettext("Could not be saved: %(count)s. %(reason)s");
      return html`<p>${fill(text, { saved: added.ids.length, repeated: added.repeated, remaining: added.remaining })}</p>
        ${added.refused.length ? html`<p>${fill(refused, { count: added.refused.length, reason: added.refused[0]! })}</p>` : nothing}
        <p><a class="ep-link" href=${added.url}>${gettext("Open the set")}</a></p>`;
    },
  };
}

listActions.push((list) => stepButton(reviewStep(), list));
listActions.push((list) => stepButton(casesStep(), list));
