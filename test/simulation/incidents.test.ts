import { describe, expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";

const DRAIN_4 = "--broker-id 4 --delete --no-shutdown";
const CORDON = { "cordoned.log.dirs of broker 4": "*" };
const same = (count: number, replicas: number[]) => range(count).map(() => replicas);
const arrivingAt = (world: World, id: number) => world.moving().filter(({ adding }) => adding.includes(id));

describe("a destination that stays dead", () => {
  /** Brokers 1 and 7 share broker 4's rack. */
  const arrange = (options = {}) =>
    new World({ brokers: 7, lagMs: 200, ...options }).topic("orders", same(8, [2, 4, 3]), 600 * MIB);
  const killMidMove = async (world: World, id: number) => {
    await world.until(() => arrivingAt(world, id).some(({ topic }) => topic === "orders"));
    world.kafka.stopBroker(id);
  };

  test.each([3, 4])("is waited for two minutes, and then planned around, on Kafka %i", async (major) => {
    const world = arrange({ major });
    const command = world.start(DRAIN_4);
    await killMidMove(world, 7);
    await world.clock.sleep(115_000);
    expect(arrivingAt(world, 7)).not.toEqual([]);
    expect((await world.run("--describe")).stdout).toMatch(/Broker 7 is down.*given up after 2m/);
    await world.clock.sleep(10_000);
    expect(arrivingAt(world, 7)).toEqual([]);

    expect(await command.finished).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/Broker 7 has been down for over 2m.*Planned again: 4 new moves/s),
    });
    expect(world.heldBy(1).filter(({ topic }) => topic === "orders")).toHaveLength(8);
    expect(world.kafka.unthrottledBytes.of("orders")).toBe(0);
    expect((await command.finished).stderr).toContain("broker 7: follower.replication.throttled.rate");
    world.kafka.startBroker(7);
    await world.run("--rollback");
    expect([world.layout()["orders-0"], world.configs()]).toEqual([[2, 4, 3], {}]);
  });

  test("is planned around in a rebalance too, within what is left of the budget", async () => {
    const world = new World({ brokers: 7 }).topic("orders", same(9, [2, 1, 3]), 600 * MIB);
    const command = world.rebalancer("--rebalance --goals replicas --fill 4,7 --max-moves 4 --dead-after 10s");
    await killMidMove(world, 7);
    expect(await command.finished).toMatchObject({ code: 0, stderr: expect.stringContaining("Planned again") });
    expect([4, 7].map((id) => world.heldBy(id).filter(({ topic }) => topic === "orders").length)).toEqual([4, 0]);
  });

  test("is planned around within the limits that the rebalance began with, whoever resumes it", async () => {
    const world = new World({ brokers: 7 })
      .topic("orders", same(9, [2, 1, 3]), 600 * MIB)
      .topic("secret", same(9, [2, 1, 3]), 600 * MIB);
    const first = world.rebalancer(
      "--rebalance --goals replicas --fill 4,7 --max-moves 2 --exclude-topics secret --dead-after 10s",
    );
    await killMidMove(world, 7);
    first.kill();
    expect((await world.rebalancer("--rebalance").finished).stderr).toContain("down for over 10s");
    const topicsOn = (id: number) => world.heldBy(id).flatMap(({ topic }) => (topic === "_ballast_state" ? [] : topic));
    expect([4, 5, 6, 7].map(topicsOn)).toEqual([["orders", "orders"], [], [], []]);
  });

  test("fails a rebalance that has nowhere else to go", async () => {
    const world = new World({ brokers: 7 }).topic("orders", same(4, [2, 1, 3]), 600 * MIB);
    const command = world.rebalancer("--rebalance --fill 7 --dead-after 10s");
    await killMidMove(world, 7);
    const { code, stderr } = await command.finished;
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("No other broker could take them") });
    expect(stderr).not.toMatch(/100%|nothing has been copied/);
  });

  test("has its moves cancelled during a pause too; the new ones keep to the window, and a cancel restores the order", async () => {
    const world = new World({ brokers: 7 }).topic(
      "orders",
      [
        [4, 2, 3],
        [4, 5, 6],
        [3, 4, 5],
        [6, 4, 2],
      ],
      6000 * MIB,
    );
    const layout = world.layout();
    world.start(`${DRAIN_4} --max-moves-per-broker 1 --dead-after 10s`);
    await killMidMove(world, 7);
    await world.run("--pause");
    await world.clock.sleep(20_000);
    expect(arrivingAt(world, 7)).toEqual([]);
    await world.run("--resume");
    await world.clock.sleep(40_000);
    expect(arrivingAt(world, 1)).toHaveLength(1);
    expect((await world.run("--cancel")).code).toBe(0);
    expect(world.layout()).toMatchObject(layout);
  });

  test("stops a saved plan, which then runs on once the broker is back", async () => {
    const [world, plan] = [arrange(), scratchFile("plan.json")];
    await world.run(`${DRAIN_4} --dry-run --output ${plan}`);
    const command = world.start(`${DRAIN_4} --plan ${plan} --dead-after 10s`);
    await killMidMove(world, 7);
    expect(await command.finished).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Error: Broker 7 has been down for over 10s.*A saved plan is never changed/s),
    });
    expect([world.moving(), world.heldBy(4).length]).toEqual([[], 7]);
    world.kafka.startBroker(7);
    expect((await world.run(`${DRAIN_4} --plan ${plan}`)).code).toBe(0);
    expect(world.configs()).toEqual(CORDON);
  });

  test("with no other in its rack fails, and says what would help", async () => {
    const world = new World({ brokers: 6 }).topic("orders", same(2, [2, 4, 3]), 600 * MIB);
    const command = world.start(`${DRAIN_4} --dead-after 10s`);
    await killMidMove(world, 1);
    expect(await command.finished).toMatchObject({ code: 1, stderr: expect.stringContaining("--allow-fewer-racks") });
    expect(world.moving()).toEqual([]);
  });
});

describe("a stall is explained", () => {
  test("by a throttle below the write rate, with a rate that does get through", async () => {
    const world = new World().topic("orders", same(3, [4, 2, 3]), 100 * MIB, 4 * MIB);
    const command = world.start(`${DRAIN_4} --throttle 5MiB`);
    await world.clock.sleep(120_000);
    const words =
      /throttle of 5 MiB\/s is below the write rate: broker \d must send (?:11\.9|12) MiB\/s.*--throttle (\d+MiB) would do/;
    const [, rate] = words.exec((await world.run("--describe")).stdout);
    expect(command.output.stderr.match(new RegExp(`^Waiting: the ${words.source}`, "gm"))).toHaveLength(1);
    // More moves would only add their writes to the load.
    expect(world.moving()).toHaveLength(1);
    await world.run(`--throttle ${rate}`);
    expect((await command.finished).code).toBe(0);
  });

  test("by a replica that stays and is out of sync, before the start and while other moves go on", async () => {
    const world = new World({ major: 3, brokers: 6 })
      .topic("orders", [[4, 2, 3]])
      .topic("big", [[5, 4, 6]], 3000 * MIB);
    world.kafka.setLagging(3, true);
    const command = world.start(`${DRAIN_4} --max-moves-per-broker 2`);
    await world.until(() => command.output.stderr.includes("Waiting: orders-0 is out of sync on broker 3"));
    expect(world.moving()).toHaveLength(2);
    expect(command.output.stderr).toContain("finish only once the replicas on broker 3 are in sync");
    world.kafka.stopBroker(3);
    await world.until(() => command.output.stderr.includes("(broker 3 is down)"));
    world.kafka.startBroker(3);
    world.kafka.setLagging(3, false);
    expect((await command.finished).code).toBe(0);
  });

  test("by a disk that writes have filled since the plan was made", async () => {
    const world = new World().topic("orders", same(4, [2, 4, 3]), 200 * MIB);
    const broker = Object.assign(world.kafka.brokers.get(1), { diskBytes: 1000 * MIB });
    const command = world.start(DRAIN_4);
    await world.until(() => world.moving().length);
    world.topic("new", [[1]], 300 * MIB);
    await world.clock.sleep(200_000);
    expect(world.kafka.usedBytes.of(1)).toBe(700 * MIB);
    expect((await world.run("--describe")).stdout).toMatch(/\/data on broker 1 has no room for orders-\d \(200 MiB\)/);
    broker.diskBytes *= 2;
    expect((await command.finished).code).toBe(0);
  });
});

test("a partition that has outgrown its destination since the plan was made is not started", async () => {
  const world = new World().topic("first", [[2, 4, 3]], 3000 * MIB).topic("growing", [[5, 4, 3]], 100 * MIB, 2 * MIB);
  world.kafka.brokers.get(1).diskBytes = 4000 * MIB;
  const command = world.start(DRAIN_4);
  await world.until(() => command.output.stderr.includes("has no room for growing-0"));
  expect([world.moving(), world.kafka.usedBytes.of(1)]).toEqual([[], 3000 * MIB]);
  command.kill();
});

test("someone else's move keeps its lower rate on the brokers that it shares with ours", async () => {
  const world = new World().topic("orders", [[2, 4, 3]], 3000 * MIB).topic("theirs", [[2, 5]], 20 * MIB);
  for (const side of ["leader", "follower"]) {
    world.setConfig("topic", "theirs", `${side}.replication.throttled.replicas`, "*");
    for (const id of [1, 2]) world.setConfig("broker", id, `${side}.replication.throttled.rate`, "1000000");
  }
  world.kafka.reassign({ topic: "theirs", partition: 0, replicas: [2, 1] });
  const configs = world.configs();
  const command = world.start(`${DRAIN_4} --throttle 100MB`);
  await world.clock.sleep(20_000);
  expect([world.moving().length, world.configs()]).toMatchObject([2, configs]);
  expect(await command.finished).toMatchObject({ code: 0, stderr: expect.stringContaining("keeping that lower rate") });
  expect([world.clock.monotonicMs() < 100_000, world.configs()]).toEqual([true, { ...configs, ...CORDON }]);
});

describe("a plan file", () => {
  const planOf = (...partitions: [number, number[]][]) =>
    scratchFile("plan.json", {
      version: 1,
      partitions: partitions.map(([partition, replicas]) => ({ topic: "orders", partition, replicas })),
    });
  const arrange = () => new World().topic("orders", same(3, [1, 2, 3]), 300 * MIB);
  const execute = (world: World, plan: string, more = "") =>
    world.start(`--execute --wait --reassignment-json-file ${plan}${more}`, { command: reassignPartitions });

  test("does not resume the run of a part of it", async () => {
    const world = arrange();
    expect((await execute(world, planOf([0, [4, 2, 3]]), " --wait-timeout 5s").finished).code).toBe(3);
    const larger = await execute(world, planOf([0, [4, 2, 3]], [1, [4, 2, 3]])).finished;
    expect(larger).toMatchObject({ code: 1, stderr: expect.stringContaining("under way with another plan") });
  });

  test("that something else has begun is not passed off as done", async () => {
    const world = arrange();
    world.kafka.setLagging(4, true);
    world.kafka.reassign({ topic: "orders", partition: 0, replicas: [4, 2, 3] });
    const { stderr } = await world.rebalancer(`--rebalance --plan ${planOf([0, [4, 2, 3]])}`).finished;
    expect(stderr).toContain("already moving 1 partition of this plan");
  });

  test("fails if a partition is moved elsewhere before its turn, and both runs of it are rolled back", async () => {
    const [world, plan] = [arrange(), planOf([0, [4, 2, 3]], [1, [4, 2, 3]])];
    const layout = world.layout();
    const command = world.rebalancer(`--rebalance --plan ${plan}`);
    await world.until(() => arrivingAt(world, 4).length);
    world.kafka.reassign({ topic: "orders", partition: 1, replicas: [1, 5, 3] });
    expect(await command.finished).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("orders-1: someone else has moved it"),
    });
    expect((await world.rebalancer(`--rebalance --plan ${plan}`).finished).code).toBe(0);
    await world.run("--rollback");
    expect(world.layout()).toMatchObject({ ...layout, "orders-1": [1, 5, 3] });
  });

  test("that lowers the replication factor waits for the replicas that stay to be in sync", async () => {
    const world = arrange();
    world.kafka.setLagging(3, true);
    const command = execute(world, planOf([0, [2, 3]]));
    await world.until(() => command.output.stderr.includes("would be left with too few copies"));
    await world.clock.sleep(10_000);
    expect(world.layout()["orders-0"]).toEqual([1, 2, 3]);
    world.kafka.setLagging(3, false);
    expect([(await command.finished).code, world.layout()["orders-0"]]).toEqual([0, [2, 3]]);
  });
});

describe("the window", () => {
  const mostAtOnce = async (world: World, args: string, count: () => number) => {
    const command = world.start(args);
    let [most, ended] = [0, false];
    command.finished.then(() => (ended = true));
    await world.until(() => {
      most = Math.max(most, count());
      return ended;
    });
    expect((await command.finished).code).toBe(0);
    return most;
  };

  test.each([
    ["large partitions go one or two at a time", 200 * MIB, "", 2],
    ["tiny ones go all at once", 1000, "", 150],
    ["--max-moves-per-broker holds for large ones", 200 * MIB, " --max-moves-per-broker 4", 4],
    ["and for tiny ones", 1000, " --max-moves-per-broker 4", 4],
  ])("%s", async (_, sizeBytes, flags, most) => {
    const world = new World().topic("orders", same(sizeBytes > MIB ? 6 : 150, [2, 4, 3]), sizeBytes);
    expect(await mostAtOnce(world, DRAIN_4 + flags, () => arrivingAt(world, 1).length)).toBe(most);
  });

  test("slides: small moves do not wait for a large one", async () => {
    const world = new World({ brokers: 7 })
      .topic("big", [[2, 4, 3]], 5000 * MIB)
      .topic("small", same(20, [5, 4, 6]), 20 * MIB);
    const command = world.start(`${DRAIN_4} --max-moves-per-broker 2 --goals replicas`);
    await world.until(() => world.heldBy(4).length === 1);
    expect(world.moving().map(({ topic }) => topic)).toEqual(["big"]);
    command.kill();
  });

  test("widens where one copy cannot fill the throttle", async () => {
    const world = new World().topic("orders", same(12, [2, 4, 3]), 50_000 * MIB);
    // A simulated copy makes 1 GiB/s.
    expect(await mostAtOnce(world, `${DRAIN_4} --throttle 4GiB`, () => world.moving().length)).toBeGreaterThanOrEqual(
      4,
    );
  });
});

describe("a broker that leads all that moves", () => {
  const arrange = () =>
    new World({ brokers: 10, lagMs: 200 }).topic(
      "orders",
      range(12).map((p) => [4, [2, 5, 8][p % 3], [3, 6, 9][(p >> 1) % 3]]),
      200 * MIB,
    );

  test("hands the sending to replicas that stay, and the plan's lists and leaders still come out", async () => {
    const world = arrange();
    const plan = JSON.parse((await world.run(`${DRAIN_4} --dry-run --format json`)).stdout);
    // Three brokers receive a third each; sent by broker 4 alone, it would take 240 s.
    expect(plan.expected_seconds).toBe(83);
    expect((await world.run(DRAIN_4)).code).toBe(0);
    expect(world.clock.monotonicMs()).toBeLessThan(100_000);
    expect(world.layout()).toMatchObject(
      Object.fromEntries(plan.partitions.map((p) => [`${p.topic}-${p.partition}`, p.replicas])),
    );
    expect(world.partitions().filter(({ leader, replicas }) => leader !== replicas[0])).toEqual([]);
    expect(world.kafka.unthrottledBytes.of("orders")).toBe(0);
  });

  test("gets its leadership back on --cancel", async () => {
    const world = arrange();
    const layout = world.layout();
    world.start(DRAIN_4);
    await world.until(() => world.moving().some(({ leader }) => leader !== 4));
    expect((await world.run("--cancel")).code).toBe(0);
    expect(world.layout()).toMatchObject(layout);
    expect(world.partitions().filter(({ topic, leader }) => topic === "orders" && leader !== 4)).toEqual([]);
  });
});

test("a plan of 50,000 partitions stays within Kafka's limits on requests, records and config values", async () => {
  const world = new World({ brokers: 0 });
  const pairs = range(10).map((pair) => [1_000_000 + pair, 2_000_000 + pair]);
  for (const id of pairs.flat()) world.kafka.startBroker(id);
  // Long ids and one wide topic make the throttle lists as long as they get.
  world.topic(
    "wide",
    range(5000).map((p) => [pairs[p % 10][0]]),
    1000,
  );
  for (const topic of range(90))
    world.topic(
      `topic-${topic}`,
      range(500).map((p) => [pairs[p % 10][0]]),
      1000,
    );
  const leaving = pairs.map(([id]) => id);
  const { code, stdout, stderr } = await world.run(
    `--broker-ids ${leaving} --delete --no-shutdown --goals replicas --format json`,
  );
  expect({ code, moves: JSON.parse(stdout).moves }, stderr).toEqual({ code: 0, moves: 50_000 });
  expect(leaving.flatMap((id) => world.heldBy(id))).toEqual([]);
  expect([stderr.includes("Kafka refused"), world.kafka.unthrottledBytes.of("wide")]).toEqual([false, 0]);
});
