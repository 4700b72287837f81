import { constants, existsSync, statSync } from "node:fs";
import { access } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { Source } from "../../formats/text/text-file.ts";
import { fileError } from "../../formats/text/text-file.ts";
import { OperatorError } from "../../model/errors.ts";
import type { CommonFlags } from "./common.ts";

export function refuseOverwritingInput(
  flag: string,
  path: string | undefined,
  { snapshot, logDirs, plan, config, commandConfig, stateFile, placement }: CommonFlags,
): void {
  if (path === undefined || path === "-") return;
  if (
    ![snapshot, logDirs, plan, config, commandConfig, stateFile, placement].some(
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

/** For a dry run, which must not even create the file. */
export async function refuseUnwritable(target: Source): Promise<void> {
  await access(existsSync(target.path) ? target.path : dirname(target.path), constants.W_OK).catch((error: unknown) => {
    throw fileError("write", target, error);
  });
}
