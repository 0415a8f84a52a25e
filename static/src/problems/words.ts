/** Words a problem's kind and status. */
import type { ProblemRow, TraitShare } from "../shared/schema";
import { badge } from "../shared/widgets";
import { markWords } from "../replay/words";

export type ProblemStatus = ProblemRow["status"];

export const kindWords = (): Record<ProblemRow["kind"], string> => ({
  ...markWords(),
  monitor: gettext("Failed monitor"),
  feedback: gettext("Negative feedback"),
});

export const problemStatusWords = (): Record<ProblemStatus, string> => ({
  open: pgettext("a problem", "Open"),
  regressed: pgettext("a problem", "Regressed"),
  verifying: gettext("Being verified"),
  fixed: pgettext("a problem", "Fixed"),
  ignored: gettext("Ignored"),
});

export const traitWords = (): Record<TraitShare["kind"], string> => ({
  prompt_version: gettext("Prompt version"),
  model: gettext("Model"),
  release: pgettext("of an app", "Release"),
});

const TONES: Record<ProblemStatus, string> = {
  open: "paused",
  regressed: "error",
  verifying: "running",
  fixed: "done",
  ignored: "ignored",
};

export function problemBadge(status: ProblemStatus) {
  return badge(TONES[status], problemStatusWords()[status]);
}
