import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { isMoving, type Partition, type Snapshot } from "../../model/cluster/snapshot.ts";
import { sameMembers, without } from "../../model/collections.ts";
import { descriptionOf } from "../../model/operation/kinds.ts";
import type { OperationStatus } from "../../model/operation/operation.ts";
import type { Intent } from "../../model/operation/spec.ts";
import { isMaintenance, isSameOperation, leavingOf, maintenanceOf } from "../../model/operation/spec.ts";
import { stepsOf } from "../../model/operation/steps.ts";
import type { Operation, State } from "../../state/records.ts";

/** Which running operations give way to what an operator types. */

/** Only a removal comes before healing. Maintenance may be waiting for the very broker that is now to be removed. */
export function givesWay(
  { spec: running, restart, error }: Pick<OperationStatus, "spec" | "restart" | "error">,
  typed: Intent,
): boolean {
  // A restart that has stopped at a broker must not keep that broker from being rebuilt.
  if (running.kind === "restart") {
    const lost = typed.kind === "recovery" ? typed.brokerIds : leavingOf(typed);
    return error !== undefined && lost.some((id) => restart?.step?.brokerIds.includes(id));
  }
  if (running.kind === "task") return running.task.kind !== "heal" || typed.kind === "removal";
  return maintenanceOf(running)?.brokerIds.some((id) => leavingOf(typed).includes(id)) ?? false;
}

/** Whether the running operation is suspended for this one. Only one can be at a time. */
export function goesAhead(typed: Intent, running: Operation, { next, suspended }: State): boolean {
  const isFree = !suspended && (!next || isSameOperation(next.spec, typed));
  return (descriptionOf(typed).suspendsMoves ?? false) && !isMaintenance(running.spec) && isFree;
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
