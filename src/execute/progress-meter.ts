import { partitionName } from "../model/cluster/partition.ts";
import { sum } from "../model/collections.ts";
import { copiedTo } from "../model/operation/plan.ts";
import type { Progress } from "../model/operation/progress.ts";
import { bytesLeftOf, workAhead } from "./admission/backlog.ts";
import { Diagnosis } from "./diagnosis.ts";

import type { Observation, Run } from "./run.ts";
import { hasArrived, isCopying } from "./stages.ts";

/** Kafka meters a throttle over 11 s and copies in bursts, so a shorter window would show a rate that jumps. */
const RATE_WINDOW_MS = 22_000;
const LEAST_RATE_WINDOW_MS = 3000;
const NAMES_SHOWN = 5;

interface Sample {
  readonly atMs: number;
  readonly bytesCopied: number;
  readonly busiestBytesLeft: number;
}

/** Turns observations into progress, with a measured rate and the time left at that rate. */
export class ProgressMeter {
  private samples: Sample[] = [];
  private mostBytesCopied = 0;
  private skips = 0;
  private readonly diagnosis = new Diagnosis();

  measure(run: Run, seen: Observation, nowMs: number): Progress {
    const inWindow = new Map(
      run.window.map((tracked) => [tracked.move, hasArrived(tracked) ? 0 : bytesLeftOf(tracked, seen)]),
    );

    const windowBytes = sum(run.window, ({ move, sizeBytes = move.sizeBytes }) => sizeBytes * copiedTo(move).length);
    const bytesTotal = run.doneBytes + run.backlog.bytes + windowBytes;
    const measured = run.doneBytes + windowBytes - sum(inWindow, ([move, bytes]) => bytes * copiedTo(move).length);
    // What was copied for a move that is then skipped no longer counts.
    if (run.skipped.length !== this.skips)
      [this.skips, this.mostBytesCopied, this.samples] = [run.skipped.length, 0, []];
    this.mostBytesCopied = seen.aim === "cancel" ? measured : Math.max(this.mostBytesCopied, measured);
    const now = {
      atMs: nowMs,
      bytesCopied: Math.round(Math.min(bytesTotal, this.mostBytesCopied)),
      busiestBytesLeft: workAhead(run.backlog, inWindow).most,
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
    const moving = run.window.filter(({ stage }) => isCopying(stage));
    return {
      partitionsDone: run.doneCount,
      partitionsMoving: moving.length,
      movingNames: moving.slice(0, NAMES_SHOWN).map(({ move }) => partitionName(move)),
      partitionsTotal:
        run.doneCount +
        inWindow.size +
        run.queue.length +
        run.skipped.filter(({ reason }) => reason !== "deleted").length,
      bytesCopied: now.bytesCopied,
      bytesTotal,
      bytesPerSec: hasRate ? Math.max(0, Math.round((now.bytesCopied - first.bytesCopied) / seconds)) : undefined,
      remainingMs:
        drainPerSec > 0 && now.busiestBytesLeft > 0
          ? Math.round((1000 * now.busiestBytesLeft) / drainPerSec)
          : undefined,
      waitingFor: this.diagnosis.explain(run, seen, now.bytesCopied, nowMs),
    };
  }
}
