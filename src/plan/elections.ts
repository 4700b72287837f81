import {
  type BrokerId,
  byPartitionName,
  comparePartitions,
  isOwnTopic,
  partitionName,
} from "../model/cluster/partition.ts";
import { isMoving, type Partition } from "../model/cluster/snapshot.ts";
import { sameOrder } from "../model/collections.ts";
import { excludesTopic } from "../model/config/settings.ts";
import { isElection, type Leaders, type SavedPlan } from "../model/operation/plan.ts";
import type { PlanningContext } from "./context.ts";
import type { PlanResult } from "./targets.ts";
import { movesOf } from "./targets.ts";

/** Every goal counts preferred leaders. These are the partitions whose actual leader is another broker. */

/** The preferred replica could lead it, and does not. */
function isDisplaced(context: PlanningContext, partition: Partition): boolean {
  const { leader, isr, replicas } = partition;
  const [preferred = -1] = replicas;
  if (leader === null || leader === preferred || isMoving(partition) || !isr.includes(preferred)) return false;
  return context.broker(preferred).live && !context.isDemoted(preferred) && !context.isLeaving(preferred);
}

/** Those that a rebalance with these options elects. Placement constraints say nothing of leaders. */
export function displacedLeaders(context: PlanningContext): Partition[] {
  const { goals, settings, isExcluded } = context.options;
  if (!goals.some((goal) => goal === "leaders" || goal === "network-out" || goal === "cpu")) return [];
  return context.balancedPartitions.filter(
    (partition) =>
      isDisplaced(context, partition) && !isExcluded(partition.topic) && !excludesTopic(settings, partition.topic),
  );
}

/** Of every broker, by id. Our own topics are left out, as they are from the goals. */
export function leadersOf(context: PlanningContext): Leaders[] {
  const rows = new Map(context.brokers.map(({ id }) => [id, { id, preferred: 0, actual: 0, displaced: 0 }]));
  const count = (id: BrokerId | null | undefined, field: "preferred" | "actual" | "displaced"): void => {
    const row = rows.get(id ?? -1);
    if (row) row[field]++;
  };
  for (const { replicas, leader } of context.balancedPartitions) {
    count(replicas[0], "preferred");
    count(leader, "actual");
  }
  for (const { replicas } of displacedLeaders(context)) count(replicas[0], "displaced");
  return [...rows.values()].sort((a, b) => a.id - b.id);
}

/**
 * Adds a move that changes no list for each displaced leader; any other move ends in an election by itself. They come
 * after the placement rules and the budgets, since Kafka elects whatever else is wrong with a list, and copies nothing.
 */
export function withElections(plan: PlanResult, saved: SavedPlan | undefined): PlanResult {
  const { context } = plan;
  const { rebalance, maintenance, keepsLeaders, pinned } = context.options;
  // Only the service pins partitions. It leaves elections to Kafka, or a broker that keeps failing would keep it busy.
  if (maintenance || keepsLeaders || pinned) return plan;
  const due = saved ? savedElections(context, saved) : rebalance ? displacedLeaders(context) : [];
  if (due.length === 0) return plan;
  const planned = byPartitionName(plan.moves);
  const elections = new Map(due.filter((one) => !planned.has(partitionName(one))).map((one) => [one, one.replicas]));
  return {
    ...plan,
    targets: new Map([...plan.targets, ...elections]),
    moves: [...plan.moves, ...movesOf(elections)].sort(comparePartitions),
  };
}

/** Only of partitions that were reviewed. In a rebalance, that includes a move which lacks nothing but its election. */
function savedElections(context: PlanningContext, saved: SavedPlan): Partition[] {
  const named = byPartitionName(saved.moves.filter((move) => context.options.rebalance || isElection(move)));
  return context.snapshot.partitions.filter(
    (partition) =>
      isDisplaced(context, partition) &&
      !isOwnTopic(partition.topic) &&
      sameOrder(partition.replicas, named.get(partitionName(partition))?.replicas ?? []),
  );
}
