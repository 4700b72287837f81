import { liveIds } from "../model/cluster/cluster.ts";
import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../model/cluster/snapshot.ts";
import { sameMembers, sameOrder, without } from "../model/collections.ts";
import { OperatorError } from "../model/errors.ts";
import { isElection, type SavedPlan } from "../model/operation/plan.ts";
import { brokersPhrase } from "../model/words.ts";

const PLAN_AGAIN = "Plan again with a dry run and --output FILE, and review the new plan.";

/**
 * The part of a saved plan that is still to do. Moves already made are progress; any other change is a reason to
 * refuse. Our own topics are left out, since they are placed afresh by every run, unless the plan is taken as given.
 */
export function remainingTargets(
  snapshot: Snapshot,
  plan: SavedPlan,
  asGiven = false,
): Map<Partition, readonly BrokerId[]> {
  checkPlanCluster(plan, snapshot.clusterId);
  checkPlanBrokers(plan, liveIds(snapshot));
  const partitions = byPartitionName(snapshot.partitions);
  const targets = new Map<Partition, readonly BrokerId[]>();
  const differences: string[] = [];
  for (const move of plan.moves.filter(({ topic }) => asGiven || !isOwnTopic(topic))) {
    const partition = partitions.get(partitionName(move));
    // An election must not undo an order that someone has chosen since.
    const mayReorder = asGiven || !isElection(move);
    if (!partition) differences.push(`${partitionName(move)} does not exist`);
    else if (sameOrder(partition.replicas, move.replicas)) continue;
    else if (
      !move.from ||
      (mayReorder && [move.from, move.replicas].some((list) => sameMembers(partition.replicas, list)))
    )
      targets.set(partition, move.replicas);
    else
      differences.push(
        `${partitionName(move)} was on [${move.from}] when the plan was made, and is now on [${partition.replicas}]`,
      );
  }
  refuseStale(differences);
  return targets;
}

export function refuseStale(differences: readonly string[]): void {
  if (differences.length === 0) return;
  throw new OperatorError({
    code: "STALE_PLAN",
    message: "The plan is out of date.",
    details: differences,
    next: PLAN_AGAIN,
  });
}

/** Even a plan that gives them nothing has shared out the load as if they were there. */
function checkPlanBrokers({ addedBrokers = [] }: SavedPlan, live: readonly BrokerId[]): void {
  const missing = without(addedBrokers, live);
  if (missing.length === 0) return;
  throw new OperatorError({
    code: "BROKERS_MISSING",
    message: `The plan was made with --add-brokers, and needs ${brokersPhrase(missing)} to be up. Nothing has changed.`,
    next: `Start ${missing.length === 1 ? "that broker" : "those brokers"} first, or plan again without --add-brokers.`,
  });
}

export function checkPlanCluster(plan: SavedPlan, clusterId: string | undefined): void {
  if (plan.clusterId === undefined || clusterId === undefined || plan.clusterId === clusterId) return;
  throw new OperatorError({
    code: "WRONG_CLUSTER",
    message: `The plan was made for cluster ${plan.clusterId}, and this is cluster ${clusterId}.`,
    next: "Check that you have the right plan file and the right cluster.",
  });
}
