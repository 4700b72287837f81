import { badFile, type Source } from "./text-file.ts";

export const DEEPEST_NESTING = 64;

const [QUOTE, BACKSLASH, NEWLINE, OPEN_BRACE, OPEN_BRACKET, CLOSE_BRACE, CLOSE_BRACKET] = Buffer.from('"\\\n{[}]');

/** A text that is one JSON document and nothing else. */
export async function parseJson(source: Source, text: string): Promise<unknown> {
  if (text.trim() === "") throw badFile(source, "it is empty");
  const isClosed = endOfJson(source, text, 0, 1) !== undefined;
  try {
    return JSON.parse(text);
  } catch {
    throw await jsonFault(source, text, 1, isClosed);
  }
}

/** Just past the bracket that closes the first one from `start`, if any does. Refuses deep nesting on the way. */
export function endOfJson(source: Source, text: string, start: number, line: number): number | undefined {
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = endOfString(text, at);
    else if ((code === CLOSE_BRACE || code === CLOSE_BRACKET) && --depth <= 0) return at + 1;
    else if ((code === OPEN_BRACE || code === OPEN_BRACKET) && ++depth > DEEPEST_NESTING)
      throw badFile(source, `the JSON from line ${line} is nested too deeply: the limit is ${DEEPEST_NESTING} levels`);
  }
  return undefined;
}

/** A string ends with its line at the latest, so that one lost quote does not turn the rest inside out. */
function endOfString(text: string, start: number): number {
  for (let at = start + 1; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE || code === NEWLINE) return at;
    if (code === BACKSLASH) at++;
  }
  return text.length;
}

/** Why `JSON.parse` refused. Node's own message has no line number, and quotes the text. */
export async function jsonFault(source: Source, json: string, firstLine: number, isClosed: boolean): Promise<Error> {
  const { visit, printParseErrorCode } = await import("jsonc-parser");
  const describe = (name: string, offset: number, length: number, line: number, column: number): Error => {
    const before = json.slice(0, offset).trimEnd();
    const lastLine = firstLine + before.split("\n").length - 1;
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
