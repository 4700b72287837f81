import type { Audit } from "../model/advice.ts";
import { evidenceLines, fixLines, GAPS_HEADING, gapLine, tallyLine } from "./audit.ts";
import { printable } from "./text.ts";

const STYLE = `
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; }
h2 { font-size: 1.1rem; }
section { border-left: 4px solid #888; margin: 1.5rem 0; padding-left: 1rem; }
.critical { border-color: #d33; }
.warning { border-color: #d90; }
.info { border-color: #38c; }
pre { background: #8882; padding: 0.75rem; white-space: pre-wrap; }`;

/** One page that runs no script and loads nothing. */
export function auditHtml(audit: Audit): string {
  const { title, summary, findings, gaps } = audit;
  const sections = findings.flatMap((finding) => [
    `<section class="${finding.severity}" id="${finding.id}">`,
    element("h2", `${finding.id} (${finding.severity})`),
    element("p", finding.message),
    list(evidenceLines(finding)),
    `<p><strong>Fix:</strong> ${escaped(finding.fix)}</p>`,
    ...(fixLines(finding).length > 0 ? [`<pre>${fixLines(finding).map(escaped).join("\n")}</pre>`] : []),
    "</section>",
  ]);
  return [
    "<!doctype html>",
    '<html lang="en">',
    "<head>",
    '<meta charset="utf-8">',
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`,
    element("title", title),
    `<style>${STYLE}\n</style>`,
    "</head>",
    "<body>",
    element("h1", title),
    ...[...summary, tallyLine(audit)].map((line) => element("p", line)),
    ...sections,
    ...(gaps.length > 0 ? [element("h2", GAPS_HEADING), list(gaps.map(gapLine))] : []),
    "</body>",
    "</html>\n",
  ].join("\n");
}

function list(lines: readonly string[]): string {
  return `<ul>${lines.map((line) => element("li", line)).join("\n")}</ul>`;
}

function element(tag: string, text: string): string {
  return `<${tag}>${escaped(text)}</${tag}>`;
}

function escaped(text: string): string {
  return printable(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
