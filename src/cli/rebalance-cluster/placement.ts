import { readPlacementFile } from "../../formats/placement-file.ts";
import { isEmptyPolicy, isSamePolicy, policyDocument } from "../../model/cluster/placement-policy.ts";
import { storePlacement } from "../../operations/store/placement.ts";
import { PlanningContext } from "../../plan/context.ts";
import { refuse } from "../../plan/findings/obstacles.ts";
import { idleRuleWarnings, placementFaults, policyObstacles, unpooledWarnings } from "../../plan/findings/placement.ts";
import { placementLines } from "../../report/text/maintenance.ts";
import { isDryRun, refuseCheckWithoutDryRun } from "../flags/dry-run.ts";
import { requestOf, surveyFor } from "../operation/request.ts";
import type { Invocation } from "../runtime/console.ts";
import type { ExitCode } from "../runtime/context.ts";
import { EXIT } from "../runtime/context.ts";
import { withCluster } from "../runtime/with-cluster.ts";

/** `--set-placement`: checks the policy against the cluster, stores it, and says what a rebalance would now repair. */
export async function setPlacement(invocation: Invocation, path: string): Promise<ExitCode> {
  const { flags, console } = invocation;
  const dryRun = isDryRun(flags);
  refuseCheckWithoutDryRun(flags);
  const placement = await readPlacementFile("--set-placement", path);
  const request = await requestOf(invocation, { kind: "rebalance" });
  const { snapshot, warnings } = await surveyFor(invocation, request);
  refuse(policyObstacles(snapshot, request.planning, placement));
  const context = new PlanningContext(snapshot, { ...request.planning, placement });
  const isLifted = isEmptyPolicy(placement);
  const { changed } =
    flags.snapshot === undefined
      ? await withCluster(invocation, ({ env }) => storePlacement(env, placement, context, dryRun))
      : { changed: !isSamePolicy(snapshot.placement, isLifted ? undefined : placement) };

  const done = `${dryRun ? "would be" : "is now"} ${isLifted ? "lifted" : "stored"}. Nothing has moved`;
  const unchanged = isLifted ? "No placement policy is stored." : "This placement policy is stored already.";
  console.resultLines(
    { result: dryRun ? "planned" : "stored", changed, placement: isLifted ? null : policyDocument(placement) },
    [changed ? `The placement policy ${done}.` : unchanged, ...placementLines(placement)],
  );
  const unbound = [...idleRuleWarnings(snapshot, placement), ...unpooledWarnings(context)];
  for (const finding of [...warnings, ...unbound, ...placementFaults(context, new Map())]) console.warn(finding);
  return flags.check && changed ? EXIT.pending : EXIT.done;
}
