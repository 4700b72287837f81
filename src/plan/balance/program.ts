import { groupBy, sum } from "../../model/collections.ts";
import type { Program, Row } from "../../model/solver.ts";
import type { ReplicaState } from "./replica-state.ts";

/** One variable: whether a partition has a replica on a broker. */
export interface Choice {
  readonly partition: number;
  readonly broker: number;
  readonly isCopy: boolean;
  readonly isTaken: boolean;
}

/** Every broker that a partition's movable replicas could be on. */
export function choicesOf(state: ReplicaState, partition: number): Choice[] {
  const slots = state.slotsOf(partition);
  const [slot] = slots.filter((one) => state.isMovable[one]);
  const choices: Choice[] = [];
  for (let broker = 0; slot !== undefined && broker < state.destinations; broker++) {
    const holder = slots.find((one) => state.at[one] === broker);
    const isCopy = !state.isOrigin(slot, broker);
    const isOpen = holder === undefined ? state.receives[broker] || !isCopy : state.isMovable[holder];
    if (isOpen) choices.push({ partition, broker, isCopy, isTaken: holder !== undefined });
  }
  return choices;
}

/**
 * The rack rule and the bands, over these choices. They must include those that are taken, for each of their
 * partitions; all else stays as it is. `state` must keep the rack rule, whose numbers are read off it.
 */
export function rowsOf(state: ReplicaState, choices: readonly Choice[]): Row[] {
  const { loads, racks, rackOf, at } = state;
  const variables = [...choices.keys()];
  const takenOf = (some: readonly number[]): number => sum(some, (one) => Number(choices[one]!.isTaken));
  const rows: Row[] = [];
  for (const [partition, own] of groupBy(variables, (one) => choices[one]!.partition)) {
    rows.push({ terms: own.map((one) => [one, 1]), low: takenOf(own), high: takenOf(own) });
    const brokers = state.slotsOf(partition).map((slot) => at[slot]!);
    const held = racks.map((_, rack) => brokers.filter((broker) => rackOf[broker] === rack).length);
    const hasSpare = racks.map((rack) => rack.some((broker) => !brokers.includes(broker)));
    const fewest = Math.min(...held.filter((_, rack) => hasSpare[rack]));
    for (const [rack, inRack] of racks.length > 1 ? groupBy(own, (one) => rackOf[choices[one]!.broker]!) : []) {
      const others = held[rack]! - takenOf(inRack);
      const [low, high] = [Math.min(held[rack]!, fewest), Math.max(held[rack]!, fewest + 1)];
      rows.push({ terms: inRack.map((one) => [one, 1]), low: low - others, high: high - others });
    }
  }
  for (const [broker, own] of groupBy(variables, (one) => choices[one]!.broker)) {
    for (let dimension = 0, cell = broker * loads.size; dimension < loads.size; dimension++, cell++) {
      const weightOf = (one: number): number => loads.weights[choices[one]!.partition * loads.size + dimension]!;
      const others = loads.load[cell]! - sum(own, (one) => (choices[one]!.isTaken ? weightOf(one) : 0));
      const terms = own.filter((one) => weightOf(one) > 0).map((one) => [one, weightOf(one)] as const);
      rows.push({ terms, low: loads.low[cell]! - others, high: loads.high[cell]! - others });
    }
  }
  return rows;
}

export interface PlanLimits {
  readonly mostMoves: number;
  readonly mostOverShare: number;
}

/** Adds the limits on moves, and on replicas above their topic's share, with a variable for each such excess. */
export function withinLimits(
  state: ReplicaState,
  choices: readonly Choice[],
  program: Program,
  limits: PlanLimits,
): Program {
  const { spread } = state;
  const [variables, rows, start] = [[...program.variables], [...program.rows], [...(program.start ?? [])]];
  const atMost = (some: readonly number[], spare: number): Row => ({
    terms: some.map((one) => [one, 1]),
    low: -Infinity,
    high: spare + sum(some, (one) => start[one]!),
  });
  rows.push(
    atMost(
      [...choices.keys()].filter((one) => choices[one]!.isCopy),
      limits.mostMoves - state.movedCount(),
    ),
  );
  const excesses: number[] = [];
  for (const own of groupBy(
    choices.keys(),
    (one) => spread.topicOf(choices[one]!.partition) + choices[one]!.broker,
  ).values()) {
    const { partition, broker } = choices[own[0]!]!;
    const room = spread.room(partition, broker);
    const row = atMost(own, room);
    if (own.length <= row.high) continue;
    rows.push({ ...row, terms: [...row.terms, [variables.length, -1]] });
    excesses.push(variables.length);
    variables.push({ cost: 0, most: own.length - row.high, isInteger: false });
    start.push(Math.max(0, -room));
  }
  rows.push(atMost(excesses, limits.mostOverShare - spread.tally().above));
  return { ...program, variables, rows, start };
}
