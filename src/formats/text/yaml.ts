import type { Event } from "js-yaml";
import { messageOf } from "../../model/errors.ts";
import { formatBytes } from "../../model/units.ts";
import { formatCount } from "../../model/words.ts";
import { encloses, type Path, withLocator } from "./document-lines.ts";
import { DEEPEST_NESTING } from "./json.ts";
import { countLineBreaks } from "./terminal-text.ts";
import { badFile, type Source } from "./text-file.ts";

type Library = typeof import("js-yaml");

/** The parser keeps about 100 bytes for each key and value, so YAML has lower limits than JSON. */
const YAML_LIMIT_BYTES = 64 * 1024 ** 2;
const MOST_VALUES = 5_000_000;
const MOST_LINES = 5_000_000;
const MOST_MERGED_KEYS = 2_000_000;
const MOST_GROWTH_BY_ALIASES = 10;
const FREE_GROWTH_BYTES = 100_000;
export const CODE_FENCE = /^```\w*$/gm;
const KEEP_ONE = "Keep only the one that you mean.";

export function isYamlPath(path: string): boolean {
  return /\.ya?ml$/i.test(path);
}

/** Scalars stay text, so that a topic named 007 or 1e3 keeps its name. The schemas read numbers from text. */
export async function parseYaml(source: Source, saved: string): Promise<unknown> {
  const limit = limitPassed(saved);
  if (limit) throw badFile(source, `it is larger than the limit for YAML, ${limit}`, "Save it as JSON.");
  const text = saved.replace(CODE_FENCE, "");
  if (text.trim() === "") throw badFile(source, "it is empty");
  // Each costs the parser far more than its size.
  if (hasMoreThan(9, /^(?:---|\.\.\.)/gm, text)) throw badFile(source, "it holds several YAML documents", KEEP_ONE);
  const yaml = await import("js-yaml");
  const mostBytes = MOST_GROWTH_BY_ALIASES * text.length + FREE_GROWTH_BYTES;
  let documents: unknown[];
  try {
    const schema = yaml.FAILSAFE_SCHEMA.withTags(yaml.nullCoreTag, yaml.mergeTag);
    const maxTotalMergeKeys = Math.min(mostBytes, MOST_MERGED_KEYS);
    documents = yaml.loadAll(text, { schema, maxDepth: DEEPEST_NESTING, maxAliases: -1, maxTotalMergeKeys });
  } catch (error) {
    // The whole message quotes the file, which may hold secrets.
    const { reason, mark } = error instanceof yaml.YAMLException ? error : { reason: messageOf(error), mark: null };
    const where = mark ? ` at line ${mark.line + 1}, column ${mark.column + 1}` : "";
    // So does the name of an alias or tag, when that is an unquoted password which begins with * or !.
    const told = /alias|tag/.test(reason) ? reason.replace(/( ["!]|: ).*/s, "") : reason;
    throw badFile(source, `it is not valid YAML: ${told}${where}`);
  }
  const [document = null, ...others] = documents.filter((content) => content !== null);
  if (others.length > 0) throw badFile(source, `it holds ${others.length + 1} YAML documents`, KEEP_ONE);
  checkGrowth(source, document, mostBytes);
  return withLocator(document, (path) => 1 + countLineBreaks(text.slice(0, offsetOf(yaml, text, path))));
}

function limitPassed(text: string): string | undefined {
  if (text.length > YAML_LIMIT_BYTES) return formatBytes(YAML_LIMIT_BYTES);
  if (countLineBreaks(text) > MOST_LINES) return `${formatCount(MOST_LINES)} lines`;
  return hasMoreThan(MOST_VALUES, /[,:[{]|[-?]\s/g, text) ? `${formatCount(MOST_VALUES)} values` : undefined;
}

function hasMoreThan(most: number, pattern: RegExp, text: string): boolean {
  for (let count = 0; pattern.test(text); ) if (++count > most) return true;
  return false;
}

/** An alias costs the parser nothing, but whoever reads the document walks all that it stands for. */
function checkGrowth(source: Source, document: unknown, mostBytes: number): void {
  let [bytes, values] = [0, 0];
  const walk = (node: unknown, depth: number): void => {
    bytes += typeof node === "string" ? node.length : 1;
    if (depth > DEEPEST_NESTING)
      throw badFile(source, `its aliases nest it too deeply: the limit is ${DEEPEST_NESTING} levels`);
    if (bytes > mostBytes || ++values > MOST_VALUES)
      throw badFile(source, `its aliases make it too large: the limit is ${MOST_GROWTH_BY_ALIASES} times its size`);
    if (Array.isArray(node)) for (const item of node) walk(item, depth + 1);
    else if (typeof node === "object" && node !== null) {
      for (const [key, value] of Object.entries(node)) {
        bytes += key.length;
        walk(value, depth + 1);
      }
    }
  };
  walk(document, 0);
}

function offsetOf({ parseEvents, getScalarValue, EVENT_ID }: Library, text: string, path: Path): number {
  const events = parseEvents(text, {});
  let [next, offset] = [1, 0];
  const walk = (here: Path): void => {
    const event = events[next++] as Event;
    const start = "start" in event ? event.start : "valueStart" in event ? event.valueStart : -1;
    if (start >= 0 && encloses(here, path)) offset = start;
    if (event.type !== EVENT_ID.SEQUENCE && event.type !== EVENT_ID.MAPPING) return;
    for (let index = 0; events[next]?.type !== EVENT_ID.POP; index++) {
      const key = events[next] as Event;
      if (event.type === EVENT_ID.MAPPING) walk([-1]);
      const isNamed = event.type === EVENT_ID.MAPPING && key.type === EVENT_ID.SCALAR;
      const child = [...here, isNamed ? getScalarValue(text, key) : index];
      walk(child);
      // A map or list starts on the line below its key.
      if (isNamed && child.length === path.length && encloses(child, path)) offset = key.valueStart;
    }
    next++;
  };
  walk([]);
  return offset;
}
