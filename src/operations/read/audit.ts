import {
  AUTHORIZER_KEY,
  AUTO_CREATE_KEY,
  type ClusterFacts,
  type LiveFacts,
  ROLES_KEY,
  type Sample,
} from "../../advise/cluster-facts.ts";
import { type ConsumerGroup, liveIds } from "../../model/cluster/cluster.ts";
import { type BrokerId, byPartitionName } from "../../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { addTo, sum, unique, without } from "../../model/collections.ts";
import type { ConfigAdmin } from "../../model/config/admin.ts";
import { DEFAULT_BROKER } from "../../model/config/entities.ts";
import { brokerResource, MIN_ISR_KEY, RATE_KEYS, topicResource } from "../../model/config/keys.ts";
import { ClusterError, type Finding, unlessUnavailable } from "../../model/errors.ts";
import { PlanningContext, type PlanningOptions } from "../../plan/context.ts";
import { leadersOf } from "../../plan/elections.ts";
import { violationsOf } from "../../plan/findings/placement.ts";
import { measureGoals } from "../../plan/goals/measure.ts";
import { breaksRackRule } from "../../plan/rules/racks.ts";
import { withTrafficOf } from "../../plan/traffic.ts";
import { openSession } from "../apache/session.ts";
import { judgeThrottles } from "../apache/throttles.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import type { MoveRequest, Survey } from "../lifecycle/request.ts";
import { UNMEASURED } from "../lifecycle/request.ts";
import { sampleTraffic } from "./sample-traffic.ts";
import { surveyReadOnly } from "./survey.ts";

/** Gathers the facts for the advisor's rules, and changes nothing. */

export type Observed = Pick<ClusterFacts, "snapshot" | "minIsrOf" | "live" | "sample"> & {
  readonly warnings: readonly Finding[];
};

const GROUP_READINGS = 30;
const SHORTEST_GROUP_GAP_MS = 500;

export function plannerView(snapshot: Snapshot, planning: PlanningOptions): ClusterFacts["planner"] {
  const context = new PlanningContext(snapshot, planning);
  return {
    usesRacks: context.usesRacks,
    breaksRackRule: ({ topic, replicas }) =>
      !context.rackBoundTopics.has(topic) && breaksRackRule(context, topic, replicas),
    violations: () => violationsOf(context),
    isExcluded: (topic) => context.isExcludedTopic(topic),
    levels: () => measureGoals(context, new Map()),
    leaders: () => leadersOf(context),
  };
}

export async function observeCluster(env: Environment, admin: ConfigAdmin, request: MoveRequest): Promise<Observed> {
  const { sampleMs } = request;
  const survey = (): Promise<Survey> => surveyReadOnly(env, { ...request, ...UNMEASURED });
  const before = await surveyReadOnly(env, { ...request, sampleMs: undefined });
  const { snapshot, warnings, sample } =
    sampleMs === undefined ? { ...before, sample: undefined } : await watch(env, sampleMs, before, survey);
  return { snapshot, warnings, sample, ...(await retryBriefly(env, () => readConfigs(env, admin, snapshot))) };
}

async function watch(
  env: Environment,
  lengthMs: number,
  before: Survey,
  survey: () => Promise<Survey>,
): Promise<Survey & { sample: Sample }> {
  const copiesBefore = await readCopies(env, before.snapshot);
  const ended = new AbortController();
  const [traffic, groups] = await Promise.all([
    sampleTraffic(env, lengthMs),
    watchGroups(env, liveIds(before.snapshot), lengthMs, ended.signal),
  ]).finally(() => ended.abort());
  const after = await survey();
  const isMeasured = before.snapshot.peakOfMs !== undefined;
  const backlogs = backlogsOf(copiesBefore, await readCopies(env, after.snapshot));
  return {
    snapshot: isMeasured ? withTrafficOf(before.snapshot, after.snapshot) : traffic.withTraffic(after.snapshot),
    warnings: [...(isMeasured ? before : after).warnings, ...traffic.warnings],
    sample: { lengthMs, offsets: traffic.series, groups, backlogs },
  };
}

/** More often than offsets are read, since a rebalance can be over in a second. */
async function watchGroups(
  { cluster, clock }: Environment,
  brokers: readonly BrokerId[],
  lengthMs: number,
  ended: AbortSignal,
): Promise<Sample["groups"]> {
  const series = new Map<string, ConsumerGroup[]>();
  const gapMs = Math.max(SHORTEST_GROUP_GAP_MS, lengthMs / GROUP_READINGS);
  const endMs = clock.monotonicMs() + lengthMs;
  for (let isFirst = true; !ended.aborted && clock.monotonicMs() < endMs; isFirst = false) {
    const answers = await Promise.all(brokers.map((id) => unlessUnavailable(cluster.describeGroups(id))));
    for (const group of answers.flatMap((answer) => answer ?? [])) {
      // A group that appears later was not running at the start.
      if (!isFirst && !series.has(group.name)) addTo(series, group.name, { ...group, members: [], assigned: [] });
      addTo(series, group.name, group);
    }
    await clock.sleep(Math.max(0, Math.min(gapMs, endMs - clock.monotonicMs())), ended);
  }
  return series;
}

/** For each broker that is receiving replicas: the bytes that each of them lacks, by partition name. */
type Copies = ReadonlyMap<BrokerId, ReadonlyMap<string, number>>;

async function readCopies({ cluster }: Environment, { partitions }: Snapshot): Promise<Copies> {
  const receiving = new Map<BrokerId, Partition[]>();
  for (const partition of partitions)
    for (const id of without(partition.adding, partition.isr)) addTo(receiving, id, partition);
  const copies = new Map<BrokerId, Map<string, number>>();
  for (const [id, wanted] of receiving) {
    const dirs = await unlessUnavailable(cluster.describeLogDirs(id, wanted));
    if (!dirs) continue;
    const stored = byPartitionName(dirs.flatMap(({ replicas }) => replicas));
    const lacking = [...byPartitionName(wanted)].map(
      ([name, { sizeBytes = 0 }]) => [name, sizeBytes - (stored.get(name)?.sizeBytes ?? 0)] as const,
    );
    copies.set(id, new Map(lacking));
  }
  return copies;
}

/** By broker and not by partition, since a throttled broker copies some partitions while the rest wait. */
function backlogsOf(before: Copies, after: Copies): Sample["backlogs"] {
  return new Map(
    [...before].flatMap(([id, earlier]) => {
      const [names, later] = [[...earlier.keys()], after.get(id)];
      if (!later || names.some((name) => !later.has(name))) return [];
      const total = (copies: ReadonlyMap<string, number>): number => sum(names, (name) => copies.get(name) ?? 0);
      return [[id, { beforeBytes: total(earlier), afterBytes: total(later) }] as const];
    }),
  );
}

async function readConfigs(
  env: Environment,
  admin: ConfigAdmin,
  { partitions }: Snapshot,
): Promise<Pick<ClusterFacts, "minIsrOf" | "live">> {
  const { cluster } = env;
  const session = await openSession(env, false);
  const topics = unique(partitions.map(({ topic }) => topic)).sort();
  const read = async (id: BrokerId): Promise<[BrokerId, Map<string, string>]> => {
    const described = await cluster.describeConfigs(
      id,
      [brokerResource(id)],
      [AUTHORIZER_KEY, AUTO_CREATE_KEY, ROLES_KEY],
    );
    const entries = described.flatMap(({ entries }) => entries);
    return [id, new Map(entries.flatMap(({ key, value }) => (value === null ? [] : [[key, value]])))];
  };
  const described = await Promise.all(
    session.live.slice(0, 1).map((id) => cluster.describeConfigs(id, topics.map(topicResource), [MIN_ISR_KEY])),
  );
  const minIsrs = new Map(
    described.flat().flatMap(({ resource, entries }) => entries.map(({ value }) => [resource.name, Number(value)])),
  );
  const throttles = await judgeThrottles(session, { brokers: session.live, topics }, await cluster.listReassignments());
  const dirsOf = async (id: BrokerId) =>
    [id, (await unlessUnavailable(cluster.describeLogDirs(id, []))) ?? []] as const;
  const live: LiveFacts = {
    throttles: throttles.filter(({ value }) => value !== null),
    defaultRateKeys: await defaultRateKeys(admin),
    capsMinIsr: await admin.capsMinIsr(),
    logDirs: new Map(await Promise.all(session.live.map(dirsOf))),
    brokerConfigs: new Map(await Promise.all(session.live.map(read))),
    // Hosted clusters often keep quotas to themselves.
    quotas: await admin.describeQuotas().catch((error: unknown) => {
      if (error instanceof ClusterError) return undefined;
      throw error;
    }),
  };
  return { minIsrOf: (topic) => minIsrs.get(topic), live };
}

async function defaultRateKeys(admin: ConfigAdmin): Promise<string[]> {
  if (!(await admin.honoursDefaultRates())) return [];
  const described = await admin.describe([DEFAULT_BROKER], RATE_KEYS);
  return described.flatMap(({ configs }) => configs.map(({ key }) => key));
}
