import type { Clock } from "../../../src/model/clock.ts";

const EPOCH_MS = Date.UTC(2026, 0, 1);

/** Jumps to the next sleeper's time whenever everything else is idle, so that hours pass in moments. */
export class VirtualClock implements Clock {
  private nowMs = 0;
  private readonly sleepers = new Set<{ readonly wakeAtMs: number; wake(): void }>();
  private ticking = false;
  private readonly holds = new Set<object>();

  monotonicMs(): number {
    return this.nowMs;
  }

  wallMs(): number {
    return EPOCH_MS + this.nowMs;
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        this.sleepers.delete(sleeper);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const sleeper = { wakeAtMs: this.nowMs + ms, wake };
      this.sleepers.add(sleeper);
      signal?.addEventListener("abort", wake);
      this.tickSoon();
    });
  }

  /** Stands still until the returned function is called. */
  hold(): () => void {
    const hold = {};
    this.holds.add(hold);
    return () => {
      this.holds.delete(hold);
      this.tickSoon();
    };
  }

  private tickSoon(): void {
    if (this.ticking) return;
    this.ticking = true;
    setImmediate(() => {
      this.ticking = false;
      if (this.sleepers.size === 0 || this.holds.size > 0) return;
      let nextMs = Infinity;
      for (const { wakeAtMs } of this.sleepers) nextMs = Math.min(nextMs, wakeAtMs);
      this.nowMs = Math.max(this.nowMs, nextMs);
      for (const sleeper of this.sleepers) if (sleeper.wakeAtMs === nextMs) sleeper.wake();
      this.tickSoon();
    });
  }
}
