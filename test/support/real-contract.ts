import { createTopic, eventually, fill } from "./clients.ts";
import { testClusterContract } from "./cluster-contract.ts";
import { type Lab, MIB } from "./shared-kafka.ts";

export function testContractOn(lab: Lab, major: 3 | 4) {
  testClusterContract(
    () => ({
      cluster: lab.wire,
      async createLoadedTopic(name, replicas) {
        await createTopic(lab.kafka, name, [replicas]);
        await fill(lab.kafka, name, 1, 3 * MIB);
      },
      stopBroker: (id) => lab.kafka.kill(id, "SIGTERM"),
      eventually,
    }),
    { major },
  );
}
