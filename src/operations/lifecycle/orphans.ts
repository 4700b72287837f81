import { brokerRates } from "../../execute/throttle/required.ts";
import type { Cluster } from "../../model/cluster/cluster.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import type { BrokerId, PartitionRef } from "../../model/cluster/partition.ts";
import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { groupBy, unique, without } from "../../model/collections.ts";
import type { ConfigEntry } from "../../model/config/keys.ts";
import {
  brokerResource,
  CORDON_KEY,
  configName,
  EVERY_REPLICA,
  FOLLOWER_LIST_KEY,
  FOLLOWER_RATE_KEY,
  LEADER_LIST_KEY,
  LEADER_RATE_KEY,
  LIST_KEYS,
  LOG_DIR_RATE_KEY,
  ownValue,
  RATE_KEYS,
  topicResource,
} from "../../model/config/keys.ts";
import { splitList } from "../../model/config/settings.ts";
import { unlessRefused } from "../../model/errors.ts";
import type { Move } from "../../model/operation/plan.ts";
import { moveUnderWay } from "../../model/operation/plan.ts";
import type { Intent } from "../../model/operation/spec.ts";
import { drainedIdsOf, isMaintenance } from "../../model/operation/spec.ts";
import { counted } from "../../model/words.ts";
import { openOperations, runningOperation } from "../../state/fold.ts";
import { historyOf } from "../../state/history.ts";
import { ACT_WITHIN_MS } from "../../state/lease.ts";
import type { State, Undo } from "../../state/records.ts";
import type { StateLog } from "../../state/state-log.ts";
import type { Environment } from "../environment.ts";
import { retryBriefly } from "../environment.ts";
import { Disks } from "../read/log-dirs.ts";
import { stateTopicLog } from "../store/open.ts";
import { ensureStateTopic } from "../store/state-topic.ts";
import { clearLeftovers } from "./leftovers.ts";

/** What an operation leaves on the cluster when the state topic is deleted under it. */

export interface Orphans {
  readonly configs: readonly Undo[];
  /** Still in flight, under those throttles. */
  readonly moves: readonly Move[];
}

export const NO_ORPHANS: Orphans = { configs: [], moves: [] };

/** Those that an operation takes over as it begins. Maintenance cannot see moves to their end. */
export async function orphansFor(env: Environment, state: State, intent: Intent): Promise<Orphans> {
  if (isMaintenance(intent) && intent.kind !== "recovery") return NO_ORPHANS;
  const orphans = await findOrphans(env, state, drainedIdsOf(intent));
  return isMaintenance(intent) && orphans.moves.length > 0 ? NO_ORPHANS : orphans;
}

/** Only a state that knows of no move can have lost one. */
export async function findOrphans(env: Environment, state: State, leaving: readonly BrokerId[]): Promise<Orphans> {
  const { cluster } = env;
  const knowsOfThrottles =
    historyOf(state).some(({ spec }) => !isMaintenance(spec)) ||
    openOperations(state).some(({ spec }) => !isMaintenance(spec) || spec.kind === "recovery");
  if (env.openStateFile || knowsOfThrottles) return NO_ORPHANS;
  const live = liveIds(await cluster.describeBrokers());
  const listed = await listedOnBothSides(cluster, live[0] ?? -1);
  const dirRates = await ourDirRates(
    cluster,
    live.filter((id) => leaving.includes(id)),
  );
  if (listed.length === 0) return { configs: dirRates, moves: [] };
  const keys = [...RATE_KEYS, CORDON_KEY];
  const described = await Promise.all(live.map((id) => cluster.describeConfigs(id, [brokerResource(id)], keys)));
  const own = described.flat().flatMap(({ entries }) => entries.filter((entry) => entry.own));
  const idOf = ({ resource }: ConfigEntry): BrokerId => Number(resource.name);
  const values = new Map(own.map((entry) => [configName(entry), entry.value]));
  const rateOf = (id: BrokerId, key: string): string | null =>
    values.get(configName({ resource: brokerResource(id), key })) ?? null;
  const hasOneRate = (id: BrokerId): boolean => rateOf(id, LEADER_RATE_KEY) === rateOf(id, FOLLOWER_RATE_KEY);
  const hasOnlyFollowerRate = (id: BrokerId): boolean => rateOf(id, LEADER_RATE_KEY) === null && !hasOneRate(id);
  // A move lists the old replicas as senders too. A recovery comes to list none, and nobody else would then put a
  // broker that has no leader rate in the leader list.
  const ours = listed.filter(
    ({ sending, fetching }) => sending.length > fetching.length || fetching.every(hasOnlyFollowerRate),
  );
  if (ours.length === 0) return { configs: dirRates, moves: [] };

  const byName = byPartitionName(ours);
  const moves = (await cluster.listReassignments())
    .filter((move) => move.adding.some((id) => byName.get(partitionName(move))?.fetching.includes(id)))
    .map(moveUnderWay);
  const senders = new Set(ours.flatMap(({ sending }) => sending));
  const fetchers = new Set(ours.flatMap(({ fetching }) => fetching));
  const isInUse = (entry: ConfigEntry): boolean =>
    entry.key === FOLLOWER_RATE_KEY
      ? fetchers.has(idOf(entry))
      : senders.has(idOf(entry)) && !fetchers.has(idOf(entry));
  const rates = own.filter((entry) => entry.key !== CORDON_KEY && senders.has(idOf(entry))).map(({ value }) => value);
  // A move's two rates stay on a broker whose part has ended, for as long as others are queued.
  const isOurs = (entry: ConfigEntry): boolean =>
    entry.key === CORDON_KEY
      ? entry.value === "*" && leaving.includes(idOf(entry))
      : isInUse(entry) || (hasOneRate(idOf(entry)) && rates.includes(entry.value));
  const onBrokers = own
    .filter(isOurs)
    .map(({ resource, key, value }) => ({ resource, key, before: null, ours: [value ?? ""] }));
  // A broker shows no rate while it is down, or just after the write. It loses one later only if that is like the others'.
  const ourRates = unique(onBrokers.flatMap(({ key, ours }) => (key === CORDON_KEY ? [] : ours)));
  const unread = brokerRates(ourRates.length > 0 ? [...senders] : [], RATE_KEYS)
    .filter((config) => !values.has(configName(config)))
    .map(({ resource, key }) => ({ resource, key, before: null, ours: ourRates }));
  return { configs: [...listsOf(ours), ...onBrokers, ...unread, ...dirRates], moves };
}

/** Emptying a directory lists nothing. It leaves a rate on its broker, beside a cordon or copies between its disks. */
async function ourDirRates(cluster: Cluster, ids: readonly BrokerId[]): Promise<Undo[]> {
  const found: Undo[] = [];
  for (const id of ids) {
    const resource = brokerResource(id);
    const entries = (await cluster.describeConfigs(id, [resource], [LOG_DIR_RATE_KEY, CORDON_KEY]))[0]?.entries ?? [];
    const [rate, cordon] = [ownValue(entries, LOG_DIR_RATE_KEY), ownValue(entries, CORDON_KEY) ?? "*"];
    if (rate !== null && (cordon !== "*" || (await Disks.read(cluster, [id])).leaving().length > 0))
      found.push({ resource, key: LOG_DIR_RATE_KEY, before: null, ours: [rate] });
  }
  return found;
}

/** A partition's brokers in the leader list and in the follower list of its topic. */
interface Listed extends PartitionRef {
  readonly sending: readonly BrokerId[];
  readonly fetching: readonly BrokerId[];
}

/** Our leader lists name every replica that the follower list does. Apache's name none of them. */
async function listedOnBothSides(cluster: Cluster, witness: BrokerId): Promise<Listed[]> {
  const topics = unique((await cluster.describeTopics()).partitions.map(({ topic }) => topic));
  const unreadable = await cluster.missingAcls(topics.map((topic) => ({ operation: "DescribeConfigs", topic })));
  const readable = without<string | undefined>(
    topics,
    unreadable.map(({ topic }) => topic),
  ).flatMap((topic) => topic ?? []);
  return (await cluster.describeConfigs(witness, readable.map(topicResource), LIST_KEYS)).flatMap(
    ({ resource, entries }) => {
      const [leaders, followers] = LIST_KEYS.map((key) =>
        groupBy(
          splitList(ownValue(entries, key) ?? "").filter((entry) => entry !== EVERY_REPLICA),
          (entry) => Number(entry.split(":")[0]),
        ),
      );
      const idsIn = (list: readonly string[] = []): BrokerId[] => list.map((entry) => Number(entry.split(":")[1]));
      return [...(followers ?? [])].flatMap(([partition, list]) => {
        const [sending, fetching] = [idsIn(leaders?.get(partition)), idsIn(list)];
        return without(fetching, sending).length === 0 ? { topic: resource.name, partition, sending, fetching } : [];
      });
    },
  );
}

function listsOf(listed: readonly Listed[]): Undo[] {
  return [...groupBy(listed, ({ topic }) => topic)].flatMap(([topic, partitions]) => {
    const list = (key: string, side: "sending" | "fetching"): Undo => ({
      resource: topicResource(topic),
      key,
      before: null,
      ours: partitions.flatMap((one) => one[side].map((id) => `${one.partition}:${id}`)),
    });
    return [list(LEADER_LIST_KEY, "sending"), list(FOLLOWER_LIST_KEY, "fetching")];
  });
}

export async function adoptOrphans(env: Environment, log: StateLog, { configs, moves }: Orphans): Promise<void> {
  if (configs.length === 0) return;
  await retryBriefly(env, () => log.request({ type: "adopt", saved: configs }));
  env.reporter.note(
    `Taking over the throttles, and ${counted(moves.length, "move")}, of an operation that is no longer on record.`,
  );
  // Its driver may not have noticed yet, and holds a lease that no record here can end.
  await env.clock.sleep(ACT_WITHIN_MS, env.signal);
}

/**
 * A driver reads the log only when it writes, every 3 s at least, so its next record may overwrite ours unseen. That
 * can happen to a config twice: when the driver saves it, and when it settles it.
 */
const REPEATS = { count: 2, everyMs: 4000 };

/** This process alone knows what the configs were before, so it starts a new state topic with that. */
export async function recordConfigsAnew(env: Environment, state: State): Promise<void> {
  const leaving = drainedIdsOf(runningOperation(state)?.spec);
  // Any other cordon is all that is left of an exclusion, and must stay.
  const saved = Object.values(state.undo).filter(
    ({ key, resource }) => key !== CORDON_KEY || leaving.includes(Number(resource.name)),
  );
  if (saved.length === 0) return;
  const record = async (): Promise<void> => {
    await ensureStateTopic(env);
    const log = stateTopicLog(env);
    let next = await log.request({ type: "adopt", saved });
    for (let repeats = REPEATS.count; repeats > 0 && runningOperation(next) && !env.signal.aborted; repeats--) {
      await env.clock.sleep(REPEATS.everyMs, env.signal);
      next = await log.request({ type: "adopt", saved });
    }
    // The command has been run again meanwhile, and has ended.
    if (next.operation && !runningOperation(next)) await clearLeftovers(env, log);
  };
  // Nobody else knows these configs, so an interrupt does not end the retries.
  await unlessRefused(retryBriefly({ ...env, signal: new AbortController().signal }, record));
}
