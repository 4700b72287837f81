import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Partition, willBeInSync } from "../../model/cluster/snapshot.ts";
import { sameOrder } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import type { Targets } from "../targets.ts";
import { ledBy } from "./demoted.ts";

/** How every plan gives a topic's leadership to the racks that the placement policy prefers. It never copies for that. */

/** The replicas of a list that may lead it: those in the most preferred rack that has one able to, or else all. */
export function leadersByRack(
  context: PlanningContext,
  partition: Partition,
  list: readonly BrokerId[],
): readonly BrokerId[] {
  const racks = context.pools?.leaderRacksOf(partition.topic);
  if (!racks) return list;
  // A preferred leader that lags keeps its place: Kafka fails over meanwhile, and comes back to it.
  const able = list.filter(
    (id, at) => !context.isDemoted(id) && (at === 0 || (context.broker(id).live && willBeInSync(partition, id))),
  );
  const rack = racks.find((one) => able.some((id) => context.broker(id).rack === one));
  return rack === undefined ? list : able.filter((id) => context.broker(id).rack === rack);
}

/** The list itself, unless a more preferred rack could lead it. */
export function ledByPreferredRack(
  context: PlanningContext,
  partition: Partition,
  list: readonly BrokerId[],
): readonly BrokerId[] {
  const [leader] = leadersByRack(context, partition, list);
  return leader === undefined ? list : ledBy(list, leader);
}

export function isLedByOtherRack(context: PlanningContext, partition: Partition, list = partition.replicas): boolean {
  return partition.leader !== null && ledByPreferredRack(context, partition, list) !== list;
}

/** Kafka fails over to the first replica in sync, so the followers of a list that changes go by preference too. */
export function withPreferredRacksFirst(context: PlanningContext, targets: Targets): Targets {
  if (!context.pools?.hasLeaderRacks) return targets;
  const ordered = [...targets].map(([partition, list]) => {
    const racks = context.pools?.leaderRacksOf(partition.topic) ?? [];
    const rankOf = (id: BrokerId): number => [...racks, context.broker(id).rack].indexOf(context.broker(id).rack);
    const led = ledByPreferredRack(context, partition, list);
    return [partition, [...led.slice(0, 1), ...led.slice(1).sort((a, b) => rankOf(a) - rankOf(b))]] as const;
  });
  return new Map(ordered.filter(([{ replicas }, list]) => !sameOrder(replicas, list)));
}
