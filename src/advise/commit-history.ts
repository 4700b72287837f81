import { type PartitionRef, partitionName } from "../model/cluster/partition.ts";
import { addTo, groupBy } from "../model/collections.ts";
import type { OffsetReading, Sample } from "./cluster-facts.ts";

/** A transaction's marker takes an offset, so a consumer that has read everything can be one behind. */
const MARKER_LAG = 1;
/** One commit may have been on its way before the records came. A second shows a consumer that has gone on since. */
const WITNESS_COMMITS = 2;

interface Position {
  readonly atMs: number;
  readonly endOffset: number;
  readonly offset: number;
}

/** One group on one partition, over a sample. */
export interface Track extends PartitionRef {
  readonly group: string;
  readonly positions: readonly Position[];
}

/** A commit that never moved, from when records were first seen waiting behind it. */
export interface Standstill extends Track {
  readonly from: Position;
  readonly to: Position;
}

/** By group. */
export function tracksOf(partitions: readonly PartitionRef[], { offsets }: Sample): Map<string, Track[]> {
  const tracks = new Map<string, Track[]>();
  for (const { topic, partition } of partitions) {
    const readings = offsets.get(partitionName({ topic, partition })) ?? [];
    for (const [group, positions] of positionsOf(readings))
      addTo(tracks, group, { group, topic, partition, positions });
  }
  return tracks;
}

function positionsOf(readings: readonly OffsetReading[]): Map<string, Position[]> {
  const byGroup = new Map<string, Position[]>();
  for (const { atMs, endOffset, committed } of readings)
    for (const [group, offset] of committed) addTo(byGroup, group, { atMs, endOffset, offset });
  return byGroup;
}

export function hasMoved({ positions }: Track): boolean {
  return positions.some(({ offset }) => offset !== positions[0]?.offset);
}

/** Undefined unless the lag grew. */
export function standstillOf(track: Track): Standstill | undefined {
  const from = track.positions.find(({ offset, endOffset }) => endOffset - offset > MARKER_LAG);
  const to = track.positions.at(-1);
  return from && to && to.endOffset > from.endOffset && !hasMoved(track) ? { ...track, from, to } : undefined;
}

/**
 * Of one group's tracks, those that stand still while others of the topic advance. A consumer with a backlog works
 * through one partition at a time, so the others count only if one keeps up with its writes, or they are the majority.
 */
export function stuckAmong(tracks: readonly Track[]): Standstill[] {
  return [...groupBy(tracks, ({ topic }) => topic).values()].flatMap((neighbours) => {
    const standing = neighbours.flatMap((track) => standstillOf(track) ?? []);
    const moving = neighbours.filter(hasMoved);
    return [...groupBy(standing, ({ from }) => from.atMs)].flatMap(([sinceMs, alike]) => {
      const witnesses = moving
        .map(({ positions }) => positions.filter(({ atMs }) => atMs >= sinceMs))
        .filter((positions) => advances(positions) >= WITNESS_COMMITS);
      return witnesses.length > standing.length || witnesses.some(keepsUp) ? alike : [];
    });
  });
}

function advances(positions: readonly Position[]): number {
  return positions.filter(({ offset }, at) => offset > (positions[at - 1]?.offset ?? offset)).length;
}

function keepsUp(positions: readonly Position[]): boolean {
  return (positions.at(-1)?.offset ?? 0) > (positions[0]?.endOffset ?? Infinity);
}
