import { execute } from "../execute/driver.ts";
import { type Cluster, throwIfRejected } from "../model/cluster.ts";
import { sameMembers } from "../model/collections.ts";
import { changeTo, MIN_ISR_KEY, topicResource } from "../model/configs.ts";
import { type BrokerId, isOwnTopic, STATE_TOPIC } from "../model/partition.ts";
import type { BrokerChange, Move } from "../model/plan.ts";
import { brokersPhrase } from "../model/words.ts";
import { demotedLast } from "../plan/demoted.ts";
import { ownTopicReplicas } from "../plan/own-topics.ts";
import type { Site } from "../plan/site.ts";
import { summarizePlan } from "../plan/summary.ts";
import { movesOf } from "../plan/targets.ts";
import { emptyState } from "../state/fold.ts";
import { unloggedJournal } from "../state/unlogged-journal.ts";
import type { Environment } from "./environment.ts";

/** Not compacted: compaction keeps the last claim of a lease, and the first is the one that won. */
const STATE_TOPIC_CONFIGS = {
  "cleanup.policy": "delete",
  "retention.ms": "-1",
  "retention.bytes": "-1",
  "segment.bytes": String(16 * 1024 ** 2),
  "max.message.bytes": String(1024 ** 2),
  "message.timestamp.type": "LogAppendTime",
  "compression.type": "uncompressed",
  "unclean.leader.election.enable": "false",
};

function minIsrFor(factor: number): number {
  return factor >= 3 ? 2 : 1;
}

/** With the state topic's configs, but for `changed`. `ranked` gives the brokers by preference. */
export function createOwnTopic(
  { cluster }: Environment,
  site: Site,
  name: string,
  changed: Readonly<Record<string, string>>,
  ranked: (load: "replicas" | "leaders") => BrokerId[] = () => site.destinations.map(({ id }) => id),
): Promise<void> {
  const chosen = ownTopicReplicas(site, [], site.options.settings.ownTopicReplicationFactor, ranked("replicas"));
  const replicas = demotedLast(
    site,
    ranked("leaders").filter((id) => chosen.includes(id)),
  );
  const configs = { ...STATE_TOPIC_CONFIGS, ...changed, [MIN_ISR_KEY]: String(minIsrFor(replicas.length)) };
  return cluster.createTopic({ name, replicas, configs });
}

/**
 * Creates the state topic, or repairs it if it has too few replicas in sync to be written. True if it was moved.
 * `planned` are the loads that a plan will leave.
 */
export async function readyStateTopic(
  env: Environment,
  site: Site,
  planned?: readonly BrokerChange[],
): Promise<boolean> {
  const partition = site.snapshot.partitions.find(({ topic }) => topic === STATE_TOPIC);
  if (!partition) {
    const loads =
      planned ??
      summarizePlan({ site, moves: [], targets: new Map() }, site.options.settings.throttleBytesPerSec).brokers;
    // Where the plan leaves least, so that the cluster is level with the topic counted, too.
    const least = (field: "replicas" | "leaders"): BrokerId[] =>
      loads.toSorted((a, b) => a.after[field] - b.after[field]).map(({ id }) => id);
    await createOwnTopic(env, site, STATE_TOPIC, {}, least);
    return false;
  }
  const replicas = ownTopicReplicas(site, partition.replicas, partition.replicas.length);
  if (partition.isr.length >= minIsrFor(partition.replicas.length) || sameMembers(replicas, partition.replicas))
    return false;

  env.reporter.note(
    `${STATE_TOPIC} has too few replicas in sync to be written; moving it to ${brokersPhrase(replicas)} first.`,
  );
  const moves = movesOf(new Map([[partition, replicas]]));
  await lowerMinIsr(env.cluster, moves);
  await execute(moves, {
    ...env,
    journal: unloggedJournal(emptyState()),
    steer: () => ({
      aim: env.signal.aborted ? "stop" : "finish",
      throttleBytesPerSec: site.options.settings.throttleBytesPerSec,
    }),
  });
  return true;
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
