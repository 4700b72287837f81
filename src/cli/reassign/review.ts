import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { sameOrder } from "../../model/collections.ts";
import type { Move, PlanSummary } from "../../model/operation/plan.ts";
import { snapshotForGenerate } from "../../operations/apache/generate.ts";
import type { Session } from "../../operations/apache/session.ts";
import { PlanningContext, type PlanningOptions } from "../../plan/context.ts";
import { summarizePlan } from "../../plan/summary.ts";
import type { Reviewable } from "../../report/review/document.ts";
import { scriptRequestOf } from "../flags/request.ts";
import { invocationOf, type Run, rateOf } from "./run.ts";

/** What these moves do to the whole cluster, where the plan itself knew only a part of it. */
function summaryOnCluster(
  snapshot: Snapshot,
  options: PlanningOptions,
  moves: readonly Move[],
  throttleBytesPerSec: number,
): PlanSummary {
  const planned = byPartitionName(moves);
  const targets = new Map(
    snapshot.partitions.flatMap((partition) => {
      const { replicas } = planned.get(partitionName(partition)) ?? partition;
      return sameOrder(replicas, partition.replicas) ? [] : [[partition, replicas] as const];
    }),
  );
  const context = new PlanningContext(snapshot, { ...options, rebalance: undefined, asGiven: true });
  return summarizePlan({ context, moves, targets }, throttleBytesPerSec);
}

export function reviewOfProposal(
  snapshot: Snapshot,
  options: PlanningOptions,
  { moves, throttleBytesPerSec, leastBytes }: PlanSummary,
  factor?: number,
): Reviewable {
  const plan = { ...summaryOnCluster(snapshot, options, moves, throttleBytesPerSec), variant: undefined, leastBytes };
  return { plan, action: factor === undefined ? "Reassign partitions" : `Set the replication factor to ${factor}` };
}

/** Plain `--execute` reads only the partitions of its file. It has read the state, and warned of it, already. */
export async function reviewOfExecute(run: Run, session: Session, moves: readonly Move[]): Promise<Reviewable> {
  const request = await scriptRequestOf(invocationOf(run), {});
  const env = { ...session.env, reporter: { note() {}, warn() {}, progress() {} } };
  const { snapshot } = await snapshotForGenerate({ ...session, env }, request, []);
  return { plan: summaryOnCluster(snapshot, request.planning, moves, Number(rateOf(run.flags.throttle) ?? Infinity)) };
}
