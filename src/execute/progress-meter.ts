import { partitionName } from "../model/cluster/partition.ts";
import { sum } from "../model/collections.ts";
import { copiedTo } from "../model/operation/plan.ts";
import type { Progress } from "../model/operation/progress.ts";
import { bytesLeftOf, workAhead } from "./admission/backlog.ts";
import { Diagnosis } from "./diagnosis.ts";
import { RateWindow } from "./rate-window.ts";
import type { Observation, Run } from "./run.ts";
import { hasArrived, isCopying } from "./stages.ts";

const NAMES_SHOWN = 5;

/** Turns observations into progress, with a measured rate and the time left at that rate. */
export class ProgressMeter {
  private readonly copyRate = new RateWindow();
  private readonly busiestRate = new RateWindow();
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
    if (run.skipped.length !== this.skips) {
      [this.skips, this.mostBytesCopied] = [run.skipped.length, 0];
      for (const window of [this.copyRate, this.busiestRate]) window.clear();
    }
    this.mostBytesCopied = seen.aim === "cancel" ? measured : Math.max(this.mostBytesCopied, measured);
    const bytesCopied = Math.round(Math.min(bytesTotal, this.mostBytesCopied));
    const bytesPerSec = this.copyRate.add(bytesCopied, nowMs);
    const busiestBytesLeft = workAhead(run.backlog, inWindow).most;
    // The busiest broker sets the end. A burst can beat the throttle for a moment, but not for the rest of the way.
    const drainPerSec = Math.min(seen.throttleBytesPerSec, this.busiestRate.add(-busiestBytesLeft, nowMs) ?? Infinity);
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
      bytesCopied,
      bytesTotal,
      bytesPerSec: bytesPerSec && Math.max(0, Math.round(bytesPerSec)),
      remainingMs:
        drainPerSec > 0 && busiestBytesLeft > 0 ? Math.round((1000 * busiestBytesLeft) / drainPerSec) : undefined,
      waitingFor: this.diagnosis.explain(run, seen, bytesCopied, nowMs),
    };
  }
}
