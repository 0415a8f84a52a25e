import assert from "node:assert/strict";
import { test } from "node:test";

import { draftOf, placeholderNames, requestOf } from "./draft";

const stored = {
  model: "m",
  system_prompt: String.raw`{"a": {b}} {{ 城市 }} \{plain} \\{kept} { spaced } {1}`,
  messages: [{ role: "user" as const, content: "{{b}} {c}" }],
  user_prompt: "",
  variables: { b: "" },
  parameters: { temperature: 0, stop: ["\n\n", "\\n", " end"], json_schema: { type: "object" } },
};

test("a run restored into the editor is sent again unchanged", () => {
  assert.deepEqual(requestOf(draftOf(stored, "")), { ...stored, second_user_prompt: "" });
});

test("each placeholder is offered once, and the second prompt's only in a pair", () => {
  const draft = draftOf(stored, "{second}");
  assert.deepEqual(placeholderNames(draft, false), ["b", "城市", "kept", "c"]);
  assert.equal(placeholderNames(draft, true).at(-1), "second");
});
