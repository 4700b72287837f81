export interface Clock {
  /** Never goes back, but stands still while the machine is suspended. */
  monotonicMs(): number;
  /** For showing, and for noticing a suspend. Never compared with another machine's. */
  wallMs(): number;
  /** Resolves early, and never rejects, when the signal aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export interface Instant {
  readonly monotonicMs: number;
  readonly wallMs: number;
}

export function instant(clock: Clock): Instant {
  return { monotonicMs: clock.monotonicMs(), wallMs: clock.wallMs() };
}

/** A closed laptop stops the monotonic clock, but not the wall clock. */
export function msSince({ monotonicMs, wallMs }: Instant, clock: Clock): number {
  return Math.max(clock.monotonicMs() - monotonicMs, clock.wallMs() - wallMs);
}

/** A signal that aborts after `ms`, or as soon as `parent` does. Call `clear` when it is no longer needed. */
export function deadline(clock: Clock, ms: number, parent: AbortSignal): { signal: AbortSignal; clear(): void } {
  const expiry = new AbortController();
  const signal = AbortSignal.any([expiry.signal, parent]);
  void clock.sleep(ms, signal).then(() => expiry.abort());
  return { signal, clear: () => expiry.abort() };
}

export interface Polling {
  readonly everyMs: number;
  /** Left out, it is for as long as it takes. */
  readonly withinMs?: number;
  readonly signal?: AbortSignal;
}

/** Reads until `isDone`, the time is up or the signal aborts. It returns the last reading, whichever it was. */
export async function pollUntil<T>(
  clock: Clock,
  { everyMs, withinMs = Infinity, signal }: Polling,
  read: () => T | Promise<T>,
  isDone: (reading: T) => boolean = Boolean,
): Promise<T> {
  const giveUpAtMs = clock.monotonicMs() + withinMs;
  for (;;) {
    const reading = await read();
    if (isDone(reading) || signal?.aborted || clock.monotonicMs() >= giveUpAtMs) return reading;
    await clock.sleep(everyMs, signal);
  }
}
