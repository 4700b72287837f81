import { type Finding, OperatorError } from "../model/errors.ts";
import type { BalanceReport } from "../model/plan.ts";
import { fullDirFindings, sharedVolumeFindings } from "../plan/dirs/dir-levels.ts";
import { withoutClosedRoom } from "../plan/dirs/volumes.ts";
import { brokerObstacles } from "../plan/obstacles.ts";
import { faultsOf } from "../plan/shortfalls.ts";
import { Site } from "../plan/site.ts";
import { balanceOf } from "../plan/summary.ts";
import { planWarnings } from "../plan/warnings.ts";
import type { MoveRequest } from "./request.ts";
import type { Survey } from "./survey.ts";

/** How level the cluster is now. */
export function reportBalance(
  { snapshot, warnings }: Survey,
  { planning }: MoveRequest,
): { report: BalanceReport; warnings: Finding[]; isSound: boolean } {
  const site = new Site(withoutClosedRoom(snapshot, planning), planning);
  const obstacles = brokerObstacles(site);
  if (obstacles.length > 0) throw new OperatorError(obstacles);
  const report = { ...balanceOf(site, new Map()), clusterId: snapshot.clusterId, brokers: site.brokers };
  const faults = [...faultsOf(site, new Map()), ...fullDirFindings(site, report.dirs)];
  const isSound =
    faults.length === 0 && report.levels.every(({ brokers }) => brokers.every(({ before }) => before.inBand));
  return {
    report,
    isSound,
    warnings: [...warnings, ...planWarnings(site, []), ...faults, ...sharedVolumeFindings(site, report.dirs)],
  };
}
