import { describe, test } from "vitest";
import { SimulatedCluster } from "../../src/simulation/simulated-cluster.ts";
import { testClusterContract } from "../support/cluster-contract.ts";
import { checkLogDirsContract } from "../support/log-dirs-contract.ts";
import { World } from "../support/simulated-world.ts";

function subjectOf(world: World) {
  return {
    cluster: new SimulatedCluster(world.kafka),
    createLoadedTopic: async (name, replicas) => void world.topic(name, [replicas]),
    stopBroker: async (id) => world.kafka.stopBroker(id),
    async eventually(assertion) {
      for (let tries = 0; tries < 100; tries++) {
        if (
          await assertion().then(
            () => true,
            () => false,
          )
        )
          return;
        await world.clock.sleep(100);
      }
      await assertion();
    },
  };
}

describe.each([3, 4] as const)("the contract of a cluster, on simulated Kafka %i", (major) => {
  testClusterContract(() => subjectOf(new World({ major, lagMs: 100 })), { major });

  test("a broker's log directories", () =>
    checkLogDirsContract(subjectOf(new World({ major, lagMs: 100 }).disks(3, 1024 ** 3, 1024 ** 3)), 3));
});
