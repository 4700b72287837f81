import { hasSeveralDirs } from "../../model/cluster/log-dirs.ts";
import { comparePartitions } from "../../model/cluster/partition.ts";
import { policyDocument } from "../../model/cluster/placement-policy.ts";
import type { SavedSnapshot } from "../../model/cluster/quorum.ts";
import { ANY_DIR } from "../../model/cluster/reassignment.ts";
import { type Directory, type DirsByBroker, isMoving, type Partition } from "../../model/cluster/snapshot.ts";

/** JSON that `readSnapshot` reads back whole: sorted, a broker or partition to a line, so that it diffs well. */
export function formatSnapshot(snapshot: SavedSnapshot): string {
  const brokers = snapshot.brokers
    .toSorted((a, b) => a.id - b.id)
    .map((broker) => ({
      id: broker.id,
      rack: broker.rack,
      state: broker.live ? undefined : "dead",
      disk_bytes: broker.diskBytes,
      other_bytes: broker.otherBytes || undefined,
      cpu_cores: broker.cpuCores,
      cpu_used_cores: rounded(broker.cpuUsedCores),
      excluded: broker.excluded || undefined,
      demoted: broker.demoted || undefined,
      cordoned: broker.cordoned || undefined,
      replaced_by: broker.replacedBy,
      unregistered: broker.unregistered || undefined,
      log_dirs: hasSeveralDirs(broker)
        ? broker.logDirs?.toSorted((a, b) => (a.path < b.path ? -1 : 1)).map(dirJson)
        : undefined,
      offline_log_dirs: broker.offlineLogDirs?.length ? broker.offlineLogDirs : undefined,
    }));
  const partitions = snapshot.partitions.toSorted(comparePartitions).map((partition) => ({
    topic: partition.topic,
    partition: partition.partition,
    replicas: partition.replicas,
    leader: partition.leader,
    isr: partition.isr,
    ...(isMoving(partition) && { adding: partition.adding, removing: partition.removing }),
    observers: partition.observers,
    order_before_demotion: partition.orderBefore,
    min_isr: snapshot.minIsrs?.get(partition.topic),
    log_dirs: positional(partition, partition.dirs),
    future_log_dirs: positional(partition, partition.futureDirs),
    size_bytes: partition.localBytes ?? partition.sizeBytes,
    largest_replica_bytes: partition.localBytes === undefined ? undefined : partition.sizeBytes,
    bytes_in_per_sec: partition.bytesInPerSec,
    bytes_out_per_sec: partition.bytesOutPerSec,
    leader_cpu_cores: rounded(partition.leaderCpuCores),
    follower_cpu_cores: rounded(partition.followerCpuCores),
  }));
  const heading = {
    version: 1,
    cluster_id: snapshot.clusterId,
    taken_at: snapshot.takenAt,
    partial: snapshot.partial,
    peak_of_seconds: snapshot.peakOfMs && snapshot.peakOfMs / 1000,
    controller_quorum: snapshot.quorum,
    rack_bound_topics: snapshot.rackBoundTopics,
    placement: snapshot.placement && policyDocument(snapshot.placement),
    follower_fetching: snapshot.followerFetching,
    broker_settings: snapshot.factorSettings,
    live_settings: Object.keys(snapshot.liveSettings ?? {}).length > 0 ? snapshot.liveSettings : undefined,
  };
  const lines = (items: readonly object[]): string =>
    `[${items.map((item) => `\n${JSON.stringify(item)}`).join(",")}\n]`;
  return `${JSON.stringify(heading).slice(0, -1)},\n"brokers":${lines(brokers)},\n"partitions":${lines(partitions)}}\n`;
}

function rounded(cores: number | undefined): number | undefined {
  return cores && Number(cores.toPrecision(5));
}

function dirJson({ path, volume, diskBytes, otherBytes, cordoned, excluded }: Directory): object {
  return {
    path,
    volume,
    disk_bytes: diskBytes,
    other_bytes: otherBytes || undefined,
    cordoned: cordoned || undefined,
    excluded: excluded || undefined,
  };
}

function positional({ replicas }: Partition, dirs: DirsByBroker | undefined): string[] | undefined {
  return dirs && replicas.map((id) => dirs.get(id) ?? ANY_DIR);
}
