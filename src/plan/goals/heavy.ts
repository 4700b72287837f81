import type { Partition } from "../../model/cluster/snapshot.ts";
import { sum } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { carriersOf, fairShares, type Goal, totalsOf } from "./goals.ts";

/** The partitions that are too heavy for any band of a goal, and the goal that is levelled in its place. */
export interface SetAside {
  /** Heaviest first. */
  readonly heavy: readonly Partition[];
  /** Counts each of them as about one share, so that its brokers get little else and none gets two. */
  readonly goal: Goal;
  /** Whether no other partition has any load to share out. */
  readonly leavesNothing: boolean;
}

const ROUNDS = 12;

const known = new WeakMap<PlanningContext, Map<Goal, SetAside>>();

export function setAside(context: PlanningContext, goal: Goal): SetAside {
  const byGoal = known.get(context) ?? new Map<Goal, SetAside>();
  const result = byGoal.get(goal) ?? findHeavy(context, goal);
  known.set(context, byGoal.set(goal, result));
  return result;
}

function findHeavy(context: PlanningContext, goal: Goal): SetAside {
  const none = { heavy: [], goal, leavesNothing: false };
  if (goal.counted) return none;
  const partitions = context.balancedPartitions;
  const tolerance = context.options.tolerancePercent / 100;
  const shares = [...fairShares(context, goal, partitions).values()].filter((one) => one > 0);
  let share = Math.max(...shares);
  const { heaviest, carriers } = totalsOf(context, goal, partitions);
  if (shares.length === 0 || heaviest <= (1 + tolerance) * share) return none;

  const sorted = partitions.toSorted((a, b) => goal.loadOf(b) - goal.loadOf(a));
  const brokers = sum(shares, (one) => one) / share;
  const carried = (partition: Partition): number => goal.loadOf(partition) * carriersOf(context, goal, partition);
  // Where counts are levelled too, a broker must carry at least the lightest partitions besides.
  const isCounted = context.options.goals.includes(goal.carrier === "leader" ? "leaders" : "replicas");
  const besides = isCounted ? Math.max(0, Math.floor(carriers / context.destinations.length) - 1) : 0;
  const unavoidable = sum(sorted.slice(Math.max(1, sorted.length - besides)), goal.loadOf);
  /** In shares. Its broker's band ends a tolerance above it and what is unavoidable, and two never fit into one. */
  const countedAs = (partition: Partition): number =>
    Math.max(
      0.5 + Math.max(0.05, tolerance),
      1 + tolerance - (tolerance * goal.loadOf(partition) + unavoidable) / share,
    );

  // What is set aside lowers the share, which can make further partitions too heavy.
  let [heavy, rest]: [Partition[], number] = [[], 0];
  for (let round = 0; round < ROUNDS; round++) {
    const lighter = sorted.findIndex((partition) => goal.loadOf(partition) <= countedAs(partition) * share);
    if (round === 0 || lighter !== heavy.length) {
      heavy = sorted.slice(0, lighter < 0 ? undefined : lighter);
      rest = sum(sorted.slice(heavy.length), carried);
    }
    if (rest === 0) break;
    const taken = sum(heavy, (partition) => countedAs(partition) * carriersOf(context, goal, partition));
    share = Math.min(share, rest / Math.max(Number.EPSILON, brokers - taken));
  }
  const loads = new Map(heavy.map((partition) => [partition, countedAs(partition) * share]));
  const loadOf = (partition: Partition): number => loads.get(partition) ?? goal.loadOf(partition);
  return { heavy, goal: { ...goal, loadOf }, leavesNothing: rest === 0 };
}
