import {
  api,
  array,
  bool,
  int16,
  int32,
  nullableArray,
  nullableString,
  nullableStruct,
  since,
  string,
  struct,
  structs,
  uuid,
} from "./schema.ts";

const ids = array(int32);
const cursor = nullableStruct({ topic: string, partition: int32 });

/** Kafka 3.8 in KRaft mode (KIP-966). Only this shows eligible leader replicas. */
export const describeTopicPartitions = api(
  { name: "DescribeTopicPartitions", key: 75, versions: [0, 0], flexibleSince: 0 },
  { topics: structs({ name: string }), mostPartitions: int32, cursor },
  {
    throttleMs: int32,
    topics: structs({
      errorCode: int16,
      name: string,
      id: uuid,
      internal: bool,
      partitions: structs({
        errorCode: int16,
        index: int32,
        leader: int32,
        leaderEpoch: int32,
        replicas: ids,
        isr: ids,
        elr: nullableArray(int32),
        lastKnownElr: nullableArray(int32),
        offlineReplicas: ids,
      }),
      topicOperations: int32,
    }),
    cursor,
  },
);

/** Not version 3, for the reason that `createTopics` gives. */
export const createPartitions = api(
  { name: "CreatePartitions", key: 37, versions: [0, 2], flexibleSince: 2 },
  {
    topics: structs({ name: string, count: int32, assignments: nullableArray(struct({ replicas: ids })) }),
    timeoutMs: int32,
    validateOnly: bool,
  },
  { throttleMs: int32, topics: structs({ name: string, errorCode: int16, errorMessage: nullableString }) },
);

export const deleteTopics = api(
  { name: "DeleteTopics", key: 20, versions: [1, 5], flexibleSince: 4 },
  { names: array(string), timeoutMs: int32 },
  {
    throttleMs: int32,
    topics: structs({ name: string, errorCode: int16, errorMessage: since(5, nullableString, null) }),
  },
);
