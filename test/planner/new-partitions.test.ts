import { expect, test } from "vitest";
import { placeNewPartitions } from "../../src/plan/new-partitions.ts";
import { range } from "../support/random.ts";
import { countOf, obeysRackRule, randomCluster } from "../support/random-clusters.ts";
import { removing, snapshotOf } from "../support/snapshots.ts";

const SIX = "1:a 2:b 3:c 4:a 5:b 6:c";
const place = (snapshot, count: number, factor: number, topic = "new") =>
  placeNewPartitions(snapshot, [{ topic, count, factor }], removing([]))[0] as number[][];
const spreadOf = (ids: number[], held: number[]) => ids.map((id) => countOf(held, (one) => one === id));
const leadersOf = (layout: number[][]) => layout.map(([first]) => first);

test("on random clusters every rule holds, and no single move would spread the topic better", () => {
  let placed = 0;
  for (const seed of range(200)) {
    const { random, snapshot: plain } = randomCluster(seed);
    const brokers = plain.brokers.map((one) => ({ ...one, diskBytes: undefined, demoted: random.chance(0.1) }));
    const snapshot = { ...plain, brokers };
    const [topic, count, factor] = [random.pick(["new", "topic-1"]), random.int(1, 30), random.int(1, 4)];
    const open = brokers.filter(({ live, excluded }) => live && !excluded).map(({ id }) => id);
    const layout = place(snapshot, count, factor, topic);
    expect(Array.isArray(layout), `seed ${seed}`).toBe(open.length >= factor);
    if (!Array.isArray(layout)) continue;
    placed++;
    const reversed = { ...snapshot, brokers: brokers.toReversed(), partitions: snapshot.partitions.toReversed() };
    expect(place(reversed, count, factor, topic), `seed ${seed}`).toEqual(layout);

    const isDemoted = (id: number) => brokers.find((one) => one.id === id).demoted;
    const isLegal = (list: number[]) =>
      new Set(list).size === factor &&
      list.every((id) => open.includes(id)) &&
      obeysRackRule({ snapshot, leaving: [] }, [], list) &&
      (!list.every(isDemoted) || open.every(isDemoted));
    expect([layout.length, layout.filter((list) => !isLegal(list))], `seed ${seed}`).toEqual([count, []]);
    for (const list of layout) expect(list.map(isDemoted), `seed ${seed}`).toEqual(list.map(isDemoted).sort());
    const present = snapshot.partitions.filter((one) => one.topic === topic).flatMap(({ replicas }) => replicas);
    const held = (id: number) => spreadOf([id], [...present, ...layout.flat()])[0];
    const better = layout.flatMap((list) =>
      list.flatMap((from) =>
        open.filter((to) => held(to) < held(from) - 1 && isLegal(list.map((id) => (id === from ? to : id)))),
      ),
    );
    expect(better, `seed ${seed}`).toEqual([]);
  }
  expect(placed).toBeGreaterThan(175);
});

test.each([
  [SIX, 3],
  [SIX, 2],
  ["1:a 2:b 3:c 4:a 5:b", 2],
  ["1 2 3 4 5 6 7", 3],
])("on %s with %i replicas, any number of partitions is level within one", (brokers, factor) => {
  const snapshot = snapshotOf(brokers, []);
  const ids = snapshot.brokers.map(({ id }) => id);
  for (const count of range(40, 1)) {
    const layout = place(snapshot, count, factor);
    for (const counts of [spreadOf(ids, layout.flat()), spreadOf(ids, leadersOf(layout))])
      expect(Math.max(...counts) - Math.min(...counts), `${count} partitions`).toBeLessThanOrEqual(1);
  }
});

test("what is left over goes to the brokers with the fewest replicas, and then the fewest bytes", () => {
  const held = [
    [1, 1],
    [1, 1],
    [2, 900],
    [3, 50],
    [4, 70],
  ];
  const snapshot = snapshotOf(
    "1 2 3 4",
    held.map(([id, sizeBytes]) => ({ replicas: [id], sizeBytes })),
  );
  expect([1, 2, 3, 5].map((count) => place(snapshot, count, 1).flat().sort())).toEqual([
    [3],
    [3, 4],
    [2, 3, 4],
    [1, 2, 3, 3, 4],
  ]);
});

test("small topics that are created together do not pile up", () => {
  const wanted = range(12).map((at) => ({ topic: `small-${at}`, count: 1, factor: 3 }));
  const layout = placeNewPartitions(snapshotOf(SIX, []), wanted, removing([])).flat() as number[][];
  expect(spreadOf(range(6, 1), layout.flat())).toEqual(Array(6).fill(6));
  expect(spreadOf(range(6, 1), leadersOf(layout))).toEqual(Array(6).fill(2));
});

test("a broker's partitions fail over to every broker of the other racks", () => {
  const layout = place(snapshotOf(SIX, []), 240, 3);
  for (const id of range(6, 1))
    expect(new Set(layout.filter(([first]) => first === id).map(([, second]) => second)).size).toBe(4);
});

test("a full broker gets nothing, unless its rack has no other", () => {
  const brokers = ["a", "b", "c", "a"].map((rack, at) => ({ id: at + 1, rack, diskBytes: 100 }));
  const snapshot = snapshotOf(brokers, [{ replicas: [1, 2], sizeBytes: 90 }]);
  expect(spreadOf([1, 2, 3, 4], place(snapshot, 6, 2).flat())).toEqual([0, 0, 6, 6]);
  expect(spreadOf([1, 2, 3, 4], place(snapshot, 6, 3).flat())).toEqual([0, 6, 6, 6]);
});

test("a topic lives in its pool, and is led from the rack that it prefers", () => {
  const placement = { pools: { fast: [1, 2, 5] }, topics: [{ match: "pay.*", pool: "fast", leaderRacks: ["b"] }] };
  const snapshot = snapshotOf(SIX, [], { placement });
  const layout = place(snapshot, 4, 2, "payments");
  expect(layout.map(String).sort()).toEqual(["2,1", "2,1", "5,1", "5,1"]);
  expect(new Set(place(snapshot, 4, 2).flat())).toEqual(new Set([3, 4, 6]));
  expect(place(snapshot, 1, 4, "payments")).toEqual({ obstacle: expect.stringContaining("only brokers 1, 2 and 5") });
});
