import { sameOrder } from "../model/collections.ts";
import { type Finding, OperatorError } from "../model/errors.ts";
import { isSameOperation } from "../model/operation.ts";
import { byPartitionName, isOwnTopic, partitionName, type Replacements } from "../model/partition.ts";
import type { BalanceReport, PlanSummary, SavedPlan } from "../model/plan.ts";
import { placementsOf, replicaName } from "../model/reassignment.ts";
import { overruledSettings } from "../model/setting-layers.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { operationCommand, operationPhrase } from "../model/words.ts";
import { fullDirFindings, sharedVolumeFindings } from "../plan/dirs/dir-levels.ts";
import { withoutClosedRoom } from "../plan/dirs/volumes.ts";
import { isMaintenanceDue } from "../plan/maintenance.ts";
import { brokerObstacles } from "../plan/obstacles.ts";
import { planMoves } from "../plan/planner.ts";
import { checkPlanCluster } from "../plan/saved-plan.ts";
import { faultsOf, shortfallsOf } from "../plan/shortfalls.ts";
import { operationNameOf, Site } from "../plan/site.ts";
import { balanceOf, summarizePlan } from "../plan/summary.ts";
import { withTrafficOf } from "../plan/traffic.ts";
import { planWarnings } from "../plan/warnings.ts";
import { runningOperation } from "../state/fold.ts";
import { isClosedDir } from "../state/marks.ts";
import type { Operation, State } from "../state/records.ts";
import type { Environment } from "./environment.ts";
import { asIfCancelled, givesWay } from "./make-way.ts";
import { busiestReplicationRate, paceOf, repace } from "./pace.ts";
import { preflight } from "./preflight.ts";
import type { MoveRequest } from "./request.ts";
import { openState, type StateStore, statesOf } from "./state-store.ts";
import { type Survey, surveyCluster, surveyReadOnly } from "./survey.ts";

export interface Proposal {
  readonly summary: PlanSummary;
  readonly warnings: readonly Finding[];
  readonly leftBehind: readonly Finding[];
}

export interface LiveProposal extends Proposal {
  /** "done" is a removal that has been finished before, or a rebalance with nothing to move. */
  readonly kind: "new" | "resume" | "done";
  /** Whether it carries on from an earlier run, whose plan is then the one worth keeping. */
  readonly continues: boolean;
  readonly snapshot: Snapshot;
  readonly store: StateStore;
}

export type Proposer = (survey: Survey, request: MoveRequest, signal: AbortSignal) => Promise<Proposal>;

export async function proposeFor(env: Environment, survey: Survey, request: MoveRequest): Promise<Proposal> {
  return env.propose ? env.propose(survey, request, env.signal) : propose(survey, request);
}

export function propose({ snapshot, warnings, busiestBytesPerSec }: Survey, request: MoveRequest): Proposal {
  const plan = planMoves(snapshot, request.planning, request.savedPlan);
  const pace = paceOf(
    request.throttle ?? plan.site.options.settings.throttleBytesPerSec,
    busiestBytesPerSec ?? busiestReplicationRate(snapshot),
  );
  const summary = { ...summarizePlan(plan, pace.throttleBytesPerSec, request.maxMovesPerBroker), ...pace };
  const overruled = overruledSettings({ ...request.planning.given, live: snapshot.liveSettings });
  const shortfalls = summary.balance && !request.savedPlan ? shortfallsOf(plan, summary.balance.levels) : [];
  return {
    summary,
    warnings: [...warnings, ...overruled, ...plan.warnings, ...shortfalls],
    leftBehind: plan.leftBehind,
  };
}

/** How level the cluster is now. */
export function reportBalance(
  { snapshot, warnings }: Survey,
  { planning }: MoveRequest,
): { report: BalanceReport; warnings: Finding[]; isSound: boolean } {
  const site = new Site(withoutClosedRoom(snapshot, planning), planning);
  const obstacles = brokerObstacles(site);
  if (obstacles.length > 0) throw new OperatorError(obstacles);
  const report = { ...balanceOf(site, new Map()), clusterId: snapshot.clusterId, brokers: site.brokers };
  const faults = [...faultsOf(site, new Map()), ...fullDirFindings(site, report.dirs)];
  const isSound =
    faults.length === 0 && report.levels.every(({ brokers }) => brokers.every(({ before }) => before.inBand));
  return {
    report,
    isSound,
    warnings: [...warnings, ...planWarnings(site, []), ...faults, ...sharedVolumeFindings(site, report.dirs)],
  };
}

/** Plans on the cluster as it is, even while an operation is running. */
export function proposeDryRun(env: Environment, request: MoveRequest): Promise<Proposal & Survey> {
  const proposing = surveyReadOnly(env, request).then((survey) => ({ ...survey, ...propose(survey, request) }));
  return preflight(env, request, "dry run", proposing);
}

/** Reads the cluster and works out what running the request would do, changing nothing. `sampled` spares a second sample. */
export function proposeRun(env: Environment, request: MoveRequest, sampled?: Snapshot): Promise<LiveProposal> {
  return preflight(env, request, "run", proposeOnCluster(env, request, sampled));
}

async function proposeOnCluster(env: Environment, request: MoveRequest, sampled?: Snapshot): Promise<LiveProposal> {
  const { leaving, reopens = [], emptying, reopensDir } = request.planning;
  const store = await openState(env);
  const { state } = store.log;
  const name = operationNameOf(request.planning);
  refuseRivals(store, (operation) => isSameOperation(operation, name) || givesWay(operation, name));
  const current = runningOperation(state);
  const running = current?.task ? undefined : current;

  const read = await surveyCluster(
    env,
    statesOf(store),
    running || sampled ? { ...request, sampleMs: undefined } : request,
  );
  const withTraffic = sampled ? withTrafficOf(sampled, read.snapshot) : read.snapshot;
  const survey = { ...read, snapshot: current?.task ? asIfCancelled(withTraffic, current) : withTraffic };
  const { snapshot, gone, warnings } = survey;
  const removed =
    leaving.length > 0 && leaving.every((id) => gone.includes(id) && state.removals[id]?.phase === "removed");
  if (running || removed) {
    if (running) checkResumedPairing(running, request.planning.replacements);
    if (running && request.savedPlan) checkResumedPlan(running, request.savedPlan, snapshot);
    const site = new Site(snapshot, { ...request.planning, rebalance: undefined });
    const { throttleBytesPerSec, autoThrottle } = running
      ? repace(running, request.throttle, survey.busiestBytesPerSec)
      : paceOf(site.options.settings.throttleBytesPerSec, 0);
    const summary = {
      ...summarizePlan({ site, moves: running?.rounds.at(-1) ?? [], targets: new Map() }, throttleBytesPerSec),
      autoThrottle,
    };
    return { kind: running ? "resume" : "done", continues: true, summary, warnings, leftBehind: [], snapshot, store };
  }
  const proposal = await proposeFor(env, survey, request);
  const isDone =
    leaving.length + reopens.length + proposal.summary.moves.length === 0 &&
    !(emptying ?? reopensDir) &&
    !isMaintenanceDue(snapshot, request.planning.maintenance);
  const kind = isDone ? "done" : "new";
  const continues = leaving.some((id) => state.excluded.includes(id)) || isClosedDir(state, emptying);
  return { ...proposal, kind, continues, snapshot, store };
}

/** One operation runs at a time, and one in a state topic that we only honour is never ours. */
export function refuseRivals({ log, shared }: StateStore, isOurs: (operation: Operation) => boolean): void {
  for (const state of shared ? [shared, log.state] : [log.state]) {
    const running = runningOperation(state);
    if (running && (state === shared || !isOurs(running))) throw anotherOperation(state, running);
  }
}

export function anotherOperation({ lease }: State, operation: Operation): OperatorError {
  return new OperatorError({
    code: "OPERATION_RUNNING",
    message: `The ${operationPhrase(operation)} is not finished, and only one operation runs at a time.`,
    details: [
      lease
        ? `process ${lease.holder.pid} on ${lease.holder.host} holds the lease, last renewed at ${lease.renewedAt}`
        : "no process is driving it",
    ],
    next: `${operation.task ? "Watch it with kafka-rebalance-cluster --describe" : `Follow or resume it with ${operationCommand(operation, "run")}`}, or stop it with ${operationCommand(operation, "cancel")}.`,
  });
}

function checkResumedPairing(running: Operation, given: Replacements | undefined): void {
  const stored = running.terms?.replacements;
  if (!given || running.brokerIds.every((id) => given[id] === stored?.[id])) return;
  throw new OperatorError({
    code: "OTHER_PAIRING_RUNNING",
    message: `The ${operationPhrase(running)} is under way ${stored ? "with other replacements:" : "without replacements."}`,
    details: Object.entries(stored ?? {}).map(([id, heir]) => `broker ${id} is replaced with broker ${heir}`),
    next: `Resume it by leaving out --replace-with, or stop it first with ${operationCommand(running, "cancel")}.`,
  });
}

/** What was reviewed is what runs, so a plan file may only resume the run of that same plan. */
function checkResumedPlan(running: Operation, plan: SavedPlan, { clusterId, partitions }: Snapshot): void {
  checkPlanCluster(plan, clusterId);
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
    message: `The ${operationPhrase(running)} is under way with another plan.`,
    next: `Resume that one ${running.variant && !running.subjectIds ? "with its own file" : "by leaving out --plan"}, or stop it first with ${operationCommand(running, "cancel")}.`,
  });
}
