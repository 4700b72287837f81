import type { Partition } from "../../model/cluster/snapshot.ts";
import { sum } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { bandOf, carriersOf, fairShares, type Goal, heavyPartitions, totalsOf } from "../goals/goals.ts";
import type { Measure } from "./scales.ts";

/** A partition too heavy for any band counts as this much of a share: it sheds part of its broker's load, and two repel. */
const HEAVY_SHARE = 0.6;
const FILLABLE = 0.97;

export interface Reach {
  /** Whether a band was eased because it cannot be reached. */
  eased: boolean;
}

/** A goal's weights and bands. Prices would thrash on a band that is out of reach, so such a band is eased first. */
export function measureOf(context: PlanningContext, goal: Goal, items: readonly Partition[], reach: Reach): Measure {
  const heavy = new Set(heavyPartitions(context, goal));
  const weighed = heavy.size === 0 ? goal : withLighter(context, goal, items, heavy);
  const shares = fairShares(context, weighed, context.weighed);
  const { loadByFactor, carriers } = totalsOf(context, weighed, context.weighed);
  const unit = loadByFactor.reduce((total, load, factor) => total + load * factor, 0) / carriers || 1;
  const weights = new Float64Array(items.length).fill(1);
  for (let item = 0; item < items.length && !goal.counted; item++) weights[item] = weighed.loadOf(items[item]!) / unit;

  const trueShares = fairShares(context, goal, context.weighed);
  const holders = new Set(
    [...heavy].flatMap(({ replicas }) => (goal.carrier === "leader" ? replicas.slice(0, 1) : replicas)),
  );
  const bands = context.destinations.map(({ id }) => {
    const band = bandOf(context, goal, shares.get(id) ?? 0);
    if (holders.has(id)) return { ...band, low: 0 };
    // The other brokers keep the true band's floor wherever the load that is left can fill it.
    const { low } = bandOf(context, goal, trueShares.get(id) ?? 0);
    return low < FILLABLE * (shares.get(id) ?? 0) ? { ...band, low: Math.max(low, band.low) } : band;
  });
  reach.eased ||= heavy.size > 0;
  return {
    name: goal.name,
    isCount: goal.counted,
    unit,
    weights,
    low: Float64Array.from(bands, ({ low }) => low / unit),
    high: Float64Array.from(bands, ({ high }) => high / unit),
  };
}

/**
 * A sole replica is its partition's leader, so only moving it can move that leadership. This is what placing such
 * replicas must leave possible for a leader goal; none if they cannot get in its way.
 */
export function soleReplicaMeasure(measure: Measure, items: readonly Partition[]): Measure[] {
  const weights = measure.weights.map((weight, item) => (items[item]!.replicas.length === 1 ? weight : 0));
  const soleLoad = sum(weights, (weight) => weight);
  const otherLoad = sum(measure.weights, (weight) => weight) - soleLoad;
  if (soleLoad <= Math.min(...measure.high) && otherLoad >= Math.max(...measure.low)) return [];
  return [{ ...measure, isCount: false, weights, low: measure.low.map((low) => Math.max(0, low - otherLoad)) }];
}

function withLighter(
  context: PlanningContext,
  goal: Goal,
  items: readonly Partition[],
  heavy: ReadonlySet<Partition>,
): Goal {
  const restLoad = sum(items, (partition) =>
    heavy.has(partition) ? 0 : goal.loadOf(partition) * carriersOf(context, goal, partition),
  );
  const heavyCarriers = sum(heavy, (partition) => carriersOf(context, goal, partition));
  const share = restLoad / Math.max(1, context.destinations.length - HEAVY_SHARE * heavyCarriers) || 1;
  return { ...goal, loadOf: (partition) => (heavy.has(partition) ? HEAVY_SHARE * share : goal.loadOf(partition)) };
}
