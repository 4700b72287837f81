import type { Acl, TopicPattern } from "../../../src/model/cluster/acl.ts";
import type {
  Cluster,
  Commits,
  ConsumerGroup,
  LogDir,
  Membership,
  NewTopic,
  OffsetRange,
  PortState,
  Reassignment,
  ReassignmentTarget,
  Rejection,
  ResourceConfigs,
  TopicListing,
  WriteOptions,
} from "../../../src/model/cluster/cluster.ts";
import type { Address } from "../../../src/model/cluster/connection.ts";
import { type BrokerId, isTopicName, type PartitionRef, partitionName } from "../../../src/model/cluster/partition.ts";
import type { QuorumReplica, QuorumState } from "../../../src/model/cluster/quorum.ts";
import type { Placement } from "../../../src/model/cluster/reassignment.ts";
import type { RecordLog } from "../../../src/model/cluster/record-log.ts";
import type {
  Deletion,
  Election,
  ElectionType,
  ListedTopic,
  TopicAnswer,
  TopicDetails,
  TopicRequest,
} from "../../../src/model/cluster/topic-admin.ts";
import {
  type ConfigChange,
  type ConfigResource,
  changeTo,
  MIN_ISR_KEY,
  topicResource,
} from "../../../src/model/config/keys.ts";
import type { ClusterError } from "../../../src/model/errors.ts";
import { refusal, type SimulatedKafka } from "./simulated-kafka.ts";
import { addPartitions, detailsOf, elect } from "./simulated-topics.ts";

/** Stands around every call, to fail it, delay it, or lose its reply. */
export type Interceptor = <T>(call: string, perform: () => T, items: readonly unknown[]) => Promise<T>;

const LATENCY_MS = 2;
const MOST_RECORDS_PER_REQUEST = 10_000;
const UNDECODABLE = "{}";
const LARGEST_RECORD_BYTES = 1024 ** 2;

/** One client's connection to a simulated Kafka. */
export class SimulatedCluster implements Cluster {
  private closed = false;

  constructor(
    private readonly kafka: SimulatedKafka,
    private readonly intercept: Interceptor = async (_call, perform) => perform(),
  ) {}

  describeBrokers(): Promise<Membership> {
    const { clusterId, brokers, capabilities } = this.kafka;
    return this.call("describeBrokers", () => ({
      clusterId,
      brokers: [...brokers.values()]
        .filter(({ live, registered }) => registered && (live || capabilities.listsFencedBrokers))
        .map(({ id, rack, live }) => ({ id, rack, live, host: `kafka-${id}.example`, port: 9092 })),
    }));
  }

  isRegistered(id: BrokerId): Promise<boolean | undefined> {
    const { brokers, capabilities } = this.kafka;
    return this.call("isRegistered", () => (capabilities.kraft ? (brokers.get(id)?.registered ?? false) : undefined));
  }

  canCordon(): Promise<boolean> {
    return this.call("canCordon", () => this.kafka.capabilities.cordons);
  }

  missingAcls(wanted: readonly Acl[]): Promise<Acl[]> {
    return this.call("missingAcls", () =>
      wanted.filter((acl) => this.kafka.hiddenTopics.has(acl.topic ?? "") || this.kafka.lacks(acl)),
    );
  }

  describeAclTopics(): Promise<TopicPattern[]> {
    return this.call("describeAclTopics", () =>
      [...this.kafka.hiddenTopics].map((name) => ({ name, isPrefix: false })),
    );
  }

  markProcess(id: BrokerId): Promise<number | undefined> {
    const { fetchSessions, clock } = this.kafka;
    return this.call("markProcess", () => {
      const [sessions, mark] = [fetchSessions.get(this.reach(id)) ?? new Set<number>(), clock.monotonicMs()];
      if (this.kafka.isSessionCacheFull) return undefined;
      fetchSessions.set(id, sessions.add(mark));
      return mark;
    });
  }

  isSameProcess(id: BrokerId, mark: number): Promise<boolean | undefined> {
    return this.call("isSameProcess", () => {
      const isKnown = this.kafka.fetchSessions.get(this.reach(id))?.has(mark) ?? false;
      return this.kafka.isSessionCacheFull ? undefined : isKnown;
    });
  }

  async probePort({ host }: Address): Promise<PortState> {
    const { quorum } = this.kafka;
    if (!quorum.isReachable) return "unknown";
    return quorum.runs(Number(/\d+/.exec(host))) ? "open" : "refused";
  }

  describeQuorum(): Promise<QuorumState> {
    return this.call("describeQuorum", () => this.quorumLeader().describe());
  }

  hasPreVote(): Promise<boolean> {
    return this.call("hasPreVote", () => this.kafka.capabilities.preVote);
  }

  describeTopics(names?: readonly string[]): Promise<TopicListing> {
    const { topics, hiddenTopics, clock, lagMs } = this.kafka;
    const invalid = names?.find((name) => !isTopicName(name));
    if (invalid !== undefined) return Promise.reject(refusal("INVALID_TOPIC_EXCEPTION", `topic ${invalid}`));
    return this.call("describeTopics", () => ({
      partitions: (names ?? [...topics.keys()])
        .flatMap((topic) => (hiddenTopics.has(topic) ? [] : (topics.get(topic) ?? [])))
        .flatMap(({ history }) => history.findLast(({ atMs }) => atMs <= clock.monotonicMs() - lagMs)?.state ?? []),
      deniedTopics: names?.filter((name) => hiddenTopics.has(name)) ?? [],
    }));
  }

  listReassignments(): Promise<Reassignment[]> {
    return this.call("listReassignments", () =>
      [...this.kafka.moving].map(({ topic, partition, replicas, adding, removing }) => ({
        topic,
        partition,
        replicas,
        adding,
        removing,
      })),
    );
  }

  describeLogDirs(id: BrokerId, only?: readonly PartitionRef[]): Promise<LogDir[]> {
    const { partitions, usedBytes } = this.kafka;
    return this.call("describeLogDirs", () => {
      const { diskBytes = 0, offlineLogDir } = this.kafka.brokers.get(this.reach(id)) ?? {};
      const mounted = this.kafka.disks.describe(id, only);
      if (mounted) return mounted;
      const replicas = (only?.flatMap((ref) => partitions.get(partitionName(ref)) ?? []) ?? [...partitions.values()])
        .filter((stored) => stored.replicas.includes(id))
        .map((stored) => ({
          topic: stored.topic,
          partition: stored.partition,
          sizeBytes: this.kafka.bytesOn(stored, id),
        }));
      const dir = {
        path: "/data",
        offline: false,
        cordoned: this.kafka.isCordoned(id),
        volume: { totalBytes: diskBytes, usableBytes: diskBytes - usedBytes.of(id) },
        replicas,
      };
      return offlineLogDir ? [dir, { path: "/broken", offline: true, cordoned: false, replicas: [] }] : [dir];
    });
  }

  describeConfigs(
    id: BrokerId,
    resources: readonly ConfigResource[],
    keys?: readonly string[],
  ): Promise<ResourceConfigs[]> {
    const { configs, topicDefaults, isConfluent } = this.kafka;
    const isHidden = (key: string): boolean => !isConfluent && key.startsWith("confluent.balancer.");
    return this.call("describeConfigs", () => {
      this.reach(id);
      return resources
        .filter(({ type, name }) => type === "broker" || this.hasTopic(name))
        .map((resource) => {
          const own = configs
            .refsOf(resource)
            .map((ref) => ({ ...ref, value: configs.applied(ref, id), own: true }))
            .filter(({ value }) => value !== null)
            .map((entry) => (isHidden(entry.key) ? { ...entry, value: null } : entry));
          const inherited = [...(resource.type === "topic" ? topicDefaults : [])]
            .filter(([key]) => !own.some((entry) => entry.key === key))
            .map(([key, value]) => ({ resource, key, value, own: false }));
          return { resource, entries: [...own, ...inherited].filter(({ key }) => keys?.includes(key) ?? true) };
        });
    });
  }

  /** No records are simulated: each byte counts as one. */
  describeOffsets(leader: BrokerId, partitions: readonly PartitionRef[]): Promise<OffsetRange[]> {
    return this.call("describeOffsets", () => {
      this.reach(leader);
      return partitions.flatMap(({ topic, partition }) => {
        const stored = this.kafka.partitions.get(partitionName({ topic, partition }));
        return stored?.leader === leader
          ? { topic, partition, startOffset: 0, endOffset: Math.floor(stored.sizeBytes) }
          : [];
      });
    });
  }

  describeCommits(): Promise<Commits> {
    return this.call("describeCommits", () => ({ commits: [], deniedGroups: [] }));
  }

  describeGroups(): Promise<ConsumerGroup[]> {
    return this.call("describeGroups", () => []);
  }

  alterConfigs(changes: readonly ConfigChange[], options: WriteOptions = {}): Promise<Rejection<ConfigChange>[]> {
    return this.each(options.validateOnly ? "validateConfigs" : "alterConfigs", changes, (change) => {
      const { type, name } = change.resource;
      if (type === "broker" && !this.kafka.answers(Number(name)))
        return refusal("UNREACHABLE", `broker ${name} is down`, true);
      if (type === "topic" && !this.hasTopic(name))
        return refusal("UNKNOWN_TOPIC_OR_PARTITION", `there is no ${name}`, true);
      const denial = this.denial({ operation: "AlterConfigs", topic: type === "topic" ? name : undefined });
      if (denial) return denial;
      if (this.kafka.policy.config?.(change)) return refusal("POLICY_VIOLATION", `a policy forbids ${change.key}`);
      return this.kafka.configs.alter(change, options)
        ? undefined
        : refusal("INVALID_CONFIG", `${change.key} cannot have that value`);
    });
  }

  reassign(targets: readonly ReassignmentTarget[]): Promise<Rejection<ReassignmentTarget>[]> {
    return this.each("reassign", targets, (target) =>
      targets.length > MOST_RECORDS_PER_REQUEST
        ? refusal("POLICY_VIOLATION", "too many records for one operation")
        : (this.denial({ operation: "Alter" }) ?? this.kafka.reassign(target)),
    );
  }

  moveToLogDirs(id: BrokerId, placements: readonly Placement[]): Promise<Rejection<Placement>[]> {
    const { disks } = this.kafka;
    return this.each("moveToLogDirs", placements, (placement) => {
      const code = !disks.dirsOf(this.reach(id)) && placement.dir === "/data" ? undefined : disks.place(placement);
      const isRetriable = code !== "LOG_DIR_NOT_FOUND" && code !== "INVALID_REPLICA_ASSIGNMENT";
      return code === undefined ? undefined : refusal(code, `${placement.dir} cannot take it`, isRetriable);
    });
  }

  electPreferredLeaders(partitions: readonly PartitionRef[]): Promise<Rejection<PartitionRef>[]> {
    return this.each(
      "electPreferredLeaders",
      partitions,
      (partition) => this.denial({ operation: "Alter" }) ?? this.kafka.electPreferredLeader(partition),
    );
  }

  electLeaders(type: ElectionType, partitions?: readonly PartitionRef[]): Promise<Election[]> {
    const perform = (): Election[] =>
      (partitions ?? [...this.kafka.partitions.values()])
        .map((ref) => elect(this.kafka, type, ref))
        .filter(({ outcome }) => partitions || outcome !== "not-needed");
    return this.call("electLeaders", perform, [type, partitions]);
  }

  listTopics(): Promise<ListedTopic[]> {
    const { topics, hiddenTopics } = this.kafka;
    return this.call("listTopics", () =>
      [...topics]
        .filter(([topic]) => !hiddenTopics.has(topic))
        .map(([topic, stored]) => ({ topic, topicId: stored[0].topicId, partitionCount: stored.length }))
        .sort((a, b) => (a.topic < b.topic ? -1 : 1)),
    );
  }

  detailTopics(names: readonly string[], partitionsPerAnswer?: number): Promise<TopicDetails[]> {
    return this.call("detailTopics", () => names.map((name) => detailsOf(this.kafka, name)), [partitionsPerAnswer]);
  }

  addPartitions(requests: readonly TopicRequest[], { validateOnly = false }: WriteOptions): Promise<TopicAnswer[]> {
    const perform = (): TopicAnswer[] => requests.map((request) => addPartitions(this.kafka, request, validateOnly));
    const items = requests.map((request) => ({ ...request, configs: [...(request.configs ?? [])] }));
    return this.call(validateOnly ? "validatePartitions" : "addPartitions", perform, items);
  }

  deleteTopics(names: readonly string[]): Promise<Deletion[]> {
    return this.call(
      "deleteTopics",
      () => {
        for (const topic of names) this.kafka.deleteTopic(topic);
        return names.map((topic) => ({ topic }));
      },
      names,
    );
  }

  unregisterBroker(id: BrokerId): Promise<void> {
    return this.call("unregisterBroker", () => {
      const broker = this.kafka.brokers.get(id);
      if (broker && this.kafka.capabilities.kraft) broker.registered = false;
    });
  }

  removeVoter(voter: QuorumReplica): Promise<void> {
    return this.call("removeVoter", () => {
      const denial = this.denial({ operation: "Alter" });
      if (denial) throw denial;
      this.quorumLeader().remove(voter);
    });
  }

  unregisterController(id: number): Promise<void> {
    return this.call("unregisterController", () => {
      if (!this.kafka.capabilities.unregistersControllers) return;
      if (this.kafka.voters.includes(id)) throw refusal("INVALID_REQUEST", `controller ${id} is a voter`);
      this.quorumLeader().unregistered.add(id);
    });
  }

  createTopic(topic: NewTopic, { validateOnly = false }: WriteOptions = {}): Promise<void> {
    const { name, replicas, configs } = topic;
    return this.call(validateOnly ? "validateTopic" : "createTopic", () => {
      if (this.hasTopic(name)) return;
      const denial = this.denial({ operation: "Create", topic: name });
      if (denial) throw denial;
      if (this.kafka.policy.topic?.(topic)) throw refusal("POLICY_VIOLATION", `a policy forbids topic ${name}`);
      if (validateOnly) return;
      this.kafka.addPartition({ topic: name, partition: 0 }, replicas, 0);
      this.kafka.logs.set(name, { firstOffset: 0, values: [] });
      for (const [key, value] of Object.entries(configs))
        this.kafka.configs.alter(changeTo({ resource: topicResource(name), key }, value));
    });
  }

  openLog(topic: string): RecordLog {
    const { kafka } = this;
    const configOf = (key: string): string | null => kafka.configs.applied({ resource: topicResource(topic), key });
    const open = (writing: boolean): { firstOffset: number; values: string[] } => {
      const [partition, log] = [kafka.partitions.get(`${topic}-0`), kafka.logs.get(topic)];
      if (!partition || !log) throw refusal("UNKNOWN_TOPIC_OR_PARTITION", `there is no ${topic}`, true);
      if (partition.leader === null) throw refusal("STATE_OFFLINE", `${topic} has no leader`, true);
      this.reach(partition.leader);
      const denial = this.denial({ operation: writing ? "Write" : "Read", topic });
      if (denial) throw denial;
      const cap = kafka.capabilities.capsMinIsr ? partition.replicas.length : Infinity;
      if (writing && partition.isr.length < Math.min(cap, Number(configOf(MIN_ISR_KEY))))
        throw refusal("NOT_ENOUGH_REPLICAS", `${topic} has too few replicas in sync`, true);
      return log;
    };
    return {
      append: (value) =>
        this.call("append", () => {
          if (Buffer.byteLength(value) > LARGEST_RECORD_BYTES)
            throw refusal("MESSAGE_TOO_LARGE", "the record is too large");
          const { values } = open(true);
          if (configOf("cleanup.policy") === "compact") throw refusal("INVALID_RECORD", "the record has no key");
          values.push(configOf("compression.type") === "lz4" ? UNDECODABLE : value);
        }),
      read: (fromOffset) =>
        this.call("read", () => {
          if (fromOffset === 0 && !this.hasTopic(topic)) return { records: [], startOffset: 0, nextOffset: 0 };
          const { firstOffset, values } = open(false);
          const startOffset = Math.max(firstOffset, fromOffset);
          const records = values.slice(startOffset).map((value, index) => ({ offset: startOffset + index, value }));
          return {
            records: records.filter(({ value }) => value !== UNDECODABLE),
            startOffset,
            nextOffset: values.length,
          };
        }),
      trim: (offset) => this.call("trim", () => void Object.assign(open(true), { firstOffset: offset })),
    };
  }

  close(): void {
    this.closed = true;
  }

  private async call<T>(name: string, perform: () => T, items: readonly unknown[] = []): Promise<T> {
    await this.kafka.clock.sleep(LATENCY_MS);
    if (this.closed) throw refusal("CLOSED", "the connection is closed", true);
    return this.intercept(
      name,
      () => {
        this.kafka.catchUp();
        return perform();
      },
      items,
    );
  }

  private each<T>(
    name: string,
    items: readonly T[],
    apply: (item: T) => ClusterError | undefined,
  ): Promise<Rejection<T>[]> {
    return this.call(
      name,
      () =>
        items.flatMap((item) => {
          const error = apply(item);
          return error ? { item, error } : [];
        }),
      items,
    );
  }

  private denial(acl: Acl): ClusterError | undefined {
    if (!this.kafka.lacks(acl)) return undefined;
    return refusal(
      `${acl.topic === undefined ? "CLUSTER" : "TOPIC"}_AUTHORIZATION_FAILED`,
      `${acl.operation} is denied`,
    );
  }

  private quorumLeader(): SimulatedKafka["quorum"] {
    if (!this.kafka.quorum.hasMajority) throw refusal("REQUEST_TIMED_OUT", "the quorum has no leader", true);
    return this.kafka.quorum;
  }

  private reach(id: BrokerId): BrokerId {
    if (!this.kafka.answers(id)) throw refusal("UNREACHABLE", `broker ${id} is down`, true);
    return id;
  }

  private hasTopic(topic: string): boolean {
    return this.kafka.topics.has(topic);
  }
}
