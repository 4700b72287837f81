import { statSync } from "node:fs";
import { resolve } from "node:path";
import { OperatorError } from "../model/errors.ts";
import type { CommonFlags } from "./common-flags.ts";

export function refuseOverwritingInput(
  flag: string,
  path: string | undefined,
  { snapshot, logDirs, plan, config, commandConfig, stateFile }: CommonFlags,
): void {
  if (path === undefined || path === "-") return;
  if (
    ![snapshot, logDirs, plan, config, commandConfig, stateFile].some(
      (input) => input !== undefined && identityOf(input) === identityOf(path),
    )
  )
    return;
  throw new OperatorError({
    code: "USAGE",
    message: `${flag} would overwrite ${path}, which this command also reads.`,
    next: "Choose another file.",
  });
}

/** Equal for two names of one file. */
export function identityOf(path: string): string {
  try {
    const { dev, ino } = statSync(path);
    return `${dev}:${ino}`;
  } catch {
    return resolve(path);
  }
}
