import { sum } from "../../model/collections.ts";
import { isFarOut } from "./optimize.ts";
import type { ReplicaState } from "./replica-state.ts";

/** Near enough to the plan's own cost to stop improving the bound. */
const GOOD_ENOUGH = 0.97;
/** Brokers priced over all the tries together. */
const WORK = 16_000_000;
const [FEWEST_TRIES, MOST_TRIES] = [6, 400];
const LEAST_STRIDE = 1e-4;
const DISCOUNT = 0.95;
const SMALL_STEP_SCALE = 0.001;
const [LEAST_WEIGHT, MOST_WEIGHT] = [0.05, 0.2];
const MOST_IDLE_STEPS = 10;

/**
 * The fewest bytes that any plan must copy to leave the brokers as balanced as `state` has them.
 *
 * For any prices, let each partition take its cheapest legal brokers, paying for copies and for the loads that it
 * brings, and refund each broker the most that its band could cost. A plan inside the bands copies at least that total
 * (weak duality), so the bound is true whatever the prices. The sweeps' prices start it off near the optimum of the
 * linear relaxation, and subgradient steps improve them.
 */
export function leastBytes(state: ReplicaState, sweptPrices: Float64Array, planBytes: number): number {
  if (planBytes === 0) return 0;
  const { size, countAt, dimensions } = state.loads;
  const relaxation = new Relaxation(state);
  const diskAt = dimensions.findIndex(({ name }) => name === "disk");
  const byteForByte = dimensions[diskAt]?.unit ?? 1;
  const starts = [
    // Where disks alone set the cost, the best prices are exactly a byte for a byte.
    (price: number, at: number) =>
      at === diskAt && Math.abs(price) > byteForByte / 2 ? Math.sign(price) * byteForByte : 0,
    // Where empty partitions can balance the counts, the count's price is only the small fixed cost of a move.
    (price: number, at: number) => (at === countAt ? 0 : DISCOUNT * price),
    (price: number) => DISCOUNT * price,
  ];
  const tried: Priced[] = [];
  const attempt = (prices: () => Float64Array): Priced | undefined => {
    if (tried.some((priced) => isGood(priced, planBytes))) return undefined;
    tried.push(relaxation.evaluate(prices()));
    return tried.at(-1);
  };
  // Most plans fill brokers that are below the disk band, and that alone proves them.
  if (diskAt >= 0) attempt(() => relaxation.pricesForOneSide(diskAt, -1));
  const swept = starts.map((start) => attempt(() => sweptPrices.map((price, cell) => start(price, cell % size))));
  for (const at of dimensions.keys()) for (const side of [-1, 1]) attempt(() => relaxation.pricesForOneSide(at, side));
  let best = tried.reduce((a, b) => (b.bytes > a.bytes ? b : a));
  // Far from the bands the prices stay at their cap, and the ascent gains little.
  const tries = isFarOut(state)
    ? 0
    : Math.max(FEWEST_TRIES, Math.min(MOST_TRIES, WORK / (state.sizeBytes.length * state.destinations)));
  // The count's price is either near zero or as large as the others, and each case needs its own step size. An ascent
  // from the byte-for-byte prices can stall, so these start from the sweeps' prices.
  const [withoutCount = best, withCount = best] = swept.slice(-2);
  const climbs = [
    [withoutCount, SMALL_STEP_SCALE],
    [withCount, 1],
  ] as const;
  for (const [start, countScale] of withCount.bytes > withoutCount.bytes ? climbs.toReversed() : climbs) {
    if (isGood(best, planBytes)) break;
    const climbed = ascend(relaxation, start, planBytes, tries, (cell) => (cell % size === countAt ? countScale : 1));
    if (climbed.bytes > best.bytes) best = climbed;
  }
  best = ascend(relaxation, best, planBytes, tries / 2, (cell) => (cell % size === countAt ? SMALL_STEP_SCALE : 1));
  // Rounding errors must never lift the bound.
  return Math.max(0, Math.min(planBytes, Math.ceil(best.bytes * (1 - 1e-12) - 1e-3)));
}

function isGood({ bytes }: Priced, planBytes: number): boolean {
  return bytes >= GOOD_ENOUGH * planBytes;
}

/** The volume algorithm: steps from the best prices towards what the mean of the answers leaves outside the bands. */
function ascend(
  relaxation: Relaxation,
  start: Priced,
  planBytes: number,
  tries: number,
  stepScale: (cell: number) => number,
): Priced {
  let best = start;
  const meanLoads = start.loads.slice();
  for (
    let tried = 0, stride = 0.5, idle = 0;
    tried < tries && stride > LEAST_STRIDE && !isGood(best, planBytes);
    tried++
  ) {
    const centre = best.prices;
    const slopes = meanLoads.map((load, cell) => relaxation.overshoot(cell, load, centre[cell]!));
    const length = slopes.reduce((total, slope, cell) => total + stepScale(cell) * slope * slope, 0);
    if (length === 0) break;
    const step = (stride * (planBytes - best.bytes)) / length;
    const next = relaxation.evaluate(
      centre.map((price, cell) => {
        const moved = price + step * stepScale(cell) * slopes[cell]!;
        // Zero is the price of a band that does not bind, so no step jumps over it.
        return moved * price < 0 ? 0 : moved;
      }),
    );
    // The answer's weight is the one that brings the mean nearest to the bands, within limits.
    let [along, squared] = [0, 0];
    for (let cell = 0; cell < slopes.length; cell++) {
      const difference = relaxation.overshoot(cell, next.loads[cell]!, centre[cell]!) - slopes[cell]!;
      along -= stepScale(cell) * slopes[cell]! * difference;
      squared += stepScale(cell) * difference * difference;
    }
    const weight = Math.max(LEAST_WEIGHT, Math.min(MOST_WEIGHT, along / squared || 0));
    for (let cell = 0; cell < slopes.length; cell++)
      meanLoads[cell]! += weight * (next.loads[cell]! - meanLoads[cell]!);
    if (next.bytes > best.bytes) [best, stride, idle] = [next, Math.min(2, stride * 1.2), 0];
    else if (++idle === MOST_IDLE_STEPS) [stride, idle] = [stride * 0.6, 0];
  }
  return best;
}

interface Priced {
  readonly prices: Float64Array;
  readonly bytes: number;
  /** What each broker carries when every partition takes its cheapest brokers. */
  readonly loads: Float64Array;
}

class Relaxation {
  private readonly low: Float64Array;
  private readonly high: Float64Array;
  /** Partitions that the plan leaves against the rack rule, for want of room; the bound lets them go anywhere too. */
  private readonly ignoresRacks: Uint8Array;

  private readonly mostReplicas: number;

  constructor(private readonly state: ReplicaState) {
    this.mostReplicas = state.firstSlot.reduce(
      (most, first, partition, firsts) => Math.max(most, (firsts[partition + 1] ?? first) - first),
      0,
    );
    const { low, high, load } = state.loads;
    this.low = low.map((bound, cell) => Math.min(bound, load[cell]!));
    this.high = high.map((bound, cell) => Math.max(bound, load[cell]!));
    this.ignoresRacks = new Uint8Array(state.sizeBytes.length);
    for (const slot of state.movable) {
      if (state.isMisplaced(slot)) this.ignoresRacks[state.partitionOf[slot]!] = 1;
    }
  }

  /** How far a load is past the edge of its band that this price presses on. */
  overshoot(cell: number, load: number, price: number): number {
    const [low, high] = [this.low[cell]!, this.high[cell]!];
    return load - (price > 0 ? high : price < 0 ? low : Math.min(high, Math.max(low, load)));
  }

  /**
   * Prices on the brokers that start below (-1) or above (1) the bands of one dimension, at what the last replica costs
   * if the smallest ones make up the difference.
   */
  pricesForOneSide(dimension: number, side: number): Float64Array {
    const { loads, loadAtFirst, movable, partitionOf, sizeBytes } = this.state;
    const distances = loadAtFirst.map((load, cell) =>
      cell % loads.size === dimension ? Math.max(0, side * this.overshoot(cell, load, 0)) : 0,
    );
    let price = 0;
    for (let rank = movable.length - 1, left = sum(distances, Number); rank >= 0 && left > 0; rank--) {
      const partition = partitionOf[movable[rank]!]!;
      const weight = loads.weights[partition * loads.size + dimension]!;
      if (weight > 0) price = sizeBytes[partition]! / weight;
      left -= weight;
    }
    return distances.map((distance) => (distance > 0 ? side * price : 0));
  }

  /** Prices are in bytes to the unit of load. */
  evaluate(prices: Float64Array): Priced {
    const { state, ignoresRacks } = this;
    const { isMovable, firstSlot, at, origin, rackOf, rackWeight, sizeBytes, destinations } = state;
    const { size, weights } = state.loads;
    const candidates = state.racks.map((rack) => this.candidatesOf(rack, prices));
    const loads = new Float64Array(prices.length);
    const held = new Int32Array(candidates.length);
    /** The last partition that each broker was taken for. */
    const takenFor = new Int32Array(rackOf.length).fill(-1);
    let bytes = 0;
    const priceOf = (partition: number, broker: number): number => {
      let price = 0;
      for (let dimension = 0; dimension < size; dimension++)
        price += prices[broker * size + dimension]! * weights[partition * size + dimension]!;
      return price;
    };
    const take = (partition: number, slot: number, broker: number): void => {
      if (!state.isOrigin(slot, broker)) bytes += sizeBytes[partition]!;
      if (rackOf[broker]! >= 0 && !ignoresRacks[partition]) held[rackOf[broker]!]! += rackWeight[broker]!;
      takenFor[broker] = partition;
      for (let dimension = 0; dimension < size; dimension++)
        loads[broker * size + dimension]! += weights[partition * size + dimension]!;
    };

    for (let partition = 0; partition < sizeBytes.length; partition++) {
      const first = firstSlot[partition]!;
      const end = firstSlot[partition + 1]!;
      for (let rack = 0; rack < held.length; rack++) held[rack] = 0;
      for (let slot = first; slot < end; slot++) if (!isMovable[slot]) take(partition, slot, at[slot]!);

      // The legal sets form a matroid, so the cheapest broker of the emptiest racks is always a right choice.
      for (let slot = first; slot < end; slot++) {
        if (!isMovable[slot]) continue;
        let best = -1;
        let bestHeld = Infinity;
        let bestCost = Infinity;
        for (let sibling = first; sibling < end; sibling++) {
          const broker = origin[sibling]!;
          if (broker >= destinations || takenFor[broker] === partition || held[rackOf[broker]!]! > bestHeld) continue;
          const cost = priceOf(partition, broker);
          if (held[rackOf[broker]!]! === bestHeld && cost >= bestCost) continue;
          best = broker;
          bestHeld = held[rackOf[broker]!]!;
          bestCost = cost;
        }
        for (let rack = 0; rack < held.length; rack++) {
          const brokers = candidates[rack]!;
          for (let rank = 0; rank < brokers.length && held[rack]! <= bestHeld; rank++) {
            const cost =
              takenFor[brokers[rank]!] === partition
                ? Infinity
                : sizeBytes[partition]! + priceOf(partition, brokers[rank]!);
            if (cost === Infinity || (held[rack]! === bestHeld && cost >= bestCost)) continue;
            best = brokers[rank]!;
            bestHeld = held[rack]!;
            bestCost = cost;
          }
        }
        take(partition, slot, best);
      }
    }

    for (let cell = 0; cell < destinations * size; cell++)
      bytes += prices[cell]! * this.overshoot(cell, loads[cell]!, prices[cell]!);
    return { prices, bytes, loads };
  }

  /** A rack's receivers, less any that no partition would choose: enough others are as cheap in every dimension. */
  private candidatesOf(rack: Int32Array, prices: Float64Array): Int32Array {
    const { size } = this.state.loads;
    const pricesOf = (broker: number): Float64Array => prices.subarray(broker * size, (broker + 1) * size);
    const total = (broker: number): number => pricesOf(broker).reduce((all, price) => all + price, 0);
    const kept: number[] = [];
    for (const broker of [...rack].filter((each) => this.state.receives[each]).sort((a, b) => total(a) - total(b))) {
      const cheaper = kept.filter((other) =>
        pricesOf(other).every((price, dimension) => price <= prices[broker * size + dimension]!),
      );
      if (cheaper.length < this.mostReplicas) kept.push(broker);
    }
    return Int32Array.from(kept);
  }
}
