import { Tally, unique } from "../model/collections.ts";
import { pipesOf } from "../model/estimate.ts";
import { type BrokerId, isOwnTopic, partitionName } from "../model/partition.ts";
import { addedBy, type Move } from "../model/plan.ts";
import { tightestDirOf } from "./disk-room.ts";
import type { Observation, Tracked } from "./run.ts";
import { stageOf } from "./stages.ts";

const MOST_IN_WINDOW = 1000;
/** Keeps a topic's throttle lists well under Kafka's 32,767 bytes for a config value. */
const MOST_PER_TOPIC = 200;
/** Tiny partitions are bound by latency, so many go at once. */
const MOST_PER_PIPE = 100;
/** Large ones are few, since each listed partition's ordinary replication is charged to the throttle too. */
const SECONDS_QUEUED_PER_PIPE = 5;
/** A pipe with this much of the busiest one's work left could come to set the end. */
const CRITICAL_FRACTION = 0.9;

/**
 * Picks the queued moves that may enter the window: those whose sender and receivers all have less than a few
 * seconds of copying left, so that the next move starts just before the last one ends. The pipes with the most work
 * ahead choose first, and are not left idle for the sake of one with less.
 */
export function admit(queue: readonly Move[], window: readonly Tracked[], seen: Observation): Set<Move> {
  const admitted = new Set<Move>();
  if (window.length >= MOST_IN_WINDOW || queue.length === 0) return admitted;
  const load = new Load(seen);
  const backlog = new Tally<number>();
  let [wave, mostBacklog] = [Infinity, 0];
  const expect = (move: Move, bytes: number): void => {
    wave = Math.min(wave, move.wave ?? 0);
    for (const pipe of pipesOf(move)) {
      backlog.add(pipe, bytes);
      mostBacklog = Math.max(mostBacklog, backlog.of(pipe));
    }
  };
  for (const tracked of window) expect(tracked.move, load.add(tracked));
  for (const move of queue) expect(move, move.sizeBytes);

  const isCritical = (pipe: number): boolean => backlog.of(pipe) >= CRITICAL_FRACTION * mostBacklog;
  const hasRoom = (move: Move): boolean => load.hasRoomFor(move);
  const feedsCritical = (move: Move): boolean => pipesOf(move).some((pipe) => isCritical(pipe) && load.isStarved(pipe));
  const urgencyOf = (move: Move): number =>
    isOwnTopic(move.topic) ? Infinity : pipesOf(move).reduce((total, pipe) => total + backlog.of(pipe) ** 2, 0);

  for (const isWanted of seen.maxMovesPerBroker === undefined ? [hasRoom, feedsCritical] : [hasRoom]) {
    const candidates = queue
      .filter((move) => (move.wave ?? 0) <= wave && isWanted(move) && !admitted.has(move))
      .map((move) => ({ move, urgency: urgencyOf(move) }))
      .sort((a, b) => b.urgency - a.urgency);
    for (const { move } of candidates) {
      if (window.length + admitted.size >= MOST_IN_WINDOW) break;
      if (!isWanted(move) || !load.allows(move)) continue;
      load.add({ move });
      admitted.add(move);
    }
  }
  return admitted;
}

/** For each new replica. */
export function bytesLeftOf(move: Move, seen: Observation): number {
  const name = partitionName(move);
  const copiedBytes = seen.copiedBytes.get(name) ?? 0;
  return Math.max(0, (seen.leaderBytes.get(name) ?? move.sizeBytes) - copiedBytes / Math.max(1, addedBy(move).length));
}

/** What the window asks of each topic, pipe and broker. */
class Load {
  private readonly movesByTopic = new Tally<string>();
  private readonly movesByBroker = new Tally<BrokerId>();
  private readonly bytesLeft = new Tally<number>();
  private readonly arrivingBytes = new Tally<BrokerId>();
  /** By pipe: for each of its copies, the pipe at the other end. */
  private readonly partners = new Map<number, number[]>();
  private readonly starved = new Map<number, boolean>();

  constructor(private readonly seen: Observation) {}

  /** Returns the bytes that each new replica still needs. */
  add({ move, stage }: Tracked): number {
    this.movesByTopic.add(move.topic);
    if (stage === "arrived" || stage === "copied") return 0;
    const bytes = stage === "elsewhere" ? 0 : bytesLeftOf(move, this.seen);
    for (const id of addedBy(move)) this.arrivingBytes.add(id, bytes);
    for (const id of this.brokersCopying(move)) this.movesByBroker.add(id);
    // A move that cannot copy must not keep the others of its pipes waiting.
    if (!this.canCopy(move)) return bytes;
    const pipes = pipesOf(move);
    for (const [index, pipe] of pipes.entries()) {
      this.bytesLeft.add(pipe, bytes);
      // Pipes come in pairs: the sender's, then the receiver's.
      const partner = pipes[index ^ 1] ?? pipe;
      if (!this.partners.get(pipe)?.push(partner)) this.partners.set(pipe, [partner]);
    }
    this.starved.clear();
    return bytes;
  }

  hasRoomFor(move: Move): boolean {
    const { maxMovesPerBroker } = this.seen;
    if (maxMovesPerBroker === undefined) return pipesOf(move).every((pipe) => this.isRunningDry(pipe));
    return this.brokersCopying(move).every((id) => this.movesByBroker.of(id) < maxMovesPerBroker);
  }

  /** About to run dry, or slowed to below its throttle by busy pipes at the other end. */
  isStarved(pipe: number): boolean {
    const known = this.starved.get(pipe);
    if (known !== undefined) return known;
    const share = (this.partners.get(pipe) ?? []).reduce((total, partner) => total + 1 / this.copiesOn(partner), 0);
    const isStarved = this.isRunningDry(pipe) || share < 0.999;
    this.starved.set(pipe, isStarved);
    return isStarved;
  }

  /** The limits that hold however urgent a move is. */
  allows(move: Move): boolean {
    const { seen } = this;
    if (this.movesByTopic.of(move.topic) >= MOST_PER_TOPIC || !this.canCopy(move)) return false;
    if (seen.maxMovesPerBroker === undefined && pipesOf(move).some((pipe) => this.copiesOn(pipe) >= MOST_PER_PIPE))
      return false;
    if (stageOf(move, seen) === "busy") return false;
    return (
      move.sizeBytes === 0 ||
      isOwnTopic(move.topic) ||
      addedBy(move).every((id) => this.arrivingBytes.of(id) + move.sizeBytes <= tightestDirOf(id, seen).roomBytes)
    );
  }

  private isRunningDry(pipe: number): boolean {
    return (
      this.copiesOn(pipe) < MOST_PER_PIPE &&
      this.bytesLeft.of(pipe) < SECONDS_QUEUED_PER_PIPE * this.seen.throttleBytesPerSec
    );
  }

  private copiesOn(pipe: number): number {
    return this.partners.get(pipe)?.length ?? 0;
  }

  private brokersCopying(move: Move): BrokerId[] {
    const added = addedBy(move);
    const leader = move.handsOver ? undefined : this.seen.partitions.get(partitionName(move))?.leader;
    return added.length > 0 ? unique([leader ?? move.source, ...added]) : [];
  }

  private canCopy(move: Move): boolean {
    const { liveBrokers, partitions } = this.seen;
    return addedBy(move).every((id) => liveBrokers.has(id)) && partitions.get(partitionName(move))?.leader !== null;
  }
}
