import type { Command } from "commander";
import type { Actions } from "../flags/actions.ts";
import { checkFlags, EVERYWHERE, flagOf } from "../flags/actions.ts";
import { addCommonFlags, type CommonFlags } from "../flags/common.ts";
import { newCommand, parseArguments } from "../flags/parse.ts";
import type { Invocation } from "./console.ts";
import { Console } from "./console.ts";
import type { CommandDefinition, ExitCode } from "./context.ts";

interface CommandSpecification<Flags extends CommonFlags> {
  readonly summary: string;
  readonly epilogue: string;
  readonly actions: Actions;
  /** By flag, where the common help speaks of plans. */
  readonly ownHelp?: Readonly<Record<string, string>>;
  addFlags(command: Command): Command;
  act(invocation: Invocation<Flags>): Promise<ExitCode>;
}

/** A command with its own flags and the common ones, whose results and failures go through one console. */
export function defineCommand<Flags extends CommonFlags>({
  summary,
  epilogue,
  actions,
  ownHelp = {},
  addFlags,
  act,
}: CommandSpecification<Flags>): CommandDefinition {
  return {
    summary,
    actions,
    async run(name, args, context) {
      const command = addCommonFlags(addFlags(newCommand(name, context).description(summary))).addHelpText(
        "after",
        epilogue,
      );
      // The help shows only the common flags that some action takes.
      const taken = Object.entries(actions).flatMap(([key, { uses }]) => [key, ...uses].map(flagOf));
      for (const option of command.options.filter(
        ({ long }) => ![...EVERYWHERE, "--version", ...taken].includes(long ?? ""),
      ))
        option.hideHelp();
      for (const option of command.options) option.description = ownHelp[option.long ?? ""] ?? option.description;
      const exitCode = parseArguments(command, args);
      if (exitCode !== undefined) return exitCode;
      const flags = command.opts() as Flags;
      const console = new Console(context, flags);
      return console.run(async () => {
        checkFlags(actions, command, console);
        return act({ flags, context, console });
      });
    },
  };
}
