import assert from "node:assert/strict";
import { test } from "node:test";

import { SizedCache, TRANSCRIPT, markedTurn, neighbours, openingTurn, withoutEscapes } from "./state";

function turns(count: number, ...marked: number[]) {
  return Array.from({ length: count }, (_, index) => ({
    number: index + 1,
    marks: marked.includes(index + 1) ? ["tool_error" as const] : [],
  }));
}

test("the page opens on the first marked turn, or else on the transcript", () => {
  assert.equal(openingTurn(turns(9, 4, 7)), 4);
  assert.equal(openingTurn(turns(9)), TRANSCRIPT);
});

test("the mark keys go to the nearest mark and stop at the ends", () => {
  const all = turns(9, 2, 4, 7);
  assert.deepEqual([markedTurn(all, 4, 1), markedTurn(all, 7, -1)], [7, 4]);
  assert.deepEqual([markedTurn(all, 7, 1), markedTurn(all, 2, -1)], [null, null]);
});

test("only turns that exist are prefetched, each once", () => {
  assert.deepEqual(neighbours(turns(9, 2, 7), 1), [2]);
  assert.deepEqual(neighbours(turns(9, 2, 7), 9), [8, 7]);
});

test("the cache stays within its size and drops what was used longest ago", async () => {
  const loads: number[] = [];
  const cache = new SizedCache(30, async (size: number) => (loads.push(size), "x".repeat(size)));
  for (const size of [10, 11, 10, 12, 10, 11, 99, 11]) {
    assert.equal((await cache.get(size)).length, size);
    assert.ok(cache.size <= 30);
  }
  assert.deepEqual(loads, [10, 11, 12, 11, 99]);
});

test("a load is shared while it runs, and a failed one is tried again", async () => {
  let loads = 0;
  const cache = new SizedCache(30, async () => (++loads === 1 ? Promise.reject(new Error("down")) : "up"));
  await Promise.all([assert.rejects(cache.get(1)), assert.rejects(cache.get(1))]);
  assert.deepEqual([await cache.get(1), loads], ["up", 2]);
});

test("escaped Chinese becomes readable, and other escapes stay", () => {
  const json = String.raw`{"a": "\u9000\u6b3e \ud83d\udc27 \u0022 \\u9000", "id": 12345678901234567890}`;
  assert.equal(withoutEscapes(json), String.raw`{"a": "退款 🐧 \u0022 \\u9000", "id": 12345678901234567890}`);
});
