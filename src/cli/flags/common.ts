import { type Command, Option } from "commander";
import { type Address, parseAddresses } from "../../model/cluster/connection.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { oneOf } from "../../model/config/settings.ts";
import { DEFAULT_TOLERANCE_PERCENT, GOAL_NAMES, type GoalName } from "../../model/operation/plan.ts";
import { parseTopicPatterns } from "../../model/topic-patterns.ts";
import { parseBytesPerSec, parseDurationMs, parseWholeNumber } from "../../model/units.ts";
import type { MonitoringFlags } from "../../session/monitoring.ts";
import { repeatableFlag, valueFlag } from "./parse.ts";
import { parseDiskSizes, parseGoals, parseOverride, parsePercent, parseRacks, parseThrottle } from "./values.ts";

export const FORMATS = ["text", "json", "markdown", "html"] as const;
export type Format = (typeof FORMATS)[number];

/** The flags that mean the same in every command. */
export interface CommonFlags extends MonitoringFlags {
  readonly bootstrapServer?: readonly Address[];
  readonly commandConfig?: string;
  readonly snapshot?: string;
  readonly logDirs?: string;
  readonly stateFile?: string;
  readonly dryRun?: boolean;
  readonly check?: boolean;
  readonly sample?: number;
  readonly output?: string;
  /** Not of every command, but like `output` it may claim stdout. */
  readonly exportSnapshot?: string;
  readonly plan?: string;
  readonly racks?: ReadonlyMap<BrokerId, string>;
  readonly disableRackAware?: boolean;
  readonly diskSize?: number | ReadonlyMap<BrokerId, number>;
  readonly goals?: readonly GoalName[];
  readonly tolerance?: number;
  readonly topics?: readonly RegExp[];
  readonly excludeTopics?: readonly RegExp[];
  readonly placement?: string;
  readonly config?: string;
  readonly override?: ReadonlyMap<string, string>;
  readonly throttle?: number | "auto";
  readonly maxThrottle?: number;
  readonly maxMovesPerBroker?: number;
  readonly copyWithinRack?: boolean;
  readonly deadAfter?: number;
  readonly waitTimeout?: number;
  readonly wait: boolean;
  readonly yes?: boolean;
  readonly format?: Format;
  readonly debug?: boolean;
}

export const ZOOKEEPER_REFUSAL = "error: --zookeeper is not supported; give a broker with --bootstrap-server HOST:PORT";

const path = (text: string): string => text;

export function addCommonFlags(command: Command): Command {
  command
    .optionsGroup("Cluster:")
    .addOption(
      valueFlag("--bootstrap-server <host:port>", "brokers to connect to, with commas between several", parseAddresses),
    )
    .addOption(valueFlag("--command-config <file>", "Kafka client properties", path))
    .addOption(
      valueFlag(
        "--snapshot <file>",
        "plan from a saved snapshot, kafka-topics --describe or kcat -L; implies --dry-run",
        path,
      ).conflicts(["bootstrapServer", "stateFile"]),
    )
    .addOption(valueFlag("--log-dirs <file>", "saved kafka-log-dirs output, for the sizes that --snapshot lacks", path))
    .addOption(valueFlag("--state-file <file>", "keep the state here, not in the topic _ballast_state", path))
    .addOption(new Option("--zookeeper [address]").hideHelp())
    .on("option:zookeeper", () => command.error(ZOOKEEPER_REFUSAL))
    .optionsGroup("Planning:")
    .option("--dry-run", "show the plan and change nothing")
    .addOption(valueFlag("--output <file>", "write the plan as reassignment JSON; - is stdout", path))
    .addOption(valueFlag("--plan <file>", "run a plan saved earlier, and nothing else; - is stdin", path))
    .addOption(
      valueFlag(
        "--sample <time>",
        "watch the traffic this long, such as 30s, for the network goals",
        parseDurationMs,
      ).conflicts("snapshot"),
    )
    .addOption(
      // It is parsed later, since the refusal of a value repeats it.
      valueFlag("--prometheus <url>", "take peak traffic and CPU from this Prometheus", String).conflicts("snapshot"),
    )
    .addOption(
      valueFlag("--prometheus-window <time>", "how far back to look for the peak (default: 1h)", parseDurationMs),
    )
    .addOption(valueFlag("--prometheus-config <file>", "other queries, the broker's label, and credentials", path))
    .addOption(
      valueFlag(
        "--racks <id=rack,...>",
        "racks that the cluster or file does not give; adds empty brokers to a listing",
        parseRacks,
      ),
    )
    .option("--disable-rack-aware", "ignore racks")
    .addOption(valueFlag("--disk-size <size>", "disk capacity: 2TiB for all, or 1=2TiB,2=4TiB", parseDiskSizes))
    .addOption(
      valueFlag("--goals <a,b>", `what to level: ${GOAL_NAMES.join(", ")} (default: all but topics)`, parseGoals),
    )
    .addOption(
      valueFlag(
        "--tolerance <percent>",
        `how closely to level disk, network and CPU (default: ${DEFAULT_TOLERANCE_PERCENT})`,
        parsePercent,
      ),
    )
    .addOption(
      valueFlag(
        "--topics <patterns>",
        "the only topics that may move for balance: names or regular expressions",
        parseTopicPatterns,
      ),
    )
    .addOption(
      valueFlag(
        "--exclude-topics <patterns>",
        "topics that stay put, except to leave a removed broker",
        parseTopicPatterns,
      ),
    )
    .addOption(valueFlag("--placement <file>", "a placement policy, in place of the stored one", path))
    .addOption(valueFlag("--config <file>", "confluent.balancer.* settings: server.properties or YAML", path))
    .addOption(repeatableFlag("--override <key=value>", "one such setting; may be repeated", parseOverride))
    .optionsGroup("Moving:")
    .addOption(
      valueFlag(
        "--throttle <rate>",
        "bytes a second for each broker, such as 50MB or 50MiB/s, or auto or none (default: 10MiB/s)",
        parseThrottle,
      ),
    );
  return addMovingFlags(command)
    .optionsGroup("Output:")
    .addOption(formatFlag(FORMATS))
    .option("--debug", "show stack traces");
}

export function formatFlag(formats: readonly Format[]): Option {
  return valueFlag("--format <format>", `${formats.slice(0, -1).join(", ")} or ${formats.at(-1)}`, (text) =>
    oneOf(text, formats),
  );
}

/** What steers the executor, besides `--throttle`. */
function addMovingFlags(command: Command): Command {
  return command
    .addOption(
      valueFlag("--max-throttle <rate>", "how far --throttle auto may rise (default: 100MiB/s)", parseBytesPerSec),
    )
    .addOption(
      valueFlag(
        "--max-moves-per-broker <count>",
        "copies that a broker sends and receives at once (default: by size)",
        (text) => parseWholeNumber(text, 1, 1000),
      ),
    )
    .option("--copy-within-rack", "copy from a replica in the destination's rack, made leader meanwhile")
    .addOption(
      valueFlag(
        "--dead-after <time>",
        "give up on a destination that is down this long (default: 2m)",
        parseDurationMs,
      ),
    )
    .addOption(
      valueFlag("--wait-timeout <time>", "stop waiting after this long, such as 2h, and exit 3", parseDurationMs),
    )
    .addOption(new Option("--no-wait", "hand over to a running service and return").conflicts("waitTimeout"))
    .option("--yes", "do not ask before starting");
}
