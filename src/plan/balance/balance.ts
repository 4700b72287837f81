import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Partition, willBeInSync } from "../../model/cluster/snapshot.ts";
import { sameOrder, sum } from "../../model/collections.ts";
import { addedBy, bytesCopiedBy } from "../../model/operation/plan.ts";
import { PlanningContext } from "../context.ts";
import type { Plan } from "../plan.ts";
import { ledBy } from "../rules/demoted.ts";
import { inWaves } from "../rules/waves.ts";
import { movesOf, type Targets } from "../targets.ts";
import { leastBytes } from "./lower-bound.ts";
import type { ReplicaBoard } from "./replica-board.ts";
import { arranged, type Lists, Round } from "./round.ts";

const MOST_ROUNDS = 12;

/**
 * Levels a cluster at the least cost: bytes copied, then replicas moved, then leaders changed.
 * `drained` is a legal place for every replica that must leave, which the search is free to improve.
 *
 * Where a band is out of reach, the result is planned again until nothing more is worth doing, so that a second
 * plan is empty.
 */
export function balance(context: PlanningContext, drained: Targets): Pick<Plan, "targets" | "leastBytes" | "cutShort"> {
  const { maxBytes = Infinity, maxMoves = Infinity, onProgress = () => undefined } = context.options.rebalance ?? {};
  const items = largestFirst(context.weighed);
  let first = new Round(context, items, drained);
  first.placeReplicas(onProgress);
  let lists = first.chooseLeaders();
  for (let round = first, count = 1; !round.level && count < MOST_ROUNDS && targetsOf(items, lists).size > 0; count++) {
    const moved = items.map((partition, item) => afterMove(partition, lists[item]!));
    round = new Round(
      new PlanningContext({ ...context.snapshot, partitions: moved }, context.options),
      moved,
      new Map(),
    );
    round.placeReplicas(onProgress);
    const next = round.chooseLeaders();
    if (next.every((list, item) => list === moved[item]!.replicas)) break;
    lists = next.map((list, item) =>
      list === items[item]!.replicas ? list : ledBy(arranged(items[item]!.replicas, list), list[0]!),
    );
  }

  let targets = targetsOf(items, lists);
  let moves = movesOf(targets);
  let cutShort: Plan["cutShort"];
  if (inWaves(context, moves).blocked.length > 0) {
    cutShort = "room";
    // Nearly full brokers would each wait for another to make room. Plan only for the room that there is now.
    first = new Round(context, items, drained, false);
    first.placeReplicas(onProgress);
    targets = targetsOf(items, first.chooseLeaders());
    moves = movesOf(targets);
  }
  if (sum(moves, bytesCopiedBy) > maxBytes || sum(moves, (move) => addedBy(move).length) > maxMoves) {
    cutShort = "budget";
    const { prices } = first;
    first = Object.assign(new Round(context, items, drained, false), { prices });
    spendBudget(
      first.board,
      items.map((partition) => targets.get(partition)),
      { maxBytes, maxMoves },
    );
    targets = targetsOf(items, first.chooseLeaders());
    moves = movesOf(targets);
  } else if (!first.level) {
    for (const [item, partition] of items.entries())
      first.board.place(item, targets.get(partition) ?? partition.replicas);
  }
  return { targets, cutShort, leastBytes: leastBytes(first.board, first.prices, sum(moves, bytesCopiedBy)) };
}

/** Equal sizes keep their order, which is by name. */
function largestFirst(partitions: readonly Partition[]): Partition[] {
  const sizes = new Float64Array(partitions.map(({ sizeBytes = 0 }) => sizeBytes));
  const order = Array.from(partitions.keys()).sort((a, b) => sizes[b]! - sizes[a]!);
  return order.map((index) => partitions[index]!);
}

function targetsOf(items: readonly Partition[], lists: Lists): Targets {
  const targets = new Map<Partition, readonly BrokerId[]>();
  for (const [item, partition] of items.entries()) {
    if (lists[item] !== partition.replicas && !sameOrder(lists[item]!, partition.replicas))
      targets.set(partition, lists[item]!);
  }
  return targets;
}

function afterMove(partition: Partition, replicas: readonly BrokerId[]): Partition {
  if (replicas === partition.replicas) return partition;
  return {
    ...partition,
    replicas,
    isr: replicas.filter((id) => willBeInSync(partition, id)),
  };
}

interface Budget {
  readonly maxBytes: number;
  readonly maxMoves: number;
}

/** A partition that one rack's failure would hurt comes before any unevenness. */
const RACK_REPAIR_GAIN = 1e9;
/** A pass takes the moves that are at least this good, against its best. */
const NEARLY_BEST = 0.8;
/** Lets a move that costs nothing be ranked. */
const LEAST_COST = 1e-9;

/**
 * Makes, on a board that is still as the cluster is, those of a plan's moves that level most for their part of the
 * budget. Gains are squared distances from the bands, so the worst brokers are helped first.
 */
function spendBudget(
  board: ReplicaBoard,
  wanted: readonly (readonly BrokerId[] | undefined)[],
  { maxBytes, maxMoves }: Budget,
): void {
  const left = { bytes: maxBytes, moves: maxMoves };
  const partOf = (amount: number, whole: number): number => (amount === 0 ? 0 : amount / whole);

  /** The move's gain for its cost; 0 if it does not fit. With `atLeast`, makes it if it is that good. */
  const weigh = (item: number, atLeast = Infinity): number => {
    const steps = board.stepsTo(item, wanted[item]!);
    const bytes = steps.length * board.sizeBytes[item]!;
    if (
      steps.length === 0 ||
      bytes > left.bytes ||
      steps.length > left.moves ||
      !steps.every(({ piece, to }) => board.hasRoom(piece, to, -1))
    )
      return 0;
    const distance = (): number =>
      steps.reduce(
        (total, { from, to }) => total + board.scales.squaredExcessOf(from) + board.scales.squaredExcessOf(to),
        0,
      );
    const repairs = steps.some(({ piece }) => board.isMisplaced(piece));
    const before = distance();
    for (const { piece, to } of steps) board.move(piece, to);
    const ratio =
      (before - distance() + (repairs ? RACK_REPAIR_GAIN : 0)) /
      (partOf(bytes, maxBytes) + partOf(steps.length, maxMoves) + LEAST_COST);
    if (ratio < atLeast) {
      for (const { piece, from } of steps) board.move(piece, from);
      return ratio;
    }
    left.bytes -= bytes;
    left.moves -= steps.length;
    return ratio;
  };

  let open = [...wanted.keys()].filter((item) => wanted[item]);
  for (;;) {
    const ranked = open.map((item) => ({ item, ratio: weigh(item) })).sort((a, b) => b.ratio - a.ratio);
    const threshold = NEARLY_BEST * (ranked[0]?.ratio ?? 0);
    if (threshold <= 0) return;
    open = ranked
      .filter(({ item, ratio }) => ratio !== 0 && (ratio < threshold || weigh(item, threshold) < threshold))
      .map(({ item }) => item);
  }
}
