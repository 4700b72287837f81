import { Chalk } from "chalk";
import type { CommandDefinition, Context } from "./context.ts";

/** What a command prints for `--help`, on whichever stream, at this width. */
export async function helpOf(
  command: CommandDefinition,
  name: string,
  context: Context,
  columns: number,
): Promise<string> {
  const parts: string[] = [];
  const stream = { paint: new Chalk({ level: 0 }), columns, write: (text: string): void => void parts.push(text) };
  await command.run(name, ["--help"], { ...context, stdout: stream, stderr: stream });
  return parts.join("");
}
