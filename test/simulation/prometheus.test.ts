import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { SUBCOMMANDS } from "../../src/cli/ballast.ts";
import { readClusterOn } from "../../src/library/online.ts";
import { OperatorError } from "../../src/model/errors.ts";
import { PrometheusClient } from "../../src/session/prometheus.ts";
import { fakeConfigAdmin } from "../support/fake-config-admin.ts";
import { hasPrometheus, type LocalPrometheus, startPrometheus } from "../support/prometheus.ts";
import { eventsOf } from "../support/real-service.ts";
import { scratchFile } from "../support/scratch.ts";
import { MINUTE, UNEVEN } from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";

/** The commands on a simulated cluster, and a real Prometheus that is given an hour of many exporters' samples. */

const BROKERS = [1, 2, 3];
const NOW_SEC = Math.floor(Date.now() / 1000);
const STRIMZI = "kafka_server_brokertopicmetrics_bytes*_total";

type Rate = (minutesAgo: number) => number;
const history: string[] = [];

/** A sample every 30 s, and into the future, so that the last one is fresh whenever a test asks. */
function series(name: string, labels: object, rate: Rate, { isGauge = false, from = 70, until = -20 } = {}) {
  const text = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
  for (let ago = from, count = 0; ago >= until; count += 30 * rate(ago), ago -= 0.5)
    history.push(`${name}{${text}} ${isGauge ? rate(ago) : count} ${NOW_SEC - 60 * ago}`);
}

const between = (ago: number, from: number, until: number) => ago <= from && ago > until;
/** `orders` was half as busy again for ten minutes. `batch` is quiet, but for a burst on broker 2. */
const TOPICS: Record<string, (id: number) => Rate> = {
  orders: (id) => (ago) => (id === 1 ? 4e5 : 2e5) * (between(ago, 30, 20) ? 1.5 : 1),
  batch: (id) => (ago) => (id === 2 && between(ago, 50, 40) ? 5e6 : 0),
};

/** Each `lab` is one way to monitor the cluster. Twice as much is read as is written. */
function exporters(lab: string, { name = STRIMZI, brokers = BROKERS, topics = TOPICS, ...options } = {}) {
  const { labelsOf = (id) => ({ instance: `kafka-${id}.example:${9000 + lab.length}` }), nameLabel, timesOf } = options;
  for (const [word, factor] of Object.entries({ In: 1, Out: 2 })) {
    for (const id of brokers) {
      const add = (topic: object, rate: Rate) =>
        series(
          name.replace("*", word.toLowerCase()).replace("^", word),
          { lab, ...labelsOf(id), ...topic, ...(nameLabel && { name: `Bytes${word}PerSec` }) },
          (ago) => factor * rate(ago),
          { isGauge: name.endsWith("Rate"), ...timesOf?.(id) },
        );
      add({}, (ago) => Object.values(TOPICS).reduce((sum, rateOn) => sum + rateOn(id)(ago), 0));
      for (const [topic, rateOn] of Object.entries(topics)) add({ topic }, rateOn(id));
    }
  }
}

const cpuOf = (id: number) => (ago) => (id === 1 && between(ago, 30, 20) ? 6 : 2);
const inPod = (namespace: string) => (id) => ({
  namespace,
  pod: `main-kafka-${id}`,
  instance: `${namespace}-${id}:9404`,
});
const numbered = (name: string) => (id) => ({ broker_id: id, instance: `${name}-${id}:11001` });

exporters("agent", { labelsOf: (id) => ({ instance: `kafka-${id}.example:7071` }) });
exporters("strimzi", { labelsOf: inPod("prod") });
exporters("msk", { name: "kafka_server_BrokerTopicMetrics_OneMinuteRate", nameLabel: true, labelsOf: numbered("msk") });
const NAMES = {
  mixed: { name: "kafka_server_BrokerTopicMetrics_Bytes^_total" },
  reporter: { name: "kafka_server_brokertopicmetrics_bytes*persec_total" },
  generic: { name: "kafka_server_brokertopicmetrics_count", nameLabel: true },
  bitnami: { name: "kafka_server_brokertopicmetrics_bytes*persec_count" },
  confluent: { name: "kafka_server_brokertopicmetrics_bytes*persec" },
};
for (const [lab, options] of Object.entries(NAMES)) exporters(lab, options);
for (const id of BROKERS) {
  const agent = { instance: `kafka-${id}.example:7071` };
  series("process_cpu_seconds_total", agent, cpuOf(id));
  series("java_lang_operatingsystem_availableprocessors", agent, () => 8, { isGauge: true });
  const container = { container: "kafka", namespace: "prod", pod: `main-kafka-${id}`, instance: "kubelet:10250" };
  series("container_cpu_usage_seconds_total", container, cpuOf(id));
  series("container_spec_cpu_quota", container, () => 8e5, { isGauge: true });
  series("container_spec_cpu_period", container, () => 1e5, { isGauge: true });
  for (let cpu = 0; cpu < 8; cpu++) {
    const node = { instance: `msk-${id}:11002`, cpu };
    series("node_cpu_seconds_total", { ...node, mode: "user" }, (ago) => cpuOf(id)(ago) / 8);
    series("node_cpu_seconds_total", { ...node, mode: "idle" }, (ago) => 1 - cpuOf(id)(ago) / 8);
  }
  // These are the CPU of node_exporter itself, and of only some brokers.
  series("process_cpu_seconds_total", { instance: `msk-${id}:11002` }, () => 0.01);
  if (id < 3) series("process_cpu_seconds_total", { instance: `some-${id}:11001` }, cpuOf(id));
  series("own_cpu", { lab: "own", server: `k${id}` }, cpuOf(id), { isGauge: true });
  for (const [clientId, user, rate] of [
    ["loader", "etl", 3e4],
    ["web", "etl", 2e4],
    ["web", "shop", 4e4],
  ])
    series(
      "kafka_server_quota_byte_rate",
      { lab: "agent", ...agent, resource: "Produce", clientId, user },
      () => id * rate,
      { isGauge: true },
    );
}
exporters("some-cpu", { labelsOf: numbered("some") });
exporters("own", { name: "own_bytes_*", labelsOf: (id) => ({ server: `k${id}` }) });
exporters("dots", { topics: { ...TOPICS, app_logs: () => () => 1e4 } });
exporters("partial", { brokers: [1, 2] });
exporters("stale", { timesOf: (id) => id === 2 && { until: 15 } });
exporters("long", { timesOf: () => ({ from: 400 }) });
exporters("long-stale", { timesOf: (id) => ({ from: 400, until: id === 2 ? 10 : -20 }) });
exporters("young", { timesOf: () => ({ from: 2 }) });
exporters("totals", { topics: {} });
exporters("one-topic", { topics: { batch: TOPICS.batch } });
exporters("other-topics", { topics: { payments: TOPICS.orders } });
exporters("other-hosts", { labelsOf: (id) => ({ instance: `test-${id}.example:7071` }) });
exporters("other-id", { labelsOf: (id) => ({ broker: id, kafka_cluster_id: "q1Sh-9_ISia_zwGINzRvyQ" }) });
exporters("other-rates", { topics: { orders: () => () => 1e8 } });
for (const namespace of ["blue", "green"]) exporters("two-clusters", { labelsOf: inPod(namespace) });
for (const job of ["a", "b"]) exporters("two-jobs", { labelsOf: (id) => ({ job, broker: id }) });
exporters("new-pods", { labelsOf: inPod("k8s"), timesOf: () => ({ until: 10 }) });
exporters("new-pods", {
  labelsOf: (id) => ({ ...inPod("k8s")(id), instance: `new-${id}:9404` }),
  timesOf: () => ({ from: 10 }),
});
// A twin has the same topics and broker ids, and is known under a name that is tried earlier or later.
const TWIN = { labelsOf: numbered("twin"), topics: { orders: () => () => 7e5 } };
exporters("twin-first", TWIN);
exporters("twin-first", NAMES.confluent);
exporters("twin-later", { timesOf: () => ({ until: 15 }) });
exporters("twin-later", { ...TWIN, ...NAMES.confluent });
exporters("twin-fuller", { brokers: [1, 2] });
exporters("twin-fuller", TWIN);
exporters("twin-by-id", TWIN);
exporters("twin-by-id", { labelsOf: numbered("main"), ...NAMES.confluent });
for (const options of [{}, NAMES.confluent]) exporters("two-exporters", { labelsOf: numbered("main"), ...options });
// Broker 3 led what broker 1 leads now.
exporters("moved", { topics: { orders: (id) => (ago) => (id === (ago > 10 ? 3 : 1) ? 4e5 : 2e5) } });

function cluster() {
  const world = new World({ brokers: 3, lagMs: 0 });
  const led = (id: number) => [id, 1 + (id % 3), 1 + ((id + 1) % 3)];
  for (const [partition, id] of [1, 1, 2, 2, 3, 3].entries())
    world.kafka.addPartition({ topic: "orders", partition }, led(id), MIB, partition === 0 ? 3e5 : 1e5);
  return world.topic("batch", BROKERS.map(led), MIB);
}

describe.runIf(hasPrometheus())("with a real Prometheus", () => {
  let prometheus: LocalPrometheus;
  beforeAll(async () => {
    prometheus = await startPrometheus({ history });
  }, 60_000);
  afterAll(() => prometheus?.stop());

  /** The virtual clock stands still for each request. */
  const connectingIn =
    (world: World, isDown = () => false) =>
    (endpoint) => {
      const client = new PrometheusClient(endpoint);
      const query = (expression, ...rest) =>
        client.query(isDown() ? "(" : expression, ...rest).finally(world.clock.hold());
      return { origin: client.origin, query };
    };

  async function start(
    world: World,
    line: string,
    lab: string,
    { file = "", isDown = undefined, url = prometheus.url } = {},
  ) {
    const [name, ...words] = line.split(" ");
    const definition = await SUBCOMMANDS.get(name)();
    const config = scratchFile("prometheus.yaml", `selector: lab="${lab}"\n${file}`);
    const run = (_name, args, context) =>
      definition.run(name, args, {
        ...context,
        connectConfigs: async () => fakeConfigAdmin({}, []),
        connectPrometheus: connectingIn(world, isDown),
      });
    const args = [...words, "--prometheus", url, "--prometheus-config", config].join(" ");
    return world.start(args, { command: { run }, holdsClock: true });
  }

  async function json(line: string, lab: string, { world = cluster(), file = "" } = {}) {
    const { code, stdout } = await (await start(world, `${line} --format json`, lab, { file })).finished;
    const document = JSON.parse(stdout);
    return { code, ...document, codes: [...(document.errors ?? []), ...document.warnings].map(({ code }) => code) };
  }

  async function exported(lab: string, { world = cluster(), file = "" } = {}) {
    const { stdout, stderr } = await (await start(world, "rebalance-cluster --export-snapshot -", lab, { file }))
      .finished;
    if (!stdout) throw new Error(stderr);
    const { partitions, ...rest } = JSON.parse(stdout);
    const kilobytes = (key: string) => (topic: string) =>
      partitions.filter((one) => one.topic === topic).map((one) => 10 * Math.round(one[key] / 1e4));
    return { ...rest, stderr, in: kilobytes("bytes_in_per_sec"), out: kilobytes("bytes_out_per_sec") };
  }

  const ORDERS_AT_PEAK = [450, 150, 150, 150, 150, 150];
  const cpuIn = ({ brokers }) => brokers.map((one) => [Number(one.cpu_used_cores?.toFixed(2)), one.cpu_cores]);

  test.each(["agent", "strimzi", "msk", ...Object.keys(NAMES), "two-jobs", "new-pods", "twin-first", "two-exporters"])(
    "%s: each topic's peak is shared among its partitions",
    async (lab) => {
      const snapshot = await exported(lab);
      expect(snapshot.in("orders")).toEqual(ORDERS_AT_PEAK);
      expect(snapshot.out("orders")).toEqual(ORDERS_AT_PEAK.map((rate) => 2 * rate));
      expect(snapshot.in("batch")).toEqual([0, 5000, 0]);
      expect(snapshot.peak_of_seconds).toBe(3600);
    },
  );

  test("--capacity and --lose judge that CPU, also of added brokers, and print no secret of the URL", async () => {
    // Ten cores are busy at the peak, over four of them for orders-0, and each broker has eight.
    const asked = "advisor --capacity --survive none --disk-size 1TB --growth 70% --max-cpu 95";
    const { capacity } = await json(asked, "strimzi");
    expect(capacity).toMatchObject({ set_by: "cpu", commands: [expect.any(String), expect.any(String)] });
    expect(capacity.commands[1]).toContain(`--prometheus ${prometheus.url} --prometheus-config`);
    const url = prometheus.url.replace("//", "//me:secret@");
    const { stdout } = await (await start(cluster(), asked, "strimzi", { url })).finished;
    expect([stdout.includes("--prometheus URL"), stdout.includes("secret")]).toEqual([true, false]);

    const { findings } = await json("advisor --lose 3 --add-brokers 4=zone-c", "strimzi");
    expect(findings).toMatchObject([{ id: "WOULD_OVERLOAD", evidence: [expect.stringContaining("broker 1, cpu")] }]);
  });

  test.each(["agent", "strimzi", "msk"])("%s: each broker's peak CPU and its cores", async (lab) => {
    const snapshot = await exported(lab);
    expect(cpuIn(snapshot)).toEqual([
      [6, 8],
      [2, 8],
      [2, 8],
    ]);
    expect(snapshot.stderr).not.toContain("Warning");
  });

  test("a file gives other queries, and the label of the broker's id", async () => {
    const file = `broker_label: server
queries:
  bytes_in: rate(own_bytes_in{$selector}[$interval])
  bytes_out: sum by (server, topic) (rate(own_bytes_out{$selector}[2m]))
  cpu_used_cores: own_cpu`;
    const snapshot = await exported("own", { file });
    expect([snapshot.in("orders"), snapshot.out("batch")]).toEqual([ORDERS_AT_PEAK, [0, 10_000, 0]]);
    expect(cpuIn(snapshot).map(([used]) => used)).toEqual([6, 2, 2]);
  });

  test("a shorter window has its own peak, and so has one that Prometheus only partly covers", async () => {
    const inWindow = await json("top --by bytes-in --prometheus-window 15m", "agent");
    const young = await json("top --by bytes-in", "young");
    expect([inWindow.codes, young.codes]).toEqual([[], ["METRICS_SHORT"]]);
    for (const { total } of [inWindow, young]) expect(total / 8e5).toBeCloseTo(1, 1);
  });

  test("a long window does not hide an exporter that has just died", async () => {
    const line = "top --by bytes-in --prometheus-window 6h";
    expect((await json(line, "long")).codes).toEqual([]);
    expect((await json(line, "long-stale")).errors).toMatchObject([
      { code: "METRICS_STALE", details: ["broker 2: none for over 3m"] },
    ]);
  });

  test("a topic's dots may be underscores in its metrics", async () => {
    expect((await exported("dots", { world: cluster().topic("app.logs", [[1], [2], [3]]) })).in("app.logs")).toEqual([
      10, 10, 10,
    ]);
  });

  test("traffic that has changed its broker is counted once, where it is now", async () => {
    expect((await exported("moved")).in("orders")).toEqual([300, 100, 100, 100, 100, 100]);
  });

  test("a few records in one partition do not draw a whole burst to it", async () => {
    const world = cluster();
    world.kafka.addPartition({ topic: "batch", partition: 3 }, [2, 3, 1], MIB, 100);
    expect((await exported("agent", { world })).in("batch")).toEqual([0, 2500, 0, 2500]);
  });

  test("after an operation, a burst is no longer tied to its broker, and CPU waits for new samples", async () => {
    const world = cluster();
    expect((await world.rebalancer("--demote 3").finished).code).toBe(0);
    const soon = await exported("agent", { world });
    expect(soon.in("batch")).toEqual([1670, 1670, 1670]);
    expect(soon.stderr).toContain("CPU counts again 3m after the last operation");
    expect(soon.brokers[0].cpu_used_cores).toBeUndefined();
    await world.clock.sleep(5 * MINUTE);
    // The cluster's peak of 10 cores stays, spread as the load is now.
    expect(cpuIn(await exported("agent", { world })).map(([used]) => used)).toEqual([3.33, 3.33, 3.33]);
  });

  test.each([
    ["nothing", "METRICS_MISSING", 'no bytes in of any broker with lab="nothing"'],
    ["totals", "METRICS_MISSING", "none with the label topic"],
    ["partial", "METRICS_PARTIAL", "but not of broker 3"],
    ["stale", "METRICS_STALE", "no recent bytes in of broker 2"],
    ["other-topics", "METRICS_FOREIGN", "payments on broker 1"],
    ["other-hosts", "METRICS_FOREIGN", "instance: test-1.example:7071"],
    ["other-id", "METRICS_FOREIGN", "q1Sh-9_ISia_zwGINzRvyQ"],
    ["two-clusters", "METRICS_AMBIGUOUS", "namespace: blue and green"],
    ["twin-later", "METRICS_STALE", "no recent bytes in of brokers 1, 2 and 3"],
    ["twin-fuller", "METRICS_PARTIAL", "but not of broker 3"],
    ["twin-by-id", "METRICS_AMBIGUOUS", "main-1, main-2 and main-3"],
  ])("%s: a rebalance is refused, and nothing changes", async (lab, code, words) => {
    const world = cluster();
    const before = world.layout();
    const result = await json("rebalance-cluster --rebalance", lab, { world });
    expect([result.code, result.codes]).toEqual([1, [code]]);
    expect(JSON.stringify(result.errors)).toContain(JSON.stringify(words).slice(1, -1));
    expect(world.layout()).toEqual(before);
  });

  test("a broker that is down needs no fresh metrics, and its traffic is not lost", async () => {
    const world = cluster();
    world.kafka.stopBroker(2);
    await world.clock.sleep(MINUTE);
    expect((await json("top --by bytes-in --topics orders", "stale", { world })).total / 1.2e6).toBeCloseTo(1, 2);
  });

  test("CPU of only some brokers is named, and no goal", async () => {
    const { goals, warnings } = await json("rebalance-cluster --report", "some-cpu");
    expect(goals.map(({ goal }) => goal)).not.toContain("cpu");
    expect(warnings[0]).toMatchObject({
      code: "METRICS_PARTIAL",
      message: expect.stringMatching(/cpu.*not of broker 3/),
    });
  });

  test("an incomplete answer about CPU only leaves that goal out", async () => {
    const { query } = PrometheusClient.prototype;
    const partial = new OperatorError({ code: "METRICS_PARTIAL", message: "Only a part." });
    const spy = vi.spyOn(PrometheusClient.prototype, "query").mockImplementation(function (expression, ...rest) {
      return expression.includes("cpu") ? Promise.reject(partial) : query.call(this, expression, ...rest);
    });
    const { code, warnings } = await json("rebalance-cluster --report", "agent").finally(() => spy.mockRestore());
    expect([code, warnings[0].message]).toEqual([0, "The goal cpu is left out. Only a part."]);
  });

  test("a topic that has writes and no metrics is named, and not taken for idle", async () => {
    const snapshot = await exported("one-topic");
    expect(snapshot.in("orders")).toEqual([300, 100, 100, 100, 100, 100]);
    expect(snapshot.stderr).toMatch(/taken from the offsets:\s+orders/);
  });

  test("rates that the offsets contradict are named", async () => {
    expect((await json("top --by bytes-in", "other-rates")).codes).toEqual(["METRICS_DISAGREE"]);
  });

  test("a report, a removal, the advisor and the library all take it", async () => {
    const { goals } = await json("rebalance-cluster --report", "agent");
    expect(goals.find(({ goal }) => goal === "cpu").brokers.map(({ before }) => Math.round(before))).toEqual([6, 2, 2]);
    const world = cluster();
    world.kafka.startBroker(4, "zone-a");
    expect(await json("remove-brokers --broker-id 1 --delete --dry-run", "agent", { world })).toMatchObject({
      code: 0,
      codes: [],
    });
    expect((await json("advisor --size-topic --topic batch", "agent")).sizing.write_bytes_per_sec).toBe(5e6);
    for (const sample of ["", " --sample 20s"]) {
      const { findings } = await json(`advisor --cluster --partition-rate 1MB${sample}`, "agent");
      expect(JSON.stringify(findings)).toContain("batch-1 at 5 MB/s");
    }

    const machine = { clock: world.clock, connect: async () => new SimulatedCluster(world.kafka) };
    const config = scratchFile("prometheus.yaml", 'selector: lab="agent"');
    const { brokers } = await readClusterOn(
      { ...machine, connectPrometheus: connectingIn(world) },
      { bootstrapServer: "simulated:9092" },
      { prometheus: { url: prometheus.url, windowMs: 15 * MINUTE, config } },
    );
    expect(brokers[0].cpuUsedCores).toBeCloseTo(2, 2);
  });

  test("top ranks clients and users, or says how to make brokers report them", async () => {
    expect((await json("top --clients", "agent")).clients).toMatchObject([
      { client_id: "web", bytes_in_per_sec: 36e4 },
      { client_id: "loader", bytes_in_per_sec: 18e4 },
    ]);
    expect((await json("top --users --broker 2", "agent")).users).toMatchObject([
      { user: "etl", bytes_in_per_sec: 1e5 },
      { user: "shop", bytes_in_per_sec: 8e4 },
    ]);
    const { code, errors } = await json("top --users --by bytes-out", "agent");
    expect([code, errors[0].next]).toEqual([1, expect.stringContaining("--user-defaults")]);
  });

  test("the service plans on it, and without it on no traffic at all", async () => {
    const world = cluster();
    let isDown = false;
    const service = await start(world, `balancer ${UNEVEN} --dry-run --goals cpu`, "agent", {
      isDown: () => isDown,
    });
    const said = (code: string) => eventsOf(service.output.stdout).filter(({ event }) => event === code);
    const faults = () => said("LOAD_UNREADABLE").map(({ message }) => message);
    await world.until(() => said("UNEVEN_LOAD").length > 0);
    expect(said("UNEVEN_LOAD")[0].details[0]).toMatch(/^cpu on broker 1 is 6.00 cores/);
    isDown = true;
    await world.clock.sleep(6 * MINUTE);
    expect(faults()).toEqual([expect.stringMatching(/^The last load that was read serves/)]);
    await world.clock.sleep(11 * MINUTE);
    expect(faults()[1]).toMatch(/^Traffic and CPU are not balanced/);
    const seen = said("UNEVEN_LOAD").length;
    await world.clock.sleep(15 * MINUTE);
    expect(said("UNEVEN_LOAD").length).toBe(seen);
    isDown = false;
    await world.until(() => said("UNEVEN_LOAD").length > seen);
    service.interrupt(143);
    expect((await service.finished).code).toBe(0);
  });
});
