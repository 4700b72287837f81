import type { DirRef } from "../model/cluster/log-dirs.ts";
import { observersOf } from "../model/cluster/observers.ts";
import {
  type BrokerId,
  comparePartitions,
  isOwnTopic,
  partitionName,
  type Replacements,
} from "../model/cluster/partition.ts";
import type { PlacementPolicy } from "../model/cluster/placement-policy.ts";
import { isEmptyPolicy, withReplacements } from "../model/cluster/placement-policy.ts";
import { type Broker, isMoving, type Partition, type Snapshot } from "../model/cluster/snapshot.ts";
import { groupBy } from "../model/collections.ts";
import { parseValues, type SettingLayers, type SettingValues } from "../model/config/setting-layers.ts";
import { excludesTopic, type Settings } from "../model/config/settings.ts";
import type { Maintenance } from "../model/operation/marks.ts";
import { DEFAULT_GOALS, DEFAULT_TOLERANCE_PERCENT, type GoalName } from "../model/operation/plan.ts";
import type { Solver } from "../model/solver.ts";
import { Pools } from "./rules/pools.ts";

/** What a broker may be given, where its disks have less room one by one than their sum suggests. */
export interface DiskLimits {
  /** For all its replicas. */
  readonly limitBytes: number;
  /** For any one that is new. */
  readonly largestBytes: number;
}

/** What a plan is to achieve, and within which limits. */
export interface PlanningOptions {
  readonly leaving: readonly BrokerId[];
  /** For each of them. Left out, an unfinished removal keeps those that it was begun with. */
  readonly replacements?: Replacements;
  /** Set to balance the whole cluster, and not only to drain. */
  readonly rebalance?: {
    readonly maxBytes?: number;
    readonly maxMoves?: number;
    /** Anneals briefly, for an answer that a person is waiting for. */
    readonly quick?: boolean;
    /** Improves the plan of a small cluster, and its bound. */
    readonly solver?: Solver;
    /** Called now and then with the fraction of the search that is done. */
    readonly onProgress?: (fraction: number) => void;
  };
  /** Without those that are set on the cluster, which `settingsOf` adds. A context's options have them. */
  readonly settings: Settings;
  /** Where they came from, if not all are defaults. */
  readonly given?: Pick<SettingLayers, "file" | "override">;
  readonly goals: readonly GoalName[];
  readonly tolerancePercent: number;
  /** By the flags; the settings may exclude more. */
  isExcluded(topic: string): boolean;
  /** Partitions that stay put as an excluded topic's do, by name. */
  readonly pinned?: ReadonlySet<string>;
  /** The only brokers that may be given replicas, if not all. */
  readonly fill?: readonly BrokerId[];
  /** In place of the snapshot's. */
  readonly placement?: PlacementPolicy;
  readonly rackAware: boolean;
  readonly allowFewerRacks: boolean;
  readonly skipOffline: boolean;
  /** Whether a replica in the destination's rack is made leader, to send the copy. */
  readonly copyWithinRack?: boolean;
  /** A saved plan is its author's to judge: it may change replication factors, crowd racks and move any topic. */
  readonly asGiven?: boolean;
  /** Set in a rollback: the brokers whose exclusion is lifted first. */
  readonly reopens?: readonly BrokerId[];
  /** Set to move leadership alone, off these brokers or back to them. */
  readonly maintenance?: Maintenance;
  /** Set to empty one log directory. */
  readonly emptying?: DirRef;
  /** Set in the rollback of that: the directory that is opened first. */
  readonly reopensDir?: DirRef;
  /** A rebalance then leaves alone a leader that is not the preferred one. */
  readonly keepsLeaders?: boolean;
  /** Brokers whose full disks are relieved although `fill` does not name them. Nothing is then balanced. */
  readonly relieves?: readonly BrokerId[];
}

/** With what one stage of the planner tells the next. Nothing outside the planner sets these. */
export interface SearchOptions extends PlanningOptions {
  /** The only topics whose load is balanced, if not all. */
  readonly balancedTopics?: ReadonlySet<string>;
  /** A rebalance then names the directories of new replicas, and moves none between directories. */
  readonly keepsDirs?: boolean;
  readonly diskLimits?: ReadonlyMap<BrokerId, DiskLimits>;
  /** By broker, replicas that its disks would be more even without. They are the first choice to leave it. */
  readonly surplus?: ReadonlyMap<BrokerId, ReadonlySet<Partition>>;
  /** Set to see one pool alone: its brokers are the destinations, and its topics are balanced. */
  readonly pool?: string;
  /** Whether replicas outside their topic's pool are to leave, where their partition may move. */
  readonly repairsPools?: boolean;
}

/** With no flag given: nothing leaves, and nothing is balanced. */
export function plainOptions(settings: Settings): PlanningOptions {
  return {
    leaving: [],
    settings,
    goals: DEFAULT_GOALS,
    tolerancePercent: DEFAULT_TOLERANCE_PERCENT,
    isExcluded: () => false,
    rackAware: true,
    allowFewerRacks: false,
    skipOffline: false,
  };
}

export function settingsOf({ settings, given }: PlanningOptions, live: SettingValues | undefined): Settings {
  return { ...settings, ...parseValues(live), ...parseValues(given?.override) };
}

/** Partitions in order of name, so that the order of the input cannot change a plan. */
export function sortedSnapshot(snapshot: Snapshot): Snapshot {
  return { ...snapshot, partitions: snapshot.partitions.toSorted(comparePartitions) };
}

/** Closes every broker that `open` does not name to new replicas, if there is such a list. */
export function withOnlyOpen(snapshot: Snapshot, open: readonly BrokerId[] | undefined): Snapshot {
  const brokers = snapshot.brokers.map((one) => (open?.includes(one.id) === false ? { ...one, excluded: true } : one));
  return { ...snapshot, brokers };
}

/** A snapshot's brokers, sorted into the roles that the rules speak of. */
export class PlanningContext {
  readonly options: SearchOptions;
  private readonly byId: ReadonlyMap<BrokerId, Broker>;
  /** Live, and not leaving. */
  readonly staying: readonly Broker[];
  /** Staying, and open to new replicas. Sorted by id, which breaks every tie. */
  readonly destinations: readonly Broker[];
  readonly destinationsByRack: ReadonlyMap<string | undefined, readonly Broker[]>;
  /** Destinations first, then the rest; `indexOf` gives a broker's place. */
  readonly brokers: readonly Broker[];
  readonly indexOf: ReadonlyMap<BrokerId, number>;
  readonly hasClosedBrokers: boolean;
  /** Demoted brokers that stay. They are to lead only what no other replica can. */
  readonly demoted: readonly BrokerId[];
  /** Our own topics are left out, so that creating one cannot upset a balanced cluster. */
  readonly balancedPartitions: readonly Partition[];
  private readonly exclusions = new Map<string, boolean>();
  readonly replacements: Replacements | undefined;
  readonly usesRacks: boolean;
  readonly rackBoundTopics: ReadonlySet<string>;
  /** Undefined without a placement policy. */
  readonly pools: Pools | undefined;
  private poolContexts: readonly PlanningContext[] | undefined;

  constructor(
    readonly snapshot: Snapshot,
    options: SearchOptions,
  ) {
    this.options = { ...options, settings: settingsOf(options, snapshot.liveSettings) };
    this.byId = new Map(snapshot.brokers.map((broker) => [broker.id, broker]));
    this.staying = snapshot.brokers.filter(({ id, live }) => live && !this.isLeaving(id)).sort((a, b) => a.id - b.id);
    const pairs = options.leaving.map((id) => [id, this.broker(id).replacedBy]);
    const keepsReplacements =
      !options.rebalance && pairs.length > 0 && pairs.every(([, replacement]) => replacement !== undefined);
    this.replacements = options.replacements ?? (keepsReplacements ? Object.fromEntries(pairs) : undefined);
    const policy = options.placement ?? snapshot.placement;
    const underWay = snapshot.brokers.flatMap(({ id, replacedBy }) =>
      replacedBy === undefined ? [] : [[id, replacedBy]],
    );
    this.pools =
      policy && !isEmptyPolicy(policy)
        ? new Pools(
            withReplacements(policy, { ...Object.fromEntries(underWay), ...this.replacements }),
            snapshot.partitions,
            snapshot.brokers.map(({ id }) => id),
          )
        : undefined;
    this.destinations = this.staying.filter(({ id }) => this.isDestination(id));
    const others = snapshot.brokers.filter(({ id }) => !this.isDestination(id)).sort((a, b) => a.id - b.id);
    this.brokers = [...this.destinations, ...others];
    this.indexOf = new Map(this.brokers.map(({ id }, index) => [id, index]));
    this.hasClosedBrokers = others.some(({ id }) => !this.isLeaving(id));
    const { variant, brokerIds = [] } = options.maintenance ?? {};
    this.demoted = snapshot.brokers
      .filter(({ id, demoted }) => (brokerIds.includes(id) ? variant === "demotion" : demoted) && !this.isLeaving(id))
      .map(({ id }) => id);
    this.balancedPartitions = snapshot.partitions.filter(
      ({ topic }) =>
        !isOwnTopic(topic) &&
        (options.balancedTopics?.has(topic) ?? true) &&
        (options.pool === undefined || this.pools?.ofTopic(topic) === options.pool),
    );
    this.usesRacks = options.rackAware && this.staying.some(({ rack }) => rack !== undefined);
    this.destinationsByRack = groupBy(this.destinations, ({ id }) => this.rackOf(id));
    this.rackBoundTopics = new Set(snapshot.rackBoundTopics);
  }

  broker(id: BrokerId): Broker {
    return this.byId.get(id) ?? { id, live: false };
  }

  isLeaving(id: BrokerId): boolean {
    return this.options.leaving.includes(id);
  }

  isDemoted(id: BrokerId): boolean {
    return this.demoted.includes(id);
  }

  /** The list with each replacement in its broker's place. */
  replaced(replicas: readonly BrokerId[]): BrokerId[] {
    return replicas.map((id) => this.replacements?.[id] ?? id);
  }

  isDestination(id: BrokerId): boolean {
    const broker = this.broker(id);
    const { pool } = this.options;
    return (
      broker.live && isOpen(broker) && !this.isLeaving(id) && (pool === undefined || this.pools?.ofBroker(id) === pool)
    );
  }

  /** What is levelled by itself: each pool that has a destination, or else the whole cluster. */
  get byPool(): readonly PlanningContext[] {
    if (!this.pools || this.pools.names.length === 1 || this.options.pool !== undefined) return [this];
    this.poolContexts ??= this.pools.names
      .map((pool) => new PlanningContext(this.snapshot, { ...this.options, pool, repairsPools: true }))
      .filter(({ destinations }) => destinations.length > 0);
    return this.poolContexts;
  }

  mustLeave(partition: Partition, id: BrokerId): boolean {
    if (this.isLeaving(id)) return true;
    return Boolean(this.options.repairsPools && this.pools?.isOutside(partition.topic, id)) && this.mayMove(partition);
  }

  /** Whether the replica stays on a broker that is not balanced. */
  staysOnClosed(partition: Partition, id: BrokerId): boolean {
    return !this.isDestination(id) && !this.mustLeave(partition, id);
  }

  /** Down, excluded or cordoned, and not leaving: it keeps what it has, and is not balanced. */
  isClosed(id: BrokerId): boolean {
    return !this.isDestination(id) && !this.isLeaving(id);
  }

  mayReceive(id: BrokerId): boolean {
    return this.isDestination(id) && (this.options.fill?.includes(id) ?? true);
  }

  /** Whether replicas may leave their directory on this broker for the sake of its disks. */
  mayRearrange(id: BrokerId): boolean {
    return this.mayReceive(id) || (this.isDestination(id) && (this.options.relieves?.includes(id) ?? false));
  }

  isExcludedTopic(topic: string): boolean {
    const known = this.exclusions.get(topic);
    if (known !== undefined) return known;
    const { isExcluded, settings } = this.options;
    const excluded = excludesTopic(settings, topic) || isExcluded(topic) || this.rackBoundTopics.has(topic);
    this.exclusions.set(topic, excluded);
    return excluded;
  }

  observers(partition: Partition): readonly BrokerId[] {
    return observersOf(this.snapshot, partition, this.rackBoundTopics.has(partition.topic));
  }

  /** An observer is not expected to be in sync, unless its broker is down. */
  lags(partition: Partition, id: BrokerId): boolean {
    return !partition.isr.includes(id) && !(this.broker(id).live && this.observers(partition).includes(id));
  }

  /** Kafka would refuse or never finish a move of it, or someone else is making one. */
  isStuck(partition: Partition): boolean {
    if (partition.leader === null || isMoving(partition)) return true;
    return (
      this.hasClosedBrokers &&
      partition.replicas.some((id) => !this.isLeaving(id) && (!this.broker(id).live || this.broker(id).cordoned))
    );
  }

  /** For the sake of balance. To leave a removed broker, any partition with a leader may move. */
  mayMove(partition: Partition): boolean {
    if (this.options.pinned?.has(partitionName(partition))) return false;
    return !this.isExcludedTopic(partition.topic) && !this.isStuck(partition);
  }

  /** Where racks are not in use, all brokers count as one rack without a name. */
  rackOf(id: BrokerId): string | undefined {
    return this.usesRacks ? this.broker(id).rack : undefined;
  }
}

function isOpen({ excluded, cordoned }: Broker): boolean {
  return !excluded && !cordoned;
}
