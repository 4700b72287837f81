import type { Member } from "../model/cluster/cluster.ts";
import type { BrokerId } from "../model/cluster/partition.ts";
import type { PlacementPolicy } from "../model/cluster/placement-policy.ts";
import type { Finding } from "../model/errors.ts";
import type { GoalName, PlanSummary, SavedPlan } from "../model/operation/plan.ts";
import type { Progress } from "../model/operation/progress.ts";

/** How to reach a cluster. Each field is the flag of that name. */
export interface Connection {
  /** HOST:PORT, with commas between several. */
  readonly bootstrapServer?: string;
  /** The path of a Kafka client properties file, for TLS and logins. */
  readonly commandConfig?: string;
  /** A path that stands in for the state topic. */
  readonly stateFile?: string;
}

/** What to plan, and the rules and pace that the plan then runs under. It needs `removeBrokers`, `rebalance` or both. */
export interface PlanOptions {
  readonly removeBrokers?: readonly BrokerId[];
  /** Level the whole cluster. */
  readonly rebalance?: boolean;
  readonly goals?: readonly GoalName[];
  readonly tolerancePercent?: number;
  /** Names or anchored regular expressions of the only topics that may move for balance. */
  readonly topics?: readonly string[];
  /** Likewise, of topics that stay put, except to leave a removed broker. */
  readonly excludeTopics?: readonly string[];
  /** In place of the stored policy, or the snapshot's. */
  readonly placement?: PlacementPolicy;
  /** Racks that the cluster or file does not give. */
  readonly racks?: Readonly<Record<BrokerId, string>>;
  /** The capacity of every broker, or of some by id. */
  readonly diskBytes?: number | Readonly<Record<BrokerId, number>>;
  readonly allowFewerRacks?: boolean;
  readonly copyWithinRack?: boolean;
  /** For each broker. Left out, it is the setting. */
  readonly throttleBytesPerSec?: number;
  /** Balancer settings by key, as `--override` takes them. */
  readonly settings?: Readonly<Record<string, string | number | boolean>>;
}

/** Moves, and what they are for. Plain data, so it can be stored or sent as JSON. */
export interface Plan extends SavedPlan {
  readonly options: PlanOptions;
}

/** A plan with its costs and its effect on each broker. */
export interface ProposedPlan extends PlanSummary {
  readonly options: PlanOptions;
  readonly warnings: readonly Finding[];
}

export type Event =
  | { readonly type: "note"; readonly message: string }
  | { readonly type: "warning"; readonly finding: Finding }
  | { readonly type: "progress"; readonly progress: Progress };

export interface EventOptions {
  /** If it throws, the work stops in good order, and the call rejects with that error. */
  readonly onEvent?: (event: Event) => void;
}

export interface ReadSnapshotOptions extends EventOptions {
  /** The path of saved `kafka-log-dirs` output, for sizes. */
  readonly logDirs?: string;
}

export interface ReadClusterOptions extends EventOptions {
  /** Watch the traffic for this long, for the network goals. */
  readonly sampleMs?: number;
  /** Take peak traffic and CPU from Prometheus. `config` is the path of a file, as `--prometheus-config` takes it. */
  readonly prometheus?: { readonly url: string; readonly windowMs?: number; readonly config?: string };
  readonly signal?: AbortSignal;
}

export interface ExecuteOptions extends EventOptions {
  /** Starts nothing new, tidies up, and resolves as "unfinished". Moves in flight go on, throttled. */
  readonly signal?: AbortSignal;
  /** Why, for `kafka-ballast history`. */
  readonly reason?: string;
  /** Stops the removed brokers once they are empty. Without it, stop them yourself and execute the plan again. */
  readonly stopBrokers?: (brokers: readonly Member[], signal: AbortSignal) => Promise<unknown>;
}
