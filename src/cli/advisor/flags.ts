import { Command, Option } from "commander";
import { closest } from "fastest-levenshtein";
import { parseVersion, type Version } from "../../advise/client/facts.ts";
import { RULE_IDS } from "../../advise/rules.ts";
import { without } from "../../model/collections.ts";
import { oneOf, splitList } from "../../model/config/settings.ts";
import { OperatorError } from "../../model/errors.ts";
import { InvalidValue, parseBytesPerSec, parseDurationMs, parseWholeNumber } from "../../model/units.ts";
import type { Survival } from "../../model/what-if.ts";
import { DEFAULT_MAX_CPU_PERCENT, SURVIVALS } from "../../model/what-if.ts";
import type { Actions } from "../flags/actions.ts";
import { flagOf, MEASURING } from "../flags/actions.ts";
import { addCommonFlags, type CommonFlags, FORMATS, formatFlag } from "../flags/common.ts";
import { repeatableFlag, valueFlag } from "../flags/parse.ts";

export interface Flags extends CommonFlags {
  readonly ignore?: readonly string[];
  readonly minIsr?: number;
  readonly capacity?: boolean;
  readonly growth?: number;
  readonly survive?: Survival;
  readonly earlier?: string;
  readonly lose?: readonly string[];
  readonly networkCapacity?: number;
  readonly maxCpu?: number;
  readonly partitionRate?: number;
  readonly writeRate?: number;
  readonly consumerRate?: number;
  readonly topic?: string;
  readonly clientConfig?: string;
  readonly clientVersion?: Version;
  readonly recordTime?: number;
  readonly manualAssign?: boolean;
  readonly flinkConnectorVersion?: Version;
}

export const PLANNING_FLAGS = [
  ...["--racks", "--disable-rack-aware", "--disk-size", "--tolerance"],
  ...["--exclude-topics", "--placement", "--config", "--override", "--state-file"],
];
const SOURCE_FLAGS = ["--bootstrap-server", "--command-config", "--context", "--snapshot", ...MEASURING];
const CLUSTER_FLAGS = [...SOURCE_FLAGS, ...PLANNING_FLAGS, "--log-dirs"];
const VERDICT_FLAGS = ["--check", "--ignore"];
/** What the command of `--capacity` must repeat besides, to make the plan that was shown. */
export const PLAN_COST_FLAGS = [...MEASURING.map(flagOf), "--throttle"];
const WHAT_IF_FLAGS = [
  ...without(CLUSTER_FLAGS, ["--tolerance"]),
  ...[...VERDICT_FLAGS, "--throttle", "--network-capacity", "--max-cpu"],
];
const MOST_GROWTH_PERCENT = 1000;

export const ACTIONS = {
  "--cluster": {
    uses: [...CLUSTER_FLAGS, ...VERDICT_FLAGS, "--min-isr with --snapshot", "--partition-rate"],
    advice: { "--min-isr": "Leave it out: a live cluster gives each topic's own." },
  },
  "--capacity": {
    uses: [...WHAT_IF_FLAGS, "--growth", "--survive", "--earlier"],
    advice: { "--tolerance": "Leave it out: --capacity works out how level the brokers must be." },
  },
  "--lose": {
    uses: [...without(WHAT_IF_FLAGS, ["--exclude-topics"]), "--add-brokers", "--min-isr with --snapshot"],
    ignores: ["--tolerance", "--exclude-topics"],
    advice: { "--min-isr": "Leave it out: a live cluster gives each topic's own." },
  },
  "--size-topic": {
    uses: [
      ...["--write-rate", "--consumer-rate", "--partition-rate", "--topic"],
      ...[...SOURCE_FLAGS, ...VERDICT_FLAGS].map((flag) => `${flag} with --topic`),
    ],
    ignores: VERDICT_FLAGS,
    advice: Object.fromEntries(
      SOURCE_FLAGS.map(flagOf).map((flag) => [flag, "Add --topic NAME to measure it, or leave this out."]),
    ),
  },
  "--client-config": {
    uses: [...VERDICT_FLAGS, "--client-version", "--record-time", "--manual-assign", "--flink-connector-version"],
  },
} satisfies Actions;

/** Where the common help speaks of plans. */
const OWN_HELP: Readonly<Record<string, string>> = {
  "--snapshot":
    "read a file instead of a cluster: an exported snapshot, or saved output of kafka-topics --describe or kcat -L",
  "--sample": "watch traffic, moves and consumer groups this long, such as 30s",
  "--exclude-topics": "topics that a rebalance may not move; they are still audited",
  "--throttle": "the rate at which to time the copies (default: 10MiB/s)",
  "--add-brokers": "with --lose, also count these empty brokers that do not exist yet",
  "--state-file": "the state file that your operations use, if any",
};

export function addFlags(command: Command): Command {
  command
    .usage("ACTION [options]")
    .optionsGroup("Actions:")
    .option("--cluster", "audit a cluster, live or from --snapshot")
    .option("--capacity", "work out how many brokers a cluster needs")
    .addOption(valueFlag("--lose <rack|ids>", "show what losing these racks or brokers would do", parseLost))
    .option("--size-topic", "work out how many partitions a topic needs")
    .addOption(valueFlag("--client-config <file>", "check a Java producer's or consumer's properties", String))
    .optionsGroup("Cluster:");
  for (const option of addCommonFlags(new Command()).options) {
    if (![...CLUSTER_FLAGS.map(flagOf), "--throttle", "--add-brokers"].includes(option.long ?? "")) continue;
    option.description = OWN_HELP[option.long ?? ""] ?? option.description;
    command.addOption(option.helpGroup("Cluster:"));
  }
  return command
    .addOption(
      valueFlag("--min-isr <count>", "the min.insync.replicas to assume where --snapshot does not show it", (text) =>
        parseWholeNumber(text, 1, 32_767),
      ),
    )
    .addOption(new Option("--zookeeper [address]").hideHelp())
    .on("option:zookeeper", () =>
      command.error("error: --zookeeper is not supported; give a broker with --bootstrap-server HOST:PORT"),
    )
    .optionsGroup("Capacity and outages:")
    .addOption(valueFlag("--growth <percent>", "more load to make room for, such as 40%", parseGrowth))
    .addOption(
      valueFlag(
        "--survive <what>",
        "keep the limits after the loss of none, broker or rack (default: broker)",
        (text) => oneOf(text, SURVIVALS),
      ),
    )
    .addOption(valueFlag("--earlier <file>", "an earlier snapshot, for the days until a disk is full", String))
    .addOption(
      valueFlag(
        "--network-capacity <rate>",
        "bytes a second that one broker's network carries each way, such as 1250MB; 80% of it may be used",
        parseBytesPerSec,
      ),
    )
    .addOption(
      valueFlag(
        "--max-cpu <percent>",
        `how much of a broker's CPU may be busy (default: ${DEFAULT_MAX_CPU_PERCENT})`,
        (text) => parseWholeNumber(text.replace(/%\s*$/, ""), 1, 100),
      ),
    )
    .optionsGroup("Sizing:")
    .addOption(valueFlag("--write-rate <rate>", "bytes a second written to the topic, such as 100MB", parseBytesPerSec))
    .addOption(valueFlag("--consumer-rate <rate>", "bytes a second that one consumer can process", parseBytesPerSec))
    .addOption(
      valueFlag(
        "--partition-rate <rate>",
        "bytes a second that one partition can take (default: 4MB)",
        parseBytesPerSec,
      ),
    )
    .addOption(
      valueFlag("--topic <name>", "measure this topic's write rate, and check that it has enough partitions", String),
    )
    .optionsGroup("Client:")
    .addOption(
      valueFlag("--client-version <version>", "the version of kafka-clients (default: the newest)", parseVersion),
    )
    .addOption(
      valueFlag("--record-time <time>", "how long the consumer takes over one record, such as 200ms", parseDurationMs),
    )
    .option("--manual-assign", "the consumer calls assign(), not subscribe()")
    .addOption(valueFlag("--flink-connector-version <version>", "the version of flink-connector-kafka", parseVersion))
    .optionsGroup("Output:")
    .option("--check", "exit 2 on a warning or worse")
    .addOption(repeatableFlag("--ignore <ids>", "silence these findings; may be repeated", parseRuleIds))
    .addOption(formatFlag(FORMATS))
    .option("--debug", "show stack traces");
}

export function usage(message: string, next: string): OperatorError {
  return new OperatorError({ code: "USAGE", message, next });
}

/** A fraction needs its sign, since 0.4 or 1.4 may be meant as 40%. */
function parseGrowth(text: string): number {
  const percent = Number(/^\s*\+?(\d+(?=\s*$)|\d+(?:\.\d+)?(?=\s*%\s*$))/.exec(text)?.[1]);
  if (percent <= MOST_GROWTH_PERCENT) return percent;
  throw new InvalidValue(`write a percentage from 0% to ${MOST_GROWTH_PERCENT}%, such as 40%`);
}

/** An empty item is refused: it is what an unset shell variable leaves. */
function parseLost(text: string): string[] {
  const items = text.split(",").map((item) => item.trim());
  if (items.includes(""))
    throw new InvalidValue("write racks or broker ids with commas between them, such as zone-a or 4,5");
  return items;
}

function parseRuleIds(text: string, earlier: readonly string[] = []): string[] {
  const ids = splitList(text).map((id) => id.toUpperCase().replaceAll("-", "_"));
  const unknown = ids.find((id) => !RULE_IDS.includes(id));
  if (unknown) throw new InvalidValue(`no rule is called ${unknown}; did you mean ${closest(unknown, RULE_IDS)}?`);
  return [...earlier, ...ids];
}
