/** Words the marks, the roles and a turn's summary. */
import type { TurnRow } from "../shared/schema";
import { badge } from "../shared/widgets";

export type Mark = TurnRow["marks"][number];

export const markWords = (): Record<Mark, string> => ({
  tool_error: gettext("Tool error"),
  empty_retrieval: gettext("Empty retrieval"),
  history_trimmed: gettext("History trimmed"),
  repeated_call: gettext("Repeated call"),
  model_error: gettext("Model error"),
});

export function markTone(mark: Mark): string {
  return mark.endsWith("_error") ? "error" : "paused";
}

export function markBadge(mark: Mark, word = markWords()[mark]) {
  return badge(markTone(mark), word);
}

export function roleWord(role: string): string {
  const words = new Map([
    ["system", gettext("System")],
    ["user", gettext("User")],
    ["assistant", gettext("Assistant")],
    ["tool", gettext("Tool")],
    ["retrieval", gettext("Retrieval")],
  ]);
  return words.get(role) ?? role;
}

/** Says in a few words what a turn did. */
export function turnSummary(turn: TurnRow): string {
  if (turn.tools.length) return [...new Set(turn.tools)].join(", ");
  return turn.marks.includes("model_error") ? gettext("No reply") : gettext("Reply");
}

const NAMED_END_USERS = 5;

/** Names the first few end users. A conversation with a constant id may have thousands. */
export function endUserNames(endUsers: string[]): string {
  const names = endUsers.slice(0, NAMED_END_USERS).join(", ");
  return endUsers.length > NAMED_END_USERS ? `${names}, …` : names;
}
