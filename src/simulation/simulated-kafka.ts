import type { Clock } from "../model/clock.ts";
import type { PartitionState, ReassignmentTarget } from "../model/cluster.ts";
import { addTo, ascending, Tally, without } from "../model/collections.ts";
import { brokerResource, CORDON_KEY, changeTo, topicResource } from "../model/configs.ts";
import { ClusterError } from "../model/errors.ts";
import { type BrokerId, type PartitionRef, partitionName } from "../model/partition.ts";
import { ConfigStore } from "./config-store.ts";
import { copy } from "./copying.ts";
import { SimulatedDisks } from "./disks.ts";

export interface SimulatedBroker {
  readonly id: BrokerId;
  readonly rack?: string;
  live: boolean;
  registered: boolean;
  diskBytes: number;
  offlineLogDir: boolean;
  /** Up, but too slow to follow: its replicas drop out of sync, and new ones get nowhere. */
  lagging: boolean;
  /** How much further than the other brokers it trails the controller's configs. */
  extraLagMs: number;
}

export interface SimulatedPartition extends PartitionRef {
  replicas: readonly BrokerId[];
  leader: BrokerId | null;
  isr: readonly BrokerId[];
  adding: readonly BrokerId[];
  removing: readonly BrokerId[];
  /** Brokers that have lost their copy, and fetch it again. */
  resyncing: readonly BrokerId[];
  sizeBytes: number;
  readonly writeBytesPerSec: number;
  /** A fetcher takes a moment to start, and to find a new leader. */
  fetchingFromMs: number;
  readonly copiedBytes: Map<BrokerId, number>;
  /** What Metadata has said of it over time. */
  readonly history: { atMs: number; state: PartitionState }[];
}

export interface SimulationOptions {
  /** 4 cordons and lists fenced brokers. 3 does neither, and ends a move only when every target replica is in sync. */
  readonly major?: 3 | 4;
  /** How far brokers' metadata and configs trail the controller's. */
  readonly lagMs?: number;
}

const TICK_MS = 100;
const FETCHER_START_MS = 500;
const FETCH_BACKOFF_MS = 1000;

/** The controller's and the brokers' behaviour, as far as moving replicas goes. */
export class SimulatedKafka {
  readonly clusterId = "simulated";
  readonly major: 3 | 4;
  readonly lagMs: number;
  readonly brokers = new Map<BrokerId, SimulatedBroker>();
  readonly partitions = new Map<string, SimulatedPartition>();
  readonly topics = new Map<string, SimulatedPartition[]>();
  readonly configs: ConfigStore;
  readonly disks: SimulatedDisks = new SimulatedDisks(this);
  readonly logs = new Map<string, { firstOffset: number; values: string[] }>();
  readonly hiddenTopics = new Set<string>();
  voters: readonly number[] = [100];
  /** By topic: bytes copied with the sender's or the receiver's throttle missing. */
  readonly unthrottledBytes = new Tally<string>();
  readonly moving = new Set<SimulatedPartition>();
  /** By broker: its replicas, and as much of the new ones as has arrived. */
  readonly usedBytes = new Tally<BrokerId>();
  private readonly resyncs = new Set<SimulatedPartition>();
  private readonly written = new Set<SimulatedPartition>();
  private simulatedToMs = 0;

  constructor(
    readonly clock: Clock,
    { major = 4, lagMs = 0 }: SimulationOptions = {},
  ) {
    this.major = major;
    this.lagMs = lagMs;
    this.configs = new ConfigStore({
      nowMs: () => clock.monotonicMs(),
      appliedUpToMs: (id = -1) => clock.monotonicMs() - lagMs - (this.brokers.get(id)?.extraLagMs ?? 0),
    });
  }

  /** A known id comes back as it was. */
  startBroker(id: BrokerId, rack?: string): void {
    this.catchUp();
    const broker = this.brokers.get(id) ?? {
      id,
      rack,
      diskBytes: 1024 ** 4,
      offlineLogDir: false,
      lagging: false,
      extraLagMs: 0,
    };
    this.brokers.set(id, { ...broker, live: true, registered: true });
    for (const partition of this.partitions.values()) {
      if (partition.leader === null && partition.isr.includes(id)) partition.leader = id;
      this.settle(partition);
    }
  }

  stopBroker(id: BrokerId): void {
    this.catchUp();
    const broker = this.brokers.get(id);
    if (broker) broker.live = false;
    this.disks.forgetPreferences(id);
    for (const partition of this.partitions.values()) this.drop(partition, id);
  }

  /** Its replicas fall out of sync, and the broker stays up. */
  failLogDir(id: BrokerId, path: string): void {
    this.catchUp();
    Object.assign(this.disks.dirsOf(id)?.find((dir) => dir.path === path) ?? {}, { offline: true });
    for (const partition of this.partitions.values())
      if (this.disks.logOf(partition, id)?.dir.offline) this.drop(partition, id);
  }

  /** Of a broker that is down. */
  wipeDisk(id: BrokerId): void {
    for (const partition of this.partitions.values()) {
      if (!partition.replicas.includes(id) || partition.isr.includes(id)) continue;
      this.count(partition, -1);
      partition.resyncing = [...partition.resyncing, id];
      partition.copiedBytes.delete(id);
      this.count(partition, 1);
      this.resyncs.add(partition);
    }
  }

  setLagging(id: BrokerId, lagging: boolean): void {
    this.catchUp();
    Object.assign(this.brokers.get(id) ?? {}, { lagging });
    for (const partition of this.partitions.values()) this.settle(partition);
  }

  addPartition(ref: PartitionRef, replicas: readonly BrokerId[], sizeBytes: number, writeBytesPerSec = 0): void {
    this.catchUp();
    const isr = replicas.filter((id) => this.isLive(id));
    const partition = {
      ...ref,
      replicas,
      leader: isr[0] ?? null,
      isr,
      adding: [],
      removing: [],
      resyncing: [],
      sizeBytes,
      writeBytesPerSec,
      fetchingFromMs: 0,
      copiedBytes: new Map(),
      history: [],
    };
    this.partitions.set(partitionName(ref), partition);
    addTo(this.topics, ref.topic, partition);
    if (writeBytesPerSec > 0) this.written.add(partition);
    this.count(partition, 1);
    this.settle(partition);
  }

  deleteTopic(topic: string): void {
    for (const partition of this.topics.get(topic) ?? []) {
      this.count(partition, -1);
      this.partitions.delete(partitionName(partition));
      this.disks.follow(partition, []);
      this.moving.delete(partition);
      this.resyncs.delete(partition);
      this.written.delete(partition);
    }
    this.topics.delete(topic);
    for (const ref of this.configs.refsOf(topicResource(topic))) this.configs.alter(changeTo(ref, null));
  }

  isLive(id: BrokerId): boolean {
    return this.brokers.get(id)?.live ?? false;
  }

  bytesOn({ adding, resyncing, copiedBytes, sizeBytes, isr }: SimulatedPartition, id: BrokerId): number {
    return Math.floor(
      (adding.includes(id) || resyncing.includes(id)) && !isr.includes(id) ? (copiedBytes.get(id) ?? 0) : sizeBytes,
    );
  }

  isCordoned(id: BrokerId): boolean {
    return this.major === 4 && this.configs.applied({ resource: brokerResource(id), key: CORDON_KEY }) === "*";
  }

  reassign({ replicas: target, ...ref }: ReassignmentTarget): ClusterError | undefined {
    const partition = this.partitions.get(partitionName(ref));
    if (!partition) return refusal("UNKNOWN_TOPIC_OR_PARTITION", `there is no ${partitionName(ref)}`, true);
    if (target === null) {
      if (!this.moving.has(partition)) return undefined;
      if (without(partition.isr, partition.adding).length === 0)
        return refusal("INVALID_REPLICA_ASSIGNMENT", "no original replica is in sync");
      this.finish(partition, without(partition.replicas, partition.adding));
      return undefined;
    }
    const barred = target.find((id) => !this.brokers.get(id)?.registered || this.isCordoned(id));
    if (barred !== undefined)
      return refusal("INVALID_REPLICA_ASSIGNMENT", `broker ${barred} is unregistered or cordoned`);
    // KRaft works from the widened list, and keeps an earlier adding or removing list where the new one is empty.
    const [adding, removing] = [without(target, partition.replicas), ascending(without(partition.replicas, target))];
    this.count(partition, -1);
    if (adding.length > 0)
      Object.assign(partition, { adding, fetchingFromMs: this.clock.monotonicMs() + FETCHER_START_MS });
    if (removing.length > 0) partition.removing = removing;
    partition.replicas = [...target, ...removing];
    this.count(partition, 1);
    this.moving.add(partition);
    this.settle(partition);
    return undefined;
  }

  electPreferredLeader(ref: PartitionRef): void {
    const partition = this.partitions.get(partitionName(ref));
    const [preferred = -1] = partition?.replicas ?? [];
    if (!partition?.isr.includes(preferred) || !this.isLive(preferred) || partition.leader === preferred) return;
    partition.leader = preferred;
    partition.fetchingFromMs = this.clock.monotonicMs() + FETCH_BACKOFF_MS;
    this.settle(partition);
  }

  /** Writes and copies up to the present. */
  catchUp(): void {
    const nowMs = this.clock.monotonicMs();
    this.disks.catchUp(nowMs);
    const isCopying = (): boolean => this.moving.size + this.resyncs.size > 0;
    for (; isCopying() && this.simulatedToMs + TICK_MS <= nowMs; this.simulatedToMs += TICK_MS) {
      this.write(TICK_MS);
      const transfers = [...this.moving, ...[...this.resyncs].filter((one) => !this.moving.has(one))].flatMap(
        (partition) => {
          const { leader, adding, resyncing, isr, fetchingFromMs } = partition;
          if (leader === null || this.simulatedToMs < fetchingFromMs) return [];
          return {
            partition,
            leader,
            fetchers: without([...adding, ...resyncing], isr).filter((id) => this.canFollow(partition, id)),
          };
        },
      );
      for (const { partition, id, bytes, throttled } of copy(transfers, this.configs, TICK_MS / 1000)) {
        if (!throttled) this.unthrottledBytes.add(partition.topic, bytes);
        const beforeBytes = this.bytesOn(partition, id);
        partition.copiedBytes.set(id, (partition.copiedBytes.get(id) ?? 0) + bytes);
        const hasCaughtUp = partition.sizeBytes - (partition.copiedBytes.get(id) ?? 0) < 1;
        if (hasCaughtUp) partition.isr = [...partition.isr, id];
        this.usedBytes.add(id, this.bytesOn(partition, id) - beforeBytes);
        if (hasCaughtUp) this.settle(partition);
      }
    }
    if (isCopying()) return;
    this.write(nowMs - this.simulatedToMs);
    this.simulatedToMs = nowMs;
  }

  private write(ms: number): void {
    for (const partition of this.written) {
      if (partition.leader === null) continue;
      this.count(partition, -1);
      partition.sizeBytes += (partition.writeBytesPerSec * ms) / 1000;
      for (const id of partition.adding)
        if (partition.isr.includes(id)) partition.copiedBytes.set(id, partition.sizeBytes);
      this.count(partition, 1);
    }
  }

  private count(partition: SimulatedPartition, sign: 1 | -1): void {
    for (const id of partition.replicas) this.usedBytes.add(id, sign * this.bytesOn(partition, id));
  }

  private drop(partition: SimulatedPartition, id: BrokerId): void {
    // The last member stays in the ISR, to be elected when it returns.
    if (partition.isr.length > 1) partition.isr = without(partition.isr, [id]);
    if (partition.leader === id)
      partition.leader =
        partition.replicas.find((other) => other !== id && partition.isr.includes(other) && this.isLive(other)) ?? null;
    this.settle(partition);
  }

  private canFollow(partition: SimulatedPartition, id: BrokerId): boolean {
    return this.isLive(id) && !this.brokers.get(id)?.lagging && !this.disks.logOf(partition, id)?.dir.offline;
  }

  /** Lets old replicas rejoin, ends the move if it is complete, and publishes the result. */
  private settle(partition: SimulatedPartition): void {
    this.disks.follow(partition);
    if (partition.leader !== null) {
      partition.isr = partition.replicas.filter(
        (id) =>
          id === partition.leader ||
          (this.canFollow(partition, id) &&
            (partition.isr.includes(id) || !(partition.adding.includes(id) || partition.resyncing.includes(id)))),
      );
    }
    if (this.resyncs.has(partition)) {
      partition.resyncing = without(partition.replicas, partition.isr).filter((id) => partition.resyncing.includes(id));
      if (partition.resyncing.length === 0) this.resyncs.delete(partition);
    }
    const target = without(partition.replicas, partition.removing);
    const awaited = this.major === 3 || partition.removing.length > partition.adding.length ? target : partition.adding;
    const isReorder = partition.adding.length + partition.removing.length === 0;
    if (this.moving.has(partition) && (isReorder || without(awaited, partition.isr).length === 0)) {
      this.finish(partition, target);
      return;
    }
    const { topic, leader, replicas, isr } = partition;
    partition.history.push({
      atMs: this.clock.monotonicMs(),
      state: { topic, partition: partition.partition, leader, replicas, isr },
    });
  }

  private finish(partition: SimulatedPartition, replicas: readonly BrokerId[]): void {
    const isr = replicas.filter((id) => partition.isr.includes(id));
    const leader =
      partition.leader === null || replicas.includes(partition.leader) ? partition.leader : (isr[0] ?? null);
    this.count(partition, -1);
    Object.assign(partition, { replicas, isr, leader, adding: [], removing: [] });
    this.count(partition, 1);
    partition.copiedBytes.clear();
    this.moving.delete(partition);
    this.settle(partition);
  }
}

export function refusal(code: string, reason: string, retriable = false): ClusterError {
  return new ClusterError({ code, message: `Kafka refused: ${reason} (${code}).` }, { retriable });
}
