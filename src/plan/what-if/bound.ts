import { byVolume } from "../../model/cluster/log-dirs.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { partitionName } from "../../model/cluster/partition.ts";
import { type Broker, FACTOR_SETTINGS, type Partition } from "../../model/cluster/snapshot.ts";
import { groupBy, sum } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import { formatGoalLoad } from "../../model/units.ts";
import { type Cause, isPastLimit, type Survival } from "../../model/what-if.ts";
import { counted, formatCount } from "../../model/words.ts";
import { PlanningContext, plainOptions } from "../context.ts";
import { fairShares, type Goal } from "../goals/goals.ts";
import { type Counts, changed, countIn, type Group, type Groups, totalOf } from "./groups.ts";
import type { LoadLimit } from "./limits.ts";
import { loadOn } from "./loads.ts";

/** Why some brokers are too few. */
export interface Miss extends Cause {
  /** Of the limit. Infinite where there is no layout to measure. */
  readonly fraction: number;
  /** Where another broker would help, the most first. */
  readonly groups: readonly Group[];
}

/** What the brokers must hold, and through which failure. */
export interface Demand {
  readonly limits: readonly LoadLimit[];
  /** Every load is multiplied by this. */
  readonly scale: number;
  readonly survive: Survival;
}

export const AFTER_FAILURE: Readonly<Record<Survival, string>> = {
  none: "",
  broker: " once a broker is healed away",
  rack: " once a rack has failed",
};

export const NO_BROKER_COUNT = "NO_BROKER_COUNT";
const MOST_BROKERS = 1000;
/** Leaving failures out keeps the bound true, and with a rack for every broker it keeps it quick. */
const MOST_FAILURES = 4;
/** Of a broker's limit. */
const LEVEL_DESPITE = 0.15;
const MOST_OF_A_DISK = 0.75;
/** Of the fair share. */
const EMPTIEST_OF_LEVEL = { broker: 0.98, disk: 0.9 };
/** Shares are divided by it. */
const LEAST_USABLE = 1e-6;

type Racks = ReadonlyMap<Group, readonly Broker[]>;

/** One limit's load in a pool. */
interface Totals {
  /** Of one replica of each partition, by replication factor. */
  readonly byFactor: ReadonlyMap<number, number>;
  readonly all: number;
  /** Of any one replica. */
  readonly heaviest: number;
  /** At least this much is left to the other racks when one fails. */
  readonly afterRackFailure: number;
}

/**
 * What one pool needs if partitions could be split: each broker then carries its fair share. No layout that keeps the
 * rack rule does better, so whatever fails here need not be planned.
 */
export class PoolBound {
  private readonly factor: number;
  private readonly totals: ReadonlyMap<LoadLimit, Totals>;
  /** One partition of each factor stands for them all. */
  private readonly samples: readonly Partition[];

  constructor(
    private readonly context: PlanningContext,
    private readonly cluster: Groups,
    readonly groups: readonly Group[],
    partitions: readonly Partition[],
    private readonly demand: Demand,
  ) {
    const byFactor = groupBy(partitions, ({ replicas }) => replicas.length);
    // Kafka cannot create its own topics on fewer brokers than these settings ask for.
    const asked =
      groups.length < cluster.all.length ? [] : FACTOR_SETTINGS.map((key) => context.snapshot.factorSettings[key] ?? 1);
    this.factor = Math.max(1, ...byFactor.keys(), ...asked);
    this.samples = [...byFactor.values()].flatMap((alike) => alike.slice(0, 1));
    const totalsOf = (goal: Goal): Totals => {
      const onAll = (partition: Partition): number =>
        sum(partition.replicas.keys(), (at) => loadOn(goal, partition, at === 0));
      const lessOneRack = (partition: Partition): Partition => ({
        ...partition,
        replicas: partition.replicas.slice(Math.max(1, partition.replicas.length - groups.length + 1)),
      });
      return {
        byFactor: new Map(
          [...byFactor].map(([factor, alike]) => [factor, sum(alike, (one) => loadOn(goal, one, false))]),
        ),
        all: sum(partitions, onAll),
        heaviest: partitions.reduce((most, one) => Math.max(most, loadOn(goal, one, false)), 0),
        afterRackFailure: demand.survive === "rack" ? sum(partitions, (one) => onAll(lessOneRack(one))) : 0,
      };
    };
    this.totals = new Map(demand.limits.map((limit) => [limit, totalsOf(limit.goal)]));
    this.refuseHeavy(partitions);
  }

  /** Undefined if these brokers might be enough. */
  missOf(counts: Counts, limits = this.demand.limits): Miss | undefined {
    const worst = this.tooFewFor(counts) ?? worstOf(limits.map((limit) => this.peakOf(counts, limit)));
    if (worst && isPastLimit(worst.fraction)) return worst;
    const groups = this.groups.filter((group) => countIn(counts, group) < group.voters);
    if (groups.length === 0) return undefined;
    return { goal: "controllers", fraction: Infinity, groups, reason: "the controller quorum would lose a voter" };
  }

  /**
   * The least that the busiest broker can carry of one limit. A rebalance knows nothing of the room that heals need, so
   * with `asLevelled` no rack is spared load for that.
   */
  peakOf(counts: Counts, limit: LoadLimit, survive = this.demand.survive, asLevelled = false): Miss {
    const all = this.cluster.brokersOf(counts);
    const racks = new Map(this.groups.map((group) => [group, all.get(group) ?? []]));
    const byRoom = [...racks]
      .filter(([, { length }]) => length > 0)
      .sort(([, a], [, b]) => sum(a, limit.of) - sum(b, limit.of));
    const failures = byRoom
      .filter((_, at) => at < MOST_FAILURES - 1 || at === byRoom.length - 1)
      .flatMap(([group, brokers]) => {
        if (survive === "none" || (survive === "rack" && byRoom.length < 2)) return [];
        const left = survive === "rack" ? [] : brokers.toSorted((a, b) => limit.of(b) - limit.of(a)).slice(1);
        const others = new Map(racks).set(group, left);
        if (survive === "rack") others.delete(group);
        return this.shareOf(others, limit, survive);
      });
    const steady = this.shareOf(racks, limit, "none");
    const reserving =
      survive === "broker" ? [this.shareOf(racks, limit, survive, this.reservesOf(racks, limit), asLevelled)] : [];
    return worstOf([steady, ...failures, ...reserving]) ?? steady;
  }

  /** The fewest that might be enough, as evenly as the limits allow. The other pools' counts stay. */
  least(start: Counts, limits = this.demand.limits): Counts {
    let counts: Counts = new Map([...start].map(([group, count]) => [group, this.groups.includes(group) ? 0 : count]));
    const unused = (group: Group): number => group.members.length - countIn(counts, group);
    for (let miss = this.missOf(counts, limits); miss; miss = this.missOf(counts, limits)) {
      const [group] = miss.groups.toSorted((a, b) => countIn(counts, a) - countIn(counts, b) || unused(b) - unused(a));
      if (!group || totalOf(counts, this.groups) >= MOST_BROKERS) {
        throw new OperatorError({
          code: NO_BROKER_COUNT,
          message: `Even with ${formatCount(MOST_BROKERS)} brokers like these, ${miss.reason}.`,
          next: "Check --growth, --disk-size and --network-capacity, or use larger brokers.",
        });
      }
      counts = changed(counts, group, 1);
    }
    for (;;) {
      const spare = this.groups
        .toSorted((a, b) => countIn(counts, b) - countIn(counts, a) || unused(a) - unused(b))
        .find((group) => countIn(counts, group) > 0 && !this.missOf(changed(counts, group, -1), limits));
      if (!spare) return counts;
      counts = changed(counts, spare, -1);
    }
  }

  /**
   * A guess that saves plans: among level brokers, a heal needs one with room for the heaviest replica. It is not made
   * for a replica so heavy that the brokers will not be level.
   */
  withRoomForHeaviest(start: Counts): Counts {
    const { limits, scale, survive } = this.demand;
    let counts = start;
    for (const limit of survive === "broker" ? limits : []) {
      const most = Math.max(...this.groups.map(({ template }) => limit.of(template)));
      const needed = (scale * (this.totals.get(limit)?.heaviest ?? 0)) / most;
      // A replica must fit on one disk.
      const disks = limit.goal.name === "disk" ? byVolume(this.groups[0]?.template.logDirs ?? []).length || 1 : 1;
      while (needed < LEVEL_DESPITE && disks * needed < MOST_OF_A_DISK) {
        const { fraction, groups } = this.peakOf(counts, limit, "none");
        const [group] = groups.toSorted((a, b) => countIn(counts, a) - countIn(counts, b));
        if (!group || EMPTIEST_OF_LEVEL[disks > 1 ? "disk" : "broker"] * fraction + disks * needed <= 1) break;
        counts = changed(counts, group, 1);
      }
    }
    return counts;
  }

  /** As many, but with the brokers that exist in place of new ones in other racks, wherever that might do. */
  withFewestNew(start: Counts): Counts {
    let counts = start;
    for (const from of this.groups) {
      for (const to of this.groups) {
        while (countIn(counts, from) > from.members.length && countIn(counts, to) < to.members.length) {
          const swapped = changed(changed(counts, from, -1), to, 1);
          if (this.missOf(swapped)) break;
          counts = swapped;
        }
      }
    }
    return counts;
  }

  private tooFewFor(counts: Counts): Miss | undefined {
    const { factor, groups } = this;
    const { survive } = this.demand;
    const empty = groups.filter((group) => countIn(counts, group) === 0);
    const racks = Math.min(groups.length, Math.max(factor, survive === "rack" ? 2 : 1));
    const miss = { goal: "replicas", fraction: Infinity } as const;
    if (totalOf(counts, groups) < factor + Number(survive === "broker")) {
      const after = survive === "broker" ? AFTER_FAILURE.broker : "";
      return { ...miss, groups, reason: `too few would be left for a replication factor of ${factor}${after}` };
    }
    if (groups.length - empty.length >= racks) return undefined;
    return { ...miss, groups: empty, reason: `partitions could no longer be spread over ${counted(racks, "rack")}` };
  }

  /** Whether each rack must hold the same replicas of every partition, so that no plan can shift load between racks. */
  isFixedByRack(counts: Counts): boolean {
    const racks = this.groups.filter((group) => countIn(counts, group) > 0).length;
    return this.samples.every(({ replicas }) => replicas.length % racks === 0);
  }

  /**
   * A heal moves only the lost broker's replicas, and those that the rack rule binds must stay in their rack. So each
   * rack keeps free what one of its brokers would hand on to the others.
   */
  private reservesOf(racks: Racks, limit: LoadLimit): Map<Group, number> {
    const sizes = [...racks.values()].map(({ length }) => length).filter((length) => length > 0);
    const { byFactor } = this.totals.get(limit) as Totals;
    return new Map(
      [...racks].map(([group, { length }]) => {
        const bound = sum(byFactor, ([factor, load]) => {
          const copies = factor / sizes.length;
          return Number.isInteger(copies) && copies < length && copies <= Math.min(...sizes) ? copies * load : 0;
        });
        return [group, bound / Math.max(1, length - 1)];
      }),
    );
  }

  private shareOf(
    racks: Racks,
    limit: LoadLimit,
    failure: Survival,
    reserves?: ReadonlyMap<Group, number>,
    asLevelled = false,
  ): Miss {
    const { all, afterRackFailure } = this.totals.get(limit) as Totals;
    const { scale } = this.demand;
    const mean = (scale * (failure === "rack" ? afterRackFailure : all)) / sum([...racks.values()].flat(), limit.of);
    const reserved = (group: Group): number =>
      (scale * (reserves?.get(group) ?? 0)) / sum(racks.get(group) ?? [], limit.of);
    const usable = (group: Group): number => (asLevelled ? 1 : Math.max(LEAST_USABLE, 1 - reserved(group)));
    const shares = failure === "rack" ? undefined : this.replicaShares(racks, limit, usable);
    const fractions = [...racks].map(([group, [first]]) => {
      const own = first ? (scale * (shares?.get(first.id) ?? 0)) / limit.of(first) + reserved(group) : 0;
      return { group, isEmpty: !first, fraction: Math.max(mean, own) };
    });
    const fraction = Math.max(...fractions.map((one) => one.fraction));
    return {
      goal: limit.goal.name,
      fraction,
      groups: fractions.filter((one) => one.isEmpty || !isPastLimit(fraction / one.fraction)).map(({ group }) => group),
      reason: `${reaches(limit.goal.name, fraction)}${AFTER_FAILURE[failure]}`,
    };
  }

  /** The planner shares out disk by the size of each broker, so each limit is put to it as a disk. */
  private replicaShares(racks: Racks, limit: LoadLimit, usable: (group: Group) => number): Map<BrokerId, number> {
    const { byFactor } = this.totals.get(limit) as Totals;
    const brokers = [...racks].flatMap(([group, some]) => {
      const part = usable(group);
      return some.map((broker) => ({
        id: broker.id,
        rack: group.rack,
        live: true,
        diskBytes: part * limit.of(broker),
      }));
    });
    const snapshot = { brokers, partitions: [], rackBoundTopics: [], factorSettings: {} };
    const loadOf = ({ replicas }: Partition): number => byFactor.get(replicas.length) ?? 0;
    const goal = { name: "disk", carrier: "replica", counted: false, loadOf } as const;
    return fairShares(new PlanningContext(snapshot, plainOptions(this.context.options.settings)), goal, this.samples);
  }

  private refuseHeavy(partitions: readonly Partition[]): void {
    const { limits, scale } = this.demand;
    const details = limits.flatMap(({ goal, of }) => {
      const most = Math.max(...this.groups.flatMap(({ members, template }) => [...members, template].map(of)));
      const loadOf = (partition: Partition): number => scale * loadOn(goal, partition, true);
      return partitions
        .filter((partition) => isPastLimit(loadOf(partition) / most))
        .map(
          (partition) =>
            `${partitionName(partition)}: ${formatGoalLoad(goal.name, loadOf(partition))} of ${goal.name}, and the limit is ${formatGoalLoad(goal.name, most)}`,
        );
    });
    if (details.length === 0) return;
    throw new OperatorError({
      code: NO_BROKER_COUNT,
      message: `No number of brokers like these is enough, since one partition alone ${scale > 1 ? "would grow" : "is"} past a broker's limit.`,
      details,
      next: "Give these topics more partitions or less retention, or use larger brokers.",
    });
  }
}

/** Rounded up, so that what is past a limit never reads as 100%. */
export function reaches(goal: string, fraction: number): string {
  return `the busiest would be at ${formatCount(Math.ceil(100 * fraction))}% of its limit on ${goal}`;
}

export function worstOf(misses: readonly Miss[]): Miss | undefined {
  return misses.toSorted((a, b) => b.fraction - a.fraction)[0];
}
