import type { Highs } from "highs";
import type { Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { copyBytesOf } from "../../model/cluster/snapshot.ts";
import { sum } from "../../model/collections.ts";
import type { Program, Solution, Solver } from "../../model/solver.ts";
import { MOST_SOLVED_REPLICAS } from "../../plan/balance/polish.ts";
import { PlanningContext } from "../../plan/context.ts";
import type { PlanRequest } from "./request.ts";

const FEASIBLE = 2;
/** In programs as small as ours, what is switched off costs more time than it saves. */
const OPTIONS = {
  output_flag: false,
  mip_heuristic_run_feasibility_jump: false,
  mip_detect_symmetry: false,
  mip_allow_cut_separation_at_nodes: false,
  mip_allow_restart: false,
  mip_pscost_minreliable: 0,
  mip_pool_soft_limit: 1,
  mip_lp_age_limit: 1,
};
const NO_HEURISTICS = {
  mip_heuristic_effort: 0,
  mip_heuristic_run_rens: false,
  mip_heuristic_run_rins: false,
  mip_heuristic_run_root_reduced_cost: false,
};
/** With less data than this, a few percent of a plan are not worth the solver's seconds. */
const LEAST_SOLVED_BYTES = 100 * 1024 ** 3;

let loading: Promise<Solver> | undefined;

/** The request with HiGHS at hand, where a small cluster or pool is to be levelled. Loading it takes a moment. */
export async function withSolver(snapshot: Snapshot, request: PlanRequest): Promise<PlanRequest> {
  const { planning, savedPlan } = request;
  if (!planning.rebalance || savedPlan) return request;
  const isWorthSolving = (partitions: readonly Partition[]): boolean =>
    sum(partitions, ({ replicas }) => replicas.length) <= MOST_SOLVED_REPLICAS &&
    sum(partitions, (partition) => copyBytesOf(partition) * partition.replicas.length) >= LEAST_SOLVED_BYTES;
  const parts =
    (planning.placement ?? snapshot.placement)
      ? new PlanningContext(snapshot, planning).byPool.map(({ balancedPartitions }) => balancedPartitions)
      : [snapshot.partitions];
  if (!parts.some(isWorthSolving)) return request;
  return { ...request, planning: { ...planning, rebalance: { ...planning.rebalance, solver: await loadSolver() } } };
}

export function loadSolver(): Promise<Solver> {
  // Its types put the loader one level deeper than either of its builds does.
  loading ??= import("highs")
    .then((library) => (library.default as unknown as () => Promise<Highs>)())
    .then((highs) => (program) => solve(highs, program));
  return loading;
}

function solve(highs: Highs, program: Program): Solution | undefined {
  const { variables, rows, start, mostWork, gapCost, boundFirst } = program;
  const size = { numCols: variables.length, numRows: rows.length };
  const isLinear = variables.every(({ isInteger }) => !isInteger);
  const starts = [0];
  for (const { terms } of rows) starts.push((starts.at(-1) ?? 0) + terms.length);
  const terms = rows.flatMap((row) => row.terms);
  const model = highs.createModel({
    ...size,
    colCost: variables.map(({ cost }) => cost),
    colLower: variables.map(() => 0),
    colUpper: variables.map(({ most }) => most),
    rowLower: rows.map(({ low }) => low),
    rowUpper: rows.map(({ high }) => high),
    integrality: Int32Array.from(variables, ({ isInteger }) => Number(isInteger)),
    matrix: {
      ...size,
      format: "csr",
      starts,
      indices: terms.map(([at]) => at),
      values: terms.map(([, factor]) => factor),
    },
  });
  try {
    model.options.set({ mip_abs_gap: gapCost, ...OPTIONS, ...(boundFirst && NO_HEURISTICS) });
    if (start && !isLinear) model.setSolution({ colValue: start });
    model.run({
      [highs.constants.callbackType.mipInterrupt]: (event) => {
        if (Number(event.data.mip_total_lp_iterations) > mostWork) event.interrupt();
      },
    });
    if (model.info.get("primal_solution_status") !== FEASIBLE) return undefined;
    const leastCost = isLinear ? model.getObjectiveValue() : Number(model.info.get("mip_dual_bound"));
    const { colValue: values, colDual: reducedCosts } = model.getSolution();
    return { values, reducedCosts, leastCost, work: Number(model.info.get("simplex_iteration_count")) };
  } catch (error) {
    // Numerical trouble is no reason to have no plan.
    if (error instanceof highs.errors.HighsError) return undefined;
    throw error;
  } finally {
    model.dispose();
  }
}
