import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { plan, readSnapshot } from "../../src/index.ts";
import { ClusterError } from "../../src/model/errors.ts";
import { PlanningContext } from "../../src/plan/context.ts";
import { balanceOf } from "../../src/plan/summary.ts";
import { advise, resultOf } from "../support/advisor.ts";
import { busyView, serve } from "../support/fake-balancer.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { levelWorld, MINUTE, startService, stateOf, UNEVEN } from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { removing } from "../support/snapshots.ts";

const act = (world: World, args: string, options = {}) => world.rebalancer(args, options).finished;
async function json(world: World, args: string, options = {}) {
  const { code, stdout } = await act(world, `${args} --format json`, options);
  return { code, ...JSON.parse(stdout) };
}
const codesOf = ({ warnings }) => warnings.map(({ code }) => code);
const displaced = (world: World) =>
  world.partitions().filter(({ topic, leader, replicas }) => topic === "orders" && leader !== replicas[0]);

function file(partitions: object[], brokers: Record<number, object> = {}, rest = {}) {
  return scratchFile("cluster.json", {
    brokers: range(4, 1).map((id) => ({ id, ...brokers[id] })),
    partitions: partitions.map((fields, partition) => ({ topic: "orders", partition, min_isr: 2, ...fields })),
    ...rest,
  });
}

describe("the restart gate", () => {
  const GATE = "--demote 1 --dry-run --check";
  const SOUND = { replicas: [2, 3, 1] };
  const dead = { state: "dead" };
  const quorum = (running: number[]) => ({ controller_quorum: { voters: [1, 2, 3], running } });

  test.each([
    ["all in sync", [SOUND], {}, {}, []],
    ["it lags, and the others suffice", [{ ...SOUND, isr: [2, 3] }], {}, {}, []],
    ["trouble elsewhere", [SOUND, { replicas: [4] }, { replicas: [2, 4] }], { 4: dead }, {}, []],
    ["it is down already", [{ replicas: [2, 1] }], { 1: dead }, {}, []],
    ["it only leaves a list", [{ replicas: [2, 3, 4], adding: [4], removing: [1] }], {}, {}, []],
    ["a vote to spare", [SOUND], {}, quorum([1, 2, 3]), []],
    ["another lags", [{ ...SOUND, isr: [2, 1] }], {}, {}, ["NO_SPARE_REPLICA"]],
    ["another is down", [SOUND], { 3: dead }, {}, ["NO_SPARE_REPLICA"]],
    ["writes wait for it", [{ ...SOUND, isr: [2] }], {}, {}, ["NO_SPARE_REPLICA"]],
    ["Kafka's own topic", [{ topic: "__transaction_state", replicas: [2, 1] }], {}, {}, ["NO_SPARE_REPLICA"]],
    ["our own topic", [{ ...SOUND, topic: "_ballast_state" }], { 3: dead }, {}, ["NO_SPARE_REPLICA"]],
    ["the only replica", [{ replicas: [1] }], {}, {}, ["STILL_LEADS", "SOLE_REPLICA"]],
    ["the last in sync", [{ ...SOUND, isr: [1] }], {}, {}, ["STILL_LEADS", "NO_REPLICA_IN_SYNC"]],
    ["a copy to it", [{ ...SOUND, adding: [1], removing: [4] }], {}, {}, ["MOVES_UNDER_WAY"]],
    ["its last copy", [{ ...SOUND, leader: null, isr: [1] }], { 1: dead }, {}, ["OFFLINE_PARTITIONS"]],
    ["no min ISR", [{ ...SOUND, min_isr: null }], {}, {}, ["MIN_ISR_UNCHECKED"]],
    ["a partial file", [SOUND], {}, { partial: true }, ["UNLISTED_REPLICAS"]],
    ["no vote to spare", [SOUND], {}, quorum([1, 2]), ["QUORUM_NEEDS_VOTES"]],
    ["an unknown quorum", [SOUND], {}, { controller_quorum: "unknown" }, ["QUORUM_UNKNOWN"]],
  ])("%s", async (_, partitions, brokers, rest, risks) => {
    const path = file(partitions, { ...brokers, 1: { demoted: true, ...brokers[1] } }, rest);
    expect(await json(new World(), `--snapshot ${path} ${GATE}`)).toMatchObject({
      code: risks.length > 0 ? 2 : 0,
      safe_to_stop: risks.length === 0,
      stop_risks: risks,
    });
  });

  async function demoted() {
    const world = levelWorld({ sizeBytes: MIB });
    await act(world, "--demote 1");
    expect(await act(world, GATE)).toMatchObject({ code: 0, stdout: expect.stringContaining("is safe to stop") });
    return world;
  }

  test("counts the controllers that run, live and in an export", async () => {
    const world = await demoted();
    world.kafka.startBroker(7, "zone-a");
    world.kafka.voters = [1, 2, 7];
    expect((await act(world, GATE)).code).toBe(0);
    world.kafka.stopBroker(7);
    const snapshot = scratchFile("cluster.json");
    await act(world, `--export-snapshot ${snapshot}`);
    for (const args of [GATE, `--snapshot ${snapshot} ${GATE}`])
      expect(await json(world, args)).toMatchObject({ code: 2, stop_risks: ["QUORUM_NEEDS_VOTES"] });
    expect(codesOf(await json(world, "--demote 1"))).toContain("QUORUM_NEEDS_VOTES");
  });

  test("is closed by a hidden topic only where the broker holds it, and by any in an export", async () => {
    const world = (await demoted()).topic("far", [[2, 3, 4]]).topic("near", [[2, 3, 1]]);
    world.kafka.hiddenTopics.add("far");
    expect((await act(world, GATE)).code).toBe(0);
    world.kafka.hiddenTopics.add("near");
    expect(await json(world, GATE)).toMatchObject({ code: 2, stop_risks: ["HIDDEN_REPLICAS"] });
    const snapshot = scratchFile("cluster.json");
    await act(world, `--export-snapshot ${snapshot}`);
    expect(await json(world, `--snapshot ${snapshot} ${GATE}`)).toMatchObject({ stop_risks: ["UNLISTED_REPLICAS"] });
  });

  test("is closed where the cluster does not show its quorum", async () => {
    const refusal = new ClusterError({ code: "UNSUPPORTED_VERSION", message: "Refused." }, { retriable: false });
    const intercept = async (call: string, perform) =>
      call === "describeQuorum" ? Promise.reject(refusal) : perform();
    expect(await json(await demoted(), GATE, { intercept })).toMatchObject({ code: 2, stop_risks: ["QUORUM_UNKNOWN"] });
  });
});

describe("displaced leaders", () => {
  /** Level by every goal, with broker 1 leading nothing. */
  const RESTARTED = range(4).map((p) => ({ replicas: [0, 1, 2].map((step) => ((p + step) % 4) + 1), leader: p + 1 }));
  RESTARTED[0].leader = 2;
  const withFirst = (fields: object) => [{ ...RESTARTED[0], ...fields }, ...RESTARTED.slice(1)];

  async function restarted() {
    const world = levelWorld({ sizeBytes: MIB });
    world.kafka.stopBroker(1);
    world.kafka.startBroker(1);
    await world.until(() => world.partitions().every(({ isr }) => isr.length === 3));
    expect(displaced(world)).toHaveLength(4);
    return world;
  }

  test.each([
    ["", {}, {}, 1],
    ["--goals leaders --max-moves 0 --max-bytes 1", {}, {}, 1],
    ["--topics orders", {}, {}, 1],
    ["--goals leaders", {}, { 3: { cordoned: true } }, 1],
    ["--goals leaders", {}, { 3: { state: "dead" } }, 1],
    ["--goals replicas", {}, {}, 0],
    ["--exclude-topics orders", {}, {}, 0],
    ["", { isr: [2, 3] }, {}, 0],
    ["--goals leaders", {}, { 1: { demoted: true } }, 0],
    ["--goals leaders", { adding: [3], removing: [4] }, {}, 0],
  ])("with %j, %j and %j, a rebalance elects %i", async (flags, first, brokers, count) => {
    const source = `--snapshot ${file(withFirst(first), brokers)} ${flags}`.trim();
    expect(await json(new World(), `${source} --rebalance-dry-run`)).toMatchObject({ elections: count });
    const report = await json(new World(), `${source} --report --check`);
    expect(report.displaced_leaders).toBe(count);
    if (Object.keys(brokers).length === 0) expect(report.code).toBe(2 * count);
  });

  test("every format, the advisor and the library show actual beside preferred leaders", async () => {
    const path = file(RESTARTED);
    const shown = async (flags: string) => (await act(new World(), `--snapshot ${path} ${flags}`)).stdout;
    expect(await shown("--report")).toMatch(/actual +preferred +share.*\n1 +\S+ +0 +1 +1 /);
    expect(await shown("--report --format markdown")).toMatch(/Preferred \| Actual.*\n.*\n\| 1 \| `.*` 1 \| 0 \|/);
    expect(await shown("--report --format html")).toContain("1 partition not led by the preferred replica");
    expect(await shown("--rebalance-dry-run")).toMatch(/1 displaced leader to elect.*\n1 .* 1 → 1 +0 → 1\n/s);
    expect(await shown("--rebalance-dry-run --format markdown")).toContain("Actual leaders");
    const { goals, brokers } = await json(new World(), `--snapshot ${path} --report`);
    expect(goals[1].brokers[0]).toMatchObject({ before: 1, actual: 0 });
    expect(brokers[1]).toMatchObject({ preferred_leaders: 1, actual_leaders: 2, displaced_leaders: 0 });
    expect(resultOf(await advise(`--cluster --check --format json --snapshot ${path}`))).toMatchObject({
      code: 2,
      LEADERS_DISPLACED: { evidence: ["broker 1: leads 0 partitions, and is preferred for 1", expect.any(String)] },
    });
    const planned = await plan(await readSnapshot(path), { rebalance: true });
    expect(planned.brokers[0].actualLeaders).toEqual({ before: 0, after: 1 });
  });

  test("the metrics and the status page show them, and a dead broker's load", async () => {
    const snapshot = await readSnapshot(file([...RESTARTED, { replicas: [4] }], { 4: { state: "dead" } }));
    const balance = balanceOf(new PlanningContext(snapshot, removing([])), new Map());
    const { call } = await serve(busyView(4, { brokers: snapshot.brokers, balance }));
    expect((await call("/metrics")).text.replaceAll("kafka_balancer_", "").split("\n")).toEqual(
      expect.arrayContaining([
        'broker_load{broker="1",goal="leaders"} 1',
        'broker_preferred_leaders{broker="4"} 2',
        'broker_actual_leaders{broker="4"} 0',
        'broker_actual_load{broker="2",goal="leaders"} 2',
        'broker_displaced_leaders{broker="1"} 1',
        'broker_load{broker="4",goal="replicas"} 4',
        "offline_partitions 1",
      ]),
    );
    expect((await call("/")).text).toMatch(/Offline: 1 partition.*Displaced: 1 partition.*0 actual/s);
  });

  test("a rebalance elects them, and changes no list", async () => {
    const world = await restarted();
    const layout = world.layout();
    expect(await json(world, "--rebalance")).toMatchObject({ result: "rebalanced", elections: 4, leader_changes: 0 });
    expect([displaced(world), world.configs()]).toEqual([[], {}]);
    expect(world.layout()).toMatchObject(layout);
    expect((await act(world, "--rebalance-dry-run --check")).code).toBe(0);
  });

  test("a saved plan elects just those that it names, and never undoes a newer order", async () => {
    const [world, path] = [await restarted(), scratchFile("plan.json")];
    await act(world, `--rebalance-dry-run --output ${path}`);
    const saved = JSON.parse(readFileSync(path, "utf8"));
    const some = scratchFile("some.json", { ...saved, partitions: saved.partitions.slice(1) });
    expect(await json(world, `--rebalance --plan ${some}`)).toMatchObject({ code: 0, elections: 3 });
    const [{ topic, partition, replicas }, ...others] = displaced(world);
    expect([partition, others]).toEqual([saved.partitions[0].partition, []]);
    expect(await json(world, `--rebalance --plan ${some}`)).toMatchObject({ code: 0, partitions: [] });
    world.kafka.reassign({ topic, partition, replicas: replicas.toReversed() });
    expect((await json(world, `--rebalance --plan ${path}`)).errors).toMatchObject([{ code: "STALE_PLAN" }]);
  });

  test("the service begins no task for them, and its own plans have none", async () => {
    const world = await restarted();
    startService(world, UNEVEN);
    await world.clock.sleep(60 * MINUTE);
    expect((await stateOf(world)).operation).toBeNull();
    world.kafka.startBroker(7, "zone-a");
    await world.until(() => world.heldBy(7).length > 0);
    const moves = (await stateOf(world)).operation.rounds.flat();
    expect(moves.filter(({ from, replicas }) => String(from) === String(replicas))).toEqual([]);
  });
});

test("a report keeps the row of a broker that is down or excluded, and calls an offline partition offline", async () => {
  const partitions = [{ replicas: [1, 2, 3] }, { replicas: [2, 4] }, { replicas: [4] }];
  const source = `--snapshot ${file(partitions, { 3: { excluded: true }, 4: { state: "dead" } })}`;
  expect((await act(new World(), `${source} --report`)).stdout).toMatch(
    /\n3 .* 1 +- +- +excluded\n4 .* 2 +- +- +down\n/,
  );
  expect((await act(new World(), `${source} --report --format markdown`)).stdout).toMatch(/\n\| 4 \| .* \| down \|/);
  expect(await json(new World(), `${source} --report --check`)).toMatchObject({ code: 2, offline_partitions: 1 });
  for (const action of ["--report", "--rebalance-dry-run"])
    expect((await json(new World(), `${source} ${action}`)).warnings).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ code: "OFFLINE_PARTITIONS", details: ["orders: partition 2"] }),
        expect.objectContaining({ code: "UNDER_REPLICATED", details: ["orders: partition 1"] }),
      ]),
    );
});

test("the advisor offers no cancel that would drop the only live copy", async () => {
  const moving = { replicas: [2, 3], adding: [2, 3], removing: [4], leader: 2, isr: [2] };
  const path = file([moving], { 3: { state: "dead" }, 4: { state: "dead" } });
  expect(resultOf(await advise(`--cluster --format json --snapshot ${path}`)).REASSIGNMENT_STUCK).toMatchObject({
    commands: [],
    fix: expect.stringContaining("Do not cancel"),
  });
});

test.each([
  [[1], 1],
  [[], 1],
  [[2], 0],
])("--recover of a replica of an offline partition whose last ISR is %j exits %i", async (isr, code) => {
  const dead = { state: "dead" };
  const path = file([{ replicas: [1, 2], leader: null, isr }], { 1: dead, 2: dead });
  const result = await json(new World(), `--snapshot ${path} --recover 1`);
  expect([result.code, result.errors?.[0].code]).toEqual([code, code ? "EMPTY_LEADER" : undefined]);
});
