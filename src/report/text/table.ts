import stringWidth from "string-width";
import type { Style } from "./style.ts";

/** Columns without borders. A title that begins with ">" aligns its column to the right. */
export function renderTable(titles: readonly string[], rows: readonly string[][], { paint }: Style): string {
  const lines = [titles.map((title) => paint.dim(title.replace(/^>/, ""))), ...rows];
  const columns = titles.map((title, column) => {
    const cells = lines.map((line) => line[column] ?? "");
    const widths = cells.map((cell) => stringWidth(cell));
    const widest = widths.reduce((most, width) => Math.max(most, width));
    return cells.map((cell, row) => {
      const padding = " ".repeat(widest - (widths[row] ?? 0));
      return title.startsWith(">") ? padding + cell : cell + padding;
    });
  });
  return lines
    .map(
      (_, row) =>
        `${columns
          .map((cells) => cells[row])
          .join("  ")
          .trimEnd()}\n`,
    )
    .join("");
}
