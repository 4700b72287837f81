import { describe, expect, test } from "vitest";
import { scratchFile } from "../support/scratch.ts";
import { levelWorld, MINUTE, startService, stateOf, userLayout } from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const REMOVE_4 = "--broker-id 4 --delete --no-shutdown";
const RESTART = "--execute --restart-command restart";
const act = (world: World, args: string) => world.rebalancer(args).finished;
const described = async (world: World) => JSON.parse((await act(world, "--describe --format json")).stdout);
const ordersOn = (world: World, id: number) => world.heldBy(id).filter(({ topic }) => topic === "orders");
const records = (world: World) => world.kafka.logs.get("_ballast_state").values;
const copiesOf = (world: World, id: number) => world.moving().filter(({ replicas }) => replicas.includes(id));

/** All of broker 4's replicas go to broker 1, each in about 20 s. */
async function midMove({ args = REMOVE_4, ...options } = {}) {
  const world = levelWorld({ sizeBytes: 200 * MIB, ...options });
  const move = world.start(args);
  await world.until(() => ordersOn(world, 4).length < 11 && world.moving().length > 0);
  return { world, move };
}

async function expectFinished(world: World, move: ReturnType<World["start"]>) {
  const { code, stderr } = await move.finished;
  expect([code, world.heldBy(4), world.kafka.unthrottledBytes.of("orders")], stderr).toEqual([0, [], 0]);
  expect(Object.entries(world.configs()).filter(([name]) => name.includes("throttled"))).toEqual([]);
}

describe.each([3, 4] as const)("on Kafka %i", (major) => {
  test.each([1, 2, 4])("the demotion of broker %i goes ahead of a removal, which goes on and keeps it", async (id) => {
    const { world, move } = await midMove({ major });
    const startedAtMs = world.clock.monotonicMs();
    const { code, stderr } = await act(world, `--demote ${id}`);
    expect([code, world.clock.monotonicMs() - startedAtMs < 40_000], stderr).toEqual([0, true]);
    expect(ordersOn(world, 4).length).toBeGreaterThan(0);
    let led = 0;
    await world.until(() => {
      led += ordersOn(world, id).filter(({ leader }) => leader === id).length;
      return world.heldBy(4).length === 0;
    });
    await expectFinished(world, move);
    expect([led, ordersOn(world, id).filter(({ replicas }) => replicas.at(-1) !== id)]).toEqual([0, []]);
  });

  test("a restart goes ahead of a removal, whose --dead-after stands still", async () => {
    const { world, move } = await midMove({ major, args: `${REMOVE_4} --dead-after 20s` });
    const shutdown = (ids: number[]) => {
      expect(world.moving()).toEqual([]);
      return world.restart(ids, 2 * MINUTE);
    };
    const restart = world.restarter(`${RESTART} --broker-ids 1,2`, { shutdown });
    await world.until(() => world.shutdowns.length > 0);
    expect(await described(world)).toMatchObject({
      running: { kind: "rolling-restart" },
      suspended: { kind: "remove-brokers", broker_ids: [4] },
    });
    expect((await world.run("--describe")).stdout).toContain("Suspended until the rolling restart");
    expect((await restart.finished).code).toBe(0);
    await expectFinished(world, move);
    expect(move.output.stderr).not.toContain("--dead-after");
  });
});

test("a paused move without a driver makes way too, and stays paused and cordoned", async () => {
  const { world, move } = await midMove();
  await act(world, "--pause");
  move.kill();
  for (const args of ["--demote 2", "--restore 2"]) expect((await act(world, args)).code).toBe(0);
  expect(await described(world)).toMatchObject({ running: { kind: "remove-brokers", paused: true }, suspended: null });
  expect([world.configs()["cordoned.log.dirs of broker 4"], copiesOf(world, 2)]).toEqual(["*", []]);
  await act(world, "--resume");
  await expectFinished(world, world.start(REMOVE_4));
});

test("--pause and --cancel act on the maintenance, and the move is neither cancelled nor joined by another", async () => {
  const { world, move } = await midMove();
  world.kafka.setLagging(3, true);
  const restoring = world.rebalancer("--restore 3");
  await world.until(() => restoring.output.stderr.includes("catch up"));
  await act(world, "--pause");
  expect(await described(world)).toMatchObject({
    running: { kind: "restoration", paused: true },
    suspended: { paused: false },
  });
  expect([(await act(world, "--demote 5")).code, (await world.run("--broker-id 4 --cancel")).code]).toEqual([1, 1]);
  const follower = world.start(REMOVE_4);
  expect(await act(world, "--cancel")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("restoration of broker 3"),
  });
  world.kafka.setLagging(3, false);
  await expectFinished(world, move);
  expect([(await restoring.finished).code, (await follower.finished).code]).toEqual([1, 0]);
});

test("a cancel typed before the move has made way is still for the maintenance", async () => {
  const { world, move } = await midMove();
  move.kill();
  const demoting = world.rebalancer("--demote 2");
  await world.until(() => demoting.output.stderr.includes("Following"));
  demoting.kill();
  expect((await act(world, "--cancel")).stdout).toContain("demotion of broker 2");
  expect(await stateOf(world)).toMatchObject({
    operation: { phase: "moving", cancelRequested: false },
    excludedByRemoval: [4],
  });
});

test("no failed call makes the cancel of the maintenance reach the move", async () => {
  const { world, move } = await midMove();
  world.kafka.setLagging(3, true);
  const restoring = world.rebalancer("--restore 3");
  await world.until(() => restoring.output.stderr.includes("catch up"));
  restoring.kill();
  let hasFailed = false;
  const intercept = async (call: string, perform: () => unknown) => {
    const result = perform();
    if (hasFailed || call !== "append" || !records(world).at(-1).includes('"cancelled"')) return result;
    hasFailed = true;
    throw refusal("REQUEST_TIMED_OUT", "lost", true);
  };
  expect([(await world.rebalancer("--cancel", { intercept }).finished).code, hasFailed]).toEqual([0, true]);
  world.kafka.setLagging(3, false);
  await expectFinished(world, move);
});

test("nor does a lost answer make the end of the maintenance the move's", async () => {
  const { world, move } = await midMove();
  let hasFailed = false;
  const intercept = async (call: string, perform: () => unknown) => {
    const result = perform();
    if (hasFailed || call !== "append" || !records(world).at(-1).includes('"rebalanced"')) return result;
    hasFailed = true;
    throw refusal("REQUEST_TIMED_OUT", "lost", true);
  };
  expect([(await world.rebalancer("--demote 2", { intercept }).finished).code, hasFailed]).toEqual([0, true]);
  await expectFinished(world, move);
});

test("copies that a restoration does not touch go on under their throttle", async () => {
  const world = new World({ brokers: 6 }).topic("orders", [[4, 2]], 1000 * MIB).topic("other", [[3, 6]]);
  await act(world, "--demote 3");
  const move = world.start(REMOVE_4);
  await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
  world.kafka.stopBroker(3);
  const restoring = world.rebalancer("--restore 3");
  await world.clock.sleep(MINUTE);
  expect(copiesOf(world, 4).length).toBe(1);
  world.kafka.startBroker(3);
  expect((await restoring.finished).code).toBe(0);
  await expectFinished(world, move);
});

test("cancelling the move afterwards keeps the demotion", async () => {
  const { world } = await midMove();
  await act(world, "--demote 4");
  await world.until(() => world.moving().length > 0);
  expect((await world.run("--broker-id 4 --cancel")).code).toBe(0);
  expect(ordersOn(world, 4).filter(({ replicas }) => replicas.at(-1) !== 4)).toEqual([]);
});

test("a later --restore gives the broker the leadership that the plan had for it", async () => {
  const [undisturbed, world] = [levelWorld(), levelWorld()];
  const rebalances = [undisturbed, world].map((one) => {
    one.kafka.startBroker(7, "zone-a");
    return one.rebalancer("--rebalance --goals replicas,leaders").finished;
  });
  await world.until(() => world.moving().length > 0);
  await act(world, "--demote 7");
  expect((await Promise.all(rebalances)).map(({ code }) => code)).toEqual([0, 0]);
  expect(ordersOn(world, 7).filter(({ replicas }) => replicas[0] === 7)).toEqual([]);
  await act(world, "--restore 7");
  expect(userLayout(world)).toEqual(userLayout(undisturbed));
});

test("a recovery that the suspended move would refuse does not cancel the restart first", async () => {
  const { world } = await midMove();
  await world.restarter(`${RESTART} --broker-ids 2`, { shutdown: async () => void world.stopNode(2) }).finished;
  expect(await act(world, "--recover 2")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is suspended for it"),
  });
  expect((await described(world)).running).toMatchObject({ kind: "rolling-restart" });
});

test("a saved plan is not thrown off by the reordering, and can still be resumed with its file", async () => {
  const path = scratchFile("plan.json");
  const planned = levelWorld({ sizeBytes: 200 * MIB });
  await planned.run(`${REMOVE_4} --dry-run --output ${path}`, { holdsClock: true });
  const args = `${REMOVE_4} --plan ${path}`;
  const { world, move } = await midMove({ args });
  expect((await act(world, "--demote 1")).code).toBe(0);
  move.kill();
  await expectFinished(world, world.start(args, { holdsClock: true }));
  await planned.run(args, { holdsClock: true });
  const members = (of: World) => Object.values(userLayout(of)).map((replicas) => replicas.toSorted());
  expect(members(world)).toEqual(members(planned));
});

test("a destination that was demoted with a time for its return is waited for past --dead-after", async () => {
  const { world, move } = await midMove({ args: `${REMOVE_4} --dead-after 20s` });
  await act(world, "--demote 1 --back-within 10m");
  await world.restart([1], 5 * MINUTE);
  await expectFinished(world, move);
  expect(move.output.stderr).not.toContain("Planned again");
});

test("the restart gate stays closed while the move may go on", async () => {
  const { world } = await midMove();
  await act(world, "--demote 2");
  expect((await act(world, "--demote 2 --dry-run --check")).code).toBe(2);
  await act(world, "--pause");
  await world.until(() => world.moving().length === 0);
  expect((await act(world, "--demote 2 --dry-run --check")).code).toBe(0);
});

test("the service lends its lease to a restart, and then goes on with the removal", async () => {
  const world = levelWorld({ sizeBytes: 200 * MIB });
  const service = startService(world);
  await service.said("LEADING");
  await world.run(`${REMOVE_4} --no-wait`);
  await world.until(() => world.moving().length > 0);
  const { code, stderr } = await world.restarter(`${RESTART} --broker-ids 2`).finished;
  expect([code, world.shutdowns, ordersOn(world, 4).length > 0], stderr).toEqual([0, [[2]], true]);
  expect((await act(world, "--demote 3")).code).toBe(0);
  await service.said("removal of broker 4 has ended: drained");
});

test("what is written meanwhile has version 2, so that release 0.1.0 takes none of it for the move's", async () => {
  const { world } = await midMove();
  await act(world, "--demote 2");
  const all = records(world).map((value) => JSON.parse(value));
  const from = all.findIndex(({ entry }) => entry.change?.type === "suspend");
  const to = all.findIndex(({ entry }) => entry.change?.phase === "rebalanced");
  const written = all.filter(({ entry }, at) => entry.request?.suspends ?? (entry.change && at >= from && at <= to));
  expect([written.length > 5, written.filter(({ version }) => version !== 2)]).toEqual([true, []]);
});
