import { checkExecutable, namingFile } from "../../formats/reassignment-file.ts";
import { configName } from "../../model/configs.ts";
import { OperatorError } from "../../model/errors.ts";
import { byPartitionName, partitionName } from "../../model/partition.ts";
import type { SavedMove, SavedPlan } from "../../model/plan.ts";
import { placementsOf, verdictOf } from "../../model/reassignment.ts";
import { counted } from "../../model/words.ts";
import { startLogDirMoves } from "../../operations/log-dirs.ts";
import { inspectPlan, refuseFactorChanges, setThrottles, throttlesFor } from "../../operations/script-execute.ts";
import { refreshed, type Session } from "../../operations/script-session.ts";
import { clearThrottles, judgeThrottles } from "../../operations/script-throttles.ts";
import { watch } from "../../operations/script-verify.ts";
import { verificationJson } from "../../report/reassignment-json.ts";
import { placementLine, verificationLines } from "../../report/reassignment-text.ts";
import { carryOut } from "../carry-out.ts";
import { EXIT, type ExitCode } from "../context.ts";
import { requestOf } from "../move-request.ts";
import { readExecutable, saveRollback } from "./execute.ts";
import { invocationOf, logDirTimeoutMs, print, type Run, rateOf } from "./run.ts";
import { planSourceOf, withSession } from "./session.ts";

const RESULTS = { completed: "rebalanced", moving: "unfinished", mismatch: "failed" };

/** The replicas go through our executor, and then to their log directories. Also the dry run on a snapshot. */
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
  const request = { ...(await requestOf(invocation, { asGiven: true })), savedPlan: plan };
  const placements = placementsOf(plan.moves);
  const startedAtMs = context.clock.monotonicMs();
  const withTimeLeft = (): Run => {
    const waitTimeout =
      flags.waitTimeout && Math.max(1, flags.waitTimeout - (context.clock.monotonicMs() - startedAtMs));
    return { ...run, flags: { ...flags, waitTimeout } };
  };
  const begun = flags.snapshot === undefined && plan.moves.length > 0 ? await prepare(run, plan) : [];
  let exitCode = await carryOut(invocation, request);
  if (exitCode === EXIT.done && begun.length > 0) exitCode = await awaitBegun(withTimeLeft(), begun);
  if (exitCode !== EXIT.done || placements.length === 0) return exitCode;
  if (flags.dryRun || flags.snapshot !== undefined) {
    run.console.note(`The plan also names the log directory of ${counted(placements.length, "replica")}.`);
    return exitCode;
  }
  return moveLogDirs(withTimeLeft(), plan);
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
    await saveRollback(run, inspection);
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

function moveLogDirs(run: Run, plan: SavedPlan): Promise<ExitCode> {
  return withSession(run, plan, async (session, connected) => {
    const moves = plan.moves.filter(({ logDirs }) => logDirs);
    const work = { moves: [], running: await session.env.cluster.listReassignments(), placements: placementsOf(moves) };
    const { changes } = throttlesFor(session, work, { logDirs: rateOf(run.flags.replicaAlterLogDirsThrottle) });
    connected.guardChanges();
    run.console.note(`Moving ${counted(work.placements.length, "replica")} to the log directory that the plan names.`);
    await setThrottles(session, work, changes);
    await startLogDirMoves(session.env, work.placements, logDirTimeoutMs(run), () => undefined);
    const look = await watch(session, moves, true);
    const verdict = verdictOf(look);
    print(
      run,
      { result: RESULTS[verdict], log_dirs: verificationJson(look).log_dirs },
      look.placements.map(placementLine),
    );
    if (verdict === "moving") {
      run.console.note("Kafka carries on with the log directory moves. To wait for them, run the same command again.");
      return connected.stoppedCode();
    }
    const now = await refreshed(session);
    const written = new Set(changes.map(configName));
    const throttles = await judgeThrottles(now, { brokers: now.live, topics: [] }, look.running);
    await clearThrottles(
      now,
      throttles.filter((throttle) => written.has(configName(throttle))),
    );
    return verdict === "completed" ? EXIT.done : EXIT.failed;
  });
}
