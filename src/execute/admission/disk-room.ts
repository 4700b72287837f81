import type { LogDir } from "../../model/cluster/cluster.ts";
import { type DirRef, dirName } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, isOwnTopic } from "../../model/cluster/partition.ts";
import { guessVolumes } from "../../model/cluster/volumes.ts";
import { Tally, without } from "../../model/collections.ts";
import { arrivalsOf, copiedTo, type Move } from "../../model/operation/plan.ts";
import type { Observation, Tracked } from "../run.ts";
import { isCopying, mayCancel } from "../stages.ts";
import { bytesLeftOf, lowestWave } from "./backlog.ts";

/** A volume that a move copies into. Those with the same key share their room. */
interface Disk extends DirRef {
  readonly key: BrokerId | string;
  /** For moves that have yet to start. */
  readonly roomBytes: number;
  /** For moves in flight. It is more, so that a move which is preempted does not start again at once. */
  readonly graceBytes: number;
}

/** Kafka deletes a cancelled copy a minute later, and a poll or a cancel can be late. */
export const FREED_AFTER_MS = 90_000;
/** How far past `disk.max.load` a copy that has begun may end, as a fraction of the volume. */
const GRACE_LOAD = 0.02;

/** A plan is made for the disks as they were, and hours of writes can use up what it counted on. */
function disksOf(move: Move, seen: Observation): Disk[] {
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

function tightestOf(brokerId: BrokerId, key: Disk["key"], dirs: readonly LogDir[], seen: Observation): Disk {
  const maxLoad = seen.maxDiskLoads?.get(brokerId) ?? 1;
  const graceLoad = Math.min(maxLoad + GRACE_LOAD, (1 + maxLoad) / 2);
  let tightest = { brokerId, key, path: "", roomBytes: Infinity, graceBytes: Infinity };
  for (const { path, volume, offline } of dirs) {
    if (!volume || offline) continue;
    const comingBytes = (FREED_AFTER_MS / 1000) * seen.growth.otherBytesPerSec({ brokerId, path });
    const roomWith = (load: number, keptBytes: number): number =>
      volume.usableBytes - Math.max(Math.floor((1 - load) * volume.totalBytes), keptBytes);
    const [roomBytes, graceBytes] = [roomWith(maxLoad, 1.25 * comingBytes), roomWith(graceLoad, comingBytes)];
    if (roomBytes < tightest.roomBytes) tightest = { brokerId, key, path, roomBytes, graceBytes };
  }
  return tightest;
}

/** The bytes that are on their way to each disk. */
export class IncomingBytes {
  private readonly bytes = new Tally<Disk["key"]>();

  constructor(private readonly seen: Observation) {}

  add(tracked: Tracked): void {
    for (const disk of disksOf(tracked.move, this.seen)) this.bytes.add(disk.key, this.bytesLeftOn(disk, tracked));
  }

  /** The first disk that has no room for the rest of this move besides. */
  fullDiskFor(tracked: Tracked, room: "roomBytes" | "graceBytes" = "roomBytes"): Disk | undefined {
    if (isOwnTopic(tracked.move.topic)) return undefined;
    return disksOf(tracked.move, this.seen).find((disk) => {
      const bytes = this.bytesLeftOn(disk, tracked);
      return bytes > 0 && this.bytes.of(disk.key) + bytes > disk[room];
    });
  }

  /** The copies of one move do not keep in step, and the one that is ahead has used its room already. */
  private bytesLeftOn({ brokerId, path }: Disk, { move, stage, sizeBytes = move.sizeBytes }: Tracked): number {
    const [replica, { copies }] = [{ ...move, broker: brokerId }, this.seen];
    const copy = [copies.futureOf(replica), copies.copyOf(replica)].find(
      (one) => one && (one.dir === path || !move.from.includes(brokerId)),
    );
    return Math.max(0, sizeBytes - ((isCopying(stage) && copy?.sizeBytes) || 0));
  }
}

/** The moves about to start that, at their present size, no longer fit beside those in flight. */
export function tooLargeToStart(window: readonly Tracked[], seen: Observation): Set<Tracked> {
  const arrivals = new IncomingBytes(seen);
  const due = window.filter(({ stage }) => stage === "unstarted" || stage === "misplaced");
  const submitted = due.filter(({ submittedAtMs }) => submittedAtMs !== undefined);
  const tooLarge = new Set<Tracked>();
  for (const tracked of window) if (isCopying(tracked.stage)) arrivals.add(tracked);
  // A submission that does not show keeps its room. It may never have been sent, so it is repeated only if seen to fit.
  for (const tracked of submitted) {
    const hasBegun = tracked.stage === "misplaced" || tracked.handOverSinceMs !== undefined;
    const isUnseen = copiedTo(tracked.move).some((id) => seen.liveBrokers.has(id) && !seen.logDirs.has(id));
    if (!hasBegun && (isUnseen || arrivals.fullDiskFor(tracked))) tooLarge.add(tracked);
    arrivals.add(tracked);
  }
  for (const tracked of without(due, submitted)) {
    if (arrivals.fullDiskFor(tracked)) tooLarge.add(tracked);
    else arrivals.add(tracked);
  }
  return tooLarge;
}

/** The moves in flight that other writes have left no room for, each with its disk. Those nearest their end stay. */
export function tooLargeToFinish(window: readonly Tracked[], seen: Observation): Map<Tracked, DirRef> {
  const arrivals = new IncomingBytes(seen);
  const tooLarge = new Map<Tracked, DirRef>();
  const copying = window.filter(({ stage, abandoned, preempted }) => isCopying(stage) && !abandoned && !preempted);
  for (const tracked of copying.sort((a, b) => bytesLeftOf(a, seen) - bytesLeftOf(b, seen))) {
    const disk = arrivals.fullDiskFor(tracked, "graceBytes");
    if (disk && (tracked.stage === "changing-dir" || mayCancel(tracked.move, seen))) tooLarge.set(tracked, disk);
    else arrivals.add(tracked);
  }
  return tooLarge;
}

/** The queued moves that do not fit even with nothing else on its way. Later waves count on room that is yet to be freed. */
export function withoutRoom(queue: readonly Move[], seen: Observation): Move[] {
  const [arrivals, wave] = [new IncomingBytes(seen), lowestWave(queue)];
  return queue.filter((move) => (move.wave ?? 0) <= wave && arrivals.fullDiskFor({ move }));
}
