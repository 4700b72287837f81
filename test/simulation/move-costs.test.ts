import { describe, expect, test } from "vitest";
import { propose } from "../../src/operations/lifecycle/propose.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { removing, snapshotOf } from "../support/snapshots.ts";

/** Brokers 4 to 6 have just joined, one in each rack, and Kafka elects preferred leaders every five seconds. */
const grown = (options = {}) =>
  new World({ brokers: 6, lagMs: 200, leaderRebalanceMs: 5000, ...options }).topic(
    "orders",
    range(12).map((p) => range(3, p).map((id) => 1 + (id % 3))),
  );
const orders = (world: World) => world.partitions().filter(({ topic }) => topic === "orders");

/** The part of the time in which new replicas were copying from another rack. */
async function crossingWhile(world: World, finished: Promise<{ code: number; stderr: string }>) {
  let [isDone, crossing, all] = [false, 0, 0];
  void finished.finally(() => {
    isDone = true;
  });
  await world.until(() => {
    for (const { adding, leader } of orders(world)) {
      all += adding.length;
      crossing += adding.filter((id) => id % 3 !== leader % 3).length;
    }
    return isDone;
  });
  const { code, stderr } = await finished;
  expect(code, stderr).toBe(0);
  return crossing / all;
}

describe("--copy-within-rack", () => {
  test("a scale-out sends nothing across, as its dry run says, and ends as planned", async () => {
    const world = grown();
    const dryRun = async (args: string) => (await world.rebalancer(`--rebalance-dry-run ${args}`).finished).stdout;
    const [plain, within] = [await dryRun("--format json"), await dryRun("--copy-within-rack --format json")].map(
      (text) => JSON.parse(text),
    );
    expect(plain.cross_rack_bytes / plain.bytes).toBeGreaterThan(0.5);
    expect(within).toMatchObject({
      cross_rack_bytes: 0,
      partitions: plain.partitions,
      copy_within_rack: { saved_bytes: plain.cross_rack_bytes, expected_seconds_without: plain.expected_seconds },
    });
    expect(await dryRun("--copy-within-rack")).toMatch(/Racks: +0 B crosses racks .*more elections/s);

    expect(await crossingWhile(world, world.rebalancer("--rebalance --copy-within-rack").finished)).toBe(0);
    for (const { partition, replicas } of within.partitions)
      expect(orders(world)[partition]).toMatchObject({ replicas, leader: replicas[0] });
    expect([world.kafka.unthrottledBytes.of("orders"), world.configs()]).toEqual([0, {}]);
  });

  test.for([8, 45])(
    "stopped after %i s, a scale-out is resumed or rolled back from whatever step it is in",
    async (seconds) => {
      for (const action of ["--rebalance", "--rollback"]) {
        const world = grown();
        const before = structuredClone(world.layout());
        const first = world.rebalancer("--rebalance --copy-within-rack");
        await world.clock.sleep(1000 * seconds);
        if (action === "--rebalance") first.kill();
        else await Promise.all([first.interrupt(), first.finished]);
        const crossing = await crossingWhile(world, world.rebalancer(action).finished);
        if (action === "--rollback") expect(world.layout()).toMatchObject(before);
        else expect([crossing || 0, (await world.rebalancer("--report --check").finished).code]).toEqual([0, 0]);
        expect([world.kafka.unthrottledBytes.of("orders"), world.configs()]).toEqual([0, {}]);
      }
    },
  );

  test("a replacement copies from the broker that leaves, which is cordoned once it has sent its part", async () => {
    const world = grown();
    const { finished } = world.start(
      "--broker-id 1 --delete --replace-with 4 --no-shutdown --copy-within-rack --format json",
    );
    expect(await crossingWhile(world, finished)).toBe(0);
    expect(JSON.parse((await finished).stdout)).toMatchObject({ result: "drained", cordoned: true });
  });

  test.for(["cancel", "pause"])(
    "a %s between the hand-over and the copy puts the order and the leader back",
    async (action) => {
      const world = grown();
      const before = orders(world).map(({ replicas, leader }) => ({ replicas: [...replicas], leader }));
      let steered: Promise<unknown> | undefined;
      const intercept = async (call, perform) => {
        if (call !== "electPreferredLeaders" || steered) return perform();
        await perform();
        steered = world.rebalancer(`--${action}`).finished;
        await world.clock.sleep(3000);
      };
      const run = world.start("--broker-id 1 --delete --replace-with 4 --no-shutdown --copy-within-rack", {
        intercept,
      });
      await world.until(() => steered);
      await world.clock.sleep(60_000);
      const waiting = orders(world).filter(({ partition }) => before[partition].leader !== 1);
      expect(waiting).toMatchObject(before.filter(({ leader }) => leader !== 1));
      run.kill();
    },
  );

  /** How often a broker was seen to lead until the command ended. */
  async function timesLeading(world: World, id: number, finished: Promise<{ code: number; stderr: string }>) {
    let [isDone, times] = [false, 0];
    void finished.finally(() => {
      isDone = true;
    });
    await world.until(() => {
      times += orders(world).filter(({ leader }) => leader === id).length;
      return isDone;
    });
    const { code, stderr } = await finished;
    expect(code, stderr).toBe(0);
    return times;
  }

  test.for(["--broker-id 1 --delete --replace-with 4 --no-shutdown", "--rebalance"])(
    "a demoted destination never leads: %s",
    async (args) => {
      const world = grown();
      await world.rebalancer("--demote 4").finished;
      const flags = `${args} --copy-within-rack`;
      const { finished } = args === "--rebalance" ? world.rebalancer(flags) : world.start(flags);
      expect(await timesLeading(world, 4, finished)).toBe(0);
      expect(world.heldBy(4)).not.toEqual([]);
    },
  );

  test.for([4, 5, 6])("nor does broker %i once it is demoted in a scale-out", async (id) => {
    const world = grown();
    const { finished } = world.rebalancer("--rebalance --copy-within-rack");
    await world.clock.sleep(8000);
    expect((await world.rebalancer(`--demote ${id}`).finished).code).toBe(0);
    expect(await timesLeading(world, id, finished)).toBe(0);
    expect([world.heldBy(id).length > 0, world.configs()]).toEqual([true, {}]);
  });

  test("where the election never takes, the copy goes ahead from the leader", async () => {
    const world = grown({ leaderRebalanceMs: Infinity });
    const intercept = async (call, perform) => (call === "electPreferredLeaders" ? [] : perform());
    const args = "--broker-id 1 --delete --replace-with 4 --no-shutdown --copy-within-rack";
    expect((await world.run(args, { intercept })).code).toBe(0);
    expect(world.heldBy(1)).toEqual([]);
  });
});

describe("tiered storage", () => {
  const thin = (diskBytes: number) =>
    snapshotOf(
      range(3, 1).map((id) => ({ id, diskBytes })),
      [{ replicas: [1, 2], sizeBytes: 800 * MIB, localBytes: 100 * MIB }],
    );
  const removal = (snapshot) => propose({ snapshot, warnings: [] }, { planning: removing([2]) }).summary;

  test("a move copies the leader's local log, and needs room for the largest replica", () => {
    expect(removal(thin(1000 * MIB))).toMatchObject({
      bytesToCopy: 100 * MIB,
      leastBytes: 100 * MIB,
      tiered: { replicas: 1, localBytes: 100 * MIB, diskBytes: 800 * MIB },
    });
    expect(() => removal(thin(500 * MIB))).toThrow("No disk room");
  });

  test("an export keeps both sizes, and follower fetching, which a report then names", async () => {
    const world = new World({ brokers: 3 }).topic("orders", [[1, 2, 3]], 10 * MIB, 1000);
    world.setConfig("topic", "orders", "remote.storage.enable", "true");
    world.setConfig("broker", 1, "replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector");
    const path = scratchFile("cluster.json");
    await world.rebalancer(`--export-snapshot ${path} --sample 10s`).finished;
    const again = await world.rebalancer(`--snapshot ${path} --export-snapshot -`).finished;
    expect(JSON.parse(again.stdout)).toMatchObject({
      follower_fetching: true,
      partitions: [{ size_bytes: expect.any(Number), largest_replica_bytes: expect.any(Number) }],
    });
    expect((await world.rebalancer(`--snapshot ${path} --report`).finished).stderr).toContain(
      "Consumers may fetch from followers",
    );
  });
});
