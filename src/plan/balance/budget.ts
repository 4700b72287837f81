import type { BrokerId } from "../../model/cluster/partition.ts";
import type { ReplicaBoard } from "./replica-board.ts";

export interface Budget {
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
export function spendBudget(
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
