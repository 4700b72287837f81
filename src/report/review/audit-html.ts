import type { AuditReport } from "../audit.ts";
import { evidenceLines, fixLines, GAPS_HEADING, gapLine, tallyLine } from "../audit.ts";
import { bullets, html, lines, page } from "../html.ts";
import { REVIEW_STYLE } from "./style.ts";
import { sectionHtml } from "./to-html.ts";

const STYLE = `
section[id] { border-left: 4px solid #888; margin: 1.5rem 0; padding-left: 1rem; }
section.critical { border-color: #d33; }
section.warning { border-color: #d90; }
section.info { border-color: #38c; }
pre { background: #8882; padding: 0.75rem; white-space: pre-wrap; }`;

const BESIDE_TABLES = `
section[id] h2 { margin-top: 0; border: none; font-size: 1.1rem; }
.columns:not(.sparse) i { inset-inline: 8%; }
.panels { grid-template-columns: repeat(auto-fit, minmax(min(18rem, 100%), 1fr)); }`;

export function auditHtml(audit: AuditReport): string {
  const { title, summary, sections = [], findings, gaps } = audit;
  const found = findings.map(
    (finding) => html`<section class="${finding.severity}" id="${finding.id}">
<h2>${finding.id} (${finding.severity})</h2>
<p>${finding.message}</p>
${bullets(evidenceLines(finding))}
<p><strong>Fix:</strong> ${finding.fix}</p>
${fixLines(finding).length > 0 && html`<pre>${lines(fixLines(finding))}</pre>\n`}</section>`,
  );
  const body = lines([
    html`<h1>${title}</h1>`,
    ...[...summary, tallyLine(audit)].map((line) => html`<p>${line}</p>`),
    ...found,
    ...sections.map(sectionHtml),
    ...(gaps.length > 0 ? [html`<h2>${GAPS_HEADING}</h2>`, bullets(gaps.map(gapLine))] : []),
  ]);
  return page({ title, style: sections.length > 0 ? REVIEW_STYLE + STYLE + BESIDE_TABLES : STYLE, body });
}
