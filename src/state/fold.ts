import { dirName } from "../model/cluster/log-dirs.ts";
import { partitionName } from "../model/cluster/partition.ts";
import { withReplacements } from "../model/cluster/placement-policy.ts";
import { unique, without } from "../model/collections.ts";
import { configName } from "../model/config/keys.ts";
import { THROTTLE_KEY } from "../model/config/setting-layers.ts";
import type { Origin } from "../model/operation/history.ts";
import { isRunningPhase } from "../model/operation/operation.ts";
import type { Move } from "../model/operation/plan.ts";
import type { RestartProgress } from "../model/operation/restart.ts";
import { isMaintenance, isSameOperation, leavingOf, logDirOf, maintenanceOf } from "../model/operation/spec.ts";
import { archiveOperation, recordAdjustment } from "./history.ts";
import {
  applyExclusion,
  clearMarks,
  forgetOrders,
  isClosedDir,
  leavingVoters,
  openDir,
  rememberOrders,
  rememberPlannedOrders,
} from "./marks.ts";
import type { Change, Operation, Request, State, StateRecord, Submission, Undo } from "./records.ts";

/** A repeat comes from a retry, so within moments of the original. */
const REQUEST_IDS_KEPT = 200;
export const REMARKS_KEPT = 20;

export function emptyState(): State {
  return {
    lease: null,
    lastHolderOffset: -1,
    leaseWanted: false,
    history: [],
    adjustments: [],
    rests: [],
    requestIds: [],
    operation: null,
    removals: {},
    latestRemoval: [],
    dirRemovals: {},
    excludedByRemoval: [],
    excludedByOperator: {},
    cordonsAsked: 0,
    cordonsSynced: 0,
    demoted: [],
    backByMs: {},
    orders: {},
    undo: {},
    scriptUndo: {},
    racks: {},
    configKeys: {},
    settings: {},
  };
}

export function runningOperation({ operation }: State): Operation | undefined {
  return operation && isRunningPhase(operation.phase) ? operation : undefined;
}

/** No command is ever stored, so the service cannot carry out a restart. It can cancel one. */
export function awaitsItsCommand({ spec, cancelRequested }: Operation): boolean {
  return spec.kind === "restart" && !cancelRequested;
}

/** The running operation, and any that waits for it. */
export function openOperations(state: State): Operation[] {
  return [state.next ?? [], runningOperation(state) ?? [], state.suspended ?? []].flat();
}

/** Applies one record, in place. It depends on nothing but the log, so every reader reaches the same state. */
export function fold(state: State, { at, entry }: StateRecord, offset: number): void {
  if (entry.type === "request") {
    if (state.requestIds.includes(entry.id)) return;
    state.requestIds = [...state.requestIds, entry.id].slice(-REQUEST_IDS_KEPT);
    recordAdjustment(state, entry, at);
    applyRequest(state, entry.request, at, entry.origin);
  } else if (entry.type === "claim") {
    // A claim loses to any sign of life from the holder, and to any claim before it.
    if (entry.afterOffset !== state.lastHolderOffset) return;
    state.lease = { epoch: offset, holder: entry.holder, renewedAt: at, lastChange: 0 };
    state.lastHolderOffset = offset;
    state.leaseWanted = false;
  } else if (entry.type === "service") {
    state.service = { ...entry.service, holder: entry.holder, offset, at };
  } else if ("epoch" in entry && entry.epoch === state.lease?.epoch) {
    state.lastHolderOffset = offset;
    state.lease.renewedAt = at;
    if (entry.type === "renew" && entry.progress && state.operation) state.operation.progress = entry.progress;
    if ("remarks" in entry && entry.remarks && state.operation) {
      const added = entry.remarks.map((remark) => ({ offset, remark }));
      state.operation.remarks = [...(state.operation.remarks ?? []), ...added].slice(-REMARKS_KEPT);
    }
    if (entry.type === "change" && entry.number > state.lease.lastChange) {
      state.lease.lastChange = entry.number;
      applyChange(state, entry.change, at);
    }
    if (entry.type === "release") state.lease = null;
  }
}

/** The moves that an operation may have begun, oldest first. */
export function startedMoves({ earlier = [], rounds, started }: Operation): Move[] {
  const names = new Set(started);
  return [...earlier, ...rounds.flat().filter((move) => names.has(partitionName(move)))];
}

function applyRequest(state: State, request: Request, at: string, origin: Origin | undefined): void {
  const running = runningOperation(state);
  if (request.type === "note-throttles") applyUndo(state.scriptUndo, request);
  else if (request.type === "adopt") adopt(state.undo, request.saved);
  else if (request.type === "settings") applySettings(state, request.changes);
  else if (request.type === "exclude" || request.type === "include") applyExclusion(state, request);
  else if (request.type === "placement") state.placement = request.policy;
  else if (request.type === "borrow") state.leaseWanted = true;
  else if (request.type === "submit") {
    const operation = { ...newOperation(state, request.operation, at), origin };
    if (!running) begin(state, operation, at);
    else if (running.id === request.suspends && !state.suspended) state.next ??= operation;
  } else if (running?.id === request.operationId) {
    if (request.type === "cancel") [running.cancelRequested, running.cancelReason] = [true, request.reason];
    else if (request.type === "pause") running.paused = request.paused;
    else {
      [running.throttleBytesPerSec, running.autoThrottle] = [request.bytesPerSec, request.auto];
      running.liveThrottle = state.settings[THROTTLE_KEY];
    }
  }
}

function newOperation(state: State, { moves, ...submission }: Submission, at: string): Operation {
  return {
    ...submission,
    shutdown: submission.spec.limits.shutdown,
    phase: "submitted",
    rounds: [moves],
    started: [],
    cancelRequested: false,
    shutdownStage: "not-run",
    liveThrottle: state.settings[THROTTLE_KEY],
    createdAt: at,
    updatedAt: at,
  };
}

function begin(state: State, operation: Operation, at: string): void {
  const { spec } = operation;
  const [moves = []] = operation.rounds;
  const [brokerIds, logDir, { shutdown }] = [leavingOf(spec), logDirOf(spec), spec.limits];
  const last = state.operation;
  const isUnfinished =
    last?.phase === "failed" ||
    brokerIds.some((id) => state.excludedByRemoval.includes(id)) ||
    isClosedDir(state, logDir);
  const carriesOn = last && isUnfinished && isSameOperation(last.spec, spec) && spec.kind !== "task";
  archiveOperation(state, at);
  // All that is left is to run the shutdown command, which only the submitter has.
  if (shutdown === "command" && moves.length === 0) state.leaseWanted = true;
  state.operation = { ...operation, ...(carriesOn && { earlier: startedMoves(last) }) };
  if (logDir)
    state.dirRemovals[dirName(logDir)] = { ...logDir, phase: "submitted", emptied: false, closed: true, updatedAt: at };
  if (spec.kind !== "removal") return;
  state.latestRemoval = brokerIds;
  for (const brokerId of brokerIds)
    state.removals[brokerId] = {
      brokerId,
      phase: "submitted",
      // Once it is stopped, that earlier look is the only proof that it holds no hidden topic.
      emptied:
        moves.length === 0 &&
        state.excludedByRemoval.includes(brokerId) &&
        (state.removals[brokerId]?.emptied ?? false),
      shutdown,
      replacedBy: spec.replacements?.[brokerId],
      removeVoter: spec.removeVoter ?? (leavingVoters(state).includes(brokerId) || undefined),
      updatedAt: at,
    };
}

function applySettings(state: State, changes: Readonly<Record<string, string | null>>): void {
  const merged = Object.entries({ ...state.settings, ...changes });
  state.settings = Object.fromEntries(merged.flatMap(([key, value]) => (value === null ? [] : [[key, value]])));
}

function applyUndo(
  known: State["undo"],
  { saved, settled }: { saved: readonly Undo[]; settled: readonly string[] },
): void {
  for (const undo of saved) known[configName(undo)] = undo;
  for (const name of settled) delete known[name];
}

/** Of two accounts of one config, the one that knows an earlier value is believed. */
function adopt(known: State["undo"], saved: readonly Undo[]): void {
  for (const undo of saved) {
    const { before = null, ours = [] } = known[configName(undo)] ?? {};
    const theirs = undo.ours.includes(before ?? "") ? null : before;
    known[configName(undo)] = { ...undo, before: undo.before ?? theirs, ours: unique([...undo.ours, ...ours]) };
  }
}

function applyChange(state: State, change: Change, at: string): void {
  const running = runningOperation(state);
  switch (change.type) {
    case "phase":
      if (running && (change.operationId ?? running.id) === running.id) enterPhase(state, running, change, at);
      if (!runningOperation(state)) passOn(state, at);
      break;
    case "planned":
      running?.rounds.push(change.moves);
      if (isMaintenance(running?.spec)) rememberOrders(state, change.moves);
      if (running && change.task) running.spec = { kind: "task", task: change.task, limits: running.spec.limits };
      break;
    case "limits":
      if (running) running.spec = { ...running.spec, limits: change.limits };
      break;
    case "tuned":
      // A fixed rate that someone asked for meanwhile wins.
      if (running?.autoThrottle)
        [running.throttleBytesPerSec, running.laggards] = [change.bytesPerSec, change.laggards];
      break;
    case "shutdown":
      if (running) running.shutdownStage = change.stage;
      break;
    case "intent":
      for (const name of change.started) running?.started.push(name);
      applyUndo(state.undo, change);
      break;
    case "exclude":
      state.excludedByRemoval = unique([...state.excludedByRemoval, ...change.brokerIds]);
      break;
    case "include":
      for (const id of change.brokerIds.filter((id) => state.excludedByRemoval.includes(id)))
        endExclusion(state, id, "cancelled", at);
      if (change.logDir) openDir(state, change.logDir, at);
      break;
    case "cordons-synced":
      state.cordonsSynced = Math.max(state.cordonsSynced, change.asked);
      break;
    case "demote":
      state.demoted = unique([...state.demoted, ...change.brokerIds]);
      if (change.backByMs !== undefined) for (const id of change.brokerIds) state.backByMs[id] = change.backByMs;
      break;
    case "restore":
      state.demoted = without(state.demoted, change.brokerIds);
      for (const id of change.brokerIds) delete state.backByMs[id];
      break;
    case "restart":
      if (running) recordRestart(state, running, change.restart);
      break;
    case "suspend":
      if (running && state.next) {
        if (running.wasSuspended) rememberPlannedOrders(state, startedMoves(running));
        [state.suspended, state.operation] = [{ ...running, wasSuspended: true }, null];
        passOn(state, at);
      }
      break;
    case "unregistered":
      clearMarks(state, change.brokerId);
      endExclusion(state, change.brokerId, "removed", at);
      break;
    case "facts":
      state.racks = { ...state.racks, ...change.racks };
      state.configKeys = { ...state.configKeys, ...change.configKeys };
      break;
  }
}

function enterPhase(state: State, operation: Operation, change: Extract<Change, { type: "phase" }>, at: string): void {
  operation.phase = change.phase;
  operation.error = change.error;
  operation.updatedAt = at;
  operation.shutdown = change.shutdown ?? operation.shutdown;
  const [maintenance, logDir] = [maintenanceOf(operation.spec), logDirOf(operation.spec)];
  if (change.phase === "rebalanced" && maintenance) forgetOrders(state, maintenance.brokerIds);
  if (operation.wasSuspended && !isRunningPhase(change.phase) && change.phase !== "cancelled")
    rememberPlannedOrders(state, operation.rounds.flat());
  const dir = logDir && state.dirRemovals[dirName(logDir)];
  if (dir)
    Object.assign(dir, { phase: change.phase, emptied: change.emptied ?? false, error: change.error, updatedAt: at });
  if (change.emptied && state.placement && operation.spec.kind === "removal")
    state.placement = withReplacements(state.placement, operation.spec.replacements ?? {});
  // The cordons that stood in the way of its moves are due back.
  if (!isRunningPhase(change.phase) && Object.keys(state.excludedByOperator).length > 0) state.cordonsAsked++;
  for (const brokerId of leavingOf(operation.spec)) {
    const earlier = state.removals[brokerId];
    // Of several brokers, one that was down may have been unregistered already.
    if (earlier?.phase === "removed") continue;
    const emptied = change.emptied ?? earlier?.emptied ?? false;
    state.removals[brokerId] = {
      brokerId,
      phase: change.phase,
      emptied,
      shutdown: operation.shutdown,
      replacedBy: earlier?.replacedBy,
      removeVoter: earlier?.removeVoter,
      error: change.error,
      updatedAt: at,
    };
  }
}

/** Once no operation runs, the one that has waited takes its place. */
function passOn(state: State, at: string): void {
  const { next, suspended } = state;
  if (next) {
    state.next = undefined;
    begin(state, next, at);
  } else if (suspended) {
    archiveOperation(state, at);
    [state.operation, state.suspended] = [suspended, undefined];
    // A removal's cordon is lifted while it is suspended.
    state.cordonsAsked++;
  }
}

function recordRestart(state: State, operation: Operation, restart: RestartProgress): void {
  const ended = restart.step ? undefined : operation.restart?.step;
  operation.restart = restart;
  if (!ended) return;
  forgetOrders(state, ended.restoredIds);
  // The reorderings of hundreds of steps would swell every checkpoint.
  [operation.rounds, operation.started] = [[[]], []];
}

function endExclusion(state: State, brokerId: number, phase: "cancelled" | "removed", at: string): void {
  state.excludedByRemoval = without(state.excludedByRemoval, [brokerId]);
  const removal = state.removals[brokerId];
  // A running removal lifts its exclusion first, and is cancelled only once its moves are reverted too.
  if (!removal || (phase === "cancelled" && isRunningPhase(removal.phase))) return;
  state.removals[brokerId] = {
    ...removal,
    phase,
    emptied: removal.emptied || phase === "removed",
    error: undefined,
    updatedAt: at,
  };
}
