import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { writeLiveSettings } from "../../src/operations/store/live-settings.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const THROTTLE = "confluent.balancer.throttle.bytes.per.second";

/** Brokers 4 to 6 have just joined. */
function grown() {
  const layout = range(6).map((p) => range(3).map((at) => ((p + at) % 3) + 1));
  return new World({ brokers: 6 }).topic("orders", layout).topic("audit", layout);
}

async function set(world: World, values: Record<string, string | null>, intercept?) {
  const reporter = { note() {}, warn() {}, progress() {} };
  const env = {
    cluster: new SimulatedCluster(world.kafka, intercept),
    clock: world.clock,
    reporter,
    signal: new AbortController().signal,
    self: { id: "configs", host: "host", pid: 1, service: false },
  };
  await writeLiveSettings(env, new Map(Object.entries(values)));
}

const planOf = async (world: World, args = "") =>
  JSON.parse((await world.rebalancer(`--rebalance-dry-run --format json${args}`).finished).stdout);

test("the throttle is the flag's, else an override, else the live one, else the file's, else the default", async () => {
  const world = grown();
  const file = ` --config ${scratchFile("server.properties", `${THROTTLE}=${20 * MIB}\n`)}`;
  const rate = async (args = "") => (await planOf(world, args)).throttle_bytes_per_sec / MIB;
  expect([await rate(), await rate(file)]).toEqual([10, 20]);
  await set(world, { [THROTTLE]: "30MiB" });
  const override = `${file} --override ${THROTTLE}=40MiB`;
  expect([await rate(file), await rate(override), await rate(`${override} --throttle 50MiB`)]).toEqual([30, 40, 50]);
  expect((await planOf(world, file)).warnings).toContainEqual(
    expect.objectContaining({ code: "LIVE_SETTINGS_WIN", details: [`${THROTTLE}=31457280, not 20971520`] }),
  );
  await set(world, { [THROTTLE]: null });
  expect(await rate(file)).toBe(20);
});

test("a rebalance, --generate and a plan from an exported snapshot all leave a live exclusion in place", async () => {
  const world = grown();
  await set(world, { "exclude.topic.prefixes": "[aud]", [THROTTLE]: "30MiB" });
  const topicsOf = ({ partitions }) => [...new Set(partitions.map(({ topic }) => topic))];
  const path = scratchFile("cluster.json");
  await world.rebalancer(`--export-snapshot ${path}`).finished;
  expect(JSON.parse(readFileSync(path, "utf8")).live_settings).toEqual({
    "confluent.balancer.exclude.topic.prefixes": "aud",
    [THROTTLE]: "31457280",
  });
  const generated = await world.run("--generate --topics orders,audit --broker-list 1,2,3,4,5,6 --format json", {
    command: reassignPartitions,
  });
  for (const plan of [await planOf(world, ` --snapshot ${path}`), JSON.parse(generated.stdout)])
    expect([topicsOf(plan), plan.throttle_bytes_per_sec]).toEqual([["orders"], 30 * MIB]);

  expect((await world.rebalancer("--rebalance").finished).code).toBe(0);
  expect(topicsOf({ partitions: world.heldBy(4) })).not.toContain("audit");
  expect(topicsOf({ partitions: world.heldBy(4) })).toContain("orders");
});

test("a live limit refuses a removal, and a bad one in a snapshot is named", async () => {
  const world = grown();
  await set(world, { "max.replicas": "5" });
  expect((await world.run("--broker-id 1 --delete")).stderr).toMatch(/more than 5\s+replicas/);
  const path = scratchFile("cluster.json", {
    brokers: [{ id: 1 }],
    partitions: [],
    live_settings: { "disk.max.load": 85 },
  });
  expect((await world.rebalancer(`--report --snapshot ${path}`).finished).stderr).toContain("disk.max.load=85");
});

test("the first change creates the state topic on three racks, and a refused one creates nothing", async () => {
  const world = grown();
  const stateTopic = () => world.layout()["_ballast_state-0"]?.toSorted();
  await expect(set(world, { enable: "true", "disk.max.lod": "0.8" })).rejects.toThrow("no setting disk.max.lod");
  await expect(set(world, { "topic.replication.factor": "2" })).rejects.toThrow("cannot change live");
  await set(world, { enable: null });
  expect(stateTopic()).toBeUndefined();
  await set(world, { enable: "true" });
  expect(stateTopic()).toEqual([4, 5, 6]);
});

test("a denied state topic does not name --state-file, which kafka-configs lacks", async () => {
  const denied = refusal("TOPIC_AUTHORIZATION_FAILED", "not allowed");
  const intercept = async (call, perform) => (call === "createTopic" ? Promise.reject(denied) : perform());
  const error = await set(grown(), { [THROTTLE]: "1000000" }, intercept).catch((thrown) => thrown);
  expect(error.findings).toEqual(denied.findings);
});
