import { UNTHROTTLED } from "../model/config/keys.ts";
import { leavingVoters } from "./marks.ts";
import type { Change, Entry, Operation, Request, State } from "./records.ts";

/** A record has version 1, unless a reader of that version would misread it. */

/** `state` is what the entry follows. */
export function isBeyondVersion1(entry: Entry, state: State | undefined): boolean {
  if (entry.type === "checkpoint") return isNewerState(entry.state);
  if (entry.type === "change") return isNewerChange(entry.change) || (state !== undefined && hidesOperation(state));
  return entry.type === "request" && isNewerRequest(entry.request);
}

function isNewerRequest(request: Request): boolean {
  if (request.type === "submit") return request.suspends !== undefined || isNewerOperation(request.operation);
  return request.type === "throttle"
    ? request.bytesPerSec === UNTHROTTLED
    : ["adopt", "placement"].includes(request.type);
}

function isNewerChange(change: Change): boolean {
  return change.type === "demote"
    ? change.backByMs !== undefined
    : ["limits", "restart", "suspend"].includes(change.type);
}

function isNewerOperation({ spec, throttleBytesPerSec }: Pick<Operation, "spec" | "throttleBytesPerSec">): boolean {
  return Boolean(
    throttleBytesPerSec === UNTHROTTLED ||
      spec.limits.placement ||
      spec.limits.copyWithinRack ||
      spec.kind === "restart" ||
      (spec.kind === "removal" && spec.removeVoter) ||
      (spec.kind === "demotion" && spec.backByMs),
  );
}

function isNewerState(state: State): boolean {
  const { operation, history, backByMs, placement } = state;
  return Boolean(
    (operation && isNewerOperation(operation)) ||
      history.some(({ spec }) => spec.kind === "restart") ||
      hidesOperation(state) ||
      placement ||
      leavingVoters(state).length + Object.keys(backByMs).length > 0,
  );
}

/** Such a reader still takes the move for the running operation, and would apply the maintenance's changes to it. */
function hidesOperation({ next, suspended }: State): boolean {
  return next !== undefined || suspended !== undefined;
}
