import { type Cluster, liveIds } from "../model/cluster.ts";
import { Tally, unique } from "../model/collections.ts";
import { type ConfigResource, configName, LIST_KEYS, ownValue, RATE_KEYS } from "../model/configs.ts";
import { unlessUnavailable } from "../model/errors.ts";
import { type BrokerId, byPartitionName, partitionName } from "../model/partition.ts";
import { addedBy, type Move } from "../model/plan.ts";
import type { Undo } from "../state/records.ts";
import type { Observation, Run } from "./run.ts";
import { needsOf } from "./throttles.ts";

type ClusterView = Pick<
  Observation,
  "liveBrokers" | "partitions" | "reassignments" | "configs" | "deletedTopics" | "copiedBytes"
>;

/** Reads what the next step needs. A broker that does not answer leaves a gap, and holds up only its own moves. */
export async function observe(cluster: Cluster, run: Run, undo: readonly Undo[]): Promise<ClusterView> {
  const windowMoves = run.window.map(({ move }) => move);
  const watched = run.surveyed ? windowMoves : run.queue;
  const liveBrokers = new Set(liveIds(await cluster.describeBrokers()));
  // In this order a move that finishes in between still reads as moving, and never as not started.
  const reassignments = byPartitionName(await cluster.listReassignments());
  const partitions = byPartitionName(
    (await cluster.describeTopics(unique(watched.map(({ topic }) => topic)))).partitions,
  );

  const moving = watched.filter((move) => reassignments.has(partitionName(move)));
  const [throttles, copiedBytes] = await Promise.all([
    readThrottles(cluster, run.surveyed ? windowMoves : moving, undo, liveBrokers),
    readCopiedBytes(cluster, moving, liveBrokers),
  ]);
  return { liveBrokers, reassignments, partitions, copiedBytes, ...throttles };
}

async function readThrottles(
  cluster: Cluster,
  moves: readonly Move[],
  undo: readonly Undo[],
  liveBrokers: ReadonlySet<BrokerId>,
): Promise<Pick<Observation, "configs" | "deletedTopics">> {
  const questions = new Map([...liveBrokers].map((id) => [id, new Map<string, ConfigResource>()]));
  const ask = (id: BrokerId, resource: ConfigResource): unknown =>
    questions.get(id)?.set(`${resource.type} ${resource.name}`, resource);
  for (const { broker, resource } of moves.flatMap((move) => needsOf(move, liveBrokers))) ask(broker, resource);
  for (const { resource } of undo) {
    // Two brokers, so that one that has just died does not hide a topic's lists.
    for (const id of resource.type === "broker" ? [Number(resource.name)] : [...liveBrokers].slice(0, 2))
      ask(id, resource);
  }

  const configs = new Map<string, Map<BrokerId, string | null>>();
  const [askedTopics, knownTopics] = [new Set<string>(), new Set<string>()];
  const answers = [...questions].map(async ([id, resources]) => {
    if (resources.size === 0) return;
    const described = await unlessUnavailable(
      cluster.describeConfigs(id, [...resources.values()], [...RATE_KEYS, ...LIST_KEYS]),
    );
    if (!described) return;
    for (const { type, name } of resources.values()) if (type === "topic") askedTopics.add(name);
    for (const { resource, entries } of described) {
      if (resource.type === "topic") knownTopics.add(resource.name);
      for (const key of resource.type === "topic" ? LIST_KEYS : RATE_KEYS) {
        const name = configName({ resource, key });
        configs.set(name, (configs.get(name) ?? new Map()).set(id, ownValue(entries, key)));
      }
    }
  });
  await Promise.all(answers);
  return { configs, deletedTopics: new Set([...askedTopics].filter((topic) => !knownTopics.has(topic))) };
}

/** By size, since a replica's own offset lag is always zero. */
async function readCopiedBytes(
  cluster: Cluster,
  moving: readonly Move[],
  liveBrokers: ReadonlySet<BrokerId>,
): Promise<Map<string, number>> {
  const copied = new Tally<string>();
  const answers = unique(moving.flatMap(addedBy))
    .filter((id) => liveBrokers.has(id))
    .map(async (id) => {
      const arriving = moving.filter((move) => addedBy(move).includes(id));
      const dirs = (await unlessUnavailable(cluster.describeLogDirs(id, arriving))) ?? [];
      for (const replica of dirs.flatMap(({ replicas }) => replicas))
        copied.add(partitionName(replica), replica.sizeBytes);
    });
  await Promise.all(answers);
  return new Map(moving.map((move) => [partitionName(move), copied.of(partitionName(move))]));
}
