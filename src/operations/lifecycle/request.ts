import type { BrokerFacts } from "../../model/cluster/broker-facts.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { OperationName, ShutdownMode } from "../../model/operation/operation.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import type { Shutdown } from "../../model/operation/shutdown.ts";
import type { PlanningOptions } from "../../plan/context.ts";

/** Bytes a second, or `--throttle auto` with its ceiling, if one was given. */
export type ThrottleRequest = number | { readonly mostBytesPerSec?: number };

/** A removal; or with no broker leaving a rebalance, a reassignment or a rollback. */
export interface MoveRequest {
  readonly planning: PlanningOptions;
  readonly facts: BrokerFacts;
  /** How long to watch the traffic for, if at all. */
  readonly sampleMs?: number;
  readonly savedPlan?: SavedPlan;
  /** Without it a new operation takes the setting, and one that is resumed keeps its rate. */
  readonly throttle?: ThrottleRequest;
  /** Left out, these three are what the operation was begun with. */
  readonly logDirBytesPerSec?: number;
  readonly maxMovesPerBroker?: number;
  readonly deadAfterMs?: number;
  /** For the dry run of a rollback: the unfinished operation would be cancelled, and so is not in the way. */
  readonly cancelsFirst?: boolean;
  /** "operator" drains and leaves the stopping to a person; "none" only drains. */
  readonly shutdown: Shutdown | "operator" | "none";
}

export function shutdownModeOf({ shutdown }: MoveRequest): ShutdownMode {
  return typeof shutdown === "string" ? shutdown : "command";
}

/** The brokers that replicas must leave: those removed, or the one whose log directory is emptied. */
export function drainedIdsOf({ leaving, emptying }: PlanningOptions): readonly BrokerId[] {
  return emptying ? [emptying.brokerId] : leaving;
}

export function operationNameOf({ leaving, asGiven, reopens, maintenance, emptying }: PlanningOptions): OperationName {
  if (emptying) return { brokerIds: [], logDir: emptying };
  if (maintenance) return { brokerIds: [], variant: maintenance.variant, subjectIds: maintenance.brokerIds };
  if (reopens) return { brokerIds: [], variant: "rollback" };
  return asGiven ? { brokerIds: [], variant: "reassignment" } : { brokerIds: leaving };
}
