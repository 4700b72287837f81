import { settingsInForce } from "../../model/config/setting-layers.ts";
import { maintenanceOf } from "../../model/operation/marks.ts";
import type { Shutdown } from "../../model/operation/shutdown.ts";
import { type PlanningOptions, plainOptions } from "../../plan/context.ts";
import type { Operation } from "../../state/records.ts";
import type { MoveRequest } from "./request.ts";

/**
 * The request that an operation was submitted with, for a service that drives it. Racks, disk sizes, topics and
 * budgets are left out, since every driver takes those from the terms.
 */
export function requestOnRecord(operation: Operation, ownShutdown: Shutdown | undefined): MoveRequest {
  const { brokerIds, variant, reopens, logDir, reopensDir, shutdown, terms } = operation;
  const { settings: given, shutdown: typedShutdown = shutdown, ...typed } = terms?.typed ?? {};
  const planning: PlanningOptions = {
    ...plainOptions(settingsInForce(given ?? {}).settings),
    ...typed,
    given,
    leaving: brokerIds,
    asGiven: variant === "reassignment" || variant === "rollback",
    reopens,
    reopensDir,
    emptying: logDir,
    maintenance: maintenanceOf(operation),
  };
  // Whoever typed a shutdown command runs it, and the service then runs none.
  const stops = typedShutdown === "operator" ? (ownShutdown ?? "operator") : "operator";
  return { planning, facts: {}, shutdown: shutdown === "none" ? "none" : stops };
}
