import MarkdownIt from "markdown-it";

// Raw HTML stays text. Images become links: loading one would tell its host what the model put in its address.
const parser = new MarkdownIt({ html: false, breaks: true }).disable("image");
parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);
parser.renderer.rules.link_open = (tokens, index, options, _env, renderer) => {
  tokens[index]!.attrSet("rel", "noopener noreferrer nofollow");
  tokens[index]!.attrSet("target", "_blank");
  return renderer.renderToken(tokens, index, options);
};

export function safeHtml(markdown: string): string {
  return parser.render(markdown);
}
