import { expect, test } from "vitest";
import { sum, Tally } from "../../src/model/collections.ts";
import { bytesCopiedBy } from "../../src/model/operation/plan.ts";
import { loadSolver } from "../../src/operations/lifecycle/solver.ts";
import { surplusOf, volumesByBroker } from "../../src/plan/log-dirs/volumes.ts";
import { planMoves } from "../../src/plan/planner.ts";
import { range } from "../support/random.ts";
import { afterMoves, countOf } from "../support/random-clusters.ts";
import { makeSnapshotFile, partitionsOf } from "../support/scenarios.ts";
import { removing, snapshotOf } from "../support/snapshots.ts";

const WHALE_BYTES = 500 * 1024 ** 3;

function cluster(shape, seed = 1) {
  const file = makeSnapshotFile({ brokers: 30, racks: 3, partitions: 4000, fresh: 3, ...shape }, seed);
  return snapshotOf(
    file.brokers.map(({ id, rack }) => ({ id, rack })),
    partitionsOf(file),
  );
}

function plan(snapshot, options = {}) {
  const { moves, leastBytes } = planMoves(snapshot, removing([], { rebalance: {}, ...options }));
  return { moves, leastBytes, bytes: sum(moves, bytesCopiedBy) };
}

test("huge partitions are copied only where two share a broker, and the bound proves it", () => {
  for (const seed of [1, 2]) {
    const snapshot = cluster({ whales: 8 }, seed);
    const holders = snapshot.partitions.flatMap(({ sizeBytes, replicas }) =>
      sizeBytes === WHALE_BYTES ? replicas : [],
    );
    const { bytes, leastBytes } = plan(snapshot);
    expect(Math.floor(bytes / WHALE_BYTES), `seed ${seed}`).toBe(holders.length - new Set(holders).size);
    expect(bytes / leastBytes, `seed ${seed}`).toBeLessThan(1.05);
  }
});

test("where the counts take nearly every replica that may move, the bound counts them", () => {
  const { bytes, leastBytes } = plan(cluster({}), { isExcluded: (topic) => !/0$/.test(topic) || topic === "topic-0" });
  expect(bytes / leastBytes).toBeLessThan(1.1);
});

test("spreading the leaders of a large cluster takes few more changes than the crowded ones", () => {
  const snapshot = cluster({});
  const { moves } = plan(snapshot);
  const changed = new Set(moves.map(({ topic }) => topic));
  const crowded = ({ partitions }) => {
    const [sizes, led] = [new Tally<string>(), new Tally<string>()];
    for (const { topic } of partitions) sizes.add(topic);
    return countOf(partitions, ({ topic, replicas: [leader] }) => {
      led.add(`${topic} ${leader}`);
      return changed.has(topic) && led.of(`${topic} ${leader}`) > Math.ceil(sizes.of(topic) / 30);
    });
  };
  expect(crowded(afterMoves(snapshot, moves))).toBeLessThan(0.05 * crowded(snapshot));
  // The three new brokers need 400 leaders besides.
  expect(countOf(moves, ({ from, replicas }) => from[0] !== replicas[0])).toBeLessThan(1.5 * crowded(snapshot));
});

test("the first replicas to leave a broker are what its fullest disk has above its band", () => {
  const partitions = range(40).map((at) => ({
    replicas: [1],
    sizeBytes: 10,
    dirs: new Map([[1, at < 30 ? "/full" : "/other"]]),
  }));
  const snapshot = snapshotOf([{ id: 1, logDirs: [{ path: "/full" }, { path: "/other" }] }], partitions);
  const options = removing([], { tolerancePercent: 12.5 });
  const surplus = surplusOf(volumesByBroker(snapshot, options).get(1), options);
  expect([...surplus].map(({ dirs }) => dirs.get(1))).toEqual(range(8).map(() => "/full"));
});

test("a solver that fails leaves the plan as the search made it, and one that works proves more", async () => {
  const snapshot = cluster({ brokers: 9, partitions: 100, fresh: 0, skew: 1.5 });
  const goals = ["replicas", "disk"];
  const failed = plan(snapshot, { goals, rebalance: { solver: () => undefined, quick: true } });
  expect(failed).toEqual(plan(snapshot, { goals, rebalance: { quick: true } }));
  const solved = plan(snapshot, { goals, rebalance: { solver: await loadSolver(), quick: true } });
  expect(solved.bytes).toBeLessThanOrEqual(failed.bytes);
  expect(solved.leastBytes).toBeGreaterThan(failed.leastBytes);
});
