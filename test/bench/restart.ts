import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WireCluster } from "../../src/kafka/wire-cluster.ts";
import { parseAddresses } from "../../src/model/cluster/connection.ts";
import { createTopic, eventually, producerOf } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { missingForKafka } from "../support/kafka-jars.ts";
import { LocalKafka } from "../support/local-kafka.ts";
import { RESTARTED_LAYOUT, restartCommand, stopAndStart, THREE_CONTROLLERS } from "../support/real-restart.ts";
import { startTable } from "./table.ts";

/** A rolling restart of every node, beside a loop that only stops, starts and waits for the ISRs. */
export async function benchRestart() {
  const { version, brokers, combined } = THREE_CONTROLLERS;
  const missing = missingForKafka(version);
  if (missing) return console.log(`\nNo figures on restarts: ${missing}.`);
  const kafka = await LocalKafka.start(brokers, {
    version,
    combined,
    dir: mkdtempSync(join(tmpdir(), "ballast-bench-")),
  });
  const wire = new WireCluster({
    bootstrap: parseAddresses(kafka.bootstrap),
    clientId: "bench",
    requestTimeoutMs: 30_000,
  });
  try {
    await createTopic(kafka, "orders", RESTARTED_LAYOUT, { "min.insync.replicas": 2 });
    const row = startTable("Rolling restart of five nodes", ["Way", "Time", "Own share a step", "Worst write latency"]);
    const measure = async (way: string, restartAll: (restart: (ids: number[]) => Promise<void>) => Promise<void>) => {
      const steps: Promise<number>[] = [];
      const stopWriting = await timeWrites(kafka);
      const startedAtMs = performance.now();
      await restartAll(async (ids) => {
        const stoppedAtMs = performance.now();
        await stopAndStart(kafka, ids);
        steps.push(untilInSync(wire).then(() => performance.now() - stoppedAtMs));
      });
      const totalMs = performance.now() - startedAtMs;
      const theirsMs = (await Promise.all(steps)).reduce((a, b) => a + b);
      row(way, seconds(totalMs), seconds((totalMs - theirsMs) / steps.length), seconds(await stopWriting()));
    };
    await measure("`kafka-rolling-restart`", async (restart) => {
      const { flags } = await restartCommand(restart);
      const args = ["--bootstrap-server", kafka.bootstrap, "--execute", ...flags];
      const { code, stderr } = await runCommand(args, { name: "kafka-rolling-restart" });
      if (code !== 0) throw new Error(stderr);
    });
    await measure("stop, start and wait", async (restart) => {
      for (const id of new Set([...combined, ...brokers])) await restart([id]).then(() => untilInSync(wire));
    });
  } finally {
    wire.close();
    await kafka.destroy();
  }
}

const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

function untilInSync(wire: WireCluster) {
  return eventually(async () =>
    (await wire.describeTopics()).partitions.every(({ isr, replicas }) => isr.length === replicas.length),
  );
}

/** Writes to every partition with acks=all. The function that it returns stops that, and gives the longest wait. */
async function timeWrites(kafka: LocalKafka) {
  const producer = producerOf(kafka);
  await producer.connect();
  const messages = RESTARTED_LAYOUT.map((_, partition) => ({ partition, value: "traffic" }));
  const write = () => eventually(() => producer.send({ topic: "orders", messages, acks: -1 }));
  await write();
  let [isWriting, worstMs] = [true, 0];
  const writing = (async () => {
    for (; isWriting; await sleep(20)) {
      const sentAtMs = performance.now();
      await write();
      worstMs = Math.max(worstMs, performance.now() - sentAtMs);
    }
  })();
  return async () => {
    isWriting = false;
    await writing;
    await producer.disconnect();
    return worstMs;
  };
}
