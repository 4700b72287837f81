import { type BrokerId, comparePartitions } from "../model/cluster/partition.ts";
import type { Partition } from "../model/cluster/snapshot.ts";
import type { Finding } from "../model/errors.ts";
import type { Move } from "../model/operation/plan.ts";
import type { PlanningContext } from "./context.ts";

/** The replica lists that differ from the snapshot's. */
export type Targets = ReadonlyMap<Partition, readonly BrokerId[]>;

/** What the planner returns: the moves, and what it knows about them. */
export interface PlanResult {
  readonly context: PlanningContext;
  readonly targets: Targets;
  /** Sorted by topic and partition. */
  readonly moves: readonly Move[];
  /** Set in a rebalance: no plan that leaves the cluster as balanced can copy less. */
  readonly leastBytes?: number;
  readonly leastBytesByPool?: ReadonlyMap<string, number>;
  /** Why the plan stops short of what a later one could do, if it does. */
  readonly cutShort?: "budget" | "room";
  readonly warnings: readonly Finding[];
  /** What will still be on the leaving brokers after these moves, and so keeps them from retiring. */
  readonly leftBehind: readonly Finding[];
}

/** Sorted. A partition without a leader has nothing to copy from, and gets no move. */
export function movesOf(targets: Targets): Move[] {
  const moves: Move[] = [];
  for (const [{ topic, partition, replicas: from, leader, sizeBytes = 0, localBytes }, replicas] of targets) {
    if (leader === null) continue;
    const move = { topic, partition, from, replicas, source: leader, sizeBytes };
    moves.push(localBytes === undefined ? move : { ...move, sizeBytes: localBytes, diskBytes: sizeBytes });
  }
  return moves.sort(comparePartitions);
}
