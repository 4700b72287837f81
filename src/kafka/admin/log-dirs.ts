import type { LogDir, Rejection } from "../../model/cluster/cluster.ts";
import { type BrokerId, byPartitionName, type PartitionRef, partitionName } from "../../model/cluster/partition.ts";
import type { Placement } from "../../model/cluster/reassignment.ts";
import { groupBy } from "../../model/collections.ts";
import type { Router } from "../connection/router.ts";
import * as apis from "../protocol/admin-apis.ts";
import { byTopic } from "../protocol/by-topic.ts";
import { CODE, check, protocolError } from "../protocol/error-codes.ts";

export async function describeLogDirs(router: Router, id: BrokerId, only?: readonly PartitionRef[]): Promise<LogDir[]> {
  const topics = only ? byTopic(only, ({ partition }) => partition) : null;
  const response = await router.broker(id, (link) => link.send(apis.describeLogDirs, { topics }));
  // Before version 3 a missing ACL looks like a broker without directories, which must never pass for an empty one.
  const errorCode = response.errorCode || (response.dirs.length === 0 ? CODE.CLUSTER_AUTHORIZATION_FAILED : CODE.NONE);
  check({ errorCode }, { action: `list the log directories of broker ${id}`, acl: "Describe on the cluster" });
  return response.dirs.map(({ path, errorCode, cordoned, totalBytes, usableBytes, topics }) => ({
    path,
    offline: errorCode !== CODE.NONE,
    cordoned,
    volume: totalBytes > 0 && usableBytes >= 0 ? { totalBytes, usableBytes } : undefined,
    replicas: topics.flatMap(({ name, partitions }) =>
      partitions.map(({ index, sizeBytes, future }) => ({ topic: name, partition: index, sizeBytes, future })),
    ),
  }));
}

export async function moveToLogDirs(
  router: Router,
  id: BrokerId,
  placements: readonly Placement[],
): Promise<Rejection<Placement>[]> {
  const dirs = [...groupBy(placements, ({ dir }) => dir)].map(([path, members]) => ({
    path,
    topics: byTopic(members, ({ partition }) => partition),
  }));
  const { topics } = await router.broker(id, (link) => link.send(apis.alterReplicaLogDirs, { dirs }));
  const byName = byPartitionName(placements);
  return topics.flatMap(({ name, partitions }) =>
    partitions.flatMap(({ index, errorCode }) => {
      const item = byName.get(partitionName({ topic: name, partition: index }));
      if (!item || errorCode === CODE.NONE) return [];
      const attempt = {
        action: `move ${partitionName(item)} to ${item.dir} on broker ${id}`,
        acl: "Alter on the cluster",
      };
      return { item, error: protocolError({ errorCode }, attempt) };
    }),
  );
}
