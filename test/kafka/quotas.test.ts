import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import kafkajs from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { createTopic, eventually, fill, SMALL_BATCH_RECORDS } from "../support/clients.ts";
import { useConfigsLab } from "../support/configs-lab.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";

const EXAMPLE = "docs/examples/configs.yaml";
/** A broker averages over this long, and lets most of a window's bytes through at its start. */
const QUOTA_WINDOW_MS = 11_000;

describeOnKafka("quotas and declared state", CURRENT_CLUSTER, (lab) => {
  const configs = useConfigsLab(lab);

  /** A producer and a consumer that go as fast as they may, and count their bytes and errors. */
  async function startGreedyClients(clientId: string) {
    const moved = { produced: 0, consumed: 0, errors: [] };
    const logCreator =
      () =>
      ({ log }) =>
        void moved.errors.push(log.message);
    const brokers = lab.kafka.bootstrap.split(",");
    const kafka = new kafkajs.Kafka({
      clientId,
      brokers,
      connectionTimeout: 10_000,
      logLevel: kafkajs.logLevel.ERROR,
      logCreator,
    });
    const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
    const consumer = kafka.consumer({
      groupId: clientId,
      maxBytesPerPartition: 17_000,
      maxWaitTimeInMs: 200,
      retry: { retries: 20, maxRetryTime: 1000 },
    });
    await Promise.all([producer.connect(), consumer.connect()]);
    await consumer.subscribe({ topic: "backlog", fromBeginning: true });
    await consumer.run({
      autoCommit: false,
      eachMessage: async ({ message }) => {
        moved.consumed += message.value.length;
      },
    });
    await eventually(() => moved.consumed > 0);
    // Joining a group in a new cluster meets errors that have nothing to do with quotas.
    moved.errors.length = 0;
    let running = true;
    const producing = (async () => {
      for (const value = randomBytes(16_000); running && moved.produced < 12 * MIB; moved.produced += value.length)
        await producer.send({ topic: "orders", messages: [{ value }], acks: 1 });
    })().catch((error) => moved.errors.push(error.message));
    onTestFinished(async () => {
      running = false;
      await producing;
      await Promise.all([producer.disconnect(), consumer.disconnect()]);
    });
    return moved;
  }

  test("a producer and a consumer are slowed to about the quota that --effective names, and freed again", async () => {
    const quota = { produced: 100_000, consumed: 60_000 };
    await createTopic(lab.kafka, "backlog", [[3]]);
    await fill(lab.kafka, "backlog", 1, 8 * MIB, SMALL_BATCH_RECORDS);
    await configs.must("--alter --client greedy --add-config producer_byte_rate=1GB,consumer_byte_rate=60kB");
    await configs.must(
      "--alter --user-defaults --client greedy --add-config producer_byte_rate=100kB,request_percentage=150",
    );
    expect((await configs.must("--describe --effective --user ANONYMOUS --client greedy")).stdout.split("\n")).toEqual([
      "Quotas that apply to user 'ANONYMOUS' with client id 'greedy':",
      "  producer_byte_rate: 100000 (97.7 KiB/s)",
      "    set at level 4 of 8, the default user with client id 'greedy'",
      "    shared by all connections of user 'ANONYMOUS' with client id 'greedy'",
      "    holds per broker: up to 488 KiB/s if spread evenly over 5 brokers",
      "    overrides 1000000000 (954 MiB/s) at level 7 of 8, client id 'greedy'",
      "  consumer_byte_rate: 60000 (58.6 KiB/s)",
      "    set at level 7 of 8, client id 'greedy'",
      "    shared by all connections with client id 'greedy', whatever their user",
      "    holds per broker: up to 293 KiB/s if spread evenly over 5 brokers",
      "  request_percentage: 150",
      "    set at level 4 of 8, the default user with client id 'greedy'",
      "    shared by all connections of user 'ANONYMOUS' with client id 'greedy'",
      "    holds per broker",
      "    is 50% of a broker's ceiling of 300%: (2 num.io.threads + 1 num.network.threads) × 100%",
      "  controller_mutation_rate: no limit",
      "",
    ]);

    const moved = await startGreedyClients("greedy");
    const sample = () => ({ ...moved, atMs: performance.now() });
    // From the middle of one window to the middle of the next, so as to hold exactly one of those bursts.
    await sleep(QUOTA_WINDOW_MS / 2);
    const start = sample();
    await sleep(QUOTA_WINDOW_MS);
    const end = sample();
    for (const side of ["produced", "consumed"]) {
      const ratio = (1000 * (end[side] - start[side])) / (end.atMs - start.atMs) / quota[side];
      expect(ratio, side).toBeGreaterThan(0.7);
      expect(ratio, side).toBeLessThan(1.4);
    }

    await configs.must(`--apply ${scratchFile("none.yaml", "quotas: []")} --prune`);
    // Under the quotas, this much would take over a minute.
    await eventually(() => Object.keys(quota).every((side) => moved[side] - end[side] > 90 * quota[side]), 40_000);
    expect(moved.errors).toEqual([]);
  });

  test("--apply brings the cluster to the example's state, and --check tells whether it is there", async () => {
    await configs.must("--alter --topic orders --add-config max.message.bytes=2000000,flush.ms=5");
    await configs.must("--alter --user etl --add-config producer_byte_rate=1024,controller_mutation_rate=3");
    await configs.must("--alter --client old --add-config consumer_byte_rate=2048");
    const before = await configs.changed();
    const checked = await configs.run(`--apply ${EXAMPLE} --check`);
    expect(checked.code).toBe(2);
    expect(readFileSync("docs/configs.md", "utf8")).toContain(checked.stdout);
    await configs.must(`--apply ${EXAMPLE} --prune --dry-run`);
    expect(await configs.changed()).toEqual(before);

    await configs.must(`--apply ${EXAMPLE}`);
    const declared = {
      "the default user producer_byte_rate": "5242880",
      "the default user consumer_byte_rate": "10485760",
      "user 'etl' producer_byte_rate": "52428800",
      "user 'etl' request_percentage": "150",
      "user 'etl' with client id 'backfill' producer_byte_rate": "10000000",
      "the default IP connection_creation_rate": "100",
      "topic orders cleanup.policy": "compact,delete",
      "topic orders retention.ms": "1209600000",
      "topic orders flush.ms": "5",
      "the default broker unclean.leader.election.enable": "false",
    };
    const unnamed = { "user 'etl' controller_mutation_rate": "3", "client id 'old' consumer_byte_rate": "2048" };
    expect(await configs.changed()).toEqual({ ...declared, ...unnamed });
    expect(await configs.json(`--apply ${EXAMPLE} --check`)).toMatchObject({
      code: 0,
      result: "unchanged",
      changes: [],
      unnamed_quotas: [{ entity: { client: "old" } }, { entity: { user: "etl" }, key: "controller_mutation_rate" }],
    });
    expect((await configs.run(`--apply ${EXAMPLE} --check --prune`)).code).toBe(2);
    await configs.must(`--apply ${EXAMPLE} --prune`);
    expect(await configs.changed()).toEqual(declared);
  });

  test("--apply changes nothing if Kafka would refuse a part, and says what it cannot compare", async () => {
    const quota = "quotas: [{client: a, producer_byte_rate: 1MB}]\n";
    for (const [rest, words] of [
      ["topics: {orders: {retention.ms: soon}}", "Invalid value soon"],
      ["topics: {absent: {retention.ms: 1}}", "topics that do not exist"],
      ["brokers: {9: {log.cleaner.backoff.ms: 1}}", "Broker 9 is down"],
    ])
      expect(await configs.run(`--apply ${scratchFile("bad.yaml", quota + rest)}`)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(words),
      });
    expect(await configs.changed()).toEqual({});

    const deletions = scratchFile(
      "deletions.yaml",
      "topics: {orders: {retension.ms: null, segment.ms: null}}\nbrokers: {<default>: {log.rol.ms: null, log.roll.ms: null}}",
    );
    expect(await configs.json(`--apply ${deletions} --check`)).toMatchObject({
      code: 0,
      warnings: [{ next: "Did you mean retention.ms?" }, { next: "Did you mean log.roll.ms?" }],
    });

    const file = scratchFile("hidden.yaml", "brokers: {2: {listener.name.x.ssl.key.password: secret}}");
    expect((await configs.run(`--apply ${file} --check`)).code).toBe(2);
    await configs.must(`--apply ${file}`);
    const { stdout } = await configs.must(`--apply ${file} --check`);
    expect(stdout).toContain("? listener.name.x.ssl.key.password: [hidden] -> [hidden]; Kafka hides the value");
    expect(stdout).toContain("1 hidden value could not be compared");
  });

  test("--apply leaves alone what a running move needs, and only that", async () => {
    await createTopic(lab.kafka, "moving", [[5]]);
    await fill(lab.kafka, "moving", 1, 8 * MIB);
    await configs.must("--alter --topic orders --add-config leader.replication.throttled.replicas=0:1");
    const removal = lab.start("--broker-id 5 --delete --no-shutdown --throttle 100kB");
    await eventually(async () => (await lab.wire.listReassignments()).some(({ topic }) => topic === "moving"));
    // The move goes on by itself, and nobody is left to repair a throttle that we might spoil.
    removal.child.kill("SIGKILL");
    await removal.finished;
    const lists = "{leader.replication.throttled.replicas: null, flush.ms: 5}";
    const file = scratchFile(
      "reset.yaml",
      `topics: {moving: ${lists}, orders: ${lists}}\nbrokers: {5: {leader.replication.throttled.rate: 1GB, cordoned.log.dirs: null}}`,
    );
    const names = (changes) => changes.map(({ entity, key }) => `${Object.values(entity)} ${key}`);
    const applied = await configs.json(`--apply ${file}`);
    expect(names(applied.changes)).toEqual([
      "moving flush.ms",
      "orders leader.replication.throttled.replicas",
      "orders flush.ms",
    ]);
    expect(names(applied.left_alone)).toEqual([
      "moving leader.replication.throttled.replicas",
      "5 leader.replication.throttled.rate",
      "5 cordoned.log.dirs",
    ]);
    expect(await lab.configs()).toMatchObject({
      "broker 5 leader.replication.throttled.rate": "100000",
      "broker 5 cordoned.log.dirs": "*",
    });
    expect((await configs.run(`--apply ${file} --check`)).code).toBe(0);
  });
});
