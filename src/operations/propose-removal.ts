import { type BrokerFacts, checkBrokerFacts, withBrokerFacts } from "../model/broker-facts.ts";
import { liveIds } from "../model/cluster.ts";
import { sameMembers, sameOrder, without } from "../model/collections.ts";
import { type Finding, OperatorError } from "../model/errors.ts";
import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../model/partition.ts";
import type { PlanSummary, SavedPlan } from "../model/plan.ts";
import type { Shutdown } from "../model/shutdown.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { brokerFlag, brokersPhrase } from "../model/words.ts";
import { planRemoval } from "../plan/removal.ts";
import { checkPlanCluster } from "../plan/saved-plan.ts";
import type { PlanOptions } from "../plan/site.ts";
import { summarizePlan } from "../plan/summary.ts";
import { emptyState, runningOperation } from "../state/fold.ts";
import type { Operation, State } from "../state/records.ts";
import { type Environment, patiently } from "./environment.ts";
import { snapshotOf } from "./live-snapshot.ts";
import { QUORUM_NEEDS_VOTES, quorumFinding } from "./quorum.ts";
import { hiddenTopicFindings, holdingsOf, type Scan, scanCluster } from "./scan.ts";
import { openState, type StateStore, statesOf } from "./state-store.ts";

export interface RemovalRequest {
  readonly planning: PlanOptions;
  readonly facts: BrokerFacts;
  readonly savedPlan?: SavedPlan;
  /** Without it a new removal takes the setting, and one that is resumed keeps its rate. */
  readonly throttleBytesPerSec?: number;
  /** "operator" drains and leaves the stopping to a person; "none" only drains. */
  readonly shutdown: Shutdown | "operator" | "none";
}

export interface Proposal {
  readonly summary: PlanSummary;
  readonly warnings: readonly Finding[];
  readonly leftBehind: readonly Finding[];
}

export interface LiveProposal extends Proposal {
  readonly kind: "new" | "resume" | "already-removed";
  readonly snapshot: Snapshot;
  readonly store: StateStore;
}

/** Plans from a snapshot alone. */
export function proposeFromSnapshot(given: Snapshot, request: RemovalRequest): Proposal {
  const ids = given.brokers.map(({ id }) => id);
  refuseUnknown(without(request.planning.leaving, ids), ids);
  checkBrokerFacts(request.facts, ids);
  return propose(withBrokerFacts(given, request.facts), request);
}

/** Reads the cluster and plans, changing nothing. The state topic may be unreadable, or an operation running. */
export async function proposeDryRun(env: Environment, request: RemovalRequest): Promise<Proposal> {
  const { clusterId } = await env.cluster.describeBrokers();
  const states = await openState(env, clusterId).then(statesOf, (error: unknown) => {
    if (!(error instanceof OperatorError) || env.openStateFile || error.findings[0]?.code === "UNREACHABLE")
      throw error;
    env.reporter.warn({
      code: "STATE_UNREADABLE",
      message: `${error.message} Planning without the exclusions that it may hold.`,
    });
    return [emptyState()];
  });
  const { snapshot, warnings } = await survey(env, states, request);
  const running = states.flatMap((state) => runningOperation(state) ?? []);
  const busy = running.map(({ brokerIds }) => ({
    code: "OPERATION_RUNNING",
    message: `The removal of ${brokersPhrase(brokerIds)} is under way. This plan counts moves in flight as made.`,
  }));
  const proposal = propose(snapshot, request);
  return { ...proposal, warnings: [...busy, ...warnings, ...proposal.warnings] };
}

/** Reads the cluster and works out what running the removal would do, changing nothing. */
export async function proposeRemoval(env: Environment, request: RemovalRequest): Promise<LiveProposal> {
  const { leaving } = request.planning;
  const store = await openState(env, (await env.cluster.describeBrokers()).clusterId);
  const { state } = store.log;
  const running = runningOperation(state);
  const rival =
    (store.shared && runningOperation(store.shared)) ??
    (running && !sameMembers(running.brokerIds, leaving) ? running : undefined);
  if (rival) throw anotherOperation(rival === running ? state : (store.shared ?? state), rival);

  const { snapshot, warnings, gone } = await survey(env, statesOf(store), request);
  if (running) {
    if (request.savedPlan) checkResumedPlan(running, request.savedPlan, snapshot);
    const throttle = request.throttleBytesPerSec ?? running.throttleBytesPerSec;
    const summary = summarizePlan(snapshot, running.rounds.at(-1) ?? [], leaving, throttle);
    return { kind: "resume", summary, warnings, leftBehind: [], snapshot, store };
  }
  if (leaving.every((id) => gone.includes(id) && state.removals[id]?.phase === "removed")) {
    const summary = summarizePlan(snapshot, [], leaving, throttleOf(request));
    return { kind: "already-removed", summary, warnings: [], leftBehind: [], snapshot, store };
  }
  const proposal = propose(snapshot, request);
  return { kind: "new", ...proposal, warnings: [...warnings, ...proposal.warnings], snapshot, store };
}

export function anotherOperation({ lease }: State, { brokerIds }: Operation): OperatorError {
  const flag = brokerFlag(brokerIds);
  return new OperatorError({
    code: "OPERATION_RUNNING",
    message: `The removal of ${brokersPhrase(brokerIds)} is not finished, and only one operation runs at a time.`,
    details: [
      lease
        ? `process ${lease.holder.pid} on ${lease.holder.host} holds the lease, last renewed at ${lease.renewedAt}`
        : "no process is driving it",
    ],
    next: `Follow or resume it with ${flag} --delete, or stop it with ${flag} --cancel.`,
  });
}

/** The ids that Kafka knows nothing of. Refuses those that no removal on record explains, as probable typos. */
export async function goneBrokers(
  env: Environment,
  scan: Scan,
  states: readonly State[],
  ids: readonly BrokerId[],
): Promise<BrokerId[]> {
  const known = scan.brokers.map(({ id }) => id);
  const gone: BrokerId[] = [];
  for (const id of without(ids, known)) {
    if (holdingsOf(scan, id).replicas.length === 0 && !(await env.cluster.isRegistered(id))) gone.push(id);
  }
  refuseUnknown(
    gone.filter((id) => !states.some(({ removals }) => removals[id])),
    known,
  );
  return gone;
}

async function survey(
  env: Environment,
  states: readonly State[],
  request: RemovalRequest,
): Promise<{ snapshot: Snapshot; warnings: Finding[]; gone: BrokerId[] }> {
  const { leaving } = request.planning;
  return patiently(env, async () => {
    const scan = await scanCluster(env.cluster);
    const gone = await goneBrokers(env, scan, states, leaving);
    const hidden = hiddenTopicFindings(leaving.map((id) => holdingsOf(scan, id)));
    if (hidden.length > 0) throw new OperatorError(hidden);

    const stopping = request.shutdown === "none" ? [] : leaving.filter((id) => liveIds(scan).includes(id));
    const quorum = await quorumFinding(env, stopping);
    if (quorum?.code === QUORUM_NEEDS_VOTES && request.shutdown !== "operator") throw new OperatorError(quorum);

    const snapshot = await snapshotOf(env.cluster, scan, states, leaving);
    const onRecord = states.flatMap(({ removals }) => Object.values(removals).map(({ brokerId }) => brokerId));
    checkBrokerFacts(request.facts, [...new Set([...snapshot.brokers.map(({ id }) => id), ...onRecord])]);
    return { snapshot: withBrokerFacts(snapshot, request.facts), warnings: quorum ? [quorum] : [], gone };
  });
}

function propose(snapshot: Snapshot, request: RemovalRequest): Proposal {
  const { moves, warnings, leftBehind } = planRemoval(snapshot, request.planning, request.savedPlan);
  return {
    summary: summarizePlan(snapshot, moves, request.planning.leaving, throttleOf(request)),
    warnings,
    leftBehind,
  };
}

function throttleOf({ throttleBytesPerSec, planning }: RemovalRequest): number {
  return throttleBytesPerSec ?? planning.settings.throttleBytesPerSec;
}

function refuseUnknown(unknown: readonly BrokerId[], known: readonly BrokerId[]): void {
  if (unknown.length === 0) return;
  throw new OperatorError({
    code: "UNKNOWN_BROKER",
    message: `The cluster has no ${brokersPhrase(unknown)}.`,
    next: `Check the id. The cluster has ${brokersPhrase(known)}.`,
  });
}

/** What was reviewed is what runs, so a plan file may only resume the run of that same plan. */
function checkResumedPlan(running: Operation, plan: SavedPlan, { clusterId }: Snapshot): void {
  checkPlanCluster(plan, clusterId);
  const reviewed = byPartitionName(plan.moves);
  const isReviewed = running.rounds
    .flat()
    .every(
      (move) => isOwnTopic(move.topic) || sameOrder(move.replicas, reviewed.get(partitionName(move))?.replicas ?? []),
    );
  if (running.savedPlan && isReviewed) return;
  throw new OperatorError({
    code: "OTHER_PLAN_RUNNING",
    message: `The removal of ${brokersPhrase(running.brokerIds)} is under way with another plan.`,
    next: "Resume that one by leaving out --plan, or stop it first with --cancel.",
  });
}
