import type { BrokerId } from "../model/cluster/partition.ts";
import { byPartitionName, partitionName } from "../model/cluster/partition.ts";
import { sum } from "../model/collections.ts";
import type { CrossRack, Move } from "../model/operation/plan.ts";
import { addedBy, listWhileCopying } from "../model/operation/plan.ts";
import { stepsOf } from "../model/operation/steps.ts";
import type { PlanningContext } from "./context.ts";
import { spreadSenders } from "./senders.ts";
import type { Targets } from "./targets.ts";

/** What a plan sends between racks. Undefined where a rack is unknown. */
export function crossRackOf(
  context: PlanningContext,
  moves: readonly Move[],
  targets: Targets,
  timeOf: (moves: readonly Move[]) => number,
): CrossRack | undefined {
  const copying = moves.filter((move) => addedBy(move).length > 0).flatMap(stepsOf);
  const rackOf = (id: BrokerId): string | undefined => context.broker(id).rack;
  if (
    context.brokers.every(({ rack }) => rack === undefined) ||
    copying.some((move) => [move.source, ...addedBy(move)].some((id) => rackOf(id) === undefined))
  )
    return undefined;
  const bytesOf = (some: readonly Move[]): number =>
    sum(some, (move) => move.sizeBytes * addedBy(move).filter((id) => rackOf(id) !== rackOf(move.source)).length);
  if (!context.options.copyWithinRack || targets.size === 0) return { bytes: bytesOf(copying) };

  const partitions = byPartitionName([...targets.keys()]);
  const leaderOf = (move: Move): BrokerId => partitions.get(partitionName(move))?.leader ?? move.source;
  const otherwise = spreadSenders(
    context,
    moves.map((move) => ({ ...move, source: leaderOf(move), handsOver: false, via: undefined })),
    targets,
  );
  const electionsOf = (some: readonly Move[]): number =>
    sum(some, (move) => {
      const leaders = [
        leaderOf(move),
        ...stepsOf(move).flatMap((step) => [
          step.source,
          step.replicas.includes(step.source) ? step.source : listWhileCopying(step)[0],
          step.replicas[0],
        ]),
      ];
      return leaders.filter((id, at) => at > 0 && id !== leaders[at - 1]).length;
    });
  return {
    bytes: bytesOf(copying),
    otherwise: { bytes: bytesOf(otherwise), expectedMs: timeOf(otherwise) },
    extraElections: electionsOf(moves) - electionsOf(otherwise),
  };
}
