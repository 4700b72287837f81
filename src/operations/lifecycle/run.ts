import { randomUUID } from "node:crypto";
import { isOwnTopic, STATE_TOPIC } from "../../model/cluster/partition.ts";
import { withTopicIds } from "../../model/cluster/topic-ids.ts";
import { sameOrder } from "../../model/collections.ts";
import { OperatorError, unlessRefused } from "../../model/errors.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import { isRunningPhase, type Outcome } from "../../model/operation/operation.ts";
import type { Move } from "../../model/operation/plan.ts";
import type { Intent } from "../../model/operation/spec.ts";
import { amendedLimits, isSameOperation, maintenanceOf } from "../../model/operation/spec.ts";
import { formatBytes } from "../../model/units.ts";
import { counted } from "../../model/words.ts";
import { PlanningContext } from "../../plan/context.ts";
import { areSameLimits } from "../../state/codec.ts";
import { openOperations, runningOperation } from "../../state/fold.ts";
import { historyOf } from "../../state/history.ts";
import type { Journal } from "../../state/lease.ts";
import { LeaseLost } from "../../state/lease.ts";
import type { Operation, State } from "../../state/records.ts";
import type { StateLog } from "../../state/state-log.ts";
import { anotherOperation, digestOfPlan } from "../checks/conflicts.ts";
import { type Environment, retryBriefly, retryUntilStopped } from "../environment.ts";
import { behaviourOf, requestFor } from "../kinds/table.ts";
import { serviceStatusOf } from "../read/service-status.ts";
import { offeringStateFile } from "../store/open.ts";
import { raiseStateFactor, readyStateTopic } from "../store/state-topic.ts";
import { preempt } from "./cancel.ts";
import { driveOperation } from "./drive.ts";
import { operationOf } from "./job.ts";
import { clearLeftovers, hasLeftovers, warnOfLeftovers } from "./leftovers.ts";
import { adoptOrphans, recordConfigsAnew } from "./orphans.ts";
import { givesWay, goesAhead } from "./preemption.ts";
import { type LiveProposal, proposeRun } from "./propose.ts";
import { type MoveRequest, newRateOf, specToRecord, UNMEASURED } from "./request.ts";
import { suspendRunning, waitOutSuspension } from "./suspension.ts";
import { underLease } from "./take-lease.ts";
import { requestThrottle } from "./throttle-setting.ts";

/** For the brokers' metadata to show the replica lists that a cancel has restored. */
const SETTLE_MS = 1000;

/** Carries out a proposal: submits it, then drives it or follows whoever does. Throws if the operation fails. */
export async function runOperation(env: Environment, request: MoveRequest, shown: LiveProposal): Promise<Outcome> {
  const proposal = await preemptOrRefuse(env, request, shown);
  if (!proposal) return { kind: "unfinished" };
  const { log } = proposal.store;
  const { spec, stopBrokers } = request;
  let id: string;
  try {
    if (proposal.kind === "done") {
      await clearLeftovers(env, log);
      return await behaviourOf(spec).outcome(env, log.state, spec, true);
    }
    ({ id } = await submit(env, request, proposal));
    const isOpen = (state: State): boolean => openOperations(state).some((operation) => operation.id === id);
    do {
      await waitOutSuspension(env, log, id);
      await underLease(
        env,
        log,
        (state) => isOpen(state) && state.suspended?.id !== id,
        (journal) => amendAndDrive(env, journal, id, request, proposal),
      );
    } while (isOpen(log.state) && !env.signal.aborted);
    // A process that lost its state may have handed over its configs since the last move.
    if (hasLeftovers(log.state) && !env.signal.aborted) await unlessRefused(clearLeftovers(env, log));
    await raiseStateFactor(env, log.state, request.planning);
  } catch (error) {
    // Our last change may have landed after the successor had tidied up.
    if (error instanceof LeaseLost && hasLeftovers(log.state)) await unlessRefused(clearLeftovers(env, log));
    throw error;
  } finally {
    // Also when told to stop before the loss is certain: in a topic that is still there, the record changes nothing.
    if (log.isMissing && !env.openStateFile) await recordConfigsAnew(env, log.state);
    warnOfLeftovers(env, log.state);
  }
  const outcome = await outcomeOf(env, log.state, spec, id);
  // The process that drove it had no shutdown command, and this one has.
  const stopsNow = stopBrokers !== undefined && (outcome.kind === "awaiting-shutdown" || outcome.kind === "drained");
  if (!stopsNow || env.signal.aborted) return outcome;
  const retiring = requestFor(
    { ...spec, limits: { ...spec.limits, levelling: undefined } },
    { ...request, ...UNMEASURED },
  );
  return runOperation(env, retiring, await proposeRun(env, retiring));
}

/** Under the limits that the operation was begun with, but for those that this run gives anew. */
async function amendAndDrive(
  env: Environment,
  journal: Journal,
  id: string,
  request: MoveRequest,
  { snapshot, store }: LiveProposal,
): Promise<void> {
  if (journal.state.next?.id === id) await retryUntilStopped(env, () => suspendRunning(env, journal));
  if (runningOperation(journal.state)?.id !== id) return;
  const stored = operationOf(journal).spec.limits;
  const limits = amendedLimits(stored, specToRecord(request, snapshot).limits);
  if (!areSameLimits(limits, stored)) await retryUntilStopped(env, () => journal.write({ type: "limits", limits }));
  const shutdown = request.stopBrokers ?? (request.spec.limits.shutdown === "none" ? "none" : "operator");
  return driveOperation({ env, journal, shutdown, snapshot, shared: store.shared });
}

/** How the operation `id` stands on record, whoever drove it. */
async function outcomeOf(env: Environment, state: State, intent: Intent, id: string): Promise<Outcome> {
  // A removal may have taken several operations, and the service may have begun another since.
  const records =
    intent.kind === "removal"
      ? intent.brokerIds.flatMap((brokerId) => state.removals[brokerId] ?? [])
      : historyOf(state).filter((operation) => operation.id === id);
  const open = openOperations(state).find((operation) => operation.id === id);
  if (open || records.some(({ phase }) => isRunningPhase(phase)))
    return {
      kind: "unfinished",
      progress: (open ?? state.operation)?.progress,
      withService: state.lease?.holder.service,
    };
  const failed = records.find(({ phase }) => phase === "failed");
  if (failed) {
    throw new OperatorError({
      code: "OPERATION_FAILED",
      message: `The ${operationPhrase(intent)} failed: ${failed.error}`,
      next: "Once the cause is gone, run the same command again.",
    });
  }
  if (records.some(({ phase }) => phase === "cancelled"))
    return { kind: "cancelled", shutdownRan: state.operation?.shutdownStage !== "not-run" };
  return behaviourOf(intent).outcome(env, state, intent, false);
}

/** Submits a proposal for the service to carry out. */
export async function handOver(env: Environment, request: MoveRequest, shown: LiveProposal): Promise<Outcome> {
  await checkHandOver(env, request, shown.store.log);
  const proposal = await preemptOrRefuse(env, request, shown);
  if (!proposal) return { kind: "unfinished" };
  if (proposal.kind === "done")
    return behaviourOf(request.spec).outcome(env, proposal.store.log.state, request.spec, true);
  await submit(env, request, proposal);
  return { kind: "handed-over" };
}

export async function checkHandOver(env: Environment, request: MoveRequest, log?: StateLog): Promise<void> {
  if (request.stopBrokers) {
    throw new OperatorError({
      code: "USAGE",
      message:
        "With --no-wait this command would not be there to run its --shutdown-command, and the service only runs its own.",
      next: "Leave out one of the two. kafka-balancer takes a --shutdown-command of its own.",
    });
  }
  if (!env.self.service) await checkServiceRuns(env, log);
}

/** A service never reads a state file. */
export async function checkServiceRuns(env: Environment, log?: StateLog): Promise<void> {
  if (!env.openStateFile && (await serviceStatusOf(env, log)).kind === "running") return;
  throw new OperatorError({
    code: "NO_SERVICE",
    message: "--no-wait needs a running kafka-balancer service to carry on, and there is none.",
    next: "Leave out --no-wait. To limit the wait, use --wait-timeout, and run the command again to resume.",
  });
}

/**
 * Stops an operation that gives way to this one, and plans again on what that leaves. Undefined if told to stop
 * meanwhile.
 */
async function preemptOrRefuse(
  env: Environment,
  request: MoveRequest,
  shown: LiveProposal,
): Promise<LiveProposal | undefined> {
  const { log } = shown.store;
  if (shown.kind !== "new" || !(log.state.service || runningOperation(log.state))) return shown;
  const seen = { id: log.state.operation?.id, wasRunning: runningOperation(log.state) !== undefined };
  // It may have begun one while the question was open.
  const { operation } = await retryBriefly(env, () => log.refresh());
  if (!operation || !givesWay(operation, request.spec) || (operation.id === seen.id && !seen.wasRunning)) return shown;
  await preempt(env, log, `an operator asked for the ${operationPhrase(request.spec)}`);
  if (env.signal.aborted) return undefined;
  await env.clock.sleep(SETTLE_MS);
  const proposal = await proposeRun(env, request, shown.snapshot);
  const { moves, bytesToCopy } = proposal.summary;
  env.reporter.note(
    `Planned again: ${counted(moves.length, "partition")} to move, ${formatBytes(bytesToCopy)} to copy.`,
  );
  return preemptOrRefuse(env, request, proposal);
}

/** Appends the request, unless the same operation is running already, and returns the operation. */
async function submit(
  env: Environment,
  request: MoveRequest,
  { kind, snapshot, summary, store, orphans }: LiveProposal,
): Promise<Operation> {
  const { log } = store;
  const { spec } = request;
  const { throttleBytesPerSec, autoThrottle } = summary;
  const plannedAfterId = log.state.operation?.id;
  const repaired =
    !env.openStateFile &&
    (await offeringStateFile(readyStateTopic(env, new PlanningContext(snapshot, request.planning), summary.brokers)));
  // Maintenance is planned by whoever carries it out, once the brokers are ready. Only lists that were reviewed bind it.
  const isSubmitted = ({ topic, from, replicas }: Move): boolean =>
    maintenanceOf(spec)
      ? request.savedPlan !== undefined && !isOwnTopic(topic) && !sameOrder(from, replicas)
      : !repaired || topic !== STATE_TOPIC;
  const operation = {
    id: randomUUID(),
    spec: specToRecord(request, snapshot),
    throttleBytesPerSec,
    autoThrottle,
    savedPlan: request.savedPlan !== undefined,
    planDigest: request.savedPlan && digestOfPlan(request.savedPlan),
    moves: withTopicIds([...orphans.moves, ...summary.moves.filter(isSubmitted)], snapshot),
  } as const;
  await adoptOrphans(env, log, orphans);
  if (kind === "new") {
    const running = runningOperation(await offeringStateFile(retryBriefly(env, () => log.refresh())));
    const latest = log.state.operation;
    // Its moves may be made already, and --rollback would then undo this run, which has done nothing.
    const isOvertaken = !running && latest?.spec.kind === spec.kind && latest.id !== plannedAfterId;
    if (isOvertaken && (spec.kind === "rebalance" || spec.kind === "reassignment"))
      throw new OperatorError({
        code: "PLAN_OUTDATED",
        message: `Another ${spec.kind} has run since this plan was made, so nothing was started.`,
        next: "Run the same command again, to plan on the cluster as it is now.",
      });
    const suspends = running && goesAhead(spec, running, log.state) ? running.id : undefined;
    await offeringStateFile(retryBriefly(env, () => log.request({ type: "submit", operation, suspends }, env.origin)));
  }

  const isThis = (open: Operation): boolean => isSameOperation(open.spec, spec);
  const current = openOperations(log.state).find(isThis) ?? log.state.next ?? log.state.operation;
  if (!current) throw new Error("a submitted operation was not read back");
  // Another run may have got in first. Following it is right only if ours had no plan of its own to keep to.
  const isAnother =
    kind === "new" &&
    current.id !== operation.id &&
    (operation.savedPlan || spec.kind === "rebalance" || spec.kind === "rollback");
  if (isAnother || !isSameOperation(current.spec, spec)) throw anotherOperation(log.state, current);
  const { reason } = env.origin ?? {};
  if (reason !== undefined && reason !== current.origin?.reason)
    env.reporter.warn({
      code: "REASON_NOT_KEPT",
      message: "This operation was begun earlier, so the history keeps the reason that was given then, if any.",
    });
  if (current.cancelRequested) env.reporter.note("Someone has asked to cancel this operation, so that is done first.");
  if (current.paused) env.reporter.note(`It is paused. To go on: ${operationCommand(current.spec, "resume")}.`);
  if (newRateOf(request) !== undefined) await requestThrottle(env, log, current, summary);
  return current;
}
