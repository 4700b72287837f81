import { type BrokerId, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { addTo, ascending, sum, Tally, unique } from "../../model/collections.ts";
import {
  listBytesOf,
  MOST_IN_WINDOW,
  MOST_LIST_BYTES,
  MOST_PER_PIPE,
  pipesOf,
} from "../../model/operation/estimate.ts";
import { addedBy, copiedTo, type Move } from "../../model/operation/plan.ts";
import type { Observation, Run, Tracked } from "../run.ts";
import { hasArrived, stageOf } from "../stages.ts";
import { bytesLeftOf, lowestWave, workAhead } from "./backlog.ts";
import { IncomingBytes } from "./disk-room.ts";
import { ADMITTED_KEEP_UP_FRACTION, awaitedPipes, keepUpRatesOf, outrunsThrottle } from "./starvation.ts";

/** A pipe with this much of the busiest one's work left could come to set the end. */
const CRITICAL_FRACTION = 0.9;

/**
 * Picks the queued moves that may enter the window: those whose sender and receivers all have less than a few
 * seconds of copying left, so that the next move starts just before the last one ends. The pipes with the most work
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
  const isCritical = (pipe: number): boolean => work.of(pipe) >= criticalBytes;
  const gains = (pipe: number): boolean => isCritical(pipe) && load.isStarved(pipe);
  const canSpare = (pipe: number): boolean => !isCritical(pipe) || load.isStarved(pipe);
  const feedsCritical = (move: Move): boolean =>
    pipesOf(move).some((pipe, index, pipes) => gains(pipe) && canSpare(pipes[index ^ 1] ?? pipe));
  const contentionOf = (move: Move): number =>
    Math.max(0, ...pipesOf(move).map((pipe) => (isCritical(pipe) ? 0 : load.copiesOn(pipe))));
  const urgencyOf = (move: Move): number =>
    isOwnTopic(move.topic) ? Number.MAX_VALUE : sum(pipesOf(move), (pipe) => work.of(pipe) ** 2);
  // A move that cannot catch up holds its pipes until somebody raises the throttle, so all that can goes first.
  let awaited: ReadonlySet<number> | undefined;
  const wouldBlock = (move: Move): boolean => {
    if (!outrunsThrottle(move, seen)) return false;
    awaited ??= awaitedPipes(queue, seen);
    return [...pipesOf(move), ...keepUpRatesOf(move, seen).keys()].some((pipe) => awaited?.has(pipe));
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

/** Large partitions go few at a time, since each listed partition's ordinary replication is charged to the throttle too. */
const SECONDS_QUEUED_PER_PIPE = 5;
/** One copy has one fetcher thread, which may not reach a high throttle. Below this much of it, a few more join in. */
const FULL_FRACTION = 0.8;
const MOST_TO_FILL_A_PIPE = 8;
/** Where writes take this much of the throttle, those of one more partition could stall all the moves of the pipe. */
const KEEP_UP_FRACTION = 0.25;

/** What the window asks of each topic, pipe and broker. */
export class Load {
  private readonly listBytes = new Tally<string>();
  private readonly movesByBroker = new Tally<BrokerId>();
  private readonly bytesLeft = new Tally<number>();
  private readonly keepUpRates = new Tally<number>();
  private readonly arrivals: IncomingBytes;
  /** By pipe: its copies, each with the pipe at the other end. */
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
    // A move that cannot copy must not keep the others of its pipes waiting.
    if (!this.canCopy(move)) return bytes;
    for (const [pipe, bytesPerSec] of keepUpRatesOf(move, this.seen)) this.keepUpRates.add(pipe, bytesPerSec);
    const pipes = pipesOf(move);
    for (const [index, pipe] of pipes.entries()) {
      this.bytesLeft.add(pipe, bytes);
      // Pipes come in pairs: the sender's, then the receiver's.
      const partner = pipes[index ^ 1] ?? pipe;
      addTo(this.copies, pipe, { partner, bytesLeft: bytes });
      if (copyRate?.bytesPerSec !== undefined) addTo(this.copyRates, pipe, copyRate.bytesPerSec);
    }
    this.starved.clear();
    return bytes;
  }

  topicHasRoom({ topic }: Move): boolean {
    return this.listBytes.of(topic) < MOST_LIST_BYTES;
  }

  hasRoomFor(move: Move): boolean {
    const { maxMovesPerBroker } = this.seen;
    if (maxMovesPerBroker === undefined) return pipesOf(move).every((pipe) => this.isRunningDry(pipe));
    return this.brokersCopying(move).every((id) => this.movesByBroker.of(id) < maxMovesPerBroker);
  }

  /** About to run dry, or kept below its throttle by busy pipes at the other end or by slow copies. */
  isStarved(pipe: number): boolean {
    const known = this.starved.get(pipe);
    if (known !== undefined) return known;
    const aheadBytes = SECONDS_QUEUED_PER_PIPE * this.seen.throttleBytesPerSec;
    const copies = this.copies.get(pipe) ?? [];
    const comingBytes = sum(copies, ({ partner, bytesLeft }) => Math.min(bytesLeft, this.shareOn(partner, aheadBytes)));
    const mayWiden = copies.filter(({ bytesLeft }) => bytesLeft >= aheadBytes).length < MOST_TO_FILL_A_PIPE;
    const isStarved = !this.isFull(pipe) && mayWiden && (comingBytes < aheadBytes || this.isSlow(pipe));
    this.starved.set(pipe, isStarved);
    return isStarved;
  }

  /** The limits that hold however urgent a move is. */
  allows(move: Move): boolean {
    const { seen } = this;
    if (!this.topicHasRoom(move) || !this.canCopy(move)) return false;
    if (seen.maxMovesPerBroker === undefined && pipesOf(move).some((pipe) => this.isFull(pipe))) return false;
    if (stageOf(move, seen) === "busy" || !this.leavesRateForCopying(move)) return false;
    return !this.arrivals.fullDiskFor({ move });
  }

  /** An idle pipe takes any move, or a heavy one would never start. */
  private leavesRateForCopying(move: Move): boolean {
    const { growth, throttleBytesPerSec } = this.seen;
    if (growth.writeBytesPerSec(move) === undefined) return false;
    const keepUpRates = keepUpRatesOf(move, this.seen);
    return [...pipesOf(move), ...keepUpRates.keys()].every(
      (pipe) =>
        this.copiesOn(pipe) + this.keepUpRates.of(pipe) === 0 ||
        this.keepUpRates.of(pipe) + (keepUpRates.get(pipe) ?? 0) <= ADMITTED_KEEP_UP_FRACTION * throttleBytesPerSec,
    );
  }

  /** The most that one copy gets of so many bytes through a pipe, where those that need less leave the rest to it. */
  private shareOn(pipe: number, bytes: number): number {
    const needs = ascending((this.copies.get(pipe) ?? []).map(({ bytesLeft }) => bytesLeft));
    let restBytes = bytes;
    for (const [index, need] of needs.entries()) {
      const share = Math.ceil(restBytes / (needs.length - index));
      if (need > share) return share;
      restBytes -= need;
    }
    return bytes;
  }

  /** Copies not measured yet count as fast as the others. */
  private isSlow(pipe: number): boolean {
    const [copyRates = [], copies] = [this.copyRates.get(pipe), this.copiesOn(pipe)];
    if (copyRates.length === 0 || copies >= MOST_TO_FILL_A_PIPE) return false;
    return (
      (copies * sum(copyRates, (copyRate) => copyRate)) / copyRates.length <
      FULL_FRACTION * this.seen.throttleBytesPerSec
    );
  }

  private isFull(pipe: number): boolean {
    return (
      this.copiesOn(pipe) >= MOST_PER_PIPE ||
      this.keepUpRates.of(pipe) >= KEEP_UP_FRACTION * this.seen.throttleBytesPerSec
    );
  }

  private isRunningDry(pipe: number): boolean {
    return !this.isFull(pipe) && this.bytesLeft.of(pipe) < SECONDS_QUEUED_PER_PIPE * this.seen.throttleBytesPerSec;
  }

  copiesOn(pipe: number): number {
    return this.copies.get(pipe)?.length ?? 0;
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
