import { createReadStream } from "node:fs";
import { stat, writeFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { messageOf, OperatorError } from "../model/errors.ts";
import { formatBytes } from "../model/units.ts";

const FILE_FAILURES: Readonly<Record<string, string>> = {
  ENOENT: "no such file or directory",
  EISDIR: "it is a directory",
  ENOTDIR: "part of the path is not a directory",
  EACCES: "permission denied",
  ENOSPC: "the disk is full",
  EROFS: "the file system is read-only",
};

/** A file that a person gave us, and the flag that named it. */
export interface Source {
  readonly flag: string;
  readonly path: string;
}

export async function readText(source: Source, limitBytes: number): Promise<string> {
  try {
    // A pipe has no size, so it is read to just past the limit.
    const fits = (await stat(source.path)).size <= limitBytes;
    const bytes = fits ? await buffer(createReadStream(source.path, { end: limitBytes })) : undefined;
    if (bytes && bytes.length <= limitBytes) return legacyHookDecode(bytes, "utf-8");
  } catch (error) {
    throw fileError("read", source, error);
  }
  throw badFile(
    source,
    `it is larger than the limit of ${formatBytes(limitBytes)}`,
    `Check that it is the right file for ${source.flag}.`,
  );
}

export async function writeText(target: Source, text: string): Promise<void> {
  await writeFile(target.path, text).catch((error: unknown) => {
    throw fileError("write", target, error);
  });
}

export function fileError(verb: "read" | "write", { flag, path }: Source, cause: unknown): OperatorError {
  const reason = FILE_FAILURES[(cause as NodeJS.ErrnoException).code ?? ""] ?? messageOf(cause);
  return new OperatorError(
    { code: "FILE_ACCESS", message: `Cannot ${verb} ${path}: ${reason}.`, next: `Check the path given to ${flag}.` },
    { cause },
  );
}

export function badFile({ path }: Source, problem: string, next = "Correct the file and try again."): OperatorError {
  return new OperatorError({ code: "BAD_FILE", message: `${path}: ${problem}.`, next });
}
