import { randomUUID } from "node:crypto";
import { isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { isMoving, type Snapshot } from "../../model/cluster/snapshot.ts";
import { withTopicIds } from "../../model/cluster/topic-ids.ts";
import { without } from "../../model/collections.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import type { PlanSummary } from "../../model/operation/plan.ts";
import type { OwnTask } from "../../model/operation/spec.ts";
import { counted, linesByTopic, listed } from "../../model/words.ts";
import type { Environment } from "../../operations/environment.ts";
import { proposeFor } from "../../operations/lifecycle/propose.ts";
import { specToRecord } from "../../operations/lifecycle/request.ts";
import { PlanningContext, type PlanningOptions } from "../../plan/context.ts";
import { factorObstacles } from "../../plan/findings/obstacles.ts";
import type { Submission } from "../../state/records.ts";
import type { ServiceOptions } from "../options.ts";
import { imbalancePhrase, isWorthwhile, negligibleGoals } from "../watch/imbalance.ts";
import type { ClusterObservation } from "../watch/watch.ts";

/** A relieved disk ends this far below the limit, and so do those that take its data, or they would soon pass it back. */
const RELIEF_HEADROOM = 0.03;
/** So wide a band that no broker is below it, and any may take up to twice its share. */
const RELIEF_TOLERANCE_PERCENT = 100;

export interface TaskPlanInput {
  readonly task: OwnTask;
  readonly observation: ClusterObservation;
  /** The observation's, with the traffic to plan by. */
  readonly snapshot: Snapshot;
  readonly planning: PlanningOptions;
  /** The partitions that stay where they are, by name. */
  readonly pinned: ReadonlySet<string>;
  readonly options: ServiceOptions;
}

export interface TaskPlan {
  readonly summary: PlanSummary;
  readonly submission: Submission;
  readonly warnings: readonly Finding[];
}

const NOTHING_HELPS: Finding = { code: "NO_USEFUL_MOVE", message: "No move that is allowed would help enough." };

/**
 * Plans one of the service's own tasks. It is submitted as a saved plan that removes nobody, so no broker is excluded
 * or cordoned for it, and whatever it leaves undone is the next decision's. Throws where no plan helps.
 */
export async function planTask(env: Environment, input: TaskPlanInput): Promise<TaskPlan> {
  const { task, observation, options } = input;
  const planning = { ...input.planning, ...optionsOf(input) };
  const { snapshot, warnings } =
    task.kind === "heal" ? onlyHealable(input.snapshot, planning) : { ...input, warnings: [] };
  const { limits } = options;
  const request = { planning, maxMovesPerBroker: limits.maxMovesPerBroker };
  // The input's settings are those in force, and a relief lowers one of them.
  const survey = { snapshot: { ...snapshot, liveSettings: undefined }, warnings };
  const proposal = await proposeFor(env, survey, request);
  const { summary } = proposal;

  const helps =
    summary.moves.length > 0 &&
    (task.kind !== "balance" || (summary.balance && isWorthwhile(summary.balance, observation.imbalances)));
  if (!helps) {
    const causes = proposal.warnings.filter(({ code }) =>
      ["BAND_OUT_OF_REACH", "BROKERS_FULL", "LOG_DIRS_FULL"].includes(code),
    );
    const details = causes.length > 0 ? causes.flatMap(linesOf) : plainCause(input, summary);
    throw new OperatorError([...warnings, { ...NOTHING_HELPS, details }]);
  }
  const submission: Submission = {
    id: randomUUID(),
    spec: specToRecord({ spec: { kind: "task", task, limits }, planning }, snapshot),
    throttleBytesPerSec: summary.throttleBytesPerSec,
    savedPlan: true,
    moves: withTopicIds(summary.moves, snapshot),
  };
  return { summary, submission, warnings };
}

export function isNothingToDo({ findings }: OperatorError): boolean {
  return findings[0]?.code === NOTHING_HELPS.code;
}

/** For where the planner names none. */
function plainCause({ task, observation, planning }: TaskPlanInput, { moves }: PlanSummary): string[] {
  const { excludedTopicNames, excludedTopicPrefixes } = planning.settings;
  const excluded = [...excludedTopicNames, ...excludedTopicPrefixes.map((prefix) => `${prefix}*`)];
  return [
    ...(task.kind === "balance" ? observation.imbalances.map(imbalancePhrase) : [task.reason]),
    moves.length > 0
      ? `The best plan moves ${counted(moves.length, "partition")}, and would remove less than a quarter of the imbalance.`
      : "No replica that may move has a better place, given the racks and the room on the disks.",
    ...(excluded.length > 0 && task.kind !== "heal" ? [`These topics may not move: ${listed(excluded)}`] : []),
  ];
}

function linesOf({ message, details = [] }: Finding): string[] {
  return [message, ...details];
}

function optionsOf({ task, observation, snapshot, planning, pinned }: TaskPlanInput): Partial<PlanningOptions> {
  const { kind, brokerIds } = task;
  const goals = without(planning.goals, negligibleGoals(observation.balance));
  if (kind === "heal") return { goals, leaving: brokerIds, skipOffline: true };
  if (kind !== "relieve") return { goals, pinned, rebalance: {}, fill: kind === "fill" ? brokerIds : undefined };

  const { settings } = planning;
  const elsewhere = snapshot.partitions.filter(({ replicas }) => !replicas.some((id) => brokerIds.includes(id)));
  const others = new PlanningContext(snapshot, planning).destinations.map(({ id }) => id);
  return {
    // Where only single disks are full, no broker is to be levelled against another.
    goals: observation.health.full.length > 0 ? ["disk"] : [],
    tolerancePercent: RELIEF_TOLERANCE_PERCENT,
    settings: { ...settings, maxDiskLoad: Number((settings.maxDiskLoad * (1 - RELIEF_HEADROOM)).toFixed(3)) },
    pinned: new Set(elsewhere.map(partitionName)),
    rebalance: {},
    fill: without(others, brokerIds),
    relieves: brokerIds,
  };
}

/**
 * A topic with a replica on every broker has nowhere to go, and a move under way may itself be waiting for the lost
 * broker. Neither must keep the other partitions from being healed.
 */
function onlyHealable(snapshot: Snapshot, planning: PlanningOptions): { snapshot: Snapshot; warnings: Finding[] } {
  const context = new PlanningContext(snapshot, planning);
  const { leaving } = planning;
  const stranded = snapshot.partitions.filter(({ replicas }) => replicas.some((id) => leaving.includes(id)));
  const moving = stranded.filter(isMoving);
  const tooWide = stranded.filter((one) => !isOwnTopic(one.topic) && factorObstacles(context, [one]).length > 0);
  const left = new Set([...moving, ...tooWide]);
  const partitions = snapshot.partitions.map((partition) =>
    left.has(partition) ? { ...partition, replicas: without(partition.replicas, leaving) } : partition,
  );
  const warnings: Finding[] = [];
  if (tooWide.length > 0) {
    warnings.push({
      code: "REPLICATION_FACTOR",
      message: `No broker is free to take a new replica of ${counted(tooWide.length, "partition")}.`,
      details: linesByTopic(tooWide),
      next: "Add a broker, or lower the replication factor of these topics.",
    });
  }
  if (moving.length > 0) {
    warnings.push({
      code: "ALREADY_MOVING",
      message: `An earlier move of ${counted(moving.length, "partition")} must end first.`,
      details: linesByTopic(moving),
      next: "A move that needs the lost broker never ends. Cancel it with kafka-reassign-partitions --cancel.",
    });
  }
  return { snapshot: { ...snapshot, partitions }, warnings };
}
