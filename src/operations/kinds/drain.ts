import { type Finding, isRetriable, OperatorError } from "../../model/errors.ts";
import { isEmpty, type RemainingReplicas } from "../../model/operation/operation.ts";
import type { Move } from "../../model/operation/plan.ts";
import { drainedIdsOf } from "../../model/operation/spec.ts";
import { brokersPhrase, counted, linesByTopic } from "../../model/words.ts";
import { leavingSenders, syncCordons } from "../cordons.ts";
import { cleanUp, isHalted, type Job, operationOf } from "../lifecycle/job.ts";
import { moveWithReplanning } from "../lifecycle/moves.ts";
import { currentSnapshot, planRound } from "../lifecycle/replan.ts";
import { hiddenTopicFindings, type Scan, scanCluster } from "../read/scan.ts";

/** Short at first: most often a moved replica has only to be deleted from the disk. */
const RESCAN_PAUSE_MS = { first: 100, longest: 1000 };
/** A new topic has no leader at first, a broker may be restarting, and a moved replica lingers on disk a moment. */
const OBSTACLE_PATIENCE_MS = 30_000;

/** Re-scans, and moves what it finds, until a scan shows the brokers or the directory empty. Undefined if halted before that. */
export async function drain(job: Job, remainingIn: (scan: Scan) => RemainingReplicas[]): Promise<Scan | undefined> {
  const { env, journal } = job;
  let blockedSinceMs: number | undefined;
  let lastNote: string | undefined;
  let pauseMs = RESCAN_PAUSE_MS.first;
  while (!isHalted(job)) {
    // An empty round lets them be cordoned, which must come before the scan that shows them empty.
    if (leavingSenders(journal.state).length > 0) await journal.write({ type: "planned", moves: [] });
    await syncCordons(env, journal);
    // A move that an earlier run had to leave, or a broker that was down then, may still have throttles of ours.
    await cleanUp(job);
    const scan = await scanCluster(env.cluster, drainedIdsOf(operationOf(journal).spec), [journal.state]);
    const remaining = remainingIn(scan);
    if (remaining.every(isEmpty)) return scan;

    const { moves, obstacles, final } = await planRest(job, scan, remaining);
    if (moves.length > 0) {
      env.reporter.note(`A re-scan found ${counted(moves.length, "more partition")} to move.`);
      await journal.write({ type: "planned", moves });
      await journal.write({ type: "phase", phase: "moving", emptied: false });
      await syncCordons(env, journal);
      await moveWithReplanning(job);
      blockedSinceMs = undefined;
      continue;
    }
    blockedSinceMs = obstacles.length > 0 ? (blockedSinceMs ?? env.clock.monotonicMs()) : undefined;
    if (blockedSinceMs !== undefined && (final || env.clock.monotonicMs() - blockedSinceMs > OBSTACLE_PATIENCE_MS)) {
      throw new OperatorError(obstacles);
    }
    const note = `Waiting: ${obstacles[0]?.message ?? "reassignments that are not ours are still moving replicas away."}`;
    if (pauseMs === RESCAN_PAUSE_MS.longest && note !== lastNote) {
      env.reporter.note(note);
      lastNote = note;
    }
    await env.clock.sleep(pauseMs, env.signal);
    pauseMs = Math.min(RESCAN_PAUSE_MS.longest, 2 * pauseMs);
  }
  return undefined;
}

/** `final` obstacles are not worth waiting out. */
async function planRest(
  job: Job,
  scan: Scan,
  remaining: readonly RemainingReplicas[],
): Promise<{ moves: readonly Move[]; obstacles: readonly Finding[]; final: boolean }> {
  const { savedPlan } = operationOf(job.journal);
  const planning = { ...job.planning, rebalance: undefined, fill: undefined };
  const snapshot = await currentSnapshot(job, scan);
  try {
    const { moves, leftBehind } = await planRound(job, snapshot, planning, savedPlan ? { moves: [] } : undefined);
    const final = [...leftBehind, ...hiddenTopicFindings(remaining)];
    return { moves, obstacles: [...final, ...unassignedFindings(remaining)], final: final.length > 0 };
  } catch (error) {
    if (!(error instanceof OperatorError) || isRetriable(error)) throw error;
    return { moves: [], obstacles: error.findings, final: false };
  }
}

function unassignedFindings(remaining: readonly RemainingReplicas[]): Finding[] {
  return remaining
    .filter(({ unassigned }) => unassigned.length > 0)
    .map(({ brokerId, unassigned }) => ({
      code: "STRAY_REPLICAS",
      message: `The log directories of ${brokersPhrase([brokerId])} still hold ${counted(unassigned.length, "replica")} that the broker is no longer assigned.`,
      details: linesByTopic(unassigned),
      next: "Stop that broker yourself, or in KRaft mode restart it, which sets stray replicas aside; then run the same command again.",
    }));
}
