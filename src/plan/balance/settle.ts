import { anneal } from "./anneal.ts";
import type { Board } from "./board.ts";
import { levelCounts } from "./chains.ts";
import { enterBands, trimMoves } from "./exchanges.ts";
import { WORTH } from "./scales.ts";
import { repairMisplaced, sweepToBands } from "./sweeps.ts";

/** Where the bands stay out of reach, a plan must close this much of the gap, or it is not made. */
const LEAST_PROGRESS = 0.1;

/** How far a board is from its bands, most important first, and what it has paid. */
interface Standing {
  readonly topics: number;
  readonly counts: number;
  readonly loads: number;
  readonly fares: number;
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
    if (!fewestMoves) trimMoves(board, worth);
    return standingOf(board);
  };
  sweepToBands(board, onProgress);
  const swept = board.at.slice();
  const finished = finish(Number.POSITIVE_INFINITY);
  if (!fewestMoves && finished.counts === 0 && (board.copiesData || !isLevel(finished))) anneal(board);
  if (isLevel(standingOf(board))) return true;

  // Lumpy loads can defeat the prices and still yield to exchanges. Failing that, keep the best bargain.
  let [best, bestPlaces] = [before, start];
  for (const [places, worth] of [
    [start, Number.POSITIVE_INFINITY],
    [swept, WORTH],
    [start, WORTH],
  ] as const) {
    board.restore(places);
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
  return (a.counts - b.counts || a.topics - b.topics || WORTH * (a.loads - b.loads) + a.fares - b.fares) < 0;
}

function isProgress(after: Standing, before: Standing): boolean {
  const onlyLoadsDiffer = after.counts === before.counts && after.topics === before.topics;
  return isBetter(after, before) && (!onlyLoadsDiffer || after.loads <= (1 - LEAST_PROGRESS) * before.loads);
}
