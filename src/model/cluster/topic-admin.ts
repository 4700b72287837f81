import type { ClusterError } from "../errors.ts";
import type { BrokerId, PartitionRef } from "./partition.ts";

/** What kafka-topics and kafka-leader-election ask of a cluster. */

const INTERNAL_TOPICS = ["__consumer_offsets", "__transaction_state", "__share_group_state"];

/** Kafka makes these itself. */
export function isInternalTopic(topic: string): boolean {
  return INTERNAL_TOPICS.includes(topic);
}

export interface ListedTopic {
  readonly topic: string;
  readonly topicId?: string;
  readonly partitionCount: number;
}

export interface PartitionDetails extends PartitionRef {
  readonly leader: BrokerId | null;
  readonly replicas: readonly BrokerId[];
  readonly isr: readonly BrokerId[];
  /** Eligible leader replicas (KIP-966), where Kafka reports them. */
  readonly elr: readonly BrokerId[] | null;
  readonly lastKnownElr: readonly BrokerId[] | null;
}

export interface DescribedPartition extends PartitionDetails {
  readonly move?: { readonly adding: readonly BrokerId[]; readonly removing: readonly BrokerId[] };
  /** Mid-move, the one from before. */
  readonly factor: number;
}

export interface TopicDetails {
  readonly topic: string;
  readonly topicId?: string;
  /** In order. */
  readonly partitions: readonly PartitionDetails[];
  /** Those that are not Kafka's defaults, whether the topic or a broker sets them. Sorted. */
  readonly configs: readonly (readonly [key: string, value: string | null])[];
  readonly minIsr: number;
  /** Why its configs cannot be read. */
  readonly error?: ClusterError;
}

/** A topic to create, or one to give more partitions. What is left out is for Kafka to choose. */
export interface TopicRequest {
  readonly topic: string;
  /** The partitions that it has. None makes this a creation. */
  readonly present: number;
  /** The partitions that it is to have. */
  readonly partitionCount?: number;
  /** The replicas of each new partition. */
  readonly assignment?: readonly (readonly BrokerId[])[];
  /** These two are for a creation. */
  readonly factor?: number;
  readonly configs?: ReadonlyMap<string, string>;
}

export interface TopicAnswer {
  readonly request: TopicRequest;
  readonly error?: ClusterError;
  /** Of a creation, with the cluster's defaults filled in. Only a user who may read the topic's configs is told. */
  readonly resolved?: { readonly partitionCount: number; readonly factor: number; readonly isRackBound: boolean };
}

export interface Deletion {
  readonly topic: string;
  readonly error?: ClusterError;
}

/** In the order of their numbers on the wire. */
export const ELECTION_TYPES = ["preferred", "unclean"] as const;
export type ElectionType = (typeof ELECTION_TYPES)[number];

export interface Election extends PartitionRef {
  /** "demoted" is one that we leave out, since it would make a demoted broker lead. */
  readonly outcome: "elected" | "not-needed" | "demoted" | "failed";
  readonly error?: ClusterError;
}

export interface TopicAdmin {
  /** Sorted by name. */
  listTopics(): Promise<ListedTopic[]>;
  /** Those that exist, in the order given. Eligible leaders are read only with `partitionsPerAnswer`. */
  detailTopics(names: readonly string[], partitionsPerAnswer?: number): Promise<TopicDetails[]>;
  /** An answer for each. Unlike other writes, these two fail when they are repeated. */
  addPartitions(requests: readonly TopicRequest[], options: { readonly validateOnly: boolean }): Promise<TopicAnswer[]>;
  deleteTopics(names: readonly string[]): Promise<Deletion[]>;
  /** Without `partitions`, for every one that needs it, those that ACLs hide too. */
  electLeaders(type: ElectionType, partitions?: readonly PartitionRef[]): Promise<Election[]>;
}
