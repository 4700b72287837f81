import { type BrokerId, comparePartitions } from "../model/cluster/partition.ts";
import type { Partition } from "../model/cluster/snapshot.ts";
import type { Move } from "../model/operation/plan.ts";

/** The replica lists that differ from the snapshot's. */
export type Targets = ReadonlyMap<Partition, readonly BrokerId[]>;

/** Sorted. A partition without a leader has nothing to copy from, and gets no move. */
export function movesOf(targets: Targets): Move[] {
  const moves: Move[] = [];
  for (const [{ topic, partition, replicas: from, leader, sizeBytes = 0 }, replicas] of targets) {
    if (leader !== null) moves.push({ topic, partition, from, replicas, source: leader, sizeBytes });
  }
  return moves.sort(comparePartitions);
}
