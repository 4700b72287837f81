import type { Clock } from "../model/clock.ts";
import { groupBy, unique } from "../model/collections.ts";
import type { Change } from "../model/config/change.ts";
import { type Entity, entityPhrase } from "../model/config/entities.ts";
import type { Finding } from "../model/errors.ts";
import { listed } from "../model/words.ts";
import { BROKER_CHECKS } from "./broker-checks.ts";
import { type BrokerKeys, definitionOf, nearestKey, suggestBrokerKey } from "./broker-keys.ts";
import { type CurrentConfigs, keysOf } from "./changes.ts";
import { ifReadable, ifReadableSoon } from "./optional-reads.ts";
import type { Check, ProjectedConfigs } from "./projected.ts";
import { QUOTA_CHECKS } from "./quota-checks.ts";
import { TOPIC_CHECKS } from "./topic-checks.ts";

const CHECKS: Partial<Record<Entity["type"], readonly Check[]>> = {
  topics: TOPIC_CHECKS,
  brokers: BROKER_CHECKS,
  quotas: QUOTA_CHECKS,
};

/** Why changes will not do what their author expects. A check that cannot read its facts in time is passed over. */
export async function warningsAbout(
  changes: readonly Change[],
  projected: ProjectedConfigs,
  clock: Clock,
): Promise<Finding[]> {
  const checks = changes.flatMap((change) =>
    (CHECKS[change.entity.type] ?? []).map((check) => ({ change, check, finding: undefined as Finding | undefined })),
  );
  await ifReadableSoon(
    clock,
    Promise.all(
      checks.map(async (run) => {
        run.finding = await ifReadable((async () => run.check(run.change, projected))());
      }),
    ),
  );
  const found = checks.flatMap(({ change, finding }) => (finding ? { entity: change.entity, finding } : []));
  return [...groupBy(found, ({ finding }) => JSON.stringify(finding)).values()].flatMap((alike) =>
    alike.slice(0, 1).map(({ finding }) =>
      about(
        alike.map(({ entity }) => entity),
        finding,
      ),
    ),
  );
}

/** For a deletion that changes nothing. It has a `next` only if the key seems misspelt. */
export function nothingToDelete({ entity, key }: Change, current: CurrentConfigs, brokerKeys?: BrokerKeys): Finding {
  const [bareKey = key] = key.split("=");
  const meant =
    brokerKeys && entity.type === "brokers"
      ? definitionOf(brokerKeys, bareKey)
        ? bareKey
        : suggestBrokerKey(brokerKeys, bareKey)
      : nearestKey(bareKey, keysOf(entity, current));
  return about([entity], {
    code: "NOT_SET",
    message: `${key} is not set here, so deleting it changes nothing.`,
    next: meant && meant !== key ? `Did you mean ${meant}?` : undefined,
  });
}

/** Puts the entities' names before a finding's message. */
export function about(entities: readonly Entity[], finding: Finding): Finding {
  const names = listed(unique(entities.map(entityPhrase)), 3);
  return { ...finding, message: `${names.charAt(0).toUpperCase()}${names.slice(1)}: ${finding.message}` };
}
