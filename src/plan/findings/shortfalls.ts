import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Broker } from "../../model/cluster/snapshot.ts";
import { holdersOf, type Partition } from "../../model/cluster/snapshot.ts";
import { sum, Tally, unique } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { withDetails } from "../../model/errors.ts";
import type { GoalLevels } from "../../model/operation/plan.ts";
import { formatGoalLoad } from "../../model/units.ts";
import { brokersPhrase, brokersThat, counted, linesByTopic, listed } from "../../model/words.ts";
import type { PlanningContext } from "../context.ts";
import { activeGoals, type Goal, LEADERS_GOAL, REPLICAS_GOAL } from "../goals/goals.ts";
import { spreadOf } from "../goals/topics.ts";
import { dirChangesOf, fullDirFindings, sharedVolumeFindings, unevenDirFindings } from "../log-dirs/usage.ts";
import { breaksRackRule } from "../rules/racks.ts";
import type { PlanResult, Targets } from "../targets.ts";
import { placementFaults, unpooledCause } from "./placement.ts";

type ReplicasOf = (partition: Partition) => readonly BrokerId[];

/** What will still be wrong after a rebalance, and why. */
export function shortfallsOf(
  { context, targets, moves, cutShort }: PlanResult,
  levels: readonly GoalLevels[],
): Finding[] {
  const unreached = activeGoals(context).flatMap((goal) => outOfReach(context, goal, levels));
  const heavy = heavyFindings(
    levels,
    ({ brokers }) => unreached.length === 0 || brokers.every(({ after }) => after.nearBand),
  );
  const dirs = context.options.keepsDirs ? undefined : dirChangesOf(context, moves);
  const faults = [...faultsOf(context, targets), ...fullDirFindings(context, dirs)].map((fault) => ({
    ...fault,
    message: `Not fixed by this plan. ${fault.message}`,
  }));
  const cut = cutShort === "budget" && moves.length === 0 ? NOTHING_FITS : cutShort && CUT_SHORT[cutShort];
  const uneven = cut ? [cut] : [...unreached, ...heavy, ...unevenDirFindings(context, levels)];
  return [...uneven, ...faults, ...sharedVolumeFindings(context, dirs), ...leftAlone(context)];
}

/** What is wrong once `targets` are reached, besides loads outside their bands. */
export function faultsOf(context: PlanningContext, targets: Targets): Finding[] {
  const replicasOf: ReplicasOf = (partition) => targets.get(partition) ?? partition.replicas;
  return [
    ...placementFaults(context, targets),
    ...unrepairedRacks(context, replicasOf),
    ...fullBrokers(context, replicasOf),
    ...unevenTopics(context, targets),
  ];
}

const CUT_SHORT: Readonly<Record<NonNullable<PlanResult["cutShort"]>, Finding>> = {
  room: {
    code: "TOO_FULL_FOR_ONE_PLAN",
    message:
      "Some disks are too full to exchange replicas in one go, so this plan uses only the room that there is now.",
    next: "Run it again afterwards, or add a broker or disk.",
  },
  budget: {
    code: "BUDGET_SPENT",
    message: "This is the most useful part of a larger plan. The rest is over the limit on bytes or moves.",
    next: "Run it again afterwards for the next part.",
  },
};

const NOTHING_FITS: Finding = {
  code: "BUDGET_SPENT",
  message: "There is more to move, but none of it fits within the limit on bytes or moves.",
  next: "Raise --max-bytes or --max-moves. They must allow all the copies that the plan makes of one partition.",
};

function outOfReach(context: PlanningContext, goal: Goal, levels: readonly GoalLevels[]): Finding[] {
  const { brokers = [], setAside } = levels.find((measured) => measured.goal === goal.name) ?? {};
  const outside = brokers.filter(({ after }) => !after.nearBand).map(({ id }) => id);
  const message = `For ${goal.name}, this plan cannot bring ${brokersPhrase(outside)} close enough to a fair share.`;
  if (outside.length === 0 || (setAside && obstaclesTo(context, goal).length === 0)) return [];
  return [{ code: "BAND_OUT_OF_REACH", message, details: causesOf(context, goal) }];
}

/** Names the partitions that no band can hold. `isLevel` says that the brokers are as level as those allow. */
export function heavyFindings(levels: readonly GoalLevels[], isLevel: (levels: GoalLevels) => boolean): Finding[] {
  return levels.flatMap((measured) => {
    const { goal, setAside = [] } = measured;
    return withDetails({
      code: "BAND_OUT_OF_REACH",
      message: isLevel(measured)
        ? `For ${goal}, some partitions are too large for an even spread, and the brokers are as even as they allow:`
        : `For ${goal}, these partitions are too large for an even spread, so only the other brokers are balanced:`,
      details: setAside.map(
        ({ name, load }) => `${name} alone is ${formatGoalLoad(goal, load)}, which fills a broker's share`,
      ),
      next: "For a more even cluster, give such a topic more partitions with kafka-topics --alter, or spread its keys better.",
    });
  });
}

/** What the options and the cluster's faults put in the way of a goal. */
export function obstaclesTo(context: PlanningContext, goal: Goal): string[] {
  const { fill, goals } = context.options;
  const fixed = context.balancedPartitions.filter(
    (partition) => goal.loadOf(partition) > 0 && !context.mayMove(partition),
  );
  const fixedPercent = Math.floor((100 * sum(fixed, goal.loadOf)) / sum(context.balancedPartitions, goal.loadOf));
  const offline = context.destinations.filter(({ offlineLogDirs }) => offlineLogDirs?.length).map(({ id }) => id);
  const copies = goals.some((name) => name === "replicas" || name === "disk" || name === "network-in");
  return [
    ...(fixed.length > 0
      ? [`${fixedPercent}% of this load may not move: ${listed(unique(fixed.map(({ topic }) => topic)), 5)}`]
      : []),
    ...(fill ? [`--fill lets data move only onto ${brokersPhrase(fill)}`] : []),
    ...(offline.length > 0 ? [`${brokersThat(offline, "has", "have")} an offline log directory`] : []),
    ...(copies ? [] : ["a broker can lead only what it holds, and these goals copy nothing"]),
  ];
}

function causesOf(context: PlanningContext, goal: Goal): string[] {
  const { goals, settings } = context.options;
  const limits = `disk.max.load (${settings.maxDiskLoad}) and disk.max.replicas (${settings.maxReplicasPerBroker})`;
  const causes = obstaclesTo(context, goal);
  if (
    goal.carrier === "leader" &&
    goals.includes("topics") &&
    context.balancedPartitions.some(({ topic }) => context.isExcludedTopic(topic))
  )
    causes.push(
      `with these topics excluded, the goals topics and ${goal.name} cannot both be met, and topics comes first`,
    );
  if (causes.length > 0) return causes;
  if (goal.carrier === "leader")
    return ["a broker can lead only the partitions that it holds in sync, and those do not divide more evenly"];
  return [
    goal.counted
      ? `the racks, ${limits} allow nothing more even`
      : `the partitions are too few or too unequal: a more even layout would copy too much data, given the racks, the other goals, ${limits}`,
  ];
}

function unrepairedRacks(context: PlanningContext, replicasOf: ReplicasOf): Finding[] {
  const broken = context.usesRacks
    ? context.balancedPartitions.filter((partition) => breaksRackRule(context, partition.topic, replicasOf(partition)))
    : [];
  const cause = unpooledCause(context, broken);
  return withDetails({
    code: "RACKS_UNREPAIRED",
    message: `Uneven over the racks: ${counted(broken.length, "partition")}.`,
    details: [...(cause?.details ?? []), ...linesByTopic(broken)],
    next:
      cause?.next ??
      "To fix this, check that --goals has one that copies data, such as replicas, that the topic is not excluded, and that a broker in the emptier rack has room.",
  });
}

function fullBrokers(context: PlanningContext, replicasOf: ReplicasOf): Finding[] {
  const { maxDiskLoad, maxReplicasPerBroker } = context.options.settings;
  const [bytes, replicas] = [new Tally<BrokerId>(), new Tally<BrokerId>()];
  for (const partition of context.balancedPartitions) {
    for (const id of replicasOf(partition)) {
      bytes.add(id, partition.sizeBytes ?? 0);
      replicas.add(id);
    }
  }
  const past = (limit: string, isPast: (broker: Broker) => boolean): Finding[] => {
    const ids = context.destinations.filter(isPast).map(({ id }) => id);
    if (ids.length === 0) return [];
    const held = context.balancedPartitions.filter((partition) => replicasOf(partition).some((id) => ids.includes(id)));
    return [
      {
        code: "BROKERS_FULL",
        message: `Past ${limit}: ${brokersPhrase(ids)}.`,
        next: "Add a broker or a disk, or delete data that is no longer needed.",
        ...unpooledCause(context, held),
      },
    ];
  };
  const isFull = ({ id, otherBytes = 0, diskBytes = Infinity }: Broker): boolean =>
    otherBytes + bytes.of(id) > maxDiskLoad * diskBytes;
  return [
    ...past(`disk.max.load (${maxDiskLoad})`, isFull),
    ...past(`disk.max.replicas (${maxReplicasPerBroker})`, ({ id }) => replicas.of(id) > maxReplicasPerBroker),
  ];
}

function unevenTopics(context: PlanningContext, targets: Targets): Finding[] {
  if (!context.options.goals.includes("topics")) return [];
  const amounts = [REPLICAS_GOAL, LEADERS_GOAL].flatMap((goal) => {
    const misplaced = sum(context.byPool, (pool) => {
      const { above, below } = spreadOf(pool, goal, targets).tally();
      return Math.max(above, below);
    });
    return misplaced > 0 ? counted(misplaced, goal.carrier) : [];
  });
  return amounts.length === 0
    ? []
    : [{ code: "TOPICS_UNEVEN", message: `Topics are uneven over the brokers, by ${listed(amounts)}.` }];
}

function leftAlone(context: PlanningContext): Finding[] {
  const stuck = context.balancedPartitions.filter(
    (partition) => context.isStuck(partition) && !holdersOf(partition).some((id) => context.isLeaving(id)),
  );
  const down = context.brokers
    .filter(({ id, live }) => !live && stuck.some(({ replicas }) => replicas.includes(id)))
    .map(({ id }) => id);
  return withDetails({
    code: "PARTITIONS_LEFT_ALONE",
    message: `Left alone: ${counted(stuck.length, "partition")} in mid-move, without a leader, or with a replica on a dead or cordoned broker.`,
    details: linesByTopic(stuck),
    next: down.length > 0 ? `Bring back ${brokersPhrase(down)}, or use kafka-remove-brokers.` : undefined,
  });
}
