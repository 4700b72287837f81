import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { formatSnapshot } from "../../src/formats/snapshots/export.ts";
import { readSnapshot } from "../../src/formats/snapshots/file.ts";
import { readLogDirs } from "../../src/formats/snapshots/log-dirs-file.ts";
import { partitionName } from "../../src/model/cluster/partition.ts";
import { holdersOf } from "../../src/model/cluster/snapshot.ts";
import { runCommand } from "../support/command.ts";
import { fixturePath, fixtureText, samplesOf } from "../support/fixtures.ts";
import { printDescribe } from "../support/listings.ts";
import { scratchFile } from "../support/scratch.ts";

async function readPath(path: string, options = {}) {
  const warnings = [];
  const snapshot = await readSnapshot(path, { disableRackAware: true, ...options }, (found) => warnings.push(found));
  return { ...snapshot, warnings, codes: warnings.map(({ code }) => code) };
}
const read = async (content: string | Buffer, options = {}) => {
  const { warnings, ...rest } = await readPath(scratchFile("paste", content), options);
  return rest;
};
const sample = (name: string) => fixtureText(`describe/${name}.txt`);
const [MOVING, ELR, KCAT, PLAIN] = [
  "mid-reassignment",
  "kafka-4.x-elr",
  "kcat-list",
  "kafka-3.4-topic-id-leader-none",
].map(sample);

describe("the listing", () => {
  const GUESSES = {
    "kafka-2.1-uneven-replica-counts.txt": { down: [], codes: ["UNEVEN_REPLICA_COUNTS", "TOPICS_BEING_DELETED"] },
    "kafka-3.4-topic-id-leader-none.txt": { down: [13], codes: ["BROKERS_SEEM_DOWN"] },
    "kafka-4.x-elr.txt": { down: [5, 6, 7], codes: ["BROKERS_SEEM_DOWN"] },
    "confluent-offline-observers.txt": { down: [22], codes: ["BROKERS_SEEM_DOWN"] },
    "under-replicated-only.txt": { down: [3], codes: ["BROKERS_SEEM_DOWN", "PARTIAL_SNAPSHOT"] },
  };

  test.each(samplesOf("describe"))("%s", async (name, expected) => {
    const reading = readPath(fixturePath(`describe/${name}`));
    if (expected.reject) return expect(reading).rejects.toThrow(/cut-off-paste.txt: line 4 breaks off .* cut off/);
    const { brokers, partitions, partial, rackBoundTopics, codes } = await reading;
    const each = (pick) => Object.fromEntries(partitions.map((entry) => [partitionName(entry), pick(entry)]));
    expect(brokers.map(({ id }) => id)).toEqual(expected.brokers);
    expect(each(holdersOf)).toEqual(expected.replicas);
    expect(each(({ replicas }) => replicas)).toEqual({ ...expected.replicas, ...expected.target });
    expect(each(({ leader }) => leader)).toEqual(expected.leaders);
    expect(each(({ isr }) => isr)).toEqual(expected.isr);
    for (const key of ["adding", "removing"])
      expect(each((entry) => entry[key])).toEqual({ ...each(() => []), ...expected[key] });
    expect(partial).toBe(expected.partial);
    expect(rackBoundTopics).toEqual(expected.observers ? ["trades.stretch"] : []);
    const { down = [], codes: warned = [] } = GUESSES[name] ?? {};
    const live = expected.liveBrokers ?? expected.brokers.filter((id) => !down.includes(id));
    expect([brokers.filter(({ live }) => live).map(({ id }) => id), codes]).toEqual([live, warned]);
  });
});

test.each(samplesOf("log-dirs"))("the log directories in %s", async (name, expected) => {
  const logDirs = fixturePath(`log-dirs/${name}`);
  if (expected.reject) return expect(readLogDirs(logDirs)).rejects.toThrow("ends too soon, at line 3, as if cut off");
  const { sizes } = await readLogDirs(logDirs);
  expect(Object.fromEntries([...sizes].map(([key, each]) => [key, Object.fromEntries(each)]))).toEqual(expected.sizes);

  const partitions = Object.entries(expected.sizes).map(([key, each]) => {
    const [, topic, number] = /(.*)-(\d+)/.exec(key);
    const replicas = Object.keys(each).map(Number).reverse();
    return { topic, partition: Number(number), ...expected.split?.[key], leader: replicas[0], replicas, isr: replicas };
  });
  const snapshot = await read(printDescribe({ partitions }).replace(/^Topic.*/gm, ""), { logDirs });
  expect(snapshot.brokers.map(({ logDirs, ...broker }) => broker).sort((a, b) => a.id - b.id)).toEqual(
    expected.brokers.map((id) => ({ id, live: true, offlineLogDirs: expected.failedDirs?.[id] ?? [] })),
  );
  expect(snapshot.partitions).toHaveLength(partitions.length);
  for (const entry of snapshot.partitions)
    expect(entry.sizeBytes).toBe(expected.sizes[partitionName(entry)][entry.leader]);
  expect(snapshot.codes.includes("OFFLINE_LOG_DIRS")).toBe("warn" in expected);
});

test("each replica's directory is read, and survives an export", async () => {
  const partitions = [0, 1].map((partition) => ({
    topic: "video-chunks",
    partition,
    leader: 1,
    replicas: [1, 2],
    isr: [1, 2],
  }));
  const snapshot = await read(printDescribe({ partitions }), { logDirs: fixturePath("log-dirs/future-replica.txt") });
  const [a, b] = ["/mnt/disk-a/kafka", "/mnt/disk-b/kafka"];
  for (const { brokers, partitions } of [snapshot, await read(formatSnapshot(snapshot))]) {
    expect(brokers.map(({ logDirs }) => logDirs)).toEqual(Array(2).fill([{ path: a }, { path: b }]));
    expect(
      partitions.map(({ dirs, futureDirs }) => [dirs, futureDirs].map((map) => map && Object.fromEntries(map))),
    ).toEqual([
      [{ 1: a, 2: b }, { 1: b }],
      [{ 1: a, 2: a }, undefined],
    ]);
  }
  await expect(read(formatSnapshot(snapshot).replace(`["${a}"`, '["/typo"'))).rejects.toThrow(
    "is in /typo on broker 1",
  );
});

test.each(["4.4-moving-with-a-dead-broker", "3.9-moving"])(
  "real output of Kafka %s equals its export",
  async (folder) => {
    const path = (name: string) => fixturePath(`real/${folder}/${name}`);
    const live = JSON.parse(readFileSync(path("export.json"), "utf8"));
    const racks = new Map(live.brokers.map(({ id, rack }) => [id, rack]));
    const converted = JSON.parse(
      formatSnapshot(await readPath(path("describe.txt"), { logDirs: path("log-dirs.txt"), racks })),
    );
    // These exports were made before the format had directories and minimums.
    expect(converted.partitions.map(({ log_dirs, min_isr, ...rest }) => rest)).toEqual(live.partitions);
    expect(converted.brokers.map(({ log_dirs, ...rest }) => rest)).toEqual(
      live.brokers.map(({ id, state }) => ({ id, state })),
    );
    expect(await read(readFileSync(path("kcat.txt")))).toEqual(await read(readFileSync(path("kcat.json"))));
  },
);

const LOG = "[2025-03-04 02:17:45,118] WARN [AdminClient clientId=1] Node 2 disconnected. (o.a.k.NetworkClient)";
const eachLine = (change) => (text: string) => text.replace(/^.+/gm, change);
describe.each([
  ["describe", MOVING + ELR],
  ["kcat", KCAT],
])("%s reads the same", (_, text) => {
  test.each([
    ["in UTF-16 with CRLF", (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le")],
    ["with spaces that do not break", (text) => text.replace(/[\t ]/g, "\u00a0")],
    ["without indents, among blank lines", eachLine((line) => `${line.trim()}\n`)],
    ["in colour", (text) => text.replace(/\d+/g, "\u001b[01;31m\u001b[K$&\u001b[m\u001b[K")],
    ["between prompts", (text) => `$ kafka-topics --describe | grep -E 'Topic: |Isr:'\n${text}ops@host:~$ `],
    ["with log lines between", eachLine(`$&\n${LOG}\n\tat java.base/Thread.run(Thread.java:840)`)],
    ["with log lines inside", (text) => text.replace(/\tReplicas|, isrs/g, `${LOG}\n$&`)],
    ["below a log line that mentions a topic", (text) => `WARN Topic: x has no partition 3, yet\n${text}`],
    ["behind times", eachLine("2025-03-04T02:17:45.118Z $&")],
    ["behind a container's name", eachLine("kafka-1  | $&")],
    ["behind line numbers", eachLine((line, at) => `${String(at).padStart(6)}\t${line}`)],
    ["quoted in a mail, and wrapped between words", (text) => text.replace(/(.{1,50})(?:\s|$)/g, "> $1\n")],
    ["in a code fence", (text) => `\`\`\`${text.trimEnd()}\`\`\`\n`],
    ["in Jira's code fence", (text) => `{code}${text.trimEnd()}{code}\n`],
    ["with a stack trace's last line between", eachLine("$&\n\t... 12 more")],
    ["on one line", (text) => `${text.replace(/\s+/g, " ")}\n`],
    ["pasted twice", (text) => `${text}$ clear\n\ufeff${text}`],
    ["without its last line break", (text) => text.trimEnd()],
  ])("%s", async (_, change) => {
    expect(await read(change(text))).toEqual(await read(text));
  });
});

test("Ansible's quoted lines read the same", async () => {
  expect(await read(JSON.stringify({ stdout_lines: ELR.split("\n") }, null, 4))).toEqual(await read(ELR));
});

const without = (text: string, line: number) =>
  text
    .split("\n")
    .toSpliced(line - 1, 1)
    .join("\n");
const cutAfter = (text: string, end: string) => text.slice(0, text.indexOf(end) + end.length);
const HEALTHY = fixtureText("describe/pasted-terminal-slf4j-crlf.txt");
test.each([
  [without(ELR, 3), "line 1 says that tram-positions has 4 partitions, but partition 1 is missing"],
  [without(PLAIN, 1), "line 1 is a partition of billing.ledger.v2, which has no heading line"],
  [PLAIN.slice(PLAIN.indexOf("Leader: 11")), "line 1 is part of a line whose start is missing"],
  [ELR.replace("Count: 4", "Count: 3"), "line 5 is partition 3 of tram-positions, which line 1 says has only 3"],
  [ELR.replace("4,5,6", "4 5 6"), "line 2 is not a whole topic or partition"],
  [ELR.replace("4,5,6", "4,5,4"), "line 2: tram-positions-0 has broker 4 twice in its replicas"],
  [ELR + ELR.replace("4,5,6", "4,5,7"), "lines 2 and 7 disagree about tram-positions-0"],
  [ELR + ELR.replace("Count: 4", "Count: 5"), "lines 1 and 6 give tram-positions different partition counts"],
  [`${ELR}Error while executing topic command : Timed out\n`, "the listing breaks off at line 6"],
  [`${ELR}command terminated with exit code 137\n`, "the listing breaks off at line 6"],
  [`${ELR}Exception in thread "main" java.lang.OutOfMemoryError\n`, "the listing breaks off at line 6"],
  [`${ELR}--output truncated--\n`, "line 6 marks a part that was left out"],
  [`${ELR}  [...]\n${MOVING}`, "line 6 marks a part that was left out"],
  [Buffer.concat([Buffer.from(ELR), Buffer.from(MOVING, "utf16le")]), "line 6 has a NUL byte"],
  [`${cutAfter(ELR, "Isr: 8,4")}\n`, "line 5, the last, ends before its Elr field"],
  [`${cutAfter(HEALTHY, "Isr: 103,10")}\n`, "line 10: weather.raw-2 has broker 10 in its ISR but not in its replicas"],
  [cutAfter(HEALTHY, "Isr: 103,104"), "line 10, the last, has a short ISR and no line break"],
  [cutAfter(MOVING, "Isr: 2\tAdding Replicas: 4,5"), "line 6 breaks off"],
  [MOVING.slice(0, -2), "line 8, the last, ends in its removing replicas with no line break"],
  [ELR.split("\n")[0], "it lists no partition"],
  [cutAfter(KCAT, "isrs: 2\n"), "the listing from line 1 counts 2 topics but has 1"],
  [without(KCAT, 4), "counts 3 brokers but has 2"],
  [KCAT.slice(KCAT.indexOf("  topic")), "lacks the line that counts its brokers"],
  [KCAT + ELR, "the output of both kafka-topics and kcat"],
  [fixtureText("log-dirs/kafka-2.x.txt"), "it is the output of kafka-log-dirs"],
  ["orders\npayments\n", "it lists no partitions in any form that is known here"],
])("damage %# is refused with its line and cause", async (content, cause) => {
  await expect(read(content)).rejects.toThrow(cause);
});

test("what may be missing is said, and an export remembers it", async () => {
  expect((await read(`${cutAfter(HEALTHY, "Isr: 103,104")}\n`)).codes).toEqual(["MAY_BE_CUT_OFF"]);
  const denied = `${KCAT.replace("2 topics", "3 topics")}  topic "a" with 0 partitions: Broker: Topic authorization failed\n`;
  for (const content of [denied, KCAT.replace("all topics", "kiosk-debug")]) {
    const snapshot = await read(content);
    expect([snapshot.codes, (await read(formatSnapshot(snapshot))).codes]).toEqual([
      ["PARTIAL_SNAPSHOT"],
      ["PARTIAL_SNAPSHOT"],
    ]);
  }
});

describe("--log-dirs", () => {
  const logDirsOf = (...replicas: [number, string, number][]) => {
    const runs = replicas.map(([broker, partition, size]) => ({
      brokers: [{ broker, logDirs: [{ logDir: "/d", partitions: [{ partition, size }] }] }],
    }));
    return { logDirs: scratchFile("log-dirs", runs.map((run) => JSON.stringify(run)).join("\n")) };
  };

  test("gives the leader's size, else the largest that is not a copy in progress", async () => {
    const [first, second, third] = ["basket-events-0", "basket-events-1", "basket-events-2"];
    const options = logDirsOf([2, first, 9], [1, first, 7], [5, second, 1], [1, third, 3], [2, third, 4]);
    const { partitions, codes } = await read(MOVING, options);
    expect([partitions.slice(0, 3).map(({ sizeBytes }) => sizeBytes), codes]).toEqual([
      [7, undefined, 4],
      ["SIZES_MISSING"],
    ]);
  });

  test("shows a lagging broker to be up, and a listing to lack a topic", async () => {
    const { brokers, codes } = await read(PLAIN, logDirsOf([13, "2024-audit-7-0", 1], [13, "other-0", 1]));
    expect(brokers.every(({ live }) => live)).toBe(true);
    expect(codes).toEqual(["SIZES_MISSING", "UNLISTED_PARTITIONS", "PARTIAL_SNAPSHOT"]);
  });

  test("of another cluster, or with no JSON, is refused", async () => {
    await expect(read(PLAIN, logDirsOf([11, "other-0", 1]))).rejects.toThrow("none of its partitions, such as other-0");
    const logDirs = scratchFile("log-dirs", "Querying brokers for log directories information\nTimed out\n");
    await expect(read(PLAIN, { logDirs })).rejects.toThrow("it lacks the JSON");
  });
});

test("a command plans from a listing, onto a broker that only --racks knows", async () => {
  const args = ["--snapshot", fixturePath("describe/pasted-terminal-slf4j-crlf.txt"), "--format", "json"];
  const removal = [...args, "--delete", "--broker-id", "101"];
  const [racked, bare, misplaced] = await Promise.all([
    runCommand([
      ...removal,
      "--racks",
      "101=a,102=b,103=c,104=d,105=a",
      "--log-dirs",
      fixturePath("log-dirs/log-noise-crlf.txt"),
    ]),
    runCommand(removal),
    runCommand(["--delete", "--broker-id", "1", "--log-dirs", "sizes.txt"]),
  ]);
  const { bytes, partitions, warnings } = JSON.parse(racked.stdout);
  expect([bytes, warnings.map(({ code }) => code)]).toEqual([
    66060288,
    ["SIZES_MISSING", "EMPTY_BROKERS_ADDED", "DISK_SIZE_UNKNOWN"],
  ]);
  expect(partitions.flatMap(({ replicas }) => replicas)).toContain(105);
  expect(JSON.parse(bare.stdout)).toMatchObject({ moves: 2, warnings: [{ code: "RACKS_UNKNOWN" }] });
  expect(misplaced.stderr).toContain("--log-dirs only goes with --snapshot");
});
