import { COMMANDS } from "./commands.ts";
import { newCommand, parseArguments } from "./flags/parse.ts";
import { type CommandDefinition, EXIT } from "./runtime/context.ts";

export const SUBCOMMANDS: typeof COMMANDS = new Map([
  ...COMMANDS,
  ["status", async () => (await import("./status/command.ts")).status],
  ["top", async () => (await import("./top/command.ts")).top],
  ["history", async () => (await import("./history.ts")).history],
  ["link", async () => (await import("./link.ts")).link],
  ["completion", async () => (await import("./completion/command.ts")).completionOf(SUBCOMMANDS)],
]);

const EXAMPLES = `
Examples:
  kafka-ballast status --bootstrap-server localhost:9092
  kafka-ballast remove-brokers --help
  kafka-ballast remove-brokers --bootstrap-server localhost:9092 \\
    --broker-id 4 --delete --dry-run
  kafka-ballast link ~/bin
  eval "$(kafka-ballast completion bash)"`;

/** Every command as a subcommand, for machines where another tool has taken the plain name. */
export const ballast: CommandDefinition = {
  summary: "Tools for people who run Apache Kafka.",
  async run(name, args, context) {
    const [first = "", ...rest] = subcommandFirst(args);
    const subcommand = await SUBCOMMANDS.get(first)?.();
    if (subcommand) return subcommand.run(`${name} ${first}`, rest, context);

    const command = newCommand(name, context).description(this.summary).addHelpText("after", EXAMPLES);
    for (const [subname, load] of SUBCOMMANDS) command.command(subname).description((await load()).summary);
    return parseArguments(command, args) ?? EXIT.failed;
  },
};

/** People who know git write `help NAME`, and those who know kubectl put `--context` first. */
function subcommandFirst(args: readonly string[]): readonly string[] {
  if (args[0] === "help" && args[1]) return [args[1], "--help"];
  const leading = args[0] === "--context" ? 2 : Number(args[0]?.startsWith("--context=") ?? false);
  return [...args.slice(leading, leading + 1), ...args.slice(0, leading), ...args.slice(leading + 1)];
}
