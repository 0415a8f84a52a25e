/** Draws the fields of a monitor's check and sample, for a new monitor and for an edit. */
import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";

import type { TypedAssertion } from "../cases/state";
import { pageData } from "../shared/page";
import type { MonitorDetail } from "../shared/schema";
import { forgetTyped, keepTyped, typedBefore } from "../shared/typed-work";
import { field } from "../shared/widgets";

const OWN_SENTENCE = "own";
const ASSERTIONS = "assertions";

export interface MonitorChoices {
  canEdit: boolean;
  types: { name: string; label: string; valueHint: string; thresholdHint: string }[];
  judges: string[];
  readyMade: { title: string; sentence: string }[];
}

interface TypedCheck {
  /** This is a ready-made rubric's sentence, `OWN_SENTENCE` or `ASSERTIONS`. */
  kind: string;
  sentence: string;
  judge: string;
  assertions: TypedAssertion[];
  percent: string;
}

function blankAssertion(): TypedAssertion {
  return { type: "contains", isNegated: true, value: "", threshold: "" };
}

function typedOf(saved: MonitorDetail | undefined, { readyMade, judges }: MonitorChoices): TypedCheck {
  const assertions = (saved?.assertions ?? []).map((stored: any, position) => ({
    type: stored.type.replace(/^not-/, ""),
    isNegated: stored.type.startsWith("not-"),
    value: saved!.assertion_texts[position]!,
    threshold: String(stored.threshold ?? ""),
    stored,
  }));
  const sentence = saved?.rubric ?? readyMade.at(-1)!.sentence;
  let kind = readyMade.some((rubric) => rubric.sentence === sentence) ? sentence : OWN_SENTENCE;
  if (assertions.length || (!saved && !judges.length)) kind = ASSERTIONS;
  return {
    kind,
    sentence: kind === OWN_SENTENCE ? sentence : "",
    judge: saved?.judge ?? "",
    assertions: assertions.length ? assertions : [blankAssertion()],
    percent: String(Number((100 * (saved?.sample ?? 1)).toPrecision(12))),
  };
}

function option(value: string, label: string, chosen: string) {
  return html`<option value=${value} .selected=${live(value === chosen)}>${label}</option>`;
}

export class CheckEditor {
  private choices = pageData<MonitorChoices>();
  private typed: TypedCheck;

  constructor(
    private typedKey: string,
    private redraw: () => void,
    saved?: MonitorDetail,
  ) {
    this.typed = typedBefore<TypedCheck>(typedKey) ?? typedOf(saved, this.choices);
  }

  forget() {
    forgetTyped(this.typedKey);
  }

  /** Returns the fields as the API takes them. */
  body() {
    const { kind, sentence, judge, assertions, percent } = this.typed;
    const sample = Number(percent) / 100;
    if (kind !== ASSERTIONS) {
      return { sample, assertions: [], judge, rubric: kind === OWN_SENTENCE ? sentence : kind };
    }
    const written = assertions.map(({ stored, isNegated, type, value, threshold }) => {
      return stored ?? { type: isNegated ? `not-${type}` : type, value, threshold: threshold || undefined };
    });
    return { sample, assertions: written, judge: "", rubric: "" };
  }

  private onEdit(change: (value: string) => unknown) {
    return (event: Event) => {
      change((event.target as HTMLInputElement).value);
      keepTyped(this.typedKey, this.typed);
      this.redraw();
    };
  }

  private assertionRow(assertion: TypedAssertion, position: number) {
    const { types } = this.choices;
    const set = (fields: (value: string) => Partial<TypedAssertion>) =>
      this.onEdit((value) => Object.assign(assertion, fields(value), { stored: undefined }));
    const hintsOf = (type: string) => types.find(({ name }) => name === type)!;
    const setType = set((type) => ({
      type,
      threshold: "",
      value: hintsOf(type).valueHint ? assertion.value : "",
    }));
    const remove = this.onEdit(() => this.typed.assertions.splice(position, 1));
    const control = (content: unknown) => html`<div class="ep-field"><label>${content}</label></div>`;
    const { valueHint, thresholdHint } = hintsOf(assertion.type);
    const negation = assertion.isNegated ? "not" : "";
    return html`<div class="ep-entry">
      <div class="ep-assertion">
        ${control(html`<select aria-label=${gettext("Holds or not")} @change=${set((value) => ({ isNegated: value === "not" }))}>${option("", gettext("Must"), negation)}${option("not", gettext("Must not"), negation)}</select>`)}
        ${control(html`<select aria-label=${gettext("Assertion")} @change=${setType}>${types.map(({ name, label }) => option(name, label, assertion.type))}</select>`)}
        <button type="button" class="ep-link ep-opener" @click=${remove}>${gettext("Remove")}</button>
      </div>
      ${valueHint ? control(html`<textarea class="ep-grows" aria-label=${gettext("Value")} placeholder=${valueHint} .value=${assertion.value} @input=${set((value) => ({ value }))}></textarea>`) : nothing}
      ${thresholdHint ? control(html`<input aria-label=${thresholdHint} placeholder=${thresholdHint} .value=${assertion.threshold} @input=${set((threshold) => ({ threshold }))} />`) : nothing}
    </div>`;
  }

  private assertionFields() {
    const add = this.onEdit(() => this.typed.assertions.push(blankAssertion()));
    return html`${this.typed.assertions.map((assertion, position) => this.assertionRow(assertion, position))}
      <p><button type="button" class="ep-button" @click=${add}>${gettext("Add an assertion")}</button></p>`;
  }

  private rubricFields() {
    const { typed } = this;
    const sentence = field(
      gettext("What a good answer does"),
      html`<textarea class="ep-grows" required maxlength="1000" .value=${typed.sentence} @input=${this.onEdit((value) => (typed.sentence = value))}></textarea>`,
    );
    const judges = ["", ...this.choices.judges].map((code) => option(code, code, typed.judge));
    return html`${typed.kind === OWN_SENTENCE ? sentence : html`<p class="ep-muted" lang="en">${typed.kind}</p>`}
      ${field(gettext("Judge"), html`<select name="judge" required @change=${this.onEdit((value) => (typed.judge = value))}>${judges}</select>`)}`;
  }

  view() {
    const { typed } = this;
    const kinds = [
      ...this.choices.readyMade.map(({ sentence, title }) => option(sentence, title, typed.kind)),
      option(OWN_SENTENCE, gettext("A sentence for the judge"), typed.kind),
      option(ASSERTIONS, gettext("Assertions"), typed.kind),
    ];
    return html`${field(gettext("Check"), html`<select name="kind" @change=${this.onEdit((value) => (typed.kind = value))}>${kinds}</select>`)}
      ${typed.kind === ASSERTIONS ? this.assertionFields() : this.rubricFields()}
      ${field(
        gettext("Percent of conversations to check"),
        html`<input type="number" min="0" max="100" step="any" required .value=${typed.percent} @input=${this.onEdit((value) => (typed.percent = value))} />`,
      )}`;
  }
}
