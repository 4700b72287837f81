import type { BrokerId } from "../model/cluster/partition.ts";
import type { Broker } from "../model/cluster/snapshot.ts";
import type { GoalLevels } from "../model/operation/plan.ts";
import { formatGoalLoad } from "../model/units.ts";

export const NO_RACK = "no rack";

/** One broker's row for one goal. */
export interface Reading {
  readonly id: BrokerId;
  readonly name: string;
  readonly rack?: string;
  readonly pool?: string;
  /** Its rack, where any broker has one. */
  readonly group?: string;
  readonly load: number;
  /** Where `load` counts preferred leaders: that of what it leads now. */
  readonly actual?: number;
  /** None for a broker that is not levelled. */
  readonly share?: number;
  /** The side of the band that it is on, or why it has none. */
  readonly remark: "" | "over" | "under" | "uneven" | "down" | "excluded" | "cordoned";
  readonly flagged: boolean;
}

/** Every broker's, by id: one that is down or closed still holds its replicas. */
export function readingsOf(
  { goal, brokers, unlevelled = [], isSettled }: GoalLevels,
  all: readonly Broker[],
): Reading[] {
  const byId = new Map(all.map((broker) => [broker.id, broker]));
  const hasRacks = all.some(({ rack }) => rack !== undefined);
  const named = (id: BrokerId): Pick<Reading, "id" | "name" | "rack" | "group"> => {
    const rack = byId.get(id)?.rack;
    return { id, name: String(id), rack, group: hasRacks ? (rack ?? NO_RACK) : undefined };
  };
  const levelled = brokers.map(({ id, pool, share, actual, before: { load, nearBand } }): Reading => {
    const side = goal === "topics" ? "uneven" : load > share ? "over" : "under";
    return { ...named(id), pool, load, actual, share, remark: nearBand ? "" : side, flagged: !nearBand && !isSettled };
  });
  const others = unlevelled.map(({ id, load, actual }): Reading => {
    const { live = false, excluded, cordoned } = byId.get(id) ?? {};
    const closed = cordoned && !excluded ? "cordoned" : "excluded";
    return { ...named(id), load, actual, remark: live ? closed : "down", flagged: !live };
  });
  return [...levelled, ...others].sort((a, b) => a.id - b.id);
}

/** Whether any broker's actual load is visibly another than its preferred one. */
export function isLedOtherwise(levels: GoalLevels): boolean {
  return readingsOf(levels, []).some(
    ({ load, actual = load }) => formatGoalLoad(levels.goal, load) !== formatGoalLoad(levels.goal, actual),
  );
}

export function showsActual(levels: GoalLevels): boolean {
  return levels.goal === "leaders" || isLedOtherwise(levels);
}
