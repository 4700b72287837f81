import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createTopic, fill } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { CURRENT_KAFKA, missingForKafka } from "../support/kafka-jars.ts";
import { LocalKafka } from "../support/local-kafka.ts";
import { range } from "../support/random.ts";
import { sampleKnownTraffic } from "../support/traffic-trial.ts";
import { startTable } from "./table.ts";

const MIB = 1024 ** 2;
const PARTITIONS = 12;

export async function benchOnKafka() {
  const missing = missingForKafka(CURRENT_KAFKA);
  if (missing) return console.log(`\nNo figures on real brokers: ${missing}.`);
  const kafka = await LocalKafka.start(range(5, 1), {
    version: CURRENT_KAFKA,
    dir: mkdtempSync(join(tmpdir(), "ballast-bench-")),
  });
  try {
    await benchRemoval(kafka);
    const { writes, reads } = await sampleKnownTraffic(kafka);
    const row = startTable("Traffic estimates", ["Rate", "Lowest error", "Highest error"]);
    const errors = (ratios: number[]) =>
      [Math.min(...ratios), Math.max(...ratios)].map((ratio) => `${(100 * (ratio - 1)).toFixed(1)}%`);
    row("writes", ...errors(writes));
    row("reads", ...errors(reads));
  } finally {
    await kafka.destroy();
  }
}

/** Broker 1 shares broker 4's rack, so it receives everything, and its throttle is the limit. */
async function benchRemoval(kafka: LocalKafka) {
  await createTopic(
    kafka,
    "orders",
    range(PARTITIONS).map(
      (p) =>
        [
          [4, 2, 3],
          [5, 3, 4],
          [3, 4, 2],
        ][p % 3],
    ),
  );
  await fill(kafka, "orders", PARTITIONS, 40 * MIB);
  const startMs = performance.now();
  const { stdout, stderr } = await runCommand([
    "--bootstrap-server",
    kafka.bootstrap,
    "--broker-id",
    "4",
    "--delete",
    "--no-shutdown",
    "--format",
    "json",
  ]);
  const seconds = (performance.now() - startMs) / 1000;
  const { result, bytes, throttle_bytes_per_sec, expected_seconds } = JSON.parse(stdout);
  if (result !== "drained") throw new Error(stderr);
  const limitSeconds = bytes / throttle_bytes_per_sec;
  const row = startTable("A removal", [
    "Copied",
    "Bytes ÷ throttle",
    "Predicted",
    "Whole command",
    "Ratio to the limit",
  ]);
  row(
    `${Math.round(bytes / MIB)} MiB`,
    `${limitSeconds.toFixed(1)} s`,
    `${expected_seconds} s`,
    `${seconds.toFixed(1)} s`,
    (seconds / limitSeconds).toFixed(2),
  );
}
