import { readObserverCounts } from "../../execute/observer-counts.ts";
import { type Cluster, liveIds } from "../../model/cluster/cluster.ts";
import { dirName, isSameDir } from "../../model/cluster/log-dirs.ts";
import { PLACEMENT_KEY, withObservers } from "../../model/cluster/observers.ts";
import { type BrokerId, partitionName } from "../../model/cluster/partition.ts";
import {
  type Broker,
  FACTOR_SETTINGS,
  type Partition,
  type Snapshot,
  unlistedBrokerIds,
} from "../../model/cluster/snapshot.ts";
import { groupBy, unique } from "../../model/collections.ts";
import { brokerResource, CORDON_KEY, configName, MIN_ISR_KEY, topicResource } from "../../model/config/keys.ts";
import type { SettingValues } from "../../model/config/setting-layers.ts";
import { splitList } from "../../model/config/settings.ts";
import { leavingOf } from "../../model/operation/spec.ts";
import type { PlanningOptions } from "../../plan/context.ts";
import { openOperations, startedMoves } from "../../state/fold.ts";
import { isClosedDir, orderBefore } from "../../state/marks.ts";
import type { State } from "../../state/records.ts";
import { TRAIT_KEYS, traitsOf } from "./broker-traits.ts";
import { capacitiesOf, directoriesOf } from "./capacity.ts";
import type { Scan } from "./scan.ts";

const TIERED_KEY = "remote.storage.enable";
const SELECTOR_KEY = "replica.selector.class";

/**
 * Those of the state topic count under a state file too. A running service's own settings stand in for those that the
 * command's file does not have, so that its throttle and excluded topics hold for what is typed as well.
 */
export function liveSettingsOf(
  states: readonly (State | undefined)[],
  { given }: Pick<PlanningOptions, "given"> = {},
): SettingValues {
  const service = states.find((state) => state?.service?.stopped === false)?.service;
  const inherited = Object.entries(service?.settings ?? {}).filter(([key]) => !(key in (given?.file ?? {})));
  return Object.assign(Object.fromEntries(inherited), ...states.toReversed().map((state) => state?.settings));
}

/**
 * A scan, with what the states remember and the configs that this plan will need. Kafka takes long over those of many
 * topics, so a caller that knows its topics picks them with `needsConfigs`.
 */
export async function snapshotOf(
  cluster: Cluster,
  scan: Scan,
  states: readonly State[],
  { given, leaving, rebalance, reopens, reopensDir, maintenance, emptying }: PlanningOptions,
  needsConfigs?: (topic: string) => boolean,
): Promise<Snapshot> {
  const capacities = capacitiesOf(scan);
  const isLeaving = (id: BrokerId): boolean =>
    !reopens?.includes(id) && states.some(({ excludedByRemoval }) => excludedByRemoval.includes(id));
  const remembered = (id: BrokerId): Pick<Broker, "rack" | "excluded" | "demoted"> => ({
    rack: states.map(({ racks }) => racks[id]).find((rack) => rack !== undefined),
    excluded: isLeaving(id) || states.some(({ excludedByOperator }) => id in excludedByOperator),
    demoted: states.some(({ demoted }) => demoted.includes(id)),
  });
  // A removal's cordon is lifted for as long as maintenance suspends it.
  const suspendable = (maintenance && states[0] ? openOperations(states[0]) : []).flatMap(({ spec }) =>
    leavingOf(spec),
  );
  const listed = scan.brokers.map(({ id, rack, live }): Broker => {
    const dirs = scan.logDirs.get(id) ?? [];
    const { excluded, demoted } = remembered(id);
    // Ours are lifted before anything moves: an exclusion's where it is in the way, and one that a reused id inherited.
    const undo = states[0]?.undo[configName({ resource: brokerResource(id), key: CORDON_KEY })];
    const isOurCordon = (path: string): boolean =>
      undo !== undefined &&
      !splitList(undo.before ?? "").some((theirs) => theirs === "*" || theirs === path) &&
      (undo.ours.includes("*") || states[0]?.dirRemovals[dirName({ brokerId: id, path })] !== undefined);
    const logDirs = directoriesOf(dirs, capacities.get(id)).map((dir) => {
      const ref = { brokerId: id, path: dir.path };
      const isClosed = !isSameDir(ref, reopensDir) && states.some((state) => isClosedDir(state, ref));
      const isLifted = (!isLeaving(id) || suspendable.includes(id)) && !isClosed && isOurCordon(dir.path);
      return { ...dir, cordoned: dir.cordoned && !isLifted, excluded: isClosed };
    });
    return {
      id,
      rack,
      live,
      excluded,
      demoted,
      cordoned: logDirs.length > 0 && logDirs.every(({ cordoned }) => cordoned),
      logDirs: live ? logDirs : undefined,
      offlineLogDirs: dirs.filter(({ offline }) => offline).map(({ path }) => path),
      ...capacities.get(id),
    };
  });
  const unlistedIds = unique([
    ...unlistedBrokerIds(listed, scan.partitions),
    ...[...leaving, ...(maintenance?.brokerIds ?? [])].filter((id) => !listed.some((broker) => broker.id === id)),
  ]);
  const unlisted: Broker[] = [];
  for (const id of unlistedIds)
    unlisted.push({ id, live: false, ...remembered(id), unregistered: (await cluster.isRegistered(id)) === false });

  const replacementOf = (id: BrokerId): BrokerId | undefined =>
    states.find(({ excludedByRemoval }) => excludedByRemoval.includes(id))?.removals[id]?.replacedBy;
  const witness = liveIds(scan).find((id) => !leaving.includes(id));
  const topics = unique(
    scan.partitions
      .filter(
        ({ topic, replicas, isr }) =>
          needsConfigs?.(topic) ??
          (rebalance ||
            replicas.some((id) => leaving.includes(id) || id === emptying?.brokerId) ||
            // These may be observers, which a new order must leave last.
            (maintenance && isr.length < replicas.length)),
      )
      .map(({ topic }) => topic),
  );
  const described =
    witness === undefined
      ? []
      : await cluster.describeConfigs(
          witness,
          [brokerResource(witness), ...topics.map(topicResource)],
          [PLACEMENT_KEY, MIN_ISR_KEY, TIERED_KEY, SELECTOR_KEY, ...FACTOR_SETTINGS, ...TRAIT_KEYS],
        );
  const configs = described.flatMap(({ entries }) => entries).filter(({ value }) => value);
  const observerCounts = await readObserverCounts(cluster, scan.partitions, liveIds(scan));
  const tieredTopics = configs
    .filter(({ key, value }) => key === TIERED_KEY && value === "true")
    .map(({ resource }) => resource.name);
  return {
    clusterId: scan.clusterId,
    brokers: [...listed, ...unlisted].map((broker) => ({ ...broker, replacedBy: replacementOf(broker.id) })),
    partitions: withObservers(withOrdersBefore(withTieredSizes(scan, tieredTopics), states), observerCounts),
    ...(configs.some(({ key }) => key === SELECTOR_KEY) && { followerFetching: true }),
    rackBoundTopics: configs.filter(({ key }) => key === PLACEMENT_KEY).map(({ resource }) => resource.name),
    observerCounts,
    brokerTraits: traitsOf(configs),
    minIsrs: new Map(
      configs
        .filter(({ key, resource }) => key === MIN_ISR_KEY && resource.type === "topic")
        .map(({ resource, value }) => [resource.name, Number(value)]),
    ),
    placement: states.find(({ placement }) => placement)?.placement,
    listsBeforeSwap: listsBeforeSwap(states),
    liveSettings: liveSettingsOf(states, { given }),
    factorSettings: Object.fromEntries(
      configs
        .filter(({ key }) => FACTOR_SETTINGS.some((setting) => setting === key))
        .map(({ key, value }) => [key, Number(value)]),
    ),
  };
}

/** A replica of a tiered topic can begin with less than the others, and grows to their size. */
function withTieredSizes({ partitions, logDirs }: Scan, topics: readonly string[]): readonly Partition[] {
  if (topics.length === 0) return partitions;
  const tiered = new Set(topics);
  const stored = groupBy(
    [...logDirs].flatMap(([id, dirs]) =>
      dirs.flatMap(({ replicas }) =>
        replicas.flatMap((replica) => (tiered.has(replica.topic) ? { ...replica, id } : [])),
      ),
    ),
    partitionName,
  );
  return partitions.map((partition) => {
    const { topic, replicas, sizeBytes: localBytes } = partition;
    if (!tiered.has(topic) || localBytes === undefined) return partition;
    const held = stored.get(partitionName(partition))?.filter(({ id }) => replicas.includes(id)) ?? [];
    return { ...partition, localBytes, sizeBytes: Math.max(localBytes, ...held.map(({ sizeBytes }) => sizeBytes)) };
  });
}

function withOrdersBefore(partitions: readonly Partition[], states: readonly State[]): readonly Partition[] {
  const state = states.find(({ orders }) => Object.keys(orders).length > 0);
  if (!state) return partitions;
  return partitions.map((partition) => ({
    ...partition,
    orderBefore: orderBefore(state, partitionName(partition), partition.replicas),
  }));
}

function listsBeforeSwap(states: readonly State[]): Map<string, readonly BrokerId[]> {
  const moves = states
    .map(({ suspended, operation }) => suspended ?? operation)
    .flatMap((operation) =>
      operation?.spec.kind === "removal" && operation.spec.replacements ? startedMoves(operation) : [],
    );
  return new Map(moves.reverse().map((move) => [partitionName(move), move.from]));
}
