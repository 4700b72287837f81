import type { Commit, Commits, ConsumerGroup } from "../../model/cluster/cluster.ts";
import type { BrokerId, PartitionRef } from "../../model/cluster/partition.ts";
import { inBatches } from "../../model/collections.ts";
import type { Link } from "../connection/link.ts";
import type { Router } from "../connection/router.ts";
import { ByteReader } from "../protocol/bytes.ts";
import { CODE, check } from "../protocol/error-codes.ts";
import { consumerGroupDescribe, describeClassicGroups, listGroups, offsetFetch } from "../protocol/group-apis.ts";
import { array, int16, int32, string, struct, structs } from "../protocol/schema.ts";

const GROUPS_PER_REQUEST = 200;
const SETTLED_STATES = ["Stable", "Empty"];

/** The start of a classic member's assignment, which is the same in every version. */
const classicAssignment = struct({ version: int16, topics: structs({ name: string, partitions: array(int32) }) });

/** A broker lists exactly the groups that it coordinates, so no coordinator has to be looked up. */
export async function groupsOn(
  link: Link,
  action = "list consumer groups",
): Promise<ReturnType<typeof listGroups.decode>["groups"]> {
  const listing = await link.send(listGroups, {});
  check(listing, { action, acl: "Describe on the cluster" });
  return listing.groups;
}

export function describeCommits(router: Router, id: BrokerId): Promise<Commits> {
  return router.broker(id, async (link) => {
    const [commits, deniedGroups]: [Commit[], string[]] = [[], []];
    for (const { group } of await groupsOn(link)) {
      const { errorCode, topics } = await link.send(offsetFetch, { group, topics: null });
      if (errorCode === CODE.GROUP_AUTHORIZATION_FAILED) deniedGroups.push(group);
      for (const { name, partitions } of topics) {
        for (const { index, offset } of partitions)
          if (offset >= 0) commits.push({ group, topic: name, partition: index, offset });
      }
    }
    return { commits, deniedGroups };
  });
}

export function describeGroups(router: Router, id: BrokerId): Promise<ConsumerGroup[]> {
  return router.broker(id, async (link) => {
    const listed = await groupsOn(link);
    const names = listed.filter(({ protocolType }) => protocolType === "consumer").map(({ group }) => group);
    const groups: ConsumerGroup[] = [];
    for (const batch of inBatches(names, GROUPS_PER_REQUEST)) {
      const answers = (await link.send(describeClassicGroups, { groups: batch })).groups.filter(isAnswered);
      for (const { name, state, members } of answers.filter(({ state }) => state !== "Dead")) {
        const assigned = members.flatMap((member) => classicPartitions(member.assignment));
        groups.push({ ...outline(name, state, members), assigned });
      }
      const others = answers.filter(({ state }) => state === "Dead").map(({ name }) => name);
      groups.push(...(await describeNewerGroups(link, others)));
    }
    return groups;
  });
}

async function describeNewerGroups(link: Link, names: readonly string[]): Promise<ConsumerGroup[]> {
  if (names.length === 0 || link.versionOf(consumerGroupDescribe) === undefined) return [];
  const { groups } = await link.send(consumerGroupDescribe, { groups: names, includeOperations: false });
  return groups.filter(isAnswered).map(({ name, state, epoch, members }) => ({
    ...outline(name, state, members),
    epoch,
    assigned: members.flatMap((member) => partitionsOf(member.assignment.topics)),
  }));
}

function isAnswered({ errorCode }: { errorCode: number }): boolean {
  return errorCode === CODE.NONE;
}

function outline(name: string, state: string, members: readonly { id: string }[]): Omit<ConsumerGroup, "assigned"> {
  return { name, rebalancing: !SETTLED_STATES.includes(state), members: members.map(({ id }) => id) };
}

/** Clients write these bytes and brokers pass them on unread. They are empty during a rebalance. */
function classicPartitions(encoded: Buffer): PartitionRef[] {
  try {
    return partitionsOf(classicAssignment.read(new ByteReader(encoded), { version: 0, flexible: false }).topics);
  } catch (error) {
    if (error instanceof RangeError) return [];
    throw error;
  }
}

function partitionsOf(topics: readonly { name: string; partitions: readonly number[] }[]): PartitionRef[] {
  return topics.flatMap(({ name, partitions }) => partitions.map((partition) => ({ topic: name, partition })));
}
