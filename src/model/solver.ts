/** A mixed-integer program whose variables are at least 0, and whose cost is to be least. */
export interface Program {
  readonly variables: readonly { readonly cost: number; readonly most: number; readonly isInteger: boolean }[];
  readonly rows: readonly Row[];
  /** A solution to improve on, where some variables are integers. */
  readonly start?: readonly number[];
  /** In simplex iterations and not in time, so that the same program always gives the same answer. */
  readonly mostWork: number;
  /** A solution this near the bound ends the search. */
  readonly gapCost: number;
  /** Whether the work goes into the bound, and none into heuristics that look for solutions. */
  readonly boundFirst?: boolean;
}

export interface Row {
  readonly terms: readonly (readonly [variable: number, factor: number])[];
  readonly low: number;
  readonly high: number;
}

export interface Solution {
  readonly values: ArrayLike<number>;
  /** Where no variable is an integer: the least that a unit of each would add to the cost. */
  readonly reducedCosts: ArrayLike<number>;
  /** No solution costs less. */
  readonly leastCost: number;
  /** In simplex iterations. */
  readonly work: number;
}

/** Undefined where it finds no solution. */
export type Solver = (program: Program) => Solution | undefined;
