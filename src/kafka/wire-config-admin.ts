import type { Rejection } from "../model/cluster/cluster.ts";
import type { ConnectionSettings } from "../model/cluster/connection.ts";
import type { BrokerId } from "../model/cluster/partition.ts";
import { ascending, groupBy, inBatches, unique } from "../model/collections.ts";
import type { ConfigAdmin, CredentialEdit, Description, UserCredentials } from "../model/config/admin.ts";
import {
  type Edit,
  type Entity,
  isQuotaEntity,
  isResource,
  type QuotaEntity,
  type Resource,
  type ResourceType,
} from "../model/config/entities.ts";
import type { Quota } from "../model/config/quotas.ts";
import { ClusterError } from "../model/errors.ts";
import { alterCredential, describeCredentials } from "./admin/credentials.ts";
import { groupsOn } from "./admin/groups.ts";
import { alterQuotas, describeQuotas, type QuotaFilter } from "./admin/quotas.ts";
import { alterResources, describeResources, WIRE_TYPE } from "./admin/resources.ts";
import type { Link } from "./connection/link.ts";
import { Router } from "./connection/router.ts";
import { fetchOfKafka39, listConfigResources } from "./protocol/config-apis.ts";
import { CODE, check } from "./protocol/error-codes.ts";

/** About 3 MB of answer. */
const RESOURCES_PER_DESCRIBE = 1000;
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
    const answers = [...groupBy(resources, ownerOf)].flatMap(([recipient, items]) =>
      inBatches(items, RESOURCES_PER_DESCRIBE).map((batch) =>
        this.ask(recipient, (link) => describeResources(link, batch, keys ?? null)).catch((error: unknown) =>
          batch.map((resource) => ({ resource, configs: [], error: clusterError(error) })),
        ),
      ),
    );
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
