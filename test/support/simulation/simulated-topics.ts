import type { PartitionRef } from "../../../src/model/cluster/partition.ts";
import type { Election, ElectionType, TopicAnswer, TopicRequest } from "../../../src/model/cluster/topic-admin.ts";
import { changeTo, MIN_ISR_KEY, topicResource } from "../../../src/model/config/keys.ts";
import { range } from "../random.ts";
import { refusal, type SimulatedKafka } from "./simulated-kafka.ts";

/** What the simulated controller does for kafka-topics and kafka-leader-election. */

export function detailsOf(kafka: SimulatedKafka, topic: string) {
  const stored = kafka.topics.get(topic);
  const configs = kafka.configs.refsOf(topicResource(topic)).map((ref) => [ref.key, kafka.configs.stored(ref)]);
  return {
    topic,
    topicId: stored[0].topicId,
    partitions: stored.map(({ history }) => ({ ...history.at(-1).state, elr: null, lastKnownElr: null })),
    configs,
    minIsr: Number(Object.fromEntries(configs)[MIN_ISR_KEY] ?? 1),
  };
}

/** Its own placement takes the live brokers in turn. */
export function addPartitions(kafka: SimulatedKafka, request: TopicRequest, validateOnly: boolean): TopicAnswer {
  const { topic, present, assignment, configs = [] } = request;
  const stored = kafka.topics.get(topic) ?? [];
  const { partitionCount = assignment?.length ?? 1, factor = stored[0]?.replicas.length ?? 1 } = request;
  const live = [...kafka.brokers.keys()].filter((id) => kafka.isLive(id));
  const refused = (code: string) => ({ request, error: refusal(code, `topic ${topic}`) });
  if (present === 0 && stored.length > 0) return refused("TOPIC_ALREADY_EXISTS");
  if (partitionCount <= stored.length) return refused("INVALID_PARTITIONS");
  if (factor > live.length) return refused("INVALID_REPLICATION_FACTOR");
  const lists =
    assignment ??
    range(partitionCount - present).map((at) => range(factor, at).map((turn) => live[turn % live.length]));
  if (!validateOnly) {
    for (const [at, list] of lists.entries()) kafka.addPartition({ topic, partition: present + at }, list, 0);
    for (const [key, value] of configs) kafka.configs.alter(changeTo({ resource: topicResource(topic), key }, value));
  }
  return { request, resolved: present === 0 ? { partitionCount, factor, isRackBound: false } : undefined };
}

/** An unclean election never finds a leader here. */
export function elect(kafka: SimulatedKafka, type: ElectionType, { topic, partition }: PartitionRef): Election {
  const stored = kafka.topics.get(topic)?.[partition];
  if (stored && (type === "preferred" ? stored.leader === stored.replicas[0] : stored.leader !== null))
    return { topic, partition, outcome: "not-needed" };
  const error =
    stored && type === "preferred"
      ? kafka.electPreferredLeader(stored)
      : refusal(stored ? "ELIGIBLE_LEADERS_NOT_AVAILABLE" : "UNKNOWN_TOPIC_OR_PARTITION", `topic ${topic}`);
  return { topic, partition, outcome: error ? "failed" : "elected", error };
}
