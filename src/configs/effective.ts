import type { ConfigAdmin } from "../model/config/admin.ts";
import { entityId, type QuotaEntity } from "../model/config/entities.ts";
import {
  type Caller,
  type EffectiveQuotas,
  QuotaTable,
  quotaKeysOf,
  REQUEST_QUOTA_KEY,
  type RequestCeiling,
  typicalCaller,
} from "../model/config/quotas.ts";

const THREAD_KEYS = ["num.io.threads", "num.network.threads"];

export async function effectiveQuotas(admin: ConfigAdmin, caller: Caller): Promise<EffectiveQuotas> {
  const [quotas, brokers] = await Promise.all([admin.describeQuotas(), admin.names("brokers")]);
  const table = new QuotaTable(quotas);
  const keys = quotaKeysOf(caller).map((key) => ({ key, matches: table.matches(caller, key) }));
  const limitsRequests = keys.some(({ key, matches }) => key === REQUEST_QUOTA_KEY && matches.length > 0);
  return {
    caller,
    keys,
    exceptions: exceptionsOf(table, caller),
    brokerCount: brokers.length,
    ceilings: limitsRequests ? await readCeilings(admin) : [],
  };
}

/** The quotas that win once the user or client id that the caller leaves open is the one that they name. */
export function exceptionsOf(table: QuotaTable, caller: Caller): QuotaEntity[] {
  // Brokers resolve a host's name, and read an IPv6 address in any spelling, so either may be this very address.
  const mayBeCaller = ({ ip }: QuotaEntity): boolean =>
    typeof ip === "string" &&
    ip !== caller.ip &&
    (ip.includes(":") ? caller.ip?.includes(":") === true : /[a-z]/i.test(ip));
  if (caller.ip !== undefined) return table.quotas.map(({ entity }) => entity).filter(mayBeCaller);
  const wins = (entity: QuotaEntity, key: string): boolean => {
    const { user, client } = typicalCaller(entity);
    const isOwn = (match: { entity: QuotaEntity }): boolean => entityId(match.entity) === entityId(entity);
    const [winner] = table.matches({ user: caller.user ?? user, client: caller.client ?? client }, key);
    return winner !== undefined && isOwn(winner) && !table.matches(caller, key).some(isOwn);
  };
  return table.quotas
    .filter(({ entity, values }) => [...values.keys()].some((key) => wins(entity, key)))
    .map(({ entity }) => entity);
}

/** Leaves out brokers that do not answer. */
export async function readCeilings(admin: ConfigAdmin): Promise<RequestCeiling[]> {
  const brokers = (await admin.names("brokers")).map((name) => ({ type: "brokers", name }) as const);
  return (await admin.describe(brokers, THREAD_KEYS)).flatMap(({ resource, configs }) => {
    const [ioThreads, networkThreads] = THREAD_KEYS.map((key) =>
      Number(configs.find((config) => config.key === key)?.value),
    );
    return ioThreads && networkThreads ? { broker: resource.name ?? "", ioThreads, networkThreads } : [];
  });
}
