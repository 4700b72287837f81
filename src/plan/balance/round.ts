import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { sum, Tally } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import {
  activeGoals,
  bandOf,
  carriersOf,
  fairShares,
  type Goal,
  heavyPartitions,
  REPLICAS_GOAL,
  totalsOf,
} from "../goals/goals.ts";
import { ledBy, ledByHeir } from "../rules/demoted.ts";
import { Room } from "../rules/room.ts";
import type { Targets } from "../targets.ts";
import type { Board } from "./board.ts";
import { LeaderBoard } from "./leader-board.ts";
import { ReplicaBoard } from "./replica-board.ts";
import type { Measure } from "./scales.ts";
import { settle } from "./settle.ts";

/** Besides its bytes, a move costs this much of the mean size, so that empty partitions are not free. */
const FARE_PER_MOVE = 0.01;
/** And this much where it puts a topic above its share of a broker. */
const SURCHARGE = 0.02;
/** Where moves come first, size and spread only choose between equal numbers of moves. */
const TIE_BREAK = 0.01;
/** What saving bytes may cost: moves beyond the fewest, for each partition, and replicas above their topic's share. */
const SPARE_MOVES = 0.1;
const MOST_CLUMPED = 0.025;
const MOST_SURCHARGE = 0.2;
const RETRIES = 5;
const RETRY_FACTOR = 2.5;

export type Lists = readonly (readonly BrokerId[])[];

/** One pass over a cluster: first where the replicas go, then which of them lead. */
export class Round {
  readonly board: ReplicaBoard;
  /** The board's prices at the end of its sweeps, in bytes to the unit of load. */
  prices: Float64Array;
  /** Whether every band has been reached, none of them eased. */
  level = true;
  private readonly leaderMeasures: readonly Measure[];
  private readonly copies: boolean;

  /** `items` are the context's partitions, largest first. */
  constructor(
    private readonly context: PlanningContext,
    private readonly items: readonly Partition[],
    private readonly drained: Targets,
    private readonly creditsDepartures = true,
  ) {
    const reach: Reach = { eased: false };
    const goals = activeGoals(context);
    const measuresOf = (carrier: string): Measure[] =>
      goals.filter((goal) => goal.carrier === carrier).map((goal) => measureOf(context, goal, items, reach));
    const own = measuresOf("replica").map((measure) => withinLimits(context, forRelief(context, measure)));
    this.leaderMeasures = measuresOf("leader");
    this.copies = own.length > 0 || context.options.goals.includes("topics");
    const [, soleCount = 0] = totalsOf(context, REPLICAS_GOAL, context.weighed).loadByFactor;
    const countsAreLeaders = own.some(({ isCount }) => isCount) && soleCount === items.length;
    const sole = this.leaderMeasures
      .filter(({ isCount }) => soleCount > 0 && !(isCount && countsAreLeaders))
      .flatMap((measure) => soleReplicaMeasure(measure, items));
    this.board = new ReplicaBoard({
      context,
      items,
      drained,
      measures: this.copies ? [...own, ...sole] : [],
      creditsDepartures,
    });
    this.prices = new Float64Array(this.board.scales.price.length);
    this.level = !reach.eased;
  }

  placeReplicas(onProgress: (fraction: number) => void): void {
    if (!this.copies) return;
    const { board, items } = this;
    const meanBytes = board.itemOf.reduce((bytes, item) => bytes + board.sizeBytes[item]!, 0) / board.at.length;
    const onlyCounts = board.scales.measures.every(({ name }) => name === "replicas" || name === "leaders");
    const movesFirst = onlyCounts || !(meanBytes > 0);
    // Where moves come first, no difference in size may add up to one.
    const perByte =
      meanBytes > 0 ? (movesFirst ? Math.min(TIE_BREAK / meanBytes, 0.25 / board.sizeBytes[0]!) : 1 / meanBytes) : 0;
    board.fare = { perMove: movesFirst ? 1 : FARE_PER_MOVE, perByte };
    board.spread.surcharge = meanBytes > 0 ? SURCHARGE * perByte * meanBytes : 10 * TIE_BREAK;
    board.smallestFirst = movesFirst;
    board.quick = this.context.options.rebalance?.quick ?? false;
    const start = board.at.slice();
    const mostClumped = Math.max(board.clumpedAtFirst, MOST_CLUMPED * board.at.length);
    const level = settle(board, onlyCounts, onProgress);
    this.prices = board.scales.meanPrice.map((price) => (movesFirst ? 0 : price * meanBytes));
    this.level &&= level;

    let fewestMoves: number | undefined;
    for (let retry = 0; level && retry < RETRIES; retry++) {
      const [moves, clumped, places] = [movesOn(board), board.spread.tally().above, board.at.slice()];
      const spare = SPARE_MOVES * items.length;
      if (!movesFirst && moves > board.movesAtLeast + spare) fewestMoves ??= this.fewestMoves();
      const [wasteful, clumping] = [moves > (fewestMoves ?? Infinity) + spare, clumped > mostClumped];
      if (!wasteful && !clumping) break;
      if (wasteful) board.fare.perMove *= RETRY_FACTOR;
      if (clumping)
        board.spread.surcharge = Math.min(
          MOST_SURCHARGE,
          board.spread.surcharge * RETRY_FACTOR ** (movesFirst ? 2 : 1),
        );
      board.restore(start);
      const helped =
        settle(board, onlyCounts, onProgress) &&
        ((wasteful && movesOn(board) < moves) || (clumping && board.spread.tally().above < clumped));
      if (!helped) board.restore(places);
    }
  }

  /** The items' replica lists as the board has them, with the leaders chosen. A list that has not changed is the item's own. */
  chooseLeaders(): Lists {
    const { context, items } = this;
    const lists = items.map((partition, item) => {
      const { replicas } = partition;
      const brokers = this.board.brokersOf(item);
      if (brokers) return ledByHeir(context, partition, arranged(replicas, brokers));
      const mayReorder = context.demoted.length > 0 && this.leaderMeasures.length > 0 && context.mayMove(partition);
      return mayReorder ? ledByHeir(context, partition, replicas) : replicas;
    });
    if (this.leaderMeasures.length === 0) return lists;
    const board = new LeaderBoard(context, items, lists, this.leaderMeasures);
    board.spread.surcharge = TIE_BREAK;
    this.level =
      settle(
        board,
        this.leaderMeasures.every(({ isCount }) => isCount),
        () => undefined,
      ) && this.level;
    return lists.map((list, item) => ledBy(list, context.brokers[board.at[item]!]!.id));
  }

  private fewestMoves(): number {
    const { context, items, drained, creditsDepartures } = this;
    const measures = [measureOf(context, REPLICAS_GOAL, items, { eased: false })];
    const board = new ReplicaBoard({ context, items, drained, measures, creditsDepartures });
    settle(board, true, () => undefined);
    return movesOn(board);
  }
}

/** Keeps each replica that stays in its place, and fills the gaps with the newcomers in order. */
export function arranged(from: readonly BrokerId[], brokers: readonly BrokerId[]): BrokerId[] {
  const newcomers = brokers.filter((id) => !from.includes(id)).sort((a, b) => a - b);
  return from.map((id) => (brokers.includes(id) ? id : newcomers.shift()!));
}

function movesOn(board: Board): number {
  return board.movable.reduce((moves, piece) => moves + Number(!board.isHome(piece, board.at[piece]!)), 0);
}

/** In a relief only the limit makes a broker shed. The bands just keep the others from taking too much. */
function forRelief(context: PlanningContext, measure: Measure): Measure {
  if (!context.options.relieves || measure.name !== "disk") return measure;
  const held = new Tally<BrokerId>();
  for (const { replicas, sizeBytes = 0 } of context.weighed) for (const id of replicas) held.add(id, sizeBytes);
  const high = measure.high.map((bound, broker) =>
    Math.max(bound, (held.of(context.destinations[broker]!.id) + 1) / measure.unit),
  );
  return { ...measure, high };
}

/** A band ends where the broker's limit does, which is also what relieves a broker that is past it. */
function withinLimits(context: PlanningContext, measure: Measure): Measure {
  const { maxReplicasPerBroker } = context.options.settings;
  const limitOf = (broker: number): number =>
    measure.name === "disk"
      ? Math.max(0, Room.limitBytes(context, context.destinations[broker]!.id)) / measure.unit
      : maxReplicasPerBroker;
  if (measure.name !== "disk" && measure.name !== "replicas") return measure;
  const high = measure.high.map((bound, broker) => Math.min(bound, limitOf(broker)));
  const low = measure.low.map((bound, broker) => {
    const lowered = high[broker]! - (measure.high[broker]! - bound) / 2;
    return Math.min(bound, measure.isCount ? Math.floor(lowered) : lowered);
  });
  return { ...measure, low, high };
}

/** A partition too heavy for any band counts as this much of a share: it sheds part of its broker's load, and two repel. */
const HEAVY_SHARE = 0.6;
const FILLABLE = 0.97;

interface Reach {
  /** Whether a band was eased because it cannot be reached. */
  eased: boolean;
}

/** A goal's weights and bands. Prices would thrash on a band that is out of reach, so such a band is eased first. */
function measureOf(context: PlanningContext, goal: Goal, items: readonly Partition[], reach: Reach): Measure {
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
function soleReplicaMeasure(measure: Measure, items: readonly Partition[]): Measure[] {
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
