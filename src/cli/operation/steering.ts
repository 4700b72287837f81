import type { Command } from "commander";
import { checkWritable } from "../../formats/text/text-file.ts";
import type { DirRef } from "../../model/cluster/log-dirs.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { without } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import type { OperationKind } from "../../model/operation/spec.ts";
import { preflight } from "../../operations/checks/preflight.ts";
import type { Rollback } from "../../operations/kinds/rollback.ts";
import { planRollback } from "../../operations/kinds/rollback.ts";
import { cancelOperation } from "../../operations/lifecycle/cancel.ts";
import { propose } from "../../operations/lifecycle/propose.ts";
import { checkServiceRuns } from "../../operations/lifecycle/run.ts";
import { refuseOtherOperation, steerOperation } from "../../operations/lifecycle/steer.ts";
import { surveyForDryRun } from "../../operations/read/survey.ts";
import { operationJson } from "../../report/json/operations.ts";
import { renderPlan } from "../../report/text/plan.ts";
import { steeringLines } from "../../report/text/status.ts";
import { type Actions, BROKER_FACTS, CLUSTER, COPYING, PLANNED, SETTINGS } from "../flags/actions.ts";
import type { CommonFlags } from "../flags/common.ts";
import { refuseCheckWithoutDryRun } from "../flags/dry-run.ts";
import { refuseOverwritingInput } from "../flags/overwriting.ts";
import { throttleOf } from "../flags/request.ts";
import { lowThrottleWarnings } from "../flags/warnings.ts";
import type { Invocation } from "../runtime/console.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { withCluster } from "../runtime/with-cluster.ts";
import { planAndRun } from "./plan-and-run.ts";
import { requestOf } from "./request.ts";

/** The actions on an operation that exists already, which both commands offer. */
export interface SteeringFlags extends CommonFlags {
  readonly pause?: boolean;
  readonly resume?: boolean;
  readonly rollback?: boolean;
}

/** `subjects` are the flags that say which operation is meant. */
export function steeringActions(subjects: readonly string[], ignores: readonly string[]): Actions {
  const restart = "Press Ctrl-C in the command that is running the operation, and run that again with the new value.";
  const steering = {
    uses: [...CLUSTER, ...subjects, "--dry-run", "--throttle", "--max-throttle", "--reason"],
    ignores: without(ignores, ["--max-moves-per-broker", "--dead-after"]),
    advice: {
      "--max-moves-per-broker": restart,
      "--dead-after": restart,
      "--check": "Leave it out: --check only looks, and this would change the operation.",
    },
  };
  return {
    "--pause": steering,
    "--resume": steering,
    "--cancel": {
      uses: [...CLUSTER, ...subjects, "--dry-run", "--wait-timeout", "--reason"],
      ignores: [...ignores, "--plan", "--output"],
    },
    "--rollback": {
      uses: [
        ...CLUSTER,
        ...subjects,
        ...BROKER_FACTS,
        ...SETTINGS,
        ...PLANNED,
        ...COPYING,
        "--placement",
        "--copy-within-rack",
      ],
      ignores,
    },
    // Beside a flag that asks for a plan, the action has been forgotten.
    "--throttle without --snapshot without --plan without --output without --replace-with without --remove-voter": {
      ...steering,
      ignores: [...steering.ignores, "--check with --dry-run"],
    },
  };
}

export function addSteeringFlags(command: Command): Command {
  return command
    .option("--pause", "let the moves that have begun finish, and start no more")
    .option("--resume", "carry on after --pause")
    .option("--rollback", "undo the last operation, by moving its partitions back");
}

/** `--pause`, `--resume` or `--rollback`; or `--throttle` with no action, which changes the running operation's rate. */
export function actOnOperation(
  invocation: Invocation<SteeringFlags>,
  named: readonly BrokerId[],
  logDir?: DirRef,
): Promise<ExitCode> {
  const { flags } = invocation;
  refuseCheckWithoutDryRun(flags);
  const act = (): Promise<ExitCode> => (flags.rollback ? rollBack : steer)(invocation, named);
  return logDir ? withCluster(invocation, ({ env }) => refuseOtherOperation(env, logDir)).then(act) : act();
}

export function steer(
  invocation: Invocation<SteeringFlags>,
  named: readonly BrokerId[],
  kind?: OperationKind,
): Promise<ExitCode> {
  const { flags, console } = invocation;
  const { dryRun = false } = flags;
  const change = { throttle: throttleOf(flags), paused: flags.resume ? false : flags.pause };
  if (typeof change.throttle === "number")
    for (const finding of lowThrottleWarnings(change.throttle)) console.warn(finding);
  return withCluster(invocation, async ({ env }) => {
    const operation = await steerOperation(env, { ...change, named, kind, dryRun });
    const lines = steeringLines(
      operation,
      { rate: change.throttle !== undefined, pause: change.paused !== undefined },
      dryRun,
    );
    console.resultLines({ result: dryRun ? "planned" : "steered", running: operationJson(operation) }, lines);
    return EXIT.done;
  });
}

async function rollBack(invocation: Invocation, named: readonly BrokerId[]): Promise<ExitCode> {
  const rollback = await withCluster(invocation, ({ env }) => planRollback(env, named));
  const exitCode = await runRollback(invocation, rollback);
  if (exitCode === EXIT.done && rollback.leftBehind) throw new OperatorError(rollback.leftBehind);
  return exitCode;
}

async function runRollback(invocation: Invocation, rollback: Rollback): Promise<ExitCode> {
  const { flags, console } = invocation;
  const { subject, plan, intent, cancelsFirst, warnings } = rollback;
  const request = await requestOf(
    invocation,
    intent,
    {},
    { savedPlan: plan, cancelsFirst: cancelsFirst && flags.dryRun },
  );
  for (const finding of warnings) console.warn(finding);
  if (plan) console.note(`Returning the partitions of the last ${subject} to where they were.`);
  if (!cancelsFirst || flags.dryRun) return planAndRun(invocation, request);

  // Whatever would refuse the rollback must do so before the cancel.
  refuseOverwritingInput("--output", flags.output, flags);
  if (!flags.wait) await withCluster(invocation, ({ env }) => checkServiceRuns(env));
  const { summary } = await withCluster(invocation, ({ env }) => {
    const proposing = surveyForDryRun(env, request).then((survey) => ({ ...survey, ...propose(survey, request) }));
    return preflight(env, request, "run", proposing);
  });
  const question = `Cancel the unfinished ${subject}, and roll it back?`;
  if (!flags.yes) await console.confirm(question, (style) => renderPlan(summary, style), { shown: false });
  if (flags.output !== undefined && flags.output !== "-") await checkWritable({ flag: "--output", path: flags.output });
  console.note(`Cancelling the unfinished ${subject} first.`);
  await withCluster(invocation, ({ env }) =>
    cancelOperation(env, { named: [], orLatestRemoval: false, dryRun: false }),
  );
  return planAndRun({ ...invocation, flags: { ...flags, yes: true } }, request);
}
