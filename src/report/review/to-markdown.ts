import type { Finding } from "../../model/errors.ts";
import { counted } from "../../model/words.ts";
import { codeSpan, fenced, sentence } from "../markdown.ts";
import { bar, firstLines } from "../text/style.ts";
import {
  type Cell,
  extentOf,
  heaviestRows,
  MOST_UNFOLDED_ROWS,
  type Remark,
  type Review,
  type Section,
} from "./review.ts";

/** GitHub takes 65,536 characters. Counting bytes errs on the safe side, and the rest is for what a job adds. */
const MOST_BYTES = 60_000;
const BAR_WIDTH = 8;

/** How much of each thing is shown. */
interface Limits {
  readonly rows: number;
  readonly findings: number;
  readonly lines: number;
  readonly characters: number;
}

/** The last fits whatever the names are. */
const EVER_TIGHTER: readonly Limits[] = [
  { rows: 300, findings: 40, lines: 12, characters: 1000 },
  { rows: 200, findings: 30, lines: 12, characters: 1000 },
  { rows: 100, findings: 30, lines: 12, characters: 1000 },
  { rows: 50, findings: 30, lines: 8, characters: 600 },
  { rows: 20, findings: 20, lines: 4, characters: 400 },
  { rows: 5, findings: 10, lines: 2, characters: 200 },
  { rows: 1, findings: 4, lines: 1, characters: 80 },
];

/** GitHub's Markdown, short enough for a pull-request comment. */
export function reviewMarkdown(review: Review): string {
  let text = "";
  for (const limits of EVER_TIGHTER) {
    text = `${new Writer(limits).blocks(review).join("\n\n")}\n`;
    if (new TextEncoder().encode(text).length <= MOST_BYTES) break;
  }
  return text;
}

/** For a document of another kind. */
export function sectionsMarkdown(sections: readonly Section[]): string[] {
  const writer = new Writer(EVER_TIGHTER[0] as Limits);
  return sections.flatMap((section) => writer.section(section, "##")).filter(Boolean);
}

class Writer {
  constructor(private readonly limits: Limits) {}

  blocks({ title, facts, remarks, errors, warnings, sections }: Review): string[] {
    return [
      `## ${this.words(title)}`,
      ...this.findings("Error", errors),
      facts.map(([label, value]) => `- **${label}:** ${this.words(value)}`).join("\n"),
      ...remarks.flatMap((remark) => this.remark(remark)),
      ...this.findings("Warning", warnings),
      ...sections.flatMap((section) => this.section(section)),
    ].filter(Boolean);
  }

  private findings(kind: string, findings: readonly Finding[]): string[] {
    const shown = findings.slice(0, this.limits.findings);
    const more = findings.length - shown.length;
    return [
      ...shown.map(({ message, details = [], next = "" }) =>
        [`**${kind}:** ${this.words(message)}`, ...this.verbatim(details, this.limits.lines), this.words(next)]
          .filter(Boolean)
          .join("\n\n")
          .replace(/^/gm, "> ")
          .replace(/^> $/gm, ">"),
      ),
      more > 0 ? `And ${counted(more, `more ${kind.toLowerCase()}`)}, which the HTML page lists.` : "",
    ];
  }

  private remark({ lines, verbatim }: Remark): string[] {
    const { rows } = this.limits;
    return verbatim || lines.length > rows ? this.verbatim(lines, rows) : lines.map((line) => this.words(line));
  }

  section({ heading, note = "", table }: Section, level = "###"): string[] {
    const rows = heaviestRows(table, Math.min(table.mostRows, this.limits.rows));
    const lines = [
      table.titles.map((title) => title.replace(/^>/, "")),
      table.titles.map((title) => (title.startsWith(">") ? "--:" : "---")),
      ...rows.map(({ cells }) => cells.map((cell) => this.cell(cell))),
    ].map((cells) => `| ${cells.join(" | ")} |`);
    const extent = extentOf(table, rows.length);
    const body =
      rows.length > MOST_UNFOLDED_ROWS
        ? [`<details><summary>${extent}</summary>`, lines.join("\n"), "</details>"]
        : [rows.length < table.rows.length ? `${extent}:` : "", lines.join("\n")];
    return [`${level} ${this.words(heading)}`, this.words(note), ...body];
  }

  private cell(cell: Cell): string {
    if (typeof cell === "string") return this.words(cell);
    if ("name" in cell) return codeSpan(this.clipped(cell.name), { inTable: true });
    return `\`${bar(cell.fraction, BAR_WIDTH)}\` ${cell.label}`;
  }

  private verbatim(lines: readonly string[], most: number): string[] {
    const shown = firstLines(lines, most, (more) => `and ${more} more; the HTML page lists all`);
    return fenced(
      "text",
      shown.map((line) => this.clipped(line)),
    );
  }

  private words(text: string): string {
    return sentence(this.clipped(text.trim()));
  }

  private clipped(text: string): string {
    const { characters } = this.limits;
    return text.length > characters ? `${text.slice(0, characters).replace(/[\ud800-\udbff]$/, "")}…` : text;
  }
}
