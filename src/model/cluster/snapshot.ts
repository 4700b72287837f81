import type { BrokerId, PartitionRef } from "./partition.ts";
import type { PlacementPolicy } from "./placement-policy.ts";

export interface Broker {
  readonly id: BrokerId;
  readonly rack?: string;
  readonly live: boolean;
  /** It does not exist: a dry run plans as if it did. */
  readonly added?: boolean;
  /** Kafka refuses any replica list that names an unregistered broker. */
  readonly unregistered?: boolean;
  /** Marked in our state as taking no new replicas. */
  readonly excluded?: boolean;
  /** Marked in our state as leading nothing that another replica can lead. */
  readonly demoted?: boolean;
  /** Every log directory is cordoned in Kafka itself, and no operation of ours would lift that. */
  readonly cordoned?: boolean;
  /** By a removal with `--replace-with` that is not finished. */
  readonly replacedBy?: BrokerId;
  /** The working ones, where they are known. */
  readonly logDirs?: readonly Directory[];
  readonly offlineLogDirs?: readonly string[];
  readonly diskBytes?: number;
  /** Disk in use that no known replica accounts for. */
  readonly otherBytes?: number;
  /** `diskBytes` is an equal part of a volume that other brokers use too. */
  readonly sharesVolume?: boolean;
  /** The cores that it may use. */
  readonly cpuCores?: number;
  /** The cores that it kept busy at the peak of the measured window, whatever for. */
  readonly cpuUsedCores?: number;
}

export interface Partition extends PartitionRef {
  /** Known only of a live cluster. */
  readonly topicId?: string;
  /** Where the partition will settle, never Kafka's widened mid-move list. */
  readonly replicas: readonly BrokerId[];
  readonly leader: BrokerId | null;
  readonly isr: readonly BrokerId[];
  readonly adding: readonly BrokerId[];
  readonly removing: readonly BrokerId[];
  /** Confluent's replicas that are not meant to be in sync, where a listing has named them. */
  readonly observers?: readonly BrokerId[];
  /** The order of the replicas that a demotion has changed, and that restoring puts back. */
  readonly orderBefore?: readonly BrokerId[];
  /** Only on brokers that have several directories. */
  readonly dirs?: DirsByBroker;
  /** Where a replica is being copied to within its broker. */
  readonly futureDirs?: DirsByBroker;
  /** The disk that a replica needs: the leader's size, or in a tiered topic that of the largest replica. */
  readonly sizeBytes?: number;
  /** Set in a tiered topic: the leader's local log, which is all that a new replica copies. */
  readonly localBytes?: number;
  readonly bytesInPerSec?: number;
  readonly bytesOutPerSec?: number;
  /** The cores that it keeps busy on its leader, and on each follower. `withPartitionCpu` works them out. */
  readonly leaderCpuCores?: number;
  readonly followerCpuCores?: number;
}

export const FACTOR_SETTINGS = [
  "default.replication.factor",
  "offsets.topic.replication.factor",
  "transaction.state.log.replication.factor",
] as const;

/** What the brokers are configured to do that bears on a plan. */
export interface BrokerTraits {
  /** Confluent's own balancer is on. */
  readonly selfBalancing: boolean;
  /** A new replica copies only what is not in tiered storage yet. */
  readonly skipsTieredData: boolean;
}

export interface Snapshot {
  readonly clusterId?: string;
  readonly takenAt?: string;
  /** Made from a listing that leaves partitions out, so it cannot show a broker to be empty. */
  readonly partial?: boolean;
  /** Set where the rates are peaks from Prometheus: the length of their window. */
  readonly peakOfMs?: number;
  readonly brokers: readonly Broker[];
  readonly partitions: readonly Partition[];
  /** Topics with `confluent.placement.constraints`, whose replicas may only move within their rack. */
  readonly rackBoundTopics: readonly string[];
  /** Whether the brokers let consumers fetch from followers. */
  readonly followerFetching?: boolean;
  /** The stored placement policy. */
  readonly placement?: PlacementPolicy;
  /** By topic, how many observers those constraints ask for. Known only of a live cluster, where a replica is out of sync. */
  readonly observerCounts?: ReadonlyMap<string, number>;
  /** Known only of a live cluster. */
  readonly brokerTraits?: BrokerTraits;
  /** By topic, the `min.insync.replicas` in force, where it is known. */
  readonly minIsrs?: ReadonlyMap<string, number>;
  /** The `confluent.balancer.*` settings that were changed live. */
  readonly liveSettings?: Readonly<Record<string, string>>;
  /** By partition, the lists that a removal with `--replace-with` began from. A move that is cancelled loses their order. */
  readonly listsBeforeSwap?: ReadonlyMap<string, readonly BrokerId[]>;
  /** The replication factors that brokers give to topics they create. */
  readonly factorSettings: Readonly<Partial<Record<(typeof FACTOR_SETTINGS)[number], number>>>;
}

/** Every broker that has the partition on disk now, mid-move leavers included. */
export function holdersOf(partition: Partition): readonly BrokerId[] {
  return partition.removing.length === 0 ? partition.replicas : [...partition.replicas, ...partition.removing];
}

export function copyBytesOf({ sizeBytes = 0, localBytes = sizeBytes }: Partition): number {
  return localBytes;
}

/** Whether a replica of a new list is in sync once the move has ended: a new one always is. */
export function willBeInSync({ isr, replicas }: Partition, id: BrokerId): boolean {
  return isr.includes(id) || !replicas.includes(id);
}

export function isMoving(partition: Partition): boolean {
  return partition.adding.length > 0 || partition.removing.length > 0;
}

/** Ids that replica lists name and the broker list does not. Kafka lists only live brokers, so these are dead. */
export function unlistedBrokerIds(listed: readonly { id: BrokerId }[], partitions: readonly Partition[]): BrokerId[] {
  const ids = new Set<BrokerId>();
  for (const partition of partitions) for (const id of holdersOf(partition)) ids.add(id);
  for (const { id } of listed) ids.delete(id);
  return [...ids];
}

/** A working log directory. */
export interface Directory {
  readonly path: string;
  /** A name that the broker's directories on one volume have in common. Left out, it has a volume to itself. */
  readonly volume?: string;
  /** These two are of the whole volume. */
  readonly diskBytes?: number;
  readonly otherBytes?: number;
  /** In Kafka itself. */
  readonly cordoned?: boolean;
  /** Marked in our state as being emptied. */
  readonly excluded?: boolean;
}

/** By broker, the directory that holds its replica of one partition. An object would take a slot for every lower id. */
export type DirsByBroker = ReadonlyMap<BrokerId, string>;
