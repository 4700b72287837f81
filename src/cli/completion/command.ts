import { Argument } from "commander";
import { unlessRefused } from "../../model/errors.ts";
import type { COMMANDS } from "../commands.ts";
import { newCommand, parseArguments } from "../flags/parse.ts";
import type { Context, ExitCode } from "../runtime/context.ts";
import { type CommandDefinition, EXIT } from "../runtime/context.ts";
import { bashScript } from "./bash.ts";
import { grammarOf } from "./grammar.ts";
import { zshScript } from "./zsh.ts";

const SCRIPTS = { bash: bashScript, zsh: zshScript };

const EXAMPLES = `
Examples:
  # In ~/.bashrc
  eval "$(kafka-ballast completion bash)"

  # In ~/.zshrc, after compinit
  eval "$(kafka-ballast completion zsh)"`;

export function completionOf(subcommands: typeof COMMANDS): CommandDefinition {
  return {
    summary: "Print a script that completes every command's flags in a shell.",
    async run(name, args, context) {
      if (args[0] === "--contexts") return listContexts(context);
      const command = newCommand(name, context)
        .description(this.summary)
        .addArgument(new Argument("<shell>", "which shell").choices(Object.keys(SCRIPTS)))
        .addHelpText("after", EXAMPLES);
      const exitCode = parseArguments(command, args);
      if (exitCode !== undefined) return exitCode;
      const grammars = await Promise.all(
        [...subcommands].map(async ([subname, load]) => grammarOf(subname, await load(), context)),
      );
      context.stdout.write(SCRIPTS[command.args[0] as keyof typeof SCRIPTS](grammars));
      return EXIT.done;
    },
  };
}

/** For the scripts. A file that is missing or wrong offers nothing: the command that uses it says why. */
async function listContexts({ stdout }: Context): Promise<ExitCode> {
  const { contextsPath, readContexts } = await import("../../formats/contexts-file.ts");
  for (const { name } of (await unlessRefused(readContexts(contextsPath()))) ?? []) stdout.write(`${name}\n`);
  return EXIT.done;
}
