import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { assignmentJson, readReassignment, readTopicsToMove } from "../../src/formats/plans/reassignment-file.ts";
import { generatePlan } from "../../src/plan/generate.ts";
import { runCommand } from "../support/command.ts";
import { fixturePath, samplesOf } from "../support/fixtures.ts";
import { scratchFile } from "../support/scratch.ts";
import { refusalsOf, removing, snapshotOf } from "../support/snapshots.ts";

const run = (args: string) => runCommand(args.split(" "), { name: "kafka-reassign-partitions" });
const read = (path: string) => readReassignment({ flag: "--reassignment-json-file", path });
const generate = (snapshot, topics: string[], listed: number[], options = {}) =>
  generatePlan(snapshot, new Set(topics), listed, removing([], { rebalance: { quick: true }, ...options }));

describe("--generate", () => {
  test("a new broker gets its share of the smallest partitions, and no more moves", () => {
    const sizes = [1, 9, 9, 1, 9, 9];
    const snapshot = snapshotOf(
      "1 2 3",
      sizes.map((sizeBytes, at) => ({ replicas: [at < 3 ? 1 : 2], sizeBytes })),
    );
    const { moves } = generate(snapshot, ["orders"], [1, 2, 3], { goals: ["replicas"], rackAware: false }).plan;
    expect(moves.map(({ replicas, sizeBytes }) => [replicas, sizeBytes])).toEqual([
      [[3], 1],
      [[3], 1],
    ]);
  });

  test("other topics take up disk room, and only listed brokers need a rack", () => {
    const brokers = [{ id: 1 }, { id: 2, rack: "a", diskBytes: 100 }];
    const partitions = [
      { replicas: [1], sizeBytes: 20 },
      { topic: "other", replicas: [2], sizeBytes: 70 },
    ];
    const refusals = (listed: number[]) =>
      refusalsOf(() => generate(snapshotOf(brokers, partitions), ["orders"], listed));
    expect(refusals([2])).toMatchObject([{ code: "NO_DISK_ROOM" }]);
    expect(refusals([1, 2])).toMatchObject([
      { message: expect.stringContaining("Not all brokers have rack information") },
    ]);
  });

  test("works on a snapshot, and --execute previews its --output there", async () => {
    const [snapshot, output] = ["--snapshot docs/examples/cluster.yaml", scratchFile("plan.json")];
    const { code, stdout } = await run(`--generate ${snapshot} --topics .* --broker-list 1,2,3,5 --output ${output}`);
    const lines = stdout.split("\n");
    expect([code, lines.length, lines[3]]).toEqual([0, 6, "Proposed partition reassignment configuration"]);
    expect(JSON.parse(lines[4]).partitions.flatMap(({ replicas }) => replicas)).not.toContain(4);
    const previewed = JSON.parse(
      (await run(`--execute ${snapshot} --reassignment-json-file ${output} --format json`)).stdout,
    );
    expect(previewed).toMatchObject({
      result: "planned",
      partitions: JSON.parse(readFileSync(output, "utf8")).partitions,
    });
  });
});

describe("plan files", () => {
  test.each(samplesOf("plans").filter(([, expected]) => Array.isArray(expected)))(
    "the sample %s",
    async (name, expected) => {
      const { plan } = await read(fixturePath(`plans/${name}`));
      expect(plan.moves.map(({ logDirs, ...move }) => ({ ...move, log_dirs: logDirs }))).toEqual(expected);
    },
  );

  test("a fault has Apache's words, and its line beneath them", async () => {
    const path = scratchFile(
      "plan.json",
      '{"partitions":[\n{"topic":"a","partition":0,"replicas":[1]},\n{"topic":"a"}]}',
    );
    await expect(read(path)).rejects.toMatchObject({
      findings: [
        {
          message: "No such field exists: `partition`",
          details: [expect.stringMatching(/plan.json: line 3.*entry 2/)],
        },
      ],
    });
  });

  test.each([{ version: 2 }, { topics: {} }, { topics: ["a"] }, [1], { topics: [{ topic: "a" }, { topic: "a" }] }])(
    "the fault of the topics file %j names that file",
    async (content) => {
      const path = scratchFile("topics.json", content);
      await expect(readTopicsToMove({ flag: "--topics-to-move-json-file", path })).rejects.toMatchObject({
        findings: [{ details: [expect.stringContaining(path)] }],
      });
    },
  );

  test("what we write is read back, and any other JSON is read or refused in words", async () => {
    const ids = fc.uniqueArray(fc.nat(), { minLength: 1, maxLength: 4 });
    const move = fc.record({
      topic: fc.stringMatching(/^[\w.-]{1,20}$/),
      partition: fc.nat(),
      replicas: ids,
      from: ids,
    });
    await fc.assert(
      fc.asyncProperty(
        move,
        fc.constantFrom("topic", "partition", "replicas", "from", "log_dirs"),
        fc.jsonValue(),
        async (move, key, value) => {
          const plan = { clusterId: "c", moves: [move] };
          expect((await read(scratchFile("plan.json", assignmentJson(plan)))).plan).toEqual(plan);
          await read(scratchFile("plan.json", { partitions: [{ ...move, [key]: value }] })).catch((error) =>
            expect(error.findings).toMatchObject([{ code: "BAD_FILE" }]),
          );
        },
      ),
      { seed: 1, numRuns: 60 },
    );
  });
});

const NOWHERE = "--bootstrap-server 127.0.0.1:1";
const PLAN = "--reassignment-json-file test/fixtures/plans/no-version-no-log-dirs.json";

test.each([
  ["--list --zookeeper z:2181", "give a broker with --bootstrap-server"],
  [`${NOWHERE} --cancel`, 'Missing required argument "[reassignment-json-file]"'],
  [`${NOWHERE} --cancel --all ${PLAN}`, `can't be used with option "[all]"`],
  [`${NOWHERE} --execute ${PLAN} --wait-timeout 1h`, 'Option "[wait-timeout]" needs option "[wait]"'],
  [`${NOWHERE} --execute ${PLAN} --throttle auto`, 'set to auto needs option "[wait]"'],
  [`${NOWHERE} --execute ${PLAN} --throttle 0 --wait`, "would never end"],
  [`${NOWHERE} --execute ${PLAN} --dry-run --rollback-file ${PLAN.split(" ")[1]}`, "would overwrite"],
  [`${NOWHERE} --execute ${PLAN} --dry-run --output p.json --rollback-file ./p.json`, "a file of its own"],
  [`${NOWHERE} --list --debug --command-config absent`, "(dist/cli/bundle.js:"],
  [`--snapshot s.json --verify ${PLAN}`, `can't be used with action "[verify]"`],
  ["--help", "Exit codes"],
])("%s is answered on stderr, with exit code 1", async (args, cause) => {
  expect(await run(args)).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
});

test("an unreachable cluster is Apache's kind of error, with our advice on stderr", async () => {
  expect(await run(`${NOWHERE} --list`)).toEqual({
    code: 1,
    stdout: "Error: Cannot reach the cluster.\n",
    stderr: expect.stringContaining("connection refused"),
  });
});

test("the manual lists every flag", async () => {
  const flags = (await run("--help")).stderr.match(/(?<=^ {2})--[a-z-]+/gm).filter((flag) => flag !== "--help");
  const manual = ["reassign-partitions", "flags"].map((page) => readFileSync(`docs/${page}.md`, "utf8")).join("");
  expect(flags.length).toBeGreaterThan(40);
  expect(flags.filter((flag) => !new RegExp(`\`${flag}[ \`]`).test(manual))).toEqual([]);
});
