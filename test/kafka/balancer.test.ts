import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createTopic, fill, startPacedWrites } from "../support/clients.ts";
import { LEVEL, serviceTools } from "../support/real-service.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";
import { ON } from "../support/simulated-service.ts";

describeOnKafka("the balancer service", CURRENT_CLUSTER, (lab) => {
  const { serve, setLive } = serviceTools(lab);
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

  test("a hot spot is levelled only under ANY_UNEVEN_LOAD, and a restarted service knows the history", async () => {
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

    await expectNothingLost();

    service.child.kill("SIGTERM");
    await service.finished;
    await serve(`${ON} --uneven-for 1m`).said("HISTORY_RESTORED");
  });

  test("a setting that Apache's script gives the brokers is named, and does not count", async () => {
    await serve(ON).said("LEADING");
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
    }
  });

  test("a removal that is typed goes through the service, although balancing is off", async () => {
    await createTopic(lab.kafka, "orders", LEVEL);
    const expectNothingLost = await lab.underTraffic("orders", LEVEL.length);
    await serve(ON).said("LEADING");
    await setLive("enable=false");
    const removal = await lab.run("--broker-id 5 --delete --no-shutdown");
    expect(removal).toMatchObject({ code: 0, stderr: expect.stringContaining("Following the kafka-balancer service") });
    expect(await lab.heldBy(5)).toEqual([]);
    await expectNothingLost();
  });
});
