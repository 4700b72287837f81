import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";

/** Brokers 4 to 6 have just joined. */
const grown = () =>
  new World({ brokers: 6, lagMs: 200 }).topic(
    "orders",
    range(12).map(
      (p) =>
        [
          [1, 2, 3],
          [2, 3, 1],
          [3, 1, 2],
        ][p % 3],
    ),
  );
const run = (world: World, args: string) => world.rebalancer(args).finished;
const countsOf = (world: World, pick) =>
  range(6, 1).map((id) => world.partitions().filter((p) => p.topic === "orders" && pick(p).includes(id)).length);

test("a grown cluster is levelled under the throttle, and then left alone", async () => {
  const world = grown();
  expect((await run(world, "--rebalance-dry-run --check")).code).toBe(2);
  expect(await run(world, "--report --check")).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("replicas: 6 of 6 brokers not within"),
  });
  expect(world.kafka.logs.size).toBe(0);

  expect(await run(world, "--rebalance")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /Left out, for lack of data: network-in and network-out.*\nThe rebalance is finished/,
    ),
  });
  expect([countsOf(world, (p) => p.replicas), countsOf(world, (p) => [p.leader])]).toEqual([
    Array(6).fill(6),
    Array(6).fill(2),
  ]);
  expect([world.configs(), world.kafka.unthrottledBytes.of("orders")]).toEqual([{}, 0]);
  expect(await run(world, "--rebalance")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("nothing to move; these goals are in their bands"),
  });
  expect([(await run(world, "--rebalance-dry-run --check")).code, (await run(world, "--report --check")).code]).toEqual(
    [0, 0],
  );
  expect((await run(world, "--describe")).stdout).toMatch(
    /^Uneven load balance status:\n Current: DISABLED\nNo operation is running. Last: rebalance, finished/,
  );
});

test("a balanced cluster does not even get a state topic", async () => {
  const world = new World({ brokers: 3 }).topic("orders", [
    [1, 2, 3],
    [2, 3, 1],
    [3, 1, 2],
  ]);
  expect((await run(world, "--rebalance")).code).toBe(0);
  expect(world.kafka.logs.size).toBe(0);
});

test("a killed rebalance is described, blocks a removal, and resumes", async () => {
  const world = grown();
  const command = world.rebalancer("--rebalance");
  await world.until(() => world.moving().length);
  await world.clock.sleep(4000);
  command.kill();
  expect((await run(world, "--describe")).stdout).toMatch(/\nRunning: rebalance, moving replicas.*\n {2}Progress: /);
  expect(await world.run("--broker-id 4 --delete")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("kafka-rebalance-cluster --cancel"),
  });
  expect(await run(world, "--rebalance")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("Resuming the rebalance"),
  });
  expect([countsOf(world, (p) => p.replicas), world.configs()]).toEqual([Array(6).fill(6), {}]);
});

test("--cancel reverts what is in flight, and --describe shows a removal too", async () => {
  const world = grown();
  const command = world.rebalancer("--rebalance");
  await world.until(() => world.moving().length);
  expect((await run(world, "--cancel")).stdout).toContain("Cancelled the rebalance");
  expect([(await command.finished).code, world.moving(), world.configs()]).toEqual([1, [], {}]);

  const removal = world.start("--broker-id 1 --delete --rebalance --shutdown-command stop");
  await world.until(() => world.moving().length);
  expect((await run(world, "--describe")).stdout).toContain("Running: removal of broker 1");
  expect((await removal.finished).code).toBe(0);
  expect(countsOf(world, (p) => p.replicas)).toEqual([0, 6, 6, 12, 6, 6]);
});

test("a plan made from an export, without the cluster, runs on it and honours its exclusions", async () => {
  const world = grown();
  await world.run("--broker-id 6 --delete --no-shutdown");
  const [snapshot, plan] = [
    scratchFile("cluster.json", (await run(world, "--export-snapshot -")).stdout),
    scratchFile("plan.json"),
  ];
  expect((await run(world, `--snapshot ${snapshot} --rebalance --output ${plan}`)).stderr).toContain(
    "broker 6 is excluded",
  );
  expect(world.heldBy(4).filter(({ topic }) => topic === "orders")).toEqual([]);
  expect((await run(world, `--rebalance --plan ${plan}`)).code).toBe(0);
  for (const { topic, partition, replicas } of JSON.parse(readFileSync(plan, "utf8")).partitions)
    expect(world.layout()[`${topic}-${partition}`]).toEqual(replicas);
  expect(countsOf(world, (p) => p.replicas)).toEqual([6, 6, 12, 6, 6, 0]);
});

test("--topics and --exclude-topics limit what moves, and a name that matches nothing is warned of", async () => {
  const world = grown().topic("clicks", [
    [1, 2],
    [2, 3],
    [3, 1],
  ]);
  const topicsMoved = async (flags: string) =>
    new Set(
      JSON.parse((await run(world, `--rebalance-dry-run --format json ${flags}`)).stdout).partitions.map(
        ({ topic }) => topic,
      ),
    );
  expect([await topicsMoved("--topics cl.*"), await topicsMoved("--exclude-topics clicks")]).toEqual([
    new Set(["clicks"]),
    new Set(["orders"]),
  ]);
  expect((await run(world, "--rebalance-dry-run --exclude-topics order")).stderr).toContain(
    "--exclude-topics names order, which matches no topic",
  );
});

test("racks on only some brokers are an error that names them", async () => {
  const world = grown();
  world.kafka.startBroker(7);
  expect(await run(world, "--rebalance")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Broker 7 has no rack.*\n.*--disable-rack-aware/),
  });
  expect((await run(world, "--rebalance-dry-run --disable-rack-aware")).code).toBe(0);
});

test("a nearly full broker is given replicas only once others have left it", async () => {
  const world = new World({ brokers: 2 })
    .topic(
      "large",
      range(8).map(() => [1]),
      100 * MIB,
    )
    .topic(
      "small",
      range(24).map(() => [2]),
      10 * MIB,
    );
  world.kafka.brokers.get(1).diskBytes = world.kafka.brokers.get(2).diskBytes = 950 * MIB;
  let [peakBytes, done] = [0, false];
  const finished = run(world, "--rebalance").finally(() => (done = true));
  await world.until(() => {
    peakBytes = Math.max(
      peakBytes,
      ...[1, 2].map((id) => world.heldBy(id).reduce((sum, { sizeBytes }) => sum + sizeBytes, 0)),
    );
    return done;
  });
  expect((await finished).code).toBe(0);
  expect(world.heldBy(1).filter(({ topic }) => topic !== "_ballast_state")).toHaveLength(16);
  expect(peakBytes).toBeLessThanOrEqual(0.85 * 950 * MIB);
});

test("reports and plans say that goals leave out our own replicas, once there are any", async () => {
  const world = grown();
  expect((await run(world, "--report")).stdout).not.toContain("Goals leave out");
  await run(world, "--exclude 6");
  for (const action of ["--report", "--rebalance-dry-run"])
    for (const format of ["text", "markdown"])
      expect((await run(world, `${action} --format ${format}`)).stdout).toContain("Goals leave out the 3 replicas of");
});

test.each(["--report", "--rebalance --dry-run"])("%s --check does not pass on goals without data", async (action) => {
  const world = new World({ brokers: 3 }).topic("t", [[1], [2], [3]]);
  for (const goals of ["network-in", "cpu"])
    expect(await run(world, `${action} --check --goals ${goals}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`no data for ${goals}`),
    });
  expect(await run(world, `${action} --check --goals network-in --sample 10s`)).toMatchObject({ code: 0 });
});

test("a sample takes its time, and an idle cluster's network goals are left out", async () => {
  const world = grown();
  const { stdout } = await run(world, "--report --sample 30s");
  expect(world.clock.monotonicMs()).toBeGreaterThan(30_000);
  expect(stdout).toContain("Left out, for lack of data: network-in and network-out.");
});
