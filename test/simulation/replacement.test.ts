import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";

const REMOVE = "--broker-ids 1,2 --delete";
const SWAP = `${REMOVE} --replace-with 7,8`;
const BEFORE = [
  [1, 2, 3],
  [2, 3, 4],
  [3, 1, 5],
  [4, 5, 6],
];
const AFTER = { "orders-0": [7, 8, 3], "orders-1": [8, 3, 4], "orders-2": [3, 7, 5], "orders-3": [4, 5, 6] };

/** Brokers 10 and 11 are empty too, and in the racks of 1 and 2, so a plain removal would use them. */
const worldOf = (options = {}) => new World({ brokers: 11, ...options }).topic("orders", BEFORE);

async function interrupted(world: World, args: string) {
  const command = world.start(args);
  await world.until(() => world.moving().length > 0);
  command.interrupt();
  expect((await command.finished).code).toBe(130);
}

describe.each([4, 3] as const)("on Kafka %i", (major) => {
  test("each replacement takes its broker's places, and so its leadership", async () => {
    const world = worldOf({ major });
    const configs = world.configs();
    const { code, stdout } = await world.run(`${SWAP} --shutdown-command stop`);
    expect([code, stdout]).toEqual([0, expect.stringContaining("Replace broker 1 with 7 and 2 with 8")]);
    expect(world.layout()).toMatchObject(AFTER);
    expect(world.partitions().filter(({ leader, replicas }) => leader !== replicas[0])).toEqual([]);
    expect(world.configs()).toEqual(configs);
  });

  test("a dead broker is replaced, and our own topic follows the pairing", async () => {
    const world = worldOf({ major });
    await world.run("--broker-id 9 --delete --no-shutdown");
    const state = world.layout()["_ballast_state-0"];
    const old = state[1];
    world.kafka.startBroker(20, world.kafka.brokers.get(old).rack);
    world.kafka.stopBroker(old);
    const result = await world.run(`--broker-id ${old} --delete --replace-with 20`);
    expect(result.code, result.stderr).toBe(0);
    expect(world.layout()["_ballast_state-0"]).toEqual([state[0], 20, state[2]]);
  });
});

test("the lists are paired in the order given, and a whole zone can move", async () => {
  const world = new World({ brokers: 6 }).topic("orders", BEFORE);
  for (const id of [7, 8]) world.kafka.startBroker(id, "zone-d");
  const { code, stdout, stderr } = await world.run("--broker-ids 4,1 --delete --replace-with 7,8 --format json");
  expect([code, JSON.parse(stdout).warnings], stderr).toEqual([0, []]);
  expect(JSON.parse(stdout).brokers[0]).toMatchObject({ id: 1, replaced_by: 8 });
  expect(world.layout()).toMatchObject({ "orders-0": [8, 2, 3], "orders-1": [2, 3, 7], "orders-3": [7, 5, 6] });
});

test.each([
  ["7", "names 1 broker for the 2 to be removed", () => {}],
  ["7,7", "Broker 7 is named twice", () => {}],
  ["7,1", "Broker 1 is named both to be removed and in --replace-with", () => {}],
  ["7,80", "Broker 80 cannot replace broker 2: broker 80 is not in the cluster", () => {}],
  ["7,8", "Broker 8 cannot replace broker 2: broker 8 is down", (world) => world.kafka.stopBroker(8)],
  ["7,8", "broker 8 is excluded", (world) => world.run("--broker-id 8 --delete --no-shutdown")],
  ["7,8", "broker 8 is cordoned", (world) => world.setConfig("broker", 8, "cordoned.log.dirs", "*")],
  ["7,8 --disk-size 8=200MiB", "it is too small. 200 MiB must move, and it has room for 170 MiB", () => {}],
  ["7,8 --override confluent.balancer.disk.max.replicas=1", "2 replicas must move", () => {}],
  ["7,4", "Broker 4 cannot replace broker 2: it already holds 1 partition of that broker", () => {}],
  ["8,7", "2 partitions would end up on fewer racks", () => {}],
  ["11,8", "(broker 1 is in zone-a, and broker 11 in zone-b)", (world) => world.kafka.stopBroker(1)],
  ["7,8 --rebalance", "cannot be used with", () => {}],
])("--replace-with %s is refused: %s", async (heirs, cause, prepare) => {
  const world = worldOf();
  await prepare(world);
  const before = [world.layout(), world.configs()];
  expect(await world.run(`${REMOVE} --replace-with ${heirs}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(cause),
  });
  expect([world.layout(), world.configs()]).toEqual(before);
});

test("--allow-fewer-racks accepts a crowded rack, with a warning", async () => {
  const world = worldOf();
  const { code, stderr } = await world.run(`${REMOVE} --replace-with 8,7 --allow-fewer-racks`);
  expect([code, stderr]).toEqual([0, expect.stringContaining("will be on fewer racks")]);
  expect(world.layout()["orders-1"]).toEqual([7, 3, 4]);
});

test("a resume keeps the pairing without the flag, in later rounds too, and is refused with another", async () => {
  const world = worldOf({ major: 3 });
  await interrupted(world, SWAP);
  world.topic("late", [[1], [2], [1], [2]], MIB);
  expect(await world.run(`${REMOVE} --replace-with 10,11`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("broker 1 is replaced with broker 7"),
  });
  expect((await world.run("--broker-ids 2,1 --delete --replace-with 8,7 --wait-timeout 1s")).code).toBe(3);
  expect((await world.run(REMOVE)).code).toBe(0);
  expect(world.layout()).toMatchObject({ ...AFTER, "late-0": [7], "late-1": [8], "late-2": [7], "late-3": [8] });
});

test("a removal begun without replacements is not resumed with some", async () => {
  const world = worldOf();
  await interrupted(world, REMOVE);
  expect(await world.run(SWAP)).toMatchObject({ code: 1, stderr: expect.stringContaining("without replacements") });
});

test("a replacement that dies fails the removal, whose next run, dry run and snapshot keep the pairing", async () => {
  const world = worldOf();
  const command = world.start(`${SWAP} --dead-after 10s`);
  await world.until(() => world.moving().length > 0);
  world.kafka.stopBroker(8);
  expect(await command.finished).toMatchObject({ code: 1, stderr: expect.stringContaining("broker 8 is down") });
  expect(world.heldBy(11).filter(({ topic }) => topic === "orders")).toEqual([]);

  world.kafka.startBroker(8, "zone-b");
  const snapshot = scratchFile("cluster.json");
  await world.rebalancer(`--export-snapshot ${snapshot}`).finished;
  for (const how of ["--dry-run", `--snapshot ${snapshot}`])
    expect((await world.run(`${REMOVE} ${how}`)).stdout).toContain("Replace broker 1 with 7 and 2 with 8");
  expect((await world.run(REMOVE)).code).toBe(0);
  expect(world.layout()).toMatchObject(AFTER);
});

test("--cancel forgets the pairing", async () => {
  const world = worldOf();
  await interrupted(world, SWAP);
  await world.run("--cancel");
  expect((await world.run(`${REMOVE} --dry-run`)).stdout).toContain("Remove brokers 1 and 2");
});

test("a saved plan runs only with the pairing that it was made for", async () => {
  const [world, plan] = [worldOf(), scratchFile("plan.json")];
  await world.run(`${SWAP} --dry-run --output ${plan}`);
  expect(JSON.parse(readFileSync(plan, "utf8")).partitions).toHaveLength(3);
  expect(await world.run(`${REMOVE} --replace-with 10,11 --plan ${plan}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("orders-0: --replace-with would put it on [10,11,3]"),
  });
  expect((await world.run(`${SWAP} --plan ${plan}`)).code).toBe(0);
  expect(world.layout()).toMatchObject(AFTER);
});

test("many pairs are counted in the title, and all listed below it, within the terminal's width", async () => {
  const snapshot = scratchFile("cluster.json", {
    cluster_id: "a-cluster-with-a-long-name-".repeat(2),
    brokers: range(60, 1).map((id) => ({ id })),
    partitions: [{ topic: "orders", partition: 0, replicas: [1] }],
  });
  const args = `--snapshot ${snapshot} --broker-ids ${range(30, 1)} --delete --replace-with ${range(30, 31)}`;
  const { stdout } = await new World().run(args, { columns: 80 });
  expect(stdout).toMatch(/^Replace 30 brokers on cluster\n.*Replace: +1 with 31, 2 with 32,.*30\s+with\s+60\n/s);
  expect(stdout.split("\n").filter(({ length }) => length > 80)).toEqual([]);
});
