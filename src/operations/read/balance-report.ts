import { holdersOf } from "../../model/cluster/snapshot.ts";
import { type Finding, OperatorError, withDetails } from "../../model/errors.ts";
import type { BalanceReport, GoalLevels } from "../../model/operation/plan.ts";
import { isLevel } from "../../model/operation/plan.ts";
import { brokersThat, counted, linesByTopic } from "../../model/words.ts";
import { PlanningContext } from "../../plan/context.ts";
import { displacedLeaders } from "../../plan/elections.ts";
import { brokerObstacles } from "../../plan/findings/obstacles.ts";
import { faultsOf, heavyFindings, obstaclesTo } from "../../plan/findings/shortfalls.ts";
import { planWarnings } from "../../plan/findings/warnings.ts";
import { activeGoals } from "../../plan/goals/goals.ts";
import { fullDirFindings, sharedVolumeFindings } from "../../plan/log-dirs/usage.ts";
import { withoutClosedRoom } from "../../plan/log-dirs/volumes.ts";
import { planMoves } from "../../plan/planner.ts";
import { balanceOf } from "../../plan/summary.ts";
import type { PlanRequest, Survey } from "../lifecycle/request.ts";

/** How level the cluster is now. */
export function reportBalance(
  { snapshot, warnings }: Survey,
  { planning }: PlanRequest,
): { report: BalanceReport; warnings: Finding[]; isSound: boolean } {
  const context = new PlanningContext(withoutClosedRoom(snapshot, planning), planning);
  const obstacles = brokerObstacles(context);
  if (obstacles.length > 0) throw new OperatorError(obstacles);
  const balance = balanceOf(context, new Map());
  const report = {
    ...balance,
    levels: withSettled(context, balance.levels),
    clusterId: snapshot.clusterId,
    brokers: context.brokers,
  };
  const faults = [
    ...displacedFindings(context),
    ...faultsOf(context, new Map()),
    ...fullDirFindings(context, report.dirs),
  ];
  const isSound = faults.length === 0 && !report.offlinePartitions && report.levels.every(isLevel);
  return {
    report,
    isSound,
    warnings: [
      ...warnings,
      ...downFindings(context),
      ...planWarnings(context, []),
      ...faults,
      ...heavyFindings(report.levels, isLevel),
      ...sharedVolumeFindings(context, report.dirs),
    ],
  };
}

/** Beside partitions that are set aside, a band can be out of reach. Only planning tells whether it can come nearer. */
function withSettled(context: PlanningContext, levels: readonly GoalLevels[]): readonly GoalLevels[] {
  if (levels.every(isLevel) || !levels.some(({ setAside }) => setAside)) return levels;
  if (activeGoals(context).some((goal) => obstaclesTo(context, goal).length > 0)) return levels;
  const { moves, cutShort } = planMoves(context.snapshot, { ...context.options, rebalance: {}, keepsLeaders: true });
  if (moves.length > 0 || cutShort) return levels;
  // The loads of one partition go together, so one that is heavy in one goal can keep another from its band too.
  const isExact = ({ goal }: GoalLevels): boolean => ["replicas", "leaders", "topics"].includes(goal);
  return levels.map((goal) => (isLevel(goal) || isExact(goal) ? goal : { ...goal, isSettled: true }));
}

function displacedFindings(context: PlanningContext): Finding[] {
  const displaced = displacedLeaders(context);
  return withDetails({
    code: "LEADERS_DISPLACED",
    message: `The preferred replica of ${counted(displaced.length, "partition")} is in sync, and another broker leads:`,
    details: linesByTopic(displaced),
    next: "To elect the preferred replicas, run --rebalance --goals leaders. It copies nothing.",
  });
}

function downFindings({ brokers, snapshot }: PlanningContext): Finding[] {
  const down = brokers.filter(({ live }) => !live).map(({ id }) => id);
  const heldBy = (id: number): number => snapshot.partitions.filter((one) => holdersOf(one).includes(id)).length;
  return withDetails({
    code: "BROKERS_DOWN",
    message: `${brokersThat(down, "is", "are")} down, so the fair shares are those of the other brokers:`,
    details: down.map((id) => `broker ${id} holds ${counted(heldBy(id), "replica")}`),
    next: "Start what should be running, and remove what is gone for good with kafka-remove-brokers.",
  });
}
