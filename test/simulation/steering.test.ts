import { describe, expect, onTestFinished, test, vi } from "vitest";
import { range } from "../support/random.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";

const REMOVE_4 = "--broker-id 4 --delete --shutdown-command stop";
const DRAIN_4 = "--broker-id 4 --delete --no-shutdown";
const RATE_OF_1 = "follower.replication.throttled.rate of broker 1";

async function midMove(args = REMOVE_4, world = new World({ lagMs: 200 }).usualTopics(300 * MIB)) {
  const layout = world.layout();
  const command = world.start(args);
  await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
  await world.clock.sleep(1500);
  return { world, command, layout };
}

const leadersAreFirst = (world: World) => world.partitions().every(({ leader, replicas }) => leader === replicas[0]);

describe("--throttle alone", () => {
  test.each(["running", "interrupted", "killed"])("reaches the brokers with the driver %s", async (driver) => {
    const { world, command } = await midMove();
    if (driver === "killed") command.kill();
    if (driver === "interrupted") command.interrupt();
    await world.clock.sleep(3000);
    const { code, stdout } = await world.rebalancer("--throttle 3MiB").finished;
    expect({ code, stdout }).toEqual({
      code: 0,
      stdout: expect.stringContaining("removal of broker 4 is throttled to 3 MiB/s"),
    });
    expect(stdout.includes("No process is working on it")).toBe(driver !== "running");
    await world.clock.sleep(1000);
    expect(world.configs()[RATE_OF_1]).toBe(String(3 * MIB));
    expect((await world.run(REMOVE_4)).stderr).toContain("at 3 MiB/s");
    expect([world.configs(), world.kafka.unthrottledBytes.of("orders")]).toEqual([{}, 0]);
  });

  test("overrides a rate that someone set meanwhile, or says that it has not; theirs stays at the end", async () => {
    const { world, command } = await midMove(DRAIN_4, new World().usualTopics(1000 * MIB));
    world.setConfig("broker", 1, "follower.replication.throttled.rate", "500000000");
    await world.clock.sleep(1000);
    expect((await world.run("--throttle 10MiB")).stderr).toContain(`${RATE_OF_1} is 500000000`);
    expect((await world.run("--throttle 50")).stderr).toMatch(/^Warning: The throttle is only 50 B\/s[^W]*$/);
    expect(world.configs()[RATE_OF_1]).toBe("50");
    expect((await world.run("--throttle 1GB --dead-after 1m")).code).toBe(1);
    await world.run("--throttle 1GB");
    await command.finished;
    expect(world.configs()[RATE_OF_1]).toBe("500000000");
  });

  test("is refused where nothing runs or other brokers are named, and a dry run changes nothing", async () => {
    expect(await new World().run("--throttle 3MiB")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("No operation is running"),
    });
    const { world, command } = await midMove();
    expect((await world.run("--broker-id 5 --throttle 3MiB")).code).toBe(1);
    expect((await world.run("--throttle 3MiB --dry-run")).stdout).toContain("would be throttled to 3 MiB/s");
    expect((await world.run("--throttle 3MiB --check")).stderr).toContain("--check only looks");
    expect((await world.run("--describe")).stdout).toContain("Throttle: 10 MiB/s");
    await command.finished;
  });
});

describe("--pause", () => {
  test("lets moves in flight finish, starts no more and keeps no throttle, until --resume", async () => {
    const { world, command } = await midMove();
    expect((await world.run("--pause")).stdout).toContain("is paused");
    const [held, inFlight] = [world.heldBy(4).length, world.moving().length];
    await world.clock.sleep(300_000);
    expect([world.moving(), world.heldBy(4).length]).toEqual([[], held - inFlight]);
    expect(held).toBeGreaterThan(inFlight);
    expect(world.configs()).toEqual({ "cordoned.log.dirs of broker 4": "*" });
    expect((await world.run("--describe")).stdout).toContain(
      "Paused: no new move starts until kafka-remove-brokers --broker-id 4 --resume",
    );
    expect(command.output.stderr).toContain("paused until --resume");

    expect((await world.rebalancer("--resume").finished).stdout).toContain("no longer paused");
    expect((await command.finished).code).toBe(0);
    expect([world.configs(), world.kafka.unthrottledBytes.of("orders")]).toEqual([{}, 0]);
  });

  test("outlasts its driver, and holds back the shutdown command", async () => {
    const { world, command } = await midMove(REMOVE_4, new World().topic("orders", [[4, 2, 3]]));
    await world.run("--pause");
    command.kill();
    const resumed = world.start(REMOVE_4);
    await world.clock.sleep(120_000);
    expect([world.heldBy(4), world.shutdowns]).toEqual([[], []]);
    expect(resumed.output.stderr).toContain("It is paused");
    await world.run("--resume");
    expect((await resumed.finished).code).toBe(0);
  });
});

test("an interrupt names what is still moving", async () => {
  const { world, command } = await midMove();
  command.interrupt();
  const [{ topic, partition }] = world.moving();
  expect((await command.finished).stdout).toContain(`still throttled: ${topic}-${partition}`);
});

test("an interrupt frees the lease even while a broker is frozen", async () => {
  const world = new World().usualTopics();
  let frozen = false;
  const intercept = async (call, perform) => (frozen && call === "describeLogDirs" ? new Promise(() => {}) : perform());
  const command = world.start(REMOVE_4, { intercept });
  await world.until(() => world.moving().length);
  frozen = true;
  await world.clock.sleep(2000);
  command.interrupt();
  expect((await command.finished).code).toBe(130);
  expect((await world.run("--describe")).stdout).toContain("Driven by: nobody");
});

test("--cancel spares a move without whose new replica the partition would fall below min.insync.replicas", async () => {
  const world = new World({ major: 3, brokers: 6 }).topic("orders", [[4, 2, 3]]);
  world.setConfig("topic", "orders", "min.insync.replicas", "2");
  world.kafka.setLagging(2, true);
  await midMove(REMOVE_4, world);
  await world.until(() => world.moving()[0].isr.length === 3);
  world.kafka.setLagging(3, true);
  await world.clock.sleep(1000);
  expect(await world.run("--cancel")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("min.insync.replicas"),
  });
  expect(world.moving()[0].isr).toHaveLength(2);
});

describe("--rollback", () => {
  test.each([3, 4] as const)("returns a drained broker's replicas, order and leaders, on Kafka %i", async (major) => {
    const world = new World({ major, lagMs: 200 }).usualTopics();
    const layout = world.layout();
    await world.run(DRAIN_4);
    // A second run of the same removal is not "the last operation" on its own.
    await world.run("--broker-id 4 --delete");
    const drained = world.layout();
    expect((await world.run("--rollback --dry-run")).stdout).toMatch(
      /^Roll back on cluster simulated\n {2}Moves: +6 partitions/,
    );
    expect(world.layout()).toEqual(drained);

    expect(await world.run("--rollback")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("The rollback is finished"),
    });
    expect(world.layout()).toMatchObject(layout);
    expect([world.configs(), world.kafka.unthrottledBytes.of("orders"), leadersAreFirst(world)]).toEqual([{}, 0, true]);
    expect(await world.run("--rollback")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("nothing to move"),
    });
    expect(world.layout()).toMatchObject(layout);
  });

  test("undoes a rebalance, racks and all, and resumes after kill -9", async () => {
    const world = new World({ brokers: 6 }).topic(
      "orders",
      range(6).map(() => [1, 4, 2]),
    );
    const layout = world.layout();
    await world.rebalancer("--rebalance").finished;
    const rollback = world.rebalancer("--rollback");
    await world.until(() => world.moving().length);
    rollback.kill();
    expect((await world.rebalancer("--rebalance").finished).stderr).toContain(
      "resume it with kafka-rebalance-cluster --rollback",
    );
    expect((await world.run("--rollback")).stderr).toContain("Resuming the rollback");
    expect(world.layout()).toMatchObject(layout);
    expect(world.configs()).toEqual({});
  });

  test("is refused while a process drives the operation, and cancels one that was left", async () => {
    const { world, command, layout } = await midMove();
    await world.until(() => world.heldBy(4).length < 5);
    expect(await world.run("--rollback")).toMatchObject({ code: 1, stderr: expect.stringContaining("--cancel") });
    command.interrupt();
    await command.finished;
    expect((await world.run("--rollback", { answer: false })).stderr).toMatch(
      /Roll back on cluster.*Nothing has changed/s,
    );
    expect(world.moving()).not.toEqual([]);
    expect((await world.run("--rollback")).code).toBe(0);
    expect(world.layout()).toMatchObject(layout);
    expect(world.configs()).toEqual({});
  });

  test.each([
    ["--check", "--check only looks"],
    ["--no-wait", "needs a running kafka-balancer"],
    ["--output /dev/null --config /dev/null", "would overwrite"],
    ["--output /dev/null/plan.json", "Cannot write"],
    ["--output /", "Cannot write"],
  ])("cancels nothing where %s has it refused", async (flags, refusal) => {
    const { world, command } = await midMove();
    command.interrupt();
    await command.finished;
    const configs = world.configs();
    expect(await world.run(`--rollback ${flags}`)).toMatchObject({ code: 1, stderr: expect.stringContaining(refusal) });
    expect(world.configs()).toEqual(configs);
  });

  test("cancels nothing where an ACL is missing", async () => {
    const { world, command } = await midMove();
    command.interrupt();
    await command.finished;
    const [configs, moving] = [world.configs(), world.moving().length];
    const spy = vi.spyOn(SimulatedCluster.prototype, "missingAcls");
    onTestFinished(() => spy.mockRestore());
    spy.mockImplementation(async (wanted) => wanted.filter(({ operation }) => operation === "AlterConfigs"));
    expect(await world.run("--rollback")).toMatchObject({ code: 1, stderr: expect.stringContaining("lacks ACLs") });
    expect([world.configs(), world.moving().length]).toEqual([configs, moving]);
  });

  test("waits for nobody: a removed broker must be back first, and what others have moved is left", async () => {
    const world = new World({ brokers: 6 }).usualTopics(MIB);
    const layout = world.layout();
    expect((await world.run("--rollback")).stderr).toContain("No operation is on record");
    await world.run(REMOVE_4);
    expect(await world.run("--rollback")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("broker 4 is down"),
    });
    expect((await world.run("--rollback --broker-id 5")).stderr).toContain("that is the removal of broker 4");

    world.kafka.startBroker(4);
    world.kafka.reassign({ topic: "orders", partition: 0, replicas: [1, 5, 6] });
    world.kafka.deleteTopic("clicks");
    expect(await world.run("--rollback")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/clicks-0 was deleted.*orders-0 has since been moved to \[1,5,6\]/s),
    });
    expect([0, 2].map((partition) => world.layout()[`orders-${partition}`])).toEqual([[1, 5, 6], layout["orders-2"]]);
  });
});

describe("--throttle auto", () => {
  const rateOf = (world: World) => Number(world.configs()[RATE_OF_1] ?? 0) / MIB;

  test("starts at three times the busiest broker's replication, and at 10 MiB/s at least", async () => {
    const start = async (writeBytesPerSec: number, more = "") => {
      const world = new World().usualTopics().topic("busy", [[1, 2, 3]], MIB, writeBytesPerSec);
      const { stdout } = await world.run(`${DRAIN_4} --throttle auto --dry-run --format json${more}`);
      return JSON.parse(stdout).throttle_bytes_per_sec / MIB;
    };
    expect(await start(MIB)).toBe(10);
    expect(await start(5 * MIB)).toBeCloseTo(30, 0);
    expect(await start(5 * MIB, " --max-throttle 20MiB")).toBe(20);
    expect((await new World().run(`${DRAIN_4} --max-throttle 20MiB`)).stderr).toContain("only --throttle auto");
  });

  test("rises to --max-throttle, backs off when a replica falls behind, and yields to a fixed rate", async () => {
    const world = new World({ brokers: 6 }).usualTopics(3000 * MIB).topic("other", [[5, 6]]);
    const { command } = await midMove(`${DRAIN_4} --throttle auto --max-throttle 30MiB`, world);
    expect(rateOf(world)).toBe(10);
    await world.clock.sleep(40_000);
    expect(rateOf(world)).toBeGreaterThan(12);
    expect(rateOf(world)).toBeLessThan(20);
    await world.clock.sleep(90_000);
    expect(rateOf(world)).toBe(30);
    expect((await world.run("--describe")).stdout).toContain("30 MiB/s per broker (auto, up to 30 MiB/s)");

    world.kafka.setLagging(6, true);
    await world.clock.sleep(17_000);
    expect(rateOf(world)).toBe(15);
    expect(command.output.stderr).toContain("other-0 on broker 6 has fallen out of sync");
    await world.clock.sleep(60_000);
    expect(rateOf(world)).toBe(5);
    world.kafka.setLagging(6, false);
    await world.until(() => rateOf(world) > 5);

    await world.run("--throttle 200MiB");
    await world.clock.sleep(20_000);
    expect(rateOf(world)).toBe(200);
    expect((await command.finished).code).toBe(0);
    expect(world.configs()).toEqual({ "cordoned.log.dirs of broker 4": "*" });
  });

  test("watches the replicas that it has made, and remembers after a restart what it backed off for", async () => {
    const world = new World({ brokers: 6 }).topic(
      "orders",
      range(9).map(() => [2, 4, 3]),
      1000 * MIB,
    );
    const { command } = await midMove(`${DRAIN_4} --throttle auto`, world);
    await world.until(() => world.heldBy(4).length === 7);
    world.kafka.setLagging(1, true);
    await world.until(() => /Lowering the throttle.*orders-\d on broker 1/.test(command.output.stderr));
    command.kill();
    const resumed = world.start(DRAIN_4);
    await world.clock.sleep(200_000);
    expect(resumed.output.stderr).not.toContain("Raising");
    resumed.kill();
  });

  test("does not blame itself for a replica that was behind already", async () => {
    const world = new World({ brokers: 6 }).usualTopics(1000 * MIB).topic("other", [[5, 6]]);
    world.kafka.setLagging(6, true);
    const { command } = await midMove(`${DRAIN_4} --throttle auto --exclude-topics other`, world);
    await world.until(() => rateOf(world) > 15);
    expect(command.output.stderr).not.toContain("Lowering");
    command.kill();
  });
});
