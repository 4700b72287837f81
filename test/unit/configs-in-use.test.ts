import { expect, test } from "vitest";
import { changesInUse } from "../../src/operations/read/configs-in-use.ts";
import { World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";

test("the rate for moves between disks is in use only on a broker that has one under way", async () => {
  const world = new World({ brokers: 2 });
  const replica = { topic: "orders", partition: 0, sizeBytes: 1 };
  const cluster = Object.assign(new SimulatedCluster(world.kafka), {
    describeLogDirs: async (id: number) => [
      { path: "/a", replicas: [replica] },
      { path: "/b", replicas: id === 2 ? [{ ...replica, future: true }] : [] },
    ],
  });
  const changes = ["1", "2"].map((name) => ({
    entity: { type: "brokers", name },
    key: "replica.alter.log.dirs.io.max.bytes.per.second",
  }));
  expect(await changesInUse(cluster, world.clock, changes)).toEqual([changes[1]]);
});
