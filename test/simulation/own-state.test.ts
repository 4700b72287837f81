import { describe, expect, test } from "vitest";
import { startService, stateOf } from "../support/simulated-service.ts";
import { MIB, RACKS, World } from "../support/simulated-world.ts";

const STATE = "_ballast_state";
const DRAIN_4 = "--broker-id 4 --delete --no-shutdown";
const CORDON = { "cordoned.log.dirs of broker 4": "*" };
const stateConfig = (world: World, key: string) =>
  world.kafka.configs.stored({ resource: { type: "topic", name: STATE }, key });
const stateReplicas = (world: World) => world.layout()[`${STATE}-0`];
const isCopying = (world: World) => world.moving().some(({ topic }) => topic !== STATE);

async function startDrain(world: World, args = DRAIN_4) {
  const command = world.start(args);
  await world.until(() => isCopying(world));
  return command;
}

describe("a state topic that someone else has made", () => {
  test.each([
    ["retention.ms", "604800000", "-1"],
    ["cleanup.policy", "compact", "delete"],
    ["compression.type", "lz4", "uncompressed"],
  ])("with %s=%s is mended before it is written to", async (key, value, mended) => {
    const world = new World({ lagMs: 100 }).usualTopics().autoCreate(STATE, [[1], [2]]);
    world.setConfig("topic", STATE, key, value);
    expect((await world.rebalancer("--exclude 5 --dry-run").finished).code).toBe(0);
    expect(stateConfig(world, key)).toBe(value);

    expect((await world.rebalancer("--exclude 5").finished).code).toBe(0);
    expect([stateConfig(world, key), stateConfig(world, "min.insync.replicas"), stateReplicas(world).length]).toEqual([
      mended,
      "2",
      3,
    ]);
    expect(Object.keys((await stateOf(world)).excludedByOperator)).toEqual(["5"]);
  });

  test("is refused, in a dry run too, where it cannot be mended", async () => {
    const world = new World().usualTopics().autoCreate(STATE, [[1]]);
    world.kafka.policy.config = ({ key }) => key === "retention.ms";
    for (const flag of [" --dry-run", ""])
      expect(await world.run(DRAIN_4 + flag)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("retention.ms must be -1"),
      });
    expect(world.kafka.logs.get(STATE).values).toEqual([]);
  });

  test.each([
    ["cleanup.policy", "compact"],
    ["compression.type", "lz4"],
  ])("or given %s=%s in mid-run, is mended then", async (key, value) => {
    const world = new World({ lagMs: 100 }).usualTopics();
    const command = await startDrain(world);
    world.setConfig("topic", STATE, key, value);
    expect((await command.finished).code).toBe(0);
    expect(world.configs()).toEqual(CORDON);
  });
});

test("the state topic gets its replicas back when brokers return", async () => {
  const world = new World({ brokers: 3 }).topic("t", [[1]], MIB);
  for (const id of [2, 3]) world.kafka.stopBroker(id);
  expect((await world.rebalancer("--exclude 3").finished).code).toBe(0);
  expect(stateReplicas(world)).toEqual([1]);
  for (const id of [2, 3]) world.kafka.startBroker(id);
  for (const args of ["--include 3", "--demote 2"]) expect((await world.rebalancer(args).finished).code).toBe(0);
  expect([stateReplicas(world).toSorted(), stateConfig(world, "min.insync.replicas")]).toEqual([[1, 2, 3], "2"]);
});

describe.each([3, 4] as const)("with two replicas of the state dead in mid-run, on Kafka %i,", (major) => {
  /** The state is on brokers 5, 6 and 7, which hold nothing else. */
  async function arrange(brokers = 7) {
    const world = new World({ major, brokers, lagMs: 100 })
      .topic(
        "t",
        [
          [4, 2, 3],
          [4, 3, 2],
        ],
        300 * MIB,
      )
      .autoCreate(STATE, [[7, 5, 6]]);
    const command = await startDrain(world, `${DRAIN_4} --replace-with 1`);
    for (const id of [5, 6]) world.kafka.crashBroker(id);
    return { world, command };
  }

  test("the driver finishes", async () => {
    const { world, command } = await arrange();
    expect((await command.finished).code).toBe(0);
    expect(world.heldBy(4)).toEqual([]);
  });

  test("a cancel works without the driver, and then so does removing the dead", async () => {
    const { world, command } = await arrange();
    command.kill();
    await world.clock.sleep(10_000);
    expect((await world.run("--cancel")).code).toBe(0);
    expect((await world.run("--broker-ids 5,6 --delete")).code).toBe(0);
    expect([world.configs(), world.moving(), world.heldBy(5)]).toEqual([{}, [], []]);
  });
});

test("with no broker to move the state to, it is written with one replica in sync until the others are back", async () => {
  const world = new World({ brokers: 3 }).topic("t", [[1]], MIB);
  expect((await world.rebalancer("--demote 2").finished).code).toBe(0);
  for (const id of [2, 3]) world.kafka.stopBroker(id);
  expect((await world.rebalancer("--exclude 3").finished).code).toBe(0);
  expect([stateReplicas(world).length, stateConfig(world, "min.insync.replicas")]).toEqual([3, "1"]);
  for (const id of [2, 3]) world.kafka.startBroker(id);
  await world.clock.sleep(2000);
  expect((await world.rebalancer("--restore 2").finished).code).toBe(0);
  expect(stateConfig(world, "min.insync.replicas")).toBe("2");
});

describe("a policy against throttles", () => {
  const isThrottle = ({ key }) => key.includes("throttled");

  test("refuses the run before anything changes, and --throttle none goes through", async () => {
    const world = new World().usualTopics();
    world.kafka.policy.config = isThrottle;
    for (const flag of [" --dry-run", ""])
      expect(await world.run(DRAIN_4 + flag)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("--throttle none"),
      });
    expect([world.configs(), world.kafka.logs.size]).toEqual([{}, 0]);

    expect((await world.run(`${DRAIN_4} --throttle none`)).code).toBe(0);
    expect([world.heldBy(4), world.configs()]).toEqual([[], CORDON]);
    const submitted = world.kafka.logs.get(STATE).values.map((text) => JSON.parse(text));
    expect(submitted.filter(({ version }) => version === 2)).toMatchObject([
      { entry: { request: { type: "submit" } } },
    ]);
  });

  test("that shows only in the run leaves nothing in the way of the next", async () => {
    const world = new World().usualTopics();
    const intercept = async (call, perform) => {
      if (call === "append") world.kafka.policy.config = isThrottle;
      return perform();
    };
    expect(await world.run(DRAIN_4, { intercept })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--throttle none"),
    });
    expect((await world.run("--cancel")).code).toBe(0);
    expect((await stateOf(world)).undo).toEqual({});
    expect((await world.rebalancer("--demote 2").finished).code).toBe(0);
  });

  test("that keeps ours from being taken away fails that operation, and no later one", async () => {
    const world = new World().usualTopics();
    const command = await startDrain(world);
    world.kafka.policy.config = ({ key, operation }) => key.endsWith("rate") && operation === "delete";
    expect((await command.finished).code).toBe(1);
    expect(await world.rebalancer("--demote 2").finished).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("could not be put back"),
    });
  });

  test("that passes does not keep later moves waiting for the list that it had frozen", async () => {
    const world = new World().usualTopics();
    const command = await startDrain(world, `${DRAIN_4} --max-moves-per-broker 1`);
    let refusals = 0;
    world.kafka.policy.config = ({ operation }) => operation !== "append" && operation !== "set" && ++refusals <= 2;
    await world.until(() => world.heldBy(4).length === 0);
    expect([(await command.finished).code, refusals > 2, world.configs()]).toEqual([0, true, CORDON]);
  });

  test("that refuses only the repeat of a write loses no earlier rate, and is named once for each key", async () => {
    const world = new World({ lagMs: 900 }).usualTopics();
    world.setConfig("broker", 4, "leader.replication.throttled.rate", "99000000");
    const before = world.configs();
    const intercept = async (call, perform, items) => {
      const result = perform();
      if (call === "alterConfigs" && items.some(isThrottle)) world.kafka.policy.config = isThrottle;
      return result;
    };
    const { code, stderr } = await world.run(DRAIN_4, { intercept });
    expect([code, stderr.match(/forbids leader.replication.throttled.rate/g).length]).toEqual([1, 1]);
    world.kafka.policy.config = undefined;
    expect((await world.run("--cancel")).code).toBe(0);
    expect(world.configs()).toEqual(before);
  });

  test.each(["--rebalance", "--cancel"])("leaves lists that are named, and that %s clears later", async (args) => {
    const world = new World({ brokers: 6 }).usualTopics();
    const command = world.rebalancer("--rebalance");
    await world.until(() => isCopying(world));
    world.kafka.policy.config = ({ key, operation }) => key.endsWith("replicas") && operation !== "append";
    expect(await command.finished).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("topic orders: follower"),
    });
    world.kafka.policy.config = undefined;
    expect((await world.rebalancer(args).finished).code).toBe(0);
    expect(world.configs()).toEqual({});
  });

  test("and against cordons still lets a broker be drained", async () => {
    const world = new World().usualTopics();
    world.kafka.policy.config = ({ resource }) => resource.type === "broker";
    expect(await world.run(`${DRAIN_4} --throttle none`)).toMatchObject({
      code: 0,
      stdout: expect.not.stringContaining("a cordon keeps"),
    });
    expect([world.heldBy(4), (await stateOf(world)).undo]).toEqual([[], {}]);
  });
});

describe.each(["alive", "dead"])("after the state topic is deleted under a driver that is %s,", (driver) => {
  async function arrange(run = (world: World) => world.start(DRAIN_4)) {
    const world = new World({ lagMs: 100, brokers: 6 }).usualTopics(400 * MIB);
    const theirs = driver === "alive" ? { "leader.replication.throttled.rate of broker 4": "99000000" } : {};
    if (driver === "alive") world.setConfig("broker", 4, "leader.replication.throttled.rate", "99000000");
    const command = run(world);
    await world.until(() => isCopying(world));
    if (driver === "dead") command.kill();
    world.kafka.deleteTopic(STATE);
    if (driver === "alive") expect((await command.finished).code).toBe(1);
    return { world, theirs };
  }

  test("a rerun leaves no throttle, and a cancel then lifts the cordon", async () => {
    const { world, theirs } = await arrange();
    if (driver === "dead") expect((await world.rebalancer("--demote 6").finished).code).toBe(0);
    expect((await world.run(DRAIN_4)).code).toBe(0);
    expect(world.configs()).toEqual({ ...theirs, ...CORDON });
    expect((await world.run("--cancel")).code).toBe(0);
    expect([world.configs(), world.kafka.unthrottledBytes.of("orders")]).toEqual([theirs, 0]);
  });

  test("a rerun of a rebalance leaves no throttle", async () => {
    const { world, theirs } = await arrange((world) => world.rebalancer("--rebalance"));
    expect((await world.rebalancer("--rebalance").finished).code).toBe(0);
    expect([world.configs(), world.moving()]).toEqual([theirs, []]);
  });

  test("a cancel takes back the moves, the throttles and the cordon", async () => {
    const { world, theirs } = await arrange();
    expect((await world.run("--broker-id 4 --cancel")).code).toBe(0);
    expect([world.configs(), world.moving()]).toEqual([theirs, []]);
  });
});

test("after the state topic is deleted, the rerun of an emptying leaves no rate", async () => {
  const world = new World().usualTopics().disks(4, 1024 ** 4, 1024 ** 4);
  const empty = "--broker-id 4 --log-dir /a --delete";
  await world.run(`${empty} --wait-timeout 15s`);
  world.kafka.deleteTopic(STATE);
  expect((await world.run(empty)).code).toBe(0);
  expect(world.configs()).toEqual({ "cordoned.log.dirs of broker 4": "/a" });
});

describe.each([0, 20_000])("after the state topic is deleted %i ms into a recovery,", (ms) => {
  test.each(["--recover 4", "--cancel"])("%s leaves none of its throttles", async (args) => {
    const world = new World({ lagMs: 100 }).usualTopics();
    world.setConfig("broker", 2, "follower.replication.throttled.rate", "99000000");
    const before = world.configs();
    world.kafka.stopBroker(4);
    world.kafka.wipeDisk(4);
    const command = world.rebalancer("--recover 4");
    await world.until(() => command.output.stderr.includes("Start broker 4 now"));
    world.kafka.startBroker(4);
    await world.clock.sleep(ms);
    command.kill();
    world.kafka.deleteTopic(STATE);
    expect(world.configs()).not.toEqual(before);
    expect((await world.rebalancer(args).finished).code).toBe(0);
    expect(world.configs()).toEqual(before);
  });
});

test("after the state topic is deleted, a broker that is down at the cancel loses our rates when it is back", async () => {
  const world = new World({ brokers: 6 }).usualTopics();
  (await startDrain(world)).kill();
  world.kafka.deleteTopic(STATE);
  world.kafka.stopBroker(2);
  expect((await world.run("--broker-id 4 --cancel")).stderr).toContain("broker 2: follower");
  world.kafka.startBroker(2);
  expect([(await world.run("--cancel")).code, world.configs()]).toEqual([0, {}]);
});

test("a driver that is interrupted before it is sure that its state is deleted still hands on the earlier rates", async () => {
  const world = new World().usualTopics();
  world.setConfig("broker", 4, "leader.replication.throttled.rate", "99000000");
  const before = world.configs();
  const command = await startDrain(world);
  world.kafka.deleteTopic(STATE);
  await world.clock.sleep(4000);
  command.interrupt();
  expect((await command.finished).code).toBe(130);
  expect([(await world.run("--broker-id 4 --cancel")).code, world.configs()]).toEqual([0, before]);
});

test("a throttle that someone has set by hand, with the same list on both sides, is not taken over", async () => {
  const world = new World().usualTopics(MIB);
  for (const side of ["leader", "follower"]) {
    world.setConfig("topic", "orders", `${side}.replication.throttled.replicas`, "0:4");
    world.setConfig("broker", 4, `${side}.replication.throttled.rate`, side === "leader" ? "5000000" : "7000000");
  }
  const before = world.configs();
  expect((await world.rebalancer("--cancel").finished).code).toBe(0);
  expect(world.configs()).toEqual(before);
});

test("an earlier rate that only a driver without its state knows is put back, whenever the rerun hears of it", async () => {
  for (let delayMs = 0; delayMs < 24_000; delayMs += 1500) {
    const world = new World({ brokers: 6 }).topic("t", [[4], [4], [4], [4]], 20 * MIB);
    world.setConfig("broker", 4, "leader.replication.throttled.rate", "99000000");
    const before = world.configs();
    const [args, first] = ["--rebalance --goals replicas", world.rebalancer("--rebalance --goals replicas")];
    await world.until(() => isCopying(world));
    first.suspend(delayMs);
    world.kafka.deleteTopic(STATE);
    await Promise.all([first.finished, world.rebalancer(args).finished]);
    expect(world.configs(), `after ${delayMs} ms`).toEqual(before);
  }
});

test("an operation that names no broker lifts no cordon that is not on record", async () => {
  const world = new World({ brokers: 6 }).usualTopics();
  await world.run(`${DRAIN_4} --wait-timeout 8s`);
  world.kafka.deleteTopic(STATE);
  await world.rebalancer("--rebalance").finished;
  expect(world.configs()).toEqual(CORDON);
});

test("a cancel says so where a cordon that is not ours stays", async () => {
  const world = new World().usualTopics(MIB);
  world.setConfig("broker", 4, "cordoned.log.dirs", "*");
  expect((await world.run(DRAIN_4)).code).toBe(0);
  expect((await world.run("--cancel")).stderr).toContain("Broker 4 is still cordoned");
});

test.each(['{"version":3}', '{"version":"1.2","at":"noon","entry":{}}'])(
  "the stray record %s is no newer release's",
  async (junk) => {
    const world = new World().usualTopics(MIB);
    await world.rebalancer("--exclude 5").finished;
    world.kafka.logs.get(STATE).values.push(junk);
    expect(await world.rebalancer("--describe").finished).toMatchObject({ code: 0, stderr: "" });
  },
);

test.each(["--restore 4", "--recover 4"])("%s, waiting for a dead broker, gives way to its removal", async (args) => {
  const world = new World().usualTopics(MIB);
  await world.rebalancer("--demote 4").finished;
  world.kafka.stopBroker(4);
  const waiting = world.rebalancer(args);
  await world.clock.sleep(20_000);
  for (const flag of [" --dry-run", ""]) expect((await world.run(`--broker-id 4 --delete${flag}`)).code).toBe(0);
  expect([(await waiting.finished).code, world.kafka.brokers.get(4).registered, world.configs()]).toEqual([
    1,
    false,
    {},
  ]);
});

test("the service mends an auto-created state topic, and gives it replicas as brokers join", async () => {
  const world = new World({ brokers: 1 }).topic("t", [[1]], MIB).autoCreate(STATE, [[1]]);
  world.setConfig("topic", STATE, "compression.type", "lz4");
  await startService(world, "--override enable=false").said("LEADING");
  for (const id of [2, 3]) world.kafka.startBroker(id, RACKS[id - 1]);
  await world.until(() => stateConfig(world, "min.insync.replicas") === "2");
  expect([stateConfig(world, "retention.ms"), stateReplicas(world).length]).toEqual(["-1", 3]);
});
