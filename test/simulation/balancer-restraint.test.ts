import { describe, expect, test } from "vitest";
import {
  HOUR,
  levelWorld,
  MINUTE,
  ON,
  replicasOn,
  setLive,
  startService,
  stateOf,
  UNEVEN,
  userLayout,
} from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const THRESHOLD = `${ON} --override heal.broker.failure.threshold.ms=40000`;
const DRAIN = "--broker-id 4 --delete --no-shutdown";
const tasksOf = (service) => service.events("TASK_BEGUN").map(({ task, broker_ids }) => `${task} ${broker_ids}`.trim());

/** As with Apache's script. The first of `heirs` that a partition lacks takes the replica. */
async function emptyByHand(world: World, id: number, heirs = [1, 4]) {
  for (const { topic, partition, replicas } of world.heldBy(id)) {
    const heir = [...heirs, 2, 3, 5].find((other) => !replicas.includes(other));
    world.kafka.reassign({ topic, partition, replicas: replicas.map((old) => (old === id ? heir : old)) });
  }
  await world.until(() => world.heldBy(id).length === 0);
}

async function served(args = ON, options = {}) {
  const world = levelWorld({ sizeBytes: MIB, ...options });
  const service = startService(world, args);
  await world.clock.sleep(10_000);
  return { world, service };
}

describe.for([3, 4] as const)("a broker that was seen in use, on Kafka %i", (major) => {
  test("is not refilled after it is emptied and restarted between two scans", async () => {
    const { world, service } = await served(UNEVEN, { major });
    await emptyByHand(world, 4);
    world.kafka.stopBroker(4);
    await world.clock.sleep(20_000);
    world.kafka.startBroker(4);
    await world.clock.sleep(30 * MINUTE);
    expect([replicasOn(world, 4), service.events("BROKER_DRAINED").length]).toEqual([0, 1]);
  });

  test("nor if it is down when the next service starts", async () => {
    const { world, service } = await served(ON, { major });
    await service.stop();
    world.kafka.stopBroker(4);
    await emptyByHand(world, 4);
    await startService(world).said("LEADING");
    world.kafka.startBroker(4);
    await world.clock.sleep(10 * MINUTE);
    expect(replicasOn(world, 4)).toBe(0);
  });

  test("is new once Kafka has unregistered it, whoever asked", async () => {
    const { world, service } = await served(ON, { major });
    await emptyByHand(world, 4);
    world.kafka.stopBroker(4);
    world.kafka.brokers.get(4).registered = false;
    await world.clock.sleep(20_000);
    world.kafka.startBroker(4);
    await service.said("filling of broker 4 has ended: finished");
  });

  test("is new once removed, even if no service saw that", async () => {
    const { world, service } = await served(ON, { major });
    await service.stop();
    expect((await world.run("--broker-id 4 --delete --shutdown-command stop")).code).toBe(0);
    expect((await world.rebalancer("--demote 6").finished).code).toBe(0);
    world.kafka.startBroker(4);
    await startService(world).said("filling of broker 4 has ended: finished");
  });
});

describe("a broker that is emptied by hand is not refilled", () => {
  test("although a new topic lands on it before the next scan", async () => {
    const { world } = await served(UNEVEN);
    await emptyByHand(world, 4);
    world.topic("fresh", [[4, 2, 3]], 0);
    await world.clock.sleep(30 * MINUTE);
    expect(replicasOn(world, 4)).toBe(1);
  });

  test("although its last replica goes with a deleted topic", async () => {
    const world = levelWorld({ sizeBytes: MIB }).topic("scratch", [[4]]);
    startService(world, UNEVEN);
    await world.clock.sleep(10_000);
    for (const { replicas, ...ref } of world.heldBy(4).filter(({ topic }) => topic === "orders"))
      world.kafka.reassign({ ...ref, replicas: replicas.map((id) => (id === 4 ? 1 : id)) });
    await world.clock.sleep(2 * MINUTE);
    world.kafka.deleteTopic("scratch");
    await world.clock.sleep(30 * MINUTE);
    expect(replicasOn(world, 4)).toBe(0);
  });

  test("although its filling was never finished", async () => {
    const world = levelWorld();
    world.kafka.startBroker(7, "zone-a");
    const first = startService(world, `${ON} --max-moves-per-broker 1`);
    await world.until(() => replicasOn(world, 7) > 2);
    await setLive(world, "enable", "false");
    await first.said("has ended: cancelled");
    await world.clock.sleep(5000);
    await first.stop();
    await emptyByHand(world, 7);
    await setLive(world, "enable", "true");
    await startService(world).said("Broker 7 was emptied by somebody");
    await world.clock.sleep(10 * MINUTE);
    expect(replicasOn(world, 7)).toBe(0);
  });

  test("by a service that slept through its filling", async () => {
    const { world, service } = await served();
    await setLive(world, "enable", "false");
    world.kafka.startBroker(7, "zone-a");
    await world.clock.sleep(10_000);
    service.suspend(5 * MINUTE);
    await setLive(world, "enable", "true");
    const other = startService(world);
    await other.said("filling of broker 7 has ended: finished");
    await world.clock.sleep(5000);
    await other.stop();
    await emptyByHand(world, 7);
    await world.clock.sleep(15 * MINUTE);
    expect(replicasOn(world, 7)).toBe(0);
  });
});

describe("a broker that is given back", () => {
  const SAYS = "Broker 4 will be filled by the kafka-balancer service";

  test("is filled, as the cancel and its dry run say", async () => {
    const { world, service } = await served();
    await world.run(DRAIN);
    expect((await world.run("--broker-id 4 --cancel --dry-run")).stdout).toContain("Broker 4 would be filled by");
    expect(JSON.parse((await world.run("--broker-id 4 --cancel --format json")).stdout).to_be_filled).toEqual([4]);
    await service.said("filling of broker 4 has ended: finished");
  });

  test("stays empty for whoever takes the advice", async () => {
    const { world, service } = await served();
    await world.run(DRAIN);
    await world.clock.sleep(MINUTE);
    const { stdout } = await world.run("--broker-id 4 --cancel");
    expect(stdout).toContain(`${SAYS}. To prevent that, run kafka-rebalance-cluster --exclude 4.`);
    await world.clock.sleep(20_000);
    await world.rebalancer("--exclude 4").finished;
    await world.clock.sleep(10 * MINUTE);
    expect(tasksOf(service)).toEqual([]);
  });

  test.for([
    [ON, "running again"],
    ["--override enable=false", "switched on"],
  ])("while a service with %s is stopped is filled once one is %s", async ([args, awaited]) => {
    const { world, service } = await served(args);
    await service.stop();
    await world.run(DRAIN);
    expect((await world.run("--broker-id 4 --cancel")).stdout).toContain(`${SAYS}, once the service is ${awaited}.`);
    await startService(world).said("filling of broker 4 has ended: finished");
  });

  test("is not filled, and nothing says so, if the removal had not emptied it", async () => {
    const { world, service } = await served(ON, { sizeBytes: 500 * MIB });
    await world.run(`${DRAIN} --no-wait --max-moves-per-broker 12`);
    await world.clock.sleep(90_000);
    expect((await world.run("--broker-id 4 --cancel")).stdout).not.toContain("filled");
    await world.clock.sleep(10 * MINUTE);
    expect(tasksOf(service)).toEqual([]);
  });

  test("by a rollback keeps what it had before, though that is less than its share", async () => {
    const world = new World({ brokers: 6 }).topic("orders", [...Array(10).fill([1, 2, 3]), [4, 5, 6]], MIB);
    const service = startService(world);
    await world.clock.sleep(10_000);
    const before = userLayout(world);
    await world.run(DRAIN);
    await world.clock.sleep(MINUTE);
    expect(await world.run("--rollback")).toMatchObject({ code: 0, stderr: expect.not.stringContaining("filled") });
    await world.clock.sleep(10 * MINUTE);
    expect([userLayout(world), tasksOf(service)]).toEqual([before, []]);
  });

  test("by a rollback is said to be filled if it was new before", async () => {
    const { world } = await served("--override enable=false");
    world.kafka.startBroker(7, "zone-a");
    await world.clock.sleep(10_000);
    await world.run("--broker-id 7 --delete --no-shutdown");
    expect((await world.run("--rollback")).stderr).toContain("Broker 7 will be filled");
  });
});

describe("a failure clock is not carried into another outage", () => {
  /** Broker 4 is gone for 31 s, comes back for 10 s behind the service's back, and is gone again. */
  async function expectWholeThreshold(world: World, blind: () => unknown, resume: () => unknown) {
    world.kafka.stopBroker(4);
    await world.clock.sleep(31_000);
    await blind();
    world.kafka.startBroker(4);
    await world.clock.sleep(10_000);
    world.kafka.stopBroker(4);
    const downAtMs = world.clock.monotonicMs();
    resume();
    await world.until(() => replicasOn(world, 1) > 12);
    expect(world.clock.monotonicMs() - downAtMs).toBeGreaterThanOrEqual(40_000);
    expect(world.clock.monotonicMs() - downAtMs).toBeLessThan(55_000);
  }

  test.for(["stop", "kill"])("over a %s, even to a machine whose time hides the gap", async (end) => {
    const { world, service } = await served(THRESHOLD);
    await expectWholeThreshold(world, service[end], () => startService(world, THRESHOLD, { clockAheadMs: -10_000 }));
  });

  test("over a suspend", async () => {
    const { world, service } = await served(THRESHOLD);
    await expectWholeThreshold(
      world,
      () => service.suspend(11_000),
      () => {},
    );
  });

  test.for([/./, /describeLogDirs/])("over a time in which the calls %s hang or fail", async (calls) => {
    const world = levelWorld({ sizeBytes: MIB });
    let isCut = false;
    startService(world, `${THRESHOLD} --uneven-for 10s`, {
      intercept: async (call, perform) => {
        if (isCut && call === "describeLogDirs") await world.until(() => !isCut);
        else if (isCut && calls.test(call)) throw refusal("UNREACHABLE", "no broker answers", true);
        return perform();
      },
    });
    await world.clock.sleep(10_000);
    await expectWholeThreshold(
      world,
      () => {
        isCut = true;
        return world.clock.sleep(2000);
      },
      () => (isCut = false),
    );
  });

  test("but slow scans do not start it over", async () => {
    const world = levelWorld({ sizeBytes: MIB });
    const service = startService(world, `${THRESHOLD} --uneven-for 10s`, {
      intercept: async (call, perform) => world.clock.sleep(call === "describeTopics" ? 4000 : 0).then(perform),
    });
    await service.said("LEADING");
    world.kafka.stopBroker(4);
    await world.clock.sleep(100_000);
    expect(tasksOf(service)).toEqual(["heal 4"]);
  });
});

describe("partitions that rest after a move", () => {
  test("make balancing wait, and it says until when", async () => {
    const { world, service } = await served(`${UNEVEN} --goals replicas`);
    const rotated = (replicas: number[]) => [...replicas.slice(1), replicas[0]];
    for (const { topic, partition, replicas } of world.kafka.topics.get("orders")) {
      const kept = partition % 4 === 3 ? replicas : replicas.map((id) => (id > 3 ? id - 3 : id));
      world.kafka.reassign({ topic, partition, replicas: rotated(kept) });
    }
    await world.clock.sleep(3 * HOUR);
    expect(service.events("TASK_FAILED", "TASK_BEGUN")).toEqual([]);
    expect(service.events("TASK_WAITS")).toMatchObject([
      { level: "info", message: expect.stringContaining("waits until 2026-01-02 00:02 UTC") },
    ]);
    const { stdout, stderr } = await world.rebalancer("--describe").finished;
    expect([stdout.includes("FAILED"), stderr]).toEqual([false, expect.stringContaining("waits until 2026-01-02")]);

    // The rest goes by the wall clock, which spares the test a day of rounds.
    const { wallMs } = world.clock;
    world.clock.wallMs = () => wallMs.call(world.clock) + 21 * HOUR;
    await service.said("self-balancing has ended: finished");
  });
});

test("a healing whose broker came back while nobody led starts no move", async () => {
  const { world, service } = await served(`${THRESHOLD} --max-moves-per-broker 1`, { sizeBytes: 100 * MIB });
  world.kafka.stopBroker(4);
  await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
  await service.stop();
  await world.until(() => world.moving().length === 0);
  world.kafka.startBroker(4);
  await world.clock.sleep(10_000);
  const calls: string[] = [];
  const intercept = async (call, perform) => {
    calls.push(call);
    // The first round is still at work when the lease is won.
    if (call === "missingAcls") await world.clock.sleep(5000);
    return perform();
  };
  await startService(world, THRESHOLD, { intercept }).said("has ended: cancelled");
  expect(calls).not.toContain("reassign");
});

test("a new broker is still filled after its rack was down for a moment", async () => {
  const { world, service } = await served();
  for (const id of [1, 4]) world.kafka.stopBroker(id);
  world.kafka.startBroker(7, "zone-a");
  await world.clock.sleep(5000);
  world.kafka.stopBroker(2);
  await world.clock.sleep(5000);
  for (const id of [1, 2, 4]) world.kafka.startBroker(id);
  await service.said("filling of broker 7 has ended: finished");
});

test("a move that waits for the lost broker keeps no other partition from being healed", async () => {
  const { world, service } = await served(THRESHOLD, { major: 3 });
  world.topic("theirs", [[4, 2, 3]], MIB).kafka.stopBroker(4);
  world.kafka.reassign({ topic: "theirs", partition: 0, replicas: [4, 5, 3] });
  await service.said("TASK_FAILED");
  expect(service.events("TASK_FAILED")[0]).toMatchObject({ next: expect.stringContaining("--cancel") });
  expect(world.heldBy(4).map(({ topic }) => topic)).toEqual(["theirs"]);
  world.kafka.reassign({ topic: "theirs", partition: 0, replicas: null });
  await world.until(() => world.heldBy(4).length === 0);
});

test("a task that no plan helps says why", async () => {
  const world = new World({ brokers: 3 }).topic("orders", [[1], [1], [1], [2], [2], [2]]);
  const service = startService(world, `${ON} --override exclude.topic.names=orders`);
  await service.said("TASK_FAILED");
  expect(service.events("TASK_FAILED")[0].details.join()).toContain("orders");
});

describe("an operator's no to a task lasts its hour", () => {
  async function relieving() {
    const world = levelWorld();
    world.kafka.brokers.get(1).diskBytes = 1300 * MIB;
    const service = startService(world);
    await world.until(() => world.moving().length > 0);
    return { world, service };
  }

  test("if it is a rollback of one that had finished", async () => {
    const { world, service } = await relieving();
    await service.said("disk relief of broker 1 has ended: finished");
    await world.clock.sleep(MINUTE);
    const { code, stderr } = await world.rebalancer("--rollback --override disk.max.load=0.99").finished;
    await world.clock.sleep(30 * MINUTE);
    expect([code, tasksOf(service)], stderr).toEqual([0, ["relieve 1"]]);
  });

  test("over a restart, although another operation has followed", async () => {
    const { world, service } = await relieving();
    for (const args of ["--cancel", "--demote 6"]) expect((await world.rebalancer(args).finished).code).toBe(0);
    await service.stop();
    const next = startService(world);
    await world.clock.sleep(30 * MINUTE);
    expect(tasksOf(next)).toEqual([]);
  });
});

test.for(["--restore", "--recover"])(
  "a %s whose broker stays down gives way to healing, and no sooner",
  async (flag) => {
    const { world, service } = await served(THRESHOLD);
    await world.rebalancer("--demote 4").finished;
    world.kafka.stopBroker(4);
    const command = world.rebalancer(`${flag} 4`);
    await world.clock.sleep(35_000);
    expect((await stateOf(world)).operation).toMatchObject({
      spec: { brokerIds: [4] },
      cancelRequested: false,
      phase: "moving",
    });
    await service.said("healing of broker 4 has ended: finished");
    expect([(await command.finished).code, world.heldBy(4)]).toEqual([1, []]);
  },
);

describe("a sample topic that exists already", () => {
  const TOPIC = "_ballast_partition_samples";
  const withSamples = (world: World) => {
    world.kafka.logs.set(TOPIC, { firstOffset: 0, values: ["junk", '{"version":1}'] });
    return world.topic(TOPIC, [[6]], 0);
  };

  test("gets replicas and configs that take its records, and keeps a retention that was set on it", async () => {
    const world = withSamples(levelWorld());
    const theirs = { "cleanup.policy": "compact", "min.insync.replicas": "2", "retention.ms": "5000000" };
    for (const [key, value] of Object.entries(theirs)) world.setConfig("topic", TOPIC, key, value);
    const service = startService(world);
    await world.clock.sleep(5 * MINUTE);
    const configs = world.kafka.configs.all();
    expect(Object.keys(theirs).map((key) => configs[`${key} of topic ${TOPIC}`])).toEqual(["delete", "1", "5000000"]);
    expect(world.layout()[`${TOPIC}-0`]).toHaveLength(3);
    expect(world.kafka.logs.get(TOPIC).values.length).toBeGreaterThan(4);
    expect(service.events().filter(({ level }) => level !== "info")).toEqual([]);
  });

  test("holds no balancing up if it is lost with its broker", async () => {
    const world = withSamples(new World({ brokers: 6 }).topic("orders", Array(12).fill([1, 2, 3]), MIB));
    world.topic("clicks", [[4, 5]], MIB);
    world.kafka.stopBroker(6);
    await startService(world, `${UNEVEN} --goals replicas`).said("self-balancing has ended: finished");
  });
});

test("a sample asks only for the offsets of logs that have changed, and still gives their rates", async () => {
  const world = levelWorld().topic("busy", [[1, 2, 3]], MIB, 1000);
  const asked: string[] = [];
  const intercept = async (call, perform) => {
    const answer = await perform();
    if (call === "describeOffsets") asked.push(...answer.map(({ topic }) => topic));
    return answer;
  };
  startService(world, ON, { intercept });
  await world.clock.sleep(2 * MINUTE);
  asked.length = 0;
  await world.clock.sleep(3 * MINUTE);
  expect(asked.filter((topic) => !topic.startsWith("_ballast_"))).toEqual(["busy", "busy", "busy"]);
  const { version, rates } = JSON.parse(world.kafka.logs.get("_ballast_partition_samples").values.at(-1));
  expect([version, rates["busy-0"], rates["orders-0"]]).toEqual([1, [expect.closeTo(1000, -2), 0], undefined]);
});
