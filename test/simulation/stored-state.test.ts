import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { balancer } from "../../src/cli/balancer/command.ts";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { rebalanceCluster } from "../../src/cli/rebalance-cluster/command.ts";
import { removeBrokers } from "../../src/cli/remove-brokers/command.ts";
import { readApplyFile } from "../../src/formats/apply-file.ts";
import { without } from "../../src/model/collections.ts";
import { stateOf, userLayout } from "../support/simulated-service.ts";
import { World } from "../support/simulated-world.ts";

/** A removal killed in its first move, as a release without pauses or rollbacks wrote it. It ends with a checkpoint. */
const RECORDS = readFileSync("test/fixtures/state-v1.jsonl", "utf8").trim().split("\n");

test.each([
  ["its records", 0],
  ["its checkpoint", RECORDS.length - 1],
])("an operation of an earlier release resumes from %s, and can be rolled back", async (_, firstOffset) => {
  const world = new World()
    .topic("orders", [
      [4, 2, 3],
      [5, 3, 4],
    ])
    .topic("_ballast_state", [[1, 2, 3]], 0);
  const layout = world.layout();
  world.kafka.logs.set("_ballast_state", { firstOffset, values: [...RECORDS] });
  world.setConfig("broker", 1, "follower.replication.throttled.rate", "10485760");

  const { code, stderr } = await world.run("--broker-id 4 --delete");
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(/^Resuming the removal of broker 4/) });
  expect(world.heldBy(4)).toEqual([]);
  expect((await world.run("--rollback")).code).toBe(0);
  expect([world.layout(), world.configs()]).toEqual([layout, {}]);
});

/** What 0.1.0 wrote for each kind of operation: its state log, the cluster at that moment, and its own --describe. */
const RELEASED = "test/fixtures/released-0.1.0";
const COMMANDS = {
  "remove-brokers": removeBrokers,
  "rebalance-cluster": rebalanceCluster,
  "reassign-partitions": reassignPartitions,
  balancer,
};
const KINDS = readdirSync(RELEASED).flatMap((name) => /^(.*)\.finished\.jsonl$/.exec(name)?.[1] ?? []);

function restore(name: string) {
  const { command, cluster, described } = JSON.parse(readFileSync(`${RELEASED}/${name}.json`, "utf8"));
  const world = new World({ brokers: 7 });
  const { kafka } = world;
  for (const { topic, partition, replicas, adding, removing, sizeBytes } of cluster.partitions) {
    kafka.addPartition({ topic, partition }, without(replicas, adding), sizeBytes);
    if (adding.length > 0) kafka.reassign({ topic, partition, replicas: without(replicas, removing) });
  }
  if (cluster.dirsOf4) world.disks(4, 1024 ** 4, 1024 ** 4);
  for (const [config, value] of Object.entries(cluster.configs)) {
    const [key, , type, resource] = config.split(" ");
    world.setConfig(type, resource, key, value);
  }
  for (const { id, registered } of cluster.brokers.filter(({ live }) => !live)) {
    kafka.stopBroker(id);
    kafka.brokers.get(id).registered = registered;
  }
  const values = readFileSync(`${RELEASED}/${name}.jsonl`, "utf8").trim().split("\n");
  kafka.logs.set("_ballast_state", { firstOffset: 0, values });
  const [program, ...args] = command.replace("plan.json", `${RELEASED}/plan.json`).split(" ");
  return { world, described, start: () => world.start(args.join(" "), { command: COMMANDS[program] }) };
}

describe("what 0.1.0 has stored", () => {
  test("covers every kind of operation", () => expect(KINDS).toHaveLength(11));

  test.each(KINDS.flatMap((kind) => [`${kind}.finished`, `${kind}.interrupted`]))(
    "%s is described as it was",
    async (name) => {
      const { world, described } = restore(name);
      expect(JSON.parse((await world.run("--describe --format json")).stdout)).toMatchObject(described);
    },
  );

  test.each(KINDS)("an interrupted %s resumes, and ends as it would have", async (kind) => {
    const { world, start } = restore(`${kind}.interrupted`);
    const { id } = (await stateOf(world)).operation;
    const command = start();
    if (kind === "filling") await world.until(() => command.output.stdout.includes("has ended: finished"));
    else expect(await command.finished).toMatchObject({ code: 0 });
    command.kill();

    expect((await stateOf(world)).operation.id).toBe(id);
    const finished = restore(`${kind}.finished`).world;
    expect([userLayout(world), world.configs()]).toEqual([userLayout(finished), finished.configs()]);
  });

  test("its snapshot and plan fit each other, and its --apply file is read", async () => {
    const args = `--snapshot ${RELEASED}/snapshot.json --plan ${RELEASED}/plan.json --broker-id 4 --delete --format json`;
    expect(JSON.parse((await new World().run(args)).stdout)).toMatchObject({ result: "planned", moves: 6 });
    const { edits } = await readApplyFile(`${RELEASED}/apply.yaml`);
    expect(edits.flatMap(({ values }) => [...values.keys()])).toContain("retention.ms");
  });
});
