import { describe, expect, test } from "vitest";
import { decodeRecord, encodeRecord } from "../../src/state/codec.ts";
import { scratchFile } from "../support/scratch.ts";
import { startService, stateOf } from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";

const REMOVE_4 = "--broker-id 4 --delete";
const WITH_VOTE = `${REMOVE_4} --remove-voter`;
const RETIRE_4 = `${WITH_VOTE} --shutdown-command stop`;

function combined({ major = 4, autoJoin = false, voters = [4, 1, 2, 3], brokers = 5 } = {}) {
  const world = new World({ major, brokers }).usualTopics(MIB);
  world.kafka.voters = voters;
  world.kafka.quorum.isDynamic = true;
  if (autoJoin) for (const id of voters) world.setConfig("broker", id, "controller.quorum.auto.join.enable", "true");
  return world;
}

async function json(world: World, args: string, options = {}) {
  const { code, stdout } = await world.run(`${args} --format json`, options);
  const { errors = [], warnings, ...rest } = JSON.parse(stdout);
  return { ...rest, code, errors: errors.map(({ code }) => code), warnings: warnings.map(({ code }) => code) };
}

function expectRetired({ kafka }: World, running: boolean) {
  expect([kafka.voters, kafka.quorum.removals]).toEqual([[1, 2, 3], [{ id: 4, running }]]);
  expect([kafka.brokers.get(4).registered, [...kafka.quorum.unregistered]]).toEqual([
    false,
    kafka.capabilities.unregistersControllers ? [4] : [],
  ]);
}

test("a resume that is about to stop the node looks at the quorum again", async () => {
  const world = combined({ major: 3, voters: [4, 100, 101, 102] });
  const first = world.start(RETIRE_4, { shutdown: () => new Promise(() => first.kill()) });
  await world.until(() => world.shutdowns.length > 0);
  world.stopNode(102);
  const { code, stderr } = await world.run(RETIRE_4);
  expect([code, world.kafka.isLive(4), stderr]).toEqual([1, true, expect.stringContaining("First start node 102")]);
});

describe.each([
  ["Kafka 4 removes the vote first", {}, true],
  ["Kafka 3.9 stops the node first", { major: 3 }, false],
  ["a node that would join again is stopped first", { autoJoin: true }, false],
])("%s", (_, options, running) => {
  test("in one run, whose dry run says so", async () => {
    const world = combined(options);
    const { code, stderr } = await world.run(`${RETIRE_4} --dry-run`);
    expect(stderr).toContain("voters 1, 2 and 3 stay");
    expect(stderr).toContain(`loses its vote once it is ${running ? "empty" : "stopped"}`);
    expect([code, world.kafka.quorum.removals, world.kafka.logs.size]).toEqual([0, [], 0]);

    expect(await json(world, RETIRE_4)).toMatchObject({ code: 0, result: "removed", warnings: ["QUORUM_SHRINKS"] });
    expectRetired(world, running);
    expect(await json(world, RETIRE_4)).toMatchObject({ code: 0, result: "removed", warnings: [] });
  });

  test("stopped by hand, the second run needs no flag", async () => {
    const world = combined(options);
    expect(await json(world, WITH_VOTE)).toMatchObject({ code: 0, safe_to_stop: true });
    expect(world.kafka.voters.includes(4)).toBe(!running);
    world.kafka.stopBroker(4);
    expect(await json(world, REMOVE_4)).toMatchObject({ code: 0, result: "removed" });
    expectRetired(world, running);
  });

  test.each(
    ["reassign", "removeVoter", "unregisterController", "unregisterBroker"].flatMap((call) => [
      ["before", call],
      ["after", call],
    ]),
  )("killed %s %s, it resumes without the flag", async (when, fatalCall) => {
    const world = combined(options);
    let killed = false;
    const first = world.start(RETIRE_4, {
      async intercept(call, perform) {
        if (call !== fatalCall) return perform();
        if (when === "after") perform();
        killed = true;
        first.kill();
      },
    });
    await world.until(() => killed);
    expect(await json(world, `${REMOVE_4} --shutdown-command stop`)).toMatchObject({ code: 0, result: "removed" });
    expectRetired(world, running);
    expect(world.shutdowns).toEqual([[4]]);
  });

  test("the service honours it", async () => {
    const world = combined(options);
    const service = startService(world, "--shutdown-command stop");
    await service.said("LEADING");
    expect(await json(world, `${WITH_VOTE} --no-wait`)).toMatchObject({ code: 0, result: "handed-over" });
    await world.until(() => !world.kafka.brokers.get(4).registered);
    expectRetired(world, running);
  });
});

test.each([
  ["STATIC_QUORUM", {}, ({ kafka }) => Object.assign(kafka.quorum, { isDynamic: false })],
  ["TOO_FEW_VOTERS", { voters: [2, 3, 4] }, () => {}],
  ["NO_CAUGHT_UP_MAJORITY", {}, ({ kafka }) => kafka.quorum.behind.add(1).add(2)],
  // Two of three would do, but until the node has stopped there are four.
  ["NO_CAUGHT_UP_MAJORITY", { major: 3 }, ({ kafka }) => kafka.quorum.behind.add(1)],
  ["NODE_STILL_RUNS", {}, ({ kafka }) => [kafka.stopBroker(4), kafka.quorum.outliving.add(4)]],
  ["MISSING_ACLS", {}, ({ kafka }) => Object.assign(kafka, { lacks: ({ operation }) => operation === "Alter" })],
])("%s is refused before anything changes, and in a dry run: %j", async (code, options, arrange) => {
  const world = combined(options);
  arrange(world);
  for (const args of [WITH_VOTE, RETIRE_4, `${RETIRE_4} --dry-run`])
    expect(await json(world, args), args).toMatchObject({ code: 1, errors: [code] });
  expect([world.kafka.logs.size, world.kafka.quorum.removals]).toEqual([0, []]);
});

test("without the flag the quorum is left alone, and a later run can still remove the vote", async () => {
  const world = combined();
  expect((await world.run(`${REMOVE_4} --shutdown-command stop`)).code).toBe(0);
  expect([world.kafka.quorum.removals, world.kafka.quorum.unregistered.size]).toEqual([[], 0]);
  expect(await json(world, WITH_VOTE)).toMatchObject({ code: 0, result: "removed" });
  expectRetired(world, false);
});

test("of several voters, one that is down goes first and the leader last", async () => {
  const world = combined({ brokers: 7, voters: [4, 6, 7, 1, 2, 3] });
  world.kafka.stopBroker(7);
  expect((await world.run("--broker-ids 4,6,7 --delete --remove-voter --shutdown-command stop")).code).toBe(0);
  expect(world.kafka.quorum.removals.map(({ id }) => id)).toEqual([7, 6, 4]);
});

test("a majority that is lost during the drain is waited for, and the node is not stopped without it", async () => {
  const world = combined();
  const { quorum } = world.kafka;
  const intercept = async (call, perform) => {
    if (call === "reassign") quorum.behind.add(1).add(2);
    return perform();
  };
  expect(await json(world, RETIRE_4, { intercept })).toMatchObject({ code: 1, errors: ["NO_CAUGHT_UP_MAJORITY"] });
  expect([world.shutdowns, quorum.removals]).toEqual([[], []]);
  expect((await json(world, REMOVE_4)).errors).toEqual(["NO_CAUGHT_UP_MAJORITY", "REMOVE_VOTER_ON_RECORD"]);
  quorum.behind.clear();
  expect((await world.run(RETIRE_4)).code).toBe(0);
  expectRetired(world, true);
});

test("a controller that outlives its broker keeps its vote until it has stopped", async () => {
  const world = combined({ autoJoin: true });
  const { outliving } = world.kafka.quorum;
  const shutdown = async () => {
    outliving.add(4);
    world.kafka.stopBroker(4);
    void world.clock.sleep(20_000).then(() => outliving.clear());
    return undefined;
  };
  expect(await world.run(RETIRE_4, { shutdown })).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("Waiting: Broker 4 is down, but"),
  });
  expectRetired(world, false);
});

test("a voter that something adds again is not removed for ever", async () => {
  const world = combined();
  const intercept = async (call, perform) => (call === "removeVoter" ? undefined : perform());
  expect(await json(world, RETIRE_4, { intercept })).toMatchObject({ code: 1, errors: ["VOTER_REJOINED"] });
  expect(world.shutdowns).toEqual([]);
});

test("a cancel ends the flag's hold, and a running removal cannot be given it", async () => {
  const world = combined({ major: 3 });
  await world.run(WITH_VOTE);
  await world.run("--cancel");
  world.topic("more", [[4, 2, 3]], 1000 * MIB);
  const run = world.start(`${REMOVE_4} --shutdown-command stop`);
  await world.until(() => world.moving().length > 0);
  expect((await json(world, RETIRE_4)).errors).toEqual(["VOTER_NOT_IN_REMOVAL"]);
  expect([(await run.finished).code, world.kafka.quorum.removals]).toEqual([0, []]);
});

test("records have version 2 for as long as a vote is to be removed", async () => {
  const world = combined({ major: 3 });
  const checkpoint = async () =>
    encodeRecord({
      at: "2026-01-01T00:00:00Z",
      entry: { type: "checkpoint", epoch: 0, lastOffset: 0, state: await stateOf(world) },
    });
  await world.run(WITH_VOTE);
  const records = world.kafka.logs.get("_ballast_state").values.map((value) => JSON.parse(value));
  expect(records.filter(({ version }) => version === 2).map(({ entry }) => entry.request.type)).toEqual(["submit"]);
  expect(JSON.parse(await checkpoint()).version).toBe(2);
  expect(decodeRecord(await checkpoint()).entry.state).toMatchObject({
    operation: { spec: { removeVoter: true } },
    removals: { 4: { removeVoter: true } },
  });
  await world.run(RETIRE_4);
  await world.rebalancer("--demote 1").finished;
  expect(JSON.parse(await checkpoint()).version).toBe(1);
});

test("a broker without a vote is removed with a warning, whatever the quorum", async () => {
  const world = new World().usualTopics(MIB);
  expect(await json(world, RETIRE_4)).toMatchObject({ code: 0, result: "removed", warnings: ["NOT_A_VOTER"] });
});

test.each([
  [[1, 2, 3, 4], { code: 0, warnings: ["QUORUM_SHRINKS", "VOTERS_UNCHECKED"] }],
  [[2, 3, 4], { code: 1, errors: ["TOO_FEW_VOTERS"] }],
])("a snapshot with voters %j is checked as far as it can be", async (voters, expected) => {
  const [world, file] = [combined({ voters }), scratchFile("cluster.json")];
  await world.rebalancer(`--export-snapshot ${file}`).finished;
  expect(await json(world, `${WITH_VOTE} --snapshot ${file}`)).toMatchObject(expected);
});

test.each([`${WITH_VOTE} --no-shutdown`, `${WITH_VOTE} --log-dir /data`])("%s is a usage error", async (args) => {
  const world = combined();
  expect(await world.run(args)).toMatchObject({ code: 1, stderr: expect.stringMatching(/--remove-voter|No action/) });
  expect(world.kafka.logs.size).toBe(0);
});
