import { expect, test } from "vitest";
import { createTopic, eventually, fill } from "../support/clients.ts";
import { RESTARTED_LAYOUT, restartCommand, stopAndStart, THREE_CONTROLLERS } from "../support/real-restart.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";

const EXECUTE = "kafka-rolling-restart --execute";

describeOnKafka("a rolling restart", THREE_CONTROLLERS, (lab) => {
  const orders = async () =>
    (await lab.partitions()).filter(({ topic }) => topic === "orders").sort((a, b) => a.partition - b.partition);
  const running = async () =>
    JSON.parse((await lab.run("kafka-rolling-restart --describe --format json")).stdout).running;
  const expectAsAtFirst = () =>
    eventually(
      async () =>
        expect(await orders()).toMatchObject(RESTARTED_LAYOUT.map((replicas) => ({ replicas, leader: replicas[0] }))),
      5000,
    );

  /** The function that it returns expects no record to be lost, and no partition to have been below min ISR. */
  async function underWatchedTraffic(bytesEach = 0) {
    await createTopic(lab.kafka, "orders", RESTARTED_LAYOUT, { "min.insync.replicas": 2 });
    if (bytesEach > 0) await fill(lab.kafka, "orders", RESTARTED_LAYOUT.length, bytesEach);
    const expectNothingLost = await lab.underTraffic("orders", RESTARTED_LAYOUT.length);
    const stop = lab.watch(() =>
      orders().then(
        (all) => all.map(({ isr }) => isr.length),
        () => [],
      ),
    );
    return async () => {
      const sizes = (await stop()).flatMap(({ value }) => value);
      expect(Math.min(...sizes)).toBe(2);
      await expectNothingLost();
    };
  }

  test("by broker: every node in turn, the active controller last among the three", async () => {
    const expectNoHarm = await underWatchedTraffic();
    const { leaderId: active } = await lab.wire.describeQuorum();
    const led: unknown[] = [];
    const { calls, flags } = await restartCommand(async (ids) => {
      led.push(...(await orders()).filter(({ leader }) => ids.includes(leader)));
      await stopAndStart(lab.kafka, ids);
    });
    const { code, stderr } = await lab.run(EXECUTE, ...flags);
    const order = [...[1, 2, 100].filter((id) => id !== active), active, 3, 4];
    expect([code, calls, led], stderr).toEqual([0, order.map((id) => ({ ids: [id], hosts: "127.0.0.1" })), []]);
    await expectAsAtFirst();
    await expectNoHarm();
  });

  test("by rack, with the driver killed in each phase: no node is restarted twice", async () => {
    const expectNoHarm = await underWatchedTraffic();
    // The second driver dies as its command begins, so that only the brokers can show that they have restarted.
    const { calls, flags } = await restartCommand(async (ids) => {
      if (calls.length === 1) driver.child.kill("SIGKILL");
      await stopAndStart(lab.kafka, ids);
    });
    const start = () => lab.start(`${EXECUTE} --by rack --broker-ids 1,3,4`, ...flags);
    const killAt = async (times: number) => {
      await eventually(() => driver.output.stderr.split("Reordering").length > times, 120_000);
      driver.child.kill("SIGKILL");
    };
    let driver = start();
    await killAt(1);
    expect(await running()).toMatchObject({ restart: { stage: "demoting", current: [1, 4] } });
    driver = start();
    await driver.finished;
    driver = start();
    await killAt(1);
    expect(await running()).toMatchObject({ restart: { stage: "restoring", done: [] } });
    const { code, stderr } = await start().finished;
    expect([code, calls.map(({ ids }) => ids)], stderr).toEqual([0, [[1, 4], [3]]]);
    await expectAsAtFirst();
    await expectNoHarm();
  });

  test("a broker that never returns stops the run, and makes the others unsafe to stop", async () => {
    const expectNoHarm = await underWatchedTraffic();
    const okToStop = async (ids: string) => (await lab.run(`kafka-rolling-restart --ok-to-stop ${ids}`)).code;
    expect([await okToStop("1,4"), await okToStop("1,100")]).toEqual([0, 2]);
    const { calls, flags } = await restartCommand(([id]) => lab.kafka.kill(id, "SIGTERM"));
    expect(await lab.run(`${EXECUTE} --broker-ids 3,4 --restart-timeout 8s`, ...flags)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Node 3 has not come back within 8s"),
    });
    expect([calls.length, await okToStop("4")]).toEqual([1, 2]);
    expect(await lab.run("kafka-rolling-restart --cancel")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("stays demoted"),
    });
    await lab.kafka.start(3);
    await expectNoHarm();
  });

  test("in the middle of a removal, which is suspended and then goes on by itself", async () => {
    const expectNoHarm = await underWatchedTraffic(4 * MIB);
    const removal = lab.start("--broker-id 4 --delete --no-shutdown --throttle 100KiB --dead-after 2s");
    await lab.untilMoving();
    let during: unknown;
    const { flags } = await restartCommand(async (ids) => {
      const described = await lab.run("kafka-rebalance-cluster --describe --format json");
      during = { ...JSON.parse(described.stdout), moves: await lab.wire.listReassignments() };
      await stopAndStart(lab.kafka, ids);
    });
    const restart = await lab.run(`${EXECUTE} --broker-ids 1`, ...flags);
    expect(restart.code, restart.stderr).toBe(0);
    expect(during).toMatchObject({
      running: { kind: "rolling-restart" },
      suspended: { kind: "remove-brokers" },
      moves: [],
    });
    await lab.run("--throttle 20MiB");
    const { code, stderr } = await removal.finished;
    expect([code, stderr.includes("--dead-after"), await lab.heldBy(4)], stderr).toEqual([0, false, []]);
    expect(await lab.configs()).toEqual({ "broker 4 cordoned.log.dirs": "*", "topic orders min.insync.replicas": "2" });
    await expectNoHarm();
  });
});
