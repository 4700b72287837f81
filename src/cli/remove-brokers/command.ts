import { type Command, Option } from "commander";
import { liveIds } from "../../model/cluster/cluster.ts";
import type { DirRef } from "../../model/cluster/log-dirs.ts";
import type { BrokerId, Replacements } from "../../model/cluster/partition.ts";
import { OperatorError } from "../../model/errors.ts";
import { isEmpty } from "../../model/operation/operation.ts";
import { brokersThat, counted } from "../../model/words.ts";
import { QUORUM_NEEDS_VOTES, quorumFinding } from "../../operations/read/quorum.ts";
import { describeStatus } from "../../operations/read/status.ts";
import { statusJson } from "../../report/json/operations.ts";
import { renderStatus } from "../../report/text/status.ts";
import { valueFlag } from "../flags/parse.ts";
import { type ShutdownFlags, shutdownCommandFlag, shutdownOf, shutdownTimeoutFlag } from "../flags/shutdown.ts";
import { parseBrokerId, parseBrokerIds } from "../flags/values.ts";
import { cancel } from "../operation/cancel.ts";
import { planAndRun } from "../operation/plan-and-run.ts";
import { requestOf } from "../operation/request.ts";
import { actOnOperation, addSteeringFlags, type SteeringFlags } from "../operation/steering.ts";
import { defineCommand } from "../runtime/command.ts";
import type { Invocation } from "../runtime/console.ts";
import { type CommandDefinition, EXIT, type ExitCode } from "../runtime/context.ts";
import { withCluster } from "../runtime/with-cluster.ts";
import { ACTIONS } from "./actions.ts";
import { type LogDirFlags, namedLogDir } from "./log-dir.ts";

interface Flags extends SteeringFlags, ShutdownFlags, LogDirFlags {
  readonly rebalance?: boolean;
  readonly replaceWith?: readonly BrokerId[];
  readonly removeVoter?: true;
  readonly allowFewerRacks?: boolean;
  readonly skipOffline?: boolean;
  readonly shutdown: boolean;
  readonly delete?: boolean;
  readonly describe?: boolean;
  readonly cancel?: boolean;
  readonly brokerId?: BrokerId;
  readonly brokerIds?: readonly BrokerId[];
}

const EPILOGUE = `
Exit codes:
  0 done; 1 failed or refused; 2 not empty yet (--check), or not safe to stop;
  3 --wait-timeout; 130 or 143 interrupted. After 3, 130, 143 or a crash, run
  it again to resume.

Examples:
  # See what would move, and save the plan
  kafka-remove-brokers --bootstrap-server localhost:9092 --broker-id 4 \\
    --delete --dry-run --output plan.json

  # Drain, stop and unregister
  kafka-remove-brokers --bootstrap-server localhost:9092 --broker-id 4 \\
    --delete --throttle 50MB \\
    --shutdown-command 'ssh "$BALLAST_BROKER_HOSTS" sudo systemctl stop kafka'

  # New hardware: all of 1's replicas go to 7, and all of 2's to 8
  kafka-remove-brokers --bootstrap-server localhost:9092 --broker-ids 1,2 \\
    --delete --replace-with 7,8

  # Empty one disk of broker 3, which stays in the cluster
  kafka-remove-brokers --bootstrap-server localhost:9092 --broker-id 3 \\
    --log-dir /data/b --delete

  # In a scale-down script: go on only if both are empty
  kafka-remove-brokers --bootstrap-server localhost:9092 --broker-ids 4,5 \\
    --describe --check`;

export const removeBrokers: CommandDefinition = defineCommand<Flags>({
  summary: "Move every replica off brokers, then take them out of the cluster.",
  epilogue: EPILOGUE,
  actions: ACTIONS,
  addFlags,
  act,
});

function addFlags(command: Command): Command {
  command
    .usage("--bootstrap-server HOST:PORT --broker-id ID --delete [options]")
    .optionsGroup("Actions:")
    .option("--delete", "move every replica off the brokers, and unregister them once they have stopped")
    .option("--describe", "show the progress of each removal")
    .option("--cancel", "stop a removal, and let its brokers take new replicas again");
  return addSteeringFlags(command)
    .option(
      "--check",
      "with --describe, exit 2 unless the brokers are empty now; with --dry-run, exit 2 if anything would move",
    )
    .optionsGroup("Brokers:")
    .addOption(valueFlag("--broker-id <id>", "the broker to remove", parseBrokerId).conflicts("brokerIds"))
    .addOption(valueFlag("--broker-ids <ids>", "several brokers, such as 4,5", parseBrokerIds))
    .addOption(valueFlag("--log-dir <path>", "empty only this log directory, and keep the broker", (text) => text))
    .addOption(
      valueFlag(
        "--replace-with <ids>",
        "for each removed broker, in the same order, the broker that takes all its replicas",
        parseBrokerIds,
      ).conflicts("rebalance"),
    )
    .option("--rebalance", "balance the other brokers too, in the same plan")
    .option("--allow-fewer-racks", "go ahead even if some partitions end up on fewer racks")
    .option("--skip-offline", "go ahead although some partitions are offline: move the others, list those, and exit 1")
    .optionsGroup("Once the brokers are empty:")
    .addOption(shutdownCommandFlag())
    .addOption(shutdownTimeoutFlag())
    .option("--remove-voter", "also take the nodes out of a dynamic controller quorum")
    .addOption(
      new Option("--no-shutdown", "leave them running, and keep new replicas off them").conflicts("shutdownCommand"),
    );
}

async function act(invocation: Invocation<Flags>): Promise<ExitCode> {
  const { flags } = invocation;
  const ids = flags.brokerIds ?? (flags.brokerId === undefined ? [] : [flags.brokerId]);
  const logDir = namedLogDir(flags, ids);
  const named = logDir ? [] : ids;
  if (flags.describe) return describe(invocation, named, logDir);
  if (flags.cancel) return cancel(invocation, { named, logDir, orLatestRemoval: true });
  if (!flags.delete) return actOnOperation(invocation, named, logDir);
  if (ids.length === 0)
    throw new OperatorError({
      code: "USAGE",
      message: "No broker is named.",
      next: "Add --broker-id ID, or --broker-ids ID,ID.",
    });
  if (!logDir) return remove(invocation, ids);
  const { allowFewerRacks = false, skipOffline = false } = flags;
  return planAndRun(
    invocation,
    await requestOf(invocation, { kind: "emptying", logDir }, { allowFewerRacks, skipOffline }),
  );
}

async function remove(invocation: Invocation<Flags>, leaving: readonly BrokerId[]): Promise<ExitCode> {
  const { flags, context, console } = invocation;
  const { allowFewerRacks = false, skipOffline = false } = flags;
  const stopBrokers = shutdownOf(context, flags);
  const request = await requestOf(
    invocation,
    {
      kind: "removal",
      brokerIds: leaving,
      replacements: flags.replaceWith && pairUp(leaving, flags.replaceWith),
      removeVoter: flags.removeVoter,
    },
    {
      allowFewerRacks,
      skipOffline,
      levelling: flags.rebalance ? {} : undefined,
      shutdown: stopBrokers ? "command" : flags.shutdown ? "operator" : "none",
    },
    { stopBrokers, onPlanningProgress: flags.rebalance ? console.planningProgress() : undefined },
  );
  return planAndRun(invocation, request);
}

function pairUp(leaving: readonly BrokerId[], heirs: readonly BrokerId[]): Replacements {
  if (leaving.length !== heirs.length) {
    throw new OperatorError({
      code: "USAGE",
      message: `--replace-with names ${counted(heirs.length, "broker")} for the ${leaving.length} to be removed.`,
      next: "Name one replacement for each broker, in the same order.",
    });
  }
  const both = heirs.filter((id) => leaving.includes(id));
  if (both.length > 0) {
    throw new OperatorError({
      code: "USAGE",
      message: `${brokersThat(both, "is", "are")} named both to be removed and in --replace-with.`,
      next: "Name only brokers that stay in --replace-with.",
    });
  }
  return Object.fromEntries(leaving.map((id, at) => [id, heirs[at] ?? id]));
}

function describe(invocation: Invocation, ids: readonly BrokerId[], logDir?: DirRef): Promise<ExitCode> {
  const { check = false } = invocation.flags;
  return withCluster(invocation, async ({ env }) => {
    const status = await describeStatus(env, ids, { check, logDir });
    invocation.console.result(statusJson(status), (style) => renderStatus(status, style));
    if (!check) return EXIT.done;
    const checked = [...status.brokers, ...(status.dirs ?? [])];
    if (checked.some(({ removal }) => removal?.error !== undefined)) return EXIT.failed;
    if (!checked.every(({ remaining }) => remaining && isEmpty(remaining))) return EXIT.pending;
    const up = liveIds(await env.cluster.describeBrokers());
    const quorum = await quorumFinding(
      env,
      status.brokers.flatMap(({ brokerId }) => (up.includes(brokerId) ? brokerId : [])),
    );
    if (quorum?.code !== QUORUM_NEEDS_VOTES) return EXIT.done;
    invocation.console.warn(quorum);
    return EXIT.pending;
  });
}
