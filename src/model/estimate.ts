import { Tally } from "./collections.ts";
import type { Move } from "./plan.ts";

/** The most bytes that one broker must send or receive. Divided by the throttle, it is the least time possible. */
export function busiestBrokerBytes(
  moves: Iterable<Move>,
  bytesLeftOf: (move: Move) => number = (move) => move.sizeBytes,
): number {
  const pipes = new Tally<number>();
  let busiest = 0;
  for (const move of moves) {
    for (const pipe of pipesOf(move)) {
      pipes.add(pipe, bytesLeftOf(move));
      busiest = Math.max(busiest, pipes.of(pipe));
    }
  }
  return busiest;
}

/** The throttled budgets that a move draws on, once for each copy: a broker has one for each direction. */
export function pipesOf(move: Move): number[] {
  const pipes: number[] = [];
  for (const id of move.replicas) if (!move.from.includes(id)) pipes.push(2 * move.source, 2 * id + 1);
  return pipes;
}
