import { groupBy, sum } from "../../model/collections.ts";
import type { Program, Solver } from "../../model/solver.ts";
import { isBalanced, scoreOf } from "./optimize.ts";
import type { PlanLimits } from "./program.ts";
import { type Choice, choicesOf, rowsOf, withinLimits } from "./program.ts";
import type { ReplicaState } from "./replica-state.ts";

/** Beyond these the solver takes too long, and the sweeps leave it little to gain. */
export const MOST_SOLVED_REPLICAS = 1500;
const MOST_CHOICES = 10_000;
/** A plan this near its bound, as a fraction or in bytes, is left as it is. */
const [GAP_FRACTION, GAP_BYTES] = [0.008, 64 * 1024 ** 2];
/** A bound further below the plan than this is worth branching for. */
const LOOSE_BOUND = 0.95;
/** The copies that the solver may choose from, besides those that are made already. */
const COPIES_OFFERED = 600;
/** A small program gets more nodes: this over the square of its variables. */
const [FEWEST_NODES, NODE_WORK] = [50, 30_000_000];
/** Simplex iterations, after which no time is left for the bound. */
const WORK = 6000;
/** The rest are fractions of the plan's bytes. A move costs a little, so that none is made for nothing. */
const MOVE_COST = 1e-4;
/** The bound branches only on partitions of this size. */
const BRANCHED_SIZE = 0.03;
const [RANK_COST, RANK_SIZE] = [0.002, 0.001];

/**
 * Improves a small layout that is inside its bands, with an exact solver. The linear relaxation shows which copies are
 * promising, and the solver finds the best layout among those. Returns a lower bound on the bytes of any such layout.
 */
export function polish(state: ReplicaState, solver: Solver, limits: () => PlanLimits): number {
  const { sizeBytes } = state;
  const firstBytes = bytesOf(state);
  if (firstBytes <= GAP_BYTES || sizeBytes.length * state.destinations > MOST_CHOICES) return 0;
  // A layout that copies a larger partition is no better than this one, so the bound holds without them.
  const allChoices = (): Choice[] =>
    [...sizeBytes.keys()]
      .flatMap((partition) => choicesOf(state, partition))
      .filter(({ partition, isCopy }) => !isCopy || sizeBytes[partition]! <= firstBytes);
  const costOf = ({ partition, isCopy }: Choice): number => (isCopy ? sizeBytes[partition]! / firstBytes : 0);
  const programOf = (choices: readonly Choice[], isInteger: (choice: Choice) => boolean, moveCost = 0): Program => ({
    variables: choices.map((one) => ({
      cost: costOf(one) + moveCost * Number(one.isCopy),
      most: 1,
      isInteger: isInteger(one),
    })),
    rows: rowsOf(state, choices),
    start: choices.some(isInteger) ? choices.map(({ isTaken }) => Number(isTaken)) : undefined,
    mostNodes: Math.max(FEWEST_NODES, Math.floor(NODE_WORK / choices.length ** 2)),
    gapFraction: GAP_FRACTION,
  });

  const first = allChoices();
  const relaxed = solver(programOf(first, () => false));
  if (!relaxed) return 0;
  let leastBytes = relaxed.leastCost * firstBytes;
  // By cost alone every tiny partition would come first, and by cost for its size every large one.
  const rankOf = (at: number): number =>
    relaxed.values[at]! > 1e-6
      ? -1
      : (relaxed.reducedCosts[at]! + RANK_COST) / Math.sqrt(costOf(first[at]!) + RANK_SIZE);
  const promising = [...first.keys()].filter((at) => first[at]!.isCopy).sort((a, b) => rankOf(a) - rankOf(b));

  const offered = new Set(promising.slice(0, COPIES_OFFERED));
  const open = first.filter((one, at) => !one.isCopy || one.isTaken || offered.has(at));
  const changeable = new Set(open.filter(({ isCopy }) => isCopy).map(({ partition }) => partition));
  const choices = open.filter(({ partition }) => changeable.has(partition));
  const isNear = firstBytes - leastBytes <= Math.max(GAP_BYTES, GAP_FRACTION * leastBytes);
  const solution = isNear
    ? undefined
    : solver(
        withinLimits(
          state,
          choices,
          programOf(choices, () => true, MOVE_COST),
          limits(),
        ),
      );
  if (solution) adopt(state, choices, solution.values, limits());

  if ((solution?.work ?? 0) <= WORK && leastBytes < LOOSE_BOUND * bytesOf(state)) {
    const branched = solver(
      programOf(allChoices(), ({ partition }) => sizeBytes[partition]! >= BRANCHED_SIZE * firstBytes),
    );
    leastBytes = Math.max(leastBytes, (branched?.leastCost ?? 0) * firstBytes);
  }
  // The solver's tolerances must never lift the bound.
  return Math.floor(leastBytes * (1 - 1e-5));
}

function bytesOf(state: ReplicaState): number {
  return sum(state.movable, (slot) =>
    state.isOrigin(slot, state.at[slot]!) ? 0 : state.sizeBytes[state.partitionOf[slot]!]!,
  );
}

/** The search's own rules judge the solver's layout, which is dropped unless it keeps them all and copies less. */
function adopt(state: ReplicaState, choices: readonly Choice[], values: ArrayLike<number>, limits: PlanLimits): void {
  const [places, bytes] = [state.at.slice(), bytesOf(state)];
  const changed = choices.filter(({ isTaken }, at) => isTaken !== values[at]! > 0.5);
  for (const [partition, own] of groupBy(changed, (one) => one.partition)) {
    const arriving = own.filter(({ isTaken }) => !isTaken);
    const leaving = state.slotsOf(partition).filter((slot) => own.some(({ broker }) => broker === state.at[slot]));
    for (const [rank, slot] of leaving.entries()) state.move(slot, arriving[rank]?.broker ?? state.at[slot]!);
  }
  const isBetter =
    bytesOf(state) < bytes &&
    isBalanced(scoreOf(state)) &&
    state.isWithinRoom() &&
    state.spread.tally().above <= limits.mostOverShare &&
    !state.movable.some((slot) => state.isMisplaced(slot));
  if (!isBetter) state.restore(places);
}
