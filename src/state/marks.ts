import { ascending, unique, without } from "../model/collections.ts";
import type { BrokerId } from "../model/partition.ts";
import type { Request, State } from "./records.ts";

/** The marks that last on a broker: excluded from new replicas, and demoted from leading. */

export interface Exclusion {
  readonly brokerId: BrokerId;
  readonly reason: string;
}

const REMOVAL_REASON = "being removed";

export function isExcluded(state: State, id: BrokerId): boolean {
  return state.excluded.includes(id) || id in state.exclusions;
}

/** By an operator or by a removal. The operator's reason wins, since that exclusion outlasts a cancelled removal. */
export function exclusionsOf(state: State): Exclusion[] {
  return ascending(unique([...state.excluded, ...Object.keys(state.exclusions).map(Number)])).map((brokerId) => ({
    brokerId,
    reason: state.exclusions[brokerId]?.reason ?? REMOVAL_REASON,
  }));
}

/** Whether the lease holder has yet to bring the cordons in line with the exclusions. */
export function areCordonsDue({ cordonsAsked, cordonsSynced }: State): boolean {
  return cordonsAsked > cordonsSynced;
}

/** A removal's own exclusion is kept apart, so neither kind ever lifts the other. */
export function applyExclusion(
  state: State,
  request: Extract<Request, { type: "exclude" | "include" }>,
  at: string,
): void {
  for (const id of request.brokerIds) {
    if (request.type === "include") delete state.exclusions[id];
    else state.exclusions[id] = { reason: request.reason, since: state.exclusions[id]?.since ?? at };
  }
  state.cordonsAsked++;
}

/** The next broker to use the id starts without marks. */
export function clearMarks(state: State, id: BrokerId): void {
  delete state.exclusions[id];
  state.demoted = without(state.demoted, [id]);
}
