import type { Rejection } from "../cluster/cluster.ts";
import type { ClusterError } from "../errors.ts";
import type { Edit, QuotaEntity, QuotaPart, Resource, ResourceType } from "./entities.ts";
import type { Quota } from "./quotas.ts";

/** Of any string in Kafka's protocol. */
export const LONGEST_TEXT_BYTES = 32_767;

/** Where a value comes from, by its number on the wire, under the names that Apache's script prints. */
export const CONFIG_SOURCES = [
  "UNKNOWN",
  "DYNAMIC_TOPIC_CONFIG",
  "DYNAMIC_BROKER_CONFIG",
  "DYNAMIC_DEFAULT_BROKER_CONFIG",
  "STATIC_BROKER_CONFIG",
  "DEFAULT_CONFIG",
  "DYNAMIC_BROKER_LOGGER_CONFIG",
  "DYNAMIC_CLIENT_METRICS_CONFIG",
  "DYNAMIC_GROUP_CONFIG",
] as const;
export type ConfigSource = (typeof CONFIG_SOURCES)[number];

/** "unknown" is a key that the broker stores without knowing it. */
export type ValueKind = "unknown" | "boolean" | "text" | "whole" | "fraction" | "list";

export interface Synonym {
  readonly key: string;
  /** Null where there is none, or Kafka hides it. */
  readonly value: string | null;
  readonly source: ConfigSource;
}

export interface Config extends Synonym {
  readonly kind: ValueKind;
  readonly sensitive: boolean;
  /** Set on this very resource, and not inherited. */
  readonly own: boolean;
  /** Every place that gives it a value, the winner first. */
  readonly synonyms: readonly Synonym[];
}

export interface Description {
  readonly resource: Resource;
  /** Empty after an error. */
  readonly configs: readonly Config[];
  readonly error?: ClusterError;
}

export const SCRAM_MECHANISMS = ["SCRAM-SHA-256", "SCRAM-SHA-512"] as const;
export type ScramMechanism = (typeof SCRAM_MECHANISMS)[number];

export interface UserCredentials {
  readonly user: string;
  readonly credentials: readonly { readonly mechanism: string; readonly iterations: number }[];
  readonly error?: ClusterError;
}

export interface CredentialEdit {
  readonly user: string;
  readonly mechanism: ScramMechanism;
  /** Null deletes it. */
  readonly credential: { readonly iterations: number; readonly password: string } | null;
}

/** The configs, quotas and SCRAM credentials of a cluster. Calls throw ClusterError. */
export interface ConfigAdmin {
  /** False under `--bootstrap-controller`. */
  readonly reachesBrokers: boolean;
  /** Sorted; of brokers, the live ones. Under `--bootstrap-controller`, "brokers" are the controllers. */
  names(type: ResourceType): Promise<string[]>;
  /** False too for a broker that is down and a topic that ACLs hide. True where the cluster cannot tell. */
  exists(type: ResourceType, name: string): Promise<boolean>;
  /** The fewest replicas that a partition has, for all topics or those named. */
  replicationFactors(topics?: readonly string[]): Promise<Map<string, number>>;
  /** In the order given, in few requests. */
  describe(resources: readonly Resource[], keys?: readonly string[]): Promise<Description[]>;
  /** All of them, or those of exactly these parts that have the names given in `names`. */
  describeQuotas(filter?: { readonly parts: readonly QuotaPart[]; readonly names: QuotaEntity }): Promise<Quota[]>;
  /** Leaves out users who have none. */
  describeCredentials(user?: string): Promise<UserCredentials[]>;
  /** Always incremental. Each edit is made whole or not at all. */
  alter(edits: readonly Edit[], mode: "validate" | "write"): Promise<Rejection<Edit>[]>;
  alterCredential(edit: CredentialEdit): Promise<void>;
  /** Before Kafka 3.9, a replication rate set on the default broker is stored and ignored. */
  honoursDefaultRates(): Promise<boolean>;
  /** Before Kafka 3.7, a min ISR above a partition's replica count fails every write with acks=all. */
  capsMinIsr(): Promise<boolean>;
  /** Also fails the calls under way. */
  close(): void;
}

export function isScramMechanism(key: string): key is ScramMechanism {
  return SCRAM_MECHANISMS.some((mechanism) => mechanism === key);
}

/** By its name alone: for before the cluster has said which values it hides, and for keys that are misspelt. */
export function isSecretKey(key: string): boolean {
  const isLogger = /^[\w.]+\.[A-Z][a-z][\w$]*$/.test(key);
  return !isLogger && /pass(w|ph)|secret|jaas|^scram|\.key$|certificate/i.test(key);
}

/** Whether a word of a command line has a secret's key, and an = sign after it. */
export function setsSecret(word: string): boolean {
  const beforeSigns = word.split("=").slice(0, -1);
  return beforeSigns.some((text) => isSecretKey(text.slice(text.lastIndexOf(",") + 1).trim()));
}

/** The descriptions, or the first error among them. */
export function allDescribed(descriptions: Description[]): Description[] {
  const error = descriptions.find(({ error }) => error)?.error;
  if (error) throw error;
  return descriptions;
}
