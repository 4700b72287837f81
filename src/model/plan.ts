import { unique, without } from "./collections.ts";
import type { BrokerId, PartitionRef } from "./partition.ts";

/** One partition of a plan file. A file from another tool has no `from`. */
export interface SavedMove extends PartitionRef {
  readonly replicas: readonly BrokerId[];
  readonly from?: readonly BrokerId[];
}

export interface SavedPlan {
  readonly clusterId?: string;
  readonly moves: readonly SavedMove[];
}

export interface Move extends SavedMove {
  readonly from: readonly BrokerId[];
  /** The leader when the plan was made: the broker that sends the copies. */
  readonly source: BrokerId;
  readonly sizeBytes: number;
}

export function addedBy(move: Move): BrokerId[] {
  return without(move.replicas, move.from);
}

export function droppedBy(move: Move): BrokerId[] {
  return without(move.from, move.replicas);
}

export function brokersOf(move: Move): BrokerId[] {
  return unique([...move.from, ...move.replicas]);
}

export function bytesCopiedBy(move: Move): number {
  return move.sizeBytes * addedBy(move).length;
}

export const GOAL_NAMES = ["replicas", "leaders", "disk", "network-in", "network-out", "topics"] as const;
export type GoalName = (typeof GOAL_NAMES)[number];
export const DEFAULT_GOALS: readonly GoalName[] = GOAL_NAMES.filter((goal) => goal !== "topics");
export const DEFAULT_TOLERANCE_PERCENT = 10;

export interface BrokerLoad {
  readonly replicas: number;
  readonly leaders: number;
  readonly bytes: number;
}

export interface BrokerChange {
  readonly id: BrokerId;
  readonly rack?: string;
  readonly live: boolean;
  readonly leaving: boolean;
  readonly excluded: boolean;
  readonly diskBytes?: number;
  readonly otherBytes: number;
  readonly before: BrokerLoad;
  readonly after: BrokerLoad;
}

export interface PlanSummary {
  readonly clusterId?: string;
  readonly moves: readonly Move[];
  readonly replicasMoved: number;
  readonly leadersChanged: number;
  readonly bytesToCopy: number;
  /** No plan can copy less: each replica that leaves must be copied once. */
  readonly leastBytes: number;
  /** Moves whose size is unknown, and which count as empty. */
  readonly unsizedMoves: number;
  readonly throttleBytesPerSec: number;
  readonly expectedMs: number;
  readonly brokers: readonly BrokerChange[];
}
