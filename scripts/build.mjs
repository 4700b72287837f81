// Bundles src/ into dist/. Start-up is most of a short command's time, and loading many small files is most of that.
import { rmSync } from "node:fs";
import { build } from "esbuild";

/** A library that we load on demand stays in node_modules, where it may be absent if it is optional. */
const onDemandLibraries = {
  name: "on-demand-libraries",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^[^.]/ }, ({ kind }) => (kind === "dynamic-import" ? { external: true } : undefined)),
};

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: { "cli/main": "src/cli/main.ts" },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  // Each dynamic import of ours becomes a file of its own, read only by the commands that need it.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  plugins: [onDemandLibraries],
  // Bundled CommonJS libraries still require Node's own modules.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
  logLevel: "warning",
});
