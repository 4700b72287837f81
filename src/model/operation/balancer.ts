import type { BrokerId } from "../cluster/partition.ts";
import type { Broker } from "../cluster/snapshot.ts";
import type { SettingInForce } from "../config/setting-layers.ts";
import type { Finding } from "../errors.ts";
import type { PartitionCounts } from "../health.ts";
import type { Origin } from "./history.ts";
import type { BrokerRemoval, OperationStatus, Phase } from "./operation.ts";
import type { Balance } from "./plan.ts";
import type { Intent, TaskKind } from "./spec.ts";

/** What the self-balancing service shows of itself, and what it can be asked. HTTP needs nothing else of it. */

export const BALANCER_STATUSES = ["STARTING", "ENABLED", "DISABLED", "ERROR"] as const;
export type BalancerStatus = (typeof BALANCER_STATUSES)[number];

export const UNEVEN_LOAD_STATUSES = [
  "STARTING",
  "BALANCING",
  "BALANCED",
  "BALANCING_FAILED",
  "DISABLED",
  "ABORTED",
] as const;
export type UnevenLoadStatus = (typeof UNEVEN_LOAD_STATUSES)[number];

export interface UnevenLoad {
  readonly status: UnevenLoadStatus;
  readonly updatedAt?: string;
  readonly error?: string;
}

/** An operation that has begun, whoever asked for it. */
export interface Task {
  readonly id: string;
  readonly spec: Intent;
  readonly kind: TaskKind | "remove" | "other";
  /** Those removed, healed, filled or relieved. */
  readonly brokerIds: readonly BrokerId[];
  /** Why, in a sentence. */
  readonly reason: string;
  readonly phase: Phase;
  readonly error?: string;
  /** A person's cancel has none. */
  readonly cancelReason?: string;
  readonly partitions: number;
  readonly bytes: number;
  readonly createdAt: string;
  readonly updatedAt: string;
}

export interface BalancerView {
  /** Undefined until the cluster has answered once. */
  readonly clusterId?: string;
  readonly status: BalancerStatus;
  readonly error?: Finding;
  /** A standby shows the leader's work. */
  readonly leads: boolean;
  readonly dryRun: boolean;
  /** False once the service has stopped, or one of its loops is stuck. */
  readonly alive: boolean;
  readonly checkedAt?: string;
  readonly checkMs?: number;
  readonly unevenLoad: UnevenLoad;
  readonly previousUnevenLoad?: UnevenLoad;
  readonly brokers: readonly Broker[];
  readonly balance?: Balance;
  /** As `kafka-ballast status` counts them. */
  readonly partitions?: PartitionCounts;
  readonly demoted: readonly { readonly brokerId: BrokerId; readonly backByMs?: number }[];
  /** What it sees and will not act on, such as a rack that is gone. */
  readonly findings: readonly Finding[];
  readonly running?: OperationStatus;
  /** Newest first, the running one included. */
  readonly tasks: readonly Task[];
  readonly removals: readonly BrokerRemoval[];
  readonly exclusions: readonly { readonly brokerId: BrokerId; readonly reason: string }[];
  readonly settings: readonly SettingInForce[];
}

/** A refusal is an OperatorError. Each request resolves once it is on record, and the view shows it. */
export interface Balancer {
  /** From memory, so that it answers while the cluster does not. */
  view(): BalancerView;
  removeBrokers(ids: readonly BrokerId[], options: { shutDown: boolean }, origin?: Origin): Promise<void>;
  exclude(ids: readonly BrokerId[], reason: string, origin?: Origin): Promise<void>;
  include(ids: readonly BrokerId[], origin?: Origin): Promise<void>;
  /** By full key; null deletes. */
  alterSettings(changes: ReadonlyMap<string, string | null>, origin?: Origin): Promise<void>;
}
