import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Partition, willBeInSync } from "../../model/cluster/snapshot.ts";
import type { PlanningContext } from "../context.ts";
import { LEADERS_GOAL } from "../goals/goals.ts";
import { leadersByRack } from "../rules/leader-racks.ts";
import { type Dimension, LoadTable } from "./load-table.ts";
import { SearchState } from "./search-state.ts";
import { TopicCounts } from "./topic-counts.ts";

/** A slot is a partition's preferred leader, which may be any replica that is in sync or newly copied. */
export class LeaderState extends SearchState {
  readonly copiesData = false;
  private readonly origin: Int32Array;
  private readonly firstCandidate: Int32Array;
  private readonly candidates: Int32Array;

  /** `lists` are the partitions' replicas once they have been placed. */
  constructor(
    context: PlanningContext,
    partitions: readonly Partition[],
    lists: readonly (readonly BrokerId[])[],
    dimensions: readonly Dimension[],
  ) {
    const { brokers, indexOf } = context;
    const [at, origin] = [new Int32Array(partitions.length), new Int32Array(partitions.length)];
    const firstCandidate = new Int32Array(partitions.length + 1);
    const [candidates, movable]: [number[], number[]] = [[], []];
    for (let index = 0; index < partitions.length; index++) {
      const partition = partitions[index]!;
      const replicas = lists[index]!;
      at[index] = indexOf.get(replicas[0]!)!;
      origin[index] = indexOf.get(partition.replicas[0]!)!;
      if (at[index]! < context.destinations.length && (replicas !== partition.replicas || context.mayMove(partition))) {
        for (const id of leadersByRack(context, partition, replicas)) {
          const broker = indexOf.get(id)!;
          const canLead =
            id === replicas[0] ||
            (willBeInSync(partition, id) && !context.isDemoted(id) && !context.isDemoted(replicas[0]!));
          if (canLead && broker < context.destinations.length) candidates.push(broker);
        }
      }
      firstCandidate[index + 1] = candidates.length;
      if (candidates.length - firstCandidate[index]! > 1) movable.push(index);
    }
    const spread = new TopicCounts(context, LEADERS_GOAL, partitions, brokers.length);
    const loads = new LoadTable(dimensions, partitions.length, brokers.length);
    super(loads, spread, Int32Array.from(partitions.keys()), at, context.destinations.length);

    this.origin = origin;
    this.firstCandidate = firstCandidate;
    this.candidates = new Int32Array(candidates);
    this.movable = new Int32Array(movable);
  }

  optionsOf(slot: number): number {
    let count = 0;
    for (let at = this.firstCandidate[slot]!; at < this.firstCandidate[slot + 1]!; at++) {
      if (this.candidates[at] !== this.at[slot]) this.options[count++] = this.candidates[at]!;
    }
    return count;
  }

  allows(slot: number, broker: number): boolean {
    for (let at = this.firstCandidate[slot]!; at < this.firstCandidate[slot + 1]!; at++) {
      if (this.candidates[at] === broker) return broker !== this.at[slot];
    }
    return false;
  }

  isOrigin(slot: number, broker: number): boolean {
    return this.origin[slot] === broker;
  }

  moveCostOf(): number {
    return 1;
  }
}
