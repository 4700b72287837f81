import { expect, test } from "vitest";
import { estimateTraffic } from "../../src/plan/traffic.ts";
import { range } from "../support/random.ts";

/** Eleven readings over 30 s of a log that gains 100 records of 50 bytes a second. */
function readings(change = (_second: number) => ({})) {
  return range(11).map((step) => {
    const second = 3 * step;
    const endOffset = 10_000 + 100 * second;
    return {
      atMs: 1000 * second,
      leader: 1,
      startOffset: 0,
      endOffset,
      sizeBytes: 1e6 + 50 * endOffset,
      committed: new Map(),
      ...change(second),
    };
  });
}

test("writes are offsets a second times the bytes that an offset adds now, whatever older records weighed", () => {
  expect(estimateTraffic(readings())).toEqual({ bytesInPerSec: 5000, bytesOutPerSec: 0 });
});

test("retention and a change of leader do not disturb it", () => {
  const trimmed = (second) =>
    second < 12
      ? {}
      : { startOffset: 9000, leader: second < 21 ? 1 : 2, sizeBytes: 5000 * second + (second < 21 ? 0 : 77_777) };
  expect(estimateTraffic(readings(trimmed)).bytesInPerSec).toBe(5000);
});

test("groups that commit every 5 s add up, within a few percent at any phase", () => {
  for (const phase of range(5)) {
    const committed = (second) => 500 * Math.floor((second + phase + 0.5) / 5);
    const { bytesOutPerSec } = estimateTraffic(
      readings((second) => ({
        committed: new Map([
          ["a", committed(second)],
          ["b", committed(second + 2)],
        ]),
      })),
    );
    expect(Math.abs(bytesOutPerSec / 10_000 - 1)).toBeLessThan(0.05);
  }
});

test("a rewind and a reset are not reads", () => {
  const jumps = (second) => ({
    committed: new Map([
      ["rewound", second < 15 ? 9000 : 0],
      ["reset", second < 15 ? 0 : 9_000_000],
    ]),
  });
  expect(estimateTraffic(readings(jumps)).bytesOutPerSec).toBe(0);
});

test("an idle log that is being read takes the size of its records from what it stores", () => {
  const idle = (second) => ({
    startOffset: 4000,
    endOffset: 10_000,
    sizeBytes: 600_000,
    committed: new Map([["a", 4000 + 10 * second]]),
  });
  expect(estimateTraffic(readings(idle))).toEqual({ bytesInPerSec: 0, bytesOutPerSec: 1000 });
});

test("one reading gives no estimate", () => {
  expect(estimateTraffic(readings().slice(0, 1))).toEqual({});
});
