import { describe } from "vitest";
import { SimulatedCluster } from "../../src/simulation/simulated-cluster.ts";
import { testClusterContract } from "../support/cluster-contract.ts";
import { World } from "../support/simulated-world.ts";

describe.each([3, 4] as const)("the contract of a cluster, on simulated Kafka %i", (major) => {
  testClusterContract(
    () => {
      const world = new World({ major, lagMs: 100 });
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
    },
    { major },
  );
});
