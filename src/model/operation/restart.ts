import type { Member } from "../cluster/cluster.ts";
import type { BrokerId } from "../cluster/partition.ts";

/** A rolling restart goes in steps, each of one node or of one rack's brokers. */

export const RESTART_UNITS = ["broker", "rack"] as const;
export type RestartUnit = (typeof RESTART_UNITS)[number];

/** The name under which `--accept-downtime` accepts the loss of the controller quorum. */
export const METADATA_TOPIC = "__cluster_metadata";

/** A Kafka process: a broker, a controller, or both. Its host is empty where the cluster does not tell it. */
export interface KafkaNode extends Member {
  readonly isBroker: boolean;
  readonly controller?: "standby" | "active";
}

/** "broker 3", "controller 100 (active)". */
export function nodeLabel({ id, isBroker, controller }: KafkaNode): string {
  const vote = controller && (isBroker ? `${controller} controller` : controller);
  return `${isBroker ? "broker" : "controller"} ${id}${vote ? ` (${vote})` : ""}`;
}

export const RESTART_STAGES = ["demoting", "restarting", "restoring"] as const;

export interface RestartStep {
  readonly stage: (typeof RESTART_STAGES)[number];
  readonly nodeIds: readonly BrokerId[];
  /** Those of them that are brokers. */
  readonly brokerIds: readonly BrokerId[];
  /** Those that get their leadership back. The others had been demoted before, and stay so. */
  readonly restoredIds: readonly BrokerId[];
  /** By node, a number that only its process from before the command knows: a fetch session, or the epoch that it leads. */
  readonly marks: Readonly<Record<string, number>>;
  /** The nodes that have been seen to stop. */
  readonly stoppedIds: readonly BrokerId[];
  /** The wall time until which a command that was begun may yet stop a node, even if its driver is gone. */
  readonly mayStopUntilMs?: number;
}

export interface RestartProgress {
  readonly doneIds: readonly BrokerId[];
  readonly step?: RestartStep;
}
