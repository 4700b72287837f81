import { type Cluster, type LogDir, liveIds, type Membership, targetOf } from "../../model/cluster/cluster.ts";
import { placesOf } from "../../model/cluster/copies.ts";
import type { DirRef } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, byPartitionName, isTopicName, partitionName } from "../../model/cluster/partition.ts";
import type { Broker } from "../../model/cluster/snapshot.ts";
import { holdersOf, type Partition } from "../../model/cluster/snapshot.ts";
import { unique } from "../../model/collections.ts";
import { brokerResource, CORDON_KEY, configName } from "../../model/config/keys.ts";
import type { Finding } from "../../model/errors.ts";
import type { RemainingReplicas } from "../../model/operation/operation.ts";
import { isEmpty } from "../../model/operation/operation.ts";
import { brokersPhrase, counted } from "../../model/words.ts";
import { heldIn } from "../../plan/log-dirs/emptying.ts";
import type { State } from "../../state/records.ts";

/** Where every replica is, from two independent sources: the replica lists and the log directories. */
export interface Scan extends Membership {
  readonly partitions: readonly Partition[];
  /** Of the live brokers. */
  readonly logDirs: ReadonlyMap<BrokerId, readonly LogDir[]>;
  /** Topics that log directories show and ACLs hide. */
  readonly hiddenTopics: readonly string[];
  /** Brokers that could hold the only copy of a topic that neither source shows this user. */
  readonly unknowable: readonly BrokerId[];
  /** What they could hold: names and "prefix*" that ACLs hide, whether or not such a topic exists, or "*" for any. */
  readonly hiddenNames: readonly string[];
}

/** No ACL but one for every topic is likely to cover this name. */
const ANY_OTHER_TOPIC = "0-any-other-topic.kafka-ballast";
const ANY_HIDDEN_TOPIC = "*";
const GRANT_EVERY_TOPIC = "Grant this user Describe, DescribeConfigs and AlterConfigs on every topic, with no Deny.";
const NONE: readonly BrokerId[] = [];

/** `toProveEmpty` are the brokers whose remaining replicas will be asked for, and `states` may have seen them empty before. */
export async function scanCluster(
  cluster: Cluster,
  toProveEmpty: readonly BrokerId[] = [],
  states: readonly State[] = [],
  justRead?: Membership,
): Promise<Scan> {
  const membership = justRead ?? (await cluster.describeBrokers());
  // Listed on both sides of the topics, so that no move which starts or ends meanwhile passes for a wider partition.
  const movingBefore = await cluster.listReassignments();
  const listing = await cluster.describeTopics();
  const moving = byPartitionName([...movingBefore, ...(await cluster.listReassignments())]);
  const logDirs = new Map(
    await Promise.all(liveIds(membership).map(async (id) => [id, await cluster.describeLogDirs(id)] as const)),
  );

  const copies = copiesOf(logDirs);
  const unlistedTopics = new Set(copies.keys());
  for (const { topic } of listing.partitions) unlistedTopics.delete(topic);
  const hiddenTopics = unlistedTopics.size > 0 ? (await cluster.describeTopics([...unlistedTopics])).deniedTopics : [];
  const unproven = toProveEmpty.filter(
    (id) => !isFullyListed(logDirs.get(id)) && !states.some((state) => isKeptEmpty(state, id)),
  );
  const hiddenNames = unproven.length > 0 ? await namesHiddenByAcls(cluster) : [];

  const places = placesOf(logDirs);
  const partitions = listing.partitions.map((state): Partition => {
    const { topic, topicId, partition, leader, replicas, isr } = state;
    const name = moving.size + places.size > 0 ? partitionName(state) : "";
    const [move, place] = [moving.get(name), places.get(name)];
    // Spelled out, and with the fields that come later: V8 gives each object that a spread has added to a shape of its
    // own, and every pass over 20,000 of those takes several times as long.
    return {
      topic,
      topicId,
      partition,
      leader,
      replicas: move ? targetOf(move) : replicas,
      isr,
      adding: move?.adding ?? NONE,
      removing: move?.removing ?? NONE,
      sizeBytes: sizeOf(copies.get(topic)?.[partition], leader),
      dirs: place?.dirs,
      futureDirs: place?.futureDirs,
      bytesInPerSec: undefined,
      bytesOutPerSec: undefined,
    };
  });
  return {
    ...membership,
    partitions,
    logDirs,
    hiddenTopics,
    unknowable: hiddenNames.length > 0 ? unproven : [],
    hiddenNames,
  };
}

interface Copy {
  readonly id: BrokerId;
  readonly sizeBytes: number;
}

/** By topic and partition. A replica on its way between two disks is listed twice. */
function copiesOf(logDirs: Scan["logDirs"]): Map<string, Copy[][]> {
  const copies = new Map<string, Copy[][]>();
  for (const [id, dirs] of logDirs) {
    for (const { replicas } of dirs) {
      for (const { topic, partition, sizeBytes } of replicas) {
        const ofTopic = copies.get(topic) ?? [];
        copies.set(topic, ofTopic);
        const known = ofTopic[partition];
        if (known) known.push({ id, sizeBytes });
        else ofTopic[partition] = [{ id, sizeBytes }];
      }
    }
  }
  return copies;
}

/** The leader's, or else the largest. */
function sizeOf(copies: readonly Copy[] | undefined, leader: BrokerId | null): number | undefined {
  if (!copies) return undefined;
  let [onLeader, largest] = [-1, 0];
  for (const { id, sizeBytes } of copies) {
    if (id === leader) onLeader = Math.max(onLeader, sizeBytes);
    largest = Math.max(largest, sizeBytes);
  }
  return onLeader < 0 ? largest : onLeader;
}

/** Seen empty by a removal, and since then cordoned, or stopped by that removal. */
function isKeptEmpty({ removals, undo }: State, id: BrokerId): boolean {
  const { emptied = false, phase } = removals[id] ?? {};
  const isCordoned = configName({ resource: brokerResource(id), key: CORDON_KEY }) in undo;
  return emptied && phase !== "cancelled" && (isCordoned || phase === "stopping" || phase === "removed");
}

/** Kafka refuses to describe a hidden name whether or not it exists. Any ACL can hide one: an Allow for others does too. */
async function namesHiddenByAcls(cluster: Cluster): Promise<string[]> {
  const patterns = await cluster.describeAclTopics();
  const probes = new Map(
    (patterns ?? []).map(({ name, isPrefix }) =>
      isPrefix ? [`${name}${ANY_OTHER_TOPIC}`.slice(0, 249), `${name}*`] : [name, name],
    ),
  );
  const names = [ANY_OTHER_TOPIC, ...probes.keys()].filter(isTopicName);
  const { deniedTopics } = await cluster.describeTopics(names);
  if (!patterns || deniedTopics.includes(ANY_OTHER_TOPIC)) return [ANY_HIDDEN_TOPIC];
  return deniedTopics.map((name) => probes.get(name) ?? name);
}

function isFullyListed(dirs: readonly LogDir[] | undefined): boolean {
  return dirs?.every(({ offline }) => !offline) ?? false;
}

/** A broker whose own directories cannot all be read may hold any hidden topic that the survivors show. */
export function remainingReplicasOf(scan: Scan, brokerId: BrokerId): RemainingReplicas {
  const dirs = scan.logDirs.get(brokerId);
  const stored = dirs?.flatMap(({ replicas }) => replicas) ?? [];
  const replicas = scan.partitions.filter((partition) => holdersOf(partition).includes(brokerId));
  const assigned = byPartitionName(replicas);
  return {
    brokerId,
    replicas,
    unassigned: stored.filter(
      (replica) => !assigned.has(partitionName(replica)) && !scan.hiddenTopics.includes(replica.topic),
    ),
    hiddenTopics: unique([
      ...scan.hiddenTopics.filter((topic) => !isFullyListed(dirs) || stored.some((replica) => replica.topic === topic)),
      ...(scan.unknowable.includes(brokerId) ? scan.hiddenNames : []),
    ]),
  };
}

export function hiddenTopicFindings(remaining: readonly RemainingReplicas[]): Finding[] {
  const affected = remaining.filter(({ hiddenTopics }) => hiddenTopics.length > 0);
  if (affected.length === 0) return [];
  const topics = unique(affected.flatMap(({ hiddenTopics }) => hiddenTopics)).sort();
  const brokers = brokersPhrase(affected.map(({ brokerId }) => brokerId));
  return [
    {
      code: "HIDDEN_TOPICS",
      message: topics.includes(ANY_HIDDEN_TOPIC)
        ? `ACLs may hide topics on ${brokers}. Only the log directories there would show them, and not all of those can be read.`
        : `ACLs hide ${counted(topics.length, "topic")} that ${brokers} may hold.`,
      details: topics.filter((topic) => topic !== ANY_HIDDEN_TOPIC),
      next: `${GRANT_EVERY_TOPIC} A broker that is down shows what it holds once it is started.`,
    },
  ];
}

/** Said before a broker is stopped, since only its own directories can clear it of a hidden topic. */
export function unprovableOnceStopped({ hiddenTopics }: Scan, stopping: readonly BrokerId[]): Finding[] {
  if (hiddenTopics.length === 0 || stopping.length === 0) return [];
  const message = `ACLs hide ${counted(hiddenTopics.length, "topic")}, so ${brokersPhrase(stopping)} could not be shown to be empty once stopped.`;
  return [{ code: "HIDDEN_TOPICS", message, details: hiddenTopics, next: GRANT_EVERY_TOPIC }];
}

/** What keeps a directory from being empty, by the broker's own listing of it. Throws if it does not exist. */
export function remainingInDir(scan: Scan, ref: DirRef): RemainingReplicas {
  // Only its own listing tells the directories apart, so all that a broker holds counts while it is down.
  const whole = remainingReplicasOf(scan, ref.brokerId);
  if (!scan.logDirs.has(ref.brokerId) && !isEmpty(whole)) return whole;
  const brokers = scan.brokers.map(({ id, live }): Broker => {
    const dirs = scan.logDirs.get(id) ?? [];
    const offlineLogDirs = dirs.filter(({ offline }) => offline).map(({ path }) => path);
    return { id, live, offlineLogDirs, logDirs: dirs.flatMap(({ path, offline }) => (offline ? [] : { path })) };
  });
  const replicas = heldIn({ brokers, partitions: scan.partitions }, ref);
  const dir = scan.logDirs.get(ref.brokerId)?.find(({ path }) => path === ref.path);
  const stored = byPartitionName(dir?.replicas ?? []);
  const { unassigned, hiddenTopics } = whole;
  return {
    brokerId: ref.brokerId,
    replicas,
    unassigned: unassigned.filter((replica) => stored.has(partitionName(replica))),
    hiddenTopics: hiddenTopics.filter((hidden) => dir?.offline || dir?.replicas.some(({ topic }) => topic === hidden)),
  };
}
