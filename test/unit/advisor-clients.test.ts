import fc from "fast-check";
import { expect, test } from "vitest";
import { ClientFacts } from "../../src/advise/client/facts.ts";
import { applyRules } from "../../src/advise/rule.ts";
import { RULES } from "../../src/advise/rules.ts";
import { advise, resultOf } from "../support/advisor.ts";
import { scratchFile } from "../support/scratch.ts";

const PRODUCER = "acks=all\nbatch.size=131072\nlinger.ms=10\n";
const CONSUMER = "group.id=billing\nenable.auto.commit=false\n";
const check = async (text: string | Buffer, flags = "") =>
  resultOf(await advise(`--check --format json ${flags} --client-config`, scratchFile("client.properties", text)));

const FAULTS: [string, string, string, string[]][] = [
  [PRODUCER, "retries=Integer.MAX_VALUE", "", ["INVALID_VALUE"]],
  [PRODUCER, "acks=all // the safest", "", ["INVALID_VALUE"]],
  [CONSUMER, "auto.offset.reset=earliest # from the start", "", ["INVALID_VALUE"]],
  [CONSUMER, "group.protocol=consumer // the newer", "", ["INVALID_VALUE"]],
  [CONSUMER, "security.protocol=SASL-SSL", "", ["INVALID_VALUE"]],
  [PRODUCER, 'key.serializer="com.example.KeyWriter";', "", ["INVALID_VALUE"]],
  [PRODUCER, "key.serializer=StringSerializer.class", "", ["INVALID_VALUE"]],
  [PRODUCER, "transactional.id=t\nenable.idempotence=false", "", ["IDEMPOTENCE_CONFLICT"]],
  [PRODUCER, "transactional.id=t\nacks=1", "--ignore ACKS_BELOW_ALL", ["IDEMPOTENCE_CONFLICT"]],
  [CONSUMER, "group.protocol=consumer\npartition.assignment.strategy=a.B", "", ["HEARTBEAT_REFUSED"]],
  [PRODUCER, "delivery.timeout.ms=30009", "", ["DELIVERY_TIMEOUT_TOO_SHORT"]],
  [PRODUCER, "enable.idempotence=true\nmax.in.flight.requests.per.connection=6", "", ["IDEMPOTENCE_CONFLICT"]],
  [PRODUCER, "max.in.flight.requests.per.connection=6", "", ["IDEMPOTENCE_CONFLICT"]],
  [PRODUCER, "retries=0", "", ["RETRIES_OFF"]],
  [PRODUCER, "", "--client-version 2.0.1", ["RETRIES_OFF"]],
  [PRODUCER, "retry.backoff.ms=120000", "", ["BACKOFF_CONFLICT"]],
  [PRODUCER, "reconnect.backoff.ms=2000\nreconnect.backoff.max.ms=500", "", ["BACKOFF_CONFLICT"]],
  [PRODUCER, "acks=1", "", ["ACKS_BELOW_ALL"]],
  ["", "linger.ms=10", "--client-version 2.8", ["ACKS_BELOW_ALL"]],
  [PRODUCER, "batch.size=0", "", ["NO_BATCHING"]],
  [PRODUCER, "linger.ms=5000", "", ["LONG_LINGER"]],
  ["", "acks=all", "--client-version 3.9", ["NO_LINGER"]],
  [CONSUMER, "session.timeout.ms=3000", "", ["HEARTBEAT_REFUSED"]],
  [CONSUMER, "group.protocol=CONSUMER\nsession.timeout.ms=45000", "", ["HEARTBEAT_REFUSED"]],
  [CONSUMER, "heartbeat.interval.ms=5000", "--client-version 2.8", ["HEARTBEAT_TOO_SLOW"]],
  [CONSUMER, "", "--record-time 1s", ["POLL_TOO_SLOW"]],
  [CONSUMER, "", "--record-time 10m", ["POLL_TOO_SLOW"]],
  [CONSUMER, "", "--client-version 0.10.0.1", ["CONSUMER_TOO_OLD"]],
  [CONSUMER, "enable.auto.commit=true\nauto.commit.interval.ms=100", "--ignore AUTO_COMMIT", ["FREQUENT_COMMITS"]],
  [CONSUMER, "", "--manual-assign --client-version 3.1", ["MANUAL_ASSIGN_COMMITS"]],
  [CONSUMER, "", "--manual-assign --client-version 3.2.0", ["MANUAL_ASSIGN_COMMITS"]],
  [CONSUMER, "", "--flink-connector-version 1.17.1", ["FLINK_COMMITS"]],
  ["", "group.id=billing", "", ["AUTO_COMMIT"]],
];

test.each(FAULTS)("%j with %j %s gives %j, and its settings mend it", async (base, lines, flags, ids) => {
  const { findings, code } = await check(base + lines, flags);
  expect(findings.map(({ id }) => id)).toEqual(ids);
  const [{ severity, settings }] = findings;
  expect(code).toBe(severity === "info" ? 0 : 2);
  if (settings.length > 0) expect((await check([base, lines, ...settings].join("\n"), flags)).ids).toEqual([]);
});

test("every client rule has a planted fault", () => {
  expect(new Set(FAULTS.flatMap((fault) => fault[3]))).toEqual(new Set(RULES.client.map(({ id }) => id)));
});

test.each([
  [PRODUCER, ""],
  [PRODUCER, "--client-version 2.1"],
  ["bootstrap.servers=a:9092", ""],
  ["enable.idempotence=true\nlinger.ms=10", "--client-version 2.0"],
  [`${PRODUCER}delivery.timeout.ms=30010`, ""],
  [`${PRODUCER}request.timeout.ms=300000`, ""],
  [`${PRODUCER}request.timeout.ms=2147483647\ndelivery.timeout.ms=2147483647`, ""],
  [`${PRODUCER}retry.backoff.ms=2000\nacks=-1`, ""],
  [`${PRODUCER}// acks=0\n  //retries=0\n// a comment that ends in \\\n`, ""],
  [`${PRODUCER}max.in.flight.requests.per.connection=6`, "--client-version 3.9"],
  [`${PRODUCER}max.in.flight.requests.per.connection=6\nenable.idempotence=false`, ""],
  ["transactional.id=t\nlinger.ms=10", "--client-version 2.0"],
  ["linger.ms={{ linger }}\nacks=<your acks>", ""],
  [`${CONSUMER}auto.offset.reset=by_duration:PT1H\nsecurity.protocol=sasl_ssl\nkey.deserializer=a.B$C`, ""],
  [CONSUMER, "--record-time 100ms"],
  [`${CONSUMER}session.timeout.ms=30000\nheartbeat.interval.ms=10000\nauto.commit.interval.ms=10`, ""],
  [`${CONSUMER}group.protocol=consumer`, ""],
  [CONSUMER, "--client-version 0.10.2"],
  [CONSUMER, "--manual-assign --client-version 3.2 --record-time 1s"],
  [CONSUMER, "--manual-assign --client-version 3.1.2"],
  ["group.id=billing", "--flink-connector-version 1.17.2"],
  ["group.id=billing", "--flink-connector-version 3.0.1-1.18"],
])("%j %s is sound", async (text, flags) => {
  expect(await check(text, flags)).toMatchObject({ code: 0, ids: [] });
});

test("a file from Windows, with a guide's comments, keeps its line numbers", async () => {
  const text = "\ufeff// From a guide\r\nacks = 1 \r\nretries=Integer.MAX_VALUE\r\n";
  for (const bytes of [Buffer.from(text), Buffer.from(text, "utf16le")]) {
    expect(await check(bytes)).toMatchObject({
      INVALID_VALUE: { evidence: [expect.stringMatching(/^line 3: .*MAX_VALUE$/)], settings: ["retries=2147483647"] },
      ACKS_BELOW_ALL: { evidence: ["acks=1 (line 2)"] },
    });
  }
});

test("what cannot be judged is named, and no secret is shown", async () => {
  const result = await check(`acks=\${env:ACKS}\nproducer.retries=0\nlinger.ms=5\\\nssl.key.password=hunter2`);
  expect(result.ids).toEqual(["INVALID_VALUE"]);
  expect(result.not_checked.map(({ reason }) => reason).join()).toMatch(/placeholder: acks.*prefix: producer.retries/);
  expect(JSON.stringify(result)).not.toContain("hunter2");
});

test.each(["acks=\\\nhunter2", "acks=1\\\n  hunter2", "key.serializer=\\\nhunter2 # the password"])(
  "the line that %j swallows is not shown",
  async (text) => {
    const result = await check(text);
    expect(result.ids).toEqual(["INVALID_VALUE"]);
    expect(JSON.stringify(result)).not.toContain("hunter2");
  },
);

test("keys that would have no effect are named, and Kafka's other keys are not", async () => {
  const { not_checked } = await check(`${PRODUCER}ack=0\nLINGER_MS=9\nsasl.mechanisms=PLAIN\nclient.rack=a`);
  expect(not_checked.map(({ reason }) => reason)).toEqual([
    expect.stringMatching(/librdkafka.*: sasl.mechanisms.$/),
    expect.stringMatching(/misspelt: ack \(acks\?\) and LINGER_MS \(linger.ms\?\).$/),
  ]);
});

test.each(["", 'props.put("acks", "1");', "spring.kafka.producer.acks=1"])(
  "%j is not passed as sound",
  async (text) => {
    expect(await check(text)).toMatchObject({ code: 1, errors: [{ code: "BAD_FILE" }] });
  },
);

test("whatever the values, findings are worded and advise only values that Kafka takes", () => {
  const keys = [
    ...["acks", "retries", "linger.ms", "delivery.timeout.ms", "request.timeout.ms", "retry.backoff.ms"],
    ...["retry.backoff.max.ms", "session.timeout.ms", "heartbeat.interval.ms", "max.poll.records"],
  ];
  const value = fc.oneof(fc.nat().map(String), fc.nat(9).map(String), fc.string());
  const findingsOf = (pairs: string[][]) => {
    const properties = new Map(pairs.map(([key, value], line) => [key, { value, line }]));
    return applyRules(RULES.client, new ClientFacts(properties, { recordTimeMs: 700 }), []).findings;
  };
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.constantFrom(...keys), value)), (pairs) => {
      for (const { message, settings } of findingsOf(pairs)) {
        expect(message).not.toMatch(/NaN|undefined/);
        expect(findingsOf(settings.map((line) => line.split("="))).map(({ id }) => id)).not.toContain("INVALID_VALUE");
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});
