import { type BrokerId, byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { groupBy, sum, without } from "../../model/collections.ts";
import { addedBy, asIfMoving, type Move } from "../../model/operation/plan.ts";
import { PlanningContext, type SearchOptions, withOnlyOpen } from "../context.ts";
import { placeReplicas } from "../drain/place-replicas.ts";
import { PlacementRules } from "../rules/placement.ts";
import { breaksRackRule } from "../rules/racks.ts";
import { Room } from "../rules/room.ts";
import { movesOf } from "../targets.ts";
import { weightOf } from "./arrange.ts";
import type { Assignment } from "./assign.ts";

/** Replicas that leave a broker because their disk is past its limit, and its others have no room for them. */
export type Evictions = ReadonlyMap<Partition, BrokerId>;

/** Adds, for each volume that a plan leaves overfull, few bytes that end the excess and fit on another broker. */
export function withMoreEvictions(
  context: PlanningContext,
  { arrangements }: Assignment,
  earlier: Evictions,
): Evictions {
  const evictions = new Map(earlier);
  const { maxBytes = Infinity, maxMoves = Infinity } = context.options.rebalance ?? {};
  const overfull = [...arrangements].flatMap(([id, { overfull }]) => overfull.map((volume) => ({ id, ...volume })));
  if (overfull.length === 0) return evictions;
  const [rules, room] = [new PlacementRules(context), new Room(context)];
  let spareBytes = maxBytes - sum(evictions.keys(), weightOf);
  for (let { id, excessBytes, movable } of overfull) {
    const receiverOf = (partition: Partition): BrokerId | undefined =>
      rules
        .receivers({ topic: partition.topic, others: without(partition.replicas, [id]), from: id })
        .find((other) => other !== id && !room.shortage(other, weightOf(partition)));
    let candidates = movable.filter((p) => context.mayMove(p) && !p.replicas.some((other) => context.isLeaving(other)));
    while (excessBytes > 0 && evictions.size < maxMoves) {
      candidates = candidates.filter((p) => !evictions.has(p) && weightOf(p) <= spareBytes);
      // Largest first, so this is the largest that is not too much, unless none is.
      const partition = candidates.find((p) => weightOf(p) <= excessBytes) ?? candidates.at(-1);
      if (!partition) break;
      const receiver = receiverOf(partition);
      candidates = without(candidates, [partition]);
      if (receiver === undefined) continue;
      room.take(receiver, weightOf(partition));
      evictions.set(partition, id);
      excessBytes -= weightOf(partition);
      spareBytes -= weightOf(partition);
    }
  }
  return evictions;
}

/** The moves of those that find a place, and the cluster with these under way, for the rest to be planned around. */
export function evict(
  cluster: Snapshot,
  options: SearchOptions,
  evictions: Evictions,
): { snapshot: Snapshot; moves: Move[] } {
  if (evictions.size === 0) return { snapshot: cluster, moves: [] };
  const context = new PlanningContext(cluster, options);
  let snapshot = cluster;
  const moves: Move[] = [];
  for (const [id, group] of groupBy(evictions.keys(), (partition) => evictions.get(partition) as BrokerId)) {
    // Placing knows nothing of `fill`, so the brokers that it does not name are closed.
    const filling = withOnlyOpen(snapshot, options.fill);
    const draining = new PlanningContext(filling, { ...options, leaving: [...options.leaving, id] });
    const { targets } = placeReplicas(draining, group, { evenOut: false });
    const found = movesOf(targets).filter(({ replicas }) => !replicas.includes(id));
    const isLegal = (move: Move): boolean =>
      !breaksRackRule(context, move.topic, move.replicas) &&
      !addedBy(move).some((to) => context.pools?.isOutside(move.topic, to));
    const placed = byPartitionName(found.filter(isLegal));
    moves.push(...placed.values());
    const partitions = snapshot.partitions.map((partition) =>
      asIfMoving(partition, placed.get(partitionName(partition))),
    );
    snapshot = { ...snapshot, partitions };
  }
  return { snapshot, moves };
}
