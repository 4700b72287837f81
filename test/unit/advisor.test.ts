import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { RULES } from "../../src/advise/rules.ts";
import { shellWord } from "../../src/model/shell.ts";
import { printable } from "../../src/report/text/style.ts";
import { advise, resultOf } from "../support/advisor.ts";
import { runCommand } from "../support/command.ts";
import { range } from "../support/random.ts";
import { makeSnapshotFile } from "../support/scenarios.ts";
import { scratchFile } from "../support/scratch.ts";
import { wordsOf } from "../support/shell.ts";

const BROKERS = range(6, 1).map((id) => ({ id, rack: "abc"[(id - 1) % 3], disk_bytes: 1e12 }));
const SOUND = { replicas: [1, 2, 3], size_bytes: 1e9, bytes_in_per_sec: 1000 };

/** Six brokers in three racks. */
function snapshot(partitions: object[], brokers: Record<number, object> = {}) {
  return scratchFile("cluster.json", {
    brokers: BROKERS.map((broker) => ({ ...broker, ...brokers[broker.id] })),
    partitions: partitions.map((fields, partition) => ({ topic: "orders", partition, ...SOUND, ...fields })),
  });
}
const audit = async (path: string, flags = "--min-isr 2") =>
  resultOf(await advise(`--cluster --check --format json --snapshot ${path} ${flags}`));

describe("a snapshot", () => {
  const twoRacks = { 3: { rack: "a" }, 6: { rack: "b" } };
  test.each([
    [[{ leader: null, isr: [2] }], {}, ["PARTITIONS_OFFLINE"]],
    [[{ isr: [1] }], {}, ["BELOW_MIN_ISR", "UNDER_REPLICATED", "BROKER_FAILURE_RISK"]],
    [[{ isr: [1, 2] }], {}, ["UNDER_REPLICATED", "BROKER_FAILURE_RISK"]],
    [[{ replicas: [1, 2, 3, 4], isr: [1, 2, 3] }], {}, ["UNDER_REPLICATED"]],
    [[{}], { 4: { offline_log_dirs: ["/d2"] } }, ["LOG_DIR_OFFLINE"]],
    [[{ replicas: [1, 4, 2] }], {}, ["RACK_FAILURE_RISK", "RACK_VIOLATION"]],
    [[{}], twoRacks, ["RACK_FAILURE_RISK"]],
    [[{}], { 4: { rack: null } }, ["RACKS_INCOMPLETE"]],
    [[{ replicas: [1] }], {}, ["SINGLE_REPLICA"]],
    [[{ replicas: [1, 2] }], {}, ["FACTOR_AT_MIN_ISR"]],
    [[{ replicas: range(6, 1) }], {}, ["FACTOR_AT_BROKER_COUNT"]],
    [[{ size_bytes: 8e11 }], {}, ["DISK_NEARLY_FULL"]],
    [[{}], { 4: { other_bytes: 9e11 } }, ["DISK_NEARLY_FULL"]],
    [[{ bytes_in_per_sec: 4_000_001 }], {}, ["HOT_PARTITION"]],
    [[{}], { 4: { state: "dead" } }, ["DEAD_BROKER"]],
    [
      [{ replicas: [4, 2, 3], adding: [4], removing: [1] }],
      { 4: { state: "dead" } },
      ["REASSIGNMENT_STUCK", "DEAD_BROKER"],
    ],
  ])("%j on %j gives %j", async (partitions, brokers, ids) => {
    const code = ids[0] === "FACTOR_AT_BROKER_COUNT" ? 0 : 2;
    expect(await audit(snapshot(partitions, brokers))).toMatchObject({ ids, code });
  });

  test.each([
    ["no partitions", [], {}],
    ["at every limit", [{ size_bytes: 7.9e11, bytes_in_per_sec: 4e6 }], {}],
    ["mid-move", [{ replicas: [4, 2, 3], adding: [4], removing: [1], isr: [1, 2, 3] }], {}],
    ["while a factor is raised", [{ adding: [3], isr: [1, 2] }], {}],
    ["with one rack", [{}], Object.fromEntries(BROKERS.map(({ id }) => [id, { rack: "a" }]))],
    ["with our own small topic", [{ topic: "_ballast_state", replicas: [1] }], {}],
    ["with a broker that was unregistered", [{}], { 4: { state: "dead", unregistered: true } }],
  ])("%s is sound", async (_, partitions, brokers) => {
    expect(await audit(snapshot(partitions, brokers))).toMatchObject({ ids: [], code: 0 });
  });

  test("says what each failure would cost", async () => {
    const path = snapshot([{ isr: [1, 2] }, { isr: [1] }, { topic: "clicks", replicas: [2, 5, 3] }]);
    expect(await audit(path)).toMatchObject({
      BROKER_FAILURE_RISK: {
        evidence: [
          "without broker 1: 1 partition offline and 1 partition below min ISR, in orders",
          "without broker 2: 1 partition below min ISR, in orders",
        ],
      },
      RACK_FAILURE_RISK: { evidence: ["without rack b: 1 partition below min ISR, in clicks"] },
    });
  });

  test("4,000 replicas on a broker are the limit", async () => {
    const holding = (count: number) => audit(snapshot(range(count).map(() => ({ size_bytes: 1 }))));
    expect([(await holding(4000)).ids, (await holding(4001)).ids]).toEqual([[], ["TOO_MANY_REPLICAS"]]);
  });

  test("exclusions are a fault only where they keep a broker out of its band", async () => {
    const path = snapshot([{}, {}, {}, { topic: "clicks" }]);
    expect((await audit(path, "--exclude-topics orders")).ids).toEqual(["EXCLUSIONS_BLOCK_BALANCE"]);
    expect((await audit(path, "--exclude-topics clicks")).ids).toEqual([]);
  });

  test("partitions are added only where that helps, and never to Kafka's own topics", async () => {
    const rates = [{ bytes_in_per_sec: 9e6 }, { topic: "__consumer_offsets", bytes_in_per_sec: 9e6 }];
    const skewed = [5e6, 0].map((bytes_in_per_sec) => ({ topic: "skewed", bytes_in_per_sec }));
    expect((await audit(snapshot([...rates, ...skewed]))).HOT_PARTITION.commands).toEqual([
      "kafka-topics --bootstrap-server HOST:PORT --alter --topic orders --partitions 3",
    ]);
  });

  test("a printed rebalance keeps the flags that shape it", async () => {
    const { RACK_VIOLATION } = await audit(snapshot([{ replicas: [1, 4, 2] }]), "--exclude-topics logs.*");
    expect(RACK_VIOLATION.commands[0]).toMatch(/ --exclude-topics 'logs\.\*' --rebalance$/);
  });

  test("says what it could not check, and what was ignored", async () => {
    const result = await audit(snapshot([{ replicas: [1] }]), "--ignore single-replica --ignore CONSUMER_STUCK");
    expect(result).toMatchObject({ code: 0, ids: [], ignored: ["SINGLE_REPLICA"] });
    const unchecked = result.not_checked.flatMap(({ ids }) => ids);
    expect(unchecked).toEqual(expect.arrayContaining(["BELOW_MIN_ISR", "THROTTLE_ORPHANED", "GROUP_REBALANCING"]));
    expect(unchecked).not.toContain("CONSUMER_STUCK");
  });

  const listing = (configs: string, replicas: string, isr: string, observers = "") =>
    scratchFile(
      "topics.txt",
      `Topic: orders\tPartitionCount: 1\tReplicationFactor: 3\tConfigs: ${configs}\n` +
        `\tTopic: orders\tPartition: 0\tLeader: 1\tReplicas: ${replicas}\tIsr: ${isr}\tOffline: \tObservers: ${observers}\n`,
    );

  test("a listing's own min ISR counts before --min-isr, and its lack of racks is said", async () => {
    const own = await audit(listing("retention.ms=5,min.insync.replicas=3", "1,2,3", "1,2,3"));
    expect(own.FACTOR_AT_MIN_ISR.evidence).toEqual(["orders: replication factor 3, min.insync.replicas=3"]);
    expect(own.not_checked.flatMap(({ ids }) => ids)).toContain("RACK_FAILURE_RISK");
    expect((await audit(listing("", "1,2,3", "1,2,3"))).code).toBe(0);
  });

  test("an observer is not a late replica", async () => {
    const constrained = await audit(listing("confluent.placement.constraints={}", "1,2,3", "1,2", "3"), "");
    expect(constrained.code).toBe(0);
    expect(constrained.not_checked.flatMap(({ ids }) => ids)).not.toContain("UNDER_REPLICATED");
    const unnamed = {
      brokers: [{ id: 1 }, { id: 2 }, { id: 3 }],
      partitions: [{ topic: "orders", partition: 0, replicas: [1, 2, 3], isr: [1, 2] }],
      rack_bound_topics: ["orders"],
    };
    const guessed = await audit(scratchFile("cluster.json", unnamed), "");
    expect([guessed.code, guessed.not_checked.flatMap(({ ids }) => ids)]).toEqual([
      0,
      expect.arrayContaining(["UNDER_REPLICATED"]),
    ]);
  });

  test("thousands of faults give a page", async () => {
    const file = makeSnapshotFile({ brokers: 30, racks: 3, partitions: 5000, rackBlind: true });
    const { stdout, code } = await advise(`--cluster --min-isr 2 --snapshot ${scratchFile("cluster.json", file)}`);
    expect([code, stdout]).toEqual([0, expect.stringContaining("RACK_VIOLATION")]);
    expect(stdout.split("\n").length).toBeLessThan(100);
  });
});

describe("names stay text", () => {
  const name = "<img src=x> ``` [a](http://b) *c*\n# d \u001b[2J";
  const report = async (format: string) => {
    const brokers = [1, 2, 3].map((id) => ({ id, rack: id < 3 ? name : "b" }));
    const file = { cluster_id: name, brokers, partitions: [{ topic: "t", partition: 0, replicas: [1, 2] }] };
    return (await advise(`--cluster --format ${format} --snapshot ${scratchFile("cluster.json", file)}`)).stdout;
  };

  test("on a terminal", async () => {
    expect(await report("text")).toContain(`without rack ${printable(name)}:`);
  });

  test("in Markdown", async () => {
    const markdown = await report("markdown");
    expect(markdown).toContain(String.raw`\<img src=x\> \`\`\` \[a\](http\://b) \*c\*\\u000a\# d`);
    expect(markdown).toContain(`\n\`\`\`\`text\nwithout rack ${printable(name)}:`);
  });

  test("in HTML, which loads nothing", async () => {
    const html = await report("html");
    expect(html).toContain("<li>without rack &#60;img src=x&#62;");
    expect(html).not.toMatch(/<(img|script|link|a)\b|url\(|@import/);
  });

  test("in a shell command", () => {
    const awkward = fc.string({ unit: fc.constantFrom(..."a0 '\"\\$`!*~=#;&|{},é\n\u001b\u202e") });
    const names = fc.sample(awkward, { seed: 1, numRuns: 500 });
    expect(wordsOf(printable(names.map(shellWord).join(" ")))).toEqual(names);
  });
});

describe("--size-topic", () => {
  const size = async (flags: string) => resultOf(await advise(`--size-topic --check --format json ${flags}`));

  test.each([
    ["--write-rate 100MB --consumer-rate 2MB", [25, 50, 50, "consumers"]],
    ["--write-rate 100MB --consumer-rate 30MB --partition-rate 3MB/s", [34, 4, 34, "producers"]],
    ["--write-rate 1kB --consumer-rate 1MB", [1, 1, 1, "both"]],
    ["--write-rate 9MB", [3, null, 3, "producers"]],
  ])("%s", async (flags, [for_producers, for_consumers, partitions, set_by]) => {
    expect(await size(flags)).toMatchObject({ code: 0, sizing: { for_producers, for_consumers, partitions, set_by } });
  });

  test("compares a topic with the greater of its own rate and the given one", async () => {
    const topic = `--topic orders --snapshot ${snapshot([{ bytes_in_per_sec: 3e6 }, { bytes_in_per_sec: 3e6 }])}`;
    expect(await size(`${topic} --write-rate 1MB`)).toMatchObject({ ids: [], sizing: { partitions: 2 } });
    expect(await size(`${topic} --write-rate 9MB`)).toMatchObject({ code: 2, ids: ["TOO_FEW_PARTITIONS"] });
    expect(await size("--topic orders --snapshot docs/examples/cluster.yaml --write-rate 20MB")).toMatchObject({
      sizing: { topic: { partitions: 4, write_bytes_per_sec: null } },
      ids: ["TOO_FEW_PARTITIONS"],
    });
  });

  test.each(["text", "markdown", "html"])("the executable prints %s", async (format) => {
    const args = `--size-topic --write-rate 100MB --consumer-rate 2MB --format ${format}`.split(" ");
    const { stdout } = await runCommand(args, { name: "kafka-advisor" });
    expect(stdout).toContain("Partitions needed: 50, set by the consumers.");
  });
});

test.each([
  ["--check", "No action is named"],
  ["--cluster", "No cluster is named"],
  ["--cluster --size-topic", "cannot be used with"],
  ["--cluster --client-version 3.7", "cannot be used with --cluster"],
  ["--cluster --min-isr 2", "only goes with --snapshot"],
  ["--cluster --ignore DEAD_BROKERS", "did you mean DEAD_BROKER?"],
  ["--cluster --format pdf", "text, json, markdown, html"],
  ["--size-topic --consumer-rate 2MB", "--write-rate"],
  ["--size-topic --write-rate 1MB --sample 5s", "Add --topic"],
  ["--size-topic --topic nope --snapshot docs/examples/cluster.yaml", "no topic nope"],
  ["--size-topic --topic orders --snapshot docs/examples/cluster.yaml", "Export the snapshot with --sample"],
  ["--client-config missing.properties", "no such file"],
  ["--client-config c --client-version new", "such as 3.7"],
  ["--client-config c --client-version 7.4.0-ccs", "Confluent's numbering"],
])("%s is refused", async (args, cause) => {
  expect(await advise(args)).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
});

test("the manual lists every rule with its severity, and every flag", async () => {
  const manual = readFileSync("docs/advisor.md", "utf8") + readFileSync("docs/capacity.md", "utf8");
  const rows = [...manual.matchAll(/^\| `([A-Z_]+)` +\| (\w+)/gm)].map(([, id, severity]) => ({ id, severity }));
  expect(rows).toEqual(Object.values(RULES).flatMap((rules) => rules.map(({ id, severity }) => ({ id, severity }))));
  const flags = (await advise("--help")).stdout.match(/(?<=^ {2})--[a-z-]+/gm);
  const pages = manual + readFileSync("docs/flags.md", "utf8");
  expect(flags.filter((flag) => !new RegExp(`\`${flag}[ \`]`).test(pages))).toEqual([]);
});
