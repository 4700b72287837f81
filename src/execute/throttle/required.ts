import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import {
  brokerResource,
  type ConfigRef,
  configName,
  EVERY_REPLICA,
  FOLLOWER_LIST_KEY,
  LEADER_LIST_KEY,
  LEADER_RATE_KEY,
  LOG_DIR_RATE_KEY,
  RATE_KEYS,
  topicResource,
} from "../../model/config/keys.ts";
import { splitList } from "../../model/config/settings.ts";
import { addedBy, brokersOf, changingDirOn, type Move, moveUnderWay } from "../../model/operation/plan.ts";
import { dirThrottledBrokers } from "../log-dir-moves.ts";
import type { ConfigMemory, Observation, Steering } from "../run.ts";

/** One part of a move's throttle: a broker's rate, or with `entry` that broker's place in a topic's list. */
export interface ThrottleConfig extends ConfigRef {
  readonly broker: BrokerId;
  readonly entry?: string;
}

export const BROKER_THROTTLE_KEYS = [...RATE_KEYS, LOG_DIR_RATE_KEY];

/** A move's entries in its topic's two lists: `senders` in the leader's, and its new replicas in the follower's. */
export function listEntries(move: Move, senders: readonly BrokerId[]): ThrottleConfig[] {
  const resource = topicResource(move.topic);
  const entries = (key: string, brokers: readonly BrokerId[]): ThrottleConfig[] =>
    brokers.map((broker) => ({ resource, key, broker, entry: `${move.partition}:${broker}` }));
  return [...entries(LEADER_LIST_KEY, senders), ...entries(FOLLOWER_LIST_KEY, addedBy(move))];
}

export function brokerRates(brokers: readonly BrokerId[], keys: readonly string[]): ThrottleConfig[] {
  return brokers.flatMap((broker) => keys.map((key) => ({ resource: brokerResource(broker), key, broker })));
}

/** A new replica may become leader while another still copies, so every replica counts as a sender. */
export function throttlesOf(move: Move, liveBrokers: ReadonlySet<BrokerId>): ThrottleConfig[] {
  if (isOwnTopic(move.topic)) return [];
  const isLive = (broker: BrokerId): boolean => liveBrokers.has(broker);
  const withinBrokers = brokerRates(changingDirOn(move).filter(isLive), [LOG_DIR_RATE_KEY]);
  if (addedBy(move).length === 0) return withinBrokers;
  const brokers = brokersOf(move);
  return [...listEntries(move, brokers), ...brokerRates(brokers.filter(isLive), RATE_KEYS), ...withinBrokers];
}

/** Without a throttle, only a rate that was given for log directories holds. */
export function dirRatesOnly({ logDirBytesPerSec }: Steering): typeof throttlesOf {
  return (move, live) =>
    logDirBytesPerSec ? throttlesOf(move, live).filter(({ key }) => key === LOG_DIR_RATE_KEY) : [];
}

export function rateFor({ key }: ConfigRef, steering: Steering): number {
  const { throttleBytesPerSec, logDirBytesPerSec, leaderBytesPerSec } = steering;
  if (key === LOG_DIR_RATE_KEY) return logDirBytesPerSec ?? throttleBytesPerSec;
  if (key === LEADER_RATE_KEY) return leaderBytesPerSec ?? throttleBytesPerSec;
  return throttleBytesPerSec;
}

/** Moves that we throttled and have since had to leave running. They keep their throttles until they end. */
export function untrackedMoves({ undo, reassignments }: Observation, tracked: readonly Move[]): Move[] {
  const listed = undo
    .filter(({ key }) => key === FOLLOWER_LIST_KEY)
    .flatMap(({ resource, ours }) => ours.map((entry) => ({ topic: resource.name, entry })));
  const trackedNames = byPartitionName(tracked);
  return listed.flatMap(({ topic, entry }) => {
    const [partition = -1, broker = -1] = entry.split(":").map(Number);
    const reassignment = reassignments.get(partitionName({ topic, partition }));
    if (!reassignment?.adding.includes(broker) || trackedNames.has(partitionName(reassignment))) return [];
    return moveUnderWay(reassignment);
  });
}

/** Tells whether a driver has begun to throttle a move, and not cleaned up after it. */
export function throttleOnRecord({ undo, started }: Observation): (move: Move) => boolean {
  const lists = undo.filter(({ key }) => key === FOLLOWER_LIST_KEY);
  const entries = new Set(lists.flatMap(({ resource, ours }) => ours.map((entry) => `${resource.name}-${entry}`)));
  const dirThrottled = dirThrottledBrokers(undo);
  return (move) =>
    started.has(partitionName(move)) &&
    (addedBy(move).some((id) => entries.has(`${partitionName(move)}:${id}`)) ||
      changingDirOn(move).some((id) => dirThrottled.includes(id)));
}

/** Tells whether every live broker of a move has itself shown us its part of the throttle. */
export function throttleCheck(
  seen: Observation,
  memory: ConfigMemory,
  configsOf = throttlesOf,
): (move: Move) => boolean {
  const lists = new Map<string, ReadonlySet<string>>();
  const isMet = (need: ThrottleConfig): boolean => {
    if (!seen.liveBrokers.has(need.broker)) return true;
    const value = seen.configs.get(configName(need))?.get(need.broker);
    if (typeof value !== "string") return false;
    if (need.entry === undefined)
      return value === String(rateFor(need, seen)) || memory.get(configName(need)) === "theirs";
    const entries = lists.get(value) ?? new Set(splitList(value));
    lists.set(value, entries);
    return entries.has(EVERY_REPLICA) || entries.has(need.entry);
  };
  return (move) => configsOf(move, seen.liveBrokers).every(isMet);
}
