import { isOwnTopic } from "../../model/cluster/partition.ts";
import { sum } from "../../model/collections.ts";
import { MOST_IN_WINDOW, pipesOf } from "../../model/operation/estimate.ts";
import type { Move } from "../../model/operation/plan.ts";
import type { Observation, Run } from "../run.ts";
import { lowestWave, workAhead } from "./backlog.ts";
import { Load } from "./load.ts";
import { awaitedPipes, outrunsThrottle, upkeepOf } from "./starvation.ts";

/** A pipe with this much of the busiest one's work left could come to set the end. */
const CRITICAL_FRACTION = 0.9;

/**
 * Picks the queued moves that may enter the window: those whose sender and receivers all have less than a few
 * seconds of copying left, so that the next move starts just before the last one ends. The pipes with the most work
 * ahead choose first, and are not left idle for the sake of one with less.
 */
export function admit(
  { queue, window, backlog }: Pick<Run, "queue" | "window" | "backlog">,
  seen: Observation,
): Set<Move> {
  const admitted = new Set<Move>();
  if (window.length >= MOST_IN_WINDOW || queue.length === 0) return admitted;
  const load = new Load(seen);
  const bytesLeft = new Map(window.map((tracked) => [tracked.move, load.add(tracked)]));
  const work = workAhead(backlog, bytesLeft);
  const criticalBytes = CRITICAL_FRACTION * work.most;
  const wave = Math.min(lowestWave(queue), lowestWave([...bytesLeft.keys()]));

  const hasRoom = (move: Move): boolean => load.hasRoomFor(move);
  const isCritical = (pipe: number): boolean => work.of(pipe) >= criticalBytes;
  const gains = (pipe: number): boolean => isCritical(pipe) && load.isStarved(pipe);
  const canSpare = (pipe: number): boolean => !isCritical(pipe) || load.isStarved(pipe);
  const feedsCritical = (move: Move): boolean =>
    pipesOf(move).some((pipe, index, pipes) => gains(pipe) && canSpare(pipes[index ^ 1] ?? pipe));
  const rivalsOf = (move: Move): number =>
    Math.max(0, ...pipesOf(move).map((pipe) => (isCritical(pipe) ? 0 : load.copiesOn(pipe))));
  const urgencyOf = (move: Move): number =>
    isOwnTopic(move.topic) ? Number.MAX_VALUE : sum(pipesOf(move), (pipe) => work.of(pipe) ** 2);
  // A move that cannot catch up holds its pipes until somebody raises the throttle, so all that can goes first.
  let awaited: ReadonlySet<number> | undefined;
  const wouldBlock = (move: Move): boolean => {
    if (!outrunsThrottle(move, seen)) return false;
    awaited ??= awaitedPipes(queue, seen);
    return [...pipesOf(move), ...upkeepOf(move, seen).keys()].some((pipe) => awaited?.has(pipe));
  };
  for (const isWanted of seen.maxMovesPerBroker === undefined ? [hasRoom, feedsCritical] : [hasRoom]) {
    if (window.length + admitted.size >= MOST_IN_WINDOW) break;
    const candidates = queue
      .filter((move) => (move.wave ?? 0) <= wave && load.topicHasRoom(move) && isWanted(move) && !admitted.has(move))
      .map((move) => ({ move, urgency: urgencyOf(move), conflicting: isWanted === hasRoom ? 0 : rivalsOf(move) }))
      .sort((a, b) => a.conflicting - b.conflicting || b.urgency - a.urgency);
    for (const { move } of candidates) {
      if (window.length + admitted.size >= MOST_IN_WINDOW) break;
      if (!isWanted(move) || !load.allows(move) || wouldBlock(move)) continue;
      load.add({ move });
      admitted.add(move);
    }
  }
  return admitted;
}
