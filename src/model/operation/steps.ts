import type { BrokerId } from "../cluster/partition.ts";
import { ANY_DIR } from "../cluster/reassignment.ts";
import type { Move } from "./plan.ts";

/** A partition has one leader, so a move that copies within several racks is made in steps, one reassignment each. */

export function firstStepOf(move: Move): Move {
  const [next] = move.via ?? [];
  return next ? between(move, { from: move.from, replicas: next.replicas, via: undefined }) : move;
}

/** What is left once the first step is made, if anything. */
export function afterFirstStep(move: Move): Move | undefined {
  const [next, ...later] = move.via ?? [];
  if (!next) return undefined;
  const rest = between(move, {
    from: next.replicas,
    replicas: move.replicas,
    via: later.length > 0 ? later : undefined,
  });
  return { ...rest, source: next.source, handsOver: next.handsOver ?? true };
}

export function stepsOf(move: Move): Move[] {
  const rest = afterFirstStep(move);
  return rest ? [firstStepOf(move), ...stepsOf(rest)] : [move];
}

/** With the directories of only those replicas that arrive or leave in this part of it. */
function between(move: Move, part: Pick<Move, "from" | "replicas" | "via">): Move {
  const { from, replicas } = part;
  // A replica that stays changes its directory in the last step.
  const isPlaced = (id: BrokerId): boolean =>
    !from.includes(id) || (replicas === move.replicas && move.from.includes(id));
  const logDirs = replicas.map((id) =>
    !isPlaced(id) ? ANY_DIR : (move.logDirs?.[move.replicas.indexOf(id)] ?? ANY_DIR),
  );
  const fromDirs = from.map((id) =>
    replicas.includes(id) && !isPlaced(id) ? ANY_DIR : (move.fromDirs?.[move.from.indexOf(id)] ?? ANY_DIR),
  );
  const ifNamed = (dirs: string[]): string[] | undefined => (dirs.some((dir) => dir !== ANY_DIR) ? dirs : undefined);
  return { ...move, ...part, logDirs: ifNamed(logDirs), fromDirs: ifNamed(fromDirs) };
}
