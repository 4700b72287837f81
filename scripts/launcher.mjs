// Becomes dist/cli/main.js, which the files in bin/ import. V8's cache, made at build time, saves parsing the
// whole bundle. V8's own check of a cache is loose, so only the Node that made one looks for it.

// An import of one of Node's modules would run all of its getters, and so load much else.
const { existsSync, readFileSync } = process.getBuiltinModule("node:fs");
const { createRequire } = process.getBuiltinModule("node:module");
const { Script } = process.getBuiltinModule("node:vm");

const bundle = new URL("bundle.js", import.meta.url);
const cache = new URL(`${process.version}-${process.platform}-${process.arch}.cache`, import.meta.url);
const script = new Script(readFileSync(bundle, "utf8"), {
  filename: bundle.href,
  cachedData: existsSync(cache) ? readFileSync(cache) : undefined,
});

export const { main } = script.runInThisContext()({}, createRequire(bundle), bundle.href);
