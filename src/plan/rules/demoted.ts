import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Partition, willBeInSync } from "../../model/cluster/snapshot.ts";
import { sameOrder, without } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import type { Targets } from "../targets.ts";

/** How every plan keeps leadership off demoted brokers. */

/** Kafka elects the first replica that is in sync, so the last place leads least. Only observers come after it. */
export function demotedLast(
  context: PlanningContext,
  list: readonly BrokerId[],
  partition?: Partition,
): readonly BrokerId[] {
  const others = partition ? withoutObservers(context, partition, list) : list;
  const demoted = others.filter((id) => context.isDemoted(id));
  const sorted = [...without(others, demoted), ...demoted, ...list.slice(others.length)];
  return sameOrder(sorted, list) ? list : sorted;
}

/** By place, since a replica that takes an observer's place becomes one. */
export function withoutObservers(
  context: PlanningContext,
  partition: Partition,
  list: readonly BrokerId[],
): readonly BrokerId[] {
  return list.slice(0, Math.max(1, list.length - context.observers(partition).length));
}

/** The first replica of the list that could take over from a demoted broker. */
export function newLeaderOf(
  context: PlanningContext,
  partition: Partition,
  list: readonly BrokerId[],
): BrokerId | undefined {
  return list.find((id) => !context.isDemoted(id) && context.broker(id).live && willBeInSync(partition, id));
}

/** The list itself, unless a demoted broker heads it. */
export function withoutDemotedLeader(
  context: PlanningContext,
  partition: Partition,
  list: readonly BrokerId[],
): readonly BrokerId[] {
  if (!context.isDemoted(list[0] ?? -1)) return list;
  return demotedLast(context, ledBy(list, newLeaderOf(context, partition, list) ?? list[0] ?? -1), partition);
}

export function ledBy(list: readonly BrokerId[], leader: BrokerId): readonly BrokerId[] {
  return list[0] === leader ? list : [leader, ...list.filter((id) => id !== leader)];
}

/** The same replicas with the demoted ones last, less the lists that then need no change. */
export function withDemotedLast(context: PlanningContext, targets: Targets): Targets {
  if (context.demoted.length === 0) return targets;
  return new Map(
    [...targets]
      .map(
        ([partition, list]) =>
          [partition, demotedLast(context, withoutDemotedLeader(context, partition, list), partition)] as const,
      )
      .filter(([{ replicas }, list]) => !sameOrder(replicas, list)),
  );
}
