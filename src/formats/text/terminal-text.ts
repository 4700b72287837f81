import { stripVTControlCharacters } from "node:util";
import { badFile, readText, type Source } from "./text-file.ts";

const DOCUMENT_LIMIT_BYTES = 256 * 1024 ** 2;
/** Replacing in a piece at a time bounds the memory, however many matches there are. */
const PIECE_LENGTH = 1024 ** 2;

/** A file that may have been copied from a terminal. */
export async function readPaste(source: Source): Promise<string> {
  const text = await readText(source, DOCUMENT_LIMIT_BYTES);
  // PowerShell's >> appends UTF-16 to any file, and that part must not pass for noise.
  const nulAt = text.indexOf("\0");
  if (nulAt >= 0)
    throw badFile(
      source,
      `line ${1 + countLineBreaks(text.slice(0, nulAt))} has a NUL byte, as in a compressed file or in UTF-16 without a byte-order mark`,
      "Save it as plain text in UTF-8.",
    );
  return plainText(text);
}

/** Text as a terminal, a chat or a web page passes it on, back to what was printed. Lines keep their numbers. */
export function plainText(text: string): string {
  // Pieces that are joined again are slower to read than the text as it came.
  if (!/[^ -~\n\t]/.test(text)) return text;
  const pieces: string[] = [];
  for (let start = 0, end = 0; start < text.length; start = end) {
    const ahead = text.slice(start + PIECE_LENGTH, start + 2 * PIECE_LENGTH);
    end = start + PIECE_LENGTH + ahead.indexOf("\n") + 1;
    pieces.push(plainPiece(text.slice(start, end)));
  }
  return pieces.join("");
}

function plainPiece(text: string): string {
  // `docker exec -t` through ssh ends a line with two CRs. Joined files have a byte-order mark each.
  return stripVTControlCharacters(text)
    .split(/\r{1,3}\n|\r/)
    .join("\n")
    .split(/[\u00a0\u2000-\u200a\u202f]/)
    .join(" ")
    .split(/[\ufeff\u200b]/)
    .join("");
}

export function countLineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
