import type { LogDir } from "../model/cluster.ts";
import { Tally } from "../model/collections.ts";
import { type DirRef, dirName } from "../model/log-dirs.ts";
import { type BrokerId, isOwnTopic } from "../model/partition.ts";
import { arrivalsOf, copiedTo, type Move } from "../model/plan.ts";
import { guessVolumes } from "../model/volumes.ts";
import { bytesLeftOf } from "./backlog.ts";
import type { Observation, Tracked } from "./run.ts";
import { isCopying } from "./stages.ts";

/** A place that a move copies into. Those with the same key share their room. */
interface Spot extends DirRef {
  readonly key: BrokerId | string;
  readonly roomBytes: number;
}

/** A plan is made for the disks as they were, and hours of writes can use up what it counted on. */
function spotsOf(move: Move, seen: Observation): Spot[] {
  const arrivals = arrivalsOf(move);
  return copiedTo(move).map((id) => {
    const dirs = seen.logDirs.get(id) ?? [];
    const path = arrivals.find(({ broker }) => broker === id)?.dir;
    // Left to itself, Kafka picks an open directory without regard to space.
    if (path === undefined)
      return tightestOf(
        id,
        id,
        dirs.filter(({ cordoned }) => !cordoned),
        seen,
      );
    const volume = guessVolumes(dirs).find((group) => group.some((dir) => dir.path === path)) ?? [];
    return { ...tightestOf(id, dirName({ brokerId: id, path: volume[0]?.path ?? path }), volume, seen), path };
  });
}

function tightestOf(brokerId: BrokerId, key: Spot["key"], dirs: readonly LogDir[], seen: Observation): Spot {
  const maxLoad = seen.maxDiskLoads?.get(brokerId) ?? 1;
  let tightest = { brokerId, key, path: "", roomBytes: Infinity };
  for (const { path, volume, offline } of dirs) {
    if (!volume || offline) continue;
    const roomBytes = volume.usableBytes - Math.floor((1 - maxLoad) * volume.totalBytes);
    if (roomBytes < tightest.roomBytes) tightest = { brokerId, key, path, roomBytes };
  }
  return tightest;
}

/** The bytes that are on their way to each place. */
export class Arrivals {
  private readonly bytes = new Tally<Spot["key"]>();

  constructor(private readonly seen: Observation) {}

  add(move: Move, bytes: number): void {
    for (const { key } of spotsOf(move, this.seen)) this.bytes.add(key, bytes);
  }

  /** The first place that has no room for so many bytes of this move besides. */
  fullSpot(move: Move, bytes: number): Spot | undefined {
    if (bytes === 0 || isOwnTopic(move.topic)) return undefined;
    return spotsOf(move, this.seen).find(({ key, roomBytes }) => this.bytes.of(key) + bytes > roomBytes);
  }
}

/** The moves about to start that, at their present size, no longer fit beside those in flight. */
export function outgrown(window: readonly Tracked[], seen: Observation): Set<Tracked> {
  const arrivals = new Arrivals(seen);
  const isDue = ({ stage }: Tracked): boolean => stage === "unstarted" || stage === "misplaced";
  const isCommitted = (tracked: Tracked): boolean =>
    isCopying(tracked.stage) || (isDue(tracked) && tracked.submittedAtMs !== undefined);
  const tooLarge = new Set<Tracked>();
  for (const tracked of [
    ...window.filter(isCommitted),
    ...window.filter((other) => isDue(other) && !isCommitted(other)),
  ]) {
    const bytes = bytesLeftOf(tracked, seen);
    if (isCommitted(tracked) || !arrivals.fullSpot(tracked.move, bytes)) arrivals.add(tracked.move, bytes);
    else tooLarge.add(tracked);
  }
  return tooLarge;
}
