import type { Config, UserCredentials } from "../../model/config/admin.ts";
import type { Change, Difference } from "../../model/config/change.ts";
import { type Entity, isResource, partsOf, type Resource, singularOf } from "../../model/config/entities.ts";
import {
  type EffectiveQuotas,
  type Match,
  MUTATION_QUOTA_KEY,
  percentOf,
  type Quota,
  sharedBy,
} from "../../model/config/quotas.ts";
import type { Json } from "./findings.ts";

/** What `kafka-configs --format json` prints. Scripts read these names: add fields, and never rename or drop one. */

/** As in `{"topic": "orders"}` or `{"user": "etl", "client": null}`, where null is the default. */
function entityJson(entity: Entity): Json {
  return isResource(entity)
    ? { [singularOf(entity.type).replace("-", "_")]: entity.name }
    : Object.fromEntries(partsOf(entity));
}

export function resourceJson(resource: Resource, configs: readonly Config[] | undefined): Json {
  return {
    entity: entityJson(resource),
    exists: configs !== undefined,
    configs: (configs ?? []).map(({ key, value, source, sensitive, synonyms }) => ({
      key,
      value,
      source,
      sensitive,
      synonyms,
    })),
  };
}

export function quotaJson({ entity, values }: Quota): Json {
  return { entity: entityJson(entity), values: Object.fromEntries([...values].sort()) };
}

export function credentialsJson({ user, credentials, error }: UserCredentials): Json {
  return { user, mechanisms: credentials, error: error?.message ?? null };
}

export function changesJson(changes: readonly Change[]): Json[] {
  return changes.map(({ entity, inherited = null, ...change }) => ({
    entity: entityJson(entity),
    ...change,
    inherited,
  }));
}

export function differenceJson({ changes, leftAlone, unnamed, created, unmet }: Difference): Json {
  return {
    changes: changesJson(changes),
    new_topics: created,
    not_applied: changesJson(unmet),
    left_alone: changesJson(leftAlone),
    unnamed_quotas: unnamed.map(({ entity, key, before }) => ({
      entity: entityJson(entity),
      key,
      value: Number(before),
    })),
  };
}

export function effectiveJson({ caller, keys, exceptions, brokerCount, ceilings }: EffectiveQuotas): Json {
  const matchJson = ({ level, entity, value }: Match): Json => ({ value, level, entity: entityJson(entity) });
  const effective = keys.map(({ key, matches: [winner, ...losers] }) => [
    key,
    winner
      ? {
          ...matchJson(winner),
          shared_by: sharedBy(winner.entity),
          per_broker: key !== MUTATION_QUOTA_KEY,
          overrides: losers.map(matchJson),
        }
      : null,
  ]);
  return {
    caller,
    effective: Object.fromEntries(effective),
    exceptions: exceptions.map(entityJson),
    brokers: brokerCount,
    request_ceilings: ceilings.map((ceiling) => ({
      broker: Number(ceiling.broker),
      io_threads: ceiling.ioThreads,
      network_threads: ceiling.networkThreads,
      percent: percentOf(ceiling),
    })),
  };
}
