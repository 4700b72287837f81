import { type Finding, OperatorError } from "../model/errors.ts";
import { type BrokerId, comparePartitions, isOwnTopic } from "../model/partition.ts";
import type { Move, SavedPlan } from "../model/plan.ts";
import type { Partition, Snapshot } from "../model/snapshot.ts";
import { counted, linesByTopic } from "../model/words.ts";
import { chooseLeaders } from "./choose-leaders.ts";
import {
  brokerObstacles,
  factorObstacles,
  hungMoveObstacles,
  keptBrokerObstacles,
  offlineFinding,
  roomObstacles,
} from "./obstacles.ts";
import { ownTopicTargets } from "./own-topics.ts";
import { placeReplicas, type Targets } from "./place-replicas.ts";
import { ruleViolations } from "./rules.ts";
import { remainingTargets } from "./saved-plan.ts";
import { type PlanOptions, Site } from "./site.ts";
import { planWarnings } from "./warnings.ts";

export interface RemovalPlan {
  /** Sorted by topic and partition. */
  readonly moves: readonly Move[];
  readonly warnings: readonly Finding[];
  /** What will still be on the leaving brokers after these moves, and so keeps them from retiring. */
  readonly leftBehind: readonly Finding[];
}

/**
 * Plans the removal of `options.leaving`, or takes the moves of a saved plan; throws where it cannot work.
 *
 * Must hold: only the leaving brokers' replicas move, each to a live, open broker with room, under the rack rule.
 * The bytes copied are therefore fixed, and the freedom that remains goes into evenness.
 * The same cluster gives the same plan, in whatever order it is listed.
 */
export function planRemoval(cluster: Snapshot, options: PlanOptions, saved?: SavedPlan): RemovalPlan {
  const snapshot = { ...cluster, partitions: cluster.partitions.toSorted(comparePartitions) };
  const site = new Site(snapshot, options);
  refuse(brokerObstacles(site));

  const savedTargets = saved && remainingTargets(snapshot, saved);
  const stranded = snapshot.partitions.filter(({ replicas }) => replicas.some((id) => site.isLeaving(id)));
  const offline = [...new Set([...stranded, ...(savedTargets?.keys() ?? [])])].filter(({ leader }) => leader === null);
  const isMovable = ({ topic, leader }: Partition): boolean => leader !== null && !isOwnTopic(topic);
  const toMove = [...(savedTargets?.keys() ?? stranded)].filter(isMovable);
  refuse([
    ...offlineObstacles(site, offline),
    ...factorObstacles(site, toMove),
    ...keptBrokerObstacles(site, toMove),
    ...hungMoveObstacles(site),
  ]);

  const ownTargets = ownTopicTargets(site);
  const targets = savedTargets ? new Map([...savedTargets, ...ownTargets]) : chooseTargets(site, toMove, ownTargets);
  const moves = [...targets].flatMap(([partition, replicas]) => moveOf(partition, replicas)).sort(comparePartitions);
  refuse(ruleViolations(site, moves));

  const unplanned = stranded.filter((partition) => isMovable(partition) && !targets.has(partition));
  const leftBehind = [...(offline.length > 0 ? [offlineFinding(offline)] : []), ...unplannedFindings(unplanned)];
  return { moves, warnings: planWarnings(site, moves), leftBehind };
}

/** None for a partition without a leader. */
export function moveOf(
  { topic, partition, replicas: from, leader, sizeBytes = 0 }: Partition,
  replicas: readonly BrokerId[],
): Move[] {
  return leader === null ? [] : [{ topic, partition, from, replicas, source: leader, sizeBytes }];
}

function chooseTargets(site: Site, toMove: readonly Partition[], ownTargets: Targets): Targets {
  const largestFirst = toMove.toSorted((a, b) => (b.sizeBytes ?? 0) - (a.sizeBytes ?? 0));
  const { targets, unplaced } = placeReplicas(site, largestFirst, ownTargets);
  refuse(roomObstacles(site, unplaced));
  return chooseLeaders(site, new Map([...targets, ...ownTargets]));
}

function offlineObstacles({ options }: Site, offline: readonly Partition[]): Finding[] {
  const blocking = options.skipOffline ? [] : offline.filter(({ topic }) => !isOwnTopic(topic));
  if (blocking.length === 0) return [];
  const finding = offlineFinding(blocking);
  return [{ ...finding, next: `${finding.next} To repair the other partitions meanwhile, add --skip-offline.` }];
}

function unplannedFindings(unplanned: readonly Partition[]): Finding[] {
  if (unplanned.length === 0) return [];
  return [
    {
      code: "NOT_IN_PLAN",
      message: `The saved plan leaves ${counted(unplanned.length, "partition")} on a leaving broker, which blocks its retirement.`,
      details: linesByTopic(unplanned),
      next: "Plan the rest with --dry-run --output FILE, or run --delete without --plan.",
    },
  ];
}

function refuse(findings: readonly Finding[]): void {
  if (findings.length > 0) throw new OperatorError(findings);
}
