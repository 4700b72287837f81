import Table from "cli-table3";
import stringWidth from "string-width";
import type { Style } from "./style.ts";

const EDGES = [
  "top",
  "top-mid",
  "top-left",
  "top-right",
  "bottom",
  "bottom-mid",
  "bottom-left",
  "bottom-right",
  "left",
  "left-mid",
  "mid",
  "mid-mid",
  "right",
  "right-mid",
];

/** cli-table3's time grows with the square of the rows, so a long table is laid out in parts of the same widths. */
const ROWS_AT_ONCE = 50;

/** Columns without borders. A title that begins with ">" aligns its column to the right. */
export function renderTable(titles: readonly string[], rows: readonly string[][], { paint }: Style): string {
  const lines = [titles.map((title) => paint.dim(title.replace(/^>/, ""))), ...rows];
  const colWidths = titles.map((_, at) => lines.reduce((most, line) => Math.max(most, stringWidth(line[at] ?? "")), 1));
  let text = "";
  for (let first = 0; first < lines.length; first += ROWS_AT_ONCE) {
    const table = new Table({
      chars: { ...Object.fromEntries(EDGES.map((edge) => [edge, ""])), middle: "  " },
      style: { head: [], border: [], "padding-left": 0, "padding-right": 0 },
      colAligns: titles.map((title) => (title.startsWith(">") ? "right" : "left")),
      colWidths,
    });
    table.push(...lines.slice(first, first + ROWS_AT_ONCE));
    text += `${table.toString().replace(/ +$/gm, "")}\n`;
  }
  return text;
}
