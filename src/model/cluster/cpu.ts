import { ascending, Tally } from "../collections.ts";
import type { BrokerId } from "./partition.ts";
import type { Partition, Snapshot } from "./snapshot.ts";

/** What a byte costs, relative to the others. These are the weights that Cruise Control has long used. */
const WEIGHT = { produced: 0.7, sent: 0.15, replicated: 0.15 };
/** CPU beyond this many times the median broker's cost for the same traffic is other work, which no move takes along. */
const MOST_COST_FACTOR = 10;

function leaderWork({ bytesInPerSec = 0, bytesOutPerSec = 0, replicas }: Partition): number {
  return WEIGHT.produced * bytesInPerSec + WEIGHT.sent * (bytesOutPerSec + bytesInPerSec * (replicas.length - 1));
}

function followerWork({ bytesInPerSec = 0 }: Partition): number {
  return WEIGHT.replicated * bytesInPerSec;
}

/**
 * Shares each broker's `cpuUsedCores` among its replicas by their traffic. Following a partition costs what it does on
 * the cheapest of its brokers, and the partitions that a broker leads take the rest, so that the parts add up again.
 * Unless every broker with traffic has been measured, no partition is given any.
 */
export function withPartitionCpu<T extends Pick<Snapshot, "brokers" | "partitions">>(snapshot: T): T {
  const used = new Map(snapshot.brokers.map(({ id, cpuUsedCores }) => [id, cpuUsedCores]));
  const live = new Set(snapshot.brokers.filter((broker) => broker.live).map(({ id }) => id));
  const followersOf = ({ replicas, leader }: Partition): BrokerId[] =>
    leader === null ? [] : replicas.filter((id) => id !== leader && live.has(id));
  const [led, followed, followerCores] = [new Tally<BrokerId>(), new Tally<BrokerId>(), new Tally<BrokerId>()];
  for (const partition of snapshot.partitions) {
    if (partition.leader !== null) led.add(partition.leader, leaderWork(partition));
    for (const id of followersOf(partition)) followed.add(id, followerWork(partition));
  }
  const workOf = (id: BrokerId): number => led.of(id) + followed.of(id);
  const busy = [...live].filter((id) => workOf(id) > 0);
  if (busy.length === 0 || busy.some((id) => used.get(id) === undefined)) return snapshot;

  const coresOf = (id: BrokerId): number => used.get(id) ?? 0;
  const costOf = (id: BrokerId): number => (workOf(id) > 0 ? coresOf(id) / workOf(id) : Infinity);
  const medianCost = ascending(busy.map(costOf))[busy.length >> 1] ?? 0;
  const asFollower = snapshot.partitions.map((partition) => {
    const cores = followerWork(partition) * Math.min(medianCost, ...partition.replicas.map(costOf));
    for (const id of followersOf(partition)) followerCores.add(id, cores);
    return cores;
  });
  const leaderCostOf = (id: BrokerId | null): number =>
    id === null || led.of(id) === 0
      ? medianCost
      : Math.min(MOST_COST_FACTOR * medianCost, Math.max(0, coresOf(id) - followerCores.of(id)) / led.of(id));
  const partitions = snapshot.partitions.map((partition, at) => ({
    ...partition,
    leaderCpuCores: leaderWork(partition) * leaderCostOf(partition.leader),
    followerCpuCores: asFollower[at],
  }));
  return { ...snapshot, partitions };
}
