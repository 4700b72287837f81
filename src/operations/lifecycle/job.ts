import { type ExecutionResult, execute } from "../../execute/driver.ts";
import type { Steering } from "../../execute/run.ts";
import { distinctFindings, findingsOf } from "../../execute/throttle/reconcile.ts";
import { throttlesOf } from "../../execute/throttle/required.ts";
import type { BrokerFacts } from "../../model/cluster/broker-facts.ts";
import { withBrokerFacts } from "../../model/cluster/broker-facts.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { CORDON_KEY, configName, UNTHROTTLED } from "../../model/config/keys.ts";
import { DEFAULT_SETTINGS } from "../../model/config/settings.ts";
import { OperatorError } from "../../model/errors.ts";
import type { Move } from "../../model/operation/plan.ts";
import type { Shutdown } from "../../model/operation/shutdown.ts";
import type { PlanningOptions } from "../../plan/context.ts";
import { settingsOf } from "../../plan/context.ts";
import type { Journal } from "../../state/lease.ts";
import { awaitedBrokers } from "../../state/marks.ts";
import type { Operation, State } from "../../state/records.ts";
import type { Environment } from "../environment.ts";
import { liveSettingsOf } from "../read/snapshot.ts";

/** An operation, in the hands of the lease holder. */
export interface Job {
  readonly env: Environment;
  readonly journal: Journal;
  /** From the spec on record. */
  readonly planning: PlanningOptions;
  /** Who stops removed brokers under this driver. */
  readonly shutdown: Shutdown | "operator" | "none";
  readonly shared: State | undefined;
  /** The cluster when this process began. */
  readonly snapshot: Snapshot;
  /** It carries out a cancel, which neither that cancel nor a pause holds up. */
  readonly isReverting?: boolean;
}

const DEFAULT_DEAD_AFTER_MS = 120_000;
const PAUSED_POLL_MS = 500;

export function operationOf({ state }: Journal): Operation {
  if (!state.operation) throw new Error("the journal holds no operation");
  return state.operation;
}

export function deadAfterMsOf({ journal }: Job): number {
  return operationOf(journal).spec.limits.deadAfterMs ?? DEFAULT_DEAD_AFTER_MS;
}

const ASSUMED_FULL_SPEED_BYTES_PER_SEC = 100 * 1024 ** 2;

/** What every run of the executor keeps to, even one that only cancels, tidies up or sets a rate. */
export function recordedSteering({ operation: latest, suspended, demoted }: State): Omit<Steering, "aim"> {
  // Copies of a suspended move may still be in flight, and keep its rate.
  const operation = suspended ?? latest;
  const { throttleBytesPerSec } = operation ?? DEFAULT_SETTINGS;
  const unthrottled = throttleBytesPerSec === UNTHROTTLED;
  return {
    throttleBytesPerSec: unthrottled ? ASSUMED_FULL_SPEED_BYTES_PER_SEC : throttleBytesPerSec,
    unthrottled,
    logDirBytesPerSec: operation?.spec.limits.logDirBytesPerSec,
    demoted,
  };
}

/** With the racks and disk sizes on record. A rack that the cluster has come to report since wins. */
export function withRecordedFacts(snapshot: Snapshot, { racks, diskBytes }: BrokerFacts): Snapshot {
  const brokers = snapshot.brokers.map((broker) => ({ ...broker, rack: broker.rack ?? racks?.get(broker.id) }));
  return withBrokerFacts({ ...snapshot, brokers }, { diskBytes });
}

/** Whether this process was told to stop, anyone asked to cancel, or maintenance waits to go ahead. */
export function isHalted({ env, journal, isReverting }: Job): boolean {
  const { cancelRequested, phase } = operationOf(journal);
  // A removal that is stopping its brokers is about to end.
  const makesWay = journal.state.next !== undefined && phase !== "stopping";
  return env.signal.aborted || (!isReverting && (cancelRequested || makesWay));
}

/** Between rounds too, so that no broker is stopped or unregistered during a pause. True if it had to wait. */
export async function waitOutPause(job: Job): Promise<boolean> {
  const { env, journal } = job;
  if (!operationOf(journal).paused || job.isReverting) return false;
  env.reporter.note("Paused until --resume.");
  while (operationOf(journal).paused && !isHalted(job)) {
    journal.confirm();
    await env.clock.sleep(PAUSED_POLL_MS, env.signal);
  }
  return true;
}

/** Moves under the operation's current throttle, until they are done or the job is halted. */
export async function executeMoves(job: Job, moves: readonly Move[]): Promise<ExecutionResult> {
  const { env, journal, planning } = job;
  // `sharesVolume` is set, either way, where the plan went by another size than the one that Kafka reports.
  const measured = job.snapshot.brokers.filter(({ sharesVolume }) => sharesVolume === undefined);
  const steer = (): Steering => {
    const { maxDiskLoad } = settingsOf(planning, liveSettingsOf([journal.state, job.shared], planning));
    const { paused, autoThrottle, savedPlan, spec } = operationOf(journal);
    return {
      ...recordedSteering(journal.state),
      aim: isHalted(job) ? "stop" : paused && !job.isReverting ? "pause" : "finish",
      autoThrottle,
      skipOffline: spec.limits.skipOffline,
      maxDiskLoads: new Map(measured.map(({ id }) => [id, maxDiskLoad])),
      maxMovesPerBroker: spec.limits.maxMovesPerBroker,
      deadAfterMs: deadAfterMsOf(job),
      excluded: Object.keys(journal.state.excludedByOperator).map(Number),
      awaited: awaitedBrokers(journal.state, env.clock.wallMs()),
      replans: !savedPlan,
    };
  };
  const result = await execute(moves, { ...env, journal, steer });
  // What an earlier operation could not put back must not fail this one.
  const everyBroker = new Set(job.snapshot.brokers.map(({ id }) => id));
  const own = result.unrestored.size > 0 ? moves.flatMap((move) => throttlesOf(move, everyBroker)) : [];
  const failures = [
    ...result.failures,
    ...findingsOf(own.flatMap((need) => result.unrestored.get(configName(need)) ?? [])),
  ];
  if (result.aim !== "stop" && failures.length > 0) throw new OperatorError(distinctFindings(failures));
  return result;
}

/** Takes away the throttles on record that no move needs. */
export async function cleanUp(job: Job): Promise<void> {
  if (Object.values(job.journal.state.undo).some(({ key }) => key !== CORDON_KEY)) await executeMoves(job, []);
}
