import type { BrokerId } from "../model/cluster/partition.ts";
import { holdersOf, type Partition, type Snapshot } from "../model/cluster/snapshot.ts";
import { groupBy, Tally } from "../model/collections.ts";
import { brokersPhrase, counted } from "../model/words.ts";
import { SeededRandom } from "./balance/seeded-random.ts";
import { PlanningContext, type PlanningOptions } from "./context.ts";
import { cheapestBroker, moveAlongChain, put, type Slot, type SlotRules } from "./drain/local-search.ts";
import { demotedLast, ledBy } from "./rules/demoted.ts";
import { leadersByRack, withPreferredRacksFirst } from "./rules/leader-racks.ts";
import { PlacementRules } from "./rules/placement.ts";
import { Room } from "./rules/room.ts";

export interface NewPartitions {
  readonly topic: string;
  readonly count: number;
  readonly factor: number;
}

/** The replicas of each new partition, or why we cannot choose them. */
export type Layout = readonly (readonly BrokerId[])[] | { readonly obstacle: string };

interface ReplicaSlot extends Slot {
  /** Of the same partition, this one included. */
  readonly siblings: readonly ReplicaSlot[];
}

const UNPLACED = -1;

/**
 * Places new partitions, topic after topic. Must hold: the placement rules. Preferred, in order: brokers that have room,
 * the topic spread evenly, the brokers with the fewest replicas, and those with the fewest bytes. Leaders are spread in
 * the same way. Nobody knows how large a new partition will grow, so only counts are levelled.
 */
export function placeNewPartitions(
  snapshot: Snapshot,
  wanted: readonly NewPartitions[],
  options: PlanningOptions,
): Layout[] {
  // A topic's pool is known only from a partition of it.
  const withNew = [...snapshot.partitions, ...wanted.map(unplacedPartition)];
  const placer = new Placer(new PlanningContext({ ...snapshot, partitions: withNew }, options), snapshot.partitions);
  return wanted.map((one) => placer.place(one));
}

function unplacedPartition({ topic, factor }: NewPartitions): Partition {
  const replicas = Array<BrokerId>(factor).fill(UNPLACED);
  return { topic, partition: -1, replicas, leader: null, isr: [], adding: [], removing: [] };
}

class Placer {
  private readonly rules: PlacementRules;
  private readonly room: Room;
  private readonly random = new SeededRandom();
  private readonly byTopic: ReadonlyMap<string, readonly Partition[]>;
  private readonly replicas = new Tally<BrokerId>();
  private readonly leaders = new Tally<BrokerId>();
  private readonly bytes = new Tally<BrokerId>();

  constructor(
    private readonly context: PlanningContext,
    partitions: readonly Partition[],
  ) {
    this.rules = new PlacementRules(context);
    this.room = new Room(context);
    this.byTopic = groupBy(partitions, ({ topic }) => topic);
    for (const partition of partitions) {
      this.count(partition.replicas);
      for (const id of holdersOf(partition)) this.bytes.add(id, partition.sizeBytes ?? 0);
    }
  }

  place(wanted: NewPartitions): Layout {
    const { context } = this;
    const { topic, count, factor } = wanted;
    const eligible = this.rules.eligibleBrokers(topic);
    if (eligible.length < factor) {
      const only = eligible.length > 0 ? `only ${brokersPhrase(eligible)}` : "no broker";
      return { obstacle: `each needs ${counted(factor, "replica")}, and ${only} may take them` };
    }
    const present = (this.byTopic.get(topic) ?? []).map(({ replicas }) => replicas);
    const partition = unplacedPartition(wanted);
    const partitions = Array.from({ length: count }, () => {
      const siblings: ReplicaSlot[] = [];
      for (const broker of partition.replicas) siblings.push({ partition, broker, siblings });
      return siblings;
    });
    const slots = partitions.flat();
    this.spread(slots, present.flat(), this.replicas, (slot) => this.brokersFor(slot), this.room);
    this.mix(slots);

    const leaders = partitions.map((siblings) => {
      const list = siblings.map(({ broker }) => broker);
      const options = preferring(leadersByRack(context, partition, list), (id) => !context.isDemoted(id));
      return { partition, broker: UNPLACED, list, options };
    });
    const leading = present.flatMap((list) => list.slice(0, 1));
    this.spread(leaders, leading, this.leaders, ({ options }) => options);
    const layout = leaders.map(({ list, broker }) => {
      // The second replica takes over when the first fails, so that must not always be from the same rack.
      const turn = this.random.below(factor);
      const led = ledBy([...list.slice(turn), ...list.slice(0, turn)], broker);
      return demotedLast(context, withPreferredRacksFirst(context, new Map([[partition, led]])).get(partition) ?? led);
    });
    for (const list of layout) this.count(list);
    return layout;
  }

  private count(list: readonly BrokerId[]): void {
    for (const id of list) this.replicas.add(id);
    this.leaders.add(list[0] ?? UNPLACED);
  }

  /** A broker that is full, or one that would leave only demoted brokers to lead, is taken if the racks leave no other. */
  private brokersFor(slot: ReplicaSlot): readonly BrokerId[] {
    const others = slot.siblings.filter((one) => one !== slot && one.broker !== UNPLACED).map(({ broker }) => broker);
    const replica = { topic: slot.partition.topic, others };
    const roomy = preferring(
      this.rules.legalBrokers(replica),
      (id) => id === slot.broker || !this.room.shortage(id, 0),
    );
    return preferring(roomy, (id) => !this.rules.leavesOnlyDemoted(replica, id));
  }

  /** Each slot takes its cheapest broker, and chains of moves then make the counts as even as they can be. */
  private spread<S extends Slot>(
    slots: readonly S[],
    held: readonly BrokerId[],
    totals: Tally<BrokerId>,
    optionsOf: (slot: S) => readonly BrokerId[],
    room?: Room,
  ): void {
    const ofTopic = new Tally<BrokerId>();
    for (const id of held) ofTopic.add(id);
    const elsewhere = (id: BrokerId): number => totals.of(id) - ofTopic.of(id);
    const ranked = this.context.destinations
      .map(({ id }) => id)
      .sort((a, b) => elsewhere(a) - elsewhere(b) || this.bytes.of(a) - this.bytes.of(b));
    const ranks = new Map(ranked.map((id, rank) => [id, rank]));
    // One more of the topic costs more than any difference in rank.
    const costOfNext = (id: BrokerId): number => ofTopic.of(id) * ranks.size + (ranks.get(id) ?? 0);
    const count = {
      costOf: (id: BrokerId, step: number): number => (step > 0 ? costOfNext(id) : ranks.size - costOfNext(id)),
    };
    const problem: SlotRules<S> = {
      optionsOf,
      fits: () => true,
      costOf: (_, id) => costOfNext(id),
      addLoad({ broker }, sign) {
        ofTopic.add(broker, sign);
        room?.[sign > 0 ? "take" : "release"](broker, 0);
      },
    };
    for (const slot of slots) put(problem, slot, cheapestBroker(problem, slot) ?? UNPLACED);
    while (moveAlongChain(problem, count, slots));
  }

  /** Taking turns gives a broker the same partners every time, who would then bear all of its load when it fails. */
  private mix(slots: readonly ReplicaSlot[]): void {
    for (const a of [...slots, ...slots]) {
      const b = slots[this.random.below(slots.length)];
      if (b && this.brokersFor(a).includes(b.broker) && this.brokersFor(b).includes(a.broker))
        [a.broker, b.broker] = [b.broker, a.broker];
    }
  }
}

function preferring(ids: readonly BrokerId[], isPreferred: (id: BrokerId) => boolean): readonly BrokerId[] {
  const preferred = ids.filter(isPreferred);
  return preferred.length > 0 ? preferred : ids;
}
