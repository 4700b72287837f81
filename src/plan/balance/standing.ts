import type { SearchState } from "./search-state.ts";

/** How the loads other than counts stand, in the terms of the table that a plan prints. */
export interface Standing {
  /** For each dimension: the brokers outside its band, and the furthest from its share, as a fraction of that. */
  readonly goals: readonly { readonly outside: number; readonly furthest: number }[];
  /** The loads that are past the margin around their band, and by how many margins in all. */
  readonly uneven: number;
  readonly marginsPast: number;
  readonly pastLimits: number;
}

const SLACK = 1e-7;
/** The least change that the table's rounding shows. */
const VISIBLE_FRACTION = 0.01;
/** So large a part of the unevenness shows in the brokers' own rows. */
const LARGE_GAIN_FRACTION = 0.25;

export function standingOf({ loads, destinations }: SearchState): Standing {
  let [uneven, marginsPast, pastLimits] = [0, 0, 0];
  const goals = loads.dimensions.map(({ isCount, share, margin, limit, low, high }, at) => {
    let [outside, furthest] = [0, 0];
    for (let broker = 0; !isCount && broker < destinations; broker++) {
      const load = loads.load[broker * loads.size + at]!;
      const distance = Math.max(load - high[broker]!, low[broker]! - load);
      if (distance <= SLACK) continue;
      outside++;
      furthest = Math.max(furthest, distance / (share[broker]! || 1));
      pastLimits += Math.max(0, load - (limit?.[broker] ?? Infinity));
      if (distance <= margin[broker]! + SLACK) continue;
      uneven++;
      marginsPast += distance / (margin[broker]! || SLACK) - 1;
    }
    return { outside, furthest };
  });
  return { goals, uneven, marginsPast, pastLimits };
}

export function isNearBands({ uneven, pastLimits }: Standing): boolean {
  return uneven === 0 && pastLimits === 0;
}

/** Whether the gain is more than noise could undo, and one that the operator can see. */
export function showsGain(before: Standing, after: Standing): boolean {
  if (after.pastLimits < before.pastLimits - SLACK) return true;
  const gain = before.marginsPast - after.marginsPast;
  if (gain < 1 && (after.uneven >= before.uneven || gain <= 0)) return false;
  return (
    gain >= LARGE_GAIN_FRACTION * before.marginsPast ||
    before.goals.some(
      ({ outside, furthest }, at) =>
        after.goals[at]!.outside < outside || after.goals[at]!.furthest < furthest - VISIBLE_FRACTION,
    )
  );
}
