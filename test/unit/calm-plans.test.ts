import { describe, expect, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/model/config/settings.ts";
import { propose } from "../../src/operations/lifecycle/propose.ts";
import { reportBalance } from "../../src/operations/read/balance-report.ts";
import { generatePlan } from "../../src/plan/generate.ts";
import { goalVerdict } from "../../src/report/text/balance.ts";
import { range, seededRandom } from "../support/random.ts";
import { afterMoves, countOf } from "../support/random-clusters.ts";
import { makeSnapshotFile, partitionsOf } from "../support/scenarios.ts";
import { removing, snapshotOf } from "../support/snapshots.ts";

function cluster(seed: number, shape = {}) {
  const file = makeSnapshotFile({ brokers: 9, racks: 3, partitions: 400, fresh: 3, skew: 1, ...shape }, seed);
  return snapshotOf(
    file.brokers.map(({ id, rack }) => ({ id, rack })),
    partitionsOf(file),
  );
}

function rebalance(snapshot, options = {}) {
  const planning = removing([], { rebalance: { quick: true }, ...options });
  const { summary, warnings } = propose({ snapshot, warnings: [] }, { planning });
  return { ...summary, warnings, after: afterMoves(snapshot, summary.moves) };
}

const report = (snapshot, options = {}) =>
  reportBalance({ snapshot, warnings: [] }, { planning: removing([], options) });

function withNoise(snapshot, seed: number) {
  const random = seededRandom(seed);
  const off = (value: number, fraction: number) => Math.round(value * (1 + fraction * (2 * random.next() - 1)));
  const partitions = snapshot.partitions.map((one) => ({
    ...one,
    sizeBytes: off(one.sizeBytes, 0.02),
    bytesInPerSec: off(one.bytesInPerSec, 0.04),
    bytesOutPerSec: off(one.bytesOutPerSec, 0.04),
  }));
  return { ...snapshot, partitions };
}

/** Two brokers with ten partitions each, the first of them so many percent above its share of the bytes. */
const twoBrokers = (percent: number, brokers: string | object[] = "1 2") =>
  snapshotOf(
    brokers,
    range(20).map((at) => ({ replicas: [1 + (at % 2)], sizeBytes: 100 + (at % 2 ? -percent : percent) })),
  );

describe("the margin around a band", () => {
  test("noise after a rebalance moves nothing and fails no check, and a real shift does both", () => {
    for (const seed of range(4, 1)) {
      const noisy = withNoise(rebalance(cluster(seed)).after, seed);
      expect([rebalance(noisy).moves, report(noisy).isSound], `seed ${seed}`).toEqual([[], true]);
      const partitions = noisy.partitions.map((one) =>
        one.replicas.includes(1) ? { ...one, sizeBytes: 2 * one.sizeBytes } : one,
      );
      expect(rebalance({ ...noisy, partitions }).bytesToCopy).toBeGreaterThan(0);
      expect(report({ ...noisy, partitions }).isSound).toBe(false);
    }
  });

  test("it is a third of the tolerance, and a plan goes for the band itself", () => {
    expect(rebalance(twoBrokers(13))).toMatchObject({ moves: [], warnings: [] });
    const { report: near, isSound } = report(twoBrokers(13));
    expect([isSound, goalVerdict(near.levels[2], near)]).toEqual([
      true,
      "all brokers are within 10% of their share, or near enough",
    ]);
    expect(report(twoBrokers(14)).isSound).toBe(false);
    expect(rebalance(twoBrokers(14)).brokers[0].after.bytes).toBeLessThanOrEqual(1100);
  });

  test("disk.max.load has none", () => {
    const brokers = range(2, 1).map((id) => ({ id, diskBytes: 1120 / DEFAULT_SETTINGS.maxDiskLoad }));
    expect(rebalance(twoBrokers(13, brokers)).brokers[0].after.bytes).toBeLessThanOrEqual(1120);
  });

  test("uneven leaders are no reason to copy what is near its band", () => {
    const partitions = range(30).map((at) => ({
      replicas: [
        [1, 2],
        [1, 3],
        [2, 3],
      ][at % 3],
      sizeBytes: at % 3 === 2 ? 76 : 112,
    }));
    expect(rebalance(snapshotOf("1 2 3", partitions))).toMatchObject({ replicasMoved: 0, leadersChanged: 10 });
  });

  test.each([
    [13, false],
    [14, true],
  ])("a disk %d percent above its share of a broker is levelled: %s", (percent, moves) => {
    const partitions = twoBrokers(percent).partitions.map((one) => ({
      replicas: [1],
      sizeBytes: one.sizeBytes,
      dirs: new Map([[1, `/disk-${one.replicas[0]}`]]),
    }));
    const snapshot = snapshotOf([{ id: 1, logDirs: [{ path: "/disk-1" }, { path: "/disk-2" }] }], partitions);
    expect([rebalance(snapshot).moves.length > 0, report(snapshot).isSound]).toEqual([moves, !moves]);
  });
});

describe("partitions too heavy for any band", () => {
  test.each([0.3, 1, 50])(
    "one with %d times the others' traffic is named, and noise beside it moves nothing",
    (times) => {
      const plain = cluster(1, { partitions: 90, fresh: 0 });
      const total = plain.partitions.reduce((sum, { bytesInPerSec }) => sum + bytesInPerSec, 0);
      const [first, ...others] = plain.partitions;
      const { after } = rebalance({
        ...plain,
        partitions: [{ ...first, bytesInPerSec: 2 * times * total }, ...others],
      });
      const { report: level, isSound, warnings } = report(after);
      expect(isSound).toBe(true);
      expect(goalVerdict(level.levels[3], level)).toBe("as level as these partitions allow: topic-0-0");
      expect(warnings[0].details[0]).toContain("topic-0-0 alone is");
      for (const seed of range(3)) expect(rebalance(withNoise(after, seed)).bytesToCopy).toBe(0);
    },
  );

  /** Brokers 1 and 2 hold one such partition and 60 bytes besides, and the others 360 bytes, on disks of 1000. */
  const besideHeavy = (heavyBytes: number) =>
    snapshotOf(
      range(6, 1).map((id) => ({ id, diskBytes: 1000 })),
      [
        { replicas: [1, 2], sizeBytes: heavyBytes },
        ...range(54).map((at) => ({ replicas: at % 2 ? [1, 2] : [2, 1], sizeBytes: at < 5 ? 12 : 0 })),
        ...range(108).map((at) => ({ replicas: [3 + (at % 4), 3 + ((at + 1) % 4)], sizeBytes: at < 60 ? 12 : 0 })),
      ],
    );

  test.each([
    ["a rebalance", {}],
    ["disk relief", { goals: ["disk"], relieves: [1, 2] }],
  ])("one does not hide disk.max.load from %s", (_, options) => {
    const { brokers, after, bytesToCopy } = rebalance(besideHeavy(820), options);
    expect(brokers.filter((broker) => broker.after.bytes > 850)).toEqual([]);
    expect(bytesToCopy).toBe(6 * 12);
    expect([rebalance(after, options).moves, report(after, options).isSound]).toEqual([[], true]);
  });

  test("one that fits no disk is left by itself", () => {
    const { brokers, after } = rebalance(besideHeavy(900), { goals: ["disk"] });
    expect(brokers.slice(0, 2).map((broker) => broker.after.bytes)).toEqual([900, 900]);
    expect(rebalance(after, { goals: ["disk"] }).moves).toEqual([]);
  });

  test("no plan beside them fills a broker past disk.max.load", () => {
    for (const seed of range(12)) {
      const random = seededRandom(seed);
      const partitions = range(30).map((at) => ({
        replicas: random.shuffled(range(5, 1)).slice(0, 2),
        sizeBytes: at < 2 ? random.int(500, 840) : random.int(0, 40),
      }));
      const disks = range(7, 1).map((id) => ({ id, diskBytes: 1000 }));
      for (const { before, after } of rebalance(snapshotOf(disks, partitions)).brokers)
        expect(after.bytes, `seed ${seed}`).toBeLessThanOrEqual(Math.max(850, before.bytes));
    }
  });

  test.each([0, 1])("two on one broker fail the check and are parted, beside partitions of %d bytes", (sizeBytes) => {
    const partitions = range(24).map((at) => ({
      replicas: [1 + (at % 6)],
      sizeBytes: at === 0 || at === 6 ? 1000 : sizeBytes,
    }));
    const snapshot = snapshotOf("1 2 3 4 5 6", partitions);
    const { brokers, after } = rebalance(snapshot);
    expect([report(snapshot).isSound, report(after).isSound]).toEqual([false, true]);
    expect(Math.max(...brokers.map((broker) => broker.after.bytes))).toBeLessThan(1010);
  });
});

describe("each topic's leaders", () => {
  const led = ({ partitions }, topic: string, brokers: number) =>
    range(brokers, 1).map((id) => countOf(partitions, (one) => one.topic === topic && one.replicas[0] === id));
  const topicsOf = (leaderOf: (topic: number, partition: number) => number, size = 12) =>
    ["a", "b", "c"].flatMap((topic, index) =>
      range(size).map((at) => ({ topic, replicas: range(3, leaderOf(index, at)).map((id) => 1 + (id % 3)) })),
    );

  test.each([
    ["1:a 2:b 3:c 4:a 5:b 6:c", 12, 18],
    ["1:a 2:b 3:c 4:a 5:b 6:c 7:a 8:b 9:c", 18, 36],
  ])("stay spread when %s are filled, with no more changes of leader than that needs", (brokers, size, changes) => {
    const snapshot = snapshotOf(
      brokers,
      topicsOf((_, at) => at, size),
    );
    const ids = snapshot.brokers.map(({ id }) => id);
    const { moves } = generatePlan(snapshot, new Set("abc"), ids, removing([], { rebalance: {} })).plan;
    for (const topic of "abc")
      expect(led(afterMoves(snapshot, moves), topic, ids.length)).toEqual(ids.map(() => size / ids.length));
    expect(countOf(moves, ({ from, replicas }) => from[0] !== replicas[0])).toBe(changes);
  });

  test("as a goal, come before the leader counts that excluded topics set against them", () => {
    const snapshot = snapshotOf(
      "1 2 3",
      topicsOf((topic) => topic),
    );
    const options = { goals: ["leaders", "topics"], isExcluded: (topic) => topic !== "a" };
    expect(report(snapshot, options)).toMatchObject({ isSound: false, warnings: [{ code: "TOPICS_UNEVEN" }] });
    const { after, warnings } = rebalance(snapshot, options);
    expect(led(after, "a", 3)).toEqual([4, 4, 4]);
    expect(JSON.stringify(warnings)).toContain("the goals topics and leaders cannot both be met");
    expect(rebalance(after, options).moves).toEqual([]);
  });
});
