import { Command } from "commander";
import { DEFAULT_UNEVEN_FOR_MS } from "../../balancer/options.ts";
import { parseWindow, type Window } from "../../balancer/tasks/window.ts";
import { formatDuration, parseDurationMs } from "../../model/units.ts";
import type { Actions } from "../flags/actions.ts";
import { BROKER_FACTS, CONNECTION, LEVELLING, PROMETHEUS, SETTINGS } from "../flags/actions.ts";
import { addCommonFlags, type CommonFlags, ZOOKEEPER_REFUSAL } from "../flags/common.ts";
import { valueFlag } from "../flags/parse.ts";
import { type ShutdownFlags, shutdownCommandFlag, shutdownTimeoutFlag } from "../flags/shutdown.ts";
import type { HttpFlags } from "../runtime/context.ts";
import { addHttpFlags } from "./http-flags.ts";
import type { NotifyFlags } from "./notify-flag.ts";
import { notifyUrlFlag } from "./notify-flag.ts";

export interface BalancerFlags extends CommonFlags, ShutdownFlags, HttpFlags, NotifyFlags {
  readonly window?: Window;
  readonly unevenFor?: number;
}

export const ACTIONS: Actions = {
  "": {
    uses: [
      ...[...CONNECTION, ...BROKER_FACTS, ...SETTINGS, ...LEVELLING, "--window", "--uneven-for", "--dry-run"],
      ...[
        "--max-moves-per-broker",
        "--copy-within-rack",
        "--dead-after",
        "--shutdown-command",
        "--shutdown-timeout with --shutdown-command",
      ],
      ...PROMETHEUS,
      ...["--listen", "--tls-cert", "--tls-key", "--token-file", "--read-token-file", "--notify-url"],
    ],
    ignores: ["--shutdown-timeout"],
  },
};

export const EPILOGUE = `
It runs until SIGTERM or Ctrl-C and then exits 0; the next service carries on
with any unfinished work. It logs to stdout, one line of JSON for each event,
or in sentences on a terminal.

Examples:
  # See what it would do
  kafka-balancer --bootstrap-server localhost:9092 --dry-run \\
    --override confluent.balancer.enable=true

  # Run it, and balance uneven load only at night
  kafka-balancer --bootstrap-server localhost:9092 \\
    --config balancer.properties --window 22:00-06:00

  # From any machine: see its status, and switch it off
  kafka-rebalance-cluster --bootstrap-server localhost:9092 --status
  kafka-configs --bootstrap-server localhost:9092 --entity-type brokers \\
    --entity-default --alter --add-config confluent.balancer.enable=false`;

export function addFlags(command: Command): Command {
  const common = addCommonFlags(new Command()).options;
  const addCommon = (group: string, ...names: string[]): Command => {
    for (const option of common.filter((candidate) => names.includes(candidate.name())))
      command.addOption(option.helpGroup(group));
    return command.optionsGroup(group);
  };
  command
    .usage("--bootstrap-server HOST:PORT --config FILE [options]")
    .on("option:zookeeper", () => command.error(ZOOKEEPER_REFUSAL));
  addCommon("Cluster:", "bootstrap-server", "command-config", "zookeeper", "racks", "disable-rack-aware", "disk-size");
  addCommon("Load:", "prometheus", "prometheus-window", "prometheus-config");
  addCommon("Balancing:", "config", "override", "goals", "tolerance", "topics", "exclude-topics")
    .addOption(
      valueFlag(
        "--window <hours>",
        "balance uneven load only during these hours in UTC, such as 22:00-06:00",
        parseWindow,
      ),
    )
    .addOption(
      valueFlag(
        "--uneven-for <time>",
        `how long the load must stay uneven before it is balanced (default: ${formatDuration(DEFAULT_UNEVEN_FOR_MS)})`,
        parseDurationMs,
      ),
    )
    .option("--dry-run", "log what it would do, and write nothing to the cluster");
  addCommon("Moving:", "max-moves-per-broker", "copy-within-rack", "dead-after")
    .addOption(shutdownCommandFlag())
    .addOption(shutdownTimeoutFlag());
  return addHttpFlags(command).optionsGroup("Notifications:").addOption(notifyUrlFlag());
}
