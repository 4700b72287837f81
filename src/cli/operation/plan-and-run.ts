import { existsSync } from "node:fs";
import { formatPlan } from "../../formats/plans/file.ts";
import { writeText } from "../../formats/text/text-file.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { isRetriable, OperatorError } from "../../model/errors.ts";
import { descriptionOf, operationPhrase } from "../../model/operation/kinds.ts";
import { MAINTENANCE_RESULTS } from "../../model/operation/marks.ts";
import type { Outcome } from "../../model/operation/operation.ts";
import type { PlanSummary } from "../../model/operation/plan.ts";
import type { Intent } from "../../model/operation/spec.ts";
import { drainedIdsOf } from "../../model/operation/spec.ts";
import { formatThrottle } from "../../model/units.ts";
import { brokersPhrase } from "../../model/words.ts";
import type { Environment } from "../../operations/environment.ts";
import type { LiveProposal } from "../../operations/lifecycle/propose.ts";
import { proposeDryRun, proposeHere, proposeRun } from "../../operations/lifecycle/propose.ts";
import type { MoveRequest, Proposal, Survey } from "../../operations/lifecycle/request.ts";
import { checkHandOver, handOver, runOperation } from "../../operations/lifecycle/run.ts";
import { checkRestart, type RestartCheck } from "../../operations/read/restart-check.ts";
import { isMaintenanceDue } from "../../plan/maintenance.ts";
import { outcomeJson, planJson } from "../../report/json/operations.ts";
import { restartVerdict } from "../../report/text/maintenance.ts";
import { outcomeLines } from "../../report/text/outcome.ts";
import { renderPlan } from "../../report/text/plan.ts";
import { printableJson } from "../../report/text/style.ts";
import { isDryRun, refuseBlindCheck, refuseCheckWithoutDryRun } from "../flags/dry-run.ts";
import { refuseOverwritingInput } from "../flags/overwriting.ts";
import { bootstrapWarnings, pacingWarnings, unmatchedTopicWarnings } from "../flags/warnings.ts";
import { connectionOf } from "../runtime/connection.ts";
import type { Invocation } from "../runtime/console.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { type Connected, withCluster } from "../runtime/with-cluster.ts";
import { surveyFor } from "./request.ts";

/** A command's own refusal of what a dry run has planned. */
type PreviewCheck = (planned: { snapshot: Snapshot; moves: PlanSummary["moves"] }) => void;

/** Plans a removal or a rebalance, shows it, and unless this is a dry run, asks and runs it. */
export async function planAndRun(
  invocation: Invocation,
  request: MoveRequest,
  check?: PreviewCheck,
): Promise<ExitCode> {
  const { flags } = invocation;
  refuseOverwritingInput("--output", flags.output, flags);
  refuseCheckWithoutDryRun(flags, removes(request.spec) ? "Add --dry-run, or use --describe --check." : undefined);
  if (isDryRun(flags)) return preview(invocation, request, check);
  return withCluster(invocation, (connected) => run(invocation, connected, request));
}

function removes(intent: Intent): boolean {
  return drainedIdsOf(intent).length > 0;
}

async function preview(invocation: Invocation, request: MoveRequest, check?: PreviewCheck): Promise<ExitCode> {
  const { flags, console } = invocation;
  const proposal = await (flags.snapshot === undefined
    ? withCluster(invocation, async ({ env }) => withRestartCheck(env, request, await dryRunOn(env, request, flags)))
    : surveyFor(invocation, request).then(async (survey) =>
        withRestartCheck(undefined, request, { ...survey, ...(await proposeHere(survey, request)) }),
      ));
  const { summary, leftBehind, risks, refusals = [] } = proposal;
  check?.({ snapshot: proposal.snapshot, moves: summary.moves });
  if (summary.moves.length === 0) refuseBlindCheck(flags, summary.balance, proposal.snapshot);
  await savePlan(invocation, summary);
  present(invocation, proposal, proposal.snapshot);
  if (refusals.length > 0) throw new OperatorError(refusals);

  const { maintenance } = request.planning;
  const isPending = summary.moves.length > 0 || isMaintenanceDue(proposal.snapshot, maintenance);
  const leads = proposal.snapshot.partitions.filter(({ leader }) => maintenance?.brokerIds.includes(leader ?? -1));
  const asItIs = maintenance
    ? outcomeLines({ kind: MAINTENANCE_RESULTS[maintenance.variant], already: true, leads }, request.spec)
    : [];
  console.resultLines({ result: "planned" }, isPending || removes(request.spec) ? [howToRun(flags, request)] : asItIs);
  if (leftBehind.length > 0) throw new OperatorError(leftBehind);
  // A listing that leaves partitions out cannot show that nothing is to be done.
  if (!maintenance || !risks) return flags.check && (isPending || proposal.snapshot.partial) ? EXIT.pending : EXIT.done;

  // A script asks this before a restart.
  const reasons = [...(isPending ? ["NOT_DEMOTED"] : leads.length > 0 ? ["STILL_LEADS"] : []), ...risks];
  console.resultLines({ safe_to_stop: reasons.length === 0, stop_risks: reasons }, [
    restartVerdict(maintenance, reasons),
  ]);
  return flags.check && reasons.length > 0 ? EXIT.pending : EXIT.done;
}

async function dryRunOn(
  env: Environment,
  request: MoveRequest,
  { wait }: Invocation["flags"],
): Promise<Proposal & Survey> {
  if (!wait) await checkHandOver(env, request);
  return proposeDryRun(env, request);
}

/** A demotion is for stopping its brokers, so it says what that would cost. */
async function withRestartCheck<T extends Survey>(
  env: Environment | undefined,
  { planning: { maintenance } }: MoveRequest,
  proposal: T,
): Promise<T & Partial<Pick<RestartCheck, "risks">>> {
  if (maintenance?.variant !== "demotion") return proposal;
  const { warnings, risks } = await checkRestart(env, proposal, maintenance.brokerIds);
  return { ...proposal, warnings: [...proposal.warnings, ...warnings], risks };
}

function howToRun(
  { snapshot, logDirs, dryRun, output, addBrokers }: Invocation["flags"],
  { spec, planning }: MoveRequest,
): string {
  const isRebalance = spec.kind === "rebalance";
  const previewFlags = Object.entries({
    "--snapshot": snapshot,
    "--log-dirs": logDirs,
    "--dry-run": dryRun,
    "--add-brokers": addBrokers,
  })
    .filter(([, value]) => value !== undefined)
    .map(([flag]) => flag);
  // A snapshot shows the plan as our executor would run it, and takes the flags of that.
  const waiting = spec.kind === "reassignment" && (snapshot !== undefined || addBrokers) ? "with --wait and " : "";
  const how = isRebalance
    ? `with --rebalance and no dry run${logDirs === undefined ? "" : " or --log-dirs"}${addBrokers ? " or --add-brokers" : ""}`
    : `${waiting}without ${previewFlags.join(" or ")}`;
  const withPlan =
    output === undefined || output === "-" || planning.asGiven ? "" : `, with --plan ${output} in place of --output`;
  const first = addBrokers ? `start ${brokersPhrase([...addBrokers.keys()])}, and then ` : "";
  return `Nothing has changed. To go ahead, ${first}run this ${snapshot === undefined ? "" : "on the cluster, "}${how}${withPlan}.`;
}

async function run(invocation: Invocation, connected: Connected, request: MoveRequest): Promise<ExitCode> {
  const { flags, console } = invocation;
  const { env } = connected;
  const { leaving } = request.planning;
  const name = request.spec;
  const proposal = await proposeRun(env, request);
  const { summary, kind, continues } = proposal;
  // The run that only finishes a removal must not wipe out the record of where the replicas were.
  if (!(continues && summary.moves.length === 0 && flags.output !== undefined && existsSync(flags.output)))
    await savePlan(invocation, summary);
  if (kind === "new" || !continues)
    present(invocation, await withRestartCheck(env, request, proposal), proposal.snapshot);
  else console.resultLines(planJson(summary), []);
  const pace = descriptionOf(name).copiesData ? `, at ${formatThrottle(summary.throttleBytesPerSec)}` : "";
  if (kind === "resume") console.note(`Resuming the ${operationPhrase(name)}${pace}.`);
  const { brokers } = await env.cluster.describeBrokers();
  const { bootstrap } = await connectionOf(invocation);
  for (const finding of [...proposal.leftBehind, ...bootstrapWarnings(brokers, leaving, bootstrap)])
    console.warn(finding);
  if (flags.stateFile !== undefined) {
    console.warn({
      code: "STATE_FILE",
      message: `The state is kept in ${flags.stateFile}, so other machines cannot see, pause, cancel or resume this run.`,
    });
  }

  const verb = request.stopBrokers ? "Drain, stop and unregister" : "Remove";
  const question = leaving.length > 0 ? `${verb} ${brokersPhrase(leaving)}?` : `Start the ${operationPhrase(name)}?`;
  if (kind === "new" && !flags.yes) await console.confirm(question, (style) => renderPlan(summary, style));
  return runAndReport(invocation, connected, request, proposal);
}

/** For a proposal that has been shown and confirmed. */
export async function runAndReport(
  { flags, console }: Invocation,
  connected: Connected,
  request: MoveRequest,
  proposal: LiveProposal,
): Promise<ExitCode> {
  const { env } = connected;
  connected.guardChanges();
  const outcome = await (flags.wait === false ? handOver : runOperation)(env, request, proposal).catch(
    (error: unknown): Outcome => {
      if (env.signal.aborted && isRetriable(error)) return { kind: "unfinished" };
      throw error;
    },
  );
  console.resultLines(outcomeJson(outcome), outcomeLines(outcome, request.spec));
  if (outcome.kind === "unfinished") return connected.stoppedCode();
  // A script goes on to stop the brokers after exit code 0.
  if (outcome.kind === "awaiting-shutdown" && outcome.quorumRisk) return EXIT.pending;
  return outcome.kind === "cancelled" ? EXIT.failed : EXIT.done;
}

function present({ flags, console }: Invocation, { summary, warnings }: Proposal, snapshot: Snapshot): void {
  console.result(flags.format === "json" ? planJson(summary) : {}, (style) => renderPlan(summary, style), {
    plan: summary,
  });
  for (const finding of [...warnings, ...unmatchedTopicWarnings(snapshot, flags), ...pacingWarnings(summary, flags)])
    console.warn(finding);
}

async function savePlan({ flags: { output }, context }: Invocation, summary: PlanSummary): Promise<void> {
  if (output === "-") context.stdout.write(printableJson(formatPlan(summary)));
  else if (output !== undefined) await writeText({ flag: "--output", path: output }, formatPlan(summary));
}
