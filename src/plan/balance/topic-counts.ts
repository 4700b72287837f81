import type { Partition } from "../../model/cluster/snapshot.ts";
import { groupBy, sum } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { bandOf, carriersOf, fairShares, type Goal } from "../goals/goals.ts";

/** As a goal, a topic's band outweighs any one move. */
const BAND_COST = 1e4;

/** The searches for replicas and for leaders ask about the same partitions. */
const knownTopics = new WeakMap<readonly Partition[], Map<string, number[]>>();

function indexesByTopic(partitions: readonly Partition[]): Map<string, number[]> {
  const topics = knownTopics.get(partitions) ?? groupBy(partitions.keys(), (index) => partitions[index]!.topic);
  knownTopics.set(partitions, topics);
  return topics;
}

/** How many replicas, or leaders, each topic has on each broker, against its fair share. */
export class TopicCounts {
  readonly isGoal: boolean;
  /** The most that a step towards another band may cost, so that the goal `topics` is never given up for it. */
  readonly mostForLoad: number;
  /** What one too many costs while spread is only a preference, in mean moves. */
  overShareCost = 0;
  /** By partition, where it differs between topics: the fraction of that cost that applies. */
  overShareFractions: Float32Array | undefined;
  private readonly counts: Uint16Array | Int32Array;
  private readonly rowOf: Int32Array;
  /** Topics with the same numbers of partitions and replicas share a row of bands. */
  private readonly bandRowOf: Int32Array;
  private readonly flooredRows = new Set<number>();
  private readonly low: Int32Array;
  private readonly high: Int32Array;

  constructor(
    context: PlanningContext,
    countGoal: Goal,
    partitions: readonly Partition[],
    private readonly brokers: number,
  ) {
    this.isGoal = context.options.goals.includes("topics");
    this.mostForLoad = this.isGoal ? BAND_COST / 2 : Number.POSITIVE_INFINITY;
    const topics = indexesByTopic(partitions);
    // The search waits mostly for this table, so the smaller the faster.
    const isNarrow = [...topics.values()].every(({ length }) => length < 2 ** 16);
    this.counts = new (isNarrow ? Uint16Array : Int32Array)(topics.size * brokers);
    this.rowOf = new Int32Array(partitions.length);
    this.bandRowOf = new Int32Array(partitions.length);
    const rowOfShape = new Map<string, number>();
    const [low, high]: [number[], number[]] = [[], []];
    for (const [row, members] of [...topics.values()].entries()) {
      const ofTopic = members.map((partition) => partitions[partition]!);
      const { topic } = ofTopic[0]!;
      const own = countGoal.carrier === "leader" && context.pools?.leaderRacksOf(topic) ? topic : "";
      const shape = `${own} ${members.length} ${sum(ofTopic, (partition) => carriersOf(context, countGoal, partition))}`;
      if (!rowOfShape.has(shape)) {
        rowOfShape.set(shape, low.length);
        const shares = fairShares(context, countGoal, ofTopic);
        for (let broker = 0; broker < brokers; broker++) {
          const share = shares.get(context.destinations[broker]?.id ?? -1);
          const band = share === undefined ? { low: 0, high: members.length } : bandOf(context, countGoal, share);
          if (band.low > 0) this.flooredRows.add(rowOfShape.get(shape)!);
          low.push(band.low);
          high.push(band.high);
        }
      }
      for (const partition of members) {
        this.rowOf[partition] = row * brokers;
        this.bandRowOf[partition] = rowOfShape.get(shape)!;
      }
    }
    this.low = Int32Array.from(low);
    this.high = Int32Array.from(high);
  }

  add(partition: number, broker: number, sign: number): void {
    this.counts[this.rowOf[partition]! + broker]! += sign;
  }

  sameTopic(partition: number, other: number): boolean {
    return this.rowOf[partition] === this.rowOf[other];
  }

  /** A number for the topic, spaced so that adding a broker's index gives one for the pair. */
  topicOf(partition: number): number {
    return this.rowOf[partition]!;
  }

  /** How many more of the partition's topic the broker may have; negative if it has too many. */
  room(partition: number, broker: number): number {
    return this.high[this.bandRowOf[partition]! + broker]! - this.counts[this.rowOf[partition]! + broker]!;
  }

  /** How many of them it may give up; negative if it has too few. */
  spare(partition: number, broker: number): number {
    return this.counts[this.rowOf[partition]! + broker]! - this.low[this.bandRowOf[partition]! + broker]!;
  }

  /** Whether the topic is large enough for any broker to have too few. */
  hasFloor(partition: number): boolean {
    return this.flooredRows.has(this.bandRowOf[partition]!);
  }

  /** The cost of one more of the partition's topic on a broker. With `present`, of the one that is there. */
  costOf(partition: number, broker: number, present: 0 | 1): number {
    const others = this.counts[this.rowOf[partition]! + broker]! - present;
    const band = this.bandRowOf[partition]! + broker;
    if (others >= this.high[band]!)
      return this.isGoal ? BAND_COST : this.overShareCost * (this.overShareFractions?.[partition] ?? 1);
    return this.isGoal && others < this.low[band]! ? -BAND_COST : 0;
  }

  /** How many are above their topic's share of a broker, and how many are missing below it; and both, by broker. */
  tally(): { above: number; below: number; byBroker: Int32Array } {
    const byBroker = new Int32Array(this.brokers);
    const seen = new Uint8Array(this.counts.length / this.brokers);
    let [above, below] = [0, 0];
    for (let partition = 0; partition < this.rowOf.length; partition++) {
      const [row, band] = [this.rowOf[partition]!, this.bandRowOf[partition]!];
      if (seen[row / this.brokers]) continue;
      seen[row / this.brokers] = 1;
      for (let broker = 0; broker < this.brokers; broker++) {
        const over = Math.max(0, this.counts[row + broker]! - this.high[band + broker]!);
        const under = Math.max(0, this.low[band + broker]! - this.counts[row + broker]!);
        above += over;
        below += under;
        byBroker[broker]! += over + under;
      }
    }
    return { above, below, byBroker };
  }
}
