import { realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** Where our other files are: in the package, or inside the single executable that scripts/executable builds. */

const sea = process.getBuiltinModule("node:sea");

/** This file is two levels below the package's root, in src/ and in dist/ alike. */
export function executableOf(command: string): string {
  return realpathSync(sea.isSea() ? process.execPath : fileURLToPath(new URL(`../../bin/${command}`, import.meta.url)));
}

export function planWorkerUrl(): URL {
  return sea.isSea()
    ? new URL(`data:text/javascript,${encodeURIComponent(sea.getAsset("start-plan-worker.js", "utf8"))}`)
    : new URL("plan-worker.cjs", import.meta.url);
}
