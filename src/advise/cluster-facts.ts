import type { ConsumerGroup, LogDir } from "../model/cluster/cluster.ts";
import type { BrokerId } from "../model/cluster/partition.ts";
import type { Throttle } from "../model/cluster/reassignment.ts";
import type { Partition, Snapshot } from "../model/cluster/snapshot.ts";
import type { Quota } from "../model/config/quotas.ts";
import type { GoalLevels, Leaders } from "../model/operation/plan.ts";
import type { Repeated } from "./commands.ts";

/** All that the cluster rules know. */
export interface ClusterFacts {
  readonly snapshot: Snapshot;
  readonly repeated: Repeated;
  readonly maxDiskLoad: number;
  readonly partitionBytesPerSec: number;
  /** The configured value, where it is known. */
  minIsrOf(topic: string): number | undefined;
  /** The planner's own view, so that what is reported is what a rebalance would mend. */
  readonly planner: {
    readonly usesRacks: boolean;
    breaksRackRule(partition: Partition): boolean;
    /** Of the placement policy. */
    violations(): Readonly<Record<"outsidePool" | "ledByOtherRack", readonly Partition[]>>;
    isExcluded(topic: string): boolean;
    levels(): readonly GoalLevels[];
    leaders(): readonly Leaders[];
  };
  readonly live?: LiveFacts;
  readonly sample?: Sample;
}

/** What no snapshot holds. */
export interface LiveFacts {
  /** Those that are set. */
  readonly throttles: readonly Throttle[];
  /** The throttle rates that brokers take from the cluster default. */
  readonly defaultRateKeys: readonly string[];
  /** False before Kafka 3.7, where a min ISR above the replica count fails every write with acks=all. Only an audit asks. */
  readonly capsMinIsr?: boolean;
  /** Without their replicas. */
  readonly logDirs: ReadonlyMap<BrokerId, readonly LogDir[]>;
  /** A key that a broker hides or lacks is left out. */
  readonly brokerConfigs: ReadonlyMap<BrokerId, ReadonlyMap<string, string>>;
  /** Undefined where the cluster does not list them. */
  readonly quotas?: readonly Quota[];
}

export interface OffsetReading {
  readonly atMs: number;
  readonly endOffset: number;
  /** By group. */
  readonly committed: ReadonlyMap<string, number>;
}

export interface Sample {
  readonly lengthMs: number;
  /** By partition name, oldest first. */
  readonly offsets: ReadonlyMap<string, readonly OffsetReading[]>;
  /** By name, oldest first. */
  readonly groups: ReadonlyMap<string, readonly ConsumerGroup[]>;
  /** For each broker that was receiving replicas all along. */
  readonly backlogs: ReadonlyMap<BrokerId, { readonly beforeBytes: number; readonly afterBytes: number }>;
}

export const AUTHORIZER_KEY = "authorizer.class.name";
/** Empty in ZooKeeper mode. */
export const ROLES_KEY = "process.roles";
export const AUTO_CREATE_KEY = "auto.create.topics.enable";

export function needsCluster({ live }: ClusterFacts): string | undefined {
  return live ? undefined : "They need a live cluster.";
}

export function needsSample(facts: ClusterFacts): string | undefined {
  return needsCluster(facts) ?? (facts.sample ? undefined : "Add --sample 30s.");
}
