import { partitionName } from "../../model/cluster/partition.ts";
import { Tally } from "../../model/collections.ts";
import { replicationQuotasOf } from "../../model/operation/estimate.ts";
import { bytesCopiedBy, copiedTo, type Move } from "../../model/operation/plan.ts";
import type { Backlog, Observation, Tracked } from "../run.ts";

export const NO_BACKLOG: Backlog = { bytes: 0, bytesByQuota: new Tally() };

export function changeBacklog(backlog: Backlog, joining: Iterable<Move>, leaving: Iterable<Move> = []): Backlog {
  const bytesByQuota = backlog.bytesByQuota.copy();
  let { bytes } = backlog;
  const count = (move: Move, sign: 1 | -1): void => {
    bytes += sign * bytesCopiedBy(move);
    for (const quota of replicationQuotasOf(move)) bytesByQuota.add(quota, sign * move.sizeBytes);
  };
  for (const move of joining) count(move, 1);
  for (const move of leaving) count(move, -1);
  return { bytes, bytesByQuota };
}

/** By quota: the backlog, and what the moves in the window have yet to copy. */
export function workAhead({ bytesByQuota }: Backlog, bytesLeft: ReadonlyMap<Move, number>): Tally<number> {
  const work = bytesByQuota.copy();
  for (const [move, bytes] of bytesLeft) for (const quota of replicationQuotasOf(move)) work.add(quota, bytes);
  return work;
}

/** For each copy. */
export function bytesLeftOf({ move, sizeBytes = move.sizeBytes }: Tracked, seen: Observation): number {
  const copiedBytes = seen.copiedBytes.get(partitionName(move)) ?? 0;
  return Math.max(0, sizeBytes - copiedBytes / Math.max(1, copiedTo(move).length));
}

export function lowestWave(moves: readonly Move[]): number {
  return moves.some(({ wave }) => !wave) ? 0 : moves.reduce((lowest, { wave = 0 }) => Math.min(lowest, wave), Infinity);
}
