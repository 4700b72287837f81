import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { DEFAULT_POOL } from "../../model/cluster/placement-policy.ts";
import type { Broker, Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { unique } from "../../model/collections.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import { asIfMoving, DEFAULT_TOLERANCE_PERCENT, type GoalName, type Move } from "../../model/operation/plan.ts";
import { fractionOf, isPastLimit } from "../../model/what-if.ts";
import type { PlanningOptions } from "../context.ts";
import { planMoves } from "../planner.ts";
import type { PlanResult } from "../targets.ts";
import { AFTER_FAILURE, type Demand, type Miss, type PoolBound, reaches } from "./bound.ts";
import { type Counts, countIn, type Group, type Groups } from "./groups.ts";
import { judgeLayout, type Verdict } from "./survival.ts";

/** Some number of brokers, planned and judged. It holds unless it has a `miss`. */
export interface Trial {
  readonly counts: Counts;
  readonly miss?: Miss;
  /** Undefined where the cluster holds as it is. */
  readonly plan?: PlanResult;
  readonly layout?: Snapshot;
  readonly verdict?: Verdict;
}

export interface TrialSetting {
  readonly snapshot: Snapshot;
  /** Those of a rebalance. */
  readonly planning: PlanningOptions;
  readonly groups: Groups;
  readonly bounds: readonly PoolBound[];
  readonly demand: Demand;
  /** Each plan then takes seconds, so fewer are made. */
  readonly isLarge: boolean;
}

/** The planner's refusals that more brokers can answer, and the goal that each is about. */
const SHORTAGES: Readonly<Record<string, GoalName>> = {
  NO_DISK_ROOM: "disk",
  NO_LOG_DIR_ROOM: "disk",
  PLAN_BREAKS_RULES: "disk",
  TOO_MANY_REPLICAS: "replicas",
  REPLICATION_FACTOR: "replicas",
  NO_BROKERS_LEFT: "replicas",
  POOL_TOO_SMALL: "replicas",
  PLACEMENT_CONSTRAINTS: "replicas",
  FEWER_RACKS: "replicas",
};

const LEAST_TOLERANCE_PERCENT = 0.5;
/** In a large cluster, levelling every goal more closely than this takes several times as long. */
const LEAST_LARGE_TOLERANCE_PERCENT = 3;
/** The planner lets a load be that is up to a third of the tolerance outside its band. */
const USABLE_HEADROOM = 0.75;
/** A tight plan levels only the loads that are at this much of their limit, so that no other goal is in their way. */
const PRESSED_FROM = 0.6;

/** Whether the cluster holds the load with every broker and replica where it is. */
export function holdsAsItIs({ snapshot, planning, groups, demand }: TrialSetting): boolean {
  if (groups.removing(groups.now).length > 0) return false;
  const brokers = [...groups.brokersOf(groups.now).values()].flat();
  const layout = { ...snapshot, brokers, partitions: settled(snapshot.partitions, []) };
  const { planned, failed, refusal } = judgeLayout(layout, planning, demand);
  return !refusal && ![...planned, ...failed].some((usage) => isPastLimit(fractionOf(usage)));
}

/**
 * Tries the cheapest way first: no plan at all, then a plain rebalance, one as loose as the limits allow, and a tight one.
 * A large cluster gets only one of the last two. Each is the plan of a command that can be printed, on today's load. The growth is in judging it.
 */
export function tryCounts(setting: TrialSetting, counts: Counts): Trial {
  const { snapshot, planning, groups, bounds, demand, isLarge } = setting;
  const brokers = groups.brokersOf(counts);
  const staying = [...brokers.values()].flat();
  const adding = staying.filter(({ added }) => added);
  const leaving = groups.removing(counts).map(({ broker }) => broker.id);
  const cluster = { ...snapshot, brokers: [...snapshot.brokers, ...adding], placement: policyWith(snapshot, brokers) };
  const groupsOf = (some: readonly Broker[]): Group[] =>
    unique(some.flatMap((broker) => groups.all.filter((group) => brokers.get(group)?.includes(broker))));

  const judged = (plan?: PlanResult): Trial => {
    const layout = { ...cluster, brokers: staying, partitions: settled(snapshot.partitions, plan?.moves ?? []) };
    const verdict = judgeLayout(layout, planning, demand);
    const { planned, failed, refusal } = verdict;
    const past = [...planned, ...failed].filter((usage) => isPastLimit(fractionOf(usage)));
    const [worst] = past.sort((a, b) => fractionOf(b) - fractionOf(a));
    const miss = worst && {
      goal: worst.goal,
      fraction: fractionOf(worst),
      groups: groupsOf(past.map(({ broker }) => broker)),
      reason: `${reaches(worst.goal, fractionOf(worst))}${worst.lost ? AFTER_FAILURE[demand.survive] : ""}, in the best plan found`,
    };
    const refused = refusal && missOf(refusal.findings, "healing a broker away", groupsOf([refusal.broker]));
    return { counts, plan, layout, verdict, miss: miss ?? refused };
  };
  const planned = (options: Partial<PlanningOptions>): Trial => {
    try {
      return judged(planMoves(cluster, { ...planning, placement: undefined, leaving, ...options }));
    } catch (error) {
      if (!(error instanceof OperatorError)) throw error;
      const shrunk = groups.all.filter((group) => countIn(counts, group) < group.members.length);
      return { counts, miss: missOf(error.findings, "the plan", shrunk.length > 0 ? shrunk : groups.all) };
    }
  };

  const asItIs = adding.length + leaving.length === 0 ? judged() : undefined;
  if (asItIs && !asItIs.miss) return asItIs;
  const peaks = demand.limits.map((limit) => {
    const { name, counted } = limit.goal;
    const fractions = bounds.map((bound) => {
      // A heal fills whichever disks of the rack have room, so they need not be any more level for its sake.
      const survive = name === "disk" && bound.isFixedByRack(counts) ? "none" : demand.survive;
      // The planner levels counts exactly, and keeps to the disk's limit on today's data by itself.
      const isKept = counted || (name === "disk" && survive !== "broker" && demand.scale === 1);
      return { isKept, fraction: bound.peakOf(counts, limit, survive, true).fraction };
    });
    return { goal: limit.goal, fractions };
  });
  const unkept = peaks.flatMap(({ fractions }) => fractions.filter(({ isKept }) => !isKept));
  const headroom = Math.min(...unkept.map(({ fraction }) => 1 / fraction - 1));
  const fitting = Math.min(DEFAULT_TOLERANCE_PERCENT, Math.floor(100 * USABLE_HEADROOM * headroom));
  const loosely = (): Trial => planned({ tolerancePercent: Math.max(LEAST_TOLERANCE_PERCENT, fitting) });
  const tightly = (missed?: Miss["goal"]): Trial => {
    const pressed = peaks
      .filter(({ goal, fractions }) => goal.name === missed || fractions.some((one) => one.fraction >= PRESSED_FROM))
      .map(({ goal }) => goal);
    const goals = pressed.flatMap(({ name }): GoalName[] => (name === "disk" ? [name, "log-dirs"] : [name]));
    // Among many partitions, level counts are in nothing's way.
    if (isLarge) goals.push("replicas");
    if (isLarge || pressed.every(({ carrier }) => carrier === "replica")) goals.push("leaders");
    return planned({
      tolerancePercent: Math.max(LEAST_TOLERANCE_PERCENT, isLarge ? fitting : 0),
      goals: unique(goals),
    });
  };
  if (isLarge) return fitting < LEAST_LARGE_TOLERANCE_PERCENT ? tightly() : loosely();
  const plain = planned({});
  if (!plain.miss || !plain.plan) return plain;
  const loose = fitting < DEFAULT_TOLERANCE_PERCENT ? loosely() : plain;
  if (!loose.miss) return loose;
  const tight = tightly(loose.miss.goal);
  return [plain, loose, tight].reduce((a, b) => ((b.miss?.fraction ?? 0) < (a.miss?.fraction ?? 0) ? b : a));
}

/** Throws a refusal that no broker would answer, such as an offline partition. */
function missOf(findings: readonly Finding[], what: string, groups: readonly Group[]): Miss {
  const goals = findings.flatMap(({ code }) => SHORTAGES[code] ?? []);
  const [goal] = goals;
  if (!goal || goals.length < findings.length) throw new OperatorError(findings);
  const lack = goal === "disk" ? "disk room" : "a broker that may take a replica";
  return { goal, fraction: Infinity, groups, reason: `${what} would be refused for want of ${lack}` };
}

/** New brokers join the pool that they are for. */
function policyWith({ placement }: Snapshot, brokers: ReadonlyMap<Group, readonly Broker[]>): Snapshot["placement"] {
  if (!placement) return undefined;
  const pools = { ...placement.pools };
  for (const [{ pool = DEFAULT_POOL }, some] of brokers)
    if (pool !== DEFAULT_POOL) pools[pool] = unique([...(pools[pool] ?? []), ...some.map(({ id }) => id)]);
  return { ...placement, pools };
}

/** Once the moves are made, every replica is in sync, and the preferred ones lead. */
function settled(partitions: readonly Partition[], moves: readonly Move[]): Partition[] {
  const planned = byPartitionName(moves);
  return partitions.map((partition) => {
    const { futureDirs, ...moved } = asIfMoving(partition, planned.get(partitionName(partition)));
    const { replicas } = moved;
    const dirs = futureDirs ? new Map([...(moved.dirs ?? []), ...futureDirs]) : moved.dirs;
    return { ...moved, dirs, leader: replicas[0] ?? null, isr: replicas, adding: [], removing: [] };
  });
}
