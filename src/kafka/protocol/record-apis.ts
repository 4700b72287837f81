import {
  api,
  array,
  int8,
  int16,
  int32,
  int64,
  nullableArray,
  nullableBytes,
  nullableString,
  since,
  string,
  struct,
  structs,
} from "./schema.ts";

export const produce = api(
  { name: "Produce", key: 0, versions: [5, 7] },
  {
    transactionalId: nullableString,
    acks: int16,
    timeoutMs: int32,
    topics: structs({ name: string, partitions: structs({ index: int32, records: nullableBytes }) }),
  },
  {
    topics: structs({
      name: string,
      partitions: structs({ index: int32, errorCode: int16, baseOffset: int64, appendMs: int64, startOffset: int64 }),
    }),
    throttleMs: int32,
  },
);

export const fetch = api(
  { name: "Fetch", key: 1, versions: [7, 10] },
  {
    replicaId: int32,
    maxWaitMs: int32,
    minBytes: int32,
    maxBytes: int32,
    isolationLevel: int8,
    sessionId: int32,
    sessionEpoch: int32,
    topics: structs({
      name: string,
      partitions: structs({
        index: int32,
        leaderEpoch: since(9, int32, -1),
        offset: int64,
        startOffset: int64,
        maxBytes: int32,
      }),
    }),
    forgottenTopics: structs({ name: string, partitions: array(int32) }),
  },
  {
    throttleMs: int32,
    errorCode: int16,
    sessionId: int32,
    topics: structs({
      name: string,
      partitions: structs({
        index: int32,
        errorCode: int16,
        highWatermark: int64,
        lastStableOffset: int64,
        startOffset: int64,
        abortedTransactions: nullableArray(struct({ producerId: int64, firstOffset: int64 })),
        records: nullableBytes,
      }),
    }),
  },
);

export const listOffsets = api(
  { name: "ListOffsets", key: 2, versions: [2, 8], flexibleSince: 6 },
  {
    replicaId: int32,
    isolationLevel: int8,
    topics: structs({
      name: string,
      partitions: structs({ index: int32, leaderEpoch: since(4, int32, -1), timestamp: int64 }),
    }),
  },
  {
    throttleMs: int32,
    topics: structs({
      name: string,
      partitions: structs({
        index: int32,
        errorCode: int16,
        timestamp: int64,
        offset: int64,
        leaderEpoch: since(4, int32, -1),
      }),
    }),
  },
);

export const deleteRecords = api(
  { name: "DeleteRecords", key: 21, versions: [0, 2], flexibleSince: 2 },
  { topics: structs({ name: string, partitions: structs({ index: int32, offset: int64 }) }), timeoutMs: int32 },
  {
    throttleMs: int32,
    topics: structs({ name: string, partitions: structs({ index: int32, lowWatermark: int64, errorCode: int16 }) }),
  },
);
