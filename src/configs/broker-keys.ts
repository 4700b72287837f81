import { closest, distance } from "fastest-levenshtein";
import { allDescribed, type Config, type ConfigAdmin } from "../model/config/admin.ts";
import { LOG_DIR_RATE_KEY, RATE_KEYS } from "../model/config/keys.ts";

/** The keys that a cluster's brokers know, with one broker's values. They are asked, so no list here can go stale. */
export type BrokerKeys = ReadonlyMap<string, Config>;

/** Before Kafka 4.3, a broker lists these only once they are set. */
const UNLISTED_KEYS = [...RATE_KEYS, LOG_DIR_RATE_KEY];
const LISTENER_PREFIX = /^listener\.name\.[^.]+\./;

/** A topic's key, and the broker key that is its default, where they differ by more than "log.". */
const RENAMED_DEFAULTS = new Map([
  ["max.message.bytes", "message.max.bytes"],
  ["segment.ms", "log.roll.ms"],
  ["segment.jitter.ms", "log.roll.jitter.ms"],
  ["segment.index.bytes", "log.index.size.max.bytes"],
  ["flush.messages", "log.flush.interval.messages"],
  ["flush.ms", "log.flush.interval.ms"],
  ["file.delete.delay.ms", "log.segment.delete.delay.ms"],
  ["delete.retention.ms", "log.cleaner.delete.retention.ms"],
  ["min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms"],
  ["max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms"],
  ["min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio"],
]);

export async function readBrokerKeys(admin: ConfigAdmin): Promise<BrokerKeys> {
  const [name = null] = await admin.names("brokers");
  const [description] = allDescribed(await admin.describe([{ type: "brokers", name }]));
  const unset = {
    value: null,
    source: "DEFAULT_CONFIG",
    kind: "whole",
    sensitive: false,
    own: false,
    synonyms: [],
  } as const;
  const known = [
    ...UNLISTED_KEYS.map((key) => ({ ...unset, key })),
    ...(description?.configs ?? []).filter(({ kind, sensitive }) => kind !== "unknown" || !sensitive),
  ];
  return new Map(known.map((config) => [config.key, config]));
}

/** Any key may follow a listener's prefix, and a SASL key may follow a mechanism's name as well. */
export function definitionOf(keys: BrokerKeys, key: string): Config | undefined {
  const base = key.replace(LISTENER_PREFIX, "");
  return keys.get(base) ?? (base === key ? undefined : keys.get(base.replace(/^[^.]+\.(?=sasl\.|connections\.)/, "")));
}

/** What a key that brokers do not know may have meant: a topic's name for it, or a slip of the fingers. */
export function suggestBrokerKey(keys: BrokerKeys, key: string): string | undefined {
  const prefix = LISTENER_PREFIX.exec(key)?.[0] ?? "";
  const base = key.slice(prefix.length);
  const asDefault = RENAMED_DEFAULTS.get(base) ?? `log.${base}`;
  const meant = keys.has(asDefault) ? asDefault : nearestKey(base, [...keys.keys()]);
  return meant && prefix + meant;
}

/** The topic key that overrides this broker key, if there is one by that name. */
export function topicKeyOf(brokerKey: string): string {
  return [...RENAMED_DEFAULTS].find(([, name]) => name === brokerKey)?.[0] ?? brokerKey.replace(/^log\./, "");
}

/** Undefined unless one is near enough to be worth suggesting. */
export function nearestKey(key: string, known: readonly string[]): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[_-]/g, ".");
  if (known.length === 0) return undefined;
  if (known.includes(key)) return key;
  const nearest = closest(plain(key), known.map(plain));
  const near = distance(plain(key), nearest) <= Math.min(5, key.length / 3);
  return near ? known.find((candidate) => plain(candidate) === nearest) : undefined;
}

/** Whoever changes only the key of retention.hours=3 would keep three milliseconds of data. */
export function didYouMean(written: string, meant: string): string {
  const changesUnit = meant.endsWith(".ms") && !/ms$/i.test(written);
  return `Did you mean ${meant}${changesUnit ? ", in milliseconds" : ""}?`;
}
