import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Broker, Partition } from "../../model/cluster/snapshot.ts";
import { groupBy, sum, Tally } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";

/** Each leader's share where some topics prefer racks: those racks carry them, and the rest evens out what it can. */
export function sharesWithLeaderRacks(
  context: PlanningContext,
  leaders: readonly Broker[],
  partitions: readonly Partition[],
  loadOf: (partition: Partition) => number,
): Map<BrokerId, number> {
  const racks = groupBy(leaders, ({ rack }) => rack);
  const bound = new Tally<string | undefined>();
  for (const partition of partitions) {
    const { topic, replicas } = partition;
    const isEverywhere = context.usesRacks && replicas.length >= context.destinationsByRack.size;
    const rack = context.pools
      ?.leaderRacksOf(topic)
      ?.find((one) => racks.get(one)?.some(({ id }) => isEverywhere || replicas.includes(id)));
    if (rack !== undefined) bound.add(rack, loadOf(partition));
  }
  const shares = new Map<BrokerId, number>();
  let [restLoad, restBrokers] = [sum(partitions, loadOf), leaders.length];
  const fullestFirst = [...racks].sort(([a, inA], [b, inB]) => bound.of(b) / inB.length - bound.of(a) / inA.length);
  for (const [rack, brokers] of fullestFirst) {
    const share = Math.max(bound.of(rack) / brokers.length, restLoad / restBrokers);
    for (const { id } of brokers) shares.set(id, share);
    restLoad -= share * brokers.length;
    restBrokers -= brokers.length;
  }
  return shares;
}
