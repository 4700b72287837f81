import { addedBroker } from "../../model/cluster/added-brokers.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Broker, holdersOf } from "../../model/cluster/snapshot.ts";
import { groupBy, sum, Tally } from "../../model/collections.ts";
import type { Capacity } from "../../model/what-if.ts";
import type { PlanningContext } from "../context.ts";

/** The brokers of one pool in one rack. */
export interface Group {
  readonly pool?: string;
  readonly rack?: string;
  /** Those that can take replicas. The last is the first to go. */
  readonly members: readonly Broker[];
  /** How many of those are controllers too. They come first, and stay. */
  readonly voters: number;
  /** What each further one would be like. */
  readonly template: Broker;
}

/** How many brokers each group has. */
export type Counts = ReadonlyMap<Group, number>;

export function countIn(counts: Counts, group: Group): number {
  return counts.get(group) ?? 0;
}

export function changed(counts: Counts, group: Group, by: number): Counts {
  return new Map(counts).set(group, countIn(counts, group) + by);
}

/** Disks within about this factor of each other count as equal, so that the data on them decides which stay. */
const SAME_SIZE = 1.05;

/** A cluster's brokers by pool and rack, and which of them a cluster of another size would have. */
export class Groups {
  readonly all: readonly Group[];
  private readonly replicas = new Tally<BrokerId>();
  private readonly bytes = new Tally<BrokerId>();
  private readonly firstNewId: BrokerId;

  /** `voters` are the controllers. */
  constructor(
    private readonly context: PlanningContext,
    voters: readonly BrokerId[],
  ) {
    for (const partition of context.snapshot.partitions) {
      for (const id of holdersOf(partition)) {
        this.replicas.add(id);
        this.bytes.add(id, partition.sizeBytes ?? 0);
      }
    }
    this.firstNewId = 1 + Math.max(0, ...context.brokers.map(({ id }) => id));
    const usable = context.destinations.filter((broker) => !whyUnusable(broker));
    const sizeRank = ({ diskBytes = 1 }: Broker): number => Math.round(Math.log(diskBytes) / Math.log(SAME_SIZE));
    const votes = ({ id }: Broker): number => Number(voters.includes(id));
    const keptFirst = usable.toSorted(
      (a, b) =>
        votes(b) - votes(a) ||
        sizeRank(b) - sizeRank(a) ||
        (b.cpuCores ?? 0) - (a.cpuCores ?? 0) ||
        this.bytes.of(b.id) - this.bytes.of(a.id) ||
        a.id - b.id,
    );
    // A rack whose brokers are all down still needs some.
    const placed = context.brokers.filter(
      (broker) =>
        (usable.includes(broker) || this.replicas.of(broker.id) > 0) &&
        (broker.rack !== undefined || !context.usesRacks),
    );
    const byName = ([a = ""]: [string | undefined, unknown], [b = ""]: [string | undefined, unknown]): number =>
      a < b ? -1 : 1;
    this.all = [...groupBy(placed, ({ id }) => this.poolOf(id))].sort(byName).flatMap(([pool, inPool]) =>
      [...groupBy(inPool, ({ id }) => context.rackOf(id))].sort(byName).map(([rack, inRack]) => ({
        pool,
        rack,
        members: keptFirst.filter((broker) => inRack.includes(broker)),
        voters: sum(
          inRack.filter((broker) => usable.includes(broker)),
          votes,
        ),
        template: addedBroker(-1, rack, inPool, usable),
      })),
    );
  }

  /** Undefined where the cluster has no pools. */
  private poolOf(id: BrokerId): string | undefined {
    const { pools } = this.context;
    return pools && pools.names.length > 1 ? pools.ofBroker(id) : undefined;
  }

  get now(): Counts {
    return new Map(this.all.map((group) => [group, group.members.length]));
  }

  brokersOf(counts: Counts): Map<Group, Broker[]> {
    let id = this.firstNewId;
    return new Map(
      [...counts].map(([group, length]) => [
        group,
        Array.from({ length }, (_, at) => group.members[at] ?? { ...group.template, id: id++ }),
      ]),
    );
  }

  /** The one that holds least comes first. */
  removing(counts: Counts): Capacity["removing"] {
    const spare = [...counts].flatMap(([{ members }, count]) => members.slice(count));
    const unusable = this.context.brokers.filter((broker) => whyUnusable(broker) && this.replicas.of(broker.id) > 0);
    return [...spare, ...unusable]
      .map((broker) => {
        const { id } = broker;
        return { broker, replicas: this.replicas.of(id), bytes: this.bytes.of(id), why: whyUnusable(broker) };
      })
      .sort((a, b) => a.bytes - b.bytes || a.broker.id - b.broker.id);
  }
}

export function totalOf(counts: Counts, groups: Iterable<Group> = counts.keys()): number {
  return sum(groups, (group) => countIn(counts, group));
}

function whyUnusable({ live, excluded, cordoned, offlineLogDirs = [] }: Broker): string | undefined {
  if (!live) return "is down";
  if (excluded || cordoned) return excluded ? "is excluded" : "is cordoned";
  return offlineLogDirs.length > 0 ? "has an offline log directory" : undefined;
}
