import { expect, onTestFinished, test } from "vitest";
import { createTopic, eventually, fill, producerOf } from "../support/clients.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

describeOnKafka("what if", CURRENT_CLUSTER, (lab) => {
  async function json(args: string) {
    const { stdout, stderr } = await lab.run(`${args} --format json`);
    return { ...JSON.parse(stdout), stderr };
  }

  test("--lose foretells what Kafka does when a rack stops, and a plan for absent brokers is refused", async () => {
    const { kafka } = lab;
    // Brokers 1 and 4 are zone-a.
    const spread = [
      [1, 3, 2],
      [4, 5, 3],
      [1, 4, 5],
      [2, 1, 3],
      [3, 2, 5],
    ];
    await createTopic(kafka, "orders", spread, { "min.insync.replicas": 2 });
    await createTopic(kafka, "clicks", [
      [4, 1],
      [1, 2],
    ]);
    await Promise.all([fill(kafka, "orders", 5, 16_000), fill(kafka, "clicks", 2, 16_000)]);
    // A new order moves no leader, so the ISR's order and the replicas' now differ, and one leader is not the first.
    const reordered = [
      { topic: "orders", partition: 0, replicas: [1, 2, 3] },
      { topic: "orders", partition: 3, replicas: [1, 3, 2] },
    ];
    const file = scratchFile("order.json", { partitions: reordered });
    await lab.run(`kafka-reassign-partitions --execute --reassignment-json-file ${file}`);
    await eventually(async () => (await lab.partitions()).some(({ replicas }) => `${replicas}` === "1,2,3"));

    const planFile = scratchFile("plan.json");
    const [{ outage }, { capacity }, added] = await Promise.all([
      json("kafka-advisor --lose zone-a"),
      json("kafka-advisor --capacity"),
      json(`--broker-id 4 --delete --replace-with 7 --dry-run --add-brokers 7=zone-a --output ${planFile}`),
    ]);
    expect(capacity).toMatchObject({ brokers_now: 5, brokers_needed: 4, set_by: "replicas" });
    expect(added, added.stderr).toMatchObject({ result: "planned", added_brokers: [7], moves: 3 });
    const refused = await json(`--broker-id 4 --delete --plan ${planFile}`);
    expect(refused.errors.map(({ code }) => code)).toEqual(["BROKERS_MISSING"]);

    await Promise.all([kafka.kill(1, "SIGTERM"), kafka.kill(4)]);
    const partitions = await eventually(async () => {
      const all = await lab.partitions();
      expect(all.filter(({ leader, isr }) => leader !== null && isr.some((id) => id === 1 || id === 4))).toEqual([]);
      return all;
    });
    const nameOf = ({ topic, partition }) => `${topic}-${partition}`;
    expect(outage.offline).toEqual(partitions.filter(({ leader }) => leader === null).map(nameOf));
    expect(outage.offline).toEqual(["clicks-0"]);
    expect(outage.survivors.map(({ id, leaders }) => [id, leaders.after])).toEqual(
      [2, 3, 5].map((id) => [id, partitions.filter(({ leader }) => leader === id).length]),
    );

    const heal = await json("--broker-ids 1,4 --delete --dry-run --skip-offline");
    expect(outage.heal, heal.stderr).toMatchObject({ possible: true, moves: heal.moves, bytes: heal.bytes });
    expect(heal.moves).toBe(6);

    const producer = producerOf(kafka, { retry: { retries: 0 } });
    await producer.connect();
    onTestFinished(() => producer.disconnect());
    const refusing = [];
    for (const partition of spread.keys()) {
      const write = () =>
        producer.send({ topic: "orders", acks: -1, messages: [{ partition, value: "x" }] }).catch((error) => {
          if (!/in-sync replicas/.test(error.message)) throw error;
          refusing.push(`orders-${partition}`);
        });
      await eventually(write);
    }
    expect([outage.below_min_isr, refusing]).toEqual([["orders-2"], ["orders-2"]]);
  });
});
