import { stripVTControlCharacters } from "node:util";
import type { Cell, Section } from "../review/review.ts";
import { bar, paragraph, printable, type Style } from "./style.ts";
import { renderTable } from "./table.ts";

const BAR_WIDTH = 7;

/** A document's section for a terminal: its table, and no chart. */
export function sectionText({ heading, note, table }: Section, style: Style): string {
  const render = (barWidth: number): string => {
    const cellText = (cell: Cell): string => {
      if (typeof cell === "string") return printable(cell);
      return "name" in cell ? printable(cell.name) : `${bar(cell.fraction, barWidth)} ${cell.label}`.trim();
    };
    const rows = table.rows.map(({ cells, flagged }) =>
      cells.map(cellText).map((text) => (flagged ? style.paint.yellow(text) : text)),
    );
    return renderTable(
      table.titles.map((title) => title.toLowerCase()),
      rows,
      style,
    );
  };
  const withBars = render(BAR_WIDTH);
  const fits = stripVTControlCharacters(withBars)
    .split("\n")
    .every(({ length }) => length <= (style.columns ?? Infinity));
  return `${style.paint.bold(heading)}\n${fits ? withBars : render(0)}${note ? paragraph(note, style) : ""}`;
}
