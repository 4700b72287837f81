import { type BrokerId, isOwnTopic } from "../../model/cluster/partition.ts";
import { addedBy, diskBytesOf, droppedBy, type Move } from "../../model/operation/plan.ts";
import type { PlanningContext } from "../context.ts";
import { Room, type Shortage } from "./room.ts";

export interface Blocked {
  readonly move: Move;
  readonly broker: BrokerId;
  readonly shortage: Shortage;
}

/** Limits besides those of whole brokers. */
export interface ExtraLimits {
  blocker(move: Move): BrokerId | undefined;
  take(move: Move): void;
  release(move: Move): void;
}

/**
 * Orders moves so that no broker passes its limits on the way. A wave holds what fits while all of it is in flight;
 * the room that it frees serves the next. Nearly every plan is a single wave, and is returned as it is.
 */
export function inWaves(
  context: PlanningContext,
  moves: readonly Move[],
  extra?: ExtraLimits,
): { moves: readonly Move[]; blocked: Blocked[] } {
  const room = new Room(context);
  const waveOf = new Map<Move, number>();
  let waiting = moves.filter(({ topic }) => !isOwnTopic(topic));
  for (let wave = 0; ; wave++) {
    const [admitted, blocked]: [Move[], Blocked[]] = [[], []];
    for (const move of waiting) {
      const added = addedBy(move);
      const broker = added.find((id) => room.shortage(id, diskBytesOf(move))) ?? extra?.blocker(move);
      if (broker !== undefined) {
        blocked.push({ move, broker, shortage: room.shortage(broker, diskBytesOf(move)) ?? "disk" });
        continue;
      }
      for (const id of added) room.take(id, diskBytesOf(move));
      extra?.take(move);
      admitted.push(move);
      if (wave > 0) waveOf.set(move, wave);
    }
    if (blocked.length === 0 || admitted.length === 0) {
      return { moves: waveOf.size === 0 ? moves : moves.map((move) => ({ ...move, wave: waveOf.get(move) })), blocked };
    }
    for (const move of admitted) {
      for (const id of droppedBy(move)) room.release(id, diskBytesOf(move));
      extra?.release(move);
    }
    waiting = blocked.map(({ move }) => move);
  }
}
