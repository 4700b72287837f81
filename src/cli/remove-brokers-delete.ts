import { statSync } from "node:fs";
import { resolve } from "node:path";
import { formatPlan, readPlan, writePlan } from "../formats/plan-file.ts";
import { readSettings } from "../formats/settings-file.ts";
import { readSnapshot } from "../formats/snapshot-file.ts";
import { type Finding, isRetriable, OperatorError } from "../model/errors.ts";
import type { BrokerId } from "../model/partition.ts";
import { DEFAULT_GOALS, DEFAULT_TOLERANCE_PERCENT, type PlanSummary } from "../model/plan.ts";
import type { RemovalOutcome } from "../model/removal.ts";
import { formatDuration, formatRate } from "../model/units.ts";
import { brokersPhrase } from "../model/words.ts";
import {
  type Proposal,
  proposeDryRun,
  proposeFromSnapshot,
  proposeRemoval,
  type RemovalRequest,
} from "../operations/propose-removal.ts";
import { handOverRemoval, runRemoval } from "../operations/run-removal.ts";
import { outcomeJson, planJson } from "../report/json.ts";
import { outcomeLines } from "../report/outcome-text.ts";
import { renderPlan } from "../report/plan-text.ts";
import type { CommonFlags } from "./common-flags.ts";
import type { Console } from "./console.ts";
import { type Context, EXIT, type ExitCode } from "./context.ts";
import { type Connected, withCluster } from "./with-cluster.ts";

export interface DeleteFlags extends CommonFlags {
  readonly check?: boolean;
  readonly allowFewerRacks?: boolean;
  readonly skipOffline?: boolean;
  readonly shutdown: boolean;
  readonly shutdownCommand?: string;
  readonly shutdownTimeout?: number;
}

const DEFAULT_SHUTDOWN_TIMEOUT_MS = 600_000;
/** Below this, one fetch is many seconds' worth, and Kafka overshoots. */
const LOWEST_ACCURATE_THROTTLE = 100 * 1024;

/** `kafka-remove-brokers --delete`. Every file is read, and found sound, before the cluster is touched. */
export async function deleteBrokers(
  ids: readonly BrokerId[],
  flags: DeleteFlags,
  context: Context,
  console: Console,
): Promise<ExitCode> {
  checkFlags(flags);
  const request = await requestOf(ids, flags, context, console);
  const preview = async (proposal: Proposal): Promise<ExitCode> => {
    await present(proposal, flags, context, console);
    return endDryRun(proposal, flags, console);
  };
  if (flags.snapshot !== undefined) return preview(proposeFromSnapshot(await readSnapshot(flags.snapshot), request));
  return withCluster(flags, context, console, async (connected) =>
    flags.dryRun
      ? preview(await proposeDryRun(connected.env, request))
      : remove(connected, request, flags, context, console),
  );
}

async function remove(
  connected: Connected,
  request: RemovalRequest,
  flags: DeleteFlags,
  context: Context,
  console: Console,
): Promise<ExitCode> {
  const { env } = connected;
  const { leaving } = request.planning;
  const proposal = await proposeRemoval(env, request);
  const { summary, kind } = proposal;
  if (kind === "new") await present(proposal, flags, context, console);
  else await presentEarlier(proposal, flags, context, console);
  if (kind === "resume")
    console.note(
      `Resuming the removal of ${brokersPhrase(leaving)}, at ${formatRate(summary.throttleBytesPerSec)} per broker.`,
    );
  for (const finding of proposal.leftBehind) console.warn(finding);
  if (flags.stateFile !== undefined) {
    console.warn({
      code: "STATE_FILE",
      message: `The state is kept in ${flags.stateFile}, so other machines cannot see, steer or resume this run.`,
    });
  }

  const question = `${flags.shutdownCommand ? "Drain, stop and unregister" : "Remove"} ${brokersPhrase(leaving)}?`;
  if (kind === "new" && !flags.yes && !(await console.confirm(question, (style) => renderPlan(summary, style)))) {
    throw new OperatorError({ code: "DECLINED", message: "Not confirmed. Nothing has changed." });
  }
  connected.guardChanges();
  const outcome = await (flags.wait ? runRemoval : handOverRemoval)(env, request, proposal).catch(
    (error: unknown): RemovalOutcome => {
      if (env.signal.aborted && isRetriable(error)) return { kind: "unfinished" };
      throw error;
    },
  );
  console.resultLines(outcomeJson(outcome), outcomeLines(outcome, leaving));
  if (outcome.kind === "unfinished") return connected.stoppedCode();
  return outcome.kind === "cancelled" ? EXIT.failed : EXIT.done;
}

async function present(proposal: Proposal, flags: DeleteFlags, context: Context, console: Console): Promise<void> {
  const { summary, warnings } = proposal;
  await savePlan(summary, flags, context);
  console.result(planJson(summary), (style) => renderPlan(summary, style));
  for (const finding of [...warnings, ...flagWarnings(summary, flags)]) console.warn(finding);
}

/** A plan that was shown when it began is not shown again, but scripts still get it. */
async function presentEarlier(
  { summary, warnings }: Proposal,
  flags: DeleteFlags,
  context: Context,
  console: Console,
): Promise<void> {
  await savePlan(summary, flags, context);
  console.resultLines(planJson(summary), []);
  for (const finding of warnings) console.warn(finding);
}

async function savePlan(summary: PlanSummary, { output }: DeleteFlags, { stdout }: Context): Promise<void> {
  if (output === "-") stdout.write(formatPlan(summary));
  else if (output !== undefined) await writePlan(output, summary);
}

function endDryRun(
  { summary, leftBehind }: Proposal,
  { output, snapshot, check }: DeleteFlags,
  console: Console,
): ExitCode {
  const withPlan = output === undefined || output === "-" ? "" : ` and with --plan ${output} in place of --output`;
  const how = snapshot === undefined ? "without --dry-run" : "on the cluster, without --snapshot or --dry-run";
  console.resultLines({ result: "planned" }, [`Nothing has changed. To go ahead, run this ${how}${withPlan}.`]);
  if (leftBehind.length > 0) throw new OperatorError(leftBehind);
  return check && summary.brokers.some(({ leaving, before }) => leaving && before.replicas > 0)
    ? EXIT.pending
    : EXIT.done;
}

async function requestOf(
  ids: readonly BrokerId[],
  flags: DeleteFlags,
  context: Context,
  console: Console,
): Promise<RemovalRequest> {
  const { settings, warnings } = await readSettings(flags.config, flags.override ?? new Map());
  for (const finding of warnings) console.warn(finding);
  const { shutdownCommand, shutdownTimeout = DEFAULT_SHUTDOWN_TIMEOUT_MS } = flags;
  const withoutCommand = flags.shutdown ? "operator" : "none";
  return {
    planning: {
      leaving: ids,
      settings,
      goals: flags.goals ?? DEFAULT_GOALS,
      tolerancePercent: flags.tolerance ?? DEFAULT_TOLERANCE_PERCENT,
      isExcluded: (topic) =>
        flags.topics?.some((pattern) => pattern.test(topic)) === false ||
        Boolean(flags.excludeTopics?.some((pattern) => pattern.test(topic))),
      rackAware: !flags.disableRackAware,
      allowFewerRacks: Boolean(flags.allowFewerRacks),
      skipOffline: Boolean(flags.skipOffline),
    },
    facts: { racks: flags.racks, diskBytes: flags.diskSize },
    savedPlan: flags.plan === undefined ? undefined : await readPlan(flags.plan),
    throttleBytesPerSec: flags.throttle,
    shutdown: shutdownCommand === undefined ? withoutCommand : context.shutdownBy(shutdownCommand, shutdownTimeout),
  };
}

function checkFlags({ check, dryRun, snapshot, output, plan, config, commandConfig, stateFile }: DeleteFlags): void {
  if (check && !dryRun && snapshot === undefined) {
    throw new OperatorError({
      code: "USAGE",
      message: "--check only looks, and --delete would change the cluster.",
      next: "Use --describe --check, or add --dry-run.",
    });
  }
  if (output === undefined || output === "-") return;
  if (
    [snapshot, plan, config, commandConfig, stateFile].some(
      (input) => input !== undefined && identityOf(input) === identityOf(output),
    )
  ) {
    throw new OperatorError({
      code: "USAGE",
      message: `--output would overwrite ${output}, which this command also reads.`,
      next: "Choose another file.",
    });
  }
}

/** Equal for two names of one file. */
function identityOf(path: string): string {
  try {
    const { dev, ino } = statSync(path);
    return `${dev}:${ino}`;
  } catch {
    return resolve(path);
  }
}

function flagWarnings(
  { moves, throttleBytesPerSec, expectedMs }: PlanSummary,
  { waitTimeout = Number.POSITIVE_INFINITY }: DeleteFlags,
): Finding[] {
  const findings: Finding[] = [];
  if (moves.length > 0 && throttleBytesPerSec < LOWEST_ACCURATE_THROTTLE) {
    findings.push({
      code: "LOW_THROTTLE",
      message: `The throttle is only ${formatRate(throttleBytesPerSec)}, which Kafka cannot keep to, and which writes may outrun.`,
      next: "A bare number is bytes a second. For megabytes, write --throttle 10MB.",
    });
  }
  if (expectedMs > waitTimeout) {
    findings.push({
      code: "LONGER_THAN_TIMEOUT",
      message: `This should take about ${formatDuration(expectedMs)}, longer than --wait-timeout.`,
      next: "The command will then exit 3; run it again to resume.",
    });
  }
  return findings;
}
