import { printable } from "./text/style.ts";

/** Escapes markup, and what GitHub would make a link of. An underscore inside a word is no markup. */
export function prose(text: string): string {
  return printable(text).replace(/[\\`*[\]<>&|~#$@]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\S)|(?<=www)\./gi, "\\$&");
}

/** Prose for a comment, where no backslash keeps "@name" from notifying someone, or "#1" from naming an issue. */
export function sentence(text: string): string {
  return text
    .split(/(?<!\S)(\S*[@#]\S+)/)
    .map((part, at) => (at % 2 === 0 ? prose(part) : codeSpan(part)))
    .join("");
}

export function codeSpan(text: string, { inTable = false } = {}): string {
  // Parsers disagree on whether a pipe ends the cell when two backslashes precede it.
  const body = inTable
    ? printable(text)
        .replace(/(?<=\\)\|/g, "\\u007c")
        .replaceAll("|", "\\|")
    : printable(text);
  const [ticks, padding] = [ticksAround(body, 1), /^[` ]|[` ]$|^$/.test(body) ? " " : ""];
  return ticks + padding + body + padding + ticks;
}

/** A block, or none for no lines. */
export function fenced(language: string, lines: readonly string[]): string[] {
  if (lines.length === 0) return [];
  const body = lines.map(printable).join("\n");
  const fence = ticksAround(body, 3);
  return [`${fence}${language}\n${body}\n${fence}`];
}

/** Longer than any run of backticks within. */
function ticksAround(body: string, least: number): string {
  return "`".repeat((body.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length + 1), least));
}
