import { throttleRefusals } from "../../execute/throttle/reconcile.ts";
import { throttlesOf } from "../../execute/throttle/required.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import { unique } from "../../model/collections.ts";
import { changeTo, configName, UNTHROTTLED } from "../../model/config/keys.ts";
import { OperatorError } from "../../model/errors.ts";
import type { Move } from "../../model/operation/plan.ts";
import type { Environment } from "../environment.ts";

/** Has Kafka validate the throttles of these moves, so that a policy refuses them before anything has changed. */
export async function checkThrottles(
  { cluster }: Environment,
  moves: readonly Move[],
  bytesPerSec: number,
): Promise<void> {
  if (bytesPerSec === UNTHROTTLED || moves.length === 0) return;
  const live = new Set(liveIds(await cluster.describeBrokers()));
  const needs = new Map(moves.flatMap((move) => throttlesOf(move, live)).map((need) => [configName(need), need]));
  const changes = [...needs.values()].map((need) => changeTo(need, need.entry ?? String(bytesPerSec)));
  const refusals = throttleRefusals(await cluster.alterConfigs(changes, { validateOnly: true }));
  if (refusals.length === 0) return;
  throw new OperatorError({
    code: "THROTTLE_REFUSED",
    message: "Kafka would refuse the throttle, so nothing has changed.",
    details: unique(refusals.map(({ message }) => message)),
    next: refusals[0]?.next,
  });
}
