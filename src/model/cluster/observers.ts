import { sum, without } from "../collections.ts";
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

/** Where their number is known, the last replicas that are out of sync are taken for the observers. */
export function withObservers(
  partitions: readonly Partition[],
  counts: ReadonlyMap<string, number>,
): readonly Partition[] {
  if (counts.size === 0) return partitions;
  return partitions.map((partition) => {
    const { topic, replicas, isr, adding, orderBefore = replicas } = partition;
    const [count = 0, outOfSync] = [counts.get(topic), without(orderBefore, [...isr, ...adding])];
    return count > 0 && outOfSync.length > 0 ? { ...partition, observers: outOfSync.slice(-count) } : partition;
  });
}

/** Those that a cluster or a file has shown. For a file that names none, they end the list and are out of sync. */
export function observersOf(
  snapshot: Pick<Snapshot, "observerCounts">,
  partition: Partition,
  isRackBound: boolean,
): readonly BrokerId[] {
  const { topic, observers, isr, replicas, orderBefore = replicas } = partition;
  if (observers || !isRackBound || snapshot.observerCounts?.has(topic)) return observers ?? [];
  const lastInSync = orderBefore.findLastIndex((id) => isr.includes(id));
  return orderBefore.slice(1 + Math.max(0, lastInSync));
}

/** The replicas that are out of sync, less the observers. */
export function lateReplicas(snapshot: Snapshot, partition: Partition): readonly BrokerId[] {
  const outOfSync = holdersOf(partition).filter((id) => !partition.isr.includes(id));
  if (outOfSync.length === 0) return outOfSync;
  const observers = observersOf(snapshot, partition, snapshot.rackBoundTopics.includes(partition.topic));
  return lateAmong(outOfSync, observers.length, (id) => liveIds(snapshot).includes(id));
}
