import { lateReplicas } from "../../model/cluster/observers.ts";
import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { FACTOR_SETTINGS, holdersOf, isMoving } from "../../model/cluster/snapshot.ts";
import { unique, without } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { operationCommand } from "../../model/operation/kinds.ts";
import type { Move } from "../../model/operation/plan.ts";
import { brokerFlag, brokersPhrase, brokersThat, counted, linesByTopic, listed } from "../../model/words.ts";
import type { PlanningContext } from "../context.ts";
import { activeGoals } from "../goals/goals.ts";
import { movesLosingRacks } from "../rules/check-moves.ts";
import { layoutWarnings } from "./given-plan.ts";
import { offlineFinding, whyClosed } from "./obstacles.ts";
import { poolWarnings } from "./placement.ts";

type Check = (context: PlanningContext, moves: readonly Move[]) => Finding | undefined;

/** A removal names those of its own brokers itself, as what it must leave behind. */
const offline: Check = (context) => {
  const leaderless = context.snapshot.partitions.filter(
    (partition) => partition.leader === null && !holdersOf(partition).some((id) => context.isLeaving(id)),
  );
  if (leaderless.length === 0) return undefined;
  const are = leaderless.length === 1 ? "is" : "are";
  const message = `${counted(leaderless.length, "partition")} ${are} offline: without a leader, nobody can read or write there.`;
  return { ...offlineFinding(leaderless, context.snapshot), message };
};

const underReplicated: Check = (context, moves) => {
  const lagging = context.snapshot.partitions.filter(
    (partition) =>
      partition.leader !== null &&
      lateReplicas(context.snapshot, partition).some((id) => !partition.adding.includes(id)),
  );
  if (lagging.length === 0) return undefined;
  const planned = byPartitionName(moves);
  const keptLagging = unique(
    lagging.flatMap((partition) =>
      without(planned.get(partitionName(partition))?.replicas ?? [], [...partition.isr, ...partition.adding]).filter(
        (id) => partition.replicas.includes(id) && context.lags(partition, id),
      ),
    ),
  );
  const keptDown = keptLagging.filter((id) => !context.broker(id).live);
  const waits = `On Kafka 3.8 to 4.2 and with ZooKeeper, their moves finish only once the replicas on ${brokersPhrase(keptLagging)} are in sync.`;
  const removeToo =
    keptDown.length > 0
      ? ` To replace those too, --cancel if this has begun, and use kafka-remove-brokers ${brokerFlag([...context.options.leaving, ...keptDown])} --delete.`
      : "";
  return {
    code: "UNDER_REPLICATED",
    message: `${counted(lagging.length, "partition")} ${lagging.length === 1 ? "is" : "are"} under-replicated.`,
    details: linesByTopic(lagging),
    next: keptLagging.length > 0 ? waits + removeToo : undefined,
  };
};

const unmeetableFactors: Check = ({ snapshot, destinations, options }) => {
  const unmet = FACTOR_SETTINGS.filter((key) => (snapshot.factorSettings[key] ?? 0) > destinations.length);
  if (unmet.length === 0 || options.leaving.length === 0) return undefined;
  return {
    code: "FACTOR_SETTINGS",
    message: `With ${counted(destinations.length, "broker")} left, Kafka cannot create topics that use these settings:`,
    details: unmet.map((key) => `${key}=${snapshot.factorSettings[key]}`),
    next: `Lower them to ${destinations.length} in server.properties.`,
  };
};

const fewerRacks: Check = (context, moves) => {
  const losing = context.options.allowFewerRacks ? movesLosingRacks(context, moves) : [];
  if (losing.length === 0) return undefined;
  const message = `${counted(losing.length, "partition")} will be on fewer racks, as --allow-fewer-racks permits.`;
  return { code: "FEWER_RACKS", message, details: linesByTopic(losing) };
};

const movesUnderWay: Check = (context) => {
  const moving = context.snapshot.partitions.filter(
    (partition) => isMoving(partition) && holdersOf(partition).some((id) => context.isLeaving(id)),
  );
  if (moving.length === 0) return undefined;
  const message = `The removal will wait for ${counted(moving.length, "reassignment")} already under way.`;
  return { code: "MOVES_UNDER_WAY", message, details: linesByTopic(moving) };
};

const closedBrokers: Check = (context) => {
  const details = context.staying.flatMap(({ id, excluded, cordoned, offlineLogDirs = [] }) => {
    if (excluded || cordoned) return whyClosed(context, id);
    return offlineLogDirs.length > 0 ? `broker ${id} has an offline log directory: ${listed(offlineLogDirs)}` : [];
  });
  return details.length > 0
    ? { code: "BROKERS_PASSED_OVER", message: "Some brokers get no new replicas:", details }
    : undefined;
};

const demotedBrokers: Check = ({ demoted }) => {
  if (demoted.length === 0) return undefined;
  return {
    code: "BROKERS_DEMOTED",
    message: `${brokersThat(demoted, "is", "are")} demoted, so the others share the leadership.`,
    next: `When the maintenance is over, run ${operationCommand({ kind: "restoration", brokerIds: demoted }, "run")}.`,
  };
};

const uncertainDisks: Check = ({ destinations }, moves) => {
  if (!moves.some(({ sizeBytes }) => sizeBytes > 0)) return undefined;
  const unknown = destinations.filter(({ diskBytes }) => diskBytes === undefined).map(({ id }) => id);
  const sharing = destinations.filter(({ sharesVolume }) => sharesVolume).map(({ id }) => id);
  const next = "Give the sizes with --disk-size.";
  if (unknown.length > 0) {
    return {
      code: "DISK_SIZE_UNKNOWN",
      message: `${brokersThat(unknown, "has", "have")} no known disk size, so room there is not checked.`,
      next,
    };
  }
  if (sharing.length === 0) return undefined;
  return {
    code: "SHARED_VOLUME",
    message: `${brokersThat(sharing, "seems", "seem")} to share a volume; each is given an equal part.`,
    next,
  };
};

const excludedTopics: Check = (context, moves) => {
  const excluded = moves.filter(({ topic }) => context.isExcludedTopic(topic));
  if (excluded.length === 0 || context.options.asGiven) return undefined;
  return {
    code: "EXCLUDED_TOPICS_MOVE",
    message: excluded.every(({ topic }) => context.rackBoundTopics.has(topic))
      ? "Topics with placement constraints move too, within their racks, since their broker is leaving:"
      : "Excluded topics move too, since their broker is leaving:",
    details: linesByTopic(excluded),
  };
};

const followerFetching: Check = (context) => {
  const { snapshot, options } = context;
  if (
    !snapshot.followerFetching ||
    !options.rebalance ||
    !activeGoals(context).some(({ name }) => name === "network-out")
  )
    return undefined;
  return {
    code: "FOLLOWER_FETCHING",
    message:
      "Consumers may fetch from followers here, so network-out is not the leader's alone. It is still counted there.",
    next: "If many consumers set client.rack, leave network-out out of --goals.",
  };
};

const CHECKS: readonly Check[] = [
  offline,
  underReplicated,
  unmeetableFactors,
  fewerRacks,
  movesUnderWay,
  closedBrokers,
  demotedBrokers,
  uncertainDisks,
  excludedTopics,
  followerFetching,
];

export function planWarnings(context: PlanningContext, moves: readonly Move[]): Finding[] {
  const { snapshot, options } = context;
  const layout = options.asGiven && !options.reopens ? layoutWarnings({ snapshot, moves }) : [];
  const heeded = layout.filter(({ code }) => options.rackAware || code !== "RACK_SPREAD");
  return [...heeded, ...poolWarnings(context, moves), ...CHECKS.flatMap((check) => check(context, moves) ?? [])];
}
