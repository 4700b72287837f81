import { readPlan } from "../../formats/plans/file.ts";
import { readSnapshot } from "../../formats/snapshots/file.ts";
import type { MoveRequest } from "../../operations/lifecycle/request.ts";
import { type Survey, surveyReadOnly, surveySnapshot } from "../../operations/read/survey.ts";
import type { PlanningOptions } from "../../plan/context.ts";
import { requestWithoutPlan } from "../flags/request.ts";
import type { Invocation } from "../shared/context.ts";
import { withCluster } from "../shared/with-cluster.ts";

/** The common flags and their files as a request, to which a command adds what is its own. */
export async function requestOf(
  invocation: Invocation,
  own: Partial<PlanningOptions>,
  shutdown: MoveRequest["shutdown"] = "none",
): Promise<MoveRequest> {
  const { flags, console } = invocation;
  return {
    ...(await requestWithoutPlan(invocation, own, shutdown)),
    savedPlan: flags.plan === undefined ? undefined : await readPlan(flags.plan, (finding) => console.warn(finding)),
  };
}

/** The file of `--snapshot`, or else the cluster, changing nothing. */
export async function surveyFor(invocation: Invocation, request: MoveRequest): Promise<Survey> {
  const { flags, console } = invocation;
  if (flags.snapshot === undefined) return withCluster(invocation, ({ env }) => surveyReadOnly(env, request));
  // Said at once, since what had to be guessed may explain a refusal.
  return surveySnapshot(await readSnapshot(flags.snapshot, flags, (finding) => console.warn(finding)), request);
}
