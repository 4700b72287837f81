import { execute } from "../../execute/driver.ts";
import { Resync } from "../../execute/resync.ts";
import { pollUntil } from "../../model/clock.ts";
import type { DirRef } from "../../model/cluster/log-dirs.ts";
import { isSameDir } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { unique } from "../../model/collections.ts";
import { brokerResource, configName, RATE_KEYS, UNTHROTTLED } from "../../model/config/keys.ts";
import { type Finding, OperatorError, unlessUnavailable } from "../../model/errors.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import type { OperationStatus } from "../../model/operation/operation.ts";
import { warningsOnly } from "../../model/operation/progress.ts";
import type { OperationKind } from "../../model/operation/spec.ts";
import { isMaintenance, leavingOf, logDirOf } from "../../model/operation/spec.ts";
import { runningOperation } from "../../state/fold.ts";
import type { Journal } from "../../state/lease.ts";
import type { StateLog } from "../../state/state-log.ts";
import { checkAcls, stateWriteAcls } from "../checks/acls.ts";
import { refuseConflicts, refuseOtherKind } from "../checks/conflicts.ts";
import { checkThrottles } from "../checks/throttles.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import { NO_AUTO_THROTTLE } from "../kinds/maintenance.ts";
import { scanCluster } from "../read/scan.ts";
import { operationStatusOf } from "../read/status.ts";
import { openState } from "../store/open.ts";
import { recordedSteering } from "./job.ts";
import type { ThrottleRequest } from "./request.ts";
import { settleSuspension, withDemotions } from "./suspension.ts";
import { underLease } from "./take-lease.ts";
import { changedThrottle, measureBusiestRate, requestThrottle, type ThrottleSetting } from "./throttle-setting.ts";

export interface SteerRequest {
  /** Brokers that the operation must be removing. None means the running operation, whatever it is. */
  readonly named: readonly BrokerId[];
  /** Set where only an operation of this kind is meant. */
  readonly kind?: OperationKind;
  readonly throttle?: ThrottleRequest;
  readonly paused?: boolean;
  readonly dryRun: boolean;
}

const APPLIED_WITHIN_MS = 5000;
const POLL_MS = 250;

const NOTHING_RUNNING: Finding = {
  code: "NOTHING_RUNNING",
  message: "No operation is running, so there is none to pause, resume or give a new rate.",
  next: "To start one, add --delete or --rebalance. To see the last one, use kafka-rebalance-cluster --describe.",
};

/** Changes the running operation's rate, or pauses or resumes it, and returns once that has taken effect. */
export async function steerOperation(
  env: Environment,
  { named, kind, throttle, paused, dryRun }: SteerRequest,
): Promise<OperationStatus> {
  const store = await openState(env);
  const { log } = store;
  if (!dryRun) await settleSuspension(env, log);
  if (kind) refuseOtherKind(log.state, kind);
  refuseConflicts(store, ({ spec }) => named.every((id) => leavingOf(spec).includes(id)));
  const running = runningOperation(log.state);
  if (!running) throw new OperatorError(NOTHING_RUNNING);

  if (isMaintenance(running.spec) && typeof throttle === "object") throw new OperatorError(NO_AUTO_THROTTLE);

  const busiestBytesPerSec =
    typeof throttle === "object"
      ? await measureBusiestRate(env, await retryBriefly(env, () => scanCluster(env.cluster)))
      : 0;
  const { throttleBytesPerSec, autoThrottle }: ThrottleSetting = changedThrottle(running, throttle, busiestBytesPerSec);
  const statusNow = (): OperationStatus => operationStatusOf(log.state) as OperationStatus;
  await checkAcls(env, stateWriteAcls(env), dryRun);
  if (running.throttleBytesPerSec === UNTHROTTLED)
    await checkThrottles(env, running.rounds.at(-1) ?? [], throttleBytesPerSec);
  if (dryRun) return { ...statusNow(), throttleBytesPerSec, autoThrottle, paused: paused ?? statusNow().paused };

  if (throttle !== undefined) await requestThrottle(env, log, running, { throttleBytesPerSec, autoThrottle });
  if (paused !== undefined)
    await retryBriefly(env, () => log.request({ type: "pause", operationId: running.id, paused }, env.origin));
  // The holder reads the log after each record that it writes, so its next record shows that it is hearing of this.
  const heardAfterOffset = log.state.lastHolderOffset;
  const quiet: Environment = {
    ...env,
    reporter: warningsOnly(env.reporter),
  };
  await underLease(
    quiet,
    log,
    (state) =>
      runningOperation(state)?.id === running.id &&
      (state.lastHolderOffset === heardAfterOffset || [undefined, env.self.id].includes(state.lease?.holder.id)),
    (journal) => retryBriefly(env, () => applyRate(quiet, journal)),
  );
  if (log.state.operation?.id !== running.id) throw new OperatorError(NOTHING_RUNNING);
  if (typeof throttle === "number" && throttle !== UNTHROTTLED) await warnOfOtherRates(env, log, throttle);
  return statusNow();
}

/** With no driver, the moves that Kafka carries on with get the new rate from us. */
async function applyRate(env: Environment, journal: Journal): Promise<void> {
  const running = runningOperation(journal.state);
  if (!running) return;
  if (running.spec.kind === "recovery") {
    await new Resync({ ...env, journal }, running.spec.brokerIds).step(
      running.throttleBytesPerSec === UNTHROTTLED ? undefined : running.throttleBytesPerSec,
    );
    return;
  }
  const { failures } = await execute(await withDemotions(env, journal.state, running.rounds.at(-1) ?? []), {
    ...env,
    journal,
    steer: () => ({ ...recordedSteering(journal.state), aim: "stop" }),
  });
  if (failures.length > 0) throw new OperatorError(failures);
}

/** Waits a moment for the brokers that copy for us to show the rate, and names those that do not. */
async function warnOfOtherRates(
  { cluster, clock, reporter }: Environment,
  log: StateLog,
  bytesPerSec: number,
): Promise<void> {
  const differing = async (): Promise<string[]> => {
    const started = new Set(runningOperation(await log.refresh())?.started);
    const copying = (await cluster.listReassignments()).filter(
      (move) => started.has(partitionName(move)) && !isOwnTopic(move.topic),
    );
    const ids = unique(copying.flatMap(({ replicas, adding }) => (adding.length > 0 ? replicas : [])));
    const described = await Promise.all(
      ids.map((id) => unlessUnavailable(cluster.describeConfigs(id, [brokerResource(id)], RATE_KEYS))),
    );
    const entries = described.flatMap((configs) => configs?.[0]?.entries ?? []);
    return entries
      .filter(({ value }) => value !== String(bytesPerSec))
      .map((entry) => `${configName(entry)} is ${entry.value}`);
  };
  const polling = { everyMs: POLL_MS, withinMs: APPLIED_WITHIN_MS };
  const details = await pollUntil(
    clock,
    polling,
    () => unlessUnavailable(differing()),
    (found) => !found?.length,
  );
  if (!details?.length) return;
  reporter.warn({
    code: "RATE_NOT_IN_FORCE",
    message: "Some brokers do not have that rate, probably because someone else has set theirs:",
    details,
    next: "Give a slightly different rate to override those, or change them with kafka-configs.",
  });
}

/** Steering acts on the operation on record, so that must be the one that the command line names. */
export async function refuseOtherOperation(env: Environment, logDir: DirRef): Promise<void> {
  const { operation } = (await openState(env)).log.state;
  if (
    !operation ||
    isSameDir(operation.spec.kind === "rollback" ? operation.spec.reopensDir : logDirOf(operation.spec), logDir)
  )
    return;
  throw new OperatorError({
    code: "NOT_THE_LAST_OPERATION",
    message: `The latest operation is the ${operationPhrase(operation.spec)}, and not the ${operationPhrase({ kind: "emptying", logDir })}.`,
    next: `To act on that one, name no broker and no directory. To empty this directory: ${operationCommand({ kind: "emptying", logDir }, "run")}.`,
  });
}
