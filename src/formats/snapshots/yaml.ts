import type { Event } from "js-yaml";
import { messageOf } from "../../model/errors.ts";
import { formatBytes } from "../../model/units.ts";
import { formatCount } from "../../model/words.ts";
import { encloses, type Path, withLocator } from "../text/document-lines.ts";
import { DEEPEST_NESTING } from "../text/json.ts";
import { countLineBreaks } from "../text/terminal-text.ts";
import { badFile, type Source } from "../text/text-file.ts";
import {
  checkAliasGrowth,
  MOST_DOCUMENTS,
  MOST_VALUES,
  mostExpandedBytes,
  severalDocuments,
  withoutCodeFence,
} from "../text/yaml.ts";

/** Snapshots can be very large, and `js-yaml` reads them eight times as fast as `yaml`. */

type Library = typeof import("js-yaml");

/** The parser keeps about 100 bytes for each key and value, so YAML has lower limits than JSON. */
const YAML_LIMIT_BYTES = 64 * 1024 ** 2;
const MOST_LINES = 5_000_000;
const MOST_MERGED_KEYS = 2_000_000;

/** Scalars stay text, so that a topic named 007 or 1e3 keeps its name. The schemas read numbers from text. */
export async function parseSnapshotYaml(source: Source, saved: string): Promise<unknown> {
  const limit = limitPassed(saved);
  if (limit) throw badFile(source, `it is larger than the limit for YAML, ${limit}`, "Save it as JSON.");
  const text = withoutCodeFence(source, saved);
  // Each costs the parser far more than its size.
  if (hasMoreThan(MOST_DOCUMENTS, /^(?:---|\.\.\.)/gm, text)) throw severalDocuments(source, "several");
  const yaml = await import("js-yaml");
  const mostBytes = mostExpandedBytes(text);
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
  if (others.length > 0) throw severalDocuments(source, others.length + 1);
  checkAliasGrowth(source, document, mostBytes);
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
