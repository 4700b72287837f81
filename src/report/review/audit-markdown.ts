import type { AuditReport } from "../audit.ts";
import { evidenceLines, fixLines, GAPS_HEADING, gapLine, tallyLine } from "../audit.ts";
import { fenced, prose } from "../markdown.ts";
import { sectionsMarkdown } from "./to-markdown.ts";

export function auditMarkdown(audit: AuditReport): string {
  const { title, summary, sections = [], findings, gaps } = audit;
  const blocks = [
    `# ${prose(title)}`,
    ...[...summary, tallyLine(audit)].map(prose),
    ...findings.flatMap((finding) => [
      `## \`${finding.id}\` (${finding.severity})`,
      prose(finding.message),
      ...fenced("text", evidenceLines(finding)),
      `**Fix:** ${prose(finding.fix)}`,
      ...fenced(finding.commands.length > 0 ? "sh" : "properties", fixLines(finding)),
    ]),
    ...sectionsMarkdown(sections),
    ...(gaps.length > 0 ? [`## ${GAPS_HEADING}`, gaps.map((gap) => `- ${prose(gapLine(gap))}`).join("\n")] : []),
  ];
  return `${blocks.join("\n\n")}\n`;
}
