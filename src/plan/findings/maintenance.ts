import type { BrokerId } from "../../model/cluster/partition.ts";
import { holdersOf, isMoving, type Partition, type Snapshot } from "../../model/cluster/snapshot.ts";
import { unique, without } from "../../model/collections.ts";
import { MIN_ISR_KEY } from "../../model/config/keys.ts";
import { type Finding, withDetails } from "../../model/errors.ts";
import { brokersPhrase, counted, linesByTopic } from "../../model/words.ts";
import type { PlanningContext } from "../context.ts";
import { newLeaderOf } from "../rules/demoted.ts";

/** What a demotion, a restoration or a recovery cannot do, and what a restart would then cost. */

const IS_FROZEN = "in mid-move, or on a cordoned or unregistered broker";

/** The warnings of a demotion that say how stopping its brokers would hurt. */
export const STOP_RISKS = [
  "SOLE_REPLICA",
  "NO_REPLICA_IN_SYNC",
  "ALL_REPLICAS_DEMOTED",
  "CANNOT_REORDER",
  "NO_SPARE_REPLICA",
  "MOVES_UNDER_WAY",
  "OFFLINE_PARTITIONS",
];

/** `unmoved` are the partitions that the brokers go on leading. */
export function demotionWarnings(
  context: PlanningContext,
  ids: readonly BrokerId[],
  unmoved: readonly Partition[],
): Finding[] {
  const causeOf = (partition: Partition): string => {
    if (partition.replicas.length === 1 && !isMoving(partition)) return "sole";
    if (partition.isr.length <= 1) return "lagging";
    return newLeaderOf(context, partition, partition.isr) === undefined ? "demoted" : "frozen";
  };
  const withCause = (cause: string): Partition[] => unmoved.filter((partition) => causeOf(partition) === cause);
  const { partitions, minIsrs } = context.snapshot;
  const isStopping = (id: BrokerId): boolean => ids.includes(id) && context.broker(id).live;
  // One that is still catching up counts too: writes that fail now would go on failing for longer.
  const isShortWithoutThem = (partition: Partition): boolean => {
    const { topic, leader, isr } = partition;
    if (leader === null || !holdersOf(partition).some(isStopping)) return false;
    const others = isr.filter((id) => !ids.includes(id) && context.broker(id).live).length;
    // With no other replica in sync, the partition is named for its leader.
    if (others === 0) return !ids.includes(leader);
    return others < Math.min(minIsrs?.get(topic) ?? 1, holdersOf(partition).length);
  };
  return [
    ...findingFor(
      withCause("sole"),
      "SOLE_REPLICA",
      (these) => `A restart takes ${these} offline until the broker is back, since there is no other replica:`,
      "If that matters, first add a replica: kafka-reassign-partitions --generate --topics NAME --replication-factor 3.",
    ),
    ...findingFor(
      withCause("lagging"),
      "NO_REPLICA_IN_SYNC",
      (these) => `A restart now takes ${these} offline until the broker is back, since no other replica is in sync:`,
      "Let the other replicas catch up, and run this again before the restart.",
    ),
    ...findingFor(
      withCause("demoted"),
      "ALL_REPLICAS_DEMOTED",
      (these) => `Only demoted brokers are in sync for ${these}, so one of them must stay up:`,
      "Restart these brokers one at a time, and let each catch up.",
    ),
    ...findingFor(
      withCause("frozen"),
      "CANNOT_REORDER",
      (these) => `The leadership stays for ${these} ${IS_FROZEN}. At a restart, Kafka itself elects another leader:`,
      "To move the leaders beforehand, run this again once those moves have ended, and those brokers are up and not cordoned.",
    ),
    ...findingFor(
      partitions.filter(isShortWithoutThem),
      "NO_SPARE_REPLICA",
      (these) =>
        `Stopping ${brokersPhrase(ids)} now leaves ${these} below ${MIN_ISR_KEY}, so writes with acks=all fail:`,
      "First let the other replicas catch up, add a replica, or stop fewer brokers at a time.",
    ),
    ...findingFor(
      partitions.filter((partition) => isMoving(partition) && partition.replicas.some(isStopping)),
      "MOVES_UNDER_WAY",
      (these) =>
        `Stopping ${brokersPhrase(ids)} now can stall the move of ${these}, or let it end with too few replicas in sync:`,
      "Let these moves finish, and run this again before the restart.",
    ),
    ...findingFor(
      partitions.filter((one) => one.leader === null && holdersOf(one).some((id) => ids.includes(id))),
      "OFFLINE_PARTITIONS",
      (these) => `Nothing is changed for ${these} without a leader, whose last copy may be on ${brokersPhrase(ids)}:`,
      "Run this again once they have a leader.",
    ),
  ];
}

/** What the snapshot does not show of the cost of stopping these live brokers. */
export function unknownStopRisks({ partitions, minIsrs, partial }: Snapshot, up: readonly BrokerId[]): Finding[] {
  if (up.length === 0) return [];
  const held = partitions.filter((one) => holdersOf(one).length > 1 && holdersOf(one).some((id) => up.includes(id)));
  const unlisted = {
    code: "UNLISTED_REPLICAS",
    message: `The snapshot leaves partitions out, so it is unknown what stopping ${brokersPhrase(up)} does to those.`,
    next: "Run this on the cluster, as a user who may describe every topic.",
  };
  return [
    ...withDetails({
      code: "MIN_ISR_UNCHECKED",
      message: `Stopping ${brokersPhrase(up)} may make writes fail in these topics, whose ${MIN_ISR_KEY} is unknown:`,
      details: unique(held.map(({ topic }) => topic)).filter((topic) => !minIsrs?.has(topic)),
      next: "Run this on the cluster, as a user with DescribeConfigs on these topics, or give their min_isr in the snapshot.",
    }),
    ...(partial ? [unlisted] : []),
  ];
}

export function unrestoredFindings(frozen: readonly Partition[]): Finding[] {
  return findingFor(
    frozen,
    "CANNOT_REORDER",
    (these) => `The order cannot be put back for ${these} ${IS_FROZEN}:`,
    "Run this again once those moves have ended, and those brokers are up and not cordoned.",
  );
}

/**
 * Kafka elects the last replica that was in sync even if it comes back empty, and the others then drop their data.
 * With eligible leader replicas the ISR is empty, and does not show which one that is.
 */
export function recoveryObstacles(context: PlanningContext, ids: readonly BrokerId[]): Finding[] {
  const down = ids.filter((id) => !context.broker(id).live);
  const othersOf = (partition: Partition): BrokerId[] => without(holdersOf(partition), ids);
  const exposed = context.snapshot.partitions.filter(
    (partition) =>
      partition.leader === null &&
      othersOf(partition).length > 0 &&
      (partition.isr.length > 0 ? partition.isr : holdersOf(partition)).some((id) => down.includes(id)),
  );
  return findingFor(
    exposed,
    "EMPTY_LEADER",
    (these) =>
      `Started with an empty disk, ${brokersPhrase(down)} could become the leader of ${these} now offline, and the other replicas would drop their data:`,
    `First start ${brokersPhrase(unique(exposed.flatMap(othersOf)))}. Where that gives no leader, elect one with kafka-leader-election --topic TOPIC --partition NUMBER --election-type unclean, which loses only what it had not copied. If every copy is lost, delete the topic.`,
  );
}

export function lostFindings({ snapshot }: PlanningContext, ids: readonly BrokerId[]): Finding[] {
  const lost = snapshot.partitions.filter(
    ({ replicas, leader }) =>
      replicas.every((id) => ids.includes(id)) || (leader === null && replicas.some((id) => ids.includes(id))),
  );
  return findingFor(
    lost,
    "NOTHING_TO_COPY_FROM",
    (these) => `There is no leader to copy ${these} from. What only ${brokersPhrase(ids)} held is lost with the disk:`,
    "If another replica is down, start that broker too.",
  );
}

function findingFor(
  partitions: readonly Partition[],
  code: string,
  messageOf: (these: string) => string,
  next: string,
): Finding[] {
  const message = messageOf(counted(partitions.length, "partition"));
  return withDetails({ code, message, details: linesByTopic(partitions), next });
}
