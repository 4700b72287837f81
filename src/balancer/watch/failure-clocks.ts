import type { Clock } from "../../model/clock.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Settings } from "../../model/config/settings.ts";
import type { ServiceRecord } from "../../state/service-record.ts";

/** No broker starts and stops again within the least. The most lets a service restart. */
const LONGEST_GAP_MS = { least: 5000, most: 30_000 };

export type SavedClocks = Pick<ServiceRecord, "goneForMs" | "goneAsOfMs">;

/** How long nobody may have looked, for a broker that is still gone to be in the same outage. */
export function longestGapMs({ brokerFailureThresholdMs }: Settings): number {
  const { least, most } = LONGEST_GAP_MS;
  return brokerFailureThresholdMs < 0 ? most : Math.min(most, Math.max(least, brokerFailureThresholdMs / 100));
}

/**
 * How long each broker has been gone in its present outage. Kafka does not say since when a broker is down, nor that
 * it has been back, so after a gap in the watching every clock starts over.
 */
export class FailureClocks {
  private goneSinceMs = new Map<BrokerId, number>();
  private last: { monotonicMs: number; wallMs: number; clusterMs?: number } | undefined;

  constructor(private readonly clock: Clock) {}

  get areRunning(): boolean {
    return this.goneSinceMs.size > 0;
  }

  /** Up to the last look. */
  get goneForMs(): Record<string, number> {
    const lookedAtMs = this.last?.monotonicMs ?? 0;
    return Object.fromEntries([...this.goneSinceMs].map(([id, sinceMs]) => [id, Math.max(0, lookedAtMs - sinceMs)]));
  }

  get saved(): SavedClocks {
    return { goneForMs: this.goneForMs, goneAsOfMs: this.last?.clusterMs };
  }

  /** Only the wall clock shows a suspend. */
  get sinceLookMs(): number {
    const { last, clock } = this;
    return last ? Math.max(clock.monotonicMs() - last.monotonicMs, clock.wallMs() - last.wallMs) : Infinity;
  }

  /** Takes in one look at the brokers, and gives those that have come back. `clusterMs` is the controller's time. */
  look(live: readonly BrokerId[], clusterMs: number | undefined, settings: Settings, saved?: SavedClocks): BrokerId[] {
    const nowMs = this.clock.monotonicMs();
    const back = live.filter((id) => this.goneSinceMs.has(id));
    if (this.sinceLookMs > longestGapMs(settings)) {
      // Another service may have been watching meanwhile.
      const isRecent = Math.abs((clusterMs ?? Infinity) - (saved?.goneAsOfMs ?? 0)) <= longestGapMs(settings);
      for (const id of this.goneSinceMs.keys()) this.goneSinceMs.set(id, nowMs);
      for (const [id, ms] of Object.entries(isRecent && saved ? saved.goneForMs : {}))
        this.goneSinceMs.set(Number(id), nowMs - ms);
    }
    for (const id of live) this.goneSinceMs.delete(id);
    this.last = { monotonicMs: nowMs, wallMs: this.clock.wallMs(), clusterMs };
    return back;
  }

  /** Keeps a clock for these brokers, and for no other. */
  runFor(gone: readonly BrokerId[]): void {
    const nowMs = this.clock.monotonicMs();
    this.goneSinceMs = new Map(gone.map((id) => [id, this.goneSinceMs.get(id) ?? nowMs]));
  }
}
