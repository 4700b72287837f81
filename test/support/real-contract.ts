import { capabilitiesOf, type Release } from "./capabilities.ts";
import { createTopic, eventually, fill } from "./clients.ts";
import { testClusterContract } from "./cluster-contract.ts";
import { type Lab, MIB } from "./shared-kafka.ts";

export function subjectOf(lab: Lab) {
  return {
    cluster: lab.wire,
    async createLoadedTopic(name: string, replicas: number[]) {
      await createTopic(lab.kafka, name, [replicas]);
      await fill(lab.kafka, name, 1, 3 * MIB);
    },
    stopBroker: (id: number) => lab.kafka.kill(id, "SIGTERM"),
    eventually,
  };
}

export function testContractOn(lab: Lab, release: Release) {
  testClusterContract(() => subjectOf(lab), capabilitiesOf(release));
}
