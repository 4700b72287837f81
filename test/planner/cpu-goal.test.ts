import { expect, test } from "vitest";
import { formatSnapshot } from "../../src/formats/snapshots/export.ts";
import { readSnapshot } from "../../src/formats/snapshots/file.ts";
import { withPartitionCpu } from "../../src/model/cluster/cpu.ts";
import { sum } from "../../src/model/collections.ts";
import { propose } from "../../src/operations/lifecycle/propose.ts";
import { range, seededRandom } from "../support/random.ts";
import { afterMoves } from "../support/random-clusters.ts";
import { scratchFile } from "../support/scratch.ts";
import { removing, snapshotOf } from "../support/snapshots.ts";

/** Six brokers with traffic that is about even, whatever their CPU. */
function cluster(usedCores: (number | undefined)[], seed = 1, cores = []) {
  const random = seededRandom(seed);
  const brokers = usedCores.map((cpuUsedCores, at) => ({ id: at + 1, cpuUsedCores, cpuCores: cores[at] }));
  const partitions = range(240).map(() => ({
    replicas: random.shuffled(range(6, 1)).slice(0, 3),
    bytesInPerSec: random.int(1e5, 1e6),
    bytesOutPerSec: random.int(0, 3e6),
  }));
  return withPartitionCpu(snapshotOf(brokers, partitions));
}

function level(snapshot, goals = ["cpu"]) {
  const { summary } = propose({ snapshot, warnings: [] }, { planning: removing([], { rebalance: {}, goals }) });
  return { ...summary, cpu: summary.balance.levels.find(({ goal }) => goal === "cpu")?.brokers };
}

const coresOn = ({ partitions }, id: number) =>
  sum(partitions, ({ replicas, leaderCpuCores, followerCpuCores }) =>
    replicas[0] === id ? leaderCpuCores : replicas.includes(id) ? followerCpuCores : 0,
  );

test.each(range(10))("the goal starts from the measured CPU, and leaders alone level it (seed %i)", (seed) => {
  const random = seededRandom(seed);
  const used = range(6).map((at) => (at === seed % 6 ? 5 : 2 + random.next()));
  const snapshot = cluster(used, seed);
  const plan = level(snapshot);
  const after = afterMoves(snapshot, plan.moves);
  const mean = sum(used, (cores) => cores) / 6;
  expect(plan.replicasMoved).toBe(0);
  for (const [at, { id, before, after: planned }] of plan.cpu.entries()) {
    expect(before.load).toBeCloseTo(used[at], 6);
    expect(planned.load).toBeCloseTo(coresOn(after, id), 6);
    expect(Math.abs(planned.load / mean - 1)).toBeLessThanOrEqual(0.1 + 1e-6);
  }
  expect(level(after).moves).toEqual([]);
});

test("shares follow the brokers' cores", () => {
  const { cpu } = level(cluster([2, 2, 2, 2, 2, 2], 1, [4, 4, 4, 4, 4, 5]));
  expect(cpu[5].share / cpu[0].share).toBeCloseTo(1.25, 6);
  expect(cpu.filter(({ after }) => !after.inBand)).toEqual([]);
});

test("one broker that was not measured leaves the goal without data, and never counts as idle", () => {
  const plan = level(cluster([5, 2, 2, 2, 2, undefined]));
  expect(plan).toMatchObject({ cpu: undefined, moves: [], balance: { goalsWithoutData: ["cpu"] } });
});

test("an export keeps the CPU, and a file that gives only the brokers' has it shared out", async () => {
  const snapshot = cluster([5, 2, 2, 2, 2, 3], 1, [8, 8, 8, 8, 8, 8]);
  const exported = formatSnapshot(snapshot);
  for (const text of [exported, exported.replace(/,"(leader|follower)_cpu_cores":[^,}]+/g, "")]) {
    const read = await readSnapshot(scratchFile("snapshot.json", text), {}, () => undefined);
    expect(read.brokers[0]).toMatchObject({ cpuCores: 8, cpuUsedCores: 5 });
    expect(coresOn(read, 1)).toBeCloseTo(5, 3);
  }
});
