import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands.ts";
import { readSettings } from "../../src/formats/settings-file.ts";
import { isOutputOfFilter } from "../../src/formats/snapshots/pasted-commands.ts";
import { systemClock } from "../../src/session/system-clock.ts";
import { advise, resultOf } from "../support/advisor.ts";
import { captureOutput } from "../support/captured-output.ts";
import { scratchFile } from "../support/scratch.ts";

/** Each row is "replicas", or "replicas / the rest of its line from the ISR on". */
function described(topic: string, rows: string[], configs = "") {
  const lines = rows.map((row, at) => {
    const [replicas, rest = replicas] = row.split(" / ");
    return `\tTopic: ${topic}\tPartition: ${at}\tLeader: ${rest.split(/[,\t]/)[0]}\tReplicas: ${replicas}\tIsr: ${rest}\n`;
  });
  const factor = rows[0].split(" ")[0].split(",").length;
  return `Topic: ${topic}\tPartitionCount: ${rows.length}\tReplicationFactor: ${factor}\tConfigs: ${configs}\n${lines.join("")}`;
}

async function on(listing: string, line: string) {
  const [name, ...words] = line.split(" ");
  const { output, streams } = captureOutput();
  const args = [...words, "--snapshot", scratchFile("paste.txt", listing), "--format", "json"];
  const code = await (await COMMANDS.get(name)()).run(name, args, { ...streams, clock: systemClock });
  const document = JSON.parse(output.stdout);
  return {
    ...resultOf({ code, ...output }),
    codes: [...document.warnings, ...(document.errors ?? [])].map(({ code }) => code),
    lists: Array.isArray(document.partitions) ? document.partitions.map(({ replicas }) => replicas.join()) : undefined,
  };
}

const planOf = (topic: string, replicas: number[], more = {}) =>
  scratchFile("plan.json", { partitions: [{ topic, partition: 0, replicas, ...more }] });
const PAIR = described("mail", ["11,12", "12,11", "11,12"]);

describe("a broker that holds nothing", () => {
  test.each([
    [() => "reassign-partitions --generate --topics mail --broker-list 11,12,13", 2],
    [() => "reassign-partitions --generate --topics mail --broker-list 11,12,13 --replication-factor 3", 3],
    [() => `reassign-partitions --execute --reassignment-json-file ${planOf("mail", [11, 13])}`, 1],
    [() => `rebalance-cluster --rebalance --plan ${planOf("mail", [11, 13])}`, 1],
    [() => "rebalance-cluster --rebalance --fill 13", 2],
    [() => "remove-brokers --delete --broker-id 12 --replace-with 13", 3],
  ])("is added to the output of kafka-topics by a command that names it: %#", async (line, copies) => {
    const { code, codes, lists } = await on(PAIR, `${line()} --disable-rack-aware`);
    expect([code, codes[0], lists.filter((list) => list.includes("13")).length]).toEqual([
      0,
      "EMPTY_BROKERS_ADDED",
      copies,
    ]);
  });

  test("is not made up where the input lists the brokers", async () => {
    const line = "reassign-partitions --generate --topics mail --broker-list 11,12,13 --disable-rack-aware";
    const kcat = `Metadata for all topics (from broker 11: a:1/11):\n 2 brokers:\n  broker 11 at a:1\n  broker 12 at b:1\n 1 topics:\n  topic "mail" with 1 partitions:\n    partition 0, leader 11, replicas: 11,12, isrs: 11,12\n`;
    const sizes = scratchFile("sizes.json", { brokers: [11, 12].map((broker) => ({ broker, logDirs: [] })) });
    for (const { codes, moves } of [await on(kcat, line), await on(PAIR, `${line} --log-dirs ${sizes}`)])
      expect([codes.at(-1), moves]).toEqual(["BROKERS_DROPPED", 0]);
  });

  test("too short a broker list names the topic that needs more", async () => {
    const { errors } = await on(
      PAIR + described("logs", ["11"]),
      "reassign-partitions --generate --topics .* --broker-list 11",
    );
    expect(errors[0].details).toEqual(["mail: replication factor 2"]);
  });
});

describe("a paste that shows its command", () => {
  const TOOL = "ops@k1:~$ bin/kafka-topics.sh --bootstrap-server k1:9092";
  const [WHOLE, ONE] = [`${TOOL} --describe\n`, `${TOOL} --describe --topic mail\n`];

  test.each([
    [ONE, true],
    [`${TOOL} --topic=mail --describe\n[2026-01-01 10:00:00,000] WARN slow\n`, true],
    [`${TOOL} \\\n>  --topic mail \\\n>  --describe\n`, true],
    ["$ kt --topic mail --describe\n", true],
    [`${TOOL} --describe --exclude-internal\n`, true],
    [`${TOOL} --describe --topics-with-overrides\n`, true],
    [`${TOOL} --describe | grep mail\n`, true],
    [`${TOOL} --describe | head -4\n`, true],
    [`${WHOLE}Error: timed out\n${ONE}`, true],
    ["", false],
    [WHOLE, false],
    [`${TOOL} --describe --topic '.*'\n`, false],
    [`${TOOL} --describe | tee all.txt\n`, false],
    [`${TOOL} --create --topic mail\nCreated topic mail.\n${WHOLE}`, false],
    [`${ONE}${PAIR}${WHOLE}`, false],
  ])("%j is filtered: %s", async (before, isPartial) => {
    const { code, codes } = await on(
      `${before}${PAIR}${ONE}`,
      "rebalance-cluster --rebalance-dry-run --check --disable-rack-aware",
    );
    expect({ code, codes }).toEqual(isPartial ? { code: 2, codes: ["PARTIAL_SNAPSHOT"] } : { code: 0, codes: [] });
  });

  test("wherever the terminal has wrapped its flags", () => {
    fc.assert(
      fc.property(fc.integer({ min: TOOL.indexOf(".sh"), max: WHOLE.length + 10 }), (at) => {
        const wrapped = (line: string) => isOutputOfFilter(`${line.slice(0, at)}\n${line.slice(at)}${PAIR}`);
        expect([wrapped(ONE), wrapped(WHOLE)]).toEqual([true, false]);
      }),
      { seed: 1 },
    );
  });
});

test("an ISR may have a broker that has just left the list, but not end in half an id", async () => {
  const stale = described("mail", ["11,12 / 11,13", "13,11"], "min.insync.replicas=2");
  const { codes, ids } = await on(stale, "advisor --cluster --disable-rack-aware");
  expect([...codes, ...ids]).toEqual(expect.arrayContaining(["ISR_OUTSIDE_REPLICAS", "BELOW_MIN_ISR"]));
  const cut = described("mail", ["11,12 / 11", "11,12 / 11,1"]).trimEnd();
  expect((await on(cut, "advisor --cluster")).errors[0].message).toContain("as if the output was cut off");
});

describe.each([
  ["named", (observers: string) => `\tOffline: \tObservers: ${observers}`],
  ["unnamed", () => ""],
])("observers that the listing leaves %s", (_, field) => {
  const CONSTRAINTS = 'confluent.placement.constraints={"version":1}';
  // Shows that their broker is up.
  const LOCAL = described("local", ["3"]);
  const RACKS = "--racks 1=east,2=east,3=west,4=east,5=west";
  const STRETCHED = described(
    "fx",
    [`1,2,3 / 1,2${field("3")}`, `2,1,3 / 2,1${field("3")}`, `2,1,3 / 2,1${field("3")}`],
    CONSTRAINTS,
  );

  test.each([
    ["rebalance-cluster --report", undefined],
    ["rebalance-cluster --demote 1", ["2,1,3"]],
    ["rebalance-cluster --demote 2", ["1,2,3", "1,2,3"]],
    ["remove-brokers --delete --broker-id 3", [/^[12],[12],5$/, /^[12],[12],5$/, /^[12],[12],5$/, /^\d$/]],
    ["remove-brokers --delete --broker-id 2", [/^[14],[14],3$/, /^[14],[14],3$/, /^[14],[14],3$/]],
  ])("do not lag in %s, and stay last", async (line, expected) => {
    const { code, codes, lists } = await on(LOCAL + STRETCHED, `${line} ${RACKS}`);
    expect([code, codes.includes("UNDER_REPLICATED")]).toEqual([0, false]);
    expect(lists).toEqual(expected?.map((list) => expect.stringMatching(list)));
  });

  test("do not hide another replica that lags", async () => {
    const listing = described("fx", [`1,2,3 / 2${field("3")}`, `1,2,3 / 1,2${field("3")}`], CONSTRAINTS);
    expect((await on(LOCAL + listing, `rebalance-cluster --report ${RACKS}`)).warnings).toContainEqual(
      expect.objectContaining({ code: "UNDER_REPLICATED", details: ["fx: partition 0"] }),
    );
  });
});

test.each(["reassign-partitions --execute --reassignment-json-file", "rebalance-cluster --rebalance --plan"])(
  "%s drops no field of a plan without a word",
  async (line) => {
    const run = (more: object) => on(PAIR, `${line} ${planOf("mail", [12, 11], more)} --disable-rack-aware`);
    expect(await run({ observers: [11] })).toMatchObject({
      code: 1,
      errors: [{ message: expect.stringContaining('"observers"'), details: ["mail-0"] }],
    });
    expect(await run({ observers: [] })).toMatchObject({ code: 0, codes: [] });
    expect(await run({ logdirs: ["/a", "/b"] })).toMatchObject({ code: 0, warnings: [{ details: ["logdirs"] }] });
  },
);

test("--report says that its loads are not those of --topics, and names a pattern that matches nothing", async () => {
  const { codes } = await on(PAIR, "rebalance-cluster --report --topics male --disable-rack-aware");
  expect(codes).toEqual(["NO_SUCH_TOPIC", "LOADS_NOT_FILTERED"]);
});

test.each([
  ["__consumer_offsets", ["offsets.topic.replication.factor=3"], "server.properties"],
  ["__transaction_state", ["transaction.state.log.replication.factor=3"], "server.properties"],
  ["mail", ["default.replication.factor=3"], "server.properties"],
  ["_schemas", [], "kafkastore.topic.replication.factor=3 in Schema Registry"],
  ["connect-offsets", [], "offset.storage.replication.factor=3 in Kafka Connect"],
])("a single copy of %s gets the setting that governs it", async (topic, settings, words) => {
  const { SINGLE_REPLICA } = await on(described(topic, ["1", "2", "3"]), "advisor --cluster");
  expect(SINGLE_REPLICA).toMatchObject({ settings, fix: expect.stringContaining(words) });
});

describe("--client-config", () => {
  const audit = async (text: string, flags = "") =>
    resultOf(await advise(`--format json${flags} --client-config`, scratchFile("client.txt", text)));
  const logOf = (kind: string, ...lines: string[]) =>
    `[2026-03-01 08:00:00,001] INFO ${kind}Config values: \n${lines.map((line) => `\t${line}\n`).join("")} (org.apache.kafka.clients.${kind}Config)\n`;
  const PRODUCER = logOf(
    "Producer",
    ...["acks = -1", "bootstrap.servers = [k1:9092, k2:9092]", "client.id = mailer-1", "delivery.timeout.ms = 120000"],
    ...["enable.idempotence = false", "linger.ms = 20", "partitioner.class = null", "request.timeout.ms = 150000"],
    ...["retries = 0", "transactional.id = null", "value.serializer = class com.example.MailSerializer"],
  );

  test.each([
    ["as it is", PRODUCER],
    ["without its heading", PRODUCER.slice(PRODUCER.indexOf("\n"))],
    ["behind a container's name", PRODUCER.replace(/^/gm, "mailer-1  | ")],
    ["with spaces for tabs, behind a time", PRODUCER.replaceAll("\t", "08:00:00Z     ")],
    ["on one line", PRODUCER.replaceAll("\n\t", " ")],
    ["in JSON", JSON.stringify({ message: PRODUCER })],
    ["for each thread", PRODUCER + PRODUCER.replace("mailer-1", "mailer-2")],
    ["after an admin client's", logOf("AdminClient", "retries = 5") + PRODUCER],
  ])("reads a producer's log %s", async (_, text) => {
    expect((await audit(text)).ids).toEqual(["RETRIES_OFF"]);
  });

  test("takes a logged default as unset, for the version that the log gives", async () => {
    const assignors = ["Range", "CooperativeSticky"].map(
      (name) => `class org.apache.kafka.clients.consumer.${name}Assignor`,
    );
    const consumer = logOf(
      "Consumer",
      ...["enable.auto.commit = false", "group.id = mail", "group.protocol = consumer", "heartbeat.interval.ms = 3000"],
      ...[`partition.assignment.strategy = [${assignors.join(", ")}]`, "session.timeout.ms = 45000"],
    );
    expect((await audit(consumer)).ids).toEqual([]);
    const old = logOf("Producer", "acks = 1", "enable.idempotence = true", "linger.ms = 9", "retries = 0");
    expect((await audit(`${old}INFO Kafka version : 1.1.1\n`)).ids).toEqual([]);
  });

  test.each([
    ["spring:\n  kafka:\n    producer:\n      retries: 3\n      batch-size: 1\n", "nested YAML"],
    [
      'spring:\n  kafka:\n    producer:\n      retries: 3\n    jaas: >\n      Module required\n      username="a";\n',
      "nested YAML",
    ],
    ["node.id=1\ncompression.type=lz4\n", "a broker's file"],
    [PRODUCER + logOf("Consumer", "group.id = mail"), "2 different clients"],
    [logOf("AdminClient", "retries = 5"), "no setting of a Kafka producer or consumer"],
  ])("refuses %j", async (text, cause) => {
    expect(await audit(text)).toMatchObject({ code: 1, errors: [{ message: expect.stringContaining(cause) }] });
  });

  test("still reads properties inside a ConfigMap", async () => {
    expect((await audit("data:\n  app.properties: |\n    acks=0\n")).ids).toEqual(["ACKS_BELOW_ALL"]);
  });
});

describe("--config", () => {
  const KEY = "confluent.balancer.exclude.topic.names";
  const read = (name: string, text: string) => readSettings(scratchFile(name, text), new Map());

  test.each([
    ["kafka.yaml", `kind: Kafka\nspec:\n  configOverrides:\n    server:\n      - ${KEY}=audit\n`],
    ["kafka.yaml", `kind: Kafka\nspec:\n  kafka:\n    config:\n      ${KEY}: audit\n`],
    ["pod.yaml", "env:\n  - name: KAFKA_CONFLUENT_BALANCER_EXCLUDE_TOPIC_NAMES\n    value: audit\n"],
    ["hosts", `all:\n  vars:\n    kafka_broker_custom_properties:\n      ${KEY}:\n        - audit\n`],
    ["hosts.ini", `[kafka_broker]\nk1\n[all:vars]\nproperties={"${KEY}": "audit", "password": "hunter2"}\n`],
    ["kafka.env", "KAFKA_PASSWORD=hunter2\nexport KAFKA_CONFLUENT_BALANCER_EXCLUDE_TOPIC_NAMES=audit\n"],
    ["mixed.properties", "confluent.balancer.enable=true\nKAFKA_CONFLUENT_BALANCER_EXCLUDE_TOPIC_NAMES=audit\n"],
    ["client.properties", "bootstrap.servers=k1:9092\nsasl.password=hunter2\n"],
  ])("refuses %s, whose settings would be lost: %#", async (name, text) => {
    const { findings } = await read(name, text).catch((error) => error);
    expect(findings).toMatchObject([{ code: "BAD_FILE" }]);
    expect(JSON.stringify(findings)).not.toContain("hunter2");
  });

  test.each(["", `# ${KEY}=audit\n`, "node.id=1\nlog.dirs=/data\n"])(
    "only warns that %j has no setting",
    async (text) => {
      expect((await read("server.properties", text)).warnings).toMatchObject([{ code: "NO_SETTINGS" }]);
    },
  );

  test("knows YAML under any name", async () => {
    expect((await read("settings", `${KEY}:\n- audit\n- mail\n`)).settings.excludedTopicNames).toEqual([
      "audit",
      "mail",
    ]);
  });
});
