import { type BrokerId, isOwnTopic } from "../../model/cluster/partition.ts";
import { DEFAULT_POOL, type PlacementPolicy, patternOf, type TopicRule } from "../../model/cluster/placement-policy.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";

interface TopicPlace {
  readonly rule?: TopicRule;
  /** None for a topic that may live anywhere. */
  readonly pool?: string;
  readonly factor: number;
}

/** A placement policy, applied to one cluster's topics. Our own topics are exempt. */
export class Pools {
  /** The pool "default" comes last. */
  readonly names: readonly string[];
  readonly hasLeaderRacks: boolean;
  readonly topics: ReadonlyMap<string, TopicPlace>;
  private readonly byBroker: ReadonlyMap<BrokerId, string>;

  /** `known` has the brokers that are leaving, down or excluded too, so that a pool goes on binding meanwhile. */
  constructor(policy: PlacementPolicy, partitions: readonly Partition[], known: readonly BrokerId[]) {
    const named = Object.entries(policy.pools);
    this.names = [...named.map(([name]) => name).sort(), DEFAULT_POOL];
    this.byBroker = new Map(named.flatMap(([name, ids]) => ids.map((id) => [id, name] as const)));
    this.hasLeaderRacks = policy.topics.some(({ leaderRacks }) => leaderRacks);
    const factors = new Map<string, number>();
    for (const { topic, replicas } of partitions)
      if (!isOwnTopic(topic)) factors.set(topic, Math.max(replicas.length, factors.get(topic) ?? 0));
    const patterns = policy.topics.map(patternOf);
    const defaultSize = named.length > 0 ? known.filter((id) => !this.byBroker.has(id)).length : Infinity;
    this.topics = new Map(
      [...factors].map(([topic, factor]) => {
        const rule = policy.topics.find((_, at) => patterns[at]?.test(topic));
        return [topic, { rule, factor, pool: rule?.pool ?? (factor <= defaultSize ? DEFAULT_POOL : undefined) }];
      }),
    );
  }

  ofBroker(id: BrokerId): string {
    return this.byBroker.get(id) ?? DEFAULT_POOL;
  }

  /** Undefined if it may live anywhere. */
  ofTopic(topic: string | undefined): string | undefined {
    return this.topics.get(topic ?? "")?.pool;
  }

  isOutside(topic: string | undefined, id: BrokerId): boolean {
    const pool = this.ofTopic(topic);
    return pool !== undefined && pool !== this.ofBroker(id);
  }

  leaderRacksOf(topic: string): readonly string[] | undefined {
    return this.topics.get(topic)?.rule?.leaderRacks;
  }
}
