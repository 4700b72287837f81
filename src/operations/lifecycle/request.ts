import type { BrokerFacts } from "../../model/cluster/broker-facts.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { unique } from "../../model/collections.ts";
import { settingsInForce } from "../../model/config/setting-layers.ts";
import type { Finding } from "../../model/errors.ts";
import type { Monitoring } from "../../model/monitoring.ts";
import type { PlanSummary, SavedPlan } from "../../model/operation/plan.ts";
import type { Shutdown } from "../../model/operation/shutdown.ts";
import type { Limits, OperationSpec } from "../../model/operation/spec.ts";
import { matchesAny } from "../../model/topic-patterns.ts";
import type { PlanningOptions } from "../../plan/context.ts";
import { PlanningContext, plainOptions } from "../../plan/context.ts";

/** Bytes a second, or `--throttle auto` with its ceiling, if one was given. */
export type ThrottleRequest = number | { readonly mostBytesPerSec?: number };

/** All that a plan and its summary depend on, besides the cluster. */
export interface PlanRequest {
  readonly planning: PlanningOptions;
  readonly savedPlan?: SavedPlan;
  /** Without it a new operation takes the setting, and one that is resumed keeps its rate. */
  readonly throttle?: ThrottleRequest;
  readonly maxMovesPerBroker?: number;
}

/** What only this process has, and no record keeps. */
export interface RunOptions extends Pick<PlanRequest, "savedPlan" | "throttle"> {
  /** The throttle is a context's, and so is not for an operation that has a rate already. */
  readonly throttleIsDefault?: boolean;
  /** How long to watch the traffic for, if at all. */
  readonly sampleMs?: number;
  /** Gives the load in place of that sample, which then only shares it among partitions. */
  readonly monitoring?: Monitoring;
  /** Set where the spec's `shutdown` is "command". */
  readonly stopBrokers?: Shutdown;
  /** Called now and then with the fraction of the search that is done. */
  readonly onPlanningProgress?: (fraction: number) => void;
  /** For the dry run of a rollback: the unfinished operation would be cancelled, and so is not in the way. */
  readonly cancelsFirst?: boolean;
}

/** For a request whose load has been measured already, or does not matter. */
export const UNMEASURED: RunOptions = { sampleMs: undefined, monitoring: undefined };

/** A spec as one process runs it. All but `RunOptions` is derived from the spec. */
export interface MoveRequest extends PlanRequest, RunOptions {
  readonly spec: OperationSpec;
  readonly facts: BrokerFacts;
}

/** The rate that a resume is to take. */
export function newRateOf({ throttle, throttleIsDefault }: MoveRequest): ThrottleRequest | undefined {
  return throttleIsDefault ? undefined : throttle;
}

/** `own` is what the operation's kind adds to the planning. */
export function requestWith(spec: OperationSpec, own: Partial<PlanningOptions>, options: RunOptions = {}): MoveRequest {
  const { facts, maxMovesPerBroker } = spec.limits;
  const planning = { ...planningUnder(spec.limits, options.onPlanningProgress), ...own };
  return { ...options, spec, facts, maxMovesPerBroker, planning };
}

export function planningUnder(limits: Limits, onProgress?: (fraction: number) => void): PlanningOptions {
  const { settings: given, goals, tolerancePercent, rackAware, allowFewerRacks, skipOffline, levelling } = limits;
  const { topics, excludeTopics = [] } = limits;
  const movable = limits.movableTopics && new Set(limits.movableTopics);
  return {
    ...plainOptions(settingsInForce(given).settings),
    ...{ given, goals, tolerancePercent, rackAware, allowFewerRacks, skipOffline },
    placement: limits.placement,
    copyWithinRack: limits.copyWithinRack,
    fill: levelling?.fill,
    rebalance: levelling && { maxBytes: levelling.maxBytes, maxMoves: levelling.maxMoves, onProgress },
    isExcluded: (topic) =>
      movable
        ? !movable.has(topic)
        : (topics !== undefined && !matchesAny(topic, topics)) || matchesAny(topic, excludeTopics),
  };
}

/** The spec as it goes on record, with all that depends on this look at the cluster spelled out. */
export function specToRecord(
  { spec, planning }: Pick<MoveRequest, "spec" | "planning">,
  snapshot: Snapshot,
): OperationSpec {
  const context = new PlanningContext(snapshot, planning);
  const { facts, levelling } = spec.limits;
  const { brokers, partitions } = snapshot;
  const racks = brokers.flatMap(({ id, rack }) => (rack === undefined ? [] : [[id, rack] as const]));
  // `sharesVolume` is false where the size was typed.
  const sizes = brokers.flatMap(({ id, diskBytes, sharesVolume }) =>
    sharesVolume === false && diskBytes !== undefined ? [[id, diskBytes] as const] : [],
  );
  const limits = {
    ...spec.limits,
    facts: {
      racks: facts.racks && new Map(racks),
      diskBytes: facts.diskBytes === undefined ? undefined : new Map(sizes),
    },
    movableTopics:
      levelling && unique(partitions.map(({ topic }) => topic)).filter((topic) => !context.isExcludedTopic(topic)),
  };
  return spec.kind === "removal" ? { ...spec, replacements: context.replacements, limits } : { ...spec, limits };
}

/** A cluster as a request sees it: read, checked against the request, and ready to plan on. */
export interface Survey {
  readonly snapshot: Snapshot;
  readonly warnings: readonly Finding[];
  /** The busiest broker's replication, where it was measured for `--throttle auto` alone. */
  readonly busiestBytesPerSec?: number;
  /** Why the brokers cannot be called empty, even once all that shows has been moved. */
  readonly unprovable?: readonly Finding[];
}

export interface Proposal {
  readonly summary: PlanSummary;
  readonly warnings: readonly Finding[];
  readonly leftBehind: readonly Finding[];
  /** Of a dry run: why the real run would be refused, although there is a plan to show. */
  readonly refusals?: readonly Finding[];
}

export type Proposer = (survey: Survey, request: PlanRequest, signal: AbortSignal) => Promise<Proposal>;
