import type { Settings } from "../../model/config/settings.ts";
import type { Finding } from "../../model/errors.ts";
import type { UnevenLoad, UnevenLoadStatus } from "../../model/operation/balancer.ts";
import { isRunningPhase } from "../../model/operation/operation.ts";
import { levelsUnevenLoad, type ServiceReport } from "../../model/operation/service.ts";
import { taskOf } from "../../model/operation/spec.ts";
import type { Operation } from "../../state/records.ts";

/** The status that `kafka-rebalance-cluster --describe` shows, and the one before it. Pure. */

export type UnevenLoads = Pick<ServiceReport, "unevenLoad" | "previousUnevenLoad">;

export interface Evidence {
  readonly settings: Settings;
  /** The running operation, or else the last. */
  readonly operation: Operation | null;
  /** Undefined until the first check. */
  readonly isLevel?: boolean;
  /** Why balancing is held back, if it is. */
  readonly failure?: Finding;
  readonly at: string;
}

export function nextUnevenLoads(loads: UnevenLoads, evidence: Evidence): UnevenLoads {
  const { unevenLoad } = loads;
  const status = statusOf(unevenLoad, evidence);
  const error = status === "BALANCING_FAILED" ? (evidence.failure?.message ?? unevenLoad.error) : undefined;
  if (status === unevenLoad.status)
    return error === unevenLoad.error ? loads : { ...loads, unevenLoad: { ...unevenLoad, error } };
  if (status === "DISABLED" || status === "STARTING") return { unevenLoad: { status } };
  return {
    unevenLoad: { status, updatedAt: evidence.at, error },
    previousUnevenLoad: unevenLoad.updatedAt === undefined ? undefined : unevenLoad,
  };
}

function statusOf(last: UnevenLoad, { settings, operation, isLevel, failure }: Evidence): UnevenLoadStatus {
  if (!levelsUnevenLoad(settings)) return "DISABLED";
  const balancing = taskOf(operation?.spec)?.kind === "balance" ? operation?.phase : undefined;
  if (balancing && isRunningPhase(balancing)) return "BALANCING";
  if (isLevel) return "BALANCED";
  if (failure?.code === "TASK_FAILED") return "BALANCING_FAILED";
  if (last.status === "BALANCING") {
    if (balancing === "failed") return "BALANCING_FAILED";
    return balancing === "rebalanced" ? "BALANCED" : "ABORTED";
  }
  if (failure?.code === "TASK_WAITS" && last.status === "BALANCING_FAILED") return "STARTING";
  // An imbalance that has not lasted yet is no verdict.
  return last.status === "DISABLED" ? "STARTING" : last.status;
}
