import { type BrokerId, isOwnTopic } from "../model/cluster/partition.ts";
import type { Partition } from "../model/cluster/snapshot.ts";
import type { PlanningContext } from "./context.ts";
import { PlacementRules } from "./rules/placement.ts";

/**
 * Where a partition of one of our own topics belongs: on live brokers that stay, and on fewer if there are not enough.
 * They are tiny and must never block a removal, so disk room is ignored, the rack rule yields where it must, and a
 * replacement that cannot take one is passed over.
 */
export function ownTopicReplicas(
  context: PlanningContext,
  current: readonly BrokerId[],
  factor: number,
  byPreference = context.destinations.map(({ id }) => id),
): BrokerId[] {
  const rules = new PlacementRules(context);
  const eligible = rules.eligibleBrokers();
  const candidates = byPreference.filter((id) => eligible.includes(id) && !context.broker(id).offlineLogDirs?.length);
  const replacementOf = (id: BrokerId): BrokerId =>
    context.replaced([id]).find((replacement) => candidates.includes(replacement) && !current.includes(replacement)) ??
    id;
  const replicas = current.map(replacementOf).filter((id) => eligible.includes(id));
  while (replicas.length < factor) {
    const [legal, free] = [rules.legalBrokers({ others: replicas }), candidates.filter((id) => !replicas.includes(id))];
    const next = free.find((id) => legal.includes(id)) ?? free[0];
    if (next === undefined) break;
    replicas.push(next);
  }
  return replicas;
}

/** Our own partitions that are on a leaving broker and can be moved, with their new replicas. */
export function ownTopicTargets(context: PlanningContext): Map<Partition, BrokerId[]> {
  const stranded = context.snapshot.partitions.filter(
    ({ topic, leader, replicas }) =>
      isOwnTopic(topic) && leader !== null && replicas.some((id) => context.isLeaving(id)),
  );
  return new Map(
    stranded.map((partition) => [partition, ownTopicReplicas(context, partition.replicas, partition.replicas.length)]),
  );
}
