import { expect, test } from "vitest";
import { generatePlan } from "../../src/plan/generate.ts";
import { range } from "../support/random.ts";
import { afterMoves, obeysRackRule, randomCluster } from "../support/random-clusters.ts";
import { refusalsOf, removing } from "../support/snapshots.ts";

const generate = (snapshot, topics: string[], listed: number[]) =>
  generatePlan(snapshot, new Set(topics), listed, removing([], { rebalance: { quick: true } }));

test("--generate puts the named topics, and only those, on the listed brokers, each with its own factor", () => {
  let planned = 0;
  for (const seed of range(40, 1)) {
    const { snapshot, leaving } = randomCluster(seed, { faults: false, mostPartitions: 30 });
    const listed = snapshot.brokers.map(({ id }) => id).filter((id) => !leaving.includes(id));
    const topics = ["topic-1", "topic-2", "topic-3"];
    const named = snapshot.partitions.filter(({ topic }) => topics.includes(topic));
    if (named.some(({ replicas }) => replicas.length > listed.length)) {
      expect(refusalsOf(() => generate(snapshot, topics, listed))).toMatchObject([{ code: "REPLICATION_FACTOR" }]);
      continue;
    }
    const { moves } = generate(snapshot, topics, listed).plan;
    for (const { topic, from, replicas } of moves) {
      expect([seed, topics.includes(topic), new Set(replicas).size]).toEqual([seed, true, from.length]);
      expect([seed, obeysRackRule({ snapshot, leaving }, from, replicas)]).toEqual([seed, true]);
    }
    const after = afterMoves(snapshot, moves).partitions.filter(({ topic }) => topics.includes(topic));
    expect([seed, after.flatMap(({ replicas }) => replicas).filter((id) => leaving.includes(id))]).toEqual([seed, []]);
    const shuffled = { ...snapshot, partitions: snapshot.partitions.toReversed() };
    expect(generate(shuffled, topics.toReversed(), listed.toReversed()).plan.moves).toEqual(moves);
    planned += Number(moves.length > 0);
  }
  expect(planned).toBeGreaterThan(25);
});
