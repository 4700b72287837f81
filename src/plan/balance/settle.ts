import { anneal } from "./anneal.ts";
import type { Board } from "./board.ts";
import { levelCounts } from "./chains.ts";
import { enterBands, trimMoves } from "./exchanges.ts";
import { WORTH } from "./scales.ts";
import { givesFor, repairMisplaced, sweepToBands } from "./sweeps.ts";

/** Where the bands stay out of reach, a plan must close this much of the gap, or it is not made. */
const LEAST_PROGRESS = 0.1;
const COSTLY_FINISH = 0.01;

/** How far a board is from its bands, most important first, and what it has paid. */
interface Standing {
  readonly topics: number;
  readonly counts: number;
  readonly loads: number;
  readonly fares: number;
}

/** One run of sweeps, and what finishing made of it. */
interface Attempt {
  readonly swept: Int32Array;
  readonly sweptFares: number;
  readonly finished: Standing;
  readonly places: Int32Array;
  readonly prices: Float64Array;
}

/** Brings a board into its bands as cheaply as it can, or as near as is worth the cost. True if it got there. */
export function settle(board: Board, fewestMoves: boolean, onProgress: (fraction: number) => void): boolean {
  const unrepaired = repairMisplaced(board);
  return reachBands(board, fewestMoves, onProgress) && unrepaired === 0;
}

function reachBands(board: Board, fewestMoves: boolean, onProgress: (fraction: number) => void): boolean {
  const start = board.at.slice();
  const before = standingOf(board);
  if (isLevel(before) && before.fares === 0) return true;

  const finish = (worth: number): Standing => {
    levelCounts(board, fewestMoves);
    enterBands(board, worth);
    if (!fewestMoves || board.copiesData) trimMoves(board, worth);
    return standingOf(board);
  };
  const attempt = (give: number, sunk: Int32Array): Attempt => {
    for (const piece of sunk) board.paid[piece] = 1;
    sweepToBands(board, give, onProgress);
    board.paid.fill(0);
    const [swept, sweptFares] = [board.at.slice(), standingOf(board).fares];
    const finished = finish(Number.POSITIVE_INFINITY);
    return { swept, sweptFares, finished, places: board.at.slice(), prices: board.scales.meanPrice.slice() };
  };
  const attempts: Attempt[] = [];
  for (const give of givesFor(board)) {
    board.restore(start);
    const first = attempt(give, new Int32Array());
    attempts.push(first);
    if (fewestMoves || !board.copiesData || first.finished.fares <= (1 + COSTLY_FINISH) * first.sweptFares) continue;
    // The last counts took large pieces that no price would move. With those paid for, the rest can adapt to them.
    const late = board.movable.filter(
      (piece) => board.isHome(piece, first.swept[piece]!) && !board.isHome(piece, board.at[piece]!),
    );
    attempts.push(attempt(give, late));
  }
  const { swept, finished, places, prices } = attempts.reduce((a, b) => (isBetter(b.finished, a.finished) ? b : a));
  board.restore(places);
  board.scales.meanPrice.set(prices);
  if (!fewestMoves && finished.counts === 0 && (board.copiesData || !isLevel(finished))) anneal(board);
  if (isLevel(standingOf(board))) return true;

  // Lumpy loads can defeat the prices and still yield to exchanges. Failing that, keep the best bargain.
  let [best, bestPlaces] = [before, start];
  for (const [origin, worth] of [
    [start, Number.POSITIVE_INFINITY],
    [swept, WORTH],
    [start, WORTH],
  ] as const) {
    board.restore(origin);
    const standing = finish(worth);
    if (isLevel(standing)) return true;
    if (isProgress(standing, before) && (best === before || isBetter(standing, best)))
      [best, bestPlaces] = [standing, board.at.slice()];
  }
  board.restore(bestPlaces);
  return false;
}

function standingOf(board: Board): Standing {
  const { above, below } = board.spread.isGoal ? board.spread.tally() : { above: 0, below: 0 };
  let [counts, loads, fares] = [0, 0, 0];
  for (let broker = 0; broker < board.destinations; broker++) {
    counts += board.scales.countExcessOf(broker);
    loads += board.scales.excessOf(broker);
  }
  for (const piece of board.movable) if (!board.isHome(piece, board.at[piece]!)) fares += board.fareOf(piece);
  return { topics: above + below, counts, loads, fares };
}

function isLevel({ topics, counts, loads }: Standing): boolean {
  return topics + counts + loads === 0;
}

function isBetter(a: Standing, b: Standing): boolean {
  return (
    (Number(isLevel(b)) - Number(isLevel(a)) ||
      a.counts - b.counts ||
      a.topics - b.topics ||
      WORTH * (a.loads - b.loads) + a.fares - b.fares) < 0
  );
}

function isProgress(after: Standing, before: Standing): boolean {
  const onlyLoadsDiffer = after.counts === before.counts && after.topics === before.topics;
  return isBetter(after, before) && (!onlyLoadsDiffer || after.loads <= (1 - LEAST_PROGRESS) * before.loads);
}
