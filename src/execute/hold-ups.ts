import { targetOf } from "../model/cluster/cluster.ts";
import { riskOfDrop } from "../model/cluster/drop-guard.ts";
import { type BrokerId, partitionName } from "../model/cluster/partition.ts";
import type { Placement } from "../model/cluster/reassignment.ts";
import { sameMembers, without } from "../model/collections.ts";
import type { Move } from "../model/operation/plan.ts";
import { addedBy, copiedTo, droppedBy } from "../model/operation/plan.ts";
import { formatDuration } from "../model/units.ts";
import { brokersPhrase, brokersThat } from "../model/words.ts";
import type { Observation, Tracked } from "./run.ts";
import { pendingShifts } from "./shifts.ts";

/** Why a move cannot start or finish at present, if one observation shows that. */
export function holdUpOf({ move, stage }: Tracked, seen: Observation): string | undefined {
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
  if (partition?.leader === null)
    return `${name} has no leader to copy from; bring its broker back, delete its topic, or stop and use --skip-offline`;
  const isRedirected = (shift: Placement): boolean => (seen.copies.futureOf(shift)?.dir ?? shift.dir) !== shift.dir;
  if (pendingShifts(move, seen).some(isRedirected))
    return `${name} is being moved to another log directory by someone else`;
  if (!partition || stage !== "unstarted") return undefined;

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
export function mayRedirect(move: Move, { reassignments, partitions, liveBrokers }: Observation): boolean {
  const [running, isr] = [reassignments.get(partitionName(move)), partitions.get(partitionName(move))?.isr];
  if (!running || !isr || !sameMembers(targetOf(running), move.from) || addedBy(move).length === 0) return false;
  return without(running.adding, isr).length === 0 && droppedBy(move).some((id) => !liveBrokers.has(id));
}
