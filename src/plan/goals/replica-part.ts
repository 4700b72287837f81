import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { Tally } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { fairShares, type Goal } from "./goals.ts";
import { setAside } from "./heavy.ts";

/** What the `replicaPart` of a leader's goal adds to one broker's load, to its share, and to the ends of its band. */
export interface ReplicaPart {
  readonly load: number;
  readonly share: number;
  readonly low: number;
  readonly high: number;
}

const NONE: ReplicaPart = { load: 0, share: 0, low: 0, high: 0 };

/**
 * A broker that holds more than its share of this part makes up for it by leading less. A demoted broker cannot, and
 * beside partitions that are set aside no broker is asked to: there the share is what it holds.
 */
export function replicaParts(
  context: PlanningContext,
  goal: Goal,
  partitions: readonly Partition[],
  replicasOf: (partition: Partition, index: number) => readonly BrokerId[],
): (id: BrokerId) => ReplicaPart {
  const { replicaPart } = goal;
  if (!replicaPart) return () => NONE;
  const held = new Tally<BrokerId>();
  for (const [index, partition] of partitions.entries())
    for (const id of replicasOf(partition, index)) held.add(id, replicaPart.loadOf(partition));
  const hasHeavy = setAside(context, goal).heavy.length > 0;
  const shares = hasHeavy ? undefined : fairShares(context, replicaPart, context.balancedPartitions);
  const tolerance = context.options.tolerancePercent / 100;
  return (id) => {
    const [load, share] = [held.of(id), context.isDemoted(id) ? undefined : shares?.get(id)];
    if (share === undefined) return { load, share: load, low: load, high: load };
    return { load, share, low: share * (1 - tolerance), high: share * (1 + tolerance) };
  };
}
