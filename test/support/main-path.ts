import { expect, test } from "vitest";
import { createTopic, eventually, fill } from "./clients.ts";
import { scratchFile } from "./scratch.ts";
import { type Lab, MIB } from "./shared-kafka.ts";

/** Broker 1 shares a rack with broker 4, so it receives all four of these that leave. */
export const ORDERS = [
  [4, 2, 3],
  [5, 3, 1],
  [3, 4, 5],
  [1, 2, 3],
  [4, 5, 3],
  [2, 3, 4],
];
export const ORDER_BYTES = 6 * MIB;

export async function loadOrders(lab: Lab, bytesEach = ORDER_BYTES) {
  await createTopic(lab.kafka, "orders", ORDERS, { "min.insync.replicas": 2 });
  await fill(lab.kafka, "orders", ORDERS.length, bytesEach);
}

/** What must hold on every supported Kafka, on five brokers in three racks. */
export function testMainPath(lab: Lab, { cordons }: { cordons: boolean }) {
  test("a removal in flight shows its progress, and has cordoned the broker and throttled its moves", async () => {
    await loadOrders(lab, 3 * MIB);
    await lab.setConfig("broker", 1, "follower.replication.throttled.rate", "777000000");
    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);
    lab.start("--broker-id 4 --delete --throttle 200KiB/s", ...lab.stopping(4));
    await lab.untilMoving();

    const during = await lab.run("--describe --check");
    expect(during.code).toBe(2);
    expect(during.stdout).toContain(
      "Broker 4 removal status - IN_PROGRESS. Sub-task statuses:\n  Broker Replica Exclusion: EXCLUDED\n  Partition Reassignment: IN_PROGRESS\n  Broker Shutdown: PENDING\n  Shutdown Scheduled: true\n",
    );
    const configsDuring = await lab.configs();
    expect(configsDuring["broker 4 cordoned.log.dirs"]).toBe(cordons ? "*" : undefined);
    expect(configsDuring["broker 1 follower.replication.throttled.rate"]).toBe(String(200 * 1024));
    expect(configsDuring["topic orders follower.replication.throttled.replicas"]).toMatch(/^[0245]:1(,[0245]:1)*$/);
    await expectNothingLost();
  });

  test("a broker is removed under traffic: nothing is lost or left behind", async () => {
    const { kafka } = lab;
    await loadOrders(lab);
    await createTopic(
      kafka,
      "__consumer_offsets",
      [
        [4, 2, 3],
        [1, 5, 3],
        [3, 4, 5],
      ],
      { "cleanup.policy": "compact" },
    );
    await lab.setConfig("broker", 1, "follower.replication.throttled.rate", "777000000");
    await lab.setConfig("topic", "orders", "leader.replication.throttled.replicas", "1:5");
    const configsBefore = await lab.configs();
    const planPath = scratchFile("plan.json");

    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);
    const stopIsr = lab.watch(async () =>
      Math.min(...(await lab.partitions()).filter((p) => !p.topic.startsWith("_b")).map(({ isr }) => isr.length)),
    );
    const command = lab.start(`--broker-id 4 --delete --throttle 200KiB/s --output ${planPath}`, ...lab.stopping(4));

    await lab.untilMoving();
    // A cordoned broker gets nothing of a new topic; any other has to be found by a re-scan.
    await createTopic(
      kafka,
      "late",
      cordons
        ? 5
        : [
            [4, 2, 3],
            [1, 5, 3],
          ],
    );
    expect((await lab.heldBy(4)).includes("late-0")).toBe(!cordons);

    expect((await lab.run("--throttle 20MiB/s")).code).toBe(0);
    const result = await command.finished;
    const isrSamples = await stopIsr();
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("Broker 4 is removed") });
    await kafka.exitOf(4);

    expect(await kafka.tool("topics", "--describe")).not.toMatch(/Replicas: [\d,]*4/);
    expect(await lab.wire.isRegistered(4)).toBe(false);
    expect((await lab.partitions()).filter(({ leader, replicas }) => leader !== replicas[0])).toEqual([]);
    expect(await lab.configs()).toEqual(configsBefore);
    expect(Math.min(...isrSamples.map(({ value }) => value))).toBe(3);

    expect(lab.bytesOnDisk(1, "orders")).toBeGreaterThan(6 * ORDER_BYTES);
    await expectNothingLost({ moreThan: 100 });

    const verified = await kafka.tool(
      "reassign-partitions",
      "--verify",
      "--preserve-throttles",
      "--reassignment-json-file",
      planPath,
    );
    expect(verified.match(/^Reassignment of partition \S+ is completed\.$/gm)).toHaveLength(6);
    expect(verified.match(/^Reassignment of partition/gm)).toHaveLength(6);

    expect(await lab.run("--describe --check")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("status - SUCCESS"),
    });
    expect(await lab.run("--broker-id 4 --delete --shutdown-command false")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("removed already"),
    });
    expect(await lab.run("--broker-id 44 --delete")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("no broker 44"),
    });
  });

  test("a broker that has just been killed is removed", async () => {
    await loadOrders(lab, MIB);
    await createTopic(lab.kafka, "pair", [[4, 3]]);
    const configsBefore = await lab.configs();
    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);
    await lab.kafka.kill(4);

    const result = await lab.run("--broker-id 4 --delete");
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("Broker 4 is removed") });
    expect(await lab.heldBy(4)).toEqual([]);
    expect((await lab.partitions()).filter(({ isr, replicas }) => isr.length < replicas.length)).toEqual([]);
    expect(await lab.wire.isRegistered(4)).toBe(false);
    expect(await lab.configs()).toEqual(configsBefore);
    await expectNothingLost();
  });

  test("a broker is drained, stopped by hand, and finished by a second run", async () => {
    await createTopic(lab.kafka, "orders", ORDERS);
    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);
    await lab.setConfig("broker", 4, "log.retention.ms", "86400000");
    expect(await lab.run("--broker-id 4 --delete")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("empty and safe to stop"),
    });
    expect(await lab.run("--describe --check")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Broker Shutdown: PENDING"),
    });

    await lab.kafka.kill(4, "SIGTERM");
    expect(await lab.wire.isRegistered(4)).toBe(true);
    const finish = await lab.run("--broker-id 4 --delete");
    expect(finish.stdout).toContain(`would inherit ${cordons ? "cordoned.log.dirs and " : ""}log.retention.ms.`);
    expect(await lab.wire.isRegistered(4)).toBe(false);

    await lab.kafka.start(4);
    await eventually(async () => "broker 4 log.retention.ms" in (await lab.configs()));
    expect((await lab.configs())["broker 4 cordoned.log.dirs"]).toBe(cordons ? "*" : undefined);
    expect((await lab.run("--broker-id 4 --cancel")).code).toBe(0);
    expect(await lab.configs()).toEqual({ "broker 4 log.retention.ms": "86400000" });
    await expectNothingLost();
  });
}
