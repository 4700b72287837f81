import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../model/cluster/partition.ts";
import { Tally } from "../model/collections.ts";
import { addedBy, bytesCopiedBy, type Move } from "../model/operation/plan.ts";
import type { PlanningContext } from "./context.ts";
import type { Targets } from "./targets.ts";

/** Below these, a change of leader costs about as much time as it saves. */
const LEAST_GAIN_BYTES = 32 * 1024 ** 2;
const LEAST_GAIN_FRACTION = 0.02;
const LEAST_MOVE_BYTES = 1024 ** 2;

/**
 * Only a leader sends, so a broker that leads much of what moves would be the bottleneck. Such a broker hands the
 * leadership to in-sync replicas that stay, until it sends no more than the busiest receiver takes in.
 */
export function spreadSenders(context: PlanningContext, moves: readonly Move[], targets: Targets): readonly Move[] {
  const [sent, received] = [new Tally<BrokerId>(), new Tally<BrokerId>()];
  for (const move of moves) {
    sent.add(move.source, bytesCopiedBy(move));
    for (const id of addedBy(move)) received.add(id, move.sizeBytes);
  }
  const limitBytes = Math.max(0, ...context.brokers.map(({ id }) => received.of(id)));
  const worthBytes = limitBytes + Math.max(LEAST_GAIN_BYTES, LEAST_GAIN_FRACTION * limitBytes);
  const overloaded = new Set(context.brokers.map(({ id }) => id).filter((id) => sent.of(id) > worthBytes));
  if (overloaded.size === 0) return moves;

  const partitions = byPartitionName([...targets.keys()]);
  const otherSendersOf = (move: Move): BrokerId[] =>
    move.replicas.filter(
      (id) =>
        id !== move.source &&
        context.isDestination(id) &&
        !context.isDemoted(id) &&
        partitions.get(partitionName(move))?.isr.includes(id),
    );
  const candidates = moves
    .filter((move) => overloaded.has(move.source) && bytesCopiedBy(move) >= LEAST_MOVE_BYTES && !isOwnTopic(move.topic))
    .sort((a, b) => bytesCopiedBy(b) - bytesCopiedBy(a));
  const senders = new Map<Move, BrokerId>();
  // First to the replica that will lead afterwards anyway, which costs clients no further change of leader.
  for (const finalLeaderOnly of [true, false]) {
    for (const move of candidates) {
      if (senders.has(move) || sent.of(move.source) <= limitBytes) continue;
      const bytes = bytesCopiedBy(move);
      const [sender] = otherSendersOf(move)
        .filter((id) => !finalLeaderOnly || (id === move.replicas[0] && sent.of(id) + bytes <= limitBytes))
        .sort((a, b) => sent.of(a) - sent.of(b));
      if (sender === undefined || sent.of(sender) + bytes >= sent.of(move.source)) continue;
      sent.add(move.source, -bytes);
      sent.add(sender, bytes);
      senders.set(move, sender);
    }
  }
  return moves.map((move) => {
    const source = senders.get(move);
    return source === undefined ? move : { ...move, source, handsOver: true };
  });
}
