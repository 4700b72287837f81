import { type ExecutionResult, execute } from "../execute/driver.ts";
import type { Steering } from "../execute/run.ts";
import { describeSkip } from "../execute/step.ts";
import { OperatorError } from "../model/errors.ts";
import type { ShutdownMode } from "../model/operation.ts";
import type { Move } from "../model/plan.ts";
import { counted } from "../model/words.ts";
import type { Journal } from "../state/lease.ts";
import type { Operation, State } from "../state/records.ts";
import type { Environment } from "./environment.ts";
import { lowerMinIsr } from "./own-topics.ts";
import type { MoveRequest } from "./request.ts";

/** An operation, in the hands of the lease holder. */
export interface Job {
  readonly env: Environment;
  readonly journal: Journal;
  readonly request: MoveRequest;
  readonly shared: State | undefined;
}

export function operationOf({ state }: Journal): Operation {
  if (!state.operation) throw new Error("the journal holds no operation");
  return state.operation;
}

export function shutdownModeOf({ shutdown }: MoveRequest): ShutdownMode {
  return typeof shutdown === "string" ? shutdown : "command";
}

/** Whether this process was told to stop, or anyone asked to cancel. */
export function isHalted({ env, journal }: Job): boolean {
  return env.signal.aborted || operationOf(journal).cancelRequested;
}

/** Moves under the operation's current throttle, until they are done or the job is halted. With none, only tidies up. */
export async function runMoves(job: Job, moves: readonly Move[]): Promise<ExecutionResult> {
  const { env, journal, request } = job;
  const steer = (): Steering => ({
    aim: isHalted(job) ? "stop" : "finish",
    throttleBytesPerSec: operationOf(journal).throttleBytesPerSec,
    skipOffline: request.planning.skipOffline,
  });
  const result = await execute(moves, { ...env, journal, steer });
  if (result.aim === "finish" && result.failures.length > 0) throw new OperatorError(result.failures);
  return result;
}

/** Runs the newest round of moves. Throws if one of them was refused, or stopped by somebody. */
export async function runRound(job: Job): Promise<void> {
  const moves = operationOf(job.journal).rounds.at(-1) ?? [];
  job.journal.confirm();
  await lowerMinIsr(job.env.cluster, moves);
  const { aim, skipped } = await runMoves(job, moves);
  // Planning these again would only be refused again, or fight the person who cancelled them.
  const stuck = skipped.filter(({ reason }) => reason === "refused" || reason === "cancelled");
  if (aim !== "finish" || stuck.length === 0) return;
  throw new OperatorError({
    code: "MOVES_NOT_MADE",
    message: `${counted(stuck.length, "move")} could not be made.`,
    details: stuck.map(describeSkip),
    next: "Once the cause is gone, run the same command again.",
  });
}
