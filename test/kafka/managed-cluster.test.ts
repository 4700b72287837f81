import { execFileSync, spawnSync } from "node:child_process";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, inject, onTestFinished, test } from "vitest";
import { ownValue, topicResource } from "../../src/model/config/keys.ts";
import { testBehaviourContract } from "../support/behaviour-contract.ts";
import { createTopic, eventually, fill, produce, startPacedWrites, withAdmin } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { CURRENT_KAFKA, kafkaClassPath } from "../support/kafka-jars.ts";
import { subjectOf } from "../support/real-contract.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";
import { besideApache } from "../support/topic-twins.ts";

const SMALL_DISK_MIB = 300;
/** A mount that only the broker sees, and that ends with it. */
const ON_SMALL_DISK = `mount -t tmpfs -o size=${SMALL_DISK_MIB}m tmpfs "$0/data" && cp "$0/meta.properties" "$0/data" && exec "$@"`;
const canMount = spawnSync("unshare", ["-Urm", "mount", "-t", "tmpfs", "tmpfs", "/mnt"]).status === 0;

let policyDir: string | undefined;
function policyClasses() {
  if (policyDir) return policyDir;
  policyDir = join(inject("kafka").dataDir, "policy");
  execFileSync("javac", ["-cp", kafkaClassPath(CURRENT_KAFKA), "-d", policyDir, "test/support/HostedPolicy.java"]);
  return policyDir;
}

/** Three brokers under a policy, which check their leaders often. Broker 3 has a small disk. */
const MANAGED = {
  version: CURRENT_KAFKA,
  brokers: [1, 2, 3],
  combined: [1],
  get jvm() {
    return ["-cp", [kafkaClassPath(CURRENT_KAFKA), policyClasses()].join(delimiter)];
  },
  launcher: (id: number, dir: string) =>
    id === 3 && canMount
      ? ["unshare", "-Urm", "sh", "-c", `cp "$0/data/meta.properties" "$0" && ${ON_SMALL_DISK}`, dir]
      : [],
  properties: () => ({
    "alter.config.policy.class.name": "HostedPolicy",
    "create.topic.policy.class.name": "HostedPolicy",
    "leader.imbalance.check.interval.seconds": 3,
  }),
};

describeOnKafka("a policy, a small disk and frequent leader checks", MANAGED, (lab) => {
  testBehaviourContract(() => ({
    ...subjectOf(lab),
    startBroker: (id) => lab.kafka.start(id),
    deleteTopic: (name) => withAdmin(lab.kafka, (admin) => admin.deleteTopics({ topics: [name] })),
    write: (name) => fill(lab.kafka, name, 1, 3 * MIB),
    sleep,
    hasOwnDisk: canMount,
  }));

  test("a throttle that the policy refuses changes nothing, and --throttle none drains the broker", async () => {
    await createTopic(lab.kafka, "managed", [
      [2, 1],
      [1, 2],
    ]);
    const expectNothingLost = await lab.underTraffic("managed", 2);
    const drain = "--broker-id 2 --delete --no-shutdown";
    for (const flag of [" --dry-run", ""])
      expect(await lab.run(drain + flag)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/managed by the provider.*--throttle none/s),
      });
    expect([await lab.configs(), (await lab.wire.describeTopics(["_ballast_state"])).partitions]).toEqual([{}, []]);

    expect(await lab.run(`${drain} --throttle none`)).toMatchObject({ code: 0 });
    expect(await lab.heldBy(2)).toEqual([]);
    await expectNothingLost();
  });

  test("the policy judges a new topic as it would Apache's request", async () => {
    const { alike, ours } = besideApache(lab, "topics");
    expect(await alike("--create --topic few --partitions 5")).toEqual([expect.stringContaining("At most 4")]);
    expect(await ours("--create --topic few --partitions 4")).toMatchObject({ code: 0, stderr: "" });
    expect(await ours("--create --topic counted --partitions 2")).toMatchObject({
      code: 0,
      stdout: "Created topic counted.\n",
      stderr: expect.stringContaining("since it has refused our assignment"),
    });
    expect(await lab.partitions()).toHaveLength(6);
  });

  test("the state topic is made without the configs that the policy protects, and is read under a consumer quota", async () => {
    await createTopic(lab.kafka, "orders", [[2, 1]]);
    // The second change finds the topic as the first one has made it.
    for (const args of ["--demote 2 --dry-run", "--demote 2", "--demote 3"]) {
      const { code, stderr } = await lab.run(`kafka-rebalance-cluster ${args}`);
      expect(code, stderr).toBe(0);
    }
    const [{ entries }] = await lab.wire.describeConfigs(1, [topicResource("_ballast_state")]);
    expect(["retention.ms", "segment.bytes"].map((key) => ownValue(entries, key))).toEqual(["-1", null]);

    // More than the 1 MB that Kafka lets through at once.
    for (let batch = 0; batch < 12; batch++) await produce(lab.kafka, "_ballast_state", ["x".repeat(100_000)]);
    const alterQuota = (...change: string[]) =>
      runCommand(["--bootstrap-server", lab.kafka.bootstrap, "--alter", "--client", "kafka-ballast", ...change], {
        name: "kafka-configs",
      });
    expect((await alterQuota("--add-config", "consumer_byte_rate=100000")).code).toBe(0);
    onTestFinished(async () => void (await alterQuota("--delete-config", "consumer_byte_rate")));
    const { stdout, stderr } = await lab.run("kafka-rebalance-cluster --describe --format json");
    expect(JSON.parse(stdout), stderr).toMatchObject({ demoted: [2, 3] });
  });

  test.runIf(canMount)(
    "a move into a disk that other writes are filling is cancelled before the broker dies",
    async () => {
      await createTopic(lab.kafka, "big", [[2]]);
      await createTopic(lab.kafka, "other", [[3]]);
      await fill(lab.kafka, "big", 1, 180 * MIB);
      const command = lab.start("--broker-id 2 --delete --no-shutdown --replace-with 3");
      await eventually(async () => (await lab.wire.listReassignments()).some(({ topic }) => topic === "big"));

      const writes = await startPacedWrites(lab.kafka, "other", 1, 10_000);
      const other = [{ topic: "other", partition: 0 }];
      await eventually(async () => (await lab.wire.describeLogDirs(3, other))[0].replicas[0].sizeBytes > 170 * MIB);
      await writes.stop();
      expect([await lab.wire.listReassignments(), lab.kafka.pidOf(3)]).toEqual([[], expect.any(Number)]);
      command.child.kill("SIGINT");
      expect((await command.finished).stderr).toMatch(/using up the room.*big-0 to/s);
    },
  );
});
