import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { groupBy, sum, Tally, unique, without } from "../../model/collections.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import type { PlanSummary } from "../../model/operation/plan.ts";
import type { Capacity, CapacityQuestion, Survival } from "../../model/what-if.ts";
import { brokersPhrase, counted, formatCount } from "../../model/words.ts";
import { PlanningContext, type PlanningOptions } from "../context.ts";
import { brokerObstacles, offlineFinding, refuse } from "../findings/obstacles.ts";
import type { PlanResult } from "../targets.ts";
import { type Miss, NO_BROKER_COUNT, PoolBound } from "./bound.ts";
import type { Group } from "./groups.ts";
import { type Counts, changed, countIn, Groups, totalOf } from "./groups.ts";
import { type LoadLimit, loadLimitsOf, usageOf } from "./limits.ts";
import { asServed, Loads } from "./loads.ts";
import { holdsAsItIs, type Trial, type TrialSetting, tryCounts } from "./trial.ts";

/** Each of these rounds adds more brokers than the last. If none has helped, no number will. */
const MOST_IDLE_ROUNDS = 6;
/** Of one pool in one step. It matters only where there are many racks. */
const MOST_GROUPS_TRIED = 4;
const LARGE_FROM_REPLICAS = 10_000;
/** Of the partitions. A few may have been created since the sizes were read. */
const MOST_UNSIZED = 0.01;

/**
 * The fewest brokers that hold the load. Arithmetic gives a number that no layout can beat. Planning then confirms it,
 * or adds brokers where the plan falls short until one holds, and takes them away again for as long as one does.
 * `planning` is that of a rebalance, and `voters` are the controllers.
 */
export function capacityOf(
  snapshot: Snapshot,
  planning: PlanningOptions,
  { voters = [], ...question }: CapacityQuestion & { readonly voters?: readonly BrokerId[] },
  summarize: (plan: PlanResult) => PlanSummary,
): { capacity: Capacity; warnings: readonly Finding[] } {
  const context = new PlanningContext(snapshot, planning);
  const limits = loadLimitsOf(context, question);
  refuse([...brokerObstacles(context), ...missingFacts(context, question)]);
  const demand = { limits, scale: 1 + question.growthPercent / 100, survive: question.survive };
  const groups = new Groups(context, voters);
  const byPool = groupBy(groups.all, ({ pool }) => pool);
  const bounds = [...byPool].flatMap(([pool, inPool]) => {
    const own = context.balancedPartitions.filter(
      ({ topic }) => pool === undefined || context.pools?.ofTopic(topic) === pool,
    );
    return pool !== undefined && own.length === 0 ? [] : new PoolBound(context, groups, inPool, own, demand);
  });
  const isLarge = sum(snapshot.partitions, ({ replicas }) => replicas.length) > LARGE_FROM_REPLICAS;
  const setting = { snapshot, planning, groups, bounds, demand, isLarge };
  const search = new Search(setting);
  const { counts, plan, layout = snapshot, verdict } = search.fewest();

  const causes = new Map(bounds.map((bound) => [bound.groups[0]?.pool, search.causeIn(counts, bound)]));
  const pools = [...byPool].map(([pool, inPool]) => ({
    pool,
    now: totalOf(groups.now, inPool),
    needed: totalOf(counts, inPool),
    cause: causes.get(pool),
  }));
  const [largest] = pools.filter(({ cause }) => cause).sort((a, b) => b.needed - a.needed);
  const served = snapshot.partitions.map((partition) => asServed(partition, (id) => context.broker(id).live));
  const today = Loads.of(
    limits.map(({ goal }) => goal),
    served,
  );
  const adding = layout.brokers.filter(({ added }) => added);
  const capacity: Capacity = {
    ...question,
    cause: largest?.cause ?? { goal: "replicas", reason: "a pool that has no topics yet would shrink" },
    pools: pools.filter(({ pool }) => pool !== undefined),
    racks: groups.all.map((group) => ({
      pool: group.pool,
      rack: group.rack,
      now: group.members.length,
      needed: countIn(counts, group),
    })),
    limits: limits.map((limit) => ({ goal: limit.goal.name, leastBrokers: totalOf(search.least([limit])) })),
    holdsNow: !plan || (adding.length === 0 && totalOf(counts) < totalOf(groups.now) && holdsAsItIs(setting)),
    adding,
    removing: groups.removing(counts),
    plan: plan && {
      summary: summarize(plan),
      tolerancePercent: plan.context.options.tolerancePercent,
      goals: plan.context.options.goals === planning.goals ? undefined : plan.context.options.goals,
    },
    usage: {
      today: usageOf(today, context.destinations, limits),
      planned: verdict?.planned ?? [],
      failed: verdict?.failed ?? [],
    },
    unprotected: unprotectedIn(layout, question.survive),
  };
  return { capacity, warnings: plan?.warnings ?? [] };
}

class Search {
  private readonly trials = new Map<string, Trial>();

  constructor(private readonly setting: TrialSetting) {}

  least(limits?: readonly LoadLimit[]): Counts {
    return this.setting.bounds.reduce((counts, bound) => bound.least(counts, limits), this.setting.groups.now);
  }

  fewest(): Trial {
    const { bounds, groups, isLarge } = this.setting;
    const even = bounds.reduce((counts, bound) => (isLarge ? bound.withRoomForHeaviest(counts) : counts), this.least());
    const familiar = this.trial(bounds.reduce((counts, bound) => bound.withFewestNew(counts), even));
    let trial = familiar.miss ? this.grown(isLarge ? familiar : this.trial(even)) : familiar;
    // The way up may have passed the cluster as it is.
    if (totalOf(trial.counts) >= totalOf(groups.now) && !this.trial(groups.now).miss) trial = this.trial(groups.now);
    for (const bound of bounds)
      for (let fewer = this.shrunk(trial.counts, bound); fewer; fewer = this.shrunk(trial.counts, bound)) trial = fewer;
    return trial;
  }

  /** The nearest miss of one broker fewer. It plans nothing that `fewest` has not, unless a later pool has shrunk. */
  causeIn(counts: Counts, bound: PoolBound): Miss | undefined {
    const misses = this.oneFewer(counts, bound).flatMap((fewer) => this.trial(fewer).miss ?? []);
    // That a voter would go says more than that another rack would be emptied.
    const isVote = ({ goal }: Miss): number => Number(goal === "controllers");
    return misses.sort((a, b) => Math.sign(a.fraction - b.fraction) || isVote(b) - isVote(a))[0];
  }

  private trial(counts: Counts): Trial {
    const key = [...counts.values()].join();
    const miss = this.setting.bounds.map((bound) => bound.missOf(counts)).find(Boolean);
    const trial = this.trials.get(key) ?? (miss ? { counts, miss } : tryCounts(this.setting, counts));
    // Of those that miss, only the reason is needed again, and a large cluster's layout is large.
    this.trials.set(key, trial.miss ? { counts, miss: trial.miss } : trial);
    return trial;
  }

  private grown(first: Trial): Trial {
    let trial = first;
    for (let idle = 0, nearest = Infinity; trial.miss; ) {
      const { counts, miss } = trial;
      idle = miss.fraction < 0.999 * nearest ? 0 : idle + 1;
      nearest = Math.min(nearest, miss.fraction);
      if (idle > MOST_IDLE_ROUNDS) throw noCount(trial.counts, miss);
      const step = (count: number): number =>
        Math.max(1, idle, Number.isFinite(miss.fraction) ? Math.round(count * Math.min(0.5, miss.fraction - 1)) : 0);
      const helping = [...groupBy(miss.groups, ({ pool }) => pool).values()].flatMap((some) =>
        some.slice(0, MOST_GROUPS_TRIED),
      );
      trial = this.trial(helping.reduce((more, group) => changed(more, group, step(countIn(counts, group))), counts));
    }
    return trial;
  }

  private shrunk(counts: Counts, bound: PoolBound): Trial | undefined {
    for (const fewer of this.oneFewer(counts, bound)) {
      const trial = this.trial(fewer);
      if (!trial.miss) return trial;
    }
    return undefined;
  }

  /** Those worth planning, and those that need no plan to fail. A broker that would have to be bought goes first. */
  private oneFewer(counts: Counts, bound: PoolBound): Counts[] {
    const isNew = (group: Group): number => Number(countIn(counts, group) > group.members.length);
    const all = bound.groups
      .filter((group) => countIn(counts, group) > 0)
      .sort((a, b) => isNew(b) - isNew(a) || countIn(counts, b) - countIn(counts, a))
      .map((group) => changed(counts, group, -1));
    const hopeless = all.filter((fewer) => bound.missOf(fewer));
    return [...without(all, hopeless).slice(0, this.setting.isLarge ? 1 : MOST_GROUPS_TRIED), ...hopeless];
  }
}

function noCount(counts: Counts, { reason }: Miss): OperatorError {
  return new OperatorError({
    code: NO_BROKER_COUNT,
    message: `More brokers like these do not help. Even with ${counted(totalOf(counts), "broker")}, ${reason}.`,
    next: "Look for heavy partitions and for topics that may not move, with kafka-rebalance-cluster --report.",
  });
}

/** A number that left out the disks would tell people to remove brokers that they need. */
function missingFacts(context: PlanningContext, question: CapacityQuestion): Finding[] {
  const { partitions, partial } = context.snapshot;
  const unsized = context.destinations.filter(({ diskBytes }) => diskBytes === undefined).map(({ id }) => id);
  const withoutSize = partitions.filter(({ sizeBytes }) => sizeBytes === undefined).length;
  const offline = partitions.filter(({ leader }) => leader === null);
  const findings: (Finding | false | undefined)[] = [
    partial && {
      code: "PARTIAL_SNAPSHOT",
      message: "Some topics are not listed, so the cluster's load is unknown.",
      next: "Use a whole listing, or a user who may describe every topic.",
    },
    offline.length > 0 && offlineFinding(offline, context.snapshot),
    unsized.length > 0 && {
      code: "DISK_SIZE_UNKNOWN",
      message: `The disk size of ${brokersPhrase(unsized)} is unknown, so the brokers cannot be counted.`,
      next: "Give it with --disk-size, such as --disk-size 2TiB.",
    },
    unsized.length === 0 &&
      withoutSize > MOST_UNSIZED * partitions.length && {
        code: "SIZES_UNKNOWN",
        message: `The size of ${formatCount(withoutSize)} of ${counted(partitions.length, "partition")} is unknown, so the brokers cannot be counted.`,
        next: "With --snapshot, add --log-dirs FILE, with the output of kafka-log-dirs --describe for every broker and topic. On a cluster, the user needs the permission Describe on it.",
      },
    question.survive === "rack" &&
      context.destinationsByRack.size < 2 && {
        code: "NO_RACKS",
        message: "--survive rack needs brokers in at least two racks.",
        next: "Give the racks with --racks 1=a,2=b, or use --survive broker.",
      },
  ];
  return findings.flatMap((finding) => finding || []);
}

function unprotectedIn({ brokers, partitions }: Snapshot, survive: Survival): number {
  if (survive === "none") return 0;
  const domains = new Map(brokers.map(({ id, rack }) => [id, survive === "rack" ? rack : id]));
  const confined = new Tally<string | number | undefined>();
  for (const { replicas } of partitions) {
    const spanned = unique(replicas.map((id) => domains.get(id)));
    if (spanned.length === 1) confined.add(spanned[0]);
  }
  return confined.most;
}
