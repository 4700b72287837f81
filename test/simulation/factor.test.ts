import { expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { scratchFile } from "../support/scratch.ts";
import { World } from "../support/simulated-world.ts";

const REFUSAL = { code: 1, stderr: expect.stringContaining("orders: min.insync.replicas=2") };

async function planned(before: number[], factor: number) {
  const world = new World().topic("orders", [before]);
  const plan = scratchFile("plan.json");
  const run = (args: string) => world.run(args, { command: reassignPartitions });
  await run(`--generate --topics orders --replication-factor ${factor} --output ${plan}`);
  return { world, execute: (how = "--yes") => run(`--execute --wait --reassignment-json-file ${plan} ${how}`) };
}

test("a saved lowering is refused once min.insync.replicas has been raised, live and from a snapshot", async () => {
  const { world, execute } = await planned([1, 2, 3], 1);
  world.setConfig("topic", "orders", "min.insync.replicas", "2");
  const snapshot = scratchFile("cluster.json");
  await world.rebalancer(`--export-snapshot ${snapshot}`).finished;
  for (const how of ["--yes", "--dry-run", `--snapshot ${snapshot}`]) expect(await execute(how)).toMatchObject(REFUSAL);
  expect(world.layout()).toEqual({ "orders-0": [1, 2, 3] });
});

test("so is the rollback of a raise", async () => {
  const { world, execute } = await planned([1], 3);
  expect((await execute()).code).toBe(0);
  world.setConfig("topic", "orders", "min.insync.replicas", "2");
  expect(await world.rebalancer("--rollback").finished).toMatchObject(REFUSAL);
  world.setConfig("topic", "orders", "min.insync.replicas", null);
  expect((await world.rebalancer("--rollback").finished).code).toBe(0);
  expect(world.layout()["orders-0"]).toEqual([1]);
});
