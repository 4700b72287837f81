import { dirName } from "../model/cluster/log-dirs.ts";
import { partitionName } from "../model/cluster/partition.ts";
import { sum, without } from "../model/collections.ts";
import { SETTING_PREFIX } from "../model/config/settings.ts";
import { quotaPhrase } from "../model/operation/estimate.ts";
import { addedBy, bytesCopiedBy, copiedTo, type Move } from "../model/operation/plan.ts";
import type { Progress } from "../model/operation/progress.ts";
import { formatBytes, formatDuration, formatRate } from "../model/units.ts";
import { bytesLeftOf, workAhead } from "./admission/backlog.ts";
import { IncomingBytes } from "./admission/disk-room.ts";
import { STALLED_FRACTION } from "./admission/starvation.ts";
import { RateWindow } from "./rate-window.ts";
import type { Observation, Run } from "./run.ts";
import { blockerOf, hasArrived, isCopying, outOfSync } from "./stages.ts";

const NAMES_SHOWN = 5;

/** Turns observations into progress, with a measured rate and the time left at that rate. */
export class ProgressMeter {
  private readonly copyRate = new RateWindow();
  private readonly busiestRate = new RateWindow();
  private mostBytesCopied = 0;
  private skips = 0;
  private readonly diagnosis = new StallDiagnosis();

  measure(run: Run, seen: Observation, nowMs: number): Progress {
    const inWindow = new Map(
      run.window.map((tracked) => [tracked.move, hasArrived(tracked) ? 0 : bytesLeftOf(tracked, seen)]),
    );

    const windowBytes = sum(run.window, ({ move, sizeBytes = move.sizeBytes }) => sizeBytes * copiedTo(move).length);
    const laterBytes = sum(run.window, ({ move, whole = move }) => bytesCopiedBy(whole) - bytesCopiedBy(move));
    const bytesTotal = run.doneBytes + run.backlog.bytes + windowBytes + laterBytes;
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

const LAGGARD_AFTER_MS = 8000;
const STALL_AFTER_MS = 45_000;
/** A burst of writes passes. */
const STARVED_AFTER_MS = 8000;
const MIB = 1024 ** 2;

/** Says why a run is not getting on. A cause keeps its wording while it lasts, so that it is printed once. */
class StallDiagnosis {
  private lastAdvance = { mark: "", atMs: 0 };
  private caughtUpSinceMs = new Map<Move, number>();
  private starvation: { throttleBytesPerSec: number; usedBytesPerSec: number; words: string } | undefined;

  explain(run: Run, seen: Observation, bytesCopied: number, nowMs: number): string | undefined {
    const mark = `${run.doneCount} ${run.skipped.length} ${bytesCopied} ${seen.throttleBytesPerSec}`;
    if (mark !== this.lastAdvance.mark || seen.aim === "pause") this.lastAdvance = { mark, atMs: nowMs };
    const stalledMs = nowMs - this.lastAdvance.atMs;
    const moving = run.window.filter(({ stage }) => stage === "moving").map(({ move }) => move);
    const [starved, laggard] = [this.starved(run, seen, nowMs), this.laggard(moving, seen, stalledMs, nowMs)];
    const cause = firstOf(run.window, (tracked) => blockerOf(tracked, seen)) ?? starved ?? laggard;
    if (seen.aim === "pause") return ["paused until --resume", ...(cause ? [cause] : [])].join("; ");
    const queued =
      cause ??
      (run.window.length === 0
        ? firstOf(run.queue, (move) => blockerOf({ move }, seen) ?? fullDisk(move, seen))
        : undefined);
    if (queued || stalledMs < STALL_AFTER_MS) return queued;
    const [rejection] = [
      ...seen.results.rejectedThrottles,
      ...seen.results.rejectedRestores,
      ...seen.results.rejectedTargets,
    ];
    return (
      rejection?.error.message ??
      `nothing has been copied for over ${formatDuration(STALL_AFTER_MS)}; see the logs of the receiving brokers`
    );
  }

  /** A replica that stays, and that Kafka waits for although the new ones have caught up. */
  private laggard(moving: readonly Move[], seen: Observation, stalledMs: number, nowMs: number): string | undefined {
    const isrOf = (move: Move): readonly number[] => seen.partitions.get(partitionName(move))?.isr ?? [];
    this.caughtUpSinceMs = new Map(
      moving
        .filter((move) => without(addedBy(move), isrOf(move)).length === 0)
        .map((move) => [move, this.caughtUpSinceMs.get(move) ?? nowMs]),
    );
    return firstOf(moving, (move) => {
      const waitedMs = Math.max(stalledMs, nowMs - (this.caughtUpSinceMs.get(move) ?? nowMs));
      const lagging = without(move.replicas, [...isrOf(move), ...addedBy(move)]);
      return waitedMs >= LAGGARD_AFTER_MS && lagging.length > 0
        ? outOfSync(partitionName(move), lagging, seen)
        : undefined;
    });
  }

  private starved({ starved }: Run, seen: Observation, nowMs: number): string | undefined {
    const [worst] = [...starved]
      .filter(([, { sinceMs }]) => nowMs - sinceMs >= STARVED_AFTER_MS)
      .sort(([, a], [, b]) => b.keepUpBytesPerSec - a.keepUpBytesPerSec);
    const { throttleBytesPerSec } = seen;
    const [quota, usedBytesPerSec] = [quotaPhrase(worst?.[0] ?? 0), worst?.[1].keepUpBytesPerSec ?? 0];
    if (usedBytesPerSec < STALLED_FRACTION * throttleBytesPerSec) this.starvation = undefined;
    else if (
      this.starvation?.throttleBytesPerSec !== throttleBytesPerSec ||
      usedBytesPerSec > 1.5 * this.starvation.usedBytesPerSec
    ) {
      const words = `the throttle of ${formatRate(throttleBytesPerSec)} is below the write rate: ${quota} ${formatRate(usedBytesPerSec)} just to keep up with the partitions in flight; --throttle ${Math.ceil((2 * usedBytesPerSec) / MIB)}MiB would do`;
      this.starvation = { throttleBytesPerSec, usedBytesPerSec, words };
    }
    return this.starvation?.words;
  }
}

function fullDisk(move: Move, seen: Observation): string | undefined {
  const disk = new IncomingBytes(seen).fullDiskFor({ move });
  if (!disk) return undefined;
  return `${dirName(disk)} has no room for ${partitionName(move)} (${formatBytes(move.sizeBytes)}); free some, or run again with a higher ${SETTING_PREFIX}disk.max.load`;
}

function firstOf<T>(items: readonly T[], explain: (item: T) => string | undefined): string | undefined {
  for (const item of items) {
    const words = explain(item);
    if (words !== undefined) return words;
  }
  return undefined;
}
