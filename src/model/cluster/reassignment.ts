import type { ConfigRef } from "../config/keys.ts";
import { type BrokerId, comparePartitions, type PartitionRef, partitionName } from "./partition.ts";

/** What kafka-reassign-partitions knows of a plan file's partitions, replicas and throttles. */

export const ANY_DIR = "any";

export interface ReplicaRef extends PartitionRef {
  readonly broker: BrokerId;
}

/** A replica, and the log directory that it should be in. */
export interface Placement extends ReplicaRef {
  readonly dir: string;
}

export interface PartitionCheck extends SavedMove {
  readonly state: "completed" | "moving" | "mismatch";
  /** Empty for a partition that does not exist. */
  readonly current: readonly BrokerId[];
  readonly leader: BrokerId | null;
}

export interface PlacementCheck extends Placement {
  readonly state: "completed" | "moving" | "moving-elsewhere" | "mismatch" | "missing";
  readonly currentDir?: string;
  readonly futureDir?: string;
}

/** How far the cluster has got with a plan file. */
export interface Verification {
  readonly partitions: readonly PartitionCheck[];
  readonly placements: readonly PlacementCheck[];
}

export interface Throttle extends ConfigRef {
  /** Null where the config is not set. */
  readonly value: string | null;
  /** Who has a use for it: a running move, an operation of ours, the operator who set it before a move, or nobody. */
  readonly use: "move" | "operation" | "standing" | "leftover";
  /** What clearing leaves of it. */
  readonly after: string | null;
}

export function replicaName(replica: ReplicaRef): string {
  return `${partitionName(replica)}-${replica.broker}`;
}

export function compareReplicas(a: ReplicaRef, b: ReplicaRef): number {
  return a.broker - b.broker || comparePartitions(a, b);
}

export function placementsOf(moves: readonly SavedMove[]): Placement[] {
  return moves
    .flatMap(({ topic, partition, replicas, logDirs }) =>
      logDirs ? replicas.map((broker, at) => ({ topic, partition, broker, dir: logDirs[at] ?? ANY_DIR })) : [],
    )
    .filter(({ dir }) => dir !== ANY_DIR)
    .sort(compareReplicas);
}

/** A wrong layout is a mismatch only once nothing moves, since Kafka is not done until then. */
export function verdictOf({ partitions, placements }: Verification): "completed" | "moving" | "mismatch" {
  const states = [...partitions, ...placements].map(({ state }) => state);
  if (states.some((state) => state.startsWith("moving"))) return "moving";
  return states.every((state) => state === "completed") ? "completed" : "mismatch";
}

/** One partition of a plan file. A file from another tool has no `from`. */
export interface SavedMove extends PartitionRef {
  readonly replicas: readonly BrokerId[];
  readonly from?: readonly BrokerId[];
  /** A log directory or "any" for each replica. Left out, all are "any". */
  readonly logDirs?: readonly string[];
}
