import type { Rejection, ResourceConfigs } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { groupBy, inBatches } from "../../model/collections.ts";
import type { ConfigChange, ConfigResource } from "../../model/config/keys.ts";
import { ClusterError } from "../../model/errors.ts";
import type { Link } from "../connection/link.ts";
import type { Router } from "../connection/router.ts";
import * as apis from "../protocol/admin-apis.ts";
import { type Attempt, CODE, check, protocolError } from "../protocol/error-codes.ts";
import { WIRE_TYPE, type WireResource } from "./resources.ts";

const RESOURCE_TYPE = { topic: WIRE_TYPE.topics, broker: WIRE_TYPE.brokers } as const;
const OWN_SOURCE = { topic: 1, broker: 2 } as const;
const OPERATION = { set: 0, delete: 1, append: 2, subtract: 3 } as const;
const RESOURCES_PER_REQUEST = 1000;

export async function describeConfigs(
  router: Router,
  id: BrokerId | "any",
  resources: readonly ConfigResource[],
  keys: readonly string[] | null,
): Promise<ResourceConfigs[]> {
  const described: ResourceConfigs[] = [];
  for (const batch of inBatches(resources, RESOURCES_PER_REQUEST)) {
    const { results } = await sendTo(router, id, (link) =>
      link.send(apis.describeConfigs, {
        resources: batch.map((resource) => ({ ...toWire(resource), keys })),
        includeSynonyms: false,
        includeDocumentation: false,
      }),
    );
    for (const result of results) {
      if (result.errorCode === CODE.UNKNOWN_TOPIC_OR_PARTITION) continue;
      const resource = fromWire(result);
      check(result, attempt("read", "DescribeConfigs", resource));
      const entries = result.configs.map(({ name, value, source }) => ({
        resource,
        key: name,
        value,
        own: source === OWN_SOURCE[resource.type],
      }));
      described.push({ resource, entries });
    }
  }
  return described;
}

/** A broker takes changes to its own configs only; any broker takes a topic's, and a controller anyone's. */
export async function alterConfigs(
  router: Router,
  changes: readonly ConfigChange[],
  { viaController, validateOnly }: { viaController: boolean; validateOnly: boolean },
): Promise<Rejection<ConfigChange>[]> {
  const byRecipient = groupBy(changes, ({ resource }) =>
    resource.type === "broker" && !viaController ? Number(resource.name) : "any",
  );
  const forAny = byRecipient.get("any") ?? [];
  // The controller takes 25 ms over a request, so the topics ride with a broker's, and do not queue behind it.
  const [carrier] = forAny.length <= RESOURCES_PER_REQUEST ? [...byRecipient.keys()].filter((id) => id !== "any") : [];
  if (carrier !== undefined) byRecipient.delete("any");
  const send = async (
    recipient: BrokerId | "any",
    batch: readonly ConfigChange[],
    extra: readonly ConfigChange[] = [],
  ): Promise<Rejection<ConfigChange>[]> => {
    const call = (link: Link): Promise<Rejection<ConfigChange>[]> =>
      sendChanges(link, [...extra, ...batch], validateOnly);
    try {
      return await sendTo(router, recipient, call);
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error;
      return [...batch.map((item) => ({ item, error })), ...(extra.length > 0 ? await send("any", extra) : [])];
    }
  };
  const rejections = [...byRecipient].flatMap(([recipient, items]) =>
    recipient === carrier
      ? [send(recipient, items, forAny)]
      : inBatches(items, RESOURCES_PER_REQUEST).map((batch) => send(recipient, batch)),
  );
  return (await Promise.all(rejections)).flat();
}

function sendTo<T>(router: Router, recipient: BrokerId | "any", call: (link: Link) => Promise<T>): Promise<T> {
  return recipient === "any" ? router.anyBroker(call) : router.broker(recipient, call);
}

async function sendChanges(
  link: Link,
  changes: readonly ConfigChange[],
  validateOnly: boolean,
): Promise<Rejection<ConfigChange>[]> {
  const keyOf = ({ type, name }: ConfigResource): string => `${type} ${name}`;
  const byResource = groupBy(changes, ({ resource }) => keyOf(resource));
  const resources = new Map(changes.map(({ resource }) => [keyOf(resource), resource]));
  const { results } = await link.send(apis.incrementalAlterConfigs, {
    resources: [...resources].map(([resourceKey, resource]) => ({
      ...toWire(resource),
      configs: (byResource.get(resourceKey) ?? []).map(({ key, operation, value }) => ({
        name: key,
        operation: OPERATION[operation],
        value,
      })),
    })),
    validateOnly,
  });
  return results
    .filter(({ errorCode }) => errorCode !== CODE.NONE)
    .flatMap((result) => {
      const resource = fromWire(result);
      const error = protocolError(result, attempt("change", "AlterConfigs", resource));
      return (byResource.get(keyOf(resource)) ?? []).map((item) => ({ item, error }));
    });
}

function toWire({ type, name }: ConfigResource): WireResource {
  return { resourceType: RESOURCE_TYPE[type], resourceName: name };
}

function fromWire({ resourceType, resourceName }: WireResource): ConfigResource {
  return { type: resourceType === RESOURCE_TYPE.topic ? "topic" : "broker", name: resourceName };
}

function attempt(verb: string, permission: string, { type, name }: ConfigResource): Attempt {
  return {
    action: `${verb} the configs of ${type} ${name}`,
    acl: `${permission} on ${type === "topic" ? `topic ${name}` : "the cluster"}`,
  };
}
