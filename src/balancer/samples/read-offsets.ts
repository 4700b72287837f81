import type { Commit } from "../../model/cluster/cluster.ts";
import { partitionName } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { addTo, groupBy } from "../../model/collections.ts";
import { unlessUnavailable } from "../../model/errors.ts";
import type { Environment } from "../../operations/environment.ts";
import type { TrafficReading } from "../../plan/traffic.ts";

const NO_COMMITS: TrafficReading["committed"] = new Map();

/**
 * By partition name, from a scan's sizes. A log that has its earlier size has not been written to, so only the others'
 * offsets are asked for. A broker that does not answer leaves its partitions out.
 */
export async function readOffsets(
  { cluster, clock }: Environment,
  partitions: readonly Partition[],
  commits: readonly Commit[],
  earlier: ReadonlyMap<string, TrafficReading> | undefined,
): Promise<Map<string, TrafficReading>> {
  const atMs = clock.monotonicMs();
  const commitsOf = groupBy(commits, partitionName);
  const readings = new Map<string, TrafficReading>();
  const add = (
    name: string,
    leader: number,
    sizeBytes: number,
    range: Pick<TrafficReading, "startOffset" | "endOffset">,
  ): void => {
    const own = commitsOf.get(name);
    const committed = own ? new Map(own.map(({ group, offset }) => [group, offset])) : NO_COMMITS;
    readings.set(name, {
      atMs,
      leader,
      startOffset: range.startOffset,
      endOffset: range.endOffset,
      sizeBytes,
      committed,
    });
  };
  const changed = new Map<number, Partition[]>();
  const sizes = new Map<string, number>();
  for (const partition of partitions) {
    const { leader, sizeBytes } = partition;
    if (leader === null || sizeBytes === undefined) continue;
    const name = partitionName(partition);
    const before = earlier?.get(name);
    if (before?.leader === leader && before.sizeBytes === sizeBytes) add(name, leader, sizeBytes, before);
    else {
      addTo(changed, leader, partition);
      sizes.set(name, sizeBytes);
    }
  }
  const answers = [...changed].map(async ([leader, led]) => {
    for (const range of (await unlessUnavailable(cluster.describeOffsets(leader, led))) ?? []) {
      const name = partitionName(range);
      add(name, leader, sizes.get(name) ?? 0, range);
    }
  });
  await Promise.all(answers);
  return readings;
}
