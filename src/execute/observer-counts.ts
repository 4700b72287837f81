import type { Cluster, PartitionState } from "../model/cluster/cluster.ts";
import { observerCountOf, PLACEMENT_KEY } from "../model/cluster/observers.ts";
import type { BrokerId } from "../model/cluster/partition.ts";
import { unique } from "../model/collections.ts";
import { topicResource } from "../model/config/keys.ts";
import { unlessRefused } from "../model/errors.ts";

/** Of the topics with a live replica out of sync, but for the `known` ones. A topic that cannot be read is left out. */
export async function readObserverCounts(
  cluster: Cluster,
  partitions: readonly PartitionState[],
  live: readonly BrokerId[],
  known?: ReadonlyMap<string, number>,
): Promise<Map<string, number>> {
  const doubtful = partitions.filter(
    ({ topic, replicas, isr }) =>
      isr.length < replicas.length &&
      !known?.has(topic) &&
      replicas.some((id) => !isr.includes(id) && live.includes(id)),
  );
  const witness = doubtful.find(({ leader }) => leader !== null)?.leader;
  if (typeof witness !== "number") return new Map(known);
  const resources = unique(doubtful.map(({ topic }) => topic)).map(topicResource);
  const described = (await unlessRefused(cluster.describeConfigs(witness, resources, [PLACEMENT_KEY]))) ?? [];
  return new Map([
    ...(known ?? []),
    ...described.map(({ resource, entries }) => [resource.name, observerCountOf(entries[0]?.value ?? "")] as const),
  ]);
}
