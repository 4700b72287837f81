import type { BrokerId } from "../../model/cluster/partition.ts";
import { Tally } from "../../model/collections.ts";
import { arrivalsOf, departuresOf, type Move } from "../../model/operation/plan.ts";
import type { FurtherRoom } from "../rules/waves.ts";
import type { BrokerVolumes, Volume } from "./volumes.ts";

/** What each volume can still take. A replica that is on its way out counts until it is released. */
export class DirRoom implements FurtherRoom {
  private readonly addedBytes = new Tally<Volume | undefined>();

  constructor(private readonly disks: ReadonlyMap<BrokerId, BrokerVolumes>) {}

  blocker(move: Move): BrokerId | undefined {
    return arrivalsOf(move).find(({ broker, dir }) => {
      const volume = this.disks.get(broker)?.volumeOf(dir);
      return volume && move.sizeBytes > Math.max(0, volume.limitBytes - volume.bytes - this.addedBytes.of(volume));
    })?.broker;
  }

  take(move: Move): void {
    for (const { broker, dir } of arrivalsOf(move))
      this.addedBytes.add(this.disks.get(broker)?.volumeOf(dir), move.sizeBytes);
  }

  release(move: Move): void {
    for (const { broker, dir } of departuresOf(move))
      this.addedBytes.add(this.disks.get(broker)?.volumeOf(dir), -move.sizeBytes);
  }
}
