import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import type { PlanningContext } from "../context.ts";
import { REPLICAS_GOAL } from "../goals/goals.ts";
import { Room } from "../rules/room.ts";
import { Board } from "./board.ts";
import { Dice } from "./dice.ts";
import { type Measure, Scales } from "./scales.ts";
import { Spread } from "./spread.ts";

/** What a board of replicas is made from. */
export interface ReplicaProblem {
  readonly context: PlanningContext;
  /** Largest first. */
  readonly items: readonly Partition[];
  /** Where replicas of leaving brokers go to begin with. */
  readonly drained: ReadonlyMap<Partition, readonly BrokerId[]>;
  readonly measures: readonly Measure[];
  /** Whether a replica that leaves a broker makes room there. If so, the order of the moves matters. */
  readonly creditsDepartures: boolean;
}

/** In a rack up to this size every broker is priced; in a larger one, one at random and two of those lately cheapest. */
const PRICED_WHOLE = 8;
const FAVOURITES = 8;
/** A live replica outweighs any number of dead ones in a rack, as in the rack rule. */
const LIVE_WEIGHT = 1024;

/** A slot is one replica. `allows` and `optionsOf` are `PlacementRules` on typed arrays: change them together. */
export class ReplicaBoard extends Board {
  readonly copiesData = true;
  /** An item's pieces are those from its first to the next item's. */
  readonly firstPiece: Int32Array;
  readonly home: Int32Array;
  readonly isMovable: Uint8Array;
  readonly sizeBytes: Float64Array;
  readonly racks: readonly Int32Array[];
  /** -1 for a rack without destinations. */
  readonly rackOf: Int32Array;
  readonly rackWeight: Int32Array;
  /** Whether a broker may be given what it did not have. */
  readonly receives: Uint8Array;
  /** Before any move: the replicas above their topic's share, and a number of moves that levelling cannot avoid. */
  readonly clumpedAtFirst: number;
  readonly movesAtLeast: number;
  readonly loadAtFirst: Float64Array;
  /** A move costs `perMove + perByte * size`. */
  fare = { perMove: 1, perByte: 0 };

  private readonly context: PlanningContext;
  private readonly isDemoted: Uint8Array;
  private readonly freeBytes: Float64Array;
  private readonly largestBytes: Float64Array;
  private readonly freeSlots: Int32Array;
  /** How many pieces away from home each broker has, and each item. */
  private readonly arrivals: Int32Array;
  private readonly awayFrom: Int32Array;
  private readonly creditsDepartures: boolean;
  private readonly held: Int32Array;
  private readonly taken: Int32Array;
  private readonly favourites: Int32Array;
  private fewestHeld = 0;
  private readonly dice = new Dice();

  constructor({ context, items, drained, measures, creditsDepartures }: ReplicaProblem) {
    const { brokers, indexOf } = context;
    const firstPiece = new Int32Array(items.length + 1);
    for (let item = 0; item < items.length; item++)
      firstPiece[item + 1] = firstPiece[item]! + items[item]!.replicas.length;
    const pieces = firstPiece[items.length]!;
    const [itemOf, home, isMovable] = [new Int32Array(pieces), new Int32Array(pieces), new Uint8Array(pieces)];
    const [movable, sizeBytes] = [new Int32Array(pieces), new Float64Array(items.length)];
    let movableCount = 0;
    for (let item = 0, piece = 0; item < items.length; item++) {
      const partition = items[item]!;
      sizeBytes[item] = partition.sizeBytes ?? 0;
      const mayMove = context.mayMove(partition);
      for (const id of partition.replicas) {
        const broker = indexOf.get(id)!;
        itemOf[piece] = item;
        home[piece] = broker;
        const leaves = broker >= context.destinations.length && context.isLeaving(id) && drained.has(partition);
        if (leaves ? !context.rackBoundTopics.has(partition.topic) : mayMove && broker < context.destinations.length) {
          isMovable[piece] = 1;
          movable[movableCount++] = piece;
        }
        piece++;
      }
    }
    const spread = new Spread(context, REPLICAS_GOAL, items, brokers.length);
    super(
      new Scales(measures, items.length, brokers.length),
      spread,
      itemOf,
      home.slice(),
      context.destinations.length,
    );

    this.movable = movable.subarray(0, movableCount);
    this.isMovable = isMovable;
    this.firstPiece = firstPiece;
    this.home = home;
    this.creditsDepartures = creditsDepartures;
    this.sizeBytes = sizeBytes;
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
    this.favourites = Int32Array.from(
      this.racks.flatMap((rack) => Array.from({ length: FAVOURITES }, (_, at) => rack[at % rack.length]!)),
    );
    const room = new Room(context);
    this.freeBytes = Float64Array.from(brokers, ({ id }) => room.freeBytes(id));
    this.largestBytes = Float64Array.from(brokers, ({ id }) => room.largestBytes(id));
    this.freeSlots = Int32Array.from(brokers, ({ id }) => room.freeSlots(id));
    this.arrivals = new Int32Array(brokers.length);
    this.awayFrom = new Int32Array(items.length);
    this.clumpedAtFirst = spread.tally().above;
    this.loadAtFirst = this.scales.load.slice();
    this.movesAtLeast = this.scales.countShortage();
    for (let item = 0; drained.size > 0 && item < items.length; item++)
      this.place(item, drained.get(items[item]!) ?? items[item]!.replicas);
  }

  /** The moves that put an item on the given brokers, leaving alone the pieces that are on one of them already. */
  stepsTo(item: number, replicas: readonly BrokerId[]): { piece: number; from: number; to: number }[] {
    const wanted = replicas.map((id) => this.context.indexOf.get(id)!);
    const arriving = wanted.filter((broker) => !this.holds(item, broker));
    const leaving = this.piecesOf(item).filter((piece) => !wanted.includes(this.at[piece]!));
    return leaving.map((piece, rank) => ({ piece, from: this.at[piece]!, to: arriving[rank]! }));
  }

  place(item: number, replicas: readonly BrokerId[]): void {
    for (const { piece, to } of this.stepsTo(item, replicas)) this.move(piece, to);
  }

  /** Undefined while they are the item's own. */
  brokersOf(item: number): BrokerId[] | undefined {
    return this.awayFrom[item] === 0
      ? undefined
      : this.piecesOf(item).map((piece) => this.context.brokers[this.at[piece]!]!.id);
  }

  optionsOf(piece: number, sample: boolean): number {
    const { racks, options, held, favourites } = this;
    this.weighRacks(piece);
    let count = 0;
    for (let rack = 0; rack < racks.length; rack++) {
      if (held[rack] !== this.fewestHeld) continue;
      const brokers = racks[rack]!;
      if (!sample || brokers.length <= PRICED_WHOLE) {
        for (let at = 0; at < brokers.length; at++)
          if (this.isFree(piece, brokers[at]!)) options[count++] = brokers[at]!;
        continue;
      }
      const roll = this.dice.roll();
      const [stranger, first, second] = [
        brokers[(roll >>> 8) % brokers.length]!,
        favourites[rack * FAVOURITES + (roll & 7)]!,
        favourites[rack * FAVOURITES + ((roll >>> 3) & 7)]!,
      ];
      if (this.isFree(piece, stranger)) options[count++] = stranger;
      if (this.isFree(piece, first)) options[count++] = first;
      if (second !== first && this.isFree(piece, second)) options[count++] = second;
      const item = this.itemOf[piece]!;
      for (let sibling = this.firstPiece[item]!; sibling < this.firstPiece[item + 1]!; sibling++) {
        const home = this.home[sibling]!;
        if (this.at[sibling] !== home && this.rackOf[home] === rack && this.isFree(piece, home))
          options[count++] = home;
      }
    }
    return count;
  }

  allows(piece: number, broker: number): boolean {
    if (!this.isFree(piece, broker)) return false;
    this.weighRacks(piece);
    return this.held[this.rackOf[broker]!] === this.fewestHeld;
  }

  override isMisplaced(piece: number): boolean {
    this.weighRacks(piece);
    return this.held[this.rackOf[this.at[piece]!]!] !== this.fewestHeld;
  }

  override hasVacantHome(piece: number): boolean {
    return this.awayFrom[this.itemOf[piece]!]! > 0;
  }

  override movableSiblingsOf(piece: number): number[] {
    return this.piecesOf(this.itemOf[piece]!).filter((sibling) => this.isMovable[sibling]);
  }

  override favour(broker: number): void {
    this.favourites[this.rackOf[broker]! * FAVOURITES + this.dice.below(FAVOURITES)] = broker;
  }

  isHome(piece: number, broker: number): boolean {
    const { home, firstPiece } = this;
    if (home[piece] === broker) return true;
    const item = this.itemOf[piece]!;
    for (let sibling = firstPiece[item]!; sibling < firstPiece[item + 1]!; sibling++)
      if (home[sibling] === broker) return true;
    return false;
  }

  fareOf(piece: number): number {
    return this.paid[piece] ? 0 : this.fare.perMove + this.fare.perByte * this.sizeBytes[this.itemOf[piece]!]!;
  }

  override hasRoom(piece: number, broker: number, leaving: number): boolean {
    // A broker that is past its limit may keep what it had, as long as it is given nothing.
    if (this.isHome(piece, broker) && (!this.creditsDepartures || this.arrivals[broker] === 0)) return true;
    const frees = leaving >= 0 && (this.creditsDepartures || !this.isHome(leaving, broker));
    const freedBytes = frees ? this.sizeBytes[this.itemOf[leaving]!]! : 0;
    const sizeBytes = this.sizeBytes[this.itemOf[piece]!]!;
    return (
      sizeBytes <= this.freeBytes[broker]! + freedBytes &&
      (sizeBytes <= this.largestBytes[broker]! || this.isHome(piece, broker)) &&
      this.freeSlots[broker]! + Number(frees) > 0
    );
  }

  override move(piece: number, to: number): void {
    this.occupy(piece, this.at[piece]!, -1);
    this.occupy(piece, to, 1);
    super.move(piece, to);
  }

  private occupy(piece: number, broker: number, sign: number): void {
    const isHome = this.isHome(piece, broker);
    if (!isHome) {
      this.arrivals[broker]! += sign;
      this.awayFrom[this.itemOf[piece]!]! += sign;
    }
    if (isHome && !this.creditsDepartures) return;
    this.freeBytes[broker]! -= sign * this.sizeBytes[this.itemOf[piece]!]!;
    this.freeSlots[broker]! -= sign;
  }

  private piecesOf(item: number): number[] {
    const pieces: number[] = [];
    for (let piece = this.firstPiece[item]!; piece < this.firstPiece[item + 1]!; piece++) pieces.push(piece);
    return pieces;
  }

  private holds(item: number, broker: number): boolean {
    const { at, firstPiece } = this;
    for (let piece = firstPiece[item]!; piece < firstPiece[item + 1]!; piece++) if (at[piece] === broker) return true;
    return false;
  }

  private isFree(piece: number, broker: number): boolean {
    if (broker >= this.destinations || this.holds(this.itemOf[piece]!, broker)) return false;
    return (this.receives[broker] === 1 && !this.wouldLeadDemoted(piece, broker)) || this.isHome(piece, broker);
  }

  /** Whether the broker is demoted, as are those of all the piece's siblings, if it has any. */
  private wouldLeadDemoted(piece: number, broker: number): boolean {
    if (this.isDemoted[broker] === 0) return false;
    const item = this.itemOf[piece]!;
    for (let sibling = this.firstPiece[item]!; sibling < this.firstPiece[item + 1]!; sibling++)
      if (sibling !== piece && this.isDemoted[this.at[sibling]!] === 0) return false;
    return true;
  }

  /** Finds what the piece's siblings weigh in each rack, and the least among racks that have a broker to spare. */
  private weighRacks(piece: number): void {
    const { held, taken, racks, at, firstPiece } = this;
    const item = this.itemOf[piece]!;
    for (let rack = 0; rack < racks.length; rack++) held[rack] = taken[rack] = 0;
    for (let sibling = firstPiece[item]!; sibling < firstPiece[item + 1]!; sibling++) {
      const broker = at[sibling]!;
      const rack = this.rackOf[broker]!;
      if (sibling === piece || rack < 0) continue;
      held[rack]! += this.rackWeight[broker]!;
      if (broker < this.destinations) taken[rack]!++;
    }
    let fewest = 2 ** 30;
    for (let rack = 0; rack < racks.length; rack++)
      if (held[rack]! < fewest && taken[rack]! < racks[rack]!.length) fewest = held[rack]!;
    this.fewestHeld = fewest;
  }
}
