import {
  api,
  array,
  bool,
  int8,
  int16,
  int32,
  int64,
  nullableArray,
  nullableString,
  recurringStructs,
  since,
  string,
  struct,
  structs,
  tagged,
  uuid,
} from "./schema.ts";

const ids = array(int32);
const outcome = { errorCode: int16, errorMessage: nullableString };
const resource = { resourceType: int8, resourceName: string };
const topicPartitions = struct({ name: string, partitions: ids });
const partitionOutcomes = structs({ name: string, partitions: structs({ index: int32, ...outcome }) });

/** kafkajs negotiates with an older version; this one also carries the cluster's feature levels. */
export const apiVersions = api(
  { name: "ApiVersions", key: 18, versions: [3, 3], flexibleSince: 3 },
  { softwareName: string, softwareVersion: string },
  {
    errorCode: int16,
    apis: structs({ key: int16, minVersion: int16, maxVersion: int16 }),
    throttleMs: int32,
    finalizedFeatures: tagged(2, structs({ name: string, maxLevel: int16, minLevel: int16 }), []),
  },
);

export const metadata = api(
  { name: "Metadata", key: 3, versions: [5, 10], flexibleSince: 9 },
  {
    topics: nullableArray(struct({ id: since(10, uuid, undefined), name: string })),
    allowAutoTopicCreation: bool,
    includeClusterOperations: since(8, bool, false),
    includeTopicOperations: since(8, bool, false),
  },
  {
    throttleMs: int32,
    brokers: structs({ id: int32, host: string, port: int32, rack: nullableString }),
    clusterId: nullableString,
    controllerId: int32,
    topics: structs({
      errorCode: int16,
      name: string,
      id: since(10, uuid, undefined),
      internal: bool,
      partitions: structs({
        errorCode: int16,
        index: int32,
        leader: int32,
        leaderEpoch: since(7, int32, -1),
        replicas: ids,
        isr: ids,
        offlineReplicas: ids,
      }),
      topicOperations: since(8, int32, 0),
    }),
    clusterOperations: since(8, int32, 0),
  },
);

/** Only version 2 (Kafka 4.0, KIP-1073) tells more than Metadata does: the fenced brokers. */
export const describeCluster = api(
  { name: "DescribeCluster", key: 60, versions: [2, 2], flexibleSince: 0 },
  { includeClusterOperations: bool, endpointType: int8, includeFencedBrokers: bool },
  {
    throttleMs: int32,
    ...outcome,
    endpointType: int8,
    clusterId: string,
    controllerId: int32,
    brokers: structs({ id: int32, host: string, port: int32, rack: nullableString, fenced: bool }),
    clusterOperations: int32,
  },
);

/** The same request, put to a controller (Kafka 3.7, KIP-919), which answers no Metadata. */
export const describeControllers = api(
  { name: "DescribeCluster", key: 60, versions: [1, 1], flexibleSince: 0 },
  { includeClusterOperations: bool, endpointType: int8 },
  {
    throttleMs: int32,
    ...outcome,
    endpointType: int8,
    clusterId: string,
    controllerId: int32,
    brokers: structs({ id: int32, host: string, port: int32, rack: nullableString }),
    clusterOperations: int32,
  },
);

const quorumMembers = structs({
  id: int32,
  directoryId: since(2, uuid, undefined),
  logEndOffset: int64,
  lastFetchMs: since(1, int64, -1),
  lastCaughtUpMs: since(1, int64, -1),
});

export const describeQuorum = api(
  { name: "DescribeQuorum", key: 55, versions: [0, 2], flexibleSince: 0 },
  { topics: structs({ name: string, partitions: structs({ index: int32 }) }) },
  {
    errorCode: int16,
    errorMessage: since(2, nullableString, null),
    topics: structs({
      name: string,
      partitions: structs({
        index: int32,
        errorCode: int16,
        errorMessage: since(2, nullableString, null),
        leaderId: int32,
        leaderEpoch: int32,
        highWatermark: int64,
        voters: quorumMembers,
        observers: quorumMembers,
      }),
    }),
    // The port is unsigned.
    nodes: since(2, structs({ id: int32, listeners: structs({ name: string, host: string, port: int16 }) }), []),
  },
);

export const removeRaftVoter = api(
  { name: "RemoveRaftVoter", key: 81, versions: [0, 0], flexibleSince: 0 },
  { clusterId: nullableString, voterId: int32, directoryId: uuid },
  { throttleMs: int32, ...outcome },
);

export const unregisterController = api(
  { name: "UnregisterController", key: 94, versions: [0, 0], flexibleSince: 0 },
  { controllerId: int32 },
  { throttleMs: int32, ...outcome },
);

export const describeLogDirs = api(
  { name: "DescribeLogDirs", key: 35, versions: [1, 5], flexibleSince: 2 },
  { topics: nullableArray(topicPartitions) },
  {
    throttleMs: int32,
    errorCode: since(3, int16, 0),
    dirs: structs({
      errorCode: int16,
      path: string,
      topics: structs({
        name: string,
        partitions: structs({ index: int32, sizeBytes: int64, offsetLag: int64, future: bool }),
      }),
      totalBytes: since(4, int64, -1),
      usableBytes: since(4, int64, -1),
      cordoned: since(5, bool, false),
    }),
  },
);

export const alterReplicaLogDirs = api(
  { name: "AlterReplicaLogDirs", key: 34, versions: [1, 2], flexibleSince: 2 },
  { dirs: structs({ path: string, topics: array(topicPartitions) }) },
  { throttleMs: int32, topics: structs({ name: string, partitions: structs({ index: int32, errorCode: int16 }) }) },
);

export const describeConfigs = api(
  { name: "DescribeConfigs", key: 32, versions: [1, 4], flexibleSince: 4 },
  {
    resources: structs({ ...resource, keys: nullableArray(string) }),
    includeSynonyms: bool,
    includeDocumentation: since(3, bool, false),
  },
  {
    throttleMs: int32,
    results: structs({
      ...outcome,
      ...resource,
      configs: recurringStructs({
        name: string,
        value: nullableString,
        readOnly: bool,
        source: int8,
        sensitive: bool,
        synonyms: structs({ name: string, value: nullableString, source: int8 }),
        type: since(3, int8, 0),
        documentation: since(3, nullableString, null),
      }),
    }),
  },
);

export const incrementalAlterConfigs = api(
  { name: "IncrementalAlterConfigs", key: 44, versions: [0, 1], flexibleSince: 1 },
  {
    resources: structs({ ...resource, configs: structs({ name: string, operation: int8, value: nullableString }) }),
    validateOnly: bool,
  },
  { throttleMs: int32, results: structs({ ...outcome, ...resource }) },
);

export const listPartitionReassignments = api(
  { name: "ListPartitionReassignments", key: 46, versions: [0, 0], flexibleSince: 0 },
  { timeoutMs: int32, topics: nullableArray(topicPartitions) },
  {
    throttleMs: int32,
    ...outcome,
    topics: structs({ name: string, partitions: structs({ index: int32, replicas: ids, adding: ids, removing: ids }) }),
  },
);

export const alterPartitionReassignments = api(
  { name: "AlterPartitionReassignments", key: 45, versions: [0, 0], flexibleSince: 0 },
  {
    timeoutMs: int32,
    topics: structs({ name: string, partitions: structs({ index: int32, replicas: nullableArray(int32) }) }),
  },
  { throttleMs: int32, ...outcome, topics: partitionOutcomes },
);

export const electLeaders = api(
  { name: "ElectLeaders", key: 43, versions: [1, 2], flexibleSince: 2 },
  { electionType: int8, topics: nullableArray(topicPartitions), timeoutMs: int32 },
  { throttleMs: int32, errorCode: int16, topics: partitionOutcomes },
);

export const unregisterBroker = api(
  { name: "UnregisterBroker", key: 64, versions: [0, 0], flexibleSince: 0 },
  { brokerId: int32 },
  { throttleMs: int32, ...outcome },
);

/**
 * From version 6, a client that is over `controller_mutation_rate` is refused, and before that it is made to wait. A
 * validation uses up that quota too, and must not get the request that follows it refused.
 */
export const createTopics = api(
  { name: "CreateTopics", key: 19, versions: [2, 5], flexibleSince: 5 },
  {
    topics: structs({
      name: string,
      partitionCount: int32,
      replicationFactor: int16,
      assignments: structs({ index: int32, replicas: ids }),
      configs: structs({ name: string, value: nullableString }),
    }),
    timeoutMs: int32,
    validateOnly: bool,
  },
  {
    throttleMs: int32,
    topics: structs({
      name: string,
      ...outcome,
      partitionCount: since(5, int32, -1),
      replicationFactor: since(5, int16, -1),
      configs: since(
        5,
        nullableArray(struct({ name: string, value: nullableString, readOnly: bool, source: int8, sensitive: bool })),
        null,
      ),
    }),
  },
);

export const describeAcls = api(
  { name: "DescribeAcls", key: 29, versions: [1, 3], flexibleSince: 2 },
  {
    resourceType: int8,
    resourceName: nullableString,
    patternType: int8,
    principal: nullableString,
    host: nullableString,
    operation: int8,
    permissionType: int8,
  },
  {
    throttleMs: int32,
    ...outcome,
    resources: structs({
      ...resource,
      patternType: int8,
      acls: structs({ principal: string, host: string, operation: int8, permissionType: int8 }),
    }),
  },
);
