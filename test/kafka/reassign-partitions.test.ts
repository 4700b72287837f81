import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { brokerResource, changeTo, topicResource } from "../../src/model/config/keys.ts";
import { createTopic, eventually, fill } from "../support/clients.ts";
import { twins } from "../support/differential.ts";
import { FILE, planFlag, stateOf, testTakingTurns } from "../support/reassign-twins.ts";
import { CURRENT_CLUSTER, TWO_DISKS } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";

const TOPICS = "--topics-to-move-json-file";
const topicsFlag = (...topics: string[]) => [
  TOPICS,
  scratchFile("topics.json", { topics: topics.map((topic) => ({ topic })) }),
];
const firstLine = (text: string) => text.split("\n")[0];

describeOnKafka("kafka-reassign-partitions beside Apache's", CURRENT_CLUSTER, (lab) => {
  const tools = () => twins(lab.kafka, "reassign-partitions");
  testTakingTurns(lab);

  test("faults and oddities have Apache's words and exit codes, and change nothing", async () => {
    const { same } = tools();
    await createTopic(lab.kafka, "a", [
      [1, 2],
      [2, 3],
    ]);
    const before = await stateOf(lab);
    const file = (content: string | object) => [FILE, scratchFile("plan.json", content)];
    const entry = { topic: "a", partition: 0, replicas: [1, 2] };
    const good = file({ partitions: [entry] });

    for (const args of [
      ["--list", "--verify"],
      ["--execute"],
      ["--list", "--throttle", "5"],
      ["--list", "--bootstrap-server", lab.kafka.bootstrap, "--bootstrap-controller", lab.kafka.controllers],
      ["--verify", ...good, "--bootstrap-controller", lab.kafka.controllers],
    ]) {
      const { apache, ours } = await same(...args);
      expect([ours.code, firstLine(ours.stderr)]).toEqual([1, firstLine(apache.stderr)]);
    }
    for (const args of [
      ["--execute", ...good, "--throttle", "fast"],
      ["--execute", ...good, ...good],
      ["--execute", FILE, "/no/such/plan.json"],
      ["--execute", ...file("")],
      ["--execute", ...file({})],
      ["--execute", ...file([])],
      ["--execute", ...file({ version: 2, partitions: [entry] })],
      ["--execute", ...file({ partitions: {} })],
      ["--execute", ...file({ partitions: [{ ...entry, partition: undefined }] })],
      ["--execute", ...file({ partitions: [{ ...entry, replicas: "1,2" }] })],
      ["--execute", ...file({ partitions: [{ ...entry, replicas: [1.5] }] })],
      ["--execute", ...file({ partitions: [entry, entry] })],
      ["--execute", ...planFlag(["a", 0, []])],
      ["--execute", ...planFlag(["a", 0, [1, 1]])],
      ["--execute", ...planFlag(["a", 0, [1, 2], ["any"]])],
      ["--execute", ...planFlag(["a", 0, [1, 44]])],
      ["--execute", ...planFlag(["b", 0, [1, 2]])],
      ["--execute", ...planFlag(["a", 7, [1, 2]])],
      ["--execute", ...planFlag(["a", 0, [1, 2, 3]]), "--disallow-replication-factor-change"],
      ["--verify", ...planFlag(["b", 0, [1, 2]])],
      ["--generate", ...topicsFlag("b"), "--broker-list", "1,2"],
      ["--generate", ...topicsFlag("a", "a"), "--broker-list", "1,2"],
      ["--generate", ...topicsFlag("a"), "--broker-list", "1,1"],
      ["--generate", ...topicsFlag("a"), "--broker-list", "1,x"],
      ["--generate", ...topicsFlag("a"), "--broker-list", "1,44"],
      ["--generate", TOPICS, scratchFile("topics.json", "{"), "--broker-list", "1,2"],
    ])
      expect.soft((await same(...args)).ours.code).toBe(1);
    for (const args of [
      ["-list=no", "stray"],
      ["--generate", ...topicsFlag(), "--broker-list", "1,2"],
      ["--execute", ...good, "--throttle", "-1"],
      ["--verify", ...planFlag(["a", 0, [2, 1]], ["a", 7, [1]])],
      ["--cancel", ...planFlag(["a", 0, []]), "--preserve-throttles"],
    ])
      expect.soft((await same(...args)).ours.code).toBe(0);
    expect(await stateOf(lab)).toEqual(before);
  });

  test("--generate has Apache's layout, moves the least, and gives a plan that Apache's script runs", async () => {
    const { apache, ours, both } = tools();
    await createTopic(lab.kafka, "orders", [
      [1, 2, 3],
      [2, 3, 1],
      [3, 1, 2],
      [1, 3, 2],
    ]);
    await createTopic(lab.kafka, "other", [[1, 2]]);
    const expectNothingLost = await lab.underTraffic("orders", 4);
    const outputs = await both("--generate", ...topicsFlag("orders"), "--broker-list", "2,3,4");
    const [theirs, mine] = [outputs.apache, outputs.ours].map(({ stdout }) => stdout.split("\n"));
    const shape = (lines: string[]) =>
      lines.with(
        4,
        lines[4].replace(/\[[\d,]+\]/g, (ids) => JSON.parse(ids).sort().join()),
      );
    expect(shape(mine)).toEqual(shape(theirs));
    expect(outputs.ours.stderr).toContain("The proposal copies 4 replicas");

    const plan = [FILE, scratchFile("plan.json", mine[4])];
    expect((await apache("--execute", ...plan)).code).toBe(0);
    expect((await ours("--verify", ...plan, "--wait", "--elect-leaders")).code).toBe(0);
    await eventually(async () => (await lab.partitions()).every(({ leader, replicas }) => leader === replicas[0]));
    expect(await lab.heldBy(1)).toEqual(["other-0"]);
    const again = await ours("--generate", "--topics", "ord.*", "--broker-list", "2,3,4", "--format", "json");
    expect(JSON.parse(again.stdout)).toMatchObject({ moves: 0, proposed: JSON.parse(mine[4]) });
    await expectNothingLost();
  });

  test("--additional throttles as Apache's does, and --cancel spares the other move, through a controller too", async () => {
    const { apache, ours, same } = tools();
    for (const topic of ["a", "b"]) {
      await createTopic(lab.kafka, topic, [[1, 2]]);
      await fill(lab.kafka, topic, 1, 6 * MIB);
    }
    const expectNothingLost = await lab.underTraffic("b", 1);
    const [planA, planB] = [planFlag(["a", 0, [1, 3]]), planFlag(["b", 0, [1, 4]])];
    await apache("--execute", ...planA, "--throttle", "1");
    expect((await same("--execute", ...planB)).ours.stdout).toContain("existing partition assignment");
    await ours("--execute", ...planB, "--additional", "--throttle", "2");
    await eventually(async () => Object.keys(await lab.configs()).length === 12);
    const both = await stateOf(lab);
    await same("--execute", ...planB, "--additional", "--throttle", "2");
    expect(await stateOf(lab)).toEqual(both);
    const controller = ["--bootstrap-controller", lab.kafka.controllers];
    expect((await same("--list", ...controller)).ours.stdout).toContain("b-0: replicas: 1,4,2");

    expect((await ours("--cancel", ...planB, ...controller)).code).toBe(0);
    const ofA = Object.entries(both.configs).filter(([name]) => !/^(topic b|broker 4)/.test(name));
    await eventually(async () => expect(await lab.configs()).toEqual(Object.fromEntries(ofA)));
    expect(await ours("--list-throttles", "--check")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("replicas of topic a is 0:3 (in use by a running move)"),
    });
    expect((await ours("--cancel", "--all", "--preserve-throttles")).stdout).toContain(
      "cancelled partition reassignment for: a-0",
    );
    expect((await ours("--list-throttles", "--check")).code).toBe(2);
    expect((await ours("--clear-throttles")).stdout).toContain(
      "Deleted leader.replication.throttled.rate of broker 3, which was 2",
    );
    await eventually(async () =>
      expect(await stateOf(lab)).toEqual({ configs: {}, moving: [], layout: ["a-0 1,2", "b-0 1,2"] }),
    );
    await expectNothingLost();
  });

  test("log directory moves match Apache's, --wait sees them through, and a dead broker stops nothing", async () => {
    const { apache, ours, same } = tools();
    await lab.kafka.start(TWO_DISKS);
    await createTopic(lab.kafka, "a", [[TWO_DISKS, 1]]);
    await createTopic(lab.kafka, "b", [[1, 2]]);
    await fill(lab.kafka, "a", 1, 6 * MIB);
    const expectNothingLost = await lab.underTraffic("a", 1);
    const dirsOf = async (topic: string) =>
      (await lab.wire.describeLogDirs(TWO_DISKS))
        .filter(({ replicas }) => replicas.some((r) => r.topic === topic))
        .map(({ path }) => path);
    const [home] = await dirsOf("a");
    const away = ["data", "spare"].map((name) => join(lab.kafka.dirOf(TWO_DISKS), name)).find((dir) => dir !== home);
    const plan = planFlag(["a", 0, [TWO_DISKS, 1], [away, "any"]]);

    const turns = [];
    for (const [first, second] of [
      [apache, ours],
      [ours, apache],
    ]) {
      const executed = await first("--execute", ...plan, "--replica-alter-log-dirs-throttle", "1");
      await eventually(async () => Object.keys(await lab.configs()).length === 1);
      const configs = await lab.configs();
      expect((await same("--verify", ...plan)).ours.stdout).toContain(`replica a-0-${TWO_DISKS} is still in progress`);
      const cancelled = await second("--cancel", ...plan);
      await eventually(async () => expect([await dirsOf("a"), await lab.configs()]).toEqual([[home], {}]));
      turns.push([executed.stdout, configs, cancelled.stdout]);
    }
    expect(turns[1]).toEqual(turns[0]);
    expect((await same("--verify", ...plan)).ours.stdout).toContain("is not being moved from log dir");
    const typo = await ours("--execute", ...planFlag(["b", 0, [1, TWO_DISKS], ["any", "/nowhere"]]));
    expect(typo).toMatchObject({ code: 1, stdout: `Error: Failed to alter dir for b-0-${TWO_DISKS}\n` });

    const rollback = scratchFile("rollback.json");
    const both = planFlag(["a", 0, [TWO_DISKS, 1], [away, "any"]], ["b", 0, [1, 2, TWO_DISKS], ["any", "any", away]]);
    const flags = ["--wait", "--replica-alter-log-dirs-throttle", "50MB", "--rollback-file", rollback];
    expect(await ours("--execute", ...both, ...flags)).toMatchObject({ code: 0 });
    await eventually(async () =>
      expect([await dirsOf("a"), await dirsOf("b"), await lab.configs()]).toEqual([[away], [away], {}]),
    );
    await same("--verify", ...both);
    expect(JSON.parse(readFileSync(rollback, "utf8")).partitions).toMatchObject([
      { replicas: [TWO_DISKS, 1], log_dirs: [home, expect.any(String)] },
      { replicas: [1, 2] },
    ]);

    await lab.kafka.kill(TWO_DISKS, "SIGTERM");
    await eventually(async () => (await lab.wire.describeBrokers()).brokers.some(({ live }) => !live));
    const changes = [
      changeTo({ resource: brokerResource(TWO_DISKS), key: "x" }, null),
      changeTo({ resource: topicResource("b"), key: "retention.ms" }, null),
    ];
    expect((await lab.wire.alterConfigs(changes)).map(({ item }) => item)).toEqual([changes[0]]);
    await lab.setConfig("broker", 1, "leader.replication.throttled.rate", "77000000");
    const repair = planFlag(["a", 0, [1, 2]]);
    const started = await ours("--execute", ...repair, "--throttle", "50MB");
    expect(started).toMatchObject({ code: 0, stderr: expect.stringContaining(`Broker ${TWO_DISKS} is down`) });
    expect((await ours("--verify", ...repair, "--wait")).code).toBe(0);
    await eventually(async () =>
      expect(await lab.configs()).toEqual({ "broker 1 leader.replication.throttled.rate": "77000000" }),
    );
    await expectNothingLost();
  });
});
