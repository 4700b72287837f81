import { RateWindow } from "../../execute/rate-window.ts";
import { Resync, type ResyncState } from "../../execute/resync.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { THROTTLE_WINDOW_MS, UNTHROTTLED } from "../../model/config/keys.ts";
import type { Finding } from "../../model/errors.ts";
import { OperatorError } from "../../model/errors.ts";
import type { Progress } from "../../model/operation/progress.ts";
import { formatRate } from "../../model/units.ts";
import { brokersPhrase, brokersThat, counted, listed } from "../../model/words.ts";
import { isHalted, type Job, operationOf } from "../lifecycle/job.ts";

const POLL_MS = { afterChange: 200, least: 1000, most: 15_000 };
/** A look lists every topic, so it takes a tenth of the time at most. */
const IDLE_PER_LOOKING = 10;
const STALLED_AFTER_MS = 60_000;

/**
 * Waits until the brokers are up and in sync, in a recovery under the operation's throttle, and takes that away again.
 * If the job is halted first, the throttle stays. It fails once a broker has been down for `deadAfterMs`.
 */
export async function catchUp(
  job: Job,
  ids: readonly BrokerId[],
  stillDown: (down: readonly BrokerId[]) => Finding,
  deadAfterMs: number,
): Promise<void> {
  const { env, journal } = job;
  const { clock, reporter } = env;
  const resync = new Resync({ ...env, journal }, ids);
  const meter = new CatchUpMeter(ids.length);
  let lastNote: string | undefined;
  let downSinceMs: number | undefined;
  while (!isHalted(job)) {
    const { spec, throttleBytesPerSec } = operationOf(journal);
    const rate = spec.kind === "recovery" && throttleBytesPerSec !== UNTHROTTLED ? throttleBytesPerSec : undefined;
    const askedAtMs = clock.monotonicMs();
    const seen = await resync.step(rate);
    const nowMs = clock.monotonicMs();
    const isInSync = seen.down.length + seen.lagging.length === 0;
    if (isInSync && seen.isSettled) return;

    const note = isInSync ? undefined : noteOf(seen, ids, rate);
    if (note !== undefined && note !== lastNote) reporter.note(note);
    lastNote = note ?? lastNote;
    const progress = meter.measure(seen, rate, nowMs);
    journal.publish(progress);
    reporter.progress(progress);

    downSinceMs = seen.down.length > 0 ? (downSinceMs ?? nowMs) : undefined;
    if (nowMs - (downSinceMs ?? nowMs) > deadAfterMs) throw new OperatorError(stillDown(seen.down));
    const idleMs = Math.min(POLL_MS.most, Math.max(POLL_MS.least, IDLE_PER_LOOKING * (nowMs - askedAtMs)));
    await clock.sleep(seen.isSettled ? idleMs : POLL_MS.afterChange, env.signal);
  }
}

function noteOf({ down, isThrottled }: ResyncState, ids: readonly BrokerId[], rate?: number): string | undefined {
  // Progress itself says that a broker is down.
  if (rate === undefined) return down.length > 0 ? undefined : `Waiting for ${brokersPhrase(ids)} to catch up.`;
  if (!isThrottled) return undefined;
  return down.length > 0
    ? `The throttle of ${formatRate(rate)} is in place. Start ${brokersPhrase(down)} now.`
    : `${brokersThat(ids, "is", "are")} catching up, throttled to ${formatRate(rate)}.`;
}

class CatchUpMeter {
  private readonly copied = new RateWindow(THROTTLE_WINDOW_MS);
  private readonly left = new RateWindow(THROTTLE_WINDOW_MS);
  private nearest: { bytesLeft: number; atMs: number } | undefined;

  constructor(private readonly brokerCount: number) {}

  measure(seen: ResyncState, rate: number | undefined, atMs: number): Progress {
    const { down, partitions, lagging, bytesCopied, bytesTotal } = seen;
    const bytesLeft = bytesTotal - bytesCopied;
    if (down.length > 0) {
      this.copied.clear();
      this.left.clear();
      this.nearest = undefined;
    }
    if (!this.nearest || bytesLeft < this.nearest.bytesLeft) this.nearest = { bytesLeft, atMs };
    const [copiedPerSec, gainPerSec] = [this.copied.add(bytesCopied, atMs), -(this.left.add(bytesLeft, atMs) ?? 0)];
    // A burst would promise an end that the throttle does not allow.
    const lastingGainPerSec = Math.min(gainPerSec, rate === undefined ? Infinity : rate * this.brokerCount);
    const isStalled = atMs - this.nearest.atMs > STALLED_AFTER_MS && gainPerSec <= 0;
    const stall = `${counted(lagging.length, "partition")} coming no nearer (${listed(lagging, 3)})${rate === undefined ? "" : "; writes may outrun the throttle, so raise it with --throttle"}`;
    return {
      catchingUp: true,
      partitionsDone: partitions - lagging.length,
      partitionsMoving: down.length > 0 ? 0 : lagging.length,
      partitionsTotal: partitions,
      bytesCopied,
      bytesTotal,
      bytesPerSec: copiedPerSec && Math.max(0, Math.round(copiedPerSec)),
      remainingMs: gainPerSec > 0 ? Math.round((1000 * bytesLeft) / lastingGainPerSec) : undefined,
      waitingFor: down.length > 0 ? `${brokersThat(down, "is", "are")} down` : isStalled ? stall : undefined,
    };
  }
}
