import type { SearchState } from "./search-state.ts";
import { NONE } from "./search-state.ts";

/** Single moves and swaps that keep the counts balanced: to enter the other bands, and to undo needless moves. */

const LEAST_GAIN = 1e-7;
/** How many exchanges are tried for one step towards a band, and for all the steps of one call. */
const WORK_PER_STEP = 20_000;
const WORK_IN_ALL = 12_000_000;
const TRIM_WORK = 100_000;
/** In a large cluster, trimming ends after so many moves in a row that are needed. */
const MOST_IDLE_TRIMS = 150;
/** A broker that would need more steps than this to reach its band is not brought nearer one at a time. */
const MOST_STEPS_TO_BAND = 200;

interface Exchange {
  readonly slot: number;
  readonly to: number;
  /** The slot that comes back, or NONE. */
  readonly partner: number;
  readonly cost: number;
  readonly excess: number;
}

/** The effect of sending a slot to one of its options, with a partner coming back or NONE; undefined if illegal. */
export function exchangeOf(state: SearchState, slot: number, to: number, partner: number): Exchange | undefined {
  const { loads, partitionOf, at } = state;
  const from = at[slot]!;
  if (partner === NONE) {
    const countChange =
      loads.countExcessOf(from, -1) - loads.countExcessOf(from) + loads.countExcessOf(to, 1) - loads.countExcessOf(to);
    if (countChange > 0 || !state.hasRoom(slot, to, NONE)) return undefined;
    return { slot, to, partner, cost: state.costChange(slot, to), excess: state.excessChange(slot, to) };
  }
  const partition = partitionOf[slot]!;
  const other = partitionOf[partner]!;
  if (at[partner] !== to || other === partition || !state.allows(partner, from)) return undefined;
  if (!state.hasRoom(slot, to, partner) || !state.hasRoom(partner, from, slot)) return undefined;
  // Two of one topic leave its spread as it was.
  const cost = state.spread.sameTopic(partition, other)
    ? state.moveCostChange(slot, to) + state.moveCostChange(partner, from)
    : state.costChange(slot, to) + state.costChange(partner, from);
  const excess = loads.excessChange(from, other, partition) + loads.excessChange(to, partition, other);
  return { slot, to, partner, cost, excess };
}

/** For each broker outside a band, takes the steps that gain most for their cost, up to `maxPrice` a unit gained. */
export function enterBands(state: SearchState, maxPrice: number): void {
  const { loads } = state;
  const exchanger = new Exchanger(state);
  // In a large cluster, what other brokers exchange hardly changes the steps that one can take.
  const hopeless = new Set<number>();
  for (let improved = true; improved; ) {
    improved = false;
    for (let broker = 0; broker < state.destinations && exchanger.work < WORK_IN_ALL; broker++) {
      if (loads.excessOf(broker) === 0 || hopeless.has(broker)) continue;
      const step = exchanger.bestStepFor(broker, maxPrice);
      if (step) exchanger.make(step);
      else if (state.isLarge) hopeless.add(broker);
      improved ||= step !== undefined;
    }
  }
}

/**
 * Moves slots back to an origin, alone or in a swap, where that saves more than `maxPrice` for each unit of load that
 * it puts outside a band.
 */
export function trimMoves(state: SearchState, maxPrice: number): void {
  const moved = state.movable.filter((slot) => !state.isOrigin(slot, state.at[slot]!));
  const exchanger = new Exchanger(state);
  const net = ({ cost, excess }: Exchange): number => cost + (excess > 0 ? maxPrice * excess : 0);
  let idle = 0;
  for (const slot of moved) {
    if (state.isLarge && ++idle > MOST_IDLE_TRIMS) return;
    if (state.isOrigin(slot, state.at[slot]!)) continue;
    const partners = state.isCostly(slot) ? Number.POSITIVE_INFINITY : TRIM_WORK / moved.length;
    const origins = [...state.options.subarray(0, state.optionsOf(slot, true))].filter((to) =>
      state.isOrigin(slot, to),
    );
    let best: Exchange | undefined;
    for (const to of origins) {
      exchanger.forEachExchange(slot, to, partners, (exchange) => {
        if (net(exchange) < (best ? net(best) : -LEAST_GAIN)) best = exchange;
      });
    }
    if (!best) continue;
    exchanger.make(best);
    idle = 0;
  }
}

class Exchanger {
  work = 0;
  private readonly slotsOn: number[][];

  constructor(private readonly state: SearchState) {
    this.slotsOn = state.slotsByBroker();
  }

  make({ slot, to, partner }: Exchange): void {
    const from = this.state.at[slot]!;
    this.state.move(slot, to);
    this.slotsOn[to]!.push(slot);
    if (partner === NONE) return;
    this.state.move(partner, from);
    this.slotsOn[from]!.push(partner);
  }

  bestStepFor(broker: number, maxPrice: number): Exchange | undefined {
    const ratioOf = ({ cost, excess }: Pick<Exchange, "cost" | "excess">): number =>
      -excess / (Math.max(0, cost) + 0.01);
    const candidates = this.candidateMovesFor(broker).sort((a, b) => ratioOf(b) - ratioOf(a));
    const partners = Math.min(300, Math.ceil(this.state.movable.length / this.state.destinations));
    const leastGain = Math.max(LEAST_GAIN, this.state.loads.excessOf(broker) / MOST_STEPS_TO_BAND);
    let best: Exchange | undefined;
    for (const { slot, to } of candidates.slice(0, WORK_PER_STEP / partners)) {
      this.forEachExchange(slot, to, 300, (exchange) => {
        const gains =
          exchange.excess < -leastGain &&
          exchange.cost < Math.min(-maxPrice * exchange.excess, this.state.spread.mostForLoad);
        if (gains && (!best || ratioOf(exchange) > ratioOf(best))) best = exchange;
      });
    }
    return best;
  }

  /** The move alone, if the counts allow it, and with each of up to `most` partners, taken evenly from all sizes. */
  forEachExchange(slot: number, to: number, most: number, consider: (exchange: Exchange) => void): void {
    const { state } = this;
    const alone = exchangeOf(state, slot, to, NONE);
    if (alone) consider(alone);
    const partners = this.slotsOn[to]!;
    const stride = Math.max(1, partners.length / most);
    for (let rank = 0; rank < partners.length; rank += stride, this.work++) {
      const exchange = exchangeOf(state, slot, to, partners[Math.floor(rank)]!);
      if (exchange) consider(exchange);
    }
  }

  /** Moves off a broker and onto it; an even sample of them, where there are many. */
  private candidateMovesFor(broker: number): Exchange[] {
    const { state } = this;
    const candidates: Exchange[] = [];
    const consider = (slot: number, to: number): void => {
      const [cost, excess] = [state.costChange(slot, to), state.excessChange(slot, to)];
      candidates.push({ slot, to, partner: NONE, cost, excess });
    };
    const own = this.slotsOn[broker]!;
    const sample = own.length * state.destinations > 4 * WORK_PER_STEP;
    for (const slot of own) {
      const count = state.at[slot] === broker ? state.optionsOf(slot, sample) : 0;
      for (let option = 0; option < count; option++) consider(slot, state.options[option]!);
    }
    const stride = Math.ceil(state.movable.length / WORK_PER_STEP);
    for (let rank = this.work % stride; rank < state.movable.length; rank += stride) {
      if (state.allows(state.movable[rank]!, broker)) consider(state.movable[rank]!, broker);
    }
    this.work += candidates.length;
    return candidates;
  }
}
