import { targetOf } from "../model/cluster.ts";
import { sameMembers, sameOrder } from "../model/collections.ts";
import { partitionName } from "../model/partition.ts";
import { addedBy, type Move } from "../model/plan.ts";
import { brokersThat } from "../model/words.ts";
import type { Aim, Observation, Skip, Stage, Tracked } from "./run.ts";

/** Reassignments come from the controller and replica lists from a broker's cache; so long they may disagree. */
const METADATA_LAG_MS = 5000;
const ELECTION_PATIENCE_MS = 10_000;
const LEADER_PATIENCE_MS = 15_000;

export type Verdict =
  /** Submit it, once its throttle has been read back. */
  | "start"
  | "wait"
  /** Leave it running when we go. */
  | "leave"
  | "cancel"
  | "reorder"
  | "elect"
  | "done"
  | "requeue"
  | Omit<Skip, "move">;

/** A move's stage is derived from what is observed, so a crash needs no special case. */
export function stageOf(move: Move, seen: Observation): Stage {
  const reassignment = seen.reassignments.get(partitionName(move));
  if (reassignment) return sameOrder(targetOf(reassignment), move.replicas) ? "moving" : "busy";
  const partition = seen.partitions.get(partitionName(move));
  if (!partition) return "gone";
  if (sameOrder(partition.replicas, move.replicas)) return "arrived";
  return sameMembers(partition.replicas, move.from) ? "unstarted" : "elsewhere";
}

export function observeMove(tracked: Tracked, seen: Observation, nowMs: number): Tracked {
  const stage = stageOf(tracked.move, seen);
  const isLeaderless = seen.partitions.get(partitionName(tracked.move))?.leader === null;
  return {
    ...tracked,
    stage,
    stageSinceMs: stage === tracked.stage ? tracked.stageSinceMs : nowMs,
    seenMoving: tracked.seenMoving || stage === "moving",
    leaderlessSinceMs: isLeaderless ? (tracked.leaderlessSinceMs ?? nowMs) : undefined,
  };
}

/** `aim` is "wind-down" after a failure: moves in flight finish, and none starts. */
export function judgeMove(tracked: Tracked, aim: Aim | "wind-down", seen: Observation, nowMs: number): Verdict {
  const { move, stage, submittedAtMs, seenMoving, stageSinceMs = nowMs } = tracked;
  const name = partitionName(move);
  const partition = seen.partitions.get(name);
  const refusal = seen.results.rejectedTargets.find(
    ({ item, error }) => !error.retriable && partitionName(item) === name,
  );
  const inDoubt = nowMs - stageSinceMs < METADATA_LAG_MS;
  const afterDoubt = (reason: Skip["reason"]): Verdict => {
    if (aim === "stop") return "requeue";
    return inDoubt ? "wait" : { reason };
  };

  const staysLeaderless = nowMs - (tracked.leaderlessSinceMs ?? nowMs) >= LEADER_PATIENCE_MS;
  if (staysLeaderless && seen.skipOffline && aim === "finish") return { reason: "offline" };

  switch (stage) {
    case "moving":
      if (aim !== "cancel") return aim === "stop" ? "leave" : "wait";
      // Cancelling drops the new replicas, even if they alone are in sync.
      return refusal || !partition?.isr.some((id) => move.from.includes(id)) ? "leave" : "cancel";
    case "arrived": {
      const [preferred = -1] = move.replicas;
      const electable = partition?.leader !== preferred && partition?.isr.includes(preferred);
      return electable && aim !== "stop" && nowMs - stageSinceMs < ELECTION_PATIENCE_MS ? "elect" : "done";
    }
    case "busy":
      return seenMoving ? { reason: "changed" } : "requeue";
    case "elsewhere":
      return afterDoubt("changed");
    case "gone":
      return afterDoubt("deleted");
  }

  // Not at the first refusal: the controller learns of a lifted cordon only with the broker's next heartbeat.
  if (refusal && !inDoubt) return { reason: "refused", detail: refusal.error.message };
  if (aim === "finish") return seenMoving ? afterDoubt("cancelled") : "start";
  // A submission whose reply was lost may yet land, and must find its throttle.
  const mayLand = submittedAtMs !== undefined && nowMs - submittedAtMs < METADATA_LAG_MS && !seenMoving && !refusal;
  if (mayLand) return aim === "stop" ? "leave" : "wait";
  // Kafka's cancel keeps the mid-move order, which can change the preferred leader.
  const reordered = seen.started.has(name) && !sameOrder(partition?.replicas ?? [], move.from);
  if (aim !== "cancel" || !reordered) return "requeue";
  return nowMs - stageSinceMs < ELECTION_PATIENCE_MS
    ? "reorder"
    : { reason: "refused", detail: "its replica order could not be restored" };
}

/** Why a move cannot start or finish at present, if that can be seen. */
export function holdUpOf({ move, stage }: Tracked, seen: Observation): string | undefined {
  const name = partitionName(move);
  if (stage !== "moving" && seen.reassignments.has(name)) return `${name} is being moved by someone else`;
  const down = addedBy(move).filter((id) => !seen.liveBrokers.has(id));
  if (down.length > 0) return `${brokersThat(down, "is", "are")} down, and ${name} is to be copied there`;
  if (seen.partitions.get(name)?.leader !== null) return undefined;
  return `${name} has no leader to copy from; bring its broker back, delete its topic, or stop and use --skip-offline`;
}
