import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Partition, willBeInSync } from "../../model/cluster/snapshot.ts";
import { sameOrder } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import type { Targets } from "../targets.ts";

/** How every plan keeps leadership off demoted brokers. */

/** Kafka elects the first replica that is in sync, so the last place is the one that leads least. */
export function demotedLast(context: PlanningContext, list: readonly BrokerId[]): readonly BrokerId[] {
  const demoted = list.filter((id) => context.isDemoted(id));
  const sorted = [...list.filter((id) => !demoted.includes(id)), ...demoted];
  return sameOrder(sorted, list) ? list : sorted;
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
  return demotedLast(context, ledBy(list, newLeaderOf(context, partition, list) ?? list[0] ?? -1));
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
          [partition, demotedLast(context, withoutDemotedLeader(context, partition, list))] as const,
      )
      .filter(([{ replicas }, list]) => !sameOrder(replicas, list)),
  );
}
