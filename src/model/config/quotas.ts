import { type EntityName, entityId, type QuotaEntity } from "./entities.ts";

export const BYTE_RATE_KEYS = ["producer_byte_rate", "consumer_byte_rate"] as const;
export const REQUEST_QUOTA_KEY = "request_percentage";
export const MUTATION_QUOTA_KEY = "controller_mutation_rate";
export const CLIENT_QUOTA_KEYS: readonly string[] = [...BYTE_RATE_KEYS, REQUEST_QUOTA_KEY, MUTATION_QUOTA_KEY];
export const IP_QUOTA_KEYS: readonly string[] = ["connection_creation_rate"];

export interface Quota {
  readonly entity: QuotaEntity;
  readonly values: ReadonlyMap<string, number>;
}

/** A connection. A user or client id that is left out stands for any that no quota names. */
export interface Caller {
  readonly user?: string;
  readonly client?: string;
  readonly ip?: string;
}

/** A quota that matches a caller. */
export interface Match {
  /** 1 to 8, or for an address 1 and 2. The lowest wins. */
  readonly level: number;
  readonly entity: QuotaEntity;
  readonly value: number;
}

export function quotaKeysOf({ ip }: { readonly ip?: EntityName }): readonly string[] {
  return ip === undefined ? CLIENT_QUOTA_KEYS : IP_QUOTA_KEYS;
}

/** In Kafka's order of precedence. A level that needs a name which the caller lacks is undefined. */
function levelsOf({ user, client, ip }: Caller, byAddress: boolean): (QuotaEntity | undefined)[] {
  const level = (names: Omit<QuotaEntity, "type">): QuotaEntity | undefined =>
    Object.values(names).some((name) => name === undefined) ? undefined : { type: "quotas", ...names };
  if (byAddress) return [level({ ip }), level({ ip: null })];
  return [
    level({ user, client }),
    level({ user, client: null }),
    level({ user }),
    level({ user: null, client }),
    level({ user: null, client: null }),
    level({ user: null }),
    level({ client }),
    level({ client: null }),
  ];
}

/** A cluster's stored quotas, which tell what applies to whom. */
export class QuotaTable {
  private readonly byEntity: ReadonlyMap<string, Quota>;

  constructor(readonly quotas: readonly Quota[]) {
    this.byEntity = new Map(quotas.map((quota) => [entityId(quota.entity), quota]));
  }

  /** The first applies, and overrides the rest. Kafka decides this for each key by itself. */
  matches(caller: Caller, key: string): Match[] {
    return levelsOf(caller, IP_QUOTA_KEYS.includes(key)).flatMap((entity, index) => {
      const value = entity && this.byEntity.get(entityId(entity))?.values.get(key);
      return entity && value !== undefined ? [{ level: index + 1, entity, value }] : [];
    });
  }
}

/** Of the callers that an entity matches, the one that the fewest other entities match. */
export function typicalCaller({ user, client, ip }: QuotaEntity): Caller {
  return { user: user ?? undefined, client: client ?? undefined, ip: ip ?? undefined };
}

/** A default entity is no common pot: each caller that falls to it gets a budget of that size. */
export function sharedBy({ user, client, ip }: QuotaEntity): "ip" | "user" | "client" | "user-and-client" {
  if (ip !== undefined) return "ip";
  if (user === undefined) return "client";
  return client === undefined ? "user" : "user-and-client";
}

/** What applies to one caller. */
export interface EffectiveQuotas {
  readonly caller: Caller;
  readonly keys: readonly { readonly key: string; readonly matches: readonly Match[] }[];
  /** Quotas that come first for some of the users or client ids that the caller leaves open. */
  readonly exceptions: readonly QuotaEntity[];
  readonly brokerCount: number;
  /** Of each live broker that says. Read only where a request quota applies. */
  readonly ceilings: readonly RequestCeiling[];
}

export interface RequestCeiling {
  readonly broker: string;
  readonly ioThreads: number;
  readonly networkThreads: number;
}

export function percentOf({ ioThreads, networkThreads }: RequestCeiling): number {
  return 100 * (ioThreads + networkThreads);
}
