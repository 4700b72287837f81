import { isDeepStrictEqual } from "node:util";
import { listed } from "../model/words.ts";
import { endOfJson, jsonFault, parseJson } from "./json-text.ts";
import { countLineBreaks, plainText } from "./terminal-text.ts";
import { badFile, type Source } from "./text-file.ts";

/** A JSON object in saved output, with the other text on each side of it. */
export interface FoundJson {
  readonly value: unknown;
  readonly line: number;
  readonly before: string;
  readonly after: string;
}

/**
 * The JSON objects among prompts, headings and log lines: at least one. `key` is one that each entry of the wanted
 * document has, which tells that document from a log line in JSON, and a piece broken off it from noise.
 */
export async function findJson(source: Source, saved: string, key: string): Promise<FoundJson[]> {
  const text = plainText(saved);
  const wanted = new RegExp(`"${key}s?"\\s*:`);
  const opening = /(?<=(?:^|[}]|assignment|configuration|brokers [\d,]{1,999})[ \t`]{0,99})\{(?=\s*")/gm;
  const found: FoundJson[] = [];
  let [end, line] = [0, 1];
  const passText = (until: number): string => {
    const passed = text.slice(end, until);
    const stray = found.length > 0 || until < text.length ? passed.search(wanted) : -1;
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
    const before = passText(match.index);
    const close = endOfJson(source, text, match.index, line);
    end = opening.lastIndex = close ?? text.length;
    const json = text.slice(match.index, end);
    try {
      found.push({ value: JSON.parse(json), line, before, after: "" });
    } catch {
      throw await jsonFault(source, json, line, close !== undefined);
    }
    line += countLineBreaks(json);
  }
  const rest = passText(text.length);
  if (found.length === 0) return [{ value: await parseJson(source, text), line: 1, before: "", after: "" }];
  const all = found.map((json, at) => ({ ...json, after: found[at + 1]?.before ?? rest }));
  const documents = all.filter(({ value }) => [key, `${key}s`].some((name) => name in (value as object)));
  return documents.length > 0 ? documents : all.slice(-1);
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
