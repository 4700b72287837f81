import { type Reassignment, targetOf } from "../model/cluster.ts";
import { sameMembers, sameOrder, unique, without } from "../model/collections.ts";
import { byPartitionName, comparePartitions, type PartitionRef, partitionName } from "../model/partition.ts";
import type { SavedMove } from "../model/plan.ts";
import { type Placement, placementsOf, replicaName } from "../model/reassignment.ts";
import { TerseError } from "../model/script-error.ts";
import { counted, linesByTopic } from "../model/words.ts";
import { Disks } from "./log-dirs.ts";
import { rejectionLines } from "./script-execute.ts";
import { describeVisible, type Session } from "./script-session.ts";

/** What `--cancel` finds to stop, among a plan's moves, or without a plan, in the whole cluster. */
export interface Active {
  readonly reassignments: readonly Reassignment[];
  /** The reassignments that go on. */
  readonly others: readonly Reassignment[];
  /** Replicas that are changing directory, each with the one that it is in. */
  readonly placements: readonly Placement[];
}

export async function findActive({ env, live }: Session, moves: readonly SavedMove[] | undefined): Promise<Active> {
  const running = (await env.cluster.listReassignments()).sort(comparePartitions);
  const named = byPartitionName<PartitionRef>(moves ?? running);
  const wanted = moves && placementsOf(moves);
  const brokers = live.filter((id) => wanted?.some(({ broker }) => broker === id) ?? true);
  const disks = await Disks.read(env.cluster, brokers, wanted && [...byPartitionName(wanted).values()]);
  const replicas = wanted && new Set(wanted.map(replicaName));
  return {
    reassignments: running.filter((move) => named.has(partitionName(move))),
    others: running.filter((move) => !named.has(partitionName(move))),
    placements: disks.leaving().filter((copy) => replicas?.has(replicaName(copy)) ?? true),
  };
}

export async function cancelReassignments(
  session: Session,
  active: readonly Reassignment[],
  moves: readonly SavedMove[],
): Promise<void> {
  const rejections = await session.env.cluster.reassign(
    active.map(({ topic, partition }) => ({ topic, partition, replicas: null })),
  );
  const refused = byPartitionName(rejections.map(({ item }) => item));
  const cancelled = active.filter((move) => !refused.has(partitionName(move)));
  if (cancelled.length > 0 && !session.viaController) await restoreOrder(session, cancelled, moves);
  if (rejections.length === 0) return;
  throw new TerseError(
    "CANCEL_REJECTED",
    [
      `Error cancelling partition reassignment${rejections.length === 1 ? "" : "s"} for:`,
      ...rejectionLines(rejections),
    ],
    { details: linesByTopic(cancelled).map((line) => `cancelled: ${line}`), next: "The throttles stay as they are." },
  );
}

/** Kafka keeps the mid-move order. A plan's `from` has the original; without one, a leader that is not first gives it away. */
async function restoreOrder(
  { env }: Session,
  cancelled: readonly Reassignment[],
  moves: readonly SavedMove[],
): Promise<void> {
  const planned = byPartitionName(moves);
  const states = byPartitionName(await describeVisible(env.cluster, unique(cancelled.map(({ topic }) => topic))));
  // One that ended just before the cancel is on its target, and the old list would be a new move.
  const reverted = cancelled
    .filter((move) => !sameOrder(states.get(partitionName(move))?.replicas ?? [], targetOf(move)))
    .map((move) => {
      const [left, from] = [without(move.replicas, move.adding), planned.get(partitionName(move))?.from];
      return { ...move, left, original: from && sameMembers(from, left) ? from : undefined };
    });
  const rejections = await env.cluster.reassign(
    reverted.flatMap(({ topic, partition, left, original }) =>
      original && !sameOrder(original, left) ? { topic, partition, replicas: original } : [],
    ),
  );
  const reordered = [
    ...rejections.map(({ item }) => item),
    ...reverted.filter(
      (move) => !move.original && (states.get(partitionName(move))?.leader ?? move.left[0]) !== move.left[0],
    ),
  ];
  if (reordered.length === 0) return;
  env.reporter.warn({
    code: "ORDER_CHANGED",
    message: `Kafka keeps the mid-move order of the replicas, so ${counted(reordered.length, "partition")} may now prefer another leader:`,
    details: linesByTopic(reordered),
    next: "To put the order back, --execute the assignment that was saved for rollback.",
  });
}
