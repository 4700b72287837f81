import type { Reassignment } from "../../model/cluster/cluster.ts";
import { comparePartitions, type PartitionRef, partitionName } from "../../model/cluster/partition.ts";
import {
  type PartitionCheck,
  type Placement,
  type PlacementCheck,
  replicaName,
  type Throttle,
  type Verification,
} from "../../model/cluster/reassignment.ts";
import { configName } from "../../model/config/keys.ts";

/** The stdout of kafka-reassign-partitions. Runbooks parse it, so Apache's lines stay as they are, oddities included. */

export function listLines(running: readonly Reassignment[]): string[] {
  if (running.length === 0) return ["No partition reassignments found."];
  const clause = (label: string, ids: readonly number[]): string => (ids.length > 0 ? ` ${label}: ${ids}.` : "");
  return [
    "Current partition reassignments:",
    ...running.map(
      (move) =>
        `${partitionName(move)}:${clause("replicas", move.replicas)}${clause("adding", move.adding)}${clause("removing", move.removing)}`,
    ),
  ];
}

export function generatedLines(current: unknown, proposed: unknown): string[] {
  return [
    "Current partition replica assignment",
    JSON.stringify(current),
    "",
    "Proposed partition reassignment configuration",
    JSON.stringify(proposed),
  ];
}

export function rollbackLines(current: unknown): string[] {
  return [
    "Current partition replica assignment",
    "",
    JSON.stringify(current),
    "",
    "Save this to use as the --reassignment-json-file option during rollback",
  ];
}

export function throttleLines({ replication, logDirs }: { replication?: bigint; logDirs?: bigint }): string[] {
  if (replication === undefined && logDirs === undefined) return [];
  return [
    "Warning: You must run --verify periodically, until the reassignment completes, to ensure the throttle is removed.",
    ...(replication === undefined ? [] : [`The inter-broker throttle limit was set to ${replication} B/s`]),
    ...(logDirs === undefined ? [] : [`The replica-alter-dir throttle limit was set to ${logDirs} B/s`]),
  ];
}

export function startedLine(partitions: readonly PartitionRef[]): string {
  return `Successfully started ${plural("partition reassignment", partitions)} for ${names(partitions)}`;
}

export function cancelledLine(partitions: readonly PartitionRef[]): string {
  if (partitions.length === 0) return "None of the specified partition reassignments are active.";
  return `Successfully cancelled ${plural("partition reassignment", partitions)} for: ${names(partitions)}`;
}

/** No line break follows it. */
export const NO_ACTIVE_MOVES = "None of the specified partition moves are active.";

export function logDirLine(placement: Placement): string {
  return `Successfully started moving log directory to ${placement.dir} for replica ${partitionName(placement)} with broker ${placement.broker} `;
}

export function verificationLines({ partitions, placements }: Verification): string[] {
  return [
    "Status of partition reassignment:",
    ...partitions.map(partitionLine),
    ...(placements.length > 0 ? placements.map(placementLine) : [""]),
  ];
}

function partitionLine(check: PartitionCheck): string {
  const name = partitionName(check);
  if (check.state === "mismatch")
    return `There is no active reassignment of partition ${name}, but replica set is ${check.current} rather than ${check.replicas}.`;
  return `Reassignment of partition ${name} is ${check.state === "completed" ? "completed" : "still in progress"}.`;
}

export function placementLine(check: PlacementCheck): string {
  const { broker, dir, currentDir, futureDir } = check;
  const partition = `Partition ${partitionName(check)}`;
  switch (check.state) {
    case "completed":
      return `Reassignment of replica ${replicaName(check)} completed successfully.`;
    case "moving":
      return `Reassignment of replica ${replicaName(check)} is still in progress.`;
    case "moving-elsewhere":
      return `${partition} on broker ${broker} is being moved to log dir ${futureDir} instead of ${dir}.`;
    case "mismatch":
      return `${partition} on broker ${broker} is not being moved from log dir ${currentDir} to ${dir}.`;
    case "missing":
      return `${partition} is not found in any live log dir on broker ${broker}. There is likely an offline log directory on the broker.`;
  }
}

/** Names the brokers and topics of which no throttle is in use. */
export function clearingLines(throttles: readonly Throttle[]): string[] {
  return (["broker", "topic"] as const).flatMap((type) => {
    const ofType = throttles.filter(({ resource }) => resource.type === type);
    const free = new Set(ofType.map(({ resource }) => resource.name));
    for (const { resource, use } of ofType) if (use === "move" || use === "operation") free.delete(resource.name);
    if (free.size === 0 && ofType.length > 0) return [];
    return `Clearing ${type}-level throttles on ${plural(type, [...free])} ${[...free]}`;
  });
}

const USES: Readonly<Record<Throttle["use"], string>> = {
  move: "in use by a running move",
  operation: "in use by a running operation",
  standing: "standing: it was set before the last move",
  leftover: "not in use",
};

export function throttleLine(throttle: Throttle): string {
  return `${configName(throttle)} is ${shortened(throttle.value)} (${USES[throttle.use]})`;
}

export function clearedLine(throttle: Throttle, dryRun: boolean): string {
  const [name, was, after] = [configName(throttle), shortened(throttle.value), shortened(throttle.after)];
  if (throttle.after === null)
    return `${dryRun ? "Would delete" : "Deleted"} ${name}, which ${dryRun ? "is" : "was"} ${was}`;
  return `${dryRun ? "Would change" : "Changed"} ${name} from ${was} to ${after}`;
}

/** A list can have thousands of entries. */
export function shortened(value: string | null): string {
  const entries = value?.split(",") ?? [];
  return entries.length > 12 ? `${entries.slice(0, 10)} and ${entries.length - 10} more` : value || "empty";
}

function plural(noun: string, items: readonly unknown[]): string {
  return items.length === 1 ? noun : `${noun}s`;
}

function names(partitions: readonly PartitionRef[]): string {
  return partitions.toSorted(comparePartitions).map(partitionName).join();
}
