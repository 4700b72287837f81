import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { formatPlan, readPlan } from "../../src/formats/plans/file.ts";
import { readSettings } from "../../src/formats/settings-file.ts";
import { formatSnapshot } from "../../src/formats/snapshots/export.ts";
import { readSnapshot } from "../../src/formats/snapshots/file.ts";
import { StateFile } from "../../src/formats/state-file.ts";
import { comparePartitions } from "../../src/model/cluster/partition.ts";
import { OperatorError } from "../../src/model/errors.ts";
import { range } from "../support/random.ts";
import { randomCluster } from "../support/random-clusters.ts";
import { scratchFile } from "../support/scratch.ts";

const SEEDED = { seed: 1, numRuns: 200 };
const SNAPSHOT = {
  version: 1,
  brokers: [
    { id: 1, rack: "a", disk_bytes: 100 },
    { id: 2, rack: "b", state: "dead" },
  ],
  partitions: [{ topic: "007", partition: 0, replicas: [2, 1, 3], size_bytes: 5, unknown: true }],
};
const withPartition = (changes) => ({ ...SNAPSHOT, partitions: [{ ...SNAPSHOT.partitions[0], ...changes }] });
const snapshotFrom = (content, name = "cluster.json") => readSnapshot(scratchFile(name, content));

describe("snapshots", () => {
  test("what is left out is worked out", async () => {
    const { brokers, partitions } = await snapshotFrom(SNAPSHOT);
    expect(brokers.map(({ id, live }) => [id, live])).toEqual([
      [1, true],
      [2, false],
      [3, false],
    ]);
    expect(partitions).toEqual([
      { topic: "007", partition: 0, replicas: [2, 1, 3], leader: 1, isr: [1], adding: [], removing: [], sizeBytes: 5 },
    ]);
    for (const leader of [null, -1])
      expect((await snapshotFrom(withPartition({ leader }))).partitions[0].leader).toBeNull();
  });

  test("an export reads back whole", async () => {
    const path = scratchFile("export.json");
    for (const seed of range(50)) {
      const { snapshot } = randomCluster(seed);
      const brokers = snapshot.brokers.map((broker) => ({
        ...broker,
        excluded: broker.excluded || undefined,
        otherBytes: seed + 1,
        cordoned: true,
        offlineLogDirs: ["/d"],
      }));
      const given = {
        ...snapshot,
        brokers,
        clusterId: "c",
        rackBoundTopics: ["topic-1"],
        factorSettings: { "default.replication.factor": 2 },
      };
      writeFileSync(path, formatSnapshot(given));
      expect(await readSnapshot(path), `seed ${seed}`).toEqual({
        ...given,
        partitions: given.partitions.toSorted(comparePartitions),
      });
    }
  });

  const pretty = JSON.stringify(SNAPSHOT, null, 2);
  test.each([
    ["a byte-order mark and CRLF", "cluster.json", `\ufeff${pretty.replaceAll("\n", "\r\n")}`],
    ["UTF-16, as PowerShell saves it", "cluster.json", Buffer.from(`\ufeff${pretty}`, "utf16le")],
    ["numbers in quotes", "cluster.json", pretty.replace(/(?<= )\d+/g, '"$&"')],
    ["JSON under any name", "cluster", pretty],
    ["YAML with a bare numeric topic", "cluster.yaml", stringify(SNAPSHOT).replace('"007"', "007")],
    ["YAML with CR alone", "cluster.yaml", stringify(SNAPSHOT).replaceAll("\n", "\r")],
    ["YAML in a code fence", "cluster.yaml", `\`\`\`yaml\n${stringify(SNAPSHOT)}\`\`\`\n`],
    ["JSON below a prompt and above a message", "cluster.json", `$ cat cluster.json\n${pretty}\nSaved 2 brokers.\n`],
    ["YAML under any name", "cluster.txt", stringify(SNAPSHOT)],
  ])("%s reads the same", async (_, name, content) => {
    expect(await snapshotFrom(content, name)).toEqual(await snapshotFrom(SNAPSHOT));
  });

  test.each([
    ["", "it is empty"],
    [pretty.slice(0, 60), "as if cut off"],
    ['{"brokers": [\n1,\n], "partitions": []}', "line 2 has a comma with nothing after it"],
    [`${pretty}\n${pretty.replace("007", "008")}`, "nothing says which is the snapshot"],
    ["[".repeat(100_000), "nested too deeply"],
    [[], "it is not a snapshot"],
    [{ partitions: [] }, "brokers is missing"],
    [{ ...SNAPSHOT, version: 2 }, "version must be 1"],
    [{ ...SNAPSHOT, brokers: [{ id: 1 }, { id: 1 }] }, "broker 1 is listed twice"],
    [{ ...SNAPSHOT, brokers: [{ id: 1, state: "gone" }] }, 'brokers[0].state must be "live" or "dead", not "gone"'],
    [withPartition({ size_bytes: "1,5" }), 'partitions[0].size_bytes must be a plain number, 0 or more, not "1,5"'],
    [withPartition({ replicas: [1, 1] }), "names each broker once"],
    [withPartition({ replicas: [] }), "one broker or more"],
    [withPartition({ topic: "a\u001b[2J" }), "must be a topic name"],
    [withPartition({ leader: 9 }), "is not one of its replicas"],
    [withPartition({ removing: [1] }), "both replicas and removing"],
  ])("damaged input %# is refused with its cause", async (content, cause) => {
    await expect(snapshotFrom(content)).rejects.toThrow(cause);
  });

  test("a file past the limit, and a YAML bomb, are refused", async () => {
    const huge = scratchFile("huge.json", "");
    truncateSync(huge, 300 * 1024 ** 2);
    await expect(readSnapshot(huge)).rejects.toThrow("limit of 256 MiB");
    const bomb = [
      "a0: &a0 [x]",
      ...Array.from({ length: 20 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`),
    ].join("\n");
    await expect(snapshotFrom(bomb, "bomb.yaml")).rejects.toThrow("alias");
  });

  test("any damage gives a snapshot or our own error", async () => {
    const paths = { json: scratchFile("a.json"), yaml: scratchFile("a.yaml") };
    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom("json", "yaml"),
        fc.nat(),
        fc.nat(8),
        fc.string({ maxLength: 3 }),
        async (format, at, cut, inserted) => {
          const text = format === "json" ? pretty : stringify(SNAPSHOT);
          writeFileSync(
            paths[format],
            text.slice(0, at % text.length) + inserted + text.slice((at % text.length) + cut),
          );
          return readSnapshot(paths[format]).then(
            () => true,
            (error) => error instanceof OperatorError,
          );
        },
      ),
      { ...SEEDED, numRuns: 600 },
    );
  });
});

describe("plans", () => {
  test("are written a partition to a line", () => {
    expect(
      formatPlan({
        clusterId: "c",
        moves: [
          { topic: "a", partition: 0, replicas: [1], from: [4] },
          { topic: "a", partition: 1, replicas: [2], from: [4] },
        ],
      }),
    ).toBe(
      '{"version":1,"cluster_id":"c","partitions":[\n{"topic":"a","partition":0,"replicas":[1],"from":[4]},\n{"topic":"a","partition":1,"replicas":[2],"from":[4]}\n]}\n',
    );
  });

  test("read back as they were written", async () => {
    const ids = fc.uniqueArray(fc.nat(2000), { minLength: 1, maxLength: 4 });
    const move = fc.record({
      topic: fc.stringMatching(/^[\w.-]{1,20}$/),
      partition: fc.nat(),
      replicas: ids,
      from: ids,
    });
    const moves = fc.uniqueArray(move, { selector: ({ topic, partition }) => `${topic}-${partition}` });
    const path = scratchFile("plan.json");
    await fc.assert(
      fc.asyncProperty(fc.record({ clusterId: fc.string(), moves }), async (plan) => {
        writeFileSync(path, formatPlan(plan));
        expect(await readPlan(path)).toEqual(plan);
      }),
      SEEDED,
    );
  });

  const entry = { topic: "a", partition: 0, replicas: [1, 2] };
  test("Apache's own form is accepted", async () => {
    expect(await readPlan(scratchFile("plan.json", { partitions: [{ ...entry, log_dirs: ["any", "any"] }] }))).toEqual({
      moves: [entry],
    });
    expect(await readPlan(scratchFile("plan.json", { partitions: [{ ...entry, log_dirs: ["any", "/d"] }] }))).toEqual({
      moves: [{ ...entry, logDirs: ["any", "/d"] }],
    });
  });

  test.each([
    [{ partitions: [entry, entry] }, "a-0 is listed twice"],
    [{ partitions: [{ ...entry, log_dirs: ["any"] }] }, "2 replicas but 1 in log_dirs"],
    [JSON.stringify([entry, { ...entry, partition: 1 }], null, 2), "it is not a reassignment plan"],
    [{ version: 1, topics: [] }, "partitions is missing"],
    [SNAPSHOT, "it is a snapshot"],
  ])("%j is refused", async (content, cause) => {
    await expect(readPlan(scratchFile("plan.json", content))).rejects.toThrow(cause);
  });
});

describe("settings", () => {
  const read = (name: string, content: string, overrides = {}) =>
    readSettings(scratchFile(name, content), new Map(Object.entries(overrides)));

  test.each([
    [
      "server.properties",
      "node.id=1\r\n# note\r\nconfluent.balancer.disk.max.load = 0.5 \r\nconfluent.balancer.exclude.topic.names=a,\\\r\n  b",
    ],
    ["brackets.properties", "disk.max.load=0.5\nconfluent.balancer.exclude.topic.names=[a, b]"],
    ["flat.yaml", "confluent.balancer.disk.max.load: 0.5\nconfluent.balancer.exclude.topic.names: a, b"],
    ["pasted.yaml", "disk.max.load:\u00a00.5\nexclude.topic.names:\u00a0[a,\u00a0b]"],
    ["nested.yml", "confluent:\n  balancer:\n    disk.max.load: 0.5\n    exclude:\n      topic.names: [a, b]"],
  ])("%s", async (name, content) => {
    expect(await read(name, content)).toMatchObject({
      settings: { maxDiskLoad: 0.5, excludedTopicNames: ["a", "b"] },
      warnings: [],
    });
  });

  test.each(['"a"', "a;b", "a b", "a # keep", "a*"])("an excluded topic written as %s gets a warning", async (odd) => {
    for (const key of ["names", "prefixes"]) {
      const { settings, warnings } = await read("a.properties", `exclude.topic.${key}=c,${odd}`);
      expect([...settings.excludedTopicNames, ...settings.excludedTopicPrefixes]).toContain("c");
      expect(warnings).toMatchObject([{ code: "EXCLUDES_NOTHING", details: [odd] }]);
    }
  });

  test.each(["throttle.bytes.per.second=-1", "throttle.bytes.per.second=-2", "max.replicas=2147483647"])(
    "Confluent's %s leaves the default, with a warning",
    async (line) => {
      expect(await read("a.properties", `confluent.balancer.${line}`)).toMatchObject({
        settings: { throttleBytesPerSec: 10_485_760, maxReplicasPerBroker: 10_000 },
        warnings: [{ code: "SETTINGS_IGNORED", message: expect.stringContaining(line) }],
      });
    },
  );

  test("an override beats the file, with or without the prefix", async () => {
    const { settings } = await read("a.properties", "confluent.balancer.max.replicas=5", { "disk.max.replicas": "7" });
    expect(settings.maxReplicasPerBroker).toBe(7);
  });

  test("a typo is refused with a suggestion, and one of Confluent's other settings is only warned of", async () => {
    const typo = read("a.properties", "confluent.balancer.disk.max.laod=0.5");
    await expect(typo).rejects.toMatchObject({
      findings: [{ next: "Did you mean confluent.balancer.disk.max.load?" }],
    });
    expect((await read("a.properties", "confluent.balancer.demotion.support.enabled=true")).warnings).toMatchObject([
      { code: "SETTINGS_IGNORED" },
    ]);
    await expect(read("a.yaml", "throttle.bytes.per.secnd: 5MB")).rejects.toThrow(
      "no setting throttle.bytes.per.secnd",
    );
    expect((await read("a.properties", "confluent.balancer.heal.uneven.trigger=x")).warnings).toMatchObject([
      { details: [expect.stringContaining("did you mean confluent.balancer.heal.uneven.load.trigger?")] },
    ]);
    await expect(read("a.properties", "confluent.balancer.disk.max.load=85")).rejects.toThrow(
      "a fraction above 0 and at most 1",
    );
  });
});

describe("the state file", () => {
  const open = async (path: string, clusterId = "c") => {
    const log = new StateFile(path, clusterId);
    return { log, read: await log.read(0) };
  };

  test("a record that the disk takes only in part is a failure", () => {
    const program = `import { StateFile } from "./src/formats/state-file.ts";
      await new StateFile(process.argv[1], "c").append("x".repeat(5000)).catch(({ message }) => console.log(message));`;
    const node = [process.execPath, "--import", "tsx", "--input-type=module", "-e", program, scratchFile("state")];
    const printed = execFileSync("sh", ["-c", 'ulimit -f 1 && exec "$@"', "sh", ...node], {
      encoding: "utf8",
      env: { ...process.env, TSX_DISABLE_CACHE: "1" },
    });
    expect(printed).toMatch(/^Cannot write .*state: only part of a record fitted/);
  });

  test("a line torn by a crash spoils no other, and readers agree on offsets whatever the line endings", async () => {
    const path = scratchFile("state");
    const { log } = await open(path);
    await log.append("one");
    const { nextOffset } = await log.read(0);
    appendFileSync(path, "\ntor");
    expect((await log.read(nextOffset)).records).toEqual([]);
    await log.append("two");
    const rest = [
      { offset: 2, value: "tor" },
      { offset: 3, value: "two" },
    ];
    expect((await log.read(nextOffset)).records).toEqual(rest);
    writeFileSync(path, readFileSync(path, "utf8").replaceAll("\n", "\r\n"));
    expect(
      (await open(path)).read.records.slice(2).map(({ offset, value }) => ({ offset, value: value.trim() })),
    ).toEqual(rest);
  });

  test("an editor that drops the last line break loses no record, and one that writes bare CRs is noticed", async () => {
    const path = scratchFile("state");
    await (await open(path)).log.append('{"a":1}');
    const [saved, { read }] = [readFileSync(path, "utf8"), await open(path)];
    writeFileSync(path, saved.trimEnd());
    const { log, read: trimmed } = await open(path);
    expect(trimmed).toEqual(read);
    await log.append("two");
    expect((await log.read(trimmed.nextOffset)).records).toEqual([{ offset: 2, value: "two" }]);
    writeFileSync(path, saved.replaceAll("\n", "\r"));
    await expect(open(path)).rejects.toThrow("saved in another form");
  });

  test("another cluster's file, or some other file, is refused", async () => {
    const path = scratchFile("state");
    await (await open(path)).log.append("one");
    await expect(open(path, "other")).rejects.toThrow("another cluster");
    await expect(open(scratchFile("plan.json", "{}"))).rejects.toThrow("not a state file");
  });
});
