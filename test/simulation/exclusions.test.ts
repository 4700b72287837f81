import { expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { excludeBrokers, includeBrokers } from "../../src/operations/exclusions.ts";
import { scratchFile } from "../support/scratch.ts";
import { World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";

const cordon = (id: number) => ({ [`cordoned.log.dirs of broker ${id}`]: "*" });

function envOf(world: World) {
  return {
    cluster: new SimulatedCluster(world.kafka, (_, perform) => perform()),
    clock: world.clock,
    reporter: { note() {}, progress() {}, warn() {} },
    signal: new AbortController().signal,
    self: { id: "test", host: "here", pid: 1, service: false },
  };
}

test("an exclusion cordons, keeps a removal's replicas off, and does not block that removal", async () => {
  const world = new World().usualTopics();
  await excludeBrokers(envOf(world), [5], "bad disk");
  expect(world.configs()).toEqual(cordon(5));
  const held = world.heldBy(5).length;

  expect(await world.run("--broker-id 4 --delete --shutdown-command stop")).toMatchObject({ code: 0 });
  expect([world.heldBy(4).length, world.heldBy(5).length, world.configs()]).toEqual([0, held, cordon(5)]);
  await includeBrokers(envOf(world), [5]);
  expect(world.configs()).toEqual({});
});

test("a running command sets the cordon, and a removal's exclusion is apart from the operator's", async () => {
  const world = new World({ brokers: 7 }).usualTopics();
  await excludeBrokers(envOf(world), [4], "old");
  const removal = world.start("--broker-id 4 --delete --throttle 1MiB");
  await world.until(() => world.moving().length);
  world.kafka.startBroker(8, "zone-b");
  await excludeBrokers(envOf(world), [8], "new");
  expect(world.moving()).not.toEqual([]);
  expect(world.configs()).toMatchObject(cordon(8));
  await expect(includeBrokers(envOf(world), [4])).rejects.toThrow("Broker 4 is being removed");

  expect((await world.run("--broker-id 4 --cancel")).code).toBe(0);
  await removal.finished;
  expect(world.configs()).toEqual({ ...cordon(4), ...cordon(8) });

  expect((await world.run("--broker-id 4 --delete --shutdown-command stop")).code).toBe(0);
  expect(world.configs()).toEqual(cordon(8));
  expect(await includeBrokers(envOf(world), [4])).toMatchObject({ changed: [] });
});

test.each([3, 4] as const)("on Kafka %i no kind of plan puts a replica on an excluded broker", async (major) => {
  const world = new World({ major }).topic("orders", [[1], [1], [1], [1], [5]]);
  const rebalancer = (args: string) => world.rebalancer(args).finished;
  const reassign = (args: string) => world.run(args, { command: reassignPartitions });
  const toFive = scratchFile("plan.json", { partitions: [{ topic: "orders", partition: 0, replicas: [5] }] });
  const offFive = scratchFile("plan.json", { partitions: [{ topic: "orders", partition: 4, replicas: [1] }] });
  await reassign(`--execute --wait --reassignment-json-file ${offFive}`);
  await rebalancer("--exclude 5");
  const snapshot = scratchFile("cluster.json");
  await rebalancer(`--export-snapshot ${snapshot}`);

  const refusal = { code: 1, stderr: expect.stringContaining("broker 5 is excluded") };
  expect(await rebalancer("--rollback")).toMatchObject(refusal);
  for (const source of ["--dry-run", `--snapshot ${snapshot}`]) {
    expect(await rebalancer(`--rebalance --plan ${toFive} ${source}`)).toMatchObject(refusal);
    expect(await world.run(`--broker-id 1 --delete --replace-with 5 ${source}`)).toMatchObject(refusal);
    for (const { stdout } of [
      await rebalancer(`--rebalance ${source} --output -`),
      await reassign(`--generate --topics orders --broker-list 1,2,5 ${source} --output -`),
      await reassign(`--generate --topics orders --replication-factor 4 ${source} --output -`),
    ]) {
      const planned = JSON.parse(stdout).partitions.filter(({ topic }) => topic === "orders");
      expect(planned).not.toEqual([]);
      expect(planned.flatMap(({ replicas }) => replicas)).not.toContain(5);
    }
  }
});
