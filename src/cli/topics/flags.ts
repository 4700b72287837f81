import { type Command, Option } from "commander";
import { UsageError } from "../../model/script-error.ts";
import {
  flagNames,
  type GivenFlag,
  isGiven,
  parseInteger,
  refuseEmptyTopic,
  refuseSwallowed,
  scriptFlag,
} from "../drop-in/arguments.ts";
import type { ScriptFlags, ScriptInvocation } from "../drop-in/script.ts";
import { type Actions, CONNECTION, unusedFlags } from "../flags/actions.ts";

export interface TopicsFlags extends ScriptFlags {
  readonly topic?: string;
  readonly topicId?: string;
  readonly partitions?: number;
  readonly replicationFactor?: number;
  readonly replicaAssignment?: string;
  readonly config?: readonly string[];
  readonly ifExists?: boolean;
  readonly ifNotExists?: boolean;
  readonly excludeInternal?: boolean;
  readonly topicsWithOverrides?: boolean;
  readonly partitionSizeLimitPerResponse?: number;
  readonly dryRun?: boolean;
}

export type TopicsRun = ScriptInvocation<TopicsFlags>;

/** Each shows only the partitions that it picks, and several show those that any picks. */
export const FILTERS = {
  "under-replicated-partitions": "with fewer replicas in sync than they should have",
  "under-min-isr-partitions": "with no leader, or fewer in sync than min.insync.replicas",
  "at-min-isr-partitions": "with exactly min.insync.replicas in sync",
  "unavailable-partitions": "with no leader",
};
export type Filter = keyof typeof FILTERS;

const FOR_DESCRIBING = ["--topic-id", "--partition-size-limit-per-response"];
/** Apache's script takes these with any action. */
const IGNORED = [...FOR_DESCRIBING, "--delete-config", "--dry-run"];
const OF_TOPICS = [...CONNECTION, "--topic"];
const OF_PARTITIONS = [...OF_TOPICS, "--partitions", "--replica-assignment", "--dry-run"];

export const ACTIONS = {
  "--list": { uses: [...OF_TOPICS, "--exclude-internal"], ignores: IGNORED },
  "--describe": {
    uses: [
      ...[...OF_TOPICS, ...FOR_DESCRIBING, "--if-exists", "--exclude-internal", "--topics-with-overrides"],
      ...Object.keys(FILTERS).map((name) => `--${name}`),
    ],
    ignores: IGNORED,
  },
  "--create": { uses: [...OF_PARTITIONS, "--replication-factor", "--config", "--if-not-exists"], ignores: IGNORED },
  "--alter": { uses: [...OF_PARTITIONS, "--if-exists"], ignores: IGNORED },
  "--delete": { uses: [...OF_TOPICS, "--if-exists", "--dry-run"], ignores: IGNORED },
} satisfies Actions;

export type Action = keyof typeof ACTIONS;

export function onlyAction(given: readonly GivenFlag[]): Action {
  const [action, second] = (Object.keys(ACTIONS) as Action[]).filter((one) => flagNames(given).includes(one));
  if (action && !second) return action;
  throw new UsageError("Command must include exactly one action: --list, --describe, --create, --alter or --delete");
}

/** Apache's checks in Apache's order, and then ours. */
export function checkUsage(given: readonly GivenFlag[]): void {
  const has = (flag: string): boolean => isGiven(given, flag);
  const conflict = (flag: string, other: string): UsageError =>
    new UsageError(`Option "[${flag}]" can't be used with option "[${other}]"`);
  const action = onlyAction(given).slice(2);
  if (!has("bootstrap-server") && !has("command-config")) throw new UsageError("--bootstrap-server must be specified");
  if (has("describe") && has("if-exists") && !has("topic") && !has("topic-id"))
    throw new UsageError("--topic or --topic-id is required to describe a topic");
  if (!has("list") && !has("describe") && !has("topic")) throw new UsageError('Missing required argument "[topic]"');
  if (has("alter") && has("config"))
    throw new UsageError(
      'Option combination "[[bootstrap-server], [config]]" can\'t be used with option "[alter]" (To alter topic configurations, the kafka-configs tool can be used.)',
    );
  if (has("alter") && !has("partitions")) throw new UsageError('Missing required argument "[partitions]"');
  const stray = unusedFlags(ACTIONS, flagNames(given)).find(({ isRefused }) => isRefused);
  if (stray) throw conflict(stray.flag.slice(2), action);
  const count = ["partitions", "replication-factor"].find(has);
  if (has("create") && has("replica-assignment") && count) throw conflict("replica-assignment", count);
  const filter = Object.keys(FILTERS).find(has);
  if (filter && has("topics-with-overrides")) throw conflict(filter, "topics-with-overrides");

  refuseSwallowed(given, "--dry-run", "--if-not-exists");
  refuseEmptyTopic(given, "To list or describe every topic, leave --topic out.");
}

export function addFlags(command: Command): Command {
  command
    .usage("--bootstrap-server HOST:PORT ACTION [options]")
    .optionsGroup("Actions:")
    .option("--list", "show the names of topics")
    .option("--describe", "show their partitions and configs")
    .option("--create", "create one, placed by our planner")
    .option("--alter", "give topics more partitions, placed in the same way")
    .option("--delete", "delete topics")
    .optionsGroup("Choosing topics:")
    .addOption(scriptFlag("--topic <name>", "a name; except with --create, a regular expression"))
    .addOption(scriptFlag("--topic-id <id>", "describe the topic that has this id"))
    .option("--exclude-internal", "leave out Kafka's own topics")
    .option("--if-exists", "do not fail where no topic matches")
    .option("--if-not-exists", "do not fail to create one that exists")
    .optionsGroup("Changing:")
    .addOption(scriptFlag("--partitions <count>", "how many the topic is to have in all", parseInteger))
    .addOption(scriptFlag("--replication-factor <count>", "of a new topic", parseInteger))
    .addOption(scriptFlag("--replica-assignment <lists>", "the brokers of every partition, such as 1:2,2:3"))
    .option("--config <key=value>", "of a new topic; may be repeated", (text, earlier: string[] = []) => [
      ...earlier,
      text,
    ])
    .option("--dry-run", "show where partitions would go, or what would be deleted")
    .addOption(new Option("--delete-config <key>").hideHelp())
    .optionsGroup("With --describe:");
  for (const [name, picked] of Object.entries(FILTERS)) command.option(`--${name}`, `only partitions ${picked}`);
  return command
    .option("--topics-with-overrides", "only the first line of topics that have configs")
    .addOption(
      scriptFlag("--partition-size-limit-per-response <n>", "partitions in one answer (default: 2000)", parseInteger),
    );
}
