import { byPartitionName, partitionName } from "../model/cluster/partition.ts";
import { sum } from "../model/collections.ts";
import { bytesCopiedBy } from "../model/operation/plan.ts";
import { isMaintenance, taskOf } from "../model/operation/spec.ts";
import type { Operation, PastOperation, State } from "./records.ts";

/** The operations before the latest, and the partitions that they moved. */

const OPERATIONS_KEPT = 50;
const DAY_MS = 86_400_000;

/** Newest first, the running one included. */
export function historyOf({ operation, history }: State): PastOperation[] {
  return operation ? [summaryOf(operation), ...history] : history;
}

/** Before a new operation takes the place of the last. */
export function archiveOperation(state: State, at: string): void {
  if (!state.operation) return;
  const rests = cooldownsOf(state);
  state.history = historyOf(state).slice(0, OPERATIONS_KEPT);
  state.rests = rests.filter(({ untilMs }) => untilMs > Date.parse(at));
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
  const { id, spec, phase, error, cancelReason, rounds, updatedAt } = operation;
  // Of a round that another has replaced, only what was begun counts.
  const started = new Set(rounds.length > 1 ? operation.started : []);
  const begun = rounds.slice(0, -1).flatMap((round) => round.filter((move) => started.has(partitionName(move))));
  const moves = [...byPartitionName([...begun, ...(rounds.at(-1) ?? [])]).values()];
  return {
    id,
    spec,
    phase,
    error,
    cancelReason,
    partitions: moves.length,
    bytes: sum(moves, bytesCopiedBy),
    createdAt: operation.createdAt ?? updatedAt,
    updatedAt,
  };
}
