import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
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
