import { isOwnTopic } from "../model/cluster/partition.ts";
import { isInternalTopic } from "../model/cluster/topic-admin.ts";
import { groupBy } from "../model/collections.ts";
import { allDescribed, type ConfigAdmin, type Description, isSecretKey } from "../model/config/admin.ts";
import type { Change, DeclaredTopic } from "../model/config/change.ts";
import {
  compareText,
  DEFAULT_BROKER,
  type Edit,
  type Entity,
  entityId,
  entityPhrase,
  isDefaultBroker,
} from "../model/config/entities.ts";
import { EVERY_REPLICA, LIST_KEYS, LOG_DIR_RATE_KEY, RATE_KEYS } from "../model/config/keys.ts";
import { SETTING_PREFIX } from "../model/config/settings.ts";
import { ClusterError, withDetails } from "../model/errors.ts";
import { confluentBalancer } from "./confluent.ts";
import type { ConfigsContext } from "./context.ts";

export interface ExportRequest {
  /** The balancer's live settings. */
  settings(): Promise<readonly { readonly key: string; readonly value: string | null }[]>;
  /** Those of the changes that would disturb a running move. */
  inUse(changes: readonly Change[]): Promise<Change[]>;
}

/** The cluster as a declared state. Kafka's internal topics and ours are left out, since nobody declares those. */
export async function exportState(
  context: ConfigsContext,
  request: ExportRequest,
): Promise<{ edits: Edit[]; topics: DeclaredTopic[] }> {
  const { admin, reporter } = context;
  const all = [...(await context.topics.sizes())].sort(([a], [b]) => compareText(a, b));
  const brokers = (await admin.names("brokers")).map((name) => ({ type: "brokers", name }) as const);
  const [quotas, described, newer, settings] = await Promise.all([
    admin.describeQuotas(),
    admin.describe([...all.map(([name]) => ({ type: "topics", name }) as const), DEFAULT_BROKER, ...brokers]),
    Promise.all([describeIfKnown(admin, "client-metrics"), describeIfKnown(admin, "groups")]),
    // On Confluent Platform, `--apply` could not tell whose they are.
    confluentBalancer(admin).then((theirs) => (theirs ? [] : request.settings())),
  ]);
  const omitted = described.filter(isOmitted);
  const omittedNames = new Set(omitted.map(({ resource }) => resource.name));
  const sizes = all.filter(([topic]) => !omittedNames.has(topic));
  const configs = ownConfigs([...allDescribed(described.filter((one) => !isOmitted(one))), ...newer.flat()]);
  const ofMoves = new Set([...(await request.inUse(configs)), ...unverifiedThrottles(configs, ownConfigs(omitted))]);
  const kept = [
    ...quotas
      .sort((a, b) => compareText(entityId(a.entity), entityId(b.entity)))
      .flatMap(({ entity, values }) => [...values].map(([key, value]) => deletionOf(entity, key, String(value)))),
    ...settings.map(({ key, value }) => deletionOf(DEFAULT_BROKER, key, value)),
    ...configs.filter((config) => config.before !== null && !ofMoves.has(config)),
  ];

  const namesOf = (some: Iterable<Change>): string[] =>
    [...some].map((one) => `${one.key} of ${entityPhrase(one.entity)}`);
  const warnings = withDetails(
    {
      code: "SECRETS_LEFT_OUT",
      message: "These are left out, since they are secrets or Kafka hides them:",
      details: namesOf(configs.filter(({ hidden }) => hidden)),
    },
    {
      code: "THROTTLES_LEFT_OUT",
      message: "These are left out, since a move has set them:",
      details: namesOf(ofMoves),
    },
    {
      code: "MIXED_FACTORS",
      message: "These topics get no replication-factor, since their partitions differ in it:",
      details: sizes.filter(([, { factors }]) => factors.length > 1).map(([topic]) => topic),
    },
    {
      code: "GROUPS_LEFT_OUT",
      message: "This user may not read the configs of these groups, so they are left out:",
      details: newer.flat().flatMap(({ resource, error }) => (error && resource.name) || []),
    },
  );
  for (const finding of warnings) reporter.warn(finding);
  return {
    edits: [...groupBy(kept, ({ entity }) => entityId(entity)).values()].flatMap((alike) => {
      const pairs = alike.sort((a, b) => compareText(a.key, b.key)).map(({ key, before }) => [key, before] as const);
      return alike.slice(0, 1).map(({ entity }) => ({ entity, values: new Map(pairs) }));
    }),
    topics: sizes.map(([topic, { partitionCount, factors }]) => ({
      topic,
      partitionCount,
      factor: factors.length === 1 ? factors[0] : undefined,
    })),
  };
}

/** A topic that is Kafka's or ours, or that has been deleted since it was listed. */
function isOmitted({ resource: { type, name }, error }: Description): boolean {
  if (type !== "topics" || name === null) return false;
  return isOwnTopic(name) || isInternalTopic(name) || error?.code === "UNKNOWN_TOPIC_OR_PARTITION";
}

function ownConfigs(descriptions: readonly Description[]): Change[] {
  return descriptions.flatMap(({ resource, configs }) =>
    configs
      .filter(({ own, key }) => own && !key.startsWith(SETTING_PREFIX))
      .map(({ key, value, sensitive }) => deletionOf(resource, key, value, sensitive || isSecretKey(key))),
  );
}

/** A value that is set, as the change that would take it away. */
function deletionOf(entity: Entity, key: string, value: string | null, hidden = false): Change {
  return { entity, key, action: "delete", before: hidden ? null : value, after: null, hidden };
}

/** Only a move writes a list of named replicas, and that stays, with the brokers' rates, until `--verify` is run. */
function unverifiedThrottles(configs: readonly Change[], ofOmittedTopics: readonly Change[]): Change[] {
  const isList = ({ key, before }: Change): boolean => LIST_KEYS.some((one) => one === key) && before !== EVERY_REPLICA;
  const isRate = ({ entity, key }: Change): boolean =>
    [...RATE_KEYS, LOG_DIR_RATE_KEY].includes(key) && !isDefaultBroker(entity);
  const isUnverified = [...configs, ...ofOmittedTopics].some((one) => isList(one) && one.before);
  return configs.filter((one) => isList(one) || (isUnverified && isRate(one)));
}

/** None where this Kafka has no such configs. Only a group's refusal for lack of an ACL is left in a description. */
async function describeIfKnown(admin: ConfigAdmin, type: "client-metrics" | "groups"): Promise<Description[]> {
  const isUnknown = (error: unknown): boolean =>
    error instanceof ClusterError &&
    ["UNSUPPORTED_REQUEST", "UNSUPPORTED_VERSION", "INVALID_REQUEST"].includes(error.code);
  const names = await admin.names(type).catch((error: unknown) => {
    if (isUnknown(error)) return [];
    throw error;
  });
  const described = (await admin.describe(names.map((name) => ({ type, name })))).filter(
    ({ error }) => !isUnknown(error),
  );
  allDescribed(described.filter(({ error }) => error?.code !== "GROUP_AUTHORIZATION_FAILED"));
  return described;
}
