import { sum } from "../collections.ts";
import { liveIds } from "./cluster.ts";
import type { BrokerId } from "./partition.ts";
import { holdersOf, type Partition, type Snapshot } from "./snapshot.ts";

/** Confluent's observers are in a partition's replica list, and stay out of its ISR. */

export const PLACEMENT_KEY = "confluent.placement.constraints";

/** How many observers a value of `PLACEMENT_KEY` asks for. */
export function observerCountOf(constraints: string): number {
  try {
    return sum<{ count: unknown }>(JSON.parse(constraints).observers, ({ count }) => Number(count) || 0);
  } catch {
    return 0;
  }
}

/**
 * Apache's protocol does not say which replicas observe. While more are out of sync than the topic has observers, any
 * of them could be one that must catch up, so all count as late.
 */
export function lateAmong(
  outOfSync: readonly BrokerId[],
  observerCount: number | undefined,
  isLive: (id: BrokerId) => boolean,
): readonly BrokerId[] {
  return outOfSync.length > (observerCount ?? 0) ? outOfSync : outOfSync.filter((id) => !isLive(id));
}

/** The replicas that are out of sync, less the observers. */
export function lateReplicas(snapshot: Snapshot, partition: Partition): readonly BrokerId[] {
  const outOfSync = holdersOf(partition).filter((id) => !partition.isr.includes(id));
  return lateAmong(outOfSync, snapshot.observerCounts?.get(partition.topic), (id) => liveIds(snapshot).includes(id));
}
