import { addedIdsOf } from "../model/cluster/added-brokers.ts";
import { lateReplicas } from "../model/cluster/observers.ts";
import { type BrokerId, isOwnTopic } from "../model/cluster/partition.ts";
import { type Partition, willBeInSync } from "../model/cluster/snapshot.ts";
import { sameMembers, sum, Tally } from "../model/collections.ts";
import { expectedMs } from "../model/operation/estimate.ts";
import type { Maintenance } from "../model/operation/marks.ts";
import {
  addedBy,
  type Balance,
  type BrokerLoad,
  bytesCopiedBy,
  copiedTo,
  DEFAULT_GOALS,
  diskBytesOf,
  type GoalName,
  isElection,
  type MaintenanceSummary,
  type Move,
  type PlanSummary,
} from "../model/operation/plan.ts";
import type { PlanningContext } from "./context.ts";
import { crossRackOf } from "./cross-rack.ts";
import { leadersOf } from "./elections.ts";
import { measureGoals } from "./goals/measure.ts";
import { dirChangesOf, measureLogDirGoal } from "./log-dirs/usage.ts";
import type { PlanResult, Targets } from "./targets.ts";
import { networkChanges } from "./what-if/loads.ts";

export function summarizePlan(
  { context, moves, targets, leastBytes, leastBytesByPool }: Omit<PlanResult, "warnings" | "leftBehind">,
  throttleBytesPerSec: number,
  maxMovesPerBroker?: number,
): PlanSummary {
  const before = new Map(context.brokers.map(({ id }) => [id, { replicas: 0, leaders: 0, bytes: 0 }]));
  for (const { replicas, sizeBytes = 0 } of context.snapshot.partitions) addLoad(before, replicas, sizeBytes, 1);
  const after = structuredClone(before);
  for (const [{ replicas, sizeBytes = 0 }, target] of targets) {
    addLoad(after, replicas, sizeBytes, -1);
    addLoad(after, target, sizeBytes, 1);
  }
  const replicasMoved = sum(moves, (move) => addedBy(move).length);

  const leading = actualLeadersOf(context, targets);

  const { maintenance, reopens, asGiven } = context.options;
  // At most: what a broker has of a replica that is out of sync is not known here.
  const resyncBytes =
    maintenance?.variant === "recovery"
      ? maintenance.brokerIds.map((id) => sum(behindOn(context, id), ({ sizeBytes = 0 }) => sizeBytes))
      : [];

  const forcedCopies = ({ from, replicas }: Move): number =>
    Math.max(0, replicas.length - from.filter((id) => !context.isLeaving(id)).length);
  const balance = context.options.rebalance && balanceOf(context, targets, moves);
  const [addedBrokers, networkOf] = [addedIdsOf(context.snapshot), networkChanges(context, targets)];
  return {
    clusterId: context.snapshot.clusterId,
    ...(addedBrokers.length > 0 && { addedBrokers }),
    variant: reopens ? "rollback" : asGiven ? "reassignment" : undefined,
    maintenance: maintenance && summarizeMaintenance(context, maintenance, targets),
    emptying: context.options.emptying,
    balance,
    dirs: balance ? balance.dirs : dirChangesOf(context, moves),
    moves,
    replicasMoved,
    leadersChanged: moves.filter(({ from, replicas }) => from[0] !== replicas[0]).length,
    elections: moves.filter(isElection).length,
    bytesToCopy: sum(moves, bytesCopiedBy) + sum(resyncBytes, (bytes) => bytes),
    leastBytes: Math.max(
      leastBytes ?? 0,
      context.options.leaving.length > 0 ? sum(moves, (move) => move.sizeBytes * forcedCopies(move)) : 0,
    ),
    pools:
      leastBytesByPool &&
      context.byPool.flatMap(({ options: { pool }, destinations }) => {
        if (pool === undefined) return [];
        const own = moves.filter(({ topic }) => context.pools?.ofTopic(topic) === pool);
        const brokerIds = destinations.map(({ id }) => id);
        return {
          name: pool,
          brokerIds,
          bytesToCopy: sum(own, bytesCopiedBy),
          leastBytes: leastBytesByPool.get(pool) ?? 0,
        };
      }),
    crossRack: crossRackOf(context, moves, targets, (some) => expectedMs(some, throttleBytesPerSec, maxMovesPerBroker)),
    tiered: tieredOf(moves),
    unsizedMoves: [...targets.keys()].filter(({ sizeBytes }) => sizeBytes === undefined).length,
    throttleBytesPerSec,
    expectedMs:
      expectedMs(moves, throttleBytesPerSec, maxMovesPerBroker) +
      (1000 * Math.max(0, ...resyncBytes)) / throttleBytesPerSec,
    brokers: context.brokers
      .toSorted((a, b) => a.id - b.id)
      .map(({ id, rack, live, added, excluded, cordoned, diskBytes, otherBytes = 0 }) => ({
        id,
        rack,
        live,
        leaving: context.isLeaving(id),
        added,
        replacedBy: context.replacements?.[id],
        excluded: Boolean(excluded || cordoned),
        demoted: context.isDemoted(id),
        diskBytes,
        otherBytes,
        before: before.get(id) as BrokerLoad,
        after: after.get(id) as BrokerLoad,
        actualLeaders: { before: leading.before.of(id), after: leading.after.of(id) },
        network: networkOf(id),
      })),
  };
}

function tieredOf(moves: readonly Move[]): PlanSummary["tiered"] {
  const tiered = moves.filter(({ diskBytes }) => diskBytes !== undefined);
  const replicas = sum(tiered, (move) => copiedTo(move).length);
  const diskBytes = sum(tiered, (move) => diskBytesOf(move) * copiedTo(move).length);
  return replicas > 0 ? { replicas, localBytes: sum(tiered, bytesCopiedBy), diskBytes } : undefined;
}

function actualLeadersOf(context: PlanningContext, targets: Targets): Record<"before" | "after", Tally<BrokerId>> {
  const { maintenance } = context.options;
  const awaited = maintenance && maintenance.variant !== "demotion" ? maintenance.brokerIds : [];
  const leaderAfter = (partition: Partition, leader: BrokerId): BrokerId => {
    const list = targets.get(partition);
    if (!list) return leader;
    const canLead = (id: BrokerId): boolean => awaited.includes(id) || willBeInSync(partition, id);
    const [preferred = -1] = list;
    if (canLead(preferred) && !context.isDemoted(preferred)) return preferred;
    return list.includes(leader) ? leader : (list.find(canLead) ?? leader);
  };
  const [before, after] = [new Tally<BrokerId>(), new Tally<BrokerId>()];
  for (const partition of context.snapshot.partitions) {
    if (partition.leader === null) continue;
    before.add(partition.leader);
    after.add(leaderAfter(partition, partition.leader));
  }
  return { before, after };
}

function summarizeMaintenance(
  context: PlanningContext,
  maintenance: Maintenance,
  targets: Targets,
): MaintenanceSummary {
  const awaited = maintenance.variant === "demotion" ? [] : maintenance.brokerIds;
  const elected = [...targets].filter(
    ([{ leader, isr }, [first = -1]]) => first !== leader && [...isr, ...awaited].includes(first),
  );
  return {
    ...maintenance,
    elections: elected.length,
    replicasBehind: sum(awaited, (id) => behindOn(context, id).length),
  };
}

function behindOn({ snapshot }: PlanningContext, id: BrokerId): Partition[] {
  return snapshot.partitions.filter(
    (one) => one.leader !== null && one.replicas.includes(id) && lateReplicas(snapshot, one).includes(id),
  );
}

export function balanceOf(context: PlanningContext, targets: Targets, moves: readonly Move[] = []): Balance {
  const { goals, tolerancePercent } = context.options;
  const dirs = dirChangesOf(context, moves);
  const levels = [...measureGoals(context, targets), ...measureLogDirGoal(context, dirs ?? [])];
  // Most clusters have one disk a broker and no measured CPU, and need not hear of that unless they have asked.
  const isMissed = (goal: GoalName): boolean =>
    goal === "cpu"
      ? !sameMembers(goals, DEFAULT_GOALS)
      : goal !== "topics" && (goal !== "log-dirs" || goals.length === 1);
  const goalsWithoutData = goals.filter((goal) => isMissed(goal) && !levels.some((measured) => measured.goal === goal));
  const offlinePartitions = context.snapshot.partitions.filter(({ leader }) => leader === null).length;
  const ownReplicas = sum(context.snapshot.partitions, ({ topic, replicas }) =>
    isOwnTopic(topic) ? replicas.length : 0,
  );
  return {
    levels,
    dirs,
    leaders: leadersOf(context),
    offlinePartitions,
    ownReplicas,
    goalsWithoutData,
    tolerancePercent,
  };
}

function addLoad(
  loads: ReadonlyMap<BrokerId, { replicas: number; leaders: number; bytes: number }>,
  replicas: readonly BrokerId[],
  sizeBytes: number,
  sign: number,
): void {
  for (const id of replicas) {
    const load = loads.get(id);
    if (!load) continue;
    load.replicas += sign;
    load.bytes += sign * sizeBytes;
    if (id === replicas[0]) load.leaders += sign;
  }
}
