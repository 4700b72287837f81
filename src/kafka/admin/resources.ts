import type { Rejection } from "../../model/cluster/cluster.ts";
import { inBatches } from "../../model/collections.ts";
import {
  CONFIG_SOURCES,
  type Config,
  type ConfigSource,
  type Description,
  type ValueKind,
} from "../../model/config/admin.ts";
import { type Edit, entityPhrase, type Resource, type ResourceType } from "../../model/config/entities.ts";
import { ClusterError } from "../../model/errors.ts";
import type { Link } from "../connection/link.ts";
import { PARALLEL_LINKS } from "../connection/router.ts";
import { describeConfigs, incrementalAlterConfigs } from "../protocol/admin-apis.ts";
import { CODE, type Outcome, protocolError } from "../protocol/error-codes.ts";

/** Configs of every type of resource, with all that Kafka says of them. The executor's are in configs.ts. */

export const WIRE_TYPE = { topics: 2, brokers: 4, "broker-loggers": 8, "client-metrics": 16, groups: 32 } as const;
/** The most make about 3 MB of answer, and fewer than the least are not worth another connection. */
const RESOURCES_PER_DESCRIBE = { least: 200, most: 1000 };
const OWN_SOURCE: Readonly<Record<ResourceType, ConfigSource>> = {
  topics: "DYNAMIC_TOPIC_CONFIG",
  brokers: "DYNAMIC_BROKER_CONFIG",
  "broker-loggers": "DYNAMIC_BROKER_LOGGER_CONFIG",
  "client-metrics": "DYNAMIC_CLIENT_METRICS_CONFIG",
  groups: "DYNAMIC_GROUP_CONFIG",
};
/** By ConfigType: unknown, boolean, string, int, short, long, double, list. Classes and passwords follow, as text. */
const KINDS: readonly ValueKind[] = ["unknown", "boolean", "text", "whole", "whole", "whole", "fraction", "list"];
const [SET, DELETE] = [0, 1];
const NO_ANSWER = { errorCode: CODE.UNKNOWN_SERVER_ERROR, configs: [] };

export interface WireResource {
  readonly resourceType: number;
  readonly resourceName: string;
}

/** For `Router.inParallel`. */
export function describingBatches<T>(resources: readonly T[]): T[][] {
  const { least, most } = RESOURCES_PER_DESCRIBE;
  return inBatches(resources, Math.min(most, Math.max(least, Math.ceil(resources.length / PARALLEL_LINKS))));
}

export async function describeResources(
  link: Link,
  resources: readonly Resource[],
  keys: readonly string[] | null,
): Promise<Description[]> {
  const { results } = await link.send(describeConfigs, {
    resources: resources.map((resource) => ({ ...toWire(resource), keys })),
    includeSynonyms: true,
    includeDocumentation: false,
  });
  const resultOf = finderOf(results);
  // What many topics inherit is decoded once, and so need be converted only once.
  const converted = new Map<unknown, Config>();
  return resources.map((resource) => {
    const result = resultOf(resource) ?? NO_ANSWER;
    if (result.errorCode !== CODE.NONE) return { resource, configs: [], error: refusal(result, "read", resource) };
    const ownSource = resource.name === null ? "DYNAMIC_DEFAULT_BROKER_CONFIG" : OWN_SOURCE[resource.type];
    const configs = result.configs.map((entry): Config => {
      const { name, value, source, sensitive, synonyms, type } = entry;
      const own = sourceOf(source) === ownSource;
      const known = converted.get(entry);
      if (known?.own === own) return known;
      const config = {
        key: name,
        value,
        source: sourceOf(source),
        kind: KINDS[type] ?? "text",
        sensitive,
        own,
        synonyms: synonyms.map(({ name, value, source }) => ({ key: name, value, source: sourceOf(source) })),
      };
      converted.set(entry, config);
      return config;
    });
    return { resource, configs };
  });
}

export async function alterResources(
  link: Link,
  edits: readonly Edit<Resource>[],
  validateOnly: boolean,
): Promise<Rejection<Edit>[]> {
  const { results } = await link.send(incrementalAlterConfigs, {
    resources: edits.map(({ entity, values }) => ({
      ...toWire(entity),
      configs: [...values].map(([name, value]) => ({ name, operation: value === null ? DELETE : SET, value })),
    })),
    validateOnly,
  });
  const resultOf = finderOf(results);
  return edits.flatMap((item) => {
    const result = resultOf(item.entity) ?? NO_ANSWER;
    if (result.errorCode === CODE.NONE) return [];
    return { item, error: refusal(result, "change", item.entity) };
  });
}

function sourceOf(id: number): ConfigSource {
  return CONFIG_SOURCES[id] ?? "UNKNOWN";
}

function toWire({ type, name }: Resource): WireResource {
  return { resourceType: WIRE_TYPE[type], resourceName: name ?? "" };
}

/** Kafka answers in an order of its own. */
function finderOf<T extends WireResource>(results: readonly T[]): (resource: Resource) => T | undefined {
  const keyOf = ({ resourceType, resourceName }: WireResource): string => `${resourceType} ${resourceName}`;
  const byKey = new Map(results.map((result) => [keyOf(result), result]));
  return (resource) => byKey.get(keyOf(toWire(resource)));
}

function refusal(outcome: Outcome, verb: "read" | "change", resource: Resource): ClusterError {
  const name = entityPhrase(resource);
  const hasOwnAcls = resource.type === "topics" || resource.type === "groups";
  const error = protocolError(outcome, {
    action: `${verb} the configs of ${name}`,
    acl: `${verb === "read" ? "DescribeConfigs" : "AlterConfigs"} on ${hasOwnAcls ? name : "the cluster"}`,
  });
  if (outcome.errorCode !== CODE.UNKNOWN_TOPIC_OR_PARTITION) return error;
  // Elsewhere this code is a passing state. Here the name is one that a person typed.
  return new ClusterError(
    { code: error.code, message: `There is no ${name}.`, next: "--describe --entity-type topics lists the topics." },
    { retriable: false, exception: error.exception },
  );
}
