import type { LogDir } from "../../model/cluster/cluster.ts";
import { type BrokerId, partitionName } from "../../model/cluster/partition.ts";
import type {
  DescribedPartition,
  Election,
  ElectionType,
  TopicAnswer,
  TopicDetails,
} from "../../model/cluster/topic-admin.ts";
import type { Json } from "./findings.ts";

/** The JSON of kafka-topics, kafka-leader-election and kafka-log-dirs. Add fields, and never rename or drop one. */

export function topicJson(details: TopicDetails, factor: number, shown: readonly DescribedPartition[]): Json {
  return {
    topic: details.topic,
    topic_id: details.topicId ?? null,
    partition_count: details.partitions.length,
    replication_factor: factor,
    configs: Object.fromEntries(details.configs),
    partitions: shown.map(({ partition, leader, replicas, isr, move, elr, lastKnownElr }) => ({
      partition,
      leader,
      replicas,
      isr,
      adding: move?.adding ?? [],
      removing: move?.removing ?? [],
      elr,
      last_known_elr: lastKnownElr,
    })),
  };
}

export function requestJson({ request, resolved }: TopicAnswer): Json {
  const { topic, present, assignment } = request;
  return {
    topic,
    partition_count: assignment ? present + assignment.length : ((resolved ?? request).partitionCount ?? null),
    new_partitions: assignment?.map((replicas, at) => ({ partition: present + at, replicas })) ?? null,
  };
}

export function electionsJson(type: ElectionType, elections: readonly Election[]): Json {
  return {
    election_type: type,
    partitions: elections.map(({ topic, partition, outcome, error }) => ({
      topic,
      partition,
      outcome,
      error: error ? { code: error.code, message: error.message } : null,
    })),
  };
}

/** Apache's document, in the order of its keys. `withVolumes` adds what Kafka says of each disk. */
export function brokerDirsJson(dirsByBroker: ReadonlyMap<BrokerId, readonly LogDir[]>, withVolumes: boolean): Json {
  const brokers = [...dirsByBroker].map(([broker, dirs]) => ({
    broker,
    logDirs: dirs.map(({ path, offline, cordoned, volume, replicas }) => ({
      partitions: replicas.map((replica) => ({
        partition: partitionName(replica),
        size: replica.sizeBytes,
        offsetLag: replica.offsetLag ?? 0,
        isFuture: replica.future ?? false,
      })),
      error: offline ? "org.apache.kafka.common.errors.KafkaStorageException" : null,
      logDir: path,
      ...(withVolumes && {
        totalBytes: volume?.totalBytes ?? null,
        usableBytes: volume?.usableBytes ?? null,
        isCordoned: cordoned,
      }),
    })),
  }));
  return { brokers, version: 1 };
}
