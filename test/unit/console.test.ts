import { Chalk } from "chalk";
import { expect, test } from "vitest";
import { Console } from "../../src/cli/runtime/console.ts";
import { paragraph } from "../../src/report/text/style.ts";

test.each([
  ["a terminal", 80, ["\r\u001b[KPlanning ██████████░░░░░░░░░░"]],
  ["a log", undefined, []],
])("planning shows progress after a second, on %s", (_, columns, expected) => {
  const written = [];
  let nowMs = 0;
  const stderr = { paint: new Chalk({ level: 0 }), columns, write: (text) => written.push(text) };
  const report = new Console({ stderr, clock: { monotonicMs: () => nowMs } }, {}).planningProgress();
  for (const [atMs, fraction] of [
    [0, 0],
    [999, 0.4],
    [1000, 0.5],
  ]) {
    nowMs = atMs;
    report(fraction);
  }
  expect(written).toEqual(expected);
});

test("JSON holds no control character, and reads back exactly", async () => {
  const name = "é\u001b[2J\u009b2J\u007f\u202e\n";
  let written = "";
  const console = new Console({ stdout: { write: (text) => (written += text) } }, { format: "json" });
  console.result({ name }, () => "");
  await console.run(async () => 0);
  expect(written).toMatch(/^[\n -~é]+$/);
  expect(JSON.parse(written).name).toBe(name);
});

test.each([
  [
    "The next operation clears it, as does --broker-id 4 --cancel.",
    "The next operation clears it, as does\n--broker-id 4 --cancel.\n",
  ],
  [
    "Then give it back with kafka-rebalance-cluster --restore 3,4 today.",
    "Then give it back with\nkafka-rebalance-cluster --restore 3,4 today.\n",
  ],
  [
    "Run kafka-remove-brokers --broker-ids 4,5 --delete --throttle 50MB",
    "Run kafka-remove-brokers --broker-ids 4,5 --delete\n--throttle 50MB\n",
  ],
])("a command is broken only if it cannot fit a line: %s", (text, expected) => {
  expect(paragraph(text, { paint: new Chalk({ level: 0 }), columns: 52 })).toBe(expected);
});
