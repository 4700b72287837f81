import type { Clock } from "../../../src/model/clock.ts";
import type { Acl } from "../../../src/model/cluster/acl.ts";
import type { NewTopic, ReassignmentTarget } from "../../../src/model/cluster/cluster.ts";
import { type BrokerId, type PartitionRef, partitionName } from "../../../src/model/cluster/partition.ts";
import { addTo, ascending, Tally, unique, without } from "../../../src/model/collections.ts";
import type { ConfigChange } from "../../../src/model/config/keys.ts";
import {
  brokerResource,
  CORDON_KEY,
  changeTo,
  topicResource,
  UNCLEAN_ELECTION_KEY,
} from "../../../src/model/config/keys.ts";
import { ClusterError } from "../../../src/model/errors.ts";
import { type Capabilities, capabilitiesOf } from "../capabilities.ts";
import { ConfigStore } from "./config-store.ts";
import type { Credits, Transfer } from "./copying.ts";
import { copy } from "./copying.ts";
import { DiskUse } from "./disk-use.ts";
import { SimulatedDisks } from "./disks.ts";
import type { SimulatedPartition } from "./partition.ts";
import { SimulatedQuorum } from "./quorum.ts";

export interface SimulatedBroker {
  readonly id: BrokerId;
  readonly rack?: string;
  live: boolean;
  /** Set while it is dead and the controller has yet to notice. */
  fencedAtMs?: number;
  registered: boolean;
  diskBytes: number;
  offlineLogDir: boolean;
  /** Up, but too slow to follow: its replicas drop out of sync, and new ones get nowhere. */
  lagging: boolean;
  /** How much further than the other brokers it trails the controller's configs. */
  extraLagMs: number;
}

const PRESETS = { 3: capabilitiesOf({ version: "3.9" }), 4: capabilitiesOf({ version: "4.4" }) };

export interface SimulationOptions extends Partial<Capabilities> {
  /** The preset, Kafka 3.9 or 4.4 in KRaft mode, for the capabilities that are not given. */
  readonly major?: 3 | 4;
  /** How far brokers' metadata and configs trail the controller's. */
  readonly lagMs?: number;
  /** Kafka's `leader.imbalance.check.interval.seconds`. Infinity is `auto.leader.rebalance.enable=false`. */
  readonly leaderRebalanceMs?: number;
}

const TICK_MS = 100;
const FETCHER_START_MS = 500;
const FETCH_BACKOFF_MS = 1000;
const SESSION_TIMEOUT_MS = 9000;

/** The controller's and the brokers' behaviour, as far as moving replicas goes. */
export class SimulatedKafka {
  readonly clusterId = "simulated";
  readonly capabilities: Capabilities;
  readonly lagMs: number;
  readonly brokers = new Map<BrokerId, SimulatedBroker>();
  readonly partitions = new Map<string, SimulatedPartition>();
  readonly topics = new Map<string, SimulatedPartition[]>();
  readonly configs: ConfigStore;
  readonly disks: SimulatedDisks = new SimulatedDisks(this);
  readonly logs = new Map<string, { firstOffset: number; values: string[] }>();
  /** Names that a Deny ACL hides, whether or not such a topic exists. */
  readonly hiddenTopics = new Set<string>();
  /** Replicas that follow and never join the ISR, as "orders-0 on 4". */
  readonly observers = new Set<string>();
  /** What a topic inherits, by key. */
  readonly topicDefaults = new Map<string, string>();
  /** Whether the brokers define the `confluent.balancer.*` keys. Apache's hide their values. */
  isConfluent = false;
  /** What the user may not do, besides. */
  lacks: (acl: Acl) => boolean = () => false;
  /** The cluster's policies: what they refuse. */
  readonly policy: { config?: (change: ConfigChange) => boolean; topic?: (topic: NewTopic) => boolean } = {};
  /** Partitions whose last in-sync copy a cancel has deleted, and brokers that a full disk has shut down. */
  readonly casualties: string[] = [];
  voters: readonly number[] = [100];
  /** By broker: the fetch sessions that its process holds. */
  readonly fetchSessions = new Map<BrokerId, Set<number>>();
  isSessionCacheFull = false;
  readonly quorum: SimulatedQuorum = new SimulatedQuorum(this);
  /** By topic: bytes copied with the sender's or the receiver's throttle missing. */
  readonly unthrottledBytes = new Tally<string>();
  readonly moving = new Set<SimulatedPartition>();
  readonly usedBytes = new DiskUse();
  /** Those in which an old replica is able to catch up. */
  private readonly resyncs = new Set<SimulatedPartition>();
  private readonly credits: Credits = new Map();
  private readonly leaderRebalanceMs: number;
  private rebalancedAtMs = 0;
  private topicsCreated = 0;
  private readonly written = new Set<SimulatedPartition>();
  private simulatedToMs = 0;

  constructor(
    readonly clock: Clock,
    { major = 4, lagMs = 0, leaderRebalanceMs = 300_000, ...capabilities }: SimulationOptions = {},
  ) {
    this.capabilities = { ...PRESETS[major], ...capabilities };
    if (!this.capabilities.kraft) this.voters = [];
    this.lagMs = lagMs;
    this.leaderRebalanceMs = leaderRebalanceMs;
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
    this.brokers.set(id, { ...broker, live: true, fencedAtMs: undefined, registered: true });
    for (const partition of this.partitions.values()) {
      if (partition.leader === null && partition.isr.includes(id)) partition.leader = id;
      if (!partition.replicas.includes(id)) continue;
      if (partition.resyncing.includes(id)) partition.fetchingFromMs = this.clock.monotonicMs() + FETCHER_START_MS;
      this.settle(partition);
    }
  }

  stopBroker(id: BrokerId): void {
    this.fetchSessions.delete(id);
    this.catchUp();
    this.fence(id);
  }

  /** As by kill -9: it answers nobody, and yet counts as live and in sync until its session runs out. */
  crashBroker(id: BrokerId): void {
    this.fetchSessions.delete(id);
    this.catchUp();
    Object.assign(this.brokers.get(id) ?? {}, { fencedAtMs: this.clock.monotonicMs() + SESSION_TIMEOUT_MS });
  }

  setWriteRate(partition: SimulatedPartition, bytesPerSec: number): void {
    this.catchUp();
    partition.writeBytesPerSec = bytesPerSec;
    this.written.add(partition);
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
      partition.resyncing = unique([...partition.resyncing, id]);
      partition.wiped = [...partition.wiped, id];
      partition.copiedBytes.delete(id);
      this.count(partition, 1);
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
      wiped: [],
      topicId: this.topics.get(ref.topic)?.[0]?.topicId ?? `topic-id-${++this.topicsCreated}`,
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
    this.logs.delete(topic);
    for (const ref of this.configs.refsOf(topicResource(topic))) this.configs.alter(changeTo(ref, null));
  }

  isLive(id: BrokerId): boolean {
    return this.brokers.get(id)?.live ?? false;
  }

  answers(id: BrokerId): boolean {
    return this.isLive(id) && this.brokers.get(id)?.fencedAtMs === undefined;
  }

  bytesOn({ adding, resyncing, copiedBytes, sizeBytes, isr }: SimulatedPartition, id: BrokerId): number {
    return Math.floor(
      (adding.includes(id) || resyncing.includes(id)) && !isr.includes(id) ? (copiedBytes.get(id) ?? 0) : sizeBytes,
    );
  }

  isCordoned(id: BrokerId): boolean {
    return this.capabilities.cordons && this.configs.applied({ resource: brokerResource(id), key: CORDON_KEY }) === "*";
  }

  reassign({ replicas: target, ...ref }: ReassignmentTarget): ClusterError | undefined {
    const partition = this.partitions.get(partitionName(ref));
    if (!partition) return refusal("UNKNOWN_TOPIC_OR_PARTITION", `there is no ${partitionName(ref)}`, true);
    if (target === null) {
      if (!this.moving.has(partition)) return undefined;
      const staying = without(partition.isr, partition.adding);
      if (staying.length === 0 && this.capabilities.kraft && !this.allowsUncleanElection(partition))
        return refusal("INVALID_REPLICA_ASSIGNMENT", "no original replica is in sync");
      if (staying.length < partition.isr.length && !staying.some((id) => this.answers(id)))
        this.casualties.push(`a cancel deleted the last live copy of ${partitionName(ref)}`);
      this.finish(partition, without(partition.replicas, partition.adding));
      return undefined;
    }
    const isKnown = (id: BrokerId): boolean | undefined =>
      this.capabilities.kraft ? this.brokers.get(id)?.registered : this.isLive(id) || partition.replicas.includes(id);
    const barred = target.find((id) => !isKnown(id) || this.isCordoned(id));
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

  electPreferredLeader(ref: PartitionRef): ClusterError | undefined {
    const partition = this.partitions.get(partitionName(ref));
    if (partition) this.elect(partition);
    if (partition?.leader === partition?.replicas[0]) return undefined;
    return refusal("PREFERRED_LEADER_NOT_AVAILABLE", "the first replica is down or out of sync", true);
  }

  /** Writes and copies up to the present. */
  catchUp(): void {
    const nowMs = this.clock.monotonicMs();
    this.disks.catchUp(nowMs);
    const isCopying = (): boolean => this.moving.size + this.resyncs.size > 0;
    for (; isCopying() && this.simulatedToMs + TICK_MS <= nowMs; this.simulatedToMs += TICK_MS) {
      this.write(TICK_MS);
      this.copyForOneTick();
      this.runTimers(this.simulatedToMs + TICK_MS);
    }
    if (isCopying() || nowMs === this.simulatedToMs) return;
    this.write(nowMs - this.simulatedToMs);
    this.simulatedToMs = nowMs;
    this.runTimers(nowMs);
  }

  private copyForOneTick(): void {
    const transfers: Transfer<SimulatedPartition>[] = [];
    for (const partition of this.resyncs.size > 0 ? new Set([...this.moving, ...this.resyncs]) : this.moving) {
      const { leader, adding, resyncing, isr, fetchingFromMs } = partition;
      if (leader === null || !this.answers(leader) || this.simulatedToMs < fetchingFromMs) continue;
      const fetchers = [...adding, ...resyncing].filter(
        (id) => !isr.includes(id) && this.answers(id) && this.canFollow(partition, id),
      );
      transfers.push({ partition, leader, fetchers });
    }
    if (transfers.every(({ fetchers }) => fetchers.length === 0)) return;
    const tick = { nowMs: this.simulatedToMs, seconds: TICK_MS / 1000 };
    for (const { partition, id, bytes, throttled } of copy(transfers, this.configs, this.credits, tick)) {
      if (!partition.replicas.includes(id)) continue;
      const isWholeCopy = partition.adding.includes(id) || partition.wiped.includes(id);
      if (!throttled && isWholeCopy) this.unthrottledBytes.add(partition.topic, bytes);
      const beforeBytes = this.bytesOn(partition, id);
      partition.copiedBytes.set(id, (partition.copiedBytes.get(id) ?? 0) + bytes);
      const hasCaughtUp = partition.sizeBytes - (partition.copiedBytes.get(id) ?? 0) < 1;
      if (hasCaughtUp) partition.isr = [...partition.isr, id];
      this.usedBytes.add(id, this.bytesOn(partition, id) - beforeBytes);
      if (hasCaughtUp) this.settle(partition);
    }
  }

  /** What Kafka does by itself in time: deleting files, fencing, and electing preferred leaders. */
  private runTimers(nowMs: number): void {
    this.usedBytes.advanceTo(nowMs);
    for (const { id, live, fencedAtMs = Infinity, diskBytes } of this.brokers.values()) {
      const isFull = live && this.usedBytes.of(id) > diskBytes && !this.disks.dirsOf(id);
      if (isFull) this.casualties.push(`a full disk shut broker ${id} down`);
      if (isFull || nowMs >= fencedAtMs) this.fence(id);
    }
    if (nowMs - this.rebalancedAtMs < this.leaderRebalanceMs) return;
    this.rebalancedAtMs = nowMs - (nowMs % this.leaderRebalanceMs);
    for (const partition of this.partitions.values()) this.elect(partition);
  }

  private elect(partition: SimulatedPartition): void {
    const [preferred = -1] = partition.replicas;
    if (partition.leader === preferred || !partition.isr.includes(preferred) || !this.isLive(preferred)) return;
    partition.leader = preferred;
    partition.fetchingFromMs = this.clock.monotonicMs() + FETCH_BACKOFF_MS;
    this.settle(partition);
  }

  private fence(id: BrokerId): void {
    Object.assign(this.brokers.get(id) ?? {}, { live: false, fencedAtMs: undefined });
    this.disks.forgetPreferences(id);
    for (const partition of this.partitions.values()) if (partition.replicas.includes(id)) this.drop(partition, id);
  }

  private allowsUncleanElection({ topic }: PartitionRef): boolean {
    return this.configs.stored({ resource: topicResource(topic), key: UNCLEAN_ELECTION_KEY }) === "true";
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
    if (partition.isr.length > 1) this.leaveIsr(partition, id);
    if (partition.leader === id)
      partition.leader =
        partition.replicas.find((other) => other !== id && partition.isr.includes(other) && this.isLive(other)) ?? null;
    this.settle(partition);
  }

  private leaveIsr(partition: SimulatedPartition, id: BrokerId): void {
    if (!partition.isr.includes(id)) return;
    partition.isr = without(partition.isr, [id]);
    partition.copiedBytes.set(id, partition.sizeBytes);
    if (!partition.adding.includes(id)) partition.resyncing = unique([...partition.resyncing, id]);
  }

  private canFollow(partition: SimulatedPartition, id: BrokerId): boolean {
    if (this.observers.size > 0 && this.observers.has(`${partitionName(partition)} on ${id}`)) return false;
    return this.isLive(id) && !this.brokers.get(id)?.lagging && !this.disks.logOf(partition, id)?.dir.offline;
  }

  /** Brings the ISR up to date, ends the move if it is complete, and publishes the result. */
  private settle(partition: SimulatedPartition): void {
    this.disks.follow(partition);
    if (partition.leader !== null) {
      for (const id of partition.isr)
        if (id !== partition.leader && !this.canFollow(partition, id)) this.leaveIsr(partition, id);
      partition.isr = partition.replicas.filter(
        (id) =>
          id === partition.leader ||
          (this.canFollow(partition, id) &&
            (partition.isr.includes(id) || !(partition.adding.includes(id) || partition.resyncing.includes(id)))),
      );
    }
    partition.resyncing = partition.resyncing.filter(
      (id) => partition.replicas.includes(id) && !partition.isr.includes(id),
    );
    partition.wiped = partition.wiped.filter((id) => partition.resyncing.includes(id));
    const mayCatchUp = partition.leader !== null && partition.resyncing.some((id) => this.canFollow(partition, id));
    this.resyncs[mayCatchUp ? "add" : "delete"](partition);
    const target = without(partition.replicas, partition.removing);
    const { awaitsKeptReplicas, awaitsKeptReplicasToShrink } = this.capabilities;
    const shrinks = partition.removing.length > partition.adding.length;
    const keepsLiveCopy = target.some((id) => partition.isr.includes(id));
    const awaitsAll = awaitsKeptReplicas || (shrinks && (awaitsKeptReplicasToShrink || !keepsLiveCopy));
    const awaited = awaitsAll ? target : partition.adding;
    const isReorder = partition.adding.length + partition.removing.length === 0;
    if (this.moving.has(partition) && (isReorder || without(awaited, partition.isr).length === 0)) {
      this.finish(partition, target);
      return;
    }
    const { topic, topicId, leader, replicas, isr } = partition;
    partition.history.push({
      atMs: this.clock.monotonicMs(),
      state: { topic, topicId, partition: partition.partition, leader, replicas, isr },
    });
  }

  private finish(partition: SimulatedPartition, replicas: readonly BrokerId[]): void {
    const isr = replicas.filter((id) => partition.isr.includes(id));
    const leader =
      partition.leader === null || replicas.includes(partition.leader) ? partition.leader : (isr[0] ?? null);
    for (const id of without(partition.replicas, replicas)) {
      this.usedBytes.deleteLater(id, this.bytesOn(partition, id));
    }
    this.count(partition, -1);
    for (const id of without([...partition.copiedBytes.keys()], replicas)) partition.copiedBytes.delete(id);
    Object.assign(partition, { replicas, isr, leader, adding: [], removing: [] });
    this.count(partition, 1);
    this.moving.delete(partition);
    this.settle(partition);
  }
}

export function refusal(code: string, reason: string, retriable = false): ClusterError {
  return new ClusterError({ code, message: `Kafka refused: ${reason} (${code}).` }, { retriable });
}
