import { expect, test } from "vitest";
import { createTopic, eventually, fill } from "../support/clients.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";
import { besideApache, layoutOf, listsOf, reorder, succeeds } from "../support/topic-twins.ts";

const FILTERS = ["under-replicated", "under-min-isr", "at-min-isr", "unavailable"].map((one) => `--${one}-partitions`);
const electionFile = (content: object | string) => `--path-to-json-file ${scratchFile("election.json", content)}`;

describeOnKafka("kafka-topics, kafka-leader-election and kafka-log-dirs", CURRENT_CLUSTER, (lab) => {
  test("kafka-topics lists, describes and refuses as Apache's does", async () => {
    const { alike } = besideApache(lab, "topics");
    expect(await alike("--list", "--describe")).toEqual(["\n", ""]);
    await createTopic(lab.kafka, "orders", 5, { "cleanup.policy": "compact,delete", "retention.ms": 5e9 });
    await createTopic(lab.kafka, "audit.log", [[2, 1]]);
    await createTopic(lab.kafka, "__share_group_state", [[3]]);
    const [{ topicId }] = await layoutOf(lab, "orders");
    const [listed, , described] = await alike(
      "--list",
      "--list --exclude-internal",
      "--describe",
      ["--list", "--topic", "'ord.*, audit.log'"],
      "--list --topic (?i)ORDERS|\\Qaudit.log\\E",
      "--list --topic absent",
      "--describe --partition-size-limit-per-response 2 --exclude-internal",
      "--describe --topics-with-overrides",
      "--describe --at-min-isr-partitions",
      `--describe --topic-id ${topicId}`,
      `--describe --if-exists --topic audit.log --topic-id ${topicId}`,
      `--describe --topic orders --topic-id ${"A".repeat(22)}`,
      `--describe --topic-id ${"B".repeat(21)}A`,
      "--describe --topic-id orders",
      "--describe --topic absent",
      "--describe --topic absent --if-exists",
      "--describe --topic *",
      "--delete --topic a{1,2}",
    );
    expect(listed).toBe("__share_group_state\naudit.log\norders\n");
    expect(described).toContain("\tTopic: audit.log\tPartition: 0\tLeader: 2\tReplicas: 2,1\tIsr: 2,1\tElr: \t");

    await alike(
      "--list --describe",
      "--list --bootstrap-controller 127.0.0.1:1",
      "--describe --if-exists",
      "--list --if-exists",
      "--describe --topics-with-overrides --unavailable-partitions",
      "--create",
      "--create --topic a --replica-assignment 1 --partitions 1",
      "--create --topic a_b --partitions 0",
      "--create --topic a --partitions many",
      "--create --topic a --replication-factor 0",
      "--create --topic a --replication-factor 6",
      "--create --topic a --replica-assignment 1:1",
      "--create --topic a --replica-assignment 1:2,3",
      "--create --topic a --replica-assignment 1:x",
      "--create --topic a --replica-assignment 1:77",
      "--create --topic a --config retention.ms=",
      "--create --topic a.b --config retention.ms=soon",
      "--create --topic a --config retension.ms=1",
      "--create --topic a/b",
      "--create --topic audit_log",
      "--create --topic orders",
      "--create --topic audit.log --if-not-exists",
      "--alter --topic orders",
      "--alter --topic orders --partitions 9 --config a=b",
      "--alter --topic orders --partitions 5",
      "--alter --topic orders --partitions 2",
      "--alter --topic audit.log --partitions 3 --replica-assignment 2:1,1:2",
      "--alter --topic absent --partitions 2",
      "--alter --topic absent --partitions 2 --if-exists",
      "--delete --topic absent",
      "--delete --topic absent --if-exists",
    );
    expect(await lab.partitions()).toHaveLength(7);
  });

  test("kafka-topics creates, grows and deletes with Apache's words and results", async () => {
    const { changeAlike } = besideApache(lab, "topics");
    const startWith = (layouts: Record<string, number[][]>) => async () => {
      await lab.reset();
      for (const [topic, layout] of Object.entries(layouts)) await createTopic(lab.kafka, topic, layout);
    };
    const stateOf = (show: (replicas: number[]) => unknown) => async () => ({
      partitions: (await lab.partitions()).map((one) => `${one.topic}-${one.partition} ${show(one.replicas)}`).sort(),
      configs: await lab.configs(),
    });
    const [exactly, shape] = [stateOf(String), stateOf((ids) => new Set(ids.map((id) => id % 3)).size)];
    const create = "--create --topic a.b --partitions 2 --replication-factor 3 --config cleanup.policy=compact,delete";
    expect((await changeAlike(create, startWith({}), shape)).state).toEqual({
      partitions: ["a.b-0 3", "a.b-1 3"],
      configs: { "topic a.b cleanup.policy": "compact,delete" },
    });
    await changeAlike("--create --topic a", startWith({}), shape);
    await changeAlike(["--create", "--topic", "a", "--replica-assignment", "4 : 1, 5:2,"], startWith({}), exactly);
    const two = startWith({ a: [[1, 2]], b: [[2], [3]] });
    await changeAlike("--alter --topic a --partitions 2 --replica-assignment 3:3,4:1", two, exactly);
    await changeAlike("--alter --topic a --partitions 2 --replica-assignment 5:3,4:1", two, exactly);
    const partly = await changeAlike("--alter --topic a,b --partitions 2", two, shape);
    expect([partly.code, partly.state.partitions.length]).toEqual([1, 4]);
    expect(partly.stderr).toContain("1 other topic was given more partitions.");
    expect((await changeAlike("--delete --topic a|c", two, exactly)).state.partitions).toEqual(["b-0 2", "b-1 3"]);
  });

  test("elections and log directories read as Apache's, and so does a move under way", async () => {
    const [topics, election, logDirs] = ["topics", "leader-election", "log-dirs"].map((tool) =>
      besideApache(lab, tool),
    );
    await createTopic(lab.kafka, "orders", [
      [1, 2],
      [2, 3],
      [3, 1],
    ]);
    await fill(lab.kafka, "orders", 1, 4 * MIB);
    const preferred = "--election-type preferred";
    const displace = async () => {
      for (const [partition, replicas] of [
        [1, 2],
        [2, 3],
      ].entries()) {
        await reorder(lab, "orders", partition, replicas);
        await lab.wire.electPreferredLeaders([{ topic: "orders", partition }]);
        await reorder(lab, "orders", partition, replicas.toReversed());
      }
    };
    const leaders = async () => (await layoutOf(lab, "orders")).map(({ leader }) => leader);
    const some = electionFile({ partitions: [0, 2, 7].map((partition) => ({ topic: "orders", partition })) });
    expect(await election.changeAlike(`${preferred} ${some}`, displace, leaders)).toMatchObject({ code: 1 });
    const all = await election.changeAlike("--election-type PREFERRED --all-topic-partitions", displace, leaders);
    expect(all.state).toEqual([2, 3, 3]);
    const twice = { topic: "orders", partition: 0 };
    await election.alike(
      `${preferred} --all-topic-partitions`,
      `--election-type unclean --topic orders --partition 1 --admin.config ${scratchFile("client.properties", "")}`,
      `${preferred} --topic absent --partition 0`,
      ...[{ partitions: [] }, { partitions: [twice, twice] }, { topics: [] }, "", { partitions: [{ topic: "a" }] }].map(
        (content) => `${preferred} ${electionFile(content)}`,
      ),
      "--all-topic-partitions",
      preferred,
      `${preferred} --topic orders`,
      `${preferred} --all-topic-partitions --partition 0`,
      `${preferred} --all-topic-partitions --admin.config a --command-config b`,
    );

    const [whole] = await logDirs.alike(
      "--describe",
      "--describe --broker-list 3,1, --topic-list orders,absent",
      "--describe --topic-list absent",
      "--describe --broker-list 1,8",
      "--describe --broker-list one",
      "--topic-list orders",
    );
    expect(whole).toContain(`{"partition":"orders-0","size":${lab.bytesOnDisk(2, "orders")},"offsetLag":0,`);
    expect((await logDirs.ours("--describe --format text")).stdout).toMatch(/^ +2 +\/\S+ +2 +4\.\d+ MiB .* \d+%$/m);

    const plan = scratchFile("plan.json", { partitions: [{ topic: "orders", partition: 0, replicas: [2, 4] }] });
    await succeeds(lab, `kafka-reassign-partitions --execute --reassignment-json-file ${plan} --throttle 1`);
    await eventually(async () => (await listsOf(lab, "orders"))[0].length === 3);
    const [moving, underReplicated] = await topics.alike("--describe", "--describe --under-replicated-partitions");
    expect([moving, underReplicated]).toEqual([
      expect.stringContaining("Adding Replicas: 4\tRemoving Replicas: 1"),
      "",
    ]);
    const { stdout } = await succeeds(lab, "kafka-configs --export");
    expect(stdout).toContain("  orders:\n    partitions: 3\n    replication-factor: 2\n");
    expect(stdout).not.toContain("throttled");
  });

  test("with a broker down, the filters and a failed election read as Apache's, and an unclean one names its risk", async () => {
    const [topics, election] = ["topics", "leader-election"].map((tool) => besideApache(lab, tool));
    await createTopic(
      lab.kafka,
      "orders",
      [
        [5, 1, 3],
        [1, 2, 3],
        [5, 2, 3],
      ],
      { "min.insync.replicas": 2 },
    );
    await createTopic(lab.kafka, "solo", [[5]]);
    await createTopic(lab.kafka, "pair", [[5, 1]], { "min.insync.replicas": 2 });
    await lab.kafka.kill(5, "SIGTERM");
    await eventually(async () => (await layoutOf(lab, "solo"))[0].leader === null);
    const [, , , , offline] = await topics.alike(
      ...["", ...FILTERS, FILTERS.slice(2).join(" ")].map((filter) => `--describe ${filter}`.trim()),
    );
    expect(offline).toMatch(/^\tTopic: solo\tPartition: 0\tLeader: none\tReplicas: 5\tIsr: \tElr: 5\t.*\n$/);
    await election.alike(
      "--election-type preferred --all-topic-partitions",
      "--election-type unclean --all-topic-partitions",
    );
    const created = await succeeds(lab, "kafka-topics --create --topic wide --replication-factor 5");
    expect(created.stderr).toContain("Kafka places the new partitions of wide, since each needs 5 replicas");

    // A replica that is added to a partition without a leader is up, and not in sync.
    await lab.wire.reassign([{ topic: "solo", partition: 0, replicas: [5, 4] }]);
    await eventually(async () => (await listsOf(lab, "solo"))[0].length === 2);
    for (const [flag, leader] of [
      [" --dry-run", null],
      ["", 4],
    ]) {
      const { stderr } = await succeeds(
        lab,
        `kafka-leader-election --election-type unclean --all-topic-partitions${flag}`,
      );
      expect(stderr).toContain(
        "can lose records of 1 partition, acknowledged ones too:\n    solo-0: its newest records are on broker 5\n",
      );
      expect((await layoutOf(lab, "solo"))[0].leader).toBe(leader);
    }
  });
});
