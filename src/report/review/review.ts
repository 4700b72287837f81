import type { Finding } from "../../model/errors.ts";
import { counted, formatCount } from "../../model/words.ts";

/** A document for people to review, before it takes the form of Markdown or HTML. All its strings are plain text. */

export interface Review {
  readonly title: string;
  readonly facts: readonly Fact[];
  /** What the command said besides, such as how the run ended. */
  readonly remarks: readonly Remark[];
  readonly errors: readonly Finding[];
  readonly warnings: readonly Finding[];
  readonly sections: readonly Section[];
}

/** What a plan or a report contributes. */
export type Subject = Pick<Review, "title" | "facts" | "sections">;

export type Fact = readonly [label: string, value: string];

/** Sentences, or lines whose layout matters. */
export interface Remark {
  readonly lines: readonly string[];
  readonly verbatim: boolean;
}

export interface Section {
  readonly heading: string;
  readonly note?: string;
  /** Only a page has room for charts, and so for what explains them. */
  readonly legend?: string;
  readonly charts?: readonly Chart[];
  readonly table: Table;
  /** Everything, as lines, where the table shows only the most important. Only a page has room for it. */
  readonly listing?: { readonly title: string; readonly lines: readonly string[] };
}

export interface Table {
  /** A title that begins with ">" aligns its column to the right. */
  readonly titles: readonly string[];
  readonly rows: readonly Row[];
  /** What a row is, such as "broker". */
  readonly noun: string;
  /** How the rows of the greatest weight are described, such as "largest". */
  readonly chosenAs: string;
  readonly mostRows: number;
}

export interface Row {
  readonly cells: readonly Cell[];
  readonly weight: number;
  readonly flagged?: boolean;
}

/** Our own words, a name that someone else chose, or an amount as a bar. */
export type Cell = string | { readonly name: string } | Bar;

export interface Bar {
  /** Of the bar's full length, as is `mark`. */
  readonly fraction: number;
  readonly mark?: number;
  readonly label: string;
  readonly past?: boolean;
}

/** One load as a column for each broker or rack, in panels on one scale. */
export interface Chart {
  readonly title: string;
  /** The amount at the top of the scale. */
  readonly top: string;
  readonly panels: readonly { readonly title: string; readonly columns: readonly Column[] }[];
}

export interface Column extends Bar {
  readonly name: string;
  /** Columns of one group are adjacent. */
  readonly group?: string;
  readonly flagged?: boolean;
}

/** Longer tables are folded away, so that what follows them is still found. */
export const MOST_UNFOLDED_ROWS = 24;

/** The rows of the greatest weight, in the table's own order. */
export function heaviestRows({ rows }: Table, most: number): readonly Row[] {
  if (rows.length <= most) return rows;
  const chosen = new Set(rows.toSorted((a, b) => b.weight - a.weight).slice(0, most));
  return rows.filter((row) => chosen.has(row));
}

/** "200 brokers", or "The 50 largest of 9,000 moves". */
export function extentOf({ rows, noun, chosenAs }: Table, shown: number): string {
  const all = counted(rows.length, noun);
  return shown < rows.length ? `The ${formatCount(shown)} ${chosenAs} of ${all}` : all;
}
