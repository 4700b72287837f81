import type { LogDir } from "../model/cluster.ts";
import { groupBy, sum } from "../model/collections.ts";
import type { BrokerId } from "../model/partition.ts";
import type { Broker } from "../model/snapshot.ts";
import type { Scan } from "./scan.ts";

type Volume = NonNullable<LogDir["volume"]>;
export type Capacity = Pick<Broker, "diskBytes" | "otherBytes" | "sharesVolume">;

/** Two readings of one volume differ by what was written between them. */
const SAME_VOLUME_FREE_SPACE_FRACTION = 0.001;

/**
 * Kafka reports each directory's whole volume and gives it no id, so sharing can only be guessed from equal figures.
 * Twin disks that are taken for one volume make the capacity too small, never too large.
 */
export function capacitiesOf({ brokers, logDirs }: Scan): Map<BrokerId, Capacity> {
  const readings = brokers.flatMap(({ id, host }) => {
    const dirs = logDirs.get(id)?.filter(({ offline }) => !offline) ?? [];
    const volumes = dirs.flatMap(({ volume }) => volume ?? []);
    if (volumes.length === 0 || volumes.length < dirs.length) return [];
    const distinct = volumes.filter(
      (volume, index) => volumes.findIndex((other) => looksSame(volume, other)) === index,
    );
    return {
      id,
      host,
      totalBytes: sum(distinct, ({ totalBytes }) => totalBytes),
      usableBytes: sum(distinct, ({ usableBytes }) => usableBytes),
      replicaBytes: sum(dirs, ({ replicas }) => sum(replicas, ({ sizeBytes }) => sizeBytes)),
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

function looksSame(a: Volume, b: Volume): boolean {
  return (
    a.totalBytes === b.totalBytes &&
    Math.abs(a.usableBytes - b.usableBytes) <= a.totalBytes * SAME_VOLUME_FREE_SPACE_FRACTION
  );
}
