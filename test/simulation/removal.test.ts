import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const REMOVE_4 = "--broker-id 4 --delete";
const RETIRE_4 = `${REMOVE_4} --shutdown-command stop`;
const CORDON_4 = "cordoned.log.dirs of broker 4";

describe.each([4, 3] as const)("on Kafka %i", (major) => {
  test("a removal drains, stops and unregisters, and leaves the configs as they were", async () => {
    const world = new World({ major, lagMs: 300 }).usualTopics();
    world.setConfig("broker", 1, "follower.replication.throttled.rate", "777000000");
    world.setConfig("topic", "orders", "leader.replication.throttled.replicas", "1:5");
    const before = world.configs();

    const { code, stdout } = await world.run(RETIRE_4);

    expect(code).toBe(0);
    expect(stdout).toContain("Broker 4 is removed");
    expect(world.heldBy(4)).toEqual([]);
    expect(world.shutdowns).toEqual([[4]]);
    expect(world.kafka.brokers.get(4).registered).toBe(false);
    expect(world.configs()).toEqual(before);
    expect(world.kafka.unthrottledBytes.of("orders") + world.kafka.unthrottledBytes.of("clicks")).toBe(0);
    expect(world.partitions().filter(({ leader, replicas }) => leader !== replicas[0])).toEqual([]);

    const again = await world.run(RETIRE_4);
    expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining("removed already") });
    expect(world.shutdowns).toHaveLength(1);
  });

  test("a dead broker is removed without running the shutdown command", async () => {
    const world = new World({ major }).usualTopics();
    world.kafka.stopBroker(4);
    const { code, stdout } = await world.run(RETIRE_4);
    expect(code).toBe(0);
    expect(stdout).toContain("cannot be read while it is down");
    expect(world.shutdowns).toEqual([]);
    expect(world.partitions().filter(({ isr, replicas }) => isr.length < replicas.length)).toEqual([]);
    expect(world.kafka.brokers.get(4).registered).toBe(false);
  });

  test("a dead broker's disk is shown as unknown, beside the others' percentages", async () => {
    const world = new World({ major }).usualTopics(30_000 * MIB);
    world.kafka.stopBroker(4);
    const { stdout } = await world.run(`${REMOVE_4} --dry-run`);
    expect(stdout).toMatch(/^1 .*\d% .*\d% /m);
    expect(stdout).toMatch(/^4 down, leaving +\S+ +- +- +\d+ → +0 /m);
  });

  test("an empty dead broker is unregistered, and a mistyped id is refused", async () => {
    const world = new World({ major }).topic("orders", [[1, 2, 3]]);
    world.kafka.stopBroker(4);
    const typo = await world.run("--broker-ids 4,44 --delete");
    expect(typo).toMatchObject({ code: 1, stderr: expect.stringContaining("has no broker 44") });
    expect(world.kafka.logs.size).toBe(0);
    expect((await world.run(REMOVE_4)).code).toBe(0);
    expect(world.kafka.brokers.get(4).registered).toBe(false);
  });

  test("a topic that reaches the broker in mid-drain, or once it is down, is drained too", async () => {
    const world = new World({ major }).usualTopics();
    const shutdown = async () => {
      world.kafka.stopBroker(4);
      world.topic("later", [[2, 4]]);
      return undefined;
    };
    const command = world.start(RETIRE_4, { shutdown });
    await world.until(() => world.moving().length);
    world.topic("late", [[4, 5, 3]]);
    expect((await command.finished).code).toBe(0);
    expect(world.heldBy(4)).toEqual([]);
    expect(world.shutdowns).toHaveLength(1);
  });

  test("the state topic shrinks with the cluster, from four brokers to one", async () => {
    const world = new World({ major, brokers: 4 }).topic("solo", [[1], [2], [3], [4]], MIB);
    const steps = [];
    for (const id of [4, 3, 2]) {
      expect((await world.run(`--broker-id ${id} --delete --shutdown-command stop`)).code).toBe(0);
      steps.push([
        world.layout()["_ballast_state-0"].length,
        world.kafka.configs.all()["min.insync.replicas of topic _ballast_state"],
      ]);
    }
    expect(steps).toEqual([
      [3, "2"],
      [2, "1"],
      [1, "1"],
    ]);
  });
});

describe("retiring", () => {
  test("without a shutdown command it waits for the operator, blocks nothing, and remembers its cordon", async () => {
    const world = new World({ brokers: 6 }).usualTopics();
    world.setConfig("broker", 4, "log.cleaner.threads", "2");
    expect(await world.run(REMOVE_4)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("empty and safe to stop"),
    });
    expect(world.configs()[CORDON_4]).toBe("*");
    expect((await world.run("--describe")).stdout).toContain("  Broker Shutdown: PENDING\n");

    expect((await world.run("--broker-id 6 --delete --no-shutdown")).code).toBe(0);
    expect(world.heldBy(4)).toEqual([]);

    world.kafka.stopBroker(4);
    const finish = await world.run(REMOVE_4);
    expect(finish.stdout).toContain("would inherit cordoned.log.dirs and log.cleaner.threads");
    const status = (await world.run("--describe --broker-id 4")).stdout;
    expect(status).toContain("Broker 4 removal status - SUCCESS. Sub-task statuses:");
    expect(status.match(/COMPLETED/g)).toHaveLength(3);

    world.kafka.startBroker(4);
    expect((await world.run("--broker-id 1 --delete --no-shutdown")).code).toBe(0);
    expect(world.configs()[CORDON_4]).toBeUndefined();
    expect(world.heldBy(4).length).toBeGreaterThan(0);
  });

  test("rates and the cordon are cleared before the command runs, which runs once for all brokers", async () => {
    const world = new World().usualTopics();
    let atShutdown: unknown;
    const shutdown = async (ids) => {
      atShutdown = { configs: world.configs(), held: ids.flatMap((id) => world.heldBy(id)) };
      for (const id of ids) world.kafka.stopBroker(id);
      return undefined;
    };
    expect((await world.run("--broker-ids 4,5 --delete --shutdown-command stop", { shutdown })).code).toBe(0);
    expect(atShutdown).toEqual({ configs: {}, held: [] });
    expect(world.shutdowns).toEqual([[4, 5]]);
  });

  test.each([
    ["fails", "exited with status 3", "The shutdown command exited with status 3."],
    ["stops nothing", undefined, "Broker 4 is still up after 1m (--shutdown-timeout)."],
  ])("a shutdown command that %s leaves the broker excluded and registered", async (_, failure, message) => {
    const world = new World().usualTopics();
    const result = await world.run(`${RETIRE_4} --shutdown-timeout 1m`, { shutdown: async () => failure });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
    expect(world.configs()).toEqual({ [CORDON_4]: "*" });
    expect(world.kafka.brokers.get(4).registered).toBe(true);
    expect(await world.run("--describe --check")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("Broker Shutdown: ERROR"),
    });

    expect((await world.run(RETIRE_4)).code).toBe(0);
    expect((await world.run("--describe --check")).code).toBe(0);
  });

  test("--no-shutdown keeps the exclusion, and --cancel lifts it", async () => {
    const world = new World().usualTopics();
    world.setConfig("broker", 4, "cordoned.log.dirs", "/data/old");
    expect((await world.run(`${REMOVE_4} --no-shutdown`)).code).toBe(0);
    expect(world.configs()).toEqual({ [CORDON_4]: "*" });
    expect((await world.run("--cancel --dry-run")).stdout).toContain("Would lift the exclusion of broker 4");
    expect((await world.run("--cancel")).stdout).toContain("Lifted the exclusion of broker 4");
    expect(world.configs()).toEqual({ [CORDON_4]: "/data/old" });
    expect(await world.run("--cancel")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Nothing to cancel"),
    });
  });

  test("nodes whose votes the quorum needs are never stopped, nor called safe to stop", async () => {
    const world = new World().usualTopics();
    world.kafka.voters = [3, 4, 5];
    const refused = await world.run("--broker-ids 4,5 --delete --shutdown-command stop");
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("1 of 3 voters") });
    expect(world.kafka.logs.size).toBe(0);

    const drained = await world.run("--broker-ids 4,5 --delete");
    expect(drained.stdout).toContain("must not be stopped");
    expect(drained.stdout).not.toContain("safe to stop");
    expect([drained.code, (await world.run("--broker-ids 4,5 --describe --check")).code]).toEqual([2, 2]);
    expect(await world.run(RETIRE_4)).toMatchObject({ code: 0, stderr: expect.stringContaining("2 of 3 voters") });
  });
});

describe("before anything changes", () => {
  const writes = ["append", "createTopic", "alterConfigs", "reassign", "electPreferredLeaders", "unregisterBroker"];
  const runWatched = async (world: World, args: string, options = {}) => {
    const calls = [];
    const intercept = async (call, perform) => {
      calls.push(call);
      return perform();
    };
    const result = await world.run(args, { intercept, ...options });
    return { ...result, writes: calls.filter((call) => writes.includes(call)) };
  };

  test.each<[string, (world: World) => unknown, string]>([
    ["a replication factor", (world) => world.topic("wide", [[1, 2, 3, 4, 5]]), "wide: replication factor 5"],
    ["no disk room", (world) => Object.assign(world.kafka.brokers.get(1), { diskBytes: 700 * MIB }), "No disk room"],
    [
      "an offline log directory",
      (world) => Object.assign(world.kafka.brokers.get(1), { offlineLogDir: true }),
      "broker 1: /broken",
    ],
    ["a broker without a rack", (world) => world.kafka.startBroker(6), "--racks 6=RACK"],
    ["a topic that ACLs hide", (world) => world.kafka.hiddenTopics.add("clicks"), "ACLs hide 1 topic"],
    ["another cordoned broker", (world) => world.setConfig("broker", 5, "cordoned.log.dirs", "*"), "--broker-ids 4,5"],
    ["a partition without a leader", (world) => world.topic("solo", [[4]]).kafka.stopBroker(4), "--skip-offline"],
    [
      "a hidden topic on the survivors of a dead broker",
      (world) => world.topic("secret", [[1, 2]]).kafka.hiddenTopics.add("secret") && world.kafka.stopBroker(4),
      "secret",
    ],
    [
      "someone's reassignment to a dead broker",
      ({ kafka }) => {
        kafka.stopBroker(5);
        kafka.reassign({ topic: "clicks", partition: 0, replicas: [4, 5] });
      },
      "kafka-reassign-partitions --cancel",
    ],
  ])("%s is refused", async (_, arrange, cause) => {
    const world = new World().usualTopics();
    arrange(world);
    expect(await runWatched(world, REMOVE_4)).toMatchObject({
      code: 1,
      writes: [],
      stderr: expect.stringContaining(cause),
    });
  });

  test("a dry run, a declined question and --no-wait without a service write nothing", async () => {
    const world = new World().usualTopics();
    expect(await runWatched(world, `${REMOVE_4} --dry-run`)).toMatchObject({ code: 0, writes: [] });
    expect(await runWatched(world, `${REMOVE_4} --dry-run --check`)).toMatchObject({ code: 2, writes: [] });
    expect(await runWatched(world, REMOVE_4, { answer: false })).toMatchObject({ code: 1, writes: [] });
    expect(await runWatched(world, `${REMOVE_4} --no-wait`)).toMatchObject({ code: 1, writes: [] });
    expect((await world.run(`${REMOVE_4} --yes`, { answer: false })).code).toBe(0);
  });

  test.each(["", " --log-dir /data"])("names every missing ACL at once, even with no plan%s", async (logDir) => {
    const world = new World().usualTopics();
    world.kafka.hiddenTopics.add("clicks");
    const spy = vi.spyOn(SimulatedCluster.prototype, "missingAcls");
    onTestFinished(() => spy.mockRestore());
    spy.mockImplementation(async (wanted) => wanted.filter(({ operation }) => operation === "AlterConfigs"));
    expect((await world.run(`--broker-id 4 --delete${logDir}`)).stderr).toContain("AlterConfigs on topic orders");
  });

  test("a denied state topic names --state-file", async () => {
    const world = new World().usualTopics();
    const intercept = async (call, perform) => {
      if (call === "createTopic") throw refusal("TOPIC_AUTHORIZATION_FAILED", "not allowed");
      return perform();
    };
    expect(await world.run(REMOVE_4, { intercept })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--state-file"),
    });
    expect(world.configs()).toEqual({});
  });
});

test("--skip-offline repairs the rest, lists what remains and retires nothing", async () => {
  const world = new World().usualTopics().topic("solo", [[4]]);
  world.kafka.stopBroker(4);
  const { code, stderr } = await world.run(`${RETIRE_4} --skip-offline`);
  expect(code).toBe(1);
  expect(stderr).toMatch(/Error: 1 partition cannot be moved.*\n +solo: partition 0/);
  expect(world.heldBy(4).map(({ topic }) => topic)).toEqual(["solo"]);
  expect(world.kafka.brokers.get(4).registered).toBe(true);
  expect((await world.run("--describe --check")).code).toBe(1);
});

test("an unrelated partition without a leader does not stop a removal", async () => {
  const world = new World({ brokers: 6 }).usualTopics().topic("solo", [[6]]);
  world.kafka.stopBroker(6);
  expect(await world.run(RETIRE_4)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("1 partition is offline"),
  });
});

test("--describe --check looks at the cluster as it is now", async () => {
  const world = new World({ major: 3 }).usualTopics();
  expect((await world.run("--describe --check")).code).toBe(1);
  expect((await world.run("--describe --check --broker-id 44")).code).toBe(1);
  expect((await world.run("--describe --check --broker-id 4")).code).toBe(2);
  expect((await world.run(REMOVE_4)).stdout).toContain(
    "this Kafka cannot cordon, and may still place a new topic there",
  );
  expect((await world.run("--describe --check")).code).toBe(0);
  world.topic("late", [[4]]);
  expect((await world.run("--describe --check")).stdout).toContain("Next: do not stop it");
  expect(await world.run("--describe --check")).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("holds 1 replica"),
  });
  world.kafka.hiddenTopics.add("late");
  expect(await world.run("--describe --check")).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("ACLs hide: late"),
  });
});

test("the run that only finishes a removal keeps the first run's plan file, and a leaving bootstrap server is warned of", async () => {
  const world = new World().usualTopics();
  const path = scratchFile("plan.json");
  const args = `${REMOVE_4} --output ${path} --bootstrap-server kafka-4.example:9092`;
  expect((await world.run(args)).stderr).toContain("such as kafka-1.example:9092");
  world.kafka.stopBroker(4);
  expect((await world.run(args)).code).toBe(0);
  expect(JSON.parse(readFileSync(path, "utf8")).partitions).toHaveLength(6);
});

describe("a saved plan", () => {
  const planned = async () => {
    const world = new World({ major: 3 }).usualTopics();
    const path = scratchFile("plan.json");
    await world.run(`${REMOVE_4} --dry-run --output ${path}`);
    return { world, path, moves: JSON.parse(readFileSync(path, "utf8")).partitions };
  };

  test("runs as written, and counts moves already made as progress", async () => {
    const { world, path, moves } = await planned();
    world.kafka.reassign(moves[0]);
    await world.until(() => world.moving().length === 0);
    expect((await world.run(`${RETIRE_4} --plan ${path}`)).code).toBe(0);
    expect(world.layout()).toMatchObject(
      Object.fromEntries(moves.map((move) => [`${move.topic}-${move.partition}`, move.replicas])),
    );
  });

  test("is refused once a partition has moved elsewhere", async () => {
    const { world, path } = await planned();
    world.kafka.reassign({ topic: "orders", partition: 0, replicas: [4, 5, 3] });
    const { code, stderr } = await world.run(`${RETIRE_4} --plan ${path}`);
    expect(code).toBe(1);
    expect(stderr).toContain("orders-0 was on [4,2,3] when the plan was made, and is now on [4,5,3]");
  });

  test("moves nothing that is not in it, and what is left blocks retirement", async () => {
    const { world, path } = await planned();
    world.topic("late", [[4, 2]]);
    expect(await world.run(`${RETIRE_4} --plan ${path}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("late: partition 0"),
    });
    expect(world.heldBy(4).map(({ topic }) => topic)).toEqual(["late"]);
    expect(world.shutdowns).toEqual([]);
  });

  test("cannot take over a removal that runs another plan", async () => {
    const { world, path } = await planned();
    expect((await world.run(`${REMOVE_4} --wait-timeout 3s`)).code).toBe(3);
    expect(await world.run(`${REMOVE_4} --plan ${path}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("another plan"),
    });
  });
});

test.each([
  ["a few large partitions", 12, 600 * MIB],
  ["many small ones", 600, 2 * MIB],
])("the time that a dry run predicts for %s holds within a fifth", async (_, count, sizeBytes) => {
  const world = new World().topic(
    "orders",
    range(count).map(
      (p) =>
        [
          [4, 2, 3],
          [5, 3, 4],
          [3, 4, 2],
        ][p % 3],
    ),
    sizeBytes,
  );
  const predicted = JSON.parse((await world.run(`${REMOVE_4} --dry-run --format json`)).stdout).expected_seconds;
  const startedAtMs = world.clock.monotonicMs();
  expect((await world.run(REMOVE_4)).code).toBe(0);
  const ratio = (world.clock.monotonicMs() - startedAtMs) / 1000 / predicted;
  expect(ratio).toBeGreaterThan(0.8);
  expect(ratio).toBeLessThan(1.2);
});

test("progress is a redrawn bar on a terminal, and an occasional line in a log", async () => {
  const terminal = await new World().usualTopics(1000 * MIB).run(REMOVE_4, { columns: 80 });
  const frames = terminal.stderr.split("\r\u001b[K");
  expect(frames).toContainEqual(
    expect.stringMatching(/^█+░+ \d+% {2}\d\/6 moved {2}.* GiB of 4.9 GiB {2}[\d.]+ MiB\/s {2}.* left$/),
  );
  expect([...frames, terminal.stdout].flatMap((text) => text.split("\n")).filter((line) => line.length > 80)).toEqual(
    [],
  );

  const log = await new World().usualTopics(1000 * MIB).run(REMOVE_4);
  expect(log.stderr).not.toMatch(/\r|█/);
  const lines = log.stderr.match(/^Progress: .*/gm);
  expect(lines.length).toBeGreaterThan(5);
  expect(lines.length).toBeLessThan(25);
});
