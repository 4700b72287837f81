import type { DirRef } from "../cluster/log-dirs.ts";
import type { BrokerId, PartitionRef } from "../cluster/partition.ts";
import type { Finding } from "../errors.ts";
import type { Marks } from "./marks.ts";
import type { AutoThrottle } from "./plan.ts";
import type { Progress } from "./progress.ts";
import type { RestartProgress } from "./restart.ts";
import type { Intent, ShutdownMode } from "./spec.ts";

export const RUNNING_PHASES = ["submitted", "moving", "stopping"] as const;
export const ENDED_PHASES = ["awaiting-shutdown", "drained", "removed", "rebalanced", "failed", "cancelled"] as const;
export type Phase = (typeof RUNNING_PHASES)[number] | (typeof ENDED_PHASES)[number];

export function isRunningPhase(phase: Phase): boolean {
  return RUNNING_PHASES.some((running) => running === phase);
}

/** The latest removal of one broker. */
export interface BrokerRemoval {
  readonly brokerId: BrokerId;
  readonly phase: Phase;
  /** Whether the broker was empty when last scanned. */
  readonly emptied: boolean;
  readonly shutdown: ShutdownMode;
  readonly error?: string;
  readonly updatedAt: string;
}

/** The latest emptying of one log directory. */
export interface DirRemoval extends DirRef {
  readonly phase: Phase;
  /** Whether it was empty when last scanned. */
  readonly emptied: boolean;
  /** Against new replicas, which outlasts the operation. */
  readonly closed: boolean;
  readonly error?: string;
  readonly updatedAt: string;
}

export interface LeaseHolder {
  /** Unique to one run of a process. */
  readonly id: string;
  readonly host: string;
  readonly pid: number;
  readonly service: boolean;
}

/** What keeps a broker from being empty now. */
export interface RemainingReplicas {
  readonly brokerId: BrokerId;
  readonly replicas: readonly PartitionRef[];
  /** In its log directories, though no replica list that we can see names the broker. */
  readonly unassigned: readonly PartitionRef[];
  /** Topics that ACLs hide and that are, or may be, on it. */
  readonly hiddenTopics: readonly string[];
}

export function isEmpty({ replicas, unassigned, hiddenTopics }: RemainingReplicas): boolean {
  return replicas.length + unassigned.length + hiddenTopics.length === 0;
}

export interface BrokerStatus {
  readonly brokerId: BrokerId;
  readonly removal?: BrokerRemoval;
  readonly excluded: boolean;
  /** Configs of ours that could not be put back, because the broker was down. */
  readonly unrestoredKeys: readonly string[];
  /** Only with `--check`. */
  readonly remaining?: RemainingReplicas;
}

export interface DirStatus extends DirRef {
  readonly removal?: DirRemoval;
  readonly remaining?: RemainingReplicas;
}

export interface OperationStatus {
  readonly spec: Intent;
  readonly phase: Phase;
  readonly error?: string;
  readonly updatedAt: string;
  readonly throttleBytesPerSec: number;
  readonly autoThrottle?: AutoThrottle;
  readonly cancelRequested: boolean;
  readonly paused: boolean;
  readonly progress?: Progress;
  readonly restart?: RestartProgress;
  /** With the time of its last renewal, by its own clock. */
  readonly driver?: LeaseHolder & { readonly renewedAt: string };
}

export interface Status {
  readonly brokers: readonly BrokerStatus[];
  readonly dirs?: readonly DirStatus[];
  /** The running operation, or else the last one. */
  readonly operation?: OperationStatus;
  /** The move that waits for the running maintenance to end. */
  readonly suspended?: OperationStatus;
  readonly marks?: Marks;
}

/** The per-broker configs that Kafka keeps for an id, and hands to the next broker that uses it. */
export interface LeftoverBrokerConfigs {
  readonly brokerId: BrokerId;
  readonly ourKeys: readonly string[];
  /** Undefined where the broker was already down, so that they could not be read. */
  readonly otherKeys?: readonly string[];
}

export type Outcome =
  | { readonly kind: "removed"; readonly already: boolean; readonly inherited: readonly LeftoverBrokerConfigs[] }
  | {
      readonly kind: "awaiting-shutdown";
      readonly stillUp: readonly BrokerId[];
      /** Whether Kafka itself keeps new replicas off them. */
      readonly cordoned: boolean;
      readonly quorumRisk?: Finding;
      readonly inherited: readonly LeftoverBrokerConfigs[];
    }
  | { readonly kind: "drained"; readonly cordoned: boolean }
  | { readonly kind: "emptied"; readonly cordoned: boolean }
  | { readonly kind: "rebalanced"; readonly already: boolean }
  | { readonly kind: "restarted" }
  | {
      readonly kind: "demoted" | "restored" | "recovered";
      readonly already: boolean;
      /** What the brokers lead now. */
      readonly leads: readonly PartitionRef[];
    }
  | { readonly kind: "cancelled"; readonly shutdownRan: boolean }
  | { readonly kind: "handed-over" }
  | { readonly kind: "unfinished"; readonly progress?: Progress; readonly withService?: boolean };

/** The brokers that the service will fill, now that they are open to replicas again. */
export interface Refill {
  readonly brokerIds: readonly BrokerId[];
  /** If the service has yet to be switched on, or started. */
  readonly awaits?: "enable" | "start";
}

export interface Cancellation {
  /** The running operation, or else the removal or emptying that was meant. */
  readonly intent: Intent;
  readonly wasRunning: boolean;
  /** Whose exclusion is lifted. */
  readonly included: readonly BrokerId[];
  /** Which takes new replicas again. */
  readonly opened?: DirRef;
  /** Which have come back with configs of ours, now cleared. */
  readonly cleared: readonly BrokerId[];
  /** False in a dry run, and when told to stop first. */
  readonly finished: boolean;
}
