import type { BrokerId } from "../cluster/partition.ts";

export interface ConfigResource {
  readonly type: "topic" | "broker";
  readonly name: string;
}

export interface ConfigRef {
  readonly resource: ConfigResource;
  readonly key: string;
}

export interface ConfigChange extends ConfigRef {
  readonly operation: "set" | "delete" | "append" | "subtract";
  readonly value: string | null;
}

export interface ConfigEntry extends ConfigRef {
  /** Null where Kafka hides it. */
  readonly value: string | null;
  /** Set on this very resource, and not inherited. */
  readonly own: boolean;
}

export const LEADER_RATE_KEY = "leader.replication.throttled.rate";
export const FOLLOWER_RATE_KEY = "follower.replication.throttled.rate";
export const RATE_KEYS = [LEADER_RATE_KEY, FOLLOWER_RATE_KEY] as const;
/** Kafka meters a throttle over so long, and copies in bursts within it. */
export const THROTTLE_WINDOW_MS = 11_000;
export const LEADER_LIST_KEY = "leader.replication.throttled.replicas";
export const FOLLOWER_LIST_KEY = "follower.replication.throttled.replicas";
export const LIST_KEYS = [LEADER_LIST_KEY, FOLLOWER_LIST_KEY] as const;
/** As a throttle list. */
export const EVERY_REPLICA = "*";
export const LOG_DIR_RATE_KEY = "replica.alter.log.dirs.io.max.bytes.per.second";
export const CORDON_KEY = "cordoned.log.dirs";
export const MIN_ISR_KEY = "min.insync.replicas";
export const UNCLEAN_ELECTION_KEY = "unclean.leader.election.enable";

/** The rate of `--throttle none`. */
export const UNTHROTTLED = Infinity;

/** Below this, one fetch is many seconds' worth, and Kafka overshoots. */
export const LOWEST_ACCURATE_THROTTLE = 100 * 1024;

export function brokerResource(id: BrokerId): ConfigResource {
  return { type: "broker", name: String(id) };
}

export function topicResource(name: string): ConfigResource {
  return { type: "topic", name };
}

/** A unique key that also reads well: "KEY of broker 4". */
export function configName({ resource, key }: ConfigRef): string {
  return `${key} of ${resource.type} ${resource.name}`;
}

/** The change that makes a resource's own value this one; null is none. */
export function changeTo({ resource, key }: ConfigRef, value: string | null): ConfigChange {
  return { resource, key, operation: value === null ? "delete" : "set", value };
}

export function ownValue(entries: readonly ConfigEntry[], key: string): string | null {
  return entries.find((entry) => entry.key === key && entry.own)?.value ?? null;
}
