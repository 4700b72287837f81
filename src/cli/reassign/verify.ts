import { throwIfRejected } from "../../model/cluster/cluster.ts";
import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { type PartitionCheck, verdictOf } from "../../model/cluster/reassignment.ts";
import { counted, linesByTopic, listed } from "../../model/words.ts";
import { openSession, type Session, warnOfRunningOperation } from "../../operations/apache/session.ts";
import { type MoveStatus, readStatus, watch } from "../../operations/apache/verify.ts";
import { checkAcls } from "../../operations/checks/acls.ts";
import { verificationJson } from "../../report/json/reassignment.ts";
import { verificationLines } from "../../report/text/reassignment.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { print, type Run } from "./run.ts";
import { readPlanFile, withSession } from "./session.ts";
import { clearForPlan, validateClearing } from "./throttles.ts";

export async function verify(run: Run): Promise<ExitCode> {
  const { flags, console } = run;
  const plan = await readPlanFile(run);
  const isStrict = Boolean(flags.wait || flags.check);
  return withSession(run, plan, async (first, connected) => {
    warnOfRunningOperation(first, "the moves that it has yet to start count as in progress");
    if (flags.wait) connected.guardChanges();
    const look = await (isStrict ? watch(first, plan.moves, flags.wait ?? false) : readStatus(first, plan.moves));
    const verdict = verdictOf(look);
    print(run, verificationJson(look), verificationLines(look));
    if (verdict !== "completed" && first.env.signal.aborted) {
      console.note("Kafka carries on with the moves, and the throttles stay. To go on waiting, run this again.");
      return connected.stoppedCode();
    }
    // After a wait, other brokers may be up, and the state may have moved on.
    const session = flags.wait ? await openSession(first.env, first.viaController) : first;
    const isLed = await lead(run, session, look.partitions);
    if (!flags.preserveThrottles && !flags.check) {
      const obstacle = whyThrottlesStay(look, flags.wait ?? false);
      if (obstacle) console.note(`No throttle is cleared, since ${obstacle}`);
      else if (flags.dryRun) await validateClearing(session, plan.moves, look.running);
      else await clearForPlan(run, session, plan.moves, look.running);
    }
    if (verdict === "mismatch") {
      console.warn({
        code: "MISMATCH",
        message: "Nothing of this plan is moving, and yet the cluster differs from it.",
        next: "It was not executed, was cancelled, or another move has followed it.",
      });
    }
    if (!isLed) return EXIT.failed;
    if (!isStrict || verdict === "completed") return EXIT.done;
    return verdict === "moving" ? EXIT.pending : EXIT.failed;
  });
}

/** Apache's script waits for the whole cluster to be idle. Whoever has waited for this plan gets what can be cleared. */
function whyThrottlesStay(look: MoveStatus, waited: boolean): string | undefined {
  if (verdictOf(look) === "moving") return "the plan is not finished. Run --verify again later, or add --wait.";
  if (waited) return undefined;
  if (look.placements.some(({ state }) => state === "missing"))
    return "a replica is in none of its broker's log directories. --clear-throttles removes those that no move needs.";
  if (look.running.length === 0) return undefined;
  return `other partitions are moving: ${listed(look.running.map(partitionName))}. --clear-throttles removes those that no move needs.`;
}

/** False if an election that was asked for could not be made. */
async function lead(
  { flags, console }: Run,
  { env, log }: Session,
  partitions: readonly PartitionCheck[],
): Promise<boolean> {
  const demoted = log?.state.demoted ?? [];
  const misled = partitions.filter(
    ({ state, leader, replicas: [first = -1] }) =>
      state === "completed" && leader !== null && leader !== first && !demoted.includes(first),
  );
  if (misled.length === 0) return true;
  const count = counted(misled.length, "partition");
  if (flags.electLeaders && flags.dryRun) await checkAcls(env, [{ operation: "Alter" }], true);
  if (!flags.electLeaders || flags.dryRun || flags.check) {
    console.note(`The first replica does not lead ${count} yet. To elect it now, add --elect-leaders.`);
    return true;
  }
  const rejections = await env.cluster.electPreferredLeaders(misled);
  throwIfRejected(rejections.filter(({ error }) => !error.retriable));
  const refused = byPartitionName(rejections.map(({ item }) => item));
  if (refused.size < misled.length)
    console.note(`Elected the first replica as leader of ${counted(misled.length - refused.size, "partition")}.`);
  if (refused.size > 0) {
    console.warn({
      code: "NOT_ELECTED",
      message: "The first replica cannot lead, since it is down or out of sync:",
      details: linesByTopic([...refused.values()]),
      next: "Run this again once that replica is in sync.",
    });
  }
  return refused.size === 0;
}
