import { byVolume, hasSeveralDirs, isOpenDir, settledDirOf } from "../../model/cluster/log-dirs.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Broker, type Directory, holdersOf, type Partition, type Snapshot } from "../../model/cluster/snapshot.ts";
import { addTo, sum, Tally } from "../../model/collections.ts";
import { type PlanningOptions, settingsOf } from "../context.ts";

export interface Volume {
  readonly dirs: readonly Directory[];
  readonly diskBytes?: number;
  /** With an equal part of the replicas whose directory is not known. */
  readonly otherBytes: number;
  /** The most that its replicas may take up. */
  readonly limitBytes: number;
  /** What they take up now, copies under way at their full size. */
  readonly bytes: number;
  readonly open: boolean;
}

/** A live broker with several directories, and what is in them. */
export interface BrokerVolumes {
  readonly broker: Broker;
  readonly volumes: readonly Volume[];
  readonly held: readonly Partition[];
  volumeOf(path: string | undefined): Volume | undefined;
}

/** In order of id, and each one's directories in order of path, which breaks every tie. */
export function volumesByBroker(snapshot: Snapshot, options: PlanningOptions): Map<BrokerId, BrokerVolumes> {
  const { maxDiskLoad } = settingsOf(options, snapshot.liveSettings);
  const brokers = snapshot.brokers.filter((broker) => broker.live && hasSeveralDirs(broker));
  const held = new Map<BrokerId, Partition[]>();
  for (const partition of brokers.length > 0 ? snapshot.partitions : [])
    for (const id of holdersOf(partition)) addTo(held, id, partition);
  return new Map(
    brokers
      .sort((a, b) => a.id - b.id)
      .map((broker) => [broker.id, volumesOf(broker, held.get(broker.id) ?? [], maxDiskLoad)]),
  );
}

function volumesOf(broker: Broker, held: readonly Partition[], maxDiskLoad: number): BrokerVolumes {
  const { id, logDirs = [], offlineLogDirs = [] } = broker;
  const bytesByPath = new Map(logDirs.map(({ path }) => [path, 0]));
  const count = (path: string | undefined, sizeBytes: number): boolean => {
    const bytes = path === undefined ? undefined : bytesByPath.get(path);
    if (path !== undefined && bytes !== undefined) bytesByPath.set(path, bytes + sizeBytes);
    return bytes !== undefined;
  };
  let strayBytes = 0;
  for (const { dirs, futureDirs, sizeBytes = 0 } of held) {
    const isListed = count(dirs?.get(id), sizeBytes);
    if (!count(futureDirs?.get(id), sizeBytes) && !isListed && offlineLogDirs.length === 0) strayBytes += sizeBytes;
  }
  const groups = byVolume(logDirs.toSorted((a, b) => (a.path < b.path ? -1 : 1)));
  const volumes = groups.map((dirs): Volume => {
    const diskBytes = dirs.find((dir) => dir.diskBytes)?.diskBytes;
    const otherBytes = (dirs.find((dir) => dir.otherBytes)?.otherBytes ?? 0) + Math.ceil(strayBytes / groups.length);
    return {
      dirs,
      diskBytes,
      otherBytes,
      limitBytes: Math.max(0, (diskBytes ?? Infinity) * maxDiskLoad - otherBytes),
      bytes: sum(dirs, ({ path }) => bytesByPath.get(path) ?? 0),
      open: dirs.some(isOpenDir),
    };
  });
  const byPath = new Map(volumes.flatMap((volume) => volume.dirs.map(({ path }) => [path, volume])));
  return { broker, volumes, held, volumeOf: (path) => byPath.get(path ?? "") };
}

/** Shares follow size, but none is larger than its volume's limit: the others carry the rest. */
export function sharesOf(volumes: readonly Volume[], totalBytes: number): Map<Volume, number> {
  const isSized = volumes.every(({ diskBytes }) => diskBytes);
  const weightOf = ({ diskBytes = 1 }: Volume): number => (isSized ? diskBytes : 1);
  const tightestFirst = volumes.toSorted((a, b) => a.limitBytes / weightOf(a) - b.limitBytes / weightOf(b) || 0);
  const shares = new Map<Volume, number>();
  let [restBytes, restWeight] = [totalBytes, sum(volumes, weightOf)];
  for (const volume of tightestFirst) {
    const share = Math.min(volume.limitBytes, restBytes * (weightOf(volume) / restWeight));
    shares.set(volume, share);
    restBytes -= share;
    restWeight -= weightOf(volume);
  }
  return shares;
}

export function bandAround(share: number, volume: Volume, { tolerancePercent }: PlanningOptions): [number, number] {
  return [share * (1 - tolerancePercent / 100), Math.min(volume.limitBytes, share * (1 + tolerancePercent / 100))];
}

/** Replicas of all sizes that make up what a broker's volumes hold above their bands. */
export function surplusOf(
  { broker, volumes, held, volumeOf }: BrokerVolumes,
  options: PlanningOptions,
): Set<Partition> {
  const open = volumes.filter((volume) => volume.open);
  const shares = sharesOf(
    open,
    sum(open, ({ bytes }) => bytes),
  );
  const owedBytes = new Tally<Volume>();
  const surplus = new Set<Partition>();
  for (const partition of held) {
    const [volume, sizeBytes = 0] = [volumeOf(settledDirOf(partition, broker.id)), partition.sizeBytes];
    if (!volume?.open || sizeBytes === 0) continue;
    const [, high] = bandAround(shares.get(volume) ?? 0, volume, options);
    owedBytes.add(volume, sizeBytes * (1 - high / volume.bytes));
    if (owedBytes.of(volume) <= 0) continue;
    owedBytes.add(volume, -sizeBytes);
    surplus.add(partition);
  }
  return surplus;
}

/** To the plan between brokers, a disk that takes nothing more is only as large as what it holds. */
export function withoutClosedRoom(snapshot: Snapshot, options: PlanningOptions): Snapshot {
  if (snapshot.brokers.every(({ logDirs = [] }) => logDirs.every(isOpenDir))) return snapshot;
  const known = volumesByBroker(snapshot, options);
  const { maxDiskLoad } = settingsOf(options, snapshot.liveSettings);
  const shrunk = (broker: Broker): Broker => {
    const { volumes = [], held = [], volumeOf } = known.get(broker.id) ?? {};
    const open = volumes.filter((volume) => volume.open);
    if (open.length === 0 && volumes.length > 0 && !broker.cordoned) return { ...broker, excluded: true };
    if (open.length === 0 || open.length === volumes.length || !open.every(({ diskBytes }) => diskBytes)) return broker;
    const closedBytes = sum(held, (partition) =>
      volumeOf?.(settledDirOf(partition, broker.id))?.open === false ? (partition.sizeBytes ?? 0) : 0,
    );
    return {
      ...broker,
      diskBytes: sum(open, ({ diskBytes = 0 }) => diskBytes) + Math.ceil(closedBytes / maxDiskLoad),
      otherBytes: sum(open, ({ dirs }) => dirs[0]?.otherBytes ?? 0),
    };
  };
  return { ...snapshot, brokers: snapshot.brokers.map(shrunk) };
}
