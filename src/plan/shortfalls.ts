import { sum, unique } from "../model/collections.ts";
import type { Finding } from "../model/errors.ts";
import { type BrokerId, partitionName } from "../model/partition.ts";
import type { GoalLevels } from "../model/plan.ts";
import { holdersOf, type Partition } from "../model/snapshot.ts";
import { formatGoalLoad } from "../model/units.ts";
import { brokersPhrase, brokersThat, counted, linesByTopic, listed } from "../model/words.ts";
import { activeGoals, type Goal, heavyPartitions } from "./goals.ts";
import type { Plan } from "./planner.ts";
import { breaksRackRule } from "./racks.ts";
import type { Site } from "./site.ts";

/** What will still be wrong after a plan that levels the cluster, and why. */
export function shortfallsOf({ site, targets, cutShort }: Plan, levels: readonly GoalLevels[]): Finding[] {
  if (cutShort === "room") {
    const message =
      "Some disks are too full to exchange replicas in one go, so this plan uses only the room that there is now.";
    return [{ code: "TOO_FULL_FOR_ONE_PLAN", message, next: "Run it again afterwards, or add a broker or disk." }];
  }
  if (cutShort === "budget") {
    return [
      {
        code: "BUDGET_SPENT",
        message: "This is the most useful part of a larger plan: the rest is over the budget.",
        next: "Run it again afterwards for the next part.",
      },
    ];
  }
  const replicasOf = (partition: Partition): readonly BrokerId[] => targets.get(partition) ?? partition.replicas;
  return [
    ...activeGoals(site).flatMap((goal) =>
      outOfReach(
        site,
        goal,
        levels.find((level) => level.goal === goal.name),
      ),
    ),
    ...unrepairedRacks(site, replicasOf),
    ...fullDisks(site, replicasOf),
    ...leftAlone(site),
  ];
}

function outOfReach(site: Site, goal: Goal, levels: GoalLevels | undefined): Finding[] {
  const outside = levels?.brokers.filter(({ after }) => !after.inBand).map(({ id }) => id) ?? [];
  if (!levels || outside.length === 0) return [];
  const heavy = heavyPartitions(site, goal).sort((a, b) => goal.loadOf(b) - goal.loadOf(a));
  const share = formatGoalLoad(goal.name, Math.max(...levels.brokers.map((broker) => broker.share)));
  const causes = heavy.map(
    (partition) =>
      `${partitionName(partition)} alone is ${formatGoalLoad(goal.name, goal.loadOf(partition))}, more than a broker's whole share of ${share}`,
  );
  return [
    {
      code: "BAND_OUT_OF_REACH",
      message: `The ${goal.name} band is out of reach for ${brokersPhrase(outside)}.`,
      details: heavy.length > 0 ? causes : otherCauses(site, goal),
      next: heavy.length > 0 ? "Give that topic more partitions, or spread its keys better." : undefined,
    },
  ];
}

function otherCauses(site: Site, goal: Goal): string[] {
  const { fill, goals, settings } = site.options;
  const fixed = site.weighed.filter((partition) => goal.loadOf(partition) > 0 && !site.mayMove(partition));
  const fixedPercent = Math.ceil((100 * sum(fixed, goal.loadOf)) / sum(site.weighed, goal.loadOf));
  const offline = site.destinations.filter(({ offlineLogDirs }) => offlineLogDirs?.length).map(({ id }) => id);
  const copies = goals.some((name) => name === "replicas" || name === "disk" || name === "network-in");
  const limits = `disk.max.load (${settings.maxDiskLoad}) and disk.max.replicas (${settings.maxReplicasPerBroker})`;
  const causes = [
    ...(fixed.length > 0
      ? [`${fixedPercent}% of this load may not move: ${listed(unique(fixed.map(({ topic }) => topic)), 5)}`]
      : []),
    ...(fill ? [`--fill lets data move only onto ${brokersPhrase(fill)}`] : []),
    ...(offline.length > 0 ? [`${brokersThat(offline, "has", "have")} an offline log directory`] : []),
    ...(copies ? [] : ["a broker can lead only what it holds, and these goals copy nothing"]),
  ];
  if (causes.length > 0) return causes;
  if (goal.carrier === "leader")
    return ["a broker can lead only the partitions that it holds in sync, and those do not divide more evenly"];
  return [
    goal.counted
      ? `the racks, ${limits} allow nothing more even`
      : `the partitions are too few or too unequal to come nearer at a fair cost, within the racks, the other goals, ${limits}`,
  ];
}

function unrepairedRacks(site: Site, replicasOf: (partition: Partition) => readonly BrokerId[]): Finding[] {
  const broken = site.usesRacks ? site.weighed.filter((partition) => breaksRackRule(site, replicasOf(partition))) : [];
  if (broken.length === 0) return [];
  return [
    {
      code: "RACKS_UNREPAIRED",
      message: `${counted(broken.length, "partition")} will still be spread unevenly over the racks.`,
      details: linesByTopic(broken),
      next: "A repair needs a goal that copies data, a topic that may move, and a broker with room in the emptier rack.",
    },
  ];
}

function fullDisks(site: Site, replicasOf: (partition: Partition) => readonly BrokerId[]): Finding[] {
  const { maxDiskLoad } = site.options.settings;
  const usedBytes = site.brokers.map(({ otherBytes = 0 }) => otherBytes);
  for (const partition of site.weighed) {
    for (const id of replicasOf(partition)) {
      const at = site.indexOf.get(id) ?? -1;
      usedBytes[at] = (usedBytes[at] ?? 0) + (partition.sizeBytes ?? 0);
    }
  }
  const full = site.destinations
    .filter(({ diskBytes = Infinity }, at) => (usedBytes[at] ?? 0) > maxDiskLoad * diskBytes)
    .map(({ id }) => id);
  if (full.length === 0) return [];
  return [
    {
      code: "DISKS_STILL_FULL",
      message: `${brokersThat(full, "stays", "stay")} past disk.max.load (${maxDiskLoad}).`,
      next: "Add a broker or disk, or shorten retention.",
    },
  ];
}

function leftAlone(site: Site): Finding[] {
  const stuck = site.weighed.filter(
    (partition) => site.isStuck(partition) && !holdersOf(partition).some((id) => site.isLeaving(id)),
  );
  if (stuck.length === 0) return [];
  const down = site.brokers
    .filter(({ id, live }) => !live && stuck.some(({ replicas }) => replicas.includes(id)))
    .map(({ id }) => id);
  return [
    {
      code: "PARTITIONS_LEFT_ALONE",
      message: `Left alone: ${counted(stuck.length, "partition")} in mid-move, without a leader, or with a replica on a dead or cordoned broker.`,
      details: linesByTopic(stuck),
      next: down.length > 0 ? `Bring back ${brokersPhrase(down)}, or use kafka-remove-brokers.` : undefined,
    },
  ];
}
