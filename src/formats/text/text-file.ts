import { createReadStream } from "node:fs";
import { readFile, stat, writeFile } from "node:fs/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { messageOf, OperatorError } from "../../model/errors.ts";
import { formatBytes } from "../../model/units.ts";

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

export const STDIN = "-";

/** What messages call it. */
export function nameOf({ path }: Source): string {
  return path === STDIN ? "stdin" : path;
}

export async function readText(source: Source, limitBytes: number): Promise<string> {
  if (source.path === STDIN && process.stdin.readableEnded)
    throw badFile(source, "another flag has read it already", `Give ${source.flag} a file.`);
  try {
    const bytes = await readBytes(source.path, limitBytes);
    if (bytes) return decodeText(bytes);
  } catch (error) {
    throw fileError("read", { ...source, path: nameOf(source) }, error);
  }
  throw badFile(
    source,
    `it is larger than the limit of ${formatBytes(limitBytes)}`,
    `Check that it is the right file for ${source.flag}.`,
  );
}

export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, "utf-8");
}

/** Undefined past the limit. A pipe has no size, so it is read until then. */
export async function readBytes(path: string, limitBytes: number): Promise<Buffer | undefined> {
  const file = path === STDIN ? undefined : await stat(path);
  if (file?.isFile()) return file.size > limitBytes ? undefined : readFile(path);
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  for await (const chunk of path === STDIN ? process.stdin : createReadStream(path)) {
    sizeBytes += chunk.length;
    if (sizeBytes > limitBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function writeText(target: Source, text: string): Promise<void> {
  await writeFile(target.path, text).catch((error: unknown) => {
    throw fileError("write", target, error);
  });
}

/** Fails as `writeText` would, and keeps what the file holds. A pipe is left unopened: its reader would see the end. */
export async function checkWritable(target: Source): Promise<void> {
  if ((await stat(target.path).catch(() => undefined))?.isFIFO()) return;
  await writeFile(target.path, "", { flag: "a" }).catch((error: unknown) => {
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

export function badFile(source: Source, problem: string, next = "Correct the file and try again."): OperatorError {
  return new OperatorError({ code: "BAD_FILE", message: `${nameOf(source)}: ${problem}.`, next });
}
