import { lstatSync, mkdirSync, realpathSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileError } from "../formats/text/text-file.ts";
import { OperatorError } from "../model/errors.ts";
import { counted } from "../model/words.ts";
import { COMMANDS } from "./commands.ts";
import { newCommand, parseArguments } from "./flags/parse.ts";
import { executableOf } from "./installation.ts";
import { Console } from "./runtime/console.ts";
import { type CommandDefinition, EXIT, type ExitCode } from "./runtime/context.ts";

const EXAMPLES = `
Examples:
  kafka-ballast link ~/ballast-bin
  kafka-ballast link /opt/kafka/bin --replace`;

export const link: CommandDefinition = {
  summary: "Put every command in a directory, with and without .sh, for existing runbooks.",
  async run(name, args, context) {
    const command = newCommand(name, context)
      .description(this.summary)
      .argument("<dir>", "a directory on your PATH, or Kafka's own bin directory")
      .option("--replace", "replace files of the same name, and keep each as NAME.backup")
      .addHelpText("after", EXAMPLES);
    const exitCode = parseArguments(command, args);
    if (exitCode !== undefined) return exitCode;
    const console = new Console(context, {});
    return console.run(async () => linkInto(command.args[0] ?? "", command.opts().replace === true, console));
  },
};

function linkInto(dir: string, replace: boolean, console: Console): ExitCode {
  if (dir === "")
    throw new OperatorError({ code: "USAGE", message: "The directory's name is empty; is a shell variable unset?" });
  const links = [...COMMANDS.keys()].flatMap((command) =>
    ["", ".sh"].map((suffix) => ({
      path: join(dir, `kafka-${command}${suffix}`),
      target: executableOf(`kafka-${command}`),
    })),
  );
  const missing = links.filter(({ path, target }) => !leadsTo(path, target));
  try {
    const inTheWay = missing.map(({ path }) => path).filter(exists);
    if (inTheWay.length > 0 && !replace) {
      throw new OperatorError({
        code: "FILES_IN_THE_WAY",
        message: `Nothing is linked, because of ${counted(inTheWay.length, "file")} in the way:`,
        details: inTheWay,
        next: "Choose another directory, or add --replace, which keeps a backup of each.",
      });
    }
    mkdirSync(dir, { recursive: true });
    for (const { path, target } of missing) {
      if (inTheWay.includes(path)) console.resultLines({}, [`Kept ${path} as ${backUp(path)}`]);
      symlinkSync(target, path);
      console.resultLines({}, [`Linked ${path}`]);
    }
  } catch (error) {
    throw error instanceof OperatorError ? error : fileError("write", { flag: "kafka-ballast link", path: dir }, error);
  }
  if (missing.length === 0) console.resultLines({}, [`Every command is in ${dir} already.`]);
  return EXIT.done;
}

/** Never over an earlier backup, which may be the only copy of the original. */
function backUp(path: string): string {
  let backup = `${path}.backup`;
  for (let count = 2; exists(backup); count++) backup = `${path}.backup.${count}`;
  renameSync(path, backup);
  return backup;
}

/** A link that leads nowhere is there too. */
function exists(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

function leadsTo(path: string, target: string): boolean {
  try {
    return realpathSync(path) === target;
  } catch {
    return false;
  }
}
