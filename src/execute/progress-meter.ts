import { sum, without } from "../model/collections.ts";
import { busiestBrokerBytes } from "../model/estimate.ts";
import { partitionName } from "../model/partition.ts";
import { addedBy, bytesCopiedBy, type Move } from "../model/plan.ts";
import type { Progress } from "../model/progress.ts";
import { formatDuration } from "../model/units.ts";
import { brokersPhrase } from "../model/words.ts";
import { bytesLeftOf } from "./admission.ts";
import type { Observation, Run } from "./run.ts";
import { holdUpOf } from "./stages.ts";

/** Kafka meters a throttle over 11 s and copies in bursts, so a shorter window would show a rate that jumps. */
const RATE_WINDOW_MS = 22_000;
const LEAST_RATE_WINDOW_MS = 3000;
const LAGGARD_AFTER_MS = 8000;
const STALL_AFTER_MS = 45_000;

interface Sample {
  readonly atMs: number;
  readonly bytesCopied: number;
  readonly busiestBytesLeft: number;
}

/** Turns observations into progress, with a measured rate and the time left at that rate. */
export class ProgressMeter {
  private samples: Sample[] = [];
  private mostBytesCopied = 0;
  private lastAdvance = { mark: "", atMs: 0 };

  measure(run: Run, seen: Observation, nowMs: number): Progress {
    const pending = [...run.window.map(({ move }) => move), ...run.queue];
    // Between the end of a move and its election, no log directory is asked about it.
    const arrived = new Set(
      run.window.filter(({ stage }) => stage === "arrived" || stage === "elsewhere").map(({ move }) => move),
    );
    const left = (move: Move): number => (arrived.has(move) ? 0 : bytesLeftOf(move, seen));
    const bytesTotal = run.doneBytes + sum(pending, bytesCopiedBy);
    const measured = bytesTotal - sum(pending, (move) => left(move) * addedBy(move).length);
    this.mostBytesCopied = seen.aim === "cancel" ? measured : Math.max(this.mostBytesCopied, measured);
    const now = {
      atMs: nowMs,
      bytesCopied: Math.round(Math.min(bytesTotal, this.mostBytesCopied)),
      busiestBytesLeft: busiestBrokerBytes(pending, left),
    };

    this.samples = [...this.samples.filter(({ atMs }) => nowMs - atMs <= RATE_WINDOW_MS), now];
    const [first = now] = this.samples;
    const seconds = (nowMs - first.atMs) / 1000;
    const hasRate = nowMs - first.atMs >= LEAST_RATE_WINDOW_MS;
    // The busiest broker sets the end. A burst can beat the throttle for a moment, but not for the rest of the way.
    const drainPerSec = Math.min(
      seen.throttleBytesPerSec,
      hasRate ? (first.busiestBytesLeft - now.busiestBytesLeft) / seconds : Infinity,
    );
    return {
      partitionsDone: run.doneCount,
      partitionsMoving: run.window.filter(({ stage }) => stage === "moving").length,
      partitionsTotal: run.doneCount + pending.length,
      bytesCopied: now.bytesCopied,
      bytesTotal,
      bytesPerSec: hasRate ? Math.max(0, Math.round((now.bytesCopied - first.bytesCopied) / seconds)) : undefined,
      remainingMs:
        drainPerSec > 0 && now.busiestBytesLeft > 0
          ? Math.round((1000 * now.busiestBytesLeft) / drainPerSec)
          : undefined,
      waitingFor: this.holdUp(run, seen, now),
    };
  }

  private holdUp(run: Run, seen: Observation, { atMs, bytesCopied }: Sample): string | undefined {
    const mark = `${run.doneCount} ${bytesCopied}`;
    if (mark !== this.lastAdvance.mark) this.lastAdvance = { mark, atMs };
    const candidates = run.window.length > 0 ? run.window : run.queue.slice(0, 1).map((move) => ({ move }));
    const [holdUp] = candidates.flatMap((tracked) => holdUpOf(tracked, seen) ?? []);
    const stalledMs = atMs - this.lastAdvance.atMs;
    if (holdUp || stalledMs < LAGGARD_AFTER_MS) return holdUp;

    for (const { move } of run.window) {
      const lagging = without(move.replicas, [
        ...(seen.partitions.get(partitionName(move))?.isr ?? []),
        ...addedBy(move),
      ]);
      if (lagging.length > 0) return `${partitionName(move)} is out of sync on ${brokersPhrase(lagging)}`;
    }
    if (stalledMs < STALL_AFTER_MS) return undefined;
    const [rejection] = [...seen.results.rejectedConfigs, ...seen.results.rejectedTargets];
    return (
      rejection?.error.message ??
      `no progress for over ${formatDuration(STALL_AFTER_MS)}; the throttle may be below the write rate`
    );
  }
}
