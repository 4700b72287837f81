import { WireCluster } from "./kafka/wire-cluster.ts";
import { executeOn, readClusterOn } from "./library/online.ts";
import type { Connection, ExecuteOptions, Plan, ReadClusterOptions } from "./library/types.ts";
import type { Snapshot } from "./model/cluster/snapshot.ts";
import type { Outcome } from "./model/operation/operation.ts";
import type { Machine } from "./session/open.ts";
import { systemClock } from "./session/system-clock.ts";

export { formatSnapshot } from "./formats/snapshots/export.ts";
export { formatPlan, plan, readPlan, readSnapshot, validate } from "./library/offline.ts";
export type * from "./library/types.ts";
export type { PlacementPolicy } from "./model/cluster/placement-policy.ts";
export type { Broker, Partition, Snapshot } from "./model/cluster/snapshot.ts";
export { type Finding, OperatorError } from "./model/errors.ts";
export type { Outcome } from "./model/operation/operation.ts";
export type { Progress } from "./model/operation/progress.ts";

const machine: Machine = { clock: systemClock, connect: async (settings) => new WireCluster(settings) };

/** The cluster as it is now. It changes nothing. */
export function readCluster(connection: Connection, options: ReadClusterOptions = {}): Promise<Snapshot> {
  return readClusterOn(machine, connection, options);
}

/**
 * Checks a plan against the cluster as it is now and carries it out, or resumes it if it was begun before.
 * Rejects with an `OperatorError` if it is refused or fails.
 */
export function execute(connection: Connection, plan: Plan, options: ExecuteOptions = {}): Promise<Outcome> {
  return executeOn(machine, connection, plan, options);
}
