import { chmodSync } from "node:fs";
import { expect, test } from "vitest";
import { capabilitiesOf, isAtLeast, type Release } from "../support/capabilities.ts";
import { createTopic, eventually, withAdmin } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { checkLogDirsContract } from "../support/log-dirs-contract.ts";
import { loadOrders, ORDERS } from "../support/main-path.ts";
import { subjectOf, testContractOn } from "../support/real-contract.ts";
import { serviceTools } from "../support/real-service.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, type Lab, MIB } from "../support/shared-kafka.ts";
import { layoutOf, reorder } from "../support/topic-twins.ts";
import { RELEASES } from "./setup.ts";

const TWO_DISKS = 3;

// Tests that stop brokers come last in their groups, since a start is the slowest step.
for (const release of RELEASES) {
  const recipe = {
    ...release,
    brokers: [1, 2, 3, 4, 5],
    withoutArchive: true,
    properties: (id: number, dir: string) => (id === TWO_DISKS ? { "log.dirs": `${dir}/data,${dir}/spare` } : {}),
  };
  describeOnKafka("the contract of a cluster", recipe, (lab) => {
    test("a broker with two log directories places, moves and cancels", () =>
      checkLogDirsContract(subjectOf(lab), TWO_DISKS));
    testContractOn(lab, release);
  });
  describeOnKafka("each command", recipe, (lab) => testCommands(lab, release));
}

function testCommands(lab: Lab, release: Release) {
  const { kraft, capsMinIsr } = capabilitiesOf(release);
  /** Through a broker that is not the controller, since in ZooKeeper mode such a one forwards nothing. */
  const connect = async () => {
    const { controller } = await withAdmin(lab.kafka, (admin) => admin.describeCluster());
    const address = lab.kafka.addressOf(controller === 1 ? 3 : 1);
    return async (line: string, expectedCode = 0) => {
      const [name, ...args] = line.split(" ");
      const { code, stdout, stderr } = await runCommand([...args, "--bootstrap-server", address], { name });
      expect(code, `${line}\n${stdout}${stderr}`).toBe(expectedCode);
      return stdout + stderr;
    };
  };
  const orders = async () =>
    (await lab.partitions()).filter(({ topic }) => topic === "orders").sort((a, b) => a.partition - b.partition);

  test("kafka-configs and kafka-advisor", async () => {
    const run = await connect();
    await createTopic(lab.kafka, "solo", [[2]]);
    const warned = await run("kafka-configs --alter --topic solo --add-config min.insync.replicas=2");
    expect(warned.includes("every write with acks=all fails")).toBe(!capsMinIsr);
    expect(await run("kafka-configs --describe --topic solo")).toContain("min.insync.replicas=2 sensitive=false");
    const declared = {
      quotas: [{ user: "etl", producer_byte_rate: "2MB" }],
      brokers: { 2: { "log.retention.ms": 86_400_000 } },
    };
    const apply = `kafka-configs --apply ${scratchFile("configs.json", declared)}`;
    await run(`${apply} --yes`);
    await run(`${apply} --check`);
    expect(await run("kafka-configs --describe --user etl")).toContain("producer_byte_rate=2000000");
    const hasScram = !kraft || isAtLeast(release.version, "3.5");
    expect(
      await run("kafka-configs --alter --user etl --add-config SCRAM-SHA-256=[password=secret]", hasScram ? 0 : 1),
    ).toContain(hasScram ? "Completed" : "Kafka 3.5");

    await eventually(async () => "topic solo min.insync.replicas" in (await lab.configs()));
    const audit = await run("kafka-advisor --cluster --format json");
    expect(audit.includes("BELOW_MIN_ISR")).toBe(!capsMinIsr);
    expect(audit).toContain(kraft ? "StandardAuthorizer" : "AclAuthorizer");
  });

  test("kafka-topics, kafka-leader-election, kafka-log-dirs and declared topics", async () => {
    const run = await connect();
    expect(await run("kafka-topics --create --topic orders --partitions 5 --config retention.ms=5000000")).toBe(
      "Created topic orders.\n",
    );
    expect(await run("kafka-topics --alter --topic orders --partitions 10")).not.toContain("Kafka places");
    expect((await orders()).flatMap(({ replicas }) => replicas).sort()).toEqual([1, 1, 2, 2, 3, 3, 4, 4, 5, 5]);
    expect(await run("kafka-topics --describe")).toMatch(/PartitionCount: 10\t.*retention.ms=5000000/);
    expect(await run("kafka-log-dirs --describe")).toContain('"partition":"orders-0"');
    await createTopic(lab.kafka, "pair", [[1, 2]]);
    await reorder(lab, "pair", 0, [2, 1]);
    await run("kafka-leader-election --election-type preferred --all-topic-partitions");
    expect((await layoutOf(lab, "pair"))[0].leader).toBe(2);

    const path = scratchFile("cluster.yaml");
    await run(`kafka-configs --export ${path}`);
    await run(`kafka-configs --apply ${path} --check`);
    await run("kafka-topics --delete --topic pair");
    await run(`kafka-configs --apply ${path} --check`, 2);
  });

  test("kafka-reassign-partitions and kafka-rebalance-cluster, under traffic", async () => {
    const run = await connect();
    await loadOrders(lab, MIB / 8);
    const configs = await lab.configs();
    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);

    await run("kafka-rolling-restart --ok-to-stop 1,4");
    await run("kafka-rolling-restart --ok-to-stop 2,3", 2);
    await run("kafka-rebalance-cluster --demote 2");
    expect((await lab.partitions()).filter(({ leader }) => leader === 2)).toEqual([]);
    await run("kafka-rebalance-cluster --restore 2");
    await eventually(async () => expect(await orders()).toMatchObject(ORDERS.map((ids) => ({ leader: ids[0] }))));

    const plan = scratchFile("plan.json");
    await run(`kafka-reassign-partitions --generate --topics orders --broker-list 1,2,3 --output ${plan}`);
    await run(`kafka-reassign-partitions --execute --reassignment-json-file ${plan} --throttle 50MB`);
    await eventually(async () => (await orders()).every(({ replicas }) => Math.max(...replicas) === 3));
    expect(await run(`kafka-reassign-partitions --verify --reassignment-json-file ${plan}`)).toContain("Clearing");

    await run("kafka-rebalance-cluster --rebalance");
    await run("kafka-rebalance-cluster --rebalance-dry-run --check");
    expect((await orders()).filter(({ replicas }) => replicas.includes(4))).toHaveLength(3);
    expect(await lab.configs()).toEqual(configs);
    await expectNothingLost();
  });

  test("kafka-remove-brokers and kafka-balancer, under traffic", async () => {
    const run = await connect();
    await loadOrders(lab, MIB / 8);
    const configs = await lab.configs();
    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);
    const stop = scratchFile("stop.sh", `#!/bin/sh\nkill ${lab.kafka.pidOf(4)}\n`);
    chmodSync(stop, 0o700);
    expect(await run(`kafka-remove-brokers --broker-id 4 --delete --shutdown-command ${stop}`)).toContain(
      "Broker 4 is removed",
    );
    await lab.kafka.exitOf(4);
    expect([await lab.heldBy(4), await lab.wire.isRegistered(4)]).toEqual([[], kraft ? false : undefined]);

    const service = serviceTools(lab).serve("--override enable=true --override heal.broker.failure.threshold.ms=1000");
    await service.said("LEADING");
    await lab.kafka.kill(5, "SIGTERM");
    await service.said("healing of broker 5 has ended: finished");
    expect([await lab.heldBy(5), await lab.configs()]).toEqual([[], configs]);
    service.child.kill("SIGTERM");
    expect((await service.finished).code).toBe(0);
    await expectNothingLost();
  });
}
