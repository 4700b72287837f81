// V8 compiles a function when it is first called, which costs a drop-in a sixth of its time. A cache of every function
// takes as long to read as it saves, so this one has those of the drop-ins' usual paths.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";

/** With all that they import statically. */
const PRECOMPILED = [
  ...["command", "generate", "execute", "verify", "cancel"].map((name) => `src/cli/reassign/${name}.ts`),
  ...["command", "describe", "change"].map((name) => `src/cli/topics/${name}.ts`),
  "src/cli/configs/command.ts",
  "src/kafka/wire-cluster.ts",
  "src/kafka/wire-config-admin.ts",
];

/** The bundle's entry. `load` runs those modules, and nothing else of the commands. */
export const ENTRY = `export * from "./src/cli/main.ts";
export const load = () => Promise.all([${PRECOMPILED.map((path) => `import("./${path}")`)}]);`;

/** The bundle as ASCII, which is read twice as fast, and with those modules' functions marked for compiling at once. */
export function prepared(bundle, { inputs }) {
  const paths = new Set(PRECOMPILED);
  for (const path of paths)
    for (const one of inputs[path]?.imports ?? []) if (one.kind === "import-statement") paths.add(one.path);
  // Parentheses are that mark. A module that esbuild runs on demand needs no hoisting, since its functions come first.
  const marked = (module) =>
    paths.has(/^\/\/ (src\S+)/.exec(module)?.[1]) && module.includes(" = __esm({")
      ? module.replace(/^(?:async )?function\*? ([\w$]+)\(.*?^\}$/gms, "var $1 = ($&);")
      : module;
  return bundle
    .split(/^(?=\/\/ )/m)
    .map(marked)
    .join("")
    .replace(/[^\0-~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Stack traces show the file name that the cache was made with. */
export async function codeCacheOf(bundle, filename) {
  const script = new Script(bundle, { filename });
  const url = pathToFileURL(filename).href;
  const { load } = script.runInThisContext()({}, createRequire(url), url);
  // This compiles the modules' classes too. V8 refuses a cache that was saved under other flags.
  setFlagsFromString("--no-lazy");
  await load();
  setFlagsFromString("--lazy");
  return script.createCachedData();
}
