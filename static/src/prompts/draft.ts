import { type TypedParameters, parametersOf, typedParameters } from "../shared/parameters";
import type { VersionSettings } from "../shared/schema";

export type Content = Partial<VersionSettings> & { text: string };

/** What is in the editor. `base` is the version that it began from, and 0 for a new prompt. */
export interface Draft {
  base: number;
  text: string;
  variables: { name: string; fallback: string | null }[];
  model: string;
  parameters: TypedParameters;
  note: string;
}

export function draftOf(content: Content, base: number): Draft {
  const defaults = new Map(Object.entries(content.defaults ?? {}));
  return {
    base,
    text: content.text,
    variables: (content.variables ?? []).map((name) => ({ name, fallback: defaults.get(name) ?? null })),
    model: content.model ?? "",
    parameters: typedParameters({ ...content.parameters, tools: content.tools ?? undefined }),
    note: "",
  };
}

export function declared({ variables }: Draft) {
  const named = variables.map((one) => ({ ...one, name: one.name.trim() })).filter(({ name }) => name);
  const defaults = named.flatMap(({ name, fallback }) => (fallback === null ? [] : [[name, fallback]]));
  return { variables: named.map(({ name }) => name), defaults: Object.fromEntries(defaults) };
}

export function bodyOf(draft: Draft) {
  const { tools = null, ...parameters } = parametersOf(draft.parameters);
  return { text: draft.text, ...declared(draft), model: draft.model, parameters, tools, note: draft.note };
}

/** The editor knows only one kind of line end. */
export function isSame(one: Draft, other: Draft): boolean {
  const form = (draft: Draft) =>
    JSON.stringify({ ...draft, text: draft.text.replace(/\r\n?/g, "\n"), base: 0 });
  return form(one) === form(other);
}
