import { type Finding, OperatorError } from "../model/errors.ts";
import type { Move } from "../model/operation/plan.ts";
import type { PlanningContext } from "./context.ts";
import type { Targets } from "./targets.ts";

export interface Plan {
  readonly context: PlanningContext;
  readonly targets: Targets;
  /** Sorted by topic and partition. */
  readonly moves: readonly Move[];
  /** Set in a rebalance: no plan that leaves the cluster as balanced can copy less. */
  readonly leastBytes?: number;
  /** Why the plan stops short of what a later one could do, if it does. */
  readonly cutShort?: "budget" | "room";
  readonly warnings: readonly Finding[];
  /** What will still be on the leaving brokers after these moves, and so keeps them from retiring. */
  readonly leftBehind: readonly Finding[];
}

export function refuse(findings: readonly Finding[]): void {
  if (findings.length > 0) throw new OperatorError(findings);
}
