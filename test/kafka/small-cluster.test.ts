import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTopic, eventually, withAdmin } from "../support/clients.ts";
import { CURRENT_KAFKA } from "../support/kafka-jars.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

/** Three nodes that are brokers and controllers at once, with an authorizer, and two disks on broker 2. */
const COMBINED = {
  version: CURRENT_KAFKA,
  brokers: [1, 2, 3],
  combined: [1, 2, 3],
  properties: (id: number, dir: string) => ({
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
    // Voters must be super users to elect a leader, and so log in; the tests stay anonymous.
    "super.users": "User:voter",
    "listener.security.protocol.map": "CONTROLLER:SASL_PLAINTEXT,PLAINTEXT:PLAINTEXT",
    "sasl.mechanism.controller.protocol": "PLAIN",
    "listener.name.controller.sasl.enabled.mechanisms": "PLAIN",
    "listener.name.controller.plain.sasl.jaas.config":
      'org.apache.kafka.common.security.plain.PlainLoginModule required username="voter" password="test" user_voter="test";',
    "default.replication.factor": 3,
    ...(id === 2 && { "log.dirs": `${join(dir, "data")},${join(dir, "spare")}` }),
  }),
};

describeOnKafka("three combined nodes", COMBINED, (lab) => {
  test("a topic that ACLs hide never lets a broker pass for empty", async () => {
    await createTopic(lab.kafka, "secret", [[3, 1]]);
    const acl = {
      resourceType: 2,
      resourceName: "secret",
      resourcePatternType: 3,
      principal: "User:other",
      host: "*",
      operation: 2,
      permissionType: 3,
    };
    await withAdmin(lab.kafka, (admin) => admin.createAcls({ acl: [acl] }));
    try {
      await eventually(async () => (await lab.partitions()).length === 0);
      await eventually(async () =>
        (await lab.run("--broker-id 3 --describe --check")).stdout.includes("ACLs hide: secret"),
      );
      expect((await lab.run("--broker-id 3 --describe --check")).code).toBe(2);
      expect(await lab.run("--broker-id 3 --delete")).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("ACLs hide 1 topic"),
      });
    } finally {
      await withAdmin(lab.kafka, (admin) => admin.deleteAcls({ filters: [acl] }));
      await eventually(async () => (await lab.partitions()).length > 0);
    }
  });

  test("three brokers shrink to two, but no further than the quorum allows", async () => {
    await createTopic(lab.kafka, "wide", [[1, 2, 3]]);
    expect(await lab.run("--broker-id 3 --delete")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("wide: replication factor 3"),
    });
    expect((await lab.run("--broker-id 3 --delete --remove-voter --dry-run")).stderr).toContain(
      "static controller quorum",
    );
    await lab.kafka.tool("topics", "--delete", "--topic", "wide");
    await createTopic(lab.kafka, "pairs", [
      [3, 1],
      [2, 3],
      [1, 2],
    ]);
    // An earlier operation has left the state topic on all three.
    await lab.wire.createTopic({
      name: "_ballast_state",
      replicas: [3, 1, 2],
      configs: { "min.insync.replicas": "2" },
    });
    await eventually(async () => (await lab.heldBy(3)).length === 3);
    const expectNothingLost = await lab.underTraffic("pairs", 3);

    const result = await lab.run("--broker-id 3 --delete", ...lab.stopping(3));
    expect(result, result.stderr).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("default.replication.factor=3"),
    });
    expect(result.stderr).toContain("2 of 3 voters");
    await lab.kafka.exitOf(3);
    expect((await lab.partitions()).map(({ replicas }) => replicas.toSorted())).toEqual(Array(4).fill([1, 2]));
    expect(await lab.kafka.tool("topics", "--describe", "--topic", "_ballast_state")).toContain(
      "min.insync.replicas=1",
    );
    await expectNothingLost();

    const refused = await lab.run("--broker-id 2 --delete", ...lab.stopping(2));
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("1 of 3 voters") });
  });

  // Last, since the disk stays broken.
  test("a destination with an offline log directory is refused", async () => {
    await createTopic(lab.kafka, "pairs", [[3, 1]]);
    const spare = join(lab.kafka.dirOf(2), "spare");
    renameSync(spare, `${spare}-failed`);
    writeFileSync(spare, "");
    await lab.wire.createTopic({ name: "first", replicas: [2], configs: {} });
    await lab.wire.createTopic({ name: "second", replicas: [2], configs: {} });
    await eventually(async () => (await lab.wire.describeLogDirs(2)).some(({ offline }) => offline));

    expect(await lab.run("--broker-id 3 --delete")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`broker 2: ${spare}`),
    });
  });
});
