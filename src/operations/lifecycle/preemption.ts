import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { isMoving, type Partition, type Snapshot } from "../../model/cluster/snapshot.ts";
import { sameMembers, without } from "../../model/collections.ts";
import type { Intent } from "../../model/operation/spec.ts";
import { leavingOf, maintenanceOf } from "../../model/operation/spec.ts";
import { stepsOf } from "../../model/operation/steps.ts";
import type { Operation } from "../../state/records.ts";

/** Which running operations give way to what an operator types. */

/** Only a removal comes before healing. Maintenance may be waiting for the very broker that is now to be removed. */
export function givesWay(running: Intent, typed: Intent): boolean {
  if (running.kind === "task") return running.task.kind !== "heal" || typed.kind === "removal";
  return maintenanceOf(running)?.brokerIds.some((id) => leavingOf(typed).includes(id)) ?? false;
}

/** The cluster as it will be once the operation's moves in flight have gone back. */
export function asIfCancelled(snapshot: Snapshot, { rounds }: Operation): Snapshot {
  const moves = byPartitionName(rounds.flat());
  const reverted = (partition: Partition): Partition => {
    const move = isMoving(partition) || partition.futureDirs ? moves.get(partitionName(partition)) : undefined;
    if (!move) return partition;
    return {
      ...partition,
      replicas: (stepsOf(move).find(({ replicas }) => sameMembers(replicas, partition.replicas)) ?? move).from,
      isr: without(partition.isr, partition.adding),
      adding: [],
      removing: [],
      futureDirs: undefined,
    };
  };
  return { ...snapshot, partitions: snapshot.partitions.map(reverted) };
}
