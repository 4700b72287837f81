import type { Command } from "commander";
import { ELECTION_TYPES, type ElectionType } from "../../model/cluster/topic-admin.ts";
import { oneOf } from "../../model/config/settings.ts";
import { ClusterError, javaMessageOf } from "../../model/errors.ts";
import { ScriptError, UsageError } from "../../model/script-error.ts";
import { electLeaders } from "../../operations/topics/elect.ts";
import { electionsJson } from "../../report/json/topics.ts";
import { electionLines, plannedElectionLines } from "../../report/text/topics.ts";
import {
  type GivenFlag,
  isGiven,
  parseInteger,
  refuseEmptyTopic,
  refuseSwallowed,
  scriptFlag,
} from "../drop-in/arguments.ts";
import { inEnvironment } from "../drop-in/environment.ts";
import { defineScript, type ScriptFlags, type ScriptInvocation, scriptLines } from "../drop-in/script.ts";
import { type Actions, CONNECTION } from "../flags/actions.ts";
import { type CommandDefinition, EXIT, type ExitCode } from "../runtime/context.ts";

interface Flags extends ScriptFlags {
  readonly electionType: ElectionType;
  readonly topic?: string;
  readonly partition?: number;
  readonly pathToJsonFile?: string;
  readonly dryRun?: boolean;
}

const CHOICES = ["topic", "all-topic-partitions", "path-to-json-file"];
const COMMON = [...CONNECTION, "--admin.config", "--election-type", "--dry-run"];
const ACTIONS: Actions = {
  "--all-topic-partitions": { uses: COMMON },
  "--topic": { uses: [...COMMON, "--partition"] },
  "--path-to-json-file": { uses: COMMON },
};

const DEPRECATED =
  "Option --admin.config has been deprecated and will be removed in a future version. Use --command-config instead.";
/** Apache's script prints these on both streams. */
const REQUEST_FAILURES: Readonly<Record<string, string>> = {
  CLUSTER_AUTHORIZATION_FAILED: "Not authorized to perform leader election",
  REQUEST_TIMED_OUT: "Timeout waiting for election results",
  UNREACHABLE: "Timeout waiting for election results",
};

export const leaderElection: CommandDefinition = defineScript<Flags>({
  summary: "Elect preferred or unclean leaders, as Apache's script does.",
  writingActions: CHOICES,
  actions: ACTIONS,
  addFlags,
  checkUsage,
  act,
  failureStream: "stderr",
  isOurOwn: (given) => isGiven(given, "dry-run"),
  wordFailure: (error) => (error instanceof ScriptError ? error.lines : [javaMessageOf(error)]),
  epilogue: `
Examples, each with --bootstrap-server localhost:9092:
  kafka-leader-election --election-type preferred --all-topic-partitions
  kafka-leader-election --election-type unclean --topic orders --partition 3 \\
    --dry-run`,
});

function addFlags(command: Command): Command {
  const oldName = scriptFlag("--admin.config <file>", "the old name of --command-config");
  oldName.attributeName = () => "commandConfig";
  return command
    .optionsGroup("Election:")
    .addOption(
      scriptFlag("--election-type <type>", "preferred or unclean; the second can lose records", (text) =>
        oneOf(text.toLowerCase(), ELECTION_TYPES),
      ),
    )
    .option("--all-topic-partitions", "for every partition that needs one")
    .addOption(scriptFlag("--topic <name>", "for one partition of this topic"))
    .addOption(scriptFlag("--partition <number>", "that partition", parseInteger))
    .addOption(
      scriptFlag("--path-to-json-file <file>", 'for those in {"partitions":[{"topic":"orders", "partition":0}]}'),
    )
    .option("--dry-run", "show what would be elected, and change nothing")
    .optionsGroup("Cluster:")
    .addOption(oldName);
}

function checkUsage(given: readonly GivenFlag[]): void {
  const has = (flag: string): boolean => isGiven(given, flag);
  const missing = ["bootstrap-server", "election-type"].filter(
    (flag) => !has(flag) && !(flag === "bootstrap-server" && has("command-config")),
  );
  if (missing.length > 0) throw new UsageError(`Missing required option(s): ${missing.join(", ")}`);
  if (has("admin.config") && has("command-config"))
    throw new UsageError('Option "[admin.config]" can\'t be used with option "[command-config]"');
  if (CHOICES.filter(has).length !== 1)
    throw new UsageError(`One and only one of the following options is required: ${CHOICES.join(", ")}`);
  if (has("topic") && !has("partition")) throw new UsageError("Missing required option(s): partition");
  if (has("partition") && !has("topic")) throw new UsageError("Option partition is only allowed if topic is used");
  refuseSwallowed(given, "--dry-run");
  refuseEmptyTopic(given, "For every topic, use --all-topic-partitions.");
}

async function act(run: ScriptInvocation<Flags>): Promise<ExitCode> {
  const { flags, given, console } = run;
  const { electionType: type, topic, partition = 0, pathToJsonFile: path, dryRun = false } = flags;
  const inFile =
    path === undefined
      ? undefined
      : await (await import("../../formats/plans/reassignment-file.ts")).readElectionFile({
          flag: "--path-to-json-file",
          path,
        });
  if (isGiven(given, "admin.config")) console.result({}, () => scriptLines([DEPRECATED]));
  const partitions = topic === undefined ? inFile : [{ topic, partition }];
  const elections = await inEnvironment(run, (env) => electLeaders(env, { type, partitions, dryRun })).catch(
    (error: unknown) => {
      const line = error instanceof ClusterError && !dryRun && REQUEST_FAILURES[error.code];
      if (line) console.result({}, () => scriptLines([line]));
      throw error;
    },
  );
  console.result({ result: dryRun ? "planned" : "done", ...electionsJson(type, elections) }, () =>
    scriptLines((dryRun ? plannedElectionLines : electionLines)(type, elections)),
  );
  const errors = elections.flatMap(({ error }) => error ?? []);
  if (errors.length === 0) return EXIT.done;
  const cause = errors.every(({ code }) => code === "UNKNOWN_TOPIC_OR_PARTITION")
    ? "Check the names and numbers; partitions are counted from 0"
    : type === "preferred"
      ? "A first replica can lead only while it is up and in sync"
      : "An unclean election needs a replica that is up";
  throw new ScriptError("NOT_ELECTED", `${errors.length} replica(s) could not be elected`, {
    next: `${cause}. kafka-topics --describe shows the replicas.`,
  });
}
