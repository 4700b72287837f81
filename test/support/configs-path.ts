import kafkajs from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { eventually, withAdmin } from "./clients.ts";
import { useConfigsLab } from "./configs-lab.ts";
import { scratchFile } from "./scratch.ts";
import type { Lab } from "./shared-kafka.ts";

/** What is run against Apache's script on Kafka 3 as well. */
export function testConfigsOnOlderKafka(lab: Lab) {
  const configs = useConfigsLab(lab);

  test("kafka-configs alters and describes as Apache's script does", async () => {
    await configs.expectAlterAlike(
      "--topic orders --add-config retention.ms=1209600000,cleanup.policy=[compact,delete]",
      "--broker 2 --add-config leader.replication.throttled.rate=5000000",
      "--user etl --add-config producer_byte_rate=10485760",
      "--user etl --add-config SCRAM-SHA-256=[password=secret]",
    );
    await configs.expectAlike(
      "--describe --topic orders --all",
      "--describe --broker 2",
      "--describe --entity-type users",
    );

    const warned = await configs.json(
      "--alter --dry-run --broker 1 --add-config cordoned.log.dirs=*,follower.replication.throttled.rate=1MB",
    );
    expect(warned.warnings).toMatchObject([
      { code: "UNKNOWN_KEY", next: expect.stringContaining("Kafka 4.3") },
      { code: "HALF_A_THROTTLE" },
    ]);
    const asDefault = await configs.json(
      "--alter --dry-run --broker-defaults --add-config follower.replication.throttled.rate=1MB",
    );
    expect(asDefault).toMatchObject({ changes: [{ after: "1000000" }], warnings: [{ code: "HALF_A_THROTTLE" }] });
  });
}

/** For the cluster with logins and an authorizer. */
export function testConfigsUnderAcls(lab: Lab) {
  const configs = useConfigsLab(lab);

  test("a credential that kafka-configs sets logs in, and --check needs only read access", async () => {
    const password = "pässword,=1";
    expect(
      await configs.json(`--alter --user auditor --add-config SCRAM-SHA-512=[password=${password}]`),
    ).toMatchObject({ code: 0, warnings: [] });
    expect(await configs.json("--alter --user auditor --add-config producer_byte_rate=1MB")).toMatchObject({
      code: 0,
      warnings: [],
    });
    const login = scratchFile(
      "client.properties",
      `security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\nsasl.username=auditor\nsasl.password=${password}\n`,
    );
    const asAuditor = (args: string) =>
      configs.run(`--bootstrap-server ${lab.kafka.addressOf(1, "BRIEF")} --command-config ${login} ${args}`);
    const refusal = (words: string) => ({ code: 1, stderr: expect.stringContaining(words) });
    expect(await asAuditor("--describe --user auditor")).toMatchObject(refusal("DescribeConfigs on the cluster"));
    expect(await asAuditor("--alter --topic orders --add-config flush.ms=1")).toMatchObject(
      refusal("AlterConfigs on topic orders"),
    );
    expect(await asAuditor("--describe --topic orders")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("doesn't exist"),
    });

    const acl = [
      { resourceType: kafkajs.AclResourceTypes.CLUSTER, resourceName: "kafka-cluster" },
      { resourceType: kafkajs.AclResourceTypes.TOPIC, resourceName: "orders" },
    ].map((resource) => ({
      ...resource,
      resourcePatternType: kafkajs.ResourcePatternTypes.LITERAL,
      principal: "User:auditor",
      host: "*",
      operation: kafkajs.AclOperationTypes.DESCRIBE_CONFIGS,
      permissionType: kafkajs.AclPermissionTypes.ALLOW,
    }));
    await withAdmin(lab.kafka, (admin) => admin.createAcls({ acl }));
    onTestFinished(async () => void (await withAdmin(lab.kafka, (admin) => admin.deleteAcls({ filters: acl }))));
    const file = scratchFile(
      "state.yaml",
      "quotas: [{user: auditor, producer_byte_rate: 2MB}]\ntopics: {orders: {flush.ms: 1}}",
    );
    await eventually(async () =>
      expect(await asAuditor(`--apply ${file} --check`)).toMatchObject({
        code: 2,
        stdout: expect.stringContaining("2 changes pending"),
      }),
    );
    expect(await asAuditor(`--apply ${file}`)).toMatchObject(refusal("Nothing has changed"));
  });
}
