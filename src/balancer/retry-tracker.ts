import type { Clock } from "../model/clock.ts";
import { type Finding, isRetriable, OperatorError } from "../model/errors.ts";
import type { EventLog } from "./event-log.ts";

const RETRY_MS = { first: 500, longest: 8000 };
/** Calls fail for about 9 s after a broker dies, until Kafka has noticed. */
const PASSING_MS = 15_000;

/** The failures in a row of something that the service does again and again. */
export class RetryTracker {
  private current: { sinceMs: number; count: number; error: OperatorError } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly events: EventLog,
    /** As in "Watching the cluster works again." */
    private readonly activity: string,
  ) {}

  /** Unless it may yet pass by itself. */
  get finding(): Finding | undefined {
    if (!this.current) return undefined;
    const { sinceMs, error } = this.current;
    return isRetriable(error) && this.clock.monotonicMs() - sinceMs < PASSING_MS ? undefined : error.findings[0];
  }

  /** Runs the work, and gives the time to wait before the next try if it fails. Only a bug is thrown. */
  async attempt(work: () => Promise<void>, signal: AbortSignal): Promise<number | undefined> {
    try {
      await work();
      if (this.current) this.events.event("info", { code: "RECOVERED", message: `${this.activity} works again.` });
      this.current = undefined;
      return undefined;
    } catch (error) {
      if (!(error instanceof OperatorError)) throw error;
      if (signal.aborted) return 0;
      const { sinceMs = this.clock.monotonicMs(), count = 0, error: last } = this.current ?? {};
      this.current = { sinceMs, count: count + 1, error };
      if (error.message !== last?.message)
        for (const finding of error.findings) this.events.event(isRetriable(error) ? "warn" : "error", finding);
      return Math.min(RETRY_MS.longest, RETRY_MS.first * 2 ** count);
    }
  }
}
