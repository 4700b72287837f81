import type { Commit, Commits, OffsetRange } from "../model/cluster.ts";
import { type BrokerId, type PartitionRef, partitionName } from "../model/partition.ts";
import { byTopic } from "./by-topic.ts";
import { CODE, check } from "./error-codes.ts";
import type { Link } from "./link.ts";
import * as apis from "./record-apis.ts";
import type { Router } from "./router.ts";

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
      const [startOffset, endOffset] = [starts, ends].map((offsets) =>
        offsets.get(partitionName({ topic, partition })),
      );
      return startOffset === undefined || endOffset === undefined ? [] : { topic, partition, startOffset, endOffset };
    });
  });
}

/** A broker lists exactly the groups that it coordinates, so no coordinator has to be looked up. */
export function describeCommits(router: Router, id: BrokerId): Promise<Commits> {
  return router.broker(id, async (link) => {
    const listing = await link.send(apis.listGroups, {});
    check(listing, { action: "list consumer groups", acl: "Describe on the cluster" });
    const [commits, deniedGroups]: [Commit[], string[]] = [[], []];
    for (const { group } of listing.groups) {
      const { errorCode, topics } = await link.send(apis.offsetFetch, { group, topics: null });
      if (errorCode === CODE.GROUP_AUTHORIZATION_FAILED) deniedGroups.push(group);
      for (const { name, partitions } of topics) {
        for (const { index, offset } of partitions)
          if (offset >= 0) commits.push({ group, topic: name, partition: index, offset });
      }
    }
    return { commits, deniedGroups };
  });
}

async function offsetsAt(
  link: Link,
  partitions: readonly PartitionRef[],
  timestamp: number,
): Promise<Map<string, number>> {
  const { topics } = await link.send(apis.listOffsets, {
    replicaId: NOT_A_REPLICA,
    isolationLevel: 0,
    topics: byTopic(partitions, ({ partition }) => ({ index: partition, leaderEpoch: -1, timestamp })),
  });
  return new Map(
    topics.flatMap(({ name, partitions: answers }) =>
      answers
        .filter(({ errorCode }) => errorCode === CODE.NONE)
        .map(({ index, offset }) => [partitionName({ topic: name, partition: index }), offset]),
    ),
  );
}
