/** Producers send in batches, so a shorter interval says little. */
const LEAST_INTERVAL_MS = 900;
/** Growth this long ago counts for a third. */
const MEMORY_MS = 15_000;

export interface SizeReading {
  readonly bytes: number;
  /** Two readings are compared only if this is the same: two replicas of one partition differ in size. */
  readonly source: string | number;
}

interface Series extends SizeReading {
  readonly atMs: number;
  readonly grownBytes: number;
  readonly watchedMs: number;
}

/** How fast some things grow, from readings of their size. */
export class GrowthMeter {
  private readonly series = new Map<string, Series>();

  read(key: string, reading: SizeReading, atMs: number): void {
    const last = this.series.get(key) ?? { ...reading, atMs: -Infinity, grownBytes: 0, watchedMs: 0 };
    const elapsedMs = atMs - last.atMs;
    if (elapsedMs < LEAST_INTERVAL_MS) return;
    // Retention shrinks a log in steps, which hides what was written meanwhile.
    if (elapsedMs === Infinity || reading.source !== last.source || reading.bytes < last.bytes) {
      this.series.set(key, { ...last, ...reading, atMs });
      return;
    }
    const weight = Math.exp(-elapsedMs / MEMORY_MS);
    const grownBytes = weight * last.grownBytes + reading.bytes - last.bytes;
    this.series.set(key, { ...reading, atMs, grownBytes, watchedMs: weight * last.watchedMs + elapsedMs });
  }

  /** Undefined until two readings could be compared. */
  bytesPerSec(key: string): number | undefined {
    const { grownBytes = 0, watchedMs = 0 } = this.series.get(key) ?? {};
    return watchedMs > 0 ? (1000 * grownBytes) / watchedMs : undefined;
  }
}
