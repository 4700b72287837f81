import { describe, expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const REMOVE_4 = "--broker-id 4 --delete --shutdown-command stop";
const RATE = "follower.replication.throttled.rate";
const LIST = "follower.replication.throttled.replicas";

/** A removal with its first move under way. */
async function midMove(world = new World({ lagMs: 200 }).usualTopics(), options = {}) {
  const [layout, configs] = [world.layout(), world.configs()];
  const command = world.start(REMOVE_4, options);
  await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
  await world.clock.sleep(1500);
  return { world, command, layout, configs };
}

const listed = (world: World) =>
  ["orders", "clicks"].flatMap((topic) =>
    (world.configs()[`${LIST} of topic ${topic}`]?.split(",") ?? []).map((entry) => `${topic}-${entry}`),
  );
const inFlight = (world: World) =>
  world.moving().flatMap((p) => p.adding.map((id) => `${p.topic}-${p.partition}:${id}`));

describe("stopping and resuming", () => {
  test.each([130, 143])(
    "signal %i keeps only the throttles of moves in flight, and frees the lease",
    async (signal) => {
      const { world, command } = await midMove();
      const interruptedAtMs = world.clock.monotonicMs();
      command.interrupt(signal);
      expect(await command.finished).toMatchObject({
        code: signal,
        stdout: expect.stringMatching(/in flight, still throttled.*\nTo resume/),
      });
      expect(world.clock.monotonicMs() - interruptedAtMs).toBeLessThan(2000);
      expect(listed(world).sort()).toEqual(inFlight(world).sort());
      expect((await world.run("--describe")).stdout).toContain("Driven by: nobody");

      const resumed = await world.run(REMOVE_4);
      expect(resumed.code).toBe(0);
      expect(resumed.stderr).not.toContain("Following");
      expect(world.configs()).toEqual({});
    },
  );

  test("--wait-timeout is warned of beforehand, and exits 3", async () => {
    const result = await new World().usualTopics().run(`${REMOVE_4} --wait-timeout 12s`);
    expect(result).toMatchObject({ code: 3, stderr: expect.stringContaining("longer than --wait-timeout") });
  });

  test("an interrupt is answered even while the cluster hangs", async () => {
    let down = false;
    const intercept = async (_, perform) => {
      if (down) throw refusal("UNREACHABLE", "no route", true);
      return perform();
    };
    const { world, command } = await midMove(undefined, { intercept });
    down = true;
    await world.clock.sleep(60_000);
    expect(command.output.stderr).toContain("no route");
    command.interrupt();
    expect((await command.finished).code).toBe(130);
  });

  test("the same command follows a live driver, can change its throttle, and ends with it", async () => {
    const { world, command } = await midMove();
    const follower = world.start(`${REMOVE_4} --throttle 20MiB`);
    await world.until(() => world.configs()[`${RATE} of broker 1`] === String(20 * MIB));
    expect(await follower.finished).toMatchObject({ code: 0, stderr: expect.stringContaining("Following process") });
    expect((await command.finished).code).toBe(0);
    expect(world.shutdowns).toEqual([[4]]);
    expect(world.configs()).toEqual({});
  });

  test("a follower with a shutdown command runs it when the driver has none", async () => {
    const world = new World().usualTopics();
    const driver = world.start("--broker-id 4 --delete");
    await world.until(() => world.moving().length);
    expect((await world.run(REMOVE_4)).stdout).toContain("Broker 4 is removed");
    expect((await driver.finished).code).toBe(0);
  });

  test("a second removal is refused, and told what runs and who drives it", async () => {
    const { world, command } = await midMove();
    const second = await world.run("--broker-id 5 --delete");
    expect(second).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/removal of broker 4 is not finished.*\n.*is working on it, and was last heard/),
    });
    expect((await world.run("--broker-id 5 --cancel")).code).toBe(1);
    expect((await command.finished).code).toBe(0);
  });

  test("of two removals begun at the same moment, one runs", async () => {
    const world = new World().usualTopics();
    const results = await Promise.all([world.run(REMOVE_4), world.run("--broker-id 5 --delete")]);
    expect(results.map(({ code }) => code).sort()).toEqual([0, 1]);
  });

  test("a driver that wakes after losing the lease changes nothing more", async () => {
    let asleep: Promise<unknown> | undefined;
    const writesAfterWaking = [];
    const intercept = async (call, perform) => {
      await asleep;
      if (asleep && ["reassign", "alterConfigs", "unregisterBroker"].includes(call)) writesAfterWaking.push(call);
      return perform();
    };
    const { world, command } = await midMove(undefined, { intercept });
    asleep = world.clock.sleep(25_000);
    const successor = world.start(REMOVE_4);
    expect(await command.finished).toMatchObject({ code: 1, stderr: expect.stringContaining("has taken over") });
    expect(writesAfterWaking).toEqual([]);
    expect((await successor.finished).code).toBe(0);
    expect(world.configs()).toEqual({});
  });

  test("a long run keeps its log short, and a newcomer reads it from the checkpoint", async () => {
    const world = new World().usualTopics(16_000 * MIB);
    const command = world.start(REMOVE_4);
    await world.clock.sleep(6_500_000);
    expect(world.kafka.logs.get("_ballast_state").firstOffset).toBeGreaterThan(1000);
    command.kill();
    expect((await world.run(REMOVE_4)).code).toBe(0);
    expect(world.configs()).toEqual({});
  });
});

describe("a shutdown command that is disturbed", () => {
  const waitingForFence = async () => {
    const world = new World().usualTopics();
    const command = world.start(REMOVE_4, { shutdown: async () => undefined });
    await world.until(() => command.output.stderr.includes("Waiting for Kafka to fence"));
    return { world, command };
  };

  test("Ctrl-C cordons the broker again, and a corrected command is then run", async () => {
    const { world, command } = await waitingForFence();
    command.interrupt();
    expect((await command.finished).code).toBe(130);
    expect(world.configs()).toEqual({ "cordoned.log.dirs of broker 4": "*" });
    expect((await world.run(REMOVE_4)).code).toBe(0);
  });

  test("after kill -9, one that had run is not run again", async () => {
    const { world, command } = await waitingForFence();
    command.kill();
    const resumed = world.start(REMOVE_4);
    await world.until(() => resumed.output.stderr.includes("has run already"));
    world.kafka.stopBroker(4);
    expect((await resumed.finished).code).toBe(0);
    expect(world.shutdowns).toHaveLength(1);
  });

  test("a cancel that comes after it says so, and exits 1", async () => {
    const { world } = await waitingForFence();
    expect(await world.run("--cancel")).toMatchObject({ code: 1, stderr: expect.stringContaining("had already run") });
  });
});

describe("--cancel", () => {
  test("says that a broker which is down keeps its cordon, and clears that later", async () => {
    const { world } = await midMove();
    world.kafka.stopBroker(4);
    expect(await world.run("--cancel")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("broker 4: cordoned.log.dirs"),
    });
    world.kafka.startBroker(4);
    await world.run("--cancel");
    expect(world.configs()).toEqual({});
  });

  test.each(["running", "killed"])("reverts moves in flight, order included, with the driver %s", async (driver) => {
    const world = new World({ lagMs: 200 }).topic(
      "orders",
      range(6).map(() => [3, 4, 2]),
      500 * MIB,
    );
    const { command, layout } = await midMove(world);
    if (driver === "killed") command.kill();
    expect(await world.run("--cancel")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Cancelled the removal of broker 4"),
    });
    expect(world.layout()).toMatchObject(layout);
    expect(world.configs()).toEqual({});
    expect((await world.run("--describe")).stdout).toContain("removal status - CANCELED");
    if (driver === "running") expect((await command.finished).code).toBe(1);
  });

  test("spares a move whose only in-sync copy is the new one", async () => {
    const world = new World({ major: 3, brokers: 6 }).topic("orders", [[4, 2]]);
    world.kafka.stopBroker(2);
    const { command } = await midMove(world);
    await world.until(() => world.moving()[0].isr.length === 2);
    command.kill();
    world.kafka.stopBroker(4);
    expect(await world.run("--cancel")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("no original replica is in sync"),
    });
    expect(world.moving()).toHaveLength(1);
    expect(listed(world)).toEqual(inFlight(world));
  });

  test.each([
    ["written", "append", "could not be recorded", true],
    ["read", "read", "could not restore", false],
  ])("acts directly while the state cannot be %s", async (_, failing, message, restores) => {
    const { world, command } = await midMove(new World().usualTopics(1000 * MIB));
    command.kill();
    const intercept = async (call, perform) => {
      if (call === failing) throw refusal("NOT_ENOUGH_REPLICAS", "too few", true);
      return perform();
    };
    expect(await world.run("--broker-id 4 --cancel", { intercept })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
    expect(world.moving()).toEqual([]);
    expect(Object.keys(world.configs()).length === 0).toBe(restores);
    expect((await world.run("--cancel")).code).toBe(0);
    expect(world.configs()).toEqual({});
  });
});

describe("other people", () => {
  test("only moving partitions are ever listed", async () => {
    const { world, command } = await midMove();
    expect(listed(world)).toEqual(inFlight(world));
    await command.finished;
  });

  test("an erased throttle is put back, and a changed one is kept", async () => {
    const { world, command } = await midMove(new World().usualTopics(2000 * MIB));
    world.setConfig("topic", "orders", LIST, null);
    world.setConfig("broker", 1, RATE, null);
    world.setConfig("broker", 2, RATE, "99000000");
    await world.clock.sleep(1000);
    expect(listed(world)).toEqual(inFlight(world));
    expect(world.configs()[`${RATE} of broker 1`]).toBe(String(10 * MIB));
    expect(await command.finished).toMatchObject({ code: 0, stderr: expect.stringContaining("keeping their value") });
    expect(world.configs()).toEqual({ [`${RATE} of broker 2`]: "99000000" });
  });

  test("their list entries survive, even a wildcard and ones added meanwhile", async () => {
    const world = new World().usualTopics();
    world.setConfig("topic", "clicks", LIST, "*");
    const { command } = await midMove(world);
    world.kafka.configs.alter({
      resource: { type: "topic", name: "orders" },
      key: LIST,
      operation: "append",
      value: "7:5",
    });
    expect((await command.finished).code).toBe(0);
    expect(world.configs()).toEqual({ [`${LIST} of topic clicks`]: "*", [`${LIST} of topic orders`]: "7:5" });
  });

  test("their reassignment is left to finish, and then drained if need be", async () => {
    const world = new World().usualTopics(20_000 * MIB);
    world.kafka.reassign({ topic: "orders", partition: 0, replicas: [4, 5, 3] });
    expect((await world.run(`${REMOVE_4} --throttle 500MB`)).code).toBe(0);
    expect(world.layout()["orders-0"].toSorted()).toEqual([1, 3, 5]);
  });

  test("a deleted topic is skipped", async () => {
    const { world, command } = await midMove();
    world.kafka.deleteTopic("orders");
    expect(await command.finished).toMatchObject({ code: 0, stderr: expect.stringContaining("its topic was deleted") });
    expect(world.configs()).toEqual({});
  });

  test("a move that they cancel is reported and not fought over", async () => {
    const { world, command } = await midMove();
    const [{ topic, partition }] = world.moving();
    world.kafka.reassign({ topic, partition, replicas: null });
    expect(await command.finished).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("someone else cancelled"),
    });
    expect(world.heldBy(4)).toHaveLength(1);
    expect(world.shutdowns).toEqual([]);
    expect(world.configs()).toEqual({ "cordoned.log.dirs of broker 4": "*" });
  });

  test("where reassigning is not allowed, it fails and leaves no throttle", async () => {
    const world = new World({ major: 3 }).usualTopics();
    const intercept = async (call, perform) => {
      if (call === "reassign") throw refusal("CLUSTER_AUTHORIZATION_FAILED", "not allowed");
      return perform();
    };
    expect(await world.run(REMOVE_4, { intercept })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("not allowed"),
    });
    expect(world.configs()).toEqual({});
  });
});

describe("brokers that die", () => {
  test("a destination that is down is named, and the removal goes on when it is back", async () => {
    const { world, command } = await midMove();
    world.kafka.stopBroker(1);
    await world.clock.sleep(30_000);
    expect((await world.run("--describe")).stdout).toContain("Broker 1 is down");
    world.kafka.startBroker(1);
    expect((await command.finished).code).toBe(0);
    expect(world.configs()).toEqual({});
  });

  test("what is owed to the leaving broker is named, and cleared when it returns", async () => {
    const { world, command } = await midMove();
    world.kafka.stopBroker(4);
    expect((await command.finished).stdout).toContain(`would inherit cordoned.log.dirs, ${RATE} and leader`);
    world.kafka.startBroker(4);
    expect((await world.run("--broker-id 4 --cancel")).stdout).toContain("Cleared the configs");
    expect(world.configs()).toEqual({});
  });

  test("a rate left on a broker that stays is named, shown by --describe, and restored by a second run", async () => {
    const world = new World().topic("orders", [[4, 2, 3]]);
    world.setConfig("broker", 2, RATE, "500000000");
    const { command, configs } = await midMove(world);
    world.kafka.stopBroker(2);
    expect(await command.finished).toMatchObject({ code: 0, stderr: expect.stringContaining(`broker 2: ${RATE}`) });
    expect((await world.run("--describe")).stdout).toContain("--broker-id 2 --cancel");
    world.kafka.startBroker(2);
    expect((await world.run(REMOVE_4)).stdout).toContain("removed already");
    expect(world.configs()).toEqual(configs);
  });

  test("--skip-offline gives up on a partition that loses its leader in mid-move, which stays throttled and blocks nothing", async () => {
    const world = new World({ brokers: 6 }).usualTopics().topic("solo", [[4]], 5000 * MIB);
    const command = world.start(`${REMOVE_4} --skip-offline`);
    await world.until(() => world.moving().some(({ topic }) => topic === "solo"));
    world.kafka.stopBroker(4);
    expect(await command.finished).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Error: 1 partition cannot be moved/),
    });
    expect(world.heldBy(4).map(({ topic }) => topic)).toEqual(["solo"]);
    expect((await world.rebalancer("--rebalance").finished).code).toBe(0);

    world.kafka.startBroker(4);
    expect((await world.run(REMOVE_4)).code).toBe(0);
    expect(world.kafka.unthrottledBytes.of("solo")).toBe(0);
    expect(world.configs()).toEqual({});
  });

  test("a state topic with too few replicas in sync is repaired first", async () => {
    const world = new World({ brokers: 6 }).topic("orders", [
      [1, 5, 3],
      [4, 2, 3],
    ]);
    await world.run("--broker-id 6 --delete --shutdown-command stop");
    expect(world.layout()["_ballast_state-0"].toSorted()).toEqual([1, 2, 3]);
    for (const id of [1, 2]) world.kafka.stopBroker(id);
    expect((await world.run("--broker-ids 1,2 --delete")).code).toBe(0);
    expect(world.layout()["_ballast_state-0"].toSorted()).toEqual([3, 4, 5]);
  });
});

test("a cancel gives back a leadership that the controller has moved by the list of the move", async () => {
  const world = new World({ leaderRebalanceMs: 30_000 }).topic("t", [[4, 2, 3]], 1000 * MIB);
  const plan = scratchFile("plan.json", { partitions: [{ topic: "t", partition: 0, replicas: [2, 3, 1] }] });
  world.start(`--execute --wait --reassignment-json-file ${plan}`, { command: reassignPartitions, holdsClock: true });
  await world.until(() => world.partitions()[0].leader === 2);
  expect((await world.rebalancer("--cancel").finished).code).toBe(0);
  expect(world.partitions()[0]).toMatchObject({ replicas: [4, 2, 3], leader: 4 });
});

test("no move starts from a leader that is down and cannot be throttled, though metadata still names it", async () => {
  const world = new World().topic("t", [[5, 4]]);
  world.kafka.stopBroker(4);
  const intercept = async (call, perform) => {
    if (call === "append" && world.clock.monotonicMs() < 10_000) world.kafka.stopBroker(5);
    const result = perform();
    if (call !== "describeTopics" || world.clock.monotonicMs() > 10_000) return result;
    return { ...result, partitions: result.partitions.map((one) => (one.topic === "t" ? { ...one, leader: 5 } : one)) };
  };
  const command = world.start("--broker-id 4 --delete", { intercept });
  await world.clock.sleep(20_000);
  expect([command.output.stderr, world.moving()]).toEqual([expect.stringContaining("no leader to copy from"), []]);
  world.kafka.startBroker(5);
  expect([(await command.finished).code, world.kafka.unthrottledBytes.of("t")]).toEqual([0, 0]);
});

test("a throttle that lands after a successor has finished is taken away by its sender", async () => {
  const world = new World().usualTopics(MIB);
  const args = "--broker-id 4 --delete --no-shutdown";
  let successor: ReturnType<World["run"]> | undefined;
  const intercept = async (call, perform, items) => {
    if (call === "alterConfigs" && !successor && items.some(({ key }) => key === RATE)) {
      sleeper.suspend(120_000);
      successor = world.run(args);
      await successor;
    }
    return perform();
  };
  const sleeper = world.start(args, { intercept });
  expect((await sleeper.finished).stderr).toContain("has taken over");
  expect([(await successor).code, world.configs()]).toEqual([0, { "cordoned.log.dirs of broker 4": "*" }]);
});

test("a rebalance that another has overtaken is refused, and --rollback undoes the other", async () => {
  const world = new World({ brokers: 6 }).usualTopics(MIB);
  await world.rebalancer("--exclude 5").finished;
  const layout = world.layout();
  let other: ReturnType<World["run"]> | undefined;
  const intercept = async (call, perform) => {
    if (call === "validateConfigs") {
      other ??= world.rebalancer("--rebalance").finished;
      await other;
    }
    return perform();
  };
  expect(await world.rebalancer("--rebalance", { intercept }).finished).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Another rebalance has run since"),
  });
  await world.rebalancer("--include 5").finished;
  expect([(await world.rebalancer("--rollback").finished).code, world.layout()]).toEqual([0, layout]);
});
