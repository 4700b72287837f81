import { type BrokerId, comparePartitions } from "../../model/cluster/partition.ts";
import type { Broker, Partition } from "../../model/cluster/snapshot.ts";
import { sum, Tally } from "../../model/collections.ts";
import type { GoalName } from "../../model/operation/plan.ts";
import type { PlanningContext } from "../context.ts";
import { sharesWithLeaderRacks } from "./leader-shares.ts";

export interface Goal {
  readonly name: GoalName;
  /** Whether every replica carries the load, or the preferred leader alone. */
  readonly carrier: "replica" | "leader";
  /** A count is balanced within one, anything else within the tolerance. */
  readonly counted: boolean;
  loadOf(partition: Partition): number;
  /** Of a leader's goal: what every replica carries besides, the leader's included. */
  readonly replicaPart?: Goal;
}

export interface Band {
  readonly low: number;
  readonly high: number;
}

export const REPLICAS_GOAL: Goal = { name: "replicas", carrier: "replica", counted: true, loadOf: () => 1 };
export const LEADERS_GOAL: Goal = { name: "leaders", carrier: "leader", counted: true, loadOf: () => 1 };
export const CPU_GOAL: Goal = {
  name: "cpu",
  carrier: "leader",
  counted: false,
  loadOf: ({ leaderCpuCores = 0, followerCpuCores = 0 }) => Math.max(0, leaderCpuCores - followerCpuCores),
  replicaPart: { name: "cpu", carrier: "replica", counted: false, loadOf: (one) => one.followerCpuCores ?? 0 },
};

export const GOALS: readonly Goal[] = [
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
  CPU_GOAL,
];

/** What a goal's shares follow, where it is known of every broker. */
const BROKER_SIZES: Partial<Record<GoalName, "diskBytes" | "cpuCores">> = { disk: "diskBytes", cpu: "cpuCores" };

export const ROUNDING_SLACK = 1e-9;

/** The goals that were asked for and have data. */
export function activeGoals({ balancedPartitions, options }: PlanningContext): Goal[] {
  return GOALS.filter(
    (goal) => options.goals.includes(goal.name) && balancedPartitions.some((partition) => goal.loadOf(partition) > 0),
  );
}

/** Whether any goal that was asked for moves replicas, and not only leaders. */
export function copiesData({ options: { goals } }: PlanningContext): boolean {
  return goals.includes("topics") || GOALS.some(({ name, carrier }) => carrier === "replica" && goals.includes(name));
}

export function bandOf({ options }: PlanningContext, { counted }: Goal, share: number): Band {
  if (counted) return { low: Math.floor(share + ROUNDING_SLACK), high: Math.ceil(share - ROUNDING_SLACK) };
  return { low: share * (1 - options.tolerancePercent / 100), high: share * (1 + options.tolerancePercent / 100) };
}

/** How many of a partition's replicas carry this goal's load and are ours to share out. */
export function carriersOf(context: PlanningContext, { carrier }: Goal, partition: Partition): number {
  const { replicas } = partition;
  if (carrier === "replica")
    return context.hasClosedBrokers
      ? replicas.filter((id) => !context.staysOnClosed(partition, id)).length
      : replicas.length;
  if (!context.hasClosedBrokers && context.demoted.length === 0) return 1;
  const leader = replicas.find((id) => !context.isDemoted(id));
  return leader === undefined || context.staysOnClosed(partition, leader) ? 0 : 1;
}

interface Totals {
  /** By the number of carriers. */
  readonly loadByFactor: number[];
  readonly carriers: number;
  readonly heaviest: number;
}

/** Planning asks for the whole cluster's totals again and again, and each is a pass over every partition. */
const clusterTotals = new WeakMap<PlanningContext, Map<Goal, Totals>>();

export function totalsOf(context: PlanningContext, goal: Goal, partitions: readonly Partition[]): Totals {
  const known =
    partitions === context.balancedPartitions ? (clusterTotals.get(context) ?? new Map<Goal, Totals>()) : undefined;
  const earlier = known?.get(goal);
  if (earlier) return earlier;
  const totals = { loadByFactor: [0], carriers: 0, heaviest: 0 };
  for (const partition of partitions) {
    const factor = carriersOf(context, goal, partition);
    const load = goal.loadOf(partition);
    while (totals.loadByFactor.length <= factor) totals.loadByFactor.push(0);
    totals.loadByFactor[factor] = (totals.loadByFactor[factor] ?? 0) + load;
    totals.carriers += factor;
    totals.heaviest = Math.max(totals.heaviest, load);
  }
  if (known) clusterTotals.set(context, known.set(goal, totals));
  return totals;
}

/**
 * Each destination's load in the most even layout that the rack rule allows.
 *
 * Hand the racks, largest first, the most that the rule lets each further rack hold. Where that loads a rack's
 * brokers more than those of the smaller rack after it, the two can even out, so pool them. What remains unpooled is
 * a rack too large to be filled, followed by smaller ones whose brokers must carry more.
 */
export function fairShares(
  context: PlanningContext,
  goal: Goal,
  partitions: readonly Partition[],
): Map<BrokerId, number> {
  const size = BROKER_SIZES[goal.name];
  const bySize = size && context.destinations.every((broker) => broker[size] !== undefined);
  const weightOf = (broker: Broker): number => (bySize ? (broker[size] ?? 1) : 1);
  const racks = (
    goal.carrier === "leader"
      ? [context.destinations.filter(({ id }) => !context.isDemoted(id))]
      : [...context.destinationsByRack.values()]
  ).sort((a, b) => sum(b, weightOf) - sum(a, weightOf));
  const hasClosedReplica = (partition: Partition): boolean =>
    partition.replicas.some((id) => context.staysOnClosed(partition, id));
  const withClosed =
    context.hasClosedBrokers && context.usesRacks && goal.carrier === "replica"
      ? partitions.filter(hasClosedReplica)
      : [];
  const free = withClosed.length > 0 ? partitions.filter((partition) => !hasClosedReplica(partition)) : partitions;
  const assigned = totalsOf(context, goal, free).loadByFactor.map((load, factor) => ({
    load,
    replicas: roundRobin(factor, racks),
  }));

  const pools: { brokers: readonly Broker[]; load: number; weight: number }[] = [];
  for (const [rank, brokers] of racks.entries()) {
    let pool = {
      brokers,
      load: sum(assigned, ({ load, replicas }) => load * replicas.of(rank)),
      weight: sum(brokers, weightOf),
    };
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
  const shares = new Map(
    pools.flatMap(({ brokers, load, weight }) =>
      brokers.map((broker) => [broker.id, (load * weightOf(broker)) / weight]),
    ),
  );
  if (goal.carrier === "leader") {
    if (context.pools?.hasLeaderRacks) {
      const loadOf = (partition: Partition): number => goal.loadOf(partition) * carriersOf(context, goal, partition);
      for (const [id, share] of sharesWithLeaderRacks(context, racks.flat(), partitions, loadOf)) shares.set(id, share);
    }
    // A demoted broker's share is what it must lead, since no other replica can.
    for (const id of context.demoted.filter((id) => context.isDestination(id))) {
      const kept = partitions.filter(
        ({ replicas }) => replicas[0] === id && replicas.every((one) => context.isDemoted(one)),
      );
      shares.set(id, sum(kept, goal.loadOf));
    }
  }

  // A replica on a closed broker fills its rack's place, so these partitions' other replicas belong in the other racks.
  const rackWeights = racks.map((brokers) => sum(brokers, weightOf));
  const rackLoads = racks.map((brokers) => sum(brokers, ({ id }) => shares.get(id) ?? 0));
  const loadPerWeight = (rank: number): number => (rackLoads[rank] ?? 0) / (rackWeights[rank] ?? 1);
  for (const partition of withClosed.sort(comparePartitions)) {
    const held = racks.map(
      ([first]) =>
        partition.replicas.filter((id) => context.staysOnClosed(partition, id) && context.rackOf(id) === first?.rack)
          .length,
    );
    const taken = new Tally<number>();
    const fill = (rank: number): number => (held[rank] ?? 0) + taken.of(rank);
    for (let left = carriersOf(context, goal, partition); left > 0; left--) {
      const open = [...racks.keys()].filter((rank) => taken.of(rank) < (racks[rank]?.length ?? 0));
      const [rank] = open.sort((a, b) => fill(a) - fill(b) || loadPerWeight(a) - loadPerWeight(b));
      if (rank === undefined) break;
      taken.add(rank);
      rackLoads[rank] = (rackLoads[rank] ?? 0) + goal.loadOf(partition);
    }
  }
  if (withClosed.length === 0) return shares;
  return new Map(
    racks.flatMap((brokers, rank) => brokers.map((broker) => [broker.id, loadPerWeight(rank) * weightOf(broker)])),
  );
}

/** Gives the racks a replica each in turn, passing over those that have no broker left. */
function roundRobin(replicas: number, racks: readonly (readonly Broker[])[]): Tally<number> {
  const assigned = new Tally<number>();
  let left = Math.min(
    replicas,
    sum(racks, ({ length }) => length),
  );
  for (let turn = 0; left > 0; turn++) {
    const rank = turn % racks.length;
    if (assigned.of(rank) === racks[rank]?.length) continue;
    assigned.add(rank);
    left--;
  }
  return assigned;
}
