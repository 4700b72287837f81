// Becomes dist/cli/main.js, which the files in bin/ import. V8's cache, made at build time, saves parsing the
// whole bundle. Another version of V8 turns the cache down, and parses as usual.

// An import of one of Node's modules would run all of its getters, and so load much else.
const { readFileSync } = process.getBuiltinModule("node:fs");
const { createRequire } = process.getBuiltinModule("node:module");
const { Script } = process.getBuiltinModule("node:vm");

const bundle = new URL("bundle.js", import.meta.url);
const script = new Script(readFileSync(bundle, "utf8"), {
  filename: bundle.href,
  cachedData: readFileSync(new URL("bundle.cache", import.meta.url)),
});

export const { main } = script.runInThisContext()({}, createRequire(bundle), bundle.href);
