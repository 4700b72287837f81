import type { SearchState } from "./search-state.ts";

const LEAST_GAIN = 1e-9;
/** How many slots are tried in all the sweeps together, which keeps small clusters thorough and large ones quick. */
const WORK = 500_000;
const [FEWEST_SWEEPS, MOST_SWEEPS] = [8, 60];
/** How much stiffer the penalty is by the last sweep. */
const STIFFENING = 100;
/**
 * How far outside a band, as a fraction of its load, a broker pays the price of one move at first. A stiff start
 * balances counts best. A soft one lets the largest slots move, which a stiff penalty prevents, but needs many sweeps.
 */
const [STIFF_START, SOFT_START, SWEEPS_FOR_SOFT] = [0.2, 1, 25];
const SLOTS_BETWEEN_SLOPES = 512;
/** In a large cluster the smaller slots take turns, since any few of them offer choice enough. */
const [ALWAYS_TRIED, SLOTS_PER_TURN, MOST_TURNS] = [10_000, 20_000, 3];

/**
 * The method of multipliers. Each slot in turn, largest first, takes the broker where its move cost and the rise in the
 * penalties are least. Between sweeps the prices follow the overshoot and the penalty stiffens, so that the loads
 * converge on the edges of their bands, by the moves that are cheapest.
 */
export function sweepToBands(state: SearchState, softness: number, onSweep: (fraction: number) => void): void {
  const sweeps = sweepsFor(state);
  state.loads.startPricing((softness * state.at.length) / state.destinations);
  for (let done = 1; done <= sweeps; done++) {
    sweep(state, done);
    // The mean price is that of the later half of the sweeps.
    state.loads.reprice(STIFFENING ** (1 / sweeps), 1 / Math.max(1, done - Math.floor(sweeps / 2)));
    onSweep(done / sweeps);
  }
}

/** The values of `softness` that are worth trying. */
export function softnessesFor(state: SearchState): number[] {
  return state.copiesData && sweepsFor(state) >= SWEEPS_FOR_SOFT ? [STIFF_START, SOFT_START] : [STIFF_START];
}

function sweepsFor(state: SearchState): number {
  return Math.max(FEWEST_SWEEPS, Math.min(MOST_SWEEPS, Math.floor(WORK / state.movable.length)));
}

/** Moves the slots that break a rule, and no others. Returns how many found no room. */
export function repairMisplaced(state: SearchState): number {
  state.loads.startPricing((STIFF_START * state.at.length) / state.destinations);
  let misplaced = state.movable.filter((slot) => state.isMisplaced(slot));
  // One slot's move can mend another, or make room for it.
  for (let before = Infinity; misplaced.length < before; ) {
    before = misplaced.length;
    for (const slot of misplaced) if (state.isMisplaced(slot)) relocate(state, slot, Infinity, false);
    misplaced = misplaced.filter((slot) => state.isMisplaced(slot));
  }
  return misplaced.length;
}

function sweep(state: SearchState, turn: number): void {
  const { loads, spread, partitionOf, at } = state;
  const movable = state.smallestFirst ? state.movable.toReversed() : state.movable;
  const turns = Math.min(MOST_TURNS, Math.ceil(movable.length / SLOTS_PER_TURN));
  for (let rank = 0, tried = 0; rank < movable.length; rank++) {
    // By partition, so that its replicas are tried together.
    if (rank >= ALWAYS_TRIED && (partitionOf[movable[rank]!]! + turn) % turns !== 0) continue;
    if (tried++ % SLOTS_BETWEEN_SLOPES === 0) loads.findLowestSlopes(state.destinations);
    const slot = movable[rank]!;
    const partition = partitionOf[slot]!;
    const from = at[slot]!;
    // Nine slots in ten have not moved and could gain less than a move costs, which is cheap to see.
    if (!spread.isGoal && state.isOrigin(slot, from) && !state.hasVacatedOrigin(slot)) {
      const shortfall = state.moveCostOf(slot) - loads.mostPenaltyDrop(partition, from);
      if (shortfall > spread.overShareCost || shortfall > spread.costOf(partition, from, 1)) continue;
    }
    const toBeat = state.costOn(slot, from) - loads.penaltyChange(partition, from, -1) - LEAST_GAIN;
    relocate(state, slot, toBeat, !state.isCostly(slot));
  }
}

/** Moves a slot to its cheapest other broker, if that costs less than `toBeat`. */
function relocate(state: SearchState, slot: number, toBeat: number, sample: boolean): void {
  const { loads, spread, options } = state;
  const moveCost = state.moveCostOf(slot);
  const partition = state.partitionOf[slot]!;
  const count = state.optionsOf(slot, sample);
  let best = -1;
  let lowestCost = Number.POSITIVE_INFINITY;
  for (let option = 0; option < count; option++) {
    const broker = options[option]!;
    const penalty = loads.penaltyChange(partition, broker, 1);
    // Looking up a topic's count is the slow part, and unless spread is a goal it can only add to the cost.
    const leastCost = penalty + (state.isOrigin(slot, broker) ? 0 : moveCost);
    if (leastCost >= lowestCost && !spread.isGoal) continue;
    const cost = leastCost >= toBeat && !spread.isGoal ? leastCost : leastCost + spread.costOf(partition, broker, 0);
    if (cost >= lowestCost || !state.hasRoom(slot, broker, -1)) continue;
    best = broker;
    lowestCost = cost;
  }
  if (best >= 0 && best === options[0]) state.noteCheapest(best);
  if (lowestCost < toBeat) state.move(slot, best);
}
