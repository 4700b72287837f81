import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { sum } from "../../src/model/collections.ts";
import { range, seededRandom } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { levelWorld, MINUTE, ON, startService, UNEVEN, userLayout } from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const GIB = 1024 * MIB;
const DISK = "--broker-id 3 --log-dir /a";
const EMPTY = `${DISK} --delete`;
const CORDON = { "cordoned.log.dirs of broker 3": "/a" };
const RATE = "replica.alter.log.dirs.io.max.bytes.per.second of broker 3";
const SIX = range(6).map((partition) => `orders-${partition}`);

/** Broker 3 has six replicas of 100 MiB, all in /a. Broker 6 shares its rack. */
function lopsided(options = {}, ...sizes: number[]) {
  return new World({ brokers: 6, lagMs: 150, ...options })
    .topic(
      "orders",
      range(6).map((p) => (p % 2 ? [3, 1] : [2, 3])),
    )
    .disks(3, ...(sizes.length > 0 ? sizes : [2 * GIB, 2 * GIB]));
}

const shiftedMib = (world: World) => Math.round(sum(SIX, (name) => world.kafka.disks.shiftedBytes.of(name)) / MIB);
const untilShifting = (world: World) => world.until(() => String(world.dirs(3)["/b"]).includes("future"));

function fileOf(content: unknown) {
  const path = scratchFile("file.json");
  writeFileSync(path, JSON.stringify(content));
  return path;
}

describe.each([3, 4])("emptying a log directory on Kafka %i", (major) => {
  const closed = major === 4 ? CORDON : {};

  test("moves its replicas to the other disk, throttled, and keeps it closed until --cancel", async () => {
    const world = lopsided({ major });
    world.setConfig("broker", 3, "replica.alter.log.dirs.io.max.bytes.per.second", "777000000");
    const [layout, startedAtMs] = [world.layout(), world.clock.monotonicMs()];
    const command = world.start(EMPTY);
    await world.until(() => world.dirs(3)["/b"].length > 2);
    expect(world.configs()).toEqual({ ...closed, [RATE]: String(10 * MIB) });
    expect((await world.run("--describe")).stdout).toMatch(/\/a on broker 3: moving replicas.*\n {2}Progress: \d\d%/);
    const { code, stdout, stderr } = await command.finished;
    expect(code, stderr).toBe(0);
    expect(stdout).toContain("600 MiB (the least possible)");
    expect(stdout).toContain("/a on broker 3 is empty.");
    expect((world.clock.monotonicMs() - startedAtMs) / 1000).toSatisfy((seconds) => seconds > 59 && seconds < 72);
    expect(world.kafka.disks.describe(3)[0].replicas).toEqual([]);
    expect([world.dirs(3)["/b"], shiftedMib(world), world.kafka.unthrottledBytes.of("orders")]).toEqual([SIX, 600, 0]);
    expect(world.layout()).toMatchObject(layout);
    expect(world.kafka.brokers.get(3)).toMatchObject({ live: true, registered: true });
    expect(world.configs()).toEqual({ ...closed, [RATE]: "777000000" });
    expect(await world.run(`${DISK} --describe --check`)).toMatchObject({ code: 0 });

    const level = () => world.rebalancer("--rebalance-dry-run --goals log-dirs --check").finished;
    expect((await level()).code).toBe(0);
    expect((await world.run(`${DISK} --cancel`)).stdout).toBe("Opened /a on broker 3 to new replicas again.\n");
    expect(world.configs()).toEqual({ [RATE]: "777000000" });
    expect((await level()).code).toBe(2);
  });

  test("sends to other brokers what the other disk has no room for, and can be rolled back", async () => {
    const world = lopsided({ major }, 2 * GIB, 500 * MIB);
    const layout = world.layout();
    expect(await world.run(EMPTY)).toMatchObject({ code: 0 });
    expect([world.dirs(3)["/a"], world.dirs(3)["/b"].length, shiftedMib(world)]).toEqual([[], 4, 400]);

    expect(await world.run(`${DISK} --rollback`)).toMatchObject({ code: 0 });
    expect([world.dirs(3), shiftedMib(world), world.configs()]).toEqual([{ "/a": SIX, "/b": [] }, 800, {}]);
    expect(world.layout()).toMatchObject(layout);
  });

  test("is paused, given a new rate and cancelled from elsewhere", async () => {
    const world = lopsided({ major });
    const command = world.start(EMPTY);
    await untilShifting(world);
    expect(await world.run(`${DISK} --pause`)).toMatchObject({ code: 0 });
    await world.clock.sleep(120_000);
    expect(world.dirs(3)["/b"]).toEqual([SIX[0]]);
    expect(await world.run(`${DISK} --resume --throttle 1MiB`)).toMatchObject({ code: 0 });
    await untilShifting(world);
    expect(world.configs()[RATE]).toBe(String(MIB));
    expect((await world.run("--broker-id 3 --log-dir /b --pause")).stderr).toContain("and not the emptying of /b");
    expect(await world.run(`${DISK} --cancel`)).toMatchObject({ code: 0 });
    expect((await command.finished).stdout).toContain("was cancelled");
    expect([world.dirs(3), world.configs()]).toEqual([{ "/a": SIX.slice(1), "/b": [SIX[0]] }, {}]);
  });

  test("moves the replicas of a failed disk to other brokers", async () => {
    const world = lopsided({ major }).topic("safe", [[3, 1]]);
    world.kafka.failLogDir(3, "/a");
    const { code, stdout, stderr } = await world.run(EMPTY);
    expect(code, stderr).toBe(0);
    expect(stdout).toMatch(/\/a +offline/);
    expect(world.heldBy(3).map(({ topic }) => topic)).toEqual(["safe"]);
  });
});

describe("emptying a log directory", () => {
  test("survives a crash at every write, copying nothing twice and nothing unthrottled", async () => {
    for (let crashAt = 1; ; crashAt++) {
      const world = lopsided({}, 2 * GIB, 500 * MIB).disks(6, GIB, GIB);
      let writes = 0;
      let onCrash: (finished?: undefined) => void;
      const crashed = new Promise((resolve) => {
        onCrash = resolve;
      });
      const first = world.start(`${EMPTY} --throttle 100MiB`, {
        async intercept(call, perform) {
          const result = perform();
          if (/^(append|alterConfigs|reassign|moveToLogDirs)$/.test(call) && ++writes === crashAt) {
            first.kill();
            onCrash();
          }
          return result;
        },
      });
      if (await Promise.race([crashed, first.finished])) return expect(crashAt).toBeGreaterThan(20);
      const { code, stderr } = await world.run(`${EMPTY} --throttle 100MiB`);
      const seen = [
        code,
        world.dirs(3)["/a"],
        shiftedMib(world),
        world.kafka.unthrottledBytes.of("orders"),
        world.configs(),
      ];
      expect(seen, `write ${crashAt}: ${stderr}`).toEqual([0, [], 400, 0, CORDON]);
    }
  });

  test("ends empty and tidy under lost replies, failed calls and restarts", async () => {
    for (const seed of range(25)) {
      const random = seededRandom(seed);
      const world = lopsided({ lagMs: random.pick([0, 900]) }, 2 * GIB, 500 * MIB).disks(6, GIB, GIB);
      const id = random.pick([3, 6]);
      const command = world.start(`${EMPTY} --throttle 20MiB`, {
        async intercept(call, perform) {
          if (call !== "moveToLogDirs" || random.chance(0.6)) return perform();
          if (random.chance(0.5)) perform();
          throw refusal("UNREACHABLE", "the reply was lost", true);
        },
      });
      await world.clock.sleep(random.int(4000, 15_000));
      world.kafka.stopBroker(id);
      await world.clock.sleep(random.int(1000, 30_000));
      world.kafka.startBroker(id);
      const { code, stderr } = await command.finished;
      const seen = [code, world.dirs(3)["/a"], world.kafka.unthrottledBytes.of("orders"), world.configs()];
      expect(seen, `seed ${seed}: ${stderr}`).toEqual([0, [], 0, CORDON]);
    }
  });

  test("catches a topic that a Kafka without cordons puts there meanwhile", async () => {
    const world = lopsided({ major: 3 });
    const command = world.start(EMPTY);
    await world.until(() => world.dirs(3)["/a"].length === 1);
    world.topic("late", [[3]]);
    expect(world.dirs(3)["/a"]).toContain("late-0");
    expect((await command.finished).stderr).toContain("A re-scan found");
    expect(world.dirs(3)["/a"]).toEqual([]);
    world.topic("later", [[3]]);
    expect(await world.run(`${DISK} --describe --check`)).toMatchObject({
      code: 2,
      stdout: expect.stringContaining("--delete again"),
    });
  });

  test("keeps the operator's own cordon, and fills no directory that has one", async () => {
    const world = lopsided({}, 2 * GIB, 2 * GIB, 2 * GIB);
    world.setConfig("broker", 3, "cordoned.log.dirs", "/b");
    await world.run(EMPTY);
    expect([world.dirs(3)["/c"], world.configs()]).toEqual([SIX, { "cordoned.log.dirs of broker 3": "/a,/b" }]);
    await world.run(`${DISK} --cancel`);
    expect(world.configs()).toEqual({ "cordoned.log.dirs of broker 3": "/b" });
  });

  test("says so when the disk that it is filling fails", async () => {
    const world = lopsided({}, 2 * GIB, 2 * GIB, 2 * GIB);
    const command = world.start(EMPTY);
    await untilShifting(world);
    world.kafka.failLogDir(3, "/b");
    expect(await command.finished).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("of broker 3 is offline"),
    });
    expect([(await world.run(EMPTY)).code, world.dirs(3)["/a"]]).toEqual([0, []]);
  });

  test.each([
    ["--broker-id 3 --log-dir /x --delete", /has no log directory \/x. It has:\n +\/a\n +\/b\n/],
    ["--broker-id 3 --log-dir /x --describe", /It has:/],
    ["--broker-id 1 --log-dir /data --delete", /no working, open log directory besides \/data/],
    ["--broker-id 9 --log-dir /a --delete", /no broker 9/],
    ["--broker-ids 3,4 --log-dir /a --delete", /of one broker/],
    [`${EMPTY} --shutdown-command true`, /never stops its broker/],
    ["--broker-id 3 --log-dirs /a --delete", /the flag is --log-dir PATH/],
    ["--broker-id 3 --log-dirs /a --delete --snapshot x.json", /the flag is --log-dir PATH/],
    ["--broker-id 3 --log-dir sizes.txt --delete --snapshot x.json", /the flag is --log-dirs FILE/],
  ])("refuses %s", async (args, message) => {
    const world = lopsided();
    expect(await world.run(args)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect([[...world.kafka.topics.keys()], world.configs()]).toEqual([["orders"], {}]);
  });

  test("refuses where a failed disk held the only copy, or where nothing has room", async () => {
    const world = new World().topic("only", [[3]]).disks(3, GIB, GIB);
    world.kafka.failLogDir(3, "/a");
    expect((await world.run(EMPTY)).stderr).toMatch(/no leader to copy from.*Repair \/a on broker 3/s);
    const full = lopsided({}, GIB, 10 * MIB);
    for (const broker of full.kafka.brokers.values()) broker.diskBytes = full.kafka.usedBytes.of(broker.id) + 10 * MIB;
    expect((await full.run(EMPTY)).stderr).toMatch(/6 replicas of \/a must leave broker 3.*No disk room/s);
  });

  test("is planned alike live, from an export and from kafka-log-dirs output, and the saved plan runs", async () => {
    const world = lopsided();
    const [snapshot, plan] = [scratchFile("cluster.json"), scratchFile("plan.json")];
    await world.rebalancer(`--export-snapshot ${snapshot}`).finished;
    const live = (await world.run(`${EMPTY} --dry-run --output -`)).stdout;
    expect(JSON.parse(live).partitions[0]).toEqual({
      topic: "orders",
      partition: 0,
      replicas: [2, 3],
      log_dirs: ["any", "/b"],
      from: [2, 3],
    });
    await world.run(`${EMPTY} --snapshot ${snapshot} --output ${plan}`);
    expect(readFileSync(plan, "utf8")).toBe(live);

    const exported = JSON.parse(readFileSync(snapshot, "utf8"));
    for (const entry of [...exported.brokers, ...exported.partitions]) delete entry.log_dirs;
    const logDirs = Object.entries(world.dirs(3)).map(([logDir, names]) => ({
      logDir,
      error: null,
      partitions: names.map((partition) => ({ partition, size: 100 * MIB })),
    }));
    const offline = `${EMPTY} --snapshot ${fileOf(exported)} --output -`;
    expect((await world.run(offline)).stderr).toContain("--log-dirs FILE");
    expect((await world.run(`${offline} --log-dirs ${fileOf({ brokers: [{ broker: 3, logDirs }] })}`)).stdout).toBe(
      live,
    );

    const disk = world.kafka.disks.dirsOf(3)[1].volume;
    disk.otherBytes = 1.5 * GIB;
    expect((await world.run(`${EMPTY} --plan ${plan}`)).stderr).toContain(
      "would fill a log directory past disk.max.load",
    );
    disk.otherBytes = 0;
    expect([(await world.run(`${EMPTY} --plan ${plan}`)).code, world.dirs(3)["/b"]]).toEqual([0, SIX]);
  });
});

describe("brokers with several disks", () => {
  test("the goal log-dirs levels them, --report shows each, and --rollback undoes it", async () => {
    const world = lopsided({}, 2 * GIB, GIB);
    const report = () => world.rebalancer("--report --goals log-dirs --check").finished;
    expect(await report()).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/3 +\/a .* 29% +600 MiB +6 +150% +over/),
    });
    const { stdout } = await world.rebalancer("--rebalance --goals log-dirs").finished;
    expect(stdout).toMatch(/200 MiB \(the least possible\).*\/b +0 B → 200 MiB/s);
    expect([(await report()).code, shiftedMib(world), world.configs()]).toEqual([0, 200, {}]);
    await world.rebalancer("--rollback").finished;
    expect(world.dirs(3)).toEqual({ "/a": SIX, "/b": [] });
  });

  test("a new replica lands on the disk with room, which is not the one that Kafka would pick", async () => {
    const world = new World({ brokers: 6 }).topic("tiny", [[6], [6], [6], [6], [6], [6]], 1).topic("orders", [
      [3, 1, 2],
      [2, 3, 1],
      [3, 2, 1],
    ]);
    world.disks(6, GIB, GIB).kafka.disks.dirsOf(6)[1].volume.otherBytes = 850 * MIB;
    expect((await world.run("--broker-id 3 --delete --no-shutdown --goals disk")).code).toBe(0);
    expect([world.dirs(6)["/b"], shiftedMib(world)]).toEqual([[], 0]);
    expect(world.dirs(6)["/a"]).toContain("orders-0");
  });

  test("a move waits while its own disk has filled up, and goes on once it has room", async () => {
    const world = lopsided();
    const command = world.start(EMPTY);
    await untilShifting(world);
    const disk = world.kafka.disks.dirsOf(3)[1].volume;
    disk.otherBytes = 1600 * MIB;
    await world.until(() => command.output.stderr.includes("/b on broker 3 has no room for orders-1"));
    expect(shiftedMib(world)).toBe(100);
    disk.otherBytes = 0;
    expect((await command.finished).code).toBe(0);
  });

  test("directories on one volume count once, and are levelled only if --disk-size says that they are disks", async () => {
    const world = lopsided();
    const volume = { totalBytes: 2 * GIB };
    world.kafka.disks.mount(3, [
      { path: "/a", volume },
      { path: "/b", volume },
    ]);
    const plan = async (flags = "") =>
      JSON.parse(
        (await world.rebalancer(`--rebalance-dry-run --goals log-dirs --format json${flags}`).finished).stdout,
      );
    expect(await plan()).toMatchObject({
      bytes: 0,
      brokers: { 2: { disk_bytes: 2 * GIB } },
      warnings: [{ code: "LOG_DIRS_SHARE_VOLUME" }],
    });
    expect(await plan(" --disk-size 3=4GiB")).toMatchObject({
      log_dir_moves: 3,
      directories: { 1: { disk_bytes: 2 * GIB } },
    });
    expect([(await world.run(EMPTY)).code, world.dirs(3)["/b"]]).toEqual([0, SIX]);
  });

  test("--execute --wait runs log_dirs through the executor, at their own rate", async () => {
    const world = lopsided().disks(6, GIB, GIB);
    const file = fileOf({
      partitions: [
        { topic: "orders", partition: 0, replicas: [6, 3], log_dirs: ["/b", "/b"] },
        { topic: "orders", partition: 1, replicas: [3, 1], log_dirs: ["/a", "/data"] },
      ],
    });
    const args = `--execute --wait --reassignment-json-file ${file} --replica-alter-log-dirs-throttle 2MiB`;
    const first = world.start(args, { command: reassignPartitions });
    await untilShifting(world);
    expect(world.configs()[RATE]).toBe(String(2 * MIB));
    first.interrupt();
    expect([(await first.finished).code, world.configs()[RATE]]).toEqual([130, String(2 * MIB)]);
    for (const steering of ["--pause", "--resume", "--throttle 50MiB"])
      expect([(await world.run(steering)).code, world.configs()[RATE]]).toEqual([0, String(2 * MIB)]);
    const { code, stdout } = await world.run(args, { command: reassignPartitions });
    expect([code, world.dirs(6)["/b"], world.dirs(3)["/b"], shiftedMib(world), world.configs()]).toEqual([
      0,
      ["orders-0"],
      ["orders-0"],
      100,
      {},
    ]);
    expect(stdout).toContain("Reassignment of replica orders-0-3 completed successfully.");
    expect(world.kafka.partitions.get("orders-0").leader).toBe(6);
  });

  test("--format markdown claims no lower bound for moves of unknown size", async () => {
    const world = lopsided();
    const snapshot = JSON.parse((await world.rebalancer("--export-snapshot -").finished).stdout);
    for (const partition of snapshot.partitions) delete partition.size_bytes;
    const { stdout, stderr } = await world.run(`${EMPTY} --snapshot ${fileOf(snapshot)} --format markdown`);
    expect(stdout, stderr).toContain("**Lower bound:** unknown");
  });

  test.each(["markdown", "html"])("--format %s lists the directories, as text", async (format) => {
    const world = lopsided();
    world.kafka.disks.mount(
      3,
      ["/a", "/<img src=x>"].map((path) => ({ path, volume: { totalBytes: GIB } })),
    );
    for (const action of ["--report", "--rebalance-dry-run"]) {
      const { stdout } = await world.rebalancer(`${action} --goals log-dirs --format ${format}`).finished;
      expect(stdout).toContain("Log directories");
      expect(stdout.replace(/`.*?`/g, "")).not.toMatch(/(?<!\\)<img/);
    }
  });
});

describe("every kind of plan names the disk with room", () => {
  /** Left to itself, Kafka would pick /b of broker 6, which holds nothing and is nearly full. */
  function withTightDisk(sizeOfA = GIB) {
    const world = new World({ brokers: 6 }).topic("tiny", [[6], [6], [6], [6]], 1).topic("orders", [
      [3, 1],
      [2, 3],
    ]);
    world.disks(6, sizeOfA, GIB).kafka.disks.dirsOf(6)[1].volume.otherBytes = 850 * MIB;
    return world;
  }
  const ON_A = { "/a": expect.arrayContaining(["orders-0", "orders-1"]), "/b": [] };

  test.each(["--broker-list 1,2,6", "--broker-list 6 --replication-factor 3"])("--generate %s", async (flags) => {
    const [world, plan] = [withTightDisk().topic("other", [[6]]), scratchFile("plan.json")];
    const run = (args: string) => world.run(args, { command: reassignPartitions });
    const { stdout } = await run(`--generate --topics orders ${flags} --output ${plan} --format json`);
    const { partitions } = JSON.parse(readFileSync(plan, "utf8"));
    expect(JSON.parse(stdout).proposed.partitions.map(({ log_dirs }) => log_dirs)).toEqual(
      partitions.map(({ replicas, log_dirs }) => log_dirs ?? replicas.map(() => "any")),
    );
    const landing = partitions.filter(({ replicas }) => replicas.includes(6));
    expect(new Set(landing.map(({ replicas, log_dirs }) => log_dirs[replicas.indexOf(6)]))).toEqual(new Set(["/a"]));
    expect((await run(`--execute --wait --reassignment-json-file ${plan}`)).code).toBe(0);
    const onA = expect.arrayContaining(landing.map(({ partition }) => `orders-${partition}`));
    expect([world.dirs(6)["/a"], shiftedMib(world)]).toEqual([onA, 0]);
  });

  test("--generate counts the other topics on each disk", async () => {
    const world = new World({ brokers: 6 })
      .topic("big", [[6]], 800 * MIB)
      .topic("orders", [[3]])
      .disks(6, GIB, 300 * MIB);
    const { stdout } = await world.run("--generate --topics orders --broker-list 6", { command: reassignPartitions });
    expect(stdout).toContain('"replicas":[6],"log_dirs":["/b"]');
  });

  test("--replace-with, which is refused where the room is there only in sum", async () => {
    const replace = "--broker-id 3 --delete --no-shutdown --replace-with 6";
    const world = withTightDisk();
    expect([(await world.run(replace)).code, world.dirs(6)["/a"], shiftedMib(world)]).toEqual([0, ON_A["/a"], 0]);
    expect((await withTightDisk(220 * MIB).run(replace)).stderr).toContain(
      "would fill a log directory past disk.max.load",
    );
  });

  test("a new replica that a restart has put on the wrong disk is moved, under a throttle", async () => {
    const world = withTightDisk();
    const { code } = await world.run("--broker-id 3 --delete --no-shutdown --replace-with 6", {
      async intercept(call, perform) {
        if (call === "reassign") world.kafka.disks.forgetPreferences(6);
        return perform();
      },
    });
    const seen = [code, world.dirs(6), shiftedMib(world), world.kafka.unthrottledBytes.of("orders")];
    expect(seen).toEqual([0, ON_A, 200, 0]);
  });
});

describe("moves between disks that others meddle with", () => {
  test("one that someone cancels is not started again", async () => {
    const world = lopsided();
    const command = world.start(EMPTY);
    await untilShifting(world);
    await world.clock.sleep(2000);
    world.setConfig("broker", 3, "cordoned.log.dirs", null);
    await world.clock.sleep(200);
    world.kafka.disks.place({ topic: "orders", partition: 0, broker: 3, dir: "/a" });
    expect(await command.finished).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("someone else cancelled"),
    });
    expect(world.dirs(3)["/a"]).toEqual([SIX[0]]);
  });

  test("one that cannot be cancelled keeps its throttle until it ends", async () => {
    const world = lopsided();
    world.setConfig("broker", 3, "cordoned.log.dirs", "/a");
    const command = world.start(`${EMPTY} --throttle 1MiB`);
    await untilShifting(world);
    command.interrupt();
    await command.finished;
    expect((await world.run(`${DISK} --cancel`)).stderr).toContain("Kafka will not move a replica back");
    await world.rebalancer("--cancel").finished;
    expect(world.configs()[RATE]).toBe(String(MIB));
    await world.clock.sleep(100_000);
    await world.rebalancer("--cancel").finished;
    expect([world.configs(), world.kafka.unthrottledBytes.of("orders")]).toEqual([CORDON, 0]);
  });

  test("a partition whose name is too long for Kafka to move between disks goes to another broker", async () => {
    const topic = "t".repeat(214);
    const world = new World({ brokers: 6 })
      .topic(topic, [[3]])
      .topic("t".repeat(213), [[3]])
      .disks(3, GIB, GIB);
    expect((await world.run(EMPTY)).code).toBe(0);
    expect(world.dirs(3)).toEqual({ "/a": [], "/b": [`${"t".repeat(213)}-0`] });
  });
});

describe("the balancer service", () => {
  const finished = (world: World, service: ReturnType<typeof startService>) =>
    world.until(() => service.events("OPERATION_ENDED").length > 0);

  test.each([
    ["onto the broker's other disk", 4 * GIB, 0],
    ["onto another broker, where its others are too small", 110 * MIB, 2],
  ])("relieves one disk %s, once", async (_, sizeOfB, replicasSentAway) => {
    const world = levelWorld().disks(3, 1300 * MIB, sizeOfB, sizeOfB + 5 * MIB);
    const service = startService(world);
    await service.said("The log directory /a on broker 3 is past disk.max.load");
    await finished(world, service);
    await world.clock.sleep(20 * MINUTE);
    const held = Object.values(world.dirs(3)).flat().length;
    expect([world.dirs(3)["/a"].length, 12 - held, service.events("OPERATION_ENDED").length]).toEqual([
      10,
      replicasSentAway,
      1,
    ]);
    expect([world.configs(), world.kafka.unthrottledBytes.of("orders")]).toEqual([{}, 0]);
  });

  test("levels a broker's disks on ANY_UNEVEN_LOAD, unless they hold next to nothing", async () => {
    for (const [sizeBytes, onB] of [
      [100 * MIB, 6],
      [1024, 0],
    ]) {
      const world = levelWorld({ sizeBytes }).disks(3, 4 * GIB, 4 * GIB + MIB);
      const layout = userLayout(world);
      const service = startService(world, `${UNEVEN} --uneven-for 1m`);
      await world.clock.sleep(15 * MINUTE);
      expect([world.dirs(3)["/b"].length, userLayout(world)]).toEqual([onB, layout]);
      await service.stop();
    }
  });

  test("heals and fills onto the disks with room", async () => {
    const world = levelWorld();
    const tighten = (id: number) => {
      world.disks(id, 8 * GIB, GIB).kafka.disks.dirsOf(id)[1].volume.otherBytes = 850 * MIB;
    };
    tighten(6);
    const service = startService(world, `${ON} --override heal.broker.failure.threshold.ms=60000 --uneven-for 1m`);
    await world.clock.sleep(MINUTE);
    world.kafka.stopBroker(3);
    await finished(world, service);
    expect([world.dirs(6)["/a"].length, world.dirs(6)["/b"]]).toEqual([24, []]);
    world.kafka.startBroker(9, "zone-c");
    tighten(9);
    await world.clock.sleep(15 * MINUTE);
    expect([world.dirs(9)["/a"].length, world.dirs(9)["/b"], shiftedMib(world)]).toEqual([12, [], 0]);
  });

  test("empties a directory that is handed to it, leaves it empty, and opens it on --cancel", async () => {
    const world = levelWorld().disks(3, 4 * GIB, 4 * GIB + MIB);
    const service = startService(world, `${UNEVEN} --uneven-for 5m`);
    await world.clock.sleep(MINUTE);
    expect((await world.run(`${EMPTY} --no-wait`)).stdout).toContain("has taken on the emptying of /a on broker 3");
    await world.clock.sleep(30 * MINUTE);
    expect([world.dirs(3)["/a"], world.configs(), service.events("OPERATION_ENDED").length]).toEqual([[], CORDON, 1]);
    expect((await world.run(`${DISK} --describe --check`)).code).toBe(0);
    expect([(await world.run(`${DISK} --cancel`)).code, world.configs()]).toEqual([0, {}]);
  });
});
