import { Tally } from "../model/collections.ts";
import { type BrokerId, isOwnTopic } from "../model/partition.ts";
import { addedBy, type Move } from "../model/plan.ts";
import { bytesLeftOf } from "./backlog.ts";
import type { Observation, Tracked } from "./run.ts";

/**
 * The least room among a broker's open log directories, since Kafka picks one without regard to space. A plan is made
 * for the disks as they were, and hours of writes can use up what it counted on.
 */
export function tightestDirOf(id: BrokerId, seen: Observation): { path: string; roomBytes: number } {
  const maxLoad = seen.maxDiskLoads?.get(id) ?? 1;
  return (seen.logDirs.get(id) ?? []).reduce(
    (tightest, { path, volume, offline, cordoned }) => {
      if (!volume || offline || cordoned) return tightest;
      const roomBytes = volume.usableBytes - Math.floor((1 - maxLoad) * volume.totalBytes);
      return roomBytes < tightest.roomBytes ? { path, roomBytes } : tightest;
    },
    { path: "", roomBytes: Infinity },
  );
}

/** The moves about to start that, at their present size, no longer fit beside those in flight. */
export function outgrown(window: readonly Tracked[], seen: Observation): Set<Tracked> {
  const arrivingBytes = new Tally<BrokerId>();
  const isCommitted = ({ stage, submittedAtMs }: Tracked): boolean =>
    stage === "moving" || (stage === "unstarted" && submittedAtMs !== undefined);
  const tooLarge = new Set<Tracked>();
  for (const tracked of [
    ...window.filter(isCommitted),
    ...window.filter((other) => other.stage === "unstarted" && !isCommitted(other)),
  ]) {
    const bytes = bytesLeftOf(tracked, seen);
    if (isCommitted(tracked) || fits(tracked.move, bytes, arrivingBytes, seen))
      for (const id of addedBy(tracked.move)) arrivingBytes.add(id, bytes);
    else tooLarge.add(tracked);
  }
  return tooLarge;
}

export function fits(move: Move, bytes: number, arrivingBytes: Tally<BrokerId>, seen: Observation): boolean {
  if (bytes === 0 || isOwnTopic(move.topic)) return true;
  return addedBy(move).every((id) => arrivingBytes.of(id) + bytes <= tightestDirOf(id, seen).roomBytes);
}
