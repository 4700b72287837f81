import type { BrokerRemoval, Phase } from "../model/operation/operation.ts";

/** A removal in the words of Confluent's Self-Balancing Clusters, which runbooks grep for. */
export interface TaskStatus {
  readonly task: "IN_PROGRESS" | "SUCCESS" | "FAILED" | "CANCELED";
  readonly exclusion: "PENDING" | "EXCLUDED" | "COMPLETED" | "CANCELED";
  readonly reassignment: SubTask;
  readonly shutdown: SubTask;
  readonly shutdownScheduled: boolean;
}

type SubTask = "PENDING" | "IN_PROGRESS" | "COMPLETED" | "CANCELED" | "ERROR";

const BY_PHASE: Readonly<Record<Phase, readonly [TaskStatus["task"], TaskStatus["exclusion"], SubTask, SubTask]>> = {
  submitted: ["IN_PROGRESS", "PENDING", "PENDING", "PENDING"],
  moving: ["IN_PROGRESS", "EXCLUDED", "IN_PROGRESS", "PENDING"],
  stopping: ["IN_PROGRESS", "EXCLUDED", "COMPLETED", "IN_PROGRESS"],
  "awaiting-shutdown": ["IN_PROGRESS", "EXCLUDED", "COMPLETED", "PENDING"],
  drained: ["SUCCESS", "EXCLUDED", "COMPLETED", "CANCELED"],
  removed: ["SUCCESS", "COMPLETED", "COMPLETED", "COMPLETED"],
  rebalanced: ["SUCCESS", "COMPLETED", "COMPLETED", "COMPLETED"],
  failed: ["FAILED", "EXCLUDED", "ERROR", "CANCELED"],
  cancelled: ["CANCELED", "CANCELED", "CANCELED", "CANCELED"],
};

export function taskStatusOf({ phase, emptied, shutdown: mode, error }: BrokerRemoval): TaskStatus {
  const [task, exclusion, reassignment, shutdown] = BY_PHASE[error === undefined ? phase : "failed"];
  return {
    task,
    exclusion,
    reassignment: emptied ? "COMPLETED" : reassignment,
    shutdown: task === "FAILED" && emptied ? "ERROR" : shutdown,
    shutdownScheduled: mode === "command",
  };
}
