import { readReassignment } from "../../formats/reassignment-file.ts";
import type { SavedPlan } from "../../model/plan.ts";
import { openSession, type Session } from "../../operations/script-session.ts";
import { checkPlanCluster } from "../../plan/saved-plan.ts";
import { type Connected, withCluster } from "../with-cluster.ts";
import { invocationOf, type Run } from "./run.ts";

export async function readPlanFile({ flags, console }: Run): Promise<SavedPlan> {
  const source = { flag: "--reassignment-json-file", path: flags.reassignmentJsonFile ?? "" };
  const { plan, warnings } = await readReassignment(source);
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
