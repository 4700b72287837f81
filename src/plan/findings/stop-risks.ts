import { liveIds } from "../../model/cluster/cluster.ts";
import { type BrokerId, isOwnTopic } from "../../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { holdersOf, isMoving } from "../../model/cluster/snapshot.ts";
import { groupBy, without } from "../../model/collections.ts";
import { MIN_ISR_KEY } from "../../model/config/keys.ts";
import type { Finding } from "../../model/errors.ts";
import { withDetails } from "../../model/errors.ts";
import { matchesAny } from "../../model/topic-patterns.ts";
import { brokersPhrase, counted, linesByTopic } from "../../model/words.ts";

/** What stopping some brokers at once would do to their partitions. */

export interface StopRisk extends Finding {
  readonly partitions: readonly Partition[];
}

export const NEEDS_DOWNTIME = "NEEDS_DOWNTIME";

/** Each finishes the sentence "Stopping broker 3". */
const RISKS = {
  [NEEDS_DOWNTIME]: {
    effect: (these: string) => `takes ${these} offline or below ${MIN_ISR_KEY}, even with every replica in sync:`,
    next: `Add a replica, lower ${MIN_ISR_KEY} or stop fewer brokers at a time. Or name these topics in --accept-downtime.`,
  },
  OFFLINE_PARTITIONS: {
    effect: (these: string) => `takes away a replica of ${these} without a leader:`,
    next: "First start the brokers that are down. If they are lost for good, name these topics in --accept-downtime.",
  },
  NO_REPLICA_IN_SYNC: {
    effect: (these: string) => `now takes ${these} offline, since no other replica is in sync:`,
    next: "First start the brokers that are down, and let the other replicas catch up.",
  },
  NO_SPARE_REPLICA: {
    effect: (these: string) => `now leaves ${these} below ${MIN_ISR_KEY}, so writes with acks=all fail:`,
    next: "First start the brokers that are down, and let the other replicas catch up.",
  },
  MOVES_UNDER_WAY: {
    effect: (these: string) => `now can stall the move of ${these}, or let it end with too few replicas in sync:`,
    next: "Let these moves finish, or cancel them.",
  },
};

/** A broker that is down already changes nothing by stopping, but counts against the others. */
export function stopRisks(
  { brokers, partitions, minIsrs }: Pick<Snapshot, "brokers" | "partitions" | "minIsrs">,
  ids: readonly BrokerId[],
  downtimeTopics: readonly RegExp[] = [],
): StopRisk[] {
  const live = new Set(liveIds({ brokers }));
  const stopping = ids.filter((id) => live.has(id));
  const codeOf = (partition: Partition): keyof typeof RISKS | undefined => {
    const { topic, leader, replicas, isr, observers = [] } = partition;
    // Our own commands wait for our own topics.
    const acceptsDowntime = isOwnTopic(topic) || matchesAny(topic, downtimeTopics);
    const minIsr = Math.min(minIsrs?.get(topic) ?? 1, replicas.length);
    const elsewhere = without(replicas, [...stopping, ...observers]).length;
    if (elsewhere < minIsr && !acceptsDowntime) return NEEDS_DOWNTIME;
    if (leader === null) return acceptsDowntime ? undefined : "OFFLINE_PARTITIONS";
    // Downtime that is accepted still goes no further than it must.
    const inSync = without(isr, stopping).filter((id) => live.has(id)).length;
    if (inSync < Math.min(minIsr, elsewhere)) return inSync === 0 ? "NO_REPLICA_IN_SYNC" : "NO_SPARE_REPLICA";
    return isMoving(partition) ? "MOVES_UNDER_WAY" : undefined;
  };
  const held = partitions.filter((partition) => holdersOf(partition).some((id) => stopping.includes(id)));
  const byCode: ReadonlyMap<string | undefined, Partition[]> = groupBy(held, codeOf);
  return Object.entries(RISKS).flatMap(([code, { effect, next }]) => {
    const atRisk = byCode.get(code);
    if (!atRisk) return [];
    const message = `Stopping ${brokersPhrase(stopping)} ${effect(counted(atRisk.length, "partition"))}`;
    return { code, message, details: linesByTopic(atRisk), next, partitions: atRisk };
  });
}

export function hiddenReplicaRisks(topics: readonly string[], up: readonly BrokerId[]): Finding[] {
  return withDetails({
    code: "HIDDEN_REPLICAS",
    message: `ACLs hide topics on ${brokersPhrase(up)}, so it is unknown what a restart does to them:`,
    details: topics,
    next: "Grant this user Describe and DescribeConfigs on every topic.",
  });
}
