import { describe, test } from "vitest";
import { testBehaviourContract } from "../support/behaviour-contract.ts";
import { capabilitiesOf, OTHER_RELEASES, releaseName } from "../support/capabilities.ts";
import { testClusterContract } from "../support/cluster-contract.ts";
import { CURRENT_KAFKA, OLDER_KAFKA } from "../support/kafka-jars.ts";
import { checkLogDirsContract } from "../support/log-dirs-contract.ts";
import { World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";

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

const RELEASES = [...OTHER_RELEASES, { version: OLDER_KAFKA }, { version: CURRENT_KAFKA }];

describe.each(RELEASES.map((release) => [releaseName(release), capabilitiesOf(release)]))(
  "the contract of a cluster, on simulated Kafka %s",
  (_, capabilities) => {
    testClusterContract(() => subjectOf(new World({ ...capabilities, lagMs: 100 })), capabilities);

    test("a broker's log directories", () =>
      checkLogDirsContract(subjectOf(new World({ ...capabilities, lagMs: 100 }).disks(3, 1024 ** 3, 1024 ** 3)), 3));
  },
);

describe("what simulated Kafka does by itself", () => {
  testBehaviourContract(() => {
    const world = new World({ brokers: 3, lagMs: 100, leaderRebalanceMs: 5000 });
    const { kafka, clock } = world;
    kafka.policy.config = ({ resource, key }) => resource.name.startsWith("managed") && key.includes("throttled");
    return {
      ...subjectOf(world),
      startBroker: async (id) => kafka.startBroker(id),
      deleteTopic: async (name) => kafka.deleteTopic(name),
      async write(name) {
        kafka.setWriteRate(kafka.topics.get(name)[0], 3 * 1024 ** 2);
        await clock.sleep(1000);
        kafka.setWriteRate(kafka.topics.get(name)[0], 0);
      },
      sleep: (ms) => clock.sleep(ms),
      hasOwnDisk: true,
    };
  });
});
