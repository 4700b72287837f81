import { exchangeOf } from "./exchanges.ts";
import type { SearchState } from "./search-state.ts";
import { NONE } from "./search-state.ts";
import { SeededRandom } from "./seeded-random.ts";

const [STEPS_PER_SLOT, MOST_STEPS, MOST_QUICK_STEPS] = [4000, 300_000, 15_000];
/** With more slots than this, the sweeps alone come within a percent or two of the optimum. */
const MOST_SLOTS = 1500;
/** In units of the mean cost of the moves made so far. */
const [FIRST_TEMPERATURE, LAST_TEMPERATURE] = [0.3, 0.02];
/** The penalty for being one mean partition's load outside a band, at first and at the end. */
const [FIRST_PENALTY, LAST_PENALTY] = [3, 8];
/** Several short coolings find more than one long one. */
const COOLINGS = 8;
const SLACK = 1e-6;

/**
 * Simulated annealing. The sweeps suit many small partitions, but a small cluster is a bin-packing problem, which
 * random exchanges that keep the counts solve better. Ends on the cheapest layout found inside every band, or else
 * changes nothing.
 */
export function anneal(state: SearchState): void {
  const { movable, at, loads } = state;
  if (movable.length > MOST_SLOTS) return;
  const moved = [...movable.filter((slot) => !state.isOrigin(slot, at[slot]!))];
  if (moved.length === 0) return;
  const meanMoveCost = moved.reduce((moveCosts, slot) => moveCosts + state.moveCostOf(slot), 0) / moved.length;
  const slotsOn = state.slotsByBroker();
  const random = new SeededRandom();
  const steps = Math.min(state.quick ? MOST_QUICK_STEPS : MOST_STEPS, STEPS_PER_SLOT * movable.length);
  let [cost, excess] = [0, 0];
  for (let broker = 0; broker < state.destinations; broker++) excess += loads.excessOf(broker);
  let best = { cost: excess > 0 ? Infinity : 0, places: at.slice() };

  const move = (slot: number, to: number): void => {
    const slots = slotsOn[at[slot]!]!;
    slots[slots.indexOf(slot)] = slots.at(-1)!;
    slots.pop();
    slotsOn[to]!.push(slot);
    if (state.isOrigin(slot, at[slot]!) && !state.isOrigin(slot, to)) moved.push(slot);
    else if (!state.isOrigin(slot, at[slot]!) && state.isOrigin(slot, to)) moved.splice(moved.indexOf(slot), 1);
    state.move(slot, to);
  };
  for (let step = 0; step < steps; step++) {
    const slot =
      moved.length > 0 && random.below(4) > 0
        ? moved[random.below(moved.length)]!
        : movable[random.below(movable.length)]!;
    const count = state.optionsOf(slot, true);
    if (count === 0) continue;
    const to = state.options[random.below(count)]!;
    const partner = random.below(5) === 0 ? NONE : (slotsOn[to]![random.below(slotsOn[to]!.length)] ?? NONE);
    const exchange = exchangeOf(state, slot, to, partner);
    if (!exchange) continue;
    const cooled = ((COOLINGS * step) / steps) % 1;
    const rise = exchange.cost + (FIRST_PENALTY + (LAST_PENALTY - FIRST_PENALTY) * cooled) * exchange.excess;
    const cooling = (LAST_TEMPERATURE / FIRST_TEMPERATURE) ** cooled;
    if (rise > 0 && rise > -meanMoveCost * FIRST_TEMPERATURE * cooling * Math.log(random.fraction())) continue;

    const from = at[slot]!;
    move(slot, to);
    if (partner !== NONE) move(partner, from);
    cost += exchange.cost;
    excess += exchange.excess;
    if (excess < SLACK && cost < best.cost - SLACK) best = { cost, places: at.slice() };
  }
  state.restore(best.places);
}
