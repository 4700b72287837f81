import { lateReplicas } from "../model/cluster/observers.ts";
import { type BrokerId, isOwnTopic, partitionName } from "../model/cluster/partition.ts";
import { isMoving, type Partition, type Snapshot } from "../model/cluster/snapshot.ts";
import { sameMembers, sameOrder, unique } from "../model/collections.ts";
import { OperatorError } from "../model/errors.ts";
import type { Maintenance } from "../model/operation/marks.ts";
import type { SavedPlan } from "../model/operation/plan.ts";
import { PlanningContext } from "./context.ts";
import { chooseLeaders } from "./drain/choose-leaders.ts";
import { demotionWarnings, lostFindings, recoveryObstacles, unrestoredFindings } from "./findings/maintenance.ts";
import { refuse } from "./findings/obstacles.ts";
import { demotedLast, ledBy, newLeaderOf } from "./rules/demoted.ts";
import { refuseStale, remainingTargets } from "./saved-plan.ts";
import { movesOf, type PlanResult, type Targets } from "./targets.ts";

/**
 * Takes leadership off brokers, or gives it back, by reordering replica lists, so that Kafka's own rebalancing of
 * leaders agrees. A move whose list stays as it is stands for an election. Excluded topics take part: no replica moves.
 */
export function planMaintenance(context: PlanningContext, maintenance: Maintenance, saved?: SavedPlan): PlanResult {
  const { variant, brokerIds } = maintenance;
  if (variant === "recovery") refuse(recoveryObstacles(context, brokerIds));
  const { warnings, leftBehind, ...needed } =
    variant === "demotion" ? planDemotion(context, brokerIds) : planRestoration(context, brokerIds);
  const targets = saved ? asReviewed(context, maintenance, needed.targets, saved) : needed.targets;
  const lost = variant === "recovery" ? lostFindings(context, brokerIds) : [];
  return { context, targets, moves: movesOf(targets), warnings: [...warnings, ...lost], leftBehind };
}

/** Whether there is work besides the moves: a mark to set or lift, an order to put back, or a broker to wait for. */
export function isMaintenanceDue(snapshot: Snapshot, maintenance: Maintenance | undefined): boolean {
  if (!maintenance) return false;
  const { brokers, partitions } = snapshot;
  const subjects = brokers.filter(({ id }) => maintenance.brokerIds.includes(id));
  if (maintenance.variant === "demotion") return subjects.some(({ demoted }) => !demoted);
  const awaits = (id: BrokerId, partition: Partition): boolean => {
    const { replicas, leader, orderBefore = replicas } = partition;
    if (leader === null || !replicas.includes(id)) return false;
    return lateReplicas(snapshot, partition).includes(id) || (orderBefore[0] === id && replicas[0] !== id);
  };
  return subjects.some(({ id, live, demoted }) => demoted || !live || partitions.some((one) => awaits(id, one)));
}

type Reordering = Pick<PlanResult, "targets" | "warnings" | "leftBehind">;

function planDemotion(context: PlanningContext, ids: readonly BrokerId[]): Reordering {
  if (context.staying.every(({ id }) => context.isDemoted(id))) {
    throw new OperatorError({
      code: "NO_LEADER_LEFT",
      message: "That would leave no live broker to lead.",
      next: "Demote fewer brokers, or first give others their leadership back with --restore.",
    });
  }
  const held = context.snapshot.partitions.filter(({ replicas, leader }) =>
    [...replicas, leader ?? -1].some((id) => context.isDemoted(id)),
  );
  const targets = new Map<Partition, readonly BrokerId[]>();
  const newlyLed = new Map<Partition, readonly BrokerId[]>();
  for (const partition of held.filter((one) => one.leader !== null && !isMoving(one))) {
    const { replicas, leader } = partition;
    const [preferred = -1] = replicas;
    const isLed = context.isDemoted(leader ?? -1);
    const newLeader = isLed || context.isDemoted(preferred) ? newLeaderOf(context, partition, replicas) : undefined;
    const list = isFrozen(context, partition)
      ? replicas
      : demotedLast(context, ledBy(replicas, newLeader ?? preferred), partition);
    if (!sameOrder(list, replicas) || (isLed && newLeader === preferred)) targets.set(partition, list);
    if (list[0] === newLeader && newLeader !== preferred && !isOwnTopic(partition.topic)) newlyLed.set(partition, list);
  }
  for (const [partition, list] of spreadLeaders(context, newlyLed)) targets.set(partition, list);

  const staysLed = (partition: Partition): boolean =>
    ids.includes(partition.leader ?? -1) &&
    targets.get(partition)?.[0] !== (newLeaderOf(context, partition, targets.get(partition) ?? []) ?? -1);
  return { targets, warnings: demotionWarnings(context, ids, held.filter(staysLed)), leftBehind: [] };
}

/** A broker that is closed to new replicas may still lead. */
function spreadLeaders({ snapshot, options }: PlanningContext, newlyLed: Targets): Targets {
  const brokers = snapshot.brokers.map((broker) => ({ ...broker, excluded: false }));
  const context = new PlanningContext(
    { ...snapshot, brokers },
    { ...options, goals: ["leaders", "network-out", "cpu"] },
  );
  return newlyLed.size > 0 ? chooseLeaders(context, newlyLed) : newlyLed;
}

/** Kafka refuses a list that names a cordoned or unregistered broker, and a new list would redirect a move. */
function isFrozen(context: PlanningContext, partition: Partition, returning: readonly BrokerId[] = []): boolean {
  const isRefused = (id: BrokerId): boolean =>
    Boolean(context.broker(id).cordoned || (context.broker(id).unregistered && !returning.includes(id)));
  return isMoving(partition) || partition.replicas.some(isRefused);
}

/** Planned as if the brokers had caught up, which the operation waits for. */
function planRestoration(context: PlanningContext, ids: readonly BrokerId[]): Reordering {
  const targets = new Map<Partition, readonly BrokerId[]>();
  const frozen: Partition[] = [];
  for (const partition of context.snapshot.partitions) {
    const { replicas, leader, orderBefore = replicas } = partition;
    if (leader === null || !replicas.some((id) => ids.includes(id))) continue;
    const [originalLeader = -1] = orderBefore;
    // The interim leader for a broker that stays demoted was chosen for evenness, and stays too.
    const interimLeader =
      ids.includes(originalLeader) || !context.isDemoted(originalLeader) || context.isDemoted(replicas[0] ?? -1)
        ? originalLeader
        : replicas[0];
    const list = demotedLast(context, ledBy(orderBefore, interimLeader ?? originalLeader), partition);
    const isUnchanged = sameOrder(list, replicas);
    if (!isUnchanged && isFrozen(context, partition, ids)) frozen.push(partition);
    else if (!isUnchanged || (ids.includes(list[0] ?? -1) && leader !== list[0] && !isMoving(partition)))
      targets.set(partition, list);
  }
  return { targets, warnings: [], leftBehind: unrestoredFindings(frozen) };
}

/**
 * The lists of a saved plan, which must reorder just what needs it now. Among replicas that can take over from a
 * demoted broker, its choice stands. Elections and our own topics are no part of what was reviewed.
 */
function asReviewed(context: PlanningContext, { variant }: Maintenance, needed: Targets, saved: SavedPlan): Targets {
  const reviewed = remainingTargets(context.snapshot, saved);
  const serves = (partition: Partition, list: readonly BrokerId[], ours: readonly BrokerId[]): boolean =>
    sameOrder(list, ours) ||
    (variant === "demotion" &&
      !sameOrder(ours, partition.replicas) &&
      sameMembers(list, ours) &&
      demotedLast(context, list, partition) === list &&
      newLeaderOf(context, partition, list) === list[0]);
  const differences = unique([...needed.keys(), ...reviewed.keys()]).flatMap((partition) => {
    const [ours = partition.replicas, list = partition.replicas] = [needed.get(partition), reviewed.get(partition)];
    if (isOwnTopic(partition.topic) || serves(partition, list, ours)) return [];
    return `${partitionName(partition)} would be [${list}] by the plan, and this ${variant} needs [${ours}]`;
  });
  refuseStale(differences);
  return new Map([...needed, ...reviewed]);
}
