import type { Board } from "./board.ts";

const LEAST_GAIN = 1e-9;
/** The pieces weighed in all the sweeps together, which keeps small clusters thorough and large ones quick. */
const WORK = 500_000;
const [FEWEST_SWEEPS, MOST_SWEEPS] = [10, 60];
/** How much stiffer the penalty is by the last sweep. */
const STIFFENING = 100;
/**
 * How far outside a band, as a fraction of its load, a broker pays the price of one move at first. A stiff start
 * settles counts best. A soft one lets the largest pieces move, which a stiff penalty pins down, but needs many sweeps.
 */
const [STIFF_GIVE, SOFT_GIVE, SWEEPS_FOR_SOFT] = [0.2, 1, 25];
const PIECES_BETWEEN_SLOPES = 512;
/** On a large board the smaller pieces take turns, since any few of them offer choice enough. */
const [ALWAYS_WEIGHED, PIECES_PER_TURN, MOST_TURNS] = [10_000, 20_000, 3];

/**
 * The method of multipliers. Each piece in turn, largest first, takes the broker where its fare and the rise in the
 * penalties are least. Between sweeps the prices follow the overshoot and the penalty stiffens, so that the loads
 * settle on the edges of their bands, by the moves that are cheapest.
 */
export function sweepToBands(board: Board, give: number, onSweep: (fraction: number) => void): void {
  const sweeps = sweepsFor(board);
  board.scales.startPricing((give * board.at.length) / board.destinations);
  for (let done = 1; done <= sweeps; done++) {
    sweep(board, done);
    // The mean price is that of the later half of the sweeps.
    board.scales.reprice(STIFFENING ** (1 / sweeps), 1 / Math.max(1, done - Math.floor(sweeps / 2)));
    onSweep(done / sweeps);
  }
}

/** The starts that are worth trying on this board. */
export function givesFor(board: Board): number[] {
  return board.copiesData && sweepsFor(board) >= SWEEPS_FOR_SOFT ? [STIFF_GIVE, SOFT_GIVE] : [STIFF_GIVE];
}

function sweepsFor(board: Board): number {
  return Math.max(FEWEST_SWEEPS, Math.min(MOST_SWEEPS, Math.floor(WORK / board.movable.length)));
}

/** Moves the pieces that break a rule, and no others. Returns how many found no room. */
export function repairMisplaced(board: Board): number {
  board.scales.startPricing((STIFF_GIVE * board.at.length) / board.destinations);
  let misplaced = board.movable.filter((piece) => board.isMisplaced(piece));
  // One piece's move can mend another, or make room for it.
  for (let before = Infinity; misplaced.length < before; ) {
    before = misplaced.length;
    for (const piece of misplaced) if (board.isMisplaced(piece)) relocate(board, piece, Infinity, false);
    misplaced = misplaced.filter((piece) => board.isMisplaced(piece));
  }
  return misplaced.length;
}

function sweep(board: Board, turn: number): void {
  const { scales, spread, itemOf, at } = board;
  const movable = board.smallestFirst ? board.movable.toReversed() : board.movable;
  const turns = Math.min(MOST_TURNS, Math.ceil(movable.length / PIECES_PER_TURN));
  for (let rank = 0, weighed = 0; rank < movable.length; rank++) {
    // By item, so that the replicas of one partition are weighed together.
    if (rank >= ALWAYS_WEIGHED && (itemOf[movable[rank]!]! + turn) % turns !== 0) continue;
    if (weighed++ % PIECES_BETWEEN_SLOPES === 0) scales.findLowestSlopes(board.destinations);
    const piece = movable[rank]!;
    const item = itemOf[piece]!;
    const from = at[piece]!;
    // Nine pieces in ten are at home and could not earn their fare anywhere, which is cheap to see.
    if (!spread.isGoal && board.isHome(piece, from) && !board.hasVacantHome(piece)) {
      const shortfall = board.fareOf(piece) - scales.mostRelief(item, from);
      if (shortfall > spread.surcharge || shortfall > spread.costOf(item, from, 1)) continue;
    }
    relocate(board, piece, board.costOn(piece, from) - scales.penaltyChange(item, from, -1) - LEAST_GAIN, true);
  }
}

/** Moves a piece to its cheapest other broker, if that costs less than `toBeat`. */
function relocate(board: Board, piece: number, toBeat: number, sample: boolean): void {
  const { scales, spread, options } = board;
  const fare = board.fareOf(piece);
  const item = board.itemOf[piece]!;
  const count = board.optionsOf(piece, sample);
  let best = -1;
  let lowestCost = Number.POSITIVE_INFINITY;
  for (let option = 0; option < count; option++) {
    const broker = options[option]!;
    const penalty = scales.penaltyChange(item, broker, 1);
    // Looking up a topic's count is the slow part, and unless spread is a goal it can only add to the cost.
    const leastCost = penalty + (board.isHome(piece, broker) ? 0 : fare);
    if (leastCost >= lowestCost && !spread.isGoal) continue;
    const cost = leastCost >= toBeat && !spread.isGoal ? leastCost : leastCost + spread.costOf(item, broker, 0);
    if (cost >= lowestCost || !board.hasRoom(piece, broker, -1)) continue;
    best = broker;
    lowestCost = cost;
  }
  if (best >= 0 && best === options[0]) board.favour(best);
  if (lowestCost < toBeat) board.move(piece, best);
}
