import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands.ts";
import { actionOf, flagOf } from "../../src/cli/flags/actions.ts";
import { unique } from "../../src/model/collections.ts";
import { operationCommand } from "../../src/model/operation/kinds.ts";
import { resultOf } from "../support/advisor.ts";
import { MISUSE, runAny, startAny } from "../support/any-command.ts";
import { lineOf, NEEDED, samplePath, sampleWorld } from "../support/flag-samples.ts";
import { helpTexts } from "../support/help-texts.ts";
import { scratchFile } from "../support/scratch.ts";
import { wordsOf } from "../support/shell.ts";
import { MIB, World } from "../support/simulated-world.ts";

/** Every command of ours that we print is taken by its parser, and runs. */

const CLUSTER = ["--bootstrap-server", "simulated:9092"];
const OURS = `kafka-(?:${[...COMMANDS.keys()].join("|")})`;

/** As a dry run where the action has one. It may be refused for the cluster's state, but not for its flags. */
async function expectTaken(name: string, words: string[]) {
  const { actions } = await COMMANDS.get(name.replace("kafka-", ""))();
  const hasDryRun = actions[actionOf(actions, words)]?.uses.includes("--dry-run");
  const cluster = words.some((word) => /^--(bootstrap-server|snapshot|client-config|size-topic)$/.test(word))
    ? []
    : CLUSTER;
  const world = sampleWorld();
  const started = await startAny(world, name, [...cluster, ...words, ...(hasDryRun ? ["--dry-run"] : [])]);
  if (name === "kafka-balancer") void world.clock.sleep(1000).then(() => started.interrupt());
  const { stdout, stderr } = await started.finished;
  expect
    .soft(stdout + stderr, `${name} ${words.join(" ")}`)
    .not.toMatch(new RegExp(`${MISUSE.source}|Unexpected failure`));
}

test("the commands that messages name", async () => {
  const value = String.raw`(?: (?:[A-Z][A-Z_:=]+|\d+|brokers|\$\{[^}]*\}\S*))?`;
  const mention = new RegExp(
    String.raw`(${OURS})((?: (?:--[a-z-]+|\$\{(?:brokerFlag|dirFlags)\([^}]*\})${value})+)`,
    "g",
  );
  const found = readdirSync("src", { recursive: true })
    // Those two are run as they are printed, below.
    .filter(
      (path) =>
        path.endsWith(".ts") &&
        !path.endsWith("operation/kinds.ts") &&
        !/^cli.*(command|flags|ballast)\.ts$/.test(path),
    )
    .map((path) => readFileSync(join("src", path), "utf8").replace(/^\s*(\/\/|\/?\*).*/gm, ""))
    .flatMap((text) => [...text.replace(/ \$\{(brokerFlag|dirFlags)\([^}]*\}/g, " --broker-id").matchAll(mention)])
    .map(([, name, rest]) => [name, ...rest.match(/--[a-z-]+/g)].join(" "));
  expect(unique(found).length).toBeGreaterThan(15);
  for (const [name, ...flags] of unique(found).map((line) => line.split(" "))) {
    const short = name.replace("kafka-", "");
    const { actions } = await COMMANDS.get(short)();
    const action = actionOf(actions, flags);
    // A message may leave out what its reader has to choose, such as the topic.
    const hasEntity = flags.some((flag) => /^--(entity-|broker)/.test(flag));
    const needed = (NEEDED[`${short} ${flagOf(action ?? "")}`]?.split(" ") ?? []).filter(
      (flag) => !(flag === "--topic" && hasEntity) && !(flag === "--add-config" && flags.includes("--delete-config")),
    );
    await expectTaken(name, lineOf([...needed, ...flags]));
  }
});

test("the commands that start, resume and cancel each kind of operation", async () => {
  const subjects = { brokerIds: [3, 4], logDir: { brokerId: 4, path: "/a b" } };
  for (const kind of ["removal", "emptying", "rebalance", "rollback", "demotion", "restoration", "recovery"]) {
    for (const action of ["run", "resume", "cancel"] as const) {
      const [name, ...words] = wordsOf(operationCommand({ kind, ...subjects }, action));
      await expectTaken(name, words);
    }
  }
});

test("the examples of every --help", async () => {
  const examples = [...(await helpTexts()).values()]
    .flatMap((help) => help.replace(/\\\n/g, "").match(new RegExp(`^  ${OURS} .*`, "gm")) ?? [])
    .map((line) => wordsOf(line.replace(/ > \S+$/, "")));
  expect(examples.length).toBeGreaterThan(25);
  for (const [name, ...words] of examples)
    await expectTaken(
      name,
      words.map((word) => (/^\w+\.(json|yaml|properties)$/.test(word) ? samplePath(`example-${word}`) : word)),
    );
});

test("the flags that the preview of a plan file suggests work there, and then on the cluster", async () => {
  const run = (...flags: string[]) =>
    runAny(
      sampleWorld(),
      "reassign-partitions",
      lineOf(["--execute", "--reassignment-json-file=@wider.json", ...flags]),
    );
  const { stdout, stderr } = await run("--snapshot");
  expect(stderr.match(/--[a-z-]+/g)).toEqual([
    "--racks",
    "--disable-rack-aware",
    "--disallow-replication-factor-change",
  ]);
  expect((await run("--snapshot", "--disable-rack-aware")).stderr).not.toContain("racks");
  expect((await run("--snapshot", "--racks=1=a,2=b,3=c,4=a")).stderr).not.toContain("racks");
  expect(await run("--snapshot", "--disallow-replication-factor-change")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is changed from 2 to 3"),
  });
  expect(stdout).toContain("with --wait and without --snapshot");
  expect((await run("--bootstrap-server", "--wait", "--disable-rack-aware")).code).toBe(0);
});

describe("the advisor's commands", () => {
  const PLANNING = [
    "--tolerance",
    "20",
    "--disable-rack-aware",
    "--exclude-topics",
    "kept",
    "--override",
    "max.replicas=99",
  ];
  const audit = async (world: World, ...flags: string[]) =>
    resultOf(await runAny(world, "advisor", [...CLUSTER, "--cluster", "--format", "json", ...flags]));

  async function runPrinted(world: World, commands: string[]) {
    const file = scratchFile("plan.json");
    for (const line of commands) {
      const [name, ...words] = wordsOf(line.replace(/factor-\d+\.json/, file));
      const { code, stderr } = await runAny(world, name, words);
      expect([code, stderr], line).toEqual([0, expect.not.stringMatching(MISUSE)]);
    }
  }

  test("give each topic a spare replica, touch no other, and lower no min.insync.replicas", async () => {
    const world = new World()
      .topic(
        "pay.in",
        [
          [1, 2],
          [2, 3],
        ],
        MIB,
      )
      .topic("pay-in", [[1, 2]], MIB)
      .topic("kept", [[1, 2]], MIB);
    world.topic("strict", [[1, 2, 3]], MIB).topic("lone", [[4]], MIB);
    for (const [topic, minIsr] of Object.entries({ "pay.in": 2, "pay-in": 1, kept: 2, strict: 3, lone: 1 }))
      world.setConfig("topic", topic, "min.insync.replicas", String(minIsr));
    const { FACTOR_AT_MIN_ISR, SINGLE_REPLICA } = await audit(world, ...PLANNING);
    expect(FACTOR_AT_MIN_ISR.commands.join()).not.toContain("kafka-configs");
    expect(FACTOR_AT_MIN_ISR.fix).toContain("until that is lifted: kept");
    await runPrinted(world, [...FACTOR_AT_MIN_ISR.commands, ...SINGLE_REPLICA.commands]);
    const factors = Object.fromEntries(world.partitions().map(({ topic, replicas }) => [topic, replicas.length]));
    expect(factors).toMatchObject({ "pay.in": 3, "pay-in": 2, kept: 2, strict: 4, lone: 3 });
    expect((await audit(world)).FACTOR_AT_MIN_ISR.evidence).toEqual([expect.stringMatching(/^kept:/)]);
  });

  test.each([
    [[1, 2], "First add 1 broker.", /--replication-factor 3 /],
    [[1, 2, 3], "Where there are too few brokers", /^kafka-configs .* min.insync.replicas=2$/],
  ])("never let a write rest on one replica, where a topic is on all of %j", async (ids, fix, command) => {
    const world = new World({ brokers: ids.length }).topic("pay", [ids], MIB);
    world.setConfig("topic", "pay", "min.insync.replicas", String(ids.length));
    const { FACTOR_AT_MIN_ISR: finding } = await audit(world);
    expect([finding.fix, finding.commands[0]]).toEqual([expect.stringContaining(fix), expect.stringMatching(command)]);
    expect(finding.commands.join()).not.toContain("replicas=1");
    if (ids.length < 3) world.kafka.startBroker(3, "zone-c");
    await runPrinted(world, finding.commands);
  });

  test("are all taken, with the flags that they repeat", async () => {
    const world = new World()
      .topic("crowded", [[1, 4, 2]], MIB)
      .topic("hurt", [[5, 3, 1]], MIB)
      .topic("moving", [[1, 2, 3]], 1e5 * MIB);
    world.kafka.stopBroker(1);
    world.kafka.startBroker(1, "zone-a");
    await world.clock.sleep(30_000);
    const commands = new Map<string, string[]>();
    const collect = async () => {
      for (const { id, commands: lines } of (
        await audit(world, ...PLANNING.filter((flag) => flag !== "--disable-rack-aware"))
      ).findings)
        if (lines.length > 0) commands.set(id, lines);
    };
    world.setConfig("broker", 2, "leader.replication.throttled.rate", "5");
    await collect();
    world.kafka.reassign({ topic: "moving", partition: 0, replicas: [1, 5, 3] });
    world.setConfig("topic", "moving", "follower.replication.throttled.replicas", "0:5");
    await collect();
    world.kafka.stopBroker(5);
    await collect();
    expect([...commands.keys()]).toEqual(
      expect.arrayContaining([
        "RACK_VIOLATION",
        "LEADERS_DISPLACED",
        "THROTTLE_ORPHANED",
        "THROTTLE_HALF_SET",
        "REASSIGNMENT_STUCK",
        "DEAD_BROKER",
        "NO_DEFAULT_QUOTA",
      ]),
    );
    for (const [name, ...words] of [...commands.values()].flat().map(wordsOf)) await expectTaken(name, words);
  });
});
