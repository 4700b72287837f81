import type { LogDir } from "./cluster.ts";
import { type BrokerId, partitionName } from "./partition.ts";
import { compareReplicas, type Placement, type ReplicaRef, replicaName } from "./reassignment.ts";
import type { Partition } from "./snapshot.ts";

export interface Copy extends Placement {
  readonly sizeBytes: number;
}

/** Where some brokers keep their replicas. A broker that did not answer shows none. */
export class Copies {
  private readonly current = new Map<string, Copy>();
  private readonly future = new Map<string, Copy>();

  constructor(readonly dirsByBroker: ReadonlyMap<BrokerId, readonly LogDir[]>) {
    for (const [broker, dirs] of dirsByBroker) {
      for (const { path, replicas } of dirs) {
        for (const { future, ...replica } of replicas) {
          const copy = { ...replica, broker, dir: path };
          (future ? this.future : this.current).set(replicaName(copy), copy);
        }
      }
    }
  }

  copyOf(replica: ReplicaRef): Copy | undefined {
    return this.current.get(replicaName(replica));
  }

  /** The second copy of a replica that is on its way to another directory. */
  futureOf(replica: ReplicaRef): Copy | undefined {
    return this.future.get(replicaName(replica));
  }

  /** The replicas that are changing directory, each where it is now. */
  leaving(): Copy[] {
    return [...this.future.values()].flatMap((future) => this.copyOf(future) ?? []).sort(compareReplicas);
  }
}

/** By partition name, its directories on the brokers that have several. */
export function placesOf(
  logDirs: ReadonlyMap<BrokerId, readonly LogDir[]>,
): Map<string, Pick<Partition, "dirs" | "futureDirs">> {
  const places = new Map<string, Pick<Partition, "dirs" | "futureDirs">>();
  for (const [id, dirs] of logDirs) {
    for (const { path, replicas } of dirs.length > 1 ? dirs : []) {
      for (const replica of replicas) {
        const [known, field] = [places.get(partitionName(replica)), replica.future ? "futureDirs" : "dirs"] as const;
        places.set(partitionName(replica), { ...known, [field]: new Map(known?.[field]).set(id, path) });
      }
    }
  }
  return places;
}
