import type { BrokerId } from "../cluster/partition.ts";
import { sum, Tally } from "../collections.ts";
import { brokersOf, changingDirOn, type Move } from "./plan.ts";
import { stepsOf } from "./steps.ts";

/** The executor's window, by count. Tiny partitions are bound by latency, so many go at once. */
export const MOST_IN_WINDOW = 1000;
export const MOST_MOVES_PER_QUOTA = 500;
/** Half of Kafka's limit for a config value, which leaves room for other people's entries. */
export const MOST_LIST_BYTES = 16_000;

/** What a move adds to the longer of its topic's throttle lists. */
export function listBytesOf(move: Move): number {
  return sum(brokersOf(move), (id) => `${move.partition}:${id},`.length);
}

/** Cordoning, measuring the writes, setting the first throttles and clearing the last take about this long. */
const START_UP_MS = 3000;
/** From a move's admission to the next one's, however small the partition. */
const MS_PER_WINDOW = 600;
/** What a broker spends on creating a replica and bringing it into the ISR. */
const MS_PER_COPY = 6;

export function expectedMs(moves: readonly Move[], throttleBytesPerSec: number, maxMovesPerBroker?: number): number {
  if (moves.length === 0) return 0;
  const copyingMs = (1000 * busiestBrokerBytes(moves)) / throttleBytesPerSec;
  const mostCopies = busiestBrokerBytes(moves, () => 1);
  const byTopic = new Tally<string>();
  for (const move of moves) byTopic.add(move.topic, listBytesOf(move));
  const windows = Math.max(
    mostCopies / (maxMovesPerBroker ?? MOST_MOVES_PER_QUOTA),
    byTopic.most / MOST_LIST_BYTES,
    moves.length / MOST_IN_WINDOW,
  );
  const latencyMs = windows * MS_PER_WINDOW + mostCopies * MS_PER_COPY;
  // With one move at a time, nothing is copied while the next is being started.
  return Math.round(START_UP_MS + (maxMovesPerBroker === 1 ? copyingMs + latencyMs : Math.max(copyingMs, latencyMs)));
}

/** The most bytes that one broker must send or receive. Divided by the throttle, it is the least time possible. */
export function busiestBrokerBytes(
  moves: Iterable<Move>,
  bytesOf: (move: Move) => number = (move) => move.sizeBytes,
): number {
  const quotas = new Tally<number>();
  for (const move of moves) for (const quota of replicationQuotasOf(move)) quotas.add(quota, bytesOf(move));
  return quotas.most;
}

/**
 * The replication quotas that a move draws on, as keys, a pair for each copy. Kafka throttles a broker's sending (its
 * leader quota) apart from its fetching (its follower quota). A copy between its own disks has a pair to itself.
 */
export function replicationQuotasOf(move: Move): number[] {
  if (move.via) return stepsOf(move).flatMap(replicationQuotasOf);
  const quotas: number[] = [];
  for (const id of move.replicas) if (!move.from.includes(id)) quotas.push(leaderQuota(move.source), followerQuota(id));
  if (move.logDirs) for (const id of changingDirOn(move)) quotas.push(-2 * id - 2, -2 * id - 1);
  return quotas;
}

export function leaderQuota(id: BrokerId): number {
  return 2 * id;
}

export function followerQuota(id: BrokerId): number {
  return 2 * id + 1;
}

/** "broker 4 must send". */
export function quotaPhrase(quota: number): string {
  return `broker ${Math.floor(quota / 2)} must ${quota % 2 === 0 ? "send" : "fetch"}`;
}
