import type { Audit } from "../../model/advice.ts";
import { evidenceLines, fixLines, GAPS_HEADING, gapLine, tallyLine } from "../audit.ts";
import { bullets, html, lines, page } from "../html.ts";

const STYLE = `
section { border-left: 4px solid #888; margin: 1.5rem 0; padding-left: 1rem; }
.critical { border-color: #d33; }
.warning { border-color: #d90; }
.info { border-color: #38c; }
pre { background: #8882; padding: 0.75rem; white-space: pre-wrap; }`;

export function auditHtml(audit: Audit): string {
  const { title, summary, findings, gaps } = audit;
  const sections = findings.map(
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
    ...sections,
    ...(gaps.length > 0 ? [html`<h2>${GAPS_HEADING}</h2>`, bullets(gaps.map(gapLine))] : []),
  ]);
  return page({ title, style: STYLE, body });
}
