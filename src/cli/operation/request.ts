import { readPlan } from "../../formats/plans/file.ts";
import { readSnapshot } from "../../formats/snapshots/file.ts";
import type { NamedContext } from "../../model/cluster/connection.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { THROTTLE_KEY } from "../../model/config/setting-layers.ts";
import { descriptionOf } from "../../model/operation/kinds.ts";
import type { Intent, Limits, OperationSpec } from "../../model/operation/spec.ts";
import { isMaintenance } from "../../model/operation/spec.ts";
import { requestFor } from "../../operations/kinds/table.ts";
import type { MoveRequest, RunOptions, Survey } from "../../operations/lifecycle/request.ts";
import { surveyReadOnly, surveySnapshot } from "../../operations/read/survey.ts";
import { monitoringOf } from "../../session/monitoring.ts";
import { limitsOf, throttleOf } from "../flags/request.ts";
import { namedContextOf } from "../runtime/connection.ts";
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
  const usual = await contextThrottleFor(invocation, spec);
  const throttle = throttleOf({ ...flags, throttle: flags.throttle ?? usual });
  const savedPlan =
    flags.plan === undefined ? undefined : await readPlan(flags.plan, (finding) => console.warn(finding));
  return requestFor(spec, {
    sampleMs: flags.sample,
    monitoring: await monitoringOf(invocation.context, flags),
    throttle,
    throttleIsDefault: usual !== undefined,
    savedPlan,
    ...options,
  });
}

/** Undefined where a flag gives the rate, as `--config` and `--override` can too. */
async function contextThrottleFor(invocation: Invocation, spec: OperationSpec): Promise<NamedContext["throttle"]> {
  const { throttle } = (await namedContextOf(invocation)) ?? {};
  const { file, override } = spec.limits.settings;
  if (invocation.flags.throttle !== undefined || THROTTLE_KEY in { ...file, ...override }) return undefined;
  return descriptionOf(spec).copiesData && !(throttle === "auto" && isMaintenance(spec)) ? throttle : undefined;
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
  const named = [...listed, ...fill, ...Object.values(replacements), ...planned];
  const options = { ...flags, destinations: named.filter((id) => !flags.addBrokers?.has(id)) };
  // Said at once, since what had to be guessed may explain a refusal.
  return surveySnapshot(await readSnapshot(flags.snapshot, options, (finding) => console.warn(finding)), request);
}
