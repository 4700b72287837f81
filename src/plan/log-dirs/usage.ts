import { type DirChange, type DirLoad, dirName, isOpenDir, settledDirOf } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { addTo, groupBy, sum, unique } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { withDetails } from "../../model/errors.ts";
import { arrivalsOf, type GoalLevels, type Level, type Move, marginOf } from "../../model/operation/plan.ts";
import { brokersPhrase, brokersThat } from "../../model/words.ts";
import type { PlanningContext } from "../context.ts";
import { weightOf } from "./arrange.ts";
import { type BrokerVolumes, bandAround, sharesOf, type Volume, volumesByBroker } from "./volumes.ts";

const SLACK_BYTES = 0.5;
const NO_LOAD: DirLoad = { replicas: 0, bytes: 0, usedBytes: 0, inBand: true, nearBand: true, pastLimit: false };

/** By broker, the replicas in each of its directories. */
type Contents = ReadonlyMap<BrokerId, Map<string | undefined, Partition[]>>;

/** Each directory of the brokers that have several, now and after these moves. Undefined if no broker has. */
export function dirChangesOf(context: PlanningContext, moves: readonly Move[]): DirChange[] | undefined {
  const brokers = [...volumesByBroker(context.snapshot, context.options).values()];
  if (brokers.length === 0) return undefined;
  const planned = byPartitionName(moves);
  const empty = (): Contents => new Map(brokers.map(({ broker }) => [broker.id, new Map()]));
  const [before, after] = [empty(), empty()];
  for (const partition of context.snapshot.partitions) {
    const move = planned.get(partitionName(partition));
    const arrivals = move ? arrivalsOf(move) : [];
    const add = (contents: Contents, id: BrokerId, path = settledDirOf(partition, id)): void => {
      const dirs = contents.get(id);
      if (dirs) addTo(dirs, path, partition);
    };
    for (const id of partition.replicas) add(before, id);
    for (const id of (move ?? partition).replicas) add(after, id, arrivals.find(({ broker }) => broker === id)?.dir);
  }
  return brokers.flatMap((disks) => {
    const { id: brokerId, offlineLogDirs = [] } = disks.broker;
    const [loadBefore, loadAfter] = [loadsOf(context, disks, before), loadsOf(context, disks, after)];
    const working = disks.volumes.flatMap((volume) =>
      volume.dirs.map(
        (dir): DirChange => ({
          brokerId,
          path: dir.path,
          state: isOpenDir(dir) ? "open" : "closed",
          volume: volume.dirs.length > 1 ? dir.volume : undefined,
          diskBytes: volume.diskBytes,
          before: loadBefore(volume, dir.path),
          after: loadAfter(volume, dir.path),
        }),
      ),
    );
    const offline = offlineLogDirs.map(
      (path): DirChange => ({ brokerId, path, state: "offline", before: NO_LOAD, after: NO_LOAD }),
    );
    return [...working, ...offline];
  });
}

function loadsOf(
  context: PlanningContext,
  { broker, volumes }: BrokerVolumes,
  contents: Contents,
): (volume: Volume, path: string) => DirLoad {
  const heldIn = (path: string): Partition[] => contents.get(broker.id)?.get(path) ?? [];
  const sizeOf = ({ sizeBytes = 0 }: Partition): number => sizeBytes;
  const bytesOn = ({ dirs }: Volume, bytesOf: (partition: Partition) => number = weightOf): number =>
    sum(dirs, ({ path }) => sum(heldIn(path), bytesOf));
  const open = volumes.filter((volume) => volume.open);
  const shares = sharesOf(context.isDestination(broker.id) && open.length > 1 ? open : [], sum(open, bytesOn));
  return (volume, path) => {
    const [share, bytes] = [shares.get(volume), bytesOn(volume)];
    const [low, high] = share === undefined ? [0, Infinity] : bandAround(share, volume, context.options);
    const margin = SLACK_BYTES + marginOf(share ?? 0, context.options.tolerancePercent);
    return {
      replicas: heldIn(path).length,
      bytes: sum(heldIn(path), sizeOf),
      usedBytes: volume.otherBytes + bytesOn(volume, sizeOf),
      shareFraction: share ? bytes / share : undefined,
      inBand: bytes >= low - SLACK_BYTES && bytes <= high + SLACK_BYTES,
      nearBand: bytes >= low - margin && bytes <= high + margin,
      pastLimit: bytes > volume.limitBytes,
    };
  };
}

/** The goal `log-dirs`, where it has data. A broker's load is that of its most uneven disk, in percent of its share. */
export function measureLogDirGoal({ options }: PlanningContext, changes: readonly DirChange[]): GoalLevels[] {
  const band = { share: 100, low: 100 - options.tolerancePercent, high: 100 + options.tolerancePercent };
  const worstOf = (loads: readonly DirLoad[]): Level => {
    const fractions = loads.map(({ shareFraction = 1 }) => shareFraction);
    const [furthest = 1] = fractions.sort((a, b) => Math.abs(b - 1) - Math.abs(a - 1));
    return {
      load: 100 * furthest,
      inBand: loads.every(({ inBand }) => inBand),
      nearBand: loads.every(({ nearBand }) => nearBand),
      band,
    };
  };
  const brokers = [...groupBy(changes, ({ brokerId }) => brokerId)]
    .filter(([, dirs]) => dirs.some(({ before, after }) => (before.shareFraction ?? after.shareFraction) !== undefined))
    .map(([id, dirs]) => ({
      id,
      ...band,
      before: worstOf(dirs.map(({ before }) => before)),
      after: worstOf(dirs.map(({ after }) => after)),
    }));
  return options.goals.includes("log-dirs") && brokers.length > 0 ? [{ goal: "log-dirs", brokers }] : [];
}

/** The disks that stay past their limit on brokers that stay. */
export function fullDirFindings(context: PlanningContext, changes: readonly DirChange[] = []): Finding[] {
  const full = changes.filter(({ brokerId, after }) => after.pastLimit && !context.isLeaving(brokerId));
  return withDetails({
    code: "LOG_DIRS_FULL",
    message: `Log directories past disk.max.load (${context.options.settings.maxDiskLoad}):`,
    details: full.map(
      (dir) => `${dirName(dir)}: ${Math.round((100 * dir.after.usedBytes) / (dir.diskBytes ?? 1))}% full`,
    ),
    next: "Free room there, or add a disk or a broker and rebalance.",
  });
}

export function unevenDirFindings(context: PlanningContext, levels: readonly GoalLevels[]): Finding[] {
  const brokers = levels.find(({ goal }) => goal === "log-dirs")?.brokers ?? [];
  const ids = brokers.filter(({ after }) => !after.nearBand).map(({ id }) => id);
  if (ids.length === 0) return [];
  const offline = ids.filter((id) => context.broker(id).offlineLogDirs?.length);
  const unnamed = ids.filter((id) => !context.mayReceive(id));
  const details = [
    ...(offline.length > 0 ? [`${brokersThat(offline, "has", "have")} an offline log directory`] : []),
    ...(unnamed.length > 0 ? [`--fill does not name ${brokersPhrase(unnamed)}`] : []),
    ...(new Set([...offline, ...unnamed]).size < ids.length
      ? ["the replicas that may move are too few or too unequal: a more even layout would copy too much data"]
      : []),
  ];
  return [
    {
      code: "BAND_OUT_OF_REACH",
      message: `This plan cannot even out the log directories of ${brokersPhrase(ids)}.`,
      details,
    },
  ];
}

export function sharedVolumeFindings({ options }: PlanningContext, changes: readonly DirChange[] = []): Finding[] {
  const ids = unique(changes.filter(({ volume }) => volume !== undefined).map(({ brokerId }) => brokerId));
  if (ids.length === 0 || !options.goals.includes("log-dirs")) return [];
  return [
    {
      code: "LOG_DIRS_SHARE_VOLUME",
      message: `Log directories on ${brokersPhrase(ids)} seem to share a volume, so they count once and are not balanced against each other.`,
      next: "If they are separate disks, give each broker's total with --disk-size.",
    },
  ];
}
