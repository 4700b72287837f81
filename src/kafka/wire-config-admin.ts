import type { Rejection } from "../model/cluster/cluster.ts";
import type { ConnectionSettings } from "../model/cluster/connection.ts";
import type { BrokerId } from "../model/cluster/partition.ts";
import { ascending, groupBy, inBatches, unique } from "../model/collections.ts";
import {
  type ConfigAdmin,
  type CredentialEdit,
  type Description,
  SCRAM_MECHANISMS,
  type UserCredentials,
} from "../model/config/admin.ts";
import {
  type Edit,
  type Entity,
  type EntityName,
  entityId,
  entityPhrase,
  isQuotaEntity,
  isResource,
  partsOf,
  QUOTA_PARTS,
  type QuotaEntity,
  type Resource,
  type ResourceType,
} from "../model/config/entities.ts";
import type { Quota } from "../model/config/quotas.ts";
import { ClusterError } from "../model/errors.ts";
import { groupsOn } from "./admin/groups.ts";
import { alterResources, describeResources, describingBatches, WIRE_TYPE } from "./admin/resources.ts";
import type { Link } from "./connection/link.ts";
import { Router } from "./connection/router.ts";
import { describeControllers } from "./protocol/admin-apis.ts";
import {
  alterClientQuotas,
  alterUserScramCredentials,
  describeClientQuotas,
  describeUserScramCredentials,
  fetchOfKafka39,
  listConfigResources,
} from "./protocol/config-apis.ts";
import { CODE, check, protocolError, sole } from "./protocol/error-codes.ts";

/** A KRaft operation may write 10,000 records, one for each key. */
const KEYS_PER_ALTER = 5000;

type Recipient = BrokerId | "any";

/** A real cluster's configs, over Kafka's protocol. It connects on first use. */
export class WireConfigAdmin implements ConfigAdmin {
  readonly reachesBrokers: boolean;
  private readonly router: Router;
  private brokerIds: Promise<BrokerId[]> | undefined;

  constructor(settings: ConnectionSettings) {
    this.reachesBrokers = !settings.controllers;
    this.router = new Router(settings);
  }

  async names(type: ResourceType): Promise<string[]> {
    if (type === "topics") return (await this.router.metadata(null)).topics.map(({ name }) => name).sort();
    if (type === "client-metrics") return ((await this.namesWithConfigs(type)) ?? []).sort();
    if (type === "groups")
      return unique([...(await this.groupIds()), ...((await this.namesWithConfigs(type)) ?? [])]).sort();
    return (await this.liveIds()).map(String);
  }

  async exists(type: ResourceType, name: string): Promise<boolean> {
    if (type === "topics") return (await this.replicationFactors([name])).has(name);
    if (type !== "groups") return (await this.names(type)).includes(name);
    return ((await this.namesWithConfigs(type))?.includes(name) ?? true) || (await this.groupIds()).includes(name);
  }

  async replicationFactors(names?: readonly string[]): Promise<Map<string, number>> {
    const { topics } = await this.router.metadata(names ?? null);
    return new Map(
      topics
        .filter(({ partitions }) => partitions.length > 0)
        .map(({ name, partitions }) => [
          name,
          partitions.reduce((fewest, { replicas }) => Math.min(fewest, replicas.length), Infinity),
        ]),
    );
  }

  async describe(resources: readonly Resource[], keys?: readonly string[]): Promise<Description[]> {
    const read = (link: Link, batch: Resource[]): Promise<Description[]> =>
      describeResources(link, batch, keys ?? null);
    const answers = [...groupBy(resources, ownerOf)].flatMap(([recipient, items]) => {
      const batches = describingBatches(items);
      const asked =
        recipient === "any"
          ? this.router.inParallel(batches, read)
          : batches.map((batch) => this.ask(recipient, (link) => read(link, batch)));
      return asked.map((answer, at) =>
        answer.catch((error: unknown) =>
          (batches[at] ?? []).map((resource) => ({ resource, configs: [], error: clusterError(error) })),
        ),
      );
    });
    const byResource = new Map((await Promise.all(answers)).flat().map((answer) => [answer.resource, answer]));
    return resources.flatMap((resource) => byResource.get(resource) ?? []);
  }

  describeQuotas(filter?: QuotaFilter): Promise<Quota[]> {
    return this.router.anyBroker((link) => describeQuotas(link, filter));
  }

  describeCredentials(user?: string): Promise<UserCredentials[]> {
    return this.router.anyBroker((link) => describeCredentials(link, user));
  }

  async alter(edits: readonly Edit[], mode: "validate" | "write"): Promise<Rejection<Edit>[]> {
    const send = <T extends Edit>(
      recipient: Recipient,
      items: readonly T[],
      alter: (link: Link, batch: readonly T[], validateOnly: boolean) => Promise<Rejection<Edit>[]>,
    ): Promise<Rejection<Edit>[]>[] => {
      const mostKeys = items.reduce((most, { values }) => Math.max(most, values.size), 1);
      return inBatches(items, Math.ceil(KEYS_PER_ALTER / mostKeys)).map((batch) =>
        this.ask(recipient, (link) => alter(link, batch, mode === "validate")).catch((error: unknown) =>
          batch.map((item) => ({ item, error: clusterError(error) })),
        ),
      );
    };
    const quotas = edits.filter((edit): edit is Edit<QuotaEntity> => isQuotaEntity(edit.entity));
    const resources = edits.filter((edit): edit is Edit<Resource> => isResource(edit.entity));
    // The active controller takes any broker's configs, which is the one way to change those of a stopped broker.
    const byRecipient = groupBy(resources, ({ entity }) =>
      !this.reachesBrokers && entity.type === "brokers" ? "any" : ownerOf(entity),
    );
    const rejections = await Promise.all([
      ...send("any", quotas, alterQuotas),
      ...[...byRecipient].flatMap(([recipient, items]) => send(recipient, items, alterResources)),
    ]);
    return rejections.flat();
  }

  alterCredential(edit: CredentialEdit): Promise<void> {
    return this.router.controller((link) => alterCredential(link, edit));
  }

  honoursDefaultRates(): Promise<boolean> {
    return this.router.anyBroker(async (link) => link.versionOf(fetchOfKafka39) !== undefined);
  }

  capsMinIsr(): Promise<boolean> {
    // That version of the request came with Kafka 3.7 too, in both modes.
    return this.router.anyBroker(async (link) => link.versionOf(describeControllers) !== undefined);
  }

  close(): void {
    this.router.close();
  }

  private async ask<T>(recipient: Recipient, call: (link: Link) => Promise<T>): Promise<T> {
    if (recipient === "any") return this.router.anyBroker(call);
    if ((await this.liveIds()).includes(recipient)) return this.router.broker(recipient, call);
    const [message, next] = !this.reachesBrokers
      ? [`A controller cannot answer for broker ${recipient}.`, "Ask that broker, with --bootstrap-server."]
      : [
          `Broker ${recipient} is down, or does not exist.`,
          "A stopped broker's configs cannot be read, and can be changed only with --bootstrap-controller.",
        ];
    throw new ClusterError({ code: "BROKER_ABSENT", message, next }, { retriable: false });
  }

  /** Read once, since a command is short. */
  private liveIds(): Promise<BrokerId[]> {
    this.brokerIds ??= this.router.metadata([]).then(({ brokers }) => ascending(brokers.map(({ id }) => id)));
    return this.brokerIds;
  }

  private async groupIds(): Promise<string[]> {
    const lists = (await this.liveIds()).map((id) =>
      this.router.retrying(() => this.router.broker(id, (link) => groupsOn(link, `list the groups of broker ${id}`))),
    );
    return (await Promise.all(lists)).flat().map(({ group }) => group);
  }

  /** Undefined where the cluster cannot or will not say which groups have configs. */
  private namesWithConfigs(type: "client-metrics" | "groups"): Promise<string[] | undefined> {
    return this.router.anyBroker(async (link) => {
      if (type === "groups" && !link.versionOf(listConfigResources)) return undefined;
      const response = await link.send(listConfigResources, { types: [WIRE_TYPE[type]] });
      if (type === "groups" && response.errorCode === CODE.CLUSTER_AUTHORIZATION_FAILED) return undefined;
      check(response, { action: `list ${type}`, acl: "DescribeConfigs on the cluster" });
      return response.resources.map(({ name }) => name);
    });
  }
}

/** A broker alone answers for its own configs and loggers. */
function ownerOf(entity: Entity): Recipient {
  const isOwn = entity.type === "brokers" || entity.type === "broker-loggers";
  return isOwn && entity.name !== null ? Number(entity.name) : "any";
}

function clusterError(error: unknown): ClusterError {
  if (error instanceof ClusterError) return error;
  throw error;
}

const HASHES = {
  "SCRAM-SHA-256": { digest: "sha256", sizeBytes: 32 },
  "SCRAM-SHA-512": { digest: "sha512", sizeBytes: 64 },
} as const;
const SALT_BYTES = 32;

async function describeCredentials(link: Link, user: string | undefined): Promise<UserCredentials[]> {
  const attempt = { action: "read SCRAM credentials", acl: "Describe on the cluster" };
  // KRaft has no credentials before Kafka 3.5.
  if (link.versionOf(describeUserScramCredentials) === undefined) return [];
  const response = await link.send(describeUserScramCredentials, {
    users: user === undefined ? null : [{ name: user }],
  });
  check(response, attempt);
  return response.results
    .filter(({ errorCode }) => errorCode !== CODE.RESOURCE_NOT_FOUND)
    .map((result) => ({
      user: result.user,
      credentials: result.credentials
        .toSorted((a, b) => a.mechanism - b.mechanism)
        .map(({ mechanism, iterations }) => ({
          mechanism: SCRAM_MECHANISMS[mechanism - 1] ?? "UNKNOWN",
          iterations,
        })),
      error: result.errorCode === CODE.NONE ? undefined : protocolError(result, attempt),
    }));
}

async function alterCredential(link: Link, edit: CredentialEdit): Promise<void> {
  const target = { user: edit.user, mechanism: SCRAM_MECHANISMS.indexOf(edit.mechanism) + 1 };
  const { results } = await link.send(alterUserScramCredentials, {
    deletions: edit.credential ? [] : [target],
    upsertions: edit.credential ? [{ ...target, ...(await salted(edit.mechanism, edit.credential)) }] : [],
  });
  check(sole(results), { action: `change the SCRAM credential of user '${edit.user}'`, acl: "Alter on the cluster" });
}

/** RFC 5802's SaltedPassword, which is all that travels. Kafka takes the password as UTF-8, without SASLprep. */
async function salted(
  mechanism: CredentialEdit["mechanism"],
  { iterations, password }: NonNullable<CredentialEdit["credential"]>,
): Promise<{ iterations: number; salt: Buffer; saltedPassword: Buffer }> {
  const { pbkdf2Sync, randomBytes } = await import("node:crypto");
  const { digest, sizeBytes } = HASHES[mechanism];
  const salt = randomBytes(SALT_BYTES);
  return { iterations, salt, saltedPassword: pbkdf2Sync(password, salt, iterations, sizeBytes, digest) };
}

const QUOTA_ENTITY_TYPE = { user: "user", client: "client-id", ip: "ip" } as const;
const MATCH = { exact: 0, default: 1, any: 2 } as const;

type QuotaFilter = Parameters<ConfigAdmin["describeQuotas"]>[0];

async function describeQuotas(link: Link, filter: QuotaFilter): Promise<Quota[]> {
  const components = (filter?.parts ?? []).map((part) => {
    const name = filter?.names[part];
    const matchType = name === undefined ? MATCH.any : name === null ? MATCH.default : MATCH.exact;
    return { type: QUOTA_ENTITY_TYPE[part], matchType, match: name ?? null };
  });
  const response = await link.send(describeClientQuotas, { components, strict: filter !== undefined });
  check(response, { action: "read quotas", acl: "DescribeConfigs on the cluster" });
  return (response.entries ?? [])
    .map(({ entity, values }) => ({
      entity: quotaEntityOf(entity),
      values: new Map(values.map(({ key, value }) => [key, value])),
    }))
    .filter(({ entity, values }) => partsOf(entity).length > 0 && values.size > 0);
}

async function alterQuotas(
  link: Link,
  edits: readonly Edit<QuotaEntity>[],
  validateOnly: boolean,
): Promise<Rejection<Edit>[]> {
  const { entries } = await link.send(alterClientQuotas, {
    entries: edits.map(({ entity, values }) => ({
      entity: partsOf(entity).map(([part, name]) => ({ type: QUOTA_ENTITY_TYPE[part], name })),
      ops: [...values].map(([key, value]) => ({ key, value: Number(value), remove: value === null })),
    })),
    validateOnly,
  });
  const outcomes = new Map(entries.map((entry) => [entityId(quotaEntityOf(entry.entity)), entry]));
  return edits.flatMap((item) => {
    const outcome = outcomes.get(entityId(item.entity)) ?? { errorCode: CODE.UNKNOWN_SERVER_ERROR };
    const attempt = { action: `change the quotas of ${entityPhrase(item.entity)}`, acl: "AlterConfigs on the cluster" };
    return outcome.errorCode === CODE.NONE ? [] : { item, error: protocolError(outcome, attempt) };
  });
}

function quotaEntityOf(components: readonly { type: string; name: EntityName }[]): QuotaEntity {
  const names = QUOTA_PARTS.flatMap((part) =>
    components.filter(({ type }) => type === QUOTA_ENTITY_TYPE[part]).map(({ name }) => [part, name]),
  );
  return { type: "quotas", ...Object.fromEntries(names) };
}
