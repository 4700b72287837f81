import { type Command, Option } from "commander";
import type { AddedBrokers } from "../../model/cluster/added-brokers.ts";
import { type Address, parseAddresses } from "../../model/cluster/connection.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { oneOf, parseThrottle } from "../../model/config/settings.ts";
import { parseReason } from "../../model/operation/history.ts";
import { DEFAULT_TOLERANCE_PERCENT, GOAL_NAMES, type GoalName } from "../../model/operation/plan.ts";
import { parseTopicPatterns } from "../../model/topic-patterns.ts";
import { parseBytesPerSec, parseDurationMs, parseWholeNumber } from "../../model/units.ts";
import type { MonitoringFlags } from "../../session/monitoring.ts";
import { repeatableFlag, valueFlag } from "./parse.ts";
import { parseAddedBrokers, parseDiskSizes, parseGoals, parseOverride, parsePercent, parseRacks } from "./values.ts";

export const FORMATS = ["text", "json", "markdown", "html"] as const;
export type Format = (typeof FORMATS)[number];

/** The flags that mean the same in every command. */
export interface CommonFlags extends MonitoringFlags {
  readonly bootstrapServer?: readonly Address[];
  readonly commandConfig?: string;
  readonly context?: string;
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
  readonly addBrokers?: AddedBrokers;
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
  readonly reason?: string;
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
    .addOption(valueFlag("--command-config <file>", "Kafka client properties, for TLS and logins", path))
    .addOption(
      valueFlag(
        "--snapshot <file>",
        "plan from a file instead of a cluster: an exported snapshot, or saved output of kafka-topics --describe or kcat -L; implies --dry-run",
        path,
      ).conflicts(["bootstrapServer", "stateFile"]),
    )
    .addOption(valueFlag("--log-dirs <file>", "saved kafka-log-dirs output, for the sizes that --snapshot lacks", path))
    .addOption(
      valueFlag(
        "--state-file <file>",
        "record operations in this file, where the topic _ballast_state cannot be used",
        path,
      ),
    )
    .addOption(new Option("--zookeeper [address]").hideHelp())
    .on("option:zookeeper", () => command.error(ZOOKEEPER_REFUSAL))
    .optionsGroup("Planning:")
    .option("--dry-run", "show the plan and change nothing")
    .addOption(valueFlag("--output <file>", "write the plan as reassignment JSON; - is stdout", path))
    .addOption(valueFlag("--plan <file>", "make exactly the moves that --output saved earlier; - is stdin", path))
    .addOption(
      valueFlag(
        "--sample <time>",
        "first measure the traffic for this long, such as 30s, so that it can be balanced too",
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
        "give brokers the racks that they lack, as in 1=a,2=b; with saved kafka-topics or kcat output, a new id adds an empty broker",
        parseRacks,
      ),
    )
    .option("--disable-rack-aware", "ignore racks")
    .addOption(valueFlag("--disk-size <size>", "disk capacity: 2TiB for all, or 1=2TiB,2=4TiB", parseDiskSizes))
    .addOption(
      valueFlag(
        "--add-brokers <id=rack,...>",
        "in a dry run, also plan with these empty brokers that do not exist yet, as in 7=a,8=b",
        parseAddedBrokers,
      ),
    )
    .addOption(
      valueFlag("--goals <a,b>", `what to balance: ${GOAL_NAMES.join(", ")} (default: all but topics)`, parseGoals),
    )
    .addOption(
      valueFlag(
        "--tolerance <percent>",
        `how many percent a broker's disk use, traffic or CPU may differ from its fair share (default: ${DEFAULT_TOLERANCE_PERCENT})`,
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
        "topics that may not move, unless their broker is being removed",
        parseTopicPatterns,
      ),
    )
    .addOption(
      valueFlag(
        "--placement <file>",
        "rules for which brokers each topic may use, instead of those that --set-placement stored",
        path,
      ),
    )
    .addOption(
      valueFlag(
        "--config <file>",
        "read the confluent.balancer.* settings from this server.properties or YAML file",
        path,
      ),
    )
    .addOption(
      repeatableFlag("--override <key=value>", "give one confluent.balancer.* setting; may be repeated", parseOverride),
    )
    .optionsGroup("Moving:")
    .addOption(
      valueFlag(
        "--throttle <rate>",
        "how fast each broker may copy, such as 50MB or 50MiB/s; auto raises the rate while replicas keep up, and none sets no limit (default: 10MiB/s)",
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
        "how many replicas one broker may send and receive at once (default: chosen from their sizes)",
        (text) => parseWholeNumber(text, 1, 1000),
      ),
    )
    .option(
      "--copy-within-rack",
      "avoid copying between racks: a replica in the receiving broker's rack leads during the copy",
    )
    .addOption(
      valueFlag(
        "--dead-after <time>",
        "give up the moves to a broker once it has been down this long (default: 2m)",
        parseDurationMs,
      ),
    )
    .addOption(
      valueFlag("--wait-timeout <time>", "stop waiting after this long, such as 2h, and exit 3", parseDurationMs),
    )
    .addOption(
      new Option("--no-wait", "leave the work to the running kafka-balancer service, and return at once").conflicts(
        "waitTimeout",
      ),
    )
    .addOption(valueFlag("--reason <text>", "why you are doing this, for kafka-ballast history", parseReason))
    .option("--yes", "do not ask before starting");
}
