import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../model/cluster/partition.ts";
import type { Partition } from "../model/cluster/snapshot.ts";
import { willBeInSync } from "../model/cluster/snapshot.ts";
import { groupBy, Tally, unique, without } from "../model/collections.ts";
import { addedBy, bytesCopiedBy, droppedBy, listWhileCopying, type Move } from "../model/operation/plan.ts";
import type { PlanningContext } from "./context.ts";
import type { Targets } from "./targets.ts";

/** Below these, a change of leader costs about as much time as it saves. */
const LEAST_GAIN_BYTES = 32 * 1024 ** 2;
const LEAST_GAIN_FRACTION = 0.02;
const LEAST_MOVE_BYTES = 1024 ** 2;

/** The moves, each with the replica that is to send its copies. */
export function withSenders(context: PlanningContext, moves: readonly Move[], targets: Targets): readonly Move[] {
  return (context.options.copyWithinRack ? sendWithinRacks : spreadSenders)(context, moves, targets);
}

/** Each move is sent by a replica in sync in its destination's rack, be it the one that leaves. */
function sendWithinRacks(context: PlanningContext, moves: readonly Move[], targets: Targets): readonly Move[] {
  const partitions = byPartitionName([...targets.keys()]);
  return moves.map((move) => {
    const partition = partitions.get(partitionName(move));
    if (!partition || bytesCopiedBy(move) < LEAST_MOVE_BYTES || isOwnTopic(move.topic)) return move;
    const lists = [move.from, ...listsOnTheWay(context, partition, move), move.replicas];
    const [source = move.source, ...later] = lists.slice(1).map((replicas, at) => {
      const from = lists[at] ?? [];
      return nearestSender(context, partition, {
        ...move,
        from,
        replicas,
        source: at === 0 ? move.source : (from[0] ?? -1),
      });
    });
    const via = later.map((sender, at) => ({ replicas: lists[at + 1] ?? [], source: sender }));
    if (via.length > 0) return { ...move, source, handsOver: true, via };
    const added = addedBy(move);
    const isNear = added.some((id) => isSameRack(context, id, source));
    // Kafka's own rebalancing would hand the leadership to any other replica that is first and in sync.
    const keepsLeading = source === move.source && [source, ...added].includes(move.replicas[0] ?? -1);
    return isNear && !keepsLeading && !listsDemotedFirst(context, move, source)
      ? { ...move, source, handsOver: true }
      : move;
  });
}

/** One rack after another exchanges its replicas, the leader's first, so no list on the way is on fewer racks. */
function listsOnTheWay(context: PlanningContext, { isr }: Partition, move: Move): BrokerId[][] {
  if (!move.from.every((id) => isr.includes(id) && maySend(context, id))) return [];
  const byRack = [...groupBy(addedBy(move), (id) => context.broker(id).rack).values()];
  const exchanges = byRack
    .map((added) => ({ added, dropped: droppedBy(move).filter((id) => isSameRack(context, id, added[0] ?? -1)) }))
    .filter(({ added, dropped }) => added.length === dropped.length && !added.some((id) => context.isDemoted(id)))
    .sort((a, b) => Number(b.dropped.includes(move.source)) - Number(a.dropped.includes(move.source)));
  const lists: BrokerId[][] = [];
  for (const { added, dropped } of exchanges.slice(0, byRack.length - 1))
    lists.push([...added, ...without(lists.at(-1) ?? move.from, dropped)]);
  return lists;
}

/** The leader, unless another replica is in the rack of more copies; of those, one that stays. */
function nearestSender(context: PlanningContext, partition: Partition, step: Move): BrokerId {
  const copiesNear = (id: BrokerId): number => addedBy(step).filter((other) => isSameRack(context, id, other)).length;
  const rankOf = (id: BrokerId): number => (id === step.source ? 2 : Number(step.replicas.includes(id)));
  const [sender = step.source] = unique([step.source, ...step.from])
    .filter((id) => id === step.source || (willBeInSync(partition, id) && maySend(context, id)))
    .filter((id) => id === step.source || !listsDemotedFirst(context, step, id))
    .sort((a, b) => copiesNear(b) - copiesNear(a) || rankOf(b) - rankOf(a));
  return sender;
}

/** While a sender that leaves is copying, the first new replica heads the list, and takes over from it. */
function listsDemotedFirst(context: PlanningContext, step: Move, source: BrokerId): boolean {
  return context.isDemoted(listWhileCopying({ ...step, source, handsOver: true })[0] ?? -1);
}

function maySend(context: PlanningContext, id: BrokerId): boolean {
  return !context.isDemoted(id) && (context.isLeaving(id) || !context.broker(id).cordoned);
}

function isSameRack(context: PlanningContext, id: BrokerId, other: BrokerId): boolean {
  const { rack } = context.broker(id);
  return rack !== undefined && rack === context.broker(other).rack;
}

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
