import { Command } from "commander";
import { OperatorError } from "../../model/errors.ts";
import { parseDurationMs, parseWholeNumber } from "../../model/units.ts";
import type { Actions } from "../flags/actions.ts";
import { BROKER_FACTS, CLUSTER_OR_FILE, checkFlags, SETTINGS } from "../flags/actions.ts";
import { addCommonFlags, formatFlag, ZOOKEEPER_REFUSAL } from "../flags/common.ts";
import { newCommand, parseArguments, valueFlag } from "../flags/parse.ts";
import { Console } from "../runtime/console.ts";
import type { CommandDefinition } from "../runtime/context.ts";
import { type Flags, showStatus } from "./show.ts";

const EPILOGUE = `
Exit codes:
  0 done; 1 failed; 2 there is a problem (only with --check).

Examples:
  kafka-ballast status --bootstrap-server localhost:9092

  # During maintenance
  kafka-ballast status --bootstrap-server localhost:9092 --watch

  # In a script: go on only if nothing is wrong
  kafka-ballast status --bootstrap-server localhost:9092 --check`;

/** The common flags that it takes, with other help where theirs speaks of plans. */
const SOURCE_FLAGS = {
  "--bootstrap-server": undefined,
  "--command-config": undefined,
  "--snapshot":
    "read a file instead of a cluster: an exported snapshot, or saved output of kafka-topics --describe or kcat -L",
  "--log-dirs": undefined,
};
/** These are repeated in the commands that it prints. */
const PLANNING_FLAGS = {
  "--state-file": "the state file that your operations use, if any",
  "--racks": undefined,
  "--disable-rack-aware": undefined,
  "--disk-size": undefined,
  "--exclude-topics": "topics that a rebalance may not move; they are still shown",
  "--config": undefined,
  "--override": undefined,
};

const ACTIONS: Actions = {
  "": {
    uses: [
      ...[...CLUSTER_OR_FILE, ...BROKER_FACTS, ...SETTINGS, "--exclude-topics", "--min-isr with --snapshot"],
      ...["--check without --watch", "--watch without --snapshot", "--interval with --watch", "--all-brokers"],
    ],
  },
};

export const status: CommandDefinition = {
  actions: ACTIONS,
  summary: "Show the cluster on one screen, problems first. It changes nothing.",
  async run(name, args, context) {
    const command = newCommand(name, context).description(this.summary).addHelpText("after", EPILOGUE);
    const planningWords: string[] = [];
    const helps: Record<string, string | undefined> = { ...SOURCE_FLAGS, ...PLANNING_FLAGS };
    for (const option of addCommonFlags(new Command()).options) {
      const flag = option.long ?? "";
      if (!(flag in helps) && !option.hidden) continue;
      option.description = helps[flag] ?? option.description;
      command.addOption(option.helpGroup("Cluster:"));
      if (flag in PLANNING_FLAGS)
        command.on(`option:${option.name()}`, (value?: string) =>
          planningWords.push(flag, ...(value === undefined ? [] : [value])),
        );
    }
    const exitCode = parseArguments(addOwnFlags(command), args);
    if (exitCode !== undefined) return exitCode;
    const flags = command.opts() as Flags;
    const console = new Console(context, flags);
    return console.run(async () => {
      checkFlags(ACTIONS, command, console);
      if (flags.watch && flags.format === "json") {
        const next = "Run the command once for each document.";
        throw new OperatorError({ code: "USAGE", message: "--watch does not go with --format json.", next });
      }
      return showStatus({ flags, context, console, planningWords });
    });
  },
};

function addOwnFlags(command: Command): Command {
  return command
    .usage("--bootstrap-server HOST:PORT [options]")
    .on("option:zookeeper", () => command.error(ZOOKEEPER_REFUSAL))
    .optionsGroup("Cluster:")
    .addOption(
      valueFlag("--min-isr <count>", "the min.insync.replicas to assume where --snapshot does not show it", (text) =>
        parseWholeNumber(text, 1, 32_767),
      ),
    )
    .optionsGroup("Output:")
    .option("--check", "exit 2 if there is a problem")
    .option("--watch", "redraw until interrupted")
    .addOption(valueFlag("--interval <time>", "how often --watch refreshes (default: 2s)", parseDurationMs))
    .option("--all-brokers", "list every broker, however many there are")
    .addOption(formatFlag(["text", "json"]))
    .option("--debug", "show stack traces");
}
