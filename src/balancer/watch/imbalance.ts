import type { BrokerId } from "../../model/cluster/partition.ts";
import { sum } from "../../model/collections.ts";
import type { Balance, GoalLevels, GoalName } from "../../model/operation/plan.ts";
import { formatGoalLoad } from "../../model/units.ts";

/** When a load is far enough outside its band to be worth moving data for. Pure. */

export interface Imbalance {
  readonly goal: GoalName;
  readonly brokerId: BrokerId;
  readonly side: "above" | "below";
  readonly load: number;
  readonly share: number;
}

/** A difference below these matters to no broker, however large a percentage it is on a quiet cluster. */
const NEGLIGIBLE: Readonly<Record<Exclude<GoalName, "log-dirs">, number>> = {
  replicas: 1,
  leaders: 1,
  topics: 1,
  disk: 16 * 1024 ** 2,
  "network-in": 32 * 1024,
  "network-out": 32 * 1024,
  cpu: 0.25,
};
/** A plan must take away this much of what is outside the bands. */
const LEAST_GAIN_FRACTION = 0.25;

/** A plan ends inside the band, and only a load as far again outside it starts the next one. */
export function clearImbalances({ levels, dirs = [], tolerancePercent }: Balance): Imbalance[] {
  // The load of this goal is in percent of a disk's share.
  const negligiblePercent = (id: BrokerId): number => {
    const own = dirs.filter(({ brokerId }) => brokerId === id);
    return (100 * NEGLIGIBLE.disk * own.length) / sum(own, ({ before }) => before.bytes);
  };
  return levels.flatMap(({ goal, brokers }) =>
    brokers.flatMap(({ id, share, low, high, before: { load } }): Imbalance[] => {
      const margin = Math.max(
        goal === "log-dirs" ? negligiblePercent(id) : NEGLIGIBLE[goal],
        (share * tolerancePercent) / 100,
      );
      if (load >= low - margin && load <= high + margin) return [];
      return [{ goal, brokerId: id, side: load > high ? "above" : "below", load, share }];
    }),
  );
}

export function imbalanceKey({ goal, brokerId, side }: Imbalance): string {
  return `${goal} ${brokerId} ${side}`;
}

export function imbalancePhrase({ goal, brokerId, load, share }: Imbalance): string {
  if (goal === "log-dirs") return `a disk of broker ${brokerId} holds ${formatGoalLoad(goal, load)} of its fair share`;
  const verb = goal.endsWith("s") ? "are" : "is";
  return `${goal} on broker ${brokerId} ${verb} ${formatGoalLoad(goal, load)}, against a fair share of ${formatGoalLoad(goal, share)}`;
}

/** The goals whose loads are too small to plan by. */
export function negligibleGoals({ levels }: Balance): GoalName[] {
  return levels.flatMap(({ goal, brokers }) =>
    (goal === "network-in" || goal === "network-out" || goal === "cpu") &&
    brokers.every(({ before }) => before.load <= NEGLIGIBLE[goal])
      ? goal
      : [],
  );
}

/** Where a band is out of reach, the noise of each new sample would otherwise yield a small plan of its own. */
export function isWorthwhile({ levels }: Balance, imbalances: readonly Imbalance[]): boolean {
  const excessOf = ({ brokers }: GoalLevels, when: "before" | "after"): number =>
    sum(brokers, ({ [when]: { load, band } }) => Math.max(0, band.low - load, load - band.high));
  return levels.some(
    (level) =>
      imbalances.some(({ goal }) => goal === level.goal) &&
      excessOf(level, "after") < (1 - LEAST_GAIN_FRACTION) * excessOf(level, "before"),
  );
}
