import type { BrokerId } from "../cluster/partition.ts";
import { sum, Tally } from "../collections.ts";
import { brokersOf, type Move, shiftedBy } from "./plan.ts";

/** The executor's window, by count. Tiny partitions are bound by latency, so many go at once. */
export const MOST_IN_WINDOW = 1000;
export const MOST_PER_PIPE = 500;
/** Half of Kafka's limit for a config value, which leaves room for other people's entries. */
export const MOST_LIST_BYTES = 16_000;

/** What a move adds to the longer of its topic's throttle lists. */
export function listBytesOf(move: Move): number {
  return sum(brokersOf(move), (id) => `${move.partition}:${id},`.length);
}

/** Cordoning, measuring the writes, setting the first throttles and clearing the last take about this long. */
const START_UP_MS = 3000;
/** From a move's admission to the next one's, however small the partition. */
const TURN_MS = 600;
/** What a broker spends on creating a replica and bringing it into the ISR. */
const MS_PER_COPY = 6;

export function expectedMs(moves: readonly Move[], throttleBytesPerSec: number, maxMovesPerBroker?: number): number {
  if (moves.length === 0) return 0;
  const copyingMs = (1000 * busiestBrokerBytes(moves)) / throttleBytesPerSec;
  const mostCopies = busiestBrokerBytes(moves, () => 1);
  const byTopic = new Tally<string>();
  for (const move of moves) byTopic.add(move.topic, listBytesOf(move));
  const turns = Math.max(
    mostCopies / (maxMovesPerBroker ?? MOST_PER_PIPE),
    byTopic.most / MOST_LIST_BYTES,
    moves.length / MOST_IN_WINDOW,
  );
  const latencyMs = turns * TURN_MS + mostCopies * MS_PER_COPY;
  // With one move at a time, nothing is copied while the next is being started.
  return Math.round(START_UP_MS + (maxMovesPerBroker === 1 ? copyingMs + latencyMs : Math.max(copyingMs, latencyMs)));
}

/** The most bytes that one broker must send or receive. Divided by the throttle, it is the least time possible. */
export function busiestBrokerBytes(
  moves: Iterable<Move>,
  bytesOf: (move: Move) => number = (move) => move.sizeBytes,
): number {
  const pipes = new Tally<number>();
  for (const move of moves) for (const pipe of pipesOf(move)) pipes.add(pipe, bytesOf(move));
  return pipes.most;
}

/**
 * The throttled budgets that a move draws on, once for each copy: a broker has one for each direction.
 * A copy between its own disks has a further pair to itself.
 */
export function pipesOf(move: Move): number[] {
  const pipes: number[] = [];
  for (const id of move.replicas) if (!move.from.includes(id)) pipes.push(sendingPipe(move.source), fetchingPipe(id));
  if (move.logDirs) for (const id of shiftedBy(move)) pipes.push(-2 * id - 2, -2 * id - 1);
  return pipes;
}

export function sendingPipe(id: BrokerId): number {
  return 2 * id;
}

export function fetchingPipe(id: BrokerId): number {
  return 2 * id + 1;
}

/** "broker 4 must send". */
export function pipeDuty(pipe: number): string {
  return `broker ${Math.floor(pipe / 2)} must ${pipe % 2 === 0 ? "send" : "fetch"}`;
}
