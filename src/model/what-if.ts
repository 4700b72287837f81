import type { BrokerId } from "./cluster/partition.ts";
import type { Broker, Partition } from "./cluster/snapshot.ts";
import type { Finding } from "./errors.ts";
import type { GoalName, PlanSummary } from "./operation/plan.ts";

/** The answers of `kafka-advisor --capacity` and `--lose`. */

export const SURVIVALS = ["none", "broker", "rack"] as const;
export type Survival = (typeof SURVIVALS)[number];

/** These two are Cruise Control's. Bursts and recovery need the rest. */
export const MAX_NETWORK_LOAD = 0.8;
export const DEFAULT_MAX_CPU_PERCENT = 70;

/** What no setting says of a broker's limits. */
export interface TrafficLimits {
  /** Of its network, in each direction. */
  readonly networkBytesPerSec?: number;
  readonly maxCpuLoad: number;
}

/** One broker's load against one of its limits. */
export interface Usage {
  readonly goal: GoalName;
  readonly broker: Broker;
  readonly load: number;
  readonly limit: number;
  /** The failure that takes it so high, such as "broker 4" or "rack a". */
  readonly lost?: string;
}

export function fractionOf({ load, limit }: Usage): number {
  return load / limit;
}

/** Loads are sums of fractions, so one that is at its limit may come out a hair above. */
export function isPastLimit(fraction: number): boolean {
  return fraction > 1 + 1e-9;
}

export function busiestOf(usages: readonly Usage[]): Usage | undefined {
  return usages.reduce<Usage | undefined>((a, b) => (a && fractionOf(a) >= fractionOf(b) ? a : b), undefined);
}

export interface CapacityQuestion extends TrafficLimits {
  readonly growthPercent: number;
  readonly survive: Survival;
}

export interface BrokerCount {
  readonly pool?: string;
  readonly rack?: string;
  /** Those that can take replicas. */
  readonly now: number;
  readonly needed: number;
}

/** Why one broker fewer will not do. */
export interface Cause {
  readonly goal: GoalName | "controllers";
  /** Finishes the sentence "With one broker fewer,". */
  readonly reason: string;
}

export interface Capacity extends CapacityQuestion {
  readonly cause: Cause;
  /** Empty without pools. A pool that has no topics keeps its brokers, and has no cause. */
  readonly pools: readonly (BrokerCount & { readonly cause?: Cause })[];
  /** For each rack of each pool. */
  readonly racks: readonly BrokerCount[];
  /** The limits that were judged, each with the brokers that it alone would need if partitions could be split. */
  readonly limits: readonly { readonly goal: GoalName; readonly leastBrokers: number }[];
  /** Whether the limits hold with no change at all. A cluster can have brokers to spare, and still overload some. */
  readonly holdsNow: boolean;
  /** With made-up ids. */
  readonly adding: readonly Broker[];
  /** The one that holds least comes first. `why` is set for one that can take no replicas, and so was not counted. */
  readonly removing: readonly { broker: Broker; replicas: number; bytes: number; why?: string }[];
  /** Undefined where the cluster holds the load as it is. `goals` is set where they are not the default ones. */
  readonly plan?: { summary: PlanSummary; tolerancePercent: number; goals?: readonly GoalName[] };
  /** Today's load where it is; the grown load once the plan has run; and each broker's highest after any one failure. */
  readonly usage: Readonly<Record<"today" | "planned" | "failed", readonly Usage[]>>;
  /** The most partitions that one such failure takes offline, however many brokers there are. */
  readonly unprotected: number;
}

export interface Survivor {
  readonly broker: Broker;
  readonly leaders: Change;
  /** Network and CPU, where they are known. */
  readonly traffic: readonly (Change & { readonly goal: GoalName })[];
}

export interface Change {
  readonly before: number;
  readonly after: number;
}

export interface Outage {
  /** Such as "rack a" or "brokers 4 and 5". */
  readonly name: string;
  readonly lostIds: readonly BrokerId[];
  readonly racks: readonly string[];
  /** Set where the controllers lose their majority, so that no leader is elected and no ISR shrinks. */
  readonly quorumLoss?: Finding;
  /** Every partition, as Kafka would then describe it. */
  readonly partitions: readonly Partition[];
  readonly offline: readonly Partition[];
  /** Of those that have a leader. */
  readonly belowMinIsr: readonly Partition[];
  /** Topics whose `min.insync.replicas` is unknown, so that they are missing from that list. */
  readonly unknownMinIsrs: number;
  /** How many partitions are offline, or below the minimum, already. */
  readonly already: { readonly offline: number; readonly belowMinIsr: number };
  readonly newLeaders: number;
  readonly survivors: readonly Survivor[];
  /** Of network and CPU, where their capacity is known. */
  readonly usage: readonly Usage[];
  /** The removal of every broker that is then down, or why it would be refused. */
  readonly healing: { readonly plan?: PlanSummary; readonly refusals: readonly Finding[] };
}

/** The disk that will be full first. */
export interface DiskOutlook {
  /** The time between two snapshots. Without it the growth is the write rate, as if retention deleted nothing. */
  readonly measuredOverMs?: number;
  /** Undefined if no disk grows. */
  readonly first?: {
    readonly brokerId: BrokerId;
    /** Of one of several disks. */
    readonly path?: string;
    readonly bytesPerDay: number;
    readonly daysToLimit: number;
    readonly daysToFull: number;
  };
}
