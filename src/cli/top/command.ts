import type { Command } from "commander";
import { oneOf } from "../../model/config/settings.ts";
import { MEASURES } from "../../model/ranking.ts";
import { parseWholeNumber } from "../../model/units.ts";
import { type Actions, CLUSTER_OR_FILE, PROMETHEUS } from "../flags/actions.ts";
import { valueFlag } from "../flags/parse.ts";
import { parseLimit } from "../flags/values.ts";
import { defineCommand } from "../runtime/command.ts";
import type { CommandDefinition } from "../runtime/context.ts";
import { DEFAULT_LIMIT, type Flags, showTop } from "./show.ts";

const EPILOGUE = `
Examples:
  kafka-ballast top --bootstrap-server localhost:9092

  # The hot partitions on one broker; it watches their offsets for 10s
  kafka-ballast top --bootstrap-server localhost:9092 \\
    --partitions --by bytes-in --broker 3

  # Who read the most in the last hour
  kafka-ballast top --bootstrap-server localhost:9092 \\
    --clients --by bytes-out --prometheus http://localhost:9090`;

const ACTIONS: Actions = {
  "": {
    uses: [
      ...[...CLUSTER_OR_FILE, ...PROMETHEUS, "--by", "--broker", "--limit", "--partitions"],
      ...["--sample", "--topics", "--exclude-topics"].map((flag) => `${flag} without --clients without --users`),
      "--clients with --prometheus without --partitions without --users",
      "--users with --prometheus without --partitions",
    ],
    advice: Object.fromEntries(
      ["--clients", "--users"].map((flag) => [
        flag,
        "Rank one kind of thing at a time. Clients and users need --prometheus URL.",
      ]),
    ),
  },
};

export const top: CommandDefinition = defineCommand<Flags>({
  summary: "Rank topics, partitions or clients by size or traffic. It changes nothing.",
  epilogue: EPILOGUE,
  actions: ACTIONS,
  ownHelp: {
    "--snapshot": "read a saved snapshot, kafka-topics --describe or kcat -L",
    "--state-file": "the state file that your operations use, if any",
    "--sample": "watch the traffic this long (default: 10s for bytes-in, 30s for bytes-out)",
    "--topics": "rank only these topics: names or regular expressions",
    "--exclude-topics": "leave these topics out",
  },
  addFlags,
  act: showTop,
});

function addFlags(command: Command): Command {
  return command
    .usage("--bootstrap-server HOST:PORT [options]")
    .optionsGroup("Ranking:")
    .addOption(
      valueFlag(
        "--by <measure>",
        "size, bytes-in or bytes-out (default: size; for clients and users bytes-in)",
        (text) => oneOf(text, MEASURES),
      ),
    )
    .option("--partitions", "rank partitions, not topics")
    .option("--clients", "rank client ids, from --prometheus")
    .option("--users", "rank users, from --prometheus")
    .addOption(
      valueFlag("--broker <id>", "count only what is on this broker", (text) => parseWholeNumber(text, 0, 2 ** 31 - 1)),
    )
    .addOption(valueFlag("--limit <count>", `rows to show, or all (default: ${DEFAULT_LIMIT})`, parseLimit));
}
