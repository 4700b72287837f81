import type { BrokerId } from "../../model/cluster/partition.ts";
import { without } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";

/**
 * The rack rule: the racks that may take one more replica of a partition whose other replicas are `others`. Filling
 * the emptiest rack first keeps every rack between floor(rf/R) and ceil(rf/R), or as near as its broker count allows.
 * A dead replica only breaks ties, since it protects nothing now but may return.
 */
export function emptiestRacks(
  context: PlanningContext,
  others: readonly BrokerId[],
  eligibleByRack = context.destinationsByRack,
): (string | undefined)[] {
  let fewest = Number.POSITIVE_INFINITY;
  let emptiest: (string | undefined)[] = [];
  for (const [rack, brokers] of eligibleByRack) {
    let held = 0;
    for (const id of others) if (context.rackOf(id) === rack) held += context.broker(id).live ? others.length + 2 : 1;
    if (held > fewest || brokers.every(({ id }) => others.includes(id))) continue;
    emptiest = held < fewest ? [rack] : [...emptiest, rack];
    fewest = held;
  }
  return emptiest;
}

/** Whether two replicas share a rack although one of them could be in an emptier one of its pool. */
export function breaksRackRule(whole: PlanningContext, topic: string, replicas: readonly BrokerId[]): boolean {
  const pool = whole.pools?.ofTopic(topic);
  const context = (pool !== undefined && whole.byPool.find(({ options }) => options.pool === pool)) || whole;
  const racks = replicas.map((id) => context.rackOf(id));
  const sharesRack = (at: number): boolean => racks.indexOf(racks[at]) !== racks.lastIndexOf(racks[at]);
  const crowdsRack = (id: BrokerId): boolean =>
    !emptiestRacks(context, without(replicas, [id])).includes(context.rackOf(id));
  return replicas.some((id, at) => sharesRack(at) && context.isDestination(id) && crowdsRack(id));
}

export function liveRackCount(context: PlanningContext, replicas: readonly BrokerId[]): number {
  const racks = replicas.filter((id) => context.broker(id).live).map((id) => context.rackOf(id));
  return new Set(racks.filter((rack) => rack !== undefined)).size;
}
