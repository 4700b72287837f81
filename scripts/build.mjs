// Bundles src/ into dist/. Start-up is most of a short command's time, and loading and compiling are most of that.
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { Script } from "node:vm";
import { build } from "esbuild";

const BUNDLE = "dist/cli/bundle.js";

/** A library that we load on demand stays in node_modules, where it may be absent if it is optional. */
const onDemandLibraries = {
  name: "on-demand-libraries",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^[^.]/ }, ({ kind }) => (kind === "dynamic-import" ? { external: true } : undefined)),
};

/** We log in ourselves. kafkajs's own authenticator would bring every request that it knows, in 250 files. */
const withoutAuthenticator = {
  name: "without-authenticator",
  setup: ({ onLoad }) =>
    onLoad({ filter: /kafkajs.src.broker.saslAuthenticator.index\.js$/ }, () => ({
      contents: "module.exports = null",
    })),
};

rmSync("dist", { recursive: true, force: true });
// The bundle is one function. What we import dynamically is in it too, but is run only when asked for.
await build({
  entryPoints: ["src/cli/main.ts"],
  outfile: BUNDLE,
  bundle: true,
  format: "cjs",
  platform: "node",
  target: "node20",
  plugins: [onDemandLibraries, withoutAuthenticator],
  // A script that is run from the cache can require, but not import.
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "bundleUrl" },
  banner: { js: '(function (module, require, bundleUrl) { "use strict";' },
  footer: { js: "return module.exports; })" },
  logLevel: "warning",
});

// Stack traces show the file name that the cache was made with.
const script = new Script(readFileSync(BUNDLE, "utf8"), { filename: BUNDLE });
writeFileSync("dist/cli/bundle.cache", script.createCachedData());
copyFileSync("scripts/launcher.mjs", "dist/cli/main.js");
