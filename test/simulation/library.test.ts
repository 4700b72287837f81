import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { formatPlan, plan, readPlan, readSnapshot, validate } from "../../src/index.ts";
import { executeOn, readClusterOn } from "../../src/library/online.ts";
import { scratchFile } from "../support/scratch.ts";
import { World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";

const CONNECTION = { bootstrapServer: "simulated:9092" };
const codesOf = (findings) => findings.map(({ code }) => code);

async function libraryOn(world: World, options: object = { removeBrokers: [4] }) {
  const machine = { clock: world.clock, connect: async () => new SimulatedCluster(world.kafka) };
  await world.clock.sleep(world.kafka.lagMs);
  const read = (options = {}) => readClusterOn(machine, CONNECTION, options);
  const planned = await plan(await read(), options);
  return { read, planned, execute: (options = {}, given = planned) => executeOn(machine, CONNECTION, given, options) };
}

test.each([
  [{ removeBrokers: [4] }, "--broker-id 4 --delete"],
  [
    { removeBrokers: [4], rebalance: true, goals: ["disk"], tolerancePercent: 1, excludeTopics: ["cl.*"] },
    "--broker-id 4 --delete --rebalance --goals disk --tolerance 1 --exclude-topics cl.*",
  ],
])("%j plans as the command does", async (options, flags) => {
  const world = new World().usualTopics();
  const { planned } = await libraryOn(world, options);
  expect(formatPlan(planned)).toBe((await world.run(`${flags} --dry-run --output -`)).stdout);
});

test("a plan that has been through JSON removes a broker, with progress on the way", async () => {
  const world = new World().usualTopics();
  const { planned, execute } = await libraryOn(world);
  const events = [];
  const stopBrokers = async (brokers) => brokers.map(({ id }) => world.kafka.stopBroker(id));
  const outcome = await execute(
    { onEvent: (event) => events.push(event), stopBrokers },
    JSON.parse(JSON.stringify(planned)),
  );
  expect(outcome).toMatchObject({ kind: "removed" });
  expect([world.heldBy(4), world.kafka.brokers.get(4).registered]).toEqual([[], false]);
  const copied = events.filter(({ type }) => type === "progress").map(({ progress }) => progress.bytesCopied);
  expect(new Set(copied).size).toBeGreaterThan(2);
  expect(copied.at(-1)).toBe(planned.bytesToCopy);
});

test("an abort leaves moves throttled, and the same call resumes, as does the command", async () => {
  const world = new World().usualTopics();
  const { execute } = await libraryOn(world);
  expect(await execute({ signal: AbortSignal.abort() })).toEqual({ kind: "unfinished" });
  expect([world.kafka.logs.size, world.configs()]).toEqual([0, {}]);

  const stop = new AbortController();
  const running = execute({ signal: stop.signal });
  await world.until(() => world.moving().length > 0);
  stop.abort();
  expect(await running).toMatchObject({ kind: "unfinished" });
  expect(world.moving()).not.toEqual([]);
  expect(getEventListeners(stop.signal, "abort")).toEqual([]);

  expect(await execute()).toMatchObject({ kind: "awaiting-shutdown", stillUp: [4] });
  expect(world.kafka.unthrottledBytes.of("orders")).toBe(0);
  expect((await world.run("--broker-id 4 --delete --shutdown-command stop")).stdout).toContain("Broker 4 is removed");
});

test("a listener that throws stops the work in good order, and its error comes back", async () => {
  const world = new World().usualTopics();
  const { execute } = await libraryOn(world);
  const error = new Error("a bug of the caller's");
  const onEvent = () => {
    if (world.moving().length > 0) throw error;
  };
  await expect(execute({ onEvent })).rejects.toBe(error);
  expect((await world.run("--describe --format json")).stdout).toContain('"driver": null');
  expect(await execute()).toMatchObject({ kind: "awaiting-shutdown" });
});

test("a failure to stop the brokers is the removal's failure", async () => {
  const { execute } = await libraryOn(new World().usualTopics());
  await expect(execute({ stopBrokers: () => Promise.reject(new Error("no such pod")) })).rejects.toThrow("no such pod");
});

test("an aborted reading rejects with the signal's reason", async () => {
  const world = new World().usualTopics();
  const { read } = await libraryOn(world);
  const [stop, startedAtMs] = [new AbortController(), world.clock.monotonicMs()];
  void world.clock.sleep(5000).then(() => stop.abort("enough"));
  await expect(read({ sampleMs: 600_000, signal: stop.signal })).rejects.toBe("enough");
  expect(world.clock.monotonicMs() - startedAtMs).toBeLessThan(15_000);
});

test("validate finds what execute refuses", async () => {
  const world = new World().usualTopics();
  const { read, planned, execute } = await libraryOn(world);
  const snapshot = await read();
  const [first, ...others] = planned.moves;
  const withFirst = (change) => ({ ...planned, moves: [{ ...first, ...change }, ...others] });
  expect(await validate(snapshot, planned)).toEqual([]);
  expect(await validate(snapshot, await readPlan(scratchFile("p.json", formatPlan(planned)), planned.options))).toEqual(
    [],
  );
  expect(codesOf(await validate(snapshot, { ...planned, moves: others }))).toEqual(["NOT_IN_PLAN"]);
  for (const [broken, code] of [
    [{ ...planned, clusterId: "other" }, "WRONG_CLUSTER"],
    [withFirst({ from: [1, 5] }), "STALE_PLAN"],
    [withFirst({ replicas: [1] }), "PLAN_BREAKS_RULES"],
    [withFirst({ replicas: [1, 1] }), "BAD_FILE"],
  ]) {
    expect(codesOf(await validate(snapshot, broken))).toEqual([code]);
    await expect(execute({}, broken)).rejects.toMatchObject({ findings: [{ code }] });
  }
  expect([world.kafka.logs.size, world.configs()]).toEqual([0, {}]);
});

test.each([
  [{}, "name a broker in removeBrokers, or set rebalance"],
  [{ rebalance: true, excludedTopics: ["orders"] }, 'Unrecognized key: "excludedTopics"'],
  [{ removeBrokers: ["4"] }, "options.removeBrokers[0]"],
  [{ removeBrokers: [44] }, "no broker 44"],
  [{ removeBrokers: [4], throttleBytesPerSec: 0 }, "options.throttleBytesPerSec"],
  [{ removeBrokers: [4], diskBytes: { 1: 1e9 } }, "room"],
  [{ removeBrokers: [4], racks: { 1: "zone-c" } }, "it is in rack zone-a"],
  [{ removeBrokers: [4], settings: { "disk.max.load": 2 } }, "a fraction above 0"],
  [{ rebalance: true, topics: ["*"] }, "neither a topic name nor a regular expression"],
])("%j is refused", async (options, cause) => {
  await expect(plan(await readSnapshot("docs/examples/cluster.yaml"), options)).rejects.toThrow(cause);
});
