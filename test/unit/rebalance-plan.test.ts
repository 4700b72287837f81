import { describe, expect, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/model/config/settings.ts";
import { propose } from "../../src/operations/lifecycle/propose.ts";
import { reportBalance } from "../../src/operations/read/balance-report.ts";
import { range } from "../support/random.ts";
import { afterMoves, countOf } from "../support/random-clusters.ts";
import { makeSnapshotFile, partitionsOf } from "../support/scenarios.ts";
import { refusalsOf, removing, snapshotOf } from "../support/snapshots.ts";

function cluster(shape = {}) {
  const file = makeSnapshotFile({ brokers: 9, racks: 3, partitions: 600, fresh: 3, skew: 0.7, ...shape });
  return snapshotOf(
    file.brokers.map(({ id, rack, disk_bytes }) => ({ id, rack, diskBytes: disk_bytes })),
    partitionsOf(file),
  );
}

function rebalance(snapshot, options = {}, leaving = []) {
  const { summary, warnings } = propose(
    { snapshot, warnings: [] },
    { planning: removing(leaving, { rebalance: {}, ...options }) },
  );
  const outside = Object.fromEntries(
    summary.balance.levels.map(({ goal, brokers }) => [goal, countOf(brokers, ({ after }) => !after.inBand)]),
  );
  return { ...summary, warnings, outside, after: afterMoves(snapshot, summary.moves) };
}

const ALL_IN_BAND = { replicas: 0, leaders: 0, disk: 0, "network-in": 0, "network-out": 0 };
const heldBy = ({ partitions }, id) => partitions.filter(({ replicas }) => replicas.includes(id));
const bytesOf = (partitions) => partitions.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
const received = ({ moves }) =>
  [...new Set(moves.flatMap(({ from, replicas }) => replicas.filter((id) => !from.includes(id))))].sort();

test("new brokers are filled to the edge of their band, and nothing else is copied", () => {
  const snapshot = cluster();
  const plan = rebalance(snapshot);
  expect(plan).toMatchObject({ outside: ALL_IN_BAND, warnings: [] });
  const shareBytes = bytesOf(range(9, 1).flatMap((id) => heldBy(snapshot, id))) / 9;
  expect(plan.leastBytes / (3 * 0.9 * shareBytes)).toBeCloseTo(1, 2);
  expect(plan.bytesToCopy / plan.leastBytes).toBeLessThan(1.01);
  expect(rebalance(plan.after).moves).toEqual([]);
});

test("racks are repaired, and a broker drained in the same plan", () => {
  const plan = rebalance(cluster({ fresh: 0, rackBlind: true }), {}, [4]);
  expect(plan.outside).toEqual(ALL_IN_BAND);
  expect(heldBy(plan.after, 4)).toEqual([]);
  expect(
    plan.after.partitions.filter(({ replicas }) => new Set(replicas.map((id) => id % 3)).size < replicas.length),
  ).toEqual([]);
});

test("--goals leaders copies nothing, not even to repair a rack", () => {
  const snapshot = snapshotOf(
    "1:a 2:a 3:b 4:c",
    range(8).map((index) => ({ replicas: [1, 2, 3 + (index % 2)] })),
  );
  const plan = rebalance(snapshot, { goals: ["leaders"] });
  expect(plan).toMatchObject({
    replicasMoved: 0,
    leadersChanged: 6,
    outside: { leaders: 0 },
    warnings: [{ code: "RACKS_UNREPAIRED" }],
  });
});

test("sole replicas are moved where leaders cannot be levelled otherwise", () => {
  const partitions = [...range(4).map(() => ({ replicas: [1] })), ...range(4).map(() => ({ replicas: [2, 3] }))];
  expect(rebalance(snapshotOf("1 2 3", partitions)).outside).toEqual({ replicas: 0, leaders: 0 });
});

test("goals without data are left out, and named", () => {
  expect(rebalance(snapshotOf("1 2", [{ replicas: [1], sizeBytes: 0 }])).balance.goalsWithoutData).toEqual([
    "disk",
    "network-in",
    "network-out",
  ]);
});

test("the goal topics levels each topic's replicas and leaders", () => {
  const partitions = ["a", "b", "c"].flatMap((topic, index) =>
    range(6).map(() => ({ topic, replicas: [index + 1, ((index + 1) % 3) + 1] })),
  );
  const snapshot = snapshotOf("1 2 3", partitions);
  expect(rebalance(snapshot).moves).toEqual([]);
  const { after, replicasMoved } = rebalance(snapshot, { goals: ["replicas", "leaders", "topics"] });
  const counts = (pick) =>
    ["a", "b", "c"].flatMap((topic) =>
      [1, 2, 3].map((id) => countOf(after.partitions, (p) => p.topic === topic && pick(p).includes(id))),
    );
  expect([counts((p) => p.replicas), counts((p) => p.replicas.slice(0, 1)), replicasMoved]).toEqual([
    Array(9).fill(4),
    Array(9).fill(2),
    12,
  ]);
});

test("a disk past its limit is relieved, though it is inside the band", () => {
  const brokers = [
    { id: 1, diskBytes: 1000 },
    { id: 2, diskBytes: 1000 },
  ];
  const snapshot = snapshotOf(brokers, [
    ...range(88).map(() => ({ replicas: [1], sizeBytes: 10 })),
    ...range(76).map(() => ({ replicas: [2], sizeBytes: 10 })),
  ]);
  expect(bytesOf(heldBy(rebalance(snapshot, { goals: ["disk"] }).after, 1))).toBe(850);
});

test("among the plans with the fewest moves, a count goal takes one that copies little", () => {
  const snapshot = cluster();
  const [counts, all] = [rebalance(snapshot, { goals: ["replicas"] }), rebalance(snapshot)];
  expect(counts.outside).toEqual({ replicas: 0 });
  expect(counts.bytesToCopy).toBeLessThan(0.7 * all.bytesToCopy);
});

test("replicas on an excluded broker fill their rack's place, so the others' shares stay within reach", () => {
  const brokers = [
    { id: 1, rack: "a", excluded: true },
    { id: 2, rack: "a" },
    { id: 3, rack: "b" },
    { id: 4, rack: "b" },
  ];
  const snapshot = snapshotOf(
    brokers,
    range(8).map((index) => ({ replicas: [index < 6 ? 1 : 2, 3] })),
  );
  const plan = rebalance(snapshot, { goals: ["replicas"] });
  expect(plan.balance.levels[0].brokers.map(({ share }) => share)).toEqual([2, 4, 4]);
  expect(plan).toMatchObject({ outside: { replicas: 0 }, replicasMoved: 4 });
});

test("a report names rack violations, brokers past a limit and uneven topics, though every band is met", () => {
  const snapshot = snapshotOf(
    "1:a 2:a 3:b 4:b",
    [0, 1].flatMap(() => [
      { topic: "a", replicas: [1, 2] },
      { topic: "b", replicas: [3, 4] },
    ]),
  );
  const planning = removing([], {
    goals: ["replicas", "topics"],
    settings: { ...DEFAULT_SETTINGS, maxReplicasPerBroker: 1 },
  });
  const { isSound, warnings } = reportBalance({ snapshot, warnings: [] }, { planning });
  expect([isSound, ...warnings.map(({ code }) => code)]).toEqual([
    false,
    "RACKS_UNREPAIRED",
    "BROKERS_FULL",
    "TOPICS_UNEVEN",
  ]);
});

describe("limits", () => {
  test.each([0, 1e6])(
    "crowded brokers fill one to its limit, and stay at their share, at %d bytes each",
    (sizeBytes) => {
      const partitions = range(3000).map((index) => ({
        topic: `topic-${Math.floor(index / 50)}`,
        partition: index % 50,
        replicas: range(3).map((at) => ((index + at) % 3) + 1),
        sizeBytes,
      }));
      const settings = { ...DEFAULT_SETTINGS, maxReplicasPerBroker: 2100 };
      const plan = rebalance(snapshotOf("1:a 2:a 3:a 4:a", partitions), { settings });
      expect(plan.replicasMoved).toBe(2100);
      const counts = range(3, 1).map((id) => heldBy(plan.after, id).length);
      expect(Math.min(...counts)).toBeGreaterThanOrEqual(2250);
    },
  );

  test("--fill moves data only onto its brokers, which must be live", () => {
    const snapshot = cluster();
    const plan = rebalance(snapshot, { fill: [7, 8] });
    expect(received(plan)).toEqual([7, 8]);
    expect(heldBy(plan.after, 7).length).toBeGreaterThan(150);
    expect(JSON.stringify(plan.warnings)).toContain("--fill lets data move only onto brokers 7 and 8");
    const dead = { ...snapshot, brokers: snapshot.brokers.map((broker) => ({ ...broker, live: broker.id !== 8 })) };
    expect(refusalsOf(() => rebalance(dead, { fill: [7, 8, 99] }))).toMatchObject([
      { details: ["broker 8 is down", "broker 99 is not in the cluster"] },
    ]);
  });

  test("an excluded or cordoned broker stays empty, and is named with the way to lift that", () => {
    const snapshot = cluster();
    const marks = { 8: { excluded: true }, 9: { cordoned: true } };
    const plan = rebalance({
      ...snapshot,
      brokers: snapshot.brokers.map((broker) => ({ ...broker, ...marks[broker.id] })),
    });
    expect([heldBy(plan.after, 8), heldBy(plan.after, 9)]).toEqual([[], []]);
    expect(plan.warnings[0].details).toEqual([
      expect.stringContaining("--broker-id 8 --cancel"),
      expect.stringContaining("--entity-name 9 --delete-config cordoned.log.dirs"),
    ]);
  });

  test("excluded topics stay put, and are named where they keep a band out of reach", () => {
    const snapshot = snapshotOf("1 2", [
      ...range(8).map(() => ({ topic: "fixed", replicas: [1] })),
      { topic: "free", replicas: [1] },
    ]);
    const plan = rebalance(snapshot, { settings: { ...DEFAULT_SETTINGS, excludedTopicNames: ["fixed"] } });
    expect(plan.moves.map(({ topic }) => topic)).toEqual(["free"]);
    expect(plan.warnings[0].details).toEqual(["88% of this load may not move: fixed"]);
  });

  test("a budget is used up, on the moves that level most", () => {
    const snapshot = cluster();
    const whole = rebalance(snapshot);
    const third = rebalance(snapshot, { rebalance: { maxBytes: whole.bytesToCopy / 3 } });
    expect(third.bytesToCopy / whole.bytesToCopy).toBeCloseTo(0.33, 1);
    expect(third.warnings).toMatchObject([{ code: "BUDGET_SPENT" }]);
    const few = rebalance(snapshot, { rebalance: { maxMoves: 30 } });
    expect(few.replicasMoved).toBe(30);
    expect(few.bytesToCopy / 30).toBeGreaterThan((3 * whole.bytesToCopy) / whole.replicasMoved);
    expect(received(few)).toEqual([7, 8, 9]);
  });

  test("a budget that nothing fits says so, and does not ask for another run", () => {
    const snapshot = snapshotOf(
      "1 2",
      range(4).map(() => ({ topic: "t", replicas: [1], sizeBytes: 1e9 })),
    );
    const plan = rebalance(snapshot, { rebalance: { maxBytes: 1e8 } });
    expect(plan.moves).toEqual([]);
    expect(plan.warnings).toMatchObject([{ code: "BUDGET_SPENT", next: expect.stringContaining("Raise --max-bytes") }]);
  });
});

test.each([
  ["network-in", "bytesInPerSec"],
  ["disk", "sizeBytes"],
])(
  "one partition above a whole share of %s gives a modest plan, a named cause and an empty second plan",
  (goal, field) => {
    const level = rebalance(cluster({ brokers: 12, fresh: 0, partitions: 1200 })).after;
    const total = level.partitions.reduce((sum, partition) => sum + partition[field], 0);
    const hot = { ...level.partitions[0], [field]: total };
    const snapshot = {
      ...level,
      brokers: level.brokers.map((broker) => ({ ...broker, diskBytes: undefined })),
      partitions: [hot, ...level.partitions.slice(1)],
    };

    const plan = rebalance(snapshot);
    expect(plan.warnings).toContainEqual(
      expect.objectContaining({
        message: expect.stringContaining(`For ${goal}, `),
        details: [expect.stringContaining("topic-0-0 alone is")],
      }),
    );
    expect(plan.bytesToCopy / bytesOf(range(12, 1).flatMap((id) => heldBy(level, id)))).toBeLessThan(0.15);
    expect(plan.outside).toMatchObject({ replicas: 0, leaders: 0 });
    const { brokers } = plan.balance.levels.find((levels) => levels.goal === goal);
    expect(Math.max(...brokers.map(({ after }) => after.load))).toBeLessThan(
      Math.max(...brokers.map(({ before }) => before.load)),
    );
    expect(rebalance(plan.after).moves).toEqual([]);
  },
);
