import { stripVTControlCharacters } from "node:util";
import { OperatorError } from "../../model/errors.ts";
import { counted } from "../../model/words.ts";
import { paragraph, renderFinding } from "../../report/text/style.ts";
import { type Context, EXIT, type ExitCode, type Stream } from "../runtime/context.ts";

const [CLEAR_SCREEN, TO_TOP, CLEAR_LINE, CLEAR_BELOW] = ["\u001b[2J", "\u001b[H", "\u001b[2K", "\u001b[J"];

/** Draws screens until interrupted: in place on a terminal, and otherwise one after another. */
export async function watch(
  { stdout, clock }: Context,
  pauseMs: number,
  interrupted: AbortSignal,
  draw: () => Promise<string>,
): Promise<ExitCode> {
  for (let isFirst = true; !interrupted.aborted && !stdout.isBroken; isFirst = false) {
    const screen = await draw().catch((error: unknown) => {
      // At first the address may be wrong. Later the cluster is what is being watched, also while it is away.
      if (!(error instanceof OperatorError) || (isFirst && !interrupted.aborted)) throw error;
      const time = new Date(clock.wallMs()).toISOString().replace(/\.\d+Z$/, "Z");
      return (
        paragraph(`No status at ${time}. Trying again.`, stdout) +
        error.findings.map((one) => renderFinding("Error", one, stdout)).join("")
      );
    });
    if (interrupted.aborted) break;
    if (stdout.columns === undefined) stdout.write(isFirst ? screen : `\n${screen}`);
    else
      stdout.write(
        `${isFirst ? CLEAR_SCREEN : ""}${TO_TOP}${fitted(screen, stdout)
          .map((line) => `${CLEAR_LINE}${line}\n`)
          .join("")}${CLEAR_BELOW}`,
      );
    await clock.sleep(pauseMs, interrupted);
  }
  return interrupted.reason ?? EXIT.done;
}

/** The end is cut off, or the problems would scroll away. The cursor needs the last row. */
function fitted(screen: string, { columns = 1, rows = Number.POSITIVE_INFINITY }: Stream): string[] {
  const lines = screen.trimEnd().split("\n");
  let height = 0;
  const endRows = lines.map((line) => {
    height += Math.max(1, Math.ceil(stripVTControlCharacters(line).length / columns));
    return height;
  });
  if (height < rows) return lines;
  const shown = lines.filter((_, at) => (endRows[at] ?? 0) < rows - 1);
  return [...shown, `… and ${counted(lines.length - shown.length, "more line")}`];
}
