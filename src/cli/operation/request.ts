import { readPlan } from "../../formats/plans/file.ts";
import { readSnapshot } from "../../formats/snapshots/file.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Intent, Limits } from "../../model/operation/spec.ts";
import { requestFor } from "../../operations/kinds/table.ts";
import type { MoveRequest, RunOptions, Survey } from "../../operations/lifecycle/request.ts";
import { surveyReadOnly, surveySnapshot } from "../../operations/read/survey.ts";
import { monitoringOf } from "../../session/monitoring.ts";
import { limitsOf, throttleOf } from "../flags/request.ts";
import type { Invocation } from "../runtime/console.ts";
import { withCluster } from "../runtime/with-cluster.ts";

/** The common flags and their files as a request, to which a command adds what is its own. */
export async function requestOf(
  invocation: Invocation,
  intent: Intent,
  own: Partial<Limits> = {},
  options: RunOptions = {},
): Promise<MoveRequest> {
  const { flags, console } = invocation;
  const spec = { ...intent, limits: { ...(await limitsOf(invocation)), ...own } };
  const throttle = throttleOf(flags);
  const savedPlan =
    flags.plan === undefined ? undefined : await readPlan(flags.plan, (finding) => console.warn(finding));
  const monitoring = await monitoringOf(invocation.context, flags);
  return requestFor(spec, { sampleMs: flags.sample, monitoring, throttle, savedPlan, ...options });
}

/** The file of `--snapshot`, or else the cluster, changing nothing. `listed` are destinations that the request lacks. */
export async function surveyFor(
  invocation: Invocation,
  request: MoveRequest,
  listed: readonly BrokerId[] = [],
): Promise<Survey> {
  const { flags, console } = invocation;
  if (flags.snapshot === undefined) return withCluster(invocation, ({ env }) => surveyReadOnly(env, request));
  const { fill = [], replacements = {} } = request.planning;
  const planned = request.savedPlan?.moves.flatMap(({ replicas }) => replicas) ?? [];
  const options = { ...flags, destinations: [...listed, ...fill, ...Object.values(replacements), ...planned] };
  // Said at once, since what had to be guessed may explain a refusal.
  return surveySnapshot(await readSnapshot(flags.snapshot, options, (finding) => console.warn(finding)), request);
}
