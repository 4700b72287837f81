import { isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { firstRepeated, sameMembers } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import { addedBy, droppedBy, type Move } from "../../model/operation/plan.ts";
import { counted, linesByTopic } from "../../model/words.ts";
import type { PlanningContext } from "../context.ts";
import { movesOf, type Targets } from "../targets.ts";
import { PlacementRules } from "./placement.ts";
import { liveRackCount } from "./racks.ts";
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
  const rules = new PlacementRules(context);
  for (const move of moves) {
    const isExempt = isOwnTopic(move.topic) || context.options.asGiven;
    const fault =
      listViolation(context, move) ??
      rules.brokerViolation(move) ??
      (isExempt ? undefined : (requestViolation(context, move) ?? rules.rackViolation(move)));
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
    message: `${counted(losing.length, "partition")} would end up on fewer racks, so that losing one rack would take more of their replicas.`,
    details: linesByTopic(losing),
    next: "Add a broker to the rack that is being emptied, or accept this with --allow-fewer-racks.",
  });
}

export function movesLosingRacks(context: PlanningContext, moves: readonly Move[]): Move[] {
  return moves.filter(
    (move) =>
      !isOwnTopic(move.topic) &&
      addedBy(move).length > 0 &&
      // The racks of its pool are the policy's choice.
      !move.from.some((id) => context.pools?.isOutside(move.topic, id)) &&
      liveRackCount(context, move.replicas) < liveRackCount(context, move.from),
  );
}

function listViolation(context: PlanningContext, move: Move): string | undefined {
  const { replicas, from, topic } = move;
  const repeated = firstRepeated(replicas);
  if (repeated !== undefined) return `broker ${repeated} is listed twice`;
  const mayShrink = isOwnTopic(topic) && replicas.length > 0 && replicas.length < from.length;
  if (replicas.length !== from.length && !mayShrink && !context.options.asGiven) {
    return `the replication factor would change from ${from.length} to ${replicas.length}`;
  }
  const leaving = replicas.find((id) => context.isLeaving(id));
  if (leaving !== undefined) return `broker ${leaving} is leaving`;
  const [preferred = -1] = replicas;
  if (context.isDemoted(preferred) && !replicas.every((id) => context.isDemoted(id)))
    return `broker ${preferred} is demoted, and would lead it`;
  return undefined;
}

/** Whether the move goes against what the operator asked for. */
function requestViolation(context: PlanningContext, move: Move): string | undefined {
  if (
    context.isExcludedTopic(move.topic) &&
    (droppedBy(move).length === 0 || !droppedBy(move).every((id) => context.isLeaving(id)))
  ) {
    return "its topic is excluded";
  }
  if (context.replacements && !sameMembers(move.replicas, context.replaced(move.from)))
    return `--replace-with would put it on [${context.replaced(move.from)}]`;
  return undefined;
}
