import type { Board } from "./board.ts";

/** One piece off a count's band outweighs any chain of moves, and one mean item off another band any one move. */
const COUNT_WEIGHT = 1e9;
const EXCESS_WEIGHT = 1000;
/** Makes the shorter of two equal chains the cheaper, which keeps a chain from meeting one partition twice. */
const HOP_COST = 1e-4;
/** A first pass looks at only so many of each broker's smallest pieces. */
const SHALLOW_DEPTH = 60;
/** Searching all of a crowded broker's pieces for every move would be quadratic, so an arc keeps its runners-up. */
const [CROWDED_PIECES, RUNNERS_UP] = [1000, 200];
const NONE = -1;

/**
 * Levels the counts by the cheapest chains of moves, cancelling negative cycles in the graph of brokers. An arc is the
 * cheapest piece that could go from one broker to another, and a hub stands for the counts' bands.
 *
 * With `fewestMoves` an arc costs -1, 0 or 1 copies, so the result is a minimum-cost flow: the exact optimum.
 */
export function levelCounts(board: Board, fewestMoves: boolean): void {
  if (board.scales.countAt < 0) return;
  const isLevel = (): boolean =>
    Array.from({ length: board.destinations }).every((_, broker) => board.scales.countExcessOf(broker) === 0);
  if (!isLevel()) new Chains(board, fewestMoves, SHALLOW_DEPTH).cancelCycles();
  if (fewestMoves || !isLevel()) new Chains(board, fewestMoves, Number.POSITIVE_INFINITY).cancelCycles();
}

class Chains {
  private readonly hub: number;
  private readonly nodes: number;
  private readonly cost: Float64Array;
  /** Among arcs of one cost, the one with the lower fare. */
  private readonly tieBreak: Float64Array;
  private readonly pieceOf: Int32Array;
  private readonly piecesOn: number[][];
  private readonly runnersUp = new Map<number, number[]>();

  constructor(
    private readonly board: Board,
    private readonly fewestMoves: boolean,
    depth: number,
  ) {
    this.hub = board.destinations;
    this.nodes = board.destinations + 1;
    this.cost = new Float64Array(this.nodes ** 2).fill(Number.POSITIVE_INFINITY);
    this.tieBreak = new Float64Array(this.nodes ** 2);
    this.pieceOf = new Int32Array(this.nodes ** 2).fill(NONE);
    // Pieces that have moved already can move on for nothing, whatever their size.
    this.piecesOn = board.piecesByBroker().map((pieces, broker) => {
      if (pieces.length <= depth) return pieces;
      const away = pieces.filter((piece) => !board.isHome(piece, broker));
      return [...away.slice(0, depth), ...pieces.filter((piece) => board.isHome(piece, broker)).slice(0, depth)];
    });
    for (let broker = 0; broker < this.hub; broker++) {
      this.priceHub(broker);
      for (const piece of this.piecesOn[broker]!) this.offer(piece);
    }
  }

  cancelCycles(): void {
    for (let cycle = this.negativeCycle(); cycle; cycle = this.negativeCycle()) {
      const arcs = cycle.filter((arc) => this.pieceOf[arc] !== NONE);
      // Arcs are brought up to date only when they are about to be used.
      const stale = arcs.filter((arc) => this.isStale(arc));
      for (const arc of stale) this.rescan(arc);
      if (stale.length === 0 && !this.apply(arcs)) this.cost[arcs.at(-1)!] = Number.POSITIVE_INFINITY;
    }
  }

  private arcCost(piece: number, to: number): number {
    const { board } = this;
    if (!board.hasRoom(piece, to, NONE)) return Number.POSITIVE_INFINITY;
    const excess = EXCESS_WEIGHT * Math.max(0, board.excessOfMove(piece, to));
    // Where bytes count, the sweeps have made the savings; chasing more here would only cycle.
    if (!this.fewestMoves) return Math.max(0, board.costOfMove(piece, to)) + excess + HOP_COST;
    const copies = Number(board.isHome(piece, board.at[piece]!)) - Number(board.isHome(piece, to));
    const spreadCost = board.spread.isGoal ? Math.max(0, board.costOfMove(piece, to) - board.fareOf(piece)) : 0;
    return copies + excess + spreadCost + HOP_COST;
  }

  private offer(piece: number): void {
    const count = this.board.optionsOf(piece, false);
    for (let option = 0; option < count; option++) this.offerTo(piece, this.board.options[option]!);
  }

  private offerTo(piece: number, to: number): void {
    const arc = this.board.at[piece]! * this.nodes + to;
    const cost = this.arcCost(piece, to);
    if (cost > this.cost[arc]! || cost === Number.POSITIVE_INFINITY) return;
    const tieBreak = this.board.costOfMove(piece, to);
    if (cost === this.cost[arc] && tieBreak >= this.tieBreak[arc]!) return;
    this.cost[arc] = cost;
    this.tieBreak[arc] = tieBreak;
    this.pieceOf[arc] = piece;
  }

  private isStale(arc: number): boolean {
    const [piece, from, to] = [this.pieceOf[arc]!, Math.floor(arc / this.nodes), arc % this.nodes];
    return this.board.at[piece] !== from || !this.board.allows(piece, to) || this.arcCost(piece, to) > this.cost[arc]!;
  }

  private rescan(arc: number): void {
    const { board } = this;
    const [from, to] = [Math.floor(arc / this.nodes), arc % this.nodes];
    const usable = (pieces: readonly number[] = []): number[] =>
      pieces.filter((piece) => board.at[piece] === from && board.allows(piece, to));
    // The optimum stays exact only if a runner-up is as cheap as the piece that it follows.
    const goodEnough = this.fewestMoves ? this.cost[arc]! : Number.MAX_VALUE;
    this.cost[arc] = Number.POSITIVE_INFINITY;
    for (const piece of usable(this.runnersUp.get(arc))) this.offerTo(piece, to);
    if (this.cost[arc]! <= goodEnough) return;

    const pieces = usable(this.piecesOn[from]);
    for (const piece of pieces) this.offerTo(piece, to);
    if (pieces.length > CROWDED_PIECES) this.runnersUp.set(arc, this.cheapestFirst(pieces, to).slice(0, RUNNERS_UP));
  }

  private cheapestFirst(pieces: readonly number[], to: number): number[] {
    return pieces
      .map((piece) => ({ piece, cost: this.arcCost(piece, to), tieBreak: this.board.costOfMove(piece, to) }))
      .sort((a, b) => a.cost - b.cost || a.tieBreak - b.tieBreak)
      .map(({ piece }) => piece);
  }

  /** Two moves of one chain can rule each other out; then all of it is undone. */
  private apply(arcs: readonly number[]): boolean {
    const { board } = this;
    const made: { piece: number; from: number; to: number }[] = [];
    for (const arc of arcs) {
      const [piece, to] = [this.pieceOf[arc]!, arc % this.nodes];
      if (!board.allows(piece, to) || !board.hasRoom(piece, to, NONE)) break;
      made.push({ piece, from: board.at[piece]!, to });
      board.move(piece, to);
    }
    if (made.length < arcs.length) {
      for (const { piece, from } of made.reverse()) board.move(piece, from);
      return false;
    }
    for (const { piece, from, to } of made) {
      this.piecesOn[to]!.push(piece);
      this.priceHub(from);
      this.priceHub(to);
      for (const sibling of board.movableSiblingsOf(piece)) this.offer(sibling);
    }
    return true;
  }

  private priceHub(broker: number): void {
    const { scales } = this.board;
    const now = scales.countExcessOf(broker);
    this.cost[this.hub * this.nodes + broker] = COUNT_WEIGHT * (scales.countExcessOf(broker, -1) - now);
    this.cost[broker * this.nodes + this.hub] = COUNT_WEIGHT * (scales.countExcessOf(broker, 1) - now);
  }

  /** Bellman-Ford from the hub. Returns the arcs of the cheapest cycle through it, or of one among the brokers. */
  private negativeCycle(): number[] | undefined {
    const { hub, nodes, cost } = this;
    const distance = cost.slice(hub * nodes, hub * nodes + hub);
    const parent = new Int32Array(hub).fill(hub);
    const changed = new Uint8Array(hub).fill(1);
    for (let last = 0; last !== NONE; ) {
      last = NONE;
      for (let from = 0; from < hub; from++) {
        if (!changed[from]) continue;
        changed[from] = 0;
        for (let to = 0, arc = from * nodes; to < hub; to++, arc++) {
          if (distance[from]! + cost[arc]! >= distance[to]! - HOP_COST / 4) continue;
          distance[to] = distance[from]! + cost[arc]!;
          parent[to] = from;
          changed[to] = 1;
          last = to;
        }
      }
      const cycle = last === NONE ? undefined : this.traceBack(parent, last);
      if (cycle && cycle.at(-1)! < hub * nodes) return cycle;
    }
    let [end, lowest] = [NONE, -HOP_COST];
    for (let broker = 0; broker < hub; broker++) {
      const total = distance[broker]! + cost[broker * nodes + hub]!;
      if (total < lowest) [end, lowest] = [broker, total];
    }
    return end === NONE ? undefined : this.traceBack(parent, end);
  }

  /** The arcs that lead to a broker, last first: back to the hub, or else just those of the loop that they run into. */
  private traceBack(parent: Int32Array, end: number): number[] {
    const path: number[] = [];
    let node = end;
    for (; node !== this.hub && !path.includes(node); node = parent[node]!) path.push(node);
    return path.slice(node === this.hub ? 0 : path.indexOf(node)).map((to) => parent[to]! * this.nodes + to);
  }
}
