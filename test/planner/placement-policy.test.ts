import { expect, test } from "vitest";
import { addedBy, bytesCopiedBy, droppedBy } from "../../src/model/operation/plan.ts";
import { propose } from "../../src/operations/lifecycle/propose.ts";
import { planMoves } from "../../src/plan/planner.ts";
import { range, seededRandom } from "../support/random.ts";
import { afterMoves } from "../support/random-clusters.ts";
import { refusalsOf, removing, snapshotOf } from "../support/snapshots.ts";

const POOL_OF = { hot: "fast", logs: "archive", other: "default" };

/** Three pools of three to five brokers, over three racks, and topics that ignore them. */
function randomCase(seed: number) {
  const random = seededRandom(seed);
  let last = 0;
  const [fast, archive, rest] = range(3).map(() => range(random.int(3, 5)).map(() => ++last));
  const members = { fast, archive, default: rest };
  const brokers = range(last, 1).map((id) => ({ id, rack: "abc"[id % 3] }));
  const partitions = range(random.int(10, 30)).map(() => {
    const topic = random.pick(Object.keys(POOL_OF));
    const hosts = random.chance(0.6) ? members[POOL_OF[topic]] : range(last, 1);
    return { topic, replicas: random.shuffled(hosts).slice(0, random.int(1, 3)), sizeBytes: random.int(0, 100) };
  });
  const topics = [
    { match: "hot", pool: "fast", leaderRacks: ["b", "a"] },
    { match: "lo.*", pool: "archive" },
  ];
  const snapshot = snapshotOf(brokers, partitions, { placement: { pools: { fast, archive }, topics } });
  const isHome = (topic: string, id: number) => members[POOL_OF[topic]].includes(id);
  return { random, snapshot, members, isHome, replay: `seed ${seed}` };
}

const levelling = (options = {}) => removing([], { rebalance: { quick: true }, ...options });

test("a rebalance brings every topic to its pool and its leaders to their racks, and a second plan is empty", () => {
  for (const seed of range(25)) {
    const { snapshot, isHome, replay } = randomCase(seed);
    const { summary } = propose({ snapshot, warnings: [] }, { planning: levelling() });
    const after = afterMoves(snapshot, summary.moves);
    for (const { topic, replicas } of after.partitions) {
      const racks = replicas.map((id) => "abc"[id % 3]);
      const leads = topic === "hot" ? (["b", "a"].find((rack) => racks.includes(rack)) ?? racks[0]) : racks[0];
      expect([replicas.filter((id) => !isHome(topic, id)), new Set(racks).size, racks[0]], replay).toEqual([
        [],
        racks.length,
        leads,
      ]);
    }
    for (const pool of [summary, ...summary.pools])
      expect(pool.leastBytes, replay).toBeLessThanOrEqual(pool.bytesToCopy);
    expect(planMoves(after, levelling()).moves, replay).toEqual([]);
    expect(planMoves(snapshot, levelling(), summary).moves.length, replay).toBe(summary.moves.length);
  }
});

test("repairs keep to a budget, to --fill and to excluded topics", () => {
  for (const seed of range(15)) {
    const { snapshot, random, replay } = randomCase(seed);
    const budget = { quick: true, maxBytes: random.int(0, 400), maxMoves: random.int(0, 8) };
    const { moves } = planMoves(snapshot, levelling({ rebalance: budget, isExcluded: (topic) => topic === "logs" }));
    expect(
      moves.reduce((sum, move) => sum + bytesCopiedBy(move), 0),
      replay,
    ).toBeLessThanOrEqual(budget.maxBytes);
    expect(moves.flatMap(addedBy).length, replay).toBeLessThanOrEqual(budget.maxMoves);
    expect(
      moves.filter(({ topic }) => topic === "logs"),
      replay,
    ).toEqual([]);
    const filled = planMoves(snapshot, levelling({ fill: [1] })).moves.flatMap(addedBy);
    expect(
      filled.filter((id) => id !== 1),
      replay,
    ).toEqual([]);
  }
});

test.each([false, true])(
  "a dead broker is always healed, in the pool if that has a place (levelling: %s)",
  (levels) => {
    let spilled = 0;
    for (const seed of range(levels ? 15 : 100)) {
      const { snapshot: whole, random, members, isHome, replay } = randomCase(seed);
      const dead = random.pick([...members.fast, ...members.archive]);
      const snapshot = snapshotOf(
        whole.brokers.map((broker) => ({ ...broker, live: broker.id !== dead })),
        whole.partitions.map(({ topic, replicas, sizeBytes }) => ({ topic, replicas, sizeBytes })),
        { placement: whole.placement },
      );
      const options = removing([dead], { skipOffline: true, rebalance: levels ? { quick: true } : undefined });
      const { moves } = planMoves(snapshot, options);
      const left = afterMoves(snapshot, moves).partitions.filter(({ replicas }) => replicas.includes(dead));
      expect(
        left.filter(({ leader }) => leader !== null),
        replay,
      ).toEqual([]);
      for (const move of moves) {
        if (!levels) expect(droppedBy(move), replay).toEqual([dead]);
        if (addedBy(move).every((id) => isHome(move.topic, id))) continue;
        spilled++;
        const unused = members[POOL_OF[move.topic]].filter((id) => id !== dead && !move.replicas.includes(id));
        expect(unused, replay).toEqual([]);
      }
    }
    expect(spilled).toBeGreaterThan(0);
  },
);

test("a live broker's removal is refused only where it would make a pool too small", () => {
  const codes = range(100).flatMap((seed) => {
    const { snapshot, members, random, replay } = randomCase(seed);
    const refusals = refusalsOf(() =>
      planMoves(snapshot, removing([random.pick(members.fast)], { allowFewerRacks: true })),
    );
    if (members.fast.length > 3) expect(refusals, replay).toEqual([]);
    return refusals.map(({ code }) => code);
  });
  expect(new Set(codes)).toEqual(new Set(["POOL_TOO_SMALL"]));
});
