import { allDescribed, type ConfigAdmin } from "../model/config/admin.ts";
import type { Change } from "../model/config/change.ts";
import {
  DEFAULT_BROKER,
  type Edit,
  type Entity,
  type EntityName,
  entityId,
  isQuotaEntity,
  type Resource,
} from "../model/config/entities.ts";
import { type Quota, QuotaTable, type RequestCeiling } from "../model/config/quotas.ts";
import type { Finding } from "../model/errors.ts";
import { type BrokerKeys, readBrokerKeys } from "./broker-keys.ts";
import { type CurrentConfigs, changesOf } from "./changes.ts";
import { readCeilings } from "./effective.ts";

/** Says why a change will not do what its author expects, if so. The message leaves the entity's name out. */
export type Check = (change: Change, projected: ProjectedConfigs) => Finding | undefined | Promise<Finding | undefined>;

/** The cluster as it will be after some edits. Each fact is read once, and only if a check asks for it. */
export class ProjectedConfigs {
  private readonly facts = new Map<string, Promise<unknown>>();
  private readonly editOf: ReadonlyMap<string, Edit>;

  constructor(
    private readonly admin: ConfigAdmin,
    private readonly edits: readonly Edit[],
    private readonly current: CurrentConfigs,
    /** Those of the topics that are yet to be created. */
    private readonly newFactors: ReadonlyMap<string, number> = new Map(),
  ) {
    this.editOf = new Map(edits.map((edit) => [entityId(edit.entity), edit]));
  }

  /** The value that will apply to an entity that is being edited, be it its own or inherited. */
  valueOf(entity: Entity, key: string): string | undefined {
    const edited = this.editOf.get(entityId(entity))?.values.get(key);
    if (edited === undefined) return this.current.get(entityId(entity))?.get(key)?.value ?? undefined;
    const [deletion] = changesOf([{ entity, values: new Map([[key, null]]) }], this.current);
    return edited ?? deletion?.inherited?.value ?? undefined;
  }

  get reachesBrokers(): boolean {
    return this.admin.reachesBrokers;
  }

  brokerKeys(): Promise<BrokerKeys> {
    return this.once("broker keys", () => readBrokerKeys(this.admin));
  }

  ceilings(): Promise<RequestCeiling[]> {
    return this.once("ceilings", () => readCeilings(this.admin));
  }

  honoursDefaultRates(): Promise<boolean> {
    return this.admin.honoursDefaultRates();
  }

  capsMinIsr(): Promise<boolean> {
    return this.admin.capsMinIsr();
  }

  replicationFactors(topics: "all" | "edited"): Promise<Map<string, number>> {
    return this.once(`factors of ${topics}`, async () => {
      const present = await this.admin.replicationFactors(
        topics === "all"
          ? undefined
          : this.edits.flatMap(({ entity }) => (entity.type === "topics" && entity.name) || []),
      );
      return new Map([...present, ...this.newFactors]);
    });
  }

  /** The topics, or the live brokers and their default, that will have a value of their own for this key. */
  ownValues(type: "topics" | "brokers", key: string): Promise<Map<EntityName, string>> {
    return this.once(`${key} of ${type}`, async () => {
      const named: Resource[] = (await this.admin.names(type)).map((name) => ({ type, name }));
      const descriptions = await this.admin.describe(type === "brokers" ? [...named, DEFAULT_BROKER] : named, [key]);
      const pairs = allDescribed(descriptions).flatMap(({ resource, configs }) => {
        const edited = this.editOf.get(entityId(resource))?.values.get(key);
        const value = edited === undefined ? configs.find((config) => config.key === key && config.own)?.value : edited;
        return typeof value === "string" ? [[resource.name, value] as const] : [];
      });
      return new Map(pairs);
    });
  }

  quotas(): Promise<QuotaTable> {
    return this.once("quotas", async () => {
      const byEntity = new Map<string, Quota>();
      for (const quota of await this.admin.describeQuotas()) byEntity.set(entityId(quota.entity), quota);
      for (const { entity, values } of this.edits) {
        if (!isQuotaEntity(entity)) continue;
        const merged = new Map(byEntity.get(entityId(entity))?.values);
        for (const [key, value] of values) {
          if (value === null) merged.delete(key);
          else merged.set(key, Number(value));
        }
        byEntity.set(entityId(entity), { entity, values: merged });
      }
      return new QuotaTable([...byEntity.values()]);
    });
  }

  private once<T>(name: string, read: () => Promise<T>): Promise<T> {
    if (!this.facts.has(name)) this.facts.set(name, read());
    return this.facts.get(name) as Promise<T>;
  }
}
