import { createHash } from "node:crypto";
import { byPartitionName, isOwnTopic, partitionName, type Replacements } from "../../model/cluster/partition.ts";
import { placementsOf, replicaName } from "../../model/cluster/reassignment.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { sameOrder } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import type { OperationKind } from "../../model/operation/spec.ts";
import { checkPlanCluster } from "../../plan/saved-plan.ts";
import { runningOperation } from "../../state/fold.ts";
import type { Operation, State } from "../../state/records.ts";
import type { StateStore } from "../store/open.ts";

/** Refusals of a request that is not for the operation that is running. */

/** One operation runs at a time, and one in a state topic that we only honour is never ours. */
export function refuseConflicts({ log, shared }: StateStore, isOurs: (operation: Operation) => boolean): void {
  for (const state of shared ? [shared, log.state] : [log.state]) {
    const running = runningOperation(state);
    if (running && (state === shared || !isOurs(running))) throw anotherOperation(state, running);
  }
}

export function anotherOperation({ lease, suspended }: State, operation: Operation): OperatorError {
  return new OperatorError({
    code: "OPERATION_RUNNING",
    message: `The ${operationPhrase(operation.spec)} is not finished, and only one operation runs at a time.`,
    details: [
      lease
        ? `process ${lease.holder.pid} on ${lease.holder.host} is working on it, and was last heard from at ${lease.renewedAt}`
        : "no process is working on it",
      ...(suspended ? [`the ${operationPhrase(suspended.spec)} is suspended for it, and goes on afterwards`] : []),
    ],
    next: `${operation.spec.kind === "task" ? "Watch it with kafka-rebalance-cluster --describe" : `Follow or resume it with ${operationCommand(operation.spec, "run")}`}, or stop it with ${operationCommand(operation.spec, "cancel")}.`,
  });
}

/** A command of one kind must not pause or cancel whatever else happens to be running. */
export function refuseOtherKind(state: State, kind: OperationKind): void {
  const operation = state.next ?? runningOperation(state);
  if (operation && operation.spec.kind !== kind) throw anotherOperation(state, operation);
}

export function checkResumedPairing(running: Operation, given: Replacements | undefined): void {
  if (running.spec.kind !== "removal") return;
  const stored = running.spec.replacements;
  if (!given || running.spec.brokerIds.every((id) => given[id] === stored?.[id])) return;
  throw new OperatorError({
    code: "OTHER_PAIRING_RUNNING",
    message: `The ${operationPhrase(running.spec)} is under way ${stored ? "with other replacements:" : "without replacements."}`,
    details: Object.entries(stored ?? {}).map(([id, heir]) => `broker ${id} is replaced with broker ${heir}`),
    next: `Resume it by leaving out --replace-with, or stop it first with ${operationCommand(running.spec, "cancel")}.`,
  });
}

export function digestOfPlan({ moves }: SavedPlan): string {
  const targets = moves.map(({ topic, partition, replicas, logDirs }) => [topic, partition, replicas, logDirs]);
  return createHash("sha256").update(JSON.stringify(targets)).digest("base64url");
}

/** What was reviewed is what runs, so a plan file may only resume the run of that same plan. */
export function checkResumedPlan(running: Operation, plan: SavedPlan, { clusterId, partitions }: Snapshot): void {
  checkPlanCluster(plan, clusterId);
  if (running.planDigest === digestOfPlan(plan)) return;
  const reviewed = byPartitionName(plan.moves);
  const isReviewed = running.rounds
    .flat()
    .filter(({ from, replicas }) => !sameOrder(from, replicas))
    .every(
      (move) => isOwnTopic(move.topic) || sameOrder(move.replicas, reviewed.get(partitionName(move))?.replicas ?? []),
    );
  const [planned, current] = [byPartitionName(running.rounds.flat()), byPartitionName(partitions)];
  const hasMore = plan.moves.some((move) => {
    const now = current.get(partitionName(move));
    return (
      now &&
      now.leader !== null &&
      !isOwnTopic(move.topic) &&
      !planned.has(partitionName(move)) &&
      !sameOrder(now.replicas, move.replicas)
    );
  });
  const plannedDirs = new Map(placementsOf(running.rounds.flat()).map((one) => [replicaName(one), one.dir]));
  const hasOtherDirs = placementsOf(plan.moves).some((placement) => {
    const dir =
      plannedDirs.get(replicaName(placement)) ?? current.get(partitionName(placement))?.dirs?.get(placement.broker);
    return !isOwnTopic(placement.topic) && dir !== undefined && dir !== placement.dir;
  });
  if (running.savedPlan && isReviewed && !hasMore && !hasOtherDirs) return;
  throw new OperatorError({
    code: "OTHER_PLAN_RUNNING",
    message: `The ${operationPhrase(running.spec)} is under way with another plan.`,
    next: `Resume that one ${running.spec.kind === "reassignment" || running.spec.kind === "rollback" ? "with its own file" : "by leaving out --plan"}, or stop it first with ${operationCommand(running.spec, "cancel")}.`,
  });
}
