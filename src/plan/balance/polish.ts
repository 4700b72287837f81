import { groupBy, sum, unique } from "../../model/collections.ts";
import type { Program, Solution, Solver } from "../../model/solver.ts";
import { isBalanced, scoreOf } from "./optimize.ts";
import type { PlanLimits } from "./program.ts";
import { type Choice, choicesOf, rowsOf, withinLimits } from "./program.ts";
import type { ReplicaState } from "./replica-state.ts";

/** Beyond these the solver takes too long, and the sweeps leave it little to gain. */
export const MOST_SOLVED_REPLICAS = 1500;
const MOST_CHOICES = 10_000;
/** A plan this near its bound, as a fraction or in bytes, is left as it is. */
const [GAP_FRACTION, GAP_BYTES] = [0.007, 64 * 1024 ** 2];
/** A bound further below the plan than this is worth branching for. */
const LOOSE_BOUND = 0.975;
/** The copies that the solver may choose from at first, besides those that are made already. */
const COPIES_OFFERED = 300;
/** In simplex iterations: for so many copies, for one bound, and for everything together. */
const [STEP_WORK, BOUND_WORK, WORK] = [3000, 12_000, 25_000];
const WORK_TO_BROADEN = 11_000;
/** How many of the heaviest partitions must leave their brokers whole, and how many must arrive whole too. */
const [WHOLE_DEPARTURES, WHOLE_ARRIVALS] = [40, 8];
/** The rest are fractions of the plan's bytes. A move costs a little, so that none is made for nothing. */
const MOVE_COST = 1e-4;
const [RANK_COST, RANK_SIZE] = [0.002, 0.001];
const [STEP_GAP, BOUND_GAP] = [0.002, 0.01];

type ChoiceTest = (choice: Choice) => boolean;

/**
 * Improves a small layout that is inside its bands, with an exact solver, and returns a lower bound on the bytes of any
 * such layout. The whole program is too hard, so the solver gets parts of it, the cheapest first, until the plan is near
 * the bound or the work is spent.
 */
export function polish(state: ReplicaState, solver: Solver, limits: () => PlanLimits): number {
  if (bytesOf(state) <= GAP_BYTES || state.sizeBytes.length * state.destinations > MOST_CHOICES) return 0;
  const search = new SolverSearch(state, solver, limits);
  search.raiseBound(() => false);
  search.improveEachRack();
  search.improveWhole({});
  // No one choice of what to keep whole suits every cluster, and both together are too slow to solve.
  const [departing, arriving] = [search.heaviest(WHOLE_DEPARTURES), search.heaviest(WHOLE_ARRIVALS)];
  search.branchOn(({ partition, isCopy }) => !isCopy && departing.has(partition));
  search.branchOn(({ partition }) => arriving.has(partition));
  // Broad steps are slow, and gain only where the narrow ones were easy.
  for (const breadth of [2, 4])
    if (search.isLoose && search.workLeft > WORK_TO_BROADEN) search.improveWhole({ breadth });
  // The solver's tolerances must never lift the bound.
  return Math.floor(search.leastBytes * (1 - 1e-5));
}

/** The part of the program that one step solves. */
interface Step {
  /** The only brokers whose replicas may change, if not all. */
  readonly brokers?: Int32Array;
  /** Choices that may not be taken, even if they are now. */
  readonly isBarred?: ChoiceTest;
  /** Multiplies the copies that are offered, and the work. */
  readonly breadth?: number;
}

class SolverSearch {
  leastBytes = 0;
  workLeft = WORK;
  /** The programs' unit of cost. */
  private readonly firstBytes: number;

  constructor(
    private readonly state: ReplicaState,
    private readonly solver: Solver,
    private readonly limits: () => PlanLimits,
  ) {
    this.firstBytes = bytesOf(state);
  }

  get isLoose(): boolean {
    return this.leastBytes < LOOSE_BOUND * bytesOf(this.state);
  }

  /**
   * Solves for every choice, with all but the whole ones divisible. Returns the whole ones that go unused, if keeping
   * them whole has made a difference.
   */
  raiseBound(isWhole: ChoiceTest): Choice[] {
    const choices = worthwhileChoices(this.state);
    const program = this.programOf(choices, isWhole, 0);
    const solution = this.solve({ ...program, mostWork: BOUND_WORK, gapCost: BOUND_GAP, boundFirst: true });
    if (!solution) return [];
    const bytes = this.firstBytes * sum(choices.keys(), (at) => solution.values[at]! * this.costOf(choices[at]!, 0));
    const differs = bytes > (1 + GAP_FRACTION) * this.leastBytes;
    this.leastBytes = Math.max(this.leastBytes, solution.leastCost * this.firstBytes);
    return choices.filter((one, at) => differs && isWhole(one) && solution.values[at]! < 0.5);
  }

  /** Raises a loose bound, and tries the heavy partitions where that put them, which no small step would reach. */
  branchOn(isWhole: ChoiceTest): void {
    if (this.workLeft <= 0 || !this.isLoose) return;
    const unused = this.raiseBound(isWhole);
    if (!unused.some(({ isTaken }) => isTaken)) return;
    const keyOf = ({ partition, broker }: Choice): number => partition * this.state.destinations + broker;
    const barred = new Set(unused.map(keyOf));
    this.improveWhole({ isBarred: (one) => barred.has(keyOf(one)) });
  }

  /** Among the partitions that may be copied, those that are the largest part of any goal's share. */
  heaviest(count: number): Set<number> {
    const loads = this.state.loads.dimensions.filter(({ isCount }) => !isCount);
    const partOf = (partition: number): number =>
      Math.max(0, ...loads.map(({ weights, share }) => weights[partition]! / (Math.max(...share) || 1)));
    const copies = worthwhileChoices(this.state).filter(({ isCopy }) => isCopy);
    const partitions = unique(copies.map(({ partition }) => partition));
    return new Set(partitions.sort((a, b) => partOf(b) - partOf(a)).slice(0, count));
  }

  /** Few replicas can change rack, so the racks are nearly separate programs, and far easier one at a time. */
  improveEachRack(): void {
    if (this.state.racks.length > 1) for (const brokers of this.state.racks) this.improve({ brokers });
  }

  /** A clear gain leaves each rack a new program. */
  improveWhole(step: Step): void {
    const before = bytesOf(this.state);
    this.improve(step);
    if (bytesOf(this.state) < (1 - GAP_FRACTION) * before) this.improveEachRack();
  }

  /** The linear relaxation shows which copies are promising, and the solver finds the best layout among those. */
  private improve({ brokers, isBarred = () => false, breadth = 1 }: Step): void {
    const { state, leastBytes } = this;
    if (this.workLeft <= 0 || bytesOf(state) - leastBytes <= Math.max(GAP_BYTES, GAP_FRACTION * leastBytes)) return;
    const limits = this.limits();
    const solveFor = (choices: readonly Choice[], isWhole: boolean, mostWork: number): Solution | undefined => {
      const program = this.programOf(choices, () => isWhole, MOVE_COST);
      const variables = program.variables.map((one, at) => (isBarred(choices[at]!) ? { ...one, most: 0 } : one));
      const limited = withinLimits(state, choices, { ...program, variables, mostWork }, limits);
      return this.solve(
        choices.some((one) => one.isTaken && isBarred(one)) ? { ...limited, start: undefined } : limited,
      );
    };
    const all = worthwhileChoices(state).filter(({ broker }) => brokers?.includes(broker) ?? true);
    const relaxed = solveFor(all, false, STEP_WORK);
    const cost = sum(all, (one) => (one.isTaken ? this.costOf(one, MOVE_COST) : 0));
    if (!relaxed || cost - relaxed.leastCost <= STEP_GAP) return;

    // By cost alone every tiny partition would come first, and by cost for its size every large one.
    const rankOf = (at: number): number =>
      relaxed.values[at]! > 1e-6
        ? -1
        : (relaxed.reducedCosts[at]! + RANK_COST) / Math.sqrt(this.costOf(all[at]!, 0) + RANK_SIZE);
    const copies = [...all.keys()].filter((at) => all[at]!.isCopy && !isBarred(all[at]!));
    const offered = new Set(copies.sort((a, b) => rankOf(a) - rankOf(b)).slice(0, breadth * COPIES_OFFERED));
    const open = all.filter((one, at) => !one.isCopy || one.isTaken || offered.has(at));
    const changeable = new Set(open.filter(({ isCopy }) => isCopy).map(({ partition }) => partition));
    const choices = open.filter(({ partition }) => changeable.has(partition));
    // With nothing more to offer, one long search finds more than two that each begin anew.
    const isLast = breadth > 1 && copies.length <= COPIES_OFFERED;
    const solution = solveFor(choices, true, isLast ? this.workLeft : breadth * STEP_WORK);
    if (solution) adopt(state, choices, solution.values, limits);
  }

  private costOf({ partition, isCopy }: Choice, moveCost: number): number {
    return isCopy ? this.state.sizeBytes[partition]! / this.firstBytes + moveCost : 0;
  }

  private programOf(choices: readonly Choice[], isWhole: ChoiceTest, moveCost: number): Program {
    return {
      variables: choices.map((one) => ({ cost: this.costOf(one, moveCost), most: 1, isInteger: isWhole(one) })),
      rows: rowsOf(this.state, choices),
      start: choices.map(({ isTaken }) => Number(isTaken)),
      mostWork: STEP_WORK,
      gapCost: STEP_GAP,
    };
  }

  private solve(program: Program): Solution | undefined {
    // Without heuristics, an iteration takes about half the time.
    const weight = program.boundFirst ? 0.5 : 1;
    const solution = this.solver({ ...program, mostWork: Math.min(program.mostWork, this.workLeft / weight) });
    this.workLeft -= weight * (solution?.work ?? 0);
    return solution;
  }
}

/** A layout that copies a partition larger than this plan is no better, so the bound holds without those. */
function worthwhileChoices(state: ReplicaState): Choice[] {
  const bytes = bytesOf(state);
  return [...state.sizeBytes.keys()]
    .flatMap((partition) => choicesOf(state, partition))
    .filter(({ partition, isCopy }) => !isCopy || state.sizeBytes[partition]! <= bytes);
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
