import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { clientsOf, createTopic, eventually, startSilentConsumer } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { CURRENT_KAFKA, jmxExporterJar } from "../support/kafka-jars.ts";
import type { LocalKafka } from "../support/local-kafka.ts";
import { hasPrometheus, startPrometheus } from "../support/prometheus.ts";
import { serviceTools } from "../support/real-service.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

const TOPIC_METRIC = "kafka.server<type=BrokerTopicMetrics, name=(BytesIn|BytesOut)PerSec";
const COUNTER = { name: "kafka_server_brokertopicmetrics_$1_total", type: "COUNTER" };
/** They give the names that Strimzi's rules and the exporter's own example do. */
const EXPORTER = {
  lowercaseOutputName: true,
  includeObjectNames: [
    ...["BytesIn", "BytesOut"].map((name) => `kafka.server:type=BrokerTopicMetrics,name=${name}PerSec,*`),
    ...["kafka.server:type=Produce,*", "kafka.server:type=Fetch,*", "java.lang:type=OperatingSystem"],
  ],
  rules: [
    { pattern: `${TOPIC_METRIC}, topic=(.+)><>Count`, ...COUNTER, labels: { topic: "$2" } },
    { pattern: `${TOPIC_METRIC}><>Count`, ...COUNTER },
    {
      pattern: "kafka.server<type=(.+), client-id=(.+)><>byte-rate",
      name: "kafka_server_quota_byte_rate",
      labels: { resource: "$1", clientId: "$2" },
    },
    { pattern: "java.lang<type=OperatingSystem><>AvailableProcessors" },
  ],
};

let started: LocalKafka;
const EXPORTING = {
  version: CURRENT_KAFKA,
  brokers: [1, 2, 3],
  combined: [1, 2, 3],
  listeners: { METRICS: null },
  properties(_id: number, _dir: string, kafka: LocalKafka) {
    started = kafka;
    return {};
  },
  launcher(id: number, dir: string) {
    writeFileSync(join(dir, "exporter.yaml"), JSON.stringify(EXPORTER));
    const agent = `${jmxExporterJar()}=${started.addressOf(id, "METRICS")}:${join(dir, "exporter.yaml")}`;
    return ["env", `JAVA_TOOL_OPTIONS=-javaagent:${agent}`];
  },
};

/** Broker 1 leads the first two of `busy`, so only their offsets tell them apart. */
const BYTES_PER_SEC = { busy: [3e5, 1e5, 1e5, 1e5], unread: [5e4, 5e4] };
const WRITE_EVERY_MS = 250;

/** Gives the time for which it has kept its pace. It never catches up after a stall, which would be a true peak. */
async function writeSteadily(kafka: LocalKafka) {
  const producer = clientsOf(kafka).producer({
    createPartitioner:
      () =>
      ({ message }) =>
        message.partition,
  });
  await producer.connect();
  const topicMessages = Object.entries(BYTES_PER_SEC).map(([topic, rates]) => ({
    topic,
    messages: rates.map((rate, partition) => ({ partition, value: Buffer.alloc((rate * WRITE_EVERY_MS) / 1000) })),
  }));
  let [isRunning, sinceMs] = [true, performance.now()];
  const writing = (async () => {
    for (let dueAtMs = sinceMs; isRunning; dueAtMs += WRITE_EVERY_MS) {
      await sleep(Math.max(0, dueAtMs - performance.now()));
      await producer.sendBatch({ topicMessages, acks: 1 });
      if (performance.now() > dueAtMs + 1000) sinceMs = dueAtMs = performance.now();
    }
  })();
  onTestFinished(async () => {
    isRunning = false;
    await writing.finally(() => producer.disconnect());
  });
  return () => performance.now() - sinceMs;
}

describeOnKafka("Prometheus and the JMX exporter", EXPORTING, (lab) => {
  test.runIf(hasPrometheus())("give rates within 10%, also of a consumer that never commits", async () => {
    const { kafka } = lab;
    const quota = "--alter --add-config producer_byte_rate=1000000000000,consumer_byte_rate=1000000000000";
    expect((await lab.run(`kafka-configs ${quota} --user-defaults --client-defaults`)).code).toBe(0);
    await createTopic(kafka, "busy", [
      [1, 2],
      [1, 3],
      [2, 3],
      [3, 1],
    ]);
    await createTopic(kafka, "unread", [
      [2, 1],
      [3, 2],
    ]);
    const steadyForMs = await writeSteadily(kafka);
    onTestFinished(await startSilentConsumer(kafka, "busy", "silent"));
    const targets = [1, 2, 3].map((id) => ({
      address: kafka.addressOf(id, "METRICS"),
      labels: { broker_id: `${id}` },
    }));
    const prometheus = await startPrometheus({ targets, scrapeMs: 2000 });
    onTestFinished(prometheus.stop);
    await eventually(async () => (await prometheus.query("count_over_time(up[5m]) >= 16")).length === 3);
    await eventually(() => steadyForMs() > 32_000, 90_000);

    const measuring = ["--prometheus", prometheus.url, "--prometheus-window", "30s"];
    const json = async (line: string) => {
      const [name, ...words] = line.split(" ");
      const args = [...words, "--bootstrap-server", kafka.bootstrap, ...measuring];
      const { stdout, stderr } = await runCommand(args, { name });
      return { stderr, ...JSON.parse(stdout || JSON.stringify({ stderr })) };
    };
    const service = serviceTools(lab).serve(`--override enable=true --uneven-for 20s --dry-run ${measuring.join(" ")}`);
    const top = (flags: string) => json(`kafka-ballast top --format json ${flags}`);
    const [snapshot, byReads, { clients }, { users }] = await Promise.all([
      json("kafka-rebalance-cluster --export-snapshot -"),
      ...["--partitions --by bytes-out", "--clients --by bytes-out", "--users"].map(top),
    ]);
    const partitions = snapshot.partitions?.filter(({ topic }) => !topic.startsWith("_"));
    expect(partitions, snapshot.stderr).toHaveLength(6);
    const isNear = (rate: number) => expect.toSatisfy((value) => Math.abs(value - rate) <= 0.1 * rate, `near ${rate}`);
    for (const { topic, partition, ...measured } of partitions) {
      const rate = BYTES_PER_SEC[topic][partition];
      expect
        .soft(measured)
        .toMatchObject({ bytes_in_per_sec: isNear(rate), bytes_out_per_sec: isNear(topic === "busy" ? rate : 0) });
      expect.soft(measured.leader_cpu_cores).toBeGreaterThan(measured.follower_cpu_cores);
    }
    for (const { cpu_used_cores, cpu_cores } of snapshot.brokers) expect.soft(cpu_used_cores).toBeLessThan(cpu_cores);

    expect.soft(byReads.partitions[0]).toMatchObject({ topic: "busy", partition: 0 });
    expect.soft(clients[0]).toMatchObject({ client_id: "silent", bytes_out_per_sec: isNear(6e5) });
    expect.soft(users[0]).toMatchObject({ user: "ANONYMOUS", bytes_in_per_sec: isNear(7e5) });

    // Broker 1 sends two partitions of `busy` to the consumer and to a follower each.
    await eventually(async () => {
      const metrics = await service.metrics();
      const loadOf = (goal: string) => metrics[`kafka_balancer_broker_load{broker="1",goal="${goal}"}`];
      expect([loadOf("network-out"), loadOf("cpu") > 0], service.output.stdout).toEqual([isNear(8e5), true]);
    }, 20_000);
  });
});
