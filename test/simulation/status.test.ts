import { describe, expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands.ts";
import { status } from "../../src/cli/status/command.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { wordsOf } from "../support/shell.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const RATE = "follower.replication.throttled.rate";
const usual = (options = {}) => new World(options).usualTopics();

async function look(world: World, flags = "", options = {}) {
  const { code, stdout } = await world.run(`--check --format json${flags}`, { ...options, command: status });
  const document = JSON.parse(stdout);
  const problems = document.problems ?? [];
  return {
    ...document,
    ...Object.fromEntries(problems.map((one) => [one.id, one])),
    code,
    ids: problems.map(({ id }) => id),
  };
}

async function screenOf(world: World, flags = "--check") {
  return (await world.run(flags, { command: status, columns: 80 })).stdout;
}

/** Runs a printed command as a shell would. */
async function paste(world: World, line: string) {
  const [tool, ...args] = wordsOf(line);
  const { code, stderr } = await world.run(args.join(" "), {
    command: await COMMANDS.get(tool.replace("kafka-", ""))(),
  });
  expect(code, `${line}\n${stderr}`).toBe(0);
}

async function killedMidway(world: World, args: string, start = world.start) {
  const run = start.call(world, args);
  await world.until(() => world.moving().some(({ topic }) => !topic.startsWith("_")));
  run.kill();
  await world.clock.sleep(20_000);
}

test("a sound cluster fits a small screen, at once, and nothing is written", async () => {
  const world = usual();
  const calls = new Set<string>();
  const intercept = async (call, perform) => calls.add(call) && perform();
  expect(await look(world, "", { intercept })).toMatchObject({
    code: 0,
    result: "healthy",
    controller_quorum: { voters: [100], behind: [], leader: 100, dynamic: false },
    partitions: { total: 12, offline: 0, under_min_isr: 0, under_replicated: 0, moving: 0 },
    throttles: [],
    operations: { running: null, demoted: [], excluded: [] },
  });
  expect([...calls].filter((call) => !/^(describe|list|read)/.test(call))).toEqual([]);
  expect(world.clock.monotonicMs()).toBeLessThan(100);
  expect((await screenOf(world)).replace(/ at \S+Z/, "")).toMatchInlineSnapshot(`
    "Cluster simulated: no problems

    Brokers:     5 up, in 3 racks
    Controllers: voter 100; all caught up; 100 active; static
    Partitions:  12 in 2 topics; 0 offline, 0 under min ISR, 0 under-replicated
    Moves:       none
    Throttles:   none
    Maintenance: none
    No operation is running.

    broker  rack    state  disk            stored  replicas  leaders
    1       zone-a  up     ░░░░░░░░   0%  500 MiB         6        3
    2       zone-b  up     ░░░░░░░░   0%  450 MiB         5        1
    3       zone-c  up     ░░░░░░░░   0%  900 MiB        10        3
    4       zone-a  up     ░░░░░░░░   0%  500 MiB         6        3
    5       zone-b  up     ░░░░░░░░   0%  450 MiB         5        2
    "
  `);
});

describe.each([4, 3])("on Kafka %i, the printed commands mend", (major) => {
  test.each([
    ["DEAD_BROKER", (world) => world.kafka.stopBroker(4)],
    ["THROTTLE_ORPHANED", (world) => world.setConfig("broker", 2, RATE, "1000")],
    [
      "LEADERS_DISPLACED",
      async ({ kafka, clock }) => {
        kafka.stopBroker(4);
        kafka.startBroker(4);
        await clock.sleep(5000);
      },
    ],
    ["DISK_NEARLY_FULL", ({ kafka }) => Object.assign(kafka.brokers.get(4), { diskBytes: 600 * MIB })],
    ["LOG_DIR_NEARLY_FULL", (world) => world.disks(4, 600 * MIB, 600 * MIB)],
    [
      "REASSIGNMENT_STUCK",
      async ({ kafka, clock }) => {
        kafka.startBroker(6, "zone-c");
        kafka.reassign({ topic: "orders", partition: 0, replicas: [4, 2, 6] });
        kafka.stopBroker(6);
        await clock.sleep(1000);
      },
    ],
    ["OPERATION_ABANDONED", (world) => killedMidway(world, "--broker-id 4 --delete --no-shutdown --throttle 1MB")],
    ["OPERATION_ABANDONED", (world) => killedMidway(world, "--rebalance --throttle 1MB", world.rebalancer)],
    [
      "OPERATION_ABANDONED",
      async (world) => {
        await world.run("--broker-id 4 --delete --no-shutdown");
        await killedMidway(world, "--rollback --throttle 1MB");
      },
    ],
    [
      "REMOVAL_FAILED",
      (world) => world.run("--broker-id 4 --delete --shutdown-command stop", { shutdown: async () => "exited with 1" }),
    ],
  ])("%s (%#)", async (id, arrange) => {
    const world = usual({ major });
    await arrange(world);
    const before = await look(world);
    expect([before.code, before[id]?.commands.length], before.ids.join()).toEqual([2, 1]);
    await paste(world, before[id].commands[0]);
    expect((await look(world)).ids).not.toContain(id);
  });
});

test("a command keeps the state file, and can be pasted from a narrow screen", async () => {
  const [world, file] = [usual(), scratchFile("state.jsonl")];
  const run = world.start(`--broker-id 4 --delete --throttle 1MB --state-file ${file}`, { holdsClock: true });
  await world.until(() => world.moving().length > 0);
  run.interrupt();
  await run.finished;
  const [command] = /^ {4}kafka-(?:.*\\\n)+.*/m.exec(await screenOf(world, `--state-file ${file}`));
  expect(wordsOf(command).join(" ")).toBe(
    `kafka-remove-brokers --bootstrap-server simulated:9092 --state-file ${file} --broker-id 4 --delete`,
  );
});

test.each([
  ["too few brokers are left", () => new World({ brokers: 3 }).topic("wide", [[1, 2, 3]]), "too few for 1 topic"],
  ["it has the only copy", () => usual().topic("single", [[3]]), "no leader to copy from"],
  [
    "another operation is running",
    async () => {
      const world = usual();
      await killedMidway(world, "--broker-id 4 --delete --throttle 1MB");
      return world;
    },
    "The removal of broker 4 must end first.",
  ],
])("a dead broker's removal is not offered where %s", async (_, arrange, reason) => {
  const world = await arrange();
  world.kafka.stopBroker(3);
  expect((await look(world)).DEAD_BROKER).toMatchObject({ commands: [], fix: expect.stringContaining(reason) });
  expect((await world.run("--broker-id 3 --delete --dry-run")).code).toBe(1);
});

test("a broker that is down says if it was demoted, so that nobody removes it in its maintenance", async () => {
  const world = usual();
  await world.rebalancer("--demote 4").finished;
  for (const id of [4, 5]) world.kafka.stopBroker(id);
  expect(await screenOf(world)).toMatch(
    /broker 4: \d+ replicas, demoted, so perhaps in maintenance\n +broker 5: \d+ replicas\n/,
  );
});

test("an outage is counted, with the worst first", async () => {
  const world = usual().topic("single", [[4]]);
  for (const topic of ["clicks", "orders"]) world.setConfig("topic", topic, "min.insync.replicas", "2");
  world.kafka.voters = [3, 4, 5];
  world.kafka.stopBroker(4);
  const seen = await look(world);
  expect(seen.ids).toEqual(["PARTITIONS_OFFLINE", "BELOW_MIN_ISR", "DEAD_BROKER", "VOTERS_BEHIND", "UNDER_REPLICATED"]);
  expect(seen.partitions).toMatchObject({ offline: 1, under_min_isr: 2, under_replicated: 6 });
  expect(seen.brokers[3]).toMatchObject({ id: 4, state: "dead", replicas: 7, actual_leaders: 0, replica_bytes: null });
  expect((await world.run("--all-brokers", { command: status })).code).toBe(0);
});

test("a running operation is no problem, and shows with its moves, throttles and marks", async () => {
  const world = usual();
  await world.rebalancer("--demote 2").finished;
  const run = world.start("--broker-id 4 --delete --throttle 5MiB");
  await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
  await world.clock.sleep(4000);
  const screen = await screenOf(world);
  for (const line of [
    /^Running: removal of broker 4, moving/m,
    /Progress: /,
    /^Moves: +\d+ partitions? between/m,
    /^Throttles: +5 MiB\/s on \d brokers/m,
    /^Maintenance: +broker 2 demoted; broker 4 excluded \(being removed\)$/m,
  ])
    expect(screen).toMatch(line);
  let finished = false;
  void run.finished.then(() => (finished = true));
  for (; !finished; await world.clock.sleep(1500)) expect((await look(world)).ids).toEqual([]);
});

test("a driver whose clock is behind is not taken for dead", async () => {
  const world = usual();
  const run = world.start("--broker-id 4 --delete --throttle 1MB");
  await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
  const command = {
    run: (name, args, { clock, ...context }) =>
      status.run(name, args, { ...context, clock: { ...clock, wallMs: () => clock.wallMs() + 600_000 } }),
  };
  expect((await world.run("--check", { command })).code).toBe(0);
  run.kill();
});

describe("what does not answer is a problem, and the rest is shown without waiting", () => {
  test.each([
    ["BROKER_UNREACHABLE", ({ kafka }) => kafka.crashBroker(1), { partitions: { under_min_isr: 0 } }],
    ["NO_CONTROLLER", ({ kafka }) => kafka.quorum.stopped.add(100), { controller_quorum: null, throttles: null }],
    [
      "STATE_UNREADABLE",
      (world) => world.autoCreate("_ballast_state", [[5]]).kafka.stopBroker(5),
      { operations: null },
    ],
  ])("%s", async (id, arrange, expected) => {
    const world = usual();
    world.setConfig("broker", 2, RATE, "1000");
    arrange(world);
    const seen = await look(world);
    expect(seen).toMatchObject({ code: 2, [id]: { id }, topics: expect.any(Number), ...expected });
    expect(seen.problems.flatMap(({ commands }) => commands)).toEqual([]);
    expect(world.clock.monotonicMs()).toBeLessThan(200);
  });
});

test("what ACLs refuse is named, and a hidden topic fails the check", async () => {
  const world = usual();
  const intercept = async (call, perform) => {
    if (call === "describeConfigs" || call === "describeQuorum")
      throw refusal("CLUSTER_AUTHORIZATION_FAILED", `no ${call}`);
    return perform();
  };
  const seen = await look(world, "", { intercept });
  expect(seen).toMatchObject({ code: 0, controller_quorum: null, throttles: null });
  expect(JSON.stringify(seen.not_checked)).toMatch(/no describeQuorum.*no describeConfigs/);
  world.kafka.hiddenTopics.add("clicks");
  expect(await look(world)).toMatchObject({ code: 2, ids: ["PARTITIONS_UNSEEN"] });
});

test("an exported snapshot shows what the cluster did", async () => {
  const [world, file] = [usual(), scratchFile("cluster.json")];
  world.kafka.voters = [3, 4, 5];
  world.setConfig("topic", "clicks", "min.insync.replicas", "2");
  world.kafka.stopBroker(4);
  await world.rebalancer(`--export-snapshot ${file}`).finished;
  const [live, saved] = [await look(world), await look(world, ` --snapshot ${file}`)];
  expect(saved).toMatchObject({
    code: 2,
    ids: live.ids,
    brokers: live.brokers,
    controller_quorum: { behind: [4] },
    operations: null,
  });
  expect(saved.partitions.under_min_isr).toBe(2);
});

describe("--watch", () => {
  const watching = (world: World, { rows = undefined, ...options }) =>
    world.start("--watch", {
      ...options,
      command: {
        run: (name, args, context) => status.run(name, args, { ...context, stdout: { ...context.stdout, rows } }),
      },
    });

  test("redraws in place within the terminal's height, outlasts the cluster's absence, and ends when interrupted", async () => {
    const world = usual();
    let isAway = false;
    const intercept = async (_, perform) =>
      isAway ? Promise.reject(refusal("UNREACHABLE", "all gone", true)) : perform();
    const run = watching(world, { columns: 80, rows: 12, intercept });
    const screens = () => run.output.stdout.split("\u001b[H").slice(1);
    await world.until(() => screens().at(-1)?.includes("no problems"));
    isAway = true;
    await world.until(() => screens().at(-1).includes("all gone"));
    isAway = false;
    world.kafka.stopBroker(4);
    await world.until(() => screens().at(-1).includes("Broker 4 is down"));
    run.interrupt();
    expect(await run.finished).toMatchObject({ code: 130, stderr: "" });
    expect(Math.max(...screens().map((screen) => screen.split("\n").length))).toBe(12);
    expect(screens().at(-1)).toMatch(/… and \d+ more lines/);
  });

  test("into a file it appends plain screens, and follows the state", async () => {
    const world = usual();
    const run = watching(world, {});
    await world.clock.sleep(3000);
    await world.rebalancer("--demote 2").finished;
    await world.until(() => run.output.stdout.includes("broker 2 demoted"));
    run.interrupt();
    expect((await run.finished).stdout).not.toContain("\u001b");
  });
});

test("200 brokers with long racks fit 80 columns, and a healthy cluster 24 lines", async () => {
  const world = new World({ brokers: 0 });
  const ids = range(200).map((n) => 100_000 + n);
  for (const id of ids) world.kafka.startBroker(id, `northamerica-northeast1-${"abc"[id % 3]}`);
  for (const topic of range(40))
    world.topic(
      `a-topic-with-a-rather-long-name-${topic}`,
      range(20).map((n) => range(3).map((k) => ids[(20 * topic + n + k) % 198])),
    );
  const healthy = await screenOf(world);
  expect(healthy.split("\n").length).toBeLessThanOrEqual(24);
  for (const id of ids.filter((id) => id % 3 === 0)) world.kafka.stopBroker(id);
  const [ill, all] = [await screenOf(world), await screenOf(world, "--all-brokers")];
  expect(ill.split("\n").length).toBeLessThanOrEqual(55);
  expect(all.match(/^100\d{3} +…/gm)).toHaveLength(200);
  expect([healthy, ill, all].flatMap((screen) => screen.split("\n")).filter(({ length }) => length > 80)).toEqual([]);
});
