import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { groupBy } from "../../model/collections.ts";
import type { Gauge } from "../goals/gauge.ts";

/** One choice of broker that is ours to make: a replica to place, or a partition's preferred leader. */
export interface Piece {
  readonly partition: Partition;
  broker: BrokerId;
}

/** The rules and costs of one kind of piece. `fits` and `costOf` speak of a piece that has been lifted. */
export interface Board<P extends Piece> {
  /** The count that every piece adds one to, if it is to be levelled. */
  readonly count: Gauge | undefined;
  /** The other loads that pieces carry. */
  readonly amounts: readonly Gauge[];
  /** Where the piece may be, given the rest of its partition. */
  optionsOf(piece: P): readonly BrokerId[];
  fits(piece: P, broker: BrokerId): boolean;
  costOf(piece: P, broker: BrokerId): number;
  /** Adds the piece's load to its broker, or takes it off. */
  weigh(piece: P, sign: 1 | -1): void;
}

const LEAST_GAIN = 1e-10;
const MOST_SWEEPS = 12;
/** Small problems try every pair in a sweep; large ones a few partners a piece, so that time stays linear. */
const SWAPS_PER_SWEEP = 40_000;
const FEWEST_PARTNERS = 8;

/**
 * Lowers the board's cost, keeping every rule. Counts are levelled exactly, by chains of moves (augmenting paths).
 * The other loads are then evened out by swaps and single moves that leave the counts level. Counts give way only
 * between brokers that another load still sets further apart than its band is wide.
 * Expects the pieces largest first.
 */
export function level<P extends Piece>(board: Board<P>, pieces: readonly P[]): void {
  for (const piece of pieces) relocate(board, piece);
  while (board.count && shiftAlongChain(board, board.count, pieces));
  for (let sweep = 0; sweep < MOST_SWEEPS; sweep++) {
    const moved = pieces.filter((piece) => relocate(board, piece)).length;
    if (moved + swapPairs(board, pieces, sweep) === 0) break;
  }
}

/** For a lifted piece. Ties go to the lower id. */
export function cheapestBroker<P extends Piece>(
  board: Board<P>,
  piece: P,
  options = board.optionsOf(piece),
): BrokerId | undefined {
  let cheapest: BrokerId | undefined;
  let lowestCost = Number.POSITIVE_INFINITY;
  for (const broker of options) {
    if (!board.fits(piece, broker)) continue;
    const cost = board.costOf(piece, broker);
    if (cost < lowestCost - LEAST_GAIN) [cheapest, lowestCost] = [broker, cost];
  }
  return cheapest;
}

export function put<P extends Piece>(board: Board<P>, piece: P, broker: BrokerId): void {
  piece.broker = broker;
  board.weigh(piece, 1);
}

function allows<P extends Piece>(board: Board<P>, piece: P, broker: BrokerId): boolean {
  return board.optionsOf(piece).includes(broker) && board.fits(piece, broker);
}

function relocate<P extends Piece>(board: Board<P>, piece: P): boolean {
  const { count, amounts } = board;
  const from = piece.broker;
  const farBelow = (to: BrokerId): boolean => amounts.some((gauge) => gauge.isFarAbove(from, to));
  const keepsCounts = (to: BrokerId): boolean => !count || count.costOf(from, -1) + count.costOf(to, 1) < LEAST_GAIN;
  const worthwhile = board.optionsOf(piece).filter((to) => to !== from && (keepsCounts(to) || farBelow(to)));
  if (worthwhile.length === 0) return false;
  board.weigh(piece, -1);
  const best = cheapestBroker(board, piece, worthwhile) ?? from;
  const gains = board.costOf(piece, best) < board.costOf(piece, piece.broker) - LEAST_GAIN;
  put(board, piece, gains ? best : piece.broker);
  return gains;
}

function swapPairs<P extends Piece>(board: Board<P>, pieces: readonly P[], sweep: number): number {
  const partners = Math.min(pieces.length, Math.max(FEWEST_PARTNERS, Math.floor(SWAPS_PER_SWEEP / pieces.length)));
  let swaps = 0;
  for (const [index, piece] of pieces.entries()) {
    for (let turn = 0; turn < partners; turn++) {
      // Evenly spaced partners, shifted in each sweep, meet pieces of every size.
      const other = pieces[(index + 1 + sweep + Math.floor((turn * pieces.length) / partners)) % pieces.length];
      if (other && swap(board, piece, other)) swaps++;
    }
  }
  return swaps;
}

function swap<P extends Piece>(board: Board<P>, a: P, b: P): boolean {
  const [first, second] = [a.broker, b.broker];
  if (first === second || a.partition === b.partition) return false;
  if (!board.optionsOf(a).includes(second) || !board.optionsOf(b).includes(first)) return false;
  board.weigh(a, -1);
  board.weigh(b, -1);
  const gains =
    board.fits(a, second) &&
    board.fits(b, first) &&
    board.costOf(a, second) + board.costOf(b, first) < board.costOf(a, first) + board.costOf(b, second) - LEAST_GAIN;
  put(board, a, gains ? second : first);
  put(board, b, gains ? first : second);
  return gains;
}

/** Passes one unit of the count from a fuller broker to an emptier one, through as many others as it takes. */
function shiftAlongChain<P extends Piece>(board: Board<P>, count: Gauge, pieces: readonly P[]): boolean {
  // Smallest first, so that the other loads are disturbed least.
  const piecesOn = groupBy(pieces.toReversed(), ({ broker }) => broker);
  const sources = [...piecesOn.keys()].sort((a, b) => count.costOf(a, -1) - count.costOf(b, -1) || a - b);
  // What a fuller source reached in vain is of no use to the sources after it.
  const reachedBy = new Map<BrokerId, P | undefined>();
  for (const source of sources) {
    if (reachedBy.has(source)) continue;
    reachedBy.set(source, undefined);
    const frontier = [source];
    for (const from of frontier) {
      for (const piece of piecesOn.get(from) ?? []) {
        for (const to of board.optionsOf(piece)) {
          if (reachedBy.has(to) || !board.fits(piece, to)) continue;
          reachedBy.set(to, piece);
          if (count.costOf(source, -1) + count.costOf(to, 1) < -LEAST_GAIN && applyChain(board, reachedBy, to))
            return true;
          frontier.push(to);
        }
      }
    }
  }
  return false;
}

/** Two pieces of one partition in a chain can rule each other out; then all of it is undone. */
function applyChain<P extends Piece>(
  board: Board<P>,
  reachedBy: ReadonlyMap<BrokerId, P | undefined>,
  to: BrokerId,
): boolean {
  const piece = reachedBy.get(to);
  if (!piece) return true;
  if (!allows(board, piece, to)) return false;
  const from = piece.broker;
  board.weigh(piece, -1);
  put(board, piece, to);
  if (applyChain(board, reachedBy, from)) return true;
  board.weigh(piece, -1);
  put(board, piece, from);
  return false;
}
