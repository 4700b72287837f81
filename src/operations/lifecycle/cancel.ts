import { type ExecutionResult, execute } from "../../execute/driver.ts";
import { findingsOf } from "../../execute/throttle/reconcile.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import { type DirRef, isSameDir } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, partitionName } from "../../model/cluster/partition.ts";
import { ascending, sameMembers, unique } from "../../model/collections.ts";
import { CORDON_KEY, LIST_KEYS, RATE_KEYS } from "../../model/config/keys.ts";
import { type ClusterError, isRetriable, OperatorError, unlessRefused } from "../../model/errors.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import type { Cancellation } from "../../model/operation/operation.ts";
import { type Move, moveUnderWay } from "../../model/operation/plan.ts";
import { warningsOnly } from "../../model/operation/progress.ts";
import type { Intent, OperationKind } from "../../model/operation/spec.ts";
import { drainedIdsOf, leavingOf, logDirOf } from "../../model/operation/spec.ts";
import { brokersPhrase, counted } from "../../model/words.ts";
import { emptyState, runningOperation } from "../../state/fold.ts";
import type { Journal } from "../../state/lease.ts";
import { areCordonsDue, isClosedDir } from "../../state/marks.ts";
import type { Operation, State } from "../../state/records.ts";
import type { StateLog } from "../../state/state-log.ts";
import { unloggedJournal } from "../../state/unlogged-journal.ts";
import { checkInTime, checkMovesEnded, validateCancel, warnOfCordons } from "../checks/cancel.ts";
import { refuseConflicts, refuseOtherKind } from "../checks/conflicts.ts";
import { syncCordons } from "../cordons.ts";
import { type Environment, retryBriefly, retryUntilStopped } from "../environment.ts";
import { behaviourOf, requestFor } from "../kinds/table.ts";
import { openState } from "../store/open.ts";
import { ensureStateTopic } from "../store/state-topic.ts";
import type { Job } from "./job.ts";
import { recordedSteering } from "./job.ts";
import { brokersToRestore, listsToRestore, warnOfLeftovers } from "./leftovers.ts";
import { adoptOrphans, findOrphans, NO_ORPHANS } from "./orphans.ts";
import { settleSuspension, withDemotions } from "./suspension.ts";
import { underLease } from "./take-lease.ts";

export interface CancelRequest {
  /** The brokers whose removal is meant. None means the running operation, whatever it is. */
  readonly named: readonly BrokerId[];
  /** In their place, the log directory whose emptying is meant. */
  readonly logDir?: DirRef;
  /** With none named and nothing running: whether to lift the latest removal's exclusion. */
  readonly orLatestRemoval: boolean;
  /** Set where only an operation of this kind is meant. */
  readonly kind?: OperationKind;
  readonly dryRun: boolean;
}

/** Stops an operation, lifts its exclusion, and clears what earlier ones had to leave on brokers that are up again. */
export async function cancelOperation(
  env: Environment,
  { named, logDir: namedDir, orLatestRemoval, kind, dryRun }: CancelRequest,
): Promise<Cancellation> {
  const membership = await env.cluster.describeBrokers();
  const store = await openState(env, membership).catch((error: unknown) => {
    if (!isRetriable(error) || named.length === 0 || dryRun) throw error;
    return cancelWithoutState(env, named, error);
  });
  const { log } = store;
  if (!dryRun) await settleSuspension(env, log);
  if (kind) refuseOtherKind(log.state, kind);
  const current = runningOperation(log.state)?.spec;
  const ids =
    named.length > 0 || namedDir
      ? named
      : current
        ? leavingOf(current)
        : orLatestRemoval
          ? log.state.latestRemoval
          : [];
  const logDir = namedDir ?? (named.length > 0 ? undefined : logDirOf(current));
  const meant: Intent = logDir
    ? { kind: "emptying", logDir }
    : ids.length > 0
      ? { kind: "removal", brokerIds: ids }
      : { kind: "rebalance" };
  const isOurs = ({ spec }: Operation): boolean =>
    sameMembers(leavingOf(spec), ids) && isSameDir(logDirOf(spec), logDir);
  // The service's own task has nothing to do with a removal that has ended, and is begun again afterwards.
  const isClosed = (state: State): boolean =>
    ids.some((id) => state.excludedByRemoval.includes(id)) || isClosedDir(state, logDir);
  const givesWay = (operation: Operation | undefined): boolean =>
    operation?.spec.kind === "task" && isClosed(log.state);
  if (!dryRun && givesWay(runningOperation(log.state)))
    await preempt(env, log, `the ${operationPhrase(meant)} is being cancelled`);
  const running = dryRun && givesWay(runningOperation(log.state)) ? undefined : runningOperation(log.state);
  refuseConflicts(store, (operation) => isOurs(operation) || (dryRun && givesWay(operation)));
  const suspendedId = log.state.suspended?.id;
  const orphans = (await unlessRefused(findOrphans(env, log.state, drainedIdsOf(meant)))) ?? NO_ORPHANS;
  if (!dryRun && orphans.configs.length > 0) {
    await retryBriefly(env, () => ensureStateTopic(env));
    await adoptOrphans(env, log, orphans);
  }

  const included = ids.filter((id) => log.state.excludedByRemoval.includes(id));
  const orphaned = orphans.configs.flatMap(({ resource }) => (resource.type === "broker" ? Number(resource.name) : []));
  const cleared = ascending(unique([...brokersToRestore(log.state), ...orphaned])).filter((id) =>
    liveIds(membership).includes(id),
  );
  const cancellation = {
    intent: running?.spec ?? meant,
    opened: isClosedDir(log.state, logDir) ? logDir : undefined,
    wasRunning: running !== undefined,
    included,
    cleared,
    finished: !dryRun,
  };
  const listed = unique(listsToRestore(log.state).map(({ resource }) => resource.name));
  if (listed.length > 0 && cleared.length === 0 && !dryRun)
    env.reporter.note(
      `Clearing the throttle lists that an earlier operation left on ${counted(listed.length, "topic")}.`,
    );
  const hasWork =
    running !== undefined || isClosed(log.state) || cleared.length + orphans.configs.length + listed.length > 0;
  if (dryRun || !hasWork) {
    warnOfLeftovers(env, log.state);
    if (orphans.moves.length > 0)
      env.reporter.note(
        `Would cancel ${counted(orphans.moves.length, "move")} of an operation that is no longer on record.`,
      );
    if (hasWork) await validateCancel(env, log.state, running, orphans.moves);
    else await warnOfCordons(env, log.state, ids);
    return cancellation;
  }

  try {
    // Also proves that the log can be written, where no operation is running to hear it.
    const request = { type: "cancel", operationId: running?.id ?? "", brokerIds: included } as const;
    await retryBriefly(env, () => log.request(request, env.origin));
  } catch (error) {
    if (!isRetriable(error) || env.signal.aborted) throw error;
    return cancelUnrecorded(env, log.state, meant, error);
  }
  let finished = false;
  // The move that goes on once maintenance is cancelled must not be cancelled in its turn.
  const isMeant = (operation: Operation): boolean => operation.id !== suspendedId && isOurs(operation);
  const isDoneByService = (state: State): boolean =>
    state.lease?.holder.service === true &&
    runningOperation(state)?.id !== (running?.id ?? "") &&
    !isClosed(state) &&
    listsToRestore(state).length === 0 &&
    !brokersToRestore(state).some((id) => cleared.includes(id));
  await underLease(
    env,
    log,
    (state) => !isDoneByService(state) && [runningOperation(state) ?? []].flat().every(isMeant),
    (journal) =>
      retryUntilStopped(env, async () => {
        await revertOperation(env, journal, { id: running?.id, spec: meant }, orphans.moves);
        finished = !env.signal.aborted;
      }),
  );
  if (isDoneByService(log.state) || (suspendedId && !log.state.suspended)) finished = true;
  else refuseConflicts(store, isOurs);
  warnOfLeftovers(env, log.state);
  if (finished && !logDir) await warnOfCordons(env, log.state, ids);
  if (running && finished) await checkInTime(env, log.state, running.id, ids);
  if (finished) await checkMovesEnded(env, orphans.moves.map(partitionName));
  return { ...cancellation, finished };
}

/** Cancels the running operation for the sake of another, and waits until its moves are back. */
export async function preempt(env: Environment, log: StateLog, reason: string): Promise<void> {
  const running = runningOperation(log.state);
  if (!running) return;
  env.reporter.note(
    `Stopping the ${operationPhrase(running.spec)} first${running.spec.kind === "task" ? ", which the service had begun" : ""}.`,
  );
  await retryBriefly(env, () => log.request({ type: "cancel", operationId: running.id, reason }));
  await underLease(
    {
      ...env,
      self: { ...env.self, id: `${env.self.id}-cancel`, service: false },
      reporter: warningsOnly(env.reporter),
    },
    log,
    (state) => runningOperation(state)?.id === running.id,
    (journal) => retryUntilStopped(env, () => revertOperation(env, journal, running)),
  );
}

/** Under the lease. The cordon goes first, since Kafka refuses even to restore a replica order under it. */
export async function revertOperation(
  env: Environment,
  journal: Journal,
  { id, spec: intent }: { readonly id?: string; readonly spec: Intent },
  orphaned: readonly Move[] = [],
): Promise<void> {
  await journal.write({ type: "include", brokerIds: leavingOf(intent), logDir: logDirOf(intent) });
  await syncCordons(env, journal);
  const running = runningOperation(journal.state);
  // An earlier try has cancelled it, and the move that it had suspended runs again.
  if (running && id !== undefined && running.id !== id) return;
  const { aim, unrestored } = await revertMoves(
    env,
    journal,
    running ? await withDemotions(env, journal.state, latestMoves(running)) : orphaned,
  );
  const [revert, isCancelled] = [running && behaviourOf(running.spec).revert, running && aim === "cancel"];
  if (running && isCancelled && revert) await revert(revertingJob(env, journal, running));
  if (isCancelled && !(revert && env.signal.aborted)) await journal.write({ type: "phase", phase: "cancelled" });
  if (areCordonsDue(journal.state)) await syncCordons(env, journal);
  if (unrestored.size > 0) throw new OperatorError(findingsOf(unrestored.values()));
}

function revertingJob(env: Environment, journal: Journal, { spec }: Operation): Job {
  const snapshot = { brokers: [], partitions: [], rackBoundTopics: [], factorSettings: {} };
  const { planning } = requestFor(spec);
  return { env, journal, planning, shutdown: "none", shared: undefined, snapshot, isReverting: true };
}

/** Each partition's newest move, from the order that it had at first: a cordon may have kept an earlier round from restoring that. */
function latestMoves({ rounds }: Operation): Move[] {
  const moves = new Map<string, Move>();
  for (const move of rounds.flat()) {
    const { from } = moves.get(partitionName(move)) ?? move;
    moves.set(partitionName(move), sameMembers(from, move.from) ? { ...move, from } : move);
  }
  return [...moves.values()];
}

async function revertMoves(env: Environment, journal: Journal, moves: readonly Move[]): Promise<ExecutionResult> {
  const result = await execute(moves, {
    ...env,
    journal,
    steer: () => ({ ...recordedSteering(journal.state), aim: env.signal.aborted ? "stop" : "cancel" }),
  });
  if (result.failures.length > 0) throw new OperatorError(result.failures);
  return result;
}

async function cancelUnrecorded(env: Environment, state: State, name: Intent, cause: ClusterError): Promise<never> {
  await revertOperation(env, unloggedJournal(state), { spec: name });
  const holder = state.lease?.holder;
  throw new OperatorError({
    code: "CANCEL_NOT_RECORDED",
    message: `The moves, throttles and cordon are undone, but that could not be recorded. ${cause.message}`,
    details: holder
      ? [
          `Stop process ${holder.pid} on ${holder.host} if it still runs: it will carry on once _ballast_state can be written.`,
        ]
      : [],
    next: `Run ${operationCommand(name, "cancel")} again once _ballast_state can be written; until then the operation shows as unfinished.`,
  });
}

/** With the state unreadable, the moves are known only by the brokers that they leave, and earlier configs not at all. */
async function cancelWithoutState(env: Environment, ids: readonly BrokerId[], cause: ClusterError): Promise<never> {
  const moves = (await env.cluster.listReassignments())
    .filter(({ removing }) => removing.some((id) => ids.includes(id)))
    .map(moveUnderWay);
  const { inFlight } = await revertMoves(env, unloggedJournal(emptyState()), moves);
  throw new OperatorError({
    code: "CANCEL_NOT_RECORDED",
    message: `Cancelled ${moves.length - inFlight.length} of ${counted(moves.length, "move")} off ${brokersPhrase(ids)}, but could not restore these, whose earlier values are saved in _ballast_state. ${cause.message}`,
    details: [
      "the original order of the replicas",
      `${RATE_KEYS.join(" and ")} on brokers`,
      `${LIST_KEYS.join(" and ")} on topics`,
      `${CORDON_KEY} on ${brokersPhrase(ids)}`,
    ],
    next: "Stop any process that is working on the removal. Once _ballast_state can be read, run --cancel again, which restores all of these.",
  });
}
