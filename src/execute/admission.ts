import { Tally } from "../model/collections.ts";
import { pipesOf } from "../model/estimate.ts";
import { partitionName } from "../model/partition.ts";
import { addedBy, type Move } from "../model/plan.ts";
import type { Observation, Tracked } from "./run.ts";

const MOST_IN_WINDOW = 1000;
/** Keeps a topic's throttle lists well under Kafka's 32,767 bytes for a config value. */
const MOST_PER_TOPIC = 200;
/** Tiny partitions are bound by latency, so many go at once. */
const MOST_PER_PIPE = 100;
/** Large ones are few, since each listed partition's ordinary replication is charged to the throttle too. */
const SECONDS_QUEUED_PER_PIPE = 5;

/**
 * Picks the queued moves that may enter the window: those whose sender and receivers all have less than a few
 * seconds of copying left. The next move thus starts just before the last one ends.
 */
export function admit(queue: readonly Move[], window: readonly Tracked[], seen: Observation): Set<Move> {
  const [counts, bytesLeft] = [new Tally<string | number>(), new Tally<number>()];
  const occupy = (move: Move): void => {
    counts.add(move.topic);
    for (const pipe of pipesOf(move)) {
      counts.add(pipe);
      bytesLeft.add(pipe, bytesLeftOf(move, seen));
    }
  };
  const hasRoom = (pipe: number): boolean =>
    counts.of(pipe) < MOST_PER_PIPE && bytesLeft.of(pipe) < SECONDS_QUEUED_PER_PIPE * seen.throttleBytesPerSec;
  // A move that cannot copy must not keep the others of its pipes waiting.
  const canCopy = (move: Move): boolean =>
    addedBy(move).every((id) => seen.liveBrokers.has(id)) && seen.partitions.get(partitionName(move))?.leader !== null;

  for (const { move } of window) {
    if (canCopy(move)) occupy(move);
    else counts.add(move.topic);
  }
  const wave = [...window.map(({ move }) => move), ...queue].reduce(
    (lowest, move) => Math.min(lowest, move.wave ?? 0),
    Infinity,
  );
  const admitted = new Set<Move>();
  for (const move of queue) {
    if (window.length + admitted.size >= MOST_IN_WINDOW) break;
    if ((move.wave ?? 0) > wave || counts.of(move.topic) >= MOST_PER_TOPIC || !pipesOf(move).every(hasRoom)) continue;
    if (!canCopy(move) || seen.reassignments.has(partitionName(move))) continue;
    occupy(move);
    admitted.add(move);
  }
  return admitted;
}

/** For each new replica. */
export function bytesLeftOf(move: Move, seen: Observation): number {
  const copiedBytes = seen.copiedBytes.get(partitionName(move)) ?? 0;
  return Math.max(0, move.sizeBytes - copiedBytes / Math.max(1, addedBy(move).length));
}
