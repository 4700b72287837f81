import { printable } from "./text.ts";

/** Escapes markup, and what GitHub would make a link of. An underscore inside a word is no markup. */
export function prose(text: string): string {
  return printable(text).replace(/[\\`*[\]<>&|~#$@]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\S)|(?<=www)\./gi, "\\$&");
}

/** A block, or none for no lines. The fence is longer than any run of backticks within. */
export function fenced(language: string, lines: readonly string[]): string[] {
  if (lines.length === 0) return [];
  const body = lines.map(printable).join("\n");
  const fence = "`".repeat((body.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length + 1), 3));
  return [`${fence}${language}\n${body}\n${fence}`];
}
