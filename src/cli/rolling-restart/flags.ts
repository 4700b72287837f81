import { type Command, Option } from "commander";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { without } from "../../model/collections.ts";
import { oneOf } from "../../model/config/settings.ts";
import type { RestartUnit } from "../../model/operation/restart.ts";
import { RESTART_UNITS } from "../../model/operation/restart.ts";
import { parseTopicPatterns } from "../../model/topic-patterns.ts";
import { parseDurationMs } from "../../model/units.ts";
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

const ACTIONS = ["okToStop", "execute", "describe", "pause", "resume", "cancel"];
const FOR_EXECUTE = ["restartCommand", "restartTimeout", "waitBetween", "brokerIds", "by", "yes"];

export function addRestartFlags(command: Command): Command {
  const action = (option: Option, ...alsoConflicts: string[]): Option =>
    option.conflicts([...without(ACTIONS, [option.attributeName()]), ...alsoConflicts]);
  const steering = (flag: string, description: string): Option =>
    action(new Option(flag, description), ...FOR_EXECUTE, "acceptDowntime", "snapshot");
  return command
    .usage("--bootstrap-server HOST:PORT --execute --restart-command CMD [options]")
    .optionsGroup("Actions:")
    .addOption(
      action(
        valueFlag("--ok-to-stop <ids>", "whether these nodes can be stopped together now", parseBrokerIds),
        ...FOR_EXECUTE,
      ),
    )
    .addOption(action(new Option("--execute", "restart the nodes in turn, or resume that")))
    .addOption(steering("--describe", "show how the restart stands"))
    .addOption(steering("--pause", "let the running command finish, and start no more"))
    .addOption(steering("--resume", "end a pause"))
    .addOption(steering("--cancel", "restart no more nodes, and give the leadership back"))
    .optionsGroup("Restarting:")
    .addOption(
      valueFlag(
        "--restart-command <command>",
        "restarts the nodes in BALLAST_BROKER_IDS and BALLAST_BROKER_HOSTS",
        (text) => text,
      ),
    )
    .addOption(valueFlag("--broker-ids <ids>", "the brokers and controllers to restart (default: all)", parseBrokerIds))
    .addOption(
      valueFlag("--by <unit>", "what goes at once: broker or rack (default: broker)", (text) =>
        oneOf(text, RESTART_UNITS),
      ),
    )
    .addOption(
      valueFlag(
        "--accept-downtime <topics>",
        "names or patterns that may be unavailable where no waiting can help",
        parseTopicPatterns,
      ),
    )
    .addOption(
      valueFlag("--restart-timeout <time>", "how long a node may take to be back (default: 10m)", parseDurationMs),
    )
    .addOption(valueFlag("--wait-between <time>", "wait this long after each step", parseDurationMs));
}
