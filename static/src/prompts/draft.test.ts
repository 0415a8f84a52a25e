import assert from "node:assert/strict";
import { test } from "node:test";

import { bodyOf, draftOf, isSame } from "./draft";

const content = {
  text: "Hi {name}\r\n{constructor} {语气}",
  variables: ["name", "constructor", "语气"],
  defaults: { 语气: "" },
  model: "gpt-a",
  parameters: { temperature: 0, stop: ["\n"] },
  tools: [],
};

test("a version comes back from the editor as it went in", () => {
  assert.deepEqual(bodyOf(draftOf(content, 3)), { ...content, note: "" });
  assert.equal(bodyOf(draftOf({ ...content, tools: null }, 3)).tools, null);
});

test("line ends and the base are no edit, and a default is one", () => {
  const draft = draftOf(content, 3);
  assert.ok(isSame(draft, { ...draft, base: 4, text: "Hi {name}\n{constructor} {语气}" }));
  assert.ok(!isSame(draft, draftOf({ ...content, defaults: {} }, 3)));
});
