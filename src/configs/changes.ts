import { groupBy } from "../model/collections.ts";
import { allDescribed, type Config, type ConfigAdmin, type Description, isSecretKey } from "../model/config/admin.ts";
import type { Change } from "../model/config/change.ts";
import { type Edit, type Entity, entityId, isQuotaEntity, isResource, partsOf } from "../model/config/entities.ts";
import type { Quota } from "../model/config/quotas.ts";
import { type BrokerKeys, definitionOf } from "./broker-keys.ts";
import { sameValue } from "./values.ts";

/** The configs that entities have now, by entity id and key. Quotas take the same form. */
export type CurrentConfigs = ReadonlyMap<string, ReadonlyMap<string, Config>>;

export async function readCurrent(admin: ConfigAdmin, entities: readonly Entity[]): Promise<CurrentConfigs> {
  const [first, ...others] = entities.filter(isQuotaEntity);
  const filter =
    first && others.length === 0 ? { parts: partsOf(first).map(([part]) => part), names: first } : undefined;
  const [descriptions, quotas] = await Promise.all([
    admin.describe(entities.filter(isResource)),
    first ? admin.describeQuotas(filter) : [],
  ]);
  return new Map([...currentOfResources(descriptions), ...currentOfQuotas(quotas)]);
}

export function currentOfResources(descriptions: Description[]): CurrentConfigs {
  return new Map(allDescribed(descriptions).map(({ resource, configs }) => [entityId(resource), byKey(configs)]));
}

export function currentOfQuotas(quotas: readonly Quota[]): CurrentConfigs {
  const common = { source: "UNKNOWN", kind: "fraction", sensitive: false, own: true, synonyms: [] } as const;
  return new Map(
    quotas.map(({ entity, values }) => [
      entityId(entity),
      byKey([...values].map(([key, value]) => ({ ...common, key, value: String(value) }))),
    ]),
  );
}

export function keysOf(entity: Entity, current: CurrentConfigs): string[] {
  return [...(current.get(entityId(entity))?.keys() ?? [])];
}

/** One change for each key of each edit. `brokerKeys` tells which of the default broker's values are no secrets. */
export function changesOf(edits: readonly Edit[], current: CurrentConfigs, brokerKeys?: BrokerKeys): Change[] {
  return edits.flatMap(({ entity, values }) => {
    const configs = current.get(entityId(entity));
    return [...values].map(([key, after]): Change => {
      const config = configs?.get(key);
      const definition =
        config ?? (brokerKeys && entity.type === "brokers" ? definitionOf(brokerKeys, key) : undefined);
      // Kafka takes any broker key that it does not know for a secret, and so do we.
      const hidden = definition?.sensitive ?? (entity.type === "brokers" || isSecretKey(key));
      const action = actionOf(config, after);
      if (hidden) return { entity, key, action, before: null, after: null, hidden };
      const fallback = config?.own ? config.synonyms.find(({ source }) => source !== config.source) : config;
      const inherited = fallback && { key: fallback.key, value: fallback.value, source: fallback.source };
      return { entity, key, action, before: config?.own ? config.value : null, after, hidden, inherited };
    });
  });
}

/** The part of each edit that these changes stand for. */
export function editsFor(changes: readonly Change[], edits: readonly Edit[]): Edit[] {
  const byEntity = groupBy(changes, ({ entity }) => entityId(entity));
  return edits.flatMap(({ entity, values }) => {
    const keys = byEntity.get(entityId(entity))?.map(({ key }) => key);
    return keys ? { entity, values: new Map([...values].filter(([key]) => keys.includes(key))) } : [];
  });
}

function actionOf(config: Config | undefined, after: string | null): Change["action"] {
  if (!config?.own) return after === null ? "none" : "add";
  if (after === null) return "delete";
  if (config.sensitive) return "overwrite";
  return sameValue(config.kind, config.value ?? "", after) ? "none" : "change";
}

function byKey(configs: readonly Config[]): Map<string, Config> {
  return new Map(configs.map((config) => [config.key, config]));
}
