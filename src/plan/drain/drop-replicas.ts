import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { without } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { REPLICAS_GOAL } from "../goals/goals.ts";
import type { Targets } from "../targets.ts";
import { LoadCosts } from "./load-costs.ts";
import { evenOut, type Slot, type SlotProblem } from "./local-search.ts";

/**
 * Which replicas stay when a partition is to have fewer. Each criterion only breaks the ties of those before it:
 * in sync, then lagging, then dead; the leader to be; the topic's pool; the emptiest rack; the present leader; a broker
 * that is open to replicas; one that is not demoted. Whatever freedom remains goes into evenness.
 */

interface KeptSlot extends Slot {
  /** Of the same partition, this one included. */
  readonly siblings: KeptSlot[];
}

/** A choice that is best by the criteria. Racks are filled emptiest first, so a greedy choice finds one. */
export function someKeptReplicas(context: PlanningContext, partition: Partition, factor: number): BrokerId[] {
  const kept: BrokerId[] = [];
  while (kept.length < factor) kept.push(...bestToKeep(context, partition, kept).slice(0, 1));
  return inOrder(context, partition, kept);
}

/** Makes such choices as even as they can be. `context` has the partitions with their new number of replicas. */
export function balanceKeptReplicas(context: PlanningContext, chosen: Targets): Targets {
  const costs = new LoadCosts(context, REPLICAS_GOAL, [...chosen.keys()]);
  for (const partition of context.balancedPartitions) for (const id of partition.replicas) costs.add(partition, id, 1);
  const problem: SlotProblem<KeptSlot> = {
    costs,
    optionsOf: ({ partition, broker, siblings }) =>
      bestToKeep(context, partition, without(brokersOf(siblings), [broker])),
    fits: () => true,
    costOf: ({ partition }, broker) => costs.costOf(partition, broker),
    addLoad: ({ partition, broker }, sign) => costs.add(partition, broker, sign),
  };

  const byPartition = [...chosen].map(([partition, replicas]) => {
    const siblings: KeptSlot[] = [];
    for (const broker of replicas) siblings.push({ partition, broker, siblings });
    return { partition, siblings };
  });
  const slots = byPartition
    .flatMap(({ siblings }) => siblings)
    .filter(({ partition, broker }) => broker !== leaderToBe(context, partition))
    .sort((a, b) => (b.partition.sizeBytes ?? 0) - (a.partition.sizeBytes ?? 0));
  evenOut(problem, slots);
  return new Map(
    byPartition.map(({ partition, siblings }) => [partition, inOrder(context, partition, brokersOf(siblings))]),
  );
}

function bestToKeep(context: PlanningContext, partition: Partition, others: readonly BrokerId[]): BrokerId[] {
  const leader = leaderToBe(context, partition);
  const criteria: ((id: BrokerId) => number | boolean)[] = [
    (id) => (partition.isr.includes(id) ? 0 : context.broker(id).live ? 1 : 2),
    (id) => id !== leader,
    (id) => context.pools?.isOutside(partition.topic, id) ?? false,
    (id) => others.filter((other) => context.rackOf(other) === context.rackOf(id)).length,
    (id) => id !== partition.leader,
    // Kafka refuses a list that names such a broker.
    (id) => Boolean(context.broker(id).cordoned || context.broker(id).unregistered),
    (id) => !context.isDestination(id),
    (id) => context.isDemoted(id),
  ];
  let best = without(partition.replicas, others);
  for (const rankOf of criteria) {
    if (best.length === 1) break;
    const ranks = best.map((id) => Number(rankOf(id)));
    const least = Math.min(...ranks);
    best = best.filter((_, at) => ranks[at] === least);
  }
  return best;
}

/** The preferred leader, unless it cannot or should not lead. */
function leaderToBe(context: PlanningContext, { replicas, isr, leader }: Partition): BrokerId | null {
  const able = [...replicas.slice(0, 1), leader ?? -1, ...replicas].filter((id) => isr.includes(id));
  return able.find((id) => !context.isDemoted(id)) ?? able[0] ?? leader;
}

/** A preferred leader that stays keeps its place, even while it lags. */
function inOrder(context: PlanningContext, partition: Partition, kept: readonly BrokerId[]): BrokerId[] {
  const [preferred = -1] = partition.replicas;
  const first = kept.includes(preferred) ? preferred : leaderToBe(context, partition);
  return partition.replicas.filter((id) => kept.includes(id)).sort((a, b) => Number(b === first) - Number(a === first));
}

function brokersOf(slots: readonly Slot[]): BrokerId[] {
  return slots.map(({ broker }) => broker);
}
