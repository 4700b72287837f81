import type { Scales } from "./scales.ts";
import type { Spread } from "./spread.ts";

/**
 * Pieces on brokers, all by index. An item is a partition; a piece is one of its replicas, or its leadership.
 * The same search levels both kinds, and a subclass gives the rules and the cost of a move.
 */
export abstract class Board {
  /** If so, a saving is worth a longer search. */
  abstract readonly copiesData: boolean;
  /** The pieces that may move, largest first. */
  movable: Int32Array = new Int32Array();
  /** Pieces whose fare counts as spent already, wherever they go. */
  readonly paid: Uint8Array;
  /** Where every move costs about the same, sweeps give the first choice to the pieces that copy least. */
  smallestFirst = false;
  quick = false;
  /** Where `optionsOf` leaves its answer. */
  readonly options: Int32Array;

  constructor(
    readonly scales: Scales,
    readonly spread: Spread,
    readonly itemOf: Int32Array,
    readonly at: Int32Array,
    /** Brokers with an index below this may be given pieces. */
    readonly destinations: number,
  ) {
    this.paid = new Uint8Array(at.length);
    this.options = new Int32Array(2 * scales.brokers);
    for (let piece = 0; piece < at.length; piece++) {
      scales.add(itemOf[piece]!, at[piece]!, 1);
      spread.add(itemOf[piece]!, at[piece]!, 1);
    }
  }

  /** Lists the other brokers where the rules let a piece be, room aside, and returns how many. A sample may do. */
  abstract optionsOf(piece: number, sample: boolean): number;
  abstract allows(piece: number, broker: number): boolean;
  /** Whether the broker was one of the item's own before the plan, so that being there costs nothing. */
  abstract isHome(piece: number, broker: number): boolean;
  /** What being away from home costs, in mean moves. */
  abstract fareOf(piece: number): number;

  /** `leaving` is a piece that the broker gives up in exchange, or -1. */
  hasRoom(_piece: number, _broker: number, _leaving: number): boolean {
    return true;
  }

  /** Whether the piece breaks a rule where it is. */
  isMisplaced(_piece: number): boolean {
    return false;
  }

  /** Whether a sibling has left a home to which this piece could go for nothing. */
  hasVacantHome(_piece: number): boolean {
    return false;
  }

  /** The movable pieces whose options change when this one moves, itself included. */
  movableSiblingsOf(piece: number): number[] {
    return [piece];
  }

  /** Tells a board that samples which of its options was the cheapest. */
  favour(_broker: number): void {}

  move(piece: number, to: number): void {
    const [item, from] = [this.itemOf[piece]!, this.at[piece]!];
    this.scales.add(item, from, -1);
    this.scales.add(item, to, 1);
    this.spread.add(item, from, -1);
    this.spread.add(item, to, 1);
    this.at[piece] = to;
  }

  /** Loads aside, the cost of a piece on a broker: the one that it is on, or another. */
  costOn(piece: number, broker: number): number {
    const spreadCost = this.spread.costOf(this.itemOf[piece]!, broker, this.at[piece] === broker ? 1 : 0);
    return (this.isHome(piece, broker) ? 0 : this.fareOf(piece)) + spreadCost;
  }

  fareOfMove(piece: number, to: number): number {
    return this.fareOf(piece) * (Number(this.isHome(piece, this.at[piece]!)) - Number(this.isHome(piece, to)));
  }

  costOfMove(piece: number, to: number): number {
    return this.costOn(piece, to) - this.costOn(piece, this.at[piece]!);
  }

  excessOfMove(piece: number, to: number): number {
    const item = this.itemOf[piece]!;
    return this.scales.excessChange(this.at[piece]!, -1, item) + this.scales.excessChange(to, item, -1);
  }

  /** Each broker's movable pieces, smallest first. */
  piecesByBroker(): number[][] {
    const pieces: number[][] = Array.from({ length: this.scales.brokers }, () => []);
    for (let rank = this.movable.length - 1; rank >= 0; rank--)
      pieces[this.at[this.movable[rank]!]!]!.push(this.movable[rank]!);
    return pieces;
  }

  restore(places: Int32Array): void {
    for (const piece of this.movable) if (this.at[piece] !== places[piece]) this.move(piece, places[piece]!);
  }
}
