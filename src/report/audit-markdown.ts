import type { Audit } from "../model/advice.ts";
import { evidenceLines, fixLines, GAPS_HEADING, gapLine, tallyLine } from "./audit.ts";
import { printable } from "./text.ts";

export function auditMarkdown(audit: Audit): string {
  const { title, summary, findings, gaps } = audit;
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
    ...(gaps.length > 0 ? [`## ${GAPS_HEADING}`, gaps.map((gap) => `- ${prose(gapLine(gap))}`).join("\n")] : []),
  ];
  return `${blocks.join("\n\n")}\n`;
}

/** Escapes markup, and what GitHub would make a link of. An underscore inside a word is no markup. */
function prose(text: string): string {
  return printable(text).replace(/[\\`*[\]<>&|~#$@]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\S)|(?<=www)\./gi, "\\$&");
}

/** The fence is longer than any run of backticks within. */
function fenced(language: string, lines: readonly string[]): string[] {
  if (lines.length === 0) return [];
  const body = lines.map(printable).join("\n");
  const fence = "`".repeat((body.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length + 1), 3));
  return [`${fence}${language}\n${body}\n${fence}`];
}
