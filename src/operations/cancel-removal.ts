import { type ExecutionResult, execute } from "../execute/driver.ts";
import { describeSkip } from "../execute/step.ts";
import { liveIds, targetOf } from "../model/cluster.ts";
import { sameMembers, without } from "../model/collections.ts";
import { CORDON_KEY, LIST_KEYS, RATE_KEYS } from "../model/configs.ts";
import { type ClusterError, isRetriable, OperatorError } from "../model/errors.ts";
import type { BrokerId } from "../model/partition.ts";
import type { Move } from "../model/plan.ts";
import type { Cancellation } from "../model/removal.ts";
import { DEFAULT_SETTINGS } from "../model/settings.ts";
import { brokerFlag, brokersPhrase, counted, linesByTopic } from "../model/words.ts";
import { emptyState, runningOperation } from "../state/fold.ts";
import type { Journal } from "../state/lease.ts";
import type { State } from "../state/records.ts";
import { unloggedJournal } from "../state/unlogged-journal.ts";
import { syncCordons } from "./cordons.ts";
import { type Environment, patiently, persistently } from "./environment.ts";
import { anotherOperation } from "./propose-removal.ts";
import { owedKeysOf } from "./removal-outcome.ts";
import { openState } from "./state-store.ts";
import { underLease } from "./take-lease.ts";

/** Stops the removal of these brokers, or of those last named, and lifts their exclusion. */
export async function cancelRemoval(
  env: Environment,
  named: readonly BrokerId[],
  { dryRun }: { dryRun: boolean },
): Promise<Cancellation> {
  const membership = await env.cluster.describeBrokers();
  const { log, shared } = await openState(env, membership.clusterId).catch((error: unknown) => {
    if (!isRetriable(error) || named.length === 0 || dryRun) throw error;
    return cancelBlindly(env, named, error);
  });
  const { state } = log;
  const ids = named.length > 0 ? named : (state.operation?.brokerIds ?? []);
  const isOurs = (current: State): boolean => sameMembers(runningOperation(current)?.brokerIds ?? ids, ids);
  const running = runningOperation(state);
  const rival = shared && runningOperation(shared);
  if (rival) throw anotherOperation(shared, rival);
  if (running && !isOurs(state)) throw anotherOperation(state, running);

  const cancellation: Cancellation = {
    brokerIds: ids,
    wasRunning: running !== undefined,
    included: ids.filter((id) => state.excluded.includes(id)),
    cleared: ids.filter(
      (id) => !state.excluded.includes(id) && liveIds(membership).includes(id) && owedKeysOf(state, id).length > 0,
    ),
    finished: !dryRun,
  };
  if (dryRun || !(running || cancellation.included.length + cancellation.cleared.length > 0)) return cancellation;

  try {
    // Also proves that the log can be written, where no operation is running to hear it.
    await patiently(env, () => log.request({ type: "cancel", operationId: running?.id ?? "" }));
  } catch (error) {
    if (!isRetriable(error) || env.signal.aborted) throw error;
    await revertRemoval(env, unloggedJournal(log.state), ids);
    throw new OperatorError({
      code: "CANCEL_NOT_RECORDED",
      message: `The moves, throttles and cordon are undone, but that could not be recorded. ${error.message}`,
      next: `Run ${brokerFlag(ids)} --cancel again when the state can be written; until then the removal shows as unfinished.`,
    });
  }
  let finished = false;
  await underLease(env, log, isOurs, (journal) =>
    persistently(env, async () => {
      await revertRemoval(env, journal, ids);
      finished = !env.signal.aborted;
    }),
  );
  const successor = runningOperation(log.state);
  if (successor && !isOurs(log.state)) throw anotherOperation(log.state, successor);
  const removed = cancellation.included.filter((id) => log.state.removals[id]?.phase === "removed");
  if (removed.length === 0) return { ...cancellation, finished };
  throw new OperatorError({
    code: "TOO_LATE",
    message: `Too late: ${brokersPhrase(removed)} had been unregistered before the cancel was heard.`,
  });
}

/** Under the lease. The cordon goes first, since Kafka refuses even to restore a replica order under it. */
export async function revertRemoval(env: Environment, journal: Journal, ids: readonly BrokerId[]): Promise<void> {
  const running = runningOperation(journal.state);
  await journal.write({ type: "include", brokerIds: ids });
  await syncCordons(env, journal);
  const { aim } = await revertMoves(env, journal, running?.rounds.at(-1) ?? []);
  if (running && aim === "cancel") await journal.write({ type: "phase", phase: "cancelled" });
}

async function revertMoves(env: Environment, journal: Journal, moves: readonly Move[]): Promise<ExecutionResult> {
  const { throttleBytesPerSec } = journal.state.operation ?? DEFAULT_SETTINGS;
  const result = await execute(moves, {
    ...env,
    journal,
    steer: () => ({ aim: env.signal.aborted ? "stop" : "cancel", throttleBytesPerSec }),
  });
  if (result.failures.length > 0) throw new OperatorError(result.failures);
  if (result.aim === "stop" || result.inFlight.length === 0) return result;
  throw new OperatorError({
    code: "CANNOT_CANCEL",
    message: `${counted(result.inFlight.length, "move")} must go on: Kafka refused to cancel, or no original replica is in sync.`,
    details: [...linesByTopic(result.inFlight), ...result.skipped.map(describeSkip)],
    next: "They stay throttled. Run --cancel again once they have finished, or an original replica is back in sync.",
  });
}

/** With the state unreadable, the moves are known only by the brokers that they leave, and earlier configs not at all. */
async function cancelBlindly(env: Environment, ids: readonly BrokerId[], cause: ClusterError): Promise<never> {
  const moves = (await env.cluster.listReassignments())
    .filter(({ removing }) => removing.some((id) => ids.includes(id)))
    .map((move): Move => {
      const from = without(move.replicas, move.adding);
      return {
        topic: move.topic,
        partition: move.partition,
        from,
        replicas: targetOf(move),
        source: from[0] ?? -1,
        sizeBytes: 0,
      };
    });
  await revertMoves(env, unloggedJournal(emptyState()), moves);
  throw new OperatorError({
    code: "CANCEL_NOT_RECORDED",
    message: `Cancelled ${counted(moves.length, "move")} off ${brokersPhrase(ids)}, but could not restore what only the state knows. ${cause.message}`,
    details: [
      "the original order of the replicas",
      `${RATE_KEYS.join(" and ")} on brokers`,
      `${LIST_KEYS.join(" and ")} on topics`,
      `${CORDON_KEY} on ${brokersPhrase(ids)}`,
    ],
    next: "Run --cancel again when the state can be read, which restores all of these.",
  });
}
