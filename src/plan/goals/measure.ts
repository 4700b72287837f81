import type { BrokerId } from "../../model/cluster/partition.ts";
import { partitionName } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { groupBy, sum } from "../../model/collections.ts";
import { type GoalLevels, type Level, marginOf } from "../../model/operation/plan.ts";
import type { PlanningContext } from "../context.ts";
import type { Targets } from "../targets.ts";
import { activeGoals, bandOf, fairShares, type Goal, ROUNDING_SLACK } from "./goals.ts";
import { setAside } from "./heavy.ts";
import type { ReplicaPart } from "./replica-part.ts";
import { replicaParts } from "./replica-part.ts";
import { measureTopics } from "./topics.ts";

/** Each destination's load against its fair share, for every goal with data: now, and once `targets` are reached. */
export function measureGoals(context: PlanningContext, targets: Targets): GoalLevels[] {
  const goals = activeGoals(context);
  const measured = context.byPool.flatMap((within) => {
    const { pool } = within.options;
    const levels = [...goals.map((goal) => measureGoal(within, goal, targets)), ...measureTopics(within, targets)];
    return pool === undefined
      ? levels
      : levels.map((one) => ({ ...one, brokers: one.brokers.map((row) => ({ ...row, pool })) }));
  });
  if (context.byPool[0] === context) return measured;
  return [...groupBy(measured, ({ goal }) => goal)].map(([goal, ofPools]) => {
    const heavy = ofPools.flatMap(({ setAside = [] }) => setAside).sort((a, b) => b.load - a.load);
    const closed = ofPools.flatMap(({ unlevelled = [] }) => unlevelled).filter(({ id }) => !context.isDestination(id));
    const unlevelled = [...groupBy(closed, ({ id }) => id)].map(([id, rows]) => ({
      id,
      load: sum(rows, ({ load }) => load),
      ...(rows[0]?.actual !== undefined && { actual: sum(rows, ({ actual = 0 }) => actual) }),
    }));
    const brokers = ofPools.flatMap((one) => one.brokers).sort((a, b) => a.id - b.id);
    return { goal, brokers, unlevelled, ...(heavy.length > 0 && { setAside: heavy }) };
  });
}

function measureGoal(context: PlanningContext, goal: Goal, targets: Targets): GoalLevels {
  const { indexOf, destinations, balancedPartitions } = context;
  const perBroker = (): Float64Array => new Float64Array(indexOf.size);
  const [before, change, actual] = [perBroker(), perBroker(), perBroker()];
  const isLeaderGoal = goal.carrier === "leader";
  const add = (loads: Float64Array, replicas: readonly BrokerId[], amount: number): void => {
    for (const id of replicas) {
      const row = indexOf.get(id) ?? 0;
      loads[row] = (loads[row] ?? 0) + amount;
      if (isLeaderGoal) return;
    }
  };
  for (const partition of balancedPartitions) {
    const amount = goal.loadOf(partition);
    const target = targets.get(partition);
    add(before, partition.replicas, amount);
    if (isLeaderGoal && partition.leader !== null) add(actual, [partition.leader], amount);
    if (!target) continue;
    add(change, partition.replicas, -amount);
    add(change, target, amount);
  }

  const { heavy, goal: levelled, leavesNothing } = setAside(context, goal);
  const shares = fairShares(context, levelled, balancedPartitions);
  type ReplicasOf = (partition: Partition) => readonly BrokerId[];
  const listNow: ReplicasOf = ({ replicas }) => replicas;
  const listAfter: ReplicasOf = (one) => targets.get(one) ?? one.replicas;
  const partNow = replicaParts(context, goal, balancedPartitions, listNow);
  const partAfter = replicaParts(context, goal, balancedPartitions, listAfter);
  const levelOf = (id: BrokerId, load: number, replicasOf: ReplicasOf, part: ReplicaPart): Level => {
    const held = heavy.find((one) => (isLeaderGoal ? replicasOf(one)[0] === id : replicasOf(one).includes(id)));
    const even = leavesNothing && !held ? 0 : (shares.get(id) ?? 0);
    const extra = held ? goal.loadOf(held) - levelled.loadOf(held) : 0;
    const band = bandOf(context, goal, even);
    const low = held ? 0 : band.low + part.low;
    const high = Math.max(band.high + extra, held ? goal.loadOf(held) : 0) + part.high;
    const isWithin = (margin: number): boolean =>
      load >= (low - margin) * (1 - ROUNDING_SLACK) && load <= (high + margin) * (1 + ROUNDING_SLACK);
    return {
      load,
      inBand: isWithin(0),
      nearBand: isWithin(goal.counted ? 0 : marginOf(even, context.options.tolerancePercent)),
      band: { share: (held && leavesNothing ? goal.loadOf(held) : even + extra) + part.share, low, high },
    };
  };
  const rows = context.brokers.map(({ id }, row) => ({
    id,
    load: (before[row] ?? 0) + partNow(id).load,
    ...(isLeaderGoal && { actual: (actual[row] ?? 0) + partNow(id).load }),
  }));
  const brokers = rows.slice(0, destinations.length).map(({ id, load, ...leading }, row) => {
    const now = levelOf(id, load, listNow, partNow(id));
    const after = levelOf(id, (before[row] ?? 0) + (change[row] ?? 0) + partAfter(id).load, listAfter, partAfter(id));
    return { id, ...now.band, before: now, after, ...leading };
  });
  return {
    goal: goal.name,
    brokers,
    unlevelled: rows.slice(destinations.length),
    ...(heavy.length > 0 && { setAside: heavy.map((one) => ({ name: partitionName(one), load: goal.loadOf(one) })) }),
  };
}
