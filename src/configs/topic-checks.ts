import type { Entity } from "../model/config/entities.ts";
import { FOLLOWER_LIST_KEY, LEADER_LIST_KEY, MIN_ISR_KEY } from "../model/config/keys.ts";
import { splitList } from "../model/config/settings.ts";
import { formatBytes, formatDuration } from "../model/units.ts";
import { counted } from "../model/words.ts";
import type { Check, ProjectedConfigs } from "./projected.ts";

export const POLICY_KEY = "cleanup.policy";
export const RETENTION_KEYS: readonly string[] = ["retention.ms", "retention.bytes"];
const POLICY_NEEDED = new Map([
  ["retention.ms", "delete"],
  ["retention.bytes", "delete"],
  ["delete.retention.ms", "compact"],
  ["min.compaction.lag.ms", "compact"],
  ["max.compaction.lag.ms", "compact"],
  ["min.cleanable.dirty.ratio", "compact"],
]);
/** A day's retention in week-long segments is common and harmless; an hour's is a surprise. */
const SEGMENT_AGE_FACTOR = 10;

export const MIN_ISR_ADVICE = `Keep ${MIN_ISR_KEY} below the replication factor.`;

const wrongPolicy: Check = ({ entity, key, after }, projected) => {
  const [needed, policy] = [POLICY_NEEDED.get(key), projected.valueOf(entity, POLICY_KEY)];
  if (!needed || after === null || after === "-1" || policy === undefined || splitList(policy).includes(needed))
    return undefined;
  return {
    code: "NO_EFFECT_UNDER_POLICY",
    message: `${key} has no effect, since ${POLICY_KEY} is ${policy || "empty"}.`,
    next: `It applies only where ${POLICY_KEY} includes ${needed}.`,
  };
};

/** Those that will be in force for a topic, as key=value. */
export function retentionLimits(topic: Entity, projected: ProjectedConfigs): string[] {
  return RETENTION_KEYS.flatMap((key) => {
    const value = projected.valueOf(topic, key);
    return value === "-1" ? [] : value ? `${key}=${value}` : key;
  });
}

const startsDeleting: Check = ({ entity, key, before, inherited }, projected) => {
  if (key !== POLICY_KEY || (before ?? inherited?.value) !== "compact") return undefined;
  if (!splitList(projected.valueOf(entity, key) ?? "").includes("delete")) return undefined;
  const inForce = retentionLimits(entity, projected);
  if (inForce.length === 0) return undefined;
  return {
    code: "COMPACTED_TOPIC_DELETES",
    message: `it has only been compacted. From now on, records past ${inForce.join(" or ")} are deleted, a key's latest too.`,
  };
};

const retentionWithinSegment: Check = ({ entity, key, after }, projected) => {
  if (!RETENTION_KEYS.includes(key) || !(Number(after) > 0)) return undefined;
  if (!projected.valueOf(entity, POLICY_KEY)?.includes("delete")) return undefined;
  const [segmentKey, factor, format] =
    key === "retention.ms" ? ["segment.ms", SEGMENT_AGE_FACTOR, formatDuration] : ["segment.bytes", 1, formatBytes];
  const segment = Number(projected.valueOf(entity, segmentKey));
  if (!(segment > factor * Number(after))) return undefined;
  return {
    code: "RETENTION_WITHIN_SEGMENT",
    message: `${key} is ${format(Number(after))}, but Kafka deletes whole segments, and one that is being written can span ${format(segment)}.`,
    next: `For a close limit, lower ${segmentKey} too.`,
  };
};

const localRetentionUntiered: Check = ({ entity, key, after }, projected) => {
  if (!key.startsWith("local.retention.") || after === null || Number(after) < 0) return undefined;
  if (projected.valueOf(entity, "remote.storage.enable")?.toLowerCase() !== "false") return undefined;
  return {
    code: "NOT_TIERED",
    message: `${key} has no effect, since remote.storage.enable is false.`,
    next: `Without tiered storage, the limit is ${key.replace("local.", "")}.`,
  };
};

const minIsrTooHigh: Check = async ({ entity, key, action }, projected) => {
  const minIsr = Number(projected.valueOf(entity, key));
  if (key !== MIN_ISR_KEY || action === "none" || !(minIsr > 1) || entity.type !== "topics") return undefined;
  const factor = (await projected.replicationFactors("edited")).get(entity.name ?? "");
  if (factor === undefined || factor > minIsr) return undefined;
  const excess = factor < minIsr ? `No write can reach ${minIsr} replicas, and writes` : "Writes";
  const effect =
    factor < minIsr && !(await projected.capsMinIsr())
      ? "Before Kafka 3.7, every write with acks=all fails then."
      : `${excess} with acks=all fail whenever one broker is down.`;
  return {
    code: "MIN_ISR_TOO_HIGH",
    message: `${key} is ${minIsr}, with ${counted(factor, "replica")}. ${effect}`,
    next: MIN_ISR_ADVICE,
  };
};

const listWithoutRate: Check = async ({ key, after }, projected) => {
  if ((key !== LEADER_LIST_KEY && key !== FOLLOWER_LIST_KEY) || !after) return undefined;
  const rateKey = key.replace(/replicas$/, "rate");
  if (!projected.reachesBrokers || (await projected.ownValues("brokers", rateKey)).size > 0) return undefined;
  return { code: "HALF_A_THROTTLE", message: `${key} throttles nothing until brokers have ${rateKey}, and none has.` };
};

export const TOPIC_CHECKS: readonly Check[] = [
  wrongPolicy,
  startsDeleting,
  retentionWithinSegment,
  localRetentionUntiered,
  minIsrTooHigh,
  listWithoutRate,
];
