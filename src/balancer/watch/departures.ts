import { type BrokerId, finderOf } from "../../model/cluster/partition.ts";
import { holdersOf, type Snapshot } from "../../model/cluster/snapshot.ts";
import { Tally } from "../../model/collections.ts";

/** Twice Kafka's default `log.segment.delete.delay.ms`. */
const LINGER_MS = 120_000;

/**
 * The replicas that have lately left a disk. Kafka deletes their files a minute later and lists them nowhere meanwhile,
 * so a disk that has just been relieved looks as full as before.
 */
export class Departures {
  private recent: { brokerId: BrokerId; bytes: number; seenAtMs: number }[] = [];

  /** Compares two scans, and gives the bytes that each broker may have yet to delete. */
  undeletedBytes(previous: Snapshot | undefined, { partitions }: Snapshot, nowMs: number): Tally<BrokerId> {
    this.recent = this.recent.filter(({ seenAtMs }) => nowMs - seenAtMs < LINGER_MS);
    const current = finderOf(partitions);
    for (const [at, before] of (previous?.partitions ?? []).entries()) {
      const after = current(before, at);
      for (const brokerId of holdersOf(before)) {
        const stays =
          after && holdersOf(after).includes(brokerId) && after.dirs?.get(brokerId) === before.dirs?.get(brokerId);
        if (!stays) this.recent.push({ brokerId, bytes: before.sizeBytes ?? 0, seenAtMs: nowMs });
      }
    }
    const lingering = new Tally<BrokerId>();
    for (const { brokerId, bytes } of this.recent) lingering.add(brokerId, bytes);
    return lingering;
  }
}
