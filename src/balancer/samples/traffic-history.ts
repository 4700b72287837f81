import { partitionName } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { estimateTraffic, type TrafficReading } from "../../plan/traffic.ts";

export type Rates = readonly [bytesInPerSec: number, bytesOutPerSec: number];

/** The traffic between two readings, by partition name. A partition that is left out had none. */
export type TrafficSample = ReadonlyMap<string, Rates>;

/** Together they span the time that an imbalance must last, and plans go by their mean. */
export const SAMPLES_KEPT = 10;
/** Imbalance is judged on fewer, so that a burst has left the mean again before it could pass for lasting. */
export const SAMPLES_JUDGED = 3;

/** The latest traffic samples. */
export class TrafficHistory {
  private samples: TrafficSample[] = [];
  /** The last ones. */
  readings: ReadonlyMap<string, TrafficReading> | undefined;

  get isEmpty(): boolean {
    return this.samples.length === 0;
  }

  restore(samples: readonly TrafficSample[]): void {
    this.samples = [...samples, ...this.samples].slice(-SAMPLES_KEPT);
  }

  /** For a pause in the sampling, after which these would be stale. */
  clear(): void {
    [this.samples, this.readings] = [[], undefined];
  }

  /** The first readings give no sample. */
  add(readings: ReadonlyMap<string, TrafficReading>): TrafficSample | undefined {
    const earlier = this.readings;
    this.readings = readings;
    if (!earlier) return undefined;
    const sample = new Map<string, Rates>();
    for (const [name, reading] of readings) {
      const before = earlier.get(name);
      if (!before || (before.endOffset === reading.endOffset && reading.committed.size === 0)) continue;
      const { bytesInPerSec = 0, bytesOutPerSec = 0 } = estimateTraffic([before, reading]);
      if (bytesInPerSec + bytesOutPerSec > 0) sample.set(name, [bytesInPerSec, bytesOutPerSec]);
    }
    this.samples = [...this.samples, sample].slice(-SAMPLES_KEPT);
    return sample;
  }

  /** With the mean of the last `count` samples, or of as many as there are. */
  onto(snapshot: Snapshot, count: number): Snapshot {
    const samples = this.samples.slice(-count);
    if (samples.length === 0) return snapshot;
    const partitions = snapshot.partitions.map((partition) => {
      const name = partitionName(partition);
      let [bytesIn, bytesOut] = [0, 0];
      for (const sample of samples) {
        const rates = sample.get(name);
        bytesIn += rates?.[0] ?? 0;
        bytesOut += rates?.[1] ?? 0;
      }
      return { ...partition, bytesInPerSec: bytesIn / samples.length, bytesOutPerSec: bytesOut / samples.length };
    });
    return { ...snapshot, partitions };
  }
}
