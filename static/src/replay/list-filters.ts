/** Draws the form by which the list of trajectories is filtered and sorted. */
import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";

import { fill } from "../shared/i18n";
import { onSubmit } from "../shared/page";
import type { TraceChoices } from "../shared/schema";
import { field } from "../shared/widgets";
import { type ListContext, type View, listFilters } from "./extensions";
import { markWords } from "./words";

const OWN_FILTERS = [
  ...["q", "app", "environment", "release", "tag", "mark", "model", "prompt", "prompt_version"],
  ...["end_user", "since", "until", "has_turns"],
];

export type Option = [value: string, text?: string];

const orders = (): Option[] => [
  ["-fee", gettext("Highest fee")],
  ["fee", gettext("Lowest fee")],
  ["-duration", gettext("Longest")],
  ["duration", gettext("Shortest")],
];

export function select(
  label: string,
  name: string,
  options: Option[],
  chosen: string | null,
  none = gettext("Any"),
) {
  const apply = (event: Event) => (event.target as HTMLInputElement).form!.requestSubmit();
  // The address may name a value that is not among the choices.
  const isUnlisted = chosen && !options.some(([value]) => value === chosen);
  const listed: Option[] = isUnlisted ? [[chosen], ...options] : options;
  return field(
    label,
    html`<select name=${name} @change=${apply}>
      <option value="">${none}</option>
      ${listed.map(([value, text]) => html`<option value=${value} .selected=${live(value === chosen)}>${text ?? value}</option>`)}
    </select>`,
  );
}

export class FilterForm {
  private added: View[];

  constructor(
    private list: ListContext,
    private listUrl: string,
  ) {
    this.added = listFilters.map((filter) => filter.create(list));
  }

  /** A link may bring a filter that has no control here. It is shown, so that it can be taken away. */
  private chips() {
    const withControl = [...OWN_FILTERS, ...listFilters.flatMap((filter) => filter.names)];
    const others = [...this.list.filters()].filter(([name]) => !withControl.includes(name));
    return others.map(([name, value]) => {
      const label = fill(gettext("Remove the filter %(name)s"), { name });
      const remove = () => this.list.change({ [name]: "" });
      return html`<button type="button" class="ep-button" aria-label=${label} @click=${remove}>${name}: ${value} ×</button>`;
    });
  }

  view(choices: TraceChoices) {
    const current = new URLSearchParams(location.search);
    const submit = onSubmit((values) => {
      const { version, ...given } = Object.fromEntries(values) as Record<string, string>;
      const [prompt, prompt_version] = version ? JSON.parse(version) : ["", ""];
      this.list.change({ ...given, prompt, prompt_version });
    });
    const among = (label: string, name: string, values: string[]) => {
      const options = values.map((value): Option => [value]);
      return values.length || current.has(name) ? select(label, name, options, current.get(name)) : nothing;
    };
    const input = (label: string, name: string, type: string) => {
      // A control for a time takes neither a bare date nor a zone, and would drop the filter.
      const value = current.get(name) ?? "";
      const fits = type !== "datetime-local" || /^(\d{4}-\d\d-\d\dT\d\d:\d\d)?$/.test(value);
      return field(
        label,
        html`<input name=${name} type=${fits ? type : "text"} maxlength="200" value=${value} />`,
      );
    };
    const versions = choices.prompts.map(({ name, version }): Option => [
      JSON.stringify([name, version]),
      `${name} ${version}`,
    ]);
    const version = current.has("prompt")
      ? JSON.stringify([current.get("prompt"), current.get("prompt_version") ?? ""])
      : "";
    return html`<form class="ep-search" role="search" @submit=${submit}>
      ${input(gettext("Text or id"), "q", "search")} ${among(gettext("App"), "app", choices.apps)}
      ${among(gettext("Environment"), "environment", choices.environments)}
      ${among(pgettext("of an app", "Release"), "release", choices.releases)} ${among(gettext("Tag"), "tag", choices.tags)}
      ${select(gettext("Mark"), "mark", Object.entries(markWords()), current.get("mark"))}
      ${among(gettext("Model"), "model", choices.models)} ${select(gettext("Prompt version"), "version", versions, version)}
      ${this.added.map((view) => view())} ${input(gettext("End user"), "end_user", "search")}
      ${input(gettext("From"), "since", "datetime-local")} ${input(gettext("Until"), "until", "datetime-local")}
      ${select(gettext("Sort by"), "ordering", orders(), current.get("ordering"), gettext("Last active"))}
      <p class="ep-row">
        <button class="ep-button ep-primary">${gettext("Search")}</button> ${this.chips()}
        ${location.search ? html`<a class="ep-link" href=${this.listUrl}>${pgettext("the filters", "Clear")}</a>` : nothing}
      </p>
    </form>`;
  }
}
