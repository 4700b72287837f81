import type { GoalName } from "../../model/operation/plan.ts";

/** One load to bring into its bands. Weights are by item and bands by broker, in units of the mean item's load. */
export interface Measure {
  readonly name: GoalName;
  /** Every item weighs one. A board has one such measure at most. */
  readonly isCount: boolean;
  /** The mean load that weights and bands are counted in. */
  readonly unit: number;
  readonly weights: Float64Array;
  readonly low: Float64Array;
  readonly high: Float64Array;
}

/** The highest price of a load: so many mean moves for one mean item's worth. Past it, a band is not worth reaching. */
export const WORTH = 10;
/** Sweeps aim this fraction of a band's width inside it, since they settle on its edge. */
const AIM_INSIDE = 0.005;
const SLACK = 1e-7;

/**
 * Every broker's loads, bands and prices, for the method of multipliers. Arrays hold a broker's (or an item's)
 * measures side by side, since they are read together some hundred million times.
 */
export class Scales {
  readonly size: number;
  /** The position of the count among the measures, or -1. */
  readonly countAt: number;
  readonly weights: Float64Array;
  readonly load: Float64Array;
  readonly low: Float64Array;
  readonly high: Float64Array;
  /** Positive where a broker has too much. */
  readonly price: Float64Array;
  /** Steadier than the last prices, which jump as single pieces come and go. */
  readonly meanPrice: Float64Array;
  private readonly aimLow: Float64Array;
  private readonly aimHigh: Float64Array;
  private readonly lowestSlope: Float64Array;
  private stiffness = 0;

  constructor(
    readonly measures: readonly Measure[],
    items: number,
    readonly brokers: number,
  ) {
    const size = measures.length;
    this.size = size;
    this.countAt = measures.findIndex(({ isCount }) => isCount);
    this.weights = new Float64Array(items * size);
    this.load = new Float64Array(brokers * size);
    this.price = new Float64Array(brokers * size);
    this.meanPrice = new Float64Array(brokers * size);
    this.lowestSlope = new Float64Array(size);
    this.aimLow = new Float64Array(brokers * size);
    this.aimHigh = new Float64Array(brokers * size);
    // Brokers past the end of a measure's bands are not measured.
    this.low = new Float64Array(brokers * size).fill(Number.NEGATIVE_INFINITY);
    this.high = new Float64Array(brokers * size).fill(Number.POSITIVE_INFINITY);
    for (const [at, { weights, low, high }] of measures.entries()) {
      for (let item = 0; item < items; item++) this.weights[item * size + at] = weights[item]!;
      for (let broker = 0; broker < low.length; broker++) {
        this.low[broker * size + at] = low[broker]!;
        this.high[broker * size + at] = high[broker]!;
      }
    }
  }

  add(item: number, broker: number, sign: number): void {
    const { size, load, weights } = this;
    for (let at = 0; at < size; at++) load[broker * size + at]! += sign * weights[item * size + at]!;
  }

  /** At first, a broker that is `give` mean items outside a band pays the price of one move. */
  startPricing(give: number): void {
    this.price.fill(0);
    this.stiffness = 1 / give;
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

  /** The rise in the penalty if a broker gained (1) or lost (-1) an item: quadratic, until its slope reaches WORTH. */
  penaltyChange(item: number, broker: number, sign: number): number {
    const { size, load, weights, aimLow, aimHigh, stiffness } = this;
    const knee = WORTH / stiffness;
    let change = 0;
    for (let at = 0, cell = broker * size; at < size; at++, cell++) {
      const before = load[cell]!;
      const after = before + sign * weights[item * size + at]!;
      const low = aimLow[cell]!;
      const high = aimHigh[cell]!;
      const was = before > high ? before - high : before < low ? low - before : 0;
      const is = after > high ? after - high : after < low ? low - after : 0;
      change += (is < knee ? is * is : knee * (2 * is - knee)) - (was < knee ? was * was : knee * (2 * was - knee));
    }
    return 0.5 * stiffness * change;
  }

  /** Notes, for each measure, the lowest slope of the penalty on any destination. */
  findLowestSlopes(destinations: number): void {
    const { size, lowestSlope } = this;
    lowestSlope.fill(Number.POSITIVE_INFINITY);
    for (let cell = 0; cell < destinations * size; cell++)
      lowestSlope[cell % size] = Math.min(lowestSlope[cell % size]!, this.slopeAt(cell));
  }

  /** The most that the penalties could fall if an item left this broker for any other, since they are convex. */
  mostRelief(item: number, broker: number): number {
    const { size, weights, lowestSlope } = this;
    let relief = 0;
    for (let at = 0; at < size; at++)
      relief += weights[item * size + at]! * (this.slopeAt(broker * size + at) - lowestSlope[at]!);
    return relief;
  }

  /** The rise in how far a broker is outside the bands other than the count's, if it gained one item and lost another (or -1). */
  excessChange(broker: number, gained: number, lost: number): number {
    const { size, load, weights } = this;
    let change = 0;
    for (let at = 0, cell = broker * size; at < size; at++, cell++) {
      if (at === this.countAt) continue;
      const shift = (gained < 0 ? 0 : weights[gained * size + at]!) - (lost < 0 ? 0 : weights[lost * size + at]!);
      change += this.outside(cell, load[cell]! + shift) - this.outside(cell, load[cell]!);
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

  /** Squared, so that where counts cannot be levelled the worst broker is helped first. */
  countExcessOf(broker: number, shift = 0): number {
    const cell = broker * this.size + this.countAt;
    return this.countAt < 0 ? 0 : this.outside(cell, this.load[cell]! + shift) ** 2;
  }

  /** How many pieces the brokers below their count's band lack. */
  countShortage(): number {
    let shortage = 0;
    for (let cell = this.countAt; cell >= 0 && cell < this.load.length; cell += this.size)
      shortage += Math.max(0, this.low[cell]! - this.load[cell]!);
    return shortage;
  }

  /** Over every measure, the count included. */
  squaredExcessOf(broker: number): number {
    let squares = 0;
    for (let cell = broker * this.size; cell < (broker + 1) * this.size; cell++)
      squares += this.outside(cell, this.load[cell]!) ** 2;
    return squares;
  }

  private slopeAt(cell: number): number {
    const load = this.load[cell]!;
    const overshoot =
      load > this.aimHigh[cell]!
        ? load - this.aimHigh[cell]!
        : load < this.aimLow[cell]!
          ? load - this.aimLow[cell]!
          : 0;
    const slope = this.stiffness * overshoot;
    return Math.min(WORTH, Math.max(-WORTH, slope));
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
