import { holdersOf } from "../../model/cluster/snapshot.ts";
import { type Finding, OperatorError, withDetails } from "../../model/errors.ts";
import type { BalanceReport } from "../../model/operation/plan.ts";
import { brokersThat, counted, linesByTopic } from "../../model/words.ts";
import { PlanningContext } from "../../plan/context.ts";
import { displacedLeaders } from "../../plan/elections.ts";
import { brokerObstacles } from "../../plan/findings/obstacles.ts";
import { faultsOf } from "../../plan/findings/shortfalls.ts";
import { planWarnings } from "../../plan/findings/warnings.ts";
import { fullDirFindings, sharedVolumeFindings } from "../../plan/log-dirs/usage.ts";
import { withoutClosedRoom } from "../../plan/log-dirs/volumes.ts";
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
  const report = { ...balanceOf(context, new Map()), clusterId: snapshot.clusterId, brokers: context.brokers };
  const faults = [
    ...displacedFindings(context),
    ...faultsOf(context, new Map()),
    ...fullDirFindings(context, report.dirs),
  ];
  const isSound =
    faults.length === 0 &&
    !report.offlinePartitions &&
    report.levels.every(({ brokers }) => brokers.every(({ before }) => before.inBand));
  return {
    report,
    isSound,
    warnings: [
      ...warnings,
      ...downFindings(context),
      ...planWarnings(context, []),
      ...faults,
      ...sharedVolumeFindings(context, report.dirs),
    ],
  };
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
