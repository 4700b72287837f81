import { execute } from "../execute/driver.ts";
import { type Finding, OperatorError } from "../model/errors.ts";
import type { OperationStatus } from "../model/operation.ts";
import type { BrokerId } from "../model/partition.ts";
import { runningOperation } from "../state/fold.ts";
import type { Journal } from "../state/lease.ts";
import { type Environment, patiently } from "./environment.ts";
import { measureBusiestRate, type Pace, repace, requestPace } from "./pace.ts";
import { refuseRivals } from "./propose.ts";
import type { ThrottleRequest } from "./request.ts";
import { scanCluster } from "./scan.ts";
import { openState } from "./state-store.ts";
import { operationStatusOf } from "./status.ts";
import { underLease } from "./take-lease.ts";

export interface SteerRequest {
  /** Brokers that the operation must be removing. None means the running operation, whatever it is. */
  readonly named: readonly BrokerId[];
  readonly throttle?: ThrottleRequest;
  readonly paused?: boolean;
  readonly dryRun: boolean;
}

const NOTHING_RUNNING: Finding = {
  code: "NOTHING_RUNNING",
  message: "No operation is running, so there is none to pause, resume or give a new rate.",
  next: "To start one, add --delete or --rebalance. To see the last one, use kafka-rebalance-cluster --describe.",
};

/** Changes the running operation's rate, or pauses or resumes it, and returns once that has taken effect. */
export async function steerOperation(
  env: Environment,
  { named, throttle, paused, dryRun }: SteerRequest,
): Promise<OperationStatus> {
  const store = await openState(env, (await env.cluster.describeBrokers()).clusterId);
  const { log } = store;
  refuseRivals(store, ({ brokerIds }) => named.every((id) => brokerIds.includes(id)));
  const running = runningOperation(log.state);
  if (!running) throw new OperatorError(NOTHING_RUNNING);

  const busiestBytesPerSec =
    typeof throttle === "object"
      ? await measureBusiestRate(env, await patiently(env, () => scanCluster(env.cluster)))
      : 0;
  const { throttleBytesPerSec, autoThrottle }: Pace = repace(running, throttle, busiestBytesPerSec);
  const statusNow = (): OperationStatus => operationStatusOf(log.state) as OperationStatus;
  if (dryRun) return { ...statusNow(), throttleBytesPerSec, autoThrottle, paused: paused ?? statusNow().paused };

  if (throttle !== undefined) await requestPace(env, log, running, { throttleBytesPerSec, autoThrottle });
  if (paused !== undefined) await patiently(env, () => log.request({ type: "pause", operationId: running.id, paused }));
  // The holder reads the log after each record that it writes, so its next record shows that it is hearing of this.
  const heardAfterOffset = log.state.lastHolderOffset;
  const quiet: Environment = {
    ...env,
    reporter: { note: () => undefined, progress: () => undefined, warn: (finding) => env.reporter.warn(finding) },
  };
  await underLease(
    quiet,
    log,
    (state) =>
      runningOperation(state)?.id === running.id &&
      (state.lastHolderOffset === heardAfterOffset || [undefined, env.self.id].includes(state.lease?.holder.id)),
    (journal) => patiently(env, () => applyRate(quiet, journal)),
  );
  if (log.state.operation?.id !== running.id) throw new OperatorError(NOTHING_RUNNING);
  return statusNow();
}

/** With no driver, the moves that Kafka carries on with get the new rate from us. */
async function applyRate(env: Environment, journal: Journal): Promise<void> {
  const running = runningOperation(journal.state);
  if (!running) return;
  const { failures } = await execute(running.rounds.at(-1) ?? [], {
    ...env,
    journal,
    steer: () => ({ aim: "stop", throttleBytesPerSec: running.throttleBytesPerSec }),
  });
  if (failures.length > 0) throw new OperatorError(failures);
}
