import { without } from "../collections.ts";
import type { ConfigChange, ConfigEntry, ConfigResource } from "../config/keys.ts";
import type { ClusterError } from "../errors.ts";
import type { Acl, TopicPattern } from "./acl.ts";
import type { BrokerId, PartitionRef } from "./partition.ts";
import type { QuorumReplica, QuorumState } from "./quorum.ts";
import type { Placement } from "./reassignment.ts";
import type { RecordLog } from "./record-log.ts";
import type { TopicAdmin } from "./topic-admin.ts";

export interface Member {
  readonly id: BrokerId;
  readonly host: string;
  readonly port: number;
  readonly rack?: string;
  readonly live: boolean;
}

export interface Membership {
  readonly clusterId: string;
  /** Live brokers, and from Kafka 4.0 those that are down but still registered. */
  readonly brokers: readonly Member[];
}

/** As Kafka reports it: mid-move, `replicas` is the target followed by the leavers. */
export interface PartitionState extends PartitionRef {
  /** Tells a topic from an earlier one of its name. */
  readonly topicId?: string;
  readonly leader: BrokerId | null;
  readonly replicas: readonly BrokerId[];
  readonly isr: readonly BrokerId[];
}

export interface TopicListing {
  readonly partitions: readonly PartitionState[];
  /** Topics asked for by name that ACLs hide. A listing of all topics leaves them out without a word. */
  readonly deniedTopics: readonly string[];
}

export interface Reassignment extends PartitionRef {
  readonly replicas: readonly BrokerId[];
  readonly adding: readonly BrokerId[];
  readonly removing: readonly BrokerId[];
}

export interface ReassignmentTarget extends PartitionRef {
  /** Null cancels the move. */
  readonly replicas: readonly BrokerId[] | null;
}

export interface StoredReplica extends PartitionRef {
  readonly sizeBytes: number;
  /** The second copy of a replica that is on its way from another of the broker's directories. */
  readonly future?: boolean;
  /** How many records it is behind, if any. */
  readonly offsetLag?: number;
}

export interface LogDir {
  readonly path: string;
  readonly offline: boolean;
  readonly cordoned: boolean;
  /** Of the whole volume, which other directories and programs may share. Kafka 3.3 and newer. */
  readonly volume?: { readonly totalBytes: number; readonly usableBytes: number };
  readonly replicas: readonly StoredReplica[];
}

export interface ResourceConfigs {
  readonly resource: ConfigResource;
  readonly entries: readonly ConfigEntry[];
}

export interface OffsetRange extends PartitionRef {
  /** Of what is on local disk. */
  readonly startOffset: number;
  readonly endOffset: number;
}

export interface Commit extends PartitionRef {
  readonly group: string;
  readonly offset: number;
}

export interface Commits {
  readonly commits: readonly Commit[];
  readonly deniedGroups: readonly string[];
}

export interface ConsumerGroup {
  readonly name: string;
  readonly rebalancing: boolean;
  /** Their ids. Consumers that assign partitions to themselves are not members. */
  readonly members: readonly string[];
  readonly assigned: readonly PartitionRef[];
  /** Rises with each rebalance. The classic protocol does not show it. */
  readonly epoch?: number;
}

export interface NewTopic {
  readonly name: string;
  /** Of its single partition. */
  readonly replicas: readonly BrokerId[];
  readonly configs: Readonly<Record<string, string>>;
}

export interface WriteOptions {
  /** Kafka checks the request, its policies included, and changes nothing. */
  readonly validateOnly?: boolean;
}

/** One item that was refused, in a request that was otherwise carried out. */
export interface Rejection<T> {
  readonly item: T;
  readonly error: ClusterError;
}

/** "unknown" is any other failure, such as a firewall's silence. */
export type PortState = "open" | "refused" | "unknown";

/** A Kafka cluster. Calls throw ClusterError. Every write is safe to repeat, and "already so" is success. */
export interface Cluster extends TopicAdmin {
  describeBrokers(): Promise<Membership>;
  /** Undefined where the cluster cannot tell. */
  isRegistered(id: BrokerId): Promise<boolean | undefined>;
  canCordon(): Promise<boolean>;
  /** The very items of `wanted` that Kafka does not confirm. A topic need not exist. Without Describe it confirms none. */
  missingAcls(wanted: readonly Acl[]): Promise<Acl[]>;
  /** The topic names and prefixes that any ACL is about. Undefined where the authorizer does not list its ACLs. */
  describeAclTopics(): Promise<TopicPattern[] | undefined>;
  /** Leaves a mark in the memory of a broker's process. Undefined if it has no room for one. */
  markProcess(id: BrokerId): Promise<number | undefined>;
  /** Whether the process that answers is the one that was marked. Undefined if the mark may have been lost otherwise. */
  isSameProcess(id: BrokerId, mark: number): Promise<boolean | undefined>;
  /** Connects and hangs up, without a word of Kafka's protocol. */
  probePort(node: Pick<Member, "host" | "port">): Promise<PortState>;
  describeQuorum(): Promise<QuorumState>;
  /** Whether every controller asks before it calls an election (KIP-996), so that one without a vote disturbs nobody. */
  hasPreVote(): Promise<boolean>;
  /** All topics, or the named ones that exist. */
  describeTopics(names?: readonly string[]): Promise<TopicListing>;
  listReassignments(): Promise<Reassignment[]>;
  describeLogDirs(id: BrokerId, only?: readonly PartitionRef[]): Promise<LogDir[]>;
  /** As broker `id` sees them, which alone can describe itself; or as a controller does. Leaves out unknown topics. */
  describeConfigs(
    id: BrokerId,
    resources: readonly ConfigResource[],
    keys?: readonly string[],
  ): Promise<ResourceConfigs[]>;
  /** Leaves out partitions that the broker does not lead. */
  describeOffsets(leader: BrokerId, partitions: readonly PartitionRef[]): Promise<OffsetRange[]>;
  /** Of the groups that this broker coordinates. */
  describeCommits(id: BrokerId): Promise<Commits>;
  /** Those that this broker coordinates and this user may describe. */
  describeGroups(id: BrokerId): Promise<ConsumerGroup[]>;
  alterConfigs(changes: readonly ConfigChange[], options?: WriteOptions): Promise<Rejection<ConfigChange>[]>;
  reassign(targets: readonly ReassignmentTarget[]): Promise<Rejection<ReassignmentTarget>[]>;
  /** Between one broker's own directories. Naming the one that a replica is in cancels its move. */
  moveToLogDirs(id: BrokerId, placements: readonly Placement[]): Promise<Rejection<Placement>[]>;
  electPreferredLeaders(partitions: readonly PartitionRef[]): Promise<Rejection<PartitionRef>[]>;
  unregisterBroker(id: BrokerId): Promise<void>;
  removeVoter(voter: QuorumReplica): Promise<void>;
  /** Does nothing before Kafka 4.4, which keeps such registrations for good. */
  unregisterController(id: number): Promise<void>;
  createTopic(topic: NewTopic, options?: WriteOptions): Promise<void>;
  /** Partition 0 of a topic, on connections of its own, so that a slow admin call never delays it. */
  openLog(topic: string): RecordLog;
  /** Also fails the calls under way. */
  close(): void;
}

export function targetOf(reassignment: Reassignment): BrokerId[] {
  return without(reassignment.replicas, reassignment.removing);
}

export function liveIds({ brokers }: { readonly brokers: readonly { id: BrokerId; live: boolean }[] }): BrokerId[] {
  return brokers.filter(({ live }) => live).map(({ id }) => id);
}

export function throwIfRejected(rejections: readonly Rejection<unknown>[]): void {
  if (rejections[0]) throw rejections[0].error;
}
