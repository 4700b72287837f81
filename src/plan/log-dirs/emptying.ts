import { type DirRef, dirName, isOpenDir, takesDir } from "../../model/cluster/log-dirs.ts";
import { isOwnTopic } from "../../model/cluster/partition.ts";
import { type Broker, holdersOf, isMoving, type Partition, type Snapshot } from "../../model/cluster/snapshot.ts";
import { without } from "../../model/collections.ts";
import { type Finding, OperatorError, withDetails } from "../../model/errors.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import { brokerFlag, brokersPhrase, counted } from "../../model/words.ts";
import { PlanningContext, type SearchOptions } from "../context.ts";
import { chooseLeaders } from "../drain/choose-leaders.ts";
import { placeReplicas } from "../drain/place-replicas.ts";
import {
  brokerObstacles,
  factorObstacles,
  keptBrokerObstacles,
  offlineFinding,
  roomObstacles,
  unplannedFindings,
} from "../findings/obstacles.ts";
import { planWarnings } from "../findings/warnings.ts";
import { ownTopicReplicas } from "../own-topics.ts";
import { checkedMoves } from "../rules/check-moves.ts";
import { remainingTargets } from "../saved-plan.ts";
import { withSenders } from "../senders.ts";
import type { PlanResult, Targets } from "../targets.ts";
import { arrange } from "./arrange.ts";
import type { DirContext } from "./assign.ts";
import type { BrokerVolumes } from "./volumes.ts";

/** The snapshot with that directory closed. Refuses one that does not exist, or that the broker cannot do without. */
export function withEmptying(snapshot: Snapshot, ref: DirRef): Snapshot {
  const broker = brokerWithDir(snapshot.brokers, ref);
  const logDirs = (broker.logDirs ?? []).map((dir) => (dir.path === ref.path ? { ...dir, excluded: true } : dir));
  if (!logDirs.some(isOpenDir)) {
    throw new OperatorError({
      code: "LAST_LOG_DIR",
      message: `Broker ${broker.id} has no working, open log directory besides ${ref.path}.`,
      next: `To empty the whole broker, use ${brokerFlag([broker.id])} --delete --no-shutdown, without --log-dir.`,
    });
  }
  return { ...snapshot, brokers: snapshot.brokers.map((other) => (other === broker ? { ...broker, logDirs } : other)) };
}

export function brokerWithDir(brokers: readonly Broker[], { brokerId, path }: DirRef): Broker {
  const broker = brokers.find(({ id }) => id === brokerId);
  if (!broker) {
    throw new OperatorError({
      code: "UNKNOWN_BROKER",
      message: `The cluster has no broker ${brokerId}.`,
      next: `Check the id. The cluster has ${brokersPhrase(brokers.map(({ id }) => id))}.`,
    });
  }
  if (!broker.live) {
    throw new OperatorError({
      code: "BROKER_DOWN",
      message: `Broker ${brokerId} is down, and only it can tell what is in ${path}.`,
      next: "Start it, or leave out --log-dir to move all its replicas to other brokers.",
    });
  }
  const { logDirs, offlineLogDirs = [] } = broker;
  if (!logDirs) {
    throw new OperatorError({
      code: "LOG_DIRS_UNKNOWN",
      message: `The snapshot does not show several log directories on broker ${brokerId}.`,
      next: "Add saved kafka-log-dirs output with --log-dirs FILE, or take the snapshot with --export-snapshot.",
    });
  }
  const paths = [...logDirs.map((dir) => dir.path), ...offlineLogDirs];
  if (paths.includes(path)) return broker;
  throw new OperatorError({
    code: "UNKNOWN_LOG_DIR",
    message: `Broker ${brokerId} has no log directory ${path}. It has:`,
    details: paths.sort().map((known) => (offlineLogDirs.includes(known) ? `${known} (offline)` : known)),
    next: "Give one of these to --log-dir. If you have taken it out of log.dirs since emptying it, finish with --cancel as the action.",
  });
}

/**
 * The partitions with a replica in a directory, or on its way there. An offline directory lists nothing, so it is
 * taken to hold those that the broker should have, shows nowhere else, and does not keep in sync.
 */
export function heldIn(snapshot: Pick<Snapshot, "brokers" | "partitions">, ref: DirRef): Partition[] {
  const { brokerId: id, path } = ref;
  const isOffline = brokerWithDir(snapshot.brokers, ref).offlineLogDirs?.includes(path);
  return snapshot.partitions.filter((partition) => {
    const { dirs, futureDirs, isr, leader, adding } = partition;
    if (!holdersOf(partition).includes(id)) return false;
    if (!isOffline) return dirs?.get(id) === path || futureDirs?.get(id) === path;
    return dirs?.get(id) === undefined && !adding.includes(id) && (leader === null || !isr.includes(id));
  });
}

/**
 * Splits a directory's replicas into those that the broker's other disks take (`movedWithin`), and moves to other
 * brokers for the rest. The bytes are the same either way, but a copy within the broker loads no network and moves no
 * leader.
 */
export function planEmptying(
  { context, disks, given }: DirContext,
  options: SearchOptions & { readonly emptying: DirRef },
  saved: SavedPlan | undefined,
): PlanResult & { movedWithin: readonly Partition[] } {
  const { emptying, skipOffline } = options;
  const { brokerId } = emptying;
  const held = heldIn(context.snapshot, emptying);
  const offline = held.filter(({ leader }) => leader === null);
  if (offline.length > 0 && !skipOffline) {
    const finding = offlineFinding(offline, context.snapshot);
    const next = `Repair ${dirName(emptying)} or bring back another replica, or delete the topics if their data is lost for good. To move the other partitions meanwhile, add --skip-offline.`;
    throw new OperatorError(context.broker(brokerId).offlineLogDirs?.length ? { ...finding, next } : finding);
  }
  // Other people's moves are waited for, and a re-scan finds what they leave.
  const movable = held.filter((p) => p.leader !== null && !isMoving(p) && !p.futureDirs?.get(brokerId));
  const wanted = saved ? movable.filter(({ topic }) => isOwnTopic(topic)) : movable;
  const evicted = withoutRoomOnBroker(context, disks.get(brokerId) as BrokerVolumes, wanted);

  const draining = new PlanningContext(context.snapshot, { ...options, leaving: [brokerId] });
  const own = evicted.filter(({ topic }) => isOwnTopic(topic));
  const targets = new Map([
    ...(saved
      ? remainingTargets(context.snapshot, saved)
      : targetsOffBroker(draining, without(evicted, own), emptying)),
    ...own.map(
      (partition) => [partition, ownTopicReplicas(draining, partition.replicas, partition.replicas.length)] as const,
    ),
  ]);
  const moves = withSenders(draining, checkedMoves(draining, targets), targets);
  const unplanned = without(movable, wanted).filter((p) => !targets.has(p) && !given.get(brokerId)?.has(p));
  return {
    context,
    targets,
    moves,
    movedWithin: without(wanted, evicted),
    warnings: planWarnings(context, moves).filter(({ code }) => code !== "EXCLUDED_TOPICS_MOVE"),
    leftBehind: withDetails(
      offlineFinding(offline, context.snapshot),
      ...unplannedFindings(unplanned, `in ${dirName(emptying)}`),
    ),
  };
}

function withoutRoomOnBroker(
  context: PlanningContext,
  disks: BrokerVolumes,
  incoming: readonly Partition[],
): readonly Partition[] {
  // Kafka starts no move between the directories of a broker that has an offline one.
  if (disks.broker.offlineLogDirs?.length) return incoming;
  const budget = { bytes: Infinity, moves: Infinity };
  const tooLong = incoming.filter((partition) => !takesDir(partition));
  const request = { departing: new Set(tooLong), given: new Map(), currentRoomOnly: false, budget };
  return [
    ...tooLong,
    ...arrange(context, disks, { ...request, incoming: without(incoming, tooLong), dirMoves: "none" }).unplaced,
  ];
}

function targetsOffBroker(
  draining: PlanningContext,
  evicted: readonly Partition[],
  { brokerId, path }: DirRef,
): Targets {
  if (evicted.length === 0) return new Map();
  const refuse = (findings: readonly Finding[]): void => {
    if (findings.length === 0) return;
    const cause = draining.broker(brokerId).offlineLogDirs?.length
      ? "while a log directory of it is offline"
      : "for lack of room on its other disks";
    const message = `${counted(evicted.length, "replica")} of ${path} must leave broker ${brokerId}, ${cause}, and cannot.`;
    throw new OperatorError([{ code: "CANNOT_EMPTY_LOG_DIR", message }, ...findings]);
  };
  refuse(brokerObstacles(draining));
  refuse([...factorObstacles(draining, evicted), ...keptBrokerObstacles(draining, evicted)]);
  const { targets, unplaced } = placeReplicas(draining, evicted, { evenOut: true });
  refuse(roomObstacles(draining, unplaced));
  return chooseLeaders(draining, targets);
}
