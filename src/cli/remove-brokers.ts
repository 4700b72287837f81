import { type Command, Option } from "commander";
import { OperatorError } from "../model/errors.ts";
import type { BrokerId } from "../model/partition.ts";
import { isEmpty } from "../model/removal.ts";
import { parseDurationMs } from "../model/units.ts";
import { cancelRemoval } from "../operations/cancel-removal.ts";
import { describeRemovals } from "../operations/removal-status.ts";
import { cancellationJson, statusJson } from "../report/json.ts";
import { cancellationLines } from "../report/outcome-text.ts";
import { renderStatus } from "../report/status-text.ts";
import { addCommonFlags } from "./common-flags.ts";
import { Console } from "./console.ts";
import { type CommandDefinition, type Context, EXIT, type ExitCode } from "./context.ts";
import { parseBrokerId, parseBrokerIds } from "./flag-values.ts";
import { newCommand, parseArguments, valueFlag } from "./flags.ts";
import { type DeleteFlags, deleteBrokers } from "./remove-brokers-delete.ts";
import { type Connected, withCluster } from "./with-cluster.ts";

interface Flags extends DeleteFlags {
  readonly delete?: boolean;
  readonly describe?: boolean;
  readonly cancel?: boolean;
  readonly brokerId?: BrokerId;
  readonly brokerIds?: readonly BrokerId[];
}

const EPILOGUE = `
Exit codes:
  0 done; 1 failed or refused; 2 not empty yet (--check); 3 --wait-timeout;
  130 or 143 interrupted. After 3, 130, 143 or a crash, run it again to resume.

Examples:
  # See what would move, and save the plan
  kafka-remove-brokers --bootstrap-server localhost:9092 --broker-id 4 \\
    --delete --dry-run --output plan.json

  # Drain, stop and unregister
  kafka-remove-brokers --bootstrap-server localhost:9092 --broker-id 4 \\
    --delete --throttle 50MB \\
    --shutdown-command 'ssh "$BALLAST_BROKER_HOSTS" sudo systemctl stop kafka'

  # In a scale-down script: go on only if both are empty
  kafka-remove-brokers --bootstrap-server localhost:9092 --broker-ids 4,5 \\
    --describe --check`;

export const removeBrokers: CommandDefinition = {
  summary: "Drain brokers, then retire them.",
  async run(name, args, context) {
    const command = defineFlags(newCommand(name, context).description(this.summary));
    const exitCode = parseArguments(command, args);
    if (exitCode !== undefined) return exitCode;
    const flags = command.opts<Flags>();
    const console = new Console(context, flags);
    return console.run(() => act(flags, context, console));
  },
};

function defineFlags(command: Command): Command {
  command
    .usage("--bootstrap-server HOST:PORT --broker-id ID --delete [options]")
    .optionsGroup("Actions:")
    .addOption(
      new Option("--delete", "move every replica off the brokers, then retire them").conflicts(["describe", "cancel"]),
    )
    .addOption(new Option("--describe", "show how removals stand").conflicts(["cancel", "snapshot", "output"]))
    .addOption(new Option("--cancel", "stop a removal and lift its exclusion").conflicts(["snapshot", "check"]))
    .option("--check", "with --describe or --dry-run: exit 2 unless the brokers are empty now")
    .optionsGroup("Brokers:")
    .addOption(valueFlag("--broker-id <id>", "the broker", parseBrokerId).conflicts("brokerIds"))
    .addOption(valueFlag("--broker-ids <ids>", "several, such as 4,5", parseBrokerIds))
    .option("--allow-fewer-racks", "accept partitions ending up on fewer racks")
    .option("--skip-offline", "move the partitions that have a leader, list the rest, and exit 1")
    .optionsGroup("Retiring:")
    .addOption(
      valueFlag(
        "--shutdown-command <command>",
        "stops the empty brokers; gets BALLAST_BROKER_IDS and BALLAST_BROKER_HOSTS",
        (text) => text,
      ),
    )
    .addOption(valueFlag("--shutdown-timeout <time>", "how long they may take to stop (default: 10m)", parseDurationMs))
    .addOption(new Option("--no-shutdown", "only drain, and keep the exclusion").conflicts("shutdownCommand"));
  return addCommonFlags(command).addHelpText("after", EPILOGUE);
}

async function act(flags: Flags, context: Context, console: Console): Promise<ExitCode> {
  const ids = flags.brokerIds ?? (flags.brokerId === undefined ? [] : [flags.brokerId]);
  if (flags.describe)
    return withCluster(flags, context, console, (connected) => describe(connected, ids, flags, console));
  if (flags.cancel) return withCluster(flags, context, console, (connected) => cancel(connected, ids, flags, console));
  if (!flags.delete)
    throw new OperatorError({
      code: "USAGE",
      message: "No action is named.",
      next: "Add --delete, --describe or --cancel.",
    });
  if (ids.length === 0)
    throw new OperatorError({
      code: "USAGE",
      message: "No broker is named.",
      next: "Add --broker-id ID, or --broker-ids ID,ID.",
    });
  return deleteBrokers(ids, flags, context, console);
}

async function describe(
  { env }: Connected,
  ids: readonly BrokerId[],
  { check = false }: Flags,
  console: Console,
): Promise<ExitCode> {
  const status = await describeRemovals(env, ids, { check });
  console.result(statusJson(status), (style) => renderStatus(status, style));
  if (!check) return EXIT.done;
  if (status.brokers.some(({ removal }) => removal?.error !== undefined)) return EXIT.failed;
  return status.brokers.every(({ holdings }) => holdings && isEmpty(holdings)) ? EXIT.done : EXIT.pending;
}

async function cancel(
  connected: Connected,
  ids: readonly BrokerId[],
  { dryRun = false }: Flags,
  console: Console,
): Promise<ExitCode> {
  connected.guardChanges();
  const cancellation = await cancelRemoval(connected.env, ids, { dryRun });
  console.resultLines(cancellationJson(cancellation, dryRun), cancellationLines(cancellation, dryRun));
  return cancellation.finished || dryRun ? EXIT.done : connected.stoppedCode();
}
