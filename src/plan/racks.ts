import type { BrokerId } from "../model/partition.ts";
import type { Site } from "./site.ts";

/**
 * The brokers that may take one more replica of a partition whose other replicas are `others`: those in the racks
 * that hold the fewest. Filling the emptiest rack first keeps every rack between floor(rf/R) and ceil(rf/R), or as
 * near as its broker count allows. A dead replica only breaks ties, since it protects nothing now but may return.
 */
export function rackLegalBrokers(site: Site, others: readonly BrokerId[]): BrokerId[] {
  let fewest = Number.POSITIVE_INFINITY;
  let legal: BrokerId[] = [];
  for (const [rack, brokers] of site.destinationsByRack) {
    const inRack = others.filter((id) => site.rackOf(id) === rack);
    const held = inRack.filter((id) => site.broker(id).live).length * (others.length + 1) + inRack.length;
    if (held > fewest) continue;
    const free = brokers.map(({ id }) => id).filter((id) => !others.includes(id));
    if (free.length === 0) continue;
    legal = held < fewest ? free : [...legal, ...free];
    fewest = held;
  }
  return legal.sort((a, b) => a - b);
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
