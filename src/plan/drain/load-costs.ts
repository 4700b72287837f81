import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { groupBy, sum, Tally } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { activeGoals, bandOf, fairShares, type Goal } from "../goals/goals.ts";

/** Leaving a band costs so much more than unevenness inside one that no goal is given up to polish another. */
export const BAND_WEIGHT = 1000;

interface LoadAndBand {
  load: number;
  readonly share: number;
  readonly low: number;
  readonly high: number;
}

/** One goal's load on each destination, and how much its unevenness costs. Other brokers are not measured. */
export class GoalLoad {
  private readonly brokers = new Map<BrokerId, LoadAndBand>();
  private readonly meanShare: number;
  private readonly tolerance: number;

  constructor(
    context: PlanningContext,
    readonly goal: Goal,
  ) {
    const shares = fairShares(context, goal, context.balancedPartitions);
    this.tolerance = context.options.tolerancePercent / 100;
    this.meanShare = sum(shares.values(), (share) => share) / shares.size;
    for (const [id, share] of shares) {
      if (goal.carrier === "leader" && context.isDemoted(id)) continue;
      this.brokers.set(id, { load: 0, share, ...bandOf(context, goal, share) });
    }
  }

  add(id: BrokerId, partition: Partition, sign: 1 | -1): void {
    const broker = this.brokers.get(id);
    if (broker) broker.load += sign * this.goal.loadOf(partition);
  }

  /** The rise in cost if the broker's load changed by `amount`. Convex, so the cheapest choices are the most even. */
  costOf(id: BrokerId, amount: number): number {
    const broker = this.brokers.get(id);
    return broker ? this.costAt(broker, broker.load + amount) - this.costAt(broker, broker.load) : 0;
  }

  /** Whether one broker is more loaded than another by over the width of the band. */
  isFarAbove(id: BrokerId, otherId: BrokerId): boolean {
    const [one, other] = [this.brokers.get(id), this.brokers.get(otherId)];
    return (
      one !== undefined && other !== undefined && one.load / one.share - other.load / other.share > 2 * this.tolerance
    );
  }

  private costAt({ share, low, high }: LoadAndBand, load: number): number {
    const outside = Math.max(0, low - load, load - high);
    // Outside the racks that lead, a share can be zero.
    const scale = share || this.meanShare;
    return ((load - share) ** 2 / scale + BAND_WEIGHT * (outside + outside ** 2 / scale)) / this.meanShare;
  }
}

/** As a preference, spread yields to a few tenths of a percent of evenness; as a goal, only to another goal's band. */
const PREFERENCE_WEIGHT = 1e-5;
const GOAL_WEIGHT = 1;

/**
 * What it costs in evenness to give a broker one more replica, or one more leadership: the goals' loads, and a charge
 * for putting a topic above its share. With `leads`, a replica brings the leader's loads too.
 */
export class LoadCosts {
  /** The count that each adds one to, if it is to be balanced. */
  readonly count: GoalLoad | undefined;
  /** The other loads that each carries. */
  readonly amounts: readonly GoalLoad[];
  private readonly all: readonly GoalLoad[];
  private readonly carried: readonly GoalLoad[];
  private readonly topics = new Map<string, { shares: Map<BrokerId, number>; counts: Tally<BrokerId> }>();
  private readonly topicWeight: number;

  /** Watches the spread of only the topics of `moving`. */
  constructor(context: PlanningContext, countGoal: Goal, moving: readonly Partition[]) {
    this.all = activeGoals(context).map((goal) => new GoalLoad(context, goal));
    this.carried = this.all.filter(({ goal }) => goal.carrier === countGoal.carrier);
    this.count = this.carried.find(({ goal }) => goal === countGoal);
    this.amounts = this.carried.filter(({ goal }) => !goal.counted);
    this.topicWeight = context.options.goals.includes("topics") ? GOAL_WEIGHT : PREFERENCE_WEIGHT;
    const partitionsByTopic = groupBy(context.balancedPartitions, ({ topic }) => topic);
    for (const topic of new Set(moving.map((partition) => partition.topic))) {
      const shares = fairShares(context, countGoal, partitionsByTopic.get(topic) ?? []);
      this.topics.set(topic, { shares, counts: new Tally() });
    }
  }

  add(partition: Partition, id: BrokerId, sign: 1 | -1, leads = false): void {
    for (const load of leads ? this.all : this.carried) load.add(id, partition, sign);
    this.topics.get(partition.topic)?.counts.add(id, sign);
  }

  costOf(partition: Partition, id: BrokerId, leads = false): number {
    const topic = this.topics.get(partition.topic);
    const overShare = topic ? Math.max(0, topic.counts.of(id) + 1 - (topic.shares.get(id) ?? 0)) : 0;
    const unevenness = sum(leads ? this.all : this.carried, (load) => load.costOf(id, load.goal.loadOf(partition)));
    return unevenness + this.topicWeight * overShare;
  }
}
