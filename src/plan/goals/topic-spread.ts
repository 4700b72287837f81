import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { groupBy, Tally } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { fairShares, type Goal } from "./goals.ts";

/** As a preference, spread yields to a few tenths of a percent of evenness; as a goal, only to another goal's band. */
const PREFERENCE_WEIGHT = 1e-5;
const GOAL_WEIGHT = 1;

/** Charges for each replica or leader that puts a topic above its share of a broker. */
export class TopicSpread {
  private readonly topics = new Map<string, { shares: Map<BrokerId, number>; counts: Tally<BrokerId> }>();
  private readonly weight: number;

  /** Watches only the topics of `moving`. */
  constructor(context: PlanningContext, countGoal: Goal, moving: readonly Partition[]) {
    this.weight = context.options.goals.includes("topics") ? GOAL_WEIGHT : PREFERENCE_WEIGHT;
    const partitionsByTopic = groupBy(context.weighed, ({ topic }) => topic);
    for (const topic of new Set(moving.map((partition) => partition.topic))) {
      const shares = fairShares(context, countGoal, partitionsByTopic.get(topic) ?? []);
      this.topics.set(topic, { shares, counts: new Tally() });
    }
  }

  add(id: BrokerId, { topic }: Partition, sign: 1 | -1 = 1): void {
    this.topics.get(topic)?.counts.add(id, sign);
  }

  costOfOneMore(id: BrokerId, { topic }: Partition): number {
    const spread = this.topics.get(topic);
    return spread ? this.weight * Math.max(0, spread.counts.of(id) + 1 - (spread.shares.get(id) ?? 0)) : 0;
  }
}
