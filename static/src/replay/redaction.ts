/** Runs the admin's page for what is replaced in each app's traces. */
import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";

import { ask, get, patch, post, send } from "../shared/api";
import { confirm } from "../shared/dialog";
import { fill } from "../shared/i18n";
import { Activity, errorNote, mount, onSubmit } from "../shared/page";
import type {
  PaginatedRedactionList,
  RedactedText,
  Redaction,
  RedactionKeyState,
  RedactionPattern,
  TraceChoices,
} from "../shared/schema";
import { field, plainText } from "../shared/widgets";

const PATH = "redactions/";

const kindWords = () => ({
  emails: gettext("E-mail addresses"),
  phones: gettext("Phone numbers"),
  identity_numbers: gettext("Identity numbers"),
  card_numbers: gettext("Card numbers"),
});
type Kind = keyof ReturnType<typeof kindWords>;

function namesIn(text: string): string[] {
  return text
    .split(/[,，、]/)
    .map((name) => name.trim())
    .filter(Boolean);
}

/** Holds one app's form, with what has been typed and not yet saved. */
class RedactionForm {
  private app: string;
  private kinds: Record<Kind, boolean>;
  private regions: string;
  private services: string;
  private patterns: RedactionPattern[];
  private sample = "";
  private tried: string | null = null;
  private note = "";
  private saving: Activity;
  private trying: Activity;

  constructor(
    private saved: Redaction | null,
    private onRemoved: (form: RedactionForm) => void,
    private redraw: () => void,
  ) {
    this.app = saved?.app ?? "";
    this.kinds = {
      emails: saved?.emails ?? true,
      phones: saved?.phones ?? true,
      identity_numbers: saved?.identity_numbers ?? true,
      card_numbers: saved?.card_numbers ?? true,
    };
    this.regions = (saved?.phone_regions ?? ["CN", "US"]).join(", ");
    this.services = (saved?.services ?? []).join(", ");
    this.patterns = structuredClone(saved?.patterns ?? []);
    this.saving = new Activity(redraw);
    this.trying = new Activity(redraw);
  }

  private rules() {
    const patterns = this.patterns.filter(({ name, pattern }) => name || pattern);
    return { ...this.kinds, phone_regions: namesIn(this.regions), patterns };
  }

  private save() {
    return this.saving.run(async () => {
      this.note = "";
      const fields = { app: this.app, services: namesIn(this.services), ...this.rules() };
      this.saved = this.saved
        ? await patch<Redaction>(`${PATH}${this.saved.id}/`, fields, this.saved)
        : await post<Redaction>(PATH, fields);
      this.services = (this.saved.services ?? []).join(", ");
      this.note = gettext("Saved. It holds for all that arrives from now on.");
    });
  }

  private async remove() {
    const { saved } = this;
    if (!saved) return this.onRemoved(this);
    const title = fill(gettext("Stop redacting “%(app)s”?"), { app: saved.app });
    const body = gettext("Its traces will be stored as they are sent.");
    if (!(await confirm({ title, body, action: gettext("Stop redacting") }))) return;
    if (await this.saving.run(() => send("DELETE", `${PATH}${saved.id}/`))) this.onRemoved(this);
  }

  private tryIt() {
    return this.trying.run(async () => {
      this.tried = null;
      this.tried = (await ask<RedactedText>(`${PATH}try/`, { ...this.rules(), text: this.sample })).text;
    });
  }

  /** Returns a listener that hands on what was typed. */
  private typed(keep: (text: string) => unknown) {
    return (event: Event) => keep((event.target as HTMLInputElement).value);
  }

  private edit(change: () => unknown) {
    change();
    this.note = "";
    this.redraw();
  }

  private patternRow(entry: RedactionPattern) {
    const remove = () => this.edit(() => this.patterns.splice(this.patterns.indexOf(entry), 1));
    return html`<div class="ep-pattern">
      ${field(gettext("Name"), html`<input name="name" maxlength="30" .value=${live(entry.name)} @input=${this.typed((text) => (entry.name = text))} />`)}
      ${field(gettext("Regular expression"), html`<input name="pattern" spellcheck="false" placeholder="VIP-[0-9]{6}" .value=${live(entry.pattern)} @input=${this.typed((text) => (entry.pattern = text))} />`)}
      <button type="button" class="ep-button" @click=${remove}>${gettext("Remove")}</button>
    </div>`;
  }

  view() {
    const checkbox = ([name, label]: [string, string]) => {
      const kind = name as Kind;
      const toggle = () => this.edit(() => (this.kinds[kind] = !this.kinds[kind]));
      return html`<label><input type="checkbox" name=${kind} .checked=${live(this.kinds[kind])} @change=${toggle} /> ${label}</label>`;
    };
    const addPattern = () => this.edit(() => this.patterns.push({ name: "", pattern: "" }));
    return html`<form class="ep-card ep-stack ep-redaction" @submit=${onSubmit(() => this.save())} @input=${() => this.note && this.edit(() => {})}>
      ${
        this.saved
          ? html`<h2>${this.saved.app}</h2>`
          : field(
              gettext("App"),
              html`<input name="app" list="apps" required maxlength="200" .value=${live(this.app)} @input=${this.typed((text) => (this.app = text))} />`,
              gettext(
                "Its name exactly as its spans or its token give it. It need not have sent anything yet.",
              ),
            )
      }
      <div class="ep-row" role="group" aria-label=${gettext("What to replace")}>${Object.entries(kindWords()).map(checkbox)}</div>
      <div class="ep-pair">
        ${field(gettext("Phone regions"), html`<input name="phone_regions" .value=${live(this.regions)} @input=${this.typed((text) => (this.regions = text))} />`, gettext("Where a number with no country code may be from."))}
        ${field(gettext("Other services"), html`<input name="services" .value=${live(this.services)} @input=${this.typed((text) => (this.services = text))} />`, gettext("Those that have spans in this app's traces. New ones are added as they are seen."))}
      </div>
      ${this.patterns.map((entry) => this.patternRow(entry))}
      <p><button type="button" class="ep-button" @click=${addPattern}>${gettext("Add a pattern")}</button></p>
      ${field(gettext("A text to try"), html`<textarea name="text" rows="3" .value=${live(this.sample)} @input=${this.typed((text) => (this.sample = text))}></textarea>`, gettext("It is not stored."))}
      ${this.tried === null ? nothing : html`<output class="ep-data">${plainText(this.tried)}</output>`}
      ${errorNote(this.trying.error?.message)} ${errorNote(this.saving.error?.message)}
      <p class="ep-row">
        <button class="ep-button ep-primary" aria-disabled=${this.saving.busy}>${gettext("Save")}</button>
        <button type="button" class="ep-button" aria-disabled=${this.trying.busy} @click=${() => this.tryIt()}>${gettext("Try it")}</button>
        <button type="button" class="ep-button" @click=${() => this.remove()}>${this.saved ? gettext("Stop redacting") : gettext("Cancel")}</button>
        <span role="status">${this.note}</span>
      </p>
    </form>`;
  }
}

export async function showRedaction() {
  const redraw = mount(() => (isLoaded ? view() : errorNote(activity.error?.message)));
  const activity = new Activity(redraw);
  let isLoaded = false;
  let forms: RedactionForm[] = [];
  let apps: string[] = [];
  let warning: string | null = null;

  function addForm(saved: Redaction | null) {
    const onRemoved = (removed: RedactionForm) => {
      forms = forms.filter((form) => form !== removed);
      redraw();
    };
    forms.push(new RedactionForm(saved, onRemoved, redraw));
    redraw();
  }

  async function forgetKeys() {
    const title = gettext("Give the lost key up for good?");
    const body = gettext("The warnings end, and the old secret will no longer bring the key back.");
    if (!(await confirm({ title, body, action: gettext("Give it up") }))) return;
    await activity.run(async () => {
      await send("DELETE", `${PATH}lost-keys/`);
      warning = null;
    });
  }

  function view() {
    return html`<div class="ep-stack ep-form">
      <p>${gettext("Personal data in an app's traces and feedback is replaced before it is stored. Equal values get equal stand-ins, so you can still search and erase by the real value. What is stored already stays as it is.")}</p>
      ${warning ? html`<p class="ep-note" data-tone="error" role="alert">${warning} <button class="ep-link ep-opener" @click=${forgetKeys}>${gettext("Give it up")}</button></p>` : nothing}
      ${errorNote(activity.error?.message)} ${forms.map((form) => form.view())}
      <p><button class="ep-button" @click=${() => addForm(null)}>${gettext("Redact an app")}</button></p>
      <datalist id="apps">${apps.map((app) => html`<option value=${app}></option>`)}</datalist>
    </div>`;
  }

  await activity.run(async () => {
    const [redactions, choices, keys] = await Promise.all([
      get<PaginatedRedactionList>(`${PATH}?page_size=200`),
      get<TraceChoices>("trajectories/choices/"),
      get<RedactionKeyState>(`${PATH}lost-keys/`),
    ]);
    redactions.results.forEach(addForm);
    apps = choices.apps;
    warning = keys.warning;
    isLoaded = true;
  });
}
