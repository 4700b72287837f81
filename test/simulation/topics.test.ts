import { describe, expect, onTestFinished, test, vi } from "vitest";
import { topics } from "../../src/cli/topics/command.ts";
import { ClusterError } from "../../src/model/errors.ts";
import { runAny } from "../support/any-command.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const run = (world: World, line: string, options = {}) => {
  const [name, ...words] = line.split(" ");
  return runAny(world, name, ["--bootstrap-server", "simulated:9092", ...words], options);
};
const listsOf = (world: World, topic: string) => world.kafka.topics.get(topic)?.map(({ replicas }) => replicas);
const startRemoval = (world: World) => world.run("--broker-id 4 --delete --throttle 1kB --wait-timeout 3s");
const CREATE = "topics --create --topic new --partitions 6 --replication-factor 2";

describe("new partitions", () => {
  test("stay off a leaving broker and a dead one, on a Kafka that has no cordons, and are shown when it returns", async () => {
    const world = new World({ major: 3, lagMs: 300 }).usualTopics();
    await startRemoval(world);
    world.kafka.stopBroker(5);
    expect(await run(world, CREATE)).toMatchObject({ code: 0, stdout: "Created topic new.\n", stderr: "" });
    expect(new Set(listsOf(world, "new").flat())).toEqual(new Set([1, 2, 3]));
    expect(world.kafka.topics.get("new")[0].history[0].atMs).toBeLessThanOrEqual(world.clock.monotonicMs() - 300);
  });

  test("go where the dry run said, with a word about keys", async () => {
    const world = new World().topic("orders", [
      [1, 2],
      [2, 3],
      [3, 1],
    ]);
    const grow = "topics --alter --topic orders --partitions 5";
    const planned = await run(world, `${grow} --dry-run`);
    expect(listsOf(world, "orders")).toHaveLength(3);
    const done = await run(world, grow);
    const added = listsOf(world, "orders").slice(3);
    expect(added.flat().sort()).toEqual([4, 4, 5, 5]);
    expect(planned.stdout).toContain(
      `to topic orders, on these brokers:\n  orders-3: ${added[0]}\n  orders-4: ${added[1]}\n`,
    );
    for (const { stderr } of [planned, done]) expect(stderr).toMatch(/keys map to other.*\n.*orders: from 3 to 5/);
  });

  test.each([
    [
      "placement constraints",
      "confluent.placement.constraints says",
      (world: World) => world.setConfig("topic", "orders", "confluent.placement.constraints", "{}"),
    ],
    [
      "too few brokers",
      "only brokers 1 and 2 may take them",
      (world: World) => world.rebalancer("--exclude 3").finished,
    ],
    [
      "a hidden state",
      "not allowed to read topic _ballast_state",
      (world: World) => world.kafka.hiddenTopics.add("_ballast_state"),
    ],
  ])("are placed by Kafka, with a note, under %s", async (_, words, prepare) => {
    const world = new World({ brokers: 3, major: 3 }).topic("orders", [[1, 2, 3]]);
    await prepare(world);
    const { code, stdout } = await run(world, "topics --alter --topic orders --partitions 2 --format json");
    expect([code, listsOf(world, "orders").length]).toEqual([0, 2]);
    expect(JSON.parse(stdout)).toMatchObject({
      topics: [{ topic: "orders", partition_count: 2, new_partitions: null }],
      warnings: [{ code: "KEYS_REMAPPED" }, { code: "PLACED_BY_KAFKA", message: expect.stringContaining(words) }],
    });
  });

  test("are not asked for a second time after a time-out, and wait for a quota that outlasts a minute", async () => {
    const world = new World();
    const writes = [];
    const timingOut = async (call, perform, items) => {
      if (call !== "addPartitions") return perform();
      writes.push(...items);
      return [{ request: items[0], error: refusal("REQUEST_TIMED_OUT", "no answer", true) }];
    };
    expect([(await run(world, CREATE, { intercept: timingOut })).code, writes.length]).toEqual([1, 1]);

    let mutedUntilMs = 0;
    const muting = async (call, perform) => {
      if (world.clock.monotonicMs() < mutedUntilMs)
        throw new ClusterError({ code: "OVER_QUOTA", message: "Held back." }, { retriable: true });
      if (call === "validatePartitions") mutedUntilMs = world.clock.monotonicMs() + 200_000;
      return perform();
    };
    expect(await run(world, CREATE, { intercept: muting })).toMatchObject({ code: 0, stderr: "Held back. Waiting.\n" });
  });
});

describe("--delete", () => {
  test("shows what a pattern matches, and spares our topics only while an operation runs", async () => {
    const world = new World().usualTopics();
    expect((await run(world, "topics --delete --topic .*s --dry-run")).stdout).toBe(
      "Would delete topic clicks, with 4 partitions\nWould delete topic orders, with 8 partitions\nNothing has changed: this was a dry run.\n",
    );
    await startRemoval(world);
    for (const flag of ["", " --dry-run"]) {
      const { code, stdout, stderr } = await run(world, `topics --delete --topic .*${flag}`);
      expect([code, stdout + stderr]).toEqual([
        1,
        expect.stringMatching(/_ballast_state cannot be deleted.*--cancel/s),
      ]);
    }
    expect(world.kafka.topics.size).toBe(3);
    await world.run("--broker-id 4 --cancel");
    expect(await run(world, "topics --delete --topic _ballast_.*")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("go with it"),
    });
    expect([...world.kafka.topics.keys()]).toEqual(["orders", "clicks"]);
  });

  test("as a dry run names what the real one would delete in spite of a refusal", async () => {
    const world = new World().usualTopics();
    world.kafka.lacks = ({ operation, topic }) => operation === "Delete" && topic === "clicks";
    expect(await run(world, "topics --delete --topic .* --dry-run")).toMatchObject({
      code: 1,
      stdout: "Would delete topic orders, with 8 partitions\nNothing has changed: this was a dry run.\n",
      stderr: expect.stringMatching(/Delete on topic clicks.*1 other topic would be deleted/s),
    });
  });

  test("warns where a pattern reaches the committed offsets", async () => {
    const world = new World().usualTopics().topic("__consumer_offsets", [[1]]);
    const dryRun = (pattern: string) => run(world, `topics --delete --topic ${pattern} --dry-run`);
    expect((await dryRun(".*")).stderr).toMatch(/committed offsets.*__consumer_offsets/s);
    expect(await dryRun("(?!__).*")).toMatchObject({ code: 0, stderr: "" });
  });

  test("takes a state topic that has no leader, which is the way out of that", async () => {
    const world = new World().usualTopics();
    await startRemoval(world);
    for (const id of listsOf(world, "_ballast_state")[0]) world.kafka.stopBroker(id);
    expect((await run(world, "topics --delete --topic _ballast_state")).stderr).toContain("cannot be read");
    expect(world.kafka.topics.has("_ballast_state")).toBe(false);
  });

  test.each([
    ["topics --delete --if-exists --topic=", "shell variable"],
    ["topics --describe --topic=", "shell variable"],
    ["topics --create --topic --if-not-exists", "shell variable"],
    ["topics --delete --topic orders --topic-id --dry-run", "shell variable"],
    ["topics --delete --topic orders –dry-run", "belongs to no flag"],
    ["leader-election --election-type unclean --partition 0 --topic=", "shell variable"],
  ])("%s is refused before it connects", async (line, words) => {
    const { code, stdout, stderr, deeds } = await run(new World(), line);
    expect([code, stdout + stderr, deeds.flat()]).toEqual([1, expect.stringContaining(words), []]);
  });
});

test("--describe of 20,000 partitions prints as it reads, and stops when the reader has gone", async () => {
  const world = new World();
  for (const at of range(40))
    world.topic(
      `topic-${at}`,
      range(500).map(() => [1]),
      0,
    );
  const describe = async (readsAll: boolean) => {
    const written: number[] = [];
    const stdout = {
      write: (text: string) => text && written.push(text.split("\n").length - 1),
      get isBroken() {
        return !readsAll && written.length > 0;
      },
    };
    const command = { run: (name, args, context) => topics.run(name, args, { ...context, stdout }) };
    return { ...(await world.run("--describe", { command })), written };
  };
  expect(await describe(true)).toMatchObject({ code: 0, written: Array(10).fill(2004) });
  expect(await describe(false)).toMatchObject({ code: 0, stderr: "", written: [2004] });
});

describe("kafka-leader-election", () => {
  test.each(["--all-topic-partitions", "--path-to-json-file FILE"])(
    "%s gives a demoted broker no leader",
    async (choice) => {
      const world = new World({ leaderRebalanceMs: Infinity });
      await world.topic("other", [[1, 3]]).rebalancer("--demote 2").finished;
      world.topic("orders", [
        [1, 2],
        [1, 3],
        [1, 4],
      ]);
      for (const [partition, replicas] of [
        [2, 1],
        [3, 1],
      ].entries())
        world.kafka.reassign({ topic: "orders", partition, replicas });
      const file = scratchFile("election.json", {
        partitions: [0, 1].map((partition) => ({ topic: "orders", partition })),
      });
      const line = `leader-election --election-type preferred ${choice.replace("FILE", file)}`;
      const leaders = () => world.kafka.topics.get("orders").map(({ leader }) => leader);

      const planned = JSON.parse((await run(world, `${line} --dry-run --format json`)).stdout);
      expect([planned.partitions.map(({ outcome }) => outcome), leaders()]).toEqual([
        ["demoted", "elected"],
        [1, 1, 1],
      ]);
      expect(await run(world, line)).toMatchObject({
        code: 0,
        stdout: "Successfully completed leader election (PREFERRED) for partitions orders-1\n",
        stderr: expect.stringMatching(/demoted broker 2:\n +orders: partition 0\n/),
      });
      expect(leaders()).toEqual([1, 3, 1]);
    },
  );

  test("a name that no topic can have fails by itself, and holds up no other election", async () => {
    const world = new World().topic("orders", [[1, 2]]);
    const file = scratchFile("election.json", {
      partitions: ["a b", "orders"].map((topic) => ({ topic, partition: 0 })),
    });
    expect(await run(world, `leader-election --election-type unclean --path-to-json-file ${file}`)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^Valid replica already elected for partitions orders-0\nError .* a b-0/),
      stderr: expect.stringContaining("Check the names and numbers"),
    });
  });

  test("a dry run names what an unclean election can lose, and fails where the real run would", async () => {
    const world = new World().topic("orders", [[1, 2], [3], [4, 5]]);
    for (const id of [2, 1, 3]) world.kafka.stopBroker(id);
    world.kafka.startBroker(2);
    expect(await run(world, "leader-election --election-type unclean --all-topic-partitions --dry-run")).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(
        /^Would elect an unclean leader for orders-0, .*\nCould not .* orders-1\. .*\nNothing/,
      ),
      stderr: expect.stringContaining(
        "1 partition, acknowledged ones too:\n    orders-0: its newest records are on broker 1\n",
      ),
    });
  });
});

test.each([
  ["topics --alter --topic orders --partitions 9"],
  ["reassign-partitions --generate --topics orders --broker-list 1,2,3,4"],
])("%s lists the brokers once, and reads no other topic's configs", async (line) => {
  const { prototype } = SimulatedCluster;
  const [brokers, configs] = [vi.spyOn(prototype, "describeBrokers"), vi.spyOn(prototype, "describeConfigs")];
  onTestFinished(() => void vi.restoreAllMocks());
  expect((await run(new World().usualTopics(), line)).code).toBe(0);
  const topics = configs.mock.calls.flatMap(([, resources]) => resources.filter(({ type }) => type === "topic"));
  expect([brokers.mock.calls.length, topics]).toEqual([1, [{ type: "topic", name: "orders" }]]);
});

test("kafka-log-dirs shows a failed directory in each of its forms", async () => {
  const world = new World({ brokers: 1 }).topic("orders", [[1]], 2 ** 28).disks(1, 2 ** 30, 2 ** 30);
  world.kafka.failLogDir(1, "/b");
  expect((await run(world, "log-dirs --describe --format text")).stdout).toBe(
    [
      "broker  log directory  replicas     size   disk     free  used",
      "     1  /a                    1  256 MiB  1 GiB  768 MiB   25%",
      "     1  /b                    -        -      -        -     -  offline\n",
    ].join("\n"),
  );
  expect((await run(world, "log-dirs --describe")).stdout).toContain(
    '{"partitions":[],"error":"org.apache.kafka.common.errors.KafkaStorageException","logDir":"/b"}',
  );
  const { brokers } = JSON.parse((await run(world, "log-dirs --describe --format json")).stdout);
  expect(brokers[0].logDirs.map(({ totalBytes }) => totalBytes)).toEqual([2 ** 30, null]);
});

describe("declared topics", () => {
  const apply = (world: World, text: string, flags = "") =>
    run(world, `configs --apply ${scratchFile("state.yaml", `topics: ${text}`)}${flags}`, {
      answer: flags ? undefined : true,
    });

  test("are created with their configs and grown, and only once confirmed", async () => {
    const world = new World().topic("orders", [[1, 2]]);
    const text =
      "{orders: {partitions: 3}, new: {partitions: 2, replication-factor: 2, min.insync.replicas: 2, a: null}}";
    const before = world.layout();
    expect((await apply(world, text, " --check")).code).toBe(2);
    expect((await apply(world, text, " --dry-run")).stderr).toContain("Topic new: min.insync.replicas is 2, with 2");
    const declined = await run(world, `configs --apply ${scratchFile("state.yaml", `topics: ${text}`)}`, {
      answer: false,
    });
    expect([declined.code, world.layout()]).toEqual([1, before]);
    expect((await apply(world, text)).stdout).toMatch(/~ partitions: 1 -> 3\n +topic new \(new\)\n.*Made 4 changes/s);
    expect([listsOf(world, "orders").length, listsOf(world, "new").flat().length]).toEqual([3, 4]);
    expect(world.configs()).toEqual({ "min.insync.replicas of topic new": "2" });
  });

  test("are not taken for missing where ACLs hide them", async () => {
    const world = new World().topic("orders", [[1, 2]]);
    world.kafka.hiddenTopics.add("orders");
    const { code, stdout, stderr } = await apply(world, "{orders: {partitions: 1, replication-factor: 2}}", " --check");
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining("Describe on topic orders")]);
  });

  test("are never shrunk or given another factor, which --check counts; a move under way counts as made", async () => {
    const world = new World().topic("orders", [
      [1, 2],
      [2, 3],
    ]);
    world.kafka.reassign({ topic: "orders", partition: 0, replicas: [1, 4] });
    expect((await apply(world, "{orders: {partitions: 2, replication-factor: 2}}", " --check")).code).toBe(0);
    const text = "{orders: {partitions: 1, replication-factor: 3}}";
    expect((await apply(world, text, " --check")).code).toBe(2);
    const { code, stdout } = await apply(world, text, " --format json");
    expect([code, listsOf(world, "orders").length]).toEqual([0, 2]);
    expect(JSON.parse(stdout)).toMatchObject({
      result: "differs",
      changes: [],
      not_applied: [
        { before: "2", after: "1" },
        { before: "2", after: "3" },
      ],
      commands: [
        expect.stringMatching(
          /^kafka-reassign-partitions --bootstrap-server simulated:9092 --generate --topics orders --replication-factor 3 /,
        ),
      ],
    });
  });
});
