import { execute } from "../../execute/driver.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { ascending, groupBy, unique } from "../../model/collections.ts";
import { CORDON_KEY } from "../../model/config/keys.ts";
import { operationCommand } from "../../model/operation/kinds.ts";
import { listed } from "../../model/words.ts";
import { runningOperation } from "../../state/fold.ts";
import type { Journal } from "../../state/lease.ts";
import { areCordonsDue, closedPathsOf, isExcluded } from "../../state/marks.ts";
import type { State, Undo } from "../../state/records.ts";
import type { StateLog } from "../../state/state-log.ts";
import { syncCordons } from "../cordons.ts";
import { type Environment, retryUntilStopped } from "../environment.ts";
import { recordedSteering } from "./job.ts";
import { underLease } from "./take-lease.ts";

/** Configs of ours that outlive their operation: a broker was down, or Kafka refused to put them back. */

export function unrestoredKeysOf(state: State, id: BrokerId): string[] {
  if (runningOperation(state)) return [];
  const isCordonWanted = isExcluded(state, id) || closedPathsOf(state, id).length > 0;
  return Object.values(state.undo)
    .filter(
      ({ resource, key }) =>
        resource.type === "broker" && resource.name === String(id) && !(key === CORDON_KEY && isCordonWanted),
    )
    .map(({ key }) => key)
    .sort();
}

export function brokersToRestore(state: State): BrokerId[] {
  const ids = Object.values(state.undo).flatMap(({ resource }) =>
    resource.type === "broker" ? Number(resource.name) : [],
  );
  return ascending(unique(ids)).filter((id) => unrestoredKeysOf(state, id).length > 0);
}

/** The throttle lists on record, once no operation runs. */
export function listsToRestore(state: State): Undo[] {
  return runningOperation(state) ? [] : Object.values(state.undo).filter(({ resource }) => resource.type === "topic");
}

/** A removed broker's are named as what its id would inherit. */
export function warnOfLeftovers({ reporter }: Environment, state: State): void {
  const ids = brokersToRestore(state).filter((id) => state.removals[id]?.phase !== "removed");
  const lists = groupBy(listsToRestore(state), ({ resource }) => resource.name);
  if (ids.length + lists.size === 0) return;
  reporter.warn({
    code: "CONFIGS_LEFT",
    message:
      "Some configs could not be put back, since a broker is down, a move cannot finish or Kafka refuses. They still apply:",
    details: [
      ...ids.map((id) => `broker ${id}: ${listed(unrestoredKeysOf(state, id))}`),
      ...[...lists].map(([topic, undos]) => `topic ${topic}: ${listed(undos.map(({ key }) => key).sort())}`),
    ],
    next: `Once the cause is gone, the next operation clears them, as does ${operationCommand({ kind: "rebalance" }, "cancel")}.`,
  });
}

export function hasLeftovers(state: State): boolean {
  return brokersToRestore(state).length + listsToRestore(state).length > 0;
}

/** For a command that has nothing else to do. */
export async function clearLeftovers(env: Environment, log: StateLog): Promise<void> {
  if (!hasLeftovers(log.state) && !areCordonsDue(log.state)) return;
  const live = liveIds(await env.cluster.describeBrokers());
  await underLease(
    env,
    log,
    (state) =>
      areCordonsDue(state) ||
      listsToRestore(state).length > 0 ||
      brokersToRestore(state).some((id) => live.includes(id)),
    (journal) => retryUntilStopped(env, () => putBackLeftovers(env, journal)),
  );
}

export async function putBackLeftovers(env: Environment, journal: Journal): Promise<void> {
  await syncCordons(env, journal);
  await execute([], {
    ...env,
    journal,
    steer: () => ({ ...recordedSteering(journal.state), aim: env.signal.aborted ? "stop" : "finish" }),
  });
}
