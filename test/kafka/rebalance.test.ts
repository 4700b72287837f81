import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createTopic, eventually, fill } from "../support/clients.ts";
import { range } from "../support/random.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";
import { sampleKnownTraffic } from "../support/traffic-trial.ts";

describeOnKafka("rebalancing", CURRENT_CLUSTER, (lab) => {
  test("a cluster grown by two brokers is levelled, and Kafka's own description agrees", async () => {
    // Racks a, b and c have brokers 1 and 4, 2 and 5, and 3; the new brokers are 6 in c and 7 in a.
    const layout = range(42)
      .map((p) => [[1, 4][p % 2], [2, 5][(p >> 1) % 2], 3])
      .map((ids, p) => [...ids.slice(p % 3), ...ids.slice(0, p % 3)]);
    await createTopic(lab.kafka, "orders", layout);
    await fill(lab.kafka, "orders", layout.length, MIB / 4);
    await lab.kafka.start(6, 7);
    await eventually(async () => (await lab.wire.describeBrokers()).brokers.filter(({ live }) => live).length === 7);
    const configs = await lab.configs();
    const expectNothingLost = await lab.underTraffic("orders", layout.length);
    expect((await lab.run("kafka-rebalance-cluster --rebalance-dry-run --check")).code).toBe(2);

    const result = await lab.run("kafka-rebalance-cluster --rebalance --format json");
    // Onto broker 7, onto broker 6, and one from broker 2, which starts with 22.
    expect(JSON.parse(result.stdout), result.stderr).toMatchObject({ result: "rebalanced", moves: 14 + 21 + 1 });

    const described = [
      ...(await lab.kafka.tool("topics", "--describe", "--topic", "orders")).matchAll(
        /Leader: (\d+)\tReplicas: ([\d,]+)\tIsr: ([\d,]+)/g,
      ),
    ];
    const countsBy = (column: number) =>
      range(7, 1).map((id) => described.filter((row) => row[column].split(",").includes(String(id))).length);
    const even = [14, 21, 21, 14, 21, 21, 14];
    expect([countsBy(1), countsBy(2), countsBy(3)]).toEqual([Array(7).fill(6), even, even]);
    expect(await lab.configs()).toEqual(configs);
    expect(await lab.run("kafka-rebalance-cluster --rebalance-dry-run --check")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("nothing to move"),
    });
    await expectNothingLost();
  });

  test("a stored policy brings a topic to its pool and its leaders to their rack", async () => {
    const layout = range(6).map(
      (p) =>
        [
          [1, 2],
          [2, 3],
          [3, 1],
        ][p % 3],
    );
    await createTopic(lab.kafka, "logs", layout);
    const expectNothingLost = await lab.underTraffic("logs", layout.length);
    const { rack } = (await lab.wire.describeBrokers()).brokers.find(({ id }) => id === 5);
    const policy = scratchFile("policy.yaml");
    writeFileSync(policy, `pools: {archive: [4, 5]}\ntopics: [{match: logs, pool: archive, leader_racks: [${rack}]}]`);
    expect(await lab.run("kafka-rebalance-cluster --set-placement", policy)).toMatchObject({ code: 0 });
    expect(await lab.run("kafka-rebalance-cluster --rebalance")).toMatchObject({ code: 0 });

    const logs = (await lab.partitions()).filter(({ topic }) => topic === "logs");
    expect(logs.map(({ leader, replicas }) => [leader, ...replicas])).toEqual(layout.map(() => [5, 5, 4]));
    expect(await lab.run("kafka-rebalance-cluster --report --check")).toMatchObject({ code: 0 });
    await expectNothingLost();
  });

  test("with --copy-within-rack, under 5% of a scale-out and of a removal crosses racks", async () => {
    // Brokers 4 and 5 are empty, in the racks of 1 and 2.
    const layout = range(4).map((p) => range(3, p).map((id) => 1 + (id % 3)));
    await createTopic(lab.kafka, "orders", layout);
    await fill(lab.kafka, "orders", layout.length, 4 * MIB);
    for (const command of ["kafka-rebalance-cluster --rebalance", "--broker-id 1 --delete --no-shutdown"]) {
      const stop = lab.watch(async () => {
        const moving = await lab.wire.listReassignments();
        const partitions = (await lab.partitions()).filter(({ topic }) => topic === "orders");
        const copies = partitions.flatMap(({ partition, leader, isr }) => {
          const adding = moving.find((one) => one.topic === "orders" && one.partition === partition)?.adding ?? [];
          return adding.filter((id) => !isr.includes(id)).map((id) => ({ partition, crosses: id % 3 !== leader % 3 }));
        });
        // What Kafka's own rebalancing does every five minutes.
        await lab.wire.electPreferredLeaders(copies.map(({ partition }) => ({ topic: "orders", partition })));
        return copies;
      });
      // Kafka lets ten seconds' worth through at once, and the copies must outlast that to be seen.
      const result = await lab.run(`${command} --copy-within-rack --throttle 500KB --format json`);
      const copies = (await stop()).flatMap(({ value }) => value);
      expect([result.code, copies.length > 10], result.stderr).toEqual([0, true]);
      const { cross_rack_bytes, bytes, cordoned = true } = JSON.parse(result.stdout);
      expect([cross_rack_bytes < 0.05 * bytes, cordoned]).toEqual([true, true]);
      expect(copies.filter(({ crosses }) => crosses).length / copies.length).toBeLessThan(0.05);
    }
  });

  test("--sample finds known produce and consume rates", async () => {
    const { writes, reads, unreadBytesPerSec } = await sampleKnownTraffic(lab.kafka);
    expect([writes.length, reads.length, unreadBytesPerSec]).toEqual([6, 3, [0, 0, 0]]);
    for (const ratio of writes) expect(Math.abs(ratio - 1)).toBeLessThan(0.1);
    for (const ratio of reads) expect(Math.abs(ratio - 1)).toBeLessThan(0.15);
  });
});
