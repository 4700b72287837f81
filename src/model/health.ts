import type { Advice, Gap } from "./advice.ts";
import type { BrokerId } from "./cluster/partition.ts";
import type { Throttle } from "./cluster/reassignment.ts";
import type { Status } from "./operation/operation.ts";

/** What `kafka-ballast status` shows. Whatever is undefined could not be seen. */
export interface Health {
  readonly clusterId?: string;
  readonly takenAt?: string;
  /** Worst first. */
  readonly problems: readonly Advice[];
  readonly gaps: readonly Gap[];
  readonly brokers: readonly BrokerHealth[];
  readonly quorum?: QuorumHealth;
  readonly partitions: PartitionCounts;
  /** Those that are set, cluster defaults included. */
  readonly throttles?: readonly Throttle[];
  readonly operations?: Status;
}

export interface BrokerHealth {
  readonly id: BrokerId;
  readonly rack?: string;
  /** Kafka lists an unreachable one as up, and it does not answer us. */
  readonly state: "up" | "down" | "unreachable";
  readonly replicaBytes?: number;
  readonly diskBytes?: number;
  /** The part of the disk that is in use, by replicas or anything else. */
  readonly diskLoad?: number;
  readonly replicas: number;
  readonly leaders: number;
  readonly demoted: boolean;
  readonly excluded: boolean;
  readonly cordoned: boolean;
}

export interface QuorumHealth {
  /** Empty in ZooKeeper mode. */
  readonly voters: readonly number[];
  /** The voters that are down, or have not caught up. */
  readonly behind: readonly number[];
  /** A snapshot shows neither of these. */
  readonly leaderId?: number;
  readonly isDynamic?: boolean;
}

export interface PartitionCounts {
  readonly topics: number;
  readonly total: number;
  readonly offline: number;
  /** These two are of the partitions that have a leader. */
  readonly underMinIsr?: number;
  readonly underReplicated: number;
  readonly moving?: number;
  readonly changingLogDir: number;
}
