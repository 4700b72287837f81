import { anneal } from "./anneal.ts";
import { balanceCounts } from "./chains.ts";
import { enterBands, trimMoves } from "./exchanges.ts";
import { MAX_PRICE } from "./load-table.ts";
import { MOST_SLOTS_IF_SMALL, type SearchState } from "./search-state.ts";
import { isNearBands, showsGain, standingOf } from "./standing.ts";
import { repairMisplaced, softnessesFor, sweepToBands } from "./sweeps.ts";

/** Where the bands stay out of reach, a plan must close this much of the gap, or it is not made. */
const LEAST_PROGRESS = 0.1;
const COSTLY_FINISH = 0.01;
/** In mean partitions. */
const FAR_EXCESS_PER_BROKER = 3;

/** How far a layout is from its bands, and what its moves cost. */
export interface Score {
  readonly topics: number;
  readonly counts: number;
  readonly loads: number;
  readonly moveCosts: number;
}

/** The layout after one run of sweeps, and after the chains and exchanges that finish it. */
interface Attempt {
  readonly swept: Int32Array;
  readonly sweptMoveCosts: number;
  readonly finished: Score;
  readonly places: Int32Array;
  readonly prices: Float64Array;
}

/** Brings the loads into their bands as cheaply as it can, or as near as is worth the cost. True if it got there. */
export function optimize(state: SearchState, fewestMoves: boolean, onProgress: (fraction: number) => void): boolean {
  const unrepaired = repairMisplaced(state);
  return reachBands(state, fewestMoves, onProgress) && unrepaired === 0;
}

function reachBands(state: SearchState, fewestMoves: boolean, onProgress: (fraction: number) => void): boolean {
  const start = state.at.slice();
  const before = scoreOf(state);
  if (isBalanced(before) && before.moveCosts === 0) return true;
  const standing = state.needsReason && before.moveCosts === 0 ? standingOf(state) : undefined;
  if (standing && before.counts + before.topics === 0 && isNearBands(standing)) return true;
  const isWorthIt = ({ counts, topics }: Score): boolean =>
    !standing || counts < before.counts || topics < before.topics || showsGain(standing, standingOf(state));

  const finish = (maxPrice: number): Score => {
    balanceCounts(state, fewestMoves);
    if (!isFarOut(state)) enterBands(state, maxPrice);
    if (!fewestMoves || state.copiesData) trimMoves(state, maxPrice);
    return scoreOf(state);
  };
  const attempt = (softness: number, sunk: Int32Array): Attempt => {
    for (const slot of sunk) state.paid[slot] = 1;
    sweepToBands(state, softness, onProgress);
    state.paid.fill(0);
    const [swept, sweptMoveCosts] = [state.at.slice(), scoreOf(state).moveCosts];
    const finished = finish(Number.POSITIVE_INFINITY);
    return { swept, sweptMoveCosts, finished, places: state.at.slice(), prices: state.loads.meanPrice.slice() };
  };
  const attempts: Attempt[] = [];
  for (const softness of softnessesFor(state)) {
    state.restore(start);
    const first = attempt(softness, new Int32Array());
    attempts.push(first);
    if (isFarOut(state)) break;
    if (fewestMoves || !state.copiesData || first.finished.moveCosts <= (1 + COSTLY_FINISH) * first.sweptMoveCosts)
      continue;
    // Finishing the counts moved large replicas that the sweeps would not. Sweep again with those as a sunk cost.
    const late = state.movable.filter(
      (slot) => state.isOrigin(slot, first.swept[slot]!) && !state.isOrigin(slot, state.at[slot]!),
    );
    attempts.push(attempt(softness, late));
  }
  const { swept, finished, places, prices } = attempts.reduce((a, b) => (isBetter(b.finished, a.finished) ? b : a));
  state.restore(places);
  state.loads.meanPrice.set(prices);
  if (!fewestMoves && finished.counts === 0 && (state.copiesData || !isBalanced(finished))) anneal(state);
  if (isBalanced(scoreOf(state))) return true;

  // A few large partitions can defeat the sweeps, yet yield to exchanges. Else keep the best gain for its cost.
  let [best, bestPlaces] = [before, start];
  const tries = [
    [start, Number.POSITIVE_INFINITY],
    [swept, MAX_PRICE],
    [start, MAX_PRICE],
  ] as const;
  const onlySwept = state.isLarge || isFarOut(state);
  for (const [from, maxPrice] of tries.filter(([places]) => places === swept || !onlySwept)) {
    // Far out, the sweeps' layout has been finished already, with no exchange that a lower price would spare.
    const isFinished = isFarOut(state);
    if (!isFinished) state.restore(from);
    const score = isFinished ? finished : finish(maxPrice);
    if (isBalanced(score)) return true;
    if (isProgress(score, before) && isWorthIt(score) && (best === before || isBetter(score, best)))
      [best, bestPlaces] = [score, state.at.slice()];
  }
  state.restore(bestPlaces);
  return false;
}

/** Whether a large cluster is further from its bands than exchanges could bring it in any reasonable time. */
export function isFarOut(state: SearchState): boolean {
  return state.at.length > MOST_SLOTS_IF_SMALL && excessOf(state) > FAR_EXCESS_PER_BROKER * state.destinations;
}

export function scoreOf(state: SearchState): Score {
  const { above, below } = state.spread.isGoal ? state.spread.tally() : { above: 0, below: 0 };
  let [counts, moveCosts] = [0, 0];
  for (let broker = 0; broker < state.destinations; broker++) counts += state.loads.countExcessOf(broker);
  for (const slot of state.movable) if (!state.isOrigin(slot, state.at[slot]!)) moveCosts += state.moveCostOf(slot);
  return { topics: above + below, counts, loads: excessOf(state), moveCosts };
}

function excessOf({ loads, destinations }: SearchState): number {
  let excess = 0;
  for (let broker = 0; broker < destinations; broker++) excess += loads.excessOf(broker);
  return excess;
}

export function isBalanced({ topics, counts, loads }: Score): boolean {
  return topics + counts + loads === 0;
}

function isBetter(a: Score, b: Score): boolean {
  return (
    (Number(isBalanced(b)) - Number(isBalanced(a)) ||
      a.counts - b.counts ||
      a.topics - b.topics ||
      MAX_PRICE * (a.loads - b.loads) + a.moveCosts - b.moveCosts) < 0
  );
}

function isProgress(after: Score, before: Score): boolean {
  const onlyLoadsDiffer = after.counts === before.counts && after.topics === before.topics;
  return isBetter(after, before) && (!onlyLoadsDiffer || after.loads <= (1 - LEAST_PROGRESS) * before.loads);
}
