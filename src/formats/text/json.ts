import { createRequire } from "node:module";
import { formatCount } from "../../model/words.ts";
import { encloses, type Path, withLocator } from "./document-lines.ts";
import { countLineBreaks } from "./terminal-text.ts";
import { badFile, type Source } from "./text-file.ts";

export const DEEPEST_NESTING = 64;
/** A partition is about 16 values. */
const MOST_VALUES = 20_000_000;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const NEWLINE = 0x0a;
const COMMA = 0x2c;
const OPEN_BRACE = 0x7b;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACE = 0x7d;
const CLOSE_BRACKET = 0x5d;

/** Only errors need it. */
const slowParser = (): typeof import("jsonc-parser") => createRequire(import.meta.url)("jsonc-parser");

/** A text that is one JSON document and nothing else. */
export function parseJson(source: Source, text: string): unknown {
  if (text.trim() === "") throw badFile(source, "it is empty");
  const isClosed = endOfJson(source, text, 0, 1) !== undefined;
  const value = tryJson(text, 1);
  if (value === undefined) throw jsonFault(source, text, 1, isClosed);
  return value;
}

export function tryJson(json: string, firstLine: number): unknown {
  try {
    return withLocator(JSON.parse(json), (path) => firstLine + linesBefore(json, path));
  } catch {
    return undefined;
  }
}

/**
 * Just past the bracket that closes the first one from `start`, if any does. Holds the JSON to its limits on the way.
 * Unless `isWrapped`, a string ends with its line, so that one lost quote does not turn the rest inside out.
 */
export function endOfJson(
  source: Source,
  text: string,
  start: number,
  line: number,
  isWrapped = false,
): number | undefined {
  let depth = 0;
  let values = 0;
  // Where two files were merged by hand, the parser would keep the second list and silently lose the first.
  const lists = new Set<string>();
  const refuseRepeatedList = (at: number): void => {
    const key = /^"(brokers|partitions|topics)" *:/.exec(text.slice(at, at + 20))?.[1];
    if (key !== undefined && lists.has(key))
      throw badFile(
        source,
        `line ${line + countLineBreaks(text.slice(start, at))} has a second list of ${key}`,
        "Join the two lists.",
      );
    if (key !== undefined) lists.add(key);
  };
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      if (depth === 1) refuseRepeatedList(at);
      at = endOfString(text, at, isWrapped);
    } else if (code === CLOSE_BRACE || code === CLOSE_BRACKET) {
      if (--depth <= 0) return at + 1;
    } else if (code === COMMA || code === OPEN_BRACE || code === OPEN_BRACKET) {
      if (code !== COMMA && ++depth > DEEPEST_NESTING)
        throw badFile(
          source,
          `the JSON from line ${line} is nested too deeply: the limit is ${DEEPEST_NESTING} levels`,
        );
      if (++values > MOST_VALUES)
        throw badFile(
          source,
          `the JSON from line ${line} has more than the limit of ${formatCount(MOST_VALUES)} values`,
        );
    }
  }
  return undefined;
}

function endOfString(text: string, quoteAt: number, isWrapped: boolean): number {
  for (let at = quoteAt + 1; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE || (code === NEWLINE && !isWrapped)) return at;
    if (code === BACKSLASH) at++;
  }
  return text.length;
}

function linesBefore(json: string, path: Path): number {
  let found = 0;
  const enter = (_offset: number, _length: number, line: number, _column: number, pathOf: () => Path): void => {
    if (encloses(pathOf(), path)) found = line;
  };
  slowParser().visit(json, {
    onObjectBegin: enter,
    onArrayBegin: enter,
    onLiteralValue: (_value, ...place) => enter(...place),
  });
  return found;
}

/** Why `JSON.parse` refused. Node's own message has no line number, and quotes the text. */
export function jsonFault(source: Source, json: string, firstLine: number, isClosed: boolean): Error {
  const { visit, printParseErrorCode } = slowParser();
  const describe = (name: string, offset: number, length: number, line: number, column: number): Error => {
    const before = json.slice(0, offset).trimEnd();
    const lastLine = firstLine + countLineBreaks(before);
    const where = `line ${firstLine + line}, column ${column + 1}`;
    if (before.endsWith(",") && /[\]}]/.test(json.charAt(offset)))
      return badFile(source, `line ${lastLine} has a comma with nothing after it`);
    if (/^['‘’“”]/.test(json.slice(offset)))
      return badFile(source, `${where} has a single or curly quote, where JSON needs a straight double one`);
    if (!isClosed && before !== "" && json.slice(offset + length).trim() === "")
      return badFile(source, `it ends too soon, at line ${lastLine}, as if cut off`, "Save it again, to its end.");
    const words = name.replace(/(?<=.)[A-Z]/g, " $&").toLowerCase();
    const unclosed = isClosed || before === "" ? "" : ", and its brackets never close, as if cut off";
    return badFile(source, `it is not valid JSON: ${words} at ${where}${unclosed}`);
  };
  try {
    visit(
      json,
      {
        onError(code, ...place) {
          throw describe(printParseErrorCode(code), ...place);
        },
      },
      { disallowComments: true },
    );
  } catch (fault) {
    return fault as Error;
  }
  return badFile(source, `it is not valid JSON, from line ${firstLine}`);
}
