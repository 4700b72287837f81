import { firstRepeated } from "../model/collections.ts";
import {
  type Edit,
  type EntityName,
  entityId,
  entityPhrase,
  QUOTA_PARTS,
  type QuotaEntity,
  RESOURCE_TYPES,
  type ResourceType,
} from "../model/entities.ts";
import { quotaKeysOf } from "../model/quotas.ts";
import { listed } from "../model/words.ts";
import { countLineBreaks } from "./terminal-text.ts";
import { badFile, readText, type Source } from "./text-file.ts";
import { CODE_FENCE, parseYaml } from "./yaml-text.ts";

/** The file of `--apply`. No message repeats a value, since some are passwords. */

export interface DeclaredState {
  readonly edits: readonly Edit[];
  /** Whether it has a `quotas` section, be it empty. */
  readonly declaresQuotas: boolean;
}

const LIMIT_BYTES = 4 * 1024 ** 2;
const DEFAULT_NAME = "<default>";
/** Loggers are left out: their levels do not outlast a restart. */
const SECTIONS: readonly ResourceType[] = RESOURCE_TYPES.filter((type) => type !== "broker-loggers");
const SEE_DOCS = "docs/configs.md describes the file.";

export async function readApplyFile(path: string): Promise<DeclaredState> {
  const source = { flag: "--apply", path };
  const text = await readText(source, LIMIT_BYTES);
  const document = await parseYaml(source, text);
  await refuseMissingValues(source, text.replace(CODE_FENCE, ""));
  if (document === null) throw badFile(source, "it is empty", SEE_DOCS);
  const sections = mapAt(source, "the file", document);
  const edits = [...sections].flatMap(([section, content]): Edit[] => {
    if (section === "version") {
      if (content !== "1") throw badFile(source, "version must be 1, the only one that this release reads");
      return [];
    }
    if (section === "quotas") return quotasOf(source, content);
    const type = SECTIONS.find((known) => known === section);
    if (type) return resourcesOf(source, type, content);
    // A home for YAML anchors, as in Compose files.
    if (section.startsWith("x-")) return [];
    throw badFile(source, `${section} is not a section`, `The sections are ${listed(["quotas", ...SECTIONS])}.`);
  });
  const repeated = firstRepeated(edits.map(({ entity }) => entityId(entity)));
  const twice = edits.find(({ entity }) => entityId(entity) === repeated);
  if (twice) throw badFile(source, `it names ${entityPhrase(twice.entity)} twice`, "Put its keys in one place.");
  return { edits, declaresQuotas: sections.has("quotas") };
}

/** YAML reads a missing value as null, but a template's unset variable must not delete anything. */
async function refuseMissingValues(source: Source, text: string): Promise<void> {
  const { parseEvents, EVENT_ID } = await import("js-yaml");
  let offset = 0;
  const events = parseEvents(text, {});
  for (const [at, event] of events.entries()) {
    if (event.type !== EVENT_ID.SCALAR || events[at - 1]?.type === EVENT_ID.DOCUMENT) continue;
    if (event.valueStart < 0)
      throw badFile(
        source,
        `line ${1 + countLineBreaks(text.slice(0, offset))}: a value is missing`,
        'Write null to delete a key, "" for empty text, and [] or {} for an empty section.',
      );
    offset = event.valueEnd;
  }
}

function quotasOf(source: Source, content: unknown): Edit[] {
  if (!Array.isArray(content)) throw badFile(source, "quotas must be a list", SEE_DOCS);
  return content.map((item, index) => {
    const where = `entry ${index + 1} of quotas`;
    const fields = mapAt(source, where, item);
    const parts = QUOTA_PARTS.filter((part) => fields.has(part));
    if (parts.length === 0 || (parts.length > 1 && parts.includes("ip")))
      throw badFile(source, `${where} must name a user, a client, both, or an ip`, SEE_DOCS);
    const names = parts.map((part) => [part, nameAt(source, `the ${part} in ${where}`, fields.get(part))]);
    const entity: QuotaEntity = { type: "quotas", ...Object.fromEntries(names) };
    for (const part of parts) fields.delete(part);
    const unknown = [...fields.keys()].find((key) => !quotaKeysOf(entity).includes(key));
    if (unknown !== undefined)
      throw badFile(
        source,
        `${unknown} is not a quota of ${entityPhrase(entity)}`,
        `It can have ${listed(quotaKeysOf(entity))}.`,
      );
    return { entity, values: valuesOf(source, entityPhrase(entity), fields) };
  });
}

function resourcesOf(source: Source, type: ResourceType, content: unknown): Edit[] {
  return [...mapAt(source, type, content)].map(([written, configs]) => {
    const name = nameAt(source, `a name under ${type}`, written);
    if (type === "brokers" ? name !== null && !/^(0|[1-9]\d{0,8})$/.test(name) : name === null)
      throw badFile(
        source,
        `${written} cannot stand under ${type}`,
        `Brokers go by their id, and only they and quotas have a ${DEFAULT_NAME}.`,
      );
    const entity = { type, name };
    return { entity, values: valuesOf(source, entityPhrase(entity), mapAt(source, entityPhrase(entity), configs)) };
  });
}

function valuesOf(source: Source, owner: string, fields: ReadonlyMap<string, unknown>): Map<string, string | null> {
  const pairs = [...fields].map(([key, value]): [string, string | null] => {
    if (!/^[$\w.-]+$/.test(key)) throw badFile(source, `a key of ${owner} is not a config's name`, "Write key: value.");
    const text = Array.isArray(value) && value.every((item) => typeof item === "string") ? value.join() : value;
    if (text !== null && typeof text !== "string")
      throw badFile(source, `${key} of ${owner} must be a value, a list or null`, "Write a key's dots out in full.");
    if (text?.includes("\ufffd")) throw badFile(source, `${key} of ${owner} is not UTF-8`, "Save the file as UTF-8.");
    return [key, text];
  });
  return new Map(pairs);
}

function nameAt(source: Source, where: string, value: unknown): EntityName {
  if (typeof value !== "string" || value.trim() === "")
    throw badFile(source, `${where} must be text, and not empty`, `The default is written ${DEFAULT_NAME}.`);
  if (value.includes("\ufffd")) throw badFile(source, `${where} is not UTF-8`, "Save the file as UTF-8.");
  return value === DEFAULT_NAME ? null : value;
}

function mapAt(source: Source, where: string, value: unknown): Map<string, unknown> {
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return new Map(Object.entries(value));
  throw badFile(source, `${where} must be a map of names to values`, SEE_DOCS);
}
