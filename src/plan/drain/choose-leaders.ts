import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Partition, willBeInSync } from "../../model/cluster/snapshot.ts";
import { ascending } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { activeGoals, LEADERS_GOAL } from "../goals/goals.ts";
import { ledBy, withoutDemotedLeader, withoutObservers } from "../rules/demoted.ts";
import { leadersByRack, ledByPreferredRack } from "../rules/leader-racks.ts";
import type { Targets } from "../targets.ts";
import { BAND_WEIGHT, LoadCosts } from "./load-costs.ts";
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
    [...lists].map(([partition, list]) => [
      partition,
      ledByPreferredRack(context, partition, withoutDemotedLeader(context, partition, list)),
    ]),
  );
  if (!activeGoals(context).some(({ carrier }) => carrier === "leader")) return targets;
  const costs = new LoadCosts(context, LEADERS_GOAL, [...targets.keys()]);
  for (const partition of context.balancedPartitions)
    costs.add(partition, (targets.get(partition) ?? partition.replicas)[0] ?? -1, 1);
  // Half of the least that a step towards the band of leader counts can gain.
  const changeCost = BAND_WEIGHT / (context.balancedPartitions.length / context.destinations.length) ** 2;

  const problem: SlotProblem<LeaderSlot> = {
    costs,
    optionsOf: ({ options }) => options,
    fits: () => true,
    costOf: ({ partition, previousLeader }, broker) =>
      costs.costOf(partition, broker) + (previousLeader === undefined || previousLeader === broker ? 0 : changeCost),
    addLoad: ({ partition, broker }, sign) => costs.add(partition, broker, sign),
  };
  const slots = [...targets].flatMap(([partition, replicas]) => leaderSlotOf(context, partition, replicas));
  const newlyLed = slots.filter(({ previousLeader }) => previousLeader === undefined);
  evenOut(problem, newlyLed);
  evenOut(problem, slots);
  for (const { partition, broker } of slots) targets.set(partition, ledBy(targets.get(partition) ?? [], broker));
  return targets;
}

/** None where the preferred leader stays but is down or excluded: it remains the preferred leader. */
function leaderSlotOf(context: PlanningContext, partition: Partition, replicas: readonly BrokerId[]): LeaderSlot[] {
  const [broker] = replicas;
  if (broker === undefined || !context.isDestination(broker) || context.isDemoted(broker)) return [];
  const options = ascending(
    leadersByRack(context, partition, withoutObservers(context, partition, replicas)).filter(
      (id) => id === broker || (context.isDestination(id) && !context.isDemoted(id) && willBeInSync(partition, id)),
    ),
  );
  return [{ partition, broker, options, previousLeader: broker === partition.replicas[0] ? broker : undefined }];
}
