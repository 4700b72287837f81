import { InvalidValue, parseBytesPerSec, parseWholeNumber } from "../units.ts";
import { UNTHROTTLED } from "./keys.ts";

export interface Settings {
  readonly enabled: boolean;
  readonly unevenLoadTrigger: "EMPTY_BROKER" | "ANY_UNEVEN_LOAD";
  readonly brokerFailureThresholdMs: number;
  readonly throttleBytesPerSec: number;
  readonly maxDiskLoad: number;
  readonly maxReplicasPerBroker: number;
  readonly excludedTopicNames: readonly string[];
  readonly excludedTopicPrefixes: readonly string[];
  readonly ownTopicReplicationFactor: number;
  readonly allowsOtherBalancer: boolean;
}

export const SETTING_PREFIX = "confluent.balancer.";

export const DEFAULT_SETTINGS: Settings = {
  enabled: false,
  unevenLoadTrigger: "EMPTY_BROKER",
  brokerFailureThresholdMs: 3_600_000,
  throttleBytesPerSec: 10 * 1024 ** 2,
  maxDiskLoad: 0.85,
  maxReplicasPerBroker: 10_000,
  excludedTopicNames: [],
  excludedTopicPrefixes: [],
  ownTopicReplicationFactor: 3,
  allowsOtherBalancer: false,
};

type SettingParser = (text: string) => Partial<Settings>;

const maxReplicas: SettingParser = (text) => ({ maxReplicasPerBroker: parseWholeNumber(text, 1, 10_000) });

/** By key, less the prefix. Each throws InvalidValue. */
export const SETTING_PARSERS: ReadonlyMap<string, SettingParser> = new Map<string, SettingParser>([
  ["enable", (text) => ({ enabled: oneOf(text, ["true", "false"]) === "true" })],
  ["heal.uneven.load.trigger", (text) => ({ unevenLoadTrigger: oneOf(text, ["EMPTY_BROKER", "ANY_UNEVEN_LOAD"]) })],
  [
    "heal.broker.failure.threshold.ms",
    (text) => ({ brokerFailureThresholdMs: parseWholeNumber(text, -1, Number.MAX_SAFE_INTEGER) }),
  ],
  ["throttle.bytes.per.second", (text) => ({ throttleBytesPerSec: parseBytesPerSec(text) })],
  ["disk.max.load", (text) => ({ maxDiskLoad: parseFraction(text) })],
  ["disk.max.replicas", maxReplicas],
  ["max.replicas", maxReplicas],
  ["exclude.topic.names", (text) => ({ excludedTopicNames: topicList(text) })],
  ["exclude.topic.prefixes", (text) => ({ excludedTopicPrefixes: topicList(text) })],
  ["topic.replication.factor", (text) => ({ ownTopicReplicationFactor: parseWholeNumber(text, 1, 32_767) })],
  ["allow.other.balancer", (text) => ({ allowsOtherBalancer: oneOf(text, ["true", "false"]) === "true" })],
]);

export function splitList(text: string): string[] {
  return text
    .split(",")
    .map((item) => item.trim())
    .filter((item) => item !== "");
}

export function oneOf<const T extends string>(text: string, choices: readonly T[]): T {
  const choice = choices.find((candidate) => candidate.toLowerCase() === text.trim().toLowerCase());
  if (choice === undefined) throw new InvalidValue(`choose from ${choices.join(", ")}`);
  return choice;
}

/** Confluent's documentation writes these lists in brackets. */
function topicList(text: string): string[] {
  return splitList(text.replace(/^\[(.*)\]$/, "$1"));
}

function parseFraction(text: string): number {
  const value = Number(text);
  if (!(value > 0 && value <= 1)) throw new InvalidValue("write a fraction above 0 and at most 1, such as 0.85");
  return value;
}

export function excludesTopic({ excludedTopicNames, excludedTopicPrefixes }: Settings, topic: string): boolean {
  return excludedTopicNames.includes(topic) || excludedTopicPrefixes.some((prefix) => topic.startsWith(prefix));
}

export function parseThrottle(text: string): number | "auto" {
  const word = text.trim().toLowerCase();
  if (word === "none") return UNTHROTTLED;
  return word === "auto" ? "auto" : parseBytesPerSec(text);
}
