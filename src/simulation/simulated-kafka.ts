import type { Clock } from "../model/clock.ts";
import type { PartitionState, ReassignmentTarget } from "../model/cluster.ts";
import { ascending, Tally, without } from "../model/collections.ts";
import {
  brokerResource,
  CORDON_KEY,
  changeTo,
  FOLLOWER_LIST_KEY,
  LEADER_LIST_KEY,
  RATE_KEYS,
  topicResource,
} from "../model/configs.ts";
import { ClusterError } from "../model/errors.ts";
import { type BrokerId, type PartitionRef, partitionName } from "../model/partition.ts";
import { splitList } from "../model/settings.ts";
import { ConfigStore } from "./config-store.ts";

export interface SimulatedBroker {
  readonly id: BrokerId;
  readonly rack?: string;
  live: boolean;
  registered: boolean;
  diskBytes: number;
  offlineLogDir: boolean;
}

export interface SimulatedPartition extends PartitionRef {
  replicas: readonly BrokerId[];
  leader: BrokerId | null;
  isr: readonly BrokerId[];
  adding: readonly BrokerId[];
  removing: readonly BrokerId[];
  readonly sizeBytes: number;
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
const WIRE_BYTES_PER_SEC = 1024 ** 3;

/** The controller's and the brokers' behaviour, as far as moving replicas goes. */
export class SimulatedKafka {
  readonly clusterId = "simulated";
  readonly major: 3 | 4;
  readonly lagMs: number;
  readonly brokers = new Map<BrokerId, SimulatedBroker>();
  readonly partitions = new Map<string, SimulatedPartition>();
  readonly configs: ConfigStore;
  readonly logs = new Map<string, { firstOffset: number; values: string[] }>();
  readonly hiddenTopics = new Set<string>();
  voters: readonly number[] = [100];
  /** By topic: bytes copied with the sender's or the receiver's throttle missing. */
  readonly unthrottledBytes = new Tally<string>();
  private readonly moving = new Set<SimulatedPartition>();
  private simulatedToMs = 0;

  constructor(
    readonly clock: Clock,
    { major = 4, lagMs = 0 }: SimulationOptions = {},
  ) {
    this.major = major;
    this.lagMs = lagMs;
    this.configs = new ConfigStore(clock, lagMs);
  }

  /** A known id comes back as it was. */
  startBroker(id: BrokerId, rack?: string): void {
    const broker = this.brokers.get(id) ?? { id, rack, diskBytes: 1024 ** 4, offlineLogDir: false };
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
    for (const partition of this.partitions.values()) {
      // The last member stays in the ISR, to be elected when it returns.
      if (partition.isr.length > 1) partition.isr = without(partition.isr, [id]);
      if (partition.leader === id)
        partition.leader =
          partition.replicas.find((other) => partition.isr.includes(other) && this.isLive(other)) ?? null;
      this.settle(partition);
    }
  }

  addPartition(ref: PartitionRef, replicas: readonly BrokerId[], sizeBytes: number): void {
    const isr = replicas.filter((id) => this.isLive(id));
    const partition = {
      ...ref,
      replicas,
      leader: isr[0] ?? null,
      isr,
      adding: [],
      removing: [],
      sizeBytes,
      copiedBytes: new Map(),
      history: [],
    };
    this.partitions.set(partitionName(ref), partition);
    this.settle(partition);
  }

  deleteTopic(topic: string): void {
    for (const [name, partition] of this.partitions) {
      if (partition.topic !== topic) continue;
      this.partitions.delete(name);
      this.moving.delete(partition);
    }
    for (const ref of this.configs.refsOf(topicResource(topic))) this.configs.alter(changeTo(ref, null));
  }

  isLive(id: BrokerId): boolean {
    return this.brokers.get(id)?.live ?? false;
  }

  isCordoned(id: BrokerId): boolean {
    return this.major === 4 && this.configs.applied({ resource: brokerResource(id), key: CORDON_KEY }) === "*";
  }

  reassign({ replicas: target, ...ref }: ReassignmentTarget): ClusterError | undefined {
    const partition = this.partitions.get(partitionName(ref));
    if (!partition) return refusal("UNKNOWN_TOPIC_OR_PARTITION", `there is no ${partitionName(ref)}`, true);
    if (target === null) {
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
    if (adding.length > 0) partition.adding = adding;
    if (removing.length > 0) partition.removing = removing;
    partition.replicas = [...target, ...removing];
    this.moving.add(partition);
    this.settle(partition);
    return undefined;
  }

  electPreferredLeader(ref: PartitionRef): void {
    const partition = this.partitions.get(partitionName(ref));
    const [preferred = -1] = partition?.replicas ?? [];
    if (!partition?.isr.includes(preferred) || !this.isLive(preferred)) return;
    partition.leader = preferred;
    this.settle(partition);
  }

  /** Copies up to the present. Each broker's rate is shared equally by its throttled copies in each direction. */
  catchUp(): void {
    const nowMs = this.clock.monotonicMs();
    for (; this.moving.size > 0 && this.simulatedToMs + TICK_MS <= nowMs; this.simulatedToMs += TICK_MS) {
      const copies = [...this.moving].flatMap((partition) => {
        const { leader, adding, isr } = partition;
        if (leader === null) return [];
        return without(adding, isr)
          .filter((id) => this.isLive(id))
          .map((id) => ({
            partition,
            id,
            limits: [this.limitOf(partition, leader, "leader"), this.limitOf(partition, id, "follower")],
          }));
      });
      const sharers = new Tally<string>();
      for (const limit of copies.flatMap(({ limits }) => limits)) if (limit) sharers.add(limit.name);
      for (const { partition, id, limits } of copies) {
        const rates = limits.map((limit) => (limit ? limit.bytesPerSec / sharers.of(limit.name) : WIRE_BYTES_PER_SEC));
        const before = partition.copiedBytes.get(id) ?? 0;
        const after = Math.min(partition.sizeBytes, before + (Math.min(...rates) * TICK_MS) / 1000);
        if (limits.includes(undefined)) this.unthrottledBytes.add(partition.topic, after - before);
        partition.copiedBytes.set(id, after);
        if (after < partition.sizeBytes) continue;
        partition.isr = [...partition.isr, id];
        this.settle(partition);
      }
    }
    if (this.moving.size === 0) this.simulatedToMs = nowMs;
  }

  private limitOf(
    { topic, partition }: PartitionRef,
    id: BrokerId,
    side: "leader" | "follower",
  ): { name: string; bytesPerSec: number } | undefined {
    const [listKey, rateKey] = side === "leader" ? [LEADER_LIST_KEY, RATE_KEYS[0]] : [FOLLOWER_LIST_KEY, RATE_KEYS[1]];
    const list = this.configs.applied({ resource: topicResource(topic), key: listKey }) ?? "";
    const rate = this.configs.applied({ resource: brokerResource(id), key: rateKey });
    const isListed = list === "*" || splitList(list).includes(`${partition}:${id}`);
    return isListed && rate !== null ? { name: `${side} ${id}`, bytesPerSec: Number(rate) } : undefined;
  }

  /** Lets old replicas rejoin, ends the move if it is complete, and publishes the result. */
  private settle(partition: SimulatedPartition): void {
    if (partition.leader !== null) {
      partition.isr = partition.replicas.filter(
        (id) => this.isLive(id) && (partition.isr.includes(id) || !partition.adding.includes(id)),
      );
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
    Object.assign(partition, { replicas, isr, leader, adding: [], removing: [] });
    partition.copiedBytes.clear();
    this.moving.delete(partition);
    this.settle(partition);
  }
}

export function refusal(code: string, reason: string, retriable = false): ClusterError {
  return new ClusterError({ code, message: `Kafka refused: ${reason} (${code}).` }, { retriable });
}
