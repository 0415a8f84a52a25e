import { html } from "lit-html";
import { guard } from "lit-html/directives/guard.js";
import { unsafeHTML } from "lit-html/directives/unsafe-html.js";
import MarkdownIt from "markdown-it";

import { foldedText, plainText } from "./widgets";

const MAX_STREAMED_MARKDOWN = 30_000;
const MAX_MARKDOWN = 150_000;

// Raw HTML stays text. Images become links: loading one would tell its host what the model put in its address.
const parser = new MarkdownIt({ html: false, breaks: true }).disable("image");
parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);
parser.renderer.rules.link_open = (tokens, index, options, _env, renderer) => {
  tokens[index]!.attrSet("rel", "noopener noreferrer nofollow");
  tokens[index]!.attrSet("target", "_blank");
  return renderer.renderToken(tokens, index, options);
};

/** A very long text is not parsed again for each new piece; it is rendered when it ends. */
export function markdown(text: string, isStreaming = false) {
  if (text.length > MAX_MARKDOWN) return foldedText(text);
  if (isStreaming && text.length > MAX_STREAMED_MARKDOWN) return plainText(text);
  return html`<div class="ep-prose" dir="auto">${guard([text], () => unsafeHTML(parser.render(text)))}</div>`;
}
