import { partitionName } from "../../model/cluster/partition.ts";
import { sum, unique } from "../../model/collections.ts";
import { THROTTLE_WINDOW_MS } from "../../model/config/keys.ts";
import { followerQuota, leaderQuota, replicationQuotasOf } from "../../model/operation/estimate.ts";
import { addedBy, type Move } from "../../model/operation/plan.ts";
import type { Observation, Run, Tracked } from "../run.ts";
import { mayCancel } from "../stages.ts";
import { lowestWave } from "./backlog.ts";

/** Kafka charges a throttle for all replication of a listed partition, so writes alone can use it up. */

/** Moves are admitted while keeping up with their writes takes no more than this much of a throttle. */
export const ADMITTED_KEEP_UP_FRACTION = 0.5;
/** Past this, cut-off batches that are fetched again take the rest. */
const STARVED_FRACTION = 0.8;
/** With less than a twentieth of the throttle left over for copying, a move is as good as stalled. */
export const STALLED_FRACTION = 0.95;

/** By quota: the rate that only keeps a move's followers, old and new, level with the writes. */
export function keepUpRatesOf(move: Move, seen: Observation): Map<number, number> {
  const bytesPerSec = seen.growth.writeBytesPerSec(move);
  if (!bytesPerSec || seen.unthrottled) return new Map();
  const [added, name] = [addedBy(move), partitionName(move)];
  const { isr = move.from, leader = null } = seen.partitions.get(name) ?? {};
  const sender = move.handsOver && !seen.reassignments.has(name) ? move.source : (leader ?? move.source);
  return new Map([
    [leaderQuota(sender), bytesPerSec * (unique([...isr, ...added]).length - 1)],
    ...added.map((id) => [followerQuota(id), bytesPerSec] as const),
  ]);
}

/** Whether it could not catch up even with the throttle to itself. */
export function outrunsThrottle(move: Move, seen: Observation): boolean {
  return [...keepUpRatesOf(move, seen).values()].some((rate) => rate >= STALLED_FRACTION * seen.throttleBytesPerSec);
}

/** The quotas that queued moves need, of those that can finish. */
export function awaitedQuotas(queue: readonly Move[], seen: Observation): Set<number> {
  const wave = lowestWave(queue);
  return new Set(
    queue.filter((move) => (move.wave ?? 0) <= wave && !outrunsThrottle(move, seen)).flatMap(replicationQuotasOf),
  );
}

/** The quotas that the moves in flight leave too little of for copying. */
export function starvedQuotas(
  earlier: Run["starved"],
  window: readonly Tracked[],
  seen: Observation,
  nowMs: number,
): Run["starved"] {
  const keepUpRates = new Map<number, number>();
  for (const { move } of window.filter(isInFlight))
    for (const [quota, rate] of keepUpRatesOf(move, seen)) keepUpRates.set(quota, (keepUpRates.get(quota) ?? 0) + rate);
  return new Map(
    [...keepUpRates]
      .filter(([, rate]) => rate >= STARVED_FRACTION * seen.throttleBytesPerSec)
      .map(([quota, keepUpBytesPerSec]) => [
        quota,
        { sinceMs: earlier.get(quota)?.sinceMs ?? nowMs, keepUpBytesPerSec },
      ]),
  );
}

/**
 * The moves to preempt so that the others can finish: those that have copied least. Writes may calm down, so each
 * is given as long as it would take to copy again, and one throttle window at least.
 */
export function starvingOthers(
  { starved, window, queue }: Pick<Run, "starved" | "window" | "queue">,
  seen: Observation,
  nowMs: number,
): Tracked[] {
  const copiedBytesOf = ({ move }: Tracked): number => seen.copiedBytes.get(partitionName(move)) ?? 0;
  const rankOf = (tracked: Tracked): number => (outrunsThrottle(tracked.move, seen) ? -1 : copiedBytesOf(tracked));
  const taken = new Set<Tracked>();
  for (const [quota, { sinceMs }] of starved) {
    const rateOf = ({ move }: Tracked): number => keepUpRatesOf(move, seen).get(quota) ?? 0;
    const uses = (tracked: Tracked): boolean =>
      rateOf(tracked) > 0 || replicationQuotasOf(tracked.move).includes(quota);
    const sharing = window.filter((tracked) => isInFlight(tracked) && !taken.has(tracked) && uses(tracked));
    let [keepUpRates, count] = [sum(sharing, rateOf), sharing.length];
    for (const tracked of sharing.filter((one) => rateOf(one) > 0).sort((a, b) => rankOf(a) - rankOf(b))) {
      const isAlone = count === 1 && !(outrunsThrottle(tracked.move, seen) && awaitedQuotas(queue, seen).has(quota));
      if (isAlone || keepUpRates <= ADMITTED_KEEP_UP_FRACTION * seen.throttleBytesPerSec) break;
      const recopyMs = (1000 * copiedBytesOf(tracked)) / seen.throttleBytesPerSec;
      if (nowMs - sinceMs < Math.max(THROTTLE_WINDOW_MS, recopyMs) || !mayCancel(tracked.move, seen)) continue;
      taken.add(tracked);
      [keepUpRates, count] = [keepUpRates - rateOf(tracked), count - 1];
    }
  }
  return [...taken];
}

function isInFlight({ stage, abandoned, preempted }: Tracked): boolean {
  return stage === "moving" && !abandoned && !preempted;
}
