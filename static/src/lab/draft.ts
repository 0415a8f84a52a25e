import { fill } from "../shared/i18n";
import type { Message, Run } from "../shared/schema";

export const NUMBERS = ["temperature", "top_p", "max_tokens"] as const;
export const JSON_TEXTS = ["json_schema", "tools"] as const;
export type Parameter = (typeof NUMBERS | typeof JSON_TEXTS)[number] | "stop";

/** The editor's contents. Parameters stay as typed, so that half-written JSON survives a reload. */
export interface Draft {
  model: string;
  system_prompt: string;
  messages: Message[];
  user_prompt: string;
  second_user_prompt: string;
  variables: Record<string, string>;
  parameters: Record<Parameter, string>;
}

type Stored = Pick<Run, "model" | "system_prompt" | "messages" | "user_prompt" | "variables" | "parameters">;

// The server's `core/placeholders.py` decides; this copy only offers a field for each name.
const NAME = String.raw`[\p{L}_][\p{L}\p{N}_]*`;
const PLACEHOLDER = new RegExp(
  String.raw`(?<!\\)(\\*)(?:\{\{[ \t\u3000]*(${NAME})[ \t\u3000]*\}\}|\{(${NAME})\})`,
  "gu",
);

export function placeholderNames(draft: Draft, isPaired: boolean): string[] {
  const contents = draft.messages.map((message) => message.content);
  const texts = [
    draft.system_prompt,
    ...contents,
    draft.user_prompt,
    isPaired ? draft.second_user_prompt : "",
  ];
  const found = texts
    .flatMap((text) => [...text.matchAll(PLACEHOLDER)])
    .filter((match) => match[1]!.length % 2 === 0);
  return [...new Set(found.map((match) => (match[2] ?? match[3])!))];
}

export function draftOf(stored: Stored, secondUserPrompt: string): Draft {
  const given = stored.parameters;
  const json = (value: unknown) => (value === undefined ? "" : JSON.stringify(value, null, 2));
  const stops = (given.stop as string[] | undefined) ?? [];
  return {
    model: stored.model,
    system_prompt: stored.system_prompt,
    messages: structuredClone(stored.messages),
    user_prompt: stored.user_prompt,
    second_user_prompt: secondUserPrompt,
    variables: { ...stored.variables },
    parameters: {
      temperature: json(given.temperature),
      top_p: json(given.top_p),
      max_tokens: json(given.max_tokens),
      stop: stops.map((stop) => stop.replaceAll("\\", "\\\\").replaceAll("\n", "\\n")).join("\n"),
      json_schema: json(given.json_schema),
      tools: json(given.tools),
    },
  };
}

export function requestOf(draft: Draft): Stored & { second_user_prompt: string } {
  const parameters: Record<string, unknown> = {};
  for (const name of NUMBERS) {
    const typed = draft.parameters[name].trim();
    // What is no number goes as typed, for the server to refuse by name.
    if (typed) parameters[name] = Number.isFinite(Number(typed)) ? Number(typed) : typed;
  }
  const stops = draft.parameters.stop.split("\n").filter(Boolean);
  if (stops.length)
    parameters.stop = stops.map((stop) => stop.replace(/\\([\\n])/g, (_, c) => (c === "n" ? "\n" : c)));
  for (const name of JSON_TEXTS) {
    try {
      if (draft.parameters[name].trim()) parameters[name] = JSON.parse(draft.parameters[name]);
    } catch (error) {
      throw new Error(
        fill(gettext("%(name)s is not valid JSON: %(cause)s"), { name, cause: (error as Error).message }),
      );
    }
  }
  return { ...draft, parameters };
}

export function isSame(one: Draft, other: Draft): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}
