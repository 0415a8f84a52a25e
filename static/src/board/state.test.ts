import assert from "node:assert/strict";
import { test } from "node:test";

import type { BoardRow, BoardSection } from "../shared/schema";
import {
  LoadedRows,
  PART_ROWS,
  assertionHeld,
  blocksNear,
  blocksOf,
  offsetAround,
  worstAttempt,
} from "./state";

const SECTIONS: BoardSection[] = [
  { name: "worse", cases: 2 },
  { name: "added", cases: 5 },
  { name: "unchanged", cases: 14 },
];
const rowsFrom = (first: number, length: number) =>
  Array.from({ length }, (_, index) => ({ case: first + index }) as BoardRow);

test("one-line rows are grouped, open rows stand alone, and a closed section keeps its heading", () => {
  const blocks = blocksOf(SECTIONS, ["added"], ["worse"]);
  assert.deepEqual(
    blocks.map(({ section, size, isHeading, offset }) => (isHeading ? `${section} ${size}` : [offset, size])),
    ["worse 2", [0, 1], [1, 1], "added 5", "unchanged 14", [2, 12], [14, 2]],
  );
});

test("loaded rows keep their places when a section above them is opened", () => {
  const loaded = new LoadedRows(SECTIONS, rowsFrom(101, 3), { offset: 1, closed: ["added"] });
  const cases = blocksOf(SECTIONS, [], []).flatMap((block) => loaded.of(block).map((row) => row?.case ?? 0));
  assert.deepEqual(cases.slice(0, 10), [0, 101, 0, 0, 0, 0, 0, 102, 103, 0]);
});

test("the part that is asked for has every row near the view, wherever that is", () => {
  const sections: BoardSection[] = [
    { name: "failed", cases: 300 },
    { name: "passed", cases: 2000 },
  ];
  const blocks = blocksOf(sections, [], ["failed"]);
  for (let first = 0; first < blocks.length; first++) {
    const near = blocksNear(blocks, first, first + 15);
    const offset = offsetAround(near);
    const loaded = new LoadedRows(sections, rowsFrom(offset, PART_ROWS), { offset, closed: [] });
    assert.ok(near.length && near.every((block) => !loaded.of(block).includes(undefined)), `at ${first}`);
  }
});

test("one failed attempt speaks for its case", () => {
  const attempts = [true, false, true].map((passed) => ({
    outcome: passed ? "passed" : "failed",
    assertions: [{ passed }, { passed: true }],
  }));
  assert.equal(worstAttempt(attempts), attempts[1]);
  assert.deepEqual(
    [assertionHeld(attempts, 0), assertionHeld(attempts, 1), assertionHeld([], 0)],
    [false, true, null],
  );
});
