export interface Clock {
  /** Never goes back, but stands still while the machine is suspended. */
  monotonicMs(): number;
  /** For showing, and for noticing a suspend. Never compared with another machine's. */
  wallMs(): number;
  /** Resolves early, and never rejects, when the signal aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

/** A signal that aborts after `ms`, or as soon as `parent` does. Call `clear` when it is no longer needed. */
export function deadline(clock: Clock, ms: number, parent: AbortSignal): { signal: AbortSignal; clear(): void } {
  const expiry = new AbortController();
  const signal = AbortSignal.any([expiry.signal, parent]);
  void clock.sleep(ms, signal).then(() => expiry.abort());
  return { signal, clear: () => expiry.abort() };
}
