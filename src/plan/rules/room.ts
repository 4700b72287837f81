import type { BrokerId } from "../../model/cluster/partition.ts";
import { holdersOf, type Snapshot } from "../../model/cluster/snapshot.ts";
import { Tally } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";

export type Shortage = "offline-log-dir" | "disk" | "replicas";

type Held = Readonly<Record<"bytes" | "replicas", Tally<BrokerId>>>;

/** Every stage of a plan starts from the same room, and counting it is a pass over every replica. */
const known = new WeakMap<Snapshot, Held>();

function heldIn(snapshot: Snapshot): Held {
  const held = { bytes: new Tally<BrokerId>(), replicas: new Tally<BrokerId>() };
  for (const partition of snapshot.partitions) {
    for (const id of holdersOf(partition)) {
      held.bytes.add(id, partition.sizeBytes ?? 0);
      held.replicas.add(id);
    }
  }
  known.set(snapshot, held);
  return held;
}

/** What each broker can still take. A replica that is on its way out counts until it is released. */
export class Room {
  private readonly bytes: Tally<BrokerId>;
  private readonly replicas: Tally<BrokerId>;

  constructor(private readonly context: PlanningContext) {
    const held = known.get(context.snapshot) ?? heldIn(context.snapshot);
    this.bytes = held.bytes.copy();
    this.replicas = held.replicas.copy();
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
