import { closest, distance } from "fastest-levenshtein";
import { type Finding, OperatorError } from "../errors.ts";
import { InvalidValue } from "../units.ts";
import { DEFAULT_SETTINGS, SETTING_PARSERS, SETTING_PREFIX, type Settings } from "./settings.ts";

/** Values as they were written, by `settingKey`. */
export type SettingValues = Readonly<Record<string, string>>;

/** By key; null deletes. */
export type SettingChanges = ReadonlyMap<string, string | null>;

/** Where settings come from. Each wins over those before it, and all over the defaults. */
export interface SettingLayers {
  readonly file?: SettingValues;
  readonly live?: SettingValues;
  readonly override?: SettingValues;
}

const FIELDS: ReadonlyMap<string, keyof Settings> = new Map(
  Object.entries<keyof Settings>({
    enable: "enabled",
    "heal.uneven.load.trigger": "unevenLoadTrigger",
    "heal.broker.failure.threshold.ms": "brokerFailureThresholdMs",
    "throttle.bytes.per.second": "throttleBytesPerSec",
    "disk.max.load": "maxDiskLoad",
    "disk.max.replicas": "maxReplicasPerBroker",
    "exclude.topic.names": "excludedTopicNames",
    "exclude.topic.prefixes": "excludedTopicPrefixes",
    "topic.replication.factor": "ownTopicReplicationFactor",
    "allow.other.balancer": "allowsOtherBalancer",
  }).map(([key, field]) => [SETTING_PREFIX + key, field]),
);

export const THROTTLE_KEY = `${SETTING_PREFIX}throttle.bytes.per.second`;
/** The topics that it shapes are made once, and one of them holds the live settings. */
export const FILE_ONLY_KEY = `${SETTING_PREFIX}topic.replication.factor`;

const FULL_KEYS = [...SETTING_PARSERS.keys()].map((key) => SETTING_PREFIX + key);
const MOST_TYPOS = 3;
const SHORTEST_BARE_KEY = 11;

export function settingsInForce(layers: SettingLayers): { settings: Settings; inForce: SettingInForce[] } {
  let settings = DEFAULT_SETTINGS;
  const sources = new Map<string, SettingInForce["source"]>();
  for (const source of ["file", "live", "override"] as const) {
    settings = { ...settings, ...parseValues(layers[source]) };
    for (const [key, value] of Object.entries(layers[source] ?? {})) if (tryParse(key, value)) sources.set(key, source);
  }
  const inForce = [...FIELDS].map(([key, field]) => ({
    key,
    value: String(settings[field]),
    source: sources.get(key) ?? "default",
  }));
  return { settings, inForce };
}

/** Passes over what it cannot read: values are checked on their way in, so that is a newer release's. */
export function parseValues(values: SettingValues = {}): Partial<Settings> {
  return Object.assign({}, ...Object.entries(values).map(([key, value]) => tryParse(key, value)));
}

/** The one name of a setting, given with or without its prefix, or by its other name. Undefined if it is none. */
export function settingKey(key: string): string | undefined {
  const short = shortKey(key);
  if (!SETTING_PARSERS.has(short)) return undefined;
  return SETTING_PREFIX + (short === "max.replicas" ? "disk.max.replicas" : short);
}

/** A setting's key, or a slip of the pen for one. Without the prefix, a short word could be anyone's key. */
export function resemblesSetting(key: string): boolean {
  const nearest = nearestKey(key);
  const bareTypos = key.length < SHORTEST_BARE_KEY ? 0 : MOST_TYPOS - 1;
  return distance(key, nearest) <= MOST_TYPOS || distance(key, shortKey(nearest)) <= bareTypos;
}

/** For a key that is too far from ours to be refused, since it may be another of Confluent's. */
export function withSuggestion(key: string): string {
  return distance(key, nearestKey(key)) <= 2 * MOST_TYPOS ? `${key} (did you mean ${nearestKey(key)}?)` : key;
}

/** Refuses an unknown key or a bad value. The value comes back as Kafka's tools would write it: no units, no brackets. */
export function checkSetting(origin: string, key: string, value: string): [key: string, value: string] {
  const fullKey = knownKey(origin, key);
  try {
    return [fullKey, String(Object.values(SETTING_PARSERS.get(shortKey(key))?.(value) ?? {})[0])];
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    const hint = value.includes("#") ? " A comment must have a line of its own." : "";
    throw new OperatorError({
      code: "BAD_SETTING",
      message: `${origin}: ${key}=${value} is invalid: ${error.message}.${hint}`,
    });
  }
}

/** The changes as they are stored. Refuses them all if one is wrong. */
export function checkLiveChanges(origin: string, changes: SettingChanges): SettingChanges {
  const checked = new Map<string, string | null>();
  for (const [given, text] of changes) {
    const [key, value] = text === null ? [knownKey(origin, given), null] : checkSetting(origin, given, text);
    if (key === FILE_ONLY_KEY && value !== null)
      throw new OperatorError({
        code: "SETTING_NOT_LIVE",
        message: `${origin}: ${key} cannot change live, since it only counts when the balancer's topics are created.`,
        next: "Put it in the file that --config names.",
      });
    if (checked.has(key) && checked.get(key) !== value)
      throw new OperatorError({
        code: "BAD_SETTING",
        message: `${origin}: ${key} is changed twice, under two names.`,
        next: "Leave one out.",
      });
    checked.set(key, value);
  }
  return checked;
}

/** Confluent takes these without a word, so they are not refused. */
export function idleExclusions({ excludedTopicNames = [], excludedTopicPrefixes = [] }: Partial<Settings>): Finding[] {
  const odd = [...excludedTopicNames, ...excludedTopicPrefixes].filter((name) => /[^\w.-]/.test(name));
  if (odd.length === 0) return [];
  return [
    {
      code: "EXCLUDES_NOTHING",
      message:
        "These entries of exclude.topic.names or exclude.topic.prefixes are not valid topic names, so they exclude nothing:",
      details: odd,
      next: "Write bare names with commas between: no quotes, patterns or comments.",
    },
  ];
}

/** Whoever names a file expects its values. */
export function overruledSettings({ file = {}, live = {}, override = {} }: SettingLayers): Finding[] {
  const details = Object.entries(live).flatMap(([key, value]) =>
    key in file && file[key] !== value && !(key in override) ? `${key}=${value}, not ${file[key]}` : [],
  );
  if (details.length === 0) return [];
  const next =
    "For this run, --override KEY=VALUE wins over both. kafka-configs --alter --broker-defaults --delete-config KEY removes a live one.";
  return [{ code: "LIVE_SETTINGS_WIN", message: "Live settings take the place of those in the file:", details, next }];
}

/** For keys that are set on the brokers themselves. */
export function straySettings(keys: readonly string[]): Finding {
  return {
    code: "STRAY_SETTINGS",
    message: "Another tool has set these on the brokers, which hide their values, so they have no effect:",
    details: keys,
    next: "Remove each with kafka-ballast configs --alter --delete-config, then set it again with --add-config.",
  };
}

function knownKey(origin: string, key: string): string {
  const fullKey = settingKey(key);
  if (fullKey !== undefined) return fullKey;
  throw new OperatorError({
    code: "UNKNOWN_SETTING",
    message: `${origin}: there is no setting ${key}.`,
    next: `Did you mean ${nearestKey(key)}?`,
  });
}

function tryParse(key: string, value: string): Partial<Settings> | undefined {
  try {
    return SETTING_PARSERS.get(shortKey(key))?.(value);
  } catch (error) {
    if (error instanceof InvalidValue) return undefined;
    throw error;
  }
}

function shortKey(key: string): string {
  return key.startsWith(SETTING_PREFIX) ? key.slice(SETTING_PREFIX.length) : key;
}

function nearestKey(key: string): string {
  const hasPrefix = distance(key.slice(0, SETTING_PREFIX.length), SETTING_PREFIX) <= 2 * MOST_TYPOS;
  return closest(hasPrefix || key.startsWith("confluent") ? key : SETTING_PREFIX + key, FULL_KEYS);
}

export interface SettingInForce {
  /** With its prefix. */
  readonly key: string;
  readonly value: string;
  readonly source: "default" | "file" | "live" | "override";
}
