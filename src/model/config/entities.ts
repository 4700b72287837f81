/** What kafka-configs describes and changes. The types have Apache's names. */

export const RESOURCE_TYPES = ["topics", "brokers", "broker-loggers", "client-metrics", "groups"] as const;
export type ResourceType = (typeof RESOURCE_TYPES)[number];

/** Null is the default entity, which is neither an absent name nor any text. */
export type EntityName = string | null;

export interface Resource {
  readonly type: ResourceType;
  readonly name: EntityName;
}

/** A user, a client id, the two together, or an address. */
export interface QuotaEntity {
  readonly type: "quotas";
  readonly user?: EntityName;
  readonly client?: EntityName;
  readonly ip?: EntityName;
}

export type Entity = Resource | QuotaEntity;

export const QUOTA_PARTS = ["user", "client", "ip"] as const;
export type QuotaPart = (typeof QUOTA_PARTS)[number];

export const DEFAULT_BROKER: Resource = { type: "brokers", name: null };

/** What to make of one entity's own values; null deletes one. Keys that it does not name stay as they are. */
export interface Edit<E extends Entity = Entity> {
  readonly entity: E;
  readonly values: ReadonlyMap<string, string | null>;
}

export function isQuotaEntity(entity: Entity): entity is QuotaEntity {
  return entity.type === "quotas";
}

export function isResource(entity: Entity): entity is Resource {
  return entity.type !== "quotas";
}

export function isDefaultBroker(entity: Entity): boolean {
  return entity.type === "brokers" && entity.name === null;
}

export function partsOf(entity: QuotaEntity): [QuotaPart, EntityName][] {
  return QUOTA_PARTS.flatMap((part) => (entity[part] === undefined ? [] : [[part, entity[part]]]));
}

/** Equal for equal entities only, so that it serves as a key. */
export function entityId(entity: Entity): string {
  return JSON.stringify(isQuotaEntity(entity) ? partsOf(entity) : [entity.type, entity.name]);
}

export function singularOf(type: string): string {
  return type.slice(0, -1);
}

const PART_NOUNS = { user: "user", client: "client id", ip: "IP" } as const;

/** "topic orders", "the default broker", "user 'etl' with the default client id". */
export function entityPhrase(entity: Entity): string {
  if (isResource(entity))
    return entity.name === null ? "the default broker" : `${singularOf(entity.type)} ${entity.name}`;
  return partsOf(entity)
    .map(([part, name]) => (name === null ? `the default ${PART_NOUNS[part]}` : `${PART_NOUNS[part]} '${name}'`))
    .join(" with ");
}

/** By code unit, as Java sorts. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
