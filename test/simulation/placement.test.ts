import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { advisor } from "../../src/cli/advisor/command.ts";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { plan, readSnapshot, validate } from "../../src/library/offline.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { ON, replicasOn, startService } from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";

const POLICY = `version: 1
pools:
  archive: [7, 8, 9]
topics:
  - match: logs-.*
    pool: archive
  - match: orders
    leader_racks: [zone-b, zone-a]
`;

function fileOf(text: string, name = "policy.yaml") {
  const path = scratchFile(name);
  writeFileSync(path, text);
  return path;
}

/** Nine brokers in three racks, with both topics on all of them. */
function mixed() {
  const layout = range(9).map((p) => range(3, p).map((id) => 1 + (id % 9)));
  return new World({ brokers: 9, lagMs: 100 }).topic("orders", layout, 10 * MIB).topic("logs-web", layout, 10 * MIB);
}

const run = (world: World, args: string) => world.rebalancer(args, { holdsClock: true }).finished;
const remove = (world: World, args: string) => world.run(args, { holdsClock: true });
const holders = (world: World, topic: string) =>
  [...new Set(world.partitions().flatMap((p) => (p.topic === topic ? p.replicas : [])))].sort((a, b) => a - b);
const codesOf = ({ stdout }) => {
  const { warnings = [], errors = [], findings = [] } = JSON.parse(stdout);
  return [...errors, ...warnings, ...findings].map(({ code, id }) => code ?? id);
};

async function pooled() {
  const world = mixed();
  expect(await run(world, `--set-placement ${fileOf(POLICY)}`)).toMatchObject({ code: 0 });
  expect(await run(world, "--rebalance")).toMatchObject({ code: 0 });
  return world;
}

test("a policy that leaves a topic without a pool is stored with a warning", async () => {
  const codesWith = async (policy: string) =>
    codesOf(await run(mixed(), `--set-placement ${fileOf(policy)} --format json`));
  expect(await codesWith(POLICY.replace("[7,", "[3, 4, 5, 6, 7,"))).toContain("TOPICS_WITHOUT_POOL");
  expect(await codesWith(POLICY)).not.toContain("TOPICS_WITHOUT_POOL");
});

test("a stored policy is shown, its violations are reported and repaired, and an empty one lifts it", async () => {
  const [world, file] = [mixed(), fileOf(POLICY)];
  expect((await run(world, `--set-placement ${file} --dry-run --check`)).code).toBe(2);
  expect(world.kafka.logs.size).toBe(0);
  await run(world, `--set-placement ${file}`);
  expect((await run(world, `--set-placement ${file} --dry-run --check`)).code).toBe(0);
  expect(JSON.parse(world.kafka.logs.get("_ballast_state").values.at(-1)).version).toBe(2);
  expect((await run(world, "--describe")).stdout).toContain(
    "Pool archive: brokers 7, 8, 9\nTopics that match logs-.*: in pool archive\nTopics that match orders: in pool default, led from zone-b, else zone-a",
  );

  const report = await run(world, "--report --check --format json");
  expect([report.code, ...codesOf(report)]).toEqual([2, "OUTSIDE_POOL", "OUTSIDE_LEADER_RACKS"]);
  expect((await run(world, "--rebalance")).stdout).toMatch(/Pool: +archive: 180 MiB \(the least possible\)/);
  expect([holders(world, "orders"), holders(world, "logs-web")]).toEqual([range(6, 1), [7, 8, 9]]);
  const leaders = world.partitions().flatMap(({ topic, leader }) => (topic === "orders" ? leader : []));
  expect(new Set(leaders)).toEqual(new Set([2, 5]));
  expect(await run(world, "--report --check")).toMatchObject({ code: 0, stderr: "" });

  expect((await run(world, "--rollback")).code).toBe(0);
  expect(holders(world, "logs-web")).toEqual(range(9, 1));
  await run(world, `--set-placement ${fileOf("version: 1")}`);
  expect((await run(world, "--report --check")).code).toBe(0);
});

test.each([
  [
    "pools: {a: [1, 2]}\ntopics: [{match: logs-.*, pool: a}]",
    "logs-web has 3 replicas of each partition; the rule for logs-.* puts it in pool a",
  ],
  ["pools: {a: [1, 2, 33]}", "pool a names broker 33"],
  ["pools: {a: [1, 4, 7]}\ntopics: [{match: orders, pool: a, leader_racks: [zone-b]}]", "pool a is only in zone-a"],
  ["pools: {a: [1, 2, 3]}\ntopics: [{match: .*, pool: a}]", "pool a has room for 255 MiB"],
  ["pools:\n  a: [1]\n  b: [1]", "line 3: broker 1 is listed twice"],
  ["pools: {default: [1]}", "leave out the pool default"],
  ["topics: [{match: orders, pool: constructor}]", "names the pool constructor"],
  ["topics: [{match: '*', pool: default}]", "the wildcard is .*"],
  ["topics: [{match: 'a)|(b', pool: default}]", "neither a topic name nor"],
  ["topics: [{match: orders, leader_rack: [zone-a]}]", "no keys but match, pool, leader_racks"],
  ["pool: {a: [1]}", "pool is not a key of a placement policy"],
  ["# nothing", "it is empty"],
])("%j is refused, and nothing is stored", async (text, words) => {
  const world = mixed();
  const { code, stderr } = await run(world, `--set-placement ${fileOf(text)} --disk-size 100MiB`);
  expect([code, stderr.replace(/\s+/g, " "), world.kafka.logs.size]).toEqual([1, expect.stringContaining(words), 0]);
});

describe("removals", () => {
  test("one that would make a pool too small is refused, and a replacement joins the pool", async () => {
    const world = await pooled();
    expect(codesOf(await remove(world, "--broker-id 7 --delete --format json"))).toEqual(["POOL_TOO_SMALL"]);
    world.kafka.startBroker(10, "zone-a");
    expect((await remove(world, "--broker-id 7 --delete --replace-with 10 --shutdown-command stop")).code).toBe(0);
    expect(JSON.parse((await run(world, "--describe --format json")).stdout).placement.pools.archive).toContain(10);
    expect(holders(world, "logs-web")).toEqual([8, 9, 10]);
    expect((await run(world, "--report --check")).code).toBe(0);
  });

  test("one that is resumed without --placement keeps that policy for what a re-scan finds", async () => {
    const world = new World({ brokers: 9, lagMs: 100 }).topic("logs-a", [[4, 8, 9]], 500 * MIB);
    const file = fileOf("pools: {archive: [4, 7, 8, 9]}\ntopics: [{match: logs-.*, pool: archive}]");
    const first = world.start(`--broker-id 4 --delete --no-shutdown --placement ${file}`, { holdsClock: true });
    await world.until(() => world.moving().length > 0);
    first.interrupt();
    await first.finished;
    world.topic("logs-b", [[4, 8, 9]], MIB);
    expect((await remove(world, "--broker-id 4 --delete --no-shutdown")).code).toBe(0);
    expect(holders(world, "logs-b")).toEqual([7, 8, 9]);
  });
});

test("the service fills a broker from its own pool, and heals a pool that has become too small", async () => {
  const world = await pooled();
  world.kafka.startBroker(10, "zone-a");
  const service = startService(world, `${ON} --override heal.broker.failure.threshold.ms=60000`);
  await service.said("filling of broker 10 has ended: finished");
  expect([holders(world, "logs-web"), replicasOn(world, 10)]).toEqual([[7, 8, 9], 3]);
  world.kafka.stopBroker(9);
  await service.said("healing of broker 9 has ended: finished");
  expect(replicasOn(world, 9)).toBe(0);
});

test("an export carries the policy to the advisor, --generate, saved plans and the library", async () => {
  const [world, path] = [mixed(), scratchFile("cluster.json")];
  await run(world, `--export-snapshot ${path} --placement ${fileOf(POLICY)}`);
  const offline = (command, args: string) => world.run(`--snapshot ${path} ${args} --format json`, { command });
  expect(codesOf(await offline(advisor, "--cluster"))).toEqual(
    expect.arrayContaining(["OUTSIDE_POOL", "OUTSIDE_LEADER_RACKS"]),
  );

  const generate = (args: string) => offline(reassignPartitions, `--generate --topics logs-web ${args}`);
  const { proposed } = JSON.parse((await generate(`--broker-list ${range(9, 1)}`)).stdout);
  expect(new Set(proposed.partitions.flatMap(({ replicas }) => replicas))).toEqual(new Set([7, 8, 9]));
  expect(codesOf(await generate("--broker-list 1,2,3,7"))).toEqual(["POOL_TOO_SMALL"]);
  expect(codesOf(await generate("--replication-factor 4"))).toEqual(["POOL_TOO_SMALL"]);

  const snapshot = await readSnapshot(path);
  const away = { topic: "logs-web", partition: 6, from: [7, 8, 9], replicas: [1, 8, 9] };
  expect(await validate(snapshot, { moves: [away], options: { rebalance: true } })).toMatchObject([
    { details: ["logs-web-6: broker 1 is not in its pool, archive"] },
  ]);
  expect((await plan(snapshot, { rebalance: true, placement: { pools: {}, topics: [] } })).moves).toEqual([]);
  await expect(plan(snapshot, { rebalance: true, placement: { pools: { a: [1, 1] }, topics: [] } })).rejects.toThrow(
    "broker 1 is listed twice",
  );
  await run(world, `--snapshot ${path} --export-snapshot ${path}.again`);
  expect(JSON.parse(readFileSync(`${path}.again`, "utf8")).placement).toEqual(
    JSON.parse(readFileSync(path, "utf8")).placement,
  );
});
