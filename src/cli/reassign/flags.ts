import { Command, Option } from "commander";
import { UsageError } from "../../model/script-error.ts";
import { parseTopicPatterns } from "../../model/topic-patterns.ts";
import { InvalidValue, parseBytesPerSec, parseWholeNumber } from "../../model/units.ts";
import { flagNames, type GivenFlag, isGiven, scriptFlag } from "../drop-in/arguments.ts";
import type { ScriptFlags } from "../drop-in/script.ts";
import { unusedFlags } from "../flags/actions.ts";
import { addCommonFlags, type CommonFlags } from "../flags/common.ts";
import { valueFlag } from "../flags/parse.ts";
import { ACTIONS } from "./actions.ts";

export interface Flags extends ScriptFlags, Omit<CommonFlags, "throttle" | "wait"> {
  readonly topicsToMoveJsonFile?: string;
  readonly brokerList?: string;
  readonly replicationFactor?: number;
  readonly reassignmentJsonFile?: string;
  /** Negative is none. */
  readonly throttle?: bigint | "auto" | "none";
  readonly replicaAlterLogDirsThrottle?: bigint;
  readonly additional?: boolean;
  readonly disallowReplicationFactorChange?: boolean;
  readonly timeout?: bigint;
  readonly preserveThrottles?: boolean;
  readonly rollbackFile?: string;
  readonly electLeaders?: boolean;
  readonly acceptDataLoss?: boolean;
  readonly all?: boolean;
  readonly wait?: boolean;
}

export const APACHE_FLAGS = [
  ...[
    "generate",
    "execute",
    "verify",
    "cancel",
    "list",
    "topics-to-move-json-file",
    "broker-list",
    "disable-rack-aware",
  ],
  ...["reassignment-json-file", "throttle", "replica-alter-log-dirs-throttle", "additional", "timeout"],
  ...["preserve-throttles", "disallow-replication-factor-change"],
];
const PLANNING = ["snapshot", "log-dirs", "racks", "disk-size", "add-brokers", "placement", "config", "override"];
const EXECUTOR = [
  "max-throttle",
  "max-moves-per-broker",
  "copy-within-rack",
  "dead-after",
  "wait-timeout",
  "state-file",
  "yes",
  "reason",
];
const NEED_A_CLUSTER = ["bootstrap-server", "state-file", "rollback-file", "accept-data-loss"];
/** Kafka keeps the factor in 16 bits. */
const MOST_REPLICAS = 2 ** 15 - 1;
const PLAN_FILE = "reassignment-json-file";

export type Action = keyof typeof ACTIONS;

/** The flags that an action needs, where any one of a group will do. */
const NEEDS: Partial<Record<Action, string[][]>> = {
  "--generate": [
    ["topics-to-move-json-file", "topics"],
    ["broker-list", "replication-factor"],
  ],
  "--execute": [[PLAN_FILE]],
  "--verify": [[PLAN_FILE]],
  "--cancel": [[PLAN_FILE, "all"]],
};

export function onlyAction(given: readonly GivenFlag[]): Action {
  const [action, ...others] = (Object.keys(ACTIONS) as Action[]).filter((one) => flagNames(given).includes(one));
  if (action && others.length === 0) return action;
  throw new UsageError("Command must include exactly one action: --generate, --execute, --verify, --cancel, --list");
}

/** Apache's checks in Apache's order, with our own flags fitted in. */
export function checkUsage(given: readonly GivenFlag[]): void {
  const action = onlyAction(given);
  const [server, controller] = [isGiven(given, "bootstrap-server"), isGiven(given, "bootstrap-controller")];
  if (server && controller)
    throw new UsageError("Please don't specify both --bootstrap-server and --bootstrap-controller");
  if (!server && !controller && !isGiven(given, "snapshot") && !isGiven(given, "command-config"))
    throw new UsageError("Please specify either --bootstrap-server or --bootstrap-controller");
  const needs = NEEDS[action] ?? [];
  for (const group of needs)
    if (!group.some((name) => isGiven(given, name))) throw new UsageError(`Missing required argument "[${group[0]}]"`);
  const stray = unusedFlags(ACTIONS, flagNames(given)).find(({ isRefused }) => isRefused);
  if (stray) {
    // That one is Apache's, and so is its refusal.
    const needed = stray.flag === "--disable-rack-aware" ? undefined : stray.needs[0];
    const reason = needed ? `needs option "[${needed.slice(2)}]"` : `can't be used with action "[${action.slice(2)}]"`;
    throw new UsageError(`Option "[${stray.flag.slice(2)}]" ${reason}`);
  }

  const conflicting = [
    ...needs.filter(([first]) => first !== "broker-list"),
    ...NEED_A_CLUSTER.map((name) => ["snapshot", name]),
    ["check", "wait"],
    ["accept-data-loss", "wait"],
  ];
  for (const [first = "", second = ""] of conflicting)
    if (isGiven(given, first) && isGiven(given, second))
      throw new UsageError(`Option "[${first}]" can't be used with option "[${second}]"`);
  if (given.some(({ name, value }) => name === "throttle" && isAuto(value)) && !isGiven(given, "wait"))
    throw new UsageError('Option "[throttle]" set to auto needs option "[wait]"');
}

/** With any of these no runbook of Apache's is listening, and failures go to stderr as those of our other commands do. */
export function isOurOwn(given: readonly GivenFlag[]): boolean {
  const ours = [
    "wait",
    "check",
    "dry-run",
    "snapshot",
    "all",
    "list-throttles",
    "clear-throttles",
    "replication-factor",
  ];
  return given.some(
    ({ name, value }) =>
      ours.includes(name) || (name === "output" && value === "-") || (name === "throttle" && isAuto(value)),
  );
}

export function addFlags(command: Command): Command {
  const common = addCommonFlags(new Command()).options;
  const addCommon = (group: string, ...names: string[]): void => {
    for (const option of common)
      if (names.includes(option.long?.slice(2) ?? "")) command.addOption(option.helpGroup(group));
  };
  command
    .usage("--bootstrap-server HOST:PORT ACTION [options]")
    .optionsGroup("Actions:")
    .option("--generate", "propose the plan that copies the least")
    .option("--execute", "start the moves of a plan file")
    .option("--verify", "show the progress of those moves, and clear the throttles once they are done")
    .option("--cancel", "stop those moves")
    .option("--list", "show every move under way")
    .option("--list-throttles", "show every throttle, and whether a move needs it")
    .option("--clear-throttles", "remove the throttles that no move needs")
    .optionsGroup("Generating:")
    .addOption(scriptFlag("--topics-to-move-json-file <file>", 'the topics: {"topics":[{"topic":"orders"}]}'))
    .addOption(
      valueFlag("--topics <patterns>", "instead of that file: names or regular expressions", parseTopicPatterns),
    )
    .addOption(valueFlag("--exclude-topics <patterns>", "topics to leave out", parseTopicPatterns))
    .addOption(scriptFlag("--broker-list <ids>", "the brokers that the topics should be on, such as 1,2,3"))
    .addOption(
      valueFlag(
        "--replication-factor <count>",
        "add or drop replicas until each partition has this many, and move no other",
        (text) => parseWholeNumber(text, 1, MOST_REPLICAS),
      ),
    );
  addCommon("Generating:", "disable-rack-aware", "goals", "tolerance", "output", ...PLANNING);
  command
    .optionsGroup("Executing, verifying and cancelling:")
    .addOption(scriptFlag("--reassignment-json-file <file>", "the plan; - is stdin"))
    .addOption(
      scriptFlag(
        "--throttle <rate>",
        "how fast each broker may copy, such as 50MB; none sets no limit, and auto, which needs --wait, finds a rate",
        parseThrottleFlag,
      ),
    )
    .addOption(
      scriptFlag(
        "--replica-alter-log-dirs-throttle <rate>",
        "how fast a broker may copy between its own log directories",
        parseRate,
      ),
    )
    .option("--additional", "execute although other moves are running, or change the throttle")
    .option("--disallow-replication-factor-change", "refuse a plan that changes a replication factor")
    .addOption(
      scriptFlag("--timeout <ms>", "how long log directory moves may take to start (default: 10000)", parseLong),
    )
    .addOption(valueFlag("--rollback-file <file>", "save the plan that undoes this one", String))
    .option("--preserve-throttles", "with --verify or --cancel: do not clear the throttles")
    .option("--elect-leaders", "with --verify: elect the preferred leader of each partition that has finished moving")
    .option("--all", "with --cancel: stop every move, which needs no plan file")
    .option("--accept-data-loss", "cancel, or drop replicas, even where too few stay in sync")
    .option(
      "--check",
      "exit 2 if --verify finds moves running, or --list-throttles finds a throttle that was left behind",
    )
    .option("--dry-run", "show what would be done, and change nothing")
    .optionsGroup("Waiting:")
    .addOption(
      new Option(
        "--wait",
        "stay until the moves have ended; with --execute, also move in throttled batches and clear the throttles",
      ),
    );
  addCommon("Waiting:", ...EXECUTOR);
  return command;
}

function isAuto(text: string | undefined): boolean {
  return text?.trim().toLowerCase() === "auto";
}

function parseThrottleFlag(text: string): Flags["throttle"] {
  if (text.trim().toLowerCase() === "none") return "none";
  return isAuto(text) ? "auto" : parseRate(text);
}

function parseRate(text: string): bigint {
  return /^[+-]?\d+$/.test(text) ? parseLong(text) : BigInt(parseBytesPerSec(text));
}

function parseLong(text: string): bigint {
  if (!/^[+-]?\d+$/.test(text)) throw new InvalidValue("write a whole number");
  if (BigInt.asIntN(64, BigInt(text)) !== BigInt(text)) throw new InvalidValue("it is too large");
  return BigInt(text);
}
