import type { BrokerId } from "../../model/cluster/partition.ts";
import type { GoalLevels, Level } from "../../model/operation/plan.ts";
import { TopicCounts } from "../balance/topic-counts.ts";
import type { PlanningContext } from "../context.ts";
import type { Targets } from "../targets.ts";
import { type Goal, LEADERS_GOAL, REPLICAS_GOAL } from "./goals.ts";

/** The goal `topics`, if asked for. A broker's load is how many replicas and leaders it has too many or too few. */
export function measureTopics(context: PlanningContext, targets: Targets): GoalLevels[] {
  if (!context.options.goals.includes("topics")) return [];
  const levelsAt = (lists: Targets): ((row: number) => Level) => {
    const spreads = [REPLICAS_GOAL, LEADERS_GOAL].map((goal) => spreadOf(context, goal, lists).tally().byBroker);
    return (row) => {
      const load = spreads.reduce((total, byBroker) => total + (byBroker[row] ?? 0), 0);
      return { load, inBand: load === 0, nearBand: load === 0, band: { share: 0, low: 0, high: 0 } };
    };
  };
  const [before, after] = [levelsAt(new Map()), levelsAt(targets)];
  const brokers = context.destinations.map(({ id }, row) => ({
    id,
    ...before(row).band,
    before: before(row),
    after: after(row),
  }));
  return [{ goal: "topics", brokers }];
}

/** The replicas or leaders of the topics that are not excluded, once `targets` are reached. */
export function spreadOf(context: PlanningContext, goal: Goal, targets: Targets): TopicCounts {
  const partitions = context.balancedPartitions.filter(({ topic }) => !context.isExcludedTopic(topic));
  const spread = new TopicCounts(context, goal, partitions, context.brokers.length);
  for (const [index, partition] of partitions.entries()) {
    const replicas: readonly BrokerId[] = targets.get(partition) ?? partition.replicas;
    for (const id of goal.carrier === "leader" ? replicas.slice(0, 1) : replicas)
      spread.add(index, context.indexOf.get(id) ?? 0, 1);
  }
  return spread;
}
