import { sum, Tally } from "../model/collections.ts";
import { busiestBrokerBytes } from "../model/estimate.ts";
import { type BrokerId, byPartitionName, partitionName } from "../model/partition.ts";
import { addedBy, type BrokerLoad, bytesCopiedBy, type Move, type PlanSummary } from "../model/plan.ts";
import type { Partition, Snapshot } from "../model/snapshot.ts";

/** Setting a throttle, starting a fetcher and joining the ISR take about this long, however small the partitions. */
const START_UP_MS = 3000;
const MS_PER_MOVE = 30;

export function summarizePlan(
  snapshot: Snapshot,
  moves: readonly Move[],
  leaving: readonly BrokerId[],
  throttleBytesPerSec: number,
): PlanSummary {
  const planned = byPartitionName(moves);
  const before = loadsOf(snapshot.partitions, ({ replicas }) => replicas);
  const after = loadsOf(
    snapshot.partitions,
    (partition) => (planned.get(partitionName(partition)) ?? partition).replicas,
  );
  const copyingMs = (1000 * busiestBrokerBytes(moves)) / throttleBytesPerSec;
  const forcedCopies = ({ from, replicas }: Move): number =>
    Math.max(0, replicas.length - from.filter((id) => !leaving.includes(id)).length);
  return {
    clusterId: snapshot.clusterId,
    moves,
    replicasMoved: sum(moves, (move) => addedBy(move).length),
    leadersChanged: moves.filter(({ from, replicas }) => from[0] !== replicas[0]).length,
    bytesToCopy: sum(moves, bytesCopiedBy),
    leastBytes: sum(moves, (move) => move.sizeBytes * forcedCopies(move)),
    unsizedMoves: snapshot.partitions.filter(
      (partition) => partition.sizeBytes === undefined && planned.has(partitionName(partition)),
    ).length,
    throttleBytesPerSec,
    expectedMs: moves.length === 0 ? 0 : Math.round(START_UP_MS + Math.max(copyingMs, MS_PER_MOVE * moves.length)),
    brokers: snapshot.brokers
      .toSorted((a, b) => a.id - b.id)
      .map(({ id, rack, live, excluded, cordoned, diskBytes, otherBytes = 0 }) => ({
        id,
        rack,
        live,
        leaving: leaving.includes(id),
        excluded: Boolean(excluded || cordoned),
        diskBytes,
        otherBytes,
        before: before(id),
        after: after(id),
      })),
  };
}

function loadsOf(
  partitions: readonly Partition[],
  replicasOf: (partition: Partition) => readonly BrokerId[],
): (id: BrokerId) => BrokerLoad {
  const [replicas, leaders, bytes] = [new Tally<BrokerId>(), new Tally<BrokerId>(), new Tally<BrokerId>()];
  for (const partition of partitions) {
    for (const [position, id] of replicasOf(partition).entries()) {
      replicas.add(id);
      bytes.add(id, partition.sizeBytes ?? 0);
      if (position === 0) leaders.add(id);
    }
  }
  return (id) => ({ replicas: replicas.of(id), leaders: leaders.of(id), bytes: bytes.of(id) });
}
