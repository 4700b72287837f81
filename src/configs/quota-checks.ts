import { isByteRate } from "../model/config/change.ts";
import {
  entityId,
  entityPhrase,
  isQuotaEntity,
  partsOf,
  type QuotaEntity,
  type QuotaPart,
} from "../model/config/entities.ts";
import { percentOf, QuotaTable, REQUEST_QUOTA_KEY, typicalCaller } from "../model/config/quotas.ts";
import { splitList } from "../model/config/settings.ts";
import type { Finding } from "../model/errors.ts";
import { formatRate } from "../model/units.ts";
import type { BrokerKeys } from "./broker-keys.ts";
import type { Check } from "./projected.ts";

const LEAST_LIKELY_BYTES_PER_SEC = 1000;

/** Ways of writing a name that Kafka stores gladly and no connection has. */
const UNLIKELY_NAMES: readonly [pattern: RegExp, parts: readonly QuotaPart[], reason: string][] = [
  [/^User:/, ["user"], 'quotas and credentials take the name without "User:", unlike ACLs'],
  [
    /^(<default>|\*)$/i,
    ["user", "client"],
    "this is taken as a name; for the default, use --entity-default, or write <default> in a file",
  ],
  [/%(2C|3D|40|2F)/i, ["user"], "names are not URL-decoded; write the characters themselves"],
  [/^[A-Z]+=.*, [A-Z]+=/, ["user"], "Kafka writes a certificate's name without spaces after the commas"],
  [/^\s|\s$/, ["user", "client"], "the name begins or ends with white space"],
];

export function unlikelyName(entity: QuotaEntity): Finding | undefined {
  const [, , reason] =
    UNLIKELY_NAMES.find(([pattern, parts]) =>
      partsOf(entity).some(([part, name]) => parts.includes(part) && pattern.test(name ?? "")),
    ) ?? [];
  return reason === undefined ? undefined : { code: "UNLIKELY_NAME", message: `it may match nobody: ${reason}.` };
}

const wrongName: Check = ({ entity, after }) =>
  isQuotaEntity(entity) && after !== null ? unlikelyName(entity) : undefined;

/** If another level wins even for the caller that the fewest quotas name, it wins for all. */
const otherLevelApplies: Check = async ({ entity, key, action }, projected) => {
  if (!isQuotaEntity(entity)) return undefined;
  const [winner] = (await projected.quotas()).matches(typicalCaller(entity), key);
  if (!winner || entityId(winner.entity) === entityId(entity)) return undefined;
  const other = `${key}=${winner.value} of ${entityPhrase(winner.entity)}`;
  return action === "delete"
    ? { code: "STILL_LIMITED", message: `deleting ${key} does not lift the limit, since ${other} applies.` }
    : {
        code: "QUOTA_SHADOWED",
        message: `${key} has no effect, since ${other} comes first.`,
        next: "--describe --effective --user U --client C shows the order.",
      };
};

/** The quotas that come first for some of those whom this one matches. */
const narrowerLevelsApply: Check = async ({ entity, key, after }, projected) => {
  if (!isQuotaEntity(entity)) return undefined;
  const { quotas } = await projected.quotas();
  // As if it were set, so that its place in the order shows for a deletion too.
  const table = new QuotaTable([...quotas, { entity, values: new Map([[key, 0]]) }]);
  const own = typicalCaller(entity);
  const yieldsTo = (other: QuotaEntity): boolean => {
    const { user, client, ip } = typicalCaller(other);
    const caller = { user: own.user ?? user, client: own.client ?? client, ip: own.ip ?? ip };
    const [winner, ...rest] = table.matches(caller, key).map((match) => entityId(match.entity));
    return winner === entityId(other) && rest.includes(entityId(entity));
  };
  const [first] = table.matches(own, key);
  if (!first || entityId(first.entity) !== entityId(entity)) return undefined;
  const details = quotas
    .filter((other) => other.values.has(key) && String(other.values.get(key)) !== after && yieldsTo(other.entity))
    .map((other) => `${entityPhrase(other.entity)}: ${other.values.get(key)}`);
  if (details.length === 0) return undefined;
  return {
    code: "QUOTA_OVERRIDDEN",
    message: `the change of ${key} does not reach those for whom another quota comes first:`,
    details: details.sort(),
  };
};

const nobodyLogsIn: Check = async ({ entity, after }, projected) => {
  if (!isQuotaEntity(entity) || !entity.user || entity.user === "ANONYMOUS" || after === null) return undefined;
  if (!isAnonymous(await projected.brokerKeys())) return undefined;
  return {
    code: "NO_LOGINS",
    message: "every listener is PLAINTEXT, so every client is the user ANONYMOUS and this quota matches none.",
    next: "Without logins, set quotas by client id.",
  };
};

const requestQuotaOutOfRange: Check = async ({ key, after }, projected) => {
  if (key !== REQUEST_QUOTA_KEY || after === null) return undefined;
  if (Number(after) < 1)
    return { code: "RATE_TOO_LOW", message: `${key}=${after} is ${after}% of one thread's time; half a thread is 50.` };
  if (Number(after) < 200) return undefined;
  const ceilings = (await projected.ceilings()).map(percentOf);
  if (ceilings.length === 0 || Number(after) < Math.max(...ceilings)) return undefined;
  return {
    code: "QUOTA_ABOVE_CEILING",
    message: `${key}=${after} limits nothing, since a broker has ${Math.max(...ceilings)}% in all: (num.io.threads + num.network.threads) × 100%.`,
  };
};

const rateTooLow: Check = ({ key, after }) => {
  if (!isByteRate(key) || after === null || Number(after) >= LEAST_LIKELY_BYTES_PER_SEC) return undefined;
  return {
    code: "RATE_TOO_LOW",
    message: `${key} is ${formatRate(Number(after))}, which all but stops a client.`,
    next: "A bare number is bytes a second; a unit may follow, as in 10MB.",
  };
};

function isAnonymous(keys: BrokerKeys): boolean {
  const listOf = (key: string): string[] => splitList(keys.get(key)?.value?.toUpperCase() ?? "");
  const clientListeners = listOf("listeners")
    .map((listener) => listener.split(":")[0] ?? "")
    .filter((name) => !listOf("controller.listener.names").includes(name));
  const buildsOwnPrincipals = [...keys.values()].some(
    ({ key, value }) =>
      key.endsWith("principal.builder.class") && value && !value.endsWith("DefaultKafkaPrincipalBuilder"),
  );
  return (
    !buildsOwnPrincipals &&
    clientListeners.length > 0 &&
    clientListeners.every((name) => listOf("listener.security.protocol.map").includes(`${name}:PLAINTEXT`))
  );
}

export const QUOTA_CHECKS: readonly Check[] = [
  wrongName,
  otherLevelApplies,
  narrowerLevelsApply,
  nobodyLogsIn,
  requestQuotaOutOfRange,
  rateTooLow,
];
