import { stripVTControlCharacters } from "node:util";

/** Text as a terminal, a chat or a web page passes it on, back to what was printed. Lines keep their numbers. */
export function plainText(text: string): string {
  // `docker exec -t` through ssh ends a line with two CRs. Joined files have a byte-order mark each.
  return stripVTControlCharacters(text)
    .replace(/\r{1,3}\n|\r/g, "\n")
    .replace(/[\u00a0\u2000-\u200a\u202f]/g, " ")
    .replace(/[\ufeff\u200b]/g, "");
}

export function countLineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
