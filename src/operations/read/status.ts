import type { DirRef } from "../../model/cluster/log-dirs.ts";
import { isSameDir } from "../../model/cluster/log-dirs.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { ascending, unique } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import type { DirStatus, OperationStatus, Status } from "../../model/operation/operation.ts";
import { awaitsItsCommand, runningOperation } from "../../state/fold.ts";
import { isExcluded, marksOf } from "../../state/marks.ts";
import type { Operation, State } from "../../state/records.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import { brokersToRestore, unrestoredKeysOf } from "../lifecycle/leftovers.ts";
import type { StateStore } from "../store/open.ts";
import { openState, statesOf } from "../store/open.ts";
import { remainingInDir, remainingReplicasOf, scanCluster } from "./scan.ts";
import { goneBrokers } from "./survey.ts";

/**
 * The operations on record. With `check` it also looks at what the brokers hold now, since a record cannot know of a
 * topic created after it; brokers that are not named are then those of the latest removal.
 */
export async function describeStatus(
  env: Environment,
  named: readonly BrokerId[],
  { check, logDir, store }: { check: boolean; logDir?: DirRef; store?: StateStore },
): Promise<Status> {
  const states = statesOf(store ?? (await openState(env)));
  const state = states.find(runningOperation) ?? states.find(({ operation }) => operation);
  const dirs = check && !logDir ? [] : await dirStatusesOf(env, states, { named, logDir, check });
  const rest = {
    dirs,
    operation: state && operationStatusOf(state),
    suspended: state && suspendedStatusOf(state),
    marks: marksOf(states),
  };
  if (logDir) return { brokers: [], ...rest };

  const latestIds = states.find(({ latestRemoval }) => latestRemoval.length > 0)?.latestRemoval ?? [];
  const recordedIds = states.flatMap((state) => [
    ...Object.values(state.removals).map(({ brokerId }) => brokerId),
    ...brokersToRestore(state),
  ]);
  const unnamedIds = check ? latestIds : recordedIds;
  const ids = ascending(unique(named.length > 0 ? named : unnamedIds));
  if (check && ids.length === 0) {
    throw new OperatorError({
      code: "NOTHING_TO_CHECK",
      message: "No removal is on record, so there is no broker to check.",
      next: "Name the brokers with --broker-id or --broker-ids.",
    });
  }
  const scan = check ? await retryBriefly(env, () => scanCluster(env.cluster, ids, states)) : undefined;
  if (scan) await goneBrokers(env, scan, states, ids);

  const brokers = ids.map((brokerId) => ({
    brokerId,
    removal: states.map(({ removals }) => removals[brokerId]).find((removal) => removal),
    excluded: states.some((state) => isExcluded(state, brokerId)),
    unrestoredKeys: states.flatMap((state) => unrestoredKeysOf(state, brokerId)),
    remaining: scan && remainingReplicasOf(scan, brokerId),
  }));
  return { brokers, ...rest };
}

/** Maintenance counts as running from the moment at which it is submitted. */
export function operationStatusOf({ operation, next, lease }: State): OperationStatus | undefined {
  return statusOf(next ?? operation, lease);
}

export function suspendedStatusOf({ operation, next, suspended }: State): OperationStatus | undefined {
  return statusOf(next ? operation : suspended, null);
}

function statusOf(operation: Operation | null | undefined, held: State["lease"]): OperationStatus | undefined {
  if (!operation) return undefined;
  const lease = held?.holder.service && awaitsItsCommand(operation) ? null : held;
  const { spec, phase, error, updatedAt, throttleBytesPerSec, autoThrottle, cancelRequested, progress } = operation;
  const [paused, driver] = [
    operation.paused ?? false,
    lease ? { ...lease.holder, renewedAt: lease.renewedAt } : undefined,
  ];
  return {
    spec,
    phase,
    error,
    updatedAt,
    throttleBytesPerSec,
    autoThrottle,
    cancelRequested,
    paused,
    progress,
    restart: operation.restart,
    driver,
  };
}

/** The removals of directories on record: that of `logDir`, or else of these brokers, or else all. */
async function dirStatusesOf(
  env: Environment,
  states: readonly State[],
  { named, logDir, check }: { named: readonly BrokerId[]; logDir?: DirRef; check: boolean },
): Promise<DirStatus[]> {
  const removals = states.flatMap(({ dirRemovals }) => Object.values(dirRemovals));
  if (!logDir)
    return removals
      .filter(({ brokerId }) => named.length === 0 || named.includes(brokerId))
      .map((removal) => ({ brokerId: removal.brokerId, path: removal.path, removal }));
  const removal = removals.find((other) => isSameDir(other, logDir));
  // Without a record, a look at the broker tells a typo from a directory that nobody has touched.
  if (removal && !check) return [{ ...logDir, removal }];
  const scan = await retryBriefly(env, () => scanCluster(env.cluster, [logDir.brokerId]));
  return [{ ...logDir, removal, remaining: remainingInDir(scan, logDir) }];
}
