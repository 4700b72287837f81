import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WireCluster } from "../../src/kafka/wire-cluster.ts";
import { parseAddresses } from "../../src/model/cluster/connection.ts";
import { createTopic, eventually, fill, withAdmin } from "../support/clients.ts";
import { startCommand } from "../support/command.ts";
import { CURRENT_KAFKA, missingForKafka } from "../support/kafka-jars.ts";
import { LocalKafka } from "../support/local-kafka.ts";
import { range } from "../support/random.ts";
import { watchService } from "../support/real-service.ts";
import { startTable } from "./table.ts";

const MIB = 1024 ** 2;
/** A whole number of traffic samples and scans falls into it, on a cluster of any size. */
const IDLE_MS = 120_000;
const [LARGE_TOPICS, PARTITIONS_EACH] = [40, 500];
const LARGE = `${(LARGE_TOPICS * PARTITIONS_EACH).toLocaleString("en")} partitions`;
const CREATED_WITHIN_MS = 600_000;
/** A sample every 3 s. */
const BUSY_WATCHING = "--uneven-for 15s";
const WATCH_MS = 20_000;

type Service = ReturnType<typeof watchService>;
const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

export async function benchService() {
  const missing = missingForKafka(CURRENT_KAFKA);
  if (missing) return console.log(`\nNo figures of the service: ${missing}.`);
  const dir = mkdtempSync(join(tmpdir(), "ballast-bench-"));
  const kafka = await LocalKafka.start(range(4, 1), { version: CURRENT_KAFKA, dir });
  const bench = new ServiceBench(kafka);
  try {
    await bench.onSmallCluster();
    await bench.onLargeCluster();
  } finally {
    await bench.stopAll();
    bench.wire.close();
    await kafka.destroy();
  }
}

class ServiceBench {
  readonly wire: WireCluster;
  private readonly started: Service[] = [];
  private readonly row = startTable("The service on real brokers", ["Measure", "Target", "Measured"]);

  constructor(private readonly kafka: LocalKafka) {
    const bootstrap = parseAddresses(kafka.bootstrap);
    this.wire = new WireCluster({ bootstrap, clientId: "bench", requestTimeoutMs: 30_000 });
  }

  /** Broker 4 is empty, so the first service has a fill to begin. */
  async onSmallCluster() {
    const { kafka, wire, row } = this;
    await createTopic(
      kafka,
      "orders",
      range(60).map((n) => range(3, n).map((step) => 1 + (step % 3))),
    );
    await fill(kafka, "orders", 60, MIB / 2);
    const slowly = "--override throttle.bytes.per.second=20000";
    const startMs = Date.now();
    let leader = this.serve(slowly);
    await eventually(async () => (await wire.listReassignments()).length > 0);
    row("From the first start until Kafka is copying", "10 s", seconds(Date.now() - startMs));

    for (const signal of ["SIGKILL", "SIGTERM"] as const) {
      const standby = this.serve(slowly);
      await standby.said("STANDING_BY");
      const endedAtMs = Date.now();
      leader.child.kill(signal);
      await standby.said("OPERATION_TAKEN_ON");
      const tookMs = Date.parse(standby.events("OPERATION_TAKEN_ON")[0].time) - endedAtMs;
      row(`Taking over a move after ${signal}`, signal === "SIGKILL" ? "30 s" : "at once", seconds(tookMs));
      leader = standby;
    }

    const faster = "--broker-defaults --alter --add-config confluent.balancer.throttle.bytes.per.second=50MB";
    await this.start("kafka-configs", faster).finished;
    await leader.said("has ended: finished");
    const standby = this.serve();
    await standby.said("STANDING_BY");
    await sleep(5000);
    const [leading, standingBy] = await Promise.all([leader, standby].map(idleCost));
    row("Idle leader, 60 partitions", "1% of a core", leading);
    row("Idle standby", "1% of a core", standingBy);
    await this.stopAll();
  }

  /** One replica each, which is what a few small brokers can hold. */
  async onLargeCluster() {
    const { kafka, wire, row } = this;
    await withAdmin(kafka, async (admin) => {
      for (const n of range(LARGE_TOPICS)) {
        const topics = [{ topic: `large-${n}`, numPartitions: PARTITIONS_EACH, replicationFactor: 1 }];
        await admin.createTopics({ topics, waitForLeaders: false });
      }
    });
    const stored = async (id: number) => (await wire.describeLogDirs(id))[0].replicas.length;
    await eventually(async () => {
      await sleep(2000);
      const counts = await Promise.all(range(4, 1).map(stored));
      return counts.reduce((total, count) => total + count) >= LARGE_TOPICS * PARTITIONS_EACH;
    }, CREATED_WITHIN_MS);

    const idle = this.serve();
    await idle.said("LEADING");
    await sleep(10_000);
    row(`Idle leader, ${LARGE}`, "1% of a core", await idleCost(idle));
    await this.stopAll();

    const service = this.serve(BUSY_WATCHING);
    await service.said("LEADING");
    const log = wire.openLog("_ballast_state");
    const { nextOffset } = await log.read(0);
    const [answersMs, cyclesMs] = [[], new Set<number>()];
    const probeUntil = async (isDone: () => boolean) => {
      for (const giveUpAtMs = Date.now() + 120_000; !isDone(); await sleep(50)) {
        if (Date.now() > giveUpAtMs) throw new Error(service.output.stdout);
        const askedAtMs = performance.now();
        const metrics = await service.metrics();
        answersMs.push(performance.now() - askedAtMs);
        cyclesMs.add(1000 * metrics.kafka_balancer_last_check_duration_seconds);
      }
    };
    const untilMs = Date.now() + WATCH_MS;
    await probeUntil(() => Date.now() > untilMs);
    const cycles = [...cyclesMs].sort((a, b) => a - b);
    row(
      `A watch cycle on ${LARGE}: median, slowest`,
      "",
      [cycles[cycles.length >> 1], cycles.at(-1)].map(seconds).join(", "),
    );

    await kafka.start(5);
    const joinedAtMs = Date.now();
    await probeUntil(() => service.output.stdout.includes("TASK_BEGUN"));
    row("From a broker's joining until its fill is planned", "", seconds(Date.now() - joinedAtMs));
    row(`Slowest of ${answersMs.length} answers of /metrics meanwhile`, "", `${Math.round(Math.max(...answersMs))} ms`);
    const renewalsMs = (await log.read(nextOffset)).records
      .map(({ value }) => JSON.parse(value))
      .flatMap(({ at, entry }) => (entry.type === "renew" ? Date.parse(at) : []));
    const gapsMs = renewalsMs.slice(1).map((atMs, index) => atMs - renewalsMs[index]);
    row("Longest gap between renewals of the lease", "8 s", seconds(Math.max(...gapsMs)));
    row("Memory", "", `${Math.round((await service.metrics()).process_resident_memory_bytes / MIB)} MiB`);
  }

  async stopAll() {
    for (const { child } of this.started) child.kill("SIGTERM");
    await Promise.all(this.started.splice(0).map(({ finished }) => finished));
  }

  private serve(args = "") {
    const service = watchService(this.start("kafka-balancer", `--listen 0 --override enable=true ${args}`));
    this.started.push(service);
    return service;
  }

  private start(name: string, args: string) {
    return startCommand(["--bootstrap-server", this.kafka.bootstrap, ...args.trim().split(" ")], { name });
  }
}

async function idleCost(service: Service) {
  const [before, startMs] = [await service.metrics(), performance.now()];
  await sleep(IDLE_MS);
  const after = await service.metrics();
  const cpuMs = 1000 * (after.process_cpu_seconds_total - before.process_cpu_seconds_total);
  const percent = (100 * cpuMs) / (performance.now() - startMs);
  return `${percent.toFixed(2)}%, in ${Math.round(after.process_resident_memory_bytes / MIB)} MiB`;
}
