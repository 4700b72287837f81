import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";

/** Six brokers that lead four partitions each. Whatever one leads has the same second replica, as Kafka often lays it out. */
function levelWorld(options = {}, sizeBytes = 100 * MIB) {
  const layout = range(24).map((p) => [0, 1, p < 12 ? 2 : 5].map((step) => ((p + step) % 6) + 1));
  return new World({ brokers: 6, ...options }).topic("orders", layout, sizeBytes);
}

const act = (world: World, args: string) => world.rebalancer(args).finished;
const json = async (world: World, args: string) => JSON.parse((await act(world, `${args} --format json`)).stdout);
const orders = (world: World) => world.partitions().filter(({ topic }) => topic === "orders");
const lists = (world: World) => orders(world).map(({ replicas }) => replicas);
const ledBy = (world: World, id: number) => world.partitions().filter(({ leader }) => leader === id);
const misled = (world: World) => world.partitions().filter(({ leader, replicas }) => leader !== replicas[0]);
const unwrapped = (text: string) => text.replace(/\s+/g, " ");

function bytesOn(world: World, id: number) {
  world.kafka.catchUp();
  return world.kafka.usedBytes.of(id);
}

describe.each([3, 4] as const)("on Kafka %i", (major) => {
  test("--demote spreads the leadership, and --restore waits out a restart and puts every order back", async () => {
    const world = levelWorld({ major, lagMs: 300 });
    const before = lists(world);
    expect(await json(world, "--demote 1")).toMatchObject({ result: "demoted", bytes: 0, still_led: [] });
    expect(world.heldBy(1).filter(({ replicas }) => replicas.at(-1) !== 1)).toEqual([]);
    expect(misled(world)).toEqual([]);
    // Failing over by itself, Kafka would have given all four to broker 2.
    expect(
      range(6, 1)
        .map((id) => orders(world).filter(({ leader }) => leader === id).length)
        .sort(),
    ).toEqual([0, 4, 4, 5, 5, 6]);
    expect(await act(world, "--demote 1")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("demoted already"),
    });
    expect((await act(world, "--demote 1 --dry-run --check")).code).toBe(0);

    world.kafka.stopBroker(1);
    const restoring = world.rebalancer("--restore 1");
    await world.clock.sleep(600_000);
    world.kafka.setLagging(1, true);
    world.kafka.startBroker(1);
    await world.clock.sleep(30_000);
    expect(await json(world, "--describe")).toMatchObject({
      demoted: [1],
      running: { kind: "restoration", broker_ids: [1] },
    });
    world.kafka.setLagging(1, false);
    expect(await restoring.finished).toMatchObject({ code: 0, stdout: expect.stringContaining("leads 4 partitions") });
    expect([lists(world), misled(world), world.configs()]).toEqual([before, [], {}]);
    expect(await json(world, "--describe")).toMatchObject({ demoted: [] });
    expect(await act(world, "--restore 1")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Nothing to do"),
    });
  });

  test("a broker that is down can be demoted, and stays out of the lead when it is back", async () => {
    const world = levelWorld({ major });
    world.kafka.stopBroker(1);
    expect((await act(world, "--demote 1")).code).toBe(0);
    world.kafka.startBroker(1);
    for (const partition of world.partitions()) world.kafka.electPreferredLeader(partition);
    expect(ledBy(world, 1)).toEqual([]);
  });

  test("--recover holds the rate from the first byte, and gives the leadership back", async () => {
    const world = levelWorld({ major, lagMs: 300 });
    world.setConfig("broker", 2, "leader.replication.throttled.rate", "777000000");
    const configs = world.configs();
    world.kafka.stopBroker(1);
    world.kafka.wipeDisk(1);
    const command = world.rebalancer("--recover 1 --throttle 10MiB");
    await world.until(() => command.output.stderr.includes("Start broker 1 now"));
    world.kafka.startBroker(1);
    await world.clock.sleep(20_000);
    // Kafka lets leaders send a window's worth of their rate at once.
    const firstMib = bytesOn(world, 1) / MIB;
    expect(firstMib).toBeLessThan(200 + 110 + 20);
    await world.clock.sleep(60_000);
    expect(bytesOn(world, 1) / MIB - firstMib).toBeGreaterThan(570);
    expect(bytesOn(world, 1) / MIB - firstMib).toBeLessThan(630);
    const list = "leader.replication.throttled.replicas of topic orders";
    expect(Object.keys(world.configs()).filter((name) => name.startsWith("leader."))).toEqual([
      list,
      ...Object.keys(configs),
    ]);
    expect(world.configs()[list]).toMatch(/^(\d+:1,?)+$/);

    const { code, stdout, stderr } = await command.finished;
    expect([code, stdout]).toEqual([0, expect.stringContaining("Broker 1 is recovered, and leads 4 partitions")]);
    expect(stderr).toMatch(/partitions in sync, .* of 1\.2 GiB, (9\.\d|10(\.\d)?) MiB\/s, .* left/);
    expect([world.configs(), misled(world)]).toEqual([configs, []]);
  });
});

test("overlapping demotions can be restored in either order", async () => {
  for (const [first, second] of [
    [1, 2],
    [2, 1],
  ]) {
    const world = levelWorld();
    const before = lists(world);
    for (const args of ["--demote 1", "--demote 2", `--restore ${first}`])
      expect((await act(world, args)).code).toBe(0);
    expect([ledBy(world, first).length >= 4, ledBy(world, second)]).toEqual([true, []]);
    await act(world, `--restore ${second}`);
    expect([lists(world), misled(world)]).toEqual([before, []]);
  }
});

test("a partition that has changed since the demotion keeps that change, and only gets its leader back", async () => {
  const world = levelWorld({}, MIB);
  await act(world, "--demote 1");
  world.kafka.reassign({ topic: "orders", partition: 0, replicas: [5, 6, 1] });
  world.kafka.reassign({ topic: "orders", partition: 5, replicas: [2, 3, 1] });
  await world.until(() => world.moving().length === 0);
  await act(world, "--restore 1");
  expect([lists(world)[0], lists(world)[5]]).toEqual([
    [1, 5, 6],
    [2, 3, 1],
  ]);
});

test("what cannot move is named with what a restart would do, and --check stays at 2", async () => {
  const world = levelWorld()
    .topic("solo", [[1]])
    .topic("pair", [[1, 4]])
    .topic("fenced", [[1, 5]]);
  world.kafka.setLagging(4, true);
  world.setConfig("broker", 5, "cordoned.log.dirs", "*");
  const { code, stdout, stderr } = await act(world, "--demote 1");
  expect([code, unwrapped(stdout)]).toEqual([
    0,
    expect.stringContaining("still leads 3 partitions: solo-0, pair-0 and fenced-0"),
  ]);
  expect(unwrapped(stderr)).toMatch(
    /A restart takes 1 partition offline.* no other replica: solo: .*no other replica is in sync: pair: .*cordoned.* fenced: /,
  );

  world.kafka.setLagging(4, false);
  world.setConfig("broker", 5, "cordoned.log.dirs", null);
  expect(await json(world, "--demote 1")).toMatchObject({ still_led: ["solo-0"] });
  expect((await act(world, "--demote 1 --dry-run --check")).code).toBe(2);
});

test("a demotion warns where the other replicas cannot meet min.insync.replicas, live and from a snapshot", async () => {
  const world = levelWorld()
    .topic("pair", [[2, 1]])
    .topic("lax", [[2, 1]]);
  for (const topic of ["orders", "pair"]) world.setConfig("topic", topic, "min.insync.replicas", "2");
  const snapshot = scratchFile("cluster.json");
  await act(world, `--export-snapshot ${snapshot}`);
  for (const source of [`--snapshot ${snapshot}`, "--yes"])
    expect((await json(world, `--demote 1 ${source}`)).warnings).toMatchObject([
      { code: "NO_SPARE_REPLICA", details: ["pair: partition 0"] },
    ]);
});

test.each([
  ["--demote 2", "Leaders: 0 to change, and 1 replica list to reorder"],
  ["--restore 1", "after waiting for 1 replica to catch up"],
  ["--recover 3", "Nothing to do: to throttle a resync, run this once the broker is stopped"],
  ["--restore 1 --dry-run", "without --snapshot or --dry-run."],
  ["--demote 2 --output PLAN", "plan.json in place of --output"],
])("a dry run of %s says what would happen: %s", async (args, words) => {
  const snapshot = scratchFile("cluster.json", {
    brokers: [{ id: 1 }, { id: 2 }, { id: 3 }, { id: 4 }],
    partitions: [{ topic: "orders", partition: 0, replicas: [4, 2, 1], leader: 2, isr: [2] }],
  });
  const { stdout } = await act(
    levelWorld(),
    `--snapshot ${snapshot} ${args.replace("PLAN", scratchFile("plan.json"))}`,
  );
  expect(unwrapped(stdout)).toContain(words);
});

test("a plan fits 80 columns with marks and long rack names, and loses no column where there is room", async () => {
  const snapshot = scratchFile("cluster.json", {
    brokers: range(3, 1).map((id) => ({ id, rack: `ap-southeast-1${"abc"[id - 1]}`, excluded: id === 1 })),
    partitions: [{ topic: "orders", partition: 0, replicas: [1, 2], size_bytes: 100 * MIB }],
  });
  const shown = async (columns: number) =>
    (await levelWorld().rebalancer(`--snapshot ${snapshot} --demote 1`, { columns }).finished).stdout;
  const narrow = await shown(80);
  expect(narrow).toMatch(/1 demoted, excluded +ap-southeast-1a .*100 MiB +1 → 1 +1 → 0\n/);
  expect(narrow.split("\n").filter(({ length }) => length > 80)).toEqual([]);
  expect(await shown(100)).toContain("data before");
});

describe("a saved plan of maintenance", () => {
  const saved = async (world: World, action: string) => {
    const [snapshot, plan] = [scratchFile("cluster.json"), scratchFile("plan.json")];
    await act(world, `--export-snapshot ${snapshot}`);
    await act(world, `--snapshot ${snapshot} ${action} --output ${plan}`);
    return plan;
  };

  test("runs with the leaders that it chose, sets the mark, and does nothing a second time", async () => {
    const world = levelWorld();
    const edited = JSON.parse(readFileSync(await saved(world, "--demote 1"), "utf8"));
    const [{ replicas }] = edited.partitions;
    [replicas[0], replicas[1]] = [replicas[1], replicas[0]];
    const args = `--demote 1 --plan ${scratchFile("plan.json", edited)}`;
    expect(await json(world, args)).toMatchObject({ result: "demoted", still_led: [] });
    for (const { partition, replicas } of edited.partitions) expect(lists(world)[partition]).toEqual(replicas);
    expect((await act(world, args)).stdout).toContain("demoted already");
  });

  test.each(["--restore 1", "--recover 1"])("of %s waits for the broker, and resumes", async (action) => {
    const world = levelWorld({}, MIB);
    const before = lists(world);
    await act(world, "--demote 1");
    const args = `${action} --plan ${await saved(world, action)}`;
    world.kafka.stopBroker(1);
    expect((await act(world, `${args} --wait-timeout 1m`)).code).toBe(3);
    expect(lists(world).filter(([first]) => first === 1)).toEqual([]);
    world.kafka.startBroker(1);
    expect((await act(world, args)).code).toBe(0);
    expect([lists(world), misled(world), world.configs()]).toEqual([before, [], {}]);
  });

  test.each([
    ["is for another broker", "--demote 2", () => {}],
    ["lacks a new topic", "--demote 1", (world: World) => world.topic("late", [[1, 2]])],
    ["chose a leader that lags now", "--demote 1", (world: World) => world.kafka.setLagging(2, true)],
  ])("is refused before anything changes if it %s", async (_, action, change) => {
    const world = levelWorld();
    const [before, plan] = [lists(world), await saved(world, "--demote 1")];
    change(world);
    expect(await json(world, `${action} --plan ${plan}`)).toMatchObject({ errors: [{ code: "STALE_PLAN" }] });
    expect([lists(world), world.kafka.logs.size]).toEqual([before, 0]);
  });
});

test("a demotion and its restoration survive a crash at every write", async () => {
  for (const args of ["--demote 1", "--restore 1"]) {
    for (let crashAt = 1, crashed = true; crashed; crashAt++) {
      const world = levelWorld({ lagMs: 200 });
      const before = lists(world);
      if (args !== "--demote 1") await act(world, "--demote 1");
      let writes = 0;
      let die: (finished: false) => void;
      const died = new Promise((resolve) => (die = resolve));
      const command = world.rebalancer(args, {
        intercept: async (call, perform) => {
          const result = perform();
          if (/append|reassign$|elect|createTopic/.test(call) && ++writes === crashAt) {
            command.kill();
            die(false);
          }
          return result;
        },
      });
      crashed = !(await Promise.race([died, command.finished]));
      expect((await act(world, args)).code).toBe(0);
      if (args === "--demote 1") {
        expect(ledBy(world, 1)).toEqual([]);
        await act(world, "--restore 1");
      }
      expect([lists(world), misled(world)], `${args}, write ${crashAt}`).toEqual([before, []]);
      if (!crashed) expect(crashAt).toBeGreaterThan(10);
    }
  }
});

describe("a demotion is honoured", () => {
  test("by --report and a rebalance, which also takes a new topic's leadership off the broker", async () => {
    const world = levelWorld();
    await act(world, "--demote 1");
    world.topic("late", [
      [1, 2, 3],
      [4, 5, 6],
    ]);
    expect((await act(world, "--report --check")).code).toBe(2);
    expect(await json(world, "--rebalance")).toMatchObject({ result: "rebalanced", bytes: 0 });
    expect(ledBy(world, 1)).toEqual([]);
    expect((await act(world, "--report --check")).code).toBe(0);
    expect((await act(world, "--rebalance-dry-run --check")).code).toBe(0);
    expect((await act(world, "--rollback")).code).toBe(0);
    expect(world.partitions().filter(({ replicas }) => replicas[0] === 1)).toEqual([]);
  });

  test("throughout a removal, and ends when the broker itself is removed", async () => {
    const world = levelWorld().topic("solo", [[4], [4], [4]]);
    await act(world, "--demote 1");
    const since = world.clock.monotonicMs();
    expect((await world.run("--broker-id 4 --delete --shutdown-command stop")).code).toBe(0);
    const states = world.partitions().flatMap(({ history }) => history.filter(({ atMs }) => atMs > since));
    expect(states.filter(({ state }) => state.leader === 1)).toEqual([]);
    expect((await world.run("--broker-id 1 --delete --allow-fewer-racks --shutdown-command stop")).code).toBe(0);
    expect(await json(world, "--describe")).toMatchObject({ demoted: [] });
  });

  test("by refusing a saved plan that would undo it", async () => {
    const world = levelWorld();
    await act(world, "--demote 1");
    const plan = scratchFile("plan.json", {
      version: 1,
      partitions: [{ topic: "orders", partition: 0, replicas: [1, 2, 3] }],
    });
    expect(await act(world, `--rebalance --plan ${plan}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("broker 1 is demoted"),
    });
  });

  test("in a snapshot, from which the restoration can be planned too", async () => {
    const world = levelWorld();
    const before = lists(world);
    await act(world, "--demote 1");
    const [snapshot, plan] = [scratchFile("cluster.json"), scratchFile("plan.json")];
    await act(world, `--export-snapshot ${snapshot}`);
    expect((await act(world, `--snapshot ${snapshot} --demote 1 --check`)).code).toBe(0);
    expect((await act(world, `--snapshot ${snapshot} --restore 1 --check --output ${plan}`)).code).toBe(2);
    const moves = JSON.parse(readFileSync(plan, "utf8")).partitions.filter(({ topic }) => topic === "orders");
    expect(moves).toHaveLength(8);
    for (const { partition, replicas } of moves) expect(replicas).toEqual(before[partition]);
  });
});

test("an excluded broker can be demoted and restored, although Kafka refuses reorders under its cordon", async () => {
  const world = levelWorld({ lagMs: 300 });
  const before = lists(world);
  for (const args of ["--exclude 1", "--demote 1"]) expect((await act(world, args)).code).toBe(0);
  expect([ledBy(world, 1), world.configs()]).toEqual([[], { "cordoned.log.dirs of broker 1": "*" }]);
  await act(world, "--restore 1");
  expect([lists(world), world.configs()]).toEqual([before, { "cordoned.log.dirs of broker 1": "*" }]);
});

describe("a recovery", () => {
  async function recovering() {
    const world = levelWorld();
    world.kafka.stopBroker(1);
    world.kafka.wipeDisk(1);
    const command = world.rebalancer("--recover 1 --throttle 2MiB");
    await world.until(() => command.output.stderr.includes("Start broker 1 now"));
    world.kafka.startBroker(1);
    await world.clock.sleep(20_000);
    const mibPerSec = async () => {
      const before = bytesOn(world, 1);
      await world.clock.sleep(20_000);
      return Math.round((bytesOn(world, 1) - before) / MIB / 20);
    };
    return { world, command, mibPerSec };
  }

  test("takes a new rate, stays throttled after Ctrl-C, and resumes", async () => {
    const { world, command, mibPerSec } = await recovering();
    expect((await act(world, "--throttle 5MiB")).code).toBe(0);
    await world.clock.sleep(5000);
    expect(await mibPerSec()).toBe(5);
    command.interrupt();
    expect(await command.finished).toMatchObject({ code: 130, stdout: expect.stringMatching(/still\s+throttled/) });
    expect(await mibPerSec()).toBe(5);
    expect((await act(world, "--throttle 3MiB")).code).toBe(0);
    expect(await mibPerSec()).toBe(3);
    expect(await act(world, "--recover 1")).toMatchObject({ code: 0, stderr: expect.stringContaining("at 3 MiB/s") });
    expect([world.configs(), misled(world)]).toEqual([{}, []]);
  });

  test("never gives each leader the whole rate, not even as the broker comes up", async () => {
    const world = levelWorld();
    world.kafka.stopBroker(1);
    world.kafka.wipeDisk(1);
    const command = world.rebalancer("--recover 1 --throttle 12MiB");
    await world.until(() => command.output.stderr.includes("Start broker 1 now"));
    const leaderRates = () =>
      Object.entries(world.configs()).flatMap(([name, value]) =>
        name.includes("leader.replication.throttled.rate") ? Number(value) : [],
      );
    const [part] = leaderRates();
    expect(part).toBeLessThan(12 * MIB);
    world.kafka.startBroker(1);
    const shown = new Set<number>();
    await world.until(() => {
      for (const rate of leaderRates()) shown.add(rate);
      return leaderRates().length === 0;
    });
    expect([...shown]).toEqual([part]);
    expect((await command.finished).code).toBe(0);
  });

  test("leaves the leaders throttled for Kafka's whole window, while the broker has the whole rate at once", async () => {
    const world = levelWorld();
    world.kafka.stopBroker(1);
    world.kafka.wipeDisk(1);
    const command = world.rebalancer("--recover 1 --throttle 2MiB");
    await world.until(() => command.output.stderr.includes("Start broker 1 now"));
    const ratesOf = (side: string) =>
      Object.entries(world.configs()).flatMap(([name, value]) =>
        name.includes(`${side}.replication.throttled.rate`) ? Number(value) : [],
      );
    const parts = ratesOf("leader");
    expect(parts.length).toBeGreaterThan(1);
    world.kafka.startBroker(1);
    await world.clock.sleep(9000);
    expect([ratesOf("leader"), ratesOf("follower")]).toEqual([parts, [2 * MIB]]);
    await world.clock.sleep(5000);
    expect([ratesOf("leader"), ratesOf("follower")]).toEqual([[], [2 * MIB]]);
    expect((await command.finished).code).toBe(0);
  });

  test("is cancelled after kill -9, which lifts the throttle", async () => {
    const { world, command } = await recovering();
    command.kill();
    expect(await act(world, "--cancel")).toMatchObject({ code: 0, stdout: expect.stringMatching(/full\s+speed/) });
    expect(world.configs()).toEqual({});
  });

  test("names what has no other copy, and leaves no throttle when --dead-after gives up", async () => {
    const world = levelWorld().topic("solo", [[1]]);
    world.kafka.stopBroker(1);
    const { code, stderr } = await act(world, "--recover 1 --dead-after 5m");
    expect([code, unwrapped(stderr)]).toEqual([
      1,
      expect.stringMatching(/lost with the disk.* solo: .*down for over 5m/),
    ]);
    expect(world.configs()).toEqual({});
  });
});

test.each([
  ["--demote 9", "has no broker 9"],
  ["--recover 9", "has no broker 9"],
  ["--exclude 9", "has no broker 9"],
  ["--include 9", "has no broker 9"],
  ["--demote 1,2,3,4,5,6", "no live broker to lead"],
  ["--exclude 1,2,3,4,5,6", "no live broker open"],
  ["--demote 1 --restore 2", "cannot be used with"],
  ["--demote 1 --topics orders", "cannot be used with"],
  ["--exclude 1 --plan plan.json", "cannot be used with"],
  ["--exclude 1 --back-within 1h", "only goes with --demote"],
  ["--exclude 1 --check", "Add --dry-run"],
  ["--recover 1 --throttle auto", "Give a fixed rate"],
])("%s is refused before anything changes", async (args, words) => {
  const world = levelWorld();
  const { code, stderr } = await act(world, args);
  expect([code, unwrapped(stderr), world.kafka.logs.size]).toEqual([1, expect.stringContaining(words), 0]);
});
