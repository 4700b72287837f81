import { ballast, SUBCOMMANDS } from "../../src/cli/ballast.ts";
import { COMMANDS } from "../../src/cli/commands.ts";
import { processContext } from "../../src/cli/main.ts";
import { helpOf } from "../../src/cli/runtime/help.ts";

/** Every command's name as it is typed, and its help in a terminal of 80 columns. */
export async function helpTexts() {
  const context = processContext();
  const texts = new Map<string, string>();
  const add = async (name: string, command) => texts.set(name, await helpOf(command, name, context, 80));
  for (const [name, load] of COMMANDS) await add(`kafka-${name}`, await load());
  await add("kafka-ballast", ballast);
  for (const [name, load] of SUBCOMMANDS) if (!COMMANDS.has(name)) await add(`kafka-ballast ${name}`, await load());
  return texts;
}

export async function commandReference() {
  const texts = [...(await helpTexts())];
  return [
    "# Command reference",
    "What each command prints for `--help`. `npm run docs` writes this page.",
    texts.map(([name]) => `- [${name}](#${name.replace(" ", "-")})`).join("\n"),
    ...texts.map(([name, text]) => `## ${name}\n\n\`\`\`text\n${text.trim()}\n\`\`\``),
  ]
    .join("\n\n")
    .concat("\n");
}
