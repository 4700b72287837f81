import { STATE_TOPIC } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { isMoving } from "../../model/cluster/snapshot.ts";
import { overruledSettings } from "../../model/config/setting-layers.ts";
import type { Finding } from "../../model/errors.ts";
import { OperatorError, unlessRefused } from "../../model/errors.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import { isSameOperation } from "../../model/operation/spec.ts";
import { PlanningContext } from "../../plan/context.ts";
import { shortfallsOf } from "../../plan/findings/shortfalls.ts";
import { isMaintenanceDue } from "../../plan/maintenance.ts";
import { planMoves } from "../../plan/planner.ts";
import { summarizePlan } from "../../plan/summary.ts";
import { withTrafficOf } from "../../plan/traffic.ts";
import { openOperations, runningOperation } from "../../state/fold.ts";
import { isClosedDir } from "../../state/marks.ts";
import type { Operation } from "../../state/records.ts";
import { checkResumedPairing, checkResumedPlan, refuseConflicts } from "../checks/conflicts.ts";
import { preflight } from "../checks/preflight.ts";
import type { Environment } from "../environment.ts";
import { retryBriefly } from "../environment.ts";
import { behaviourOf } from "../kinds/table.ts";
import { traitWarnings } from "../read/broker-traits.ts";
import { surveyCluster, surveyForDryRun } from "../read/survey.ts";
import { openState, type StateStore, statesOf } from "../store/open.ts";
import type { Orphans } from "./orphans.ts";
import { NO_ORPHANS, orphansFor } from "./orphans.ts";
import { asIfCancelled, givesWay, goesAhead } from "./preemption.ts";
import type { MoveRequest, PlanRequest, Proposal, Survey } from "./request.ts";
import { newRateOf, UNMEASURED } from "./request.ts";
import { withSolver } from "./solver.ts";
import { busiestReplicationRate, changedThrottle, throttleSettingOf } from "./throttle-setting.ts";

export interface LiveProposal extends Proposal {
  /** "done" is a removal that has been finished before, or a rebalance with nothing to move. */
  readonly kind: "new" | "resume" | "done";
  /** Whether it carries on from an earlier run, whose plan is then the one worth keeping. */
  readonly continues: boolean;
  readonly snapshot: Snapshot;
  readonly store: StateStore;
  readonly orphans: Orphans;
}

export async function proposeFor(env: Environment, survey: Survey, request: PlanRequest): Promise<Proposal> {
  return env.propose ? env.propose(survey, request, env.signal) : proposeHere(survey, request);
}

/** In this thread, and with the solver where that is worth loading. */
export async function proposeHere(survey: Survey, request: PlanRequest): Promise<Proposal> {
  return propose(survey, await withSolver(survey.snapshot, request));
}

export function propose(
  { snapshot, warnings, busiestBytesPerSec, unprovable = [] }: Survey,
  request: PlanRequest,
): Proposal {
  const plan = planMoves(snapshot, request.planning, request.savedPlan);
  const setting = throttleSettingOf(
    request.throttle ?? plan.context.options.settings.throttleBytesPerSec,
    busiestBytesPerSec ?? busiestReplicationRate(snapshot),
  );
  const summary = { ...summarizePlan(plan, setting.throttleBytesPerSec, request.maxMovesPerBroker), ...setting };
  const overruled = overruledSettings({ ...request.planning.given, live: snapshot.liveSettings });
  const shortfalls = summary.balance && !request.savedPlan ? shortfallsOf(plan, summary.balance.levels) : [];
  return {
    summary,
    warnings: [...warnings, ...overruled, ...plan.warnings, ...shortfalls, ...traitWarnings(snapshot, summary)],
    leftBehind: [...plan.leftBehind, ...unprovable],
  };
}

/** The real run's own proposal. Where that would be refused or resumed, the cluster as it is still gives a plan to show. */
export function proposeDryRun(env: Environment, request: MoveRequest): Promise<Proposal & Survey> {
  const proposing = async (): Promise<Proposal & Survey> => {
    try {
      const proposal = await proposeOnCluster(env, request);
      if (proposal.kind !== "resume") return proposal;
      // A resume is not planned again, and so cannot be refused for want of a flag that it was begun with.
      const throttle = newRateOf(request) ?? proposal.summary.throttleBytesPerSec;
      return (await unlessRefused(planAsItIs({ ...request, throttle }))) ?? proposal;
    } catch (error) {
      if (!(error instanceof OperatorError) || !error.findings.every(isAboutState)) throw error;
      const refusals = error.findings.filter(({ code }) => !(request.cancelsFirst && code === "OPERATION_RUNNING"));
      return { ...(await planAsItIs(request)), refusals };
    }
  };
  const planAsItIs = async (asked: MoveRequest): Promise<Proposal & Survey> => {
    const survey = await surveyForDryRun(env, asked);
    return { ...survey, ...(await proposeHere(survey, asked)) };
  };
  return preflight(env, request, "dry run", proposing());
}

function goesOnFinding({ spec }: Operation): Finding {
  return {
    code: "OPERATION_RUNNING",
    message: `The ${operationPhrase(spec)} is suspended meanwhile, and then goes on. It may copy to and from these brokers again.`,
    next: `To keep it still while you stop them by hand, first use ${operationCommand(spec, "pause")}.`,
  };
}

function isAboutState({ code, message }: Finding): boolean {
  return code.endsWith("_RUNNING") || message.includes(STATE_TOPIC);
}

/** Reads the cluster and works out what running the request would do, changing nothing. `sampled` spares a second sample. */
export function proposeRun(env: Environment, request: MoveRequest, sampled?: Snapshot): Promise<LiveProposal> {
  return preflight(env, request, "run", proposeOnCluster(env, request, sampled));
}

async function proposeOnCluster(env: Environment, request: MoveRequest, sampled?: Snapshot): Promise<LiveProposal> {
  const { leaving, reopens = [], emptying, reopensDir } = request.planning;
  const store = await openState(env);
  const { state } = store.log;
  const { spec } = request;
  const running = openOperations(state).find((open) => isSameOperation(open.spec, spec) && !givesWay(open, spec));
  // Cancelling maintenance would only let the move that it has suspended run again.
  const makesWay = (operation: Operation): boolean =>
    (givesWay(operation, spec) && !state.suspended) || goesAhead(spec, operation, state);
  refuseConflicts(store, (operation) => running !== undefined || makesWay(operation));
  const current = runningOperation(state);

  const read = await surveyCluster(env, statesOf(store), running || sampled ? { ...request, ...UNMEASURED } : request);
  const withTraffic = sampled ? withTrafficOf(sampled, read.snapshot) : read.snapshot;
  const isSuspending = current && !running && !givesWay(current, spec);
  const goesOn =
    isSuspending && (!current.paused || withTraffic.partitions.some(isMoving)) ? [goesOnFinding(current)] : [];
  const survey = {
    ...read,
    snapshot: current && !running ? asIfCancelled(withTraffic, current) : withTraffic,
    warnings: [...read.warnings, ...goesOn],
  };
  const { snapshot, gone, warnings } = survey;
  const removed =
    leaving.length > 0 && leaving.every((id) => gone.includes(id) && state.removals[id]?.phase === "removed");
  if (running || removed) {
    if (running) checkResumedPairing(running, request.planning.replacements);
    if (running && request.savedPlan) checkResumedPlan(running, request.savedPlan, snapshot);
    const context = new PlanningContext(snapshot, { ...request.planning, rebalance: undefined });
    const { throttleBytesPerSec, autoThrottle } = running
      ? changedThrottle(running, newRateOf(request), survey.busiestBytesPerSec)
      : throttleSettingOf(context.options.settings.throttleBytesPerSec, 0);
    const summary = {
      ...summarizePlan({ context, moves: running?.rounds.at(-1) ?? [], targets: new Map() }, throttleBytesPerSec),
      autoThrottle,
    };
    return {
      kind: running ? "resume" : "done",
      continues: true,
      summary,
      warnings,
      leftBehind: [],
      snapshot,
      store,
      orphans: NO_ORPHANS,
    };
  }
  const proposal = await proposeFor(env, survey, request);
  const orphans = await retryBriefly(env, () => orphansFor(env, state, spec));
  const isDone =
    leaving.length + reopens.length + orphans.configs.length + proposal.summary.moves.length === 0 &&
    !(emptying ?? reopensDir) &&
    !behaviourOf(spec).isDue?.(spec) &&
    !isMaintenanceDue(snapshot, request.planning.maintenance);
  const kind = isDone ? "done" : "new";
  const continues = leaving.some((id) => state.excludedByRemoval.includes(id)) || isClosedDir(state, emptying);
  return { ...proposal, kind, continues, snapshot, store, orphans };
}
