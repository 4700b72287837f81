import { without } from "../model/collections.ts";
import type { DeclaredTopic } from "../model/config/change.ts";
import { FACTOR_KEY, PARTITIONS_KEY } from "../model/config/change.ts";
import {
  type Edit,
  type EntityName,
  entityId,
  entityPhrase,
  isResource,
  partsOf,
  QUOTA_PARTS,
  type QuotaEntity,
  RESOURCE_TYPES,
  type ResourceType,
} from "../model/config/entities.ts";
import { quotaKeysOf } from "../model/config/quotas.ts";
import type { Finding } from "../model/errors.ts";
import { withDetails } from "../model/errors.ts";
import { formatBytes } from "../model/units.ts";
import { formatCount, listed } from "../model/words.ts";
import { atLineOf, type Path } from "./text/document-lines.ts";
import { plainText } from "./text/terminal-text.ts";
import { badFile, readText, type Source } from "./text/text-file.ts";
import { formatYaml, parseYaml } from "./text/yaml.ts";

/** The file of `--apply`. No message repeats a value, since some are passwords. */

export interface DeclaredState {
  readonly edits: readonly Edit[];
  /** Those that give a number of partitions or of replicas. */
  readonly topics: readonly DeclaredTopic[];
  /** Whether it has a `quotas` section, be it empty. */
  readonly declaresQuotas: boolean;
}

const LIMIT_BYTES = 4 * 1024 ** 2;
const DEFAULT_NAME = "<default>";
/** Loggers are left out: their levels do not outlast a restart. */
const SECTIONS: readonly ResourceType[] = RESOURCE_TYPES.filter((type) => type !== "broker-loggers");
/** Kafka keeps them in 32 and 16 bits. */
const SIZE_LIMITS = new Map([
  [PARTITIONS_KEY, 2 ** 31 - 1],
  [FACTOR_KEY, 2 ** 15 - 1],
]);
/** As other tools spell those two. No config has such a name. */
const MISSPELT_SIZE = /^((num[._-]?)?partitions?([._-]?count)?|replication[._-]?factor|replicas)$/i;
const SEE_DOCS = "docs/configs.md describes the file.";

/** A place in the file, which words a refusal with its line. */
interface Location {
  at(step: PropertyKey): Location;
  bad(problem: string, next?: string): Error;
}

function locationIn(source: Source, document: unknown, path: Path = []): Location {
  return {
    at: (step) => locationIn(source, document, [...path, step]),
    bad: (problem, next) => badFile(source, atLineOf(document, path, problem), next),
  };
}

export async function readApplyFile(path: string): Promise<DeclaredState> {
  const source = { flag: "--apply", path };
  const text = plainText(await readText(source, LIMIT_BYTES));
  // YAML reads a missing value as null, but a template's unset variable must not delete anything.
  const document = await parseYaml(source, text, { needsValues: true });
  if (document === null) throw badFile(source, "it is empty", SEE_DOCS);
  const top = locationIn(source, document);
  const sections = mapAt(top, "the file", document);
  const edits = [...sections].flatMap(([section, content]): Edit[] => {
    const location = top.at(section);
    if (section === "version") {
      if (content !== "1" && content !== "2") throw location.bad("version must be 1 or 2, which this release reads");
      return [];
    }
    if (section === "quotas") return quotasOf(location, content);
    const type = SECTIONS.find((known) => known === section);
    if (type) return resourcesOf(location, type, content);
    // A home for YAML anchors, as in Compose files.
    if (section.startsWith("x-")) return [];
    throw location.bad(`${section} is not a section`, `The sections are ${listed(["quotas", ...SECTIONS])}.`);
  });
  return {
    edits: edits.map(withoutSizes),
    topics: edits.flatMap((edit) => sizesOf(top.at("topics"), edit)),
    declaresQuotas: sections.has("quotas"),
  };
}

function withoutSizes({ entity, values }: Edit): Edit {
  return { entity, values: new Map([...values].filter(([key]) => entity.type !== "topics" || !SIZE_LIMITS.has(key))) };
}

function sizesOf(section: Location, { entity, values }: Edit): DeclaredTopic[] {
  if (entity.type !== "topics" || entity.name === null) return [];
  const topic = entity.name;
  const misspelt = [...values.keys()].find((key) => MISSPELT_SIZE.test(key) && !SIZE_LIMITS.has(key));
  if (misspelt !== undefined)
    throw section
      .at(topic)
      .at(misspelt)
      .bad(`${misspelt} is no key of a topic`, `Write ${PARTITIONS_KEY} and ${FACTOR_KEY}.`);
  const [partitionCount, factor] = [...SIZE_LIMITS].map(([key, most]) => {
    const text = values.get(key);
    if (text === undefined) return undefined;
    if (/^[1-9]\d*$/.test(text?.trim() ?? "") && Number(text) <= most) return Number(text);
    throw section
      .at(topic)
      .at(key)
      .bad(
        `${key} of topic ${topic} must be a whole number from 1 to ${formatCount(most)}`,
        "To leave it as it is, leave the key out.",
      );
  });
  return partitionCount === undefined && factor === undefined ? [] : [{ topic, partitionCount, factor }];
}

/** As YAML in ASCII, which survives any terminal, and as JSON. It is of version 2, which no older release opens. */
export async function formatApplyFile({
  edits,
  topics,
}: Pick<DeclaredState, "edits" | "topics">): Promise<{ text: string; json: unknown; warnings: Finding[] }> {
  const quotas: Map<string, string | null>[] = [];
  const sections = new Map(SECTIONS.map((type) => [type, new Map<string, Map<string, string | null>>()]));
  for (const { topic, partitionCount, factor } of topics) {
    const sizes = Object.entries({ [PARTITIONS_KEY]: partitionCount, [FACTOR_KEY]: factor });
    sections.get("topics")?.set(topic, new Map(sizes.flatMap(([key, count]) => (count ? [[key, String(count)]] : []))));
  }
  const unwritable = edits.filter(({ entity, values }) => {
    const names = isResource(entity) ? [entity.name] : partsOf(entity).map(([, name]) => name);
    return (
      names.some((name) => name === DEFAULT_NAME || name?.trim() === "") ||
      [...names, ...values.values()].some((text) => text?.includes("\ufffd"))
    );
  });
  for (const { entity, values } of without(edits, unwritable)) {
    if (isResource(entity)) {
      const [section, name] = [sections.get(entity.type), entity.name ?? DEFAULT_NAME];
      section?.set(name, new Map([...(section.get(name) ?? []), ...values]));
    } else
      quotas.push(
        new Map([...partsOf(entity).map(([part, name]) => [part, name ?? DEFAULT_NAME] as const), ...values]),
      );
  }
  const document = new Map<string, unknown>([
    ["version", "2"],
    ["quotas", quotas],
    ...[...sections].filter(([, section]) => section.size > 0),
  ]);
  const text = await formatYaml(document);
  const warnings = withDetails(
    {
      code: "NAMES_LEFT_OUT",
      message: `These are left out, since the file cannot hold a name that is empty or ${DEFAULT_NAME}, or text that is not UTF-8:`,
      details: unwritable.map(({ entity }) => entityPhrase(entity)),
    },
    {
      code: "EXPORT_TOO_LARGE",
      message: `--apply reads up to ${formatBytes(LIMIT_BYTES)}, so divide this file before applying it.`,
      details: text.length > LIMIT_BYTES ? [`it takes ${formatBytes(text.length)}`] : [],
    },
  );
  const json: unknown = JSON.parse(
    JSON.stringify(document, (_, value) => (value instanceof Map ? Object.fromEntries(value) : value)),
  );
  return { text, json, warnings };
}

function quotasOf(section: Location, content: unknown): Edit[] {
  if (!Array.isArray(content)) throw section.bad("quotas must be a list", SEE_DOCS);
  const seen = new Set<string>();
  return content.map((item, index) => {
    const location = section.at(index);
    const where = `entry ${index + 1} of quotas`;
    const fields = mapAt(location, where, item);
    const parts = QUOTA_PARTS.filter((part) => fields.has(part));
    if (parts.length === 0 || (parts.length > 1 && parts.includes("ip")))
      throw location.bad(`${where} must name a user, a client, both, or an ip`, SEE_DOCS);
    const names = parts.map((part) => [part, nameAt(location, `the ${part} in ${where}`, fields.get(part))]);
    const entity: QuotaEntity = { type: "quotas", ...Object.fromEntries(names) };
    if (seen.has(entityId(entity)))
      throw location.bad(`it names ${entityPhrase(entity)} twice`, "Put its keys in one place.");
    seen.add(entityId(entity));
    for (const part of parts) fields.delete(part);
    const unknown = [...fields.keys()].find((key) => !quotaKeysOf(entity).includes(key));
    if (unknown !== undefined)
      throw location
        .at(unknown)
        .bad(`${unknown} is not a quota of ${entityPhrase(entity)}`, `It can have ${listed(quotaKeysOf(entity))}.`);
    return { entity, values: valuesOf(location, entityPhrase(entity), fields) };
  });
}

function resourcesOf(section: Location, type: ResourceType, content: unknown): Edit[] {
  return [...mapAt(section, type, content)].map(([written, configs]) => {
    const location = section.at(written);
    const name = nameAt(location, `a name under ${type}`, written);
    if (type === "brokers" ? name !== null && !/^(0|[1-9]\d{0,8})$/.test(name) : name === null)
      throw location.bad(
        `${written} cannot stand under ${type}`,
        `Brokers go by their id, and only they and quotas have a ${DEFAULT_NAME}.`,
      );
    const entity = { type, name };
    return { entity, values: valuesOf(location, entityPhrase(entity), mapAt(location, entityPhrase(entity), configs)) };
  });
}

function valuesOf(parent: Location, owner: string, fields: ReadonlyMap<string, unknown>): Map<string, string | null> {
  const pairs = [...fields].map(([key, value]): [string, string | null] => {
    const location = parent.at(key);
    if (!/^[$\w.-]+$/.test(key)) throw location.bad(`a key of ${owner} is not a config's name`, "Write key: value.");
    const text = Array.isArray(value) && value.every((item) => typeof item === "string") ? value.join() : value;
    if (text !== null && typeof text !== "string")
      throw location.bad(`${key} of ${owner} must be a value, a list or null`, "Write a key's dots out in full.");
    if (text?.includes("\ufffd")) throw location.bad(`${key} of ${owner} is not UTF-8`, "Save the file as UTF-8.");
    return [key, text];
  });
  return new Map(pairs);
}

function nameAt(location: Location, where: string, value: unknown): EntityName {
  if (typeof value !== "string" || value.trim() === "")
    throw location.bad(`${where} must be text, and not empty`, `The default is written ${DEFAULT_NAME}.`);
  if (value.includes("\ufffd")) throw location.bad(`${where} is not UTF-8`, "Save the file as UTF-8.");
  return value === DEFAULT_NAME ? null : value;
}

function mapAt(location: Location, where: string, value: unknown): Map<string, unknown> {
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return new Map(Object.entries(value));
  throw location.bad(`${where} must be a map of names to values`, SEE_DOCS);
}
