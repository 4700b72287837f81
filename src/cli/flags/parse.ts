import { Command, CommanderError, type Help, InvalidArgumentError, Option } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { CONTEXT_VARIABLE } from "../../model/cluster/named-context.ts";
import { InvalidValue } from "../../model/units.ts";
import { printable } from "../../report/text/style.ts";
import { type Context, EXIT, type ExitCode } from "../runtime/context.ts";

const USAGE_INDENT = " ".repeat("Usage: ".length);

/** A command that prints through the context, and throws where commander would exit. */
export function newCommand(name: string, { stdout, stderr }: Context): Command {
  return new Command(name)
    .exitOverride()
    .configureOutput({
      writeOut: stdout.write,
      writeErr: stderr.write,
      getOutHelpWidth: () => stdout.columns ?? 80,
      outputError: (text, write) =>
        write(
          text
            .replace(/^error/, "Error")
            // A usage error repeats what was typed. A URL may hold a secret, and so may a guess such as --token=SECRET.
            .replace(/^(Error: unknown option '[^=']*)=.*'/s, "$1=...'")
            .replace(/(https?:\/\/)\S*[^\s'.]/gi, "$1...")
            .split("\n")
            .map(printable)
            .join("\n"),
        ),
    })
    .configureHelp({
      // Beside a long flag, commander would rather not wrap at all.
      minWidthToWrap: 20,
      styleUsage(this: Help, usage: string): string {
        return this.boxWrap(usage, (this.helpWidth ?? 80) - USAGE_INDENT.length).replaceAll("\n", `\n${USAGE_INDENT}`);
      },
    })
    .showHelpAfterError(`  See ${name} --help.`)
    .helpOption("-h, --help", "show this help")
    .version(manifest.version, "--version", "show the version");
}

/** Undefined if the command should run; otherwise help, the version or a usage error has been printed. */
export function parseArguments(command: Command, args: readonly string[]): ExitCode | undefined {
  const hasCluster = addContextFlag(command) && inheritedContextName() !== undefined;
  try {
    command.parse(args, { from: "user" });
    if (args.length === 0 && !hasCluster) command.help({ error: true });
    return undefined;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.failed;
    throw error;
  }
}

/** Every command that takes `--bootstrap-server` takes `--context` too. Returns whether this is one. */
export function addContextFlag(command: Command): boolean {
  const address = command.options.find(({ long }) => long === "--bootstrap-server");
  if (!address) return false;
  const help = `use this cluster from the file contexts.yaml in ~/.config/kafka-ballast; or set ${CONTEXT_VARIABLE}`;
  command.addOption(
    valueFlag("--context <name>", help, String)
      .conflicts("snapshot")
      .helpGroup(address.helpGroupHeading ?? "Options:"),
  );
  return true;
}

/** An empty variable is an unset one. */
export function inheritedContextName(): string | undefined {
  return process.env[CONTEXT_VARIABLE]?.trim() || undefined;
}

/** A flag with one value. Given twice it is refused, where commander would silently keep the last. */
export function valueFlag<T>(flags: string, description: string, parse: (text: string) => T): Option {
  return repeatableFlag<T>(flags, description, (text, earlier) => {
    if (earlier !== undefined) throw new InvalidValue("this flag was given already; a list takes commas");
    return parse(text);
  });
}

export function repeatableFlag<T>(
  flags: string,
  description: string,
  parse: (text: string, earlier: T | undefined) => T,
): Option {
  return new Option(flags, description).argParser<T | undefined>((text, earlier) => {
    try {
      if (text.trim() === "") throw new InvalidValue("it is empty; is a shell variable unset?");
      // As in --output --dry-run, where taking the flag for a file name would start a real removal.
      if (text.startsWith("--")) throw new InvalidValue("that is a flag, so the value is missing");
      return parse(text, earlier);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      throw new InvalidArgumentError(
        `${error.message.charAt(0).toUpperCase()}${error.message.slice(1)}${error.message.endsWith("?") ? "" : "."}`,
      );
    }
  });
}
