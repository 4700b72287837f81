import type { BrokerId } from "../../model/cluster/partition.ts";
import { without } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import { planVoterRemoval } from "../checks/voters.ts";
import { isHalted, type Job, operationOf } from "../lifecycle/job.ts";

/** A node's controller outlives its broker by some seconds, and voters must fetch again after an election. */
const PATIENCE_MS = 60_000;
const POLL_MS = 500;

/**
 * Takes empty nodes out of the controller quorum, as far as that can be done while `upIds` still run. The quorum itself
 * shows what is left to do, so a resume needs no record. False if it was halted or paused first.
 */
export async function removeVoters(job: Job, ids: readonly BrokerId[], upIds: readonly BrokerId[]): Promise<boolean> {
  const { env, journal } = job;
  const removed = new Set<BrokerId>();
  let blocked: { sinceMs: number; message: string } | undefined;
  for (;;) {
    const { refusals, due } = await planVoterRemoval(env, ids, upIds);
    if (isHalted(job) || operationOf(journal).paused) return false;
    journal.confirm();
    if (refusals[0]) {
      const { message } = refusals[0];
      if (message !== blocked?.message) env.reporter.note(`Waiting: ${message}`);
      blocked = { sinceMs: blocked?.sinceMs ?? env.clock.monotonicMs(), message };
      if (env.clock.monotonicMs() - blocked.sinceMs > PATIENCE_MS) throw new OperatorError(refusals);
      await env.clock.sleep(POLL_MS, env.signal);
      continue;
    }
    if (!due) break;
    if (removed.has(due.id)) throw rejoined(due.id);
    await env.cluster.removeVoter(due);
    removed.add(due.id);
    blocked = undefined;
    env.reporter.note(`Broker ${due.id} no longer votes in the controller quorum.`);
  }
  // A registration that is left behind can block feature upgrades.
  for (const id of without(ids, upIds)) await env.cluster.unregisterController(id);
  return true;
}

function rejoined(id: BrokerId): OperatorError {
  return new OperatorError({
    code: "VOTER_REJOINED",
    message: `Broker ${id} was removed from the controller quorum, and something has added it again.`,
    next: "Stop whatever adds controllers, or stop the node yourself; then run the same command again.",
  });
}
