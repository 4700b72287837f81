import type { BrokerId } from "../../model/cluster/partition.ts";
import { without } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";

/**
 * The brokers that may take one more replica of a partition whose other replicas are `others`: those in the racks
 * that hold the fewest. Filling the emptiest rack first keeps every rack between floor(rf/R) and ceil(rf/R), or as
 * near as its broker count allows. A dead replica only breaks ties, since it protects nothing now but may return.
 */
export function rackLegalBrokers(context: PlanningContext, others: readonly BrokerId[]): BrokerId[] {
  const racks = emptiestRacks(context, others);
  return context.destinations
    .filter(({ id }) => racks.includes(context.rackOf(id)) && !others.includes(id))
    .map(({ id }) => id);
}

/** Whether a replica is in a rack that holds more of the partition's other replicas than it need. */
export function crowdsRack(context: PlanningContext, replicas: readonly BrokerId[], id: BrokerId): boolean {
  return !emptiestRacks(context, without(replicas, [id])).includes(context.rackOf(id));
}

export function breaksRackRule(context: PlanningContext, replicas: readonly BrokerId[]): boolean {
  const sharesRack = (id: BrokerId, at: number): boolean =>
    replicas.some((other, otherAt) => otherAt !== at && context.rackOf(other) === context.rackOf(id));
  return replicas.some(
    (id, at) => sharesRack(id, at) && context.isDestination(id) && crowdsRack(context, replicas, id),
  );
}

function emptiestRacks(context: PlanningContext, others: readonly BrokerId[]): (string | undefined)[] {
  let fewest = Number.POSITIVE_INFINITY;
  let emptiest: (string | undefined)[] = [];
  for (const [rack, brokers] of context.destinationsByRack) {
    let [held, taken] = [0, 0];
    for (const id of others) {
      if (context.rackOf(id) !== rack) continue;
      held += context.broker(id).live ? others.length + 2 : 1;
      taken += Number(context.isDestination(id));
    }
    if (held > fewest || taken === brokers.length) continue;
    emptiest = held < fewest ? [rack] : [...emptiest, rack];
    fewest = held;
  }
  return emptiest;
}

/** For a topic with placement constraints, whose replica leaves only for the rack that it is in. */
export function sameRackBrokers(context: PlanningContext, leaver: BrokerId, others: readonly BrokerId[]): BrokerId[] {
  const { rack } = context.broker(leaver);
  return context.destinations
    .filter((broker) => broker.rack === rack && !others.includes(broker.id))
    .map(({ id }) => id);
}

export function liveRackCount(context: PlanningContext, replicas: readonly BrokerId[]): number {
  const racks = replicas.filter((id) => context.broker(id).live).map((id) => context.rackOf(id));
  return new Set(racks.filter((rack) => rack !== undefined)).size;
}
