import { html, nothing } from "lit-html";

import { duration } from "../shared/format";
import { fill } from "../shared/i18n";
import type { Release } from "../shared/schema";
import { foldedText } from "../shared/widgets";
import { amendmentLine, caseLink, statusWord } from "./words";

const MOST_NAMED = 10;

/** Why a release went out as it did. */
export function releaseDetails({
  reason,
  overridden,
  amendments,
  seen_version: seen,
  took_ms: took,
}: Release) {
  const unnamed = overridden.length - MOST_NAMED;
  return html`${reason ? foldedText(reason) : nothing}
  ${overridden.slice(0, MOST_NAMED).map((one) => html`<p><small>${statusWord(one.status)}: ${caseLink(one)}</small></p>`)}
  ${unnamed > 0 ? html`<small class="ep-muted">${fill(gettext("and %(count)s more"), { count: unnamed })}</small>` : nothing}
  ${amendments.map(amendmentLine)}
  ${seen === null ? nothing : fill(gettext("A fetch saw version %(number)s after %(took)s."), { number: seen, took: duration(took) })}`;
}
