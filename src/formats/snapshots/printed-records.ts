import { formatCount } from "../../model/words.ts";
import { countLineBreaks } from "../text/terminal-text.ts";
import { badFile, type Source } from "../text/text-file.ts";

/**
 * Splits what a tool printed into its records. A terminal may have wrapped one anywhere, a log line may have landed in
 * it, and each line may have a prefix. So a record is known by its opening word, and read without its white space.
 */

interface Piece {
  readonly text: string;
  readonly line: number;
  /** False at the end of a text that has no final line break. */
  readonly hasLineBreak: boolean;
}

export interface PrintedRecord {
  readonly line: number;
  /** Its first line, and each that follows up to the next record: the rest of it, or noise. */
  readonly pieces: Piece[];
  /** Whether other text precedes it on its line, as when a log message only mentions the opening word. */
  readonly isPrefixed: boolean;
  readonly isLast?: boolean;
}

export interface RecordMatch {
  readonly groups: readonly (string | undefined)[];
  readonly hasLineBreak: boolean;
}

export interface Dialect {
  /** Global. Matches where a record opens. */
  readonly opening: RegExp;
  /** Matches the label of any later field. */
  readonly label: RegExp;
}

const MOST_LINES = 5_000_000;
const MOST_WRAPPED_LINES = 16;
const LONGEST_RECORD = 20_000;

/** A table's border, a code fence, or the end of a quoted line. */
const CLOSING_MARK = /(?:[|`]{1,3}|\{(?:code|noformat)\}|["'],?\]?)$/;
const COMMAND_LINE = /\s--describe\b|\|\s{0,9}(?:e?grep|awk|sed)\s/;
/** Of log4j and slf4j, of librdkafka, and of a pager. */
const LOG_START =
  /\[?\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d|\[[^[\]]{1,99}\] (?:DEBUG|INFO|WARN|ERROR) |SLF4J(?:\(\w\))?:|log4j:|%\d\|\d+\.\d+\||--More--|\(END\)/;

export function* printedRecords(source: Source, text: string, { opening, label }: Dialect): Generator<PrintedRecord> {
  if (countLineBreaks(text) > MOST_LINES)
    throw badFile(source, `it has more than the limit of ${formatCount(MOST_LINES)} lines`);
  let record: PrintedRecord | undefined;
  const follow = (piece: Piece): void => {
    if (record) record.pieces.push(piece);
    else refuseOrphanFields(source, [piece], label);
  };
  for (let start = 0, end = 0, line = 1; start < text.length; start = end + 1, line++) {
    end = text.indexOf("\n", start);
    if (end < 0) end = text.length;
    const [content, hasLineBreak] = [text.slice(start, end), end < text.length];
    if (COMMAND_LINE.test(content)) continue;
    let at = nextOpening(opening, content, 0);
    const before = withoutLog(content.slice(0, at)).replace(/^[> ]*>/, "");
    let isPrefixed = before.trim() !== "";
    // A line number or a host name before a record is not the end of the record above.
    if (isPrefixed && (at === content.length || label.test(before) || /^[\d,]+ $/.test(before)))
      follow({ text: before, line, hasLineBreak });
    while (at < content.length) {
      const next = nextOpening(opening, content, opening.lastIndex);
      if (record) yield record;
      record = { line, pieces: [{ text: withoutLog(content.slice(at, next)), line, hasLineBreak }], isPrefixed };
      [at, isPrefixed] = [next, false];
    }
  }
  if (record) yield { ...record, isLast: true };
}

/** The longest run of pieces that `grammar` matches without white space. What is left over must be noise. */
export function matchRecord(source: Source, { pieces }: PrintedRecord, grammar: RegExp, label: RegExp): RecordMatch {
  let best: RecordMatch = { groups: [], hasLineBreak: true };
  let [joined, count] = ["", 0];
  for (const [index, { text, hasLineBreak }] of pieces.slice(0, MOST_WRAPPED_LINES).entries()) {
    joined += text.trim();
    if (joined.length > LONGEST_RECORD) break;
    const match = grammar.exec(tightened(joined).replace(CLOSING_MARK, ""));
    if (match) [best, count] = [{ groups: match.slice(1), hasLineBreak }, index + 1];
  }
  if (count > 0) refuseOrphanFields(source, pieces.slice(count), label);
  return best;
}

/** Keeps a space only between two digits, where it is a fault. Ansible and JSON logs write a tab as \t. */
export function tightened(text: string): string {
  return text
    .replace(/\\[tn]/g, " ")
    .replace(/\s+/g, " ")
    .replace(/(?<!\d) | (?!\d)/g, "");
}

/** For a record that cannot be read, unless it is only a mention in someone's log. */
export function refuseUnreadable(source: Source, record: PrintedRecord, label: RegExp, what: string): void {
  if (record.isPrefixed && !record.pieces.some(({ text }) => label.test(text))) return;
  const shown = record.pieces[0]?.text.slice(0, 200).replace(/\s+/g, " ").trim();
  if (record.isLast) throw cutOff(source, `line ${record.line} breaks off ("${shown}")`);
  throw badFile(source, `line ${record.line} is not a whole ${what} ("${shown}")`, SAVE_AGAIN);
}

export const SAVE_AGAIN = "Save the output again, by sending it to a file with >.";

export function cutOff(source: Source, problem: string, next = SAVE_AGAIN): Error {
  return badFile(source, `${problem}, as if the output was cut off`, next);
}

function refuseOrphanFields(source: Source, pieces: readonly Piece[], label: RegExp): void {
  const stray = pieces.find(({ text }) => label.test(text));
  if (stray) throw cutOff(source, `line ${stray.line} is part of a line whose start is missing`);
}

function nextOpening(opening: RegExp, content: string, from: number): number {
  opening.lastIndex = from;
  return opening.exec(content)?.index ?? content.length;
}

function withoutLog(text: string): string {
  const at = text.search(LOG_START);
  return at < 0 ? text : text.slice(0, at);
}
