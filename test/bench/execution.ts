import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WireCluster } from "../../src/kafka/wire-cluster.ts";
import { parseAddresses } from "../../src/model/cluster/connection.ts";
import { createTopic, eventually, fill, SMALL_BATCH_RECORDS, withAdmin } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import type { LocalKafka } from "../support/local-kafka.ts";
import { range } from "../support/random.ts";
import { startTable } from "./table.ts";

const MIB = 1024 ** 2;
const LARGE_PARTITIONS = 12;
const TINY_PARTITIONS = 300;
const TINY_ROUNDS = 3;

/** Broker 1 shares broker 4's rack, so it receives everything. */
const layoutOf = (count: number) =>
  range(count).map(
    (p) =>
      [
        [4, 2, 3],
        [5, 3, 4],
        [3, 4, 2],
      ][p % 3],
  );
const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function benchExecution(kafka: LocalKafka) {
  const wire = new WireCluster({
    bootstrap: parseAddresses(kafka.bootstrap),
    clientId: "bench",
    requestTimeoutMs: 30_000,
  });
  const run = async (args: string) => {
    const startMs = performance.now();
    const { code, stdout, stderr } = await runCommand([
      "--bootstrap-server",
      kafka.bootstrap,
      ...args.split(" "),
      "--format",
      "json",
    ]);
    if (code !== 0) throw new Error(stderr);
    return { ...JSON.parse(stdout), seconds: (performance.now() - startMs) / 1000 };
  };
  const drainAndDelete = async (topic: string, flags = "") => {
    const result = await run(`--broker-id 4 --delete --no-shutdown${flags}`);
    await run("--broker-id 4 --cancel");
    await deleteTopic(topic);
    return result;
  };
  const deleteTopic = async (topic: string) => {
    await withAdmin(kafka, (admin) => admin.deleteTopics({ topics: [topic] }));
    for (const id of range(5, 1))
      await eventually(async () =>
        (await wire.describeLogDirs(id)).every(({ replicas }) => replicas.every((replica) => replica.topic !== topic)),
      );
    // Kafka deletes the files a minute later, which would slow the run that it fell in.
    await eventually(
      () =>
        range(5, 1).every((id) => !readdirSync(join(kafka.dirOf(id), "data")).some((name) => name.endsWith("-delete"))),
      120_000,
    );
  };
  const createTiny = async (topic: string, count = TINY_PARTITIONS) => {
    await createTopic(kafka, topic, layoutOf(count));
    await fill(kafka, topic, count, 1);
    return topic;
  };
  /** As Apache's script would, less its start-up: one request, no throttle, no election. */
  const submitAtOnce = async (topic: string) => {
    const { partitions } = await run("--broker-id 4 --delete --dry-run");
    const startMs = performance.now();
    await wire.reassign(partitions);
    while ((await wire.listReassignments()).length > 0) await sleep(100);
    const seconds = (performance.now() - startMs) / 1000;
    await deleteTopic(topic);
    return seconds;
  };

  try {
    const row = startTable("Execution on real brokers", [
      "Run",
      "Baseline",
      "Predicted",
      "Whole command",
      "Ratio to the baseline",
      "Prediction error",
    ]);
    const report = (name: string, baselineSeconds: number | undefined, predicted: number, seconds: number) =>
      row(
        name,
        baselineSeconds ? `${baselineSeconds.toFixed(1)} s` : "",
        `${predicted} s`,
        `${seconds.toFixed(1)} s`,
        baselineSeconds ? (seconds / baselineSeconds).toFixed(2) : "",
        `${Math.round(100 * (predicted / seconds - 1))}%`,
      );

    await createTopic(kafka, "large", layoutOf(LARGE_PARTITIONS));
    await fill(kafka, "large", LARGE_PARTITIONS, 40 * MIB, SMALL_BATCH_RECORDS);
    const large = await drainAndDelete("large");
    report(
      `${Math.round(large.bytes / MIB)} MiB at 10 MiB/s`,
      large.bytes / large.throttle_bytes_per_sec,
      large.expected_seconds,
      large.seconds,
    );

    const [atOnce, ours] = [[], []];
    for (const round of range(TINY_ROUNDS)) {
      atOnce.push(await submitAtOnce(await createTiny(`bare-${round}`)));
      ours.push(await drainAndDelete(await createTiny(`tiny-${round}`)));
    }
    report(
      `${TINY_PARTITIONS} tiny partitions`,
      median(atOnce),
      ours[0].expected_seconds,
      median(ours.map(({ seconds }) => seconds)),
    );
    const few = await drainAndDelete(await createTiny("few", 60), " --max-moves-per-broker 5");
    report("60 tiny partitions, 5 at a time", undefined, few.expected_seconds, few.seconds);
  } finally {
    wire.close();
  }
}
