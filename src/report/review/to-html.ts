import { groupBy, inBatches } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { formatCount } from "../../model/words.ts";
import { bullets, type Content, html, lines, type Markup, page } from "../html.ts";
import {
  type Bar,
  type Cell,
  type Chart,
  type Column,
  extentOf,
  heaviestRows,
  MOST_UNFOLDED_ROWS,
  type Remark,
  type Review,
  type Section,
  type Table,
} from "./review.ts";
import { REVIEW_STYLE } from "./style.ts";

const MOST_UNFOLDED_DETAILS = 6;
/** Beyond these a chart has no room to name its columns or groups. */
const MOST_NAMED_COLUMNS = 16;
const MOST_NAMED_GROUPS = 8;
/** Charts with so few columns stand side by side. */
const MOST_NARROW_COLUMNS = 3;
/** A browser lays out only the parts that are unfolded. */
const LINES_PER_PART = 2000;

export function reviewHtml({ title, facts, remarks, errors, warnings, sections }: Review): string {
  const body = lines([
    html`<h1>${title}</h1>`,
    ...errors.map((error) => findingHtml("Error", error)),
    facts.length > 0 && html`<dl>${facts.map(([label, value]) => html`<dt>${label}</dt><dd>${value}</dd>`)}</dl>`,
    ...remarks.map(remark),
    ...warnings.map((warning) => findingHtml("Warning", warning)),
    ...sections.map(sectionHtml),
  ]);
  return page({ title, style: REVIEW_STYLE, body });
}

function remark({ lines: said, verbatim }: Remark): Content {
  return verbatim ? html`<pre>${lines(said)}</pre>` : said.map((line) => html`<p>${line}</p>`);
}

export function findingHtml(kind: string, { message, details = [], next }: Finding): Markup {
  const [first, rest] = [details.slice(0, MOST_UNFOLDED_DETAILS), details.slice(MOST_UNFOLDED_DETAILS)];
  return html`<aside class="${kind.toLowerCase()}"><p><strong>${kind}:</strong> ${message}</p>${[
    first.length > 0 && bullets(first),
    rest.length > 0 && folded(`${formatCount(rest.length)} more`, bullets(rest)),
    next !== undefined && html`<p>${next}</p>`,
  ]}</aside>`;
}

export function sectionHtml({ heading, note, legend, charts = [], table, listing }: Section): Markup {
  return html`<section>
${lines([
  html`<h2>${heading}</h2>`,
  note !== undefined && html`<p>${note}</p>`,
  legend !== undefined && html`<small>${legend}</small>`,
  charts.length > 0 && html`<div class="charts${charts.every(isNarrow) && " narrow"}">${charts.map(chartHtml)}</div>`,
  tableOf(table, listing ? table.mostRows : table.rows.length),
  listing && folded(listing.title, parts(listing.lines)),
])}
</section>`;
}

function parts(all: readonly string[]): Content {
  if (all.length <= LINES_PER_PART) return html`<pre>${lines(all)}</pre>`;
  const firstWord = (line = ""): string | undefined => line.split(" ")[0];
  return inBatches(all, LINES_PER_PART).map((part) =>
    folded(`${firstWord(part[0])} to ${firstWord(part.at(-1))}`, parts(part)),
  );
}

function folded(summary: string, content: Content): Markup {
  return html`<details><summary>${summary}</summary>${content}</details>`;
}

function tableOf(table: Table, mostRows: number): Markup {
  const rows = heaviestRows(table, mostRows);
  const body = rows.map(
    ({ cells, flagged }) =>
      html`<tr${flagged && html` class="flagged"`}>${cells.map((cell, at) => html`<td${aligned(table.titles[at])}>${cellHtml(cell)}</td>`)}</tr>`,
  );
  const markup = tableHtml(table.titles, body);
  return rows.length > MOST_UNFOLDED_ROWS ? folded(extentOf(table, rows.length), markup) : markup;
}

/** Titles as in `Table`. */
export function tableHtml(titles: readonly string[], rows: readonly Markup[]): Markup {
  const head = titles.map((title) => html`<th scope="col"${aligned(title)}>${title.replace(/^>/, "")}</th>`);
  return html`<div class="scroll"><table><thead><tr>${head}</tr></thead><tbody>\n${lines(rows)}\n</tbody></table></div>`;
}

function aligned(title: string | undefined): Content {
  return title?.startsWith(">") && html` class="number"`;
}

export function cellHtml(cell: Cell): Content {
  if (typeof cell === "string") return cell;
  if ("name" in cell) return html`<code>${cell.name}</code>`;
  return html`<span class="bar">${shapes(cell)}</span>${cell.label}`;
}

function shapes({ fraction, mark, past }: Bar): Markup {
  const size = (of: number): Markup => html` style="--size:${Number((100 * Math.min(1, of)).toFixed(1))}%"`;
  return html`<i${past && html` class="past"`}${size(fraction)}></i>${mark !== undefined && html`<b${size(mark)}></b>`}`;
}

function isNarrow({ panels }: Chart): boolean {
  return panels.every(({ columns }) => columns.length <= MOST_NARROW_COLUMNS);
}

export function chartHtml({ title, top, panels }: Chart): Markup {
  return html`<figure><figcaption>${title} <small>from 0 to ${top}</small></figcaption><div class="panels">${panels.map(
    (panel) =>
      html`<div><small>${panel.title}</small><div class="plot" role="img" aria-label="${title}. ${panel.title}">${plot(panel.columns)}</div></div>`,
  )}</div></figure>`;
}

/** Names such as eu-west-1a differ at the end, so the style cuts a long one at its start. */
function label(name: string): Markup {
  return html`<small><bdi dir="ltr">${name}</bdi></small>`;
}

function plot(columns: readonly Column[]): Content {
  const byGroup = groupBy(columns, ({ group }) => group);
  const groups = byGroup.size > MOST_NAMED_GROUPS ? new Map([[undefined, columns]]) : byGroup;
  const isSparse = columns.length <= MOST_NAMED_COLUMNS;
  const column = (one: Column): Markup =>
    html`<span${one.flagged && html` class="flagged"`} title="${one.name}: ${one.label}">${shapes(one)}${isSparse && label(one.name)}</span>`;
  return [...groups].map(
    ([group, members]) =>
      html`<div style="flex:${members.length}"><div class="columns${isSparse && " sparse"}">${members.map(column)}</div>${group !== undefined && label(group)}</div>`,
  );
}
