import type { Rejection } from "../../model/cluster/cluster.ts";
import type { ConfigAdmin } from "../../model/config/admin.ts";
import {
  type Edit,
  type EntityName,
  entityId,
  entityPhrase,
  partsOf,
  QUOTA_PARTS,
  type QuotaEntity,
} from "../../model/config/entities.ts";
import type { Quota } from "../../model/config/quotas.ts";
import type { Link } from "../connection/link.ts";
import { alterClientQuotas, describeClientQuotas } from "../protocol/config-apis.ts";
import { CODE, check, protocolError } from "../protocol/error-codes.ts";

const WIRE_TYPE = { user: "user", client: "client-id", ip: "ip" } as const;
const MATCH = { exact: 0, default: 1, any: 2 } as const;

export type QuotaFilter = Parameters<ConfigAdmin["describeQuotas"]>[0];

export async function describeQuotas(link: Link, filter: QuotaFilter): Promise<Quota[]> {
  const components = (filter?.parts ?? []).map((part) => {
    const name = filter?.names[part];
    const matchType = name === undefined ? MATCH.any : name === null ? MATCH.default : MATCH.exact;
    return { type: WIRE_TYPE[part], matchType, match: name ?? null };
  });
  const response = await link.send(describeClientQuotas, { components, strict: filter !== undefined });
  check(response, { action: "read quotas", acl: "DescribeConfigs on the cluster" });
  return (response.entries ?? [])
    .map(({ entity, values }) => ({
      entity: fromWire(entity),
      values: new Map(values.map(({ key, value }) => [key, value])),
    }))
    .filter(({ entity, values }) => partsOf(entity).length > 0 && values.size > 0);
}

export async function alterQuotas(
  link: Link,
  edits: readonly Edit<QuotaEntity>[],
  validateOnly: boolean,
): Promise<Rejection<Edit>[]> {
  const { entries } = await link.send(alterClientQuotas, {
    entries: edits.map(({ entity, values }) => ({
      entity: partsOf(entity).map(([part, name]) => ({ type: WIRE_TYPE[part], name })),
      ops: [...values].map(([key, value]) => ({ key, value: Number(value), remove: value === null })),
    })),
    validateOnly,
  });
  const outcomes = new Map(entries.map((entry) => [entityId(fromWire(entry.entity)), entry]));
  return edits.flatMap((item) => {
    const outcome = outcomes.get(entityId(item.entity)) ?? { errorCode: CODE.UNKNOWN_SERVER_ERROR };
    const attempt = { action: `change the quotas of ${entityPhrase(item.entity)}`, acl: "AlterConfigs on the cluster" };
    return outcome.errorCode === CODE.NONE ? [] : { item, error: protocolError(outcome, attempt) };
  });
}

function fromWire(components: readonly { type: string; name: EntityName }[]): QuotaEntity {
  const names = QUOTA_PARTS.flatMap((part) =>
    components.filter(({ type }) => type === WIRE_TYPE[part]).map(({ name }) => [part, name]),
  );
  return { type: "quotas", ...Object.fromEntries(names) };
}
