import type { Cluster, ReassignmentTarget, Rejection } from "../model/cluster/cluster.ts";
import { type BrokerId, byPartitionName, partitionName } from "../model/cluster/partition.ts";
import { ANY_DIR, type Placement } from "../model/cluster/reassignment.ts";
import { groupBy, sameOrder } from "../model/collections.ts";
import { LOG_DIR_RATE_KEY } from "../model/config/keys.ts";
import { ClusterError } from "../model/errors.ts";
import { arrivalsOf, changingDirOn, type Move } from "../model/operation/plan.ts";
import type { Undo } from "../state/records.ts";
import type { Observation } from "./run.ts";

/** Moves of a replica between two log directories of its broker. Each follows the move between brokers, if any. */

export function isDirMoveOnly({ logDirs, from, replicas }: Move): boolean {
  return logDirs !== undefined && sameOrder(from, replicas);
}

/** The replicas that are not in their directory yet. A new one that shows nowhere is taken to be in its own. */
export function pendingDirMoves(move: Move, { copies }: Observation): Placement[] {
  return arrivalsOf(move).filter((placement) => {
    const copy = copies.copyOf(placement);
    return copy ? copy.dir !== placement.dir : move.from.includes(placement.broker);
  });
}

/** What is left of a move whose replicas are on their brokers. That includes a new one in the wrong directory. */
export function dirMoveLeft(move: Move, seen: Observation): Move {
  const pending = pendingDirMoves(move, seen);
  const logDirs = move.replicas.map((id) => pending.find(({ broker }) => broker === id)?.dir ?? ANY_DIR);
  return { ...move, from: move.replicas, logDirs };
}

/** Directory moves outside the window, on brokers that we throttle. The throttle stays until they end. */
export function untrackedDirMoves({ copies, undo }: Observation, tracked: readonly Move[]): Move[] {
  const [throttled, names] = [dirThrottledBrokers(undo), byPartitionName(tracked)];
  return copies
    .leaving()
    .filter((copy) => throttled.includes(copy.broker) && !names.has(partitionName(copy)))
    .map(({ topic, partition, broker, dir, sizeBytes }) => {
      return { topic, partition, from: [broker], replicas: [broker], logDirs: [dir], source: broker, sizeBytes };
    });
}

export function dirThrottledBrokers(undo: readonly Undo[]): BrokerId[] {
  return undo.filter(({ key }) => key === LOG_DIR_RATE_KEY).map(({ resource }) => Number(resource.name));
}

/** The brokers that are moving this partition between directories, or may be: one that does not answer keeps its throttle. */
function brokersChangingDir(move: Move, seen: Observation): BrokerId[] {
  const { copies, logDirs, started } = seen;
  return pendingDirMoves(move, seen)
    .filter((placement) =>
      logDirs.has(placement.broker)
        ? copies.futureOf(placement)?.dir === placement.dir
        : started.has(partitionName(move)),
    )
    .map(({ broker }) => broker);
}

/** Of a move whose replicas are on their brokers. Undefined once they are in their directories too. */
export function dirStageOf(move: Move, seen: Observation): "changing-dir" | "misplaced" | undefined {
  if (pendingDirMoves(move, seen).length === 0) return undefined;
  return brokersChangingDir(move, seen).length > 0 ? "changing-dir" : "misplaced";
}

/** Naming the directory that a replica is in cancels its move to another. */
export function dirCancels(move: Move, seen: Observation): Placement[] {
  return pendingDirMoves(move, seen).flatMap((placement) =>
    seen.copies.futureOf(placement)?.dir === placement.dir ? (seen.copies.copyOf(placement) ?? []) : [],
  );
}

/** A broker remembers the directory for a replica that it has yet to create, so that it is copied only once. */
export function initialDirs(move: Move, { copies }: Observation): Placement[] {
  return arrivalsOf(move).filter((placement) => !move.from.includes(placement.broker) && !copies.copyOf(placement));
}

/** Only a broker that is down stops a directory move; one that is excluded does not. */
export function losesDirMove(move: Move, lost: readonly BrokerId[], { liveBrokers }: Observation): boolean {
  return changingDirOn(move).some((id) => lost.includes(id) && !liveBrokers.has(id));
}

/** Tells brokers their directories. What is returned must not be reassigned, or it could land on a full disk. */
export async function assignLogDirs(
  cluster: Cluster,
  placements: readonly Placement[],
): Promise<Rejection<ReassignmentTarget>[]> {
  const answers = [...groupBy(placements, ({ broker }) => broker)].map(([id, items]) =>
    cluster.moveToLogDirs(id, items).catch((error: unknown) => {
      if (!(error instanceof ClusterError)) throw error;
      return items.map((item) => ({ item, error }));
    }),
  );
  return (await Promise.all(answers))
    .flat()
    .filter(({ error }) => error.code !== "REPLICA_NOT_AVAILABLE")
    .map(({ item, error }) => ({
      item: { topic: item.topic, partition: item.partition, replicas: null },
      error: error.code === "KAFKA_STORAGE_ERROR" ? diskFailed(item) : error,
    }));
}

/** Kafka calls this retriable, but an offline directory stays so until its broker restarts. */
function diskFailed({ broker, dir }: Placement): ClusterError {
  const message = `it cannot go to ${dir}, since that or another log directory of broker ${broker} is offline`;
  return new ClusterError({ code: "KAFKA_STORAGE_ERROR", message }, { retriable: false });
}
