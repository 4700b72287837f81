import { NOT_A_PLAN, OBSERVERS_IN_PLAN, readReassignment } from "../../formats/plans/reassignment-file.ts";
import type { Source } from "../../formats/text/text-file.ts";
import { OperatorError } from "../../model/errors.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import { openSession, type Session } from "../../operations/apache/session.ts";
import { checkPlanCluster } from "../../plan/saved-plan.ts";
import { isGiven } from "../drop-in/arguments.ts";
import { type Connected, withCluster } from "../runtime/with-cluster.ts";
import { invocationOf, type Run } from "./run.ts";

export function planSourceOf({ flags }: Run): Source {
  return { flag: "--reassignment-json-file", path: flags.reassignmentJsonFile ?? "" };
}

export async function readPlanFile(run: Run): Promise<SavedPlan> {
  const { console, given } = run;
  const { plan, warnings } = await readReassignment(planSourceOf(run));
  // Taken for an empty plan, it would pass for carried out or cancelled, and have throttles cleared. Apache's --execute
  // has words of its own for an empty one.
  const wrongFile = warnings.find(({ code }) => code === NOT_A_PLAN);
  if (wrongFile && (isGiven(given, "wait") || !isGiven(given, "execute"))) throw new OperatorError(wrongFile);
  const unsendable = warnings.find(({ code }) => code === OBSERVERS_IN_PLAN);
  if (unsendable && isGiven(given, "execute")) throw new OperatorError(unsendable);
  for (const finding of warnings) console.warn(finding);
  return plan;
}

/** A plan that names another cluster is refused. */
export function withSession<T>(
  run: Run,
  plan: SavedPlan | undefined,
  work: (session: Session, connected: Connected) => Promise<T>,
): Promise<T> {
  return withCluster(invocationOf(run), async (connected) => {
    const session = await openSession(connected.env, run.flags.bootstrapController !== undefined);
    if (plan) checkPlanCluster(plan, session.membership.clusterId);
    return work(session, connected);
  });
}
