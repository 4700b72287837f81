import type { ConsumerGroup } from "../model/cluster.ts";
import { inBatches } from "../model/collections.ts";
import type { BrokerId, PartitionRef } from "../model/partition.ts";
import { ByteReader } from "./bytes.ts";
import { CODE, check } from "./error-codes.ts";
import type { Link } from "./link.ts";
import { listGroups } from "./record-apis.ts";
import type { Router } from "./router.ts";
import {
  api,
  array,
  bool,
  bytes,
  type Field,
  int16,
  int32,
  nullableString,
  string,
  struct,
  structs,
} from "./schema.ts";

const GROUPS_PER_REQUEST = 200;
const SETTLED_STATES = ["Stable", "Empty"];

const uuid: Field<Buffer> = { write: (out, value) => out.raw(value), read: (input) => input.raw(16) };
const assignment = struct({ topics: structs({ id: uuid, name: string, partitions: array(int32) }) });
/** The start of a classic member's assignment, which is the same in every version. */
const classicAssignment = struct({ version: int16, topics: structs({ name: string, partitions: array(int32) }) });

const describeClassicGroups = api(
  { name: "DescribeGroups", key: 15, versions: [1, 2] },
  { groups: array(string) },
  {
    throttleMs: int32,
    groups: structs({
      errorCode: int16,
      name: string,
      state: string,
      protocolType: string,
      assignor: string,
      members: structs({ id: string, clientId: string, host: string, subscription: bytes, assignment: bytes }),
    }),
  },
);

/** For groups with `group.protocol=consumer` (KIP-848), which DescribeGroups calls dead. */
const consumerGroupDescribe = api(
  { name: "ConsumerGroupDescribe", key: 69, versions: [0, 0], flexibleSince: 0 },
  { groups: array(string), includeOperations: bool },
  {
    throttleMs: int32,
    groups: structs({
      errorCode: int16,
      errorMessage: nullableString,
      name: string,
      state: string,
      epoch: int32,
      assignmentEpoch: int32,
      assignor: string,
      members: structs({
        id: string,
        instanceId: nullableString,
        rack: nullableString,
        epoch: int32,
        clientId: string,
        host: string,
        topics: array(string),
        topicPattern: nullableString,
        assignment,
        targetAssignment: assignment,
      }),
      operations: int32,
    }),
  },
);

export function describeGroups(router: Router, id: BrokerId): Promise<ConsumerGroup[]> {
  return router.broker(id, async (link) => {
    const listing = await link.send(listGroups, {});
    check(listing, { action: "list consumer groups", acl: "Describe on the cluster" });
    const names = listing.groups.filter(({ protocolType }) => protocolType === "consumer").map(({ group }) => group);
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
