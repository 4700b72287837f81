import { sum } from "../collections.ts";
import type { LogDir } from "./cluster.ts";

type Reading = NonNullable<LogDir["volume"]>;

/** Two readings of one volume differ by what was written between them. */
const SAME_VOLUME_FREE_SPACE_FRACTION = 0.001;

export function looksSame(a: Reading, b: Reading): boolean {
  return (
    a.totalBytes === b.totalBytes &&
    Math.abs(a.usableBytes - b.usableBytes) <= a.totalBytes * SAME_VOLUME_FREE_SPACE_FRACTION
  );
}

export function replicaBytesIn(dirs: readonly LogDir[]): number {
  return sum(dirs, ({ replicas }) => sum(replicas, ({ sizeBytes }) => sizeBytes));
}

/**
 * One broker's working directories, those that seem to be on one volume together. Kafka gives a volume no id, so this
 * is a guess from equal figures. Twin disks that are taken for one make the capacity too small, never too large.
 */
export function guessVolumes(dirs: readonly LogDir[]): LogDir[][] {
  const groups: LogDir[][] = [];
  for (const dir of dirs.filter(({ offline }) => !offline)) {
    const group = groups.find(([first]) => first?.volume && dir.volume && looksSame(first.volume, dir.volume));
    if (group) group.push(dir);
    else groups.push([dir]);
  }
  return groups.flatMap((group) => (areTwins(group) ? group.map((dir) => [dir]) : [group]));
}

/**
 * Level disks of one size look alike, but together they hold more than one of them has in use. Where a single
 * directory does so too, the file system compresses, and that proves nothing.
 */
function areTwins(group: readonly LogDir[]): boolean {
  const { totalBytes = 0, usableBytes = 0 } = group[0]?.volume ?? {};
  const mostBytes = totalBytes - usableBytes + totalBytes * SAME_VOLUME_FREE_SPACE_FRACTION;
  return replicaBytesIn(group) > mostBytes && group.every((dir) => replicaBytesIn([dir]) <= mostBytes);
}
