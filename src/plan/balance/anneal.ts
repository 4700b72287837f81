import type { Board } from "./board.ts";
import { Dice } from "./dice.ts";
import { exchangeOf, NONE } from "./exchanges.ts";

const [STEPS_PER_PIECE, MOST_STEPS, MOST_QUICK_STEPS] = [4000, 300_000, 15_000];
/** On a larger board the prices alone come within a percent or two. */
const MOST_PIECES = 1000;
/** In mean fares of the pieces that are away. */
const [FIRST_HEAT, LAST_HEAT] = [0.3, 0.02];
/** What a mean item's load outside a band costs, at first and at the end. */
const [FIRST_FINE, LAST_FINE] = [3, 8];
/** Several short coolings find more than one long one. */
const COOLINGS = 8;
const SLACK = 1e-6;

/**
 * Prices suit many small pieces. A small cluster is a packing puzzle, which random exchanges that keep the counts solve
 * better. Leaves the board on the cheapest layout found inside every band, or else as it was.
 */
export function anneal(board: Board): void {
  const { movable, at, scales } = board;
  if (movable.length > MOST_PIECES) return;
  const moved = [...movable.filter((piece) => !board.isHome(piece, at[piece]!))];
  if (moved.length === 0) return;
  const meanFare = moved.reduce((fares, piece) => fares + board.fareOf(piece), 0) / moved.length;
  const piecesOn = board.piecesByBroker();
  const dice = new Dice();
  const steps = Math.min(board.quick ? MOST_QUICK_STEPS : MOST_STEPS, STEPS_PER_PIECE * movable.length);
  let [cost, excess] = [0, 0];
  for (let broker = 0; broker < board.destinations; broker++) excess += scales.excessOf(broker);
  let best = { cost: excess > 0 ? Infinity : 0, places: at.slice() };

  const shift = (piece: number, to: number): void => {
    const pieces = piecesOn[at[piece]!]!;
    pieces[pieces.indexOf(piece)] = pieces.at(-1)!;
    pieces.pop();
    piecesOn[to]!.push(piece);
    if (board.isHome(piece, at[piece]!) && !board.isHome(piece, to)) moved.push(piece);
    else if (!board.isHome(piece, at[piece]!) && board.isHome(piece, to)) moved.splice(moved.indexOf(piece), 1);
    board.move(piece, to);
  };
  for (let step = 0; step < steps; step++) {
    const piece =
      moved.length > 0 && dice.below(4) > 0 ? moved[dice.below(moved.length)]! : movable[dice.below(movable.length)]!;
    const count = board.optionsOf(piece, true);
    if (count === 0) continue;
    const to = board.options[dice.below(count)]!;
    const partner = dice.below(5) === 0 ? NONE : (piecesOn[to]![dice.below(piecesOn[to]!.length)] ?? NONE);
    const exchange = exchangeOf(board, piece, to, partner);
    if (!exchange) continue;
    const cooled = ((COOLINGS * step) / steps) % 1;
    const rise = exchange.cost + (FIRST_FINE + (LAST_FINE - FIRST_FINE) * cooled) * exchange.excess;
    if (rise > 0 && rise > -meanFare * FIRST_HEAT * (LAST_HEAT / FIRST_HEAT) ** cooled * Math.log(dice.fraction()))
      continue;

    const from = at[piece]!;
    shift(piece, to);
    if (partner !== NONE) shift(partner, from);
    cost += exchange.cost;
    excess += exchange.excess;
    if (excess < SLACK && cost < best.cost - SLACK) best = { cost, places: at.slice() };
  }
  board.restore(best.places);
}
