import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { binPath } from "../support/command.ts";
import { range } from "../support/random.ts";
import { makeSnapshotFile, SCENARIOS } from "../support/scenarios.ts";
import { startTable } from "./table.ts";

const RUNS = 5;
const REPORT_MEMORY =
  'data:text/javascript,process.on("exit",()=>console.error("\\nmaxRSS",process.resourceUsage().maxRSS))';

export function timed(args: string[]) {
  const startMs = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8", maxBuffer: 2 ** 30 });
  if (status !== 0) throw new Error(stderr);
  return { ms: performance.now() - startMs, stdout, stderr };
}

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function benchPlanning() {
  const dir = mkdtempSync(join(tmpdir(), "ballast-bench-"));
  const [snapshot, plan] = [join(dir, "cluster.json"), join(dir, "plan.json")];
  const columns = [
    "Scenario",
    "Brokers",
    "Replicas",
    "Moves",
    "Bytes ÷ lower bound",
    "Outside a band",
    "Command",
    "Bare parse",
    "Ratio",
    "÷ medium",
    "Memory",
  ];
  const row = startTable("Planning", columns);
  let mediumMs: number | undefined;
  for (const [name, shape] of Object.entries(SCENARIOS)) {
    const file = makeSnapshotFile(shape);
    writeFileSync(snapshot, JSON.stringify(file));
    const action = shape.leaving
      ? [binPath("kafka-remove-brokers"), "--broker-ids", shape.leaving.join(), "--delete", "--rebalance"]
      : [binPath("kafka-rebalance-cluster"), "--rebalance-dry-run"];
    const command = [...action, ...(shape.flags ?? []), "--snapshot", snapshot, "--output", plan];
    const bare = ["-e", 'JSON.parse(require("node:fs").readFileSync(process.argv[1], "utf8"))', snapshot];

    // In turns, so that a noisy moment weighs on both alike.
    const pairs = range(RUNS).map(() => [timed(command).ms, timed(bare).ms]);
    const [commandMs, bareMs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
    if (name === "medium") mediumMs = commandMs;
    const { stderr } = timed(["--import", REPORT_MEMORY, ...command]);
    const result = JSON.parse(timed([...command, "--format", "json"]).stdout);
    if (JSON.parse(readFileSync(plan, "utf8")).partitions.length !== result.partitions.length)
      throw new Error("the plan file differs from the summary");
    row(
      name,
      file.brokers.length,
      file.partitions.reduce((sum, { replicas }) => sum + replicas.length, 0),
      result.moves,
      (result.bytes / result.lower_bound_bytes).toFixed(3),
      result.goals.reduce((sum, { outside_after }) => sum + outside_after, 0),
      `${(commandMs / 1000).toFixed(2)} s`,
      `${(bareMs / 1000).toFixed(2)} s`,
      (commandMs / bareMs).toFixed(1),
      mediumMs ? (commandMs / mediumMs).toFixed(1) : "",
      `${Math.round(Number(/maxRSS (\d+)/.exec(stderr)[1]) / 1024)} MiB`,
    );
  }
  rmSync(dir, { recursive: true });
}
