import { expect, test } from "vitest";
import { range, seededRandom } from "../support/random.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const COMMAND = "--broker-id 4 --delete --shutdown-command stop";
const WRITES = ["createTopic", "append", "alterConfigs", "reassign", "electPreferredLeaders", "unregisterBroker"];

function arrange(options) {
  const world = new World(options).usualTopics(30 * MIB);
  world.setConfig("broker", 1, "follower.replication.throttled.rate", "777000000");
  world.setConfig("topic", "orders", "leader.replication.throttled.replicas", "1:5");
  return { world, configs: world.configs() };
}

function endState(world: World) {
  return {
    configs: world.configs(),
    held: world.heldBy(4).length,
    registered: world.kafka.brokers.get(4).registered,
    shutdowns: world.shutdowns,
    unthrottledBytes: world.kafka.unthrottledBytes.of("orders") + world.kafka.unthrottledBytes.of("clicks"),
    ledByOthers: world
      .partitions()
      .filter(({ topic, leader, replicas }) => topic !== "_ballast_state" && leader !== replicas[0]).length,
  };
}

const removed = (configs) => ({
  configs,
  held: 0,
  registered: false,
  shutdowns: [[4]],
  unthrottledBytes: 0,
  ledByOthers: 0,
});

test.each(["before", "after"])(
  "killed %s any one of its writes, the same command reaches the same end",
  async (when) => {
    const { world: undisturbed } = arrange({ lagMs: 150 });
    await undisturbed.run(COMMAND);

    let crashAt = 0;
    for (let survived = false; !survived; crashAt++) {
      const { world, configs } = arrange({ lagMs: 150 });
      let writes = 0;
      const crashed = new Promise<boolean>((resolve) => {
        const command = world.start(COMMAND, {
          async intercept(call, perform) {
            if (!WRITES.includes(call) || writes++ !== crashAt) return perform();
            command.kill();
            resolve(true);
            return when === "after" ? perform() : undefined;
          },
        });
        command.finished.then(() => resolve(false));
      });
      survived = !(await crashed);
      const { code, stderr } = await world.run(COMMAND);
      expect({ crashAt, code, ...endState(world) }, stderr).toEqual({ crashAt, code: 0, ...removed(configs) });
      expect(world.layout()).toEqual(undisturbed.layout());
    }
    expect(crashAt).toBeGreaterThan(40);
  },
);

const seeds = process.env.SEED ? [Number(process.env.SEED)] : range(150);

test("lost requests, lost replies, stale metadata and repeated kills change nothing about the end", async () => {
  for (const seed of seeds) {
    const random = seededRandom(seed);
    const { world, configs } = arrange({ major: random.pick([3, 4]), lagMs: random.int(0, 900) });
    const faultRate = random.next() * 0.08;
    const intercept = async (_, perform) => {
      if (!random.chance(faultRate)) return perform();
      if (random.chance(0.5)) perform();
      throw refusal("REQUEST_TIMED_OUT", "lost", true);
    };
    for (let kills = random.int(0, 3); kills > 0; kills--) {
      const command = world.start(COMMAND, { intercept });
      await world.clock.sleep(random.int(0, 25_000));
      if (random.chance(0.3)) command.interrupt();
      await world.clock.sleep(random.int(0, 1000));
      command.kill();
    }
    // Before it has begun, a command gives up on a fault; the operator then runs it again.
    let result = await world.run(COMMAND, { intercept });
    if (result.code !== 0 && result.stderr.includes("Error: Kafka refused: lost")) result = await world.run(COMMAND);
    expect({ code: result.code, ...endState(world) }, `replay with SEED=${seed}\n${result.stderr}`).toEqual({
      code: 0,
      ...removed(configs),
    });
  }
});

test("a cancel at any moment leaves every partition on its old or its planned replicas, and no config", async () => {
  for (const seed of seeds.slice(0, 80)) {
    const random = seededRandom(seed);
    const { world, configs } = arrange({ major: random.pick([3, 4]), lagMs: random.int(0, 900) });
    const before = world.layout();
    const plan = JSON.parse((await world.run(`${COMMAND} --dry-run --format json`)).stdout).partitions;
    const command = world.start("--broker-id 4 --delete");
    await world.clock.sleep(random.int(1500, 20_000));
    if (random.chance(0.5)) command.kill();
    const { code, stderr } = await world.run("--broker-id 4 --cancel");

    const replay = `replay with SEED=${seed}\n${stderr}`;
    expect({ code, configs: world.configs(), moving: world.moving() }, replay).toEqual({
      code: 0,
      configs,
      moving: [],
    });
    expect(endState(world).unthrottledBytes, replay).toBe(0);
    for (const { topic, partition, replicas } of plan) {
      const name = `${topic}-${partition}`;
      expect([before[name], replicas], replay).toContainEqual(world.layout()[name]);
    }
  }
});
