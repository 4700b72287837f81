import type { Board } from "./board.ts";

/** Single moves and swaps that leave the counts level: to enter the other bands, and to take back needless moves. */

export const NONE = -1;
const LEAST_GAIN = 1e-7;
/** Exchanges weighed for one step towards a band, and for all the steps of one call. */
const WORK_PER_STEP = 20_000;
const WORK_IN_ALL = 12_000_000;
const TRIM_WORK = 100_000;

interface Exchange {
  readonly piece: number;
  readonly to: number;
  /** The piece that comes back, or NONE. */
  readonly partner: number;
  readonly cost: number;
  readonly excess: number;
}

/** What sending a piece to one of its options would do, with a partner coming back or NONE; undefined if it cannot be. */
export function exchangeOf(board: Board, piece: number, to: number, partner: number): Exchange | undefined {
  const { scales, itemOf, at } = board;
  const from = at[piece]!;
  if (partner === NONE) {
    const countChange =
      scales.countExcessOf(from, -1) -
      scales.countExcessOf(from) +
      scales.countExcessOf(to, 1) -
      scales.countExcessOf(to);
    if (countChange > 0 || !board.hasRoom(piece, to, NONE)) return undefined;
    return { piece, to, partner, cost: board.costOfMove(piece, to), excess: board.excessOfMove(piece, to) };
  }
  const item = itemOf[piece]!;
  const other = itemOf[partner]!;
  if (at[partner] !== to || other === item || !board.allows(partner, from)) return undefined;
  if (!board.hasRoom(piece, to, partner) || !board.hasRoom(partner, from, piece)) return undefined;
  // Two of one topic leave its spread as it was.
  const cost = board.spread.sameTopic(item, other)
    ? board.fareOfMove(piece, to) + board.fareOfMove(partner, from)
    : board.costOfMove(piece, to) + board.costOfMove(partner, from);
  return {
    piece,
    to,
    partner,
    cost,
    excess: scales.excessChange(from, other, item) + scales.excessChange(to, item, other),
  };
}

/** Takes, for each broker outside a band, the steps that gain most for their cost, while one costs under `worth` times its gain. */
export function enterBands(board: Board, worth: number): void {
  const { scales } = board;
  const exchanger = new Exchanger(board);
  for (let improved = true; improved; ) {
    improved = false;
    for (let broker = 0; broker < board.destinations && exchanger.work < WORK_IN_ALL; broker++) {
      const step = scales.excessOf(broker) > 0 ? exchanger.bestStepFor(broker, worth) : undefined;
      if (step) exchanger.make(step);
      improved ||= step !== undefined;
    }
  }
}

/** Sends pieces home, alone or for a cheaper one, where the bands lose less than that saves at `worth` to the unit. */
export function trimMoves(board: Board, worth: number): void {
  const exchanger = new Exchanger(board);
  const away = board.movable.filter((piece) => !board.isHome(piece, board.at[piece]!));
  const partners = Math.floor(TRIM_WORK / away.length);
  const net = ({ cost, excess }: Exchange): number => cost + (excess > 0 ? worth * excess : 0);
  for (const piece of partners > 0 ? away : []) {
    if (board.isHome(piece, board.at[piece]!)) continue;
    const homes = [...board.options.subarray(0, board.optionsOf(piece, true))].filter((to) => board.isHome(piece, to));
    let best: Exchange | undefined;
    for (const to of homes) {
      exchanger.forEachExchange(piece, to, partners, (exchange) => {
        if (net(exchange) < (best ? net(best) : -LEAST_GAIN)) best = exchange;
      });
    }
    if (best) exchanger.make(best);
  }
}

class Exchanger {
  work = 0;
  private readonly piecesOn: number[][];

  constructor(private readonly board: Board) {
    this.piecesOn = board.piecesByBroker();
  }

  make({ piece, to, partner }: Exchange): void {
    const from = this.board.at[piece]!;
    this.board.move(piece, to);
    this.piecesOn[to]!.push(piece);
    if (partner === NONE) return;
    this.board.move(partner, from);
    this.piecesOn[from]!.push(partner);
  }

  bestStepFor(broker: number, worth: number): Exchange | undefined {
    const ratioOf = ({ cost, excess }: Pick<Exchange, "cost" | "excess">): number =>
      -excess / (Math.max(0, cost) + 0.01);
    const openings = this.openingsFor(broker).sort((a, b) => ratioOf(b) - ratioOf(a));
    const partners = Math.min(300, Math.ceil(this.board.movable.length / this.board.destinations));
    let best: Exchange | undefined;
    for (const { piece, to } of openings.slice(0, WORK_PER_STEP / partners)) {
      this.forEachExchange(piece, to, 300, (exchange) => {
        const gains =
          exchange.excess < -LEAST_GAIN &&
          exchange.cost < Math.min(-worth * exchange.excess, this.board.spread.mostForLoad);
        if (gains && (!best || ratioOf(exchange) > ratioOf(best))) best = exchange;
      });
    }
    return best;
  }

  /** The move alone, if the counts allow it, and with each of up to `most` partners, taken evenly from all sizes. */
  forEachExchange(piece: number, to: number, most: number, consider: (exchange: Exchange) => void): void {
    const { board } = this;
    const alone = exchangeOf(board, piece, to, NONE);
    if (alone) consider(alone);
    const candidates = this.piecesOn[to]!;
    const stride = Math.max(1, candidates.length / most);
    for (let rank = 0; rank < candidates.length; rank += stride, this.work++) {
      const exchange = exchangeOf(board, piece, to, candidates[Math.floor(rank)]!);
      if (exchange) consider(exchange);
    }
  }

  /** Moves off a broker and onto it; an even sample of them, where there are many. */
  private openingsFor(broker: number): Exchange[] {
    const { board } = this;
    const openings: Exchange[] = [];
    const open = (piece: number, to: number): void => {
      openings.push({
        piece,
        to,
        partner: NONE,
        cost: board.costOfMove(piece, to),
        excess: board.excessOfMove(piece, to),
      });
    };
    const own = this.piecesOn[broker]!;
    const sample = own.length * board.destinations > 4 * WORK_PER_STEP;
    for (const piece of own) {
      const count = board.at[piece] === broker ? board.optionsOf(piece, sample) : 0;
      for (let option = 0; option < count; option++) open(piece, board.options[option]!);
    }
    const stride = Math.ceil(board.movable.length / WORK_PER_STEP);
    for (let rank = this.work % stride; rank < board.movable.length; rank += stride) {
      if (board.allows(board.movable[rank]!, broker)) open(board.movable[rank]!, broker);
    }
    this.work += openings.length;
    return openings;
  }
}
