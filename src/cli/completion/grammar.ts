import { COMMANDS } from "../commands.ts";
import type { CommandDefinition, Context } from "../runtime/context.ts";
import { helpOf } from "../runtime/help.ts";

/** What a shell can offer for a value: paths, the names of contexts, or some words, which may be none. */
export type Offer = "file" | "dir" | "context" | readonly string[];

export interface Flag {
  readonly name: string;
  readonly description: string;
  /** Undefined for a switch. */
  readonly value?: { readonly placeholder: string; readonly offer: Offer };
}

export interface Grammar {
  /** As a subcommand of kafka-ballast. */
  readonly name: string;
  /** Undefined if it is only a subcommand. */
  readonly executable?: string;
  readonly summary: string;
  readonly flags: readonly Flag[];
  readonly argument?: Offer;
}

/** The scripts run this at each use, so that they offer a context that was added after they were loaded. */
export const LIST_CONTEXTS = "$(kafka-ballast completion --contexts 2>/dev/null)";

const UNWRAPPED_COLUMNS = 10_000;
const FLAG_LINE = /^ {2}(?:-\w, )?(--[\w.-]+)(?: [<[](\S+)[>\]])? {2,}(.*)$/gm;

/** From the command's help, so that exactly the flags that it shows are offered, whatever parses them. */
export async function grammarOf(name: string, command: CommandDefinition, context: Context): Promise<Grammar> {
  const help = await helpOf(command, name, context, UNWRAPPED_COLUMNS);
  const [, argument, itsDescription = ""] = /^Arguments:\n {2}(\S+) +(.*)/m.exec(help) ?? [];
  return {
    name,
    executable: COMMANDS.has(name) ? `kafka-${name}` : undefined,
    summary: command.summary,
    flags: [...help.matchAll(FLAG_LINE)].map(([, name = "", placeholder, description = ""]) => ({
      name,
      description,
      value:
        placeholder === undefined
          ? undefined
          : { placeholder, offer: name === "--context" ? "context" : offerFor(placeholder, description) },
    })),
    argument: argument === undefined ? undefined : offerFor(argument, itsDescription),
  };
}

/** Choices are a list that is a whole clause, as in "text or json" and "what to level: disk, leaders (default: all)". */
function offerFor(placeholder: string, description: string): Offer {
  if (placeholder === "file" || placeholder === "dir") return placeholder;
  const [, list] = /(?:^|: )([\w-]+(?:(?:, | or )[\w-]+)+)(?:$|;| \(|\))/.exec(description.replaceAll('"', "")) ?? [];
  return list?.split(/, | or /) ?? [];
}

export function executablesOf(grammars: readonly Grammar[]): string {
  return ["kafka-ballast", ...grammars.flatMap(({ executable }) => executable ?? [])].join(" ");
}
