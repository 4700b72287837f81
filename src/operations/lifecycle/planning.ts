import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { withTopicIds } from "../../model/cluster/topic-ids.ts";
import type { Finding } from "../../model/errors.ts";
import type { Move, SavedPlan } from "../../model/operation/plan.ts";
import type { PlanningOptions } from "../../plan/context.ts";
import { planMoves } from "../../plan/planner.ts";
import type { Job } from "./job.ts";

/** A further round of a running operation, planned off the main thread where the environment can. */
export async function planRound(
  { env, request }: Job,
  snapshot: Snapshot,
  planning: PlanningOptions,
  savedPlan?: SavedPlan,
): Promise<{ moves: readonly Move[]; leftBehind: readonly Finding[] }> {
  const survey = { snapshot, warnings: [] };
  const proposal = await env.propose?.(survey, { ...request, planning, savedPlan }, env.signal);
  const { moves, leftBehind } = proposal
    ? { ...proposal, ...proposal.summary }
    : planMoves(snapshot, planning, savedPlan);
  return { moves: withTopicIds(moves, snapshot), leftBehind };
}
