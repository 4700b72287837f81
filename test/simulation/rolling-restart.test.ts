import { describe, expect, test } from "vitest";
import { status } from "../../src/cli/status/command.ts";
import { scratchFile } from "../support/scratch.ts";
import { HOUR, levelWorld, MINUTE, ON, startService, stateOf, userLayout } from "../support/simulated-service.ts";
import { World } from "../support/simulated-world.ts";

const EXECUTE = "--execute --restart-command restart";
const unwrapped = (text: string) => text.replace(/\s+/g, " ");
const json = async (world: World, args: string) => {
  const { code, stdout } = await world.restarter(`${args} --format json`).finished;
  return { code, ...JSON.parse(stdout) };
};
const misled = (world: World) => world.partitions().filter(({ leader, replicas }) => leader !== replicas[0]);
const stageOf = async (world: World) => (await stateOf(world)).operation?.restart?.step?.stage;

/** Six brokers in three racks, three controllers, and a topic that needs two replicas in sync. */
function cluster(options = {}) {
  const world = levelWorld(options);
  world.kafka.voters = [100, 101, 102];
  world.setConfig("topic", "orders", "min.insync.replicas", "2");
  return world;
}

describe("--ok-to-stop", () => {
  test("answers for the whole set, and names the partitions at risk", async () => {
    const world = cluster();
    expect(await json(world, "--ok-to-stop 1,4")).toMatchObject({ code: 0, safe_to_stop: true, stop_risks: [] });
    const both = await json(world, "--ok-to-stop 1,2");
    expect(both).toMatchObject({ code: 2, safe_to_stop: false, stop_risks: ["NEEDS_DOWNTIME"] });
    const shared = world.heldBy(1).filter(({ replicas }) => replicas.includes(2));
    expect(both.partitions_at_risk.map(({ partition }) => partition)).toEqual(shared.map(({ partition }) => partition));
  });

  test.each([3, 4] as const)("counts a broker that is down, on Kafka %i", async (major) => {
    const world = cluster({ major });
    world.kafka.stopBroker(2);
    expect(await json(world, "--ok-to-stop 1")).toMatchObject({ code: 2, stop_risks: ["NO_SPARE_REPLICA"] });
    expect(await json(world, "--ok-to-stop 5")).toMatchObject({ code: 0 });
    expect(await json(world, "--ok-to-stop 2")).toMatchObject({ code: 0 });
  });

  test("counts moves under way, and the quorum's votes", async () => {
    const world = cluster();
    expect(await json(world, "--ok-to-stop 100")).toMatchObject({ code: 0 });
    expect(await json(world, "--ok-to-stop 100,101")).toMatchObject({ code: 2, stop_risks: ["NEEDS_DOWNTIME"] });
    world.stopNode(102);
    expect(await json(world, "--ok-to-stop 100")).toMatchObject({ code: 2, stop_risks: ["QUORUM_NEEDS_VOTES"] });
    world.kafka.setLagging(4, true);
    world.topic("moving", [[1, 2, 3]]).kafka.reassign({ topic: "moving", partition: 0, replicas: [4, 2, 3] });
    expect((await json(world, "--ok-to-stop 1")).stop_risks).toEqual(["MOVES_UNDER_WAY"]);
  });

  test("accepts downtime only for the topics named, and only as far as it must go", async () => {
    const world = cluster()
      .topic("solo", [[1]])
      .topic("pair", [[1, 2]]);
    world.setConfig("topic", "pair", "min.insync.replicas", "2");
    const { partitions_at_risk } = await json(world, "--ok-to-stop 1 --accept-downtime solo");
    expect(partitions_at_risk).toEqual([{ topic: "pair", partition: 0, code: "NEEDS_DOWNTIME" }]);
    expect(await json(world, "--ok-to-stop 1 --accept-downtime solo,pa.*")).toMatchObject({ code: 0 });
    world.kafka.stopBroker(2);
    expect((await json(world, "--ok-to-stop 1 --accept-downtime .*")).stop_risks).toContain("NO_REPLICA_IN_SYNC");
  });

  test("cannot tell what it cannot read, and knows no id that the cluster lacks", async () => {
    const world = cluster().topic("secret", [[1, 2, 3]]);
    world.kafka.hiddenTopics.add("secret");
    expect(await json(world, "--ok-to-stop 1")).toMatchObject({
      code: 1,
      result: "unknown",
      stop_risks: ["HIDDEN_REPLICAS"],
    });
    expect(await json(world, "--ok-to-stop 4")).toMatchObject({ code: 0 });
    expect(await json(world, "--ok-to-stop 44")).toMatchObject({ code: 1, errors: [{ code: "UNKNOWN_BROKER" }] });
  });

  test("gives the same answers from an export, and none from a file without min ISR", async () => {
    const world = cluster();
    world.kafka.stopBroker(2);
    const path = scratchFile("cluster.json");
    await world.rebalancer(`--export-snapshot ${path}`, { holdsClock: true }).finished;
    for (const ids of ["1", "5", "1,3"])
      expect(await json(world, `--snapshot ${path} --ok-to-stop ${ids}`)).toEqual(
        await json(world, `--ok-to-stop ${ids}`),
      );
    const brokers = [1, 2, 3].map((id) => ({ id }));
    const bare = scratchFile("bare.json", {
      version: 1,
      brokers,
      partitions: [{ topic: "t", partition: 0, replicas: [1, 2, 3] }],
    });
    expect(await json(world, `--snapshot ${bare} --ok-to-stop 1`)).toMatchObject({
      code: 1,
      stop_risks: ["MIN_ISR_UNCHECKED"],
    });
  });
});

describe.each([3, 4] as const)("a full restart on Kafka %i", (major) => {
  test.each([
    ["broker", [[101], [102], [100], [1], [2], [3], [4], [5], [6]]],
    ["rack", [[101], [102], [100], [1, 4], [2, 5], [3, 6]]],
  ])("by %s stops no leader, and leaves every list and leader as it was", async (by, steps) => {
    const world = cluster({ major });
    const before = userLayout(world);
    const shutdown = (ids: number[]) => {
      expect(world.partitions().filter(({ leader }) => ids.includes(leader))).toEqual([]);
      expect(world.partitions().filter(({ isr, replicas }) => isr.length < replicas.length)).toEqual([]);
      return world.restart(ids);
    };
    const planned = await json(world, `--execute --by ${by} --dry-run`);
    expect([planned.steps.map((step) => step.map(({ id }) => id)), world.kafka.logs.size]).toEqual([steps, 0]);
    const { code, stderr } = await world.restarter(`${EXECUTE} --by ${by}`, { shutdown }).finished;
    expect([code, world.shutdowns], stderr).toEqual([0, steps]);
    expect([userLayout(world), misled(world)]).toEqual([before, []]);
    expect(await stateOf(world)).toMatchObject({ demoted: [], backByMs: {}, orders: {} });
  });
});

test("combined nodes go one at a time, each with the plain brokers of its rack, and the active one last", async () => {
  const world = cluster();
  world.kafka.voters = [1, 4, 2];
  expect((await world.restarter(`${EXECUTE} --by rack`).finished).code).toBe(0);
  expect(world.shutdowns).toEqual([[4], [2, 5], [1], [3, 6]]);
});

test.each([
  ["NEEDS_DOWNTIME", (world: World) => world.topic("solo", [[6]])],
  ["NEEDS_DOWNTIME", (world: World) => Object.assign(world.kafka, { voters: [100] })],
  ["NODE_DOWN", (world: World) => world.kafka.stopBroker(6)],
  ["NODE_DOWN", (world: World) => world.stopNode(101)],
])("%s refuses the whole restart, and its dry run, before anything changes", async (code, spoil) => {
  const world = cluster();
  spoil(world);
  for (const args of [EXECUTE, `${EXECUTE} --dry-run`])
    expect(await json(world, args)).toMatchObject({ code: 1, errors: [{ code }] });
  expect([world.shutdowns, world.kafka.logs.size]).toEqual([[], 0]);
});

test("a lone node is restarted once its downtime is accepted, although the state is offline meanwhile", async () => {
  const world = new World({ brokers: 1 }).topic("solo", [[1]]);
  world.kafka.voters = [1];
  const { code, stderr } = await world.restarter(`${EXECUTE} --accept-downtime .*`).finished;
  expect([code, world.shutdowns], stderr).toEqual([0, [[1]]]);
});

test("an unsafe moment is waited out with its reason, and a broker that was demoted before stays so", async () => {
  const world = cluster();
  await world.rebalancer("--demote 1").finished;
  world.kafka.stopBroker(2);
  const command = world.restarter(`${EXECUTE} --broker-ids 1`);
  await world.clock.sleep(5 * MINUTE);
  expect(world.shutdowns).toEqual([]);
  expect(unwrapped(command.output.stderr)).toMatch(/Waiting: Stopping broker 1 now leaves \d+ partitions below/);
  expect(unwrapped((await world.restarter("--describe").finished).stdout)).toContain("Waiting: Stopping broker 1");
  world.kafka.startBroker(2);
  expect((await command.finished).code).toBe(0);
  expect([world.shutdowns, (await stateOf(world)).demoted]).toEqual([[[1]], [1]]);
});

describe("a step that goes wrong stops the run, and the same command goes on from there", () => {
  const TWO = `${EXECUTE} --broker-ids 1,2 --format json`;
  const stopOnly = (world: World, result?: string) => async (ids: number[]) => {
    world.stopNode(ids[0]);
    return result;
  };
  const errorOf = async (command: ReturnType<World["start"]>) => JSON.parse((await command.finished).stdout).errors[0];

  test.each([
    ["RESTART_FAILED", "exited with status 3"],
    ["NODE_NOT_BACK", undefined],
  ])("%s leaves one node down, which is never restarted while it may be recovering", async (code, result) => {
    const world = cluster();
    expect(await errorOf(world.restarter(TWO, { shutdown: stopOnly(world, result) }))).toMatchObject({ code });
    expect(await errorOf(world.restarter(TWO))).toMatchObject({ code: "NODE_NOT_BACK" });
    expect(world.shutdowns).toEqual([[1]]);
    const resumed = world.restarter(TWO);
    await world.clock.sleep(MINUTE);
    world.kafka.startBroker(1);
    expect([(await resumed.finished).code, world.shutdowns, misled(world)]).toEqual([0, [[1], [2]], []]);
  });

  test.each([1, 101])("a command that succeeds and restarts nothing is found out, for node %i", async (id) => {
    const world = cluster();
    const args = `${EXECUTE} --broker-ids ${id} --format json`;
    expect(await errorOf(world.restarter(args, { shutdown: async () => undefined }))).toMatchObject({
      code: "NOT_RESTARTED",
    });
    expect([(await world.restarter(args).finished).code, world.shutdowns]).toEqual([0, [[id], [id]]]);
  });

  test.each([
    ["that is back within a second has restarted", 700, 0],
    ["that never stops has not restarted", 0, 1],
  ])("a standby controller whose port can be reached, and %s", async (_, downMs, code) => {
    const world = cluster();
    world.kafka.quorum.isReachable = true;
    const shutdown = async () => {
      await world.clock.sleep(100);
      if (downMs > 0) world.stopNode(101);
      await world.clock.sleep(downMs);
      return void world.startNode(101);
    };
    expect((await world.restarter(`${EXECUTE} --broker-ids 101`, { shutdown }).finished).code).toBe(code);
  });

  test("a broker that was only cut off for a while has not restarted", async () => {
    const world = cluster();
    const shutdown = async () => {
      const sessions = world.kafka.fetchSessions.get(1);
      await world.restart([1]);
      world.kafka.fetchSessions.set(1, sessions);
      return undefined;
    };
    expect(await errorOf(world.restarter(TWO, { shutdown }))).toMatchObject({ code: "NOT_RESTARTED" });
  });

  test("nor has one whose fetch session was evicted", async () => {
    const world = cluster();
    const shutdown = async () => void world.kafka.fetchSessions.delete(1);
    expect(await errorOf(world.restarter(TWO, { shutdown }))).toMatchObject({ code: "NOT_RESTARTED" });
    expect([(await world.restarter(TWO).finished).code, world.shutdowns]).toEqual([0, [[1], [1], [2]]]);
  });

  test("a broker that is lost can be removed, which cancels the restart", async () => {
    const world = cluster();
    await world.restarter(TWO, { shutdown: stopOnly(world) }).finished;
    const { code, stderr } = await world.run("--broker-id 1 --delete");
    expect([code, world.heldBy(1), world.shutdowns], stderr).toEqual([0, [], [[1]]]);
  });
});

test("a broker that was elected again while it waited is relieved of that before its command", async () => {
  const world = cluster();
  const led = () => world.partitions().filter(({ leader }) => leader === 1).length;
  let ledAtCommand = -1;
  const shutdown = (ids: number[]) => {
    ledAtCommand = led();
    return world.restart(ids);
  };
  const command = world.restarter(`${EXECUTE} --broker-ids 1`, { shutdown });
  await world.until(() => led() === 0);
  await world.restart([2, 3], 20_000);
  expect(led()).toBeGreaterThan(0);
  expect([(await command.finished).code, ledAtCommand]).toEqual([0, 0]);
});

describe("after kill -9", () => {
  test("a command that outlives its driver is waited for, and not run beside the next one", async () => {
    const world = cluster();
    const shutdown = (ids: number[]) => world.clock.sleep(45_000).then(() => world.restart(ids));
    const first = world.restarter(`${EXECUTE} --broker-ids 1,2`, { shutdown });
    await world.until(() => world.shutdowns.length > 0);
    first.kill();
    const { code, stderr } = await world.restarter(EXECUTE).finished;
    expect([code, world.shutdowns], stderr).toEqual([0, [[1], [2]]]);
    expect(stderr).toContain("the earlier command may still be at work");
  });

  test.each(["demoting", "restarting", "restoring"])("while %s, no node is restarted twice", async (stage) => {
    const world = cluster();
    const before = userLayout(world);
    const first = world.restarter(`${EXECUTE} --broker-ids 1,2 --by rack`);
    while ((await stageOf(world)) !== stage || (stage === "restarting" && world.shutdowns.length === 0));
    first.kill();
    const { code, stderr } = await world.restarter(EXECUTE).finished;
    expect([code, world.shutdowns, userLayout(world), misled(world)], stderr).toEqual([0, [[1], [2]], before, []]);
  });

  test.each([
    [1, false, 1],
    [100, false, 1],
    // Nothing then tells a new process from the old one.
    [1, true, 2],
  ])(
    "node %i that came back unseen, with a full session cache %s, is restarted %i times",
    async (id, isFull, times) => {
      const world = cluster();
      world.kafka.isSessionCacheFull = isFull;
      const shutdown = (ids: number[]) => {
        first.kill();
        world.stopNode(id);
        world.kafka.quorum.elect();
        return world.restart(ids);
      };
      const first = world.restarter(`${EXECUTE} --broker-ids ${id}`, { shutdown });
      await world.until(() => world.shutdowns.length > 0);
      expect([(await world.restarter(EXECUTE).finished).code, world.shutdowns.length]).toEqual([0, times]);
    },
  );
});

test("the status screen offers no removal of a broker that is down for maintenance", async () => {
  const world = cluster();
  const screen = async () => unwrapped((await world.run("--all-brokers", { command: status })).stdout);
  const command = world.restarter(`${EXECUTE} --broker-ids 1`, { shutdown: (ids) => world.restart(ids, MINUTE) });
  await world.until(() => world.shutdowns.length > 0);
  expect(await screen()).toMatch(/rolling restart that is under way waits.*Now: node 1, restarting/);
  await command.finished;
  await world.rebalancer("--demote 2").finished;
  world.kafka.stopBroker(2);
  expect(await screen()).toContain("--restore 2");
  expect(await screen()).not.toContain("--delete");
});

describe("steering", () => {
  async function midRestart() {
    const world = cluster();
    const command = world.restarter(`${EXECUTE} --broker-ids 1,2`);
    await world.until(() => world.shutdowns.length > 0);
    return { world, command };
  }

  test("--pause starts no further command until --resume", async () => {
    const { world, command } = await midRestart();
    expect((await world.restarter("--pause").finished).code).toBe(0);
    await world.clock.sleep(HOUR);
    expect((await json(world, "--describe")).running).toMatchObject({
      kind: "rolling-restart",
      paused: true,
      restart: { done: [], current: [1] },
    });
    await world.restarter("--resume").finished;
    expect([(await command.finished).code, world.shutdowns]).toEqual([0, [[1], [2]]]);
  });

  test("--cancel gives the node that is on its way back its leadership, and restarts no other", async () => {
    const { world, command } = await midRestart();
    expect((await world.restarter("--cancel").finished).code).toBe(0);
    expect([(await command.finished).code, world.shutdowns, misled(world)]).toEqual([1, [[1]], []]);
    expect(userLayout(world)).toEqual(userLayout(cluster()));
  });

  test("neither acts on another kind of operation", async () => {
    const world = cluster();
    world.start("--broker-id 1 --delete --no-shutdown --throttle 1MiB");
    await world.until(() => world.moving().length > 0);
    for (const action of ["--pause", "--cancel"])
      expect(await json(world, action)).toMatchObject({ code: 1, errors: [{ code: "OPERATION_RUNNING" }] });
  });

  test("Ctrl-C lets the command finish", async () => {
    const world = cluster();
    let hasFinished = false;
    const shutdown = async (ids: number[]) => {
      command.interrupt();
      await world.restart(ids);
      hasFinished = true;
      return undefined;
    };
    const command = world.restarter(`${EXECUTE} --broker-ids 1,2`, { shutdown });
    expect([(await command.finished).code, hasFinished]).toEqual([130, true]);
    expect([(await world.restarter(EXECUTE).finished).code, world.shutdowns]).toEqual([0, [[1], [2]]]);
  });
});

describe("beside the service", () => {
  const SOON = `${ON} --override heal.broker.failure.threshold.ms=5000`;

  test("a broker that is being restarted is not healed until its time is up, even with the driver gone", async () => {
    const world = cluster();
    const service = startService(world, SOON);
    await service.said("LEADING");
    const command = world.restarter(`${EXECUTE} --broker-ids 1`, { shutdown: (ids) => world.restart(ids, HOUR) });
    await world.until(() => world.shutdowns.length > 0);
    command.kill();
    await world.clock.sleep(9 * MINUTE);
    expect([service.events("TASK_BEGUN"), service.events("BROKER_IN_MAINTENANCE").length]).toEqual([[], 1]);
    await service.said("healing of broker 1 has ended: finished");
  });

  test("nor is one that was demoted with a time for its return", async () => {
    const world = cluster();
    const service = startService(world, SOON);
    await service.said("LEADING");
    expect((await world.rebalancer("--demote 1 --back-within 20m").finished).code).toBe(0);
    expect((await world.rebalancer("--describe").finished).stdout).toContain("Due back: broker 1");
    world.kafka.stopBroker(1);
    await world.clock.sleep(19 * MINUTE);
    expect(service.events("TASK_BEGUN")).toEqual([]);
    await service.said("healing of broker 1 has ended: finished");
  });
});
