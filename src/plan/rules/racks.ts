import type { BrokerId } from "../../model/cluster/partition.ts";
import { without } from "../../model/collections.ts";
import type { Site } from "../context.ts";

/**
 * The brokers that may take one more replica of a partition whose other replicas are `others`: those in the racks
 * that hold the fewest. Filling the emptiest rack first keeps every rack between floor(rf/R) and ceil(rf/R), or as
 * near as its broker count allows. A dead replica only breaks ties, since it protects nothing now but may return.
 */
export function rackLegalBrokers(site: Site, others: readonly BrokerId[]): BrokerId[] {
  const racks = emptiestRacks(site, others);
  return site.destinations
    .filter(({ id }) => racks.includes(site.rackOf(id)) && !others.includes(id))
    .map(({ id }) => id);
}

/** Whether a replica is in a rack that holds more of the partition's other replicas than it need. */
export function crowdsRack(site: Site, replicas: readonly BrokerId[], id: BrokerId): boolean {
  return !emptiestRacks(site, without(replicas, [id])).includes(site.rackOf(id));
}

export function breaksRackRule(site: Site, replicas: readonly BrokerId[]): boolean {
  const sharesRack = (id: BrokerId, at: number): boolean =>
    replicas.some((other, otherAt) => otherAt !== at && site.rackOf(other) === site.rackOf(id));
  return replicas.some((id, at) => sharesRack(id, at) && site.isDestination(id) && crowdsRack(site, replicas, id));
}

function emptiestRacks(site: Site, others: readonly BrokerId[]): (string | undefined)[] {
  let fewest = Number.POSITIVE_INFINITY;
  let emptiest: (string | undefined)[] = [];
  for (const [rack, brokers] of site.destinationsByRack) {
    let [held, taken] = [0, 0];
    for (const id of others) {
      if (site.rackOf(id) !== rack) continue;
      held += site.broker(id).live ? others.length + 2 : 1;
      taken += Number(site.isDestination(id));
    }
    if (held > fewest || taken === brokers.length) continue;
    emptiest = held < fewest ? [rack] : [...emptiest, rack];
    fewest = held;
  }
  return emptiest;
}

/** For a topic with placement constraints, whose replica leaves only for the rack that it is in. */
export function sameRackBrokers(site: Site, leaver: BrokerId, others: readonly BrokerId[]): BrokerId[] {
  const { rack } = site.broker(leaver);
  return site.destinations.filter((broker) => broker.rack === rack && !others.includes(broker.id)).map(({ id }) => id);
}

export function liveRackCount(site: Site, replicas: readonly BrokerId[]): number {
  const racks = replicas.filter((id) => site.broker(id).live).map((id) => site.rackOf(id));
  return new Set(racks.filter((rack) => rack !== undefined)).size;
}
