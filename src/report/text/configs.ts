import { groupBy } from "../../model/collections.ts";
import type { Config, ConfigSource, UserCredentials } from "../../model/config/admin.ts";
import { type Change, type Difference, FACTOR_KEY, isByteRate, PARTITIONS_KEY } from "../../model/config/change.ts";
import {
  type Entity,
  entityId,
  entityPhrase,
  partsOf,
  type Resource,
  singularOf,
} from "../../model/config/entities.ts";
import { formatJavaDouble } from "../../model/config/java-double.ts";
import {
  type EffectiveQuotas,
  type Match,
  MUTATION_QUOTA_KEY,
  percentOf,
  type Quota,
  REQUEST_QUOTA_KEY,
  type RequestCeiling,
  sharedBy,
} from "../../model/config/quotas.ts";
import { javaMessageOf } from "../../model/errors.ts";
import { formatRate } from "../../model/units.ts";
import { brokersPhrase, counted, listed } from "../../model/words.ts";

/** The lines of kafka-configs. Scripts parse those of `--describe` and `--alter`, which are Apache's. */

const PART_NAMES = { user: "user-principal", client: "client-id", ip: "ip" } as const;
const SOURCE_PHRASES: Partial<Record<ConfigSource, string>> = {
  DYNAMIC_BROKER_CONFIG: "the broker",
  DYNAMIC_DEFAULT_BROKER_CONFIG: "the default broker",
  STATIC_BROKER_CONFIG: "server.properties",
  DEFAULT_CONFIG: "Kafka's defaults",
};
const SIGNS = { add: "+", change: "~", overwrite: "?", delete: "-", none: "=" } as const;

export function resourceLines({ type, name }: Resource, configs: readonly Config[], all: boolean): string[] {
  return [
    name === null
      ? `Default configs for ${type} in the cluster are:`
      : `${all ? "All" : "Dynamic"} configs for ${singularOf(type)} ${name} are:`,
    ...configs.map(({ key, value, sensitive, synonyms }) => {
      const origins = synonyms.map((synonym) => `${synonym.source}:${synonym.key}=${synonym.value}`);
      return `  ${key}=${value} sensitive=${sensitive} synonyms={${origins.join(", ")}}`;
    }),
  ];
}

export function missingLine({ type, name }: Resource): string {
  return `The ${singularOf(type)} '${name}' doesn't exist and doesn't have dynamic config.`;
}

export function quotaLine({ entity, values }: Quota): string {
  const parts = partsOf(entity).map(([part, name]) =>
    name ? `${PART_NAMES[part]} '${name}'` : `the default ${PART_NAMES[part]}`,
  );
  const pairs = [...values].map(([key, value]) => `${key}=${formatJavaDouble(value)}`).sort();
  return `Quota configs for ${parts.join(", ")} are ${pairs.join(", ")}`;
}

export function credentialsLine({ user, credentials, error }: UserCredentials): string {
  const subject = `SCRAM credential configs for user-principal '${user}'`;
  if (error) return `Error retrieving ${subject}: ExecutionException: ${javaMessageOf(error)}`;
  return `${subject} are ${credentials.map(({ mechanism, iterations }) => `${mechanism}=iterations=${iterations}`).join(", ")}`;
}

export function completedLine(type: string, name: string | null): string {
  return name === null
    ? `Completed updating default config for ${type} in the cluster.`
    : `Completed updating config for ${singularOf(type)} ${name}.`;
}

/** Each entity, and under it a line for each key with its value before and after. */
export function changeLines(changes: readonly Change[], created: readonly string[] = []): string[] {
  const headings = new Set(created.map((name) => entityPhrase({ type: "topics", name })));
  const lines = byEntity(changes, (change) => {
    const { key, action, before, after, hidden, inherited } = change;
    const source = inherited?.value == null ? undefined : SOURCE_PHRASES[inherited.source];
    const name = inherited?.key === key ? "" : `${inherited?.key}=`;
    const unset = source ? `unset (${name}${inherited?.value || '""'} from ${source})` : "unset";
    const show = (value: string | null): string => (hidden ? "[hidden]" : valuePhrase(key, value ?? ""));
    const text = {
      add: `${unset} -> ${show(after)}`,
      change: `${show(before)} -> ${show(after)}`,
      overwrite: `${show(before)} -> ${show(after)}; Kafka hides ${hidden ? "the value" : "the password"}, so it cannot be compared`,
      delete: `${show(before)} -> ${unset}`,
      none: `${hidden || before === null ? unset : show(before)}, as it is`,
    };
    return `${SIGNS[action]} ${key}: ${text[action]}`;
  });
  return lines.map((line) => (headings.has(line) ? `${line} (new)` : line));
}

export function differenceLines(difference: Difference, factorCommands: readonly string[]): string[] {
  const { changes, leftAlone, unnamed, created, unmet } = difference;
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length === 0 ? [] : [title, ...lines.map((line) => `  ${line}`), ""];
  return [
    ...section("Changes:", changeLines(changes, created)),
    ...section(
      "Not changed, since Kafka cannot take partitions away:",
      changeLines(unmet.filter(({ key }) => key === PARTITIONS_KEY)),
    ),
    ...section(
      "Not changed, since another replication factor needs a reassignment:",
      changeLines(unmet.filter(({ key }) => key === FACTOR_KEY)),
    ),
    ...section("To plan that reassignment, which --execute --wait then carries out:", factorCommands),
    ...section("Left alone, since a move needs them; apply the file again when it has ended:", changeLines(leftAlone)),
    ...section(
      "Quotas that the file does not name; --prune removes them:",
      byEntity(unnamed, ({ key, before }) => `${key}: ${valuePhrase(key, before ?? "")}`),
    ),
  ];
}

export function effectiveLines({ caller, keys, exceptions, brokerCount, ceilings }: EffectiveQuotas): string[] {
  const user = caller.user === undefined ? "any user" : `user '${caller.user}'`;
  const client = caller.client === undefined ? "any client id" : `client id '${caller.client}'`;
  const sharers = {
    ip: `all connections from ${caller.ip}`,
    user: `all connections of ${caller.user === undefined ? "one user" : user}, whatever their client id`,
    client: `all connections with ${caller.client === undefined ? "one client id" : client}, whatever their user`,
    "user-and-client": `all connections of ${caller.user === undefined ? "one user" : user} with ${caller.client === undefined ? "one client id" : client}`,
  };
  const levelOf = ({ level, entity }: Match): string =>
    `level ${level} of ${caller.ip === undefined ? 8 : 2}, ${entityPhrase(entity)}`;
  const blocks = keys.flatMap(({ key, matches: [winner, ...losers] }) => {
    if (!winner) return `  ${key}: no limit`;
    const facts = [
      `set at ${levelOf(winner)}`,
      `shared by ${sharers[sharedBy(winner.entity)]}`,
      reachPhrase(key, winner.value, brokerCount),
      ...(key === REQUEST_QUOTA_KEY ? ceilingLines(winner.value, ceilings) : []),
      ...losers.map((loser) => `overrides ${valuePhrase(key, String(loser.value))} at ${levelOf(loser)}`),
    ];
    return [`  ${key}: ${valuePhrase(key, String(winner.value))}`, ...facts.map((fact) => `    ${fact}`)];
  });
  const others =
    exceptions.length === 0 ? [] : [`Other quotas come first for ${listed(exceptions.map(entityPhrase).sort())}.`];
  return [
    `Quotas that apply to ${caller.ip === undefined ? `${user} with ${client}` : `IP '${caller.ip}'`}:`,
    ...blocks,
    ...others,
  ];
}

function reachPhrase(key: string, value: number, brokerCount: number): string {
  if (key === MUTATION_QUOTA_KEY) return "counts partitions created or deleted a second, at the active controller";
  if (!isByteRate(key) || brokerCount < 2) return "holds per broker";
  return `holds per broker: up to ${formatRate(value * brokerCount)} if spread evenly over ${counted(brokerCount, "broker")}`;
}

function ceilingLines(percent: number, ceilings: readonly RequestCeiling[]): string[] {
  const kinds = [
    ...groupBy(
      ceilings,
      ({ ioThreads, networkThreads }) => `(${ioThreads} num.io.threads + ${networkThreads} num.network.threads) × 100%`,
    ),
  ];
  return kinds.map(([formula, alike]) => {
    const ceiling = Math.max(...alike.map(percentOf));
    const owner = kinds.length === 1 ? "" : ` on ${brokersPhrase(alike.map(({ broker }) => Number(broker)))}`;
    const share =
      percent >= ceiling ? "limits nothing under" : `is ${Number(((100 * percent) / ceiling).toPrecision(2))}% of`;
    return `${share} a broker's ceiling of ${ceiling}%${owner}: ${formula}`;
  });
}

function valuePhrase(key: string, value: string): string {
  if (isByteRate(key) && Number(value) >= 1024) return `${value} (${formatRate(Number(value))})`;
  return value === "" ? '""' : value;
}

function byEntity<T extends { readonly entity: Entity }>(items: readonly T[], lineOf: (item: T) => string): string[] {
  return [...groupBy(items, ({ entity }) => entityId(entity)).values()].flatMap((alike) => [
    ...alike.slice(0, 1).map(({ entity }) => entityPhrase(entity)),
    ...alike.map((item) => `  ${lineOf(item)}`),
  ]);
}
