/** Words a score's value and its source. */
import type { ScoreRow } from "../shared/schema";
import { badge } from "../shared/widgets";

export const THUMB = "thumb";
const MAX_VALUE_LENGTH = 40;

type Opinion = Pick<ScoreRow, "name" | "value" | "is_negative">;

function valueWord(value: unknown): string {
  if (typeof value === "boolean") return value ? gettext("Yes") : gettext("No");
  if (typeof value === "number") return String(Number(value.toPrecision(4)));
  const letters = [...String(value)];
  return letters.length > MAX_VALUE_LENGTH
    ? `${letters.slice(0, MAX_VALUE_LENGTH).join("")}…`
    : String(value);
}

export function thumbWord(isUp: boolean): string {
  return isUp ? gettext("Thumb up") : gettext("Thumb down");
}

/** A negative score says so in words, and not by its colour alone. */
export function scoreBadge({ name, value, is_negative: isNegative }: Opinion, suffix = "") {
  const tone = isNegative === null ? "unknown" : isNegative ? "error" : "done";
  if (name === THUMB && typeof value === "boolean") return badge(tone, thumbWord(value) + suffix);
  const verdict = isNegative ? ` · ${gettext("negative")}` : "";
  return badge(tone, `${name}: ${valueWord(value)}${verdict}${suffix}`);
}

export function giverOf(score: ScoreRow): string {
  if (score.source === "person") return score.user;
  return { app: gettext("App"), judge: gettext("Judge"), monitor: gettext("Monitor") }[score.source];
}
