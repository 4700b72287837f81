import { type DirRef, dirName } from "../model/cluster/log-dirs.ts";
import { type BrokerId, partitionName } from "../model/cluster/partition.ts";
import { ascending, sameMembers, sameOrder, unique, without } from "../model/collections.ts";
import type { Exclusion, Marks } from "../model/operation/marks.ts";
import { isRunningPhase } from "../model/operation/operation.ts";
import type { Move } from "../model/operation/plan.ts";
import type { Request, State } from "./records.ts";

/** The marks that last on a broker: excluded from new replicas, and demoted from leading. */

const NO_REASON = "no reason given";
const REMOVAL_REASON = "being removed";

export function isExcluded(state: State, id: BrokerId): boolean {
  return state.excludedByRemoval.includes(id) || id in state.excludedByOperator;
}

/** The brokers whose unfinished removal was begun with `--remove-voter`, which then holds for the runs that follow. */
export function leavingVoters({
  removals,
  excludedByRemoval,
}: Pick<State, "removals" | "excludedByRemoval">): BrokerId[] {
  return Object.values(removals).flatMap(({ brokerId, phase, removeVoter }) =>
    removeVoter && (isRunningPhase(phase) || excludedByRemoval.includes(brokerId)) ? brokerId : [],
  );
}

/** Whether a log directory is being emptied, or is being kept so. */
export function isClosedDir({ dirRemovals }: State, logDir: DirRef | undefined): boolean {
  return logDir !== undefined && (dirRemovals[dirName(logDir)]?.closed ?? false);
}

export function closedPathsOf({ dirRemovals }: State, id: BrokerId): string[] {
  return Object.values(dirRemovals).flatMap(({ brokerId, path, closed }) => (closed && brokerId === id ? path : []));
}

/** An emptying that is running is cancelled only once its moves are reverted too. */
export function openDir({ dirRemovals }: State, logDir: DirRef, at: string): void {
  const removal = dirRemovals[dirName(logDir)];
  if (!removal?.closed) return;
  const phase = isRunningPhase(removal.phase) ? removal.phase : "cancelled";
  dirRemovals[dirName(logDir)] = { ...removal, phase, closed: false, error: undefined, updatedAt: at };
}

/** By an operator or by a removal. The operator's reason wins, since that exclusion outlasts a cancelled removal. */
export function exclusionsOf(state: State): Exclusion[] {
  return ascending(unique([...state.excludedByRemoval, ...Object.keys(state.excludedByOperator).map(Number)])).map(
    (brokerId) => ({
      brokerId,
      reason: state.excludedByOperator[brokerId]?.reason ?? REMOVAL_REASON,
    }),
  );
}

export function marksOf(states: readonly State[]): Marks {
  const exclusions = new Map(states.flatMap(exclusionsOf).map((exclusion) => [exclusion.brokerId, exclusion]));
  return {
    demoted: ascending(unique(states.flatMap(({ demoted }) => demoted))),
    backByMs: Object.fromEntries(states.flatMap(({ backByMs }) => Object.entries(backByMs))),
    exclusions: [...exclusions.values()].sort((a, b) => a.brokerId - b.brokerId),
    placement: states.find(({ placement }) => placement)?.placement,
  };
}

/** The demoted brokers whose stated time of return has not passed. Machines' clocks are compared, over minutes or hours. */
export function awaitedBrokers({ backByMs }: State, wallMs: number): BrokerId[] {
  return Object.entries(backByMs).flatMap(([id, untilMs]) => (wallMs < untilMs ? Number(id) : []));
}

/** Whether the lease holder has yet to bring the cordons in line with the exclusions. */
export function areCordonsDue({ cordonsAsked, cordonsSynced }: State): boolean {
  return cordonsAsked > cordonsSynced;
}

/** A removal's own exclusion is kept apart, so neither kind ever lifts the other. */
export function applyExclusion(state: State, request: Extract<Request, { type: "exclude" | "include" }>): void {
  for (const id of request.brokerIds) {
    if (request.type === "include") delete state.excludedByOperator[id];
    else state.excludedByOperator[id] = { reason: request.reason ?? state.excludedByOperator[id]?.reason ?? NO_REASON };
  }
  state.cordonsAsked++;
}

/** The next broker to use the id starts without marks. */
export function clearMarks(state: State, id: BrokerId): void {
  for (const [name, { brokerId }] of Object.entries(state.dirRemovals))
    if (brokerId === id) delete state.dirRemovals[name];
  delete state.excludedByOperator[id];
  state.demoted = without(state.demoted, [id]);
  delete state.backByMs[id];
  forgetOrders(state, [id]);
}

/**
 * The order to give a partition back. If something else has changed it since the demotion, that change stands, and
 * only a leadership that was taken away returns.
 */
export function orderBefore(
  { orders }: State,
  name: string,
  now: readonly BrokerId[],
): readonly BrokerId[] | undefined {
  const history = orders[name] ?? [];
  const [original] = history;
  if (!original || history.some((order) => sameOrder(order, now))) return original;
  const [preferred = -1] = original;
  const wasTaken = history.some(([first]) => first !== preferred) && now.includes(preferred);
  return wasTaken ? [preferred, ...without(now, [preferred])] : undefined;
}

export function rememberOrders(state: State, moves: readonly Move[]): void {
  for (const move of moves.filter(({ from, replicas }) => !sameOrder(from, replicas))) {
    const name = partitionName(move);
    const history = state.orders[name] ?? [];
    const isKnown = (order: readonly BrokerId[]): boolean => history.some((known) => sameOrder(known, order));
    if (!isKnown(move.from))
      state.orders[name] = [orderBefore(state, name, move.from) ?? move.from, move.from, move.replicas];
    else if (!isKnown(move.replicas)) history.push(move.replicas);
  }
}

/** The list with the demoted brokers last. */
export function withDemotedLast({ demoted }: State, list: readonly BrokerId[]): BrokerId[] {
  return list.toSorted((a, b) => Number(demoted.includes(a)) - Number(demoted.includes(b)));
}

/** Of moves that were planned before a demotion and made under it, so that restoring gives them the planned order. */
export function rememberPlannedOrders(state: State, moves: readonly Move[]): void {
  for (const { replicas: planned, ...move } of moves) {
    const made = withDemotedLast(state, planned);
    const known = (state.orders[partitionName(move)] ?? []).filter((order) => sameMembers(order, planned));
    if (!sameOrder(made, planned)) state.orders[partitionName(move)] = [planned, ...known, made];
  }
}

/** Of these brokers' partitions, unless they wait for another broker to be restored. */
export function forgetOrders(state: State, ids: readonly BrokerId[]): void {
  for (const [name, [original = []]] of Object.entries(state.orders)) {
    if (original.some((id) => ids.includes(id)) && !original.some((id) => state.demoted.includes(id)))
      delete state.orders[name];
  }
}
