import { Tally } from "../model/collections.ts";
import type { BrokerId } from "../model/partition.ts";
import { holdersOf } from "../model/snapshot.ts";
import type { Site } from "./site.ts";

export type Shortage = "offline-log-dir" | "disk" | "replicas";

/** What each broker can still take. Nothing is credited for replicas that leave, so the limits hold on the way too. */
export class Room {
  private readonly bytes = new Tally<BrokerId>();
  private readonly replicas = new Tally<BrokerId>();

  constructor(private readonly site: Site) {
    for (const partition of site.snapshot.partitions) {
      for (const id of holdersOf(partition)) this.take(id, partition.sizeBytes ?? 0);
    }
  }

  take(id: BrokerId, sizeBytes: number): void {
    this.bytes.add(id, sizeBytes);
    this.replicas.add(id);
  }

  release(id: BrokerId, sizeBytes: number): void {
    this.bytes.add(id, -sizeBytes);
    this.replicas.add(id, -1);
  }

  freeBytes(id: BrokerId): number {
    const { diskBytes = Number.POSITIVE_INFINITY, otherBytes = 0 } = this.site.broker(id);
    return diskBytes * this.site.options.settings.maxDiskLoad - otherBytes - this.bytes.of(id);
  }

  /** Why the broker cannot take one more replica of this size, if it cannot. */
  shortage(id: BrokerId, sizeBytes: number): Shortage | undefined {
    if (this.site.broker(id).offlineLogDirs?.length) return "offline-log-dir";
    if (sizeBytes > this.freeBytes(id)) return "disk";
    return this.replicas.of(id) >= this.site.options.settings.maxReplicasPerBroker ? "replicas" : undefined;
  }
}
