import type { ChalkInstance } from "chalk";
import type { ContextInUse } from "../../model/cluster/named-context.ts";
import { withContextFlags } from "../../model/cluster/named-context.ts";
import type { Finding } from "../../model/errors.ts";
import { formatCount } from "../../model/words.ts";

/** How one stream shows text. */
export interface Style {
  readonly paint: ChalkInstance;
  /** Set on a terminal. A log keeps each sentence on one line, for grep. */
  readonly columns?: number;
  readonly context?: ContextInUse;
}

/** What follows the word "cluster" in a heading. */
export function clusterLabel(clusterId: string | undefined, { context }: Pick<Style, "context">): string | undefined {
  if (context?.name === undefined) return clusterId;
  return clusterId ? `${context.name} (${clusterId})` : context.name;
}

/** For a title that is made from `clusterId`. */
export function labelled<T extends { readonly clusterId?: string }>(subject: T, style: Pick<Style, "context">): T {
  return { ...subject, clusterId: clusterLabel(subject.clusterId, style) };
}

const MOST_DETAILS = 12;
const WORD_GAP = /(?<=\S) /;
/** Any gap but those within what is typed: before a further flag, and before a value that cannot be prose. */
const PHRASE_GAP =
  /(?<=\S)(?<!(?:kafka-[a-z-]+|--context \S+|--[a-z-]+(?: [\dA-Z][\w,]*\w| \d)?)(?= --)|--context|--[a-z-]+(?= [\dA-Z])) /;

/** Names come from clusters and files, and must not move the cursor, recolour the screen or forge a line. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** JSON leaves some control characters as they are, and reads our escapes back. */
export function printableJson(json: string): string {
  return json.replace(/[^\n -~]+/g, printable);
}

/** One paragraph, with `indent` before its later lines. A terminal gets it broken between words, but not within a command. */
export function paragraph(text: string, { columns = Number.POSITIVE_INFINITY, context }: Style, indent = ""): string {
  const [first = "", ...words] = printable(withContextFlags(text, context))
    .split(PHRASE_GAP)
    .flatMap((phrase) => (indent.length + phrase.length <= columns ? phrase : phrase.split(WORD_GAP)));
  const lines = [first];
  for (const word of words) {
    const line = lines.pop() ?? "";
    lines.push(...(line.length + 1 + word.length <= columns ? [`${line} ${word}`] : [line, indent + word]));
  }
  return `${lines.join("\n")}\n`;
}

export function renderFinding(
  kind: "Error" | "Warning",
  { message, details = [], next }: Finding,
  style: Style,
): string {
  const label = kind === "Error" ? style.paint.red.bold : style.paint.yellow;
  const shown = firstLines(details, MOST_DETAILS, (more) => `and ${more} more (--format json lists all)`);
  return [
    label(`${kind}:`) + paragraph(`${kind}: ${message}`, style, "  ").slice(kind.length + 1),
    ...shown.map((detail) => paragraph(`    ${detail}`, style, "      ")),
    next ? paragraph(`  ${next}`, style, "  ") : "",
  ].join("");
}

/** A single line too many is shown, since saying so would take as much room. */
export function firstLines(
  lines: readonly string[],
  most: number,
  restLine: (count: string) => string,
): readonly string[] {
  const more = lines.length - most;
  return more > 1 ? [...lines.slice(0, most), restLine(formatCount(more))] : lines;
}

export function bar(fraction: number, width: number): string {
  const filled = Math.round(width * Math.min(1, Math.max(0, fraction)));
  return "█".repeat(filled) + "░".repeat(width - filled);
}
