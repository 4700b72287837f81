import { ascending, unique } from "../model/collections.ts";
import { OperatorError } from "../model/errors.ts";
import type { BrokerId } from "../model/partition.ts";
import type { RemovalStatus } from "../model/removal.ts";
import { runningOperation } from "../state/fold.ts";
import { type Environment, patiently } from "./environment.ts";
import { goneBrokers } from "./propose-removal.ts";
import { owedKeysOf } from "./removal-outcome.ts";
import { holdingsOf, scanCluster } from "./scan.ts";
import { openState, statesOf } from "./state-store.ts";

/**
 * The removals on record. With `check` it also looks at what the brokers hold now, since a record cannot know of a
 * topic created after it; brokers that are not named are then those of the latest removal.
 */
export async function describeRemovals(
  env: Environment,
  named: readonly BrokerId[],
  { check }: { check: boolean },
): Promise<RemovalStatus> {
  const states = statesOf(await openState(env, (await env.cluster.describeBrokers()).clusterId));
  const latestIds = states.find(({ operation }) => operation)?.operation?.brokerIds ?? [];
  const recordedIds = states.flatMap(({ removals }) => Object.values(removals).map(({ brokerId }) => brokerId));
  const unnamedIds = check ? latestIds : recordedIds;
  const ids = ascending(unique(named.length > 0 ? named : unnamedIds));
  if (check && ids.length === 0) {
    throw new OperatorError({
      code: "NOTHING_TO_CHECK",
      message: "No removal is on record, so there is no broker to check.",
      next: "Name the brokers with --broker-id or --broker-ids.",
    });
  }
  const scan = check ? await patiently(env, () => scanCluster(env.cluster)) : undefined;
  if (scan) await goneBrokers(env, scan, states, ids);

  const brokers = ids.map((brokerId) => {
    const state = states.find(({ removals }) => removals[brokerId]);
    const excluded = state?.excluded.includes(brokerId) ?? false;
    return {
      brokerId,
      removal: state?.removals[brokerId],
      excluded,
      owedKeys: state && !excluded ? owedKeysOf(state, brokerId) : [],
      holdings: scan && holdingsOf(scan, brokerId),
    };
  });
  const [running] = states.flatMap((state) => {
    const operation = runningOperation(state);
    if (!operation) return [];
    const { brokerIds, throttleBytesPerSec, cancelRequested, progress } = operation;
    const driver = state.lease ? { ...state.lease.holder, renewedAt: state.lease.renewedAt } : undefined;
    return { brokerIds, throttleBytesPerSec, cancelRequested, progress, driver };
  });
  return { brokers, running };
}
