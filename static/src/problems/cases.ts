/** Lists the cases that were made from a problem, and makes more in one step. */
import { html, nothing } from "lit-html";

import { post } from "../shared/api";
import { fill } from "../shared/i18n";
import { Activity, errorNote, onSubmit, pageData } from "../shared/page";
import type { LinkedCase, MadeCases, OwnCheck, ProblemDetail } from "../shared/schema";
import { forgetTyped, kept } from "../shared/typed-work";
import { field } from "../shared/widgets";

const OWN_CHECK = "own";
const RUBRIC = "rubric";

interface CaseChoices {
  types: { name: string; label: string; valueHint: string }[];
  sets: { id: number; name: string }[];
  newSet: string;
}

function caseLink({ url, title, evalset_name: setName }: LinkedCase) {
  return html`<li><a class="ep-link" href=${url} dir="auto">${title}</a> <span class="ep-muted">${setName}</span></li>`;
}

function ownCheckView({ assertions, rubrics }: OwnCheck) {
  const lines = [
    ...assertions.map(({ type, value }) => `${type}: ${JSON.stringify(value ?? "")}`),
    ...rubrics,
  ];
  return html`<ul class="ep-muted">${lines.map((line) => html`<li dir="auto">${line}</li>`)}</ul>`;
}

export class CaseMaker {
  private choices = pageData<CaseChoices>();
  private saving: Activity;
  private typedKey: string;
  /** This is an assertion's type, `RUBRIC` or `OWN_CHECK`. It is empty until the user chooses. */
  private checkType = "";
  private madeCount = 0;

  constructor(
    private id: number,
    private reload: () => Promise<void>,
    private redraw: () => void,
  ) {
    this.saving = new Activity(redraw);
    this.typedKey = `problem.${id}.check`;
  }

  private save(values: FormData, checkType: string) {
    const value = String(values.get("value") ?? "");
    const body: Record<string, unknown> = { evalset: values.get("evalset"), count: values.get("count") };
    if (checkType === RUBRIC) body.rubrics = [value];
    else if (checkType !== OWN_CHECK) body.assertions = [{ type: checkType, value }];
    return this.saving.run(async () => {
      this.madeCount = 0;
      const { ids } = await post<MadeCases>(`problems/${this.id}/cases/`, body);
      forgetTyped(this.typedKey);
      await this.reload();
      this.madeCount = ids.length;
    });
  }

  private checkChoice(problem: ProblemDetail, checkType: string) {
    const option = (value: string, label: string) =>
      html`<option value=${value} ?selected=${value === checkType}>${label}</option>`;
    const assertions = (prefix: string, text: string) =>
      this.choices.types.map(({ name, label }) => option(prefix + name, fill(text, { assertion: label })));
    const choose = (event: Event) => {
      this.checkType = (event.target as HTMLSelectElement).value;
      this.redraw();
    };
    return field(
      gettext("Check"),
      html`<select name="type" ${kept(`${this.typedKey}.type`)} @input=${choose}>
        ${problem.check ? option(OWN_CHECK, gettext("The monitor's check")) : nothing}
        ${assertions("not-", gettext("Must not: %(assertion)s"))} ${assertions("", gettext("Must: %(assertion)s"))}
        ${option(RUBRIC, gettext("A sentence for the judge"))}
      </select>`,
    );
  }

  private checkValue(problem: ProblemDetail, checkType: string) {
    if (checkType === OWN_CHECK) return ownCheckView(problem.check!);
    const isRubric = checkType === RUBRIC;
    const hint = this.choices.types.find(({ name }) => name === checkType.replace(/^not-/, ""))?.valueHint;
    if (!isRubric && !hint) return nothing;
    return field(
      isRubric ? gettext("What a good answer does") : gettext("Value"),
      html`<textarea class="ep-grows" name="value" placeholder=${hint ?? ""} ${kept(`${this.typedKey}.value`)}></textarea>`,
      isRubric
        ? gettext("A judge's opinion does not block a release. Only an assertion does.")
        : gettext("Only examples whose recorded answer fails it become cases."),
    );
  }

  private form(problem: ProblemDetail) {
    const { sets, newSet } = this.choices;
    if (!sets.length) {
      return html`<p>${gettext("Cases go into an eval set, and there is none yet.")} <a class="ep-link" href=${newSet}>${gettext("New eval set")}</a></p>`;
    }
    const checkType = this.checkType || (problem.check ? OWN_CHECK : "not-contains");
    const usedSet = problem.cases.at(-1)?.evalset;
    const setOptions = sets.map(
      ({ id, name }) => html`<option value=${id} ?selected=${id === usedSet}>${name}</option>`,
    );
    const made = ngettext("%(count)s case was made.", "%(count)s cases were made.", this.madeCount);
    return html`<form class="ep-stack" @submit=${onSubmit((values) => this.save(values, checkType))}>
      <div class="ep-pair">
        ${field(gettext("Eval set"), html`<select name="evalset">${setOptions}</select>`)}
        ${field(gettext("How many, at most"), html`<input name="count" type="number" min="1" max="20" value="3" required />`)}
      </div>
      ${this.checkChoice(problem, checkType)} ${this.checkValue(problem, checkType)}
      ${errorNote(this.saving.error?.message)}
      <p class="ep-row">
        <button class="ep-button ep-primary" aria-disabled=${this.saving.busy}>${gettext("Make incident cases")}</button>
        <span role="status">${this.madeCount ? fill(made, { count: this.madeCount }) : nothing}</span>
      </p>
    </form>`;
  }

  view(problem: ProblemDetail) {
    if (!problem.occurrences && !problem.cases.length) return nothing;
    return html`<section class="ep-card ep-stack" id="cases">
      <h2>${gettext("Cases")}</h2>
      ${problem.cases.length ? html`<ul>${problem.cases.map(caseLink)}</ul>` : html`<p class="ep-muted">${gettext("Turn a few examples that are unlike each other into cases, so that a fix can be tested on them.")}</p>`}
      ${problem.occurrences ? this.form(problem) : nothing}
    </section>`;
  }
}
