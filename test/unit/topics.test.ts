import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseAssignment, topicPattern } from "../../src/cli/topics/values.ts";
import { exportState } from "../../src/configs/export.ts";
import { formatApplyFile, readApplyFile } from "../../src/formats/apply-file.ts";
import { entityId } from "../../src/model/config/entities.ts";
import { fakeConfigAdmin } from "../support/fake-config-admin.ts";
import { scratchFile } from "../support/scratch.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const SEEDED = { seed: 20_261_231, numRuns: 150 };
const NAMES = ["orders", "Orders", "orders.v2", "ordersXv2", "pay-1", "A"];

test.each([
  ["orders", ["orders"]],
  [" 'orders, pay-\\d' ", ["orders", "pay-1"]],
  ["orders.v2", ["orders.v2", "ordersXv2"]],
  ["\\Qorders.v2\\E", ["orders.v2"]],
  ["orders\\.v2|pay\\-1", ["orders.v2", "pay-1"]],
  ["(?i)orders", ["orders", "Orders"]],
  ["\\Aorders\\z", ["orders"]],
  ["(?!orders).{5}", ["pay-1"]],
  ["[a-z-\\d]+", ["orders", "pay-1"]],
  ["[\\w-\\d]{5}", ["pay-1"]],
  ["orders\u00a0", []],
  ["\ufefforders", []],
])("the pattern %j matches as in Java", (text, matched) => {
  expect(NAMES.filter((name) => topicPattern(text).test(name))).toEqual(matched);
});

test.each(["*", "a)|(.*", "\\p{Alpha}+", "[a-z&&[^o]].*", "[[:alpha:]]", "[^]*", "x{1,2}|.*", "o.*+", "\\h*"])(
  "the pattern %j, which JavaScript would read otherwise, is refused",
  (text) => expect(() => topicPattern(text)).toThrow("is an invalid regex"),
);

test.each(["[\\A-Z].*", "[\\z]", "[\\ba]", "[.-\\w]+", "(?<a_b>.*)"])(
  "the pattern %j, which Java refuses, matches nothing here either",
  (text) => expect(() => topicPattern(text)).toThrow("is an invalid regex"),
);

test("any assignment is read back", () => {
  const lists = fc
    .integer({ min: 1, max: 4 })
    .chain((factor) => fc.array(fc.uniqueArray(fc.nat(), { minLength: factor, maxLength: factor }), { minLength: 1 }));
  const property = fc.property(lists, fc.constantFrom(":", " : "), (assignment, colon) => {
    expect(parseAssignment(assignment.map((list) => list.join(colon)).join())).toEqual(assignment);
  });
  fc.assert(property, SEEDED);
});

describe("the file of --apply", () => {
  const read = (text: string) => readApplyFile(scratchFile("state.yaml", text));

  test.each(["", "version: 1\n", "version: 2\n"])(
    "with %j, gives a topic's numbers apart from its configs",
    async (head) => {
      const { topics, edits } = await read(
        `${head}topics: {a: {partitions: 6, replication-factor: '3', b: c}, d: {e: f}}`,
      );
      expect(topics).toEqual([{ topic: "a", partitionCount: 6, factor: 3 }]);
      expect(edits.map(({ values }) => [...values.keys()])).toEqual([["b"], ["e"]]);
    },
  );

  test.each([
    ...["0", "-1", "null", "1.5", "1e3", "010", "[1, 2]", "many"].map((value) => [
      `partitions: ${value}`,
      "a whole number",
    ]),
    ["replication-factor: 40000", "from 1 to 32,767"],
    ...["replication_factor", "replicationFactor", "replicas", "num.partitions"].map((key) => [
      `${key}: 3`,
      "is no key",
    ]),
  ])("refuses %s", async (line, words) => {
    await expect(read(`topics:\n  a:\n    ${line}`)).rejects.toThrow(new RegExp(`line 3: .*${words}`));
  });

  test("is read back as it was exported, whatever its names and values", async () => {
    const odd = fc.constantFrom(
      "null",
      "~",
      "007",
      "<<",
      "__proto__",
      "*",
      "a: b",
      "# c",
      " d ",
      "```",
      "e\n```\n",
      "\u00a0f",
      "\u001b[31mg",
    );
    const text = fc.oneof(odd, fc.string({ unit: "binary" }), fc.string()).filter((one) => !one.includes("\ufffd"));
    const name = text.filter((one) => one.trim() !== "");
    const edit = fc.oneof(
      fc
        .tuple(name, text)
        .map(([name, value]) => ({ entity: { type: "groups", name }, values: new Map([["a.b", value]]) })),
      fc
        .option(name)
        .map((user) => ({ entity: { type: "quotas", user }, values: new Map([["request_percentage", "0.5"]]) })),
    );
    const byEntity = (edits) => new Map(edits.map(({ entity, values }) => [entityId(entity), values]));
    const property = fc.asyncProperty(
      fc.uniqueArray(edit, { selector: ({ entity }) => entityId(entity) }),
      async (edits) => {
        const { text } = await formatApplyFile({ edits, topics: [] });
        expect(text).toMatch(/^[\n -~]*$/);
        expect(byEntity((await read(text)).edits), text).toEqual(byEntity(edits));
      },
    );
    await fc.assert(property, SEEDED);
  });

  test("does not turn a user named <default> into the default", async () => {
    const edits = [{ entity: { type: "quotas", user: "<default>" }, values: new Map([["request_percentage", "1"]]) }];
    expect(await formatApplyFile({ edits, topics: [] })).toMatchObject({
      text: "version: 2\nquotas: []\n",
      warnings: [{ code: "NAMES_LEFT_OUT" }],
    });
  });
});

test.each([
  ["*", '    leader.replication.throttled.replicas: "*"\n', "    leader.replication.throttled.rate: 9\n"],
  ["0:1", "", ""],
])(
  "an export has no secret, and keeps a throttle on %s only if no move has set it",
  async (list, listLine, rateLine) => {
    const admin = fakeConfigAdmin({
      "topics orders": { "leader.replication.throttled.replicas": list },
      "brokers 1": { "ssl.key.password": "w0rd", "leader.replication.throttled.rate": "9", "log.roll.ms": "5" },
    });
    const sizes = new Map(
      ["orders", "_ballast_state", "__consumer_offsets"].map((topic) => [
        topic,
        { partitionCount: 2, factors: [1, 2] },
      ]),
    );
    const context = { admin, topics: { sizes: async () => sizes }, reporter: { warn() {} } };
    const settings = async () => [{ key: "confluent.balancer.enable", value: "true" }];
    const { text } = await formatApplyFile(await exportState(context, { settings, inUse: async () => [] }));
    expect(text).toBe(
      `version: 2\nquotas: []\ntopics:\n  orders:\n    partitions: 2\n${listLine}brokers:\n  <default>:\n    confluent.balancer.enable: true\n  1:\n${rateLine}    log.roll.ms: 5\n`,
    );
  },
);

test("an export leaves out the rates of a move of Kafka's own topic, and a topic that is deleted meanwhile", async () => {
  const fake = fakeConfigAdmin({
    "topics __consumer_offsets": { "leader.replication.throttled.replicas": "0:1" },
    "brokers 1": { "leader.replication.throttled.rate": "9", "replica.alter.log.dirs.io.max.bytes.per.second": "9" },
  });
  const error = refusal("UNKNOWN_TOPIC_OR_PARTITION", "topic gone");
  const describe = async (resources) =>
    (await fake.describe(resources)).map((one) =>
      one.resource.name === "gone" ? { ...one, configs: [], error } : one,
    );
  const sizes = new Map(
    ["orders", "gone", "__consumer_offsets"].map((topic) => [topic, { partitionCount: 2, factors: [1] }]),
  );
  const context = { admin: { ...fake, describe }, topics: { sizes: async () => sizes }, reporter: { warn() {} } };
  expect(await exportState(context, { settings: async () => [], inUse: async () => [] })).toEqual({
    edits: [],
    topics: [{ topic: "orders", partitionCount: 2, factor: 1 }],
  });
});
