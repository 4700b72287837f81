import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createTopic, eventually, produce } from "../support/clients.ts";
import { watchService } from "../support/real-service.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

const SAMPLES = "_ballast_partition_samples";
const SEEN_MS = 6000;
const LAYOUT = [
  [1, 2, 3],
  [5, 3, 4],
  [4, 2, 3],
  [3, 1, 5],
];

describeOnKafka("the service and what people do", CURRENT_CLUSTER, (lab) => {
  const serve = (args: string) => watchService(lab.start(`kafka-balancer --listen 0 --override enable=true ${args}`));
  const ordersOn = async (id: number) => (await lab.heldBy(id)).filter((name) => name.startsWith("orders"));
  const isListed = async (id: number) => (await lab.wire.describeBrokers()).brokers.some((b) => b.id === id && b.live);

  const stop = (service: ReturnType<typeof serve>) => {
    service.child.kill("SIGTERM");
    return service.finished;
  };

  test("a broker emptied by hand and restarted stays empty, until a cancel says that it will be filled", async () => {
    await createTopic(lab.kafka, "orders", LAYOUT);
    await createTopic(lab.kafka, SAMPLES, [[2]], { "compression.type": "lz4" });
    await produce(lab.kafka, SAMPLES, ["junk"]);
    await lab.kafka.tool("configs", "--topic", SAMPLES, "--alter", "--add-config", "cleanup.policy=compact");
    const expectNothingLost = await lab.underTraffic("orders", LAYOUT.length);
    const first = serve("--uneven-for 5s");
    await first.said("LEADING");
    await eventually(async () => {
      const [{ replicas, leader }] = (await lab.wire.describeTopics([SAMPLES])).partitions;
      const [{ endOffset }] = await lab.wire.describeOffsets(leader, [{ topic: SAMPLES, partition: 0 }]);
      return replicas.length === 3 && endOffset > 1;
    });
    await stop(first);

    const held = (await lab.partitions()).filter(({ topic, replicas }) => topic === "orders" && replicas.includes(4));
    await lab.wire.reassign(held.map((one) => ({ ...one, replicas: one.replicas.map((id) => (id === 4 ? 1 : id)) })));
    await eventually(async () => (await ordersOn(4)).length === 0);
    await lab.kafka.kill(4, "SIGTERM");
    const second = serve("--uneven-for 5s");
    await second.said("LEADING");
    await lab.kafka.start(4);
    await second.said("Broker 4 was emptied by somebody");
    expect([second.events("TASK_BEGUN"), await ordersOn(4)]).toEqual([[], []]);

    expect((await lab.run("--broker-id 4 --delete --no-shutdown")).code).toBe(0);
    await stop(second);
    expect((await lab.run("--broker-id 4 --cancel")).stdout).toContain("Broker 4 will be filled");
    await serve("--uneven-for 5s").said("filling of broker 4 has ended: finished");
    await expectNothingLost();
  });

  test("a failure clock is carried over a quick restart of the service, and not into another outage", async () => {
    await createTopic(lab.kafka, "orders", LAYOUT);
    const clocksOf = async ({ child }: ReturnType<typeof serve>): Promise<number[]> => {
      const { records } = await lab.wire.openLog("_ballast_state").read(0);
      const entries = records.map(({ value }) => JSON.parse(value).entry);
      return entries.flatMap(({ holder, service }) => (holder?.pid === child.pid && service?.goneForMs[5]) || []);
    };
    const firstClockOf = async (service: ReturnType<typeof serve>) => {
      await eventually(async () => (await clocksOf(service)).length > 0);
      return (await clocksOf(service))[0];
    };
    // This allows a gap of 10 s.
    const args = "--override heal.broker.failure.threshold.ms=1000000";
    const first = serve(args);
    await first.said("LEADING");
    await lab.kafka.kill(5, "SIGTERM");
    await eventually(async () => (await clocksOf(first)).at(-1) > SEEN_MS);
    await stop(first);
    const second = serve(args);
    expect(await firstClockOf(second)).toBeGreaterThan(SEEN_MS);
    await stop(second);

    await Promise.all([lab.kafka.start(5), sleep(10_000)]);
    await eventually(() => isListed(5));
    await lab.kafka.kill(5, "SIGTERM");
    await eventually(async () => !(await isListed(5)));
    const third = serve(args);
    expect(await firstClockOf(third)).toBeLessThan(SEEN_MS);
  });
});
