import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { type ApacheTool, runApache } from "../support/apache-tools.ts";
import { clientsOf, createTopic, eventually, fill, startGroup, startTraffic } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { kafkaClassPath } from "../support/kafka-jars.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";
import { wordsOf } from "../support/shell.ts";

const AWKWARD_GROUP = "it's $(billing) & co";
const POISON_OFFSET = "3";

describeOnKafka("the advisor", CURRENT_CLUSTER, (lab) => {
  async function audit(flags = "") {
    const { code, stdout, stderr } = await lab.run(`kafka-advisor --cluster --check --format json${flags}`);
    expect([0, 2], stderr).toContain(code);
    const { findings } = JSON.parse(stdout);
    const serious = findings.filter(({ severity }) => severity !== "info").map(({ id }) => id);
    return { code, serious, ...Object.fromEntries(findings.map((finding) => [finding.id, finding])) };
  }

  /** As a shell would read it, and with Apache's own tool unless it is ours to run. */
  async function runPrinted(line: string, by: "apache" | "us") {
    const [name, ...args] = wordsOf(line);
    const { code, stdout, stderr } = await (by === "us"
      ? runCommand(args, { name })
      : runApache(lab.kafka.version, name.replace("kafka-", "") as ApacheTool, args));
    expect(code, `${line}\n${stdout}${stderr}`).toBe(0);
  }

  /** Fails for ever on one record of partition 1, and goes on with the other partitions. */
  async function startFragileConsumer() {
    const consumer = clientsOf(lab.kafka).consumer({ groupId: AWKWARD_GROUP, maxWaitTimeInMs: 200 });
    const processed: string[] = [];
    let isBlocked = false;
    await consumer.connect();
    onTestFinished(() => consumer.disconnect());
    await consumer.subscribe({ topic: "orders", fromBeginning: true });
    await consumer.run({
      autoCommit: false,
      async eachBatch({ batch: { topic, partition, messages }, pause }) {
        const poisonAt = partition === 1 ? messages.findIndex(({ offset }) => offset === POISON_OFFSET) : -1;
        const done = poisonAt < 0 ? messages : messages.slice(0, poisonAt);
        if (partition === 1) processed.push(...done.map(({ offset }) => offset));
        if (poisonAt >= 0) pause();
        if (done.length > 0)
          await consumer.commitOffsets([{ topic, partition, offset: String(Number(done.at(-1).offset) + 1) }]);
        isBlocked ||= poisonAt >= 0;
      },
    });
    return { processed, isBlocked: () => isBlocked, stop: () => consumer.disconnect() };
  }

  /** Java's own consumer, on the newer group protocol. */
  async function startConsumerThatNeverCommits() {
    const java = spawn("java", [
      ...["-XX:TieredStopAtLevel=1", "-cp", kafkaClassPath(lab.kafka.version)],
      ...["org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", lab.kafka.bootstrap],
      ...["--topic", "orders", "--group", "forgetful"],
      ...["--consumer-property", "group.protocol=consumer", "--consumer-property", "enable.auto.commit=false"],
    ]);
    onTestFinished(() => void java.kill("SIGKILL"));
    let output = "";
    java.stdout.on("data", (text) => (output += text));
    java.stderr.resume();
    await eventually(() => output.includes("traffic"));
  }

  /** A member that joins and leaves without end. */
  function startFlapping() {
    let running = true;
    const flapping = (async () => {
      while (running) {
        const consumer = clientsOf(lab.kafka).consumer({ groupId: "restless", maxWaitTimeInMs: 300 });
        await consumer.connect();
        await consumer.subscribe({ topic: "quiet" });
        await consumer.run({ eachBatch: async () => {} });
        await consumer.disconnect();
      }
    })();
    onTestFinished(() => {
      running = false;
      return flapping;
    });
  }

  test("tells ailing groups from sound ones, and the printed command frees a stuck consumer", async () => {
    await Promise.all([createTopic(lab.kafka, "orders", 3), createTopic(lab.kafka, "quiet", 1)]);
    const stopTraffic = await startTraffic(lab.kafka, "orders", 3);
    onTestFinished(async () => void (await stopTraffic()));
    const [stuck, stopSound] = await Promise.all([
      startFragileConsumer(),
      startGroup(lab.kafka, "orders", "sound"),
      startConsumerThatNeverCommits(),
    ]);
    onTestFinished(stopSound);
    startFlapping();
    await eventually(stuck.isBlocked);

    // On a busy machine, one sample may not hold enough rebalances or commits.
    const sampleAll = async () => {
      const found = await audit(" --sample 10s");
      expect(found.serious).toEqual(["CONSUMER_STUCK", "GROUP_NOT_COMMITTING", "GROUP_REBALANCING"]);
      return found;
    };
    const [found, sized] = await Promise.all([
      eventually(sampleAll),
      lab.run("kafka-advisor --size-topic --topic orders --consumer-rate 10 --sample 5s --format json"),
    ]);
    expect(found).toMatchObject({
      code: 2,
      CONSUMER_STUCK: { evidence: [expect.stringContaining(`${AWKWARD_GROUP} on orders-1: offset 3 `)] },
      GROUP_NOT_COMMITTING: { evidence: [expect.stringContaining("group forgetful")] },
      GROUP_REBALANCING: { evidence: [expect.stringContaining("group restless")] },
    });

    await stuck.stop();
    await runPrinted(found.CONSUMER_STUCK.commands[0], "apache");
    const freed = await startFragileConsumer();
    await eventually(() => freed.processed.length > 10);
    expect([stuck.processed, freed.processed.slice(0, 2)]).toEqual([
      ["0", "1", "2"],
      ["4", "5"],
    ]);

    const { sizing, findings } = JSON.parse(sized.stdout);
    expect(sizing).toMatchObject({ set_by: "consumers", topic: { name: "orders", partitions: 3 } });
    expect(findings[0].commands).toEqual([expect.stringContaining(`--topic orders --partitions ${sizing.partitions}`)]);
  });

  test("a fresh cluster passes, and each printed fix removes its finding", async () => {
    const follower = "follower.replication.throttled";
    await createTopic(lab.kafka, "orders", [[1, 2]], { "min.insync.replicas": 1 });
    await fill(lab.kafka, "orders", 1, 4 * MIB);
    const fresh = await audit();
    expect(fresh).toMatchObject({
      code: 0,
      serious: [],
      NO_AUTHORIZER: {},
      NO_DEFAULT_QUOTA: {},
      AUTO_TOPIC_CREATION: {},
    });
    const { NO_AUTHORIZER, AUTO_TOPIC_CREATION } = fresh;

    await lab.setConfig("topic", "orders", "min.insync.replicas", "2");
    await lab.setConfig("broker", 5, `${follower}.rate`, "1000");
    const faulty = await eventually(async () => {
      const found = await audit();
      expect(found.serious).toEqual(["FACTOR_AT_MIN_ISR", "THROTTLE_ORPHANED"]);
      return found;
    });
    const [quota] = faulty.NO_DEFAULT_QUOTA.commands;
    onTestFinished(() => runPrinted(quota.replace("--add-", "--delete-").replace(/=\d+/g, ""), "us"));
    const plan = scratchFile("plan.json");
    for (const id of ["THROTTLE_ORPHANED", "FACTOR_AT_MIN_ISR", "NO_DEFAULT_QUOTA"])
      for (const line of faulty[id].commands) await runPrinted(line.replace("factor-3.json", plan), "us");
    await eventually(async () =>
      expect(await audit()).toEqual({ code: 0, serious: [], NO_AUTHORIZER, AUTO_TOPIC_CREATION }),
    );

    // A throttled move is no fault.
    const [{ replicas }] = (await lab.wire.describeTopics(["orders"])).partitions;
    // Brokers 1 and 4 share a rack.
    await lab.setConfig("topic", "orders", `${follower}.replicas`, "0:4");
    await lab.setConfig("broker", 4, `${follower}.rate`, "1000");
    await lab.wire.reassign([{ topic: "orders", partition: 0, replicas: replicas.map((id) => (id === 1 ? 4 : id)) }]);
    await lab.untilMoving();
    expect((await audit()).serious).toEqual([]);
  });
});
