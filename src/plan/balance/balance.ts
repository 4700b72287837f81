import type { BrokerId } from "../../model/cluster/partition.ts";
import { partitionName } from "../../model/cluster/partition.ts";
import { copyBytesOf, type Partition, willBeInSync } from "../../model/cluster/snapshot.ts";
import { sameMembers, sameOrder, sum, without } from "../../model/collections.ts";
import { addedBy, bytesCopiedBy } from "../../model/operation/plan.ts";
import { PlanningContext } from "../context.ts";
import { activeGoals } from "../goals/goals.ts";
import { setAside } from "../goals/heavy.ts";
import { ledBy } from "../rules/demoted.ts";
import { inWaves } from "../rules/waves.ts";
import type { PlanResult } from "../targets.ts";
import { movesOf, type Targets } from "../targets.ts";
import { leastBytes } from "./lower-bound.ts";
import { isBalanced, scoreOf } from "./optimize.ts";
import { BalancePass, inOriginalOrder, type Lists } from "./pass.ts";
import type { ReplicaState } from "./replica-state.ts";

const MOST_PASSES = 12;

/**
 * Balances a cluster at the least cost: bytes copied, then replicas moved, then leaders changed. `drained` is a legal
 * place for every replica that must leave, which the search is free to improve. `paid` is what those moves have
 * taken from the budget already.
 *
 * Where a band is out of reach, the result is planned again until nothing more is worth doing, so that a second plan is
 * empty.
 */
export function balance(
  context: PlanningContext,
  drained: Targets,
  paid: Budget = { maxBytes: 0, maxMoves: 0 },
): Pick<PlanResult, "targets" | "leastBytes" | "cutShort"> {
  const { maxBytes = Infinity, maxMoves = Infinity, onProgress = () => undefined } = context.options.rebalance ?? {};
  const partitions = largestFirst(context.balancedPartitions);
  let first = new BalancePass(context, partitions, drained);
  first.placeReplicas(onProgress);
  let lists = first.chooseLeaders();
  // Moving a partition that is set aside moves a band with it, and a large cluster cannot afford to chase that.
  const heavy = first.state.isLarge ? activeGoals(context).flatMap((goal) => setAside(context, goal).heavy) : [];
  const pinned =
    heavy.length > 0
      ? new Set([...(context.options.pinned ?? []), ...heavy.map(partitionName)])
      : context.options.pinned;
  let isPlaced = first.state.movedCount() === 0;
  const unbalanced = first.isBalanced ? [] : without(context.snapshot.partitions, partitions);
  for (
    let pass = first, count = 1;
    !pass.isBalanced && count < MOST_PASSES && targetsOf(partitions, lists).size > 0;
    count++
  ) {
    const moved = partitions.map((partition, index) => afterMove(partition, lists[index]!));
    pass = new BalancePass(
      new PlanningContext(
        { ...context.snapshot, partitions: [...moved, ...unbalanced] },
        { ...context.options, pinned },
      ),
      moved,
      new Map(),
    );
    const hasCopied = lists.some((list, index) => !sameMembers(list, partitions[index]!.replicas));
    // Where the replicas go does not depend on who leads, so a search that has moved none would move none again.
    if (!isPlaced) pass.placeReplicas(onProgress, hasCopied);
    isPlaced ||= pass.state.movedCount() === 0;
    const next = pass.chooseLeaders(hasCopied);
    if (next.every((list, index) => list === moved[index]!.replicas)) break;
    lists = next.map((list, index) =>
      list === partitions[index]!.replicas ? list : ledBy(inOriginalOrder(partitions[index]!.replicas, list), list[0]!),
    );
  }

  let targets = targetsOf(partitions, lists);
  let moves = movesOf(targets);
  let cutShort: PlanResult["cutShort"];
  if (inWaves(context, moves).blocked.length > 0) {
    cutShort = "room";
    // Nearly full brokers would each wait for another to make room. Plan only for the room that there is now.
    first = new BalancePass(context, partitions, drained, false);
    first.placeReplicas(onProgress);
    targets = targetsOf(partitions, first.chooseLeaders());
    moves = movesOf(targets);
  }
  if (
    sum(moves, bytesCopiedBy) > maxBytes + paid.maxBytes ||
    sum(moves, (move) => addedBy(move).length) > maxMoves + paid.maxMoves
  ) {
    cutShort = "budget";
    const { prices } = first;
    first = Object.assign(new BalancePass(context, partitions, drained, false), { prices });
    const wanted = partitions.map((partition) => targets.get(partition));
    spendBudget(first.state, wanted, { maxBytes, maxMoves });
    targets = targetsOf(partitions, first.chooseLeaders());
    moves = movesOf(targets);
  } else if (!first.isBalanced) {
    for (const [index, partition] of partitions.entries())
      first.state.place(index, targets.get(partition) ?? partition.replicas);
  }
  const planBytes = sum(moves, bytesCopiedBy);
  const solved =
    first.solvedLeastBytes > 0 && isBalanced(scoreOf(first.state)) ? Math.min(planBytes, first.solvedLeastBytes) : 0;
  return { targets, cutShort, leastBytes: Math.max(solved, leastBytes(first.state, first.prices, planBytes)) };
}

/** Equal sizes keep their order, which is by name. */
function largestFirst(partitions: readonly Partition[]): Partition[] {
  const sizes = new Float64Array(partitions.map(copyBytesOf));
  const order = Array.from(partitions.keys()).sort((a, b) => sizes[b]! - sizes[a]!);
  return order.map((index) => partitions[index]!);
}

function targetsOf(partitions: readonly Partition[], lists: Lists): Targets {
  const targets = new Map<Partition, readonly BrokerId[]>();
  for (const [index, partition] of partitions.entries()) {
    if (lists[index] !== partition.replicas && !sameOrder(lists[index]!, partition.replicas))
      targets.set(partition, lists[index]!);
  }
  return targets;
}

function afterMove(partition: Partition, replicas: readonly BrokerId[]): Partition {
  if (replicas === partition.replicas) return partition;
  return { ...partition, replicas, isr: replicas.filter((id) => willBeInSync(partition, id)) };
}

export interface Budget {
  readonly maxBytes: number;
  readonly maxMoves: number;
}

/** A partition that one rack's failure would hurt comes before any unevenness. */
const RACK_REPAIR_GAIN = 1e9;
/** Each iteration makes the moves whose gain for their cost is at least this fraction of the best one's. */
const NEARLY_BEST = 0.8;
/** Lets a move that costs nothing be ranked. */
const LEAST_COST = 1e-9;

/**
 * Makes those of the `wanted` moves that improve the balance most for their part of the budget. `state` must have no
 * optional move yet. Gains are squared distances from the bands, so the worst brokers are helped first.
 */
function spendBudget(
  state: ReplicaState,
  wanted: readonly (readonly BrokerId[] | undefined)[],
  { maxBytes, maxMoves }: Budget,
): void {
  const { loads } = state;
  const left = { bytes: maxBytes, moves: maxMoves };
  const partOf = (amount: number, whole: number): number => (amount === 0 ? 0 : amount / whole);

  /** The move's gain for its cost; 0 if it does not fit. With `atLeast`, makes it if it is that good. */
  const tryMove = (index: number, atLeast = Infinity): number => {
    const steps = state.stepsTo(index, wanted[index]!);
    const bytes = steps.length * state.sizeBytes[index]!;
    if (
      steps.length === 0 ||
      bytes > left.bytes ||
      steps.length > left.moves ||
      !steps.every(({ slot, to }) => state.hasRoom(slot, to, -1))
    )
      return 0;
    const distance = (): number =>
      steps.reduce((total, { from, to }) => total + loads.squaredExcessOf(from) + loads.squaredExcessOf(to), 0);
    const repairs = steps.some(({ slot }) => state.isMisplaced(slot));
    const before = distance();
    for (const { slot, to } of steps) state.move(slot, to);
    const ratio =
      (before - distance() + (repairs ? RACK_REPAIR_GAIN : 0)) /
      (partOf(bytes, maxBytes) + partOf(steps.length, maxMoves) + LEAST_COST);
    if (ratio < atLeast) {
      for (const { slot, from } of steps) state.move(slot, from);
      return ratio;
    }
    left.bytes -= bytes;
    left.moves -= steps.length;
    return ratio;
  };

  let open = [...wanted.keys()].filter((index) => wanted[index]);
  for (;;) {
    const ranked = open.map((index) => ({ index, ratio: tryMove(index) })).sort((a, b) => b.ratio - a.ratio);
    const threshold = NEARLY_BEST * (ranked[0]?.ratio ?? 0);
    if (threshold <= 0) return;
    open = ranked
      .filter(({ index, ratio }) => ratio !== 0 && (ratio < threshold || tryMove(index, threshold) < threshold))
      .map(({ index }) => index);
  }
}
