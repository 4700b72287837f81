import { type Clock, pollUntil } from "../model/clock.ts";
import type { Cluster, ReassignmentTarget, Rejection } from "../model/cluster/cluster.ts";
import { byPartitionName, partitionName } from "../model/cluster/partition.ts";
import { without } from "../model/collections.ts";
import type { ConfigChange } from "../model/config/keys.ts";
import { CORDON_KEY, configName } from "../model/config/keys.ts";
import { ClusterError, type Finding, isRetriable, unlessUnavailable, withAdvice } from "../model/errors.ts";
import type { Move } from "../model/operation/plan.ts";
import type { Progress, Reporter } from "../model/operation/progress.ts";
import type { Journal } from "../state/lease.ts";
import { bytesLeftOf } from "./admission/backlog.ts";
import { GrowthMonitor } from "./admission/growth.ts";
import { assignLogDirs } from "./log-dir-moves.ts";
import { observe } from "./observe.ts";
import { ProgressMeter } from "./progress-meter.ts";
import {
  type Aim,
  type Effect,
  type EffectResults,
  NO_GROWTH,
  NO_RESULTS,
  type Observation,
  type Run,
  type Skip,
  type Steering,
  type Tracked,
} from "./run.ts";
import { isCopying, METADATA_LAG_MS } from "./stages.ts";
import { newRun, type Step, step } from "./step.ts";
import { ThrottleTuner } from "./throttle/tuner.ts";

const SLOW_ANSWER_MS = 5000;
/** Being told to stop must not hang on a broker; what is left over stays in the journal. */
const CLEAN_UP_WITHIN_MS = 4000;

export interface Execution {
  readonly cluster: Cluster;
  readonly journal: Journal;
  readonly clock: Clock;
  readonly reporter: Reporter;
  /** Once it aborts, no call is waited for beyond the time for cleaning up. */
  readonly signal: AbortSignal;
  /** Asked before every step. */
  steer(): Steering;
}

export interface ExecutionResult {
  /** The aim that it ended under. */
  readonly aim: Aim;
  readonly skipped: readonly Skip[];
  readonly failures: readonly Finding[];
  /** By config name, Kafka's refusals to put one back. */
  readonly unrestored: Run["unrestored"];
  /** Still running, and still throttled. */
  readonly inFlight: readonly Move[];
  readonly unstarted: readonly Move[];
}

/** The one way in which replicas are moved: observe, step, perform the effects, and again. It never plans. */
export async function execute(moves: readonly Move[], execution: Execution): Promise<ExecutionResult> {
  const { cluster, journal, clock, reporter } = execution;
  const meter = new ProgressMeter();
  const tuner = new ThrottleTuner(execution);
  const growthMonitor = new GrowthMonitor(execution);
  let run = newRun(moves);
  let results = NO_RESULTS;
  let progress: Progress | undefined;
  let stopByMs: number | undefined;
  const inTime = <T>(call: Promise<T>): Promise<T> =>
    unlessTooLate(call, execution, () => (stopByMs ??= clock.monotonicMs() + CLEAN_UP_WITHIN_MS));
  const started = new Set<string>();
  let namesRead = 0;
  let hasJustFailed = false;

  for (;;) {
    const steering = execution.steer();
    if (steering.aim === "stop") stopByMs ??= clock.monotonicMs() + CLEAN_UP_WITHIN_MS;
    let finished = false;
    let pause: Pause = hasJustFailed ? RETRY_PAUSE : FIRST_RETRY_PAUSE;
    hasJustFailed = true;
    const answered = new AbortController();
    void clock.sleep(SLOW_ANSWER_MS, answered.signal).then(() => {
      if (progress && moves.length > 0 && !answered.signal.aborted)
        reporter.progress(blocked(progress, "the cluster is slow to answer; a controller or broker may be down"));
    });
    try {
      journal.confirm();
      const undo = Object.values(journal.state.undo).filter(({ key }) => key !== CORDON_KEY);
      const startedNames = journal.state.operation?.started ?? [];
      for (; namesRead < startedNames.length; namesRead++) started.add(startedNames[namesRead] ?? "");
      const askedAtMs = clock.monotonicMs();
      const view = await inTime(observe(cluster, run, undo));
      const growth =
        steering.aim === "finish" || steering.aim === "pause"
          ? await inTime(growthMonitor.measure(run, view))
          : NO_GROWTH;
      const seen: Observation = { ...steering, ...view, growth, undo, started, results };
      const observedForMs = clock.monotonicMs() - askedAtMs;
      const next = step(run, seen, clock.monotonicMs());
      [run, results] = [next.run, NO_RESULTS];
      for (const warning of next.warnings) reporter.warn(warning);
      progress = meter.measure(run, seen, clock.monotonicMs());

      for (const effect of next.effects) {
        // A pause or a cancel that the journal has just shown us comes before anything more is started.
        if (effect.kind === "reassign" && steering.aim === "finish" && execution.steer().aim !== "finish") break;
        results = await inTime(perform(effect, results, execution));
      }
      if (steering.aim === "finish" && progress.partitionsMoving > 0) await inTime(tuner.tune(run, seen));
      finished = next.finished;
      if (results.rejectedThrottles.length + results.rejectedRestores.length + results.rejectedTargets.length === 0)
        [pause, hasJustFailed] = [pauseAfter(next, seen, clock.monotonicMs(), observedForMs), false];
    } catch (error) {
      if (!isRetriable(error) || (!progress && stopByMs === undefined)) throw error;
      if (stopByMs === undefined) progress &&= blocked(progress, withAdvice(error));
    } finally {
      answered.abort("answered");
    }
    if (progress && moves.length > 0 && steering.aim !== "cancel") {
      journal.publish(progress);
      reporter.progress(progress);
    }
    if (finished || clock.monotonicMs() >= (stopByMs ?? Infinity)) {
      return {
        aim: finished ? steering.aim : "stop",
        skipped: run.skipped,
        failures: run.failures,
        unrestored: run.unrestored,
        inFlight: run.window.map(({ move, whole = move }) => whole),
        unstarted: run.queue,
      };
    }
    await unlessUnavailable(inTime(wait(pause, execution)));
  }
}

/** About the time in which brokers apply a change. */
const AFTER_EFFECT_MS = 60;
const IDLE_MS = { least: 500, most: 2000 };
/** An observation costs every broker some work, so while nothing happens it takes a tenth of the time at most. */
const IDLE_PER_OBSERVING = 10;
const QUICK_POLL_MS = 100;
/** Until the second reading of the sizes, which gives the first write rates. */
const MEASURING_MS = 1000;

/** How long to wait before the next observation. */
interface Pause {
  readonly ms: number;
  /** Set where moves are about to end: the wait is over once fewer reassignments than these are listed. */
  readonly whileListed?: number;
}

/** One lost request must not leave the disks unwatched for long. */
const FIRST_RETRY_PAUSE: Pause = { ms: 200 };
const RETRY_PAUSE: Pause = { ms: 1000 };

function pauseAfter({ run, effects }: Step, seen: Observation, nowMs: number, observedForMs: number): Pause {
  // Only for a while, so that a move which is stuck is not polled ten times a second for hours.
  const fresh = run.window.filter(({ stageSinceMs = nowMs }) => nowMs - stageSinceMs < METADATA_LAG_MS);
  if (effects.length > 0) return { ms: AFTER_EFFECT_MS };
  if (fresh.some(({ stage }) => stage === undefined)) return { ms: 0 };
  if (fresh.some(({ stage }) => !isCopying(stage))) return { ms: QUICK_POLL_MS };
  if (run.queue.some((move) => run.window.length === 0 && seen.growth.writeBytesPerSec(move) === undefined))
    return { ms: MEASURING_MS };
  const ms = Math.min(IDLE_MS.most, Math.max(IDLE_MS.least, IDLE_PER_OBSERVING * observedForMs));
  const endsSoon = (tracked: Tracked): boolean => bytesLeftOf(tracked, seen) < (seen.throttleBytesPerSec * ms) / 1000;
  return { ms, whileListed: fresh.some(endsSoon) ? seen.reassignments.size : undefined };
}

/** A signal that comes meanwhile ends the wait. */
export async function wait(
  { ms, whileListed }: Pause,
  { cluster, clock, signal }: { cluster: Cluster; clock: Clock; signal: AbortSignal },
): Promise<void> {
  if (signal.aborted || whileListed === undefined) return clock.sleep(ms, signal.aborted ? undefined : signal);
  const untilMs = clock.monotonicMs() + ms;
  const isOver = async (): Promise<boolean> =>
    clock.monotonicMs() >= untilMs || signal.aborted || (await cluster.listReassignments()).length < whileListed;
  await clock.sleep(QUICK_POLL_MS, signal);
  await pollUntil(clock, { everyMs: QUICK_POLL_MS, signal }, isOver);
}

/** A frozen broker holds a call for its whole time-out, and the lease must be released before then. */
function unlessTooLate<T>(call: Promise<T>, { clock, signal }: Execution, stopByMs: () => number): Promise<T> {
  return new Promise((resolve, reject) => {
    let settled: AbortController | undefined;
    const giveUpInTime = (): void => {
      settled = new AbortController();
      const late = new ClusterError(
        { code: "STOPPED", message: "The cluster did not answer in time." },
        { retriable: true },
      );
      void clock.sleep(Math.max(0, stopByMs() - clock.monotonicMs()), settled.signal).then(() => reject(late));
    };
    if (signal.aborted) giveUpInTime();
    else signal.addEventListener("abort", giveUpInTime);
    call.then(resolve, reject).finally(() => {
      signal.removeEventListener("abort", giveUpInTime);
      settled?.abort("answered");
    });
  });
}

function blocked(progress: Progress, waitingFor: string): Progress {
  return { ...progress, bytesPerSec: undefined, remainingMs: undefined, waitingFor };
}

export async function perform(
  effect: Effect,
  results: EffectResults,
  { cluster, journal }: Pick<Execution, "cluster" | "journal">,
): Promise<EffectResults> {
  if (effect.kind === "journal") {
    await journal.write({ type: "intent", started: effect.started, saved: effect.saved, settled: effect.settled });
    return results;
  }
  journal.confirm();
  const alter = (changes: readonly ConfigChange[]): Promise<Rejection<ConfigChange>[]> => {
    const configs = changes.flatMap((change) => journal.state.undo[configName(change)] ?? []);
    return cluster.alterConfigs(changes).finally(() => journal.noteWritten?.(configs));
  };
  switch (effect.kind) {
    case "throttle":
      return { ...results, rejectedThrottles: await alter(effect.changes) };
    case "unthrottle": {
      const rejectedRestores = await alter(effect.changes);
      const unthrottled = without(
        effect.changes,
        rejectedRestores.map(({ item }) => item),
      );
      return { ...results, unthrottled, rejectedRestores };
    }
    case "reassign": {
      const unplaced = await assignLogDirs(cluster, effect.placements);
      const held = byPartitionName(unplaced.map(({ item }) => item));
      const targets = effect.targets.filter((target) => !held.has(partitionName(target)));
      if (effect.placements.length > 0) journal.confirm();
      return { ...results, rejectedTargets: [...unplaced, ...(await reassign(cluster, targets))] };
    }
    case "elect":
      // A refused election shows in the next observation, and is tried again for a while.
      await cluster.electPreferredLeaders(effect.partitions);
      return results;
  }
}

async function reassign(
  cluster: Cluster,
  targets: readonly ReassignmentTarget[],
): Promise<Rejection<ReassignmentTarget>[]> {
  try {
    return targets.length > 0 ? await cluster.reassign(targets) : [];
  } catch (error) {
    if (!(error instanceof ClusterError) || error.retriable) throw error;
    return targets.map((item) => ({ item, error }));
  }
}
