import { checkExecutable, namingFile } from "../../formats/plans/reassignment-file.ts";
import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import type { SavedMove } from "../../model/cluster/reassignment.ts";
import { placementsOf, verdictOf } from "../../model/cluster/reassignment.ts";
import { OperatorError } from "../../model/errors.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import { counted } from "../../model/words.ts";
import { inspectPlan, refuseFactorChanges } from "../../operations/apache/execute.ts";
import type { Session } from "../../operations/apache/session.ts";
import { watch } from "../../operations/apache/verify.ts";
import { verificationJson } from "../../report/json/reassignment.ts";
import { placementLine, verificationLines } from "../../report/text/reassignment.ts";
import { planAndRun } from "../operation/plan-and-run.ts";
import { requestOf } from "../operation/request.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { readExecutable, saveRollback } from "./execute.ts";
import { invocationOf, print, type Run, rateOf } from "./run.ts";
import { planSourceOf, withSession } from "./session.ts";

const RESULTS = { completed: "rebalanced", moving: "unfinished", mismatch: "failed" };

/** The replicas go through our executor, to their brokers and log directories. Also the dry run on a snapshot, or with added brokers. */
export async function executeAndWait(run: Run): Promise<ExitCode> {
  const { flags, context } = run;
  const plan = await readExecutable(run);
  // A plan of ours for a level cluster is empty, and running it is no fault.
  if (plan.moves.length > 0) namingFile(planSourceOf(run), () => checkExecutable(plan));
  if (flags.throttle === 0n || flags.replicaAlterLogDirsThrottle === 0n)
    throw new OperatorError({
      code: "USAGE",
      message: "With a throttle of 0 the moves would never end.",
      next: "Give a rate, such as 50MB.",
    });
  const invocation = invocationOf(run);
  const logDirRate = rateOf(flags.replicaAlterLogDirsThrottle);
  const logDirBytesPerSec = logDirRate === undefined ? undefined : Number(logDirRate);
  const request = await requestOf(invocation, { kind: "reassignment" }, { logDirBytesPerSec }, { savedPlan: plan });
  const placements = placementsOf(plan.moves);
  const startedAtMs = context.clock.monotonicMs();
  const withTimeLeft = (): Run => {
    const waitTimeout =
      flags.waitTimeout && Math.max(1, flags.waitTimeout - (context.clock.monotonicMs() - startedAtMs));
    return { ...run, flags: { ...flags, waitTimeout } };
  };
  const isAsItIs = flags.snapshot === undefined && !flags.addBrokers;
  const begun = isAsItIs && plan.moves.length > 0 ? await prepare(run, plan) : [];
  const checksFile = flags.disallowReplicationFactorChange && !isAsItIs;
  let exitCode = await planAndRun(invocation, request, checksFile ? refuseFactorChanges : undefined);
  if (exitCode === EXIT.done && begun.length > 0) exitCode = await awaitBegun(withTimeLeft(), begun);
  const hasRun = exitCode === EXIT.done && !flags.dryRun && flags.snapshot === undefined;
  return hasRun && placements.length > 0 ? verifyLogDirs(withTimeLeft(), plan) : exitCode;
}

/**
 * What the executor does not look at. A fault that only it need judge is left to it, since it may be resuming.
 * Returns the moves that are under way already.
 */
function prepare(run: Run, plan: SavedPlan): Promise<SavedMove[]> {
  const { disallowReplicationFactorChange, rollbackFile } = run.flags;
  const isNeeded = disallowReplicationFactorChange || rollbackFile !== undefined || placementsOf(plan.moves).length > 0;
  return withSession(run, plan, async (session) => {
    // The executor will meet a missing ACL too, and names them all.
    if (!isNeeded) return underWay(session, plan.moves).catch(() => []);
    const inspection = await inspectPlan(session, plan, true);
    if (disallowReplicationFactorChange) refuseFactorChanges(inspection);
    await saveRollback(run, session, inspection);
    return underWay(session, plan.moves);
  });
}

async function underWay({ env }: Session, moves: readonly SavedMove[]): Promise<SavedMove[]> {
  const running = byPartitionName(await env.cluster.listReassignments());
  return moves.filter((move) => running.has(partitionName(move)));
}

/** The executor counts a partition that someone else is moving as being at its target, and so does not wait for it. */
function awaitBegun(run: Run, begun: readonly SavedMove[]): Promise<ExitCode> {
  const { flags, console } = run;
  return withSession(run, undefined, async (session, connected) => {
    const moves = await underWay(session, begun);
    if (moves.length === 0) return EXIT.done;
    console.warn({
      code: "ALREADY_MOVING",
      message: `Kafka is still moving ${counted(moves.length, "partition")} of this plan, begun by an earlier command.`,
      next: "This command waits for that, at the earlier throttle. Afterwards, --verify clears that throttle.",
    });
    if (flags.dryRun) return EXIT.done;
    connected.guardChanges();
    const partitionsOnly = moves.map(({ logDirs, ...move }) => move);
    const look = await watch(session, partitionsOnly, true);
    const verdict = verdictOf(look);
    print(run, { result: RESULTS[verdict] }, verificationLines(look));
    if (verdict === "moving") return connected.stoppedCode();
    return verdict === "completed" ? EXIT.done : EXIT.failed;
  });
}

/** A directory on a broker that was down is left out of the run, which must not pass for the whole plan. */
function verifyLogDirs(run: Run, plan: SavedPlan): Promise<ExitCode> {
  return withSession(run, undefined, async (session, connected) => {
    const look = await watch(
      session,
      plan.moves.filter(({ logDirs }) => logDirs),
      true,
    );
    const verdict = verdictOf(look);
    print(
      run,
      { result: RESULTS[verdict], log_dirs: verificationJson(look).log_dirs },
      look.placements.map(placementLine),
    );
    if (verdict === "moving") return connected.stoppedCode();
    return verdict === "completed" ? EXIT.done : EXIT.failed;
  });
}
