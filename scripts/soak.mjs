// npm run test:soak [-- COUNT [FIRST_SEED]]: many more fault schedules than CI runs, bundled and on every core.
import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { build } from "esbuild";

const [count = 100_000, first = 0] = process.argv.slice(2).map(Number);
const outfile = "node_modules/.cache/soak.mjs";
await build({
  entryPoints: ["test/soak/schedules.ts"],
  outfile,
  bundle: true,
  packages: "external",
  platform: "node",
  format: "esm",
});

const workers = Math.min(count, availableParallelism());
const exits = Array.from({ length: workers }, (_, at) =>
  once(
    fork(outfile, [first + at, first + count, workers].map(String), { execArgv: ["--max-semi-space-size=64"] }),
    "exit",
  ),
);
const hasFailed = (await Promise.all(exits)).some(([code]) => code !== 0);
if (hasFailed && count > 1) console.log("To see the story of a seed: npm run test:soak -- 1 SEED");
process.exitCode = hasFailed ? 1 : 0;
