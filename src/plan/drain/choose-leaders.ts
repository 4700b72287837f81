import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Partition, willBeInSync } from "../../model/cluster/snapshot.ts";
import { ascending, sum } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { activeGoals, LEADERS_GOAL } from "../goals/goals.ts";
import { withoutDemotedLeader } from "../rules/demoted.ts";
import type { Targets } from "../targets.ts";
import { BAND_WEIGHT, GoalLoad, TopicSpread } from "./goal-load.ts";
import { evenOut, type Slot, type SlotProblem } from "./local-search.ts";

interface LeaderSlot extends Slot {
  readonly options: readonly BrokerId[];
  /** The preferred leader before, if it stays. */
  readonly previousLeader: BrokerId | undefined;
}

/**
 * Puts first, in each list that changes anyway, the replica that makes leadership most even. Partitions that lose
 * their preferred leader are spread first; one that keeps it changes only to bring a broker nearer its band.
 */
export function chooseLeaders(context: PlanningContext, lists: Targets): Targets {
  const targets = new Map(
    [...lists].map(([partition, list]) => [partition, withoutDemotedLeader(context, partition, list)]),
  );
  const goalLoads = activeGoals(context)
    .filter(({ carrier }) => carrier === "leader")
    .map((goal) => new GoalLoad(context, goal));
  if (goalLoads.length === 0) return targets;
  const spread = new TopicSpread(context, LEADERS_GOAL, [...targets.keys()]);
  // Half of the least that a step towards the band of leader counts can gain.
  const changeCost = BAND_WEIGHT / (context.balancedPartitions.length / context.destinations.length) ** 2;

  const problem: SlotProblem<LeaderSlot> = {
    count: goalLoads.find(({ goal }) => goal === LEADERS_GOAL),
    amounts: goalLoads.filter(({ goal }) => !goal.counted),
    optionsOf: ({ options }) => options,
    fits: () => true,
    costOf: ({ partition, previousLeader }, broker) =>
      sum(goalLoads, (goalLoad) => goalLoad.costOf(broker, goalLoad.goal.loadOf(partition))) +
      spread.costOfOneMore(broker, partition) +
      (previousLeader === undefined || previousLeader === broker ? 0 : changeCost),
    addLoad({ partition, broker }, sign) {
      for (const goalLoad of goalLoads) goalLoad.add(broker, partition, sign);
      spread.add(broker, partition, sign);
    },
  };
  for (const partition of context.balancedPartitions) {
    const [broker = -1] = targets.get(partition) ?? partition.replicas;
    problem.addLoad({ partition, broker, options: [], previousLeader: undefined }, 1);
  }

  const leaderships = [...targets].flatMap(([partition, replicas]) => leadershipOf(context, partition, replicas));
  evenOut(
    problem,
    leaderships.filter(({ previousLeader }) => previousLeader === undefined),
  );
  evenOut(problem, leaderships);

  const chosen = new Map(targets);
  for (const { partition, broker } of leaderships) {
    chosen.set(partition, [broker, ...(targets.get(partition) ?? []).filter((id) => id !== broker)]);
  }
  return chosen;
}

/** None where the preferred leader stays but is down or excluded: it remains the preferred leader. */
function leadershipOf(context: PlanningContext, partition: Partition, replicas: readonly BrokerId[]): LeaderSlot[] {
  const [broker] = replicas;
  if (broker === undefined || !context.isDestination(broker) || context.isDemoted(broker)) return [];
  const options = ascending(
    replicas.filter(
      (id) => id === broker || (context.isDestination(id) && !context.isDemoted(id) && willBeInSync(partition, id)),
    ),
  );
  return [{ partition, broker, options, previousLeader: broker === partition.replicas[0] ? broker : undefined }];
}
