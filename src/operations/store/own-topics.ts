import type { NewTopic, WriteOptions } from "../../model/cluster/cluster.ts";
import { type Cluster, throwIfRejected } from "../../model/cluster/cluster.ts";
import { type BrokerId, isOwnTopic } from "../../model/cluster/partition.ts";
import { changeTo, MIN_ISR_KEY, topicResource, UNCLEAN_ELECTION_KEY } from "../../model/config/keys.ts";
import { ClusterError } from "../../model/errors.ts";
import type { Move } from "../../model/operation/plan.ts";
import type { PlanningContext } from "../../plan/context.ts";
import { ownTopicReplicas } from "../../plan/own-topics.ts";
import { demotedLast } from "../../plan/rules/demoted.ts";
import type { Environment } from "../environment.ts";

/** Not compacted: compaction keeps the last claim of a lease, and the first is the one that won. */
export const STATE_TOPIC_CONFIGS = {
  "cleanup.policy": "delete",
  "retention.ms": "-1",
  "retention.bytes": "-1",
  "segment.bytes": String(16 * 1024 ** 2),
  "max.message.bytes": String(1024 ** 2),
  "message.timestamp.type": "LogAppendTime",
  "compression.type": "uncompressed",
  "unclean.leader.election.enable": "false",
};

/** Hosted services keep some keys to themselves. After each refusal, a creation leaves the next group to the brokers. */
const DISPENSABLE_KEYS = [
  ["segment.bytes", "segment.ms", "message.timestamp.type"],
  [MIN_ISR_KEY, UNCLEAN_ELECTION_KEY],
];
const REFUSALS_OF_CONFIGS = ["POLICY_VIOLATION", "INVALID_CONFIG"];

export function minIsrFor(factor: number): number {
  return factor >= 3 ? 2 : 1;
}

/** With the state topic's configs, but for `changed`. `ranked` gives the brokers by preference. */
export async function createOwnTopic(
  { cluster }: Environment,
  context: PlanningContext,
  name: string,
  changed: Readonly<Record<string, string>>,
  ranked: (load: "replicas" | "leaders") => BrokerId[] = () => context.destinations.map(({ id }) => id),
  options?: WriteOptions,
): Promise<void> {
  const chosen = ownTopicReplicas(context, [], context.options.settings.ownTopicReplicationFactor, ranked("replicas"));
  const replicas = demotedLast(
    context,
    ranked("leaders").filter((id) => chosen.includes(id)),
  );
  let configs: NewTopic["configs"] = {
    ...STATE_TOPIC_CONFIGS,
    ...changed,
    [MIN_ISR_KEY]: String(minIsrFor(replicas.length)),
  };
  for (const keys of DISPENSABLE_KEYS) {
    try {
      return await cluster.createTopic({ name, replicas, configs }, options);
    } catch (error) {
      if (!(error instanceof ClusterError && REFUSALS_OF_CONFIGS.includes(error.code))) throw error;
      configs = Object.fromEntries(Object.entries(configs).filter(([key]) => !keys.includes(key)));
    }
  }
  return cluster.createTopic({ name, replicas, configs }, options);
}

/** Before one of our topics shrinks, or it would be left one failure away from refusing writes. */
export async function lowerMinIsr(cluster: Cluster, moves: readonly Move[]): Promise<void> {
  const shrinking = moves.filter(lowersMinIsr);
  const changes = [...new Map(shrinking.map(({ topic, replicas }) => [topic, minIsrFor(replicas.length)]))].map(
    ([topic, minIsr]) => changeTo({ resource: topicResource(topic), key: MIN_ISR_KEY }, String(minIsr)),
  );
  if (changes.length > 0) throwIfRejected(await cluster.alterConfigs(changes));
}

export function lowersMinIsr({ topic, from, replicas }: Move): boolean {
  return isOwnTopic(topic) && minIsrFor(replicas.length) < minIsrFor(from.length);
}
