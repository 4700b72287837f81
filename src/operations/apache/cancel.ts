import { pollUntil } from "../../model/clock.ts";
import type { PartitionState, Reassignment } from "../../model/cluster/cluster.ts";
import { byPartitionName, comparePartitions, type PartitionRef, partitionName } from "../../model/cluster/partition.ts";
import type { SavedMove } from "../../model/cluster/reassignment.ts";
import { type Placement, placementsOf, replicaName } from "../../model/cluster/reassignment.ts";
import { sameMembers, sameOrder, unique, without } from "../../model/collections.ts";
import type { OperatorError } from "../../model/errors.ts";
import { TerseError } from "../../model/script-error.ts";
import { counted, linesByTopic } from "../../model/words.ts";
import type { RiskyDrop } from "../checks/drops.ts";
import { ACCEPT_DATA_LOSS, dropLines, riskyCancels, riskyCancelsViaController } from "../checks/drops.ts";
import type { Environment } from "../environment.ts";
import { Disks } from "../read/log-dirs.ts";
import { rejectionLines } from "./execute.ts";
import type { Session } from "./session.ts";

const STALE_METADATA_POLLING = { everyMs: 3, withinMs: 3000 };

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

/** The cancels that would lose data or stop writes, and so are left out. */
export function unsafeCancels({ env, viaController }: Session, active: readonly Reassignment[]): Promise<RiskyDrop[]> {
  return (viaController ? riskyCancelsViaController : riskyCancels)(env, active);
}

export function cancelRefused(
  lines: readonly string[],
  cancelled: readonly PartitionRef[],
  advice = "",
): OperatorError {
  return new TerseError(
    "CANCEL_REJECTED",
    [`Error cancelling partition reassignment${lines.length === 1 ? "" : "s"} for:`, ...lines],
    {
      details: linesByTopic(cancelled).map((line) => `cancelled: ${line}`),
      next: `The throttles stay as they are.${advice}`,
    },
  );
}

export const UNSAFE_CANCEL_ADVICE = ` Let these moves finish, or cancel once their original replicas are in sync. ${ACCEPT_DATA_LOSS} cancels them anyway.`;

export async function cancelReassignments(
  session: Session,
  wanted: readonly Reassignment[],
  unsafe: readonly RiskyDrop[],
  moves: readonly SavedMove[],
): Promise<void> {
  const leftRunning = byPartitionName(unsafe);
  const active = wanted.filter((move) => !leftRunning.has(partitionName(move)));
  const rejections = await session.env.cluster.reassign(
    active.map(({ topic, partition }) => ({ topic, partition, replicas: null })),
  );
  const refused = byPartitionName(rejections.map(({ item }) => item));
  const cancelled = active.filter((move) => !refused.has(partitionName(move)));
  if (cancelled.length > 0 && !session.viaController) await restoreOrder(session, cancelled, moves);
  const lines = [...dropLines(unsafe), ...rejectionLines(rejections)];
  if (lines.length > 0) throw cancelRefused(lines, cancelled, unsafe.length > 0 ? UNSAFE_CANCEL_ADVICE : "");
}

/** Kafka keeps the mid-move order. A plan's `from` has the original; without one, a leader not in front gives it away. */
async function restoreOrder(
  { env }: Session,
  cancelled: readonly Reassignment[],
  moves: readonly SavedMove[],
): Promise<void> {
  const planned = byPartitionName(moves);
  const states = byPartitionName(await statesOnceCancelled(env, cancelled));
  const reverted = cancelled.flatMap((move) => {
    const [state, from] = [states.get(partitionName(move)), planned.get(partitionName(move))?.from];
    // One that ended just before the cancel is on its target, and the old list would be a new move.
    if (!state || !sameOrder(state.replicas, without(move.replicas, move.adding))) return [];
    return { ...state, original: from && sameMembers(from, state.replicas) ? from : undefined };
  });
  const rejections = await env.cluster.reassign(
    reverted.flatMap(({ topic, partition, replicas, original }) =>
      original && !sameOrder(original, replicas) ? { topic, partition, replicas: original } : [],
    ),
  );
  const reordered = [
    ...rejections.map(({ item }) => item),
    ...reverted.filter(({ original, leader, replicas }) => !original && leader !== null && leader !== replicas[0]),
  ];
  if (reordered.length === 0) return;
  env.reporter.warn({
    code: "ORDER_CHANGED",
    message: `Kafka keeps the mid-move order of the replicas, so ${counted(reordered.length, "partition")} may now prefer another leader:`,
    details: linesByTopic(reordered),
    next: "To put the order back, --execute the assignment that was saved for rollback.",
  });
}

/** A broker's metadata shows the mid-move lists for a moment longer. */
function statesOnceCancelled(
  { cluster, clock }: Environment,
  cancelled: readonly Reassignment[],
): Promise<readonly PartitionState[]> {
  const widened = byPartitionName(cancelled.filter(({ adding }) => adding.length > 0));
  const topics = unique(cancelled.map(({ topic }) => topic));
  const isStale = (state: PartitionState): boolean =>
    sameOrder(state.replicas, widened.get(partitionName(state))?.replicas ?? []);
  const read = async (): Promise<readonly PartitionState[]> => (await cluster.describeTopics(topics)).partitions;
  return pollUntil(clock, STALE_METADATA_POLLING, read, (states) => !states.some(isStale));
}
