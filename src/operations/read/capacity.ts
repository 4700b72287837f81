import type { LogDir } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Broker, Directory } from "../../model/cluster/snapshot.ts";
import { guessVolumes, looksSame, replicaBytesIn } from "../../model/cluster/volumes.ts";
import { groupBy, sum } from "../../model/collections.ts";
import type { Scan } from "./scan.ts";

export type Capacity = Pick<Broker, "diskBytes" | "otherBytes" | "sharesVolume">;

/** Each volume counts once, and brokers that seem to share one on their host have an equal part of it. */
export function capacitiesOf({ brokers, logDirs }: Pick<Scan, "brokers" | "logDirs">): Map<BrokerId, Capacity> {
  const readings = brokers.flatMap(({ id, host }) => {
    const groups = guessVolumes(logDirs.get(id) ?? []);
    const distinct = groups.flatMap(([first]) => first?.volume ?? []);
    if (distinct.length === 0 || distinct.length < groups.length) return [];
    return {
      id,
      host,
      totalBytes: sum(distinct, ({ totalBytes }) => totalBytes),
      usableBytes: sum(distinct, ({ usableBytes }) => usableBytes),
      replicaBytes: replicaBytesIn(groups.flat()),
    };
  });

  const capacities = new Map<BrokerId, Capacity>();
  const sharing = groupBy(readings, (reading) =>
    readings.find((other) => other.host === reading.host && looksSame(reading, other)),
  );
  for (const group of sharing.values()) {
    const availableBytes = sum(group, ({ replicaBytes, usableBytes }) => replicaBytes + usableBytes / group.length);
    for (const { id, totalBytes, usableBytes, replicaBytes } of group) {
      capacities.set(
        id,
        group.length > 1
          ? { diskBytes: Math.ceil(availableBytes / group.length), sharesVolume: true }
          : { diskBytes: totalBytes, otherBytes: Math.max(0, totalBytes - usableBytes - replicaBytes) },
      );
    }
  }
  return capacities;
}

/** A broker's working directories. Of a volume that other brokers use too, they have the broker's part. */
export function directoriesOf(dirs: readonly LogDir[], capacity: Capacity | undefined): Directory[] {
  const groups = guessVolumes(dirs);
  const allBytes = sum(groups, ([first]) => first?.volume?.totalBytes ?? 0);
  return groups.flatMap((group) => {
    const { totalBytes = 0, usableBytes = 0 } = group[0]?.volume ?? {};
    const size = capacity?.sharesVolume
      ? { diskBytes: Math.ceil((capacity.diskBytes ?? 0) * (totalBytes / allBytes)) }
      : capacity && {
          diskBytes: totalBytes,
          otherBytes: Math.max(0, totalBytes - usableBytes - replicaBytesIn(group)),
        };
    const volume = group.length > 1 ? group.map(({ path }) => path).sort()[0] : undefined;
    return group.map(({ path, cordoned }) => ({ path, volume, cordoned, ...size }));
  });
}
