import type { Observation } from "./run.ts";

const WINDOW_MS = 30_000;
const LEAST_WINDOW_MS = 8000;
const SAMPLE_EVERY_MS = 2000;

interface Sample {
  readonly atMs: number;
  readonly leader: number | null | undefined;
  readonly sizeBytes: number;
}

/** How fast the moving partitions are written to, from their growth on the leader. */
export class WriteMeter {
  private series = new Map<string, readonly Sample[]>();

  /** Bytes a second by partition name, for those watched long enough. */
  measure({ leaderBytes, partitions }: Observation, nowMs: number): Map<string, number> {
    const [series, rates] = [new Map<string, readonly Sample[]>(), new Map<string, number>()];
    for (const [name, sizeBytes] of leaderBytes) {
      const samples = (this.series.get(name) ?? []).filter(({ atMs }) => nowMs - atMs <= WINDOW_MS);
      if (nowMs - (samples.at(-1)?.atMs ?? -Infinity) >= SAMPLE_EVERY_MS)
        samples.push({ atMs: nowMs, leader: partitions.get(name)?.leader, sizeBytes });
      series.set(name, samples);

      let [grownBytes, watchedMs] = [0, 0];
      for (const [index, later] of samples.entries()) {
        const earlier = samples[index - 1];
        // Retention shrinks a log in steps, and two replicas differ in size: such an interval tells nothing.
        if (!earlier || earlier.leader !== later.leader || later.sizeBytes < earlier.sizeBytes) continue;
        grownBytes += later.sizeBytes - earlier.sizeBytes;
        watchedMs += later.atMs - earlier.atMs;
      }
      if (watchedMs >= LEAST_WINDOW_MS) rates.set(name, (1000 * grownBytes) / watchedMs);
    }
    this.series = series;
    return rates;
  }
}
