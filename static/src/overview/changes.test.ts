import assert from "node:assert/strict";
import { test } from "node:test";

import { amountChange, feePerConversation, plainChange, rateVerdict } from "./changes";

test("only a large change in an amount is better or worse", () => {
  assert.deepEqual(amountChange(300, 100), { ratio: 3, verdict: "worse" });
  assert.deepEqual(amountChange(50, 100), { ratio: 0.5, verdict: "better" });
  assert.deepEqual(amountChange(110, 100), { ratio: 1.1, verdict: null });
  assert.deepEqual(plainChange(300, 100), { ratio: 3, verdict: null });
});

test("an unknown amount is not compared as if it were zero", () => {
  assert.equal(amountChange(null, 100), null);
  assert.equal(amountChange(100, null), null);
  assert.equal(amountChange(100, 0), null);
});

test("a rate is worse only if there are enough conversations to tell", () => {
  assert.equal(rateVerdict({ part: 2, whole: 10 }, { part: 1, whole: 10 }), null);
  assert.equal(rateVerdict({ part: 200, whole: 1000 }, { part: 100, whole: 1000 }), "worse");
  assert.equal(rateVerdict({ part: 0, whole: 100 }, { part: 20, whole: 100 }), "better");
  assert.equal(rateVerdict({ part: 0, whole: 100 }, { part: 0, whole: 100 }), null);
  assert.equal(rateVerdict({ part: 50, whole: 100 }, { part: 0, whole: 0 }), null);
});

test("a fee that leaves out many calls gives no fee for each conversation", () => {
  const week = { conversations: 50, calls: 100, usage: { fee: "5" } };
  assert.equal(feePerConversation({ ...week, unknown_cost_calls: 1 }), 0.1);
  assert.equal(feePerConversation({ ...week, unknown_cost_calls: 50 }), null);
});
