import type { LogDir } from "../../../src/model/cluster/cluster.ts";
import {
  type BrokerId,
  byPartitionName,
  type PartitionRef,
  partitionName,
} from "../../../src/model/cluster/partition.ts";
import type { Placement } from "../../../src/model/cluster/reassignment.ts";
import { sum, Tally } from "../../../src/model/collections.ts";
import { brokerResource, CORDON_KEY, LOG_DIR_RATE_KEY } from "../../../src/model/config/keys.ts";
import { splitList } from "../../../src/model/config/settings.ts";
import type { SimulatedPartition } from "./partition.ts";

/** What the disks need of the cluster that has them. */
interface Owner {
  readonly capabilities: { readonly cordons: boolean };
  readonly partitions: ReadonlyMap<string, SimulatedPartition>;
  readonly configs;
  readonly unthrottledBytes;
  isLive(id: BrokerId): boolean;
  bytesOn(partition: SimulatedPartition, id: BrokerId): number;
}

export interface SimulatedDir {
  readonly path: string;
  /** Directories with the same one share their space. */
  readonly volume: { totalBytes: number; otherBytes?: number };
  offline?: boolean;
}

interface Log {
  dir: SimulatedDir;
  future?: { readonly dir: SimulatedDir; bytes: number };
}

/** A broker's directories, where it has been given several. */
interface Store {
  readonly dirs: readonly SimulatedDir[];
  readonly logs: Map<SimulatedPartition, Log>;
  /** By partition name: where a replica is to be created. Kept in memory, and so lost in a restart. */
  readonly preferred: Map<string, SimulatedDir>;
}

const DISK_BYTES_PER_SEC = 1024 ** 3;

/** Which directory each replica is in, and moves between them. */
export class SimulatedDisks {
  private readonly stores = new Map<BrokerId, Store>();
  /** By partition name: bytes copied within brokers. */
  readonly shiftedBytes = new Tally<string>();
  private simulatedToMs = 0;

  constructor(private readonly kafka: Owner) {}

  /** The replicas that the broker has already go to the first. */
  mount(id: BrokerId, dirs: readonly SimulatedDir[]): void {
    const [first] = dirs;
    const held = [...this.kafka.partitions.values()].filter(({ replicas }) => replicas.includes(id));
    const logs = new Map(first ? held.map((partition) => [partition, { dir: first }]) : []);
    this.stores.set(id, { dirs, logs, preferred: new Map() });
  }

  dirsOf(id: BrokerId): readonly SimulatedDir[] | undefined {
    return this.stores.get(id)?.dirs;
  }

  logOf(partition: SimulatedPartition, id: BrokerId): Log | undefined {
    return this.stores.get(id)?.logs.get(partition);
  }

  forgetPreferences(id: BrokerId): void {
    this.stores.get(id)?.preferred.clear();
  }

  /** Creates and deletes logs to match a replica list. Kafka picks the open directory with the fewest. */
  follow(partition: SimulatedPartition, replicas = partition.replicas): void {
    for (const [id, { dirs, logs, preferred }] of this.stores) {
      if (!replicas.includes(id)) logs.delete(partition);
      if (!replicas.includes(id) || logs.has(partition)) continue;
      const rank = (dir: SimulatedDir): number =>
        this.isCordoned(id, dir) ? Number.MAX_SAFE_INTEGER : sum(logs.values(), (log) => Number(log.dir === dir));
      const [fewest] = dirs.filter(({ offline }) => !offline).sort((a, b) => rank(a) - rank(b));
      const dir = preferred.get(partitionName(partition)) ?? fewest;
      preferred.delete(partitionName(partition));
      if (dir) logs.set(partition, { dir });
    }
  }

  /** The name of the error, if Kafka refuses. */
  place(placement: Placement): string | undefined {
    const { broker: id, dir: path } = placement;
    const store = this.stores.get(id);
    const dir = store?.dirs.find((other) => other.path === path);
    if (!store || !dir) return "LOG_DIR_NOT_FOUND";
    if (dir.offline) return "KAFKA_STORAGE_ERROR";
    if (this.isCordoned(id, dir)) return "INVALID_REPLICA_ASSIGNMENT";
    const partition = this.kafka.partitions.get(partitionName(placement));
    const log = partition && store.logs.get(partition);
    if (!log) {
      store.preferred.set(partitionName(placement), dir);
      return partition ? "REPLICA_NOT_AVAILABLE" : "UNKNOWN_TOPIC_OR_PARTITION";
    }
    if (log.future?.dir !== dir) log.future = undefined;
    if (log.dir === dir || log.future) return undefined;
    if (store.dirs.some(({ offline }) => offline)) return "KAFKA_STORAGE_ERROR";
    log.future = { dir, bytes: 0 };
    return undefined;
  }

  /** Each broker copies one replica at a time, under its own throttle. */
  catchUp(nowMs: number): void {
    const elapsedSeconds = (nowMs - this.simulatedToMs) / 1000;
    this.simulatedToMs = nowMs;
    for (const [id, { logs }] of this.stores) {
      if (!this.kafka.isLive(id)) continue;
      const rate = this.kafka.configs.applied({ resource: brokerResource(id), key: LOG_DIR_RATE_KEY }, id);
      let spareBytes = elapsedSeconds * Math.min(DISK_BYTES_PER_SEC, Number(rate ?? Infinity));
      for (const [partition, log] of logs) {
        if (log.future?.dir.offline || log.dir.offline) log.future = undefined;
        if (!log.future || spareBytes <= 0) continue;
        const leftBytes = this.kafka.bytesOn(partition, id) - log.future.bytes;
        const bytes = Math.min(spareBytes, leftBytes);
        spareBytes -= bytes;
        log.future.bytes += bytes;
        this.shiftedBytes.add(partitionName(partition), bytes);
        if (rate === null) this.kafka.unthrottledBytes.add(partition.topic, bytes);
        if (bytes === leftBytes) logs.set(partition, { dir: log.future.dir });
      }
    }
  }

  describe(id: BrokerId, only?: readonly PartitionRef[]): LogDir[] | undefined {
    const store = this.stores.get(id);
    const asked = store && only && byPartitionName(only);
    const replicasIn = (dir: SimulatedDir): LogDir["replicas"] =>
      [...(store?.logs ?? [])].flatMap(([stored, log]) => {
        const ref = { topic: stored.topic, partition: stored.partition };
        if (log.future?.dir === dir) return { ...ref, sizeBytes: Math.floor(log.future.bytes), future: true };
        return log.dir === dir ? { ...ref, sizeBytes: this.kafka.bytesOn(stored, id), future: false } : [];
      });
    return store?.dirs.map((dir) => {
      const { path, volume, offline = false } = dir;
      if (offline) return { path, offline, cordoned: false, replicas: [] };
      const sharing = store.dirs.filter((other) => other.volume === volume);
      const usedBytes = (volume.otherBytes ?? 0) + sum(sharing.flatMap(replicasIn), ({ sizeBytes }) => sizeBytes);
      const reading = { totalBytes: volume.totalBytes, usableBytes: volume.totalBytes - usedBytes };
      const replicas = replicasIn(dir).filter((replica) => asked?.has(partitionName(replica)) ?? true);
      return { path, offline, cordoned: this.isCordoned(id, dir), volume: reading, replicas };
    });
  }

  private isCordoned(id: BrokerId, { path }: SimulatedDir): boolean {
    const value = this.kafka.configs.applied({ resource: brokerResource(id), key: CORDON_KEY }, id) ?? "";
    return this.kafka.capabilities.cordons && (value === "*" || splitList(value).includes(path));
  }
}
