import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { dump } from "js-yaml";
import { formatPlan } from "../../src/formats/plans/file.ts";
import { printDescribe, printKcat, printKcatJson, printLogDirs } from "../support/listings.ts";
import { range } from "../support/random.ts";
import { makeSnapshotFile, partitionsOf, SCENARIOS } from "../support/scenarios.ts";
import { startTable } from "./table.ts";

const RUNS = 3;
const SNAPSHOT = ["snapshots/file", "(await reader.readSnapshot(path)).partitions.length"];

/** How to print a cluster, the module that reads it, and an expression that counts the partitions read. */
const READERS = {
  "snapshot, JSON": [({ file }) => JSON.stringify(file), ...SNAPSHOT],
  "snapshot, YAML": [({ file }) => dump(file, { flowLevel: 3 }), ...SNAPSHOT],
  "kafka-topics --describe": [printDescribe, ...SNAPSHOT],
  "kcat -L": [printKcat, ...SNAPSHOT],
  "kcat -L -J": [printKcatJson, ...SNAPSHOT],
  "kafka-log-dirs": [printLogDirs, "snapshots/log-dirs-file", "(await reader.readLogDirs(path)).sizes.size"],
  plan: [
    ({ partitions }) => formatPlan({ moves: partitions }),
    "plans/file",
    "(await reader.readPlan(path)).moves.length",
  ],
  "topics to move": [
    ({ partitions }) => JSON.stringify({ topics: partitions.map((_, n) => ({ topic: `topic-${n}` })) }),
    "plans/reassignment-file",
    "(await reader.readTopicsToMove({ path })).length",
  ],
};

function clusterOf(shape) {
  const file = makeSnapshotFile(shape);
  const partitions = partitionsOf(file).map((entry) => ({ ...entry, leader: entry.replicas[0], isr: entry.replicas }));
  return { file, brokers: file.brokers.map(({ id }) => ({ id, live: true })), partitions };
}

/** In a process of its own, so that the peak memory is the reader's. */
function measure(path: string, module: string, countOf: string) {
  const built = new URL(`../../node_modules/.cache/bench/${module}.mjs`, import.meta.url);
  const entryPoints = [fileURLToPath(new URL(`../../src/formats/${module}.ts`, import.meta.url))];
  buildSync({
    entryPoints,
    outfile: fileURLToPath(built),
    bundle: true,
    platform: "node",
    packages: "external",
    format: "esm",
  });
  const script = `
    const reader = await import("${built}");
    const [path, startMs] = [process.argv[1], performance.now()];
    const count = ${countOf};
    console.log(JSON.stringify({ count, ms: performance.now() - startMs, kib: process.resourceUsage().maxRSS }));`;
  // On Linux a child starts with its parent's peak, so a shell stands between the two.
  const command = ["-c", '"$@"; exit', "sh", process.execPath, "--input-type=module", "-e", script, path];
  const runs = range(RUNS).map(() => JSON.parse(execFileSync("sh", command, { encoding: "utf8" })));
  return runs.toSorted((a, b) => a.ms - b.ms)[RUNS >> 1];
}

export function benchReaders() {
  const dir = mkdtempSync(join(tmpdir(), "ballast-bench-"));
  const path = join(dir, "input");
  const clusters = [SCENARIOS.medium, SCENARIOS.large].map(clusterOf);
  const columns = clusters.flatMap(({ partitions }) => [`File of ${partitions.length}`, "Time", "Memory"]);
  const row = startTable("Reading files", ["Reader", ...columns, "Time ratio"]);
  for (const [name, [print, module, countOf]] of Object.entries(READERS)) {
    const results = clusters.map((cluster) => {
      writeFileSync(path, print(cluster));
      const { count, ms, kib } = measure(path, module, countOf);
      if (count !== cluster.partitions.length) throw new Error(`${name} read ${count} partitions`);
      const size = `${(statSync(path).size / 1024 ** 2).toFixed(1)} MiB`;
      return { ms, cells: [size, `${(ms / 1000).toFixed(2)} s`, `${Math.round(kib / 1024)} MiB`] };
    });
    row(name, ...results.flatMap(({ cells }) => cells), (results[1].ms / results[0].ms).toFixed(1));
  }
  rmSync(dir, { recursive: true });
}
