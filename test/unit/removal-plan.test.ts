import { describe, expect, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/model/config/settings.ts";
import { PlanningContext } from "../../src/plan/context.ts";
import { fairShares, REPLICAS_GOAL } from "../../src/plan/goals/goals.ts";
import { planMoves } from "../../src/plan/planner.ts";
import { summarizePlan } from "../../src/plan/summary.ts";
import { range } from "../support/random.ts";
import { refusalsOf, removing, snapshotOf } from "../support/snapshots.ts";

const targets = (...args: Parameters<typeof planMoves>) => planMoves(...args).moves.map(({ replicas }) => replicas);
const sets = (...args: Parameters<typeof planMoves>) => targets(...args).map((replicas) => replicas.toSorted());
const codes = (...args: Parameters<typeof planMoves>) => refusalsOf(() => planMoves(...args)).map(({ code }) => code);
const warnings = (...args: Parameters<typeof planMoves>) => planMoves(...args).warnings.map(({ code }) => code);
const loadsAfter = (snapshot, options, field) =>
  summarizePlan(planMoves(snapshot, options), 1).brokers.map(({ after }) => after[field]);

describe("racks", () => {
  test("a replica goes to the rack that it leaves, though another broker is emptier", () => {
    const snapshot = snapshotOf("1:a 2:b 3:c 4:c 5:a", [{ replicas: [3, 1, 2] }, { replicas: [1, 2, 4] }]);
    expect(sets(snapshot, removing([3]))).toEqual([[1, 2, 4]]);
    expect(sets(snapshot, removing([3], { rackAware: false }))).toEqual([[1, 2, 5]]);
  });

  test("four replicas over two racks go two and two", () => {
    expect(sets(snapshotOf("1:a 2:a 3:a 4:b 5:b 6:b", [{ replicas: [1, 2, 4, 6] }]), removing([6]))).toEqual([
      [1, 2, 4, 5],
    ]);
  });

  test("emptying a rack needs --allow-fewer-racks, unless that rack is dead already", () => {
    const partitions = [{ replicas: [1, 2, 3] }];
    const snapshot = snapshotOf("1:a 2:b 3:c 4:a", partitions);
    expect(codes(snapshot, removing([3]))).toEqual(["FEWER_RACKS"]);
    expect(warnings(snapshot, removing([3], { allowFewerRacks: true }))).toEqual(["FEWER_RACKS"]);
    const dead = snapshotOf(
      snapshot.brokers.map((broker) => ({ ...broker, live: broker.id !== 3 })),
      partitions,
    );
    expect(sets(dead, removing([3]))).toEqual([[1, 2, 4]]);
  });

  test("only the live brokers that stay need racks", () => {
    expect(codes(snapshotOf("1:a 2 3:c", [{ replicas: [3] }]), removing([3]))).toEqual(["PARTIAL_RACKS"]);
    expect(codes(snapshotOf("1:a 2 3:c", [{ replicas: [3] }]), removing([3], { rackAware: false }))).toEqual([]);
    expect(codes(snapshotOf("1:a 2:b 3", [{ replicas: [3] }]), removing([3]))).toEqual([]);
  });

  test("a topic with placement constraints keeps its racks, or is refused", () => {
    const bound = { rackBoundTopics: ["orders"] };
    expect(sets(snapshotOf("1:a 2:a 3:a 4:b", [{ replicas: [1, 2] }], bound), removing([2]))).toEqual([[1, 3]]);
    expect(codes(snapshotOf("1:a 2:b 3:c", [{ replicas: [1, 2] }], bound), removing([2]))).toEqual([
      "PLACEMENT_CONSTRAINTS",
    ]);
  });

  test("a rack with fewer brokers has a larger fair share on each", () => {
    const snapshot = snapshotOf(
      "1:a 2:a 3:a 4:b 5:b 6:c",
      range(6).map(() => ({ replicas: [1, 4, 6] })),
    );
    const shares = fairShares(new PlanningContext(snapshot, removing([])), REPLICAS_GOAL, snapshot.partitions);
    expect(Object.fromEntries(shares)).toEqual({ 1: 2, 2: 2, 3: 2, 4: 3, 5: 3, 6: 6 });
  });
});

describe("evenness", () => {
  test("counts and bytes both come out level where that is possible", () => {
    const snapshot = snapshotOf(
      "1 2 3",
      [8, 7, 6, 5, 4, 4, 1, 1].map((sizeBytes) => ({ replicas: [3], sizeBytes })),
    );
    expect(loadsAfter(snapshot, removing([3]), "replicas")).toEqual([4, 4, 0]);
    expect(loadsAfter(snapshot, removing([3]), "bytes")).toEqual([18, 18, 0]);
  });

  test("a larger disk takes more", () => {
    const brokers = [{ id: 1, diskBytes: 1000 }, { id: 2, diskBytes: 3000 }, { id: 3 }];
    const snapshot = snapshotOf(
      brokers,
      range(8).map(() => ({ replicas: [3], sizeBytes: 10 })),
    );
    expect(loadsAfter(snapshot, removing([3], { goals: ["disk"] }), "bytes")).toEqual([20, 60, 0]);
  });

  test("write rates are levelled where sizes are alike", () => {
    const snapshot = snapshotOf(
      "1 2 3",
      [9, 1, 9, 1].map((bytesInPerSec) => ({ replicas: [3], sizeBytes: 5, bytesInPerSec })),
    );
    const [first, , third] = targets(snapshot, removing([3]));
    expect(first).not.toEqual(third);
  });

  test("lost leaderships are spread, and never given to a replica that is out of sync", () => {
    const spread = snapshotOf(
      "1:a 2:b 3:c 4:a",
      range(6).map(() => ({ replicas: [4, 2, 3] })),
    );
    expect(loadsAfter(spread, removing([4]), "leaders")).toEqual([2, 2, 2, 0]);
    const lagging = snapshotOf(
      "1:a 2:b 3:c 4:a",
      range(6).map(() => ({ replicas: [4, 2, 3], isr: [4, 2] })),
    );
    expect(loadsAfter(lagging, removing([4]), "leaders")).toEqual([3, 3, 0, 0]);
  });

  test("a preferred leader that stays is kept when leaders are level anyway", () => {
    const snapshot = snapshotOf("1:a 2:b 3:c 4:a", [
      { replicas: [2, 4, 3] },
      { replicas: [3, 2, 4] },
      { replicas: [1, 2, 3] },
    ]);
    expect(targets(snapshot, removing([4]))).toEqual([
      [2, 1, 3],
      [3, 2, 1],
    ]);
  });

  test("each topic is spread, other things being equal", () => {
    const snapshot = snapshotOf(
      "1 2 3",
      ["a", "b", "a", "b"].map((topic) => ({ topic, replicas: [3] })),
    );
    const [a0, a2, b1, b3] = targets(snapshot, removing([3])).flat();
    expect([a0 === a2, b1 === b3]).toEqual([false, false]);
  });
});

describe("room", () => {
  const disks = (...sizes: number[]) => [...sizes.map((diskBytes, index) => ({ id: index + 1, diskBytes })), { id: 9 }];
  const leavers = (...sizes: number[]) => sizes.map((sizeBytes) => ({ replicas: [9], sizeBytes }));
  const wholeDisk = { settings: { ...DEFAULT_SETTINGS, maxDiskLoad: 1 } };

  test("a disk is filled to disk.max.load and no further, counting other data and replicas on their way out", () => {
    expect(codes(snapshotOf(disks(100), leavers(85)), removing([9]))).toEqual([]);
    expect(codes(snapshotOf(disks(100), leavers(86)), removing([9]))).toEqual(["NO_DISK_ROOM"]);
    expect(
      codes(snapshotOf([{ id: 1, diskBytes: 100, otherBytes: 1 }, { id: 9 }], leavers(85)), removing([9])),
    ).toEqual(["NO_DISK_ROOM"]);
    const midMove = [...leavers(85), { replicas: [2], adding: [2], removing: [1], sizeBytes: 1 }];
    expect(codes(snapshotOf(disks(100, 10), midMove), removing([9]))).toEqual(["NO_DISK_ROOM"]);
  });

  test("a tight fit is found where the most even choices miss it", () => {
    expect(
      loadsAfter(snapshotOf(disks(60, 60), leavers(30, 30, 20, 20, 20)), removing([9], wholeDisk), "bytes"),
    ).toEqual([60, 60, 0]);
  });

  test("a full rack is refused and not passed over", () => {
    const brokers = [
      { id: 1, rack: "a", diskBytes: 10 },
      { id: 2, rack: "b" },
      { id: 3, rack: "b" },
      { id: 9, rack: "a" },
    ];
    expect(
      codes(snapshotOf(brokers, [{ replicas: [9, 2], sizeBytes: 50 }]), removing([9], { allowFewerRacks: true })),
    ).toEqual(["NO_DISK_ROOM"]);
  });

  test("disk.max.replicas holds", () => {
    const options = removing([9], { settings: { ...DEFAULT_SETTINGS, maxReplicasPerBroker: 2 } });
    expect(codes(snapshotOf("1 9", leavers(0, 0, 0)), options)).toEqual(["TOO_MANY_REPLICAS"]);
  });

  test("a broker with an offline log directory is passed over where another will do", () => {
    const snapshot = snapshotOf([{ id: 1, offlineLogDirs: ["/d"] }, { id: 2 }, { id: 9 }], leavers(0, 0));
    expect(targets(snapshot, removing([9]))).toEqual([[2], [2]]);
    expect(codes(snapshot, removing([9, 2]))).toEqual(["OFFLINE_LOG_DIR"]);
  });
});

describe("refusals and warnings", () => {
  test("every obstacle is named at once, with its topics", () => {
    const brokers = [{ id: 1 }, { id: 2 }, { id: 3, live: false }];
    const snapshot = snapshotOf(brokers, [
      { topic: "wide", replicas: [1, 2, 3] },
      { topic: "solo", replicas: [3] },
    ]);
    expect(refusalsOf(() => planMoves(snapshot, removing([3])))).toMatchObject([
      { code: "OFFLINE_PARTITIONS", details: ["solo: partition 1"] },
      { code: "REPLICATION_FACTOR", details: ["wide: replication factor 3"] },
    ]);
  });

  test("removing every broker is refused", () => {
    expect(codes(snapshotOf("1 2", []), removing([1, 2]))).toEqual(["NO_BROKERS_LEFT"]);
  });

  test("a kept replica on an unregistered broker is refused, since Kafka would", () => {
    const snapshot = snapshotOf(
      [{ id: 1 }, { id: 2, live: false, unregistered: true }, { id: 3 }],
      [{ replicas: [3, 2] }],
    );
    expect(codes(snapshot, removing([3]))).toEqual(["UNREGISTERED_REPLICA"]);
  });

  test("our own topics shrink, and cause no refusal", () => {
    const snapshot = snapshotOf("1:a 2:b 3:c", [{ topic: "_ballast_state", replicas: [3, 1, 2] }]);
    expect(sets(snapshot, removing([3]))).toEqual([[1, 2]]);
  });

  test("only the replication factors that cannot be met are warned of", () => {
    const factorSettings = { "default.replication.factor": 2, "offsets.topic.replication.factor": 3 };
    const [warning] = planMoves(snapshotOf("1 2 3", [], { factorSettings }), removing([3])).warnings;
    expect(warning.details).toEqual(["offsets.topic.replication.factor=3"]);
  });

  test("an excluded topic leaves all the same, and that is said", () => {
    const options = removing([2], { settings: { ...DEFAULT_SETTINGS, excludedTopicPrefixes: ["ord"] } });
    expect(warnings(snapshotOf("1 2", [{ replicas: [2] }]), options)).toEqual(["EXCLUDED_TOPICS_MOVE"]);
  });

  test("a partition in mid-move is planned from where it will settle", () => {
    const snapshot = snapshotOf("1 2 3 4", [
      { replicas: [4, 2], adding: [2], removing: [1] },
      { replicas: [1, 2], adding: [1], removing: [4] },
    ]);
    expect(planMoves(snapshot, removing([4]))).toMatchObject({
      moves: [{ partition: 0, from: [4, 2] }],
      warnings: expect.arrayContaining([expect.objectContaining({ code: "MOVES_UNDER_WAY" })]),
    });
  });
});

describe("a saved plan is held against today's cluster", () => {
  const brokers = [
    ...snapshotOf("1:a 2:b 3:c 4:a 5:b", []).brokers,
    { id: 6, rack: "a", live: false },
    { id: 7, rack: "a", diskBytes: 10 },
  ];
  const snapshot = snapshotOf(brokers, [{ replicas: [4, 2, 3], sizeBytes: 50 }], { clusterId: "here" });
  const refusal = (move, clusterId = "here") =>
    JSON.stringify(
      refusalsOf(() =>
        planMoves(snapshot, removing([4]), { clusterId, moves: [{ topic: "orders", partition: 0, ...move }] }),
      ),
    );

  test.each([
    [{ replicas: [1, 2] }, "replication factor would change"],
    [{ replicas: [1, 1, 3] }, "listed twice"],
    [{ replicas: [2, 4, 3] }, "broker 4 is leaving"],
    [{ replicas: [6, 2, 3] }, "broker 6 is down"],
    [{ replicas: [99, 2, 3] }, "broker 99 is down or unknown"],
    [{ replicas: [7, 2, 3] }, "no disk room"],
    [{ replicas: [5, 2, 3] }, "crowds rack b"],
    [{ replicas: [1, 2, 3], from: [4, 5, 3] }, "STALE_PLAN"],
    [{ replicas: [1, 2, 3], partition: 9 }, "orders-9 does not exist"],
  ])("%j: %s", (move, cause) => expect(refusal(move)).toContain(cause));

  test("another cluster's is refused, and a sound one is not", () => {
    expect(refusal({ replicas: [1, 2, 3] }, "there")).toContain("WRONG_CLUSTER");
    expect(refusal({ replicas: [1, 2, 3] })).toBe("[]");
  });
});
