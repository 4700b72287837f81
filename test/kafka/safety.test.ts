import { expect, onTestFinished, test } from "vitest";
import { ownValue, topicResource } from "../../src/model/config/keys.ts";
import {
  clientsOf,
  createTopic,
  eventually,
  fill,
  produce,
  readKeys,
  startPacedWrites,
  startTraffic,
  withAdmin,
} from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { range } from "../support/random.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";

const STATE = "_ballast_state";
const REASSIGN = "kafka-reassign-partitions";
const DRAIN_4 = "--broker-id 4 --delete --no-shutdown";

describeOnKafka("a bad day", CURRENT_CLUSTER, (lab) => {
  const deleteTopic = (topic: string) => withAdmin(lab.kafka, (admin) => admin.deleteTopics({ topics: [topic] }));
  const untilCopying = (topic: string) =>
    eventually(async () => (await lab.wire.listReassignments()).some((move) => move.topic === topic));

  test("a broker is drained although two of its partitions together outrun the throttle", async () => {
    await createTopic(
      lab.kafka,
      "busy",
      range(6).map(() => [4, 2, 3]),
    );
    await fill(lab.kafka, "busy", 6, 5 * MIB);
    const writes = await startPacedWrites(lab.kafka, "busy", 6, 2000);
    onTestFinished(() => writes.stop());
    const { code, stderr } = await lab.run("--broker-id 4 --delete");
    expect(code, stderr).toBe(0);
    expect([await lab.heldBy(4), await lab.configs()]).toEqual([[], { "broker 4 cordoned.log.dirs": "*" }]);
  });

  test("a state topic that a consumer has auto-created is mended, and keeps what is written to it", async () => {
    const consumer = clientsOf(lab.kafka).consumer({ groupId: "curious", allowAutoTopicCreation: true });
    await consumer.connect();
    await eventually(() => consumer.subscribe({ topic: STATE })).finally(() => consumer.disconnect());
    const set = (key: string, value: string) =>
      lab.kafka.tool("configs", "--alter", "--topic", STATE, "--add-config", `${key}=${value}`);
    await set("compression.type", "lz4");
    await produce(lab.kafka, STATE, ['{"version":2}']);
    await set("cleanup.policy", "compact");

    expect(await lab.run("kafka-rebalance-cluster --exclude 5")).toMatchObject({ code: 0 });
    expect(await lab.run("kafka-rebalance-cluster --describe")).toMatchObject({
      stdout: expect.stringContaining("5"),
      stderr: "",
    });
    const [{ entries }] = await lab.wire.describeConfigs(1, [topicResource(STATE)]);
    const values = ["retention.ms", "cleanup.policy", "compression.type", "min.insync.replicas"].map((key) =>
      ownValue(entries, key),
    );
    expect(values).toEqual(["-1", "delete", "uncompressed", "2"]);
    expect((await lab.wire.describeTopics([STATE])).partitions[0].replicas).toHaveLength(3);
  });

  test("a drain goes on through a topic made again, and its rerun tidies up after the state is deleted", async () => {
    for (const [topic, mib] of [
      ["kept", 40],
      ["remade", 60],
    ] as const) {
      await createTopic(lab.kafka, topic, [[4, 2]]);
      await fill(lab.kafka, topic, 1, mib * MIB);
    }
    const expectNothingLost = await lab.underTraffic("kept", 1);
    const first = lab.start(`${DRAIN_4} --throttle 2MiB --max-moves-per-broker 2`);
    await untilCopying("remade");
    await deleteTopic("remade");
    await eventually(() => createTopic(lab.kafka, "remade", [[1, 2]]));
    await eventually(() => first.output.stderr.includes("remade-0: its topic was deleted"));
    await untilCopying("kept");
    first.child.kill("SIGKILL");
    await deleteTopic(STATE);
    await eventually(async () => (await lab.partitions()).every(({ topic }) => topic !== STATE));

    expect(await lab.run(`${DRAIN_4} --throttle 30MiB`)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("Taking over"),
    });
    expect(await lab.run("--cancel")).toMatchObject({ code: 0 });
    expect([await lab.heldBy(4), await lab.configs()]).toEqual([[], {}]);
    await expectNothingLost();
  });

  test("a drain finishes although two replicas of the state die under it", async () => {
    await createTopic(lab.kafka, STATE, [[1, 3, 5]], { "min.insync.replicas": 2 });
    await createTopic(lab.kafka, "orders", [[4]]);
    await fill(lab.kafka, "orders", 1, 30 * MIB);
    const writes = await startPacedWrites(lab.kafka, "orders", 1, 100);
    const command = lab.start(`${DRAIN_4} --replace-with 2 --throttle 3MiB`);
    await untilCopying("orders");
    await Promise.all([3, 5].map((id) => lab.kafka.kill(id)));
    await writes.stop();
    const { code, stderr } = await command.finished;
    expect([code, await lab.heldBy(4)], stderr).toEqual([0, []]);
    expect(stderr).toContain("too few replicas in sync to be written");
    expect(await lab.run("--broker-ids 3,5 --delete")).toMatchObject({ code: 0 });
  });

  test("a cancel does not delete the only live copy", async () => {
    await createTopic(lab.kafka, "t", [[4]], { "unclean.leader.election.enable": true });
    await fill(lab.kafka, "t", 1, 20 * MIB);
    await lab.setConfig("broker", 3, "follower.replication.throttled.rate", "1");
    await lab.setConfig("topic", "t", "follower.replication.throttled.replicas", "0:3");
    const plan = [
      "--reassignment-json-file",
      scratchFile("plan.json", { partitions: [{ topic: "t", partition: 0, replicas: [2, 3] }] }),
    ];
    const stopTraffic = await startTraffic(lab.kafka, "t", 1);
    expect((await lab.run(`${REASSIGN} --execute`, ...plan)).code).toBe(0);
    const stateOfT = async () => (await lab.wire.describeTopics(["t"])).partitions[0];
    await eventually(async () => (await stateOfT()).isr.includes(2));
    const acknowledged = await stopTraffic();
    await lab.kafka.kill(4);

    const expectRefusals = async () => {
      const viaController = ["--bootstrap-controller", lab.kafka.controllers, "--cancel", ...plan];
      const results = await Promise.all([
        lab.run(`${REASSIGN} --cancel --dry-run`, ...plan),
        lab.run(`${REASSIGN} --cancel`, ...plan),
        runCommand(viaController, { name: REASSIGN }),
      ]);
      for (const { code, stdout, stderr } of results)
        expect([code, stdout + stderr]).toEqual([1, expect.stringContaining("--accept-data-loss")]);
    };
    // Before Kafka has fenced the broker, and after.
    await expectRefusals();
    await eventually(async () => (await stateOfT()).leader === 2);
    await expectRefusals();
    expect(await stateOfT()).toMatchObject({ leader: 2, replicas: [2, 3, 4] });
    await lab.kafka.start(4);
    const keys = await readKeys(lab.kafka, "t");
    expect(acknowledged.filter((key) => !keys.has(key))).toEqual([]);
  });
});
