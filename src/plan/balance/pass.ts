import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { sum, Tally } from "../../model/collections.ts";
import { marginOf } from "../../model/operation/plan.ts";
import type { PlanningContext } from "../context.ts";
import { activeGoals, bandOf, CPU_GOAL, fairShares, type Goal, REPLICAS_GOAL, totalsOf } from "../goals/goals.ts";
import { setAside } from "../goals/heavy.ts";
import { replicaParts } from "../goals/replica-part.ts";
import { ledBy, withoutDemotedLeader } from "../rules/demoted.ts";
import { ledByPreferredRack } from "../rules/leader-racks.ts";
import { Room } from "../rules/room.ts";
import type { Targets } from "../targets.ts";
import { LeaderState } from "./leader-state.ts";
import type { Dimension } from "./load-table.ts";
import type { Score } from "./optimize.ts";
import { isBalanced, optimize, scoreOf } from "./optimize.ts";
import { MOST_SOLVED_REPLICAS, polish } from "./polish.ts";
import { ReplicaState } from "./replica-state.ts";
import { spreadLeaders } from "./spread-leaders.ts";

/** Besides its bytes, a move costs this much of the mean size, so that empty partitions are not free. */
const COST_PER_MOVE = 0.01;
/**
 * Where all but a sixteenth of the partitions are below this fraction of the mean size, a move costs more, or thousands
 * of them would be moved for less than one large one weighs.
 */
const [TOP_HEAVY, TOP_HEAVY_COST_PER_MOVE] = [0.05, 0.5];
/** A move costs this much more where it puts a topic above its share of a broker. */
const OVER_SHARE_COST = 0.02;
/** Where moves come first, size and spread only choose between equal numbers of moves. */
const TIE_BREAK = 0.01;
/** What saving bytes may cost: extra moves for each partition, and the fraction of replicas over a topic's share. */
const SPARE_MOVES = 0.1;
const MOST_OVER_SHARE = 0.025;
const MOST_OVER_SHARE_COST = 0.2;
const RETRIES = 5;
const RETRY_FACTOR = 2.5;
/** A byte past `disk.max.load` counts as this many outside a band, so that relief may take others out of theirs. */
const PAST_LIMIT_WEIGHT = 4;

export type Lists = readonly (readonly BrokerId[])[];

/** One pass over a cluster: first where the replicas go, then which of them lead. */
export class BalancePass {
  readonly state: ReplicaState;
  /** The prices at the end of the sweeps, in bytes to the unit of load. */
  prices: Float64Array;
  /** The solver's bound, if it has run, for layouts inside the bands. */
  solvedLeastBytes = 0;
  /** Whether every band has been reached, none of them eased. */
  isBalanced = true;
  private readonly leaderDimensions: readonly Dimension[];
  private readonly copies: boolean;

  /** `partitions` are the context's partitions, largest first. */
  constructor(
    private readonly context: PlanningContext,
    private readonly partitions: readonly Partition[],
    private readonly drained: Targets,
    private readonly creditsDepartures = true,
  ) {
    const easing: Easing = { eased: context.pools?.hasLeaderRacks ?? false };
    const goals = activeGoals(context);
    const dimensionsOf = (carrier: string): Dimension[] =>
      goals.filter((goal) => goal.carrier === carrier).map((goal) => dimensionOf(context, goal, partitions, easing));
    const own = dimensionsOf("replica").map((one) => withinLimits(context, forRelief(context, one, partitions)));
    const limits = goals.flatMap((goal) => diskLimitDimension(context, goal, partitions));
    const apart = (carrier: string): Dimension[] =>
      goals.filter((goal) => goal.carrier === carrier).flatMap((goal) => heavyDimension(context, goal, partitions));
    this.leaderDimensions = [...dimensionsOf("leader"), ...apart("leader")];
    this.copies = own.length > 0 || context.options.goals.includes("topics");
    const [, soleCount = 0] = totalsOf(context, REPLICAS_GOAL, context.balancedPartitions).loadByFactor;
    const countsAreLeaders = own.some(({ isCount }) => isCount) && soleCount === partitions.length;
    const sole = this.leaderDimensions
      .filter(({ isCount }) => soleCount > 0 && !(isCount && countsAreLeaders))
      .flatMap((dimension) => soleReplicaDimension(dimension, partitions));
    this.state = new ReplicaState({
      context,
      partitions,
      drained,
      dimensions: this.copies ? [...own, ...limits, ...apart("replica"), ...sole] : [],
      creditsDepartures,
    });
    this.prices = new Float64Array(this.state.loads.price.length);
    this.isBalanced = !easing.eased;
  }

  /** `hasCopied` says that an earlier pass of the same plan has. The plan then goes for the bands themselves. */
  placeReplicas(onProgress: (fraction: number) => void, hasCopied = false): void {
    if (!this.copies) return;
    const { state, partitions } = this;
    const meanBytes = state.partitionOf.reduce((bytes, index) => bytes + state.sizeBytes[index]!, 0) / state.at.length;
    const onlyCounts = state.loads.dimensions.every(({ name }) => name === "replicas" || name === "leaders");
    const movesFirst = onlyCounts || !(meanBytes > 0);
    // Where moves come first, no difference in size may add up to one.
    const perByte =
      meanBytes > 0 ? (movesFirst ? Math.min(TIE_BREAK / meanBytes, 0.25 / state.sizeBytes[0]!) : 1 / meanBytes) : 0;
    const isTopHeavy = state.isLarge && state.sizeBytes[partitions.length >> 4]! < TOP_HEAVY * meanBytes;
    state.moveCost = { perMove: movesFirst ? 1 : isTopHeavy ? TOP_HEAVY_COST_PER_MOVE : COST_PER_MOVE, perByte };
    state.spread.overShareCost = meanBytes > 0 ? OVER_SHARE_COST * perByte * meanBytes : 10 * TIE_BREAK;
    state.smallestFirst = movesFirst;
    // Another pass over a large cluster is worth its time only for a clear gain.
    state.needsReason = !hasCopied || state.isLarge;
    state.quick = this.context.options.rebalance?.quick ?? false;
    const start = state.at.slice();
    const mostOverShare = Math.max(state.overShareAtFirst, MOST_OVER_SHARE * state.at.length);
    const isReached = optimize(state, onlyCounts, onProgress);
    this.prices = state.loads.meanPrice.map((price) => (movesFirst ? 0 : price * meanBytes));
    this.isBalanced &&= isReached;

    let fewestMoves: number | undefined;
    for (let retry = 0; isReached && retry < RETRIES; retry++) {
      const [moves, overShare, places] = [state.movedCount(), state.spread.tally().above, state.at.slice()];
      const spare = SPARE_MOVES * partitions.length;
      if (!movesFirst && moves > state.movesAtLeast + spare) fewestMoves ??= this.fewestMoves();
      const [wasteful, tooUneven] = [moves > (fewestMoves ?? Infinity) + spare, overShare > mostOverShare];
      if (!wasteful && !tooUneven) break;
      if (wasteful) state.moveCost.perMove *= RETRY_FACTOR;
      if (tooUneven)
        state.spread.overShareCost = Math.min(
          MOST_OVER_SHARE_COST,
          state.spread.overShareCost * RETRY_FACTOR ** (movesFirst ? 2 : 1),
        );
      state.restore(start);
      const helped =
        optimize(state, onlyCounts, onProgress) &&
        ((wasteful && state.movedCount() < moves) || (tooUneven && state.spread.tally().above < overShare));
      if (!helped) state.restore(places);
      if (!helped && state.isLarge) break;
    }

    const { solver } = this.context.options.rebalance ?? {};
    if (!solver || hasCopied || movesFirst || !this.isSolvable()) return;
    const [moves, overShare] = [state.movedCount(), state.spread.tally().above];
    this.solvedLeastBytes = polish(state, solver, () => {
      fewestMoves ??= this.fewestMoves();
      const mostMoves = Math.max(moves, Math.floor(fewestMoves + SPARE_MOVES * partitions.length));
      return { mostMoves, mostOverShare: Math.max(overShare, mostOverShare) };
    });
  }

  /** The partitions' replica lists, with the leaders chosen. A list that has not changed is the very same array. */
  chooseLeaders(hasCopied = false): Lists {
    const { context, partitions } = this;
    const placed = partitions.map((partition, index) => {
      const { replicas } = partition;
      const brokers = this.state.brokersOf(index);
      if (brokers) return withoutDemotedLeader(context, partition, inOriginalOrder(replicas, brokers));
      const mayReorder = context.demoted.length > 0 && this.leaderDimensions.length > 0 && context.mayMove(partition);
      return mayReorder ? withoutDemotedLeader(context, partition, replicas) : replicas;
    });
    const lists = context.pools?.hasLeaderRacks
      ? placed.map((list, index) => {
          const partition = partitions[index]!;
          return list !== partition.replicas || context.mayMove(partition)
            ? ledByPreferredRack(context, partition, list)
            : list;
        })
      : placed;
    if (this.leaderDimensions.length === 0 && !context.options.goals.includes("topics")) return lists;
    const dimensions = this.leaderDimensions.map((one) => lessReplicaPart(context, one, partitions, lists));
    const state = new LeaderState(context, partitions, lists, dimensions);
    state.spread.overShareCost = TIE_BREAK;
    const onlyCounts = this.leaderDimensions.every(({ isCount }) => isCount);
    state.needsReason =
      (!hasCopied || state.isLarge) && lists.every((list, index) => list === partitions[index]!.replicas);
    const [start, before] = [state.at.slice(), scoreOf(state)];
    if (!optimize(state, onlyCounts, () => undefined)) this.isBalanced = false;
    const isChanged = (slot: number): boolean =>
      lists[slot] !== partitions[slot]!.replicas || state.at[slot] !== start[slot];
    if (state.spread.isGoal || state.loads.countAt >= 0)
      spreadLeaders(
        state,
        [...state.movable].filter((slot) => state.spread.isGoal || isChanged(slot)),
      );
    // Where the goals pull against each other, the two searches could undo each other's work for ever.
    if (state.spread.isGoal && !isMoreEven(scoreOf(state), before)) state.restore(start);
    return lists.map((list, index) => ledBy(list, context.brokers[state.at[index]!]!.id));
  }

  /** The solver's program knows the bands and the plain rack rule, and needs a layout that keeps them. */
  private isSolvable(): boolean {
    const { context, state } = this;
    if (state.at.length > MOST_SOLVED_REPLICAS || state.spread.isGoal || context.demoted.length > 0) return false;
    if (context.brokers.some(({ id, live }) => !live && !context.isLeaving(id))) return false;
    return isBalanced(scoreOf(state)) && !state.movable.some((slot) => state.isMisplaced(slot));
  }

  private fewestMoves(): number {
    const { context, partitions, drained, creditsDepartures } = this;
    const dimensions = [dimensionOf(context, REPLICAS_GOAL, partitions, { eased: false })];
    const state = new ReplicaState({ context, partitions, drained, dimensions, creditsDepartures });
    optimize(state, true, () => undefined);
    return state.movedCount();
  }
}

/** Keeps each replica that stays in its place, and fills the gaps with the new ones in order. */
export function inOriginalOrder(from: readonly BrokerId[], brokers: readonly BrokerId[]): BrokerId[] {
  const added = brokers.filter((id) => !from.includes(id)).sort((a, b) => a - b);
  return from.map((id) => (brokers.includes(id) ? id : added.shift()!));
}

function isMoreEven(a: Score, b: Score): boolean {
  return (a.topics - b.topics || a.counts - b.counts || a.loads - b.loads) < 0;
}

/** In disk relief only `disk.max.load` makes a broker shed. The bands just keep the others from taking too much. */
function forRelief(context: PlanningContext, dimension: Dimension, partitions: readonly Partition[]): Dimension {
  if (!context.options.relieves || dimension.name !== "disk") return dimension;
  const held = heldByDestination(context, partitions, dimension.weights);
  const high = dimension.high.map((bound, broker) => Math.max(bound, held[broker]! + 1 / dimension.unit));
  return { ...dimension, high };
}

function heldByDestination(
  context: PlanningContext,
  partitions: readonly Partition[],
  weights: Float64Array,
): number[] {
  const held = new Tally<BrokerId>();
  for (const [index, { replicas }] of partitions.entries()) for (const id of replicas) held.add(id, weights[index]!);
  return context.destinations.map(({ id }) => held.of(id));
}

/**
 * The disk's bands count a partition that is set aside as less than it is, so this dimension holds the true bytes to
 * the limit. It is needed only where a broker is past that: `Room` keeps the others from getting there.
 */
function diskLimitDimension(context: PlanningContext, goal: Goal, partitions: readonly Partition[]): Dimension[] {
  if (goal.name !== "disk" || setAside(context, goal).heavy.length === 0) return [];
  const unit = meanLoadOf(context, setAside(context, goal).goal) / PAST_LIMIT_WEIGHT;
  const allBytes = sum(partitions, goal.loadOf);
  const limit = Float64Array.from(
    context.destinations,
    ({ id }) => Math.min(2 * allBytes, Math.max(0, Room.limitBytes(context, id))) / unit,
  );
  // For a partition that fits no broker, the most that can be done is to leave it by itself.
  const mostWeight = Math.max(...limit);
  const weights = Float64Array.from(partitions, (partition) => Math.min(mostWeight, goal.loadOf(partition) / unit));
  if (heldByDestination(context, partitions, weights).every((held, broker) => held <= limit[broker]!)) return [];
  const none = new Float64Array(limit.length);
  return [
    { name: goal.name, isCount: false, unit, weights, low: none, high: limit, share: limit, margin: none, limit },
  ];
}

/** A band ends where the broker's limit does, which is also what relieves a broker that is past it. */
function withinLimits(context: PlanningContext, dimension: Dimension): Dimension {
  const { maxReplicasPerBroker } = context.options.settings;
  const limitOf = (broker: number): number =>
    dimension.name === "disk"
      ? Math.max(0, Room.limitBytes(context, context.destinations[broker]!.id)) / dimension.unit
      : maxReplicasPerBroker;
  if (dimension.name !== "disk" && dimension.name !== "replicas") return dimension;
  const high = dimension.high.map((bound, broker) => Math.min(bound, limitOf(broker)));
  const low = dimension.low.map((bound, broker) => {
    const lowered = high[broker]! - (dimension.high[broker]! - bound) / 2;
    return Math.min(bound, dimension.isCount ? Math.floor(lowered) : lowered);
  });
  return { ...dimension, low, high, limit: high.map((_, broker) => limitOf(broker)) };
}

interface Easing {
  /** Whether a band depends on where the replicas are, so that the result must be planned again. */
  eased: boolean;
}

/** A goal's weights and bands, with the partitions that are too heavy for any band set aside. */
function dimensionOf(
  context: PlanningContext,
  goal: Goal,
  partitions: readonly Partition[],
  easing: Easing,
): Dimension {
  const { heavy, goal: capped, leavesNothing } = setAside(context, goal);
  const shares = fairShares(context, capped, context.balancedPartitions);
  const unit = meanLoadOf(context, capped);
  const weights = new Float64Array(partitions.length).fill(1);
  for (let index = 0; index < partitions.length && !goal.counted; index++)
    weights[index] = capped.loadOf(partitions[index]!) / unit;

  const holders = new Set(
    heavy.flatMap(({ replicas }) => (goal.carrier === "leader" ? replicas.slice(0, 1) : replicas)),
  );
  const bands = context.destinations.map(({ id }) => {
    const share = shares.get(id) ?? 0;
    const { low, high } = bandOf(context, goal, share);
    if (leavesNothing) return { share, low: 0, high: Math.max(high, ...heavy.map(capped.loadOf)) };
    return { share, low: holders.has(id) ? 0 : low, high };
  });
  easing.eased ||= heavy.length > 0;
  return {
    name: goal.name,
    isCount: goal.counted,
    unit,
    weights,
    low: Float64Array.from(bands, ({ low }) => low / unit),
    high: Float64Array.from(bands, ({ high }) => high / unit),
    share: Float64Array.from(bands, ({ share }) => share / unit),
    margin: Float64Array.from(bands, ({ share }) =>
      goal.counted ? 0 : marginOf(share / unit, context.options.tolerancePercent),
    ),
  };
}

/** The bands that are left for leading, once each broker's replicas have taken their part of the goal. */
function lessReplicaPart(
  context: PlanningContext,
  dimension: Dimension,
  partitions: readonly Partition[],
  lists: Lists,
): Dimension {
  if (dimension.name !== CPU_GOAL.name) return dimension;
  const partOf = replicaParts(context, CPU_GOAL, partitions, (_, index) => lists[index]!);
  const parts = context.destinations.map(({ id }) => partOf(id));
  const shifted = (end: "low" | "high"): Float64Array =>
    dimension[end].map((bound, broker) => bound + (parts[broker]![end] - parts[broker]!.load) / dimension.unit);
  return { ...dimension, low: shifted("low"), high: shifted("high") };
}

/** Keeps the partitions that are set aside on different brokers, at the price that their true load is worth. */
function heavyDimension(context: PlanningContext, goal: Goal, partitions: readonly Partition[]): Dimension[] {
  const { heavy } = setAside(context, goal);
  if (heavy.length < 2) return [];
  const weight = goal.loadOf(heavy.at(-1)!) / meanLoadOf(context, goal);
  const perBroker = (value: number): Float64Array => new Float64Array(context.destinations.length).fill(value);
  const weights = Float64Array.from(partitions, (partition) => (heavy.includes(partition) ? weight : 0));
  const band = { low: perBroker(0), high: perBroker(1.1 * weight), share: perBroker(weight), margin: perBroker(0) };
  return [{ name: goal.name, isCount: false, unit: 1, weights, ...band }];
}

function meanLoadOf(context: PlanningContext, goal: Goal): number {
  const { loadByFactor, carriers } = totalsOf(context, goal, context.balancedPartitions);
  return loadByFactor.reduce((total, load, factor) => total + load * factor, 0) / carriers || 1;
}

/**
 * A sole replica is its partition's leader, so only moving it can move that leadership. This dimension places
 * such replicas so that a leader goal stays reachable. There is none if they cannot get in its way.
 */
function soleReplicaDimension(dimension: Dimension, partitions: readonly Partition[]): Dimension[] {
  const weights = dimension.weights.map((weight, index) => (partitions[index]!.replicas.length === 1 ? weight : 0));
  const soleLoad = sum(weights, (weight) => weight);
  const otherLoad = sum(dimension.weights, (weight) => weight) - soleLoad;
  if (soleLoad <= Math.min(...dimension.high) && otherLoad >= Math.max(...dimension.low)) return [];
  return [{ ...dimension, isCount: false, weights, low: dimension.low.map((low) => Math.max(0, low - otherLoad)) }];
}
