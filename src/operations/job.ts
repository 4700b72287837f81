import { type ExecutionResult, execute } from "../execute/driver.ts";
import type { Move } from "../model/plan.ts";
import type { Journal } from "../state/lease.ts";
import type { Operation, State } from "../state/records.ts";
import type { Environment } from "./environment.ts";
import type { RemovalRequest } from "./propose-removal.ts";

/** A removal, in the hands of the lease holder. */
export interface Job {
  readonly env: Environment;
  readonly journal: Journal;
  readonly request: RemovalRequest;
  readonly shared: State | undefined;
}

export function operationOf({ state }: Journal): Operation {
  if (!state.operation) throw new Error("the journal holds no operation");
  return state.operation;
}

/** Whether this process was told to stop, or anyone asked to cancel. */
export function isHalted({ env, journal }: Job): boolean {
  return env.signal.aborted || operationOf(journal).cancelRequested;
}

/** Moves under the operation's current throttle, until they are done or the job is halted. */
export function runMoves(job: Job, moves: readonly Move[]): Promise<ExecutionResult> {
  const { env, journal } = job;
  const steer = () =>
    ({
      aim: isHalted(job) ? "stop" : "finish",
      throttleBytesPerSec: operationOf(journal).throttleBytesPerSec,
    }) as const;
  return execute(moves, { ...env, journal, steer });
}
