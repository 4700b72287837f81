import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createTopic } from "../support/clients.ts";
import { binPath } from "../support/command.ts";
import { CURRENT_KAFKA, missingForKafka } from "../support/kafka-jars.ts";
import { LocalKafka } from "../support/local-kafka.ts";
import { range } from "../support/random.ts";
import { median, timed } from "./planning.ts";
import { startTable } from "./table.ts";

const RUNS = 9;
const [BROKERS, PARTITIONS] = [3, 50];

/** The target: under a second on a small cluster. */
export async function benchStatus() {
  const missing = missingForKafka(CURRENT_KAFKA);
  if (missing) return console.log(`\nNo figure for the status screen: ${missing}.`);
  const [ids, dir] = [range(BROKERS, 1), mkdtempSync(join(tmpdir(), "ballast-bench-"))];
  const kafka = await LocalKafka.start(ids, { version: CURRENT_KAFKA, dir, combined: ids });
  try {
    await createTopic(kafka, "orders", PARTITIONS);
    const command = [binPath("kafka-ballast"), "status", "--bootstrap-server", kafka.bootstrap];
    const ms = median(range(RUNS).map(() => timed(command).ms));
    const row = startTable("The status screen", ["Brokers", "Partitions", "Time", "Target met"]);
    row(BROKERS, PARTITIONS, `${(ms / 1000).toFixed(2)} s`, ms < 1000 ? "yes" : "NO");
  } finally {
    await kafka.destroy();
  }
}
