import { type Command, Option } from "commander";
import { formatSnapshot } from "../../formats/snapshots/export.ts";
import { writeText } from "../../formats/text/text-file.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { parseBytes, parseWholeNumber } from "../../model/units.ts";
import { counted } from "../../model/words.ts";
import type { MoveRequest } from "../../operations/lifecycle/request.ts";
import { reportBalance } from "../../operations/read/balance-report.ts";
import { surveyToSave } from "../../operations/read/export-snapshot.ts";
import { reportJson } from "../../report/json/operations.ts";
import { renderReport } from "../../report/text/balance.ts";
import { printableJson } from "../../report/text/style.ts";
import { refuseBlindCheck } from "../flags/dry-run.ts";
import { refuseOverwritingInput } from "../flags/overwriting.ts";
import { valueFlag } from "../flags/parse.ts";
import { parseBrokerIds } from "../flags/values.ts";
import { unfilteredWarnings, unmatchedTopicWarnings } from "../flags/warnings.ts";
import { cancel } from "../operation/cancel.ts";
import { planAndRun } from "../operation/plan-and-run.ts";
import { requestOf, surveyFor } from "../operation/request.ts";
import { actOnOperation, addSteeringFlags, type SteeringFlags } from "../operation/steering.ts";
import { defineCommand } from "../runtime/command.ts";
import type { Invocation } from "../runtime/console.ts";
import { type CommandDefinition, EXIT, type ExitCode } from "../runtime/context.ts";
import { withCluster } from "../runtime/with-cluster.ts";
import { ACTIONS } from "./actions.ts";
import { actOnBrokers, addMaintenanceFlags, type MaintenanceFlags } from "./maintenance.ts";
import { setPlacement } from "./placement.ts";
import { describe, status } from "./service-status.ts";

interface Flags extends SteeringFlags, MaintenanceFlags {
  readonly rebalance?: boolean;
  readonly rebalanceDryRun?: boolean;
  readonly report?: boolean;
  readonly describe?: boolean;
  readonly status?: boolean;
  readonly cancel?: boolean;
  readonly setPlacement?: string;
  readonly fill?: readonly BrokerId[];
  readonly maxBytes?: number;
  readonly maxMoves?: number;
}

export const rebalanceCluster: CommandDefinition = defineCommand<Flags>({
  summary: "Show how evenly a cluster is loaded, and balance it by copying the least data.",
  actions: ACTIONS,
  addFlags,
  act,
  epilogue: `
Exit codes:
  0 done; 1 failed or refused; 2 unbalanced, or unsafe to stop (--check);
  3 --wait-timeout; 130 or 143 interrupted. After 3, 130, 143 or a crash, run
  it again to resume.

Examples:
  # Each broker's load against its fair share, traffic included
  kafka-rebalance-cluster --bootstrap-server localhost:9092 --report \\
    --sample 30s

  # Fill new brokers, and balance the rest
  kafka-rebalance-cluster --bootstrap-server localhost:9092 --rebalance \\
    --throttle 50MB

  # Around a restart of broker 3
  kafka-rebalance-cluster --bootstrap-server localhost:9092 --demote 3
  kafka-rebalance-cluster --bootstrap-server localhost:9092 --demote 3 \\
    --dry-run --check
  kafka-rebalance-cluster --bootstrap-server localhost:9092 --restore 3

  # Before starting broker 3 on an empty disk
  kafka-rebalance-cluster --bootstrap-server localhost:9092 --recover 3 \\
    --throttle 50MB

  # Save the cluster, then plan without credentials
  kafka-rebalance-cluster --bootstrap-server localhost:9092 \\
    --export-snapshot cluster.json
  kafka-rebalance-cluster --snapshot cluster.json --rebalance-dry-run \\
    --output plan.json`,
});

function addFlags(command: Command): Command {
  command
    .usage("--bootstrap-server HOST:PORT --rebalance [options]")
    .optionsGroup("Actions:")
    .option("--rebalance", "show a plan that balances the cluster, and carry it out")
    .addOption(new Option("--rebalance-dry-run", "show that plan, and change nothing").implies({ dryRun: true }))
    .option("--report", "show each broker's load against its fair share")
    .addOption(valueFlag("--export-snapshot <file>", "save the cluster for --snapshot; - is stdout", (text) => text))
    .option(
      "--describe",
      "show the running or the last operation, the demoted and excluded brokers, and the placement policy",
    )
    .option("--status", "show whether the kafka-balancer service is running and switched on")
    .option("--cancel", "stop the running operation")
    .addOption(
      valueFlag(
        "--set-placement <file>",
        "store rules for which brokers each topic may use; every later plan follows them",
        (text) => text,
      ),
    );
  addSteeringFlags(command).option(
    "--check",
    "exit 2 if a dry run has something to do, a broker of --demote is not safe to stop, --report finds a problem, or --status is not ENABLED",
  );
  return addMaintenanceFlags(command)
    .optionsGroup("Limits:")
    .addOption(valueFlag("--fill <ids>", "move data only onto these brokers", parseBrokerIds))
    .addOption(
      valueFlag(
        "--max-bytes <size>",
        "copy at most this much, choosing the moves that help most",
        parseBytes,
      ).conflicts("plan"),
    )
    .addOption(
      valueFlag("--max-moves <count>", "move at most this many replicas, choosing those that help most", (text) =>
        parseWholeNumber(text, 0, 2 ** 31 - 1),
      ).conflicts("plan"),
    );
}

async function act(invocation: Invocation<Flags>): Promise<ExitCode> {
  const { flags, console } = invocation;
  const maintained = actOnBrokers(invocation);
  if (maintained) return maintained;
  if (flags.setPlacement !== undefined) return setPlacement(invocation, flags.setPlacement);
  if (flags.describe) return describe(invocation);
  if (flags.status) return status(invocation);
  if (flags.cancel) return cancel(invocation, { named: [], orLatestRemoval: false });
  const { fill, maxBytes, maxMoves, exportSnapshot } = flags;
  const rebalances = flags.rebalance || flags.rebalanceDryRun;
  if (!rebalances && !flags.report && exportSnapshot === undefined) return actOnOperation(invocation, []);
  const request = await requestOf(
    invocation,
    { kind: "rebalance" },
    { levelling: { fill, maxBytes, maxMoves } },
    { onPlanningProgress: console.planningProgress() },
  );
  if (rebalances) return planAndRun(invocation, request);
  return exportSnapshot === undefined ? report(invocation, request) : exportTo(exportSnapshot, invocation, request);
}

async function report(invocation: Invocation, request: MoveRequest): Promise<ExitCode> {
  const { flags, console } = invocation;
  const survey = await surveyFor(invocation, request);
  const { report, warnings, isSound } = reportBalance(survey, request);
  refuseBlindCheck(flags, report, survey.snapshot);
  console.result(reportJson(report), (style) => renderReport(report, style), { report });
  for (const finding of [...warnings, ...unmatchedTopicWarnings(survey.snapshot, flags), ...unfilteredWarnings(flags)])
    console.warn(finding);
  return flags.check && !isSound ? EXIT.pending : EXIT.done;
}

async function exportTo(path: string, invocation: Invocation, request: MoveRequest): Promise<ExitCode> {
  const { flags, context, console } = invocation;
  refuseOverwritingInput("--export-snapshot", path, flags);
  const { snapshot, warnings } = await (flags.snapshot === undefined
    ? withCluster(invocation, ({ env }) => surveyToSave(env, request))
    : surveyFor(invocation, request));
  const text = formatSnapshot(snapshot);
  if (path === "-") context.stdout.write(printableJson(text));
  else await writeText({ flag: "--export-snapshot", path }, text);
  for (const finding of warnings) console.warn(finding);
  const [brokers, partitions] = [snapshot.brokers.length, snapshot.partitions.length];
  console.resultLines({ result: "exported", brokers, partitions }, [
    `Saved ${counted(brokers, "broker")} and ${counted(partitions, "partition")}${path === "-" ? "" : ` to ${path}`}.`,
  ]);
  return EXIT.done;
}
