import * as z from "zod";
import { withPartitionCpu } from "../../model/cluster/cpu.ts";
import { withSizesFilledIn } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, partitionName } from "../../model/cluster/partition.ts";
import type { SavedSnapshot } from "../../model/cluster/quorum.ts";
import { ANY_DIR } from "../../model/cluster/reassignment.ts";
import {
  type Broker,
  type DirsByBroker,
  FACTOR_SETTINGS,
  type Partition,
  unlistedBrokerIds,
} from "../../model/cluster/snapshot.ts";
import { firstRepeated, sameMembers } from "../../model/collections.ts";
import { checkSetting, resemblesSetting, type SettingValues } from "../../model/config/setting-layers.ts";
import { counted } from "../../model/words.ts";
import { placementSchema, policyOf } from "../placement-file.ts";
import { atLineOf } from "../text/document-lines.ts";
import {
  amount,
  brokerList,
  checkShape,
  flag,
  index,
  list,
  number,
  refuseRepeats,
  replicaList,
  text,
  topicName,
  version,
} from "../text/documents.ts";
import { badFile, nameOf, type Source } from "../text/text-file.ts";

type Fault = (problem: string, next?: string) => Error;

const AN_OBJECT = "an object";

const aboveZero = number("a plain number above 0", (value) => value > 0, { exclusiveMinimum: 0 }).nullish();

const logDirSchema = z.object(
  {
    path: text,
    volume: text.nullish(),
    disk_bytes: aboveZero,
    other_bytes: amount.nullish(),
    cordoned: flag.nullish(),
    excluded: flag.nullish(),
  },
  AN_OBJECT,
);

const brokerSchema = z.object(
  {
    id: index,
    rack: z.preprocess((rack) => (typeof rack === "number" ? String(rack) : rack), text.nullish()),
    state: z.preprocess(
      (state) => (typeof state === "string" ? state.trim().toLowerCase() : state),
      z.enum(["live", "dead"], '"live" or "dead"').nullish(),
    ),
    disk_bytes: aboveZero,
    other_bytes: amount.nullish(),
    cpu_cores: aboveZero,
    cpu_used_cores: amount.nullish(),
    unregistered: flag.nullish(),
    excluded: flag.nullish(),
    demoted: flag.nullish(),
    cordoned: flag.nullish(),
    replaced_by: index.nullish(),
    log_dirs: list(logDirSchema).nullish(),
    offline_log_dirs: list(text).nullish(),
  },
  AN_OBJECT,
);

const partitionSchema = z.object(
  {
    topic: topicName,
    partition: index,
    replicas: replicaList,
    leader: number("a broker id or null", (value) => Number.isInteger(value) && value >= -1, {
      type: "integer",
      minimum: -1,
    }).nullish(),
    isr: brokerList.nullish(),
    adding: brokerList.nullish(),
    removing: brokerList.nullish(),
    observers: brokerList.nullish(),
    order_before_demotion: brokerList.nullish(),
    min_isr: number("a whole number above 0", (value) => Number.isInteger(value) && value > 0, {
      type: "integer",
      minimum: 1,
    }).nullish(),
    log_dirs: list(text).nullish(),
    future_log_dirs: list(text).nullish(),
    size_bytes: amount.nullish(),
    largest_replica_bytes: amount.nullish(),
    bytes_in_per_sec: amount.nullish(),
    bytes_out_per_sec: amount.nullish(),
    leader_cpu_cores: amount.nullish(),
    follower_cpu_cores: amount.nullish(),
  },
  AN_OBJECT,
);

export const snapshotSchema = z.object({
  version,
  cluster_id: text.nullish(),
  taken_at: text.nullish(),
  partial: flag.nullish(),
  peak_of_seconds: aboveZero,
  controller_quorum: z
    .union(
      [z.object({ voters: brokerList, running: brokerList }), z.literal("unknown")],
      'an object with voters and running, or "unknown"',
    )
    .nullish(),
  brokers: list(brokerSchema),
  partitions: list(partitionSchema),
  rack_bound_topics: list(topicName).nullish(),
  placement: placementSchema.nullish(),
  follower_fetching: flag.nullish(),
  broker_settings: z
    .object(Object.fromEntries(FACTOR_SETTINGS.map((key) => [key, index.optional()])), AN_OBJECT)
    .nullish(),
  live_settings: z
    .record(
      z.string(),
      z.union([z.string(), z.number(), z.boolean(), z.array(z.string())], "a setting's value"),
      AN_OBJECT,
    )
    .nullish(),
});

/** Our own format, as parsed from JSON or YAML. */
export function snapshotOfDocument(source: Source, document: unknown): SavedSnapshot {
  const file = checkShape(source, snapshotSchema, document, "a snapshot");
  const brokers = file.brokers.map(toBroker);
  const live = new Set(brokers.filter((broker) => broker.live).map(({ id }) => id));
  for (const [at, { id, logDirs = [], offlineLogDirs = [] }] of brokers.entries()) {
    const twice = firstRepeated([...logDirs.map(({ path }) => path), ...offlineLogDirs]);
    if (twice !== undefined && logDirs.length > 0)
      throw badFile(source, atLineOf(document, ["brokers", at], `broker ${id} has the log directory ${twice} twice`));
  }
  const byId = new Map(brokers.map((broker) => [broker.id, broker]));
  const partitions = file.partitions.map((entry, at) => {
    const fault: Fault = (problem, next) => badFile(source, atLineOf(document, ["partitions", at], problem), next);
    const plain = toPartition(entry, live, fault);
    const largestBytes = entry.largest_replica_bytes ?? undefined;
    const localBytes = plain.sizeBytes ?? largestBytes ?? 0;
    const partition =
      largestBytes === undefined ? plain : { ...plain, localBytes, sizeBytes: Math.max(localBytes, largestBytes) };
    if (!entry.log_dirs && !entry.future_log_dirs) return partition;
    return {
      ...partition,
      dirs: toDirs(entry, "log_dirs", byId, fault),
      futureDirs: toDirs(entry, "future_log_dirs", byId, fault),
    };
  });
  refuseRepeats(
    source,
    document,
    "brokers",
    brokers.map(({ id }) => `broker ${id}`),
  );
  refuseRepeats(source, document, "partitions", partitions.map(partitionName));
  const minIsrs = new Map<string, number>();
  for (const { topic, min_isr } of file.partitions)
    if (min_isr) minIsrs.set(topic, Math.max(min_isr, minIsrs.get(topic) ?? 1));
  const snapshot = {
    clusterId: file.cluster_id ?? undefined,
    takenAt: file.taken_at ?? undefined,
    partial: file.partial || undefined,
    ...(file.peak_of_seconds && { peakOfMs: 1000 * file.peak_of_seconds }),
    ...(file.controller_quorum && { quorum: file.controller_quorum }),
    brokers: [...brokers, ...unlistedBrokerIds(brokers, partitions).map((id) => ({ id, live: false }))],
    partitions,
    rackBoundTopics: file.rack_bound_topics ?? [],
    ...(file.placement && { placement: policyOf(source, file.placement, document, ["placement"]) }),
    ...(file.follower_fetching && { followerFetching: true }),
    minIsrs: minIsrs.size > 0 ? minIsrs : undefined,
    factorSettings: file.broker_settings ?? {},
    liveSettings: file.live_settings ? checkedSettings(source, file.live_settings) : undefined,
  };
  // A file that was written by hand need only give the brokers' CPU.
  const lacksShares =
    brokers.some(({ cpuUsedCores }) => cpuUsedCores !== undefined) &&
    partitions.every(({ leaderCpuCores }) => leaderCpuCores === undefined);
  return lacksShares ? withPartitionCpu(snapshot) : snapshot;
}

/** A key that is like none of ours may be a newer release's. */
function checkedSettings(source: Source, values: Readonly<Record<string, unknown>>): SettingValues {
  const ours = Object.entries(values).filter(([key]) => resemblesSetting(key));
  return Object.fromEntries(ours.map(([key, value]) => checkSetting(nameOf(source), key, String(value))));
}

function toBroker(broker: z.infer<typeof brokerSchema>): Broker {
  return withSizesFilledIn({
    id: broker.id,
    rack: broker.rack?.trim() || undefined,
    live: broker.state !== "dead",
    diskBytes: broker.disk_bytes ?? undefined,
    otherBytes: broker.other_bytes ?? undefined,
    cpuCores: broker.cpu_cores ?? undefined,
    cpuUsedCores: broker.cpu_used_cores ?? undefined,
    unregistered: broker.unregistered ?? undefined,
    excluded: broker.excluded ?? undefined,
    demoted: broker.demoted ?? undefined,
    cordoned: broker.cordoned ?? undefined,
    replacedBy: broker.replaced_by ?? undefined,
    offlineLogDirs: broker.offline_log_dirs ?? undefined,
    logDirs: broker.log_dirs?.map((dir) => ({
      path: dir.path,
      volume: dir.volume ?? undefined,
      diskBytes: dir.disk_bytes ?? undefined,
      otherBytes: dir.other_bytes ?? undefined,
      cordoned: dir.cordoned ?? undefined,
      excluded: dir.excluded ?? undefined,
    })),
  });
}

/** One for each replica, as in a plan, so that a snapshot still serves as a rollback file. */
function toDirs(
  entry: z.infer<typeof partitionSchema>,
  key: "log_dirs" | "future_log_dirs",
  brokers: ReadonlyMap<BrokerId, Broker>,
  fault: Fault,
): DirsByBroker | undefined {
  const { replicas, [key]: paths } = entry;
  if (!paths) return undefined;
  if (paths.length !== replicas.length)
    throw fault(`${partitionName(entry)} has ${counted(replicas.length, "replica")} but ${paths.length} in ${key}`);
  const named = replicas.flatMap((id, at): [BrokerId, string][] => {
    const [broker, path = ANY_DIR] = [brokers.get(id), paths[at]];
    if (path === ANY_DIR || !broker?.logDirs || broker.offlineLogDirs?.includes(path)) return [];
    if (broker.logDirs.some((dir) => dir.path === path)) return [[id, path]];
    throw fault(
      `${partitionName(entry)} is in ${path} on broker ${id}, whose log_dirs do not list that`,
      `Add it there, or write "${ANY_DIR}".`,
    );
  });
  return named.length > 0 ? new Map(named) : undefined;
}

function toPartition(entry: z.infer<typeof partitionSchema>, live: ReadonlySet<BrokerId>, fault: Fault): Partition {
  const { topic, partition, replicas, order_before_demotion: orderBefore } = entry;
  const [adding, removing] = [entry.adding ?? [], entry.removing ?? []];
  if (removing.some((id) => replicas.includes(id))) {
    throw fault(
      `${partitionName(entry)} has a broker in both replicas and removing`,
      "In replicas, list only the brokers that the partition will have once its move has ended.",
    );
  }
  // A broker marked dead is in no ISR, and Kafka would have replaced it as leader.
  const isr = (entry.isr ?? [...replicas.filter((id) => !adding.includes(id)), ...removing]).filter((id) =>
    live.has(id),
  );
  const stated = entry.leader === undefined ? (replicas.find((id) => isr.includes(id)) ?? isr[0]) : entry.leader;
  const leaderless = stated === undefined || stated === null || stated === -1;
  if (!leaderless && !replicas.includes(stated) && !removing.includes(stated)) {
    throw fault(`the leader of ${partitionName(entry)}, broker ${stated}, is not one of its replicas`);
  }
  return {
    topic,
    partition,
    replicas,
    leader: leaderless ? null : live.has(stated) ? stated : (isr[0] ?? null),
    // Without a leader, the last ISR says which brokers have the data.
    isr: leaderless ? (entry.isr ?? isr) : isr,
    adding,
    removing,
    ...(entry.observers && { observers: entry.observers }),
    // A file that was edited by hand may have outgrown it.
    ...(orderBefore?.length === replicas.length && sameMembers(orderBefore, replicas) && { orderBefore }),
    sizeBytes: entry.size_bytes ?? undefined,
    bytesInPerSec: entry.bytes_in_per_sec ?? undefined,
    bytesOutPerSec: entry.bytes_out_per_sec ?? undefined,
    ...(typeof entry.leader_cpu_cores === "number" && {
      leaderCpuCores: entry.leader_cpu_cores,
      followerCpuCores: entry.follower_cpu_cores ?? 0,
    }),
  };
}
