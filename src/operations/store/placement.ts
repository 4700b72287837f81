import { isEmptyPolicy, isSamePolicy, type PlacementPolicy } from "../../model/cluster/placement-policy.ts";
import { OperatorError } from "../../model/errors.ts";
import type { PlanningContext } from "../../plan/context.ts";
import { checkAcls, stateWriteAcls } from "../checks/acls.ts";
import type { Environment } from "../environment.ts";
import { retryBriefly } from "../environment.ts";
import { offeringStateFile, openState } from "./open.ts";
import { checkStateTopic, readyStateTopic } from "./state-topic.ts";

/** Puts a policy on record, where it binds every later plan. An empty one lifts it. Nothing moves. */
export async function storePlacement(
  env: Environment,
  policy: PlacementPolicy,
  context: PlanningContext,
  dryRun: boolean,
): Promise<{ changed: boolean }> {
  const { log, shared } = await openState(env);
  const wanted = isEmptyPolicy(policy) ? undefined : policy;
  if (!wanted && shared?.placement) {
    throw new OperatorError({
      code: "PLACEMENT_IN_STATE_TOPIC",
      message: "A placement policy is in the state topic, which a state file cannot change.",
      next: "Run this without --state-file.",
    });
  }
  if (isSamePolicy(log.state.placement, wanted)) return { changed: false };
  const mayChange = await checkAcls(env, stateWriteAcls(env), dryRun);
  if (dryRun && mayChange) await offeringStateFile(checkStateTopic(env, context));
  if (dryRun) return { changed: true };
  if (!env.openStateFile) await offeringStateFile(retryBriefly(env, () => readyStateTopic(env, context)));
  await offeringStateFile(retryBriefly(env, () => log.request({ type: "placement", policy: wanted }, env.origin)));
  return { changed: true };
}
