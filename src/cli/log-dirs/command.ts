import { Option } from "commander";
import { type LogDir, liveIds } from "../../model/cluster/cluster.ts";
import { type BrokerId, comparePartitions } from "../../model/cluster/partition.ts";
import { ascending, unique, without } from "../../model/collections.ts";
import { compareText } from "../../model/config/entities.ts";
import { javaMessageOf } from "../../model/errors.ts";
import { ScriptError, UsageError } from "../../model/script-error.ts";
import { brokerDirsJson } from "../../report/json/topics.ts";
import { printableJson } from "../../report/text/style.ts";
import { isGiven, javaInteger, scriptFlag } from "../drop-in/arguments.ts";
import { defineScript, onCluster, type ScriptFlags, type ScriptInvocation, scriptLines } from "../drop-in/script.ts";
import { CONNECTION } from "../flags/actions.ts";
import { type CommandDefinition, EXIT, type ExitCode } from "../runtime/context.ts";

interface Flags extends ScriptFlags {
  readonly brokerList?: string;
  readonly topicList?: string;
}

export const logDirs: CommandDefinition = defineScript<Flags>({
  summary: "Show what each log directory holds, as Apache's script does.",
  writingActions: [],
  actions: { "--describe": { uses: [...CONNECTION, "--broker-list", "--topic-list"], ignores: ["--dry-run"] } },
  addFlags: (command) =>
    command
      .optionsGroup("Describing:")
      .option("--describe", "print Apache's lines, or with --format text a table of disk use")
      .addOption(scriptFlag("--broker-list <ids>", "only these brokers, such as 1,2,3"))
      .addOption(scriptFlag("--topic-list <names>", "only these topics, with commas between them"))
      .addOption(new Option("--dry-run").hideHelp()),
  checkUsage(given) {
    if (!isGiven(given, "bootstrap-server") && !isGiven(given, "command-config"))
      throw new UsageError('Missing required argument "[bootstrap-server]"');
    if (!isGiven(given, "describe")) throw new UsageError('Missing required argument "[describe]"');
  },
  act,
  failureStream: "stderr",
  isOurOwn: (given) => isGiven(given, "format"),
  wordFailure: (error) => (error instanceof ScriptError ? error.lines : [javaMessageOf(error)]),
  epilogue: `
Examples, each with --bootstrap-server localhost:9092:
  kafka-log-dirs --describe --format text
  kafka-log-dirs --describe --broker-list 1,2 --topic-list orders`,
});

function act(run: ScriptInvocation<Flags>): Promise<ExitCode> {
  const { flags, console } = run;
  const itemsOf = (list = ""): string[] => list.split(",").filter(Boolean);
  const listed = itemsOf(flags.brokerList).map((id) =>
    javaInteger(id.trim(), "Write --broker-list as ids with commas between them, such as 1,2,3."),
  );
  const topics = new Set(itemsOf(flags.topicList));
  const sayAsApache = (...lines: string[]): void => console.result({}, () => (flags.format ? "" : scriptLines(lines)));

  return onCluster(run, async (cluster) => {
    const live = liveIds(await cluster.describeBrokers());
    const ids = listed.length > 0 ? ascending(unique(listed)) : live;
    if (without(ids, live).length > 0)
      throw new ScriptError(
        "UNKNOWN_BROKER",
        `ERROR: The given brokers do not exist from --broker-list: ${without(ids, live)}. Current existent brokers: ${live}`,
        { next: "A broker that is down cannot be asked." },
      );
    sayAsApache("Querying brokers for log directories information");
    const read = async (id: BrokerId): Promise<[BrokerId, LogDir[]]> => [
      id,
      (await cluster.describeLogDirs(id))
        .map((dir) => ({
          ...dir,
          replicas: dir.replicas.filter(({ topic }) => topics.size === 0 || topics.has(topic)).sort(comparePartitions),
        }))
        .sort((a, b) => compareText(a.path, b.path)),
    ];
    const dirs = new Map(await Promise.all(ids.map(read)));
    sayAsApache(`Received log directory information from brokers ${ids}`);
    const json = brokerDirsJson(dirs, flags.format === "json");
    const table = flags.format === "text" && (await import("../../report/text/disk-use.ts")).diskUseTable;
    console.result(json, (style) => (table ? table(dirs, style) : `${printableJson(JSON.stringify(json))}\n`));
    return EXIT.done;
  });
}
