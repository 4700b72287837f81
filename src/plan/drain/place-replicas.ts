import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { without } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { REPLICAS_GOAL } from "../goals/goals.ts";
import { PlacementRules } from "../rules/placement.ts";
import { Room, type Shortage } from "../rules/room.ts";
import type { Targets } from "../targets.ts";
import { LoadCosts } from "./load-costs.ts";
import { cheapestBroker, evenOut, put, type Slot, type SlotProblem } from "./local-search.ts";

/** A replica that no broker could take, and why each broker that the rack rule allows could not. */
export interface Unplaced {
  readonly partition: Partition;
  readonly blockers: readonly { readonly id: BrokerId; readonly shortage: Shortage; readonly freeBytes: number }[];
}

/** A replica on a leaving broker. Until it is placed, `broker` is still `from`. */
interface ReplicaSlot extends Slot {
  readonly from: BrokerId;
  /** Of the same partition, this one included. */
  readonly siblings: ReplicaSlot[];
  /** Cached where no sibling can change them. */
  options?: readonly BrokerId[];
  /** Set once its pool has turned out to have no place for it. */
  leavesPool?: boolean;
}

/** Making room is quadratic, and past this many failures the data plainly does not fit. */
const MOST_EVICTION_TRIES = 20;

/**
 * Finds a broker for each replica of `leaving` that is on a leaving one. The largest is placed first, since small
 * ones can fill the gaps that it leaves. If the most even choices run out of room, the tightest ones are tried.
 */
export function placeReplicas(
  context: PlanningContext,
  leaving: readonly Partition[],
  options: { evenOut: boolean },
): { targets: Targets; unplaced: Unplaced[] } {
  if (leaving.length === 0) return { targets: new Map(), unplaced: [] };
  const partitions = leaving.toSorted((a, b) => (b.sizeBytes ?? 0) - (a.sizeBytes ?? 0));
  let problem = new ReplicaProblem(context, partitions);
  let unplaced = problem.fill((slot) => cheapestBroker(problem, slot));
  if (unplaced.length > 0) {
    problem = new ReplicaProblem(context, partitions);
    unplaced = problem.fill((slot) => problem.tightestBroker(slot));
  }
  if (unplaced.length === 0 && options.evenOut) evenOut(problem, problem.slots);
  return { targets: new Map(problem.slots.map((slot) => [slot.partition, replicasOf(slot)])), unplaced };
}

class ReplicaProblem implements SlotProblem<ReplicaSlot> {
  readonly slots: readonly ReplicaSlot[];
  readonly costs: LoadCosts;
  private readonly room: Room;
  private readonly rules: PlacementRules;

  constructor(
    private readonly context: PlanningContext,
    partitions: readonly Partition[],
  ) {
    this.costs = new LoadCosts(context, REPLICAS_GOAL, partitions);
    this.room = new Room(context);
    this.rules = new PlacementRules(context);
    for (const partition of context.balancedPartitions)
      for (const [position, id] of partition.replicas.entries()) this.costs.add(partition, id, 1, position === 0);
    this.slots = partitions.flatMap((partition) => {
      const siblings: ReplicaSlot[] = [];
      for (const id of partition.replicas)
        if (context.mustLeave(partition, id)) siblings.push({ partition, from: id, broker: id, siblings });
      return siblings;
    });
  }

  fill(choose: (slot: ReplicaSlot) => BrokerId | undefined): Unplaced[] {
    const unplaced: Unplaced[] = [];
    let failures = 0;
    for (const slot of this.slots) {
      let broker = choose(slot) ?? (failures < MOST_EVICTION_TRIES ? this.makeRoomFor(slot) : undefined);
      if (broker === undefined) failures++;
      if (
        broker === undefined &&
        this.context.isLeaving(slot.from) &&
        this.rules.mayLeavePool(slot.partition.topic, slot.partition.replicas)
      ) {
        [slot.leavesPool, slot.options] = [true, undefined];
        broker = choose(slot);
      }
      if (broker === undefined) unplaced.push(this.explain(slot));
      else put(this, slot, broker);
    }
    return unplaced;
  }

  tightestBroker(slot: ReplicaSlot): BrokerId | undefined {
    const fitting = this.optionsOf(slot).filter((id) => this.fits(slot, id));
    return fitting.sort((a, b) => this.room.freeBytes(a) - this.room.freeBytes(b) || a - b)[0];
  }

  optionsOf(slot: ReplicaSlot): readonly BrokerId[] {
    if (slot.options) return slot.options;
    const others = replicasOf(slot).filter((id) => id !== slot.broker && !this.context.mustLeave(slot.partition, id));
    const replica = { topic: slot.partition.topic, others, from: slot.from, leavesPool: slot.leavesPool };
    const legal = this.rules.legalBrokers(replica);
    // The replica has to move, so a demoted broker will do if there is no other.
    const leaders = legal.filter((id) => !this.rules.leavesOnlyDemoted(replica, id));
    const options = leaders.length > 0 ? leaders : legal;
    if (slot.siblings.length === 1) slot.options = options;
    return options;
  }

  fits({ partition }: ReplicaSlot, broker: BrokerId): boolean {
    return this.room.shortage(broker, partition.sizeBytes ?? 0) === undefined;
  }

  /** A sole replica is its partition's leader too, so the leader goals count as well. */
  costOf({ partition }: ReplicaSlot, broker: BrokerId): number {
    return this.costs.costOf(partition, broker, partition.replicas.length === 1);
  }

  addLoad({ partition, broker }: ReplicaSlot, sign: 1 | -1): void {
    this.costs.add(partition, broker, sign, partition.replicas.length === 1);
    if (sign > 0) this.room.take(broker, partition.sizeBytes ?? 0);
    else this.room.release(broker, partition.sizeBytes ?? 0);
  }

  /** Sends replicas placed earlier elsewhere, until one of the slot's brokers has room. */
  private makeRoomFor(slot: ReplicaSlot): BrokerId | undefined {
    for (const broker of this.optionsOf(slot)) {
      for (const other of this.slots) {
        if (other.broker !== broker || other.partition === slot.partition) continue;
        this.addLoad(other, -1);
        put(this, other, cheapestBroker(this, other, without(this.optionsOf(other), [broker])) ?? broker);
        if (this.fits(slot, broker)) return broker;
      }
    }
    return undefined;
  }

  private explain(slot: ReplicaSlot): Unplaced {
    const blockers = this.optionsOf(slot).map((id) => ({
      id,
      shortage: this.room.shortage(id, slot.partition.sizeBytes ?? 0) ?? "disk",
      freeBytes: this.room.freeBytes(id),
    }));
    return { partition: slot.partition, blockers };
  }
}

/** Each new replica takes the place in the list of the one that it replaces. */
function replicasOf({ partition, siblings }: ReplicaSlot): BrokerId[] {
  return partition.replicas.map((id) => siblings.find(({ from }) => from === id)?.broker ?? id);
}
