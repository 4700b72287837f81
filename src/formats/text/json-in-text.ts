import { isDeepStrictEqual } from "node:util";
import { formatCount, listed } from "../../model/words.ts";
import { endOfJson, jsonFault, parseJson, tryJson } from "./json.ts";
import { countLineBreaks } from "./terminal-text.ts";
import { badFile, type Source } from "./text-file.ts";

/** A JSON object in saved output, with the other text on each side of it. */
export interface FoundJson {
  readonly value: unknown;
  readonly line: number;
  readonly before: string;
  readonly after: string;
}

const MOST_DOCUMENTS = 100_000;
const NARROWEST_TERMINAL = 40;
/** An object that opens a line or follows a heading, or one that opens as Kafka's do, behind a prefix or `echo`. */
const OPENING =
  /\{(?=\s*")(?<=(?:^|[}]|assignment|configuration|brokers [\d,]{1,999})[ \t`]{0,99}\{)|\{(?<=[ \t']\{)(?="(?:version|brokers|partitions|originating_broker)":)/gm;
const PIECE = /"(?:topic|partition|broker)s?"\s*:/;

/**
 * The JSON objects among prompts, headings and log lines: at least one. `key` is one that the wanted document has,
 * with or without an s, which tells it from a log line in JSON.
 */
export function findJson(source: Source, text: string, key: string): FoundJson[] {
  if (/^\s*\[\s*\{/.test(text)) return [wholeJson(source, text)];
  const opening = new RegExp(OPENING);
  const found: FoundJson[] = [];
  let [end, line] = [0, 1];
  const passText = (until: number): string => {
    const passed = text.slice(end, until);
    const stray = found.length > 0 || until < text.length ? passed.search(PIECE) : -1;
    if (stray >= 0) {
      throw badFile(
        source,
        `line ${line + countLineBreaks(passed.slice(0, stray))} has a piece of JSON outside the document`,
        "Look above it for a bracket too many, or for a start that was cut off.",
      );
    }
    line += countLineBreaks(passed);
    return passed;
  };
  for (let match = opening.exec(text); match; match = opening.exec(text)) {
    if (found.length === MOST_DOCUMENTS)
      throw badFile(source, `it holds more than the limit of ${formatCount(MOST_DOCUMENTS)} JSON documents`);
    const before = passText(match.index);
    const object = readObject(source, text, match.index, line);
    found.push({ value: object.value, line, before, after: "" });
    end = opening.lastIndex = object.end;
    line += countLineBreaks(text.slice(match.index, end));
  }
  const rest = passText(text.length);
  if (found.length === 0) return [wholeJson(source, fromFirstBrace(text))];
  const all = found.map((json, at) => ({ ...json, after: found[at + 1]?.before ?? rest }));
  const documents = all.filter(({ value }) => [key, `${key}s`].some((name) => name in (value as object)));
  return documents.length > 0 ? documents : all.slice(-1);
}

/** So that the fault is found in the JSON, and not in a prompt or heading above it. Lines keep their numbers. */
function fromFirstBrace(text: string): string {
  const start = text.search(/^[ \t]{0,99}\{/m);
  return start <= 0 ? text : "\n".repeat(countLineBreaks(text.slice(0, start))) + text.slice(start);
}

function wholeJson(source: Source, text: string): FoundJson {
  return { value: parseJson(source, text), line: 1, before: "", after: "" };
}

function readObject(source: Source, text: string, start: number, line: number): { value: unknown; end: number } {
  const isWrapped = looksWrapped(text, start);
  const close = endOfJson(source, text, start, line, isWrapped);
  const json = text.slice(start, close);
  const value = tryJson(json, line) ?? (isWrapped ? tryJson(unwrapped(json) ?? "", line) : undefined);
  if (value === undefined) throw jsonFault(source, json, line, close !== undefined);
  return { value, end: close ?? text.length };
}

/** Kafka's tools print their JSON on one line and without spaces, which a terminal breaks at its width. */
function looksWrapped(text: string, start: number): boolean {
  return /^\S+$/.test(text.slice(start, start + NARROWEST_TERMINAL));
}

/** Only lines of one width are joined: elsewhere a break between two numbers is a lost comma. */
function unwrapped(json: string): string | undefined {
  const width = json.indexOf("\n");
  const lines: string[] = [];
  for (let at = 0; width > 0 && at < json.length; at += width + 1) {
    if ((json[at + width] ?? "\n") !== "\n") return undefined;
    lines.push(json.slice(at, at + width));
  }
  return lines.join("");
}

/** The same document pasted twice is still one. */
export function onlyJson(source: Source, found: readonly FoundJson[], what: string): FoundJson {
  const [first, ...others] = found;
  if (first && others.every(({ value }) => isDeepStrictEqual(value, first.value))) return first;
  throw badFile(
    source,
    `it holds ${found.length} JSON documents, at lines ${listed(found.map(({ line }) => line))}, and nothing says which is ${what}`,
    "Keep only the one that you mean.",
  );
}
