import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../model/cluster/partition.ts";
import { holdersOf, isMoving, type Partition, type Snapshot } from "../model/cluster/snapshot.ts";
import type { Finding } from "../model/errors.ts";
import { withDetails } from "../model/errors.ts";
import type { SavedPlan } from "../model/operation/plan.ts";
import { counted, linesByTopic } from "../model/words.ts";
import { balance } from "./balance/balance.ts";
import { balanceByPool } from "./balance/by-pool.ts";
import { PlanningContext, type SearchOptions, sortedSnapshot } from "./context.ts";
import { chooseLeaders } from "./drain/choose-leaders.ts";
import { placeReplicas } from "./drain/place-replicas.ts";
import { replacementObstacles, replacementTargets, replacementWarnings } from "./drain/replacements.ts";
import { withElections } from "./elections.ts";
import { loweringObstacles } from "./findings/factor.ts";
import {
  brokerObstacles,
  factorObstacles,
  fillObstacles,
  hungMoveObstacles,
  keptBrokerObstacles,
  offlineFinding,
  refuse,
  roomObstacles,
  unplannedFindings,
} from "./findings/obstacles.ts";
import { planWarnings } from "./findings/warnings.ts";
import { planWithDirs } from "./log-dirs/plan-with-dirs.ts";
import { planMaintenance } from "./maintenance.ts";
import { ownTopicTargets } from "./own-topics.ts";
import { checkedMoves } from "./rules/check-moves.ts";
import { withDemotedLast } from "./rules/demoted.ts";
import { withPreferredRacksFirst } from "./rules/leader-racks.ts";
import { remainingTargets } from "./saved-plan.ts";
import { withSenders } from "./senders.ts";
import type { PlanResult, Targets } from "./targets.ts";

/**
 * Drains `options.leaving`, balances the cluster if asked to, or takes the moves of a saved plan. Throws where that
 * cannot work. The same cluster gives the same plan, in whatever order it is listed.
 *
 * A plain removal moves the leaving brokers' replicas and nothing else. The bytes that it copies are therefore fixed,
 * and the freedom that remains goes into evenness.
 */
export function planMoves(cluster: Snapshot, options: SearchOptions, saved?: SavedPlan): PlanResult {
  options.rebalance?.onProgress?.(0);
  return withElections(planWithDirs(cluster, options, saved, planBetweenBrokers), saved);
}

function planBetweenBrokers(cluster: Snapshot, options: SearchOptions, saved?: SavedPlan): PlanResult {
  const snapshot = sortedSnapshot(cluster);
  const context = new PlanningContext(snapshot, options);
  if (options.maintenance) return planMaintenance(context, options.maintenance, saved);
  refuse([...brokerObstacles(context), ...fillObstacles(context)]);

  const savedTargets = saved && remainingTargets(snapshot, saved, options.asGiven);
  const isOnLeavingBroker = (brokers: readonly BrokerId[]): boolean => brokers.some((id) => context.isLeaving(id));
  const held =
    options.leaving.length === 0
      ? []
      : snapshot.partitions.filter((partition) => isOnLeavingBroker(holdersOf(partition)));
  const stranded = held.filter(({ replicas }) => isOnLeavingBroker(replicas));
  const offline = [...new Set([...held, ...(savedTargets?.keys() ?? [])])].filter(({ leader }) => leader === null);
  const isMovable = ({ topic, leader }: Partition): boolean => leader !== null && !isOwnTopic(topic);
  const keptPart = (partition: Partition): Partition => ({
    ...partition,
    replicas: partition.replicas.filter((id) => savedTargets?.get(partition)?.includes(id)),
  });
  const toMove = [...(savedTargets?.keys() ?? stranded)].filter(isMovable);
  refuse([
    ...offlineObstacles(context, offline),
    ...replacementObstacles(context, toMove),
    ...(options.asGiven || context.replacements ? [] : factorObstacles(context, toMove)),
    ...keptBrokerObstacles(context, options.asGiven ? toMove.map(keptPart) : toMove),
    ...hungMoveObstacles(context),
    ...loweringObstacles(context, toMove, (partition) => (savedTargets?.get(partition) ?? partition.replicas).length),
  ]);

  const chosen = savedTargets ? { targets: savedTargets } : chooseTargets(context, toMove);
  // A plan that someone has reviewed is refused, and never changed, where it would undo a demotion.
  const isReviewed = savedTargets !== undefined && !options.reopens;
  const byRack = (lists: Targets): Targets => (context.replacements ? lists : withPreferredRacksFirst(context, lists));
  const targets = new Map([
    ...(isReviewed
      ? chosen.targets
      : withDemotedLast(context, options.reopens ? chosen.targets : byRack(chosen.targets))),
    ...withDemotedLast(context, ownTopicTargets(context)),
  ]);
  const moves = withSenders(context, checkedMoves(context, targets), targets);
  const unplanned = stranded.filter((partition) => isMovable(partition) && !targets.has(partition));
  const notInPlan = unplannedFindings(unplanned, "on a leaving broker, which cannot be removed until it is empty");
  return {
    ...chosen,
    context,
    targets,
    moves,
    warnings: [
      ...planWarnings(context, moves),
      ...replacementWarnings(context, toMove),
      ...begunElsewhere(context, saved),
    ],
    leftBehind: withDetails(offlineFinding(offline, context.snapshot), ...notInPlan),
  };
}

function chooseTargets(
  context: PlanningContext,
  toMove: readonly Partition[],
): Pick<PlanResult, "targets" | "leastBytes" | "leastBytesByPool" | "cutShort"> {
  if (context.replacements) return { targets: replacementTargets(context, toMove) };
  if (context.pools && context.options.rebalance) return balanceByPool(context, context.pools, toMove);
  const { targets, unplaced } = placeReplicas(context, toMove, { evenOut: !context.options.rebalance });
  refuse(roomObstacles(context, unplaced));
  return context.options.rebalance ? balance(context, targets) : { targets: chooseLeaders(context, targets) };
}

function offlineObstacles({ options, snapshot }: PlanningContext, offline: readonly Partition[]): Finding[] {
  const blocking = options.skipOffline ? [] : offline.filter(({ topic }) => !isOwnTopic(topic));
  if (blocking.length === 0) return [];
  const finding = offlineFinding(blocking, snapshot);
  if (options.leaving.length === 0) return [finding];
  return [{ ...finding, next: `${finding.next} To repair the other partitions meanwhile, add --skip-offline.` }];
}

/** A removal waits for such moves, and so does a plan that is taken as given. */
function begunElsewhere({ snapshot, options }: PlanningContext, saved: SavedPlan | undefined): Finding[] {
  if (!saved || options.asGiven || options.leaving.length > 0) return [];
  const planned = byPartitionName(saved.moves);
  const begun = snapshot.partitions.filter((partition) => isMoving(partition) && planned.has(partitionName(partition)));
  return withDetails({
    code: "MOVES_UNDER_WAY",
    message: `Something else is already moving ${counted(begun.length, "partition")} of this plan, which may outlast this command.`,
    details: linesByTopic(begun),
    next: "To wait for that, use kafka-reassign-partitions --verify --wait with the same file.",
  });
}
