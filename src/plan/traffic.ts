import { type BrokerId, byPartitionName, partitionName } from "../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../model/cluster/snapshot.ts";
import { sum, unique } from "../model/collections.ts";

/** One look at a partition, on its leader. */
export interface TrafficReading {
  readonly atMs: number;
  readonly leader: BrokerId;
  /** Of what is on local disk. */
  readonly startOffset: number;
  readonly endOffset: number;
  readonly sizeBytes: number;
  /** By consumer group. */
  readonly committed: ReadonlyMap<string, number>;
}

interface Point {
  readonly atMs: number;
  readonly value: number;
}

/** A commit that leaps this many times further than any other in the sample is a reset: nobody read those bytes. */
const RESET_FACTOR = 20;

/**
 * No admin request reports byte rates, so they are offsets a second times bytes an offset. Size alone would not do,
 * since retention and compaction shrink a log. These are stored, compressed bytes, which is what brokers send.
 */
export function estimateTraffic(
  readings: readonly TrafficReading[],
): Pick<Partition, "bytesInPerSec" | "bytesOutPerSec"> {
  const last = readings.at(-1);
  if (!last || readings.length < 2) return {};
  const steady = pairsOf(readings).filter(
    ([a, b]) =>
      a.leader === b.leader &&
      a.startOffset === b.startOffset &&
      b.sizeBytes >= a.sizeBytes &&
      b.endOffset >= a.endOffset,
  );
  const written = sum(steady, ([a, b]) => b.endOffset - a.endOffset);
  // The fallback reads too low on a compacted topic.
  const bytesPerOffset =
    written > 0
      ? sum(steady, ([a, b]) => b.sizeBytes - a.sizeBytes) / written
      : last.sizeBytes / Math.max(1, last.endOffset - last.startOffset);

  const ends = readings.map(({ atMs, endOffset }) => ({ atMs, value: endOffset }));
  const produced = sum(pairsOf(ends), ([a, b]) => Math.max(0, b.value - a.value));
  const readPerSec = sum(unique(readings.flatMap(({ committed }) => [...committed.keys()])), (group) => {
    const commits = readings.flatMap(({ atMs, committed }) =>
      committed.has(group) ? { atMs, value: committed.get(group) ?? 0 } : [],
    );
    const [, secondLongest = 0] = pairsOf(commits)
      .map(([a, b]) => b.value - a.value)
      .sort((a, b) => b - a);
    return slopePerSec(commits, RESET_FACTOR * Math.max(produced, secondLongest));
  });
  return {
    bytesInPerSec: Math.round(slopePerSec(ends, Infinity) * bytesPerOffset),
    bytesOutPerSec: Math.round(readPerSec * bytesPerOffset),
  };
}

/** A later snapshot, with the traffic that was sampled for an earlier one. */
export function withTrafficOf(earlier: Snapshot, later: Snapshot): Snapshot {
  const sampled = byPartitionName(earlier.partitions);
  const withTraffic = (partition: Partition): Partition => {
    const { bytesInPerSec, bytesOutPerSec, leaderCpuCores, followerCpuCores } =
      sampled.get(partitionName(partition)) ?? {};
    return { ...partition, bytesInPerSec, bytesOutPerSec, leaderCpuCores, followerCpuCores };
  };
  const brokers = later.brokers.map((broker) => {
    const { cpuCores, cpuUsedCores } = earlier.brokers.find(({ id }) => id === broker.id) ?? {};
    return cpuUsedCores === undefined ? broker : { ...broker, cpuCores, cpuUsedCores };
  });
  return { ...later, peakOfMs: earlier.peakOfMs, brokers, partitions: later.partitions.map(withTraffic) };
}

/** By least squares, over the steps forward that are no longer than `longestStep`; rewinds and resets count as none. */
function slopePerSec(points: readonly Point[], longestStep: number): number {
  let advance = 0;
  const climbed = points.map(({ atMs, value }, at) => {
    const step = value - (points[at - 1]?.value ?? value);
    if (step > 0 && step <= longestStep) advance += step;
    return { atMs, value: advance };
  });
  const meanMs = sum(climbed, ({ atMs }) => atMs) / climbed.length;
  const spread = sum(climbed, ({ atMs }) => (atMs - meanMs) ** 2);
  return spread > 0 ? Math.max(0, (1000 * sum(climbed, ({ atMs, value }) => (atMs - meanMs) * value)) / spread) : 0;
}

function pairsOf<T>(items: readonly T[]): [T, T][] {
  return items.slice(1).map((item, at) => [items[at] as T, item]);
}
