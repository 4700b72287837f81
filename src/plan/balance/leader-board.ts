import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Partition, willBeInSync } from "../../model/cluster/snapshot.ts";
import type { PlanningContext } from "../context.ts";
import { LEADERS_GOAL } from "../goals/goals.ts";
import { Board } from "./board.ts";
import { type Measure, Scales } from "./scales.ts";
import { Spread } from "./spread.ts";

/** Each item's one piece is its preferred leader, which may be any replica that is in sync or newly copied. */
export class LeaderBoard extends Board {
  readonly copiesData = false;
  private readonly home: Int32Array;
  private readonly firstCandidate: Int32Array;
  private readonly candidates: Int32Array;

  /** `lists` are the items' replicas once they have been placed. */
  constructor(
    context: PlanningContext,
    items: readonly Partition[],
    lists: readonly (readonly BrokerId[])[],
    measures: readonly Measure[],
  ) {
    const { brokers, indexOf } = context;
    const [at, home] = [new Int32Array(items.length), new Int32Array(items.length)];
    const [firstCandidate, candidates, movable] = [new Int32Array(items.length + 1), [] as number[], [] as number[]];
    for (let item = 0; item < items.length; item++) {
      const partition = items[item]!;
      const replicas = lists[item]!;
      at[item] = indexOf.get(replicas[0]!)!;
      home[item] = indexOf.get(partition.replicas[0]!)!;
      if (at[item]! < context.destinations.length && (replicas !== partition.replicas || context.mayMove(partition))) {
        for (const id of replicas) {
          const broker = indexOf.get(id)!;
          const canLead =
            id === replicas[0] ||
            (willBeInSync(partition, id) && !context.isDemoted(id) && !context.isDemoted(replicas[0]!));
          if (canLead && broker < context.destinations.length) candidates.push(broker);
        }
      }
      firstCandidate[item + 1] = candidates.length;
      if (candidates.length - firstCandidate[item]! > 1) movable.push(item);
    }
    const spread = new Spread(context, LEADERS_GOAL, items, brokers.length);
    super(
      new Scales(measures, items.length, brokers.length),
      spread,
      at.map((_, item) => item),
      at,
      context.destinations.length,
    );

    this.home = home;
    this.firstCandidate = firstCandidate;
    this.candidates = new Int32Array(candidates);
    this.movable = new Int32Array(movable);
  }

  optionsOf(piece: number): number {
    let count = 0;
    for (let at = this.firstCandidate[piece]!; at < this.firstCandidate[piece + 1]!; at++) {
      if (this.candidates[at] !== this.at[piece]) this.options[count++] = this.candidates[at]!;
    }
    return count;
  }

  allows(piece: number, broker: number): boolean {
    for (let at = this.firstCandidate[piece]!; at < this.firstCandidate[piece + 1]!; at++) {
      if (this.candidates[at] === broker) return broker !== this.at[piece];
    }
    return false;
  }

  isHome(piece: number, broker: number): boolean {
    return this.home[piece] === broker;
  }

  fareOf(): number {
    return 1;
  }
}
