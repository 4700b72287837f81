import {
  api,
  array,
  bool,
  bytes,
  type Field,
  int16,
  int32,
  int64,
  nullableArray,
  nullableString,
  since,
  string,
  struct,
  structs,
} from "./schema.ts";

const uuid: Field<Buffer> = { write: (out, value) => out.raw(value), read: (input) => input.raw(16) };
const assignment = struct({ topics: structs({ id: uuid, name: string, partitions: array(int32) }) });

export const listGroups = api(
  { name: "ListGroups", key: 16, versions: [1, 2] },
  {},
  { throttleMs: int32, errorCode: int16, groups: structs({ group: string, protocolType: string }) },
);

export const offsetFetch = api(
  { name: "OffsetFetch", key: 9, versions: [3, 5] },
  { group: string, topics: nullableArray(struct({ name: string, partitions: array(int32) })) },
  {
    throttleMs: int32,
    topics: structs({
      name: string,
      partitions: structs({
        index: int32,
        offset: int64,
        leaderEpoch: since(5, int32, -1),
        metadata: nullableString,
        errorCode: int16,
      }),
    }),
    errorCode: int16,
  },
);

export const describeClassicGroups = api(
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
export const consumerGroupDescribe = api(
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
