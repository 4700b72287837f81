import { groupBy, sum } from "../model/collections.ts";
import type { BrokerId } from "../model/partition.ts";
import type { GoalName } from "../model/plan.ts";
import type { Broker, Partition } from "../model/snapshot.ts";
import type { Site } from "./site.ts";

export interface Goal {
  readonly name: GoalName;
  /** Whether every replica carries the load, or the preferred leader alone. */
  readonly carrier: "replica" | "leader";
  /** A count is level within one, anything else within the tolerance. */
  readonly counted: boolean;
  loadOf(partition: Partition): number;
}

export const REPLICAS_GOAL: Goal = { name: "replicas", carrier: "replica", counted: true, loadOf: () => 1 };
export const LEADERS_GOAL: Goal = { name: "leaders", carrier: "leader", counted: true, loadOf: () => 1 };

const GOALS: readonly Goal[] = [
  REPLICAS_GOAL,
  LEADERS_GOAL,
  { name: "disk", carrier: "replica", counted: false, loadOf: ({ sizeBytes = 0 }) => sizeBytes },
  { name: "network-in", carrier: "replica", counted: false, loadOf: ({ bytesInPerSec = 0 }) => bytesInPerSec },
  {
    name: "network-out",
    carrier: "leader",
    counted: false,
    loadOf: ({ bytesInPerSec = 0, bytesOutPerSec = 0, replicas }) =>
      bytesOutPerSec + bytesInPerSec * (replicas.length - 1),
  },
];

/** The goals that were asked for and have data. */
export function activeGoals({ snapshot, options }: Site): Goal[] {
  return GOALS.filter(
    (goal) => options.goals.includes(goal.name) && snapshot.partitions.some((p) => goal.loadOf(p) > 0),
  );
}

/**
 * Each destination's load in the most even layout that the rack rule allows.
 *
 * Hand the racks, largest first, the most that the rule lets each further rack hold. Where that loads a rack's
 * brokers more than those of the smaller rack after it, the two can even out, so pool them. What remains unpooled is
 * a rack too large to be filled, followed by smaller ones whose brokers must carry more.
 */
export function fairShares(site: Site, goal: Goal, partitions: readonly Partition[]): Map<BrokerId, number> {
  const bySize = goal.name === "disk" && site.destinations.every(({ diskBytes }) => diskBytes !== undefined);
  const weightOf = (broker: Broker): number => (bySize ? (broker.diskBytes ?? 1) : 1);
  const racks = goal.carrier === "leader" ? [site.destinations] : [...site.destinationsByRack.values()];
  const loadByFactor = [
    ...groupBy(partitions, ({ replicas }) => (goal.carrier === "leader" ? 1 : replicas.length)),
  ].map(([factor, members]) => ({ factor, load: sum(members, goal.loadOf) }));

  const pools: { brokers: readonly Broker[]; load: number; weight: number }[] = [];
  for (const [rank, brokers] of racks.toSorted((a, b) => sum(b, weightOf) - sum(a, weightOf)).entries()) {
    const mostReplicas = (factor: number): number =>
      Math.floor(factor / racks.length) + Number(rank < factor % racks.length);
    const load = sum(loadByFactor, (group) => group.load * mostReplicas(group.factor));
    let pool = { brokers, load, weight: sum(brokers, weightOf) };
    for (let last = pools.at(-1); last && last.load / last.weight >= pool.load / pool.weight; last = pools.at(-1)) {
      pools.pop();
      pool = {
        brokers: [...last.brokers, ...pool.brokers],
        load: last.load + pool.load,
        weight: last.weight + pool.weight,
      };
    }
    pools.push(pool);
  }
  return new Map(
    pools.flatMap(({ brokers, load, weight }) =>
      brokers.map((broker) => [broker.id, (load * weightOf(broker)) / weight]),
    ),
  );
}
