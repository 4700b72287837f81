import type { GoalName } from "../../model/operation/plan.ts";

/** One load to bring into its bands. Weights are by partition and bands by broker, both in mean partition loads. */
export interface Dimension {
  readonly name: GoalName;
  /** Every partition weighs one. A search has one such dimension at most. */
  readonly isCount: boolean;
  /** The mean load that weights and bands are counted in. */
  readonly unit: number;
  readonly weights: Float64Array;
  readonly low: Float64Array;
  readonly high: Float64Array;
  readonly share: Float64Array;
  /** How far outside its band a load may be without being a reason to move anything. */
  readonly margin: Float64Array;
  /** The most that a broker may hold, which has no margin. */
  readonly limit?: Float64Array;
}

/** The most that the search pays, in mean moves, to bring one mean partition's load into a band. */
export const MAX_PRICE = 10;
/** Sweeps aim this fraction of a band's width inside it, since they converge on its edge. */
const AIM_INSIDE = 0.005;
const SLACK = 1e-7;

/**
 * Every broker's loads, bands and prices, for the method of multipliers. Arrays hold a broker's (or a partition's)
 * dimensions side by side, since they are read together some hundred million times.
 */
export class LoadTable {
  readonly size: number;
  /** The position of the count among the dimensions, or -1. */
  readonly countAt: number;
  readonly weights: Float64Array;
  readonly load: Float64Array;
  readonly low: Float64Array;
  readonly high: Float64Array;
  /** Positive where a broker has too much. */
  readonly price: Float64Array;
  /** Steadier than the last prices, which jump as single slots come and go. */
  readonly meanPrice: Float64Array;
  private readonly aimLow: Float64Array;
  private readonly aimHigh: Float64Array;
  private readonly lowestSlope: Float64Array;
  private stiffness = 0;

  constructor(
    readonly dimensions: readonly Dimension[],
    partitionCount: number,
    readonly brokers: number,
  ) {
    const size = dimensions.length;
    this.size = size;
    this.countAt = dimensions.findIndex(({ isCount }) => isCount);
    this.weights = new Float64Array(partitionCount * size);
    this.load = new Float64Array(brokers * size);
    this.price = new Float64Array(brokers * size);
    this.meanPrice = new Float64Array(brokers * size);
    this.lowestSlope = new Float64Array(size);
    this.aimLow = new Float64Array(brokers * size);
    this.aimHigh = new Float64Array(brokers * size);
    // Brokers past the end of a dimension's bands are not measured.
    this.low = new Float64Array(brokers * size).fill(Number.NEGATIVE_INFINITY);
    this.high = new Float64Array(brokers * size).fill(Number.POSITIVE_INFINITY);
    for (const [at, { weights, low, high }] of dimensions.entries()) {
      for (let partition = 0; partition < partitionCount; partition++)
        this.weights[partition * size + at] = weights[partition]!;
      for (let broker = 0; broker < low.length; broker++) {
        this.low[broker * size + at] = low[broker]!;
        this.high[broker * size + at] = high[broker]!;
      }
    }
  }

  add(partition: number, broker: number, sign: number): void {
    const { size, load, weights } = this;
    for (let at = 0; at < size; at++) load[broker * size + at]! += sign * weights[partition * size + at]!;
  }

  /** At first, a broker that is `softness` mean partitions outside a band pays the price of one move. */
  startPricing(softness: number): void {
    this.price.fill(0);
    this.stiffness = 1 / softness;
    this.aim();
  }

  /** Raises each price by its broker's overshoot, and stiffens the penalty. */
  reprice(growth: number, weightInMean: number): void {
    const { price } = this;
    for (let cell = 0; cell < price.length; cell++) {
      price[cell] = this.slopeAt(cell);
      this.meanPrice[cell]! += weightInMean * (price[cell]! - this.meanPrice[cell]!);
    }
    this.stiffness *= growth;
    this.aim();
  }

  /** The rise in the penalty if a broker gains (1) or loses (-1) a partition: quadratic up to slope `MAX_PRICE`. */
  penaltyChange(partition: number, broker: number, sign: number): number {
    const { size, load, weights, aimLow, aimHigh, stiffness } = this;
    const knee = MAX_PRICE / stiffness;
    let change = 0;
    for (let at = 0, cell = broker * size; at < size; at++, cell++) {
      const before = load[cell]!;
      const after = before + sign * weights[partition * size + at]!;
      const low = aimLow[cell]!;
      const high = aimHigh[cell]!;
      const was = before > high ? before - high : before < low ? low - before : 0;
      const is = after > high ? after - high : after < low ? low - after : 0;
      change += (is < knee ? is * is : knee * (2 * is - knee)) - (was < knee ? was * was : knee * (2 * was - knee));
    }
    return 0.5 * stiffness * change;
  }

  /** Notes, for each dimension, the lowest slope of the penalty on any destination. */
  findLowestSlopes(destinations: number): void {
    const { size, lowestSlope } = this;
    lowestSlope.fill(Number.POSITIVE_INFINITY);
    for (let cell = 0; cell < destinations * size; cell++)
      lowestSlope[cell % size] = Math.min(lowestSlope[cell % size]!, this.slopeAt(cell));
  }

  /** The most that the penalties could fall if a partition left this broker for any other, since they are convex. */
  mostPenaltyDrop(partition: number, broker: number): number {
    const { size, weights, lowestSlope } = this;
    let drop = 0;
    for (let at = 0; at < size; at++)
      drop += weights[partition * size + at]! * (this.slopeAt(broker * size + at) - lowestSlope[at]!);
    return drop;
  }

  /** The rise in a broker's distance from its bands, count aside, if it gains and loses a partition (-1: none). */
  excessChange(broker: number, gained: number, lost: number): number {
    const { size, load, weights } = this;
    let change = 0;
    for (let at = 0, cell = broker * size; at < size; at++, cell++) {
      if (at === this.countAt) continue;
      const delta = (gained < 0 ? 0 : weights[gained * size + at]!) - (lost < 0 ? 0 : weights[lost * size + at]!);
      change += this.outside(cell, load[cell]! + delta) - this.outside(cell, load[cell]!);
    }
    return change;
  }

  excessOf(broker: number): number {
    let excess = 0;
    for (let at = 0, cell = broker * this.size; at < this.size; at++, cell++) {
      if (at !== this.countAt) excess += this.outside(cell, this.load[cell]!);
    }
    return excess;
  }

  /** Squared, so that where counts cannot be balanced the worst broker is helped first. */
  countExcessOf(broker: number, delta = 0): number {
    const cell = broker * this.size + this.countAt;
    return this.countAt < 0 ? 0 : this.outside(cell, this.load[cell]! + delta) ** 2;
  }

  /** How many slots the brokers below their count's band lack. */
  countShortage(): number {
    let shortage = 0;
    for (let cell = this.countAt; cell >= 0 && cell < this.load.length; cell += this.size)
      shortage += Math.max(0, this.low[cell]! - this.load[cell]!);
    return shortage;
  }

  /** Over every dimension, the count included. */
  squaredExcessOf(broker: number): number {
    let squares = 0;
    for (let cell = broker * this.size; cell < (broker + 1) * this.size; cell++)
      squares += this.outside(cell, this.load[cell]!) ** 2;
    return squares;
  }

  private slopeAt(cell: number): number {
    const load = this.load[cell]!;
    const low = this.aimLow[cell]!;
    const high = this.aimHigh[cell]!;
    const overshoot = load > high ? load - high : load < low ? load - low : 0;
    const slope = this.stiffness * overshoot;
    return Math.min(MAX_PRICE, Math.max(-MAX_PRICE, slope));
  }

  private outside(cell: number, load: number): number {
    const distance = Math.max(load - this.high[cell]!, this.low[cell]! - load);
    return distance > SLACK ? distance : 0;
  }

  /** A price acts as a shift of the band. */
  private aim(): void {
    const { low, high, price, size, stiffness } = this;
    for (let cell = 0; cell < low.length; cell++) {
      const width = high[cell]! - low[cell]!;
      const margin = cell % size === this.countAt || !Number.isFinite(width) ? 0 : AIM_INSIDE * width;
      this.aimLow[cell] = low[cell]! + margin - price[cell]! / stiffness;
      this.aimHigh[cell] = high[cell]! - margin - price[cell]! / stiffness;
    }
  }
}
