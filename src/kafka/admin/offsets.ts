import type { OffsetRange } from "../../model/cluster/cluster.ts";
import type { BrokerId, PartitionRef } from "../../model/cluster/partition.ts";
import type { Link } from "../connection/link.ts";
import type { Router } from "../connection/router.ts";
import { byTopic } from "../protocol/by-topic.ts";
import { CODE } from "../protocol/error-codes.ts";
import * as apis from "../protocol/record-apis.ts";

export const NOT_A_REPLICA = -1;
export const LATEST = -1;
export const EARLIEST = -2;
/** With tiered storage a log starts earlier than the part whose size is reported. */
const EARLIEST_LOCAL = { timestamp: -4, sinceVersion: 8 };

export function describeOffsets(
  router: Router,
  leader: BrokerId,
  partitions: readonly PartitionRef[],
): Promise<OffsetRange[]> {
  return router.broker(leader, async (link) => {
    const knowsTiers = (link.versionOf(apis.listOffsets) ?? 0) >= EARLIEST_LOCAL.sinceVersion;
    const starts = await offsetsAt(link, partitions, knowsTiers ? EARLIEST_LOCAL.timestamp : EARLIEST);
    const ends = await offsetsAt(link, partitions, LATEST);
    return partitions.flatMap(({ topic, partition }) => {
      const [startOffset, endOffset] = [starts.get(topic)?.[partition], ends.get(topic)?.[partition]];
      return startOffset === undefined || endOffset === undefined ? [] : { topic, partition, startOffset, endOffset };
    });
  });
}

export function listOffsets(
  link: Link,
  partitions: readonly PartitionRef[],
  timestamp: number,
): Promise<ReturnType<typeof apis.listOffsets.decode>> {
  return link.send(apis.listOffsets, {
    replicaId: NOT_A_REPLICA,
    isolationLevel: 0,
    topics: byTopic(partitions, ({ partition }) => ({ index: partition, leaderEpoch: -1, timestamp })),
  });
}

/** By topic and partition. */
async function offsetsAt(link: Link, refs: readonly PartitionRef[], timestamp: number): Promise<Map<string, number[]>> {
  const { topics } = await listOffsets(link, refs, timestamp);
  const found = new Map<string, number[]>();
  for (const { name, partitions } of topics) {
    const offsets = found.get(name) ?? [];
    for (const { index, errorCode, offset } of partitions) if (errorCode === CODE.NONE) offsets[index] = offset;
    found.set(name, offsets);
  }
  return found;
}
