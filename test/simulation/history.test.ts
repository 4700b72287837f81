import { readFileSync } from "node:fs";
import { hostname, userInfo } from "node:os";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { balancer } from "../../src/cli/balancer/command.ts";
import { history } from "../../src/cli/history.ts";
import { plan } from "../../src/index.ts";
import { executeOn, readClusterOn } from "../../src/library/online.ts";
import { DEFAULT_LIMITS } from "../../src/model/operation/spec.ts";
import { decodeRecord, encodeRecord } from "../../src/state/codec.ts";
import { emptyState, fold } from "../../src/state/fold.ts";
import { historyEntriesOf } from "../../src/state/history.ts";
import { levelWorld, ON, stateOf } from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";

const ME = { user: userInfo().username, host: hostname() };
const listed = async (world: World) =>
  JSON.parse((await world.run("--format json", { command: history })).stdout).history;
const textOf = async (world: World, flags = "--limit 20") => (await world.run(flags, { command: history })).stdout;

beforeEach(() => void vi.stubEnv("SUDO_USER", ""));
afterEach(() => void vi.unstubAllEnvs());

test("an operation is listed with who, when, why, its bytes and its outcome", async () => {
  const world = new World().topic("orders", [[4, 2, 3]], 100 * MIB);
  expect(await textOf(world)).toBe("No operation is on record for cluster simulated.\n");
  await world.run("--broker-id 4 --delete --shutdown-command stop --reason CHG-1\u001b[2J");
  const [entry, ...others] = await listed(world);
  expect([entry, others]).toMatchObject([
    {
      ...ME,
      via: "command",
      kind: "remove-brokers",
      broker_ids: [4],
      reason: "CHG-1\u001b[2J",
      outcome: "finished",
      bytes: 100 * MIB,
      bytes_copied: 100 * MIB,
    },
    [],
  ]);
  expect(Date.parse(entry.ended_at) - Date.parse(entry.at)).toBeGreaterThan(9000);
  expect((await textOf(world)).split("\n").slice(2, -1)).toEqual([
    expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:]{8}Z {2}Removal of broker 4$/),
    `  By:      ${ME.user} on ${ME.host}`,
    "  Reason:  CHG-1\\u001b[2J",
    "  Data:    100 MiB copied, in 1 partition",
    expect.stringMatching(/^ {2}Outcome: finished after \d+s$/),
  ]);
});

test("what people did to an operation and to brokers is listed, each with its own reason", async () => {
  const world = new World().usualTopics(1000 * MIB);
  await world.run("--broker-id 4 --delete --wait-timeout 20s --reason first");
  const resumed = await world.run("--broker-id 4 --delete --wait-timeout 5s --reason second");
  expect(resumed.stderr).toContain("the history keeps the reason that was given then");
  expect((await listed(world))[0]).toMatchObject({ reason: "first", outcome: "running", ended_at: null });
  vi.stubEnv("SUDO_USER", "bob");
  for (const flags of ["--throttle 1MiB", "--pause --reason peak", "--resume", "--cancel --reason mistake"])
    await world.run(flags);
  for (const flags of ["--exclude 3 --reason disk", "--include 3"]) await world.rebalancer(flags).finished;
  const entries = await listed(world);
  expect(entries.map(({ title, user, reason }) => [title, user, reason])).toEqual([
    ["Opened broker 3 to new replicas again", "bob", null],
    ["Excluded broker 3 from new replicas", "bob", "disk"],
    ["Asked to cancel the removal of broker 4", "bob", "mistake"],
    ["Resumed the removal of broker 4", "bob", null],
    ["Paused the removal of broker 4", "bob", "peak"],
    ["Set the throttle of the removal of broker 4 to 1 MiB/s", "bob", null],
    ["Removal of broker 4", ME.user, "first"],
  ]);
  const { outcome, bytes, bytes_copied } = entries.at(-1);
  expect([outcome, bytes_copied > 0, bytes_copied < bytes / 2]).toEqual(["cancelled", true, true]);
  // The service tells a person's cancel from its own by this.
  expect((await stateOf(world)).operation.cancelReason).toBeUndefined();
  expect(await textOf(world)).toMatch(/Data: +[\d.]+ MiB of [\d.]+ GiB copied, in 6 partitions/);
  expect(await textOf(world, "--limit 2")).toContain("These are the newest 2 of 7 entries.");
  expect((await textOf(world, "--limit all")).match(/By:/g)).toHaveLength(7);

  // A release that knows no origins reads every record, and comes to the same state.
  const records = world.kafka.logs.get("_ballast_state").values.map((text) => JSON.parse(text));
  const requests = records.filter(({ entry }) => entry.origin);
  expect(requests.map(({ version }) => version)).toEqual(Array(7).fill(1));
  const older = emptyState();
  for (const [offset, { entry, ...record }] of records.entries())
    fold(older, decodeRecord(JSON.stringify({ ...record, entry: { ...entry, origin: undefined } })), offset);
  const state = await stateOf(world);
  expect(older).toEqual({ ...state, adjustments: [], operation: { ...state.operation, origin: undefined } });
});

test("the library gives a reason", async () => {
  const world = new World().usualTopics();
  const [machine, connection] = [
    { clock: world.clock, connect: async () => new SimulatedCluster(world.kafka) },
    { bootstrapServer: "simulated:9092" },
  ];
  await world.clock.sleep(world.kafka.lagMs);
  const planned = await plan(await readClusterOn(machine, connection, {}), { removeBrokers: [4] });
  await expect(executeOn(machine, connection, planned, { reason: "x".repeat(1001) })).rejects.toThrow(
    "1,000 characters",
  );
  await executeOn(machine, connection, planned, { reason: "scale-down" });
  expect(await listed(world)).toMatchObject([{ ...ME, via: "library", reason: "scale-down", outcome: "drained" }]);
});

test("the service's own tasks, and what it is asked over HTTP, are told apart", async () => {
  const world = levelWorld({ sizeBytes: MIB });
  const listen = vi.fn(async () => undefined);
  const command = { run: (name, args, context) => balancer.run(name, args, { ...context, listen }) };
  const running = world.start(ON, { command });
  await world.clock.sleep(30_000);
  world.kafka.startBroker(7, "zone-a");
  await world.until(() => running.output.stdout.includes("has ended: finished"));
  const [[service]] = listen.mock.calls;
  await service.removeBrokers([7], { shutDown: false }, { via: "rest", host: "127.0.0.1", reason: "too many" });
  running.kill();
  expect(await listed(world)).toMatchObject([
    { kind: "remove-brokers", via: "rest", user: null, host: "127.0.0.1", reason: "too many" },
    {
      task: "fill",
      via: "service",
      host: ME.host,
      broker_ids: [7],
      reason: expect.stringContaining("7"),
      outcome: "finished",
    },
  ]);
});

test("what 0.1.0 recorded is listed without a name", async () => {
  const world = new World().topic("_ballast_state", [[1, 2, 3]], 0);
  const values = readFileSync("test/fixtures/released-0.1.0/rollback.finished.jsonl", "utf8").trim().split("\n");
  world.kafka.logs.set("_ballast_state", { firstOffset: 0, values });
  expect(await listed(world)).toMatchObject([
    { kind: "rollback", outcome: "finished", user: null },
    { kind: "remove-brokers" },
  ]);
  expect(await textOf(world)).toContain("By:      not recorded");
});

test("a checkpoint keeps a bounded history, in which the service's tasks push out nobody's operation", () => {
  const state = emptyState();
  let offset = 0;
  const append = (entry) => fold(state, { at: new Date(1000 * offset).toISOString(), entry }, offset++);
  const ask = (request, reason) =>
    append({ type: "request", id: `r${offset}`, request, origin: { via: "command", reason } });
  append({ type: "claim", holder: { id: "a", host: "b", pid: 1, service: true }, afterOffset: -1 });
  const task = { kind: "task", task: { kind: "balance", brokerIds: [], reason: "Uneven." } };
  for (let count = 0; count < 400; count++) {
    const spec = { ...(count < 150 ? { kind: "rebalance" } : task), limits: DEFAULT_LIMITS };
    ask(
      { type: "submit", operation: { id: `o${count}`, spec, throttleBytesPerSec: 1, savedPlan: true, moves: [] } },
      `${count}`,
    );
    append({
      type: "change",
      epoch: 0,
      number: count + 1,
      change: { type: "phase", phase: "failed", error: "x".repeat(3000) },
    });
    ask({ type: "exclude", brokerIds: [1] }, `${count}`);
  }
  const text = encodeRecord({
    at: new Date(0).toISOString(),
    entry: { type: "checkpoint", epoch: 0, lastOffset: offset, state },
  });
  const entries = historyEntriesOf([decodeRecord(text).entry.state]);
  expect(entries.map(({ id, origin }) => [id, origin])).toEqual(
    historyEntriesOf([state]).map(({ id, origin }) => [id, origin]),
  );
  expect([JSON.parse(text).version, entries.length, entries.at(-1).origin.reason]).toEqual([1, 301, "50"]);
  expect(text.length).toBeLessThan(500_000);
});
