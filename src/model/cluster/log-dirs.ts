import { groupBy, sum } from "../collections.ts";
import { type BrokerId, type PartitionRef, partitionName } from "./partition.ts";
import type { Broker, Directory, Partition } from "./snapshot.ts";

export interface DirRef {
  readonly brokerId: BrokerId;
  readonly path: string;
}

export interface DirLoad {
  readonly replicas: number;
  readonly bytes: number;
  /** The rest are of its volume: all that is in use there, and its replicas' bytes against their fair share. */
  readonly usedBytes: number;
  readonly shareFraction?: number;
  readonly inBand: boolean;
  /** In the band or in its margin. */
  readonly nearBand: boolean;
  readonly pastLimit: boolean;
}

export interface DirChange extends DirRef {
  readonly state: "open" | "closed" | "offline";
  /** Set where it shares one. */
  readonly volume?: string;
  readonly diskBytes?: number;
  readonly before: DirLoad;
  readonly after: DirLoad;
}

/** A file name has 255 characters at most, and Kafka adds 40 to that of a copy between directories. */
const LONGEST_MOVABLE_NAME = 215;

/** Kafka refuses to be told the directory of any other partition. */
export function takesDir(partition: PartitionRef): boolean {
  return partitionName(partition).length <= LONGEST_MOVABLE_NAME;
}

export function isSameDir(a: DirRef | undefined, b: DirRef | undefined): boolean {
  return a?.brokerId === b?.brokerId && a?.path === b?.path;
}

/** "/data/b on broker 3". It is unique, and so serves as a key. */
export function dirName({ brokerId, path }: DirRef): string {
  return `${path} on broker ${brokerId}`;
}

export function hasSeveralDirs({ logDirs = [], offlineLogDirs = [] }: Broker): boolean {
  return logDirs.length > 0 && logDirs.length + offlineLogDirs.length > 1;
}

export function isOpenDir({ cordoned, excluded }: Directory): boolean {
  return !cordoned && !excluded;
}

/** A broker's directories, those of one volume together. */
export function byVolume(dirs: readonly Directory[]): Directory[][] {
  return [...groupBy(dirs, (dir) => dir.volume ?? dir).values()];
}

/** Where a replica will be once a move between directories that is under way has ended. */
export function settledDirOf({ dirs, futureDirs }: Partition, id: BrokerId): string | undefined {
  return futureDirs?.get(id) ?? dirs?.get(id);
}

/**
 * A size that the operator gives overrules Kafka's figures and our guess from them: it is divided among the
 * directories, each of which then counts as a disk.
 */
export function withDiskSize(broker: Broker, diskBytes: number): Broker {
  const dirs = broker.logDirs ?? [];
  const isSized = dirs.every((dir) => dir.diskBytes);
  const weightOf = (dir: Directory): number => (isSized ? (dir.diskBytes ?? 1) : 1);
  const workingBytes = (diskBytes * dirs.length) / (dirs.length + (broker.offlineLogDirs?.length ?? 0));
  const logDirs = dirs.map(({ volume, otherBytes, ...dir }) => ({
    ...dir,
    diskBytes: Math.floor(workingBytes * (weightOf(dir) / sum(dirs, weightOf))),
  }));
  return { ...broker, diskBytes, otherBytes: 0, sharesVolume: false, ...(broker.logDirs && { logDirs }) };
}

/** A file may give the size of a broker or those of its directories. The other follows, by equal parts or the sum. */
export function withSizesFilledIn(broker: Broker): Broker {
  const { logDirs = [], diskBytes, otherBytes = 0 } = broker;
  if (logDirs.length === 0) return broker;
  const volumes = byVolume(logDirs);
  const total = (field: "diskBytes" | "otherBytes"): number =>
    sum(volumes, (dirs) => dirs.find((dir) => dir[field])?.[field] ?? 0);
  if (diskBytes === undefined) {
    const isSized = volumes.every((dirs) => dirs.some((dir) => dir.diskBytes));
    return isSized ? { ...broker, diskBytes: total("diskBytes"), otherBytes: total("otherBytes") } : broker;
  }
  if (total("diskBytes") > 0) return broker;
  const part = { diskBytes: Math.ceil(diskBytes / volumes.length), otherBytes: Math.ceil(otherBytes / volumes.length) };
  return { ...broker, logDirs: logDirs.map((dir) => ({ ...dir, ...part })) };
}
