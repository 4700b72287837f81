import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { CURRENT_KAFKA, missingForKafka } from "../support/kafka-jars.ts";
import { LocalKafka } from "../support/local-kafka.ts";
import { range } from "../support/random.ts";
import { sampleKnownTraffic } from "../support/traffic-trial.ts";
import { benchExecution } from "./execution.ts";
import { startTable } from "./table.ts";

export async function benchOnKafka() {
  const missing = missingForKafka(CURRENT_KAFKA);
  if (missing) return console.log(`\nNo figures on real brokers: ${missing}.`);
  const kafka = await LocalKafka.start(range(5, 1), {
    version: CURRENT_KAFKA,
    dir: mkdtempSync(join(tmpdir(), "ballast-bench-")),
  });
  try {
    await benchExecution(kafka);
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
