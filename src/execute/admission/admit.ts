import { type BrokerId, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { addTo, ascending, sum, Tally, unique } from "../../model/collections.ts";
import {
  listBytesOf,
  MOST_IN_WINDOW,
  MOST_LIST_BYTES,
  MOST_MOVES_PER_QUOTA,
  replicationQuotasOf,
} from "../../model/operation/estimate.ts";
import { addedBy, copiedTo, type Move } from "../../model/operation/plan.ts";
import type { Observation, Run, Tracked } from "../run.ts";
import { hasArrived, isCopying, stageOf } from "../stages.ts";
import { bytesLeftOf, lowestWave, workAhead } from "./backlog.ts";
import { IncomingBytes } from "./disk-room.ts";
import { ADMITTED_KEEP_UP_FRACTION, awaitedQuotas, keepUpRatesOf, outrunsThrottle } from "./starvation.ts";

/** A quota with this much of the busiest one's work left could come to set the end. */
const CRITICAL_FRACTION = 0.9;

/**
 * Picks the queued moves that may enter the window: those whose sender and receivers all have less than a few
 * seconds of copying left, so that the next move starts just before the last one ends. The quotas with the most work
 * ahead choose first, and are not left idle for the sake of one with less.
 */
export function admit(
  { queue, window, backlog }: Pick<Run, "queue" | "window" | "backlog">,
  seen: Observation,
): Set<Move> {
  const admitted = new Set<Move>();
  if (window.length >= MOST_IN_WINDOW || queue.length === 0) return admitted;
  const load = new Load(seen);
  const bytesLeft = new Map(window.map((tracked) => [tracked.move, load.add(tracked)]));
  const work = workAhead(backlog, bytesLeft);
  const criticalBytes = CRITICAL_FRACTION * work.most;
  const wave = Math.min(lowestWave(queue), lowestWave([...bytesLeft.keys()]));

  const hasRoom = (move: Move): boolean => load.hasRoomFor(move);
  const isCritical = (quota: number): boolean => work.of(quota) >= criticalBytes;
  const gains = (quota: number): boolean => isCritical(quota) && load.isStarved(quota);
  const canSpare = (quota: number): boolean => !isCritical(quota) || load.isStarved(quota);
  const feedsCritical = (move: Move): boolean =>
    replicationQuotasOf(move).some((quota, index, quotas) => gains(quota) && canSpare(quotas[index ^ 1] ?? quota));
  const contentionOf = (move: Move): number =>
    Math.max(0, ...replicationQuotasOf(move).map((quota) => (isCritical(quota) ? 0 : load.copiesOn(quota))));
  const urgencyOf = (move: Move): number =>
    isOwnTopic(move.topic) ? Number.MAX_VALUE : sum(replicationQuotasOf(move), (quota) => work.of(quota) ** 2);
  // A move that cannot catch up holds its quotas until somebody raises the throttle, so all that can goes first.
  let awaited: ReadonlySet<number> | undefined;
  const wouldBlock = (move: Move): boolean => {
    if (!outrunsThrottle(move, seen)) return false;
    awaited ??= awaitedQuotas(queue, seen);
    return [...replicationQuotasOf(move), ...keepUpRatesOf(move, seen).keys()].some((quota) => awaited?.has(quota));
  };
  for (const isWanted of seen.maxMovesPerBroker === undefined ? [hasRoom, feedsCritical] : [hasRoom]) {
    if (window.length + admitted.size >= MOST_IN_WINDOW) break;
    const candidates = queue
      .filter((move) => (move.wave ?? 0) <= wave && load.topicHasRoom(move) && isWanted(move) && !admitted.has(move))
      .map((move) => ({ move, urgency: urgencyOf(move), contention: isWanted === hasRoom ? 0 : contentionOf(move) }))
      .sort((a, b) => a.contention - b.contention || b.urgency - a.urgency);
    for (const { move } of candidates) {
      if (window.length + admitted.size >= MOST_IN_WINDOW) break;
      if (!isWanted(move) || !load.allows(move) || wouldBlock(move)) continue;
      load.add({ move });
      admitted.add(move);
    }
  }
  return admitted;
}

/** A new driver takes up every move whose throttle is on record, which can be more than a broker is allowed. */
export function tooManyToStart(window: readonly Tracked[], seen: Observation): Tracked[] {
  if (seen.maxMovesPerBroker === undefined) return [];
  const load = new Load(seen);
  const isDue = ({ stage, submittedAtMs }: Tracked): boolean => stage === "unstarted" && submittedAtMs === undefined;
  for (const tracked of window) if (isCopying(tracked.stage)) load.add(tracked);
  return window.filter(isDue).filter((tracked) => {
    if (!load.hasRoomFor(tracked.move)) return true;
    load.add(tracked);
    return false;
  });
}

/** Large partitions go few at a time, since each listed partition's ordinary replication is charged to the throttle too. */
const SECONDS_QUEUED_PER_QUOTA = 5;
/** One copy has one fetcher thread, which may not reach a high throttle. Below this much of it, a few more join in. */
const FULL_FRACTION = 0.8;
const MOST_COPIES_TO_FILL_QUOTA = 8;
/** Where writes take this much of the throttle, those of one more partition could stall all the moves of the quota. */
const KEEP_UP_FRACTION = 0.25;

/** What the window asks of each topic, quota and broker. */
export class Load {
  private readonly listBytes = new Tally<string>();
  private readonly movesByBroker = new Tally<BrokerId>();
  private readonly bytesLeft = new Tally<number>();
  private readonly keepUpRates = new Tally<number>();
  private readonly arrivals: IncomingBytes;
  /** By quota: its copies, each with the quota at the other end. */
  private readonly copies = new Map<number, { partner: number; bytesLeft: number }[]>();
  private readonly copyRates = new Map<number, number[]>();
  private readonly starved = new Map<number, boolean>();

  constructor(private readonly seen: Observation) {
    this.arrivals = new IncomingBytes(seen);
  }

  /** Returns the bytes that each new replica still needs. */
  add(tracked: Tracked): number {
    const { move, stage, copyRate } = tracked;
    this.listBytes.add(move.topic, listBytesOf(move));
    if (stage === "arrived" || stage === "copied") return 0;
    const bytes = hasArrived(tracked) ? 0 : bytesLeftOf(tracked, this.seen);
    if (bytes > 0) this.arrivals.add(tracked);
    for (const id of this.brokersCopying(move)) this.movesByBroker.add(id);
    // A move that cannot copy must not keep the others of its quotas waiting.
    if (!this.canCopy(move)) return bytes;
    for (const [quota, bytesPerSec] of keepUpRatesOf(move, this.seen)) this.keepUpRates.add(quota, bytesPerSec);
    const quotas = replicationQuotasOf(move);
    for (const [index, quota] of quotas.entries()) {
      this.bytesLeft.add(quota, bytes);
      // Quotas come in pairs: the sender's, then the receiver's.
      const partner = quotas[index ^ 1] ?? quota;
      addTo(this.copies, quota, { partner, bytesLeft: bytes });
      if (copyRate?.bytesPerSec !== undefined) addTo(this.copyRates, quota, copyRate.bytesPerSec);
    }
    this.starved.clear();
    return bytes;
  }

  topicHasRoom({ topic }: Move): boolean {
    return this.listBytes.of(topic) < MOST_LIST_BYTES;
  }

  hasRoomFor(move: Move): boolean {
    const { maxMovesPerBroker } = this.seen;
    if (maxMovesPerBroker === undefined) return replicationQuotasOf(move).every((quota) => this.isNearlyIdle(quota));
    return this.brokersCopying(move).every((id) => this.movesByBroker.of(id) < maxMovesPerBroker);
  }

  /** About to be idle, or kept below its throttle by busy quotas at the other end or by slow copies. */
  isStarved(quota: number): boolean {
    const known = this.starved.get(quota);
    if (known !== undefined) return known;
    const aheadBytes = SECONDS_QUEUED_PER_QUOTA * this.seen.throttleBytesPerSec;
    const copies = this.copies.get(quota) ?? [];
    const comingBytes = sum(copies, ({ partner, bytesLeft }) => Math.min(bytesLeft, this.shareOn(partner, aheadBytes)));
    const mayWiden = copies.filter(({ bytesLeft }) => bytesLeft >= aheadBytes).length < MOST_COPIES_TO_FILL_QUOTA;
    const isStarved = !this.isFull(quota) && mayWiden && (comingBytes < aheadBytes || this.isSlow(quota));
    this.starved.set(quota, isStarved);
    return isStarved;
  }

  /** The limits that hold however urgent a move is. */
  allows(move: Move): boolean {
    const { seen } = this;
    if (!this.topicHasRoom(move) || !this.canCopy(move)) return false;
    if (seen.maxMovesPerBroker === undefined && replicationQuotasOf(move).some((quota) => this.isFull(quota)))
      return false;
    if (stageOf(move, seen) === "busy" || !this.leavesRateForCopying(move)) return false;
    return !this.arrivals.fullDiskFor({ move });
  }

  /** An idle quota takes any move, or a heavy one would never start. */
  private leavesRateForCopying(move: Move): boolean {
    const { growth, throttleBytesPerSec } = this.seen;
    if (growth.writeBytesPerSec(move) === undefined) return false;
    const keepUpRates = keepUpRatesOf(move, this.seen);
    return [...replicationQuotasOf(move), ...keepUpRates.keys()].every(
      (quota) =>
        this.copiesOn(quota) + this.keepUpRates.of(quota) === 0 ||
        this.keepUpRates.of(quota) + (keepUpRates.get(quota) ?? 0) <= ADMITTED_KEEP_UP_FRACTION * throttleBytesPerSec,
    );
  }

  /** The most that one copy gets of so many bytes through a quota, where those that need less leave the rest to it. */
  private shareOn(quota: number, bytes: number): number {
    const needs = ascending((this.copies.get(quota) ?? []).map(({ bytesLeft }) => bytesLeft));
    let restBytes = bytes;
    for (const [index, need] of needs.entries()) {
      const share = Math.ceil(restBytes / (needs.length - index));
      if (need > share) return share;
      restBytes -= need;
    }
    return bytes;
  }

  /** Copies not measured yet count as fast as the others. */
  private isSlow(quota: number): boolean {
    const [copyRates = [], copies] = [this.copyRates.get(quota), this.copiesOn(quota)];
    if (copyRates.length === 0 || copies >= MOST_COPIES_TO_FILL_QUOTA) return false;
    return (
      (copies * sum(copyRates, (copyRate) => copyRate)) / copyRates.length <
      FULL_FRACTION * this.seen.throttleBytesPerSec
    );
  }

  private isFull(quota: number): boolean {
    return (
      this.copiesOn(quota) >= MOST_MOVES_PER_QUOTA ||
      this.keepUpRates.of(quota) >= KEEP_UP_FRACTION * this.seen.throttleBytesPerSec
    );
  }

  private isNearlyIdle(quota: number): boolean {
    return !this.isFull(quota) && this.bytesLeft.of(quota) < SECONDS_QUEUED_PER_QUOTA * this.seen.throttleBytesPerSec;
  }

  copiesOn(quota: number): number {
    return this.copies.get(quota)?.length ?? 0;
  }

  private brokersCopying(move: Move): BrokerId[] {
    const added = addedBy(move);
    const leader = move.handsOver ? undefined : this.seen.partitions.get(partitionName(move))?.leader;
    return unique([...(added.length > 0 ? [leader ?? move.source] : []), ...copiedTo(move)]);
  }

  private canCopy(move: Move): boolean {
    const { liveBrokers, partitions } = this.seen;
    return copiedTo(move).every((id) => liveBrokers.has(id)) && partitions.get(partitionName(move))?.leader !== null;
  }
}
