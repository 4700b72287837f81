import { describe, expect, test, vi } from "vitest";
import { ballast, SUBCOMMANDS } from "../../src/cli/ballast.ts";
import { runAny, startAny } from "../support/any-command.ts";
import { useContexts } from "../support/contexts.ts";
import { samplePath, sampleWorld } from "../support/flag-samples.ts";
import { wordsOf } from "../support/shell.ts";
import { stateOf } from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";

const usual = (more = "cluster_id: simulated, throttle: 3MB") =>
  useContexts(`contexts: {prod: {bootstrap_server: "prod:9", command_config: prod.properties, ${more}}}`, {
    "prod.properties": "client.id=from-context",
  });
const run = (world: World, line: string, options = {}) => {
  const [name, ...words] = line.split(" ");
  return runAny(world, name, words, options);
};
const REMOVE = "remove-brokers --broker-id 4 --delete";

describe.each([
  `${REMOVE} --dry-run`,
  "rebalance-cluster --report",
  "rolling-restart --describe",
  "reassign-partitions --list",
  "configs --describe --topic orders",
  "advisor --cluster",
  "status",
  "history",
  "top",
])("%s", (line) => {
  test.each(["flag", "variable"])("connects as the context in the %s says", async (how) => {
    usual();
    vi.stubEnv("KAFKA_BALLAST_CONTEXT", how === "flag" ? "another" : "prod");
    const { code, stderr, deeds } = await run(sampleWorld(), how === "flag" ? `${line} --context prod` : line);
    expect(code, stderr).toBe(0);
    expect(deeds[1]).toMatchObject([
      { bootstrap: [{ host: "prod", port: 9 }], clientId: "from-context", context: { clusterId: "simulated" } },
    ]);
  });

  test("refuses an unknown context before it connects", async () => {
    usual();
    const { code, stdout, stderr, deeds } = await run(sampleWorld(), `${line} --context prd`);
    expect([code, stdout + stderr, deeds.flat()]).toEqual([1, expect.stringContaining("It has prod."), []]);
  });
});

test("no context applies unless it is named, or to a snapshot", async () => {
  usual();
  expect((await run(sampleWorld(), REMOVE)).stderr).toContain("No cluster is named");
  vi.stubEnv("KAFKA_BALLAST_CONTEXT", "prod");
  const onFile = `--snapshot ${samplePath("topics.txt")}`;
  expect(await run(sampleWorld(), `${REMOVE} ${onFile}`)).toMatchObject({
    code: 0,
    stdout: expect.not.stringContaining("prod"),
  });
  for (const line of [REMOVE, "reassign-partitions --generate --topics orders --broker-list 1,2"])
    expect(await run(sampleWorld(), `${line} ${onFile} --context prod`)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/be used with/),
    });
});

test("flags win, and without a cluster id the cluster is then not called by the context's name", async () => {
  const line = `${REMOVE} --dry-run --context prod --bootstrap-server other:1 --command-config ${samplePath("client.properties")}`;
  usual();
  const pinned = await run(sampleWorld(), line);
  expect(pinned.deeds[1]).toMatchObject([
    { bootstrap: [{ host: "other" }], clientId: "ops", context: { clusterId: "simulated" } },
  ]);
  expect(pinned.stdout).toContain("cluster prod (simulated)");
  usual("throttle: 3MB");
  const { stdout, stderr } = await run(sampleWorld(), line);
  expect([stdout, stderr]).toEqual([
    expect.not.stringContaining("prod"),
    expect.stringContaining("may be another cluster"),
  ]);
});

test.each([
  [`${REMOVE} --dry-run`, "Remove broker 4 from cluster prod (simulated)"],
  [`${REMOVE} --dry-run --format markdown`, "cluster prod"],
  [`${REMOVE} --dry-run --format json`, '"context": "prod"'],
  ["rebalance-cluster --report", "Balance of cluster prod (simulated)"],
  ["rebalance-cluster --demote 1 --dry-run", "of cluster prod (simulated)"],
  ["rolling-restart --execute --dry-run --broker-ids 2,3", "Restart 2 nodes of cluster prod"],
  [`configs --apply ${samplePath("configs.yaml")} --dry-run`, "to cluster prod"],
  ["advisor --cluster", "Audit of cluster prod (simulated)"],
  ["status", "Cluster prod (simulated) at"],
  ["top", "Topics of cluster prod (simulated)"],
  ["top --partitions --broker 1", "Partitions on broker 1 of cluster prod (simulated)"],
])("the heading of %s names the context", async (line, heading) => {
  usual();
  expect((await run(sampleWorld(), `${line} --context prod`)).stdout).toContain(heading);
});

test("a question names the context, which may come before the subcommand", async () => {
  usual();
  const [world, confirm] = [sampleWorld(), vi.fn(async () => false)];
  const words = `--context prod ${REMOVE}`.split(" ");
  await SUBCOMMANDS.get("remove-brokers")();
  const command = { run: (name, _, context) => ballast.run(name, words, { ...context, confirm }) };
  await world.run("", { command, holdsClock: true });
  expect(confirm.mock.calls).toEqual([["Cluster prod: Remove broker 4?"]]);
});

describe("the context's throttle", () => {
  const rateOf = async (line: string) =>
    JSON.parse((await run(sampleWorld(), `${line} --context prod --dry-run --format json`)).stdout)
      .throttle_bytes_per_sec;

  test("is that of a new operation, unless a flag gives one", async () => {
    usual();
    expect(await rateOf(REMOVE)).toBe(3e6);
    expect(await rateOf(`${REMOVE} --throttle 4MB`)).toBe(4e6);
    expect(await rateOf(`${REMOVE} --override throttle.bytes.per.second=5000000`)).toBe(5e6);
  });

  test("leaves the rate of an operation that is paused or resumed", async () => {
    usual();
    const world = sampleWorld(1000 * MIB);
    await run(world, `${REMOVE} --context prod --throttle 1MB --wait-timeout 3s`);
    for (const line of ["remove-brokers --pause", "remove-brokers --resume", `${REMOVE} --wait-timeout 3s`]) {
      expect((await run(world, `${line} --context prod`)).code).not.toBe(1);
      expect((await stateOf(world)).operation.throttleBytesPerSec).toBe(1e6);
    }
  });

  test.each([
    [`${REMOVE} --dry-run`, true],
    ["top", false],
    ["advisor --cluster", false],
    ["rebalance-cluster --report", false],
    ["rebalance-cluster --export-snapshot -", false],
  ])("when it is auto, only a plan waits for a sample: %s", async (line, waits) => {
    usual("throttle: auto");
    const { code, stderr } = await run(sampleWorld(), `${line} --context prod`);
    expect([code, stderr.includes("Watching the traffic")]).toEqual([0, waits]);
  });

  test("holds for Apache's --execute, which cannot find a rate by itself", async () => {
    const [world, line] = [
      sampleWorld(),
      `reassign-partitions --context prod --execute --reassignment-json-file ${samplePath("plan.json")}`,
    ];
    usual("throttle: auto");
    expect(await run(world, line)).toMatchObject({ code: 1, stderr: expect.stringContaining("Add --wait") });
    usual();
    expect((await run(world, line)).stdout).toContain("The inter-broker throttle limit was set to 3000000 B/s");
  });

  test("is the service's setting", async () => {
    usual();
    const world = sampleWorld();
    const service = await startAny(world, "balancer", ["--context", "prod", "--override", "enable=true"]);
    await world.until(() => service.output.stdout.includes("Using the context prod."));
    service.interrupt();
    expect((await service.finished).stdout).toContain("throttle.bytes.per.second=3000000");
  });
});

test("the commands that are printed carry the context, and run as they are", async () => {
  usual();
  const world = new World().topic("lone", [[4], [4]], 1000 * MIB);
  const { findings } = JSON.parse((await run(world, "advisor --cluster --context prod --format json")).stdout);
  const [generate] = findings.find(({ id }) => id === "SINGLE_REPLICA").commands;
  expect(generate).toMatch(/^kafka-reassign-partitions --context prod --generate/);

  await run(world, `${REMOVE} --context prod --wait-timeout 3s`);
  const cancel = "kafka-remove-brokers --context prod --broker-id 4 --cancel";
  const refused = await run(world, "rebalance-cluster --include 4 --context prod --format json");
  expect([refused.stderr, JSON.parse(refused.stdout).errors[0].next]).toEqual([
    expect.stringContaining(cancel),
    expect.stringContaining(cancel),
  ]);
  for (const line of ["rebalance-cluster --describe", "status"])
    expect((await run(world, `${line} --context prod`)).stdout).toContain(
      "kafka-remove-brokers --context prod --broker-id 4 --delete",
    );
  const [name, ...words] = wordsOf(cancel);
  expect((await runAny(world, name, words)).code).toBe(0);
});

describe("a usage error in a script", () => {
  const stderrOf = async (line: string) => (await run(sampleWorld(), `${line} --bootstrap-server a:1`)).stderr;

  test.each([
    ["reassign-partitions --list --wait", 'Option "[wait]" can\'t be used with action "[list]"\n'],
    ["reassign-partitions --list --rollback-file x", 'Option "[rollback-file]" can\'t be used with action "[list]"\n'],
    [
      "reassign-partitions --execute --reassignment-json-file x --throttle auto",
      'Option "[throttle]" set to auto needs option "[wait]"\n',
    ],
    ["configs --describe --topic a --prune", 'Option "[describe]" can\'t be used with option "[prune]"\n'],
    ["configs --alter --dryrun", "dryrun is not a recognized option\n  Did you mean --dry-run?\n"],
  ])("is short for our flags: %s", async (line, cause) => {
    expect(await stderrOf(line)).toBe(`${cause}  See ${line.split(" ")[0]} --help.\n`);
  });

  test.each([
    "reassign-partitions --execute",
    "reassign-partitions --list --throttle 5",
    "configs --topic a",
    "configs --descibe",
  ])("has the table of flags for Apache's: %s", async (line) => expect(await stderrOf(line)).toMatch(/^.*\nUsage: /));
});
