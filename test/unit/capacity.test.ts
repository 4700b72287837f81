import { expect, test } from "vitest";
import { capacitiesOf } from "../../src/operations/read/capacity.ts";

const dir = (totalBytes: number, usableBytes: number, sizeBytes: number) => ({
  offline: false,
  volume: { totalBytes, usableBytes },
  replicas: [{ sizeBytes }],
});
const capacities = (...brokers) => [
  ...capacitiesOf({
    brokers: brokers.map(([host], id) => ({ id, host })),
    logDirs: new Map(brokers.map(([, ...dirs], id) => [id, dirs])),
  }).values(),
];

test("a broker's disks add up, and what its replicas do not explain is other data", () => {
  expect(capacities(["a", dir(1000, 600, 300), dir(1000, 900, 100)])).toEqual([{ diskBytes: 2000, otherBytes: 100 }]);
});

test("two directories on one volume count once", () => {
  expect(capacities(["a", dir(1000, 600, 300), dir(1000, 600, 100)])).toEqual([{ diskBytes: 1000, otherBytes: 0 }]);
});

test("brokers on one host's volume split what Kafka can have of it; twins on two hosts do not", () => {
  expect(capacities(["a", dir(1000, 200, 300)], ["a", dir(1000, 200, 100)])).toEqual(
    Array(2).fill({ diskBytes: 300, sharesVolume: true }),
  );
  expect(capacities(["a", dir(1000, 700, 300)], ["b", dir(1000, 700, 300)])).toEqual(
    Array(2).fill({ diskBytes: 1000, otherBytes: 0 }),
  );
});

test("a broker that reports no volume has no capacity", () => {
  expect(capacities(["a", { offline: false, replicas: [] }])).toEqual([]);
});
