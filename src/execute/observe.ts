import { type Cluster, type LogDir, liveIds, type PartitionState } from "../model/cluster/cluster.ts";
import { Copies } from "../model/cluster/copies.ts";
import { type BrokerId, byPartitionName, partitionName } from "../model/cluster/partition.ts";
import { addTo, unique } from "../model/collections.ts";
import {
  brokerResource,
  type ConfigResource,
  configName,
  LIST_KEYS,
  LOG_DIR_RATE_KEY,
  MIN_ISR_KEY,
  ownValue,
} from "../model/config/keys.ts";
import { unlessUnavailable } from "../model/errors.ts";
import { addedBy, arrivalsOf, changingDirOn, copiedTo, type Move } from "../model/operation/plan.ts";
import type { Undo } from "../state/records.ts";
import { dirThrottledBrokers } from "./log-dir-moves.ts";
import type { Observation, Run, Steering } from "./run.ts";
import { BROKER_THROTTLE_KEYS, throttlesOf } from "./throttle/required.ts";

export type ClusterView = Omit<Observation, keyof Steering | "growth" | "started" | "undo" | "results">;

/** Reads what the next step needs. A broker that does not answer leaves a gap, and holds up only its own moves. */
export async function observe(cluster: Cluster, run: Run, undo: readonly Undo[]): Promise<ClusterView> {
  const windowMoves = run.window.map(({ move }) => move);
  const watched = run.initialized ? windowMoves : run.queue;
  const liveBrokers = new Set(liveIds(await cluster.describeBrokers()));
  // In this order a move that finishes in between still reads as moving, and never as not started.
  const reassignments = byPartitionName(await cluster.listReassignments());
  const partitions = byPartitionName(
    (await cluster.describeTopics(unique([...watched, ...reassignments.values()].map(({ topic }) => topic))))
      .partitions,
  );

  const moving = watched.filter((move) => reassignments.has(partitionName(move)));
  const sized = run.initialized
    ? windowMoves
    : watched.filter((move) => move.logDirs || reassignments.has(partitionName(move)));
  const [throttles, sizes] = await Promise.all([
    readThrottles(cluster, run.initialized ? windowMoves : moving, undo, liveBrokers),
    readSizes(
      cluster,
      sized,
      run.queue.length > 0 ? run.destinations : [],
      { liveBrokers, partitions },
      aboutToUnthrottle(run, undo),
    ),
  ]);
  return { liveBrokers, reassignments, partitions, ...sizes, ...throttles };
}

/** The brokers that must show all their replicas, since none of ours may be changing directory when their rate goes. */
function aboutToUnthrottle({ window, queue, configs }: Run, undo: readonly Undo[]): BrokerId[] {
  const isKept = (id: BrokerId): boolean =>
    (queue.length > 0 && configs.has(configName({ resource: brokerResource(id), key: LOG_DIR_RATE_KEY }))) ||
    window.some(({ move }) => changingDirOn(move).includes(id));
  return dirThrottledBrokers(undo).filter((id) => !isKept(id));
}

export async function readThrottles(
  cluster: Cluster,
  moves: readonly Move[],
  undo: readonly Undo[],
  liveBrokers: ReadonlySet<BrokerId>,
): Promise<Pick<Observation, "configs" | "deletedTopics" | "minIsr">> {
  const questions = new Map([...liveBrokers].map((id) => [id, new Map<string, ConfigResource>()]));
  const ask = (id: BrokerId, resource: ConfigResource): unknown =>
    questions.get(id)?.set(`${resource.type} ${resource.name}`, resource);
  for (const { broker, resource } of moves.flatMap((move) => throttlesOf(move, liveBrokers))) ask(broker, resource);
  for (const { resource } of undo) {
    // Two brokers, so that one that has just died does not hide a topic's lists.
    for (const id of resource.type === "broker" ? [Number(resource.name)] : [...liveBrokers].slice(0, 2))
      ask(id, resource);
  }

  const configs = new Map<string, Map<BrokerId, string | null>>();
  const [askedTopics, minIsr] = [new Set<string>(), new Map<string, number>()];
  const answers = [...questions].map(async ([id, resources]) => {
    if (resources.size === 0) return;
    const described = await unlessUnavailable(
      cluster.describeConfigs(id, [...resources.values()], [...BROKER_THROTTLE_KEYS, ...LIST_KEYS, MIN_ISR_KEY]),
    );
    if (!described) return;
    for (const { type, name } of resources.values()) if (type === "topic") askedTopics.add(name);
    for (const { resource, entries } of described) {
      if (resource.type === "topic")
        minIsr.set(resource.name, Number(entries.find(({ key }) => key === MIN_ISR_KEY)?.value ?? 1));
      for (const key of resource.type === "topic" ? LIST_KEYS : BROKER_THROTTLE_KEYS) {
        const name = configName({ resource, key });
        configs.set(name, (configs.get(name) ?? new Map()).set(id, ownValue(entries, key)));
      }
    }
  });
  await Promise.all(answers);
  return { configs, minIsr, deletedTopics: new Set([...askedTopics].filter((topic) => !minIsr.has(topic))) };
}

/** By size, since a replica's own offset lag is always zero. The brokers in `alsoAsked` only tell their free space. */
export async function readSizes(
  cluster: Cluster,
  moves: readonly Move[],
  alsoAsked: readonly BrokerId[],
  { liveBrokers, partitions }: Pick<Observation, "liveBrokers" | "partitions">,
  askedForAll: readonly BrokerId[] = [],
): Promise<Pick<Observation, "copiedBytes" | "leaderBytes" | "logDirs" | "whollyListed" | "copies">> {
  const leaderOf = (move: Move): BrokerId => partitions.get(partitionName(move))?.leader ?? -1;
  const questions = new Map<BrokerId, Move[]>([...alsoAsked, ...askedForAll].map((id) => [id, []]));
  for (const move of moves) {
    const copying = copiedTo(move).length > 0 ? [leaderOf(move), ...copiedTo(move)] : [];
    const relied = reliedOn(move, partitions.get(partitionName(move)));
    for (const id of unique([...copying, ...relied])) addTo(questions, id, move);
  }
  const [copiedBytes, leaderBytes] = [new Map<string, number>(), new Map<string, number>()];
  const logDirs = new Map<BrokerId, readonly LogDir[]>();
  const answers = [...questions].map(async ([id, held]) => {
    const only = askedForAll.includes(id) ? undefined : held;
    const dirs = liveBrokers.has(id) ? await unlessUnavailable(cluster.describeLogDirs(id, only)) : undefined;
    if (!dirs) return;
    logDirs.set(id, dirs);
    // A replica on its way between two disks is listed twice, and the larger is the real one.
    const stored = byPartitionName(dirs.flatMap(({ replicas }) => replicas).sort((a, b) => a.sizeBytes - b.sizeBytes));
    for (const move of held) {
      const name = partitionName(move);
      const sizeBytes = stored.get(name)?.sizeBytes;
      if (sizeBytes === undefined) continue;
      if (id === leaderOf(move)) leaderBytes.set(name, sizeBytes);
      if (!move.from.includes(id)) copiedBytes.set(name, (copiedBytes.get(name) ?? 0) + sizeBytes);
    }
  });
  await Promise.all(answers);
  const placing = moves.filter((move) => move.logDirs);
  const copies = new Copies(logDirs);
  for (const move of placing) {
    const name = partitionName(move);
    for (const target of arrivalsOf(move).filter(({ broker }) => move.from.includes(broker))) {
      const copy = [copies.copyOf(target), copies.futureOf(target)].find((one) => one?.dir === target.dir);
      copiedBytes.set(name, (copiedBytes.get(name) ?? 0) + (copy?.sizeBytes ?? 0));
    }
  }
  return { copiedBytes, leaderBytes, logDirs, whollyListed: askedForAll.filter((id) => logDirs.has(id)), copies };
}

/** The brokers that must be seen to answer before a cancel, or a shorter list, may drop replicas that are in sync. */
function reliedOn(move: Move, partition: PartitionState | undefined): readonly BrokerId[] {
  const { isr = [], replicas = [] } = partition ?? {};
  const isWidened = replicas.length > move.replicas.length || isr.length < replicas.length;
  const hasNewCopy = isWidened && addedBy(move).some((id) => isr.includes(id));
  return hasNewCopy || move.replicas.length < move.from.length ? isr : [];
}
