import { expect, test } from "vitest";
import { DEFAULT_GOALS } from "../../src/model/operation/plan.ts";
import { generatePlan } from "../../src/plan/generate.ts";
import { measureGoals } from "../../src/plan/goals/measure.ts";
import { planMoves } from "../../src/plan/planner.ts";
import { range } from "../support/random.ts";
import { afterMoves, countOf, randomCluster } from "../support/random-clusters.ts";
import { refusalsOf, removing, snapshotOf } from "../support/snapshots.ts";

const seeds = process.env.SEED ? [Number(process.env.SEED)] : range(Number(process.env.SEEDS ?? 25));
const demoting = (brokerIds: number[]) => removing([], { maintenance: { variant: "demotion", brokerIds } });

function randomCase(seed: number, faults: boolean) {
  const { random, snapshot, leaving } = randomCluster(seed, { mostBrokers: 9, mostPartitions: 40, faults });
  const staying = snapshot.brokers.map(({ id }) => id).filter((id) => !leaving.includes(id));
  const demoted = random.shuffled(staying).slice(0, Math.min(staying.length - 1, random.int(1, 2)));
  const brokers = snapshot.brokers.map((broker) => ({ ...broker, demoted: demoted.includes(broker.id) }));
  return { random, snapshot: { ...snapshot, brokers }, leaving, demoted, replay: `replay with SEED=${seed}` };
}

test("a demotion only reorders, leaves the brokers only what nobody else can lead, and a second one is empty", () => {
  for (const seed of seeds) {
    const { snapshot, demoted, replay } = randomCase(seed, true);
    const { moves } = planMoves(snapshot, demoting(demoted));
    for (const { from, replicas } of moves) expect(replicas.toSorted(), replay).toEqual(from.toSorted());
    const after = afterMoves(snapshot, moves);
    for (const { leader, isr } of after.partitions)
      expect(demoted.includes(leader), replay).toBe(isr.length > 0 && isr.every((id) => demoted.includes(id)));
    expect(planMoves(after, demoting(demoted)).moves, replay).toEqual([]);
  }
});

test("a demotion spreads the leadership as evenly as counts can be", () => {
  const layout = range(60).map((p) => ({ replicas: p < 30 ? [1, 2, 3 + (p % 3)] : [2 + (p % 4), 1] }));
  const snapshot = snapshotOf("1 2 3 4 5", layout);
  const { partitions } = afterMoves(snapshot, planMoves(snapshot, demoting([1])).moves);
  expect(range(5, 1).map((id) => countOf(partitions, ({ leader }) => leader === id))).toEqual([0, 15, 15, 15, 15]);
});

test("no removal, rebalance or --generate puts a demoted broker before another", () => {
  let checked = 0;
  for (const seed of seeds) {
    const { random, snapshot, leaving, demoted, replay } = randomCase(seed, true);
    const options = { allowFewerRacks: true, skipOffline: true };
    const goals = random.pick([DEFAULT_GOALS, ["replicas"], ["leaders"], [...DEFAULT_GOALS, "topics"]]);
    const levelling = { ...options, rebalance: { quick: true }, goals };
    const all = snapshot.brokers.map(({ id }) => id);
    for (const plan of [
      () => planMoves(snapshot, removing(leaving, options)),
      () => planMoves(snapshot, removing(random.pick([[], leaving]), levelling)),
      () => generatePlan(snapshot, new Set(["topic-1", "topic-2"]), all, removing([], levelling)).plan,
    ]) {
      const refusals = refusalsOf(() => {
        for (const { replicas } of plan().moves) {
          const marks = replicas.map((id) => Number(demoted.includes(id)));
          expect(marks, replay).toEqual(marks.toSorted());
          checked++;
        }
      });
      expect(
        refusals.map(({ code }) => code),
        replay,
      ).not.toContain("PLAN_BREAKS_RULES");
    }
  }
  expect(checked).toBeGreaterThan(5 * seeds.length);
});

test("a rebalance leaves a demoted broker in its band of leaders, and a second one is empty", () => {
  for (const seed of seeds) {
    const { snapshot, demoted, replay } = randomCase(seed, false);
    const options = removing([], { rebalance: {} });
    const after = afterMoves(snapshot, planMoves(snapshot, options).moves);
    const { context, moves } = planMoves(after, options);
    expect(moves, replay).toEqual([]);
    const { brokers } = measureGoals(context, new Map()).find(({ goal }) => goal === "leaders");
    expect(
      brokers.filter(({ id, before }) => demoted.includes(id) && !before.inBand),
      replay,
    ).toEqual([]);
  }
});
