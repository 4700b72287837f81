import type { Synonym } from "./admin.ts";
import type { Entity } from "./entities.ts";
import { LOG_DIR_RATE_KEY, RATE_KEYS } from "./keys.ts";
import { BYTE_RATE_KEYS } from "./quotas.ts";
import { THROTTLE_KEY } from "./setting-layers.ts";

/** One key of one entity, before and after an edit. It never holds a secret, so it may be shown. */
export interface Change {
  readonly entity: Entity;
  readonly key: string;
  /** "overwrite" sets a key whose present value Kafka hides, so that it may or may not differ. */
  readonly action: "add" | "change" | "overwrite" | "delete" | "none";
  /** The entity's own value. Null where it has none, or where `hidden`. */
  readonly before: string | null;
  readonly after: string | null;
  readonly hidden: boolean;
  /** What applies while the entity has no value of its own. */
  readonly inherited?: Synonym;
}

/** The keys of a declared topic that are no configs. */
export const PARTITIONS_KEY = "partitions";
export const FACTOR_KEY = "replication-factor";

export interface TopicSize {
  readonly partitionCount: number;
  /** Each number of replicas that one of its partitions has, in order. */
  readonly factors: readonly number[];
}

/** What a file asks of a topic besides its configs. */
export interface DeclaredTopic {
  readonly topic: string;
  readonly partitionCount?: number;
  readonly factor?: number;
}

/** What `--apply` found. */
export interface Difference {
  readonly changes: readonly Change[];
  /** Changes that are not made, since a move needs those configs as they are. */
  readonly leftAlone: readonly Change[];
  /** Deletions that `--prune` would add. */
  readonly unnamed: readonly Change[];
  /** The topics that `changes` create. */
  readonly created: readonly string[];
  /** Changes that `--apply` never makes: fewer partitions, or another replication factor. */
  readonly unmet: readonly Change[];
}

export function isByteRate(key: string): boolean {
  return [...BYTE_RATE_KEYS, ...RATE_KEYS, LOG_DIR_RATE_KEY, THROTTLE_KEY].includes(key);
}

/** Whether it is known to make a difference. */
export function isPending({ action }: Change): boolean {
  return action !== "none" && action !== "overwrite";
}
