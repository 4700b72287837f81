import { describe, expect, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/model/config/settings.ts";
import { planFactorChange } from "../../src/plan/factor.ts";
import { range, seededRandom } from "../support/random.ts";
import { afterMoves, countOf, obeysRackRule, randomCluster } from "../support/random-clusters.ts";
import { refusalsOf, removing, snapshotOf } from "../support/snapshots.ts";

const SIX = "1:a 2:b 3:c 4:a 5:b 6:c";
const KNOWN = { minIsrs: new Map([["orders", 1]]) };
const change = (snapshot, factor: number, { listed, ...options } = {}) =>
  planFactorChange(
    snapshot,
    {
      topics: new Set(snapshot.partitions.map(({ topic }) => topic).filter((name) => name !== "other")),
      factor,
      listed,
    },
    removing([], options),
  );
const lists = (...args: Parameters<typeof change>) => change(...args).plan.moves.map(({ replicas }) => replicas);
const warned = (...args: Parameters<typeof change>) => change(...args).warnings.map(({ code }) => code);
const refused = (...args: Parameters<typeof change>) => refusalsOf(() => change(...args)).map(({ code }) => code);
const marked = (marks: object) => range(6, 1).map((id) => ({ id, rack: "abc"[(id - 1) % 3], ...marks[id] }));

describe("lowering keeps", () => {
  test.each([
    ["replicas in sync, over racks", {}, { replicas: [1, 2, 4], isr: [1, 4] }, 2, [1, 4]],
    ["a lagging replica, over a dead one", { 2: { live: false } }, { replicas: [1, 2, 4], isr: [1] }, 2, [1, 4]],
    ["both racks", {}, { replicas: [1, 4, 2] }, 2, [1, 2]],
    ["the preferred and the present leader", {}, { replicas: [1, 2, 3], leader: 3 }, 2, [1, 3]],
    [
      "the present leader first, where the preferred one lags",
      {},
      { replicas: [1, 2, 3], leader: 3, isr: [2, 3] },
      2,
      [3, 2],
    ],
    ["an open broker, over an excluded one", { 2: { excluded: true } }, { replicas: [1, 2, 3] }, 2, [1, 3]],
    [
      "an excluded broker, over a cordoned one",
      { 2: { cordoned: true }, 3: { excluded: true } },
      { replicas: [1, 2, 3] },
      2,
      [1, 3],
    ],
    ["a leader that is not demoted", { 1: { demoted: true } }, { replicas: [1, 2] }, 1, [2]],
  ])("%s", (_, marks, partition, factor, kept) => {
    expect(lists(snapshotOf(marked(marks), [partition], KNOWN), factor)).toEqual([kept]);
  });
});

test("raising passes over closed brokers, and a demoted one does not come to lead", () => {
  const brokers = marked({ 1: { demoted: true }, 2: { excluded: true }, 3: { cordoned: true } });
  const [replicas] = lists(snapshotOf(brokers, [{ replicas: [1] }]), 3);
  expect([replicas.slice(0, 2).sort(), replicas[2]]).toEqual([[5, 6], 1]);
});

test("mixed factors all end at the one asked for, and those at it already stay", () => {
  const snapshot = snapshotOf("1:a 2:b 3:c", [{ replicas: [1] }, { replicas: [2, 3] }, { replicas: [3, 1, 2] }], KNOWN);
  expect(change(snapshot, 2).plan.moves.map(({ partition, replicas }) => [partition, replicas.length])).toEqual([
    [0, 2],
    [2, 2],
  ]);
});

test("--broker-list limits where new replicas go, and moves none", () => {
  const snapshot = snapshotOf(SIX, [{ replicas: [1] }]);
  expect(lists(snapshot, 2, { listed: [5, 9] })).toEqual([[1, 5]]);
  expect(warned(snapshot, 2, { listed: [5, 9] })).toEqual(["BROKERS_DROPPED", "UNLISTED_BROKERS"]);
  expect(refused(snapshot, 3, { listed: [1, 5] })).toEqual(["REPLICATION_FACTOR"]);
});

test("min.insync.replicas refuses a lowering, and only warns of a raise that falls short", () => {
  const withMinIsr = (replicas: number[], minIsr?: number) =>
    snapshotOf(SIX, [{ replicas }], { minIsrs: minIsr && new Map([["orders", minIsr]]) });
  expect(refusalsOf(() => change(withMinIsr([1, 2, 3], 2), 1))).toMatchObject([
    { code: "BELOW_MIN_ISR", details: ["orders: min.insync.replicas=2"] },
  ]);
  expect(warned(withMinIsr([1, 2, 3], 2), 2)).toEqual(["NO_SPARE_REPLICA"]);
  expect(warned(withMinIsr([1, 2, 3], 1), 2)).toEqual([]);
  expect(warned(withMinIsr([1, 2, 3]), 2)).toEqual(["MIN_ISR_UNKNOWN"]);
  expect(warned(withMinIsr([1], 3), 2)).toEqual(["NO_SPARE_REPLICA"]);
});

test("other topics take up room, by bytes and by count", () => {
  const brokers = [1, 2, 3].map((id) => ({ id, diskBytes: 1000 }));
  const partitions = [
    { replicas: [1], sizeBytes: 300 },
    { topic: "other", replicas: [2], sizeBytes: 700 },
  ];
  expect(lists(snapshotOf(brokers, partitions), 2)).toEqual([[1, 3]]);
  expect(refused(snapshotOf(brokers, partitions), 3)).toEqual(["NO_DISK_ROOM"]);
  const settings = { ...DEFAULT_SETTINGS, maxReplicasPerBroker: 1 };
  expect(refused(snapshotOf("1 2 3", partitions), 3, { settings })).toEqual(["TOO_MANY_REPLICAS"]);
});

test.each([
  ["more replicas than brokers", SIX, { replicas: [1] }, 7, "REPLICATION_FACTOR"],
  ["racks on only some brokers", "1:a 2 3", { replicas: [1] }, 2, "PARTIAL_RACKS"],
  ["a move under way", SIX, { replicas: [1, 2], adding: [2], removing: [3] }, 1, "MOVES_UNDER_WAY"],
  [
    "a replica that stays on a cordoned broker",
    marked({ 1: { cordoned: true } }),
    { replicas: [1] },
    2,
    "CORDONED_REPLICA",
  ],
])("%s is refused", (_, brokers, partition, factor, code) => {
  expect(refused(snapshotOf(brokers, [partition]), factor)).toEqual([code]);
});

test("what keeps its factor, and a dead replica that is kept, are named", () => {
  const snapshot = snapshotOf(
    marked({ 3: { live: false } }),
    [
      { replicas: [1, 3] },
      { replicas: [3] },
      { topic: "_ballast_state", replicas: [1] },
      { topic: "bound", replicas: [1] },
    ],
    { rackBoundTopics: ["bound"] },
  );
  expect(lists(snapshot, 3)).toEqual([[1, 3, 2]]);
  expect(warned(snapshot, 3)).toEqual(["OFFLINE_PARTITIONS", "TOPICS_LEFT_ALONE", "KEEPS_DEAD_REPLICAS"]);
});

test.each([
  [1, 3],
  [2, 3],
  [3, 2],
  [4, 3],
])("from %i replicas to %i, every broker ends with as many as the others", (before, after) => {
  const partitions = range(60).map((p) => ({ replicas: range(before, p).map((at) => 1 + (at % 6)), sizeBytes: 100 }));
  const held = lists(snapshotOf(SIX, partitions), after).flat();
  expect(range(6, 1).map((id) => countOf(held, (holder) => holder === id))).toEqual(Array(6).fill(10 * after));
});

test("on 400 random clusters, a plan only adds or only drops, and keeps every rule", () => {
  let planned = 0;
  for (const seed of range(400)) {
    const { random, snapshot: healthy } = randomCluster(seed);
    const partitions = healthy.partitions.map((p) => ({
      ...p,
      isr: p.isr.filter((id) => id === p.leader || random.chance(0.8)),
    }));
    const [snapshot, factor] = [{ ...healthy, partitions }, random.int(1, 4)];
    const refusals = refused(snapshot, factor);
    expect(["NO_DISK_ROOM", "REPLICATION_FACTOR"], `seed ${seed}`).toEqual(expect.arrayContaining(refusals));
    if (refusals.length > 0) continue;
    planned++;

    const { moves } = change(snapshot, factor).plan;
    const broker = (id: number) => snapshot.brokers.find((one) => one.id === id);
    const racksOf = (ids: number[]) => new Set(ids.map((id) => broker(id).rack)).size;
    for (const { partition, from, replicas } of moves) {
      const { isr, leader } = partitions[partition];
      const inSync = replicas.filter((id) => isr.includes(id));
      const added = replicas.filter((id) => !from.includes(id));
      const facts = {
        distinct: new Set(replicas).size,
        added: added.length,
        addsToOpenBrokers: added.every((id) => broker(id).live && !broker(id).excluded),
        obeysRacks: obeysRackRule({ snapshot, leaving: [] }, from, replicas),
        inSync: inSync.length,
        live: countOf(replicas, (id) => from.includes(id) && broker(id).live),
        inSyncRacks: racksOf(inSync),
        keepsLeader: replicas.includes(leader) && (!isr.includes(from[0]) || replicas[0] === from[0]),
      };
      expect(facts, `seed ${seed}, partition ${partition}`).toEqual({
        distinct: factor,
        added: Math.max(0, factor - from.length),
        addsToOpenBrokers: true,
        obeysRacks: true,
        inSync: Math.min(factor, isr.length),
        live: Math.min(
          factor,
          countOf(from, (id) => broker(id).live),
        ),
        inSyncRacks: Math.min(factor, racksOf(isr)),
        keepsLeader: true,
      });
    }
    const after = afterMoves(snapshot, moves);
    expect(after.partitions.filter((p) => p.leader !== null && p.replicas.length !== factor)).toEqual([]);
    for (const id of new Set(moves.flatMap(({ from, replicas }) => replicas.filter((one) => !from.includes(one))))) {
      const bytes = after.partitions.reduce((sum, p) => sum + (p.replicas.includes(id) ? p.sizeBytes : 0), 0);
      expect(bytes, `seed ${seed}`).toBeLessThanOrEqual(DEFAULT_SETTINGS.maxDiskLoad * broker(id).diskBytes);
    }
    const { shuffled } = seededRandom(seed);
    const reordered = { ...snapshot, brokers: shuffled(snapshot.brokers), partitions: shuffled(partitions) };
    expect(change(reordered, factor).plan.moves, `seed ${seed}`).toEqual(moves);
  }
  expect(planned).toBeGreaterThan(300);
}, 120_000);
