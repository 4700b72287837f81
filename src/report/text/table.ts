import Table from "cli-table3";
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

/** Columns without borders. A title that begins with ">" aligns its column to the right. */
export function renderTable(titles: readonly string[], rows: readonly string[][], { paint }: Style): string {
  const table = new Table({
    chars: { ...Object.fromEntries(EDGES.map((edge) => [edge, ""])), middle: "  " },
    style: { head: [], border: [], "padding-left": 0, "padding-right": 0 },
    colAligns: titles.map((title) => (title.startsWith(">") ? "right" : "left")),
  });
  table.push(
    titles.map((title) => paint.dim(title.replace(/^>/, ""))),
    ...rows,
  );
  return `${table.toString().replace(/ +$/gm, "")}\n`;
}
