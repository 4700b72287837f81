import type { Advice } from "../../model/advice.ts";
import type { AuditReport } from "../audit.ts";
import { evidenceLines, fixLines, GAPS_HEADING, gapLine, tallyLine } from "../audit.ts";
import { sectionText } from "./section.ts";
import { paragraph, printable, type Style } from "./style.ts";

export function auditText(audit: AuditReport, style: Style): string {
  const { title, summary, sections = [], findings, gaps } = audit;
  const gapLines = gaps.map((gap) => paragraph(`  ${gapLine(gap)}`, style, "    "));
  return [
    [title, ...summary].map((line) => paragraph(line, style)).join(""),
    ...sections.map((section) => sectionText(section, style)),
    ...findings.map((finding) => findingText(finding, style)),
    ...(gaps.length > 0 ? [`${GAPS_HEADING}:\n${gapLines.join("")}`] : []),
    paragraph(tallyLine(audit), style),
  ].join("\n");
}

function findingText(finding: Advice, style: Style): string {
  const { id, severity, message, fix } = finding;
  const { paint } = style;
  const colour = { critical: paint.red.bold, warning: paint.yellow, info: paint.cyan }[severity];
  return [
    `${colour(`[${severity}]`)} ${paint.bold(id)}\n`,
    paragraph(`  ${message}`, style, "  "),
    ...evidenceLines(finding).map((line) => paragraph(`    ${line}`, style, "      ")),
    paragraph(`  Fix: ${fix}`, style, "  "),
    ...fixLines(finding).map((line) => `    ${printable(line)}\n`),
  ].join("");
}
