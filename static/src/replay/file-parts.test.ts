import assert from "node:assert/strict";
import { test } from "node:test";

import { uploadParts } from "./file-parts";

const LINE = '{"resourceSpans":["退款"]}\n';

async function partsOf(text: string, maxBytes: number) {
  const parts = await uploadParts(new Blob([text]), maxBytes);
  return Promise.all(parts.map((part) => part.text()));
}

test("a large export is cut at the ends of its lines", async () => {
  assert.deepEqual(await partsOf(LINE.repeat(5), 70), [LINE.repeat(2), LINE.repeat(2), LINE]);
});

test("any other file, and a line that is too long, are sent whole", async () => {
  assert.deepEqual(await partsOf("[1]\n".repeat(30), 70), ["[1]\n".repeat(30)]);
  assert.deepEqual(await partsOf(LINE.repeat(2), 20), [LINE.repeat(2)]);
});
