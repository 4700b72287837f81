import type { BrokerId } from "../../model/cluster/partition.ts";
import { holdersOf } from "../../model/cluster/snapshot.ts";
import { Tally } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";

export type Shortage = "offline-log-dir" | "disk" | "replicas";

/** What each broker can still take. A replica that is on its way out counts until it is released. */
export class Room {
  private readonly bytes = new Tally<BrokerId>();
  private readonly replicas = new Tally<BrokerId>();

  constructor(private readonly context: PlanningContext) {
    for (const partition of context.snapshot.partitions) {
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

  /** The most that a broker's replicas may take up. */
  static limitBytes(context: PlanningContext, id: BrokerId): number {
    const { diskBytes = Number.POSITIVE_INFINITY, otherBytes = 0 } = context.broker(id);
    const { settings, diskLimits } = context.options;
    return Math.min(diskBytes * settings.maxDiskLoad - otherBytes, diskLimits?.get(id)?.limitBytes ?? Infinity);
  }

  /** The most that one new replica may take up. */
  largestBytes(id: BrokerId): number {
    return this.context.options.diskLimits?.get(id)?.largestBytes ?? Infinity;
  }

  freeBytes(id: BrokerId): number {
    return Room.limitBytes(this.context, id) - this.bytes.of(id);
  }

  /** None on a broker with an offline log directory. */
  freeReplicas(id: BrokerId): number {
    return this.context.broker(id).offlineLogDirs?.length
      ? -(2 ** 30)
      : this.context.options.settings.maxReplicasPerBroker - this.replicas.of(id);
  }

  /** Why the broker cannot take one more replica of this size, if it cannot. */
  shortage(id: BrokerId, sizeBytes: number): Shortage | undefined {
    if (this.context.broker(id).offlineLogDirs?.length) return "offline-log-dir";
    if (sizeBytes > this.freeBytes(id) || sizeBytes > this.largestBytes(id)) return "disk";
    return this.freeReplicas(id) <= 0 ? "replicas" : undefined;
  }
}
