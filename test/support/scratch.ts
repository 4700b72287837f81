import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** A path that lasts for the current test, holding `content` if given. */
export function scratchFile(name: string, content?: string | Buffer | object) {
  const dir = mkdtempSync(join(tmpdir(), "ballast-test-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  const path = join(dir, name);
  if (content !== undefined)
    writeFileSync(path, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  return path;
}
