import { spawn } from "node:child_process";
import { expect, onTestFinished, test, vi } from "vitest";
import { Link } from "../../src/kafka/connection/link.ts";
import { createTopic, eventually, withAdmin } from "../support/clients.ts";
import { binPath, outcomeOf } from "../support/command.ts";
import { useConfigsLab } from "../support/configs-lab.ts";
import { range } from "../support/random.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

describeOnKafka("kafka-configs beside Apache's script", CURRENT_CLUSTER, (lab) => {
  const configs = useConfigsLab(lab);

  test("configs of every type of resource", async () => {
    const file = scratchFile("topic.properties", "# Kept as it is.\ncleanup.policy = compact,delete\nflush.ms: 500\n");
    await configs.expectAlterAlike(
      "--entity-type topics --entity-name orders --add-config retention.ms=1000,follower.replication.throttled.replicas=[0:1,0:2],leader.replication.throttled.replicas=",
      `--topic orders --add-config-file ${file} --delete-config retention.ms,segment.ms`,
      "--broker 2 --add-config log.cleaner.backoff.ms=2,no.such.key=1,listener.name.x.ssl.key.password=secret",
      "--bootstrap-controller CONTROLLER --broker 3 --add-config plugin.key=3",
      "--entity-type brokers --entity-default --add-config log.retention.ms=3600000",
      "--broker-logger 1 --add-config org.apache.kafka.server.logger.LoggingController=FATAL",
      "--client-metrics probe --add-config interval.ms=5000,metrics=[a.b,c.d]",
      "--group billing --add-config consumer.session.timeout.ms=50000",
    );
    await configs.expectAlike(
      "--describe --entity-type topics",
      "--describe --topic orders --all",
      "--describe --entity-type brokers",
      "--describe --broker 2 --all",
      "--describe --broker-defaults",
      "--describe --broker-logger 1",
      "--describe --entity-type client-metrics",
      "--describe --entity-type groups --all",
      "--describe --group billing",
      "--describe --bootstrap-controller CONTROLLER --entity-type brokers",
      "--describe --topic absent",
      "--describe --topic absent --all",
      "--describe --broker 9",
      "--describe --group absent",
    );
  });

  test("quotas and credentials of every kind of entity", async () => {
    await configs.expectAlterAlike(
      "--user CN=etl,OU=a/b%20* --add-config producer_byte_rate=10485760,request_percentage=12.5,consumer_byte_rate=1e6",
      "--entity-type users --entity-type clients --entity-name etl --entity-default --add-config controller_mutation_rate=0.0005",
      "--user-defaults --client loader --add-config consumer_byte_rate=2048,producer_byte_rate=1024",
      "--user-defaults --client loader --delete-config producer_byte_rate",
      "--client-defaults --add-config consumer_byte_rate=123456789012",
      "--ip 127.0.0.9 --add-config connection_creation_rate=50",
      "--user gone --add-config SCRAM-SHA-256=[password=secret]",
      "--user gone --delete-config SCRAM-SHA-256",
      "--user etl --add-config SCRAM-SHA-512=[iterations=8192,password=a,b=c]",
    );
    expect(configs.hasPassword("etl", 512, "a,b=c")).toBe(true);
    await configs.must("--alter --user etl --add-config SCRAM-SHA-256=[password=a,b=c]");
    expect([configs.hasPassword("etl", 256, "a,b=c"), configs.hasPassword("etl", 256, "a")]).toEqual([true, false]);
    await configs.must("--alter --ip-defaults --add-config connection_creation_rate=100000");
    await configs.expectAlike(
      "--describe --entity-type users",
      "--describe --user etl",
      "--describe --user nobody",
      "--describe --entity-type users --entity-type clients",
      "--describe --user etl --client-defaults",
      "--describe --entity-type clients --entity-default",
      "--describe --entity-type ips",
    );
  });

  test("the common errors", async () => {
    await configs.expectAlike(
      "--topic orders",
      "--describe --entity-type topic",
      "--describe --broker one",
      "--describe --ip 1:2:zz",
      "--alter --entity-type topics --add-config a=b",
      "--alter --topic orders --add-config a=b=c",
      "--alter --topic orders --add-config retension.ms=1",
      "--alter --topic orders --add-config retention.ms=soon",
      "--alter --topic orders --add-config flush.ms=1 --delete-config flush.ms",
      "--alter --topic absent --add-config retention.ms=1",
      "--alter --broker 1 --add-config log.retention.hours=1",
      "--alter --broker-logger 1 --add-config no.such.logger=INFO",
      "--alter --client loader --add-config retention.ms=1",
      "--alter --user etl --add-config producer_byte_rate=fast",
      "--alter --user etl --add-config producer_byte_rate=1.5",
      "--alter --user etl --delete-config producer_byte_rate",
      "--alter --user etl --add-config SCRAM-SHA-256=[iterations=20000,password=x]",
      "--alter --user etl --add-config SCRAM-SHA-256=[password=x],SCRAM-SHA-512=[password=x]",
      "--alter --user etl --delete-config SCRAM-SHA-512",
    );
    expect(await configs.changed()).toEqual({});
  });

  test("a password comes from the environment or stdin, and no secret is ever shown", async () => {
    const secret = "p[ä]ss, =w0rd ";
    const run = (args: string, stdin = "") => {
      const words = ["--bootstrap-server", lab.kafka.bootstrap, ...args.split(" ")];
      const child = spawn(binPath("kafka-configs"), words, { env: { ...process.env, SECRET: secret } });
      child.stdin.end(stdin);
      return outcomeOf(child).finished;
    };
    const outcomes = [
      await run("--alter --user etl --add-config SCRAM-SHA-512=[iterations=8192] --password-env SECRET"),
      await run("--alter --user etl --add-config SCRAM-SHA-256 --password-stdin --format json", `${secret}\r\n`),
    ];
    expect([configs.hasPassword("etl", 512, secret), configs.hasPassword("etl", 256, secret)]).toEqual([true, true]);

    const key = "listener.name.x.ssl.key.password";
    const file = scratchFile("secrets.yaml", `brokers:\n  1:\n    ${key}: w0rd\n    plugin.token: w0rd\n`);
    for (const [line, code] of [
      ["--alter --user etl --add-config SCRAM-SHA-256=[password=w0rd] --dry-run", 0],
      [`--alter --broker 1 --add-config ${key}=w0rd,plugin.token=w0rd --dry-run`, 0],
      [`--alter --broker-defaults --add-config ${key}=w0rd`, 1],
      ["--alter --broker 1 --add-config listener.name.x.ssl.key.pasword=w0rd,num.io.threads=none", 1],
      [`--apply ${file}`, 0],
    ] as const) {
      const runs = await Promise.all([run(line), run(`${line} --format json --debug`)]);
      expect(runs, line).toMatchObject([{ code }, { code }]);
      outcomes.push(...runs);
    }
    expect(JSON.stringify(outcomes)).not.toContain("w0rd");
  });

  test("a dry run shows before and after, is validated by Kafka, and changes nothing", async () => {
    await configs.must("--alter --topic orders --add-config flush.ms=5,max.message.bytes=2000000,flush.messages=7");
    const before = await configs.changed();
    const { stdout } = await configs.must(
      "--alter --topic orders --add-config flush.ms=6,cleanup.policy=delete,compact,flush.messages=07 --delete-config max.message.bytes --dry-run",
    );
    expect(stdout.split("\n")).toEqual([
      "topic orders",
      "  ~ flush.ms: 5 -> 6",
      "  + cleanup.policy: unset (delete from Kafka's defaults) -> delete,compact",
      "  = flush.messages: 7, as it is",
      "  - max.message.bytes: 2000000 -> unset (message.max.bytes=1048588 from Kafka's defaults)",
      "Nothing has changed: this was a dry run.",
      "",
    ]);
    const quota = await configs.must("--alter --client loader --add-config producer_byte_rate=10MB/s --dry-run");
    expect(quota.stdout).toContain("+ producer_byte_rate: unset -> 10000000 (9.5 MiB/s)");
    expect(quota.stderr).toContain("10,000,000 bytes a second");
    await configs.must("--alter --user etl --add-config SCRAM-SHA-256=[password=x] --dry-run");
    for (const [line, next] of [
      ["--topic orders --add-config retension.ms=1", "Did you mean retention.ms?"],
      ["--topic orders --add-config log.retention.hours=3", "Did you mean retention.ms, in milliseconds?"],
      ["--broker 1 --add-config log.retention.hours=3", "Did you mean log.retention.ms, in milliseconds?"],
      ["--broker 1 --add-config broker.rack=a", "Set them in server.properties, and restart each broker."],
      ["--client loader --add-config producer_byte_rate=0", expect.stringContaining("To lift a quota, delete")],
    ])
      expect.soft(await configs.json(`--alter --dry-run ${line}`), line).toMatchObject({ code: 1, errors: [{ next }] });
    expect(await configs.changed()).toEqual(before);
  });

  test("a change that will not do what its author expects gets a warning, and a sound one none", async () => {
    await createTopic(lab.kafka, "compacted", [[1, 2, 3]], { "cleanup.policy": "compact", "segment.ms": 60_000 });
    await configs.must("--alter --broker 2 --add-config log.cleaner.backoff.ms=2");
    await configs.must("--alter --user-defaults --add-config consumer_byte_rate=900000000");
    await configs.must("--alter --user ANONYMOUS --add-config consumer_byte_rate=800000000");
    await configs.must("--alter --broker-defaults --add-config log.cleaner.backoff.ms=3,log.roll.ms=604800000");
    const cases = [
      ["--broker-defaults --delete-config log.cleaner.backoff.ms", "DEFAULT_OVERRIDDEN", "broker 2: 2"],
      ["--broker-defaults --delete-config log.roll.ms", "TOPICS_OVERRIDE", "topic compacted: 60000"],
      ["--user-defaults --add-config consumer_byte_rate=1MB", "QUOTA_OVERRIDDEN", ": 800000000"],
      ["--broker 1 --add-config log.retension.ms=1", "UNKNOWN_KEY", "Did you mean log.retention.ms?"],
      [
        "--bootstrap-controller CONTROLLER --broker-defaults --add-config log.retension.ms=1",
        "UNKNOWN_KEY",
        "log.retention.ms?",
      ],
      ["--broker-defaults --add-config max.message.bytes=1", "UNKNOWN_KEY", "Did you mean message.max.bytes?"],
      ["--broker-defaults --add-config log.cleaner.backoff.ms=1", "DEFAULT_OVERRIDDEN", "broker 2: 2"],
      ["--broker-defaults --add-config log.roll.ms=3600000", "TOPICS_OVERRIDE", "topic compacted: 60000"],
      ["--broker-defaults --add-config min.insync.replicas=2", "MIN_ISR_TOO_HIGH", '["orders: 2 replicas"]'],
      ["--broker 1 --add-config leader.replication.throttled.rate=10000", "HALF_A_THROTTLE,RATE_TOO_LOW", "9.8 KiB/s"],
      ["--topic orders --add-config leader.replication.throttled.replicas=*", "HALF_A_THROTTLE", "throttled.rate"],
      ["--topic orders --add-config min.insync.replicas=2", "MIN_ISR_TOO_HIGH", "2 replicas"],
      ["--topic orders --add-config retention.ms=60000", "RETENTION_WITHIN_SEGMENT", "7d"],
      ["--topic orders --add-config local.retention.ms=60000", "NOT_TIERED", "remote.storage.enable"],
      ["--topic orders --delete-config retension.ms", "NOT_SET", "Did you mean retention.ms?"],
      ["--topic compacted --delete-config segment.ms=60000", "NOT_SET", "Did you mean segment.ms?"],
      ["--topic compacted --add-config retention.ms=60000", "NO_EFFECT_UNDER_POLICY", "is compact"],
      ["--topic compacted --add-config cleanup.policy=delete", "COMPACTED_TOPIC_DELETES", "retention.ms=604800000"],
      ["--client loader --add-config consumer_byte_rate=1MB", "QUOTA_SHADOWED", "the default user"],
      ["--user ANONYMOUS --delete-config consumer_byte_rate", "STILL_LIMITED", "900000000"],
      ["--user User:etl --add-config producer_byte_rate=1MB", "UNLIKELY_NAME,NO_LOGINS", "ANONYMOUS"],
      ["--client loader --add-config request_percentage=300", "QUOTA_ABOVE_CEILING", "300% in all"],
      ["--user etl --add-config SCRAM-SHA-512=[password=x]", "MECHANISM_DISABLED", "SCRAM-SHA-512"],
      ["--topic compacted --add-config cleanup.policy=delete,retention.ms=-1,min.insync.replicas=2", "", ""],
      ["--topic orders --add-config retention.ms=60000,segment.ms=60000", "", ""],
      ["--broker 1 --add-config log.cleaner.backoff.ms=2,listener.name.x.plain.sasl.jaas.config=x", "", ""],
      ["--client loader --add-config producer_byte_rate=1MB,request_percentage=299", "", ""],
    ];
    for (const [line, codes, words] of cases) {
      const { code, warnings } = await configs.json(`--alter --dry-run ${line}`);
      expect.soft([code, warnings.map(({ code }) => code).join()], line).toEqual([0, codes]);
      expect.soft(JSON.stringify(warnings), line).toContain(words);
    }
  });

  test("1,000 topics are described in a few requests", async () => {
    const topics = range(1000).map((index) => ({
      topic: `many-${index}`,
      replicaAssignment: [{ partition: 0, replicas: [1 + (index % 5)] }],
      configEntries: [{ name: "flush.ms", value: String(index) }],
    }));
    await withAdmin(lab.kafka, (admin) => admin.createTopics({ topics, waitForLeaders: false, timeout: 60_000 }));
    await eventually(async () => (await configs.admin.names("topics")).length === 1001);

    const send = vi.spyOn(Link.prototype, "send");
    onTestFinished(() => send.mockRestore());
    const { stdout } = await configs.must("--describe --entity-type topics");
    expect(stdout.match(/^Dynamic configs for topic many-(\d+) are:\n {2}flush\.ms=\1 /gm)).toHaveLength(1000);
    expect(send.mock.calls.map(([api]) => api.name)).toEqual(["Metadata", ...Array(3).fill("DescribeConfigs")]);
    await withAdmin(lab.kafka, (admin) =>
      admin.deleteTopics({ topics: topics.map(({ topic }) => topic), timeout: 60_000 }),
    );
  });
});
