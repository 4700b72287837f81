import { liveIds } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { isOfEarlierTopic, withTopicIds } from "../../model/cluster/topic-ids.ts";
import { sum } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { isRetriable, OperatorError } from "../../model/errors.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import { asIfMoving, bytesCopiedBy, copiedTo, type Move } from "../../model/operation/plan.ts";
import type { PlanningOptions } from "../../plan/context.ts";
import { planMoves } from "../../plan/planner.ts";
import { withTrafficOf } from "../../plan/traffic.ts";
import { type Scan, scanCluster } from "../read/scan.ts";
import { snapshotOf } from "../read/snapshot.ts";
import { type Job, operationOf, withRecordedFacts } from "./job.ts";

/** The cluster as a running operation's request sees it now, with the traffic that was sampled at the start. */
export async function currentSnapshot(
  { env, journal, planning, shared, snapshot }: Job,
  scan: Scan,
): Promise<Snapshot> {
  const read = await snapshotOf(env.cluster, scan, shared ? [journal.state, shared] : [journal.state], planning);
  return withTrafficOf(snapshot, withRecordedFacts(read, operationOf(journal).spec.limits.facts));
}

/** A further round of a running operation, planned off the main thread where the environment can. */
export async function planRound(
  { env }: Job,
  snapshot: Snapshot,
  planning: PlanningOptions,
  savedPlan?: SavedPlan,
): Promise<{ moves: readonly Move[]; leftBehind: readonly Finding[] }> {
  const survey = { snapshot, warnings: [] };
  const proposal = await env.propose?.(survey, { planning, savedPlan }, env.signal);
  const { moves, leftBehind } = proposal
    ? { ...proposal, ...proposal.summary }
    : planMoves(snapshot, planning, savedPlan);
  return { moves: withTopicIds(moves, snapshot), leftBehind };
}

/**
 * Moves in place of those that a dead destination has stopped. The `kept` ones go on as they were, and `spent` is
 * everything that counts against a budget. Where no plan is possible, it says why and gives none.
 */
export async function planAround(job: Job, kept: readonly Move[], spent: readonly Move[]): Promise<readonly Move[]> {
  const snapshot = await currentSnapshot(job, await scanCluster(job.env.cluster));
  const now = byPartitionName(snapshot.partitions);
  const keptByName = byPartitionName(kept.filter((move) => !isOfEarlierTopic(move, now.get(partitionName(move)))));
  const partitions = snapshot.partitions.map((partition) =>
    asIfMoving(partition, keptByName.get(partitionName(partition))),
  );
  const options = withinBudgets(job.planning, spent, liveIds(snapshot));
  if (options.fill?.length === 0) return [];
  try {
    const { moves } = await planRound(job, { ...snapshot, partitions }, options);
    return moves.filter((move) => !keptByName.has(partitionName(move)));
  } catch (error) {
    if (!(error instanceof OperatorError) || isRetriable(error)) throw error;
    for (const finding of error.findings) job.env.reporter.warn(finding);
    return [];
  }
}

/** Within what `spent` has left of the budgets, if the operation levels. */
function withinBudgets(planning: PlanningOptions, spent: readonly Move[], live: readonly BrokerId[]): PlanningOptions {
  if (!planning.rebalance) return planning;
  const { maxBytes, maxMoves } = planning.rebalance;
  const less = (budget: number | undefined, costOf: (move: Move) => number): number | undefined =>
    budget && Math.max(0, budget - sum(spent, costOf));
  return {
    ...planning,
    // An election must not pass for a move that replaces a lost one.
    keepsLeaders: true,
    fill: planning.fill?.filter((id) => live.includes(id)),
    rebalance: { maxBytes: less(maxBytes, bytesCopiedBy), maxMoves: less(maxMoves, (move) => copiedTo(move).length) },
  };
}
