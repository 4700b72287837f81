import { randomUUID } from "node:crypto";
import { OperatorError } from "../model/errors.ts";
import { isSameOperation, type Outcome } from "../model/operation.ts";
import { STATE_TOPIC } from "../model/partition.ts";
import { operationCommand } from "../model/words.ts";
import { operationNameOf, Site } from "../plan/site.ts";
import { runningOperation } from "../state/fold.ts";
import type { Operation } from "../state/records.ts";
import { drive } from "./drive.ts";
import { type Environment, patiently } from "./environment.ts";
import { shutdownModeOf } from "./job.ts";
import { clearLeftovers, warnOfLeftovers } from "./leftovers.ts";
import { outcomeOf } from "./outcome.ts";
import { readyStateTopic } from "./own-topics.ts";
import { requestPace } from "./pace.ts";
import { anotherOperation, type LiveProposal, proposeRun } from "./propose.ts";
import type { MoveRequest } from "./request.ts";
import { offeringStateFile } from "./state-store.ts";
import { underLease } from "./take-lease.ts";
import { termsOf } from "./terms.ts";

/** Carries out a proposal: submits it, then drives it or follows whoever does. Throws if the operation fails. */
export async function runOperation(env: Environment, request: MoveRequest, proposal: LiveProposal): Promise<Outcome> {
  const { log, shared } = proposal.store;
  const name = operationNameOf(request.planning);
  try {
    if (proposal.kind === "done") {
      await clearLeftovers(env, log);
      return await outcomeOf(env, log.state, name, { already: true });
    }
    const { id } = await submit(env, request, proposal);
    await underLease(
      env,
      log,
      (state) => runningOperation(state)?.id === id,
      (journal) => drive({ env, journal, request, shared, snapshot: proposal.snapshot }),
    );
  } finally {
    warnOfLeftovers(env, log.state);
  }
  const outcome = await outcomeOf(env, log.state, name);
  // The process that drove it had no shutdown command, and this one has.
  const stopsNow =
    typeof request.shutdown !== "string" && (outcome.kind === "awaiting-shutdown" || outcome.kind === "drained");
  if (!stopsNow || env.signal.aborted) return outcome;
  const retiring = { ...request, sampleMs: undefined, planning: { ...request.planning, rebalance: undefined } };
  return runOperation(env, retiring, await proposeRun(env, retiring));
}

/** Submits a proposal for the service to carry out. */
export async function handOver(env: Environment, request: MoveRequest, proposal: LiveProposal): Promise<Outcome> {
  if (!proposal.store.log.state.lease?.holder.service) {
    throw new OperatorError({
      code: "NO_SERVICE",
      message: "--no-wait needs a running kafka-balancer service to carry on, and there is none.",
      next: "Leave out --no-wait. To limit the wait, use --wait-timeout, and run the command again to resume.",
    });
  }
  if (proposal.kind === "done") return runOperation(env, request, proposal);
  await submit(env, request, proposal);
  return { kind: "handed-over" };
}

/** Appends the request, unless the same operation is running already, and returns the operation. */
async function submit(
  env: Environment,
  request: MoveRequest,
  { kind, snapshot, summary, store }: LiveProposal,
): Promise<Operation> {
  const { log } = store;
  const { leaving } = request.planning;
  const { throttleBytesPerSec, autoThrottle } = summary;
  const repaired =
    !env.openStateFile && (await readyStateTopic(env, new Site(snapshot, request.planning), summary.brokers));
  const operation = {
    id: randomUUID(),
    kind: leaving.length > 0 ? "remove-brokers" : "rebalance",
    ...operationNameOf(request.planning),
    reopens: request.planning.reopens,
    throttleBytesPerSec,
    autoThrottle,
    shutdown: shutdownModeOf(request),
    savedPlan: request.savedPlan !== undefined,
    terms: termsOf(request, snapshot),
    // Maintenance is planned by whoever carries it out, once the brokers are ready.
    moves: request.planning.maintenance ? [] : summary.moves.filter(({ topic }) => !repaired || topic !== STATE_TOPIC),
  } as const;
  if (kind === "new") await offeringStateFile(patiently(env, () => log.request({ type: "submit", operation })));

  const current = log.state.operation;
  if (!current) throw new Error("a submitted operation was not read back");
  // Another run may have got in first. Following it is right only if ours had no plan of its own to keep to.
  const isRival =
    kind === "new" &&
    current.id !== operation.id &&
    (operation.savedPlan || (leaving.length === 0 && !operation.subjectIds));
  if (isRival || !isSameOperation(current, operation)) throw anotherOperation(log.state, current);
  if (current.cancelRequested) env.reporter.note("A cancel was asked for earlier, and is finished first.");
  if (current.paused) env.reporter.note(`It is paused. To go on: ${operationCommand(current, "resume")}.`);
  if (request.throttle !== undefined) await requestPace(env, log, current, summary);
  return current;
}
