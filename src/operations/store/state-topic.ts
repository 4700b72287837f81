import { execute } from "../../execute/driver.ts";
import { deadline, pollUntil } from "../../model/clock.ts";
import type { Cluster, PartitionState, WriteOptions } from "../../model/cluster/cluster.ts";
import { throwIfRejected } from "../../model/cluster/cluster.ts";
import type { BrokerId, PartitionRef } from "../../model/cluster/partition.ts";
import { STATE_TOPIC } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { isMoving } from "../../model/cluster/snapshot.ts";
import { without } from "../../model/collections.ts";
import type { ConfigChange, ConfigEntry } from "../../model/config/keys.ts";
import { changeTo, MIN_ISR_KEY, ownValue, topicResource, UNCLEAN_ELECTION_KEY } from "../../model/config/keys.ts";
import type { Settings } from "../../model/config/settings.ts";
import { DEFAULT_SETTINGS } from "../../model/config/settings.ts";
import { ClusterError, OperatorError, unlessRefused } from "../../model/errors.ts";
import type { BrokerChange, Move } from "../../model/operation/plan.ts";
import { warningsOnly } from "../../model/operation/progress.ts";
import { brokersPhrase, counted, listed } from "../../model/words.ts";
import type { PlanningOptions } from "../../plan/context.ts";
import { PlanningContext, plainOptions } from "../../plan/context.ts";
import { ownTopicReplicas } from "../../plan/own-topics.ts";
import { demotedLast } from "../../plan/rules/demoted.ts";
import { summarizePlan } from "../../plan/summary.ts";
import { movesOf } from "../../plan/targets.ts";
import { emptyState } from "../../state/fold.ts";
import type { State } from "../../state/records.ts";
import type { Upkeep } from "../../state/state-log.ts";
import { StateLog } from "../../state/state-log.ts";
import { unloggedJournal } from "../../state/unlogged-journal.ts";
import type { Environment } from "../environment.ts";
import { scanCluster } from "../read/scan.ts";
import { snapshotOf } from "../read/snapshot.ts";
import { createOwnTopic, lowerMinIsr, minIsrFor, STATE_TOPIC_CONFIGS } from "./own-topics.ts";

/** Creates the state topic, and keeps it fit to hold the state whoever created it and whichever brokers are up. */

/** With another value of one of these, records are lost, refused or unreadable. */
const VITAL_KEYS = [
  "cleanup.policy",
  "retention.ms",
  "retention.bytes",
  "max.message.bytes",
  "compression.type",
  UNCLEAN_ELECTION_KEY,
] as const;
const MENDABLE_CODES = [
  "NOT_ENOUGH_REPLICAS",
  "NOT_ENOUGH_REPLICAS_AFTER_APPEND",
  "INVALID_RECORD",
  "MESSAGE_TOO_LARGE",
  "NOT_RECORDED",
];
const MOVE_WITHIN_MS = 20_000;
const READ_BACK = { everyMs: 50, withinMs: 5000 };
const RESOURCE = topicResource(STATE_TOPIC);

/** Those on which this process has created or checked the topic. */
const readied = new WeakSet<Cluster>();

/**
 * Creates the state topic, or mends its configs and replicas. True if it was moved. `planned` are the loads that a
 * plan will leave.
 */
export async function readyStateTopic(
  env: Environment,
  context: PlanningContext,
  planned?: readonly BrokerChange[],
): Promise<boolean> {
  const partition = statePartitionOf(context.snapshot);
  if (partition) await mendConfigs(env, partition);
  else await create(env, context, planned);
  readied.add(env.cluster);
  return (
    partition !== undefined &&
    (await mendReplicas(env, context, context.options.settings.ownTopicReplicationFactor)).moved
  );
}

/** Throws what `readyStateTopic` would, and changes nothing. */
export async function checkStateTopic(env: Environment, context: PlanningContext): Promise<void> {
  if (env.openStateFile) return;
  const [partition, options] = [statePartitionOf(context.snapshot), { validateOnly: true }];
  // Kafka would refuse a list that names one of --add-brokers.
  const brokers = context.snapshot.brokers.filter(({ added }) => !added);
  const real = (): PlanningContext => new PlanningContext({ ...context.snapshot, brokers }, context.options);
  await (partition ? mendConfigs(env, partition, options) : create(env, real(), undefined, options));
}

/** For a command that has read nothing of the cluster. */
export async function ensureStateTopic(
  env: Environment,
  settings: Settings = DEFAULT_SETTINGS,
  known?: State,
): Promise<void> {
  const partition = await describeState(env);
  const ready = async (states: readonly State[]): Promise<boolean> =>
    readyStateTopic(env, await contextOf(env, states, plainOptions(settings)));
  if (!partition) await ready([]);
  // Changing a setting takes no ACL on the cluster, without which the replicas stay as they are.
  else if (partition.replicas.length < settings.ownTopicReplicationFactor)
    await unlessRefused(ready([known ?? emptyState()]));
}

/** After an operation, during which brokers may have come back. Its outcome does not depend on this. */
export async function raiseStateFactor(env: Environment, state: State, { settings }: PlanningOptions): Promise<void> {
  if (env.openStateFile || env.signal.aborted) return;
  const raise = async (): Promise<void> => {
    const partition = await describeState(env);
    if (!partition) return;
    const isShort = partition.replicas.length < settings.ownTopicReplicationFactor;
    if (isShort)
      await mendReplicas(
        env,
        await contextOf(env, [state], plainOptions(settings)),
        settings.ownTopicReplicationFactor,
      );
    else await mendMinIsr(env);
  };
  await unlessRefused(raise());
}

/** Every writer mends the topic, lease or no lease: while it cannot be written, nobody can hold one. */
export function stateTopicUpkeep(env: Environment): Upkeep {
  return {
    async beforeFirstWrite() {
      const partition = readied.has(env.cluster) ? undefined : await describeState(env);
      if (partition) await mendConfigs(env, partition);
    },
    async afterFailedWrite({ state }, { code }) {
      if (!MENDABLE_CODES.includes(code) || env.signal.aborted) return false;
      const mend = async (): Promise<boolean> => {
        const context = await contextOf(env, [state], plainOptions(DEFAULT_SETTINGS));
        const partition = statePartitionOf(context.snapshot);
        const hadWrongConfigs = partition !== undefined && (await mendConfigs(env, partition));
        return (await mendReplicas(env, context, 0)).changed || hadWrongConfigs;
      };
      return (await unlessRefused(mend())) ?? false;
    },
  };
}

function create(
  env: Environment,
  context: PlanningContext,
  planned?: readonly BrokerChange[],
  options?: WriteOptions,
): Promise<void> {
  const loads =
    planned ??
    summarizePlan({ context, moves: [], targets: new Map() }, context.options.settings.throttleBytesPerSec).brokers;
  // Where the plan leaves least, so that the cluster is level with the topic counted, too.
  const least = (field: "replicas" | "leaders"): BrokerId[] =>
    loads.toSorted((a, b) => a.after[field] - b.after[field]).map(({ id }) => id);
  return createOwnTopic(env, context, STATE_TOPIC, {}, least, options);
}

/** True if any was wrong, as they are when a client has auto-created the topic. */
async function mendConfigs(
  env: Environment,
  { leader }: Pick<Partition, "leader">,
  options?: WriteOptions,
): Promise<boolean> {
  if (leader === null) return false;
  const entries = await readConfigs(env, leader, VITAL_KEYS).catch((error: unknown) => unlessInUse(env, error));
  // Hosted services forbid unclean elections, and also refuse the key on a topic.
  const found = (key: string): string | null | undefined =>
    key === UNCLEAN_ELECTION_KEY ? entries?.find((entry) => entry.key === key)?.value : ownValue(entries ?? [], key);
  const wrong = VITAL_KEYS.filter((key) => entries && found(key) !== STATE_TOPIC_CONFIGS[key]);
  if (wrong.length === 0) return false;
  const changes = wrong.map((key) => changeTo({ resource: RESOURCE, key }, STATE_TOPIC_CONFIGS[key]));
  const [rejection] = await env.cluster.alterConfigs(changes, options);
  if (rejection?.error.retriable) throw rejection.error;
  if (rejection) {
    throw new OperatorError({
      code: "STATE_MISCONFIGURED",
      message: `Topic ${STATE_TOPIC} has configs under which it would lose or refuse records, and they could not be corrected. ${rejection.error.message}`,
      details: changes.map(({ key, value }) => `${key} must be ${value}`),
      next: "Have these set with kafka-configs, or keep the state on this machine with --state-file FILE.",
    });
  }
  if (options?.validateOnly) return true;
  env.reporter.note(`Setting ${listed(wrong)} of ${STATE_TOPIC}, which would lose or refuse records as it was.`);
  await untilApplied(env, leader, changes);
  return true;
}

/** A user who may not read the configs can still write to a topic that already holds a state. */
async function unlessInUse({ cluster, clock }: Environment, error: unknown): Promise<undefined> {
  if (!(error instanceof ClusterError) || error.code !== "TOPIC_AUTHORIZATION_FAILED") throw error;
  const { requestIds, lastHolderOffset } = await new StateLog(cluster.openLog(STATE_TOPIC), clock).refresh();
  if (requestIds.length === 0 && lastHolderOffset < 0) throw error;
  return undefined;
}

/** Moves it where it can be written, or has up to `factor` replicas. */
async function mendReplicas(
  env: Environment,
  context: PlanningContext,
  factor: number,
): Promise<{ moved: boolean; changed: boolean }> {
  const partition = statePartitionOf(context.snapshot);
  if (!partition || partition.leader === null) return { moved: false, changed: false };
  const { length } = partition.replicas;
  const replicas = demotedLast(context, ownTopicReplicas(context, partition.replicas, Math.max(length, factor)));
  const isUnwritable = partition.isr.length < minIsrFor(length);
  const gains = isUnwritable ? without(replicas, partition.replicas).length > 0 : replicas.length > length;
  const moved = gains && !isMoving(partition);
  let inSync: number | undefined;
  if (moved) {
    const fault = isUnwritable ? "too few replicas in sync to be written" : `only ${counted(length, "replica")}`;
    env.reporter.note(`${STATE_TOPIC} has ${fault}; moving it to ${brokersPhrase(replicas)}.`);
    // The brokers' metadata may not show the new replicas in sync yet.
    if (await move(env, movesOf(new Map([[partition, replicas]])))) inSync = replicas.length;
  }
  return { moved, changed: ((await unlessRefused(mendMinIsr(env, inSync))) ?? false) || moved };
}

/** False if it has not ended in time. */
async function move(env: Environment, moves: readonly Move[]): Promise<boolean> {
  await lowerMinIsr(env.cluster, moves);
  const { signal, clear } = deadline(env.clock, MOVE_WITHIN_MS, env.signal);
  const { aim, skipped } = await execute(moves, {
    ...env,
    signal,
    reporter: warningsOnly(env.reporter),
    journal: unloggedJournal(emptyState()),
    steer: () => ({
      aim: signal.aborted ? "stop" : "finish",
      throttleBytesPerSec: DEFAULT_SETTINGS.throttleBytesPerSec,
    }),
  }).finally(clear);
  return aim === "finish" && skipped.length === 0;
}

/** With nowhere to move it, one replica in sync has to do until the others are back. True if it was changed. */
async function mendMinIsr(env: Environment, knownInSync?: number): Promise<boolean> {
  const { leader = null, isr = [], replicas = [] } = (await describeState(env)) ?? {};
  if (leader === null) return false;
  const inSync = knownInSync ?? isr.length;
  const wanted = String(Math.max(1, Math.min(inSync, minIsrFor(knownInSync ?? replicas.length))));
  const entries = await readConfigs(env, leader, [MIN_ISR_KEY]);
  if (!entries || ownValue(entries, MIN_ISR_KEY) === wanted) return false;
  const changes = [changeTo({ resource: RESOURCE, key: MIN_ISR_KEY }, wanted)];
  throwIfRejected(await env.cluster.alterConfigs(changes));
  env.reporter.note(
    `${STATE_TOPIC} has ${counted(inSync, "replica")} in sync, so its ${MIN_ISR_KEY} is now ${wanted}.`,
  );
  await untilApplied(env, leader, changes);
  return true;
}

async function untilApplied(env: Environment, leader: BrokerId, changes: readonly ConfigChange[]): Promise<void> {
  const isApplied = async (): Promise<boolean> => {
    const entries =
      (await readConfigs(
        env,
        leader,
        changes.map(({ key }) => key),
      )) ?? [];
    return changes.every(({ key, value }) => ownValue(entries, key) === value);
  };
  if (await pollUntil(env.clock, READ_BACK, isApplied)) return;
  const message = `Broker ${leader} has not applied the configs of ${STATE_TOPIC} yet.`;
  throw new ClusterError({ code: "CONFIG_NOT_APPLIED", message }, { retriable: true });
}

async function readConfigs(
  { cluster }: Environment,
  id: BrokerId,
  keys: readonly string[],
): Promise<readonly ConfigEntry[] | undefined> {
  return (await cluster.describeConfigs(id, [RESOURCE], keys))[0]?.entries;
}

async function describeState({ cluster }: Environment): Promise<PartitionState | undefined> {
  return statePartitionOf(await cluster.describeTopics([STATE_TOPIC]));
}

/** An auto-created topic may have more, which hold nothing. */
function statePartitionOf<T extends PartitionRef>({
  partitions,
}: {
  readonly partitions: readonly T[];
}): T | undefined {
  return partitions.find(({ topic, partition }) => topic === STATE_TOPIC && partition === 0);
}

async function contextOf(
  { cluster }: Environment,
  states: readonly State[],
  options: PlanningOptions,
): Promise<PlanningContext> {
  return new PlanningContext(await snapshotOf(cluster, await scanCluster(cluster), states, options), options);
}
