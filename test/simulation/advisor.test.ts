import { describe, expect, test } from "vitest";
import { advisor } from "../../src/cli/advisor/command.ts";
import { resultOf } from "../support/advisor.ts";
import { range } from "../support/random.ts";
import { wordsOf } from "../support/shell.ts";
import { MIB, World } from "../support/simulated-world.ts";

const [RATE, LIST] = ["follower.replication.throttled.rate", "follower.replication.throttled.replicas"];
const DEFAULT_QUOTA = {
  entity: { type: "quotas", user: null },
  values: new Map(["producer_byte_rate", "consumer_byte_rate"].map((key) => [key, 1e8])),
};

/** The simulation has no quotas, default broker or groups, so a test gives them. */
async function audit(world: World, flags = "", { quotas = [DEFAULT_QUOTA], defaults = [], intercept } = {}) {
  const admin = {
    describeQuotas: async () => quotas,
    honoursDefaultRates: async () => true,
    capsMinIsr: async () => world.kafka.capabilities.capsMinIsr,
    describe: async () => [{ configs: defaults.map((key) => ({ key })) }],
    close() {},
  };
  const command = {
    summary: "",
    run: (name, args, context) => advisor.run(name, args, { ...context, connectConfigs: async () => admin }),
  };
  return resultOf(await world.run(`--cluster --check --format json${flags}`, { command, intercept }));
}

/** With orders-0 on its way from broker 1 to broker 4. */
function midMove(writeBytesPerSec = 0) {
  const world = new World().topic("orders", [[1, 2, 3]], 1e5 * MIB, writeBytesPerSec);
  world.kafka.reassign({ topic: "orders", partition: 0, replicas: [4, 2, 3] });
  return world;
}

test("a sound cluster gives no finding, and nothing is written", async () => {
  const calls = new Set<string>();
  const intercept = async (call, perform) => calls.add(call) && perform();
  expect(await audit(new World().usualTopics(), " --sample 30s", { intercept })).toMatchObject({ code: 0, ids: [] });
  expect([...calls].filter((call) => !/^(describe|list|read)/.test(call))).toEqual([]);
});

test.each([true, false])("a min ISR above the replica count, where Kafka caps it: %s", async (capsMinIsr) => {
  const world = new World({ capsMinIsr }).topic("solo", [[1]]);
  world.setConfig("topic", "solo", "min.insync.replicas", "2");
  expect((await audit(world)).ids.includes("BELOW_MIN_ISR")).toBe(!capsMinIsr);
});

test("Kafka's defaults for sharing are information, and pass --check", async () => {
  const world = new World().usualTopics();
  world.setConfig("broker", 1, "authorizer.class.name", "x.Authorizer");
  world.setConfig("broker", 1, "auto.create.topics.enable", "false");
  expect((await audit(world)).ids).toEqual([]);
  world.setConfig("broker", 2, "authorizer.class.name", "");
  world.setConfig("broker", 2, "auto.create.topics.enable", "true");
  const oneUser = { ...DEFAULT_QUOTA, entity: { type: "quotas", user: "etl" } };
  expect(await audit(world, "", { quotas: [oneUser] })).toMatchObject({
    code: 0,
    ids: ["NO_AUTHORIZER", "AUTO_TOPIC_CREATION", "NO_DEFAULT_QUOTA"],
  });
});

test("an operation of ours is no fault at any moment", async () => {
  const world = new World().usualTopics(500 * MIB);
  let done = false;
  const removal = world.run("--broker-id 4 --delete --no-shutdown").finally(() => (done = true));
  const seen = [];
  while (!done) seen.push(await audit(world, " --sample 30s"));
  expect((await removal).code).toBe(0);
  expect(seen.length).toBeGreaterThan(3);
  expect(seen.flatMap(({ ids }) => ids)).toEqual([]);
});

test("the printed command removes a dead broker", async () => {
  const world = new World().usualTopics();
  world.kafka.stopBroker(4);
  const [, ...args] = wordsOf((await audit(world)).DEAD_BROKER.commands[0]);
  expect((await world.run(args.join(" "))).code).toBe(0);
  expect((await audit(world)).ids).toEqual([]);
});

test.each([
  [[900, 100], ["LOG_DIR_NEARLY_FULL"]],
  [[700, 100], []],
])("a broker's disks with %j GB of 1,000 in use give %j", async (usedGb, ids) => {
  const intercept = async (call, perform) => {
    const answer = await perform();
    if (call !== "describeLogDirs") return answer;
    return usedGb.map((used, at) => ({
      ...answer[0],
      path: `/d${at}`,
      replicas: at === 0 ? answer[0].replicas : [],
      volume: { totalBytes: 1e12, usableBytes: 1e12 - used * 1e9 },
    }));
  };
  expect((await audit(new World().usualTopics(), "", { intercept })).ids).toEqual(ids);
});

describe("throttles and moves", () => {
  test("a rate on the default broker is an orphan too, with a command of its own", async () => {
    expect((await audit(new World().usualTopics(), "", { defaults: [RATE] })).THROTTLE_ORPHANED).toMatchObject({
      evidence: [`the default broker: ${RATE}`],
      commands: [expect.stringMatching(`^kafka-configs .* --entity-default --delete-config ${RATE}$`)],
    });
  });

  test("a throttle is an orphan only while nothing moves", async () => {
    const [still, moving] = [new World().usualTopics(), midMove()];
    for (const world of [still, moving]) world.setConfig("broker", 5, RATE, "1000");
    expect((await audit(still)).THROTTLE_ORPHANED.evidence).toEqual([`broker 5: ${RATE}`]);
    expect((await audit(moving, " --sample 30s")).ids).toEqual([]);
  });

  test("a list without a rate, or a rate without a list, is half set", async () => {
    const [listed, rated] = [midMove(), midMove()];
    listed.setConfig("topic", "orders", LIST, "0:4");
    expect((await audit(listed)).THROTTLE_HALF_SET.commands).toEqual([
      expect.stringContaining(`brokers --entity-name 4 --add-config ${RATE}=10485760`),
    ]);
    expect((await audit(listed, "", { defaults: [RATE] })).ids).toEqual([]);
    rated.setConfig("broker", 4, RATE, "1000000");
    rated.setConfig("topic", "orders", LIST, "7:5");
    expect((await audit(rated)).THROTTLE_HALF_SET.commands).toEqual([expect.stringContaining(`'${LIST}=[7:5,0:4]'`)]);
  });

  test.each([
    [MIB / 2, []],
    [2 * MIB, ["REASSIGNMENT_STUCK"]],
  ])("a copy at 1 MiB/s against writes of %d gives %j", async (writeBytesPerSec, ids) => {
    const world = midMove(writeBytesPerSec);
    world.setConfig("topic", "orders", LIST, "0:4");
    world.setConfig("broker", 4, RATE, String(MIB));
    expect((await audit(world, " --sample 30s")).ids).toEqual(ids);
  });
});

describe("consumer groups", () => {
  const WRITTEN = 1000;
  const START = 1e6;
  const ORDERS = range(3).map((partition) => ({ topic: "orders", partition }));
  const endAt = (seconds: number) => START + WRITTEN * Math.floor(seconds);
  const every = (period: number) => (seconds: number) => endAt(Math.floor(seconds / period) * period);

  interface Behaviour {
    /** The committed offset of a partition, so many seconds in. */
    offset?: (seconds: number, partition: number) => number | undefined;
    group?: (seconds: number) => object;
    end?: (seconds: number, partition: number) => number;
    sample?: string;
  }

  function watch({ offset = every(5), group = () => ({}), end = endAt, sample = "30s" }: Behaviour) {
    const layout = range(3).map(() => [1, 2, 3]);
    const world = new World().topic("orders", layout);
    const startMs = world.clock.monotonicMs();
    const asked = { describeCommits: 0, describeGroups: 0 };
    const intercept = async (call, perform) => {
      const [answer, seconds] = [perform(), (world.clock.monotonicMs() - startMs) / 1000];
      if (call === "describeOffsets") return answer.map((one) => ({ ...one, endOffset: end(seconds, one.partition) }));
      // One of the five brokers coordinates the group.
      if (!(call in asked) || asked[call]++ % 5 > 0) return answer;
      if (call === "describeGroups")
        return [{ name: "g", rebalancing: false, members: ["m"], assigned: ORDERS, ...group(seconds) }];
      const commits = ORDERS.map((ref) => ({ ...ref, group: "g", offset: offset(seconds, ref.partition) }));
      return { ...answer, commits: commits.filter((commit) => commit.offset !== undefined) };
    };
    return audit(world, ` --sample ${sample}`, { intercept });
  }

  const stuckOnOne = (seconds: number, partition: number) => (partition === 1 ? 41 : every(5)(seconds));
  const stopped = () => ({ members: [], assigned: [] });
  const onTopics = (count: number) => () => ({ assigned: range(count).map((n) => ({ topic: `t${n}`, partition: 0 })) });

  test("a stuck partition comes with the command that skips one record", async () => {
    const { ids, CONSUMER_STUCK } = await watch({ offset: stuckOnOne });
    expect([ids, CONSUMER_STUCK.commands]).toEqual([
      ["CONSUMER_STUCK"],
      [
        "kafka-consumer-groups --bootstrap-server simulated:9092 --group g --topic orders:1 --reset-offsets --to-offset 42 --execute",
      ],
    ]);
  });

  test.each<[string, Behaviour, string]>([
    ["stuck, assigning to itself", { offset: stuckOnOne, group: stopped }, "CONSUMER_STUCK"],
    ["stuck, and all behind", { offset: (s, p) => (p === 1 ? 41 : Math.floor(s)) }, "CONSUMER_STUCK"],
    ["never committing", { offset: () => undefined }, "GROUP_NOT_COMMITTING"],
    ["no longer committing", { offset: () => 41, sample: "2m" }, "GROUP_NOT_COMMITTING"],
    ["replacing its member", { group: (s) => ({ members: [`m${Math.floor(s / 8)}`] }) }, "GROUP_REBALANCING"],
    ["rebalancing now and then", { group: (s) => ({ rebalancing: s % 8 > 5 }) }, "GROUP_REBALANCING"],
    ["raising its epoch", { group: (s) => ({ epoch: Math.floor(s / 8) }) }, "GROUP_REBALANCING"],
    ["never settling", { group: () => ({ rebalancing: true }), sample: "1m" }, "GROUP_REBALANCING"],
    ["on 51 topics", { group: onTopics(51) }, "GROUP_TOO_WIDE"],
  ])("%s is found", async (_, behaviour, id) => {
    expect((await watch(behaviour)).ids).toEqual([id]);
  });

  test.each<[string, Behaviour]>([
    ["keeping up", {}],
    ["idle", { offset: () => undefined, end: () => START }],
    ["stopped", { offset: () => 41, group: stopped, sample: "2m" }],
    ["just started", { offset: () => undefined, group: (s) => (s < 25 ? stopped() : {}) }],
    ["committing each minute", { offset: every(60), sample: "2m" }],
    [
      "with members that commit seldom, in turn",
      { offset: (s, p) => every(40)(s + 15 * p), end: (s) => endAt(s + 30) },
    ],
    ["working through a backlog a partition at a time", { offset: (s, p) => (p === 0 ? Math.floor(s) : 0) }],
    [
      "behind a transaction's marker, until late",
      { offset: stuckOnOne, end: (s, p) => (p === 1 ? (s < 26 ? 42 : Math.floor(20 + s)) : endAt(s)) },
    ],
    ["not reading one partition", { offset: stuckOnOne, group: () => ({ assigned: [ORDERS[0], ORDERS[2]] }) }],
    ["restarting a member once", { group: (s) => ({ rebalancing: s > 9 && s < 14, members: [s < 12 ? "m" : "n"] }) }],
    ["scaling up", { group: (s) => ({ members: range(1 + Math.floor(s / 5)).map(String) }) }],
    ["on 50 topics", { group: onTopics(50) }],
  ])("%s is sound", async (_, behaviour) => {
    expect(await watch(behaviour)).toMatchObject({ code: 0, ids: [] });
  });

  test("a sample too short to tell slow commits from none says so", async () => {
    const { ids, not_checked } = await watch({ offset: every(60) });
    expect(ids).toEqual([]);
    expect(not_checked).toContainEqual({
      ids: ["GROUP_NOT_COMMITTING"],
      reason: expect.stringContaining("--sample 2m"),
    });
  });
});
