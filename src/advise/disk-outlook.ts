import { byVolume, hasSeveralDirs, settledDirOf } from "../model/cluster/log-dirs.ts";
import { type BrokerId, byPartitionName, partitionName } from "../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../model/cluster/snapshot.ts";
import { sum, Tally } from "../model/collections.ts";
import { OperatorError } from "../model/errors.ts";
import type { DiskOutlook } from "../model/what-if.ts";

const MS_PER_DAY = 86_400_000;

/** By broker, and within it by directory where that is known. */
type ByDir = ReadonlyMap<BrokerId, { readonly all: number; readonly dirs: Tally<string | undefined> }>;

/**
 * Which disk fills first, with the replicas where they are now. Only two snapshots show what retention leaves of the
 * writes: it deletes whole segments, minutes or days apart. Undefined where nothing was measured.
 */
export function diskOutlookOf(snapshot: Snapshot, maxDiskLoad: number, earlier?: Snapshot): DiskOutlook | undefined {
  const { brokers, partitions } = snapshot;
  if (!earlier && partitions.every(({ bytesInPerSec }) => bytesInPerSec === undefined)) return undefined;
  const measuredOverMs = earlier && msBetween(earlier, snapshot);
  const stored = byDir(partitions.map((partition) => [partition, partition.sizeBytes ?? 0]));
  const daily = byDir(
    earlier && measuredOverMs
      ? growthSince(earlier, snapshot).map(([partition, bytes]) => [partition, (bytes * MS_PER_DAY) / measuredOverMs])
      : partitions.map((partition) => [partition, ((partition.bytesInPerSec ?? 0) * MS_PER_DAY) / 1000]),
  );
  const disks = brokers
    .filter(({ live }) => live)
    .flatMap((broker) => {
      const volumes = hasSeveralDirs(broker) ? byVolume(broker.logDirs ?? []) : [];
      return [undefined, ...volumes].flatMap((dirs) => {
        const { diskBytes, otherBytes = 0 } = dirs ? (dirs.find((dir) => dir.diskBytes) ?? {}) : broker;
        const amountIn = (amounts: ByDir): number => {
          const own = amounts.get(broker.id);
          return dirs ? sum(dirs, ({ path }) => own?.dirs.of(path) ?? 0) : (own?.all ?? 0);
        };
        const bytesPerDay = amountIn(daily);
        if (!diskBytes || bytesPerDay <= 0) return [];
        const daysTo = (load: number): number =>
          Math.max(0, (load * diskBytes - otherBytes - amountIn(stored)) / bytesPerDay);
        return {
          brokerId: broker.id,
          path: dirs?.[0]?.path,
          bytesPerDay,
          daysToLimit: daysTo(maxDiskLoad),
          daysToFull: daysTo(1),
        };
      });
    });
  return { measuredOverMs, first: disks.sort((a, b) => a.daysToFull - b.daysToFull)[0] };
}

/** By partition and not by broker, so that a replica which has moved is not taken for growth. */
function growthSince(earlier: Snapshot, later: Snapshot): [Partition, number][] {
  const [before, after] = [byPartitionName(earlier.partitions), byPartitionName(later.partitions)];
  const deleted = earlier.partitions.filter((partition) => !after.has(partitionName(partition)));
  return [
    ...deleted.map((partition): [Partition, number] => [partition, -(partition.sizeBytes ?? 0)]),
    ...later.partitions.map((partition): [Partition, number] => {
      const { sizeBytes: then } = before.get(partitionName(partition)) ?? { sizeBytes: 0 };
      return [partition, then === undefined ? 0 : (partition.sizeBytes ?? then) - then];
    }),
  ];
}

function byDir(amounts: readonly (readonly [Partition, number])[]): ByDir {
  const totals = new Map<BrokerId, { all: number; dirs: Tally<string | undefined> }>();
  for (const [partition, amount] of amounts) {
    for (const id of partition.replicas) {
      const total = totals.get(id) ?? { all: 0, dirs: new Tally() };
      total.all += amount;
      total.dirs.add(settledDirOf(partition, id), amount);
      totals.set(id, total);
    }
  }
  return totals;
}

function msBetween(earlier: Snapshot, later: Snapshot): number {
  const ms = Date.parse(later.takenAt ?? "") - Date.parse(earlier.takenAt ?? "");
  const faults: [boolean | undefined, string][] = [
    [
      earlier.clusterId !== undefined && later.clusterId !== undefined && earlier.clusterId !== later.clusterId,
      `it is of cluster ${earlier.clusterId}, and this is cluster ${later.clusterId}`,
    ],
    [Number.isNaN(ms), "it, or the file of --snapshot, has no time in taken_at"],
    [ms <= 0, `it was taken at ${earlier.takenAt}, which is not before ${later.takenAt}`],
    [earlier.partial, "it leaves partitions out"],
    [
      earlier.partitions.length > 0 && earlier.partitions.every(({ sizeBytes }) => sizeBytes === undefined),
      "it has no sizes",
    ],
  ];
  const [, fault] = faults.find(([applies]) => applies) ?? [];
  if (fault === undefined) return ms;
  throw new OperatorError({
    code: "NO_EARLIER_SNAPSHOT",
    message: `The file of --earlier cannot show the growth: ${fault}.`,
    next: "Give an earlier file of kafka-rebalance-cluster --export-snapshot, from this cluster.",
  });
}
