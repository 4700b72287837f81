import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { FOLLOWER_LIST_KEY, LEADER_LIST_KEY, RATE_KEYS } from "../../src/model/config/keys.ts";
import { ClusterError } from "../../src/model/errors.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const [RATE] = RATE_KEYS;
const start = (world: World, args: string, options = {}) =>
  world.start(args, { ...options, command: reassignPartitions });
const run = (...args: Parameters<typeof start>) => start(...args).finished;
const json = async (world: World, args: string) => JSON.parse((await run(world, `${args} --format json`)).stdout);
const codesOf = ({ warnings }) => warnings.map(({ code }) => code);
const fileOf = (plan: object) => `--reassignment-json-file ${scratchFile("plan.json", plan)}`;
const planOf = (topic: string, ...lists: number[][]) =>
  fileOf({ partitions: lists.map((replicas, partition) => ({ topic, partition, replicas })) });
const twoTopics = () =>
  new World()
    .topic("a", [
      [1, 2, 3],
      [2, 3, 1],
    ])
    .topic("b", [[1, 2, 3]]);

/** Any operation of ours leaves the state topic behind. */
async function withStateTopic(world: World) {
  world.topic("seed", [[1]], 0);
  expect((await run(world, `--execute --wait ${planOf("seed", [2])}`)).code).toBe(0);
  return world;
}

describe("plain --execute", () => {
  test.each([
    [[4, 2, 3], "", ["UNTHROTTLED"]],
    [[4, 2, 3], " --throttle 10MB", []],
    [[4, 2, 3], " --throttle 0", ["LOW_THROTTLE"]],
    [[2, 1, 3], "", []],
    [[1, 2, 4], " --throttle 10MB", ["RACK_SPREAD"]],
    [[1, 2], "", ["FACTOR_CHANGES"]],
    [[1], " --accept-data-loss", ["FACTOR_CHANGES", "BELOW_MIN_ISR"]],
    [[1, 5, 3], " --throttle 10MB", ["DISK_FILLS"]],
  ])("to %j%s warns of %j, and starts all the same", async (replicas, flags, codes) => {
    const world = twoTopics();
    world.setConfig("topic", "a", "min.insync.replicas", "2");
    world.kafka.brokers.get(5).diskBytes = 110 * MIB;
    const result = await json(world, `--execute ${planOf("a", replicas)}${flags}`);
    expect([result.result, codesOf(result)]).toEqual(["started", codes]);
    expect(world.layout()["a-0"].slice(0, replicas.length)).toEqual(replicas);
    expect(Object.keys(world.layout())).not.toContain("_ballast_state-0");
  });

  test.each([
    [
      { cluster_id: "another", partitions: [{ topic: "a", partition: 0, replicas: [4, 2, 3] }] },
      "made for cluster another",
    ],
    [{ partitions: [{ topic: "a", partition: 0, replicas: [4, 2, 3], from: [1, 5, 3] }] }, "out of date"],
  ])("refuses a plan that is stale or another cluster's", async (plan, cause) => {
    const world = twoTopics();
    const before = world.layout();
    expect(await run(world, `--execute ${fileOf(plan)} --throttle 1MB`)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(cause),
    });
    expect([world.layout(), world.configs()]).toEqual([before, {}]);
  });

  test("says what started when Kafka refuses a part, and keeps only that part's throttles", async () => {
    const world = twoTopics();
    world.setConfig("broker", 5, "cordoned.log.dirs", "*");
    world.setConfig("broker", 5, RATE, "123");
    const { code, stdout, stderr } = await run(world, `--execute ${planOf("a", [4, 2, 3], [5, 3, 1])} --throttle 1MB`);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/\nError reassigning partition\(s\):\na-1: .*\n$/)]);
    expect(stderr).toContain("started: a: partition 0");
    expect(world.configs()).toMatchObject({
      [`${FOLLOWER_LIST_KEY} of topic a`]: "0:4",
      [`${RATE} of broker 5`]: "123",
    });
    expect(world.configs()).not.toHaveProperty([`${RATE_KEYS[1]} of broker 5`]);
  });

  test("leaves no throttle when it may not reassign", async () => {
    const world = twoTopics();
    const intercept = async (call, perform) => {
      if (call === "reassign") throw refusal("CLUSTER_AUTHORIZATION_FAILED", "denied", false);
      return perform();
    };
    expect((await run(world, `--execute ${planOf("a", [4, 2, 3])} --throttle 1MB`, { intercept })).code).toBe(1);
    expect(world.configs()).toEqual({});
  });

  test("refuses a throttle list that Kafka cannot store, and names --wait", async () => {
    const world = new World().topic(
      "wide",
      range(2000).map(() => [1, 2, 3]),
    );
    const { code, stderr } = await run(
      world,
      `--execute ${planOf("wide", ...range(2000).map(() => [4, 2, 3]))} --throttle 1MB`,
    );
    expect([code, stderr, world.configs(), world.moving()]).toEqual([1, expect.stringContaining("--wait"), {}, []]);
  });

  test("--rollback-file keeps the true original through a second run, and undoes the move", async () => {
    const world = new World().topic("a", [[1, 2, 3]], 200 * MIB).topic("b", [[2, 3, 1]], MIB);
    const [before, rollback] = [world.layout(), scratchFile("rollback.json")];
    const partitions = [
      { topic: "a", partition: 0, replicas: [3, 2, 4] },
      { topic: "b", partition: 0, replicas: [5, 3, 1] },
    ];
    const execute = `--execute ${fileOf({ partitions })} --rollback-file ${rollback} --additional --throttle`;
    await run(world, `${execute} 1MB`);
    await world.until(() => world.moving().length === 1);
    expect(codesOf(await json(world, `${execute} 100MB`))).toContain("WIDENED_ROLLBACK");
    await world.until(() => world.moving().length === 0);
    expect((await run(world, `--execute --wait --reassignment-json-file ${rollback}`)).code).toBe(0);
    expect(world.layout()).toMatchObject(before);
  });
});

test.each(["--execute --throttle 1MB --additional", "--execute --wait", "--cancel", "--verify --elect-leaders"])(
  "%s --dry-run changes nothing",
  async (action) => {
    const world = twoTopics();
    await run(world, `--execute ${planOf("a", [2, 1, 3], action === "--cancel" ? [5, 3, 1] : [2, 3, 1])} --throttle 1`);
    const state = () => [world.layout(), world.configs(), world.partitions().map(({ leader }) => leader)];
    const before = state();
    const plan = action.startsWith("--execute") ? planOf("b", [4, 2, 3]) : planOf("a", [2, 1, 3], [2, 3, 1]);
    expect((await run(world, `${action} ${plan} --dry-run`)).code).toBe(0);
    expect((await run(world, "--clear-throttles --dry-run")).stdout).toContain("Would ");
    expect(state()).toEqual(before);
  },
);

describe("throttles", () => {
  const standing = (world: World) => {
    world.setConfig("topic", "a", LEADER_LIST_KEY, "*");
    for (const id of [1, 5]) world.setConfig("broker", id, RATE, "90000000");
    return world.configs();
  };

  test("with the state topic, standing ones are put back, and survive a second --verify", async () => {
    const world = await withStateTopic(twoTopics());
    const [before, plan] = [standing(world), planOf("a", [4, 2, 3])];
    await run(world, `--execute ${plan} --throttle 1MB`);
    await run(world, `--execute ${plan} --throttle 20MB --additional`);
    for (const args of [`--verify --wait ${plan}`, `--verify ${plan}`, `--cancel ${plan}`, "--clear-throttles"]) {
      expect(codesOf(await json(world, args))).toEqual([]);
      expect(world.configs()).toEqual(before);
    }
  });

  test("without it they go as with Apache's script, but each lost value is named", async () => {
    const world = twoTopics();
    standing(world);
    const plan = planOf("a", [4, 2, 3]);
    const executed = await json(world, `--execute ${plan} --throttle 20MB`);
    expect(executed.warnings).toMatchObject([
      { details: [`${RATE} of broker 1 was 90000000`, `${LEADER_LIST_KEY} of topic a was *`] },
    ]);
    const verified = await json(world, `--verify --wait ${plan}`);
    expect(verified.warnings).toMatchObject([{ details: [`${RATE} of broker 5 was 90000000`] }]);
    expect(world.configs()).toEqual({});
  });

  test("--verify says why it clears nothing, and --clear-throttles takes only what no move needs", async () => {
    const world = new World().topic("a", [[1], [2]], MIB).topic("b", [[2]], 1000 * MIB);
    await run(world, `--execute ${planOf("a", [3])} --throttle 1MB`);
    await run(world, `--execute ${planOf("b", [4])} --throttle 1MB --additional`);
    await world.until(() => world.moving().length === 1);
    expect((await run(world, `--verify ${planOf("a", [3])}`)).stderr).toContain("other partitions are moving: b-0");
    expect(await run(world, "--list-throttles --check")).toMatchObject({
      code: 2,
      stdout: expect.stringContaining(`${RATE} of broker 3 is 1000000 (not in use)`),
    });
    await run(world, "--clear-throttles");
    const owners = Object.keys(world.configs()).map((name) => name.split(" of ")[1]);
    expect(owners.sort()).toEqual(["broker 2", "broker 2", "broker 4", "broker 4", "topic b", "topic b"]);
    expect((await run(world, "--list-throttles --check")).code).toBe(0);
  });

  test("--cancel of one partition keeps the entries of its topic's other move", async () => {
    const world = twoTopics();
    await run(world, `--execute ${planOf("a", [4, 2, 3], [5, 3, 1])} --throttle 1`);
    await run(world, `--cancel ${planOf("a", [4, 2, 3])}`);
    expect(world.configs()).toMatchObject({ [`${FOLLOWER_LIST_KEY} of topic a`]: "1:5", [`${RATE} of broker 5`]: "1" });
    expect(world.configs()).not.toHaveProperty([`${RATE} of broker 4`]);
  });

  test("those of an unfinished operation are left for it to restore, even while nothing moves", async () => {
    const world = new World().usualTopics();
    const removal = world.start("--broker-id 4 --delete --no-shutdown");
    await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
    removal.kill();
    await world.until(() => world.moving().length === 0);
    const [before, plan] = [world.configs(), planOf("orders", [1, 2, 3])];
    expect(before).toHaveProperty([`${RATE} of broker 1`]);
    for (const action of ["--clear-throttles", `--cancel ${plan}`, `--verify ${plan}`])
      expect((await run(world, action)).code).toBe(0);
    expect(world.configs()).toEqual(before);
  });
});

test("--verify has honest exit codes with --check and --wait, and 0 without", async () => {
  const world = twoTopics();
  const plan = planOf("a", [4, 2, 3]);
  const codes = async (...flags: string[]) => {
    const all = [];
    for (const flag of flags) all.push((await run(world, `--verify ${plan}${flag}`)).code);
    return all;
  };
  expect(await codes("", " --check", " --wait")).toEqual([0, 1, 1]);
  await run(world, `--execute ${plan} --throttle 1MB`);
  expect(await codes("", " --check", " --wait --wait-timeout 5s")).toEqual([0, 2, 3]);
  const interrupted = start(world, `--verify ${plan} --wait`, {
    async intercept(_call, perform) {
      if (interrupted.output.stderr.includes("Progress")) interrupted.interrupt();
      return perform();
    },
  });
  expect([(await interrupted.finished).code, Object.keys(world.configs()).length]).toEqual([130, 10]);
  const { code, stderr } = await run(world, `--verify ${plan} --wait`);
  expect([code, world.configs()]).toEqual([0, {}]);
  expect(stderr).toMatch(/Progress: \d+%, 0 of 1 partition moved, .* of 100 MiB, 9[5-9]\d KiB\/s, .* left/);
});

test("--cancel puts back the order that a plan of ours records, and otherwise warns", async () => {
  const world = twoTopics();
  const entry = { partition: 0, replicas: [3, 2, 4] };
  const plan = fileOf({
    partitions: [
      { ...entry, topic: "a", from: [1, 2, 3] },
      { ...entry, topic: "b" },
    ],
  });
  await run(world, `--execute ${plan} --throttle 1`);
  expect((await json(world, `--cancel ${plan}`)).warnings).toMatchObject([
    { code: "ORDER_CHANGED", details: ["b: partition 0"] },
  ]);
  expect(world.layout()).toMatchObject({ "a-0": [1, 2, 3], "b-0": [3, 2, 1] });
});

test("--cancel does not send back a move that ended just before it", async () => {
  const world = twoTopics();
  const plan = fileOf({ partitions: [{ topic: "a", partition: 0, replicas: [3, 2, 4], from: [1, 2, 3] }] });
  await run(world, `--execute ${plan} --throttle 10MB`);
  const intercept = async (call, perform) => {
    if (call === "reassign") await world.until(() => world.moving().length === 0);
    return perform();
  };
  await run(world, `--cancel ${plan}`, { intercept });
  expect(world.layout()["a-0"]).toEqual([3, 2, 4]);
});

test("--execute --wait changes a replication factor unless told not to, and resumes after a time-out", async () => {
  const world = new World().topic("a", [[1], [2]]);
  const execute = `--execute --wait ${planOf("a", [1, 2, 3], [2, 3, 1])}`;
  expect(await run(world, `${execute} --disallow-replication-factor-change`)).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("a-0: The replication factor is changed from 1 to 3"),
  });
  world.setConfig("topic", "a", "min.insync.replicas", "4");
  expect(codesOf(await json(world, `${execute} --dry-run`))).toEqual(["BELOW_MIN_ISR", "FACTOR_CHANGES"]);
  world.setConfig("topic", "a", "min.insync.replicas", null);
  expect((await run(world, `${execute} --throttle 1MB --max-moves-per-broker 1 --wait-timeout 10s`)).code).toBe(3);
  await world.until(() => world.moving().length === 0);
  expect(world.layout()["a-1"]).toEqual([2]);
  expect((await run(world, `${execute.replace("--execute --wait", "--verify")} --check`)).code).toBe(2);
  expect((await run(world, execute)).code).toBe(0);
  expect(world.layout()).toMatchObject({ "a-0": [1, 2, 3], "a-1": [2, 3, 1] });
  expect(world.configs()).toEqual({});
});

test("--generate counts a move under way as made, and leaves out dead and mistyped brokers with a warning", async () => {
  const world = twoTopics();
  await run(world, `--execute ${planOf("b", [4, 2, 3])} --throttle 1`);
  world.kafka.stopBroker(5);
  const result = await json(world, "--generate --topics b --broker-list 2,3,4,5,55");
  expect(result).toMatchObject({ moves: 0, proposed: { partitions: [{ replicas: [4, 2, 3] }] } });
  expect(result.warnings).toMatchObject([
    { details: ["broker 5 is down", "broker 55 is not in the cluster"] },
    { code: "MOVES_UNDER_WAY" },
  ]);
});

test("--execute --wait waits for the moves of its plan that a plain --execute began", async () => {
  const world = twoTopics();
  const plan = planOf("a", [4, 2, 3]);
  await run(world, `--execute ${plan} --throttle 1MB`);
  const throttles = world.configs();
  expect(codesOf(await json(world, `--execute ${plan} --wait --dry-run`))).toContain("ALREADY_MOVING");
  expect((await run(world, `--execute ${plan} --wait --wait-timeout 5s`)).code).toBe(3);
  expect(world.moving()).toHaveLength(1);
  expect((await run(world, `--execute ${plan} --wait`)).code).toBe(0);
  expect([world.moving(), world.layout()["a-0"], world.configs()]).toEqual([[], [4, 2, 3], throttles]);
});

test("a topics file in a plan's place, or the reverse, never passes in silence", async () => {
  const world = twoTopics();
  const topics = fileOf({ topics: [{ topic: "a" }] });
  for (const action of [
    "--execute --wait",
    "--verify --wait",
    "--verify --check",
    "--verify --dry-run",
    "--cancel --dry-run",
  ]) {
    const { code, stderr } = await run(world, `${action} ${topics}`);
    expect([code, stderr]).toEqual([1, expect.stringContaining('has no "partitions" list')]);
  }
  for (const action of ["--verify", "--cancel"]) expect((await run(world, `${action} ${topics}`)).code).toBe(1);
  expect((await run(world, `--execute --wait ${fileOf({ partitions: [] })}`)).code).toBe(0);
  const plan = scratchFile("plan.json", { partitions: [] });
  expect(codesOf(await json(world, `--generate --broker-list 1,2,3 --topics-to-move-json-file ${plan}`))).toContain(
    "NO_TOPICS",
  );
});

test("beneath Apache's words for a failure, stderr says what failed", async () => {
  const world = twoTopics();
  expect((await run(world, `--execute ${planOf("a", [1, 1])}`)).stderr).toContain(
    "plan.json: the fault is in this file",
  );
  const intercept = async () => {
    const exception = { name: "InvalidTopicException", message: "An invalid topic." };
    throw new ClusterError({ code: "INVALID", message: "Cannot describe topic a!." }, { retriable: false, exception });
  };
  expect(await run(world, "--list", { intercept })).toMatchObject({
    stdout: expect.stringMatching(/^Error: .*An invalid topic.\n$/),
    stderr: expect.stringContaining("Cannot describe topic a!."),
  });
});

test("--command-config may be a pipe, which is empty by the time a command connects again", async () => {
  const path = scratchFile("client.properties", "client.id=from-the-pipe");
  const clientIds = [];
  const command = {
    summary: "",
    run(name, args, context) {
      const connect = (settings) => {
        writeFileSync(path, "");
        clientIds.push(settings.clientId);
        return context.connect(settings);
      };
      return reassignPartitions.run(name, args, { ...context, connect });
    },
  };
  const args = `--execute --wait ${planOf("b", [4, 2, 3])} --command-config ${path}`;
  expect((await twoTopics().run(args, { command })).code).toBe(0);
  expect(clientIds).toEqual(["from-the-pipe", "from-the-pipe"]);
});
