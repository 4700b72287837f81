import { unlessUnavailable } from "../../model/errors.ts";
import type { Outcome } from "../../model/operation/operation.ts";
import type { IntentOf } from "../../model/operation/spec.ts";
import type { State } from "../../state/records.ts";
import type { Environment } from "../environment.ts";
import type { Job } from "../lifecycle/job.ts";
import { makePlannedMoves } from "../lifecycle/moves.ts";
import { areCordoned } from "../read/cordoned.ts";
import { remainingInDir } from "../read/scan.ts";
import { drain } from "./drain.ts";

/** What is particular to emptying one log directory. The moves are a drain's like any other. */

export async function driveEmptying(job: Job, { logDir }: IntentOf<"emptying">): Promise<void> {
  await makePlannedMoves(job);
  const scan = await drain(job, (seen) => [remainingInDir(seen, logDir)]);
  if (scan) await job.journal.write({ type: "phase", phase: "rebalanced", emptied: true });
}

export async function emptyingOutcome(
  env: Environment,
  _state: State,
  { logDir }: IntentOf<"emptying">,
): Promise<Outcome> {
  return { kind: "emptied", cordoned: (await unlessUnavailable(areCordoned(env, [logDir.brokerId]))) ?? false };
}
