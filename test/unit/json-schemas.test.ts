import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { readPlan } from "../../src/formats/plans/file.ts";
import { readSettings } from "../../src/formats/settings-file.ts";
import { readSnapshot } from "../../src/formats/snapshots/file.ts";
import { SETTING_PARSERS, SETTING_PREFIX } from "../../src/model/config/settings.ts";
import { scratchFile } from "../support/scratch.ts";
import { World } from "../support/simulated-world.ts";

const documentAt = (path: string) => parse(readFileSync(path, "utf8"));
const ajv = new Ajv({ allowUnionTypes: true });
for (const name of ["snapshot", "plan", "settings"]) ajv.addSchema(documentAt(`dist/schemas/${name}.json`), name);
const faultsOf = (name: string, document: unknown) => (ajv.validate(name, document) ? [] : ajv.errors);
const succeeds = (reading: Promise<unknown>) =>
  reading.then(
    () => true,
    () => false,
  );

test("our own exports, plans and examples are valid, and a snapshot is no plan", async () => {
  const world = new World().usualTopics();
  world.kafka.stopBroker(5);
  const exported = JSON.parse((await world.rebalancer("--export-snapshot -").finished).stdout);
  const planned = JSON.parse((await world.run("--broker-id 5 --delete --dry-run --output -")).stdout);
  const real = ["3.9-moving", "4.4-moving-with-a-dead-broker"].map((dir) => `test/fixtures/real/${dir}/export.json`);
  for (const snapshot of [exported, ...[...real, "docs/examples/cluster.yaml"].map(documentAt)])
    expect(faultsOf("snapshot", snapshot)).toEqual([]);
  for (const plan of [planned, documentAt("test/fixtures/plans/log-dirs-any-and-paths.json")])
    expect(faultsOf("plan", plan)).toEqual([]);
  expect(faultsOf("plan", exported)).not.toEqual([]);
});

const VALUES = [
  undefined,
  null,
  -2,
  -1,
  0,
  0.5,
  1,
  2 ** 31,
  true,
  "",
  "a b",
  "dead",
  [],
  [1],
  [1, 1],
  [-1],
  ["/a"],
  {},
];

/** The document with each of the schema's fields, at the top and in each list's first item, set to each odd value. */
function* variantsOf(name: string, document) {
  for (const [key, property] of Object.entries(ajv.getSchema(name).schema.properties)) {
    for (const value of VALUES) {
      yield { ...document, [key]: value };
      for (const field in property.items?.properties)
        yield { ...document, [key]: [{ ...document[key][0], [field]: value }] };
    }
  }
}

const PARTITION = { topic: "t", partition: 0, replicas: [1] };

test.each([
  ["snapshot", readSnapshot, { brokers: [{ id: 1 }], partitions: [PARTITION] }],
  ["plan", readPlan, { partitions: [PARTITION] }],
])("the schema of a %s refuses what its reader refuses, but for rules between fields", async (name, read, document) => {
  const BETWEEN_FIELDS = /not one of its replicas|both replicas and removing|in (future_)?log_dirs/;
  const disagreements = [];
  for (const variant of variantsOf(name, document)) {
    const refusal = await read(scratchFile("file.json", variant)).then(
      () => undefined,
      (error) => error.message,
    );
    const isValid = faultsOf(name, JSON.parse(JSON.stringify(variant))).length === 0;
    const isNumberedRack = typeof variant.brokers?.[0]?.rack === "number";
    if (isValid !== !refusal && !BETWEEN_FIELDS.test(refusal) && !isNumberedRack)
      disagreements.push([variant, refusal]);
  }
  expect(disagreements).toEqual([]);
});

test.each([...SETTING_PARSERS.keys()])("the schema takes %s dotted or nested, and only as it is read", async (key) => {
  const values = [-3, -1, 0, 0.85, 1, 3, 10_000, 40_000, true, "50MB", "50Mb", "0MB", "EMPTY_BROKER", ["a", "b"]];
  const nested = (path: string[], value) => path.reduceRight((inner, name) => ({ [name]: inner }), value);
  const valid = values.filter((value) => faultsOf("settings", { [key]: value }).length === 0);
  expect(valid).not.toEqual([]);
  for (const value of valid) {
    const paths = [[SETTING_PREFIX + key], ["confluent", "balancer", key], (SETTING_PREFIX + key).split(".")];
    for (const document of paths.map((path) => nested(path, value))) {
      expect(faultsOf("settings", document)).toEqual([]);
      const reading = readSettings(scratchFile("settings.yaml", stringify(document)), new Map());
      expect(await succeeds(reading), stringify(document)).toBe(true);
    }
  }
  expect(faultsOf("settings", { [`${key}s`]: valid[0] })).not.toEqual([]);
});
