import type { Broker } from "../../model/cluster/snapshot.ts";
import type { GoalName } from "../../model/operation/plan.ts";
import { MAX_NETWORK_LOAD, type TrafficLimits, type Usage } from "../../model/what-if.ts";
import type { PlanningContext } from "../context.ts";
import { GOALS, type Goal } from "../goals/goals.ts";
import { hasTraffic, type Loads } from "./loads.ts";

/** The most of one goal's load that a broker may carry. */
export interface LoadLimit {
  readonly goal: Goal;
  of(broker: Broker): number;
}

/** Those whose load is known, and whose capacity is known of every broker that can take replicas. */
export function loadLimitsOf(
  { snapshot: { partitions }, options: { settings }, destinations }: PlanningContext,
  { networkBytesPerSec, maxCpuLoad }: TrafficLimits,
): LoadLimit[] {
  const isSized = partitions.length === 0 || partitions.some(({ sizeBytes }) => sizeBytes !== undefined);
  const hasCpu = partitions.some(({ leaderCpuCores }) => leaderCpuCores !== undefined);
  const network = hasTraffic(partitions) && (() => MAX_NETWORK_LOAD * (networkBytesPerSec ?? Number.NaN));
  const limits: Partial<Record<GoalName, LoadLimit["of"] | false>> = {
    replicas: () => settings.maxReplicasPerBroker,
    disk:
      isSized &&
      (({ diskBytes = Number.NaN, otherBytes = 0 }) => Math.max(1, diskBytes * settings.maxDiskLoad - otherBytes)),
    "network-in": network,
    "network-out": network,
    cpu: hasCpu && (({ cpuCores = Number.NaN }) => cpuCores * maxCpuLoad),
  };
  return GOALS.flatMap((goal) => {
    const of = limits[goal.name];
    return of && destinations.every((broker) => of(broker) > 0) ? { goal, of } : [];
  });
}

/** Limit by limit. Every load is multiplied by `scale`. */
export function usageOf(loads: Loads, brokers: readonly Broker[], limits: readonly LoadLimit[], scale = 1): Usage[] {
  return limits.flatMap(({ goal, of }) =>
    brokers.map((broker) => ({
      goal: goal.name,
      broker,
      load: Math.max(0, scale * loads.on(broker.id, goal)),
      limit: of(broker),
    })),
  );
}
