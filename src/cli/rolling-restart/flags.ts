import type { Command } from "commander";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { oneOf } from "../../model/config/settings.ts";
import type { RestartUnit } from "../../model/operation/restart.ts";
import { RESTART_UNITS } from "../../model/operation/restart.ts";
import { parseTopicPatterns } from "../../model/topic-patterns.ts";
import { parseDurationMs } from "../../model/units.ts";
import type { Actions } from "../flags/actions.ts";
import { CLUSTER, CONNECTION } from "../flags/actions.ts";
import type { CommonFlags } from "../flags/common.ts";
import { valueFlag } from "../flags/parse.ts";
import { parseBrokerIds } from "../flags/values.ts";

export interface RestartFlags extends CommonFlags {
  readonly okToStop?: readonly BrokerId[];
  readonly execute?: boolean;
  readonly describe?: boolean;
  readonly pause?: boolean;
  readonly resume?: boolean;
  readonly cancel?: boolean;
  readonly restartCommand?: string;
  readonly restartTimeout?: number;
  readonly waitBetween?: number;
  readonly brokerIds?: readonly BrokerId[];
  readonly by?: RestartUnit;
  readonly acceptDowntime?: readonly RegExp[];
}

const FROM_FILE = ["--snapshot", "--racks with --snapshot", "--disable-rack-aware with --snapshot"];

export const ACTIONS: Actions = {
  "--ok-to-stop": { uses: [...CONNECTION, ...FROM_FILE, "--accept-downtime"], ignores: ["--state-file"] },
  "--execute": {
    uses: [
      ...[...CLUSTER, ...FROM_FILE, "--dry-run", "--yes", "--wait-timeout", "--broker-ids", "--by"],
      ...["--restart-command", "--restart-timeout", "--wait-between", "--accept-downtime", "--reason"],
    ],
  },
  "--describe": { uses: CLUSTER },
  "--pause": { uses: [...CLUSTER, "--dry-run", "--reason"] },
  "--resume": { uses: [...CLUSTER, "--dry-run", "--reason"] },
  "--cancel": { uses: [...CLUSTER, "--dry-run", "--wait-timeout", "--reason"] },
};

export function addRestartFlags(command: Command): Command {
  return command
    .usage("--bootstrap-server HOST:PORT --execute --restart-command CMD [options]")
    .optionsGroup("Actions:")
    .addOption(
      valueFlag(
        "--ok-to-stop <ids>",
        "check whether these brokers or controllers can be stopped together now",
        parseBrokerIds,
      ),
    )
    .option("--execute", "restart the nodes in turn, or resume an unfinished restart")
    .option("--describe", "show the progress of the restart")
    .option("--pause", "let the current restart command finish, and start no other")
    .option("--resume", "carry on after --pause")
    .option("--cancel", "restart no more nodes, and give the leadership back")
    .optionsGroup("Restarting:")
    .addOption(
      valueFlag(
        "--restart-command <command>",
        "a shell command that restarts the nodes, which it finds in BALLAST_BROKER_IDS and BALLAST_BROKER_HOSTS",
        (text) => text,
      ),
    )
    .addOption(valueFlag("--broker-ids <ids>", "the brokers and controllers to restart (default: all)", parseBrokerIds))
    .addOption(
      valueFlag("--by <unit>", "what to restart at a time: broker or rack (default: broker)", (text) =>
        oneOf(text, RESTART_UNITS),
      ),
    )
    .addOption(
      valueFlag(
        "--accept-downtime <topics>",
        "topics that may be unavailable during a restart because they have too few replicas; names or regular expressions",
        parseTopicPatterns,
      ),
    )
    .addOption(
      valueFlag("--restart-timeout <time>", "how long a node may take to come back (default: 10m)", parseDurationMs),
    )
    .addOption(
      valueFlag("--wait-between <time>", "wait this long before going on to the next broker or rack", parseDurationMs),
    );
}
