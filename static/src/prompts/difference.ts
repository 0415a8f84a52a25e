import { html, nothing } from "lit-html";

import { fill } from "../shared/i18n";
import type { SectionEdit, ValueChange, VersionDiff } from "../shared/schema";
import { badge, foldedText, plainText } from "../shared/widgets";
import { sectionName, settingName } from "./words";

function section({ title, change, spans }: SectionEdit) {
  const words = { added: gettext("Added"), removed: gettext("Removed"), changed: gettext("Changed") };
  const tone = { added: "done", removed: "error", changed: "running" }[change];
  // The title stands above, so a heading line that has not changed is left out.
  const pieces = spans.map(({ left, right }, place) =>
    left === right
      ? left.replace(place || !title ? "" : /^\s*(?:#.*|【.*】)\n/, "")
      : html`${left ? html`<del>${left}</del>` : nothing}${right ? html`<ins>${right}</ins>` : nothing}`,
  );
  return html`<div class="ep-entry" data-tone=${tone} data-section=${title}>
    <p class="ep-row"><strong>${sectionName(title)}</strong>${badge(tone, words[change])}</p>
    <div class="ep-text ep-diff" dir="auto">${pieces}</div>
  </div>`;
}

export function valueChange({ name, old, new: now }: ValueChange) {
  const shown = (value: unknown) => foldedText(typeof value === "string" ? value : JSON.stringify(value));
  return html`<div class="ep-entry" data-tone="running" data-setting=${name}>
    <strong>${settingName(name)}</strong>
    <div class="ep-pair">
      <div class="ep-data"><span class="ep-muted">${gettext("Before")}</span>${shown(old)}</div>
      <div class="ep-data"><span class="ep-muted">${gettext("Now")}</span>${shown(now)}</div>
    </div>
  </div>`;
}

export function differenceView({ sections, unchanged, settings, is_reordered: isReordered }: VersionDiff) {
  const folded = ngettext("%(count)s section unchanged", "%(count)s sections unchanged", unchanged.length);
  return html`${sections.map(section)} ${settings.map(valueChange)}
  ${isReordered ? html`<p class="ep-note" data-tone="running">${gettext("The sections are in another order.")}</p>` : nothing}
  ${
    unchanged.length
      ? html`<details><summary>${fill(folded, { count: unchanged.length })}</summary>${unchanged.map(({ text }) => plainText(text))}</details>`
      : nothing
  }`;
}
