import type { LoadTable } from "./load-table.ts";
import type { TopicCounts } from "./topic-counts.ts";

/** No slot. */
export const NONE = -1;
export const MOST_SLOTS_IF_SMALL = 3000;
/** In mean moves. */
const COSTLY_MOVE = 50;

/**
 * The layout that the rebalance search works on, in typed arrays: partitions, brokers and slots are all indexes. A slot
 * is one choice of broker: for a replica, or for a partition's preferred leader. Its origin is its broker before the
 * plan. The same search balances both kinds, and a subclass gives the rules and the cost of a move.
 */
export abstract class SearchState {
  /** If so, a saving is worth a longer search. */
  abstract readonly copiesData: boolean;
  /** The slots that may move, largest first. */
  movable: Int32Array = new Int32Array();
  /** Slots whose move cost counts as spent already, wherever they go. */
  readonly paid: Uint8Array;
  /** Where every move costs about the same, sweeps give the first choice to the slots that copy least. */
  smallestFirst = false;
  quick = false;
  /** Set while the plan has no other reason to move these slots, so that only a clear gain is one. */
  needsReason = false;
  /** Where `optionsOf` leaves its answer. */
  readonly options: Int32Array;

  constructor(
    readonly loads: LoadTable,
    readonly spread: TopicCounts,
    readonly partitionOf: Int32Array,
    readonly at: Int32Array,
    /** Brokers with an index below this may be given slots. */
    readonly destinations: number,
  ) {
    this.paid = new Uint8Array(at.length);
    this.options = new Int32Array(2 * loads.brokers);
    for (let slot = 0; slot < at.length; slot++) {
      loads.add(partitionOf[slot]!, at[slot]!, 1);
      spread.add(partitionOf[slot]!, at[slot]!, 1);
    }
  }

  /** Whether the slots are so many that only the sweeps can afford to look at them all again and again. */
  get isLarge(): boolean {
    return this.movable.length > MOST_SLOTS_IF_SMALL;
  }

  /** Lists the other brokers where the rules let a slot be, room aside, and returns how many. A sample may do. */
  abstract optionsOf(slot: number, sample: boolean): number;
  abstract allows(slot: number, broker: number): boolean;
  /** Whether the partition had this broker before the plan, so that being there costs nothing. */
  abstract isOrigin(slot: number, broker: number): boolean;
  /** What it costs to have the slot anywhere but on an origin. The mean move costs about 1. */
  abstract moveCostOf(slot: number): number;

  /** `leaving` is a slot that the broker gives up in exchange, or -1. */
  hasRoom(_slot: number, _broker: number, _leaving: number): boolean {
    return true;
  }

  /** Whether the slot breaks a rule where it is. */
  isMisplaced(_slot: number): boolean {
    return false;
  }

  /** Whether another slot of the partition has left its origin, to which this one could go at no cost. */
  hasVacatedOrigin(_slot: number): boolean {
    return false;
  }

  /** The movable slots whose options change when this one moves, itself included. */
  movableSiblingsOf(slot: number): number[] {
    return [slot];
  }

  /** Tells `optionsOf`, where it samples, which broker turned out cheapest. */
  noteCheapest(_broker: number): void {}

  move(slot: number, to: number): void {
    const [partition, from] = [this.partitionOf[slot]!, this.at[slot]!];
    this.loads.add(partition, from, -1);
    this.loads.add(partition, to, 1);
    this.spread.add(partition, from, -1);
    this.spread.add(partition, to, 1);
    this.at[slot] = to;
  }

  /** Loads aside, the cost of a slot on a broker: the one that it is on, or another. */
  costOn(slot: number, broker: number): number {
    const spreadCost = this.spread.costOf(this.partitionOf[slot]!, broker, this.at[slot] === broker ? 1 : 0);
    return (this.isOrigin(slot, broker) ? 0 : this.moveCostOf(slot)) + spreadCost;
  }

  /** Such a slot may have just one good broker or partner, which a sample would miss. */
  isCostly(slot: number): boolean {
    return this.moveCostOf(slot) > COSTLY_MOVE;
  }

  moveCostChange(slot: number, to: number): number {
    return this.moveCostOf(slot) * (Number(this.isOrigin(slot, this.at[slot]!)) - Number(this.isOrigin(slot, to)));
  }

  costChange(slot: number, to: number): number {
    return this.costOn(slot, to) - this.costOn(slot, this.at[slot]!);
  }

  excessChange(slot: number, to: number): number {
    const partition = this.partitionOf[slot]!;
    return this.loads.excessChange(this.at[slot]!, -1, partition) + this.loads.excessChange(to, partition, -1);
  }

  /** Each broker's movable slots, smallest first. */
  slotsByBroker(): number[][] {
    const slots: number[][] = Array.from({ length: this.loads.brokers }, () => []);
    for (let rank = this.movable.length - 1; rank >= 0; rank--)
      slots[this.at[this.movable[rank]!]!]!.push(this.movable[rank]!);
    return slots;
  }

  movedCount(): number {
    return this.movable.reduce((moves, slot) => moves + Number(!this.isOrigin(slot, this.at[slot]!)), 0);
  }

  restore(places: Int32Array): void {
    for (const slot of this.movable) if (this.at[slot] !== places[slot]) this.move(slot, places[slot]!);
  }
}
