import { withDiskSize } from "../../model/cluster/log-dirs.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Broker, Snapshot } from "../../model/cluster/snapshot.ts";
import { sum, unique } from "../../model/collections.ts";
import { settingsInForce } from "../../model/config/setting-layers.ts";
import { bytesCopiedBy, copiedTo, type Move } from "../../model/operation/plan.ts";
import { PlanningContext, type PlanningOptions } from "../../plan/context.ts";
import type { Terms } from "../../state/records.ts";
import { type MoveRequest, shutdownModeOf } from "./request.ts";

/** The limits that an operation was begun under. They are stored, since whoever resumes it may not repeat the flags. */

export function termsOf(request: MoveRequest, snapshot: Snapshot): Terms {
  const { planning, facts, maxMovesPerBroker, deadAfterMs, logDirBytesPerSec } = request;
  const goals = planning.goals.filter((goal) => goal !== "log-dirs");
  const { rackAware, rebalance, fill, tolerancePercent, allowFewerRacks, skipOffline, given } = planning;
  const context = new PlanningContext(snapshot, planning);
  const byBroker = <T>(given: unknown, pick: (broker: Broker) => T | undefined): Record<string, T> =>
    Object.fromEntries(
      (given === undefined ? [] : snapshot.brokers).flatMap((broker) =>
        pick(broker) === undefined ? [] : [[broker.id, pick(broker) as T]],
      ),
    );
  return {
    maxMovesPerBroker,
    deadAfterMs,
    logDirBytesPerSec,
    levelsDirs: planning.goals.includes("log-dirs"),
    rackAware,
    replacements: context.replacements,
    racks: byBroker(facts.racks, ({ rack }) => rack),
    diskBytes: byBroker(facts.diskBytes, ({ diskBytes, sharesVolume }) =>
      sharesVolume === false ? diskBytes : undefined,
    ),
    typed: {
      settings: given && { file: given.file, override: given.override },
      goals,
      tolerancePercent,
      allowFewerRacks,
      skipOffline,
      shutdown: shutdownModeOf(request),
    },
    levelling: rebalance && {
      goals,
      tolerancePercent,
      fill,
      maxBytes: rebalance.maxBytes,
      maxMoves: rebalance.maxMoves,
      topics: unique(snapshot.partitions.map(({ topic }) => topic)).filter((topic) => !context.isExcludedTopic(topic)),
    },
  };
}

/** What a resume gives anew takes the place of the stored value, and all that it leaves out stays. */
export function amendedTerms(stored: Terms | undefined, given: Terms): Terms {
  const [earlier, now] = [stored?.typed, given.typed];
  const layer = (name: "file" | "override"): Record<string, string> => ({
    ...earlier?.settings?.[name],
    ...now?.settings?.[name],
  });
  return {
    ...(stored ?? { ...given, levelling: undefined }),
    maxMovesPerBroker: given.maxMovesPerBroker ?? stored?.maxMovesPerBroker,
    deadAfterMs: given.deadAfterMs ?? stored?.deadAfterMs,
    logDirBytesPerSec: given.logDirBytesPerSec ?? stored?.logDirBytesPerSec,
    typed: now && {
      ...(earlier ?? now),
      settings: { file: layer("file"), override: layer("override") },
      allowFewerRacks: now.allowFewerRacks || (earlier?.allowFewerRacks ?? false),
      skipOffline: now.skipOffline || (earlier?.skipOffline ?? false),
    },
  };
}

/** The planning options of whoever drives, with the limits on record. */
export function optionsUnder({ typed, levelsDirs }: Terms, options: PlanningOptions): PlanningOptions {
  if (!typed) return options;
  const { settings: given = {}, goals, tolerancePercent, allowFewerRacks, skipOffline } = typed;
  return {
    ...options,
    given,
    settings: settingsInForce(given).settings,
    goals: levelsDirs ? [...goals, "log-dirs"] : goals,
    tolerancePercent,
    allowFewerRacks,
    skipOffline,
  };
}

/** The snapshot with the racks and disk sizes that the operation was given. */
export function withTerms(snapshot: Snapshot, terms: Terms | undefined): Snapshot {
  const withGiven = (broker: Broker): Broker => {
    const [rack = broker.rack, diskBytes] = [broker.rack ?? terms?.racks[broker.id], terms?.diskBytes[broker.id]];
    return { ...(diskBytes === undefined ? broker : withDiskSize(broker, diskBytes)), rack };
  };
  return { ...snapshot, brokers: snapshot.brokers.map(withGiven) };
}

/** For a further round that only drains. */
export function drainingOptions(options: PlanningOptions, terms: Terms | undefined): PlanningOptions {
  return {
    ...options,
    rebalance: undefined,
    replacements: terms?.replacements,
    rackAware: options.rackAware && (terms?.rackAware ?? true),
  };
}

/** For a further round that levels too, if the operation did, within what `spent` has left of its budgets. */
export function levellingOptions(
  options: PlanningOptions,
  terms: Terms | undefined,
  spent: readonly Move[],
  live: readonly BrokerId[],
): PlanningOptions {
  const draining = drainingOptions(options, terms);
  if (!terms?.levelling) return draining;
  const { goals, tolerancePercent, fill, maxBytes, maxMoves, topics } = terms.levelling;
  const movable = new Set(topics);
  const less = (budget: number | undefined, costOf: (move: Move) => number): number | undefined =>
    budget && Math.max(0, budget - sum(spent, costOf));
  return {
    ...draining,
    goals: terms.levelsDirs ? [...goals, "log-dirs"] : goals,
    tolerancePercent,
    isExcluded: (topic) => !movable.has(topic),
    // An election must not pass for a move that replaces a lost one.
    keepsLeaders: true,
    fill: fill?.filter((id) => live.includes(id)),
    rebalance: { maxBytes: less(maxBytes, bytesCopiedBy), maxMoves: less(maxMoves, (move) => copiedTo(move).length) },
  };
}
