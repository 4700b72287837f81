import { expect, test } from "vitest";
import { byBroker, matchersFor } from "../../src/operations/load/match-brokers.ts";

const IDS = [0, 1];
const inKubernetes = (id: number) => `main-kafka-${id}.main-kafka-brokers.prod.svc`;

test.each([
  ["its own pods", inKubernetes, "prod", "main", IDS],
  ["pods of the same names in another namespace", inKubernetes, "staging", "main", []],
  ["another cluster's pods in its namespace", inKubernetes, "prod", "other", []],
  ["pods behind outside addresses", (id: number) => `kafka-${id}.example`, "prod", "main", IDS],
])("the brokers that are found among %s", (_, hostOf, namespace, cluster, expected) => {
  const members = IDS.map((id) => ({ id, host: hostOf(id), port: 9092, live: true }));
  const lines = IDS.map((id) => ({
    labels: { namespace, pod: `${cluster}-kafka-${id}`, instance: `10.0.0.${id}:9404` },
    values: new Float64Array(1),
  }));
  expect([...byBroker(lines, matchersFor(members, undefined), IDS).keys()]).toEqual(expected);
});
