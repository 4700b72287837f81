import { liveIds } from "../../model/cluster/cluster.ts";
import { PLACEMENT_KEY } from "../../model/cluster/observers.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { isInternalTopic, type TopicAnswer, type TopicRequest } from "../../model/cluster/topic-admin.ts";
import { groupBy } from "../../model/collections.ts";
import { DEFAULT_SETTINGS } from "../../model/config/settings.ts";
import { ClusterError, type Finding, OperatorError, withDetails } from "../../model/errors.ts";
import { listed } from "../../model/words.ts";
import { plainOptions } from "../../plan/context.ts";
import { type Layout, type NewPartitions, placeNewPartitions } from "../../plan/new-partitions.ts";
import { readExistingState } from "../apache/session.ts";
import type { Environment } from "../environment.ts";
import { BestEffort } from "../read/best-effort.ts";
import { scanCluster } from "../read/scan.ts";
import { snapshotOf } from "../read/snapshot.ts";
import { untilShown } from "./until-shown.ts";

/** Creating topics and growing them, with our placement wherever Kafka takes it. */

const OPTIONS = plainOptions(DEFAULT_SETTINGS);
/** KRaft refuses more in one request, and ZooKeeper mode has no limit to keep the planner from a mistyped count. */
const MOST_PLANNED_PARTITIONS = 10_000;
const QUOTA_PAUSE_MS = 10_000;

/** Kafka judges each request as it was typed, since a policy sees no counts in one that has an assignment. */
export async function validateTopics(env: Environment, requests: readonly TopicRequest[]): Promise<TopicAnswer[]> {
  const answers = await send(env, requests, true);
  for (const finding of growthWarnings(answers)) env.reporter.warn(finding);
  return answers;
}

/** Carries out those that were found valid. An answer has the request that was sent last, with any assignment. */
export async function addPartitions(
  env: Environment,
  validated: readonly TopicAnswer[],
  dryRun: boolean,
): Promise<TopicAnswer[]> {
  const valid = validated.filter(({ error }) => !error);
  const typed = new Map(valid.map(({ request }) => [request.topic, request]));
  const layouts = await layoutsOf(
    env,
    valid.filter(({ request }) => !request.assignment),
  );
  const planned = [...typed.values()].map((request) => {
    const layout = layouts.get(request.topic);
    return !layout || "obstacle" in layout ? request : { ...request, assignment: layout };
  });
  const first = await send(env, planned, dryRun);
  // After a time-out the partitions may exist, so only a refusal is followed by another request.
  const refused = first.flatMap(({ request, error }) => {
    const asTyped = typed.get(request.topic);
    if (!asTyped || request === asTyped || !error || error.retriable) return [];
    layouts.set(request.topic, { obstacle: `it has refused our assignment. ${error.message.replace(/\.$/, "")}` });
    return asTyped;
  });
  const all = [...validated, ...first, ...(await send(env, refused, dryRun))];
  const answers = [...new Map(all.map((answer) => [answer.request.topic, answer])).values()];
  const made = answers.filter(({ error }) => !error).map(({ request }) => request);
  for (const finding of placedByKafka(made, layouts)) env.reporter.warn(finding);
  const leastCounts = made.map(({ topic, present }) => [topic, present + 1] as const);
  if (!dryRun)
    await untilShown(
      env,
      made.map(({ topic }) => topic),
      (topics) => leastCounts.every(([topic, least]) => (topics.get(topic)?.length ?? 0) >= least),
    );
  return answers;
}

function growthWarnings(answers: readonly TopicAnswer[]): Finding[] {
  const growing = answers.filter(({ request, error }) => !error && request.present > 0).map(({ request }) => request);
  const linesOf = (areInternal: boolean): string[] =>
    growing
      .filter(({ topic }) => isInternalTopic(topic) === areInternal)
      .map(({ topic, present, partitionCount }) => `${topic}: from ${present} to ${partitionCount} partitions`);
  return withDetails(
    {
      code: "KEYS_REMAPPED",
      message: "With more partitions, keys map to other partitions, and the records that are there do not move:",
      details: linesOf(false),
      next: "A consumer can then read a key's new records before its older ones. Partitions can never be taken away.",
    },
    {
      code: "INTERNAL_TOPIC_GROWS",
      message: "Kafka finds a group or a transaction by this topic's partition count, and loses them when it changes:",
      details: linesOf(true),
      next: "Consumers can then start again from auto.offset.reset. Partitions can never be taken away.",
    },
  );
}

/** A validation counts against `controller_mutation_rate` too, so a wait that it has caused is sat out. */
async function withinQuota<T>({ clock, reporter }: Environment, call: () => Promise<T>): Promise<T> {
  for (let tries = 0; ; tries++) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof ClusterError && error.code === "OVER_QUOTA")) throw error;
      if (tries === 0) reporter.note(`${error.message} Waiting.`);
      await clock.sleep(QUOTA_PAUSE_MS);
    }
  }
}

async function send(
  env: Environment,
  requests: readonly TopicRequest[],
  validateOnly: boolean,
): Promise<TopicAnswer[]> {
  return requests.length === 0 ? [] : withinQuota(env, () => env.cluster.addPartitions(requests, { validateOnly }));
}

async function layoutsOf(env: Environment, answers: readonly TopicAnswer[]): Promise<Map<string, Layout>> {
  if (answers.length === 0) return new Map();
  const growing = new Set(answers.filter(({ request }) => request.present > 0).map(({ request }) => request.topic));
  const snapshot = await withinQuota(env, () => readCluster(env, growing)).catch((error: unknown) => {
    if (error instanceof OperatorError) return error;
    throw error;
  });
  if (snapshot instanceof OperatorError) {
    const obstacle = `we cannot read the cluster. ${snapshot.message.replace(/\.$/, "")}`;
    return new Map(answers.map(({ request }) => [request.topic, { obstacle }]));
  }
  const factors = new Map(
    snapshot.partitions
      .filter(({ partition }) => partition === 0)
      .map(({ topic, replicas }) => [topic, replicas.length]),
  );
  const layouts = new Map<string, Layout>();
  const wanted = answers.flatMap(({ request, resolved }): NewPartitions[] => {
    const { topic, present, configs } = request;
    const { partitionCount = 0, factor = factors.get(topic) } = resolved ?? request;
    const count = partitionCount - present;
    if (resolved?.isRackBound || configs?.get(PLACEMENT_KEY) || snapshot.rackBoundTopics.includes(topic))
      layouts.set(topic, { obstacle: `${PLACEMENT_KEY} says where they go` });
    else if (count < 1 || factor === undefined)
      layouts.set(topic, { obstacle: "it tells its defaults only to a user with DescribeConfigs on the topic" });
    else if (count > MOST_PLANNED_PARTITIONS) layouts.set(topic, { obstacle: "they are too many to plan" });
    else return [{ topic, count, factor }];
    return [];
  });
  for (const [at, layout] of placeNewPartitions(snapshot, wanted, OPTIONS).entries())
    layouts.set(wanted[at]?.topic ?? "", layout);
  return layouts;
}

/** A broker that Kafka lists and we cannot reach stays eligible: the fault may be this machine's. */
async function readCluster(env: Environment, growing: ReadonlySet<string>): Promise<Snapshot> {
  const log = await readExistingState(env);
  const states = log ? [log.state] : [];
  const membership = await env.cluster.describeBrokers();
  const look = new BestEffort(env.cluster, liveIds(membership));
  const scan = await scanCluster(look.cluster, [], states, membership);
  const snapshot = await snapshotOf(look.cluster, scan, states, OPTIONS, (topic) => growing.has(topic));
  const [failure = look.silentController] = look.refused.values();
  if (failure) throw new OperatorError(failure);
  return snapshot;
}

function placedByKafka(made: readonly TopicRequest[], layouts: ReadonlyMap<string, Layout>): Finding[] {
  const obstacles = made.flatMap(({ topic }) => {
    const layout = layouts.get(topic);
    return layout && "obstacle" in layout ? { topic, ...layout } : [];
  });
  return [...groupBy(obstacles, ({ obstacle }) => obstacle)].map(([obstacle, alike]) => ({
    code: "PLACED_BY_KAFKA",
    message: `Kafka places the new partitions of ${listed(alike.map(({ topic }) => topic))}, since ${obstacle}.`,
    next: "Kafka knows nothing of our pools, exclusions and demotions. kafka-topics --describe shows what it chose.",
  }));
}
