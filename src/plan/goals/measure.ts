import type { BrokerId } from "../../model/cluster/partition.ts";
import type { GoalLevels } from "../../model/operation/plan.ts";
import type { PlanningContext } from "../context.ts";
import type { Targets } from "../targets.ts";
import { activeGoals, bandOf, fairShares, type Goal, ROUNDING_SLACK } from "./goals.ts";

/** Each destination's load against its fair share, for every goal with data: now, and once `targets` are reached. */
export function measureGoals(context: PlanningContext, targets: Targets): GoalLevels[] {
  return activeGoals(context).map((goal) => measureGoal(context, goal, targets));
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
    const [amount, target] = [goal.loadOf(partition), targets.get(partition)];
    add(before, partition.replicas, amount);
    if (isLeaderGoal && partition.leader !== null) add(actual, [partition.leader], amount);
    if (!target) continue;
    add(change, partition.replicas, -amount);
    add(change, target, amount);
  }

  const shares = fairShares(context, goal, balancedPartitions);
  const rows = context.brokers.map(({ id }, row) => ({
    id,
    load: before[row] ?? 0,
    ...(isLeaderGoal && { actual: actual[row] ?? 0 }),
  }));
  const brokers = rows.slice(0, destinations.length).map(({ id, load, ...leading }, row) => {
    const share = shares.get(id) ?? 0;
    const { low, high } = bandOf(context, goal, share);
    const inBand = (some: number): boolean => some >= low * (1 - ROUNDING_SLACK) && some <= high * (1 + ROUNDING_SLACK);
    const withBand = (some: number) => ({ load: some, inBand: inBand(some) });
    return { id, share, low, high, before: withBand(load), after: withBand(load + (change[row] ?? 0)), ...leading };
  });
  return { goal: goal.name, brokers, unlevelled: rows.slice(destinations.length) };
}
