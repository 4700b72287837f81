// Starts the single executable, and its worker thread. build.mjs adds the last line, which says which of the two.
// biome-ignore-all lint/correctness/noUnusedVariables: that line uses them.

const { getRawAsset } = process.getBuiltinModule("node:sea");
const { compileFunction, Script } = process.getBuiltinModule("node:vm");

const modules = new Map();
const bytesOf = (name) => Buffer.from(getRawAsset(name));

/** Stands in for `require`. It never looks on disk, so no stray node_modules is ever run. */
function load(name) {
  if (name === "node:module") return { ...process.getBuiltinModule(name), createRequire: () => load };
  return process.getBuiltinModule(name) ?? (modules.get(name) ?? evaluate(name)).exports;
}

function evaluate(name) {
  const module = { exports: {} };
  const parameters = ["module", "exports", "require", "__dirname"];
  const run = compileFunction(bytesOf(name).toString(), parameters, { filename: name });
  run.call(module.exports, module, module.exports, load, process.execPath);
  modules.set(name, module);
  return module;
}

function runCommand() {
  const script = new Script(bytesOf("bundle.js").toString(), { cachedData: bytesOf("bundle.cache") });
  const { main } = script.runInThisContext()({}, load, "file:///kafka-ballast/dist/cli/bundle.js");
  // The name that it was called by, which a link keeps.
  main(process.argv0.replace(/^.*\/|\.sh$/g, ""));
}
