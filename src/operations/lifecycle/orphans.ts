import type { Cluster } from "../../model/cluster/cluster.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { partitionName } from "../../model/cluster/partition.ts";
import { groupBy, unique, without } from "../../model/collections.ts";
import type { ConfigEntry } from "../../model/config/keys.ts";
import {
  brokerResource,
  CORDON_KEY,
  FOLLOWER_LIST_KEY,
  LEADER_LIST_KEY,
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
import { drainedIdsOf, isMaintenance } from "../../model/operation/spec.ts";
import { counted } from "../../model/words.ts";
import { runningOperation } from "../../state/fold.ts";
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

/**
 * Only a state that knows of no move can have lost one. Our throttle lists are told from anyone else's by their
 * shape: the leader list names a partition's new replicas beside its old ones, and the follower list only the new.
 */
export async function findOrphans(env: Environment, state: State, leaving: readonly BrokerId[]): Promise<Orphans> {
  const { cluster } = env;
  if (env.openStateFile || historyOf(state).some(({ spec }) => !isMaintenance(spec))) return NO_ORPHANS;
  const live = liveIds(await cluster.describeBrokers());
  const lists = await ourLists(cluster, live[0] ?? -1);
  const dirRates = await ourDirRates(
    cluster,
    live.filter((id) => leaving.includes(id)),
  );
  if (lists.length === 0) return { configs: dirRates, moves: [] };
  const entries = new Set(lists.flatMap(({ resource, ours }) => ours.map((entry) => `${resource.name}-${entry}`)));
  const moves = (await cluster.listReassignments())
    .filter((move) => move.adding.some((id) => entries.has(`${partitionName(move)}:${id}`)))
    .map(moveUnderWay);
  const listedIds = lists.flatMap(({ ours }) => ours.map((entry) => Number(entry.split(":")[1])));
  const keys = [...RATE_KEYS, CORDON_KEY];
  const described = await Promise.all(live.map((id) => cluster.describeConfigs(id, [brokerResource(id)], keys)));
  const own = described.flat().flatMap(({ entries }) => entries.filter((entry) => entry.own));
  const idOf = ({ resource }: ConfigEntry): BrokerId => Number(resource.name);
  // A rate stays on a broker whose moves have ended, for as long as others are queued.
  const rates = own
    .filter((entry) => entry.key !== CORDON_KEY && listedIds.includes(idOf(entry)))
    .map(({ value }) => value);
  const isOurs = (entry: ConfigEntry): boolean =>
    entry.key === CORDON_KEY
      ? entry.value === "*" && leaving.includes(idOf(entry))
      : own.filter((other) => idOf(other) === idOf(entry) && other.value === entry.value && rates.includes(other.value))
          .length === RATE_KEYS.length;
  const onBrokers = own
    .filter(isOurs)
    .map(({ resource, key, value }) => ({ resource, key, before: null, ours: [value ?? ""] }));
  return { configs: [...lists, ...onBrokers, ...dirRates], moves };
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

async function ourLists(cluster: Cluster, witness: BrokerId): Promise<Undo[]> {
  const topics = unique((await cluster.describeTopics()).partitions.map(({ topic }) => topic));
  const unreadable = await cluster.missingAcls(topics.map((topic) => ({ operation: "DescribeConfigs", topic })));
  const readable = without<string | undefined>(
    topics,
    unreadable.map(({ topic }) => topic),
  ).flatMap((topic) => topic ?? []);
  return (await cluster.describeConfigs(witness, readable.map(topicResource), LIST_KEYS)).flatMap(
    ({ resource, entries }) => {
      const [leaders, followers] = LIST_KEYS.map((key) =>
        groupBy(splitList(ownValue(entries, key) ?? ""), (entry) => entry.split(":")[0]),
      );
      const partitions = [...(followers ?? [])].flatMap(([partition, fetching]) => {
        const sending = leaders?.get(partition) ?? [];
        return sending.length > fetching.length && without(fetching, sending).length === 0 ? { sending, fetching } : [];
      });
      if (partitions.length === 0) return [];
      return [
        { resource, key: LEADER_LIST_KEY, before: null, ours: partitions.flatMap(({ sending }) => sending) },
        { resource, key: FOLLOWER_LIST_KEY, before: null, ours: partitions.flatMap(({ fetching }) => fetching) },
      ];
    },
  );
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
    const next = await log.request({ type: "adopt", saved });
    // The command has been run again meanwhile, and has ended.
    if (next.operation && !runningOperation(next)) await clearLeftovers(env, log);
  };
  await unlessRefused(retryBriefly(env, record));
}
