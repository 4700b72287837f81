import type { BrokerId } from "../../model/cluster/partition.ts";
import type { GoalLevels } from "../../model/operation/plan.ts";
import type { PlanningContext } from "../context.ts";
import type { Targets } from "../targets.ts";
import { activeGoals, bandOf, fairShares } from "./goals.ts";

const ROUNDING_SLACK = 1e-9;

/** Each destination's load against its fair share, for every goal with data: now, and once `targets` are reached. */
export function measureGoals(context: PlanningContext, targets: Targets): GoalLevels[] {
  const { indexOf, destinations, balancedPartitions } = context;
  const goals = activeGoals(context);
  const [before, change] = [
    new Float64Array(indexOf.size * goals.length),
    new Float64Array(indexOf.size * goals.length),
  ];
  const actual = new Float64Array(indexOf.size * goals.length);
  const add = (loads: Float64Array, replicas: readonly BrokerId[], amounts: readonly number[], sign: number): void => {
    for (let position = 0; position < replicas.length; position++) {
      const row = (indexOf.get(replicas[position] ?? -1) ?? 0) * goals.length;
      for (let at = 0; at < goals.length; at++) {
        if (position === 0 || goals[at]?.carrier === "replica")
          loads[row + at] = (loads[row + at] ?? 0) + sign * (amounts[at] ?? 0);
      }
    }
  };
  for (const partition of balancedPartitions) {
    const amounts = goals.map((goal) => goal.loadOf(partition));
    const target = targets.get(partition);
    add(before, partition.replicas, amounts, 1);
    if (partition.leader !== null) add(actual, [partition.leader], amounts, 1);
    if (!target) continue;
    add(change, partition.replicas, amounts, -1);
    add(change, target, amounts, 1);
  }

  return goals.map((goal, at) => {
    const shares = fairShares(context, goal, balancedPartitions);
    const actualAt = (row: number): { actual?: number } =>
      goal.carrier === "leader" ? { actual: actual[row * goals.length + at] ?? 0 } : {};
    const brokers = destinations.map(({ id }, row) => {
      const share = shares.get(id) ?? 0;
      const { low, high } = bandOf(context, goal, share);
      const withBand = (load: number) => ({
        load,
        inBand: load >= low * (1 - ROUNDING_SLACK) && load <= high * (1 + ROUNDING_SLACK),
      });
      const load = before[row * goals.length + at] ?? 0;
      return {
        id,
        share,
        low,
        high,
        before: withBand(load),
        after: withBand(load + (change[row * goals.length + at] ?? 0)),
        ...actualAt(row),
      };
    });
    const unlevelled = context.brokers
      .map(({ id }, row) => ({ id, load: before[row * goals.length + at] ?? 0, ...actualAt(row) }))
      .slice(destinations.length);
    return { goal: goal.name, brokers, unlevelled };
  });
}
