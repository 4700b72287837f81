import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { scratchFile } from "./scratch.ts";

export const LIBRARY_EXAMPLE = /^```js\n([\s\S]*?)^```/m.exec(readFileSync("docs/library.md", "utf8"))[1];

/** The path of a file in someone's project, which has this package installed. */
export function consumerFile(name: string, source: string) {
  const path = scratchFile(name);
  mkdirSync(join(dirname(path), "node_modules"));
  symlinkSync(resolve("."), join(dirname(path), "node_modules", "kafka-ballast"));
  writeFileSync(path, source);
  return path;
}
