import { expect, test } from "vitest";
import { planMoves } from "../../src/plan/planner.ts";
import { summarizePlan } from "../../src/plan/summary.ts";
import { COUNT_BAND, leastCost, tenPercentBand } from "../support/exact-solver.ts";
import { range, seededRandom } from "../support/random.ts";
import { removing, snapshotOf } from "../support/snapshots.ts";

/** Racks of one size, with the replicas placed blindly and the last broker or two empty. Each partition is its own topic. */
function smallCluster(seed: number, partitionCount: number) {
  const random = seededRandom(seed);
  const [racks, perRack] = random.pick([
    [1, 5],
    [2, 3],
    [3, 2],
    [3, 3],
  ]);
  const brokers = range(racks * perRack, 1).map((id) => ({ id, rack: `rack-${id % racks}` }));
  const hosts = range(brokers.length - random.int(1, 2), 1);
  const partitions = range(partitionCount).map((index) => ({
    topic: `topic-${index}`,
    replicas: random.shuffled(hosts).slice(0, random.int(2, 3)),
    sizeBytes: random.chance(0.1) ? 0 : Math.round(1000 * Math.exp(3 * random.next())),
  }));
  return snapshotOf(brokers, partitions);
}

const summaryOf = (snapshot, goals) => summarizePlan(planMoves(snapshot, removing([], { rebalance: {}, goals })), 1);
const outside = ({ balance }) => balance.levels.flatMap(({ brokers }) => brokers.filter(({ after }) => !after.inBand));

test("counts are levelled and racks repaired in exactly the fewest moves", () => {
  for (const seed of range(60)) {
    const snapshot = smallCluster(seed, 5 + seed);
    const summary = summaryOf(snapshot, ["replicas"]);
    expect(outside(summary), `seed ${seed}`).toEqual([]);
    expect(summary.replicasMoved, `seed ${seed}`).toBe(
      Math.round(leastCost(snapshot, { costOf: () => 1, bands: [COUNT_BAND], integral: true })),
    );
  }
});

test("the printed bound is below the exact optimum, and the plan is near it", () => {
  const ratios = range(12).map((seed) => {
    const snapshot = smallCluster(seed, 24);
    const problem = { costOf: (p) => p.sizeBytes, bands: [COUNT_BAND, tenPercentBand((p) => p.sizeBytes)] };
    const [relaxed, exact] = [false, true].map((integral) => leastCost(snapshot, { ...problem, integral, gap: 0.01 }));
    const summary = summaryOf(snapshot, ["replicas", "disk"]);
    expect(outside(summary), `seed ${seed}`).toEqual([]);
    expect(summary.leastBytes, `seed ${seed}`).toBeLessThanOrEqual(Math.ceil(relaxed + 1e-6));
    expect(summary.leastBytes / relaxed, `seed ${seed}`).toBeGreaterThan(0.95);
    expect(summary.bytesToCopy, `seed ${seed}`).toBeGreaterThanOrEqual(Math.floor(0.99 * exact));
    return summary.bytesToCopy / exact;
  });
  expect(Math.max(...ratios)).toBeLessThan(1.05);
});
