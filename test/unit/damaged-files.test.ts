import { writeFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { readPlan } from "../../src/formats/plans/file.ts";
import { readTopicsToMove } from "../../src/formats/plans/reassignment-file.ts";
import { readSettings } from "../../src/formats/settings-file.ts";
import { readSnapshot } from "../../src/formats/snapshots/file.ts";
import { readLogDirs } from "../../src/formats/snapshots/log-dirs-file.ts";
import { checkShape, index, list, replicaList, topicName } from "../../src/formats/text/documents.ts";
import { endOfJson } from "../../src/formats/text/json.ts";
import { byPartitionName } from "../../src/model/cluster/partition.ts";
import { OperatorError } from "../../src/model/errors.ts";
import { ScriptError } from "../../src/model/script-error.ts";
import { fixtureText } from "../support/fixtures.ts";
import { DESCRIBE_VERSIONS, printDescribe, printKcat, printKcatJson, printLogDirs } from "../support/listings.ts";
import { range, seededRandom } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";

const SOURCE = { flag: "--file", path: "file" };
const NAMES = ["a", "007", "Topic", "Partition", "xTopicId", "Isr", "retry-", "orders-1", "SLF4J", "t".repeat(249)];

/** Ids that are each other's prefixes, and names that are the tools' own words. */
function awkwardCluster(seed: number, { moves = true } = {}) {
  const random = seededRandom(seed);
  const ids = [0, 1, 10, 11, 101, 1001];
  const partitions = random
    .shuffled(NAMES)
    .slice(0, random.int(1, 3))
    .flatMap((topic) =>
      range(random.int(1, 3)).map((partition) => {
        const [spare, ...others] = random.shuffled(ids);
        const replicas = others.slice(0, random.int(1, 4));
        const isMoving = moves && random.chance(0.3);
        const [adding, removing] = isMoving ? [replicas.slice(0, random.int(0, 1)), [spare]] : [[], []];
        const isr = [...replicas, ...removing].filter((id) => !adding.includes(id) && random.chance(0.8));
        return {
          topic,
          partition,
          replicas,
          leader: isr[0] ?? null,
          isr,
          adding,
          removing,
          sizeBytes: random.int(0, 2 ** 40),
        };
      }),
    );
  return { random, brokers: ids.map((id) => ({ id, live: true })), partitions };
}

const wrapped = (text: string, width: number) =>
  text.replaceAll("\t", "    ").replace(new RegExp(`.{${width}}(?=.)`, "g"), "$&\n");

test("what the tools print reads back, also as a terminal of any width wraps it", async () => {
  const [path, logDirs] = [scratchFile("listing"), scratchFile("log-dirs")];
  for (const seed of range(300)) {
    const isKcat = seed % 3 === 0;
    const { random, ...cluster } = awkwardCluster(seed, { moves: !isKcat });
    const print = isKcat
      ? random.pick([printKcat, printKcatJson])
      : () => printDescribe(cluster, random.pick(DESCRIBE_VERSIONS));
    const width = random.chance(0.2) ? 9999 : random.int(40, 130);
    writeFileSync(path, wrapped(print(cluster), width));
    writeFileSync(logDirs, wrapped(printLogDirs(cluster), width));
    const { partitions, brokers } = await readSnapshot(path, { logDirs }).catch((error) =>
      expect.fail(`seed ${seed}: ${error}`),
    );
    expect(partitions, `seed ${seed}`).toEqual(cluster.partitions);
    expect(new Set(brokers.filter(({ live }) => live).map(({ id }) => id)).size).toBe(cluster.brokers.length);
  }
});

test.each([
  ["describe/mid-reassignment.txt", 3],
  ["describe/pasted-terminal-slf4j-crlf.txt", 1],
  ["real/4.4-moving-with-a-dead-broker/describe.txt", 3],
  ["describe/kcat-list.txt", 1],
])("%s, cut at any character, never gives a smaller topic or another replica list", async (name, placesThatPass) => {
  const [text, path] = [fixtureText(name), scratchFile("listing")];
  writeFileSync(path, text);
  const whole = (await readSnapshot(path)).partitions;
  const layoutOf = (partitions) =>
    partitions.map(({ topic, partition, replicas, removing }) => [topic, partition, replicas, removing]);
  const counts = new Set();
  for (const length of range(text.length)) {
    writeFileSync(path, text.slice(0, length));
    const cut = await readSnapshot(path).catch((error) => expect(error).toBeInstanceOf(OperatorError) && undefined);
    if (!cut) continue;
    const topics = new Set(cut.partitions.map(({ topic }) => topic));
    expect(layoutOf(cut.partitions), `cut at ${length}`).toEqual(
      layoutOf(whole.filter(({ topic }) => topics.has(topic))),
    );
    counts.add(byPartitionName(cut.partitions).size);
  }
  // Nothing in the output of kafka-topics shows a cut between two topics.
  expect(counts.size).toBe(placesThatPass);
});

const readTopics = (path: string) => readTopicsToMove({ flag: "--topics-to-move-json-file", path });
test.each([
  ["describe/mid-reassignment.txt", readSnapshot],
  ["describe/confluent-offline-observers.txt", readSnapshot],
  ["describe/kcat-list.txt", readSnapshot],
  ["describe/kcat-list.json", readSnapshot],
  ["log-dirs/future-replica.txt", readLogDirs],
  ["plans/generate-whole-output.txt", readPlan],
  ["plans/topics-to-move.json", readTopics],
])("any damage to %s gives a result or our own error", async (name, read) => {
  const [text, path] = [fixtureText(name), scratchFile("damaged")];
  const place = fc.nat(text.length);
  const inserted = fc.oneof(
    fc.string({ maxLength: 3, unit: fc.constantFrom(...'{}[]",:\\\n\r\t -09e\u001b\u0000é') }),
    fc.tuple(place, fc.nat(80)).map(([at, length]) => text.slice(at, at + length)),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(place, fc.nat(30), inserted), { minLength: 1, maxLength: 3 }), (edits) => {
      writeFileSync(
        path,
        edits.reduce((all, [at, cut, piece]) => all.slice(0, at) + piece + all.slice(at + cut), text),
      );
      return read(path).then(
        () => true,
        // A drop-in's refusal opens with Apache's words.
        (error) => error instanceof ScriptError || (error instanceof OperatorError && error.message.startsWith(path)),
      );
    }),
    { seed: 1, numRuns: 120 },
  );
});

describe("a fault names its line", () => {
  const yaml = "brokers:\n  - id: 1\npartitions:\n  - topic: a\n    partition: 0\n    replicas:\n      - 1\n";
  const json = '$ cat a\n{"brokers": [{"id": 1}],\n"partitions": [\n{"topic": "a",\n"partition": 0, "replicas": [1]}]}';
  test.each([
    [`${yaml}      - x\n`, 'line 8: partitions[0].replicas[1] must be a whole number, 0 or more, not "x"'],
    [`${yaml}  - topic: b\n    replicas: [1]\n`, "line 8: partitions[1].partition is missing"],
    [`${yaml}  - {topic: a, partition: 0, replicas: [1]}\n`, "line 8: a-0 is listed twice"],
    [`${yaml}brokers: []\n`, "duplicated mapping key at line 8"],
    [`${yaml}---\n${yaml}`, "it holds 2 YAML documents"],
    [json.replace("[1]", "[true]"), "line 5: partitions[0].replicas[0] must be"],
    [json.replace('"topic": "a",', ""), "line 4: partitions[0].topic is missing"],
    [json.replace("[1]", '[1], "leader": 2'), "line 4: the leader of a-0"],
    [json.replace(/}$/, ',\n"partitions": []}'), "line 6 has a second list of partitions"],
    [json.replace("[1]", "[1\n2]"), "comma expected at line 6"],
  ])("%#", async (content, cause) => {
    await expect(readSnapshot(scratchFile("file", content))).rejects.toThrow(cause);
  });
});

describe("limits", () => {
  const partition = "\tTopic: a\tPartition: 0\tLeader: 1\tReplicas: 1\tIsr: 1\n";
  const aliases = range(12).map((n) => `a${n + 1}: &a${n + 1} [${range(5).map(() => `*a${n}`)}]`);
  test.each([
    ["nested JSON", "a.json", () => '{"a":'.repeat(65), "the limit is 64 levels"],
    ["nested YAML", "a.yaml", () => "[".repeat(1000), "nesting exceeded maxDepth (64)"],
    ["a YAML alias in its own anchor", "a.yaml", () => "a: &a [*a]", "the limit is 64 levels"],
    ["YAML aliases of aliases", "a.yaml", () => ["a0: &a0 x", ...aliases].join("\n"), "10 times its size"],
    ["YAML aliases of a long text", "a.yaml", () => `a: &a ${"x".repeat(1e5)}\nb: [${"*a,".repeat(99)}]`, "10 times"],
    ["YAML values", "a.yaml", () => `[${",".repeat(5e6)}]`, "5,000,000 values"],
    ["YAML lines", "a.yaml", () => `a${"\n".repeat(5e6)}b\n`, "5,000,000 lines"],
    ["YAML documents", "a.yaml", () => "---\n".repeat(99), "several YAML documents"],
    ["lines", "a", () => partition + "\n".repeat(5e6), "5,000,000 lines"],
    ["listed replicas", "a", () => partition.replace("s: 1", `s: ${range(1001)}`), "limit of 1000 replicas"],
    [
      "replicas",
      "a",
      () => ({ brokers: [], partitions: [{ topic: "a", partition: 0, replicas: range(1001) }] }),
      "at most 1000",
    ],
  ])("%s", async (_, name, content, cause) => {
    await expect(readSnapshot(scratchFile(name, content()))).rejects.toThrow(cause);
  });

  test("JSON values", () => {
    expect(() => endOfJson(SOURCE, `[${",".repeat(2e7)}]`, 0, 1)).toThrow("20,000,000 values");
  });

  test("an anchor may serve every partition", async () => {
    const entries = range(2000).map((n) => `  - {<<: *usual, partition: ${n}}`);
    const text = ["usual: &usual {topic: orders, replicas: [1, 2, 3]}", "brokers: []", "partitions:", ...entries];
    expect((await readSnapshot(scratchFile("a.yaml", text.join("\n")))).partitions).toHaveLength(2000);
  });

  test("settings are held to the limit on aliases too", async () => {
    await expect(readSettings(scratchFile("a.yaml", ["a0: &a0 x", ...aliases].join("\n")), new Map())).rejects.toThrow(
      "aliases",
    );
  });

  test.each([
    [index, -1],
    [topicName, "a b"],
    [replicaList, [1, 1]],
    [replicaList, []],
  ])("checking stops at the first fault, %#", (schema, value) => {
    let checked = 0;
    const counting = z.preprocess((item) => ++checked && item, schema);
    expect(() => checkShape(SOURCE, list(counting), [value, value, value], "a list")).toThrow("[0] must be");
    expect(checked).toBe(1);
  });
});
