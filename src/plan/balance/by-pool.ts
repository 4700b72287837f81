import { partitionName } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { copyBytesOf } from "../../model/cluster/snapshot.ts";
import { sum, unique, without } from "../../model/collections.ts";
import { addedBy, asIfMoving, bytesCopiedBy } from "../../model/operation/plan.ts";
import { PlanningContext } from "../context.ts";
import { placeReplicas } from "../drain/place-replicas.ts";
import { refuse, roomObstacles } from "../findings/obstacles.ts";
import { copiesData } from "../goals/goals.ts";
import { isLedByOtherRack, ledByPreferredRack } from "../rules/leader-racks.ts";
import type { Pools } from "../rules/pools.ts";
import { movesOf, type PlanResult, type Targets } from "../targets.ts";
import { type Budget, balance } from "./balance.ts";

type Balanced = Pick<PlanResult, "targets" | "leastBytes" | "leastBytesByPool" | "cutShort">;

/** Drains `stranded`, brings topics home to their pools, and then levels each pool by itself. */
export function balanceByPool(whole: PlanningContext, pools: Pools, stranded: readonly Partition[]): Balanced {
  const { context, drained, repairs, isOverBudget } = drainAndRepair(whole, pools, stranded);
  const { maxBytes = Infinity, maxMoves = Infinity } = context.options.rebalance ?? {};
  const repairCost = costOf(whole, pools, repairs);
  const left = { maxBytes: maxBytes - repairCost.maxBytes, maxMoves: maxMoves - repairCost.maxMoves };
  const staysInPool = ([{ topic, replicas }, list]: readonly [Partition, readonly number[]]): boolean =>
    pools.ofTopic(topic) !== undefined && without(list, replicas).every((id) => !pools.isOutside(topic, id));
  // No pool's search may choose for these, so it sees them as under way.
  const targets = new Map([...drained].filter((target) => !staysInPool(target)));
  const partitions = context.snapshot.partitions.map((partition) => {
    const list = targets.get(partition);
    return list ? asIfMoving(partition, movesOf(new Map([[partition, list]]))[0]) : partition;
  });
  const fixedBytes = sum(movesOf(targets), bytesCopiedBy);

  const leastBytesByPool = new Map<string, number>();
  let cutShort: Balanced["cutShort"] = isOverBudget ? "budget" : undefined;
  for (const pool of pools.names) {
    const isOwn = ({ topic }: Partition): boolean => pools.ofTopic(topic) === pool;
    const rebalance = { ...context.options.rebalance, ...left };
    const within = new PlanningContext({ ...context.snapshot, partitions }, { ...context.options, rebalance, pool });
    if (within.destinations.length === 0 || within.balancedPartitions.length === 0) continue;
    const own: Targets = new Map([...drained].filter((target) => isOwn(target[0]) && staysInPool(target)));
    const paid = costOf(whole, pools, repairs.filter(isOwn));
    const result = balance(within, own, paid);
    for (const [partition, list] of result.targets) targets.set(partition, list);
    const moves = movesOf(result.targets);
    left.maxBytes = Math.max(0, left.maxBytes + paid.maxBytes - sum(moves, bytesCopiedBy));
    left.maxMoves = Math.max(0, left.maxMoves + paid.maxMoves - sum(moves, (move) => addedBy(move).length));
    leastBytesByPool.set(pool, result.leastBytes ?? 0);
    cutShort ??= result.cutShort;
  }
  for (const partition of whole.balancedPartitions) {
    if (!targets.has(partition) && isLedByOtherRack(whole, partition) && whole.mayMove(partition))
      targets.set(partition, ledByPreferredRack(whole, partition, partition.replicas));
  }
  return { targets, cutShort, leastBytesByPool, leastBytes: fixedBytes + sum(leastBytesByPool.values(), Number) };
}

/** A repair never stands in the way: one that lacks room or budget is left out, and its partition pinned. */
function drainAndRepair(
  whole: PlanningContext,
  pools: Pools,
  stranded: readonly Partition[],
): { context: PlanningContext; drained: Targets; repairs: Partition[]; isOverBudget: boolean } {
  const { options, snapshot } = whole;
  const outside = whole.balancedPartitions.filter(
    (partition) => strayCount(whole, pools, partition) > 0 && whole.mayMove(partition),
  );
  let { maxBytes = Infinity, maxMoves = Infinity } = options.rebalance ?? {};
  const wanted = copiesData(whole) && !options.fill ? outside : [];
  let repairs = wanted.filter((partition) => {
    const cost = costOf(whole, pools, [partition]);
    if (cost.maxBytes > maxBytes || cost.maxMoves > maxMoves) return false;
    [maxBytes, maxMoves] = [maxBytes - cost.maxBytes, maxMoves - cost.maxMoves];
    return true;
  });
  const isOverBudget = repairs.length < wanted.length;
  for (;;) {
    const pinned = new Set([...(options.pinned ?? []), ...without(outside, repairs).map(partitionName)]);
    const context = new PlanningContext(snapshot, { ...options, pinned, repairsPools: true });
    const { targets, unplaced } = placeReplicas(context, unique([...stranded, ...repairs]), { evenOut: false });
    if (unplaced.length === 0) return { context, drained: targets, repairs, isOverBudget };
    if (repairs.length === 0) refuse(roomObstacles(context, unplaced));
    const placed = without(
      repairs,
      unplaced.map(({ partition }) => partition),
    );
    // Otherwise repairs may have taken the room that a leaving broker's replicas need.
    repairs = placed.length < repairs.length ? placed : [];
  }
}

function strayCount(context: PlanningContext, pools: Pools, { topic, replicas }: Partition): number {
  return replicas.filter((id) => pools.isOutside(topic, id) && !context.isLeaving(id)).length;
}

function costOf(context: PlanningContext, pools: Pools, repairs: readonly Partition[]): Budget {
  return {
    maxBytes: sum(repairs, (partition) => strayCount(context, pools, partition) * copyBytesOf(partition)),
    maxMoves: sum(repairs, (partition) => strayCount(context, pools, partition)),
  };
}
