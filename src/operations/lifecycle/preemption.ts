import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { isMoving, type Partition, type Snapshot } from "../../model/cluster/snapshot.ts";
import { without } from "../../model/collections.ts";
import type { OperationName } from "../../model/operation/operation.ts";
import type { Operation } from "../../state/records.ts";

/** Which running operations give way to what an operator types. */

/** Only a removal comes before healing. Maintenance may be waiting for the very broker that is now to be removed. */
export function givesWay({ task, subjectIds = [] }: Operation, typed: OperationName): boolean {
  if (task) return task.kind !== "heal" || typed.brokerIds.length > 0;
  return subjectIds.some((id) => typed.brokerIds.includes(id));
}

/** The cluster as it will be once the operation's moves in flight have gone back. */
export function asIfCancelled(snapshot: Snapshot, { rounds }: Operation): Snapshot {
  const moves = byPartitionName(rounds.flat());
  const reverted = (partition: Partition): Partition => {
    const move = isMoving(partition) || partition.futureDirs ? moves.get(partitionName(partition)) : undefined;
    if (!move) return partition;
    return {
      ...partition,
      replicas: move.from,
      isr: without(partition.isr, partition.adding),
      adding: [],
      removing: [],
      futureDirs: undefined,
    };
  };
  return { ...snapshot, partitions: snapshot.partitions.map(reverted) };
}
