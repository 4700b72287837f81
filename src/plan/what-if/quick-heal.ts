import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Broker, Partition } from "../../model/cluster/snapshot.ts";
import { sum, Tally, without } from "../../model/collections.ts";
import type { Usage } from "../../model/what-if.ts";
import { PlanningContext } from "../context.ts";
import { type BrokerVolumes, type Volume, volumesByBroker } from "../log-dirs/volumes.ts";
import { ledBy } from "../rules/demoted.ts";
import { type NewReplica, PlacementRules } from "../rules/placement.ts";
import type { Demand } from "./bound.ts";
import { type Loads, loadOn } from "./loads.ts";

/**
 * Heals a broker away under the planner's rules, in a small part of its time: heaviest first, each replica goes to the
 * legal broker that it leaves least busy. `context` has the disks shrunk by the growth, and `brokers` are as they are.
 */
export class QuickHeal {
  private readonly rules: PlacementRules;
  /** Of the brokers that have several disks. */
  private readonly disks: ReadonlyMap<BrokerId, BrokerVolumes>;
  private readonly limitsById: ReadonlyMap<BrokerId, readonly number[]>;

  constructor(
    private readonly context: PlanningContext,
    private readonly brokers: readonly Broker[],
    private readonly demand: Demand,
  ) {
    this.rules = new PlacementRules(context);
    this.disks = volumesByBroker(context.snapshot, context.options);
    this.limitsById = new Map(brokers.map((broker) => [broker.id, demand.limits.map(({ of }) => of(broker))]));
  }

  /** Changes `loads`, and returns the single disks that it has overfilled. Undefined if a replica has no legal broker. */
  run(lost: Broker, held: readonly Partition[], loads: Loads): Usage[] | undefined {
    const { limits } = this.demand;
    const legalFor = this.rulesWithout(lost);
    const taken = new Tally<Volume>();
    const weighed = held.map((partition) => ({
      partition,
      weight: sum(limits, ({ goal, of }) => loadOn(goal, partition, partition.leader === lost.id) / of(lost)),
    }));
    for (const { partition } of weighed.sort((a, b) => b.weight - a.weight)) {
      const { topic, leader, sizeBytes = 0 } = partition;
      const others = without(partition.replicas, [lost.id]);
      const legal = legalFor({ topic, others, from: lost.id });
      const fits = (id: BrokerId): boolean => {
        const volume = this.emptiestDisk(id, taken);
        return !volume || freeBytes(volume, taken) >= sizeBytes;
      };
      const among = (ids: readonly BrokerId[]): BrokerId | undefined =>
        this.leastBusy(ids, loads, partition, others.length === 0);
      const best = among(legal);
      if (best === undefined) return undefined;
      const heir = fits(best) ? best : (among(legal.filter(fits)) ?? best);
      const volume = this.emptiestDisk(heir, taken);
      if (volume) taken.add(volume, sizeBytes);

      loads.add(partition, -1);
      const replicas = [...others, heir];
      const next = leader === lost.id ? this.leastBusy(replicas, loads, partition, true) : undefined;
      loads.add({ ...partition, replicas: next === undefined ? replicas : ledBy(replicas, next) }, 1);
    }
    return this.overfull(taken);
  }

  /** Rules are slow to set up, and the shared ones will do unless they leave only the lost broker. */
  private rulesWithout(lost: Broker): (replica: NewReplica) => BrokerId[] {
    const { snapshot, options } = this.context;
    let own: PlacementRules | undefined;
    return (replica) => {
      const legal = this.rules.legalBrokers(replica).filter((id) => id !== lost.id);
      if (legal.length > 0) return legal;
      own ??= new PlacementRules(new PlanningContext(snapshot, { ...options, leaving: [lost.id] }));
      return own.legalBrokers(replica);
    };
  }

  private leastBusy(
    ids: readonly BrokerId[],
    loads: Loads,
    partition: Partition,
    leads: boolean,
  ): BrokerId | undefined {
    const { limits } = this.demand;
    const added = limits.map(({ goal }) => loadOn(goal, partition, leads));
    let [best, least]: [BrokerId | undefined, number] = [undefined, Infinity];
    for (const id of ids) {
      const most = this.limitsById.get(id) ?? [];
      let cost = 0;
      limits.forEach(({ goal }, at) => {
        const [load, limit] = [loads.on(id, goal), most[at] ?? 1];
        cost += steep((load + (added[at] ?? 0)) / limit) - steep(load / limit);
      });
      if (cost < least) [best, least] = [id, cost];
    }
    return best;
  }

  private emptiestDisk(id: BrokerId, taken: Tally<Volume>): Volume | undefined {
    let emptiest: Volume | undefined;
    for (const volume of this.disks.get(id)?.volumes ?? [])
      if (volume.open && (!emptiest || freeBytes(volume, taken) > freeBytes(emptiest, taken))) emptiest = volume;
    return emptiest;
  }

  private overfull(taken: Tally<Volume>): Usage[] {
    const { scale } = this.demand;
    return this.brokers.flatMap((broker) =>
      (this.disks.get(broker.id)?.volumes ?? [])
        .filter((volume) => taken.of(volume) > 0 && freeBytes(volume, taken) < 0)
        .map((volume) => ({
          goal: "disk",
          broker,
          load: scale * (volume.bytes + taken.of(volume)),
          limit: scale * volume.limitBytes,
        })),
    );
  }
}

function freeBytes(volume: Volume, taken: Tally<Volume>): number {
  return volume.limitBytes - volume.bytes - taken.of(volume);
}

/** The eighth power: the limit that is nearest decides, and the others break ties. */
function steep(fraction: number): number {
  const square = fraction * fraction;
  return square * square * square * square;
}
