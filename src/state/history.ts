import { byPartitionName, partitionName } from "../model/cluster/partition.ts";
import { groupBy, sum } from "../model/collections.ts";
import type { HistoryEntry, ListedOperation } from "../model/operation/history.ts";
import type { Phase } from "../model/operation/operation.ts";
import { bytesCopiedBy } from "../model/operation/plan.ts";
import { isMaintenance, taskOf } from "../model/operation/spec.ts";
import { formatRate } from "../model/units.ts";
import type { Adjustment, Entry, Operation, PastOperation, Request, State } from "./records.ts";

/** The operations before the latest, the partitions that they moved, and what else people have asked for. */

/** Of each: people's operations, the service's own, and adjustments. So a busy service pushes out no removal. */
const ENTRIES_KEPT = 100;
const LONGEST_TEXT = 2000;
const COMPLETE_PHASES: readonly Phase[] = ["stopping", "awaiting-shutdown", "drained", "removed", "rebalanced"];
const DAY_MS = 86_400_000;

/** Newest first, the running one included. */
export function historyOf({ operation, history }: State): PastOperation[] {
  return operation ? [summaryOf(operation), ...history] : history;
}

/** Before a new operation takes the place of the last. */
export function archiveOperation(state: State, at: string): void {
  if (!state.operation) return;
  const rests = cooldownsOf(state);
  const all = historyOf(state);
  const dropped = [...groupBy(all, ({ spec }) => spec.kind === "task").values()].flatMap((alike) =>
    alike.slice(ENTRIES_KEPT),
  );
  state.history = all.filter((past) => !dropped.includes(past));
  state.rests = rests.filter(({ untilMs }) => untilMs > Date.parse(at));
}

/** Before the request is applied. One without an origin is a step of some other job. */
export function recordAdjustment(
  state: State,
  { id, request, origin }: Extract<Entry, { type: "request" }>,
  at: string,
): void {
  const adjustment = origin && adjustmentOf(request);
  if (adjustment) state.adjustments = [{ id, at, origin, ...adjustment }, ...state.adjustments].slice(0, ENTRIES_KEPT);
}

function adjustmentOf(request: Request): Omit<Adjustment, "id" | "at" | "origin"> | undefined {
  switch (request.type) {
    case "cancel":
      return { kind: "cancel", operationId: request.operationId || undefined, brokerIds: request.brokerIds };
    case "pause":
      return { kind: request.paused ? "pause" : "resume", operationId: request.operationId };
    case "throttle":
      return {
        kind: "throttle",
        operationId: request.operationId,
        value: request.auto ? "auto" : formatRate(request.bytesPerSec),
      };
    case "exclude":
    case "include":
      return { kind: request.type, brokerIds: request.brokerIds };
    case "placement":
      return { kind: request.policy ? "set-placement" : "lift-placement" };
    case "settings": {
      const pairs = Object.entries(request.changes).map(([key, value]) =>
        value === null ? `${key} deleted` : `${key}=${value}`,
      );
      return { kind: "settings", value: cutShort(pairs.join(", ")) };
    }
    default:
      return undefined;
  }
}

/** All that is on record, newest first. */
export function historyEntriesOf(states: readonly State[]): HistoryEntry[] {
  return states.flatMap(entriesOf).sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
}

function entriesOf(state: State): HistoryEntry[] {
  const waiting = [state.next ?? [], state.suspended ?? []].flat().map(summaryOf);
  const operations = [...waiting, ...historyOf(state)].map(
    ({ createdAt, error, cancelReason, ...past }): ListedOperation => ({
      ...past,
      at: createdAt,
      bytesCopied: COMPLETE_PHASES.includes(past.phase) ? past.bytes : past.bytesCopied,
      cause: error ?? (past.phase === "cancelled" ? cancelReason : undefined),
      isSuspended: past.id === state.suspended?.id,
    }),
  );
  const adjustments = state.adjustments.map((adjustment) => ({
    ...adjustment,
    subject: operations.find(({ id }) => id === adjustment.operationId)?.spec,
  }));
  return [...adjustments, ...operations];
}

/**
 * The partitions that balancing leaves alone because they were moved lately, each with the end of its cooldown.
 * Machines' clocks are compared here, which does no harm to a cooldown of days.
 */
export function partitionsInCooldown(state: State, wallMs: number): [string, number][] {
  return cooldownsOf(state)
    .filter(({ untilMs }) => untilMs > wallMs)
    .flatMap(({ names, untilMs }) => names.map((name): [string, number] => [name, untilMs]));
}

/** Load that follows the day or the week would otherwise send a partition back and forth. */
function cooldownsOf({ operation, rests }: State): State["rests"] {
  if (!operation?.started.length || isMaintenance(operation.spec)) return rests;
  const days = taskOf(operation.spec)?.kind === "balance" ? 7 : 1;
  return [...rests, { names: operation.started, untilMs: Date.parse(operation.updatedAt) + days * DAY_MS }];
}

function summaryOf(operation: Operation): PastOperation {
  const { id, spec, phase, error, cancelReason, rounds, updatedAt, origin } = operation;
  // Of a round that another has replaced, only what was begun counts.
  const started = new Set(rounds.length > 1 ? operation.started : []);
  const begun = rounds.slice(0, -1).flatMap((round) => round.filter((move) => started.has(partitionName(move))));
  const moves = [...byPartitionName([...begun, ...(rounds.at(-1) ?? [])]).values()];
  return {
    id,
    spec,
    phase,
    error: error && cutShort(error),
    cancelReason,
    partitions: moves.length,
    bytes: sum(moves, bytesCopiedBy),
    bytesCopied: operation.progress?.bytesCopied,
    origin,
    createdAt: operation.createdAt ?? updatedAt,
    updatedAt,
  };
}

function cutShort(text: string): string {
  return text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT - 1)}…` : text;
}
