import type { Maintenance } from "../../model/operation/marks.ts";
import type { Outcome } from "../../model/operation/operation.ts";
import type { Intent, IntentOf, OperationKind, OperationSpec } from "../../model/operation/spec.ts";
import { brokersNamedBy } from "../../model/operation/spec.ts";
import type { PlanningOptions } from "../../plan/context.ts";
import type { State } from "../../state/records.ts";
import type { Environment } from "../environment.ts";
import type { Job } from "../lifecycle/job.ts";
import { isHalted } from "../lifecycle/job.ts";
import { makePlannedMoves } from "../lifecycle/moves.ts";
import type { MoveRequest, RunOptions } from "../lifecycle/request.ts";
import { requestWith } from "../lifecycle/request.ts";
import { driveEmptying, emptyingOutcome } from "./emptying.ts";
import { driveMaintenance, maintenanceOutcome } from "./maintenance.ts";
import { driveRemoval, removalOutcome } from "./removal.ts";
import { driveRestart, revertRestart } from "./restart.ts";

/** How each kind of operation is planned and driven. `model/operation/kinds.ts` says how it is spoken of. */

interface Behaviour<Kind extends OperationKind> {
  /** What it adds to the planning options that its limits give. */
  planning(intent: IntentOf<Kind>): Partial<PlanningOptions>;
  /** Works until it has recorded the operation's end, or the job is halted. It may be called again at any point. */
  drive(job: Job, intent: IntentOf<Kind>): Promise<void>;
  /** Of one that has finished, or that `already` had nothing to do. */
  outcome(env: Environment, state: State, intent: IntentOf<Kind>, already: boolean): Promise<Outcome>;
  /** Whether it has work although its plan is empty and no mark is to change. */
  isDue?(intent: IntentOf<Kind>): boolean;
  /** What a cancel undoes, besides the moves in flight. */
  revert?(job: Job): Promise<void>;
}

/** For the kinds that are over once their moves are made. */
function ofMoves<Kind extends OperationKind>(planning: Behaviour<Kind>["planning"]): Behaviour<Kind> {
  return {
    planning,
    async drive(job) {
      await makePlannedMoves(job);
      if (!isHalted(job)) await job.journal.write({ type: "phase", phase: "rebalanced" });
    },
    outcome: async (_env, _state, _intent, already) => ({ kind: "rebalanced", already }),
  };
}

function ofMaintenance<Kind extends Maintenance["variant"]>(variant: Kind): Behaviour<Kind> {
  const maintenance = (intent: Intent): Maintenance => ({ variant, brokerIds: brokersNamedBy(intent) });
  return {
    planning: (intent) => ({ maintenance: maintenance(intent) }),
    drive: (job, intent) => driveMaintenance(job, maintenance(intent)),
    outcome: (env, _state, intent, already) => maintenanceOutcome(env, maintenance(intent), already),
  };
}

const BEHAVIOURS: { readonly [Kind in OperationKind]: Behaviour<Kind> } = {
  removal: {
    planning: ({ brokerIds, replacements }) => ({ leaving: brokerIds, replacements }),
    drive: driveRemoval,
    outcome: removalOutcome,
  },
  emptying: { planning: ({ logDir }) => ({ emptying: logDir }), drive: driveEmptying, outcome: emptyingOutcome },
  rebalance: ofMoves(() => ({})),
  reassignment: ofMoves(() => ({ asGiven: true })),
  rollback: ofMoves(({ reopens, reopensDir }) => ({ asGiven: true, reopens, reopensDir })),
  demotion: {
    ...ofMaintenance("demotion"),
    drive: (job, { brokerIds, backByMs }) => driveMaintenance(job, { variant: "demotion", brokerIds }, backByMs),
    isDue: ({ backByMs }) => backByMs !== undefined,
  },
  restoration: ofMaintenance("restoration"),
  recovery: ofMaintenance("recovery"),
  restart: {
    // An empty plan: each step plans its own reordering.
    planning: () => ({ maintenance: { variant: "restoration", brokerIds: [] } }),
    drive: driveRestart,
    outcome: async () => ({ kind: "restarted" }),
    isDue: () => true,
    revert: revertRestart,
  },
  // The service plans these itself, and submits them as saved plans.
  task: ofMoves(() => ({})),
};

export function behaviourOf<Kind extends OperationKind>({ kind }: { readonly kind: Kind }): Behaviour<Kind> {
  return BEHAVIOURS[kind];
}

export function requestFor(spec: OperationSpec, options?: RunOptions): MoveRequest {
  return requestWith(spec, behaviourOf(spec).planning(spec), options);
}
