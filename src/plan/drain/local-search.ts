import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { groupBy } from "../../model/collections.ts";
import type { GoalLoad, LoadCosts } from "./load-costs.ts";

/** One choice of broker that is ours to make: a replica to place, or a partition's preferred leader. */
export interface Slot {
  readonly partition: Partition;
  broker: BrokerId;
}

/** The rules and costs of one kind of slot. `fits` and `costOf` expect the slot's load to have been taken off. */
export interface SlotRules<S extends Slot> {
  /** Where the slot may be, given the rest of its partition. */
  optionsOf(slot: S): readonly BrokerId[];
  fits(slot: S, broker: BrokerId): boolean;
  costOf(slot: S, broker: BrokerId): number;
  /** Adds the slot's load to its broker, or takes it off. */
  addLoad(slot: S, sign: 1 | -1): void;
}

export interface SlotProblem<S extends Slot> extends SlotRules<S> {
  readonly costs: LoadCosts;
}

const LEAST_GAIN = 1e-10;
const MOST_SWEEPS = 12;
/** Small problems try every pair in a sweep; large ones a few partners a slot, so that time stays linear. */
const SWAPS_PER_SWEEP = 40_000;
const FEWEST_PARTNERS = 8;

/**
 * The drain's local search: evens out the loads, keeping every rule. Counts are balanced exactly, by chains of moves
 * (augmenting paths). The other loads are then evened out by swaps and single moves that keep the counts balanced.
 * Counts give way only between brokers that another load still sets further apart than its band is wide. Expects the
 * slots largest first.
 */
export function evenOut<S extends Slot>(problem: SlotProblem<S>, slots: readonly S[]): void {
  for (const slot of slots) relocate(problem, slot);
  while (problem.costs.count && moveAlongChain(problem, problem.costs.count, slots));
  for (let sweep = 0; sweep < MOST_SWEEPS; sweep++) {
    const moved = slots.filter((slot) => relocate(problem, slot)).length;
    if (moved + swapPairs(problem, slots, sweep) === 0) break;
  }
}

/** Expects the slot's load to have been taken off. Ties go to the lower id. */
export function cheapestBroker<S extends Slot>(
  problem: SlotRules<S>,
  slot: S,
  options = problem.optionsOf(slot),
): BrokerId | undefined {
  let cheapest: BrokerId | undefined;
  let lowestCost = Number.POSITIVE_INFINITY;
  for (const broker of options) {
    if (!problem.fits(slot, broker)) continue;
    const cost = problem.costOf(slot, broker);
    if (cost < lowestCost - LEAST_GAIN) [cheapest, lowestCost] = [broker, cost];
  }
  return cheapest;
}

export function put<S extends Slot>(problem: SlotRules<S>, slot: S, broker: BrokerId): void {
  slot.broker = broker;
  problem.addLoad(slot, 1);
}

function allows<S extends Slot>(problem: SlotRules<S>, slot: S, broker: BrokerId): boolean {
  return problem.optionsOf(slot).includes(broker) && problem.fits(slot, broker);
}

function relocate<S extends Slot>(problem: SlotProblem<S>, slot: S): boolean {
  const { count, amounts } = problem.costs;
  const from = slot.broker;
  const farBelow = (to: BrokerId): boolean => amounts.some((goalLoad) => goalLoad.isFarAbove(from, to));
  const keepsCounts = (to: BrokerId): boolean => !count || count.costOf(from, -1) + count.costOf(to, 1) < LEAST_GAIN;
  const worthwhile = problem.optionsOf(slot).filter((to) => to !== from && (keepsCounts(to) || farBelow(to)));
  if (worthwhile.length === 0) return false;
  problem.addLoad(slot, -1);
  const best = cheapestBroker(problem, slot, worthwhile) ?? from;
  const gains = problem.costOf(slot, best) < problem.costOf(slot, slot.broker) - LEAST_GAIN;
  put(problem, slot, gains ? best : slot.broker);
  return gains;
}

function swapPairs<S extends Slot>(problem: SlotProblem<S>, slots: readonly S[], sweep: number): number {
  const partners = Math.min(slots.length, Math.max(FEWEST_PARTNERS, Math.floor(SWAPS_PER_SWEEP / slots.length)));
  let swaps = 0;
  for (const [index, slot] of slots.entries()) {
    for (let turn = 0; turn < partners; turn++) {
      // Evenly spaced partners, with another offset in each sweep, meet slots of every size.
      const other = slots[(index + 1 + sweep + Math.floor((turn * slots.length) / partners)) % slots.length];
      if (other && swap(problem, slot, other)) swaps++;
    }
  }
  return swaps;
}

function swap<S extends Slot>(problem: SlotProblem<S>, a: S, b: S): boolean {
  const [first, second] = [a.broker, b.broker];
  if (first === second || a.partition === b.partition) return false;
  if (!problem.optionsOf(a).includes(second) || !problem.optionsOf(b).includes(first)) return false;
  problem.addLoad(a, -1);
  problem.addLoad(b, -1);
  const gains =
    problem.fits(a, second) &&
    problem.fits(b, first) &&
    problem.costOf(a, second) + problem.costOf(b, first) <
      problem.costOf(a, first) + problem.costOf(b, second) - LEAST_GAIN;
  put(problem, a, gains ? second : first);
  put(problem, b, gains ? first : second);
  return gains;
}

/** Passes one unit of the count from a fuller broker to an emptier one, through as many others as it takes. */
export function moveAlongChain<S extends Slot>(
  problem: SlotRules<S>,
  count: Pick<GoalLoad, "costOf">,
  slots: readonly S[],
): boolean {
  // Smallest first, so that the other loads are disturbed least.
  const slotsOn = groupBy(slots.toReversed(), ({ broker }) => broker);
  const sources = [...slotsOn.keys()].sort((a, b) => count.costOf(a, -1) - count.costOf(b, -1) || a - b);
  // What a fuller source reached in vain is of no use to the sources after it.
  const reachedBy = new Map<BrokerId, S | undefined>();
  for (const source of sources) {
    if (reachedBy.has(source)) continue;
    reachedBy.set(source, undefined);
    const frontier = [source];
    for (const from of frontier) {
      for (const slot of slotsOn.get(from) ?? []) {
        for (const to of problem.optionsOf(slot)) {
          if (reachedBy.has(to) || !problem.fits(slot, to)) continue;
          reachedBy.set(to, slot);
          if (count.costOf(source, -1) + count.costOf(to, 1) < -LEAST_GAIN && applyChain(problem, reachedBy, to))
            return true;
          frontier.push(to);
        }
      }
    }
  }
  return false;
}

/** Two slots of one partition in a chain can rule each other out; then all of it is undone. */
function applyChain<S extends Slot>(
  problem: SlotRules<S>,
  reachedBy: ReadonlyMap<BrokerId, S | undefined>,
  to: BrokerId,
): boolean {
  const slot = reachedBy.get(to);
  if (!slot) return true;
  if (!allows(problem, slot, to)) return false;
  const from = slot.broker;
  problem.addLoad(slot, -1);
  put(problem, slot, to);
  if (applyChain(problem, reachedBy, from)) return true;
  problem.addLoad(slot, -1);
  put(problem, slot, from);
  return false;
}
