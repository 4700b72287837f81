import { expect, test } from "vitest";
import { createTopic, eventually, fill, withAdmin } from "../support/clients.ts";
import { TOKEN } from "../support/fake-balancer.ts";
import { LEVEL, serviceTools } from "../support/real-service.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";
import { ON } from "../support/simulated-service.ts";

describeOnKafka("the balancer service over HTTP", CURRENT_CLUSTER, (lab) => {
  const { serve, setLive } = serviceTools(lab);

  /** A leader and a standby, and requests that go to the standby. */
  async function servePair(...flags: string[]) {
    const args = [`--token-file ${scratchFile("token", TOKEN)}`, ...flags].join(" ");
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
    const expectTokenUnsaid = () => expect(leader.output.stdout + standby.output.stdout).not.toContain(TOKEN);
    return { leader, standby, rest, becomes, configure, expectTokenUnsaid };
  }

  test("the REST routes check their input, and change settings and exclusions through a standby too", async () => {
    const { rest, becomes, configure, expectTokenUnsaid } = await servePair();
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
    expectTokenUnsaid();
  });

  test("a removal passes to the standby, /metrics and the page follow it, and a new state topic halts the service", async () => {
    await createTopic(lab.kafka, "orders", LEVEL);
    await fill(lab.kafka, "orders", LEVEL.length, 6 * MIB);
    const expectNothingLost = await lab.underTraffic("orders", LEVEL.length);
    const { leader, standby, rest, becomes, configure, expectTokenUnsaid } = await servePair(
      `${ON} --override throttle.bytes.per.second=20000`,
    );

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
    expectTokenUnsaid();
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
