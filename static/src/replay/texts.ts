import { html, nothing } from "lit-html";
import { guard } from "lit-html/directives/guard.js";

import { API, get } from "../shared/api";
import { count } from "../shared/format";
import { fill } from "../shared/i18n";
import { errorNote } from "../shared/page";
import type { Attachment, Text, WholeText } from "../shared/schema";
import { plainText } from "../shared/widgets";
import { withoutEscapes } from "./state";

// SVG can hold script, and any other address would tell its host who is reading.
const INLINE_IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,/;

/** The long texts that the reader has unfolded. They are let go with the turn. */
export class Texts {
  private wholes = new Map<string, string | Error | null>();

  constructor(private redraw: () => void) {}

  async unfold(url: string): Promise<void> {
    if (this.wholes.get(url) === null || typeof this.wholes.get(url) === "string") return;
    this.wholes.set(url, null);
    this.redraw();
    const request = get<WholeText>(url.slice(API.length));
    this.wholes.set(
      url,
      await request.then(
        ({ text }) => text,
        (error: Error) => error,
      ),
    );
    this.redraw();
  }

  prose(text: Text | null | undefined) {
    return text?.length ? this.shown(text, (words) => words) : nothing;
  }

  code(text: Text | null | undefined) {
    if (!text?.length) return nothing;
    return html`<div class="ep-data">${this.shown(text, withoutEscapes)}</div>`;
  }

  attachment({ kind, url: address }: Attachment) {
    if (kind !== "image" || !INLINE_IMAGE.test(address.preview)) return this.code(address);
    const whole = address.url ? this.wholes.get(address.url) : address.preview;
    if (typeof whole === "string")
      return html`<img class="ep-attached" src=${whole} alt=${gettext("Attached image")} />`;
    const size = count(Math.ceil((address.length * 0.75) / 1024));
    return this.opener(address.url!, fill(gettext("Show the image (%(size)s KB)"), { size }));
  }

  private shown({ preview, length, url }: Text, tidy: (text: string) => string) {
    const whole = url ? this.wholes.get(url) : preview;
    if (typeof whole !== "string") {
      const label = fill(gettext("Show all %(count)s characters"), { count: count(length) });
      return html`<div>${plainText(`${tidy(preview)}…`)}${this.opener(url!, label)}</div>`;
    }
    const text = guard([whole], () => plainText(tidy(whole)));
    if (!url) return text;
    const fold = () => (this.wholes.delete(url), this.redraw());
    return html`<div>
      <div class="ep-unfolded" tabindex="0">${text}</div>
      <button class="ep-link ep-opener" @click=${fold}>${gettext("Fold")}</button>
    </div>`;
  }

  private opener(url: string, label: string) {
    const state = this.wholes.get(url);
    return html`<div>
      <button class="ep-link ep-opener" data-unfolds=${url} @click=${() => this.unfold(url)}>
        ${state === null ? gettext("Loading…") : label}
      </button>
      ${errorNote(state instanceof Error ? state.message : "")}
    </div>`;
  }
}
