import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";

const script = (world: World, args: string) => world.run(args, { command: reassignPartitions });
const planOf = (replicas: number[]) =>
  `--reassignment-json-file ${scratchFile("plan.json", { partitions: [{ topic: "t", partition: 0, replicas }] })}`;

/** A move from [4] to [2,3], in which broker 2 has caught up and broker 3 never does. */
async function halfMoved(start: (world: World, plan: string) => unknown) {
  const [world, plan] = [new World({ lagMs: 50 }).topic("t", [[4]]), planOf([2, 3])];
  world.setConfig("topic", "t", "unclean.leader.election.enable", "true");
  world.kafka.setLagging(3, true);
  await start(world, plan);
  await world.until(() => world.partitions()[0].isr.includes(2));
  await world.clock.sleep(1000);
  return { world, plan };
}

describe.each(["stopBroker", "crashBroker"] as const)("the only live copy, after %s,", (death) => {
  test("survives kafka-reassign-partitions --cancel, unless that is told to lose it", async () => {
    const { world, plan } = await halfMoved((world, plan) => script(world, `--execute ${plan}`));
    world.kafka[death](4);
    for (const args of [`${plan} --dry-run`, plan, "--all"]) {
      const { code, stdout, stderr } = await script(world, `--cancel ${args}`);
      expect([code, stdout + stderr]).toEqual([1, expect.stringContaining("t-0: no in-sync replica would be left")]);
    }
    expect([world.moving().length, world.kafka.casualties]).toEqual([1, []]);

    await script(world, `--cancel ${plan} --accept-data-loss`);
    expect(world.kafka.casualties).toEqual(["a cancel deleted the last live copy of t-0"]);
  });

  test("survives the cancel of an operation, and its dry run says so", async () => {
    const { world } = await halfMoved((world, plan) =>
      world.start(`--execute --wait ${plan}`, { command: reassignPartitions }),
    );
    world.kafka[death](4);
    for (const args of ["--cancel --dry-run", "--cancel"])
      expect(await world.rebalancer(args).finished).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("1 move that must go on"),
      });
    expect([world.layout()["t-0"], world.kafka.casualties]).toEqual([[2, 3, 4], []]);
  });
});

test("a cancel goes ahead while an original replica is in sync and answers", async () => {
  const { world, plan } = await halfMoved((world, plan) => script(world, `--execute ${plan}`));
  for (const flag of [" --dry-run", ""]) expect((await script(world, `--cancel ${plan}${flag}`)).code).toBe(0);
  expect(world.layout()["t-0"]).toEqual([4]);
});

test.each([
  ["a broker that is dead and not fenced yet", (world) => world.kafka.crashBroker(3), [3], "no in-sync replica"],
  ["a replica that is out of sync", (world) => world.kafka.setLagging(3, true), [1, 3], "min.insync.replicas"],
])("plain --execute does not shrink a partition onto %s", async (_, arrange, replicas, reason) => {
  const world = new World().topic("t", [[1, 2, 3]]);
  world.setConfig("topic", "t", "min.insync.replicas", "2");
  arrange(world);
  for (const flag of [" --dry-run", ""]) {
    const { code, stdout, stderr } = await script(world, `--execute ${planOf(replicas)}${flag}`);
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining(reason)]);
  }
  expect(world.layout()["t-0"]).toEqual([1, 2, 3]);
});

describe.each(["", " --wait"])("--rollback-file of --execute%s", (wait) => {
  test("is neither created nor changed by a dry run", async () => {
    const world = new World().topic("t", [[1]]);
    const [absent, present] = [scratchFile("back.json"), scratchFile("back.json", "precious")];
    for (const file of [absent, present])
      expect((await script(world, `--execute ${planOf([2])} --dry-run --rollback-file ${file}${wait}`)).code).toBe(0);
    expect([existsSync(absent), readFileSync(present, "utf8")]).toEqual([false, "precious"]);
    expect((await script(world, `--execute ${planOf([2])} --dry-run --rollback-file ${absent}/x${wait}`)).code).toBe(1);
  });

  test("does not keep what an earlier run saved of a partition that has moved on since", async () => {
    const [world, file] = [new World().topic("t", [[1]], 0), scratchFile("back.json")];
    for (const args of [
      `${planOf([2])} --rollback-file ${file}`,
      planOf([3]),
      `${planOf([2])} --rollback-file ${file}`,
    ]) {
      expect((await script(world, `--execute ${args}${wait}`)).code).toBe(0);
      await world.clock.sleep(5000);
    }
    expect(JSON.parse(readFileSync(file, "utf8")).partitions).toMatchObject([{ replicas: [3] }]);
  });
});

describe("a resumed operation", () => {
  const DRAIN_4 = "--broker-id 4 --delete --no-shutdown";
  async function interrupt(world: World, args: string) {
    const command = world.start(args);
    await world.until(() => world.moving().some(({ topic }) => topic === "t"));
    await world.clock.sleep(4000);
    command.interrupt();
    expect((await command.finished).code).toBe(130);
  }
  const twoLarge = () => {
    const world = new World().topic(
      "t",
      [
        [4, 2, 3],
        [4, 2, 3],
      ],
      200 * MIB,
    );
    world.kafka.brokers.get(1).diskBytes = 1000 * MIB;
    return world;
  };

  test.each([
    ["--override", () => "--override disk.max.load=0.6"],
    ["--config", () => `--config ${scratchFile("b.properties", "confluent.balancer.disk.max.load=0.6")}`],
  ])("keeps the disk limit of its %s, until a resume gives another", async (_, flags) => {
    const world = twoLarge();
    await interrupt(world, `${DRAIN_4} ${flags()}`);
    world.kafka.usedBytes.add(1, 300 * MIB);
    expect((await world.run(`${DRAIN_4} --dead-after 1h --wait-timeout 5m`)).code).toBe(3);
    expect(world.kafka.usedBytes.of(1)).toBeLessThanOrEqual(600 * MIB);

    await interrupt(world, `${DRAIN_4} --override disk.max.load=0.72`);
    expect((await world.run(`${DRAIN_4} --wait-timeout 5m`)).code).toBe(0);
  });

  test("keeps --allow-fewer-racks", async () => {
    const world = new World({ major: 3 }).topic(
      "t",
      [
        [3, 1],
        [3, 1],
      ],
      200 * MIB,
    );
    const drain = "--broker-id 3 --delete --no-shutdown";
    await interrupt(world, `${drain} --allow-fewer-racks`);
    world.topic("late", [[3, 1, 2]], MIB);
    expect((await world.run(drain)).code).toBe(0);
    expect(world.heldBy(3)).toEqual([]);
  });

  test("keeps --skip-offline", async () => {
    const world = twoLarge().topic("solo", [[5]]);
    const drain = "--broker-ids 4,5 --delete --no-shutdown";
    world.kafka.stopBroker(5);
    await interrupt(world, `${drain} --skip-offline`);
    world.topic("late", [[2, 3, 4]], MIB);
    expect(await world.run(drain)).toMatchObject({ code: 1, stderr: expect.stringContaining("solo") });
    expect(world.heldBy(4)).toEqual([]);
  });
});

describe("a topic that a Deny ACL hides on a stopped broker", () => {
  test("keeps it from being called empty, while what shows is still moved", async () => {
    const world = new World().topic("t", [[4, 2, 3]], MIB).topic("secret", [[4]]);
    world.kafka.hiddenTopics.add("secret");
    world.kafka.stopBroker(4);
    for (const args of ["--delete --dry-run", "--delete", "--delete"])
      expect(await world.run(`--broker-id 4 ${args}`)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("secret"),
      });
    expect([world.heldBy(4).map(({ topic }) => topic), world.kafka.brokers.get(4).registered]).toEqual([
      ["secret"],
      true,
    ]);
    expect((await world.run("--broker-id 4 --describe --check")).code).not.toBe(0);
  });

  test.each([
    [4, 0],
    [3, 1],
  ])("is ruled out by an earlier drain only under a cordon: Kafka %i exits %i", async (major, code) => {
    const world = new World({ major }).topic("t", [[4, 2, 3]], MIB);
    world.kafka.hiddenTopics.add("secret");
    expect((await world.run("--broker-id 4 --delete")).code).toBe(0);
    world.kafka.stopBroker(4);
    expect((await world.run("--broker-id 4 --delete")).code).toBe(code);
    expect(world.kafka.brokers.get(4).registered).toBe(code !== 0);
  });
});

describe("kafka-reassign-partitions", () => {
  test.each([
    ["a copy that cannot fit", "", "would not fit in the 50 MiB"],
    ["a --dry-run that was pasted with a dash", " –dry-run", "two plain hyphens"],
    ["a value on a switch", " --additional=false", "takes no value"],
  ])("starts nothing for %s", async (_, flag, reason) => {
    const world = new World().topic("t", [[1]]);
    if (flag === "") world.kafka.brokers.get(2).diskBytes = 50 * MIB;
    const { code, stdout, stderr } = await script(world, `--execute ${planOf([2])}${flag}`);
    expect([code, stdout + stderr, world.layout()["t-0"]]).toEqual([1, expect.stringContaining(reason), [1]]);
  });

  test("fails where an election does, and does not vouch for the throttles of a broker that is down", async () => {
    const world = new World().topic("t", [[1, 2]]);
    world.kafka.stopBroker(1);
    expect((await script(world, `--verify --elect-leaders ${planOf([1, 2])}`)).code).toBe(1);
    expect((await script(world, "--list-throttles --check")).code).toBe(2);
  });
});

test("--check never passes on a listing that leaves partitions out", async () => {
  const snapshot = scratchFile("cluster.json", {
    version: 1,
    partial: true,
    brokers: [{ id: 1 }, { id: 2 }],
    partitions: [{ topic: "t", partition: 0, replicas: [1] }],
  });
  expect((await new World().run(`--snapshot ${snapshot} --broker-id 2 --delete --check`)).code).toBe(2);
});

test.each([
  ["below its minimum", [4, 2, 3], [2, 3]],
  ["with no copy", [4, 2], [2, 4]],
])(
  "a move that waits for dead brokers, and that a cancel would leave %s, is redirected by their removal",
  async (_, replicas, dead) => {
    const world = new World({ major: 3, brokers: 7, lagMs: 50 }).topic("t", [replicas]);
    world.setConfig("topic", "t", "min.insync.replicas", String(replicas.length - 1));
    world.start("--broker-id 4 --delete --replace-with 1");
    await world.until(() => world.moving().some(({ topic }) => topic === "t"));
    for (const id of dead) {
      world.kafka.stopBroker(id);
      await world.clock.sleep(30_000);
    }
    expect(await world.run("--cancel")).toMatchObject({ code: 1, stderr: expect.stringContaining("remove it") });
    expect((await world.run(`--broker-ids ${dead} --delete`)).code).toBe(0);
    expect([world.layout()["t-0"].length, world.moving(), world.kafka.casualties]).toEqual([replicas.length, [], []]);
  },
);

test("the dry run of a resume needs no more flags than the resume", async () => {
  const world = new World({ major: 3 }).topic(
    "t",
    [
      [3, 1, 2],
      [3, 1, 2],
    ],
    (900 * 1024 * MIB) / 4,
  );
  world.kafka.policy.config = ({ key }) => key.includes("throttled");
  const drain = "--broker-id 3 --delete --no-shutdown";
  expect((await world.run(`${drain} --allow-fewer-racks --throttle none --wait-timeout 10s`)).code).toBe(3);
  expect((await world.run(`${drain} --dry-run`)).code).toBe(0);
});

test("a move that has just ended, and still shows in a broker's metadata, is not taken for more replicas", async () => {
  const world = new World().topic("t", [[2]]);
  let staleUntilMs: number | undefined;
  const intercept = async (call, perform) => {
    const answer = await perform();
    if (call !== "describeTopics" || answer.partitions[0]?.topic !== "t") return answer;
    staleUntilMs ??= world.clock.monotonicMs() + 500;
    const stale = { ...answer.partitions[0], replicas: [2, 4], isr: [4], leader: 4 };
    return world.clock.monotonicMs() < staleUntilMs ? { ...answer, partitions: [stale] } : answer;
  };
  const args = `--execute ${planOf([3])} --disallow-replication-factor-change`;
  const { code, stdout, stderr } = await world.run(args, { command: reassignPartitions, intercept });
  expect([code, stdout], stderr).toEqual([0, expect.stringContaining('"replicas":[2]')]);
});
