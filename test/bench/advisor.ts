import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { binPath } from "../support/command.ts";
import { range } from "../support/random.ts";
import { makeSnapshotFile, SCENARIOS } from "../support/scenarios.ts";
import { median, timed } from "./planning.ts";
import { startTable } from "./table.ts";

const RUNS = 3;

/** The target: a snapshot is audited in no more time than it is planned. */
export function benchAdvisor() {
  const dir = mkdtempSync(join(tmpdir(), "ballast-bench-"));
  const snapshot = join(dir, "cluster.json");
  const row = startTable("Auditing", ["Snapshot", "Partitions", "Lines", "Audit", "Plan", "Ratio", "Target met"]);
  const shapes = { large: SCENARIOS.large, "large, placed without racks": { ...SCENARIOS.large, rackBlind: true } };
  for (const [name, shape] of Object.entries(shapes)) {
    writeFileSync(snapshot, JSON.stringify(makeSnapshotFile(shape)));
    const audit = [binPath("kafka-advisor"), "--cluster", "--snapshot", snapshot, "--min-isr", "2"];
    const plan = [binPath("kafka-rebalance-cluster"), "--rebalance-dry-run", "--snapshot", snapshot];
    const pairs = range(RUNS).map(() => [timed(audit), timed(plan)]);
    const [auditMs, planMs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side].ms)));
    const seconds = [auditMs, planMs].map((ms) => `${(ms / 1000).toFixed(2)} s`);
    const lines = pairs[0][0].stdout.split("\n").length - 1;
    row(name, shape.partitions, lines, ...seconds, (auditMs / planMs).toFixed(2), auditMs <= planMs ? "yes" : "NO");
  }
  rmSync(dir, { recursive: true });
}

/** The target: the brokers of `medium` are counted in at most five times the time of its rebalance's plan. */
export function benchCapacity() {
  const dir = mkdtempSync(join(tmpdir(), "ballast-bench-"));
  const snapshot = join(dir, "cluster.json");
  writeFileSync(snapshot, JSON.stringify(makeSnapshotFile(SCENARIOS.medium)));
  const row = startTable("Counting brokers", ["Flags", "Brokers", "Set by", "Capacity", "Plan", "Ratio", "Target met"]);
  const plan = [binPath("kafka-rebalance-cluster"), "--rebalance-dry-run", "--snapshot", snapshot];
  for (const flags of ["--survive broker", "--growth 150%", "--survive rack --network-capacity 35MB"]) {
    const count = [binPath("kafka-advisor"), "--capacity", "--snapshot", snapshot, "--format", "json"];
    const pairs = range(RUNS).map(() => [timed([...count, ...flags.split(" ")]), timed(plan)]);
    const [countMs, planMs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side].ms)));
    const seconds = [countMs, planMs].map((ms) => `${(ms / 1000).toFixed(2)} s`);
    const { brokers_needed, set_by } = JSON.parse(pairs[0][0].stdout).capacity;
    const isMet = countMs <= 5 * planMs;
    row(`\`${flags}\``, brokers_needed, set_by, ...seconds, (countMs / planMs).toFixed(2), isMet ? "yes" : "NO");
  }
  rmSync(dir, { recursive: true });
}
