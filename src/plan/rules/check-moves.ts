import { isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { firstRepeated, groupBy, sameMembers } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import { addedBy, droppedBy, type Move } from "../../model/operation/plan.ts";
import { counted, linesByTopic } from "../../model/words.ts";
import type { PlanningContext } from "../context.ts";
import { movesOf, type Targets } from "../targets.ts";
import { crowdsRack, liveRackCount } from "./racks.ts";
import type { Shortage } from "./room.ts";
import { inWaves } from "./waves.ts";

const SHORTAGE_WORDS: Readonly<Record<Shortage, string>> = {
  "offline-log-dir": "has an offline log directory",
  disk: "has no disk room for it",
  replicas: "holds too many replicas already",
};

/** The moves to these targets, or a refusal if they break a rule. Our own plans pass here as strictly as saved ones. */
export function checkedMoves(context: PlanningContext, targets: Targets): readonly Move[] {
  const { moves, blocked } = inWaves(context, movesOf(targets));
  const faults = new Map(
    blocked.map(({ move, broker, shortage }) => [partitionName(move), `broker ${broker} ${SHORTAGE_WORDS[shortage]}`]),
  );
  for (const move of moves) {
    const fault =
      listFault(context, move) ??
      (isOwnTopic(move.topic) || context.options.asGiven ? undefined : placementFault(context, move));
    if (fault !== undefined) faults.set(partitionName(move), fault);
  }
  if (faults.size > 0) {
    throw new OperatorError({
      code: "PLAN_BREAKS_RULES",
      message: `The plan breaks the placement rules in ${counted(faults.size, "partition")}.`,
      details: [...faults].map(([name, fault]) => `${name}: ${fault}`),
      next: context.options.reopens
        ? "Bring those brokers back, or make room on them, and run this again. Kafka frees the room of a moved replica a minute later."
        : "Plan again, against the cluster as it is now.",
    });
  }
  const losing = context.options.allowFewerRacks || context.options.asGiven ? [] : movesLosingRacks(context, moves);
  if (losing.length === 0) return moves;
  throw new OperatorError({
    code: "FEWER_RACKS",
    message: `${counted(losing.length, "partition")} would end up on fewer racks, so that losing one rack would cost more.`,
    details: linesByTopic(losing),
    next: "Add a broker to the rack that is being emptied, or accept this with --allow-fewer-racks.",
  });
}

export function movesLosingRacks(context: PlanningContext, moves: readonly Move[]): Move[] {
  return moves.filter(
    (move) =>
      !isOwnTopic(move.topic) &&
      addedBy(move).length > 0 &&
      liveRackCount(context, move.replicas) < liveRackCount(context, move.from),
  );
}

function listFault(context: PlanningContext, move: Move): string | undefined {
  const { replicas, from, topic } = move;
  const repeated = firstRepeated(replicas);
  if (repeated !== undefined) return `broker ${repeated} is listed twice`;
  const mayShrink = isOwnTopic(topic) && replicas.length > 0 && replicas.length < from.length;
  if (replicas.length !== from.length && !mayShrink && !context.options.asGiven) {
    return `the replication factor would change from ${from.length} to ${replicas.length}`;
  }
  const leaver = replicas.find((id) => context.isLeaving(id));
  if (leaver !== undefined) return `broker ${leaver} is leaving`;
  const [preferred = -1] = replicas;
  if (context.isDemoted(preferred) && !replicas.every((id) => context.isDemoted(id)))
    return `broker ${preferred} is demoted, and would lead it`;
  const closed = addedBy(move).find((id) => !context.isDestination(id));
  if (closed === undefined)
    return addedBy(move).every((id) => context.mayReceive(id))
      ? undefined
      : "it fills a broker that --fill does not name";
  return `broker ${closed} is ${context.broker(closed).live ? "excluded or cordoned" : "down or unknown"}`;
}

function placementFault(context: PlanningContext, move: Move): string | undefined {
  const added = addedBy(move);
  if (
    context.isExcludedTopic(move.topic) &&
    (droppedBy(move).length === 0 || !droppedBy(move).every((id) => context.isLeaving(id)))
  ) {
    return "its topic is excluded";
  }
  if (context.replacements && !sameMembers(move.replicas, context.replaced(move.from)))
    return `--replace-with would put it on [${context.replaced(move.from)}]`;
  if (context.rackBoundTopics.has(move.topic)) {
    const dropped = groupBy(droppedBy(move), (id) => context.broker(id).rack);
    const changesRack = [...groupBy(added, (id) => context.broker(id).rack)].some(
      ([rack, ids]) => dropped.get(rack)?.length !== ids.length,
    );
    return changesRack ? "its placement constraints keep each replica in its rack" : undefined;
  }
  const crowding = context.replacements ? undefined : added.find((id) => crowdsRack(context, move.replicas, id));
  return crowding === undefined
    ? undefined
    : `broker ${crowding} crowds rack ${context.rackOf(crowding)} while another rack holds fewer replicas`;
}
