import { isByteRate } from "../model/config/change.ts";
import { type EntityName, isDefaultBroker } from "../model/config/entities.ts";
import { CORDON_KEY, LOWEST_ACCURATE_THROTTLE, MIN_ISR_KEY, RATE_KEYS } from "../model/config/keys.ts";
import { CLIENT_QUOTA_KEYS, IP_QUOTA_KEYS } from "../model/config/quotas.ts";
import { settingKey } from "../model/config/setting-layers.ts";
import { formatRate } from "../model/units.ts";
import { counted } from "../model/words.ts";
import { definitionOf, didYouMean, suggestBrokerKey, topicKeyOf } from "./broker-keys.ts";
import type { Check } from "./projected.ts";
import { MIN_ISR_ADVICE } from "./topic-checks.ts";

const isRate = (key: string): boolean => RATE_KEYS.some((rateKey) => rateKey === key);

const unknownKey: Check = async ({ key, action }, projected) => {
  if (action !== "add" && action !== "overwrite") return undefined;
  const keys = await projected.brokerKeys();
  if (definitionOf(keys, key)) return undefined;
  const meant = suggestBrokerKey(keys, key);
  let next = meant && didYouMean(key, meant);
  if (settingKey(key)) next = `Did you mean ${settingKey(key)}?`;
  if (key === CORDON_KEY) next = "Cordoning needs Kafka 4.3.";
  if ([...CLIENT_QUOTA_KEYS, ...IP_QUOTA_KEYS].includes(key))
    next = "It is a quota: set it with --user, --client or --ip.";
  return {
    code: "UNKNOWN_KEY",
    message: `the brokers list no config ${key}. Kafka stores it all the same, but unless a plug-in reads it, it does nothing.`,
    next: [next, `--delete-config ${key} removes it.`].filter(Boolean).join(" "),
  };
};

const defaultOverridden: Check = async ({ entity, key, after }, projected) => {
  if (!isDefaultBroker(entity)) return undefined;
  const details = differing("broker", await projected.ownValues("brokers", key), after);
  if (details.length === 0) return undefined;
  return {
    code: "DEFAULT_OVERRIDDEN",
    message: `the change of ${key} does not reach ${counted(details.length, "broker")} with a value of its own:`,
    details,
    next: `For each: --alter --broker ID --delete-config ${key}`,
  };
};

const topicsOverride: Check = async ({ key, after }, projected) => {
  const mayBeTopicDefault = /^log\.|^(message\.max|min\.insync|unclean\.leader|compression)\./.test(key);
  if (!mayBeTopicDefault) return undefined;
  const topicKey = topicKeyOf(key);
  // Kafka's own topics are meant to differ.
  const own = [...(await projected.ownValues("topics", topicKey))].filter(
    ([name]) => !/^_(_|ballast_|confluent)/.test(name ?? ""),
  );
  const details = differing("topic", own, after);
  if (details.length === 0) return undefined;
  return {
    code: "TOPICS_OVERRIDE",
    message: `the change of ${key} does not reach ${counted(details.length, "topic")} with ${topicKey} set:`,
    details,
    next: "To have a topic follow the brokers' value, delete its own with --delete-config.",
  };
};

/** Not `max.connections`, since a listener's limit applies besides the broker's. */
const listenersOverride: Check = async ({ key, after }, projected) => {
  if (!/^(num\.network\.threads|max\.connections\.per\.ip$|ssl\.|sasl\.)/.test(key)) return undefined;
  const isNarrower = (other: string): boolean =>
    other === `${key}.overrides` || (other.startsWith("listener.name.") && other.endsWith(`.${key}`));
  const details = [...(await projected.brokerKeys()).values()]
    .filter((config) => isNarrower(config.key) && (config.sensitive || (config.value && config.value !== after)))
    .map((config) => config.key);
  if (details.length === 0) return undefined;
  return { code: "KEY_OVERRIDDEN", message: `the change of ${key} does not reach what these keys cover:`, details };
};

const minIsrTooHigh: Check = async ({ key, after }, projected) => {
  if (key !== MIN_ISR_KEY || !(Number(after) > 1)) return undefined;
  const [factors, own] = await Promise.all([projected.replicationFactors("all"), projected.ownValues("topics", key)]);
  const tight = [...factors].filter(([topic, factor]) => factor <= Number(after) && !own.has(topic));
  if (tight.length === 0) return undefined;
  const isAlways = tight.some(([, factor]) => factor < Number(after)) && !(await projected.capsMinIsr());
  return {
    code: "MIN_ISR_TOO_HIGH",
    message: `with ${key}=${after}, writes with acks=all to these topics fail whenever one of their brokers is down${isAlways ? `, and always where they have fewer than ${after} replicas` : ""}:`,
    details: tight.map(([topic, factor]) => `${topic}: ${counted(factor, "replica")}`).sort(),
    next: MIN_ISR_ADVICE,
  };
};

const rateWithoutList: Check = async ({ key, after }, projected) => {
  if (!isRate(key) || after === null) return undefined;
  const listKey = key.replace(/rate$/, "replicas");
  if ([...(await projected.ownValues("topics", listKey)).values()].some((list) => list !== "")) return undefined;
  return { code: "HALF_A_THROTTLE", message: `${key} throttles nothing until a topic has ${listKey}, and none has.` };
};

const defaultRateIgnored: Check = async ({ entity, key, after }, projected) => {
  if (!isDefaultBroker(entity) || !isByteRate(key) || after === null || (await projected.honoursDefaultRates()))
    return undefined;
  return {
    code: "DEFAULT_RATE_IGNORED",
    message: `before Kafka 3.9, ${key} has no effect as a default.`,
    next: "Set it on each broker.",
  };
};

const rateTooLow: Check = ({ key, after }) => {
  if (!isRate(key) || after === null || !(Number(after) < LOWEST_ACCURATE_THROTTLE)) return undefined;
  return {
    code: "RATE_TOO_LOW",
    message: `${key} is ${formatRate(Number(after))}. A broker cannot keep to so low a rate, and a low rate does not pause a move.`,
    next: "A bare number is bytes a second; a unit may follow, as in 10MB.",
  };
};

function differing(noun: string, values: Iterable<[EntityName, string]>, wanted: string | null): string[] {
  return [...values].flatMap(([name, value]) => (name === null || value === wanted ? [] : `${noun} ${name}: ${value}`));
}

export const BROKER_CHECKS: readonly Check[] = [
  unknownKey,
  defaultOverridden,
  topicsOverride,
  listenersOverride,
  minIsrTooHigh,
  rateWithoutList,
  defaultRateIgnored,
  rateTooLow,
];
