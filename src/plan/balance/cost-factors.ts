import type { Partition } from "../../model/cluster/snapshot.ts";
import type { PlanningContext } from "../context.ts";
import { activeGoals } from "../goals/goals.ts";
import { setAside } from "../goals/heavy.ts";
import { Room } from "../rules/room.ts";
import type { ReplicaState } from "./replica-state.ts";

/** A replica whose move may spare one between disks. */
const SURPLUS_FACTOR = 0.5;
/** A broker's first partition that is set aside. It is cheaper to move all the others away from it. */
const HEAVY_FACTOR = 20;

/**
 * What the sweeps of a large cluster cannot see about each slot's move, as a factor of its cost. In a small cluster a
 * factor could favour a much larger replica.
 */
export function costFactorsOf(
  context: PlanningContext,
  partitions: readonly Partition[],
  { origin, partitionOf, isLarge }: ReplicaState,
): Float32Array | undefined {
  const { surplus } = context.options;
  const goals = activeGoals(context).filter(({ carrier }) => carrier === "replica");
  const heavy = new Set(goals.flatMap((goal) => setAside(context, goal).heavy));
  if (!isLarge || (!surplus && heavy.size === 0)) return undefined;
  const room = new Room(context);
  // On a full disk, the heavy one may be just what must go.
  const keepsOne = new Set(context.destinations.map(({ id }) => id).filter((id) => room.freeBytes(id) >= 0));
  return new Float32Array(origin.length).map((_, slot) => {
    const [partition, { id }] = [partitions[partitionOf[slot]!]!, context.brokers[origin[slot]!]!];
    if (heavy.has(partition) && keepsOne.delete(id)) return HEAVY_FACTOR;
    return surplus?.get(id)?.has(partition) ? SURPLUS_FACTOR : 1;
  });
}
