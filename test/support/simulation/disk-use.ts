import type { BrokerId } from "../../../src/model/cluster/partition.ts";
import { Tally } from "../../../src/model/collections.ts";

/** Kafka's `file.delete.delay.ms`. */
const DELETE_DELAY_MS = 60_000;

/** By broker: its replicas, as much of the new ones as has arrived, files that wait to be deleted, and other data. */
export class DiskUse extends Tally<BrokerId> {
  /** What other programs write, by broker. */
  readonly otherBytesPerSec = new Map<BrokerId, number>();
  private readonly deletions: { id: BrokerId; bytes: number; atMs: number }[] = [];
  private simulatedToMs = 0;

  /** For a replica that no longer counts, and whose files stay a while. */
  deleteLater(id: BrokerId, bytes: number): void {
    this.add(id, bytes);
    this.deletions.push({ id, bytes, atMs: this.simulatedToMs + DELETE_DELAY_MS });
  }

  advanceTo(nowMs: number): void {
    for (const [id, rate] of this.otherBytesPerSec)
      this.add(id, Math.round((rate * (nowMs - this.simulatedToMs)) / 1000));
    this.simulatedToMs = nowMs;
    const due = this.deletions.findIndex(({ atMs }) => atMs > nowMs);
    for (const { id, bytes } of this.deletions.splice(0, due < 0 ? Infinity : due)) this.add(id, -bytes);
  }
}
