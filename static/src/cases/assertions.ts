import { html, nothing } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";

import { pageData } from "../shared/page";
import type { TriedAssertion } from "../shared/schema";
import { badge } from "../shared/widgets";
import type { Editing } from "./editing";
import type { TypedAssertion } from "./state";

const { types } = pageData<{
  types: { name: string; label: string; valueHint: string; thresholdHint: string }[];
}>();

function verdict(tried: TriedAssertion | undefined, hasOutput: boolean) {
  if (tried && !tried.is_valid) return html`<span class="ep-muted">${tried.detail}</span>`;
  if (!tried || !hasOutput) return nothing;
  if (tried.passed === null) return badge("pending", gettext("Cannot be tried on the recorded output"));
  if (tried.passed) return badge("done", gettext("Passes on the recorded output"));
  return html`${badge("error", gettext("Fails on the recorded output"))}<span class="ep-muted">${tried.detail}</span>`;
}

export function assertionsEditor(editing: Editing) {
  const { typed, preview } = editing;
  const row = (assertion: TypedAssertion, place: number) => {
    const kind = types.find(({ name }) => name === assertion.type)!;
    const set = (name: "type" | "isNegated" | "value" | "threshold") => (event: Event) =>
      editing.edit(() => {
        const { value } = event.target as HTMLInputElement;
        Object.assign(assertion, {
          [name]: name === "isNegated" ? Boolean(value) : value,
          stored: undefined,
        });
        const now = types.find((one) => one.name === assertion.type)!;
        if (!now.valueHint) assertion.value = "";
        if (name === "type") assertion.threshold = "";
      });
    const control = (content: unknown) => html`<div class="ep-field"><label>${content}</label></div>`;
    return html`<div class="ep-entry" data-assertion>
      <div class="ep-assertion">
        ${control(html`<select aria-label=${gettext("Holds or not")} @change=${set("isNegated")}><option value="">${gettext("Must")}</option><option value="not" ?selected=${assertion.isNegated}>${gettext("Must not")}</option></select>`)}
        ${control(html`<select aria-label=${gettext("Assertion")} @change=${set("type")}>${types.map(({ name, label }) => html`<option value=${name} ?selected=${name === assertion.type}>${label}</option>`)}</select>`)}
        <button type="button" class="ep-link ep-opener" @click=${() => editing.edit(({ assertions }) => assertions.splice(place, 1))}>${gettext("Remove")}</button>
      </div>
      ${kind.valueHint ? control(html`<textarea class="ep-grows" aria-label=${gettext("Value")} placeholder=${kind.valueHint} .value=${assertion.value} @input=${set("value")}></textarea>`) : nothing}
      ${kind.thresholdHint ? control(html`<input aria-label=${kind.thresholdHint} placeholder=${kind.thresholdHint} .value=${assertion.threshold} @input=${set("threshold")} />`) : nothing}
      <p class="ep-row" role="status">${verdict(preview?.checks[place], Boolean(preview?.recorded_output))}</p>
    </div>`;
  };
  const add = () =>
    editing.edit(({ assertions }) =>
      assertions.push({ type: "contains", isNegated: false, value: "", threshold: "" }),
    );
  return html`<h3>${gettext("Assertions")}</h3>
    ${repeat(typed!.assertions, (assertion) => assertion, row)}
    <p><button type="button" class="ep-button" @click=${add}>${gettext("Add an assertion")}</button></p>`;
}
