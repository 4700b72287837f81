import { describe, expect, test } from "vitest";
import {
  HOUR,
  levelLayout,
  levelWorld,
  MINUTE,
  ON,
  replicasOn,
  setLive,
  startService,
  userLayout,
} from "../support/simulated-service.ts";
import { MIB, type World } from "../support/simulated-world.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const STATE = "_ballast_state";

/** The service, in the middle of filling broker 7. */
async function filling(world = levelWorld({ sizeBytes: 500 * MIB }), options = {}) {
  world.kafka.startBroker(7, "zone-a");
  const service = startService(world, ON, options);
  await world.until(() => world.moving().length > 0);
  return { world, service };
}

describe("the state topic is deleted", () => {
  const recreate = (world: World) => world.rebalancer("--exclude 2 --yes").finished;

  test.for([false, true])("no service forgets that it was switched off (made again: %s)", async (isMadeAgain) => {
    const world = levelWorld();
    const leader = startService(world);
    await leader.said("LEADING");
    const standby = startService(world);
    await setLive(world, "enable", "false");
    await world.rebalancer("--exclude 1 --yes").finished;
    world.kafka.startBroker(7, "zone-a");
    await world.clock.sleep(MINUTE);

    world.kafka.deleteTopic(STATE);
    if (isMadeAgain) expect((await recreate(world)).code).toBe(0);
    await world.clock.sleep(HOUR);
    for (const service of [leader, standby]) {
      expect(service.events("STATE_LOST")).toMatchObject([
        {
          level: "error",
          details: expect.arrayContaining([
            "live settings: confluent.balancer.enable=false",
            expect.stringContaining("excluded: broker 1"),
          ]),
        },
      ]);
      expect((await service.stop()).code).toBe(0);
    }
    expect(replicasOn(world, 7)).toBe(0);
    expect(world.kafka.partitions.has(`${STATE}-0`)).toBe(isMadeAgain);
  });

  test("a task starts no more moves, and the throttles that stay are named", async () => {
    const { world, service } = await filling(levelWorld({ sizeBytes: 2000 * MIB }));
    const inFlight = world.moving().length;
    world.kafka.deleteTopic(STATE);
    await world.clock.sleep(2 * HOUR);
    expect(replicasOn(world, 7)).toBe(inFlight);
    expect(service.events("STATE_LOST")[0].details).toEqual(
      expect.arrayContaining([
        "unfinished: the filling of broker 7",
        expect.stringContaining("follower.replication.throttled.rate of broker 7, which was not set"),
      ]),
    );
    await service.stop();
    expect(service.events().at(-1).message).toBe("Stopped.");
  });

  test("a command fails, and does not wait for good", async () => {
    const world = levelWorld({ sizeBytes: 2000 * MIB });
    const removal = world.start("--broker-id 4 --delete --no-shutdown --yes");
    await world.until(() => world.moving().length > 0);
    world.kafka.deleteTopic(STATE);
    expect(await Promise.race([removal.finished, world.clock.sleep(MINUTE)])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/deleted or replaced[\s\S]*excluded: broker 4/),
    });
  });
});

describe("a task is stopped", () => {
  test("by switching off, even while the cluster cannot be scanned", async () => {
    let isBlind = false;
    const intercept = async (call, perform) => {
      if (isBlind && call === "describeLogDirs") throw refusal("REQUEST_TIMED_OUT", "a disk hangs", true);
      return perform();
    };
    const { world, service } = await filling(undefined, { intercept });
    isBlind = true;
    await service.said("a disk hangs");
    await setLive(world, "enable", "false");
    await world.clock.sleep(15_000);
    expect([world.moving(), world.configs()]).toEqual([[], {}]);
  });

  test("by excluding a topic that it moves, and goes on with the others", async () => {
    const { world, service } = await filling(levelWorld({ sizeBytes: 500 * MIB }).topic("clicks", levelLayout(24)));
    await setLive(world, "exclude.topic.names", "orders");
    await service.said("filling of broker 7 has ended: finished");
    expect(service.events("TASK_STOPPING")).toMatchObject([
      { message: expect.stringContaining("orders may no longer be moved") },
    ]);
    expect(world.heldBy(7).filter(({ topic }) => topic === "orders")).toEqual([]);
    expect(replicasOn(world, 7)).toBeGreaterThan(0);
  });
});

describe.for([3, 4] as const)("a new broker with the id of a removed one is filled, on Kafka %i", (major) => {
  test.for(["dead", "drained by hand"])("the old one was %s", async (fate) => {
    const world = levelWorld({ major });
    const service = startService(world);
    await service.said("LEADING");
    if (fate === "dead") world.kafka.stopBroker(4);
    else {
      world.kafka.deleteTopic("orders");
      world.topic(
        "orders",
        levelLayout(24).map((replicas) => replicas.map((id) => (id === 4 ? 1 : id))),
      );
      await service.said("BROKER_DRAINED");
    }
    await world.clock.sleep(20_000);
    expect((await world.run("--broker-id 4 --delete --yes --shutdown-command stop")).code).toBe(0);
    await world.clock.sleep(10 * MINUTE);
    expect(Object.values(userLayout(world)).flat()).not.toContain(4);
    world.kafka.startBroker(4, "zone-a");
    await world.clock.sleep(HOUR);
    expect(replicasOn(world, 4)).toBe(12);
  });
});
