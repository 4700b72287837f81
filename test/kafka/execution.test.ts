import { expect, test } from "vitest";
import { changeTo } from "../../src/model/config/keys.ts";
import { createTopic, eventually, fill, startPacedWrites } from "../support/clients.ts";
import { loadOrders, ORDERS } from "../support/main-path.ts";
import { range } from "../support/random.ts";
import { testContractOn } from "../support/real-contract.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";

const DRAIN_4 = "--broker-id 4 --delete --no-shutdown";
const CORDON = { "broker 4 cordoned.log.dirs": "*" };
const RATE = "follower.replication.throttled.rate";

describeOnKafka("the contract of a cluster", CURRENT_CLUSTER, (lab) => testContractOn(lab, CURRENT_CLUSTER));

describeOnKafka("execution", CURRENT_CLUSTER, (lab) => {
  const orders = async () =>
    (await lab.partitions()).filter(({ topic }) => topic === "orders").sort((a, b) => a.partition - b.partition);
  const movingOrders = async () => (await lab.wire.listReassignments()).filter(({ topic }) => topic === "orders");

  test("kill -9 of the command, of a source and of a destination loses no record and leaves no throttle", async () => {
    const { kafka } = lab;
    // Without racks, brokers 1 and 5 can each take any of these from broker 4.
    await createTopic(
      kafka,
      "orders",
      range(6).map(() => [2, 4, 3]),
      { "min.insync.replicas": 2 },
    );
    await fill(kafka, "orders", 6, 8 * MIB);
    await lab.setConfig("broker", 1, RATE, "777000000");
    const configs = await lab.configs();
    const expectNothingLost = await lab.underTraffic("orders", 6);
    const args = `${DRAIN_4} --disable-rack-aware --throttle 200KiB --dead-after 8s`;

    const first = lab.start(args);
    await eventually(async () => (await movingOrders()).length > 0);
    first.child.kill("SIGKILL");
    await first.finished;
    expect((await lab.configs())[`broker 1 ${RATE}`]).toBe(String(200 * 1024));
    const second = lab.start(args);
    await eventually(async () => (await lab.run("--describe")).stdout.includes(`process ${second.child.pid}`));

    await kafka.kill(2);
    await eventually(async () => (await orders()).every(({ leader }) => leader !== 2));
    await kafka.start(2);
    await eventually(async () => (await orders()).every(({ isr }) => isr.includes(2)));

    await eventually(async () => (await movingOrders()).some(({ adding }) => adding.includes(5)));
    await kafka.kill(5);
    await eventually(() => second.output.stderr.includes("Planned again"));
    await kafka.start(5);
    expect((await lab.run("--throttle 20MiB")).stdout).toContain("is throttled to 20 MiB/s");

    const result = await second.finished;
    expect(result, result.stderr).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/Resuming the removal of broker 4.*Broker 5 has been down/s),
    });
    expect(await lab.heldBy(4)).toEqual([]);
    await eventually(async () => (await orders()).every(({ isr }) => isr.length === 3));
    expect(await lab.configs()).toEqual({ ...configs, ...CORDON });
    await expectNothingLost({ moreThan: 100 });
  });

  test("a drain is paused, sped up, resumed and rolled back, past a cluster-default rate and an erased throttle", async () => {
    await loadOrders(lab, 2 * MIB);
    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);
    const alterDefaults = (...args: string[]) => lab.kafka.tool("configs", "--alter", "--broker-defaults", ...args);
    await alterDefaults("--add-config", `${RATE}=555000000`);
    const configs = await lab.configs();
    try {
      const command = lab.start(`${DRAIN_4} --throttle 50KiB --max-moves-per-broker 1`);
      await eventually(async () => (await movingOrders()).length > 0);
      expect((await lab.run("--pause")).stdout).toContain("is paused");
      const list = {
        resource: { type: "topic", name: "orders" },
        key: "follower.replication.throttled.replicas",
      } as const;
      await lab.wire.alterConfigs([changeTo(list, null)]);
      await eventually(() => command.output.stderr.includes(`Something deleted ${list.key} of topic orders`));

      expect((await lab.run("kafka-rebalance-cluster --throttle 20MiB")).code).toBe(0);
      await eventually(async () => expect(await lab.configs()).toEqual({ ...configs, ...CORDON }));
      expect([await movingOrders(), (await lab.heldBy(4)).length]).toEqual([[], 3]);
      expect((await lab.run("--resume")).code).toBe(0);
      expect((await command.finished).code).toBe(0);

      const rollback = await lab.run("--rollback --throttle auto");
      expect(rollback, rollback.stderr).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("The rollback is finished"),
      });
      expect((await orders()).map(({ replicas, leader }) => [leader, replicas])).toEqual(
        ORDERS.map((replicas) => [replicas[0], replicas]),
      );
      expect(await lab.configs()).toEqual(configs);
      await expectNothingLost();
    } finally {
      await alterDefaults("--delete-config", RATE);
    }
  });

  test("a throttle below the write rate is diagnosed, and the rate that is suggested gets through", async () => {
    await createTopic(lab.kafka, "orders", [[4, 2, 3]]);
    await fill(lab.kafka, "orders", 1, 2 * MIB);
    const writes = await startPacedWrites(lab.kafka, "orders", 1, 300);
    const expectNothingLost = await lab.underTraffic("orders", 1);
    try {
      const command = lab.start(`${DRAIN_4} --throttle 200KiB`);
      const [, rate] = await eventually(
        async () =>
          /below the write rate: broker 4 must send.*--throttle (\d+MiB)/.exec((await lab.run("--describe")).stdout) ??
          false,
      );
      expect((await lab.run(`--throttle ${rate}`)).code).toBe(0);
      expect((await command.finished).code).toBe(0);
    } finally {
      await writes.stop();
    }
    await expectNothingLost();
  });

  test("a broker that leads all that moves hands the sending on, and the planned lists and leaders come out", async () => {
    await createTopic(
      lab.kafka,
      "orders",
      range(8).map(() => [4, 2, 3]),
    );
    await fill(lab.kafka, "orders", 8, 10 * MIB);
    const expectNothingLost = await lab.underTraffic("orders", 8);
    const stopWatching = lab.watch(async () =>
      (await orders()).filter(({ replicas }) => replicas.length > 3).map(({ leader }) => leader),
    );
    const { code, stdout, stderr } = await lab.run(`${DRAIN_4} --disable-rack-aware --throttle 8MiB --format json`);
    expect(code, stderr).toBe(0);
    expect(
      (await stopWatching()).flatMap(({ value }) => value).filter((leader) => leader === 2 || leader === 3),
    ).not.toEqual([]);
    const planned = JSON.parse(stdout).partitions.map(({ replicas }) => [replicas[0], replicas]);
    expect((await orders()).map(({ leader, replicas }) => [leader, replicas])).toEqual(planned);
    await expectNothingLost();
  });
});
