import type { Event } from "js-yaml";
import type { CST, Document, DocumentOptions, LineCounter, ParseOptions, Scalar, SchemaOptions, YAMLError } from "yaml";
import { messageOf } from "../../model/errors.ts";
import { formatBytes } from "../../model/units.ts";
import { formatCount } from "../../model/words.ts";
import { encloses, type Path, withLocator } from "./document-lines.ts";
import { DEEPEST_NESTING } from "./json.ts";
import { countLineBreaks } from "./terminal-text.ts";
import type { Source } from "./text-file.ts";
import { badFile } from "./text-file.ts";

/** Settings and `--apply` files, which people write, are read with `yaml`. Snapshots have a faster reader, below. */

type Library = typeof import("yaml");
type Refuse = (problem: string, offset: number) => Error;

const MOST_VALUES = 5_000_000;
/** Counting the empty ones, which are ignored. */
const MOST_DOCUMENTS = 9;
const MOST_USES_OF_AN_ANCHOR = 100_000;
const MOST_GROWTH_BY_ALIASES = 10;
const FREE_GROWTH_BYTES = 100_000;
/** YAML forbids these and the library takes them, so UTF-16 without a byte-order mark would read as unknown keys. */
const CONTROL_CHARACTER = /[^\P{Cc}\t\n\r\x7f-\x9f]/u;

const OPTIONS: ParseOptions & DocumentOptions & SchemaOptions = {
  // Scalars stay text, so that a topic named 007 or 1e3 keeps its name.
  schema: "failsafe",
  // yq writes each merge key with its tag.
  customTags: ["null", { tag: "tag:yaml.org,2002:merge", resolve: String }],
  resolveKnownTags: false,
  // The library's own check takes quadratic time.
  uniqueKeys: false,
};

export function isYamlPath(path: string): boolean {
  return /\.ya?ml$/i.test(path);
}

/** With `needsValues`, a key with nothing after it is refused, and not read as null. */
export async function parseYaml(source: Source, saved: string, { needsValues = false } = {}): Promise<unknown> {
  const text = withoutCodeFence(source, saved);
  const yaml = await import("yaml");
  const lines = new yaml.LineCounter();
  const invalid: Refuse = (problem, offset) => {
    const { line, col } = lines.linePos(offset);
    return badFile(source, `it is not valid YAML: ${problem} at line ${line}, column ${col}`);
  };
  const missing = (offset: number): Error =>
    badFile(
      source,
      `line ${lines.linePos(offset).line}: a value is missing`,
      'Write null to delete a key, "" for empty text, and [] or {} for an empty section.',
    );

  const documents: Document[] = [];
  for (const document of new yaml.Composer(OPTIONS).compose(tokensOf(yaml, text, lines, invalid))) {
    // An unknown tag is only a warning, but it may be an unquoted password that begins with "!".
    const fault =
      document.errors.find(({ code }) => code !== "KEY_OVER_1024_CHARS") ??
      document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
    if (fault) throw invalid(withoutQuotedText(fault), fault.pos[0]);
    if (documents.push(document) > MOST_DOCUMENTS) throw severalDocuments(source, "several");
  }
  const [document, ...others] = documents.filter(({ contents }) => !yaml.isScalar(contents) || contents.value !== null);
  if (!document) return null;
  if (others.length > 0) throw severalDocuments(source, others.length + 1);
  const mergeKeys = checkNodes(yaml, document, invalid, needsValues ? missing : undefined);
  const content = contentOf(source, document, mergeKeys, mostExpandedBytes(text));
  return withLocator(content, (path) => lines.linePos(offsetOf(yaml, document, path)).line);
}

/** Maps, lists and text, as `parseYaml` reads them back. All but plain ASCII is escaped, in double quotes. */
export async function formatYaml(content: unknown): Promise<string> {
  const yaml = await import("yaml");
  const document = new yaml.Document(content, { ...OPTIONS, aliasDuplicateObjects: false });
  yaml.visit(document, {
    Scalar(_, node) {
      if (/[^ -~]|^<<$|^```/.test(String(node.value))) node.type = "QUOTE_DOUBLE";
    },
  });
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replace(/[^\n -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** The parser has no limit on nesting, and would take a minute over megabytes of brackets. */
function* tokensOf(yaml: Library, text: string, lines: LineCounter, invalid: Refuse): Generator<CST.Token> {
  const parser = new yaml.Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new yaml.Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The stack also holds the document and the present scalar.
    if (parser.stack.length > DEEPEST_NESTING + 2)
      throw invalid(`it nests past the limit of ${DEEPEST_NESTING} levels`, parser.offset);
  }
  yield* parser.end();
}

/** Some of the library's messages end in text from the file, which may be a secret. */
function withoutQuotedText({ code, message }: YAMLError): string {
  if (code === "TAG_RESOLVE_FAILED") return "unknown tag";
  if (code === "BAD_SCALAR_START") return "a value that starts with this character needs quotes";
  return code === "BAD_DQ_ESCAPE" ? "unknown escape sequence" : message.replace(/\b: .*/s, "");
}

/** Refuses what the library lets pass, or reports with no line. Returns the `<<` keys. */
function checkNodes(yaml: Library, document: Document, invalid: Refuse, missing?: (offset: number) => Error): Scalar[] {
  const mergeKeys: Scalar[] = [];
  const anchors = new Map<string, unknown>();
  const names = new Map<unknown, Set<string>>();
  const resolved = (node: unknown): unknown => (yaml.isAlias(node) ? anchors.get(node.source) : node);
  const isMergeable = (node: unknown): boolean =>
    (yaml.isSeq(node) ? node.items.map(resolved) : [node]).every((item) => item === undefined || yaml.isMap(item));
  yaml.visit(document, {
    Node(_, node) {
      const offset = startOf(yaml, node);
      if (yaml.isAlias(node) && !anchors.has(node.source)) throw invalid("unidentified alias", offset);
      if (missing && yaml.isScalar(node) && node.type === "PLAIN" && node.source === "") throw missing(offset);
      if (yaml.isScalar(node) && node.type !== "QUOTE_DOUBLE" && CONTROL_CHARACTER.test(node.source ?? ""))
        throw invalid("the stream contains non-printable characters", offset);
      if (node.anchor) anchors.set(node.anchor, node);
    },
    Pair(_, { key, value }, ancestors) {
      const [map, offset] = [ancestors.at(-1), startOf(yaml, key)];
      const scalar = resolved(key);
      if (!yaml.isScalar(scalar)) throw invalid("a key must be text", offset);
      // A topic may be named null.
      const name = String(scalar.value);
      if (scalar === key) scalar.value = name;
      const earlier = names.get(map) ?? new Set();
      const isMerge = name === "<<" && scalar.type === "PLAIN";
      if (isMerge && !isMergeable(resolved(value))) throw invalid("<< can merge only maps", offset);
      if (isMerge) mergeKeys.push(scalar);
      else if (earlier.has(name)) throw invalid("duplicated mapping key", offset);
      names.set(map, earlier.add(name));
      if (missing && value === null) throw missing(offset);
    },
  });
  return mergeKeys;
}

function contentOf(source: Source, document: Document, mergeKeys: readonly Scalar[], mostBytes: number): unknown {
  const read = (): unknown => {
    try {
      return document.toJS({ maxAliasCount: MOST_USES_OF_AN_ANCHOR });
    } catch (error) {
      if (!(error instanceof ReferenceError)) throw badFile(source, "it is not valid YAML: << can merge only maps");
      const most = formatCount(MOST_USES_OF_AN_ANCHOR);
      throw badFile(source, `its aliases repeat an anchor past the limit of ${most} times`);
    }
  };
  // A merge copies keys, so the size is checked first, with each `<<` as an ordinary key of its own.
  for (const [index, key] of mergeKeys.entries()) key.value = `<<${index}`;
  const unmerged = read();
  checkAliasGrowth(source, unmerged, mostBytes);
  if (mergeKeys.length === 0) return unmerged;
  for (const key of mergeKeys) key.value = "<<";
  document.setSchema("1.2", { ...OPTIONS, merge: true });
  return read();
}

/** Where the key or item at `path` starts, or the nearest one that encloses it. */
function offsetOf(yaml: Library, { contents }: Document, path: Path): number {
  let node: unknown = contents;
  for (const [depth, step] of path.entries()) {
    const pair = yaml.isMap(node) && node.items.find(({ key }) => yaml.isScalar(key) && key.value === step);
    if (pair && depth === path.length - 1) return startOf(yaml, pair.key);
    const child = pair ? pair.value : yaml.isSeq(node) && node.items[Number(step)];
    if (!child) break;
    node = child;
  }
  return startOf(yaml, node);
}

function startOf(yaml: Library, node: unknown): number {
  return (yaml.isNode(node) && node.range?.[0]) || 0;
}

/** A file that was pasted from a chat or a wiki may still have its fence. */
function withoutCodeFence(source: Source, saved: string): string {
  const text = saved.replace(/^```\w*$/gm, "");
  if (text.trim() === "") throw badFile(source, "it is empty");
  return text;
}

function severalDocuments(source: Source, count: number | "several"): Error {
  return badFile(source, `it holds ${count} YAML documents`, "Keep only the one that you mean.");
}

function mostExpandedBytes(text: string): number {
  return MOST_GROWTH_BY_ALIASES * text.length + FREE_GROWTH_BYTES;
}

/** An alias costs the parser nothing, but whoever reads the document walks all that it stands for. */
function checkAliasGrowth(source: Source, document: unknown, mostBytes: number): void {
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

type JsYaml = typeof import("js-yaml");

/** The parser keeps about 100 bytes for each key and value, so YAML has lower limits than JSON. */
const YAML_LIMIT_BYTES = 64 * 1024 ** 2;
const MOST_LINES = 5_000_000;
const MOST_MERGED_KEYS = 2_000_000;

/** Snapshots can be very large, and `js-yaml` reads them eight times as fast. Scalars stay text here too. */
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
  return withLocator(document, (path) => 1 + countLineBreaks(text.slice(0, offsetInSnapshot(yaml, text, path))));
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

function offsetInSnapshot({ parseEvents, getScalarValue, EVENT_ID }: JsYaml, text: string, path: Path): number {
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
