import { describe, expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { status } from "../../src/cli/status/command.ts";
import { capabilitiesOf, OTHER_RELEASES, releaseName } from "../support/capabilities.ts";
import { scratchFile } from "../support/scratch.ts";
import { levelWorld, MINUTE, ON, replicasOn, startService, UNEVEN } from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";

const ENABLE = "confluent.balancer.enable";
const DRAIN_4 = "--broker-id 4 --delete --no-shutdown";
const BESIDE = "--override allow.other.balancer=true";

function setOnBrokers(world: World, key: string, value: string) {
  for (const id of world.kafka.brokers.keys()) world.setConfig("broker", id, key, value);
  return world;
}

async function warningsOf(world: World, args: string) {
  const { stdout } = await world.rebalancer(`${args} --format json`).finished;
  return JSON.parse(stdout).warnings.map(({ code }) => code);
}

describe.each(OTHER_RELEASES.map((one) => [releaseName(one), capabilitiesOf(one)]))(
  "on Kafka %s",
  (_, capabilities) => {
    test.each(["up", "dead"])("a broker that is %s is removed, and a second run finds it done", async (state) => {
      const world = new World({ ...capabilities, lagMs: 200 }).usualTopics(MIB);
      if (state === "dead") world.kafka.stopBroker(4);
      for (const words of ["Broker 4 is removed", "removed already"])
        expect(await world.run("--broker-id 4 --delete --shutdown-command stop")).toMatchObject({
          code: 0,
          stdout: expect.stringContaining(words),
        });
      expect([world.heldBy(4), world.configs(), world.kafka.casualties]).toEqual([[], {}, []]);
    });
  },
);

describe("beside Confluent's balancer", () => {
  const confluent = (world: World, enable = "true") => {
    world.kafka.isConfluent = true;
    return setOnBrokers(world, ENABLE, enable);
  };

  test("no data moves, in a dry run either, until that is allowed", async () => {
    const world = confluent(new World().usualTopics(MIB));
    const layout = world.layout();
    for (const flag of [" --dry-run", ""])
      expect(await world.run(DRAIN_4 + flag)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("allow.other.balancer=true"),
      });
    expect(world.layout()).toEqual(layout);
    expect((await world.rebalancer("--demote 2").finished).code).toBe(0);
    expect((await world.run(`${DRAIN_4} ${BESIDE}`)).code).toBe(0);
    expect(world.heldBy(4)).toEqual([]);
  });

  test("one that is off, or a stray key on Apache Kafka, stops nothing", async () => {
    for (const world of [confluent(new World(), "false"), setOnBrokers(new World(), ENABLE, "true")]) {
      expect((await world.usualTopics(MIB).run(DRAIN_4)).code).toBe(0);
      const { stderr } = await world.rebalancer("--status").finished;
      expect(stderr.includes("Another tool")).toBe(!world.kafka.isConfluent);
    }
  });

  test("a plain --execute warns, and goes ahead as Apache's does", async () => {
    const world = confluent(new World().topic("t", [[1]], MIB));
    const plan = scratchFile("plan.json", { version: 1, partitions: [{ topic: "t", partition: 0, replicas: [2] }] });
    expect(
      await world.run(`--execute --reassignment-json-file ${plan}`, { command: reassignPartitions }),
    ).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("Confluent's own balancer is on"),
    });
  });

  test("the service begins nothing and says why, until that balancer is switched off", async () => {
    const world = confluent(levelWorld({ sizeBytes: MIB }));
    const service = startService(world, ON);
    await service.said("LEADING");
    world.kafka.startBroker(7, "zone-a");
    await world.clock.sleep(10 * MINUTE);
    expect([replicasOn(world, 7), service.events("OTHER_BALANCER").length]).toEqual([0, 1]);
    confluent(world, "false");
    await service.said("filling of broker 7 has ended: finished");
  });
});

describe("Confluent's observers", () => {
  const CONSTRAINTS = { version: 2, replicas: [{ count: 2 }], observers: [{ count: 1 }] };
  function observing(world: World, observer: number, sizeBytes = MIB) {
    world.kafka.observers.add(`stretched-0 on ${observer}`);
    world.setConfig("topic", "stretched", "confluent.placement.constraints", JSON.stringify(CONSTRAINTS));
    return world.topic("stretched", [[1, 2, observer]], sizeBytes);
  }

  test.each(["--restore", "--recover"])("are not waited for by %s", async (action) => {
    const world = observing(new World().usualTopics(MIB), 3);
    expect((await world.rebalancer("--demote 3").finished).code).toBe(0);
    const { finished } = world.rebalancer(`${action} 3`);
    expect(await Promise.race([finished, world.clock.sleep(5 * MINUTE)])).toMatchObject({ code: 0 });
    expect((await world.rebalancer("--restore 3 --dry-run --check").finished).code).toBe(0);
    expect(await warningsOf(world, "--rebalance-dry-run")).not.toContain("UNDER_REPLICATED");
  });

  test("hide no replica of their topic that does lag", async () => {
    const world = observing(new World(), 3);
    expect((await world.rebalancer("--demote 2").finished).code).toBe(0);
    world.kafka.setLagging(2, true);
    const { finished } = world.rebalancer("--restore 2");
    expect(await Promise.race([finished, world.clock.sleep(MINUTE)])).toBeUndefined();
    world.kafka.setLagging(2, false);
    expect((await finished).code).toBe(0);
  });

  test("are counted, so that a lagging replica beside them or in their place shows", async () => {
    const underReplicated = async (world: World) =>
      JSON.parse((await world.run("--format json", { command: status })).stdout).partitions.under_replicated;
    const [world, without] = [observing(new World(), 3), new World().topic("stretched", [[1, 2, 3]], MIB)];
    without.setConfig(
      "topic",
      "stretched",
      "confluent.placement.constraints",
      JSON.stringify({ ...CONSTRAINTS, observers: [] }),
    );
    expect(await underReplicated(world)).toBe(0);
    world.kafka.setLagging(2, true);
    without.kafka.setLagging(3, true);
    expect([await underReplicated(world), await underReplicated(without)]).toEqual([1, 1]);
  });

  test("are no spare replica that a restart could wait for", async () => {
    const world = observing(new World(), 3);
    world.setConfig("topic", "stretched", "min.insync.replicas", "2");
    expect((await world.restarter("--ok-to-stop 1").finished).stderr).toContain("even with every replica in sync");
    expect((await world.restarter("--ok-to-stop 1 --accept-downtime stretched").finished).code).toBe(0);
  });

  test("do not keep the service from levelling", async () => {
    const world = observing(levelWorld({ sizeBytes: MIB }), 3).topic("skewed", Array(12).fill([1, 2, 3]), MIB);
    const service = startService(world, `${UNEVEN} --uneven-for 1m`);
    await world.clock.sleep(15 * MINUTE);
    expect(service.events("TASK_BEGUN")).toMatchObject([{ task: "balance" }]);
  });
});

describe("a hosted service that keeps topic configs to itself", () => {
  const STATE = { type: "topic", name: "_ballast_state" } as const;
  function hosted(...keys: string[]) {
    const world = new World().usualTopics(MIB);
    world.kafka.topicDefaults.set("unclean.leader.election.enable", "false");
    world.kafka.policy.topic = ({ configs }) => keys.some((key) => key in configs);
    world.kafka.policy.config = ({ key }) => keys.includes(key);
    return world;
  }

  test.each([
    [["segment.bytes"], "2"],
    [["segment.bytes", "min.insync.replicas", "unclean.leader.election.enable"], null],
  ])("%j are left to the brokers, by this command and the next", async (keys, minIsr) => {
    const world = hosted(...keys);
    for (const args of [`${DRAIN_4} --dry-run`, DRAIN_4]) expect((await world.run(args)).code).toBe(0);
    expect((await world.rebalancer("--demote 2").finished).code).toBe(0);
    const stored = (key: string) => world.kafka.configs.stored({ resource: STATE, key });
    expect(["retention.ms", "min.insync.replicas"].map(stored)).toEqual(["-1", minIsr]);
  });

  test("one that the state needs is refused, in a dry run too", async () => {
    for (const flag of [" --dry-run", ""])
      expect(await hosted("retention.ms").run(DRAIN_4 + flag)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("--state-file"),
      });
  });
});

test("a plan warns where followers serve reads, and only if it levels them", async () => {
  const world = new World().usualTopics(MIB).topic("busy", [[1, 2, 3]], MIB, MIB);
  const intercept = async (call, perform) => {
    if (call !== "describeCommits") return perform();
    const offset = Math.floor(world.partitions().at(-1).sizeBytes);
    return { commits: [{ group: "g", topic: "busy", partition: 0, offset }], deniedGroups: [] };
  };
  const warns = async (goals: string) =>
    (
      await world.rebalancer(`--rebalance-dry-run --sample 30s --goals ${goals}`, { intercept }).finished
    ).stderr.includes("fetch from followers");
  expect(await warns("network-out")).toBe(false);
  setOnBrokers(world, "replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector");
  expect([await warns("network-out"), await warns("disk")]).toEqual([true, false]);
});

test("a plan says that its bytes are upper limits where new replicas skip tiered data", async () => {
  const world = new World().topic("t", Array(6).fill([1, 2, 3]), MIB);
  expect(await warningsOf(world, "--rebalance-dry-run")).not.toContain("TIERED_DATA_SKIPPED");
  setOnBrokers(world, "follower.fetch.last.tiered.offset.enable", "true");
  expect(await warningsOf(world, "--rebalance-dry-run")).toContain("TIERED_DATA_SKIPPED");
});
