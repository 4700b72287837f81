// Bundles src/ into dist/. Start-up is most of a short command's time, and loading and compiling are most of that.
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { tsImport } from "tsx/esm/api";
import { codeCacheOf, ENTRY, prepared } from "./code-cache.mjs";
import { writeDeclarations } from "./declarations.mjs";
import { licencesOf } from "./licences.mjs";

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

/** Every zod in a process shares its settings through globals. The library's must not touch its caller's. */
const privateZod = {
  name: "private-zod",
  setup: ({ onLoad }) =>
    onLoad({ filter: /node_modules.zod.*\.js$/ }, ({ path }) => ({
      contents: `const globalThis = {};${readFileSync(path, "utf8")}`,
    })),
};

const BUNDLING = {
  bundle: true,
  platform: "node",
  target: "node20",
  plugins: [onDemandLibraries, withoutAuthenticator],
  metafile: true,
  logLevel: "warning",
};

rmSync("dist", { recursive: true, force: true });
// The bundle is one function. What we import dynamically is in it too, but is run only when asked for.
const commands = await build({
  ...BUNDLING,
  stdin: { contents: ENTRY, resolveDir: "." },
  outfile: BUNDLE,
  format: "cjs",
  // A script that is run from the cache can require, but not import.
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "bundleUrl" },
  banner: { js: '(function (module, require, bundleUrl) { "use strict";' },
  footer: { js: "return module.exports; })" },
});

const bundle = prepared(readFileSync(BUNDLE, "utf8"), commands.metafile);
writeFileSync(BUNDLE, bundle);
writeFileSync(
  `dist/cli/${process.version}-${process.platform}-${process.arch}.cache`,
  await codeCacheOf(bundle, BUNDLE),
);
copyFileSync("scripts/launcher.mjs", "dist/cli/main.js");

const planner = await build({
  ...BUNDLING,
  entryPoints: ["src/balancer/plan-worker.ts"],
  outfile: "dist/cli/plan-worker.cjs",
  format: "cjs",
});

const library = await build({
  ...BUNDLING,
  entryPoints: ["src/index.ts"],
  outfile: "dist/index.js",
  format: "esm",
  plugins: [...BUNDLING.plugins, privateZod],
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
});
writeDeclarations("dist/types");

const bundled = [commands, planner, library].flatMap(({ metafile }) => Object.values(metafile.outputs));
writeFileSync("dist/THIRD-PARTY-LICENSES.txt", licencesOf(bundled.flatMap(({ inputs }) => Object.keys(inputs))));

const { JSON_SCHEMAS } = await tsImport("./json-schemas.ts", import.meta.url);
mkdirSync("dist/schemas");
for (const [name, schema] of Object.entries(JSON_SCHEMAS))
  writeFileSync(`dist/schemas/${name}.json`, `${JSON.stringify(schema, null, 2)}\n`);
