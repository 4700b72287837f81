import type { Acl, TopicPattern } from "../model/cluster/acl.ts";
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
} from "../model/cluster/cluster.ts";
import type { Address, ConnectionSettings } from "../model/cluster/connection.ts";
import type { BrokerId, PartitionRef } from "../model/cluster/partition.ts";
import { byPartitionName, partitionName } from "../model/cluster/partition.ts";
import type { QuorumReplica, QuorumState } from "../model/cluster/quorum.ts";
import type { Placement } from "../model/cluster/reassignment.ts";
import type { RecordLog } from "../model/cluster/record-log.ts";
import type {
  Deletion,
  Election,
  ElectionType,
  ListedTopic,
  TopicAnswer,
  TopicDetails,
  TopicRequest,
} from "../model/cluster/topic-admin.ts";
import { groupBy, inBatches } from "../model/collections.ts";
import type { ConfigChange, ConfigResource } from "../model/config/keys.ts";
import { describeAclTopics, missingAcls } from "./admin/acls.ts";
import { alterConfigs, describeConfigs } from "./admin/configs.ts";
import { describeCommits, describeGroups } from "./admin/groups.ts";
import { describeOffsets } from "./admin/offsets.ts";
import { isSameProcess, markProcess } from "./admin/process-marks.ts";
import { describeQuorum, removeVoter, unregisterController } from "./admin/quorum.ts";
import {
  addPartitions,
  askController,
  deleteTopics,
  detailTopics,
  elect,
  listTopics,
  partitionOutcomes,
  RECORDS_PER_REQUEST,
} from "./admin/topics.ts";
import type { Link } from "./connection/link.ts";
import { probePort } from "./connection/probe-port.ts";
import { Router } from "./connection/router.ts";
import * as apis from "./protocol/admin-apis.ts";
import { byTopic } from "./protocol/by-topic.ts";
import { type Attempt, CODE, check, type Outcome, protocolError, sole } from "./protocol/error-codes.ts";
import { TopicLog } from "./topic-log.ts";

/** `metadata.version` 4.3-IV0. Older brokers accept `cordoned.log.dirs` too, and ignore it. */
const CORDON_FEATURE_LEVEL = 30;
/** 4.0-IV0. Pre-vote needs no feature level, but only this one proves that no controller runs an older release. */
const PRE_VOTE_FEATURE_LEVEL = 22;
/** 4.4-IV2. */
const UNREGISTER_CONTROLLER_FEATURE_LEVEL = 33;
/** Half the lease's 15 s, so that a renewal can go to a new leader in time. */
const LOG_REQUEST_TIMEOUT_MS = 7000;
const BROKER_ENDPOINTS = 1;

/** A real cluster, over Kafka's protocol. It connects on first use. */
export class WireCluster implements Cluster {
  private readonly router: Router;
  private readonly logRouter: Router;
  private membership: { registrations: string; described: Membership } | undefined;

  constructor(private readonly settings: ConnectionSettings) {
    this.router = new Router(settings);
    this.logRouter = new Router({ ...settings, requestTimeoutMs: LOG_REQUEST_TIMEOUT_MS });
  }

  async describeBrokers(): Promise<Membership> {
    // The service asks every 2 s. While the registrations are as they were, so is what Metadata would say.
    const last = this.membership;
    if (last && last.registrations === JSON.stringify(await this.registrations())) return last.described;
    const { clusterId, brokers } = await this.router.metadata([]);
    const registrations = await this.registrations();
    const members = registrations?.brokers ?? brokers.map((broker) => ({ ...broker, fenced: false }));
    const described = {
      clusterId: clusterId ?? "",
      brokers: members
        .map(({ id, host, port, rack, fenced }) => ({ id, host, port, rack: rack || undefined, live: !fenced }))
        .sort((a, b) => a.id - b.id),
    };
    this.membership = registrations && { registrations: JSON.stringify(registrations), described };
    return described;
  }

  async isRegistered(id: BrokerId): Promise<boolean | undefined> {
    const registered = (await this.registrations())?.brokers;
    if (registered) return registered.some((broker) => broker.id === id);
    if (!(await this.router.anyBroker(async (link) => isKRaft(link)))) return undefined;
    const liveId = sole((await this.router.metadata([])).brokers).id;
    if (liveId === id) return true;
    // Kafka 3 lists no fenced brokers, but validates a replica list against its registrations. Nothing is created.
    const probe = { name: "_ballast_probe", replicas: [liveId, id], configs: {} };
    const { errorCode } = await this.router.controller((link) => this.sendCreateTopic(link, probe, true));
    if (errorCode === CODE.INVALID_REPLICA_ASSIGNMENT) return false;
    return errorCode === CODE.NONE ? true : undefined;
  }

  canCordon(): Promise<boolean> {
    return this.hasMetadataVersion(CORDON_FEATURE_LEVEL);
  }

  missingAcls(wanted: readonly Acl[]): Promise<Acl[]> {
    return missingAcls(this.router, wanted);
  }

  describeAclTopics(): Promise<TopicPattern[] | undefined> {
    return describeAclTopics(this.router);
  }

  probePort(address: Address): Promise<PortState> {
    return probePort(address);
  }

  describeQuorum(): Promise<QuorumState> {
    return describeQuorum(this.router);
  }

  hasPreVote(): Promise<boolean> {
    return this.hasMetadataVersion(PRE_VOTE_FEATURE_LEVEL);
  }

  markProcess(id: BrokerId): Promise<number | undefined> {
    return markProcess(this.router, id);
  }

  isSameProcess(id: BrokerId, mark: number): Promise<boolean | undefined> {
    return isSameProcess(this.router, id, mark);
  }

  async describeTopics(names?: readonly string[]): Promise<TopicListing> {
    const { topics } = await this.router.metadata(names ?? null);
    for (const topic of topics) {
      const attempt = { action: `describe topic ${topic.name}`, acl: `Describe on topic ${topic.name}` };
      check(topic, attempt, CODE.UNKNOWN_TOPIC_OR_PARTITION, CODE.TOPIC_AUTHORIZATION_FAILED);
    }
    return {
      // A partition's own error only says that it has no leader, or that a replica is down.
      partitions: topics.flatMap(({ name, id, partitions }) =>
        partitions.map(({ index, leader, replicas, isr }) => ({
          topic: name,
          topicId: id,
          partition: index,
          leader: leader < 0 ? null : leader,
          replicas,
          isr,
        })),
      ),
      deniedTopics: topics
        .filter((topic) => topic.errorCode === CODE.TOPIC_AUTHORIZATION_FAILED)
        .map(({ name }) => name),
    };
  }

  listReassignments(): Promise<Reassignment[]> {
    return this.router.controller(async (link) => {
      const response = await link.send(apis.listPartitionReassignments, { timeoutMs: this.timeoutMs, topics: null });
      check(response, { action: "list reassignments", acl: "Describe on the cluster" });
      return response.topics.flatMap(({ name, partitions }) =>
        partitions.map(({ index, ...lists }) => ({ topic: name, partition: index, ...lists })),
      );
    });
  }

  async describeLogDirs(id: BrokerId, only?: readonly PartitionRef[]): Promise<LogDir[]> {
    const topics = only ? byTopic(only, ({ partition }) => partition) : null;
    const response = await this.router.broker(id, (link) => link.send(apis.describeLogDirs, { topics }));
    // Before version 3 a missing ACL looks like a broker without directories, which must never pass for an empty one.
    const errorCode =
      response.errorCode || (response.dirs.length === 0 ? CODE.CLUSTER_AUTHORIZATION_FAILED : CODE.NONE);
    check({ errorCode }, { action: `list the log directories of broker ${id}`, acl: "Describe on the cluster" });
    return response.dirs.map(({ path, errorCode, cordoned, totalBytes, usableBytes, topics }) => ({
      path,
      offline: errorCode !== CODE.NONE,
      cordoned,
      volume: totalBytes > 0 && usableBytes >= 0 ? { totalBytes, usableBytes } : undefined,
      replicas: topics.flatMap(({ name, partitions }) =>
        partitions.map(({ index, sizeBytes, future, offsetLag }) => ({
          topic: name,
          partition: index,
          sizeBytes,
          future,
          offsetLag: offsetLag || undefined,
        })),
      ),
    }));
  }

  async moveToLogDirs(id: BrokerId, placements: readonly Placement[]): Promise<Rejection<Placement>[]> {
    const dirs = [...groupBy(placements, ({ dir }) => dir)].map(([path, members]) => ({
      path,
      topics: byTopic(members, ({ partition }) => partition),
    }));
    const { topics } = await this.router.broker(id, (link) => link.send(apis.alterReplicaLogDirs, { dirs }));
    const byName = byPartitionName(placements);
    return topics.flatMap(({ name, partitions }) =>
      partitions.flatMap(({ index, errorCode }) => {
        const item = byName.get(partitionName({ topic: name, partition: index }));
        if (!item || errorCode === CODE.NONE) return [];
        const attempt = {
          action: `move ${partitionName(item)} to ${item.dir} on broker ${id}`,
          acl: "Alter on the cluster",
        };
        return { item, error: protocolError({ errorCode }, attempt) };
      }),
    );
  }

  describeConfigs(
    id: BrokerId,
    resources: readonly ConfigResource[],
    keys?: readonly string[],
  ): Promise<ResourceConfigs[]> {
    return describeConfigs(this.router, this.settings.controllers ? "any" : id, resources, keys ?? null);
  }

  describeOffsets(leader: BrokerId, partitions: readonly PartitionRef[]): Promise<OffsetRange[]> {
    return describeOffsets(this.router, leader, partitions);
  }

  describeCommits(id: BrokerId): Promise<Commits> {
    return describeCommits(this.router, id);
  }

  describeGroups(id: BrokerId): Promise<ConsumerGroup[]> {
    return describeGroups(this.router, id);
  }

  alterConfigs(
    changes: readonly ConfigChange[],
    { validateOnly = false }: WriteOptions = {},
  ): Promise<Rejection<ConfigChange>[]> {
    return alterConfigs(this.router, changes, { viaController: this.settings.controllers ?? false, validateOnly });
  }

  async reassign(targets: readonly ReassignmentTarget[]): Promise<Rejection<ReassignmentTarget>[]> {
    const attempt = (what: string): Attempt => ({ action: `reassign ${what}`, acl: "Alter on the cluster" });
    const byName = byPartitionName(targets);
    const rejections: Rejection<ReassignmentTarget>[] = [];
    for (const batch of inBatches(targets, RECORDS_PER_REQUEST)) {
      const outcomes = await askController(this.router, async (link) => {
        const response = await link.send(apis.alterPartitionReassignments, {
          timeoutMs: this.timeoutMs,
          topics: byTopic(batch, ({ partition, replicas }) => ({ index: partition, replicas })),
        });
        check(response, attempt("partitions"));
        return partitionOutcomes(response);
      });
      for (const outcome of outcomes) {
        const item = byName.get(partitionName(outcome));
        if (!item || outcome.errorCode === CODE.NONE || outcome.errorCode === CODE.NO_REASSIGNMENT_IN_PROGRESS)
          continue;
        rejections.push({ item, error: protocolError(outcome, attempt(partitionName(item))) });
      }
    }
    return rejections;
  }

  async electPreferredLeaders(partitions: readonly PartitionRef[]): Promise<Rejection<PartitionRef>[]> {
    const byName = byPartitionName(partitions);
    return (await this.electLeaders("preferred", partitions)).flatMap(({ error, ...ref }) => {
      const item = byName.get(partitionName(ref));
      return item && error ? { item, error } : [];
    });
  }

  electLeaders(type: ElectionType, partitions?: readonly PartitionRef[]): Promise<Election[]> {
    return elect(this.router, type, partitions, this.timeoutMs);
  }

  listTopics(): Promise<ListedTopic[]> {
    return listTopics(this.router);
  }

  detailTopics(names: readonly string[], partitionsPerAnswer?: number): Promise<TopicDetails[]> {
    return detailTopics(this.router, names, partitionsPerAnswer);
  }

  addPartitions(requests: readonly TopicRequest[], { validateOnly = false }: WriteOptions): Promise<TopicAnswer[]> {
    return addPartitions(this.router, requests, { validateOnly, timeoutMs: this.timeoutMs });
  }

  deleteTopics(names: readonly string[]): Promise<Deletion[]> {
    return deleteTopics(this.router, names, this.timeoutMs);
  }

  unregisterBroker(id: BrokerId): Promise<void> {
    return this.router.controller(async (link) => {
      // In ZooKeeper mode a registration disappears with its broker.
      if (!isKRaft(link)) return;
      const response = await link.send(apis.unregisterBroker, { brokerId: id });
      check(
        response,
        { action: `unregister broker ${id}`, acl: "Alter on the cluster" },
        CODE.BROKER_ID_NOT_REGISTERED,
      );
    });
  }

  removeVoter(voter: QuorumReplica): Promise<void> {
    return removeVoter(this.router, voter);
  }

  async unregisterController(id: number): Promise<void> {
    if (await this.hasMetadataVersion(UNREGISTER_CONTROLLER_FEATURE_LEVEL)) await unregisterController(this.router, id);
  }

  createTopic(topic: NewTopic, { validateOnly = false }: WriteOptions = {}): Promise<void> {
    const attempt = { action: `create topic ${topic.name}`, acl: `Create on topic ${topic.name}` };
    return this.router.controller(async (link) =>
      check(await this.sendCreateTopic(link, topic, validateOnly), attempt, CODE.TOPIC_ALREADY_EXISTS),
    );
  }

  openLog(topic: string): RecordLog {
    return new TopicLog(this.logRouter, topic);
  }

  close(): void {
    this.router.close();
    this.logRouter.close();
  }

  private get timeoutMs(): number {
    return this.settings.requestTimeoutMs;
  }

  private hasMetadataVersion(level: number): Promise<boolean> {
    return this.router.anyBroker(async (link) => {
      if (link.versionOf(apis.apiVersions) === undefined) return false;
      const response = await link.send(apis.apiVersions, { softwareName: "kafka-ballast", softwareVersion: "1" });
      return response.finalizedFeatures.some(({ name, maxLevel }) => name === "metadata.version" && maxLevel >= level);
    });
  }

  /** Undefined where the cluster does not list its fenced brokers. */
  private registrations(): Promise<
    Pick<ReturnType<typeof apis.describeCluster.decode>, "clusterId" | "brokers"> | undefined
  > {
    return this.router.anyBroker(async (link) => {
      if (this.settings.controllers || link.versionOf(apis.describeCluster) === undefined) return undefined;
      const response = await link.send(apis.describeCluster, {
        includeClusterOperations: false,
        endpointType: BROKER_ENDPOINTS,
        includeFencedBrokers: true,
      });
      check(response, { action: "list the brokers", acl: "Describe on the cluster" });
      return { clusterId: response.clusterId, brokers: response.brokers };
    });
  }

  private async sendCreateTopic(
    link: Link,
    { name, replicas, configs }: NewTopic,
    validateOnly: boolean,
  ): Promise<Outcome> {
    const topic = {
      name,
      partitionCount: -1,
      replicationFactor: -1,
      assignments: [{ index: 0, replicas }],
      configs: Object.entries(configs).map(([key, value]) => ({ name: key, value })),
    };
    return sole(
      (await link.send(apis.createTopics, { topics: [topic], timeoutMs: this.timeoutMs, validateOnly })).topics,
    );
  }
}

function isKRaft(link: Link): boolean {
  return link.versionOf(apis.unregisterBroker) !== undefined;
}
