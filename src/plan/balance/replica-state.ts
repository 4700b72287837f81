import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { copyBytesOf } from "../../model/cluster/snapshot.ts";
import type { PlanningContext } from "../context.ts";
import { REPLICAS_GOAL } from "../goals/goals.ts";
import { Room } from "../rules/room.ts";
import { type Dimension, LoadTable } from "./load-table.ts";
import { SearchState } from "./search-state.ts";
import { SeededRandom } from "./seeded-random.ts";
import { TopicCounts } from "./topic-counts.ts";

/** What the search for replicas starts from. */
export interface ReplicaSearchInput {
  readonly context: PlanningContext;
  /** Largest first. */
  readonly partitions: readonly Partition[];
  /** Where replicas of leaving brokers go to begin with. */
  readonly drained: ReadonlyMap<Partition, readonly BrokerId[]>;
  readonly dimensions: readonly Dimension[];
  /** Whether a replica that leaves a broker makes room there. If so, the order of the moves matters. */
  readonly creditsDepartures: boolean;
}

/** In a rack up to this size every broker is tried; in a larger one, one at random and two recently cheapest. */
const SMALL_RACK = 8;
const RECENT_CHEAPEST = 8;
/** A live replica outweighs any number of dead ones in a rack, as in the rack rule. */
const LIVE_WEIGHT = 1024;

/**
 * A slot is one replica. `allows` and `optionsOf` are `PlacementRules` on typed arrays: change them together.
 * A search sees one pool, so its destinations are the eligible brokers.
 */
export class ReplicaState extends SearchState {
  readonly copiesData = true;
  /** A partition's slots are those from its first to the next partition's. */
  readonly firstSlot: Int32Array;
  readonly origin: Int32Array;
  readonly isMovable: Uint8Array;
  /** By partition: the disk that a replica needs, and what a new one copies. */
  private readonly diskBytes: Float64Array;
  readonly sizeBytes: Float64Array;
  readonly racks: readonly Int32Array[];
  /** -1 for a rack without destinations. */
  readonly rackOf: Int32Array;
  readonly rackWeight: Int32Array;
  /** Whether a broker may be given what it did not have. */
  readonly receives: Uint8Array;
  /** Before any move: the replicas above their topic's share, and a number of moves that balancing cannot avoid. */
  readonly overShareAtFirst: number;
  readonly movesAtLeast: number;
  readonly loadAtFirst: Float64Array;
  /** A move costs `perMove + perByte * size`. */
  moveCost = { perMove: 1, perByte: 0 };
  /** By slot, where some are to move sooner than others. */
  costFactors: Float32Array | undefined;

  private readonly context: PlanningContext;
  private readonly isDemoted: Uint8Array;
  private readonly freeBytes: Float64Array;
  private readonly largestBytes: Float64Array;
  private readonly freeReplicas: Int32Array;
  /** How many moved slots each broker has, and each partition. */
  private readonly arrivals: Int32Array;
  private readonly movedSlots: Int32Array;
  private readonly creditsDepartures: boolean;
  private readonly held: Int32Array;
  private readonly taken: Int32Array;
  private readonly recentCheapest: Int32Array;
  private fewestHeld = 0;
  private readonly random = new SeededRandom();

  constructor({ context, partitions, drained, dimensions, creditsDepartures }: ReplicaSearchInput) {
    const { brokers, indexOf } = context;
    const firstSlot = new Int32Array(partitions.length + 1);
    for (let partition = 0; partition < partitions.length; partition++)
      firstSlot[partition + 1] = firstSlot[partition]! + partitions[partition]!.replicas.length;
    const slots = firstSlot[partitions.length]!;
    const [partitionOf, origin, isMovable] = [new Int32Array(slots), new Int32Array(slots), new Uint8Array(slots)];
    const [movable, sizeBytes] = [new Int32Array(slots), new Float64Array(partitions.length)];
    const diskBytes = new Float64Array(partitions.length);
    let movableCount = 0;
    for (let partition = 0, slot = 0; partition < partitions.length; partition++) {
      const current = partitions[partition]!;
      sizeBytes[partition] = copyBytesOf(current);
      diskBytes[partition] = current.sizeBytes ?? 0;
      const mayMove = context.mayMove(current);
      for (const id of current.replicas) {
        const broker = indexOf.get(id)!;
        partitionOf[slot] = partition;
        origin[slot] = broker;
        const leaves = broker >= context.destinations.length && context.mustLeave(current, id) && drained.has(current);
        if (leaves ? !context.rackBoundTopics.has(current.topic) : mayMove && broker < context.destinations.length) {
          isMovable[slot] = 1;
          movable[movableCount++] = slot;
        }
        slot++;
      }
    }
    const spread = new TopicCounts(context, REPLICAS_GOAL, partitions, brokers.length);
    const loads = new LoadTable(dimensions, partitions.length, brokers.length);
    super(loads, spread, partitionOf, origin.slice(), context.destinations.length);

    this.movable = movable.subarray(0, movableCount);
    this.isMovable = isMovable;
    this.firstSlot = firstSlot;
    this.origin = origin;
    this.creditsDepartures = creditsDepartures;
    this.sizeBytes = sizeBytes;
    this.diskBytes = diskBytes;
    this.context = context;
    const rackNames = [...context.destinationsByRack.keys()];
    this.racks = [...context.destinationsByRack.values()].map((rack) =>
      Int32Array.from(rack, ({ id }) => indexOf.get(id)!),
    );
    this.rackOf = Int32Array.from(brokers, ({ id }) => rackNames.indexOf(context.rackOf(id)));
    this.rackWeight = Int32Array.from(brokers, ({ live }) => (live ? LIVE_WEIGHT + 1 : 1));
    this.receives = Uint8Array.from(brokers, ({ id }) => Number(context.mayReceive(id)));
    this.isDemoted = Uint8Array.from(brokers, ({ id }) => Number(context.isDemoted(id)));
    this.held = new Int32Array(this.racks.length);
    this.taken = new Int32Array(this.racks.length);
    this.recentCheapest = Int32Array.from(
      this.racks.flatMap((rack) => Array.from({ length: RECENT_CHEAPEST }, (_, at) => rack[at % rack.length]!)),
    );
    const room = new Room(context);
    this.freeBytes = Float64Array.from(brokers, ({ id }) => room.freeBytes(id));
    this.largestBytes = Float64Array.from(brokers, ({ id }) => room.largestBytes(id));
    this.freeReplicas = Int32Array.from(brokers, ({ id }) => room.freeReplicas(id));
    this.arrivals = new Int32Array(brokers.length);
    this.movedSlots = new Int32Array(partitions.length);
    this.overShareAtFirst = spread.tally().above;
    this.loadAtFirst = this.loads.load.slice();
    this.movesAtLeast = this.loads.countShortage();
    for (let partition = 0; drained.size > 0 && partition < partitions.length; partition++)
      this.place(partition, drained.get(partitions[partition]!) ?? partitions[partition]!.replicas);
  }

  /** The moves that put a partition on the given brokers, leaving alone the slots that are on one of them already. */
  stepsTo(partition: number, replicas: readonly BrokerId[]): { slot: number; from: number; to: number }[] {
    const wanted = replicas.map((id) => this.context.indexOf.get(id)!);
    const arriving = wanted.filter((broker) => !this.holds(partition, broker));
    const leaving = this.slotsOf(partition).filter((slot) => !wanted.includes(this.at[slot]!));
    return leaving.map((slot, rank) => ({ slot, from: this.at[slot]!, to: arriving[rank]! }));
  }

  place(partition: number, replicas: readonly BrokerId[]): void {
    for (const { slot, to } of this.stepsTo(partition, replicas)) this.move(slot, to);
  }

  /** Undefined while no replica of the partition has moved. */
  brokersOf(partition: number): BrokerId[] | undefined {
    return this.movedSlots[partition] === 0
      ? undefined
      : this.slotsOf(partition).map((slot) => this.context.brokers[this.at[slot]!]!.id);
  }

  optionsOf(slot: number, sample: boolean): number {
    const { racks, options, held, recentCheapest } = this;
    this.countRacks(slot);
    let count = 0;
    for (let rack = 0; rack < racks.length; rack++) {
      if (held[rack] !== this.fewestHeld) continue;
      const brokers = racks[rack]!;
      if (!sample || brokers.length <= SMALL_RACK) {
        for (let at = 0; at < brokers.length; at++)
          if (this.isFree(slot, brokers[at]!)) options[count++] = brokers[at]!;
        continue;
      }
      const bits = this.random.next();
      const [anyBroker, first, second] = [
        brokers[(bits >>> 8) % brokers.length]!,
        recentCheapest[rack * RECENT_CHEAPEST + (bits & 7)]!,
        recentCheapest[rack * RECENT_CHEAPEST + ((bits >>> 3) & 7)]!,
      ];
      if (this.isFree(slot, anyBroker)) options[count++] = anyBroker;
      if (this.isFree(slot, first)) options[count++] = first;
      if (second !== first && this.isFree(slot, second)) options[count++] = second;
      const partition = this.partitionOf[slot]!;
      for (let sibling = this.firstSlot[partition]!; sibling < this.firstSlot[partition + 1]!; sibling++) {
        const origin = this.origin[sibling]!;
        if (this.at[sibling] !== origin && this.rackOf[origin] === rack && this.isFree(slot, origin))
          options[count++] = origin;
      }
    }
    return count;
  }

  allows(slot: number, broker: number): boolean {
    if (!this.isFree(slot, broker)) return false;
    this.countRacks(slot);
    return this.held[this.rackOf[broker]!] === this.fewestHeld;
  }

  override isMisplaced(slot: number): boolean {
    this.countRacks(slot);
    return this.held[this.rackOf[this.at[slot]!]!] !== this.fewestHeld;
  }

  override hasVacatedOrigin(slot: number): boolean {
    return this.movedSlots[this.partitionOf[slot]!]! > 0;
  }

  override movableSiblingsOf(slot: number): number[] {
    return this.slotsOf(this.partitionOf[slot]!).filter((sibling) => this.isMovable[sibling]);
  }

  override noteCheapest(broker: number): void {
    this.recentCheapest[this.rackOf[broker]! * RECENT_CHEAPEST + this.random.below(RECENT_CHEAPEST)] = broker;
  }

  isOrigin(slot: number, broker: number): boolean {
    const { origin, firstSlot } = this;
    if (origin[slot] === broker) return true;
    const partition = this.partitionOf[slot]!;
    for (let sibling = firstSlot[partition]!; sibling < firstSlot[partition + 1]!; sibling++)
      if (origin[sibling] === broker) return true;
    return false;
  }

  moveCostOf(slot: number): number {
    if (this.paid[slot]) return 0;
    const cost = this.moveCost.perMove + this.moveCost.perByte * this.sizeBytes[this.partitionOf[slot]!]!;
    return cost * (this.costFactors?.[slot] ?? 1);
  }

  override hasRoom(slot: number, broker: number, leaving: number): boolean {
    // A broker that is past its limit may keep what it had, as long as it is given nothing.
    if (this.isOrigin(slot, broker) && (!this.creditsDepartures || this.arrivals[broker] === 0)) return true;
    const frees = leaving >= 0 && (this.creditsDepartures || !this.isOrigin(leaving, broker));
    const freedBytes = frees ? this.diskBytes[this.partitionOf[leaving]!]! : 0;
    const sizeBytes = this.diskBytes[this.partitionOf[slot]!]!;
    return (
      sizeBytes <= this.freeBytes[broker]! + freedBytes &&
      (sizeBytes <= this.largestBytes[broker]! || this.isOrigin(slot, broker)) &&
      this.freeReplicas[broker]! + Number(frees) > 0
    );
  }

  /** Whether every broker that is given a replica has room for all that it holds. */
  isWithinRoom(): boolean {
    return this.movable.every((slot) => {
      const broker = this.at[slot]!;
      const fits = this.diskBytes[this.partitionOf[slot]!]! <= this.largestBytes[broker]!;
      return this.isOrigin(slot, broker) || (fits && this.freeBytes[broker]! >= 0 && this.freeReplicas[broker]! >= 0);
    });
  }

  override move(slot: number, to: number): void {
    this.occupy(slot, this.at[slot]!, -1);
    this.occupy(slot, to, 1);
    super.move(slot, to);
  }

  private occupy(slot: number, broker: number, sign: number): void {
    const isOrigin = this.isOrigin(slot, broker);
    if (!isOrigin) {
      this.arrivals[broker]! += sign;
      this.movedSlots[this.partitionOf[slot]!]! += sign;
    }
    if (isOrigin && !this.creditsDepartures) return;
    this.freeBytes[broker]! -= sign * this.diskBytes[this.partitionOf[slot]!]!;
    this.freeReplicas[broker]! -= sign;
  }

  slotsOf(partition: number): number[] {
    const slots: number[] = [];
    for (let slot = this.firstSlot[partition]!; slot < this.firstSlot[partition + 1]!; slot++) slots.push(slot);
    return slots;
  }

  private holds(partition: number, broker: number): boolean {
    const { at, firstSlot } = this;
    for (let slot = firstSlot[partition]!; slot < firstSlot[partition + 1]!; slot++)
      if (at[slot] === broker) return true;
    return false;
  }

  private isFree(slot: number, broker: number): boolean {
    if (broker >= this.destinations || this.holds(this.partitionOf[slot]!, broker)) return false;
    return (this.receives[broker] === 1 && !this.wouldLeadDemoted(slot, broker)) || this.isOrigin(slot, broker);
  }

  /** Whether the broker is demoted, as are those of all the slot's siblings, if it has any. */
  private wouldLeadDemoted(slot: number, broker: number): boolean {
    if (this.isDemoted[broker] === 0) return false;
    const partition = this.partitionOf[slot]!;
    for (let sibling = this.firstSlot[partition]!; sibling < this.firstSlot[partition + 1]!; sibling++)
      if (sibling !== slot && this.isDemoted[this.at[sibling]!] === 0) return false;
    return true;
  }

  /** Counts the partition's other replicas in each rack, and finds the fewest among racks with a broker to spare. */
  private countRacks(slot: number): void {
    const { held, taken, racks, at, firstSlot } = this;
    const partition = this.partitionOf[slot]!;
    for (let rack = 0; rack < racks.length; rack++) held[rack] = taken[rack] = 0;
    for (let sibling = firstSlot[partition]!; sibling < firstSlot[partition + 1]!; sibling++) {
      const broker = at[sibling]!;
      const rack = this.rackOf[broker]!;
      if (sibling === slot || rack < 0) continue;
      held[rack]! += this.rackWeight[broker]!;
      if (broker < this.destinations) taken[rack]!++;
    }
    let fewest = 2 ** 30;
    for (let rack = 0; rack < racks.length; rack++)
      if (held[rack]! < fewest && taken[rack]! < racks[rack]!.length) fewest = held[rack]!;
    this.fewestHeld = fewest;
  }
}
