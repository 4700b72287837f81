import type { PartitionRef } from "../../model/cluster/partition.ts";
import { groupBy } from "../../model/collections.ts";

/** The nesting in which requests name partitions. */
export function byTopic<T extends PartitionRef, Wire>(
  items: readonly T[],
  toWire: (item: T) => Wire,
): { name: string; partitions: Wire[] }[] {
  return [...groupBy(items, ({ topic }) => topic)].map(([name, members]) => ({
    name,
    partitions: members.map(toWire),
  }));
}
