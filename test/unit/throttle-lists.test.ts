import { expect, test } from "vitest";
import { NO_RESULTS } from "../../src/execute/run.ts";
import { reconcileThrottles } from "../../src/execute/throttle/reconcile.ts";
import { configName, FOLLOWER_LIST_KEY, topicResource } from "../../src/model/config/keys.ts";

const LIST = { resource: topicResource("t"), key: FOLLOWER_LIST_KEY };
const FRESH = { nowMs: 0, viewsAreFresh: true };

test("an entry whose append no broker shows yet is subtracted, and not taken for gone, when its move is paused", () => {
  const seen = {
    undo: [{ ...LIST, before: null, ours: ["0:7", "1:7"] }],
    configs: new Map([[configName(LIST), new Map([[1, null]])]]),
    reassignments: new Map(),
    deletedTopics: new Set(),
    results: NO_RESULTS,
  };
  const needs = () => [{ ...LIST, broker: 7, entry: "1:7" }];
  const first = reconcileThrottles([{ topic: "t", partition: 1 }], [], seen, new Map(), FRESH, needs);
  expect([first.unthrottle, first.throttle]).toMatchObject([[{ value: "0:7" }], [{ value: "1:7" }]]);

  const results = { ...NO_RESULTS, unthrottled: first.unthrottle };
  const second = reconcileThrottles([], [], { ...seen, results }, first.memory, FRESH, needs);
  expect(second).toMatchObject({ settled: [], unthrottle: [{ operation: "delete" }] });
});

test("a list that we have just deleted is appended to first, since subtracting would leave an empty one", () => {
  const seen = {
    undo: [{ ...LIST, before: null, ours: ["0:7"] }],
    configs: new Map([[configName(LIST), new Map([[1, "0:7"]])]]),
    reassignments: new Map(),
    deletedTopics: new Set(),
    results: { ...NO_RESULTS, unthrottled: [{ ...LIST, operation: "delete" }] },
  };
  const needs = () => [{ ...LIST, broker: 7, entry: "1:7" }];
  expect(reconcileThrottles([{ topic: "t", partition: 1 }], [], seen, new Map(), FRESH, needs)).toMatchObject({
    unthrottle: [],
    throttle: [{ value: "1:7" }],
  });
});
