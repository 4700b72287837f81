import { describe, expect, test } from "vitest";
import {
  HOUR,
  levelLayout,
  levelWorld,
  MINUTE,
  ON,
  replicasOn,
  setLive,
  startService,
  stateOf,
  UNEVEN,
  userLayout,
  writeTraffic,
} from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";

const healAfter = (ms: number) => `${ON} --override heal.broker.failure.threshold.ms=${ms}`;
const tasksOf = (service) => service.events("TASK_BEGUN").map(({ task, broker_ids }) => `${task} ${broker_ids}`.trim());
const isIdle = (world: World) => world.moving().length === 0 && Object.keys(world.configs()).length === 0;

/** All on brokers 1 to 3 but for one partition. */
const skewedWorld = () =>
  new World({ brokers: 6, lagMs: 100 }).topic("orders", [...Array(23).fill([1, 2, 3]), [4, 5, 6]]);

describe("filling", () => {
  test.for([3, 4] as const)(
    "an empty broker is filled within 10 s of the start, throttled, on Kafka %i",
    async (major) => {
      const world = levelWorld({ major });
      world.kafka.startBroker(7, "zone-a");
      const service = startService(world);
      await world.until(() => world.moving().length > 0);
      expect(world.clock.monotonicMs()).toBeLessThan(10_000);
      await service.said("filling of broker 7 has ended: finished");
      expect([1, 4, 7].map((id) => replicasOn(world, id))).toEqual([8, 8, 8]);
      expect(world.kafka.unthrottledBytes.of("orders")).toBe(0);
      expect(world.configs()).toEqual({});
      await world.clock.sleep(HOUR);
      expect(tasksOf(service)).toEqual(["fill 7"]);
      expect(service.events().filter(({ level }) => level !== "info")).toEqual([]);
    },
  );

  test("a broker that arrives meanwhile joins the task, and nothing in flight is thrown away", async () => {
    const world = levelWorld({ sizeBytes: 500 * MIB });
    const service = startService(world);
    await service.said("LEADING");
    world.kafka.startBroker(7, "zone-a");
    await world.until(() => world.moving().length > 0);
    world.kafka.startBroker(8, "zone-b");
    await service.said("filling of brokers 7 and 8 has ended: finished");
    expect(tasksOf(service)).toEqual(["fill 7"]);
    expect(service.events("TASK_STOPPING")).toEqual([]);
    expect([7, 8].map((id) => replicasOn(world, id))).toEqual([8, 8]);
    expect(world.kafka.unthrottledBytes.of("orders")).toBe(0);
    expect(world.configs()).toEqual({});
  });

  test("a broker that got a new topic before it was seen is still filled, also after a restart", async () => {
    const world = levelWorld();
    const first = startService(world);
    await first.said("LEADING");
    await first.stop();
    world.kafka.startBroker(7, "zone-a");
    world.topic("fresh", [[7, 2, 3]], 0);
    await startService(world).said("filling of broker 7 has ended: finished");
    expect(replicasOn(world, 7)).toBeGreaterThanOrEqual(8);
  });

  test("a broker that holds only the service's topics is still filled, once a topic may move", async () => {
    const world = new World({ brokers: 3 }).topic("orders", [[1], [1], [1], [2], [2], [2]]);
    const service = startService(world, `${ON} --override exclude.topic.names=orders`);
    await service.said("The filling of broker 3 is not possible now");
    await setLive(world, "exclude.topic.names", "other");
    await service.said("has ended: finished");
    expect(replicasOn(world, 3)).toBe(2);
  });

  test("drained, excluded and demoted brokers are never refilled, under either trigger", async () => {
    const world = levelWorld({ major: 3 });
    for (const id of [7, 8]) world.kafka.startBroker(id, id === 7 ? "zone-a" : "zone-b");
    expect((await world.rebalancer("--exclude 7").finished).code).toBe(0);
    expect((await world.rebalancer("--demote 8").finished).code).toBe(0);
    const first = startService(world, UNEVEN);
    await first.said("LEADING");
    expect((await world.run("--broker-id 4 --delete --no-shutdown")).code).toBe(0);
    // By hand, as with Apache's script.
    for (const { replicas, ...partition } of world.heldBy(5))
      world.kafka.reassign({ ...partition, replicas: replicas.map((id) => (id === 5 ? 2 : id)) });
    await first.said("Broker 5 was emptied by somebody");
    await world.clock.sleep(MINUTE);
    await first.stop();
    world.kafka.stopBroker(5);
    const second = startService(world, UNEVEN);
    await world.clock.sleep(MINUTE);
    world.kafka.startBroker(5);
    await world.clock.sleep(HOUR);
    expect([4, 5, 7, 8].map((id) => replicasOn(world, id))).toEqual([0, 0, 0, 0]);

    expect((await world.rebalancer("--include 7").finished).code).toBe(0);
    await second.said("filling of broker 7 has ended: finished");
    expect([4, 5, 7, 8].map((id) => replicasOn(world, id))).toEqual([0, 0, 12, 0]);
  });

  test("it waits for somebody else's reassignment, and leaves that alone", async () => {
    const world = levelWorld();
    world.topic("theirs", [[1, 2, 3]], 60 * 1024 * MIB);
    world.kafka.reassign({ topic: "theirs", partition: 0, replicas: [4, 2, 3] });
    world.kafka.startBroker(7, "zone-a");
    const service = startService(world, `${ON} --override exclude.topic.names=theirs`);
    await service.said("something else is moving partitions");
    expect(tasksOf(service)).toEqual([]);
    await service.said("filling of broker 7 has ended: finished");
    expect(world.layout()["theirs-0"]).toEqual([4, 2, 3]);
  });
});

describe("healing", () => {
  test.for([3, 4] as const)("comes after the threshold and not before, on Kafka %i", async (major) => {
    const world = levelWorld({ major });
    const service = startService(world, healAfter(10 * MINUTE));
    await world.clock.sleep(MINUTE);
    world.kafka.stopBroker(1);
    await world.clock.sleep(10 * MINUTE - 1000);
    expect([replicasOn(world, 1), world.moving().length]).toEqual([12, 0]);
    await world.clock.sleep(10_000);
    expect(tasksOf(service)).toEqual(["heal 1"]);
    await service.said("healing of broker 1 has ended: finished");
    expect([world.heldBy(1).length, replicasOn(world, 4)]).toEqual([0, 24]);
    expect(await stateOf(world)).toMatchObject({ excludedByRemoval: [], removals: {} });

    world.kafka.startBroker(1);
    await service.said("filling of broker 1 has ended: finished");
    expect(replicasOn(world, 1)).toBe(12);
    expect(world.configs()).toEqual({});
  });

  test.for(["stop", "kill"])(
    "the clock survives a %s of the service, whatever the next machine's time",
    async (end) => {
      const world = levelWorld();
      const first = startService(world, healAfter(10 * MINUTE));
      await world.clock.sleep(MINUTE);
      world.kafka.stopBroker(4);
      await world.clock.sleep(8 * MINUTE);
      await first[end]();
      const second = startService(world, healAfter(10 * MINUTE), { clockAheadMs: 5 * HOUR });
      await world.clock.sleep(110_000);
      expect(tasksOf(second)).toEqual([]);
      await world.clock.sleep(30_000);
      expect(tasksOf(second)).toEqual(["heal 4"]);
    },
  );

  test("a return resets the clock, and one in mid-heal stops the healing", async () => {
    const world = levelWorld({ sizeBytes: 1000 * MIB });
    const service = startService(world, healAfter(5 * MINUTE));
    for (let outage = 0; outage < 3; outage++) {
      await world.clock.sleep(20_000);
      world.kafka.stopBroker(4);
      await world.clock.sleep(4 * MINUTE);
      world.kafka.startBroker(4);
    }
    expect(tasksOf(service)).toEqual([]);
    await world.clock.sleep(20_000);
    world.kafka.stopBroker(4);
    await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
    world.kafka.startBroker(4);
    await service.said("broker 4 came back");
    await world.until(() => isIdle(world));
    expect(replicasOn(world, 4)).toBe(12);
  });

  test.for([
    ["a whole rack", [1, 4], "RACK_DOWN"],
    ["over a third", [4, 5, 6], "MANY_DOWN"],
  ] as const)("%s is reported and not healed", async ([, ids, code]) => {
    const world = levelWorld({ major: 3 });
    const service = startService(world, healAfter(MINUTE));
    await world.clock.sleep(MINUTE);
    for (const id of ids) world.kafka.stopBroker(id);
    await world.clock.sleep(HOUR);
    expect(tasksOf(service)).toEqual([]);
    expect(service.events(code)).toHaveLength(1);
    expect((await world.rebalancer("--status").finished).stderr).toContain("no replica is rebuilt elsewhere");
  });

  test("partitions without a leader or a free broker are reported, and the rest healed", async () => {
    const world = levelWorld()
      .topic("lone", [[4]])
      .topic("everywhere", [[1, 2, 3, 4, 5, 6]]);
    const service = startService(world, healAfter(MINUTE));
    await world.clock.sleep(10_000);
    world.kafka.stopBroker(4);
    await world.clock.sleep(3 * HOUR);
    expect(world.heldBy(4).map(({ topic }) => topic)).toEqual(["lone", "everywhere"]);
    expect(service.events("OFFLINE_PARTITIONS")).toMatchObject([{ details: ["lone: partition 0"] }]);
    expect(service.events("TASK_FAILED").at(-1).details).toContain("everywhere: partition 0");
    expect(service.events("TASK_FAILED").length).toBeLessThan(12);
  });

  test("-1 never heals", async () => {
    const world = levelWorld();
    const service = startService(world, healAfter(-1));
    world.kafka.stopBroker(4);
    await world.clock.sleep(3 * HOUR);
    expect(service.events("BROKER_DOWN", "TASK_BEGUN")).toMatchObject([{ message: expect.stringContaining("is -1") }]);
  });

  test("it stops a fill, which is finished afterwards", async () => {
    const world = levelWorld({ sizeBytes: 1000 * MIB });
    world.kafka.startBroker(7, "zone-a");
    const service = startService(world, healAfter(MINUTE));
    await world.until(() => world.moving().length > 0);
    world.kafka.stopBroker(5);
    await service.said("filling of broker 7 has ended: finished");
    expect(tasksOf(service)).toEqual(["fill 7", "heal 5", "fill 7"]);
    expect(world.kafka.unthrottledBytes.of("orders")).toBe(0);
    expect([5, 7].map((id) => replicasOn(world, id))).toEqual([0, 8]);
  });

  test("a state topic that has lost two of its brokers is moved, so that healing can be recorded", async () => {
    const world = levelWorld();
    for (const id of [7, 8, 9]) world.kafka.startBroker(id, ["zone-a", "zone-b", "zone-c"][id - 7]);
    const service = startService(world, healAfter(5 * MINUTE));
    await service.said("has ended: finished");
    const lost = world.layout()["_ballast_state-0"].slice(1);
    for (const id of lost) world.kafka.stopBroker(id);
    await world.until(() => lost.every((id) => world.heldBy(id).length === 0));
  });
});

describe("disks", () => {
  test("one past disk.max.load is relieved with few moves, under either trigger", async () => {
    const world = levelWorld();
    world.kafka.brokers.get(1).diskBytes = 1300 * MIB;
    const before = userLayout(world);
    const service = startService(world);
    await service.said("disk relief of broker 1 has ended: finished");
    await world.clock.sleep(MINUTE);
    expect(world.kafka.usedBytes.of(1)).toBeLessThan(0.85 * 1300 * MIB);
    const moved = Object.entries(userLayout(world)).filter(
      ([name, replicas]) => String(replicas) !== String(before[name]),
    );
    expect(moved.map(([name, replicas]) => before[name].includes(1) && !replicas.includes(1))).toEqual([true, true]);
    await world.clock.sleep(HOUR);
    expect(tasksOf(service)).toEqual(["relieve 1"]);
  });

  test.each([
    ["a broker", false],
    ["one of a broker's disks", true],
  ])("files that Kafka has yet to delete from %s start no second relief, unless they stay", async (_, hasTwoDisks) => {
    const world = levelWorld();
    if (hasTwoDisks) world.disks(1, 1300 * MIB, 4096 * MIB);
    else world.kafka.brokers.get(1).diskBytes = 1300 * MIB;
    const service = startService(world, `${ON} --uneven-for 1m`);
    await service.said("disk relief of broker 1 has ended: finished");
    if (hasTwoDisks) world.kafka.disks.dirsOf(1)[0].volume.otherBytes = 200 * MIB;
    await world.clock.sleep(MINUTE);
    // Kafka has deleted its own files by now.
    if (!hasTwoDisks) world.kafka.usedBytes.add(1, 200 * MIB);
    await world.clock.sleep(30_000);
    expect(tasksOf(service)).toEqual(["relieve 1"]);
    await world.clock.sleep(MINUTE);
    expect(tasksOf(service)).toEqual(["relieve 1", "relieve 1"]);
  });

  test("where no disk has room, that is reported and nothing moves", async () => {
    const world = levelWorld();
    for (const broker of world.kafka.brokers.values()) broker.diskBytes = 1300 * MIB;
    const service = startService(world);
    await world.clock.sleep(HOUR);
    expect(tasksOf(service)).toEqual([]);
    expect(service.events("TASK_FAILED")[0].message).toContain("disk relief of brokers 1, 2, 3, 4, 5 and 6");
  });
});

describe("uneven load", () => {
  const hotOnBroker1 = (name: string) => (levelLayout(24)[Number(name.slice(7))].includes(1) ? 300_000 : 30_000);

  test("a hot spot is levelled only under ANY_UNEVEN_LOAD, and only once it has lasted", async () => {
    const world = levelWorld({ sizeBytes: 0 });
    const service = startService(
      world,
      `${ON} --goals replicas,leaders,network-in --override throttle.bytes.per.second=100MB`,
    );
    await world.clock.sleep(MINUTE);
    writeTraffic(world, hotOnBroker1);
    await world.clock.sleep(30 * MINUTE);
    expect(tasksOf(service)).toEqual([]);
    await setLive(world, "heal.uneven.load.trigger", "ANY_UNEVEN_LOAD");
    await service.said("self-balancing has ended: finished");
    const written = (id) =>
      world
        .heldBy(id)
        .reduce((sum, { topic, partition }) => sum + (topic === "orders" ? hotOnBroker1(`orders-${partition}`) : 0), 0);
    expect(written(1) / written(4)).toBeLessThan(1.25);
    await world.clock.sleep(HOUR);
    expect(tasksOf(service)).toEqual(["balance"]);
    expect((await world.rebalancer("--describe").finished).stdout).toMatch(
      /^Uneven load balance status:\n Current: BALANCED\n Last Update Time: 2026-01-01_00:\d\d:\d\d UTC\n Previous: BALANCING\n Last Update Time: 2026-01-01_00:31:\d\d UTC\n/,
    );
  });

  test("a restart loses neither the traffic nor how long the imbalance has lasted", async () => {
    const world = levelWorld({ sizeBytes: 0 });
    writeTraffic(world, hotOnBroker1);
    const args = `${UNEVEN} --goals network-in`;
    const first = startService(world, args);
    await world.clock.sleep(9 * MINUTE);
    await first.stop();
    expect(tasksOf(first)).toEqual([]);
    const second = startService(world, args);
    await world.clock.sleep(4 * MINUTE);
    expect(second.events("HISTORY_RESTORED")[0].message).toContain("8 traffic samples");
    expect(tasksOf(second)).toEqual(["balance"]);
    for (const topic of ["_ballast_partition_samples", "_ballast_broker_samples"])
      expect(world.kafka.configs.all()[`retention.ms of topic ${topic}`]).toBe("86400000");
  });

  test("load that swings between two sets of partitions moves none of them twice", async () => {
    const world = levelWorld({ sizeBytes: 0 });
    const service = startService(world, `${UNEVEN} --goals network-in --override throttle.bytes.per.second=1GB`);
    let hot = new Set<string>();
    writeTraffic(world, (name) => (hot.has(name) ? 200_000 : 20_000));
    for (const id of [1, 4, 1, 4, 1, 4]) {
      hot = new Set(world.heldBy(id).map(({ topic, partition }) => `${topic}-${partition}`));
      await world.clock.sleep(HOUR);
    }
    expect(tasksOf(service).length).toBeGreaterThan(1);
    const { rests, operation } = await stateOf(world);
    const moved = [...rests.flatMap(({ names }) => names), ...operation.started];
    expect(moved).toEqual([...new Set(moved)]);
  });

  test("a rolling restart is waited out", async () => {
    const world = skewedWorld();
    const service = startService(world, UNEVEN);
    for (const id of [1, 2, 3, 4, 5, 6]) {
      await world.clock.sleep(8 * MINUTE);
      world.kafka.stopBroker(id);
      await world.clock.sleep(20_000);
      world.kafka.startBroker(id);
    }
    await world.clock.sleep(9 * MINUTE);
    expect(tasksOf(service)).toEqual([]);
    await service.said("self-balancing has ended: finished");
    expect([1, 2, 3, 4, 5, 6].map((id) => replicasOn(world, id))).toEqual([12, 12, 12, 12, 12, 12]);
  });

  test("--window confines balancing, and not filling", async () => {
    const world = skewedWorld();
    const service = startService(world, `${UNEVEN} --window 01:00-01:05 --override throttle.bytes.per.second=2MiB`);
    await world.clock.sleep(HOUR - 1000);
    expect(tasksOf(service)).toEqual([]);
    await world.clock.sleep(6 * MINUTE);
    expect(tasksOf(service)).toEqual(["balance"]);
    expect(isIdle(world)).toBe(true);
    expect((await world.rebalancer("--describe").finished).stdout).toContain("Current: ABORTED");
    world.kafka.startBroker(7, "zone-a");
    await service.said("filling of broker 7 has ended: finished");
  });

  test("a fill stops ordinary balancing", async () => {
    const world = skewedWorld();
    const service = startService(world, `${UNEVEN} --uneven-for 1m`);
    await world.until(() => world.moving().length > 0);
    world.kafka.startBroker(7, "zone-a");
    await service.said("filling of broker 7 has ended: finished");
    expect(service.events("TASK_STOPPING")[0].message).toContain("the filling of broker 7 comes first");
    expect(world.kafka.unthrottledBytes.of("orders")).toBe(0);
  });

  test("an imbalance that may not be mended shows as BALANCING_FAILED, with the cause", async () => {
    const world = skewedWorld();
    const service = startService(world, `${UNEVEN} --override exclude.topic.prefixes=ord`);
    await service.said("TASK_FAILED");
    await world.clock.sleep(5000);
    const { stdout, stderr } = await world.rebalancer("--describe").finished;
    expect(stdout).toMatch(/Current: BALANCING_FAILED\n.*\n Error description: The self-balancing is not possible now/);
    expect(stderr).toContain("100% of this load may not move: orders");
  });
});

test("--dry-run says what it would do, and makes no call that writes", async () => {
  const world = levelWorld();
  world.kafka.startBroker(7, "zone-a");
  const calls = new Set<string>();
  const service = startService(world, `${healAfter(MINUTE)} --dry-run`, {
    intercept: async (call, perform) => calls.add(call) && perform(),
  });
  await service.said("would begin the filling of broker 7");
  world.kafka.stopBroker(5);
  await service.said("would begin the healing of broker 5");
  await world.clock.sleep(HOUR);
  expect((await service.stop()).code).toBe(0);
  expect([...calls].filter((call) => !/^(describe|list|read$|isRegistered|missingAcls)/.test(call))).toEqual([]);
  expect(service.events("WOULD_BEGIN").length).toBeLessThan(15);
});
