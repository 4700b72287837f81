import { describe, expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const DRAIN_4 = "--broker-id 4 --delete --no-shutdown";
const GIB = 1024 * MIB;
const onBroker4 = (count: number) => range(count).map(() => [4, 2, 3]);
const userMoves = (world: World) => world.moving().filter(({ topic }) => !topic.startsWith("_"));

describe("under heavy writes", () => {
  test.each(["", " --max-moves-per-broker 4"])(
    "moves are admitted only as their writes fit the throttle%s",
    async (flag) => {
      const world = new World({ lagMs: 50 }).topic("busy", onBroker4(6), 5 * MIB, 1.9 * MIB);
      const result = await world.run(`${DRAIN_4} --wait-timeout 90s${flag}`);
      expect(result).toMatchObject({ code: 0, stderr: expect.not.stringContaining("queued again") });
      expect(world.heldBy(4)).toEqual([]);
    },
  );

  test("moves that come to starve each other are taken back, and finish in turn", async () => {
    const world = new World({ lagMs: 50 }).topic(
      "busy",
      [
        [4, 2, 3],
        [4, 2, 3],
      ],
      500 * MIB,
    );
    const plan = { partitions: range(2).map((partition) => ({ topic: "busy", partition, replicas: [1, 2, 3] })) };
    const args = `--execute --wait --reassignment-json-file ${scratchFile("plan.json", plan)} --max-moves-per-broker 2`;
    const command = world.start(`${args} --wait-timeout 1h`, { command: reassignPartitions });
    await world.until(() => userMoves(world).length === 2);
    for (const partition of userMoves(world)) world.kafka.setWriteRate(partition, 2.25 * MIB);
    expect(await command.finished).toMatchObject({ code: 0, stderr: expect.stringContaining("use up the throttle") });
    expect([world.layout()["busy-0"], world.layout()["busy-1"]]).toEqual([
      [1, 2, 3],
      [1, 2, 3],
    ]);
    expect([world.configs(), world.kafka.unthrottledBytes.of("busy")]).toEqual([{}, 0]);
  });

  test("a move that comes to outrun the throttle by itself makes way for those that can finish", async () => {
    const world = new World().topic("hot", onBroker4(1), GIB).topic("cold", onBroker4(3), 100 * MIB);
    const command = world.start(`${DRAIN_4} --max-moves-per-broker 1 --wait-timeout 5m`);
    await world.until(() => userMoves(world).some(({ topic }) => topic === "hot"));
    world.kafka.setWriteRate(world.kafka.topics.get("hot")[0], 12 * MIB);
    expect((await command.finished).code).toBe(3);
    expect(world.heldBy(4).map(({ topic }) => topic)).toEqual(["hot"]);
  });

  test("a partition that outruns the throttle by itself goes last, and says what rate would do", async () => {
    const world = new World().topic("hot", onBroker4(1), GIB, 12 * MIB).topic("cold", onBroker4(3), 100 * MIB);
    const result = await world.run(`${DRAIN_4} --wait-timeout 5m`);
    expect(result).toMatchObject({ code: 3, stderr: expect.stringContaining("is below the write rate") });
    expect(world.heldBy(4).map(({ topic }) => topic)).toEqual(["hot"]);
  });
});

describe("a destination that other writes fill", () => {
  /** Broker 1 has room for the move when it starts, and the other writes alone would never fill it. */
  async function fillDuringMove(world: World, args: string) {
    world.kafka.brokers.get(1).diskBytes = 10 * GIB;
    const command = world.start(`${args} --throttle 20MiB`);
    await world.until(() => userMoves(world).some((move) => world.kafka.bytesOn(move, 1) > GIB));
    world.kafka.usedBytes.otherBytesPerSec.set(1, 30 * MIB);
    await world.clock.sleep(1000 * ((9.5 * GIB) / (30 * MIB)));
    world.kafka.catchUp();
    world.kafka.usedBytes.otherBytesPerSec.clear();
    return command;
  }

  test("has our move cancelled in time, which starts again once there is room", async () => {
    const world = new World({ lagMs: 50 }).topic("big", onBroker4(1), 8 * GIB);
    const command = await fillDuringMove(world, `${DRAIN_4} --replace-with 1 --dead-after 1h`);
    expect([world.kafka.casualties, userMoves(world)]).toEqual([[], []]);
    expect(command.output.stderr).toContain("big-0 to ");

    world.kafka.usedBytes.add(1, -9.5 * GIB);
    expect((await command.finished).code).toBe(0);
    expect([world.layout()["big-0"], world.kafka.casualties]).toEqual([[1, 2, 3], []]);
  });

  test("is given up for another broker", async () => {
    const world = new World({ lagMs: 50 }).topic("big", onBroker4(1), 8 * GIB);
    void world.until(() => userMoves(world).length > 0).then(() => world.kafka.startBroker(7, "zone-a"));
    const command = await fillDuringMove(world, DRAIN_4);
    expect(await command.finished).toMatchObject({ code: 0, stderr: expect.stringContaining("had no room") });
    expect([world.layout()["big-0"].toSorted(), world.kafka.casualties]).toEqual([[2, 3, 7], []]);
  });

  test("is not mistaken for one that only our own copy fills", async () => {
    const world = new World().topic("big", onBroker4(1), 8 * GIB);
    world.kafka.brokers.get(1).diskBytes = 10 * GIB;
    const result = await world.run(`${DRAIN_4} --throttle 200MiB`);
    expect(result).toMatchObject({ code: 0, stderr: expect.not.stringContaining("queued again") });
  });
});

test("no copy starts on a broker that does not say how much room it has", async () => {
  const world = new World({ lagMs: 50 }).topic("big", onBroker4(1));
  let isSilent = false;
  const intercept = async (call, perform) => {
    if (call === "createTopic") isSilent = true;
    if (isSilent && call === "describeLogDirs") throw refusal("REQUEST_TIMED_OUT", "a disk hangs", true);
    return perform();
  };
  const command = world.start(`${DRAIN_4} --replace-with 1`, { intercept });
  await world.clock.sleep(60_000);
  expect([userMoves(world), world.layout()["big-0"]]).toEqual([[], [4, 2, 3]]);
  expect(command.output.stderr).toMatch(/roker 1 does not say whether there is room on disk for big-0/);
  isSilent = false;
  expect([(await command.finished).code, world.layout()["big-0"]]).toEqual([0, [1, 2, 3]]);
});

test("a topic that is made again under its name is a new topic, and nobody's cancel", async () => {
  const world = new World({ lagMs: 50 }).topic("orders", onBroker4(3));
  const command = world.start(DRAIN_4);
  await world.until(() => userMoves(world).length > 0);
  world.kafka.deleteTopic("orders");
  world.topic("orders", onBroker4(3), MIB);
  const result = await command.finished;
  expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining("its topic was deleted") });
  expect([world.heldBy(4), world.configs()]).toEqual([[], { "cordoned.log.dirs of broker 4": "*" }]);

  world.kafka.deleteTopic("orders");
  world.topic("orders", [[1, 2, 3]], MIB);
  expect(await world.run("--rollback")).toMatchObject({ code: 0, stderr: expect.stringContaining("was deleted") });
  expect(world.layout()["orders-0"]).toEqual([1, 2, 3]);
});
