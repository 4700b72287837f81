import { type BrokerId, isOwnTopic } from "../../model/cluster/partition.ts";
import { isRunningPhase } from "../../model/operation/operation.ts";
import { addedBy } from "../../model/operation/plan.ts";
import { leavingOf } from "../../model/operation/spec.ts";
import { openOperations, runningOperation, startedMoves } from "../../state/fold.ts";
import { historyOf } from "../../state/history.ts";
import type { State } from "../../state/records.ts";
import type { KnownBrokers } from "../../state/service-record.ts";

/** What operations have done to brokers since the known brokers were last updated, whether or not a service was running. Pure. */
export interface BrokerChanges {
  /** Those that a fill has finished with, and whether it gave them anything. */
  readonly filled: ReadonlyMap<BrokerId, boolean>;
  /** Those whose replicas are being rebuilt elsewhere, or have been. */
  readonly healed: readonly BrokerId[];
  readonly removed: readonly BrokerId[];
  /** Those whose removal was cancelled once they were empty. */
  readonly givenBack: readonly BrokerId[];
  /** Those that are being removed, or whose removal is being rolled back. */
  readonly leaving: readonly BrokerId[];
  readonly isOperating: boolean;
  readonly heeded: KnownBrokers["heeded"];
}

/** Without `heeded`, what has ended is taken to be known. */
export function brokerChanges(state: State, heeded: KnownBrokers["heeded"]): BrokerChanges {
  const [history, running] = [historyOf(state), runningOperation(state)];
  const ended = history.filter(({ phase }) => !isRunningPhase(phase));
  const knownAt = heeded ? ended.findIndex(({ id }) => id === heeded.operationId) : 0;
  const fresh = ended.slice(0, knownAt < 0 ? undefined : knownAt);
  const hasReceived = (operationId: string, id: BrokerId): boolean =>
    state.operation?.id !== operationId || startedMoves(state.operation).some((move) => addedBy(move).includes(id));
  // One that was emptied by hand may still be healed of our own topics.
  const wasInUse = (operationId: string, id: BrokerId): boolean =>
    state.operation?.id !== operationId ||
    state.operation.rounds.flat().some(({ topic, from }) => !isOwnTopic(topic) && from.includes(id));
  const filled = fresh.flatMap(({ id, spec, phase }) =>
    spec.kind === "task" && spec.task.kind === "fill" && phase === "rebalanced"
      ? spec.task.brokerIds.map((brokerId) => [brokerId, hasReceived(id, brokerId)] as const)
      : [],
  );

  const over = Object.values(state.removals).filter(({ phase }) => phase === "removed" || phase === "cancelled");
  const changed = over.filter(({ brokerId, updatedAt }) => heeded && heeded.removals[brokerId] !== updatedAt);
  // A rollback returns the broker to what it was, so there is nothing to fill.
  const isRolledBack = (id: BrokerId): boolean =>
    history[history.findIndex(({ spec }) => leavingOf(spec).includes(id)) - 1]?.spec.kind === "rollback";
  return {
    filled: new Map(filled),
    healed: [...fresh, ...(running ? [running] : [])].flatMap(({ id, spec }) =>
      spec.kind === "task" && spec.task.kind === "heal"
        ? spec.task.brokerIds.filter((brokerId) => wasInUse(id, brokerId))
        : [],
    ),
    isOperating: running !== undefined,
    removed: changed.flatMap(({ brokerId, phase }) => (phase === "removed" ? brokerId : [])),
    givenBack: changed.flatMap(({ brokerId, phase, emptied }) =>
      phase === "cancelled" && emptied && !isRolledBack(brokerId) ? brokerId : [],
    ),
    leaving: [
      ...state.excludedByRemoval,
      ...openOperations(state).flatMap(({ spec }) => (spec.kind === "rollback" ? spec.reopens : leavingOf(spec))),
    ],
    heeded: {
      operationId: ended[0]?.id,
      removals: Object.fromEntries(over.map(({ brokerId, updatedAt }) => [brokerId, updatedAt])),
    },
  };
}
