import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";

import { Follower } from "./follower";

type State = { seq: number; applied: number[] };

function follow(
  fetch: () => Promise<State> = () => assert.fail("nothing should be fetched"),
  failed = () => {},
) {
  const apply = (state: State, { seq }: { seq: number }) => ({ ...state, applied: [...state.applied, seq] });
  const follower = new Follower<State>({ apply, fetch, failed, changed() {} });
  const snapshot = { type: "snapshot", seq: 1, applied: [] };
  follower.receive(snapshot);
  return follower;
}

test("events that an HTTP reply already includes are not applied again", () => {
  const follower = follow();
  follower.replace({ seq: 3, applied: [] });
  for (const seq of [2, 3, 4]) follower.receive({ type: "text", seq });
  follower.replace({ seq: 2, applied: [] });
  assert.deepEqual(follower.state, { seq: 4, applied: [4] });
});

test("a truncated event is fetched once, and later events wait for it", async () => {
  let fetches = 0;
  const follower = follow(async () => (fetches++, { seq: 3, applied: [] }));
  follower.receive({ type: "item", seq: 2, truncated: true });
  for (const seq of [3, 4]) follower.receive({ type: "text", seq });
  assert.equal(follower.state?.seq, 1);
  await settled();
  assert.deepEqual([fetches, follower.state], [1, { seq: 4, applied: [4] }]);
});

test("a gap that cannot be filled restarts the subscription", async () => {
  let restarts = 0;
  const follower = follow(
    () => Promise.reject(new Error()),
    () => void restarts++,
  );
  follower.receive({ type: "text", seq: 5 });
  await settled();
  assert.deepEqual([restarts, follower.state?.seq], [1, 1]);
});
