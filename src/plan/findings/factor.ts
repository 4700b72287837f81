import { type BrokerId, isOwnTopic } from "../../model/cluster/partition.ts";
import { isMoving, type Partition } from "../../model/cluster/snapshot.ts";
import { groupBy, unique, without } from "../../model/collections.ts";
import { MIN_ISR_KEY } from "../../model/config/keys.ts";
import { type Finding, withDetails } from "../../model/errors.ts";
import { brokersPhrase, counted, linesByTopic } from "../../model/words.ts";
import type { PlanningContext } from "../context.ts";
import { breaksRackRule } from "../rules/racks.ts";
import type { Targets } from "../targets.ts";
import { offlineFinding } from "./obstacles.ts";

/** What stands in the way of a new replication factor, and what its author should know. */

export function factorChangeObstacles(
  context: PlanningContext,
  changing: readonly Partition[],
  factor: number,
): Finding[] {
  const moving = changing.filter(isMoving);
  return [
    ...loweringObstacles(context, changing, () => factor),
    ...withDetails({
      code: "MOVES_UNDER_WAY",
      message: `Kafka is moving ${counted(moving.length, "partition")} of these topics, so their replicas are not settled:`,
      details: linesByTopic(moving),
      next: "Wait until kafka-reassign-partitions --list shows none of them, and run this again.",
    }),
  ];
}

/** Also for a saved plan or a rollback, since `min.insync.replicas` may have been raised meanwhile. */
export function loweringObstacles(
  context: PlanningContext,
  changing: readonly Partition[],
  factorOf: (partition: Partition) => number,
): Finding[] {
  const lowered = changing.filter((partition) => partition.replicas.length > factorOf(partition));
  return [...groupBy(lowered, factorOf)].flatMap(([factor, partitions]) => {
    const below = minIsrLines(context, topicsOf(partitions), (minIsr) => minIsr > factor);
    return withDetails({
      code: "BELOW_MIN_ISR",
      message: `A replication factor of ${factor} is below the ${MIN_ISR_KEY} of ${counted(below.length, "topic")}:`,
      details: below,
      next: `Keep more replicas, or lower it first: kafka-configs --alter --topic TOPIC --add-config ${MIN_ISR_KEY}=${Math.max(1, factor - 1)}`,
    });
  });
}

interface Outcome {
  readonly factor: number;
  readonly listed?: readonly BrokerId[];
  readonly targets: Targets;
  /** Partitions that keep another factor. */
  readonly exempt: readonly Partition[];
  readonly offline: readonly Partition[];
  /** Why brokers of the list get nothing. */
  readonly unused: readonly string[];
}

export function factorChangeWarnings(
  context: PlanningContext,
  { factor, listed, targets, exempt, offline, unused }: Outcome,
): Finding[] {
  const where = (test: (replicas: readonly BrokerId[], partition: Partition) => boolean): Partition[] =>
    [...targets].filter(([partition, replicas]) => test(replicas, partition)).map(([partition]) => partition);
  const lowered = topicsOf(where((_, { replicas }) => replicas.length > factor));
  const unchecked = lowered.filter((topic) => !context.snapshot.minIsrs?.has(topic));
  const isDown = (id: BrokerId): boolean => !context.broker(id).live;
  const down = unique([...targets.values()].flatMap((replicas) => replicas.filter(isDown)));
  const whyExempt = (topic: string): string => {
    if (isOwnTopic(topic))
      return "it belongs to kafka-ballast, which sets its replication factor from the cluster's size";
    return context.rackBoundTopics.has(topic) ? "it has placement constraints" : "the balancer's settings exclude it";
  };
  return withDetails(
    offlineFinding(offline, context.snapshot),
    {
      code: "TOPICS_LEFT_ALONE",
      message: "Some topics keep their replication factor:",
      details: topicsOf(exempt).map((topic) => `${topic}: ${whyExempt(topic)}`),
    },
    {
      code: "MIN_ISR_UNKNOWN",
      message: `The snapshot does not give the ${MIN_ISR_KEY} of ${counted(unchecked.length, "topic")}, so the new factor may be below it:`,
      details: unchecked,
      next: "Plan on the cluster, or from a file that kafka-rebalance-cluster --export-snapshot has saved.",
    },
    {
      code: "NO_SPARE_REPLICA",
      message: `With ${counted(factor, "replica")}, these topics have none to spare, so writes with acks=all fail while one is down:`,
      details: minIsrLines(context, topicsOf([...targets.keys()]), (minIsr) => minIsr >= factor),
      next: "Keep one replica more than min.insync.replicas.",
    },
    {
      code: "KEEPS_DEAD_REPLICAS",
      message: `Replicas that are down, on ${brokersPhrase(down)}, count towards the new factor:`,
      details: linesByTopic(where((replicas) => replicas.some(isDown))),
      next: "Plain --execute refuses a plan that names a broker that is down. Bring it back, or remove it first.",
    },
    {
      code: "RACK_SPREAD",
      message: "Some partitions are spread over the racks less evenly than they could be:",
      details: linesByTopic(where((replicas, { topic }) => breaksRackRule(context, topic, replicas))),
      next: "Afterwards, kafka-rebalance-cluster --rebalance mends that.",
    },
    { code: "BROKERS_DROPPED", message: "Some brokers of --broker-list get no new replicas:", details: unused },
    {
      code: "UNLISTED_BROKERS",
      message: "Some replicas stay on brokers that --broker-list does not name, since no replica is moved:",
      details: linesByTopic(where((replicas) => without(replicas, listed ?? replicas).length > 0)),
      next: "To move them afterwards, use --generate without --replication-factor.",
    },
  );
}

function minIsrLines(
  { snapshot }: PlanningContext,
  topics: readonly string[],
  isOfNote: (minIsr: number) => boolean,
): string[] {
  return topics.flatMap((topic) => {
    const minIsr = snapshot.minIsrs?.get(topic);
    return minIsr !== undefined && isOfNote(minIsr) ? `${topic}: ${MIN_ISR_KEY}=${minIsr}` : [];
  });
}

function topicsOf(partitions: readonly Partition[]): string[] {
  return unique(partitions.map(({ topic }) => topic)).sort();
}
