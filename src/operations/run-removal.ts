import { randomUUID } from "node:crypto";
import { liveIds } from "../model/cluster.ts";
import { sameMembers } from "../model/collections.ts";
import { OperatorError } from "../model/errors.ts";
import { partitionName, STATE_TOPIC } from "../model/partition.ts";
import type { RemovalOutcome, ShutdownMode } from "../model/removal.ts";
import { brokersPhrase, counted } from "../model/words.ts";
import { Site } from "../plan/site.ts";
import { runningOperation } from "../state/fold.ts";
import { LeaseLost } from "../state/lease.ts";
import type { Operation } from "../state/records.ts";
import { revertRemoval } from "./cancel-removal.ts";
import { syncCordons } from "./cordons.ts";
import { drain, runRound } from "./drain.ts";
import { type Environment, patiently, persistently } from "./environment.ts";
import { isHalted, type Job, operationOf, runMoves } from "./job.ts";
import { readyStateTopic } from "./own-topics.ts";
import { anotherOperation, type LiveProposal, proposeRemoval, type RemovalRequest } from "./propose-removal.ts";
import { outcomeOf } from "./removal-outcome.ts";
import { retire } from "./retire.ts";
import { offeringStateFile } from "./state-store.ts";
import { underLease } from "./take-lease.ts";

/** Carries out a proposal: submits it, then drives it or follows whoever does. Throws if the removal fails. */
export async function runRemoval(
  env: Environment,
  request: RemovalRequest,
  proposal: LiveProposal,
): Promise<RemovalOutcome> {
  const { log, shared } = proposal.store;
  const { leaving } = request.planning;
  if (proposal.kind === "already-removed") return outcomeOf(env, log.state, leaving, { already: true });

  const { id } = await submit(env, request, proposal);
  await underLease(
    env,
    log,
    (state) => runningOperation(state)?.id === id,
    (journal) => drive({ env, journal, request, shared }, proposal),
  );
  const outcome = await outcomeOf(env, log.state, leaving);
  // The process that drove it had no shutdown command, and this one has.
  const stopsNow =
    typeof request.shutdown !== "string" && (outcome.kind === "awaiting-shutdown" || outcome.kind === "drained");
  return stopsNow && !env.signal.aborted ? runRemoval(env, request, await proposeRemoval(env, request)) : outcome;
}

/** Submits a proposal for the service to carry out. */
export async function handOverRemoval(
  env: Environment,
  request: RemovalRequest,
  proposal: LiveProposal,
): Promise<RemovalOutcome> {
  if (!proposal.store.log.state.lease?.holder.service) {
    throw new OperatorError({
      code: "NO_SERVICE",
      message: "--no-wait needs a running kafka-balancer service to carry on, and there is none.",
      next: "Leave out --no-wait. To limit the wait, use --wait-timeout, and run the command again to resume.",
    });
  }
  if (proposal.kind === "already-removed") return runRemoval(env, request, proposal);
  await submit(env, request, proposal);
  return { kind: "handed-over" };
}

/** Appends the request, unless the same removal is running already, and returns the operation. */
async function submit(
  env: Environment,
  request: RemovalRequest,
  { kind, snapshot, summary, store }: LiveProposal,
): Promise<Operation> {
  const { log } = store;
  const { leaving } = request.planning;
  const { throttleBytesPerSec } = summary;
  const repaired = !env.openStateFile && (await readyStateTopic(env, new Site(snapshot, request.planning)));
  const operation = {
    id: randomUUID(),
    kind: "remove-brokers",
    brokerIds: leaving,
    throttleBytesPerSec,
    shutdown: shutdownModeOf(request),
    savedPlan: request.savedPlan !== undefined,
    moves: summary.moves.filter(({ topic }) => !repaired || topic !== STATE_TOPIC),
  } as const;
  if (kind === "new") await offeringStateFile(patiently(env, () => log.request({ type: "submit", operation })));

  const current = log.state.operation;
  if (!current) throw new Error("a submitted operation was not read back");
  if (!sameMembers(current.brokerIds, leaving)) throw anotherOperation(log.state, current);
  if (request.throttleBytesPerSec !== undefined && current.throttleBytesPerSec !== throttleBytesPerSec) {
    await patiently(env, () =>
      log.request({ type: "throttle", operationId: current.id, bytesPerSec: throttleBytesPerSec }),
    );
  }
  return current;
}

/** Each pass starts from what is on record and on the cluster, so a passing fault and a crash resume alike. */
async function drive(job: Job, proposal: LiveProposal): Promise<void> {
  const { env, journal } = job;
  const { id, brokerIds } = operationOf(journal);
  const isRunning = (): boolean => runningOperation(journal.state)?.id === id;
  try {
    await persistently(env, async () => {
      if (isRunning() && !isHalted(job)) await begin(job, proposal);
      while (isRunning() && !isHalted(job)) {
        const scan = await drain(job);
        if (scan && !isHalted(job)) await retire(job, scan);
      }
      if (!isRunning()) return;
      if (!env.signal.aborted) await revertRemoval(env, journal, brokerIds);
      else if (operationOf(journal).phase === "stopping" && !operationOf(journal).shutdownRan)
        await excludeAgain(job, "moving");
    });
  } catch (error) {
    if (error instanceof OperatorError && !(error instanceof LeaseLost) && isRunning()) await recordFailure(job, error);
    throw error;
  }
}

async function begin(job: Job, { snapshot }: LiveProposal): Promise<void> {
  const { env, journal, request } = job;
  const { brokerIds, phase, rounds, started } = operationOf(journal);
  const shutdown = shutdownModeOf(request);
  // Kafka 3 forgets a broker's rack when it dies.
  const racks = Object.fromEntries(
    snapshot.brokers.flatMap(({ id, rack }) => (rack === undefined ? [] : [[id, rack]])),
  );
  await journal.write({ type: "facts", racks, configKeys: {} });
  await journal.write({
    type: "exclude",
    brokerIds: brokerIds.filter((id) => journal.state.removals[id]?.phase !== "removed"),
  });
  await journal.write({
    type: "phase",
    phase: phase === "stopping" && shutdown === "command" ? phase : "moving",
    shutdown,
  });
  await syncCordons(env, journal);

  const moves = rounds.at(-1) ?? [];
  if (phase === "submitted" && moves.length > 0) {
    const cordoned = (await env.cluster.canCordon()) && brokerIds.every((id) => liveIds(snapshot).includes(id));
    env.reporter.note(
      cordoned
        ? `Cordoned ${brokersPhrase(brokerIds)} against new replicas.`
        : `Kafka cannot cordon ${brokersPhrase(brokerIds)}, so re-scans will catch new replicas.`,
    );
    env.reporter.note(`Moving ${counted(moves.length, "partition")}.`);
  }
  // Rates still owed to a broker that has come back are cleared first, or they would pass for the operator's.
  if (started.length === 0 && moves.length > 0) await runMoves(job, []);
  await runRound(job);
}

/** With moves of ours in flight the removal stays open, so that a later run still owns them and their throttles. */
async function recordFailure(job: Job, failure: OperatorError): Promise<void> {
  const started = new Set(operationOf(job.journal).started);
  const inFlight = await job.env.cluster.listReassignments().then(
    (moving) => moving.some((reassignment) => started.has(partitionName(reassignment))),
    () => started.size > 0,
  );
  try {
    await patiently(job.env, () => excludeAgain(job, inFlight ? "moving" : "failed", failure.message));
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    if (error.message !== failure.message)
      job.env.reporter.warn({ code: "NOT_TIDIED_UP", message: `While tidying up: ${error.message}` });
  }
}

async function excludeAgain({ env, journal }: Job, phase: "moving" | "failed", error?: string): Promise<void> {
  await journal.write({ type: "phase", phase, error });
  await syncCordons(env, journal);
}

function shutdownModeOf({ shutdown }: RemovalRequest): ShutdownMode {
  return typeof shutdown === "string" ? shutdown : "command";
}
