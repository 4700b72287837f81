import { range, seededRandom } from "./random.ts";
import { snapshotOf } from "./snapshots.ts";

/** Uneven and one-broker racks, more replicas than racks, mixed factors and zero sizes; with `faults`, also tight disks, dead and excluded brokers. */
export function randomCluster(seed: number, { mostBrokers = 12, mostPartitions = 60, faults = true } = {}) {
  const random = seededRandom(seed);
  const rackCount = random.int(0, 4);
  const brokers = range(random.int(4, mostBrokers), 1).map((id) => ({
    id,
    rack: rackCount ? `rack-${random.int(1, rackCount)}` : undefined,
    live: !(faults && random.chance(0.08)),
    excluded: faults && random.chance(0.05),
    diskBytes: faults ? random.pick([1500, 4000, 9000]) : undefined,
  }));
  const ids = brokers.map(({ id }) => id);
  const partitions = range(random.int(1, mostPartitions)).map(() => ({
    topic: `topic-${random.int(1, 5)}`,
    replicas: random.shuffled(ids).slice(0, random.pick([1, 2, 2, 3, 3, 3, 4])),
    sizeBytes: random.chance(0.2) ? 0 : random.int(1, 100),
    bytesInPerSec: random.int(0, 9),
  }));
  return {
    random,
    leaving: random.shuffled(ids).slice(0, random.int(1, 2)),
    snapshot: snapshotOf(brokers, partitions),
  };
}

export const countOf = (items, matches) => items.filter(matches).length;

/** The rack rule, stated apart from the planner: no new replica could have gone to a rack with fewer live ones. */
export function obeysRackRule({ snapshot, leaving }, from: number[], replicas: number[]) {
  const broker = (id) => snapshot.brokers.find((other) => other.id === id);
  return replicas
    .filter((id) => !from.includes(id))
    .every((added) => {
      const heldIn = (rack) => countOf(replicas, (id) => id !== added && broker(id).live && broker(id).rack === rack);
      const open = snapshot.brokers.filter(
        ({ id, live, excluded }) => live && !excluded && !leaving.includes(id) && !replicas.includes(id),
      );
      return open.every(({ rack }) => heldIn(rack) >= heldIn(broker(added).rack));
    });
}

/** The cluster once the moves are made and their replicas in sync. */
export function afterMoves(snapshot, moves) {
  const planned = new Map(moves.map((move) => [`${move.topic}-${move.partition}`, move]));
  const partitions = snapshot.partitions.map((partition) => {
    const move = planned.get(`${partition.topic}-${partition.partition}`);
    if (!move) return partition;
    const isr = move.replicas.filter((id) => partition.isr.includes(id) || !partition.replicas.includes(id));
    return { ...partition, replicas: move.replicas, isr, leader: isr[0] };
  });
  return { ...snapshot, partitions };
}
