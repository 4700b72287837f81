import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { sum, without } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { Gauge, TopicSpread } from "../goals/gauge.ts";
import { activeGoals, REPLICAS_GOAL } from "../goals/goals.ts";
import { PlacementRules } from "../rules/placement.ts";
import { Room, type Shortage } from "../rules/room.ts";
import type { Targets } from "../targets.ts";
import { type Board, cheapestBroker, level, type Piece, put } from "./levelling.ts";

/** A replica that no broker could take, and why each broker that the rack rule allows could not. */
export interface Unplaced {
  readonly partition: Partition;
  readonly blockers: readonly { readonly id: BrokerId; readonly shortage: Shortage; readonly freeBytes: number }[];
}

/** A replica on a leaving broker. Until it is placed, `broker` is still the leaver. */
interface Slot extends Piece {
  readonly leaver: BrokerId;
  /** Of the same partition, this one included. */
  readonly siblings: Slot[];
  /** Kept where no sibling can change them. */
  options?: readonly BrokerId[];
}

/** Making room is quadratic, and past this many failures the data plainly does not fit. */
const MOST_EVICTION_ROUNDS = 20;

/**
 * Finds a broker for each replica of `leaving` that is on a leaving one. The largest is placed first, since small
 * ones can fill the gaps that it leaves. If the most even choices run out of room, the tightest ones are tried.
 */
export function placeReplicas(
  context: PlanningContext,
  leaving: readonly Partition[],
  options: { level: boolean },
): { targets: Targets; unplaced: Unplaced[] } {
  if (leaving.length === 0) return { targets: new Map(), unplaced: [] };
  const partitions = leaving.toSorted((a, b) => (b.sizeBytes ?? 0) - (a.sizeBytes ?? 0));
  let board = new SlotBoard(context, partitions);
  let unplaced = board.fill((slot) => cheapestBroker(board, slot));
  if (unplaced.length > 0) {
    board = new SlotBoard(context, partitions);
    unplaced = board.fill((slot) => board.tightestBroker(slot));
  }
  if (unplaced.length === 0 && options.level) level(board, board.slots);
  return { targets: new Map(board.slots.map((slot) => [slot.partition, replicasOf(slot)])), unplaced };
}

class SlotBoard implements Board<Slot> {
  readonly slots: readonly Slot[];
  readonly count: Gauge | undefined;
  readonly amounts: readonly Gauge[];
  private readonly gauges: readonly Gauge[];
  private readonly replicaGauges: readonly Gauge[];
  private readonly spread: TopicSpread;
  private readonly room: Room;
  private readonly rules: PlacementRules;

  constructor(
    private readonly context: PlanningContext,
    partitions: readonly Partition[],
  ) {
    this.gauges = activeGoals(context).map((goal) => new Gauge(context, goal));
    this.replicaGauges = this.gauges.filter(({ goal }) => goal.carrier === "replica");
    this.count = this.gauges.find(({ goal }) => goal === REPLICAS_GOAL);
    this.amounts = this.replicaGauges.filter(({ goal }) => !goal.counted);
    this.spread = new TopicSpread(context, REPLICAS_GOAL, partitions);
    this.room = new Room(context);
    this.rules = new PlacementRules(context);
    for (const partition of context.weighed) {
      for (const [position, id] of partition.replicas.entries()) {
        for (const gauge of position === 0 ? this.gauges : this.replicaGauges) gauge.add(id, partition);
        this.spread.add(id, partition);
      }
    }
    this.slots = partitions.flatMap((partition) => {
      const siblings: Slot[] = [];
      for (const id of partition.replicas)
        if (context.isLeaving(id)) siblings.push({ partition, leaver: id, broker: id, siblings });
      return siblings;
    });
  }

  fill(choose: (slot: Slot) => BrokerId | undefined): Unplaced[] {
    const unplaced: Unplaced[] = [];
    for (const slot of this.slots) {
      const broker = choose(slot) ?? (unplaced.length < MOST_EVICTION_ROUNDS ? this.makeRoomFor(slot) : undefined);
      if (broker === undefined) unplaced.push(this.explain(slot));
      else put(this, slot, broker);
    }
    return unplaced;
  }

  tightestBroker(slot: Slot): BrokerId | undefined {
    const fitting = this.optionsOf(slot).filter((id) => this.fits(slot, id));
    return fitting.sort((a, b) => this.room.freeBytes(a) - this.room.freeBytes(b) || a - b)[0];
  }

  optionsOf(slot: Slot): readonly BrokerId[] {
    if (slot.options) return slot.options;
    const others = replicasOf(slot).filter((id) => id !== slot.broker && !this.context.isLeaving(id));
    const replica = { topic: slot.partition.topic, others, from: slot.leaver };
    const legal = this.rules.legalBrokers(replica);
    // The replica has to move, so a demoted broker will do if there is no other.
    const leaders = legal.filter((id) => !this.rules.leavesOnlyDemoted(replica, id));
    const options = leaders.length > 0 ? leaders : legal;
    if (slot.siblings.length === 1) slot.options = options;
    return options;
  }

  fits({ partition }: Slot, broker: BrokerId): boolean {
    return this.room.shortage(broker, partition.sizeBytes ?? 0) === undefined;
  }

  costOf({ partition }: Slot, broker: BrokerId): number {
    const unevenness = sum(this.gaugesOf(partition), (gauge) => gauge.costOf(broker, gauge.goal.loadOf(partition)));
    return unevenness + this.spread.costOfOneMore(broker, partition);
  }

  weigh({ partition, broker }: Slot, sign: 1 | -1): void {
    for (const gauge of this.gaugesOf(partition)) gauge.add(broker, partition, sign);
    this.spread.add(broker, partition, sign);
    if (sign > 0) this.room.take(broker, partition.sizeBytes ?? 0);
    else this.room.release(broker, partition.sizeBytes ?? 0);
  }

  /** A sole replica is its partition's leader too, so placing it settles the leader goals as well. */
  private gaugesOf({ replicas }: Partition): readonly Gauge[] {
    return replicas.length === 1 ? this.gauges : this.replicaGauges;
  }

  /** Sends replicas placed earlier elsewhere, until one of the slot's brokers has room. */
  private makeRoomFor(slot: Slot): BrokerId | undefined {
    for (const broker of this.optionsOf(slot)) {
      for (const other of this.slots) {
        if (other.broker !== broker || other.partition === slot.partition) continue;
        this.weigh(other, -1);
        put(this, other, cheapestBroker(this, other, without(this.optionsOf(other), [broker])) ?? broker);
        if (this.fits(slot, broker)) return broker;
      }
    }
    return undefined;
  }

  private explain(slot: Slot): Unplaced {
    const blockers = this.optionsOf(slot).map((id) => ({
      id,
      shortage: this.room.shortage(id, slot.partition.sizeBytes ?? 0) ?? "disk",
      freeBytes: this.room.freeBytes(id),
    }));
    return { partition: slot.partition, blockers };
  }
}

/** Each newcomer takes its leaver's place in the list. */
function replicasOf({ partition, siblings }: Slot): BrokerId[] {
  return partition.replicas.map((id) => siblings.find(({ leaver }) => leaver === id)?.broker ?? id);
}
