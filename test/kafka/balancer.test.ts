import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createTopic, eventually, fill, startPacedWrites, withAdmin } from "../support/clients.ts";
import { TOKEN } from "../support/fake-balancer.ts";
import { watchService } from "../support/real-service.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";
import { ON } from "../support/simulated-service.ts";

/** Level over five brokers, of which 3 is alone in its rack. */
const LEVEL = [
  [1, 2, 3],
  [5, 3, 4],
  [4, 2, 3],
  [3, 1, 5],
  [2, 3, 1],
  [4, 5, 3],
];

describeOnKafka("the balancer service", CURRENT_CLUSTER, (lab) => {
  const serve = (args: string) => watchService(lab.start(`kafka-balancer --listen 0 ${args}`));
  const setLive = async (setting: string) => {
    const alter = `--entity-type brokers --entity-default --alter --add-config confluent.balancer.${setting}`;
    expect((await lab.run(`kafka-configs ${alter}`)).code).toBe(0);
  };
  const ordersOn = async (id: number) => (await lab.heldBy(id)).filter((name) => name.startsWith("orders"));

  test("a new broker is filled although the leader is killed in mid-move, and once killed is healed in time", async () => {
    await createTopic(lab.kafka, "orders", LEVEL);
    await fill(lab.kafka, "orders", LEVEL.length, 8 * MIB);
    const expectNothingLost = await lab.underTraffic("orders", LEVEL.length);
    const args = `${ON} --override throttle.bytes.per.second=50000 --override heal.broker.failure.threshold.ms=6000`;
    const leader = serve(args);
    await leader.said("LEADING");
    const standby = serve(args);
    await Promise.all([standby.said("STANDING_BY"), lab.kafka.start(6)]);

    await lab.untilMoving();
    expect(leader.events("TASK_BEGUN")).toMatchObject([{ task: "fill", broker_ids: [6] }]);
    leader.child.kill("SIGKILL");
    await standby.said("Carrying on with the filling of broker 6");
    expect(await lab.configs()).toMatchObject({ "broker 6 follower.replication.throttled.rate": "50000" });
    // At the old rate the rest would take longer than this test waits.
    await setLive("throttle.bytes.per.second=20000000");
    await standby.said("filling of broker 6 has ended: finished");
    expect([await ordersOn(3), await ordersOn(6)].map(({ length }) => length)).toEqual([3, 3]);
    expect(await lab.configs()).toEqual({});

    await lab.kafka.kill(6);
    await standby.said("Broker 6 is down");
    await sleep(3000);
    expect([(await ordersOn(6)).length, await lab.wire.listReassignments()]).toEqual([3, []]);
    await standby.said("healing of broker 6 has ended: finished");
    const [down, begun] = ["BROKER_DOWN", "TASK_BEGUN"].map((code) => Date.parse(standby.events(code)[0].time));
    expect(begun - down).toBeGreaterThanOrEqual(5500);
    expect(await lab.heldBy(6)).toEqual([]);
    expect((await lab.partitions()).filter(({ isr }) => isr.length < 3)).toEqual([]);
    await expectNothingLost();

    standby.child.kill("SIGTERM");
    expect((await standby.finished).code).toBe(0);
    expect((await lab.run("kafka-rebalance-cluster --status")).stdout).toContain("service is stopped");
  });

  test("a hot spot is levelled only under ANY_UNEVEN_LOAD, and a removal that is typed goes through the service", async () => {
    // Every broker has two partitions, but the four busy ones are on brokers 1 and 2.
    await createTopic(lab.kafka, "hot", [[1], [1], [2], [2]]);
    await createTopic(lab.kafka, "cold", [[3], [3], [4], [4], [5], [5]]);
    const writes = await startPacedWrites(lab.kafka, "hot", 4, 100);
    const expectNothingLost = await lab.underTraffic("hot", 4);
    const hotBrokers = async () =>
      new Set((await lab.partitions()).flatMap(({ topic, replicas }) => (topic === "hot" ? replicas : []))).size;
    const service = serve(`${ON} --uneven-for 4s --goals replicas,network-in`);
    try {
      await service.said("LEADING");
      await sleep(10_000);
      expect([service.events("TASK_BEGUN"), await hotBrokers()]).toEqual([[], 2]);
      await setLive("heal.uneven.load.trigger=ANY_UNEVEN_LOAD");
      await service.said("self-balancing has ended: finished");
      expect(service.events("TASK_BEGUN")[0].message).toContain("network-in on broker");
      expect(await hotBrokers()).toBe(4);
    } finally {
      await writes.stop();
    }

    await setLive("enable=false");
    await lab.kafka.tool(
      "configs",
      ..."--entity-type brokers --entity-default --alter --add-config confluent.balancer.enable=true".split(" "),
    );
    try {
      expect(await lab.run("kafka-rebalance-cluster --status")).toMatchObject({
        stdout: expect.stringMatching(/^Balancer status: DISABLED\n/),
        stderr: expect.stringMatching(/Another tool has set[\s\S]*confluent\.balancer\.enable/),
      });
    } finally {
      await lab.run(
        "kafka-configs --entity-type brokers --entity-default --alter --delete-config confluent.balancer.enable",
      );
      await setLive("enable=false");
    }
    const removal = await lab.run("--broker-id 5 --delete --no-shutdown");
    expect(removal).toMatchObject({ code: 0, stderr: expect.stringContaining("Following the kafka-balancer service") });
    expect(await lab.heldBy(5)).toEqual([]);
    await expectNothingLost();

    service.child.kill("SIGTERM");
    await service.finished;
    await serve(`${ON} --uneven-for 1m`).said("HISTORY_RESTORED");
  });

  test("the REST routes steer it through a standby too, /metrics and the page follow, and a new state topic halts it", async () => {
    await createTopic(lab.kafka, "orders", LEVEL);
    await fill(lab.kafka, "orders", LEVEL.length, 6 * MIB);
    const expectNothingLost = await lab.underTraffic("orders", LEVEL.length);
    const args = `--token-file ${scratchFile("token", TOKEN)} --override throttle.bytes.per.second=20000`;
    const leader = serve(args);
    await leader.said("LEADING");
    const standby = serve(args);
    await standby.said("STANDING_BY");
    const { clusterId } = await lab.wire.describeBrokers();
    const rest = async (method: string, path: string, body?: object, token = TOKEN) => {
      const response = await standby.fetch(`/kafka/v3/clusters/${clusterId}${path}`, {
        method,
        headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
        body: body && JSON.stringify(body),
      });
      return { code: response.status, ...JSON.parse((await response.text()) || "{}") };
    };
    const becomes = (path: string, expected: object) =>
      eventually(async () => expect(await rest("GET", path)).toMatchObject(expected));
    const configure = (key: string, value: string) =>
      rest("PUT", `/broker-configs/confluent.balancer.${key}`, { value });

    await becomes("/balancer", { kind: "KafkaBalancerStatus", status: "DISABLED" });
    expect((await rest("DELETE", "/brokers/4", undefined, `not-${TOKEN}`)).code).toBe(401);
    expect([(await rest("DELETE", "/brokers/44")).code, (await configure("enable", "yes!")).code]).toEqual([404, 400]);
    expect((await configure("enable", "true")).code).toBe(204);
    await becomes("/balancer", { status: "ENABLED" });
    expect((await lab.run("kafka-configs --broker-defaults --describe")).stdout).toContain("balancer.enable=true");

    const exclusion = { data: [{ broker_id: 5, reason: "new disks" }] };
    expect((await rest("POST", "/broker-replica-exclusions:create", exclusion)).code).toBe(201);
    expect(await rest("GET", "/broker-replica-exclusions")).toMatchObject(exclusion);
    await eventually(async () => expect(await lab.configs()).toEqual({ "broker 5 cordoned.log.dirs": "*" }));
    expect((await rest("POST", "/broker-replica-exclusions:delete", exclusion)).code).toBe(200);
    await eventually(async () => expect(await lab.configs()).toEqual({}));

    expect(await rest("DELETE", "/brokers/4?should_shutdown=false")).toMatchObject({ code: 202, broker_id: 4 });
    await eventually(async () => (await lab.configs())["broker 1 follower.replication.throttled.rate"] === "20000");
    expect(await rest("POST", "/brokers:delete", { broker_ids: [5] })).toMatchObject({
      code: 400,
      message: expect.stringContaining("one operation runs at a time"),
    });
    await becomes("/brokers/4/tasks/remove-broker", { task_status: "IN_PROGRESS" });
    expect(await (await standby.fetch("/")).text()).toMatch(/[Rr]emoval of broker 4/);
    expect(await leader.metrics()).toMatchObject({ kafka_balancer_leader: 1, kafka_balancer_operation_running: 1 });

    // The release is what spares the standby its wait for silence.
    leader.child.kill("SIGTERM");
    expect((await leader.finished).code).toBe(0);
    const { records } = await lab.wire.openLog("_ballast_state").read(0);
    expect(records.filter(({ value }) => JSON.parse(value).entry.type === "release")).toHaveLength(1);
    await standby.said("Carrying on with the removal of broker 4");
    expect((await configure("throttle.bytes.per.second", "20MB")).code).toBe(204);
    await becomes("/brokers/4/tasks/remove-broker", { task_status: "SUCCESS" });
    expect(await lab.heldBy(4)).toEqual([]);
    await eventually(async () =>
      expect(await standby.metrics()).toMatchObject({
        kafka_balancer_leader: 1,
        kafka_balancer_operation_running: 0,
        'kafka_balancer_broker_excluded{broker="4"}': 1,
        'kafka_balancer_broker_load{broker="1",goal="replicas"}': 6,
      }),
    );
    expect((await standby.fetch("/healthz")).status).toBe(200);
    expect(leader.output.stdout + standby.output.stdout).not.toContain(TOKEN);
    await expectNothingLost();

    await withAdmin(lab.kafka, (admin) => admin.deleteTopics({ topics: ["_ballast_state"] }));
    await eventually(async () => expect((await lab.wire.describeTopics(["_ballast_state"])).partitions).toEqual([]));
    await setLive("disk.max.load=0.8");
    await standby.said("STATE_LOST");
    expect(standby.events("STATE_LOST")[0].details).toContain("excluded: broker 4 (being removed)");
    await becomes("/balancer", { status: "ERROR" });
    expect((await rest("DELETE", "/brokers/5")).code).toBe(503);
  });
});
