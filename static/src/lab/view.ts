/** Draws a lab's page. Its state is in state.ts. */
import { html, nothing } from "lit-html";

import { get } from "../shared/api";
import { tokens, totalFee } from "../shared/format";
import { Naming } from "../shared/naming";
import { Activity, errorNote, isCtrlEnter, mount, onSubmit, recall, remember } from "../shared/page";
import type { Lab } from "../shared/schema";
import { facts, sourceLink } from "../shared/widgets";
import { comparisonView } from "./comparison";
import { editorView } from "./editor";
import { historyView } from "./history";
import { RunNotes } from "./notes";
import { LAB_PATH, page } from "./page";
import { ResultPane } from "./result";
import { LabState } from "./state";

/** The browser remembers under this key the models that a lab was last sent to. */
const LAST_MODELS_KEY = `${page.user}.rivals`;
/** With no more models than this, all of them are ticked the first time. */
const FEW_MODELS = 3;

function heading(state: LabState, naming: Naming<Lab>) {
  const { lab } = state;
  return html`<header class="ep-row ep-spread ep-lab-head">
    <div>
      <h2>${lab.name}</h2>
      ${sourceLink(lab.source)} ${naming.view(lab, true)}
      ${lab.erased_at ? html`<p class="ep-note" data-tone="paused">${gettext("This lab's earlier prompts and runs were erased with an end user's data.")}</p>` : nothing}
    </div>
    <div id="lab-total">
      ${facts([
        [gettext("Runs"), lab.run_count],
        [gettext("Total tokens"), tokens(lab.spent.usage)],
        [
          gettext("Total fee"),
          html`<a class="ep-link" href="${page.ledger}?origin_kind=lab&origin_id=${lab.id}">${totalFee(lab.spent)}</a>`,
        ],
      ])}
    </div>
  </header>`;
}

/** The models are those of last time, so that sending a lab again takes one click. */
function sideBySideForm(state: LabState, sending: Activity) {
  if (!page.mayCompare || page.models.length < 2) return nothing;
  const codes = page.models.map((model) => model.code);
  const firstTimeModels = codes.length <= FEW_MODELS ? codes : [];
  const lastModels = recall<{ models: string[] }>(localStorage, LAST_MODELS_KEY).models ?? firstTimeModels;
  const submit = onSubmit((values) => {
    const models = values.getAll("models") as string[];
    remember(localStorage, LAST_MODELS_KEY, { models });
    void sending.run(() => state.sendToSideBySide(models));
  });
  const checkboxes = codes.map((code) => {
    const isChecked = code === state.editor.draft.model || lastModels.includes(code);
    return html`<label><input type="checkbox" name="models" value=${code} .checked=${isChecked} />${code}</label>`;
  });
  const label = state.editor.isPaired ? gettext("Run prompt A side by side") : gettext("Run side by side");
  return html`<form class="ep-card ep-stack ep-tight" @submit=${submit}>
    <h2>${gettext("Try it on several models")}</h2>
    <div class="ep-choices" role="group" aria-label=${gettext("Models (2 to 8)")}>${checkboxes}</div>
    ${errorNote(sending.error?.message)}
    <p><button class="ep-button" ?disabled=${sending.busy}>${label}</button></p>
  </form>`;
}

export async function showLab() {
  let lab: Lab;
  try {
    lab = await get(LAB_PATH);
  } catch (error) {
    mount(() => errorNote((error as Error).message));
    return;
  }
  const redraw = mount(
    () => html`<div class="ep-stack">
      ${heading(state, naming)}
      <div class="ep-pair ep-lab">
        <div class="ep-stack">${editorView(state)} ${sideBySideForm(state, sending)}</div>
        <div class="ep-stack">
          <div class="ep-stack" id="results">${results.view()}</div>
          ${historyView(state)} ${errorNote(state.browsing.error?.message)}
        </div>
      </div>
      ${comparisonView(state)}
    </div>`,
  );
  const state = new LabState(lab, redraw);
  const notes = new RunNotes(state);
  const results = new ResultPane(state, notes);
  const sending = new Activity(redraw);
  const naming = new Naming<Lab>(
    LAB_PATH,
    ({ name, archived }) => Object.assign(state.lab, { name, archived }),
    redraw,
  );
  document.addEventListener("keydown", (event) => {
    if (!isCtrlEnter(event)) return;
    event.preventDefault();
    void state.run();
  });
  await state.load();
  // A note that was typed before a reload may not have reached the server.
  notes.saveAll();
}
