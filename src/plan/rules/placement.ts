import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Broker } from "../../model/cluster/snapshot.ts";
import { groupBy, without } from "../../model/collections.ts";
import { addedBy, droppedBy, type Move } from "../../model/operation/plan.ts";
import type { PlanningContext } from "../context.ts";
import { emptiestRacks } from "./racks.ts";

/** One replica that needs a broker. */
export interface NewReplica {
  /** Left out for our own topics, which no topic's constraints bind. */
  readonly topic?: string;
  /** The brokers of the partition's other replicas. */
  readonly others: readonly BrokerId[];
  /** The broker that it leaves, if any. */
  readonly from?: BrokerId;
  /** Set where its pool has no place for it, and `mayLeavePool` holds. */
  readonly leavesPool?: boolean;
}

/** Why a broker may be given no replica of a topic, in words that follow "broker 3". Undefined if it may. */
type EligibilityRule = (context: PlanningContext, broker: Broker, topic: string | undefined) => string | undefined;

/**
 * A rule that confines topics to some brokers belongs here. The rack rule then counts only those brokers' racks.
 * Answers are kept by pool, so a rule that tells topics apart in another way needs its part in that key.
 */
const ELIGIBILITY_RULES: readonly EligibilityRule[] = [
  (context, { id }) => (context.isLeaving(id) ? "is leaving" : undefined),
  (_, { live }) => (live ? undefined : "is down or unknown"),
  (_, { excluded, cordoned }) => (excluded || cordoned ? "is excluded or cordoned" : undefined),
  ({ pools }, { id }, topic) =>
    pools?.isOutside(topic, id) ? `is not in its pool, ${pools.ofTopic(topic)}` : undefined,
];

interface Eligible {
  readonly brokers: readonly Broker[];
  readonly byRack: ReadonlyMap<string | undefined, readonly Broker[]>;
}

/**
 * Where a replica may go: on an eligible broker that lacks the partition, in a rack that the rack rule allows. Disk
 * room changes with every choice, so `Room` tracks it. The rebalance search has a faster copy of these rules, in
 * `balance/replica-state.ts`, which a property test holds to this one. Brokers are listed in order of id.
 */
export class PlacementRules {
  private readonly eligibleByPool = new Map<string | undefined, Eligible>();

  constructor(private readonly context: PlanningContext) {}

  /** Those that may be given a topic's replicas, wherever its other replicas are. */
  eligibleBrokers(topic?: string): BrokerId[] {
    return this.eligible(topic).brokers.map(({ id }) => id);
  }

  legalBrokers(replica: NewReplica): BrokerId[] {
    const isInLegalRack = this.rackRule(replica);
    return this.eligibleBrokers(replica.leavesPool ? undefined : replica.topic).filter(
      (id) => isInLegalRack(id) && !replica.others.includes(id),
    );
  }

  /** The legal brokers that `--fill` names, for a move that is optional. */
  receivers(replica: NewReplica): BrokerId[] {
    return this.legalBrokers(replica).filter((id) => this.context.mayReceive(id));
  }

  /** Whether every replica would be on a demoted broker, so that one of those would have to lead. */
  leavesOnlyDemoted({ others }: NewReplica, id: BrokerId): boolean {
    return this.context.isDemoted(id) && others.every((other) => this.context.isDemoted(other));
  }

  /**
   * Whether a replica that must leave its broker may go outside its pool, should that have no place for it. A policy
   * holds up neither the repair of a dead broker, nor a removal for a violation that is there already.
   */
  mayLeavePool(topic: string, replicas: readonly BrokerId[]): boolean {
    const { context } = this;
    const { pools } = context;
    if (pools?.ofTopic(topic) === undefined) return false;
    const isLost = (id: BrokerId): boolean => context.isLeaving(id) && !context.broker(id).live;
    // A new replication factor's placeholders are no brokers.
    if (replicas.some((id) => id >= 0 && (pools.isOutside(topic, id) || isLost(id)))) return true;
    const members = context.brokers.filter(({ id, live }) => live && !pools.isOutside(topic, id));
    return members.length < replicas.length;
  }

  /** Whether a move may add brokers outside its topic's pool, and does. */
  private leavesPool(move: Move): boolean {
    const { context } = this;
    if (!addedBy(move).some((id) => context.pools?.isOutside(move.topic, id))) return false;
    if (context.options.reopens || context.replacements) return true;
    return droppedBy(move).some((id) => context.isLeaving(id)) && this.mayLeavePool(move.topic, move.from);
  }

  /** Why a move adds a broker that it may not, if it does. */
  brokerViolation(move: Move): string | undefined {
    const added = addedBy(move);
    const topic = this.leavesPool(move) ? undefined : move.topic;
    for (const id of added) {
      const reason = this.whyIneligible(this.context.broker(id), topic);
      if (reason !== undefined) return `broker ${id} ${reason}`;
    }
    return added.every((id) => this.context.mayReceive(id)) ? undefined : "it fills a broker that --fill does not name";
  }

  /** Why a move puts a replica in a rack that it may not, if it does. */
  rackViolation(move: Move): string | undefined {
    const { context } = this;
    const { topic, replicas } = move;
    const isRackBound = context.rackBoundTopics.has(topic);
    // With --replace-with the operator has chosen the racks. A full pool may have no room in the right one.
    if ((context.replacements || this.leavesPool(move)) && !isRackBound) return undefined;
    const droppedByRack = groupBy(droppedBy(move), (id) => context.broker(id).rack);
    for (const id of addedBy(move)) {
      const from = droppedByRack.get(context.broker(id).rack)?.pop();
      if (this.rackRule({ topic, others: without(replicas, [id]), from })(id)) continue;
      return isRackBound
        ? "its placement constraints keep each replica in its rack"
        : `broker ${id} crowds rack ${context.rackOf(id)} while another rack holds fewer replicas`;
    }
    return undefined;
  }

  /** A topic with placement constraints keeps each replica in its rack. Any other fills the emptiest racks. */
  private rackRule({ topic, others, from, leavesPool }: NewReplica): (id: BrokerId) => boolean {
    const { context } = this;
    if (topic !== undefined && context.rackBoundTopics.has(topic))
      return (id) => from !== undefined && context.broker(id).rack === context.broker(from).rack;
    const racks = emptiestRacks(context, others, this.eligible(leavesPool ? undefined : topic).byRack);
    return (id) => racks.includes(context.rackOf(id));
  }

  private eligible(topic: string | undefined): Eligible {
    const pool = this.context.pools?.ofTopic(topic);
    let eligible = this.eligibleByPool.get(pool);
    if (!eligible) {
      const brokers = this.context.staying.filter((broker) => this.whyIneligible(broker, topic) === undefined);
      eligible = { brokers, byRack: groupBy(brokers, ({ id }) => this.context.rackOf(id)) };
      this.eligibleByPool.set(pool, eligible);
    }
    return eligible;
  }

  private whyIneligible(broker: Broker, topic: string | undefined): string | undefined {
    return ELIGIBILITY_RULES.map((rule) => rule(this.context, broker, topic)).find((reason) => reason !== undefined);
  }
}
