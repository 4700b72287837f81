import { type BrokerId, partitionName } from "../../model/cluster/partition.ts";
import { DEFAULT_POOL } from "../../model/cluster/placement-policy.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { sameMembers, sum } from "../../model/collections.ts";
import { type Finding, withDetails } from "../../model/errors.ts";
import { formatBytes } from "../../model/units.ts";
import { brokersPhrase, counted, linesByTopic, listed } from "../../model/words.ts";
import type { PlanningContext } from "../context.ts";
import { whyClosed } from "../findings/obstacles.ts";
import { breaksRackRule } from "../rules/racks.ts";
import { Room } from "../rules/room.ts";
import type { Targets } from "../targets.ts";

/** `--replace-with`: there is nothing to choose, so all that is left is to find out whether it can work. */

export function replacementTargets(context: PlanningContext, toMove: readonly Partition[]): Targets {
  return new Map(
    toMove.map((partition) => {
      // A cancelled move can reorder the replicas, so the order from before the removal counts.
      const originalOrder = context.snapshot.listsBeforeSwap?.get(partitionName(partition)) ?? [];
      return [
        partition,
        context.replaced(sameMembers(originalOrder, partition.replicas) ? originalOrder : partition.replicas),
      ];
    }),
  );
}

/** Why the replacements cannot work, if so. Those of empty brokers are checked only for their pool. */
export function replacementObstacles(context: PlanningContext, toMove: readonly Partition[]): Finding[] {
  const faults = Object.entries(context.replacements ?? {}).flatMap(([leavingId, replacement]) => {
    const toTakeOver = toMove.filter(({ replicas }) => replicas.includes(Number(leavingId)));
    const messagePrefix = `Broker ${replacement} cannot replace broker ${leavingId}`;
    if (toTakeOver.length === 0) return poolObstacle(context, Number(leavingId), replacement, messagePrefix) ?? [];
    return (
      ineligibleObstacle(context, replacement, messagePrefix) ??
      poolObstacle(context, Number(leavingId), replacement, messagePrefix) ??
      duplicateReplicaObstacle(toTakeOver, replacement, messagePrefix) ??
      storageObstacle(context, toTakeOver, replacement, messagePrefix) ??
      []
    );
  });
  if (faults.length > 0 || !context.replacements || context.options.allowFewerRacks) return faults;
  const losingRack = toMove.filter((partition) => losesRack(context, partition));
  return withDetails({
    code: "FEWER_RACKS",
    message: `With these replacements, ${counted(losingRack.length, "partition")} would end up on fewer racks, so that losing one rack would take more of their replicas.`,
    details: losingRack.length > 0 ? [...rackChanges(context), ...linesByTopic(losingRack)] : [],
    next: "Check the order of --replace-with, choose brokers in other racks, or accept this with --allow-fewer-racks.",
  });
}

/** With more replicas than racks, or a dead broker whose rack is unknown, a partition can become unevenly spread without spanning fewer racks. */
export function replacementWarnings(context: PlanningContext, toMove: readonly Partition[]): Finding[] {
  const unevenlySpread = (context.replacements ? toMove : []).filter(
    ({ topic, replicas }) =>
      breaksRackRule(context, topic, context.replaced(replicas)) && !breaksRackRule(context, topic, replicas),
  );
  const poolChanges = Object.entries(context.replacements ?? {}).flatMap(([leavingId, replacement]) => {
    const change = poolChangeOf(context, Number(leavingId), replacement);
    return change ? `broker ${replacement} goes from pool ${change.from} to pool ${change.to}` : [];
  });
  return withDetails(
    {
      code: "REPLACEMENT_CHANGES_POOL",
      message: "A replacement joins the pool of the broker that it replaces, which changes the placement policy:",
      details: poolChanges,
      next: "Afterwards, correct your policy file, and run kafka-rebalance-cluster --rebalance to bring every topic to its pool.",
    },
    {
      code: "RACK_SPREAD",
      message: `The replacements spread ${counted(unevenlySpread.length, "partition")} over the racks less evenly than they could be:`,
      details: linesByTopic(unevenlySpread),
      next: "Afterwards, kafka-rebalance-cluster --rebalance mends that.",
    },
  );
}

/** Where the replacement would be taken out of a named pool. The context's own pools have that change already. */
function poolChangeOf(
  { options, snapshot }: PlanningContext,
  leavingId: BrokerId,
  replacement: BrokerId,
): { from: string; to: string } | undefined {
  const pools = Object.entries((options.placement ?? snapshot.placement)?.pools ?? {});
  const poolOf = (id: BrokerId): string => pools.find(([, ids]) => ids.includes(id))?.[0] ?? DEFAULT_POOL;
  const [from, to] = [poolOf(replacement), poolOf(leavingId)];
  return from === DEFAULT_POOL || from === to ? undefined : { from, to };
}

/** A policy holds up neither the repair of a dead broker, nor a replacement that is under way. */
function poolObstacle(
  context: PlanningContext,
  leavingId: BrokerId,
  replacement: BrokerId,
  messagePrefix: string,
): Finding | undefined {
  const { live, replacedBy } = context.broker(leavingId);
  const change = poolChangeOf(context, leavingId, replacement);
  if (!change || !live || replacedBy === replacement) return undefined;
  return {
    code: "CANNOT_REPLACE",
    message: `${messagePrefix}: the placement policy has it in pool ${change.from}, and broker ${leavingId} in pool ${change.to}.`,
    next: `Name a broker of pool ${change.to} or of no pool in --replace-with, or first take broker ${replacement} out of pool ${change.from} with kafka-rebalance-cluster --set-placement.`,
  };
}

function ineligibleObstacle(
  context: PlanningContext,
  replacement: BrokerId,
  messagePrefix: string,
): Finding | undefined {
  if (context.isDestination(replacement)) return undefined;
  const open = context.destinations.map(({ id }) => id);
  return {
    code: "CANNOT_REPLACE",
    message: `${messagePrefix}: ${whyClosed(context, replacement)}.`,
    next: `Fix that, or name another broker in --replace-with. These can take replicas: ${brokersPhrase(open)}.`,
  };
}

function duplicateReplicaObstacle(
  toTakeOver: readonly Partition[],
  replacement: BrokerId,
  messagePrefix: string,
): Finding | undefined {
  const shared = toTakeOver.filter(({ replicas }) => replicas.includes(replacement));
  if (shared.length === 0) return undefined;
  return {
    code: "REPLACEMENT_HOLDS_PARTITION",
    message: `${messagePrefix}: it already holds ${counted(shared.length, "partition")} of that broker, and cannot hold two replicas of one.`,
    details: linesByTopic(shared),
    next: "Move those partitions off either broker with kafka-reassign-partitions, or name another broker in --replace-with.",
  };
}

function storageObstacle(
  context: PlanningContext,
  toTakeOver: readonly Partition[],
  replacement: BrokerId,
  messagePrefix: string,
): Finding | undefined {
  const room = new Room(context);
  const [freeBytes, freeReplicas] = [
    Math.max(0, room.freeBytes(replacement)),
    Math.max(0, room.freeReplicas(replacement)),
  ];
  const neededBytes = sum(toTakeOver, ({ sizeBytes = 0 }) => sizeBytes);
  const { offlineLogDirs = [] } = context.broker(replacement);
  const { maxDiskLoad } = context.options.settings;
  const orAnother = "or name another broker in --replace-with.";
  if (offlineLogDirs.length > 0) {
    const message = `${messagePrefix}: it has an offline log directory, ${listed(offlineLogDirs)}.`;
    return { code: "OFFLINE_LOG_DIR", message, next: `Repair that disk, ${orAnother}` };
  }
  if (neededBytes > freeBytes) {
    return {
      code: "NO_DISK_ROOM",
      message: `${messagePrefix}: it is too small. ${formatBytes(neededBytes)} must move, and it has room for ${formatBytes(freeBytes)} before it is ${Number((100 * maxDiskLoad).toFixed(1))}% full.`,
      next: `Give it more disk, correct its size with --disk-size, ${orAnother}`,
    };
  }
  if (toTakeOver.length <= freeReplicas) return undefined;
  return {
    code: "TOO_MANY_REPLICAS",
    message: `${messagePrefix}: ${counted(toTakeOver.length, "replica")} must move, and disk.max.replicas leaves room for ${freeReplicas}.`,
    next: `Raise that setting, ${orAnother}`,
  };
}

/** Counts a dead broker's rack too, unlike other removals: only its replacement can keep the partition in that rack. */
function losesRack(context: PlanningContext, { replicas }: Partition): boolean {
  const rackCount = (ids: readonly BrokerId[]): number => new Set(ids.flatMap((id) => context.rackOf(id) ?? [])).size;
  return rackCount(context.replaced(replicas)) < rackCount(replicas);
}

function rackChanges(context: PlanningContext): string[] {
  return Object.entries(context.replacements ?? {}).flatMap(([leavingId, replacement]) => {
    const [from, to] = [context.rackOf(Number(leavingId)), context.rackOf(replacement)];
    return from === to
      ? []
      : `(broker ${leavingId} is in ${from ?? "no known rack"}, and broker ${replacement} in ${to})`;
  });
}
