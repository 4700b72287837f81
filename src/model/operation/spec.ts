import type { BrokerFacts } from "../cluster/broker-facts.ts";
import type { DirRef } from "../cluster/log-dirs.ts";
import { isSameDir } from "../cluster/log-dirs.ts";
import type { BrokerId, Replacements } from "../cluster/partition.ts";
import type { PlacementPolicy } from "../cluster/placement-policy.ts";
import { sameMembers } from "../collections.ts";
import type { SettingLayers, SettingValues } from "../config/setting-layers.ts";
import type { Maintenance } from "./marks.ts";
import type { GoalName } from "./plan.ts";
import { DEFAULT_GOALS, DEFAULT_TOLERANCE_PERCENT } from "./plan.ts";
import type { RestartUnit } from "./restart.ts";

/** The one description of an operation. Commands, the library and the service make it, and drivers read it from the log. */

export const TASK_KINDS = ["heal", "fill", "relieve", "balance"] as const;
export type TaskKind = (typeof TASK_KINDS)[number];

/** An operation that the kafka-balancer service has begun by itself. */
export interface OwnTask {
  readonly kind: TaskKind;
  /** Those healed, filled or relieved. */
  readonly brokerIds: readonly BrokerId[];
  readonly reason: string;
}

/** What an operation is for. */
export type Intent =
  | {
      readonly kind: "removal";
      readonly brokerIds: readonly BrokerId[];
      readonly replacements?: Replacements;
      /** Those that are controllers too also leave the quorum. */
      readonly removeVoter?: true;
    }
  | { readonly kind: "rebalance" }
  /** A plan file, as it is. */
  | { readonly kind: "reassignment" }
  /** It first opens to new replicas what the undone operation had closed. */
  | { readonly kind: "rollback"; readonly reopens: readonly BrokerId[]; readonly reopensDir?: DirRef }
  | { readonly kind: "emptying"; readonly logDir: DirRef }
  /** `backByMs` is the wall time until which the brokers are neither healed nor given up on. */
  | { readonly kind: "demotion"; readonly brokerIds: readonly BrokerId[]; readonly backByMs?: number }
  | { readonly kind: "restoration"; readonly brokerIds: readonly BrokerId[] }
  | { readonly kind: "recovery"; readonly brokerIds: readonly BrokerId[] }
  /** Its ids may be those of controllers too. */
  | { readonly kind: "restart"; readonly brokerIds: readonly BrokerId[]; readonly by: RestartUnit }
  | { readonly kind: "task"; readonly task: OwnTask };

export type OperationKind = Intent["kind"];
export type IntentOf<Kind extends OperationKind> = Extract<Intent, { kind: Kind }>;

/** Who stops removed brokers: a shutdown command, the operator, or nobody (`--no-shutdown`). */
export const SHUTDOWN_MODES = ["command", "operator", "none"] as const;
export type ShutdownMode = (typeof SHUTDOWN_MODES)[number];

/** What an operation keeps to, whoever drives it. */
export interface Limits {
  readonly settings: Pick<SettingLayers, "file" | "override">;
  readonly goals: readonly GoalName[];
  readonly tolerancePercent: number;
  /** Set where the whole cluster is levelled. */
  readonly levelling?: { readonly fill?: readonly BrokerId[]; readonly maxBytes?: number; readonly maxMoves?: number };
  readonly topics?: readonly RegExp[];
  readonly excludeTopics?: readonly RegExp[];
  /** Takes the place of those two on record: the topics that they allowed when the operation began. */
  readonly movableTopics?: readonly string[];
  /** In place of the stored one. */
  readonly placement?: PlacementPolicy;
  readonly facts: BrokerFacts;
  readonly rackAware: boolean;
  readonly allowFewerRacks: boolean;
  readonly skipOffline: boolean;
  readonly copyWithinRack?: boolean;
  readonly shutdown: ShutdownMode;
  readonly maxMovesPerBroker?: number;
  readonly deadAfterMs?: number;
  readonly logDirBytesPerSec?: number;
  /** Of a restart: the topics that may be unavailable where no waiting could prevent that, and the time between steps. */
  readonly downtimeTopics?: readonly RegExp[];
  readonly stepGapMs?: number;
}

export type OperationSpec = Intent & { readonly limits: Limits };

export const DEFAULT_LIMITS: Limits = {
  settings: {},
  goals: DEFAULT_GOALS,
  tolerancePercent: DEFAULT_TOLERANCE_PERCENT,
  facts: {},
  rackAware: true,
  allowFewerRacks: false,
  skipOffline: false,
  shutdown: "none",
};

export function leavingOf(intent: Intent | undefined): readonly BrokerId[] {
  return intent?.kind === "removal" ? intent.brokerIds : [];
}

export function logDirOf(intent: Intent | undefined): DirRef | undefined {
  return intent?.kind === "emptying" ? intent.logDir : undefined;
}

/** The brokers that replicas must leave: those removed, or the one whose log directory is emptied. */
export function drainedIdsOf(intent: Intent | undefined): readonly BrokerId[] {
  return intent?.kind === "emptying" ? [intent.logDir.brokerId] : leavingOf(intent);
}

export function taskOf(intent: Intent | undefined): OwnTask | undefined {
  return intent?.kind === "task" ? intent.task : undefined;
}

export function maintenanceOf(intent: Intent | undefined): Maintenance | undefined {
  const isMaintenance = intent?.kind === "demotion" || intent?.kind === "restoration" || intent?.kind === "recovery";
  return isMaintenance ? { variant: intent.kind, brokerIds: intent.brokerIds } : undefined;
}

/** Whether it moves leadership, and no replica. */
export function isMaintenance(intent: Intent | undefined): boolean {
  return intent?.kind === "restart" || maintenanceOf(intent) !== undefined;
}

export function brokersNamedBy(intent: Intent): readonly BrokerId[] {
  return "brokerIds" in intent ? intent.brokerIds : [];
}

/** A command resumes the running operation only if this holds. */
export function isSameOperation(a: Intent, b: Intent): boolean {
  return (
    a.kind === b.kind &&
    taskOf(a)?.kind === taskOf(b)?.kind &&
    (a.kind === "restart" && a.by) === (b.kind === "restart" && b.by) &&
    isSameDir(logDirOf(a), logDirOf(b)) &&
    sameMembers(brokersNamedBy(a), brokersNamedBy(b))
  );
}

/** What a resume gives anew takes the place of the stored value, and all that it leaves out stays. */
export function amendedLimits(stored: Limits, given: Limits): Limits {
  const layer = (name: "file" | "override"): SettingValues => ({ ...stored.settings[name], ...given.settings[name] });
  return {
    ...stored,
    settings: { file: layer("file"), override: layer("override") },
    facts: {
      racks: given.facts.racks ?? stored.facts.racks,
      diskBytes: given.facts.diskBytes ?? stored.facts.diskBytes,
    },
    placement: given.placement ?? stored.placement,
    rackAware: given.rackAware && stored.rackAware,
    allowFewerRacks: given.allowFewerRacks || stored.allowFewerRacks,
    skipOffline: given.skipOffline || stored.skipOffline,
    copyWithinRack: given.copyWithinRack ?? stored.copyWithinRack,
    maxMovesPerBroker: given.maxMovesPerBroker ?? stored.maxMovesPerBroker,
    deadAfterMs: given.deadAfterMs ?? stored.deadAfterMs,
    logDirBytesPerSec: given.logDirBytesPerSec ?? stored.logDirBytesPerSec,
    downtimeTopics: given.downtimeTopics ?? stored.downtimeTopics,
    stepGapMs: given.stepGapMs ?? stored.stepGapMs,
  };
}
