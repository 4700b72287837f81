import type { Clock } from "../model/clock.ts";
import { pollUntil } from "../model/clock.ts";
import type { Cluster } from "../model/cluster/cluster.ts";
import { bytesLeftOf } from "./admission/backlog.ts";
import type { Observation, Tracked } from "./run.ts";
import { isCopying, METADATA_LAG_MS } from "./stages.ts";
import type { Step } from "./step.ts";

/** About the time in which brokers apply a change. */
const AFTER_EFFECT_MS = 60;
const IDLE_MS = { least: 500, most: 2000 };
/** An observation costs every broker some work, so while nothing happens it takes a tenth of the time at most. */
const IDLE_PER_OBSERVING = 10;
const GLANCE_MS = 100;
/** Until the second reading of the sizes, which gives the first write rates. */
const MEASURING_MS = 1000;

/** How long to wait before the next observation. */
export interface Pause {
  readonly ms: number;
  /** Set where moves are about to end: the wait is over once fewer reassignments than these are listed. */
  readonly whileListed?: number;
}

export const RETRY_PAUSE: Pause = { ms: 1000 };

export function pauseAfter({ run, effects }: Step, seen: Observation, nowMs: number, observedForMs: number): Pause {
  // Only for a while, so that a move which is stuck is not polled ten times a second for hours.
  const fresh = run.window.filter(({ stageSinceMs = nowMs }) => nowMs - stageSinceMs < METADATA_LAG_MS);
  if (effects.length > 0) return { ms: AFTER_EFFECT_MS };
  if (fresh.some(({ stage }) => stage === undefined)) return { ms: 0 };
  if (fresh.some(({ stage }) => !isCopying(stage))) return { ms: GLANCE_MS };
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
  await clock.sleep(GLANCE_MS, signal);
  await pollUntil(clock, { everyMs: GLANCE_MS, signal }, isOver);
}
