import type { BrokerId } from "../model/partition.ts";
import type { Observation } from "./run.ts";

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
