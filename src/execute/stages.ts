import { targetOf } from "../model/cluster/cluster.ts";
import { riskOfDrop } from "../model/cluster/drop-guard.ts";
import { type BrokerId, partitionName } from "../model/cluster/partition.ts";
import type { Placement } from "../model/cluster/reassignment.ts";
import { isOfEarlierTopic } from "../model/cluster/topic-ids.ts";
import { sameMembers, sameOrder, without } from "../model/collections.ts";
import { THROTTLE_WINDOW_MS } from "../model/config/keys.ts";
import {
  addedBy,
  changingDirOn,
  copiedTo,
  droppedBy,
  handsOverFirst,
  listWhileCopying,
  type Move,
} from "../model/operation/plan.ts";
import { formatDuration } from "../model/units.ts";
import { brokersPhrase, brokersThat } from "../model/words.ts";
import { dirCancels, dirMoveLeft, dirStageOf, isDirMoveOnly, losesDirMove, pendingDirMoves } from "./log-dir-moves.ts";
import type { Aim, CopyRate, Observation, Skip, Stage, Tracked } from "./run.ts";

/** Reassignments come from the controller and replica lists from a broker's cache; so long they may disagree. */
export const METADATA_LAG_MS = 5000;
const ELECTION_TIMEOUT_MS = 10_000;
const LEADERLESS_TIMEOUT_MS = 15_000;

/**
 * The aim, or what a run has come to by itself. "replan" leaves the moves in flight
 * running, and returns for a new plan.
 */
export type Mode = Aim | "replan";

export type Decision =
  /** Submit it, once its throttle has been read back. */
  | "start"
  | "wait"
  /** Leave it running when we go. */
  | "leave"
  /** Make its sender the leader. */
  | "hand-over"
  /** Put its new replicas in their planned order. */
  | "finalize"
  | "cancel"
  /** Put its original replicas back in their order. */
  | "reorder"
  | "elect"
  | "done"
  | "requeue"
  | Omit<Skip, "move">;

/** A move's stage is derived from what is observed, so a crash needs no special case. */
export function stageOf(move: Move, seen: Observation): Stage {
  const isOurList = (list: readonly BrokerId[]): boolean =>
    sameOrder(list, move.replicas) || sameOrder(list, listWhileCopying(move));
  const reassignment = seen.reassignments.get(partitionName(move));
  if (isOfEarlierTopic(move, seen.partitions.get(partitionName(move)))) return "gone";
  if (isDirMoveOnly(move)) return stageOfDirMove(move, seen);
  if (reassignment && isOurList(targetOf(reassignment))) return "moving";
  if (reassignment) return mayRedirect(move, seen) ? "unstarted" : "busy";
  const partition = seen.partitions.get(partitionName(move));
  if (!partition) return "gone";
  if (sameOrder(partition.replicas, move.replicas)) return dirStageOf(move, seen) ?? "arrived";
  if (isOurList(partition.replicas)) return "copied";
  return sameMembers(partition.replicas, move.from) ? "unstarted" : "elsewhere";
}

/** It changes no replica list, so their order is not its business, and any reassignment is someone else's. */
function stageOfDirMove(move: Move, seen: Observation): Stage {
  const partition = seen.partitions.get(partitionName(move));
  const stage = dirStageOf(move, seen);
  if (stage === "changing-dir" && partition) return stage;
  if (seen.reassignments.has(partitionName(move))) return "busy";
  if (!partition) return "gone";
  return without(changingDirOn(move), partition.replicas).length === 0 ? (stage ?? "arrived") : "elsewhere";
}

export function isCopying(stage: Stage | undefined): boolean {
  return stage === "moving" || stage === "changing-dir";
}

/** A move that has just ended looks moved elsewhere, until the metadata follows. */
export function hasArrived({ stage, abandoned }: Tracked): boolean {
  return stage === "arrived" || stage === "copied" || (stage === "elsewhere" && !abandoned);
}

export function observeMove(tracked: Tracked, seen: Observation, dead: readonly BrokerId[], nowMs: number): Tracked {
  const { move } = tracked;
  const stage = stageOf(move, seen);
  const partition = seen.partitions.get(partitionName(move));
  const isLeaderless = partition?.leader === null;
  const isStranded =
    stage === "misplaced" || stage === "changing-dir"
      ? losesDirMove(dirMoveLeft(move, seen), dead, seen)
      : addedBy(move).some((id) => dead.includes(id)) &&
        (stage === "unstarted" || (stage === "moving" && mayCancel(move, seen)));
  return {
    ...tracked,
    stage,
    stageSinceMs: stage === tracked.stage ? tracked.stageSinceMs : nowMs,
    seenMoving: tracked.seenMoving || stage === "moving",
    seenListed: tracked.seenListed || (partition !== undefined && !sameOrder(partition.replicas, move.from)),
    seenChangingDir: tracked.seenChangingDir || dirCancels(move, seen).length > 0,
    leaderlessSinceMs: isLeaderless ? (tracked.leaderlessSinceMs ?? nowMs) : undefined,
    abandoned: tracked.abandoned || isStranded,
    copyRate: stage === "moving" ? copyRateOf(tracked, seen, nowMs) : tracked.copyRate,
    sizeBytes: seen.leaderBytes.get(partitionName(move)) ?? tracked.sizeBytes,
  };
}

function copyRateOf({ move, copyRate }: Tracked, seen: Observation, nowMs: number): CopyRate | undefined {
  if (copyRate && nowMs - copyRate.atMs < THROTTLE_WINDOW_MS) return copyRate;
  const name = partitionName(move);
  const [copiedBytes, leaderBytes] = [seen.copiedBytes.get(name), seen.leaderBytes.get(name)];
  if (copiedBytes === undefined || leaderBytes === undefined) return undefined;
  const reading = { atMs: nowMs, copiedBytes, leaderBytes };
  if (!copyRate) return reading;
  const copies = Math.max(1, addedBy(move).length);
  const rateOf = (bytes: number): number => (1000 * Math.max(0, bytes)) / (nowMs - copyRate.atMs) / copies;
  // What the in-sync followers fetch is charged to the throttle too.
  const [writes, followers] = [rateOf(leaderBytes - copyRate.leaderBytes), move.from.length - 1];
  return {
    ...reading,
    bytesPerSec: rateOf(copiedBytes - copyRate.copiedBytes) + writes * followers,
  };
}

export function decideMove(tracked: Tracked, mode: Mode, seen: Observation, nowMs: number): Decision {
  const { move, stage, seenMoving, abandoned, preempted, stageSinceMs = nowMs } = tracked;
  const name = partitionName(move);
  const partition = seen.partitions.get(name);
  const isHandingOver = tracked.handOverSinceMs !== undefined;
  // A hand-over that Kafka refuses is given up in time, and the move goes ahead without it.
  const refusal = seen.results.rejectedTargets.find(
    ({ item, error }) => !error.retriable && partitionName(item) === name && !isHandingOver,
  )?.error.message;
  const isLeaving = mode === "stop" || mode === "replan";
  const isWithdrawn = isHandingOver && mode !== "finish" && mode !== "stop";
  const isReverting = mode === "cancel" || abandoned || preempted || isWithdrawn;
  const mayBeStale = nowMs - stageSinceMs < METADATA_LAG_MS;
  const hasTimeLeft = nowMs - stageSinceMs < ELECTION_TIMEOUT_MS;
  const skipUnlessStale = (reason: Skip["reason"]): Decision => {
    if (mode === "stop") return "requeue";
    return mayBeStale ? "wait" : { reason };
  };
  const needsElection = ([preferred = -1]: readonly BrokerId[]): boolean =>
    mode !== "stop" &&
    hasTimeLeft &&
    !seen.demoted?.includes(preferred) &&
    partition?.leader !== preferred &&
    (partition?.isr.includes(preferred) ?? false);

  const staysLeaderless = nowMs - (tracked.leaderlessSinceMs ?? nowMs) >= LEADERLESS_TIMEOUT_MS;
  if (staysLeaderless && seen.skipOffline && mode === "finish") return { reason: "offline" };

  switch (stage) {
    case "moving":
      if (isReverting && refusal === undefined && mayCancel(move, seen)) return "cancel";
      if (isLeaving || mode === "cancel") return "leave";
      return move.handsOver && !handsOverFirst(move) && needsElection([move.source]) ? "hand-over" : "wait";
    case "copied":
      return refusal === undefined || mayBeStale ? "finalize" : { reason: "refused", detail: refusal };
    case "arrived":
      return sameOrder(partition?.replicas ?? [], move.replicas) && needsElection(move.replicas) ? "elect" : "done";
    case "changing-dir":
      if (abandoned) return { reason: "dead" };
      if (preempted && refusal === undefined) return "cancel";
      if (mode !== "cancel") return isLeaving ? "leave" : "wait";
      if (!hasTimeLeft || pendingDirMoves(move, seen).every(({ broker }) => !seen.liveBrokers.has(broker)))
        return "leave";
      return "cancel";
    case "busy":
      return seenMoving ? { reason: "changed" } : "requeue";
    case "elsewhere":
      return skipUnlessStale("changed");
    case "gone":
      return skipUnlessStale("deleted");
  }

  // Not at the first refusal: the controller learns of a lifted cordon only with the broker's next heartbeat.
  if (refusal !== undefined && abandoned) return { reason: "dead" };
  // A cordon refuses even the old order, which the move would change again anyway.
  if (refusal !== undefined && preempted && mode !== "cancel") return "requeue";
  if (refusal !== undefined && !mayBeStale) return { reason: "refused", detail: refusal };
  const wasCopying = stage === "misplaced" ? tracked.seenChangingDir : seenMoving;
  // A disk that fails ends a directory move too, and asking again brings Kafka's word for that.
  const hasFailedDisk = pendingDirMoves(move, seen).some(({ broker }) =>
    seen.logDirs.get(broker)?.some((dir) => dir.offline),
  );
  if (wasCopying && !isReverting && !(stage === "misplaced" && hasFailedDisk)) return skipUnlessStale("cancelled");
  if (mode === "finish" && !isReverting) return "start";
  // A submission whose reply was lost may yet land, and must find its throttle.
  const mayLand =
    nowMs - (tracked.submittedAtMs ?? -Infinity) < METADATA_LAG_MS && !wasCopying && refusal === undefined;
  if (mayLand) return mode === "stop" ? "leave" : "wait";
  // A list in its old order may still be the one from before the move, and not what the cancel has left.
  if (stage === "unstarted" && seenMoving && !tracked.seenListed && mayBeStale && mode !== "stop") return "wait";

  const reverted: Decision = abandoned ? { reason: "dead" } : "requeue";
  if (!isReverting || !seen.started.has(name) || stage === "misplaced") return reverted;
  // Kafka's cancel keeps the mid-move order, by which we or the controller may have elected another leader.
  if (sameOrder(partition?.replicas ?? [], move.from))
    return (move.handsOver || move.source === move.from[0]) && needsElection(move.from) ? "elect" : reverted;
  if (hasTimeLeft) return "reorder";
  return abandoned || preempted || (isWithdrawn && mode !== "cancel")
    ? reverted
    : { reason: "refused", detail: "its replica order could not be restored" };
}

/** Whether a move that is ready to start must first have its sender elected, since that sender leaves. */
export function awaitsHandOver(tracked: Tracked, seen: Observation, nowMs: number): boolean {
  const { move, stage, submittedAtMs, handOverSinceMs } = tracked;
  if (!handsOverFirst(move) || stage !== "unstarted") return false;
  // Once the move is submitted, metadata that lags must not have its old list submitted after it.
  if (handOverSinceMs === undefined ? submittedAtMs !== undefined : nowMs - handOverSinceMs >= ELECTION_TIMEOUT_MS)
    return false;
  const name = partitionName(move);
  const { leader, isr = [] } = seen.partitions.get(name) ?? {};
  const { source } = move;
  return leader !== source && isr.includes(source) && !seen.demoted?.includes(source) && !seen.reassignments.has(name);
}

/** Why a move cannot start or finish at present, if one observation shows that. */
export function blockerOf({ move, stage }: Tracked, seen: Observation): string | undefined {
  const name = partitionName(move);
  if (stage !== "moving" && seen.reassignments.has(name) && !mayRedirect(move, seen))
    return `${name} is being moved by someone else`;
  const down = copiedTo(move).filter((id) => !seen.liveBrokers.has(id));
  if (down.length > 0 && stage !== "arrived" && stage !== "copied") {
    const limit =
      seen.deadAfterMs === undefined
        ? ""
        : `; that is given up after ${formatDuration(seen.deadAfterMs)} (--dead-after)`;
    return `${brokersThat(down, "is", "are")} down, and ${name} is to be copied there${limit}`;
  }
  const partition = seen.partitions.get(name);
  // Metadata may still name a leader that is down, and it would come back with no throttle.
  if (partition?.leader === null || (partition && stage === "unstarted" && !seen.liveBrokers.has(partition.leader)))
    return `${name} has no leader to copy from; bring its broker back, delete its topic, or stop and leave it out (in a removal, with --skip-offline)`;
  const isRedirected = (target: Placement): boolean => (seen.copies.futureOf(target)?.dir ?? target.dir) !== target.dir;
  if (pendingDirMoves(move, seen).some(isRedirected))
    return `${name} is being moved to another log directory by someone else`;
  if (!partition || stage !== "unstarted") return undefined;
  const silent = copiedTo(move).filter((id) => !seen.logDirs.has(id));
  if (silent.length > 0)
    return `${brokersThat(silent, "does", "do")} not say whether there is room on disk for ${name}`;

  // Some controllers end a move that drops in-sync replicas without waiting for those that stay.
  const isUp = (id: BrokerId): boolean => move.replicas.length >= move.from.length || seen.logDirs.has(id);
  const drop = { isr: partition.isr, dropped: droppedBy(move), arriving: addedBy(move).length, isUp };
  if (!riskOfDrop({ ...drop, minIsr: move.replicas.length })) return undefined;
  const lagging = without(move.replicas, [...partition.isr.filter(isUp), ...addedBy(move)]);
  return `${outOfSync(name, lagging, seen)}, and would be left with too few copies if it moved now`;
}

export function outOfSync(name: string, ids: readonly BrokerId[], { liveBrokers }: Observation): string {
  const down = ids.filter((id) => !liveBrokers.has(id));
  const cause = down.length > 0 ? ` (${brokersPhrase(down)} ${down.length === 1 ? "is" : "are"} down)` : "";
  return `${name} is out of sync on ${brokersPhrase(ids)}${cause}`;
}

/** Cancelling drops the new replicas, even where the partition lives, or keeps its minimum, by them alone. */
export function mayCancel(move: Move, seen: Observation): boolean {
  const isr = seen.partitions.get(partitionName(move))?.isr ?? [];
  const minIsr = seen.minIsr.get(move.topic) ?? 1;
  return !riskOfDrop({ isr, dropped: addedBy(move), arriving: 0, minIsr, isUp: (id) => seen.logDirs.has(id) });
}

/**
 * Some controllers end a move only when every replica of its target is in sync. One that waits for nothing but a dead
 * broker, which this move drops, would never end, and it may not be safe to cancel. Redirecting it loses nothing.
 */
function mayRedirect(move: Move, { reassignments, partitions, liveBrokers }: Observation): boolean {
  const [running, isr] = [reassignments.get(partitionName(move)), partitions.get(partitionName(move))?.isr];
  if (!running || !isr || !sameMembers(targetOf(running), move.from) || addedBy(move).length === 0) return false;
  return without(running.adding, isr).length === 0 && droppedBy(move).some((id) => !liveBrokers.has(id));
}
