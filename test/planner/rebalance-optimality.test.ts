import { expect, test } from "vitest";
import { proposeHere } from "../../src/operations/lifecycle/propose.ts";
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

test("with gigabytes at stake, the solver brings the plan within 1% of the optimum, repeatably and with a true bound", async () => {
  const GIB = 1024 ** 3;
  const gains = [];
  for (const seed of range(6)) {
    const small = smallCluster(seed, 24);
    const problem = { costOf: (p) => p.sizeBytes, bands: [COUNT_BAND, tenPercentBand((p) => p.sizeBytes)] };
    const exact = GIB * leastCost(small, { ...problem, integral: true, gap: 0.003 });
    // A plan adds at most one move for every ten partitions.
    const mostMoves = summaryOf(small, ["replicas"]).replicasMoved + 2;
    const limited = GIB * (leastCost(small, { ...problem, integral: true, gap: 0.003, mostMoves }) ?? Infinity);
    const snapshot = { ...small, partitions: small.partitions.map((p) => ({ ...p, sizeBytes: GIB * p.sizeBytes })) };
    const planning = removing([], { rebalance: {}, goals: ["replicas", "disk"] });
    const plan = async () => (await proposeHere({ snapshot, warnings: [] }, { planning })).summary;
    const summary = await plan();
    expect(outside(summary), `seed ${seed}`).toEqual([]);
    expect(summary.leastBytes, `seed ${seed}`).toBeLessThanOrEqual(Math.ceil(exact));
    expect(summary.leastBytes / exact, `seed ${seed}`).toBeGreaterThan(0.95);
    expect(summary.bytesToCopy / limited, `seed ${seed}`).toBeLessThan(1.01);
    if (summary.bytesToCopy >= summaryOf(snapshot, planning.goals).bytesToCopy) continue;
    gains.push(seed);
    expect((await plan()).moves).toEqual(summary.moves);
  }
  expect(gains).not.toEqual([]);
});
