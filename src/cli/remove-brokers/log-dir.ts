import { statSync } from "node:fs";
import type { DirRef } from "../../model/cluster/log-dirs.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { OperatorError } from "../../model/errors.ts";
import type { CommonFlags } from "../flags/common.ts";

export interface LogDirFlags extends CommonFlags {
  readonly logDir?: string;
}

/** The directory that `--log-dir` names, if any. One letter tells it from `--log-dirs`, so both mix-ups are refused. */
export function namedLogDir(flags: LogDirFlags, ids: readonly BrokerId[]): DirRef | undefined {
  const { logDir, logDirs } = flags;
  if (logDirs !== undefined && logDir === undefined && isAbsolute(logDirs) && !isFile(logDirs)) {
    throw usage(
      `--log-dirs takes a file of saved kafka-log-dirs output, for --snapshot, and ${logDirs} is not one.`,
      "To empty one log directory of a broker, the flag is --log-dir PATH, without the s.",
    );
  }
  if (logDir === undefined) return undefined;

  const isSaved = flags.snapshot !== undefined && isFile(logDir);
  if (!isAbsolute(logDir) || isSaved) {
    throw usage(
      `--log-dir takes the absolute path of a log directory on the broker, and ${logDir} is ${isSaved ? "a file here" : "not one"}.`,
      "Write it as log.dirs has it. For saved kafka-log-dirs output, the flag is --log-dirs FILE, with an s.",
    );
  }
  const [brokerId] = ids;
  if (brokerId === undefined || ids.length > 1)
    throw usage("--log-dir empties a directory of one broker.", "Name that one with --broker-id ID.");
  // Kafka reports a path without the slash that a shell's completion adds.
  return { brokerId, path: logDir.replace(/(?<=.)\/+$/, "") };
}

/** On a broker, which may run another system than this machine. */
function isAbsolute(path: string): boolean {
  return /^(\/|[a-z]:[\\/])/i.test(path);
}

function isFile(path: string): boolean {
  try {
    return !statSync(path).isDirectory();
  } catch {
    return false;
  }
}

function usage(message: string, next: string): OperatorError {
  return new OperatorError({ code: "USAGE", message, next });
}
