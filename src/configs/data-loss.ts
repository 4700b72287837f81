import { STATE_TOPIC } from "../model/cluster/partition.ts";
import type { Change } from "../model/config/change.ts";
import { type Edit, isDefaultBroker } from "../model/config/entities.ts";
import { splitList } from "../model/config/settings.ts";
import { type Finding, OperatorError } from "../model/errors.ts";
import { ifReadable } from "./optional-reads.ts";
import type { Check, ProjectedConfigs } from "./projected.ts";
import { POLICY_KEY, RETENTION_KEYS, retentionLimits } from "./topic-checks.ts";
import { about } from "./warnings.ts";

/** Changes after which Kafka would delete records, although no value in the command asks for that. */

const BROKER_POLICY_KEY = `log.${POLICY_KEY}`;

const deletes = (policy: string): boolean => splitList(policy).includes("delete");

const topicFallsBackToDeleting: Check = ({ entity, key, action, before, inherited }, projected) => {
  if (entity.type !== "topics" || key !== POLICY_KEY || action !== "delete") return undefined;
  const [policy, limits] = [inherited?.value ?? "delete", retentionLimits(entity, projected)];
  if (deletes(before ?? "") || !deletes(policy) || limits.length === 0) return undefined;
  return fallsBack(key, policy, `records past ${limits.join(" or ")}`);
};

const brokerFallsBackToDeleting: Check = async ({ entity, key, action, before, inherited }, projected) => {
  if (entity.type !== "brokers" || key !== BROKER_POLICY_KEY || action !== "delete") return undefined;
  // The default broker does not show what lies beneath its value, and any one broker does.
  const beneath = isDefaultBroker(entity)
    ? (await ifReadable(projected.brokerKeys()))?.get(key)?.synonyms.find(({ source }) => !source.startsWith("DYNAMIC"))
    : inherited;
  const policy = beneath?.value ?? "delete";
  if (deletes(before ?? "") || !deletes(policy)) return undefined;
  return fallsBack(key, policy, `the old records of every topic without a ${POLICY_KEY} of its own`);
};

function fallsBack(key: string, policy: string, records: string): Finding {
  return {
    code: "COMPACTED_TOPIC_DELETES",
    message: `without its ${key} it would inherit ${policy}, and Kafka would delete ${records}, a key's latest too. Nothing has changed.`,
    next: `If that is meant, set ${key}=${policy} first.`,
  };
}

/** A loop over every topic reaches ours too. */
const stateTopicLosesRecords: Check = ({ entity, key, action }, projected) => {
  if (entity.type !== "topics" || entity.name !== STATE_TOPIC || action === "none") return undefined;
  // Kafka does not show what retention.ms would inherit from log.retention.hours.
  const value = projected.valueOf(entity, key);
  const loses = RETENTION_KEYS.includes(key)
    ? !(Number(value) < 0)
    : key === POLICY_KEY && splitList(value ?? "").includes("compact");
  if (!loses) return undefined;
  return {
    code: "STATE_WOULD_BE_LOST",
    message: `with ${value === undefined ? `the brokers' ${key}` : `${key}=${value}`}, Kafka would delete the record of operations, exclusions and settings. Nothing has changed.`,
    next: "Leave this topic out. kafka-ballast deletes its old records itself.",
  };
};

const CHECKS = [topicFallsBackToDeleting, brokerFallsBackToDeleting, stateTopicLosesRecords];

/** Whether it must not be made without a look at the topic's present values. */
export function mayLoseData({ entity, values }: Edit): boolean {
  return entity.type === "topics" && (entity.name === STATE_TOPIC || values.get(POLICY_KEY) === null);
}

export async function refuseDataLoss(changes: readonly Change[], projected: ProjectedConfigs): Promise<void> {
  const findings: Finding[] = [];
  for (const change of changes) {
    for (const check of CHECKS) {
      const finding = await check(change, projected);
      if (finding) findings.push(about([change.entity], finding));
    }
  }
  if (findings.length > 0) throw new OperatorError(findings);
}
